"""Starts for a stream of many columns, on which each step of the optimiser is costly.

Estimating the parameters from the states, and the states from the parameters, is far cheaper there. A few turns of
that show which starts are bound for one optimum, so that only one of them need climb to it.
"""

from dataclasses import dataclass

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.estimation.starts import guessed_start

_MANY_COLUMNS = 5
_ROWS, _TURNS, _FINALISTS = 4000, 20, 4
# Two starts have met when they give this share of the rows one state, and one has settled when it keeps this share.
_MET, _SETTLED = 0.9, 0.998


@dataclass
class _Start:
    theta: Floats
    path: Integers
    count: int = 1
    """Of the starts that it stands for."""
    settled: bool = False


def settled_starts(whole: Likelihood, starts: Floats, rng: np.random.Generator) -> Floats:
    """The most promising of the starts [B, P], each repeated for every start that joined it."""
    n_columns = max(len(np.atleast_2d(y)) for y in whole.series.values.values())
    if len(starts) <= _FINALISTS or n_columns < _MANY_COLUMNS:
        return starts
    likelihood = Likelihood(whole.structure, whole.series.sample(_ROWS, rng))
    running = [_Start(theta, np.full(len(likelihood.series), -1)) for theta in starts]
    for _ in range(_TURNS):
        kept: list[_Start] = []
        for start in running:
            # A state needs more rows than there are columns, or it collapses on them.
            if not start.settled and not _advance(start, likelihood, n_columns + 1):
                continue
            if twin := next((other for other in kept if _agreement(start.path, other.path, likelihood) > _MET), None):
                twin.count += start.count
            else:
                kept.append(start)
        running = kept
    if not running:
        return starts[:_FINALISTS]
    heights = likelihood(np.array([start.theta for start in running])).value
    # Further turns gain far less than 1 for each parameter.
    ranked = np.argsort(-heights, kind="stable")[:_FINALISTS]
    leaders = [running[k] for k in ranked if heights[k] >= heights[ranked[0]] - whole.structure.size]
    found = np.array([start.theta for start in leaders for _ in range(start.count)])
    # The search shares its starts among several samples, each of which needs one.
    return np.vstack([found, starts[: max(_FINALISTS - len(found), 0)]])


def _advance(start: _Start, likelihood: Likelihood, least_rows: int) -> bool:
    """One turn. False if a state is left with too few rows."""
    smoothed = likelihood.smoothed(start.theta)
    if not (smoothed @ likelihood.series.observed >= least_rows).all():
        return False
    path = smoothed.argmax(axis=0)
    start.settled, start.path = np.mean(path == start.path) >= _SETTLED, path
    start.theta = guessed_start(likelihood.structure, likelihood.series, smoothed)[0]
    return True


def _agreement(first: Integers, second: Integers, likelihood: Likelihood) -> float:
    """The least share of any state's rows that the other path keeps together, as that state if labels are pinned."""
    n = likelihood.structure.n_states
    both = np.bincount(first * n + second, minlength=n * n).reshape(n, n)
    if likelihood.structure.model.pins():
        return float(np.min(np.diag(both) / np.maximum(both.sum(axis=0), 1)))
    return min(float(np.min(both.max(axis=k) / np.maximum(both.sum(axis=k), 1))) for k in (0, 1))
