"""What every comparison of sizes answers, whatever the model."""

from dataclasses import dataclass

import pandas as pd

from movestate.common.wording import counted
from movestate.results.findings import Finding

EVIDENCE_ROWS = 5000
"""Longer series count as this many rows: with enough of them, any imperfection would pay for a state."""
BIOLOGY = Finding(
    "biology",
    "Biology has the last word: a state is a statistical pattern until it is checked against what was really "
    "happening. Look at the fits on either side, and prefer the size whose states you can name.",
)


@dataclass(frozen=True, repr=False, eq=False)
class Recommendation:
    table: pd.DataFrame
    """The criteria, one row for each size."""
    _findings: list[Finding]

    @property
    def settled(self) -> bool:
        """False if the sizes that were compared leave the number of behaviours open."""
        return all(finding.kind != "unsettled" for finding in self._findings)

    @property
    def reasons(self) -> list[str]:
        """The case for the recommendation and its limits, in plain sentences."""
        return list(map(str, self._findings))

    def findings(self) -> list[Finding]:
        """The reasons as records with a `kind`, a `sentence` and `is_doubt`. The first is the conclusion."""
        return list(self._findings)


def conclusion(n: int, found: int, sizes: list[int], *, largest_adds: bool) -> Finding:
    """On recommending `n` states, where the sizes that were asked for have shown `found` behaviours."""
    opening = f"{counted(n, 'state')} {'is' if n == 1 else 'are'} recommended"
    if len(sizes) == 1:
        doubt = f", but the data show evidence of only {found}" if found < n else ""
        return Finding("only_size", f"Only the {n}-state model was asked for, so it is recommended by default{doubt}.")
    if found != n:
        sentence = f"{opening} as the nearest of the sizes at hand, but the evidence points to {found}."
        advice = f"Look at the {found}-state fit too." if found in sizes else f"Include {found} among the sizes."
        return Finding("unsettled", sentence, True, advice)
    if largest_adds:
        sentence = (
            f"The data do not settle the number of behaviours: they show at least {n}, but the largest size "
            "that could be compared still added one."
        )
        return Finding("unsettled", sentence, True, f"Compare again with more than {max(sizes)} states.")
    if n == 1:
        reason = "no larger model shows a second state that is distinct enough to be a behaviour"
    else:
        reason = f"the data show {n} that are distinct enough to be behaviours, and no larger model adds another"
    return Finding("recommendation", f"{opening}: {reason}.")
