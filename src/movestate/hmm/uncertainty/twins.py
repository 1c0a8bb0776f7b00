"""Two states that the data may not tell apart.

Intervals built around the maximum assume that every state is real. Where a model with two of them merged fits
about as well, any division of probability between those two is plausible, whatever the curvature says.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from movestate.common.arrays import Floats, Integers
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.estimation.ascent import Penalised, maximise
from movestate.hmm.estimation.starts import guessed_start

# States that are confused on fewer of their rows than this, and are not rare, are plainly distinct.
_CONFUSED = 0.1
_RARE_ROWS = 5


class Twins(NamedTuple):
    first: int
    second: int
    gain: float
    """The log-likelihood gained by keeping them apart."""
    n_parameters: int
    """What that costs."""

    def inseparable(self, level: float) -> bool:
        """Whether a likelihood-ratio test at this level fails to reject the merged model."""
        return bool(2 * self.gain < chdtri(self.n_parameters, 1 - level))

    def between(self, behaviour_of_state: Integers) -> "Twins | None":
        """The behaviours that the two belong to, unless those are one."""
        first, second = behaviour_of_state[[self.first, self.second]].tolist()
        return None if first == second else self._replace(first=first, second=second)

    def widen(self, lower: Floats, upper: Floats, n_states: int, level: float) -> None:
        """Let either twin take anything from none to all of their joint probability. The limits are [rows * N]."""
        if self.inseparable(level):
            lower, upper = lower.reshape(-1, n_states), upper.reshape(-1, n_states)
            pair = [self.first, self.second]
            lower[:, pair] = 0
            upper[:, pair] = np.minimum(upper[:, pair].sum(axis=1, keepdims=True), 1)


def closest_twins(likelihood: Likelihood, theta: Floats, log_likelihood: float) -> Twins | None:
    """The two states most often confused, unless they are plainly distinct or the model cannot lose a state."""
    structure = likelihood.structure
    if structure.n_states == 1 or structure.penalised or structure.model.pins():
        return None
    smoothed = likelihood.smoothed(theta)
    shared = (smoothed * likelihood.series.observed) @ smoothed.T
    rows = shared.sum(axis=1)
    confusion = np.triu(shared / np.minimum.outer(rows, rows), 1)
    if confusion.max() < _CONFUSED and rows.min() >= _RARE_ROWS:
        return None
    first, second = map(int, np.unravel_index(np.argmax(confusion), confusion.shape))
    smoothed[first] += smoothed[second]
    merged = structure.resized(structure.n_states - 1)
    start = guessed_start(merged, likelihood.series, np.delete(smoothed, second, axis=0))
    value = maximise(Penalised(Likelihood(merged, likelihood.series), np.zeros(merged.size)), start).value[0]
    return (
        Twins(first, second, log_likelihood - float(value), structure.size - merged.size)
        if np.isfinite(value)
        else None
    )
