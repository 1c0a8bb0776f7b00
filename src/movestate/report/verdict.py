"""Can the result be trusted? A few questions, each with a graded answer and what to do about it."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import pandas as pd

from movestate.common.wording import counted
from movestate.report.wording import percent, tried
from movestate.results.findings import Finding, starts_at_best

Grade = Literal["good", "care", "bad", "plain"]

SURE = 0.9
ENOUGH = 0.8
_MOSTLY_SURE = 2 / 3
_UNLIKE = 0.6


class Point(NamedTuple):
    question: str
    grade: Grade
    answer: str
    advice: str = ""


class Verdict(NamedTuple):
    points: list[Point]

    @property
    def grade(self) -> Grade:
        return "bad" if self._count("bad") else "care" if self._count("care") else "good"

    @property
    def summary(self) -> str:
        return {
            "bad": f"Settle {counted(self._count('bad'), 'doubt')} before you rely on this result",
            "care": f"The fit is sound, with {counted(self._count('care'), 'thing')} to be careful of",
            "good": "The fit is sound, and no check found a problem",
        }[self.grade]

    def _count(self, grade: Grade) -> int:
        return sum(point.grade == grade for point in self.points)


def on_data(use: Point, budget: pd.DataFrame, whose: str) -> Point:
    """Adds, to what the model says of its data, the share of the time that they cover."""
    if "coverage" not in budget:
        return use
    each = budget[budget["state"] == 1]
    covered = each["hours"].sum() / (each["hours"] / each["coverage"]).sum()
    answer = f"{use.answer} The results cover {percent(covered)} of the time from first record to last"
    if len(each) > 1 and (n_low := int((each["coverage"] < ENOUGH).sum())):
        answer += f", and under {percent(ENOUGH)} for {counted(n_low, whose)}"
    if each["coverage"].min() >= ENOUGH:
        return use._replace(answer=f"{answer}.")
    advice = "Budgets say nothing of the rest: report each with its coverage."
    return Point(use.question, "care", f"{answer}.", f"{advice} {use.advice}".strip())


def on_fit(findings: Iterable[Finding], soundness: str) -> list[Point]:
    """`soundness` is what to say if there is no doubt."""
    doubts = [each for each in findings if each.is_doubt]
    points = [
        Point(
            "Another doubt" if k else "Is the fit sound?",
            "bad",
            each.sentence,
            each.advice * (each.advice not in [later.advice for later in doubts[k + 1 :]]),
        )
        for k, each in enumerate(doubts)
    ]
    return points or [Point("Is the fit sound?", "good", f"Yes. {soundness}")]


def search_agreement(optima: pd.DataFrame) -> str:
    reached, starts = starts_at_best(optima), counted(optima["starts"].sum(), "start")
    return f"It converged, and {reached} of {starts} of the search reached it."


def on_number(choice: Any, sizes: list[int]) -> Point:
    question, findings = "How many states?", choice.findings()
    answer = f"Models with {tried(sizes)} states were compared, and the data support {choice.recommended}."
    if doubts := [each for each in findings if each.is_doubt]:
        return Point(question, "care", doubts[0].sentence, doubts[0].advice)
    limits = [each.sentence for each in findings if each.kind == "continuum"]
    return Point(question, "care" if limits else "good", " ".join([answer, *limits]))


def on_separation(certainty: pd.Series) -> Point:
    """`certainty` is the probability of the most probable state on each row that has data."""
    question, sure = "Are the states clear?", float((certainty >= SURE).mean())
    answer = f"the state is at least {percent(SURE)} certain for {percent(sure)} of the data."
    if sure >= _MOSTLY_SURE:
        return Point(question, "good", f"{'Yes' if sure >= ENOUGH else 'Mostly'}. If the model is right, {answer}")
    advice = "Use the probabilities and the budgets, and not the state of any one row."
    return Point(question, "care", f"They overlap: {answer}", advice)


def on_checks(findings: Sequence[Finding]) -> Point:
    question, failed = "Does the model fit?", sum(each.is_doubt for each in findings)
    if not failed:
        return Point(question, "good", f"Yes. None of {len(findings)} checks shows a clear misfit.")
    advice = "That is common with real data. Take the intervals as too narrow, and read “Model checks”."
    return Point(question, "care", f"Not fully: it misfits in {failed} of {len(findings)} checks.", advice)


def on_unlike_animals(budget: pd.DataFrame, labels: list[str]) -> list[Point]:
    """A caution if some state all but belongs to certain animals."""
    by_state = budget.groupby("state")
    contrast = by_state["share_lower"].max() - by_state["share_upper"].min()
    if not contrast.max() >= _UNLIKE:
        return []
    rows = by_state.get_group(contrast.idxmax())
    most, least = (rows.loc[row] for row in (rows["share_lower"].idxmax(), rows["share_upper"].idxmin()))
    answer = (
        f"No. “{labels[most['state'] - 1]}” takes {percent(most['share'])} of the time of {most['id']} but "
        f"{percent(least['share'])} of that of {least['id']}."
    )
    return [
        Point(
            "Are they all alike?",
            "care",
            answer,
            "Check that it is a behaviour, and not a difference of tags or individuals.",
        )
    ]
