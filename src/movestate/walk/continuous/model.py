"""The continuous walk, as users specify, fit and load it."""

import warnings
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np

from movestate.common.errors import ModelError, MovestateWarning
from movestate.walk.continuous import storage
from movestate.walk.continuous.data.record import Record
from movestate.walk.continuous.estimation.fitting import find_optima, likelihood_of
from movestate.walk.continuous.estimation.growing import grow
from movestate.walk.continuous.fit import ContinuousFit
from movestate.walk.continuous.results.summary import doubts
from movestate.walk.continuous.solution import Applied, Solution
from movestate.walk.continuous.specification import Specification, learn, record_for
from movestate.walk.paths.avoided import avoided_area

_MOST_STARTS = 1000


class ContinuousWalk(Specification):
    """States and true positions from every fix, at its own time and with its own error.

    Velocity wanders about zero with the `speed` and `persistence_time` of a hidden state, and the state can switch
    at any moment.

    n_states: 1 to 6, numbered from 1 in increasing speed. They mean the same for all animals.
    transitions: a formula for the log rates of switching, such as "~ cycle(solar_hour)".
    state_names: a name for each state, slowest first.
    avoid: "land", "water", or polygons that paths must keep out of.
    max_gap: a longer gap between fixes splits a track. By default, 500 of the animal's usual gaps, but at most 30 days
        unless that is under 20 of them.
    velocity: at a switch, whether it is "fresh", drawn from the new state, or "carried" on. By default the better fit
        decides, and where the two fit about as well, drawn paths are of both kinds.
    missed_fixes: whether fixes that were due and failed count as evidence of the state.
    heavy_tails: whether errors may have heavy tails. Otherwise they are normal.

    >>> rng = np.random.default_rng(1)
    >>> moving = np.arange(400) // 50 % 2
    >>> x, y = (rng.normal(size=(2, 400)) * moving).cumsum(axis=1) + rng.normal(0, 0.05, (2, 400))
    >>> fixes = pd.DataFrame({"id": "a", "time": pd.date_range("2024", periods=400, freq="h"), "x": x, "y": y})
    >>> fit = ms.ContinuousWalk(2, state_names=["rest", "roam"]).fit(fixes)
    >>> fit.time_budget()["share"].round(1).tolist()
    [0.5, 0.5]
    """

    def fit(self, tracks: Any, *, seed: int | None = 0, starts: int | None = None) -> ContinuousFit:
        """Maximise the likelihood, with no starting values, and warn if the result is in doubt.

        tracks: from `read_tracks` or `locate`, or any table with `id`, `time`, and `lon` and `lat` or `x` and `y`.
            Rows with no position count as failed fixes.
        starts: by default 1 for one state. Otherwise 2 or 3 for each state, and more until 3 agree.
        """
        if not (starts is None or (isinstance(starts, Integral) and 1 <= starts <= _MOST_STARTS)):
            raise ModelError(f"`starts` must be a whole number from 1 to {_MOST_STARTS:,}, not {starts!r}.")
        fit = fit_record(self, record_for(self, tracks), seed, starts)
        for doubt in (finding for finding in doubts(fit.solution) if finding.is_doubt):
            warnings.warn(str(doubt), MovestateWarning, stacklevel=2)
        return fit


def fit_record(
    model: Specification, record: Record, seed: int | None, starts: int | None = None, smaller: Solution | None = None
) -> ContinuousFit:
    """By a whole search, or from a `smaller` solution that has one state fewer."""
    if model.avoid is not None:
        avoided_area(model.avoid, record.fixes)
    structure, nodes = learn(model, record)
    likelihood, rng = likelihood_of(structure, record, nodes), np.random.default_rng(seed)
    if smaller is None:
        found = find_optima(likelihood, record, starts, rng, may_carry=model.velocity is None)
    else:
        found = grow(likelihood, smaller.structure, smaller.theta, smaller.outcome.log_likelihood, rng)
    solution = Solution.of(found, seed)
    return ContinuousFit(model, solution, Applied(solution, record, nodes))


def load_walk(path: str | PathLike[str]) -> ContinuousFit:
    """A walk that `ContinuousFit.save` wrote. It has its parameters; `apply` gives it tracks."""
    return ContinuousFit(*storage.read(path, ContinuousWalk), None)
