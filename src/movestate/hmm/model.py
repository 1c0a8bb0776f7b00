"""The model as users hold it."""

import warnings
from dataclasses import dataclass
from os import PathLike
from typing import Any

from movestate.common.errors import MovestateWarning
from movestate.hmm.fit import Fit
from movestate.hmm.fitting import fit_model
from movestate.hmm.spec.model import Specification
from movestate.hmm.storage import read_solution


@dataclass(frozen=True)
class HMM(Specification):
    """A hidden Markov model.

    streams: each column to model and its family, as in `{"step": Gamma(), "angle": VonMises()}`.
    n_states: the number of hidden states.
    transitions: a formula for the log-odds of each move against staying. Or a matrix with fixed rows, and
        `None` for each row to estimate.
    initial: where each segment starts: "stationary", "free" (one estimated vector), or fixed probabilities.
    forbidden: moves (from, to) that never happen, with states numbered from 1.
    known_states: a column that gives the state on some rows and is missing on the others.
    keep_wild: fit every value as it stands. By default, wild values are set aside and listed.
    """

    def fit(self, data: Any, *, seed: int | None = 0, starts: int | None = None, init: Any = None) -> Fit:
        """Find the best sound maximum of the likelihood. No starting values are needed.

        data: a table with the streams and covariates. `id` and `segment` columns separate independent series,
            and `time` orders their rows.
        seed: decides the starts. One seed gives one result, whatever the number of workers.
        starts: exactly this many starts, in place of a search that stops by itself.
        init: an earlier `Fit`, or values such as `{"step": {"mean": [0.1, 1], "sd": [0.1, 1]},
            "transition_matrix": [[0.9, 0.1], [0.1, 0.9]]}`. It is the only start, unless `starts` asks for more.
        """
        fit = fit_model(self, data, seed=seed, starts=starts, init=init)
        for doubt in fit.doubts():
            warnings.warn(doubt, MovestateWarning, stacklevel=2)
        return fit


def load(path: str | PathLike[str]) -> Fit:
    """Read a model written by `Fit.save`. A family of your own must have been imported first."""
    return Fit(read_solution(path, HMM))
