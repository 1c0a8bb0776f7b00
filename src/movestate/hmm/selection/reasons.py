"""The case for a recommendation, and its limits, in plain sentences."""

from dataclasses import dataclass

import pandas as pd

from movestate.hmm.selection.criteria import preferred_sizes
from movestate.hmm.selection.extra_states import count_of_states
from movestate.hmm.selection.held_out import Folds
from movestate.hmm.selection.rule import Verdict

# A difference in BIC below this is usually read as short of decisive.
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
class Case:
    recommended: int
    verdicts: dict[int, Verdict]
    criteria: pd.DataFrame
    extra_states: pd.DataFrame
    folds: Folds
    failures: dict[int, str]

    def reasons(self) -> list[str]:
        return [
            self._conclusion(),
            *self.doubts(),
            *self._on_criteria(),
            *self.extra_states["sentence"],
            *self._on_limits(),
            "Biology has the last word: a state is a statistical pattern until it is checked against what was "
            "really happening. Look at the fits on either side, and prefer the size whose states you can name.",
        ]

    def doubts(self) -> list[str]:
        """What could make the recommended fit mislead."""
        verdict = self.verdicts[self.recommended]
        found = verdict.states.fit.doubts()
        if verdict.redundancies and self.recommended <= self._behaviours:
            cause, state, _ = verdict.redundancies[0]
            holder = next(n for n, each in self.verdicts.items() if each.behaviours >= self.recommended)
            found.append(
                f"Do not read the {self.recommended}-state fit as {self.recommended} behaviours: it spends state "
                f"{state + 1} on something else. They first appear in the {holder}-state fit. Decode with that one, "
                f"or try {_REMEDIES[cause]} and compare again."
            )
        return found

    @property
    def _behaviours(self) -> int:
        return self.verdicts[max(self.verdicts)].behaviours

    def _conclusion(self) -> str:
        n, found = self.recommended, self._behaviours
        opening = f"{count_of_states(n)} {'is' if n == 1 else 'are'} recommended"
        if len(self.criteria) == 1:
            doubt = f", but the data show evidence of only {found}" if found < n else ""
            return f"Only the {n}-state model was asked for, so it is recommended by default{doubt}."
        if found != n:
            return f"{opening} as the nearest of the sizes at hand, but the evidence points to {found}."
        if n == 1:
            return f"{opening}: no larger model shows a second state that is distinct enough to be a behaviour."
        steps = [verdict.contest for verdict in self.verdicts.values() if verdict.contest and verdict.adds_behaviour]
        if n == max(self.verdicts) > 2 and not any(step.outright for step in steps):
            return (
                f"{opening}, but only tentatively: no size gives states with sharp edges, which is how a continuum "
                "looks when it is cut into states. A smaller model may serve your question as well."
            )
        rest = ", and no larger model adds another" if n < max(self.verdicts) else ""
        return f"{opening}: the data show {n} states that are distinct enough to be behaviours{rest}."

    def _on_criteria(self) -> list[str]:
        preferred = preferred_sizes(self.criteria)
        if len(self.criteria) == 1:
            return []
        if set(preferred.values()) == {self.recommended}:
            return [f"The criteria agree: {_listed(list(preferred))} all choose {count_of_states(self.recommended)}."]
        camps = {n: [name for name in preferred if preferred[name] == n] for n in sorted(set(preferred.values()))}
        votes = "; ".join(f"{_listed(names)} choose{'s' * (len(names) == 1)} {n}" for n, names in camps.items())
        sentences = [f"The criteria disagree{' with the recommendation' * (len(camps) == 1)}: {votes}."]
        if preferred["BIC"] > self.recommended:
            sentences[0] += (
                " A better fit need not mean another behaviour, since extra states also soak up whatever the model "
                "leaves out."
            )
        row = self.criteria.set_index("n_states").loc[self.recommended]
        if row["delta_held_out"] > 0:
            gain, error = round(row["delta_held_out"], 1), round(row["delta_held_out_se"], 1)
            sentences.append(
                f"On held-out {'animals' if self.folds.by_animal else 'blocks of rows'}, the "
                f"{preferred['held-out likelihood']}-state model scores {gain:,.6g} higher in "
                f"log-likelihood (standard error {error:,.6g}), "
                + ("so it is the better one for prediction." if gain > 2 * error else "which may be chance.")
            )
        return sentences

    def _on_limits(self) -> list[str]:
        largest, extra = max(self.verdicts), self.extra_states
        fit, sentences = self.verdicts[self.recommended].states.fit, []
        winners = [name for name, n in preferred_sizes(self.criteria).items() if n == largest]
        if len(self.criteria) > 1 and self.recommended == largest:
            sentences.append(
                f"The largest size tried wins, so the data may hold more than {largest} states: try larger sizes. "
                "If they keep winning, the data set no natural number, and the choice rests on your question."
            )
        elif len(self.criteria) > 1 and "BIC" in winners:
            sentences.append(f"The largest size tried wins on {_listed(winners)}, so still larger ones may fit better.")
        near = extra[extra["n_states"].isin([self.recommended, self.recommended + 1]) & (extra["lead"].abs() < _CLOSE)]
        for n, lead in zip(near["n_states"], near["lead"], strict=True):
            sentences.append(f"The call between {n - 1} and {n} states is close: the margin is only {abs(lead):.1f}.")
        if remedies := [_REMEDIES[c] for c in extra.loc[extra["bic_gain"] > 0, "cause"].unique() if c in _REMEDIES]:
            sentences.append(f"In place of more states, consider {_listed(remedies, 'or')}.")
        if fit.n_observations < _ROWS_PER_PARAMETER * fit.n_parameters * (1 + 1 / fit.n_states):
            sentences.append(f"With only {fit.n_observations:,} rows, a rare or subtle further state could be missed.")
        if unsettled := [str(n) for n, v in self.verdicts.items() if not v.states.fit.converged and n != fit.n_states]:
            sentences.append(
                f"The search did not converge with {_listed(unsettled)} states, so those criteria are rough."
            )
        return sentences + [f"The {n}-state model is left out. {why}" for n, why in self.failures.items()]


def _listed(items: list[str], conjunction: str = "and") -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
