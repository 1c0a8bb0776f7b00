"""Whether an optimum describes states at all.

The likelihood of a continuous family is unbounded: a state can shrink onto a few values and outscore any
real description of the data. The search therefore keeps the best sound optimum, not the highest.
"""

import numpy as np

from movestate.common.arrays import Floats
from movestate.hmm.core.emissions import Emission
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.data.series import is_observed
from movestate.inference.search import Fault

_EMPTY_BELOW_ROWS = 0.5
_TIED_SHARE = 0.8
_NARROW = 0.25
_NO_WIDTH, _THREADED = 1e-5, 1e-3
_DISTINCT_FROM_OTHERS = 0.9


def fault_in(likelihood: Likelihood, theta: Floats) -> Fault | None:
    """Why the optimum at theta [P] is rejected, or None if it is sound."""
    structure, series = likelihood.structure, likelihood.series
    smoothed = likelihood.smoothed(theta)
    for state in np.flatnonzero(~(np.einsum("nt,t->n", smoothed, series.observed) >= _EMPTY_BELOW_ROWS)).tolist():
        return Fault("empty", f"no row belongs to state {state + 1}")
    faults = (_collapse_in(emission, likelihood, theta, smoothed) for emission in structure.emissions)
    return next(filter(None, faults), None)


@np.errstate(all="ignore")
def has_collapsed(likelihood: Likelihood, theta: Floats) -> bool:
    fault = fault_in(likelihood, theta)
    return fault is not None and fault.kind == "collapsed"


def _collapse_in(emission: Emission, likelihood: Likelihood, theta: Floats, smoothed: Floats) -> Fault | None:
    if emission.family.discrete:
        return None
    y, stream = emission.observations(likelihood.series), emission.stream
    observed, columns = is_observed(y), np.atleast_2d(y)
    # Nudging the coefficients by unequal amounts shows whose width is estimated.
    thetas = np.array([theta, theta + np.linspace(0.1, 0.3, len(theta))])
    spread, nudged = emission.family.spread(*likelihood.structure.typical_parameters(emission, thetas))
    widest, n_rows = spread.max(), np.count_nonzero(observed)
    # Chance clusters that can hold a narrow state grow slowly with the data.
    few = min(max(30, np.sqrt(n_rows)), max(10, n_rows / 10))
    for state, probabilities in enumerate(smoothed):
        weights = probabilities * observed
        rows, narrow, name = weights.sum(), spread[state] < _NARROW * widest, f"state {state + 1}"
        # A state of exact zeros alone has no use for its continuous part, and one of fixed width cannot shrink.
        if rows < 0.01 or spread[state] == nudged[state] != 0:
            continue
        for column, value in zip(columns, columns[:, np.argmax(weights)], strict=True):
            if np.einsum("t,t->", weights, column == value) > _TIED_SHARE * rows and (rows > 3 or narrow):
                return Fault("collapsed", f"{name} sits on the one {stream} value {value:g}")
        if narrow and rows < few and (rows < 4 or weights @ weights / rows < _DISTINCT_FROM_OTHERS):
            return Fault("collapsed", f"{name} is a narrow spike on {rows:.0f} {stream} values")
        least = spread[state]
        if emission.predictors.covariates and (weights > 0.5).any():
            held = np.flatnonzero(weights > 0.5)
            parameters = emission.parameters_by_row(
                theta, likelihood.series.covariates.iloc[held[:: 1 + len(held) // 2000]]
            )
            least = emission.family.spread(*(parameter[state] for parameter in parameters)).min()
        # With a coefficient for every row or two, as from a random effect, the mean can be threaded through the values.
        is_flexible = emission.predictors.covariates and rows < 2 * emission.predictors.free[state].sum()
        if not least > (_THREADED if is_flexible else _NO_WIDTH) * widest:
            return Fault("collapsed", f"{name} has shrunk to no width in {stream}")
    return None
