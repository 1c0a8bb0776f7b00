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


@dataclass(frozen=True, repr=False)
class HMM(Specification):
    """A hidden Markov model.

    streams: each column to model and its family, as in `{"step": Gamma(), "angle": VonMises()}`.
    n_states: the number of hidden states.
    transitions: a formula for the log-odds of each move against staying. Or formulas for single moves, as in
        `{(1, 2): "~ depth"}`. Or a matrix with fixed rows, and `None` for each row to estimate.
    initial: where each segment starts: "stationary", "free" (one estimated vector), or fixed probabilities.
    forbidden: moves (from, to) that never happen, with states numbered from 1.
    known_states: a column that gives the state on some rows and is missing on the others.
    keep_wild: fit every value as it stands. By default, wild values are set aside and listed.
    dwell: `Poisson()` or `NegativeBinomial()`, for the rows that a stay lasts after its first. This makes the model
        semi-Markov, and `transitions` then say only where a stay leads.
    time: for rows that keep no schedule. "continuous" gives each move a rate in real time, and "rows" moves the chain
        once a row whatever the times.
    state_names: a name for each state, in increasing mean of the first stream.

    >>> ms.HMM({"step": ms.Gamma(), "angle": ms.VonMises(mean=0)}, n_states=3, forbidden=[(1, 3)])
    HMM({'step': Gamma(), 'angle': VonMises(mean=0)}, n_states=3, forbidden=[(1, 3)])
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
