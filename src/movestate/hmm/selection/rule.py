"""The rule: a size earns its place only with a state that is distinct, and that nothing simpler explains.

Information criteria ask whether a further state fits better, which on real data it nearly always does. The rule
asks what the state is for.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from movestate.hmm.selection.contest import Contest, Result
from movestate.hmm.selection.states import States

# A state holds stray rows if it is below both limits of a pair: its share of the rows, and its mean stay.
RARE, BRIEF = 0.04, 2.5
MINOR, SINGLE_ROWS = 0.15, 1.3
# Two states that share more than this of their distributions are alike, or less than this, apart.
ALIKE, APART = 0.68, 0.2
# Two states with less persistence than this are one mixture, unless they are all there is and plainly two.
FLEETING = 0.15
# Two states belong to different animals if the animal decides this share of the choice between them.
BY_ANIMAL = 0.6

Cause = Literal["outliers", "animals", "timing", "shape"]


class Redundancy(NamedTuple):
    """Why `state` is not a behaviour of its own. It belongs with `partner`."""

    cause: Cause
    state: int
    partner: int


@dataclass(frozen=True)
class Verdict:
    """On one size."""

    states: States
    redundancies: list[Redundancy]
    behaviours: int
    """How many this size and the smaller ones have shown."""
    bic_gain: float = np.nan
    """How far its BIC lies below the best of the smaller sizes."""
    contest: Result | None = None
    """None if the size was turned down before it came to that."""

    @property
    def adds_behaviour(self) -> bool:
        return self.contest is not None and self.contest.lead > 0


def judge(sizes: list[States], seed: int | None) -> dict[int, Verdict]:
    """The verdict on each of the sizes, which come in increasing order."""
    contest, verdicts = Contest([states.fit for states in sizes], seed), list[Verdict]()
    for k, states in enumerate(sizes):
        found = redundancies(states)
        distinct = sorted(set(range(states.fit.n_states)) - {each.state for each in found})
        if k == 0:
            verdicts.append(Verdict(states, found, len(distinct)))
            continue
        so_far, gain = verdicts[-1].behaviours, min(smaller.fit.bic for smaller in sizes[:k]) - states.fit.bic
        # Where states stand in for animals or for timing, the others cannot be taken at face value.
        muddled = any(each.cause in ("animals", "timing") for each in found)
        result = None
        if gain > 0 and len(distinct) > so_far and not muddled:
            result = contest.against_smaller(
                k, states.overlap[np.ix_(distinct, distinct)].max(), len(distinct) - so_far
            )
        verdicts.append(Verdict(states, found, len(distinct) if result and result.lead > 0 else so_far, gain, result))
    return {verdict.states.fit.n_states: verdict for verdict in verdicts}


def redundancies(states: States) -> list[Redundancy]:
    """One for each state that a count of behaviours should leave out."""
    occupancy, dwell, nearest = states.occupancy, states.dwell, states.overlap.argmax(axis=1)
    stray = ((occupancy < RARE) & (dwell < BRIEF)) | ((occupancy < MINOR) & (dwell < SINGLE_ROWS))
    stray[occupancy.argmax()] = False
    unlike = states.overlap.max(axis=1) < ALIKE
    found = [
        Redundancy("outliers" if occupancy[state] < 2 * RARE and unlike[state] else "shape", state, int(nearest[state]))
        for state in np.flatnonzero(stray).tolist()
    ]
    kept = sorted(np.flatnonzero(~stray).tolist(), key=lambda state: occupancy[state])
    for lesser, greater in sorted(combinations(kept, 2), key=lambda pair: -states.overlap[pair]):
        # Only the lesser of a pair is set aside, so a rare state between two others cannot join them into one.
        if lesser not in {each.state for each in found} and (cause := _cause(states, lesser, greater)):
            found.append(Redundancy(cause, lesser, greater))
    return found


def _cause(states: States, lesser: int, greater: int) -> Cause | None:
    overlap = states.overlap[lesser, greater]
    minor = states.occupancy[lesser] < MINOR * states.occupancy[[lesser, greater]].sum()
    if states.by_animal[lesser, greater] > BY_ANIMAL:
        return "animals"
    if overlap > ALIKE:
        return "timing"
    plainly_two = states.fit.n_states == 2 and overlap < APART and not minor
    if abs(states.persistence(lesser, greater)) < FLEETING and not plainly_two:
        return "shape"
    return None
