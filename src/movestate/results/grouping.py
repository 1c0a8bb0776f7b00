"""Which states of one fit are one behaviour.

A likelihood buys states to patch the shape of a distribution, the timing of switches or the differences between
animals. Each such state lacks one of the three marks of a behaviour, so one product of the three finds them all.
"""

from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Literal

import numpy as np
from scipy.special import expit

from movestate.common.arrays import Booleans, Floats, Integers

# Two groups of states are one behaviour if their distinctness is below this.
LEAST_DISTINCTNESS = 0.15
# Above this, they are clearly two.
CLEAR = 0.5
# A group holds stray rows if it has less than this share of them, in stays shorter than this.
STRAY_SHARE, STRAY_STAY = 0.04, 2.5
# Groups that overlap by less than this are two even if they alternate at random, and are credited with some memory.
APART, APART_IF_ONLY_TWO, _CREDITED_MEMORY = 0.05, 0.2, 0.25
# A stay of more rows than this offers more than one chance to change state.
_LONG_VISIT = 100

Group = tuple[int, ...]
"""States from 0, with the commonest first."""
Cause = Literal["outliers", "shape", "timing", "animals"]


@dataclass(frozen=True)
class Pair:
    """Two groups of states, and how they differ."""

    rarer: Group
    commoner: Group
    overlap: float
    """The area that their distributions share, over all streams together."""
    persistence: float
    """The autocorrelation of the choice between them, while the chain stays in one or the other."""
    by_animal: float
    """The share of that choice that the animal decides, beyond chance."""
    exchange: float
    """The share of rows that lead from the rarer to the commoner."""
    is_stray: bool
    is_apart: bool

    @property
    def marks(self) -> dict[Cause, float]:
        """Memory, separation and use by the same animals, each under the name of what a lack of it points to."""
        memory = max(abs(self.persistence), _CREDITED_MEMORY * self.is_apart)
        return {"shape": memory, "timing": 1 - self.overlap, "animals": 1 - self.by_animal}

    @property
    def distinctness(self) -> float:
        """From 0 to 1."""
        return 0.0 if self.is_stray else float(np.prod(list(self.marks.values())))

    @property
    def cause(self) -> Cause:
        """Why they are not more distinct."""
        return "outliers" if self.is_stray else min(self.marks, key=self.marks.__getitem__)


@dataclass(frozen=True)
class Rows:
    """What one fit says about the observed rows."""

    log_density: Floats
    """[N, S] at a sample of the rows, or at any other points."""
    smoothed: Floats
    """[N, S]: the weight of each state there, whose mean is its share."""
    path: Integers
    """[T]"""
    animal: Integers
    matrix: Floats
    """[N, N]: the transition probabilities, averaged over the rows that leave each state."""


@dataclass(frozen=True)
class Grouping:
    groups: list[Group]
    merges: list[Pair]
    """The pairs that were joined, in order."""
    distinctness: float
    """Of the two closest groups, or 0 if there is only one."""
    states: dict[tuple[int, ...], Pair]
    """Every two states, in either order."""

    @property
    def group_of_state(self) -> Integers:
        """From 0, with the groups in the order of their commonest states."""
        numbers = {state: k for k, group in enumerate(sorted(self.groups)) for state in group}
        return np.array([numbers[state] for state in sorted(numbers)])


def group_states(rows: Rows, least: float = LEAST_DISTINCTNESS, stray_share: float = STRAY_SHARE) -> Grouping:
    """Join the two least distinct groups until all are distinct. A joined group is judged afresh, as a mixture."""
    shares = rows.smoothed.mean(axis=1) + 1e-12
    pair = cache(lambda rarer, commoner: _compare(rows, shares, rarer, commoner, stray_share))

    def pairs(groups: list[Group]) -> list[Pair]:
        return [pair(*two) for two in combinations(sorted(groups, key=lambda group: shares[list(group)].sum()), 2)]

    groups, merges = list[Group]((state,) for state in range(len(shares))), list[Pair]()
    states = {two: each for each in pairs(groups) for two in (each.rarer + each.commoner, each.commoner + each.rarer)}
    while len(groups) > 1:
        # Stray rows are distinct from nothing, and join the group that they most often lead to.
        closest = min(pairs(groups), key=lambda each: (each.distinctness, -each.exchange))
        if closest.distinctness >= least:
            return Grouping(groups, merges, closest.distinctness, states)
        joined = tuple(sorted(closest.rarer + closest.commoner, key=lambda state: -shares[state]))
        groups = [joined, *(group for group in groups if group not in (closest.rarer, closest.commoner))]
        merges.append(closest)
    return Grouping(groups, merges, 0.0, states)


def _compare(rows: Rows, shares: Floats, rarer: Group, commoner: Group, stray_share: float) -> Pair:
    members = np.array([np.isin(np.arange(len(shares)), group) for group in (rarer, commoner)])
    totals = members @ shares
    matrix = (members * shares / totals[:, None]) @ rows.matrix @ members.T
    to_rarer = (matrix[:, 0] + 1e-9) / (matrix.sum(axis=1) + 2e-9)
    overlap = _overlap(rows, shares, rarer, commoner)
    return Pair(
        rarer,
        commoner,
        overlap,
        persistence=float(to_rarer[0] - to_rarer[1]),
        by_animal=_by_animal(members[0][rows.path], members[1][rows.path], rows.animal),
        exchange=float(totals[0] * matrix[0, 1]),
        is_stray=bool(totals[0] < stray_share and 1 - matrix[0, 0] > 1 / STRAY_STAY),
        is_apart=overlap < (APART_IF_ONLY_TWO if members.any(axis=0).all() else APART),
    )


@np.errstate(invalid="ignore")
def _overlap(rows: Rows, shares: Floats, *groups: Group) -> float:
    """The integral of the lesser density. The two groups' own rows serve as a sample from each."""
    members = [list(group) for group in groups]
    first, second = (
        np.logaddexp.reduce(rows.log_density[own] + np.log(shares[own] / shares[own].sum())[:, None]) for own in members
    )
    lesser = np.nan_to_num(expit(-np.abs(first - second)))
    return min(1.0, sum(np.mean(rows.smoothed[own].sum(axis=0) * lesser) / shares[own].sum() for own in members))


def _by_animal(first: Booleans, second: Booleans, animal_of_row: Integers) -> float:
    """Explained variance, adjusted as if each visit to the pair were one observation."""
    either = first | second
    rows = np.bincount(animal_of_row, either)
    in_first, rows = np.bincount(animal_of_row, first)[rows > 0], rows[rows > 0]
    entries = np.count_nonzero(either[1:] & (~either[:-1] | (np.diff(animal_of_row) != 0))) + either[0]
    visits = max(entries, rows.sum() / _LONG_VISIT)
    if not first.any() or not second.any() or visits < 2 * len(rows):
        return 0.0
    share = in_first.sum() / rows.sum()
    unexplained = np.sum(in_first * (1 - in_first / rows)) / (rows.sum() * share * (1 - share))
    return float(max(0, 1 - unexplained * (visits - 1) / (visits - len(rows))))
