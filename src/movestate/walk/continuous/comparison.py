"""How many states the fixes support."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from html import escape
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.errors import ModelError, MovestateError
from movestate.walk.continuous.estimation.soundness import stays
from movestate.walk.continuous.fit import ContinuousFit
from movestate.walk.continuous.model import fit_record
from movestate.walk.continuous.specification import Specification, record_for

# What makes a state a behaviour, and not a patch on the shape of another.
_LEAST_RATIO = 2.0
_FEWEST_INTERVALS = 2.0
_LEAST_SHARE = 0.02
# States that differ so much can be told apart from a single step.
_PLAIN_RATIO = 10.0


@dataclass(frozen=True, repr=False, eq=False)
class WalkChoice:
    """The result of `compare_states` for a continuous walk."""

    table: pd.DataFrame
    """A row for each size: its criteria, the least ratio of two states' paces, and the shortest dwell time in hours."""
    fits: dict[int, ContinuousFit]
    """Every sound fit, by its number of states."""
    recommended: int
    reasons: list[str]

    @property
    def best(self) -> ContinuousFit:
        """The fit with the recommended number of states."""
        return self.fits[self.recommended]

    def robustness(self, **options: Any) -> pd.DataFrame:
        """The time budget under each number of states above 1. The options are those of `time_budget`."""
        budgets = {
            size: fit.time_budget(**options) for size, fit in self.fits.items() if size > 1 or len(self.fits) == 1
        }
        return pd.concat(budgets, names=["n_states"]).reset_index(level=0).reset_index(drop=True)

    def __repr__(self) -> str:
        reasons = [fill(reason, 110, initial_indent="- ", subsequent_indent="  ") for reason in self.reasons]
        table = self.table.drop(columns=["aic", "bic"]).to_string(index=False, float_format="{:.2f}".format, na_rep="")
        return "\n".join([f"Recommended number of states: {self.recommended}", "", table, "", *reasons])

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


def compare_walks(
    model: Specification, data: Any, n_states: Iterable[int] = range(1, 4), seed: int | None = 0
) -> WalkChoice:
    """Fit each size, and recommend the one with the lowest BIC of those whose states are all distinct and lasting."""
    sizes = sorted(set(n_states)) if np.iterable(n_states) else []
    if not sizes:
        raise ModelError("`n_states` must list the sizes to compare, as in range(1, 4).")
    models, record = [_resized(model, size) for size in sizes], record_for(model, data)
    fits: dict[int, ContinuousFit] = {}
    skipped = []
    for each in models:
        try:
            below = fits.get(each.n_states - 1) if each.n_states > 2 else None
            fits[each.n_states] = fit_record(each, record, seed, smaller=below.solution if below else None)
        except MovestateError as error:
            if not fits:
                raise
            skipped.append(f"The {each.n_states}-state walk was not fitted. {error}")
    table = pd.DataFrame([_row(fit) for fit in fits.values()])
    table.insert(5, "delta_aic", table["aic"] - table["aic"].min())
    table.insert(6, "delta_bic", table["bic"] - table["bic"].min())
    sound = {size: fit for size, fit in fits.items() if fit.solution.outcome.fault is None}
    if not sound:
        raise ModelError(f"No walk with {' or '.join(map(str, sizes))} states is sound on these fixes. Try fewer.")
    objections = {size: _objection(fit) for size, fit in fits.items()}
    eligible = [size for size in sound if not objections[size]] or [min(sound)]
    best = min(eligible, key=lambda size: fits[size].bic)
    reasons = [f"The {best}-state walk has the lowest BIC of those whose states are distinct and lasting."]
    if objections[best]:
        reasons = [f"No size has distinct and lasting states. The smallest is given, though {objections[best]}."]
    for size, fit in fits.items():
        if size != best:
            change = fit.bic - fits[best].bic
            compared = f"The {size}-state walk's BIC is {abs(change):,.1f} {'higher' if change > 0 else 'lower'}"
            joint = ", and " if change > 0 else ", but "
            reasons.append(compared + (joint + objections[size] if objections[size] else "") + ".")
    if best > 2 and best - 1 in fits:
        reasons.append("It was grown from the size below. Fit it by itself for a whole search before you publish it.")
    if best == sizes[-1]:
        reasons.append("It is the largest size that was tried, so a larger one may do better.")
    return WalkChoice(table, sound, best, reasons + skipped + fits[best].doubts())


def _resized(model: Specification, size: int) -> Specification:
    names = model.state_names if size == model.n_states else None
    return replace(model, n_states=size, state_names=names, transitions="~ 1" if size == 1 else model.transitions)


def _row(fit: ContinuousFit) -> dict[str, Any]:
    named = ("n_states", "n_parameters", "log_likelihood", "aic", "bic", "converged")
    row = {name: getattr(fit, name) for name in named}
    if fit.n_states == 1:
        return row | {"least_ratio": np.nan, "shortest_dwell": np.nan}
    return row | {"least_ratio": _least_ratio(fit), "shortest_dwell": _stays(fit)[1].min() / 3600}


def _stays(fit: ContinuousFit) -> tuple[Any, Any]:
    return stays(fit.solution.structure, fit.solution.theta, fit.applied.nodes.course)


def _least_ratio(fit: ContinuousFit) -> float:
    """Two states differ by the greater ratio of the distances that they cover in one typical interval and in ten."""
    structure = fit.solution.structure
    spreads = structure.displacements(fit.solution.theta, np.array([[1], [10]]) * structure.interval)
    ratios = np.abs(np.log(spreads[:, structure.moves[0]] / spreads[:, structure.moves[1]]))
    return float(np.exp(ratios.max(axis=0).min()))


def _objection(fit: ContinuousFit) -> str:
    if fault := fit.solution.outcome.fault:
        return fault.reason
    if fit.n_states == 1:
        return ""
    shares, dwell = _stays(fit)
    ratio = _least_ratio(fit)
    if dwell.min() < _FEWEST_INTERVALS * fit.solution.structure.interval and ratio < _PLAIN_RATIO:
        return f"state {dwell.argmin() + 1} lasts less than two intervals between fixes"
    if shares.min() < _LEAST_SHARE:
        return f"state {shares.argmin() + 1} takes only {shares.min():.1%} of the time"
    if ratio < _LEAST_RATIO:
        return f"two of its states differ in pace by a factor of only {ratio:.2f}"
    return "" if fit.converged else "it did not converge"
