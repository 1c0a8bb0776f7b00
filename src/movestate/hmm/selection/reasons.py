"""The case for a recommendation, and its limits, as findings."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from movestate.common.wording import counted, joined
from movestate.hmm.fit import Fit
from movestate.hmm.selection.criteria import preferred_sizes
from movestate.hmm.selection.held_out import Folds
from movestate.hmm.selection.rule import Verdict, first_division
from movestate.hmm.spec.model import Specification
from movestate.results.findings import Finding
from movestate.results.recommendation import BIOLOGY, conclusion

# A lead below this is usually read as short of decisive.
_CLOSE = 10.0
_ROWS_PER_PARAMETER = 20
_REMEDIES = {
    "outliers": "screening the outliers",
    "shape": "a more flexible family",
    "timing": "a covariate such as time of day on the transitions",
    "animals": "a random effect of the animal",
    "degree": "a covariate on the means",
}


@dataclass(frozen=True)
class Reasoning:
    model: Specification
    best: Fit
    verdicts: dict[int, Verdict]
    criteria: pd.DataFrame
    extra_states: pd.DataFrame
    folds: Folds
    failures: dict[int, str]

    def findings(self) -> list[Finding]:
        sizes, last = self.criteria["n_states"].tolist(), self.verdicts[max(self.verdicts)]
        return [
            conclusion(self.best.n_states, self._found, sizes, largest_adds=last.adds_behaviour),
            *self._on_finer_states(),
            *self._on_inner_states(),
            *(Finding("doubtful_fit", doubt, True) for doubt in self.best.doubts()),
            *self._on_criteria(),
            *(Finding("extra_state", sentence) for sentence in self.extra_states["sentence"]),
            *self._on_limits(),
            BIOLOGY,
        ]

    @property
    def _found(self) -> int:
        return self.verdicts[max(self.verdicts)].behaviours

    @property
    def _inner_size(self) -> int:
        return len(self.best.behaviour_of_state)

    def _on_finer_states(self) -> Iterator[Finding]:
        """On the first larger size whose further state fits better, but differs only by degree."""
        first, n = first_division(self.verdicts), self._found
        size = first.states.fit.n_states
        finer = next(
            (v for k, v in self.verdicts.items() if k > size and v.bic_gain > 0 and v.evidence and v.evidence.rival),
            None,
        )
        evidence = self.verdicts[size].evidence
        is_blurred = evidence is not None and not evidence.is_sharp
        if n != self.best.n_states or not (finer or is_blurred):
            return
        carried = first.carried_to(finer.states) if finer else None
        if n == 1:
            yield Finding("continuum", "The data form a continuum: they vary by degree, with no natural boundary.")
        elif finer is None or carried is None or is_blurred:
            yield Finding(
                "continuum",
                f"The data are partly a continuum: they could be divided at other places, so read the {n} "
                "behaviours as ranges of it, whose shares of time depend on where the lines are drawn.",
            )
        else:
            extra = self.extra_states.set_index("n_states").loc[finer.states.fit.n_states]
            behaviour = carried.numbers()[extra["state"] - 1]
            yield Finding(
                "finer_split",
                f"The data support a finer split within behaviour {behaviour}, as in the {extra.name}-state fit, but "
                "its parts are not sharp enough to count as behaviours.",
            )

    def _on_inner_states(self) -> Iterator[Finding]:
        if self._inner_size > self.best.n_states:
            members: dict[int, list[str]] = {}
            for state, behaviour in enumerate(self.best.behaviour_of_state, 1):
                members.setdefault(behaviour, []).append(str(state))
            parts = [f"behaviour {b} joins its states {joined(own)}" for b, own in sorted(members.items()) if own[1:]]
            yield Finding(
                "grouped",
                f"The recommended fit is the {self._inner_size}-state model, in which {joined(parts)}, because one "
                "distribution for each behaviour describes the data less well.",
            )

    def _on_criteria(self) -> Iterator[Finding]:
        preferred, n = preferred_sizes(self.criteria), self.best.n_states
        if len(self.criteria) == 1:
            return
        if set(preferred.values()) == {n}:
            sentence = f"The criteria agree: {joined(list(preferred))} all choose {counted(n, 'state')}."
            yield Finding("criteria_agree", sentence)
            return
        camps = {k: [name for name in preferred if preferred[name] == k] for k in sorted(set(preferred.values()))}
        votes = "; ".join(f"{joined(names)} choose{'s' * (len(names) == 1)} {k}" for k, names in camps.items())
        sentence = f"The criteria disagree{' with the recommendation' * (len(camps) == 1)}: {votes}."
        if preferred["BIC"] > n:
            sentence += (
                " A better fit need not mean another behaviour, since extra states also soak up whatever the model "
                "leaves out."
            )
        yield Finding("criteria_disagree", sentence)
        row = self.criteria.set_index("n_states").reindex([self._inner_size]).iloc[0]
        if row["delta_held_out"] > 0:
            gain, error = round(row["delta_held_out"], 1), round(row["delta_held_out_se"], 1)
            yield Finding(
                "held_out",
                f"On held-out {'animals' if self.folds.by_animal else 'blocks of rows'}, the "
                f"{preferred['held-out likelihood']}-state model scores {gain:,.6g} higher in log-likelihood than the "
                f"recommended fit (standard error {error:,.6g}), "
                + ("so it is the better one for prediction." if gain > 2 * error else "which may be chance."),
            )

    def _on_limits(self) -> Iterator[Finding]:
        fit, extra, table = self.best, self.extra_states, self.criteria
        winners = [name for name, n in preferred_sizes(table).items() if n == max(self.verdicts)]
        if len(table) > 1 and "BIC" in winners:
            sentence = f"The largest size tried wins on {joined(winners)}, so still larger ones may fit better."
            yield Finding("largest_fits_best", sentence)
        size = first_division(self.verdicts).states.fit.n_states
        for n in extra.loc[extra["n_states"].isin([size, size + 1]) & (extra["lead"].abs() < _CLOSE), "n_states"]:
            if (evidence := self.verdicts[n].evidence) and (evidence.lead > 0 or evidence.rival):
                sentence = f"The call on the {n}-state fit is close: the margin is only {abs(evidence.lead):.1f}."
                yield Finding("close_call", sentence)
        if remedies := [_REMEDIES[c] for c in extra.loc[extra["bic_gain"] > 0, "cause"].unique() if c in _REMEDIES]:
            yield Finding("remedies", f"In place of more states, consider {joined(remedies, 'or')}.")
        if fit.n_observations < _ROWS_PER_PARAMETER * fit.n_parameters * (1 + 1 / fit.n_states):
            sentence = f"With only {fit.n_observations:,} rows, a rare or subtle further state could be missed."
            yield Finding("few_rows", sentence)
        if rough := [str(n) for n, v in self.verdicts.items() if not v.states.fit.converged and n != self._inner_size]:
            sentence = f"The search did not converge with {joined(rough)} states, so those criteria are rough."
            yield Finding("rough_criteria", sentence)
        if (tested := int(self.folds.rows_of_unit.sum())) < fit.n_observations:
            yield Finding("held_out_sample", f"The held-out scores are those of {tested:,} rows, spread over the data.")
        for n in table.loc[table["held_out"].isna() & table["bic"].notna(), "n_states"]:
            sentence = f"The {n}-state model has no held-out score: refitted without some rows, a state collapsed."
            yield Finding("collapsed_fold", sentence)
        if self.model.state_names is not None and fit.state_names is None:
            sentence = (
                f"The {self.model.n_states} names were not used, because {counted(fit.n_states, 'state')} came out."
            )
            yield Finding("names_unused", sentence, advice="Name them with `best.named(...)`.")
        for n, why in self.failures.items():
            yield Finding("size_left_out", f"The {n}-state model is left out. {why}")
