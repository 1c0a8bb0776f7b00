"""Decoded states against behaviours that were observed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from html import escape
from itertools import count, takewhile
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.common.errors import DataError
from movestate.common.wording import counted, listed
from movestate.results.findings import Finding
from movestate.results.observations import Joined, join_by_row, join_by_time

# Narrow near 1, where most decoded probabilities lie.
_BIN_EDGES = [0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99]
_MOST_LABELS = 100
_OVERCONFIDENT = 0.05


@dataclass(frozen=True, repr=False, eq=False)
class Validation:
    """The result of `validate`.

    >>> data = {"count": [0, 1, 0, 9, 8, 11] * 20, "seen": (["asleep"] * 3 + ["feeding"] * 3) * 20}
    >>> ms.validate(ms.HMM({"count": ms.Poisson()}).fit(pd.DataFrame(data)), "seen").matching
    {1: 'asleep', 2: 'feeding'}
    """

    confusion: pd.DataFrame
    """Counts, with a row for each observed label and a column for each decoded state."""
    matching: dict[int, Any]
    """The label for which each state stands. One that was never decoded where there are labels has none."""
    n: int
    """How many observations, or rows within intervals, were compared."""
    agreement: float
    """The share of them whose state stands for the observed label."""
    balanced_accuracy: float
    """That share for each label, averaged so that rare labels count as much as common ones."""
    calibration: pd.DataFrame
    """By the `probability` of the most probable label, the share of the `n` cases in which it was `observed`."""
    calibration_error: float
    """The mean distance between those two."""
    brier_score: float
    """The mean of the squared errors of the probabilities, summed over the labels: from 0, which is perfect, to 2."""
    _remarks: list[Finding]

    def findings(self) -> list[Finding]:
        """The result and its limits, as records with a `kind` and a `sentence`."""
        baseline = self.confusion.sum(axis=1).max() / self.n
        sentence = (
            f"The states agree with {self.agreement:.1%} of {counted(self.n, 'observation')}, where always guessing "
            f"the commonest label would give {baseline:.1%}. The balanced accuracy is {self.balanced_accuracy:.1%}."
        )
        sure, right = (self.calibration[name] @ self.calibration["n"] / self.n for name in ("probability", "observed"))
        calibration = (
            f"On average the most probable label has a probability of {sure:.0%}, and is right in {right:.0%}."
        )
        if is_overconfident := bool(sure - right > _OVERCONFIDENT):
            calibration += (
                " The probabilities are of the model's own states, and overstate what it knows of the labels."
            )
        kind = "overconfident" if is_overconfident else "calibration"
        return [Finding("agreement", sentence), Finding(kind, calibration), *self._remarks]

    def __repr__(self) -> str:
        return "\n".join([self._table().to_string(), "", *(fill(str(each), 110) for each in self.findings())])

    def _repr_html_(self) -> str:
        return "".join([self._table().to_html(), *(f"<p>{escape(str(each))}</p>" for each in self.findings())])

    def _table(self) -> pd.DataFrame:
        return self.confusion.rename(columns={state: f"{state} ({label})" for state, label in self.matching.items()})


def validate(
    result: Any,
    labels: Any,
    *,
    column: str | None = None,
    matching: Mapping[int, Any] | None = None,
    tolerance: Any = None,
    timezone: str | None = None,
) -> Validation:
    """Compare decoded states with behaviours that were observed.

    result: anything with `decode()`, the table that it gives, or the result of `compare_states`.
    labels: a table of points (`id`, `time` and a label) or of intervals (`id`, `start`, `end` and a label); the
        name of a column of the fitted data; or one label for each decoded row. Empty labels are skipped.
    column: the table's column of labels, where that is not plain.
    matching: the label for which a state stands, as in `{1: "rest", 2: "rest"}`. Otherwise a state stands for the
        label that is its name, or else for the one with which it most often coincides.
    tolerance: how far a point may be from the nearest row, such as "5min". By default, half the usual interval.
    timezone: of the labels' times that have no offset. By default, UTC.

    >>> seen = np.tile(np.repeat(["rest", "feed"], 20), 5)
    >>> counts = np.random.default_rng(0).poisson(np.where(seen == "rest", 1, 20))
    >>> fit = ms.HMM({"count": ms.Poisson()}).fit({"count": counts, "seen": seen})
    >>> validation = ms.validate(fit, "seen")
    >>> validation.matching, validation.agreement
    ({1: 'rest', 2: 'feed'}, 1.0)
    """
    result = result if isinstance(result, pd.DataFrame) else getattr(result, "best", result)
    decoded = result.decode() if hasattr(result, "decode") else result
    if not isinstance(decoded, pd.DataFrame) or not {"state", "p1"} <= set(decoded):
        raise DataError("validate takes a fitted model, or the table from its decode(), and then the labels.")
    chances = decoded[list(takewhile(decoded.__contains__, map("p{}".format, count(1))))].to_numpy(float)
    if not np.allclose(chances.sum(axis=1), 1, atol=0.01):
        raise DataError("The decoded table needs the probability of every state, p1, p2, ..., on every row.")
    if isinstance(labels, str):
        data = getattr(result, "data", decoded) if result is not decoded else decoded
        if labels not in data:
            raise DataError(f"The result has no column {labels!r}. Give a table with id, time and label.")
        labels, column = (data[labels], None) if data.index.equals(decoded.index) else (data, labels)
    if isinstance(labels, pd.DataFrame | Mapping):
        joined = join_by_time(decoded, pd.DataFrame(labels), column, tolerance, timezone)
    else:
        joined = join_by_row(decoded, labels)
    if not len(joined.rows):
        raise DataError("No label falls on a decoded row. Check the animals, the dates and `timezone=`.")
    names = dict(decoded.groupby("state")["state_name"].first()) if "state_name" in decoded else {}
    return _scored(joined, decoded["state"].to_numpy(int)[joined.rows] - 1, chances[joined.rows], names, matching or {})


def _scored(
    joined: Joined, states: Integers, chances: Floats, names: Mapping[int, str], given: Mapping[int, Any]
) -> Validation:
    labels = sorted(joined.labels.unique(), key=lambda label: (isinstance(label, str), label))
    if len(labels) > _MOST_LABELS:
        raise DataError(f"The labels have {len(labels):,} different values, and behaviours can have {_MOST_LABELS}.")
    observed, n = pd.Index(labels, dtype=object).get_indexer(joined.labels), len(states)
    counts = np.zeros((len(labels), chances.shape[1]), dtype=int)
    np.add.at(counts, (observed, states), 1)
    confusion = pd.DataFrame(
        counts, pd.Index(labels, name="label"), pd.RangeIndex(1, counts.shape[1] + 1, name="state")
    )
    matching, is_learnt = _matching(confusion, names, given)
    stands_for = np.array([[matching.get(state) == label for state in confusion] for label in labels])
    right, by_label = (counts * stands_for).sum(axis=1), chances @ stands_for.T
    bins = pd.DataFrame({"probability": by_label.max(axis=1), "observed": by_label.argmax(axis=1) == observed})
    grouped = bins.groupby(np.digitize(bins["probability"], _BIN_EDGES))
    calibration = grouped.mean().assign(n=grouped.size()).reset_index(drop=True)
    return Validation(
        confusion,
        matching,
        n,
        agreement=float(right.sum() / n),
        balanced_accuracy=float(np.mean(right / counts.sum(axis=1))),
        calibration=calibration,
        calibration_error=float((calibration["probability"] - calibration["observed"]).abs() @ calibration["n"] / n),
        brier_score=float(np.mean((by_label**2).sum(axis=1) - 2 * by_label[np.arange(n), observed] + 1)),
        _remarks=list(_remarks(joined, [label for label in labels if label not in matching.values()], is_learnt)),
    )


def _matching(
    confusion: pd.DataFrame, names: Mapping[int, str], given: Mapping[int, Any]
) -> tuple[dict[int, Any], bool]:
    """Each state's label, and whether any was taken from the observations themselves."""
    labels = confusion.index.tolist()
    if not set(given) <= set(confusion) or (given and not set(given.values()) & set(labels)):
        raise DataError(f"matching takes states from 1 to {confusion.shape[1]} to labels among {listed(labels)}.")
    spelt = {str(label).casefold(): label for label in labels}
    stated = {int(state): spelt[name.casefold()] for state, name in names.items() if name.casefold() in spelt} | dict(
        given
    )
    commonest = {state: labels[counts.argmax()] for state, counts in confusion.items() if counts.any()}
    return dict(sorted((commonest | stated).items())), bool(commonest.keys() - stated.keys())


def _remarks(joined: Joined, unmatched: list[Any], is_learnt: bool) -> Iterator[Finding]:
    if is_learnt:
        sentence = (
            "States were matched to the labels with which they most often coincide, which flatters a model with "
            "many states or few observed bouts."
        )
        yield Finding("matched_on_labels", sentence, advice="To fix the matching beforehand, name the states.")
    if unmatched:
        yield Finding("label_without_state", f"No state stands for {listed(unmatched)}.")
    if joined.n_unused:
        yield Finding(
            "labels_unused", f"Left out because they met no decoded row: {counted(joined.n_unused, 'label')}."
        )
    if joined.n_conflicts:
        sentence = f"Left out because intervals with different labels cover them: {counted(joined.n_conflicts, 'row')}."
        yield Finding("labels_conflict", sentence)
