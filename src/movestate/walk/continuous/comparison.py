"""How many behaviours the fixes show."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from html import escape
from textwrap import fill
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from movestate.common.errors import ModelError, MovestateError
from movestate.results.findings import Finding
from movestate.results.grouping import LEAST_DISTINCTNESS
from movestate.results.recommendation import BIOLOGY, Recommendation, conclusion
from movestate.walk.continuous.behaviours import Behaviours
from movestate.walk.continuous.data.record import Record
from movestate.walk.continuous.fit import ContinuousFit
from movestate.walk.continuous.model import fit_record
from movestate.walk.continuous.specification import MAX_STATES, Specification, record_for


@dataclass(frozen=True, repr=False, eq=False)
class WalkChoice(Recommendation):
    """The result of `compare_states` for a continuous walk.

    `table` has each size's criteria, the `groups` that its states make, and the `distinctness` of its closest two.

    >>> x, y = np.random.default_rng(1).normal(size=(2, 100)).cumsum(axis=1)
    >>> fixes = pd.DataFrame({"id": "a", "time": pd.date_range("2024", periods=100, freq="h"), "x": x, "y": y})
    >>> choice = ms.compare_states(ms.ContinuousWalk(), fixes, n_states=[1, 2])
    >>> choice.recommended, choice.settled
    (1, True)
    """

    fits: dict[int, ContinuousFit]
    """Every sound fit, by its number of states."""
    recommended: int
    """The number of behaviours."""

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
        heading = f"Recommended number of states: {self.recommended}{'' if self.settled else ', but not settled'}"
        return "\n".join([heading, "", table, "", *reasons])

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


class _Verdict(NamedTuple):
    states: Behaviours
    known: int
    """The behaviours that the smaller sizes have shown."""
    lead: float
    """Over the best of the sound smaller sizes, in BIC of the positions."""

    @property
    def is_sound(self) -> bool:
        return self.states.fit.solution.outcome.fault is None

    @property
    def found(self) -> int:
        return max(self.known, len(self.states)) if self.is_sound and self.lead > 0 else self.known

    @property
    def adds_behaviour(self) -> bool:
        return self.found > self.known

    @property
    def is_all_behaviours(self) -> bool:
        return self.adds_behaviour and self.found == self.states.fit.n_states


def compare_walks(
    model: Specification, data: Any, n_states: Iterable[int] | None = None, seed: int | None = 0
) -> WalkChoice:
    """Fit each size, and recommend the largest whose states are all behaviours.

    By default the sizes go on until one of at least 3 states adds none.
    """
    sizes = sorted(set(range(1, MAX_STATES + 1) if n_states is None else n_states))
    if not sizes:
        raise ModelError("`n_states` must list the sizes to compare, as in range(1, 4).")
    models, record = [_resized(model, size) for size in sizes], record_for(model, data)
    verdicts: dict[int, _Verdict] = {}
    skipped = []
    for each in models:
        size = each.n_states
        try:
            verdicts[size] = _fit_and_judge(each, record, seed, verdicts)
        except MovestateError as error:
            if not verdicts:
                raise
            skipped.append(Finding("size_left_out", f"The {size}-state walk was not fitted. {error}"))
        if n_states is None and not (size in verdicts and (size < 3 or verdicts[size].adds_behaviour)):
            sizes = sizes[:size]
            break
    sound = {size: verdict.states.fit for size, verdict in verdicts.items() if verdict.is_sound}
    if not sound:
        raise ModelError(f"No walk with {' or '.join(map(str, sizes))} states is sound on these fixes. Try fewer.")
    # Where every size that tells behaviours apart also spends a state on something else, the smallest serves best.
    telling = [size for size, verdict in verdicts.items() if verdict.adds_behaviour and verdict.found > 1]
    best = max((size for size in telling if verdicts[size].is_all_behaviours), default=min(telling or sound))
    last = verdicts[max(verdicts)]
    findings = [
        conclusion(best, last.found, sizes, largest_adds=last.adds_behaviour),
        *(Finding("doubtful_fit", doubt, True) for doubt in sound[best].doubts()),
        *(finding for size, verdict in verdicts.items() if size > 1 for finding in _on_size(verdict)),
        *skipped,
        BIOLOGY,
    ]
    return WalkChoice(_table(verdicts), findings, sound, best)


def _fit_and_judge(model: Specification, record: Record, seed: int | None, below: dict[int, _Verdict]) -> _Verdict:
    """Sizes above 2 are grown from the one below, which is quick. One that might be recommended gets a whole search."""
    known = max((each.found for each in below.values()), default=0)
    to_beat = min((each.states.criterion for each in below.values() if each.is_sound), default=np.inf)

    def judged(fit: ContinuousFit) -> _Verdict:
        states = Behaviours.of(fit)
        return _Verdict(states, known, to_beat - states.criterion)

    if model.n_states <= 2 or model.n_states - 1 not in below:
        return judged(fit_record(model, record, seed))
    grown = judged(fit_record(model, record, seed, smaller=below[model.n_states - 1].states.fit.solution))
    if not grown.is_all_behaviours:
        return grown
    return min(judged(fit_record(model, record, seed)), grown, key=_shortfall)


def _shortfall(verdict: _Verdict) -> tuple[bool, float]:
    return not verdict.is_sound, round(verdict.states.fit.bic)


def _resized(model: Specification, size: int) -> Specification:
    names = model.state_names if size == model.n_states else None
    return replace(model, n_states=size, state_names=names, transitions="~ 1" if size == 1 else model.transitions)


def _table(verdicts: dict[int, _Verdict]) -> pd.DataFrame:
    named = ("n_states", "n_parameters", "log_likelihood", "aic", "bic", "converged")
    table = pd.DataFrame(
        {name: getattr(states.fit, name) for name in named}
        | {
            "groups": len(states),
            "distinctness": min((pair.distinctness for pair in states.grouping.states.values()), default=np.nan),
        }
        for states, _, _ in verdicts.values()
    )
    table.insert(5, "delta_aic", table["aic"] - table["aic"].min())
    table.insert(6, "delta_bic", table["bic"] - table["bic"].min())
    return table


def _on_size(verdict: _Verdict) -> Iterator[Finding]:
    fit, merges = verdict.states.fit, verdict.states.grouping.merges
    if fault := fit.solution.outcome.fault:
        reason = f"the fit is not sound: {fault.reason}"
    elif verdict.lead <= 0:
        reason = "the positions are described too little better, if at all" + _on_failed_fixes(fit)
    elif not merges:
        reason = "all are distinct enough to be behaviours"
    else:
        pair = merges[0]
        both = "states {} and {}".format(*sorted(state + 1 for state in pair.rarer + pair.commoner))
        reason = {
            "animals": f"the animal or its tag decides {pair.by_animal:.0%} of the choice between {both}",
            "timing": f"{both} move too much alike: the distances that they cover overlap by {pair.overlap:.0%}",
            "shape": f"{both} swap too quickly to be phases of behaviour",
        }[pair.cause]
        if pair.distinctness >= LEAST_DISTINCTNESS and fit.n_states == verdict.known + 1:
            yield Finding(
                "finer_split",
                f"The data support a finer split, into {both} of the {fit.n_states}-state walk, but those are not "
                "sharp enough to count as behaviours.",
            )
    yield Finding("extra_state", f"With {fit.n_states} states, {reason}.")


def _on_failed_fixes(fit: ContinuousFit) -> str:
    chances = expit(fit.solution.structure.split(fit.solution.theta).success)
    if len(chances) == 0 or chances.min() > 0.5:
        return ""
    return f". State {chances.argmin() + 1} is mostly a time when fixes fail, as only {chances.min():.0%} succeed in it"
