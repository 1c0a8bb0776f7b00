"""Whether an optimum describes states at all.

The likelihood of a continuous family is unbounded: a state can shrink onto a few values and outscore any
real description of the data. The search therefore keeps the best sound optimum, not the highest.
"""

import numpy as np

from movestate.arrays import Floats
from movestate.hmm.likelihood import Likelihood
from movestate.hmm.series import is_observed

_EMPTY_BELOW_ROWS = 0.5
_TIED_SHARE = 0.8
_NARROW = 0.25
_DISTINCT_FROM_OTHERS = 0.9


def fault_in(likelihood: Likelihood, theta: Floats) -> str | None:
    """Why the optimum at theta [P] is rejected, or None if it is sound."""
    structure, series = likelihood.structure, likelihood.series
    smoothed = likelihood.smoothed(theta)
    for state in np.flatnonzero(~(np.einsum("nt,t->n", smoothed, series.observed) >= _EMPTY_BELOW_ROWS)).tolist():
        return f"empty: no row belongs to state {state + 1}"
    for emission in structure.emissions:
        if emission.family.discrete or not emission.predictors.free[:, -1].any():
            continue
        y = emission.observations(series)
        observed = is_observed(y)
        spread = emission.family.spread(*structure.typical_parameters(emission, theta[None]))[0]
        # Chance clusters that can hold a narrow state grow slowly with the data.
        few = min(max(30, np.sqrt(observed.sum())), max(10, observed.sum() / 10))
        for state, probabilities in enumerate(smoothed):
            weights = probabilities * observed
            rows = weights.sum()
            # A state of exact zeros alone has no use for its continuous part.
            if rows < 0.01:
                continue
            heaviest = np.atleast_2d(y)[:, np.argmax(weights), None]
            tied = np.einsum("t,t->", weights, (y == heaviest).all(axis=0))
            if tied > _TIED_SHARE * rows and (rows > 3 or spread[state] < _NARROW * spread.max()):
                return f"collapsed: state {state + 1} sits on the one {emission.stream} value {heaviest[0, 0]:g}"
            if spread[state] < _NARROW * spread.max() and rows < few:
                certainty = weights @ weights / rows
                if rows < 4 or certainty < _DISTINCT_FROM_OTHERS:
                    return f"collapsed: state {state + 1} is a narrow spike on {rows:.0f} {emission.stream} values"
    return None
