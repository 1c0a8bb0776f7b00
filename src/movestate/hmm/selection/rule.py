"""The rule: how many behaviours the fits show, and which fit describes them best.

Information criteria ask whether a further state fits better, which on real data it nearly always does. The rule
asks what the state is for.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from movestate.common.arrays import Integers
from movestate.hmm.selection.degree import DegreeTest, Evidence
from movestate.hmm.selection.states import States, crossed

# A fit keeps the behaviours of another if its states, grouped, put this share of the rows in the same one.
SAME_DIVISION = 0.95


@dataclass(frozen=True)
class Verdict:
    """On one size."""

    states: States
    behaviours: int
    """How many this size and the smaller ones have shown."""
    bic_gain: float = np.nan
    """How far its BIC lies below the best of the smaller sizes."""
    evidence: Evidence | None = None
    """None if its states make no more groups than were known."""

    @property
    def adds_behaviour(self) -> bool:
        return self.evidence is not None and self.evidence.lead > 0


def judge(sizes: list[States]) -> dict[int, Verdict]:
    """The verdict on each of the sizes, which come in increasing order. None depends on a larger size."""
    test = DegreeTest(sizes)
    verdicts = [Verdict(sizes[0], len(sizes[0].grouping.groups))]
    for k, states in enumerate(sizes[1:], 1):
        known, claimed = verdicts[-1].behaviours, len(states.grouping.groups)
        evidence = test(k, known) if claimed > known else None
        gain = min(smaller.fit.bic for smaller in sizes[:k]) - states.fit.bic
        verdicts.append(Verdict(states, claimed if evidence and evidence.lead > 0 else known, gain, evidence))
    return {verdict.states.fit.n_states: verdict for verdict in verdicts}


class Division(NamedTuple):
    """Behaviours as groups of the states of one fit."""

    states: States
    behaviour_of_state: Integers
    """From 0."""

    @property
    def path(self) -> Integers:
        return np.asarray(self.behaviour_of_state[self.states.path])

    def numbers(self) -> list[int]:
        """Each state's behaviour as users number them: from 1, in increasing mean of the first stream."""
        solution, behaviour, shares = self.states.fit.solution, self.behaviour_of_state, self.states.occupancy + 1e-12
        (means,) = solution.structure.state_means(solution.theta[None])
        order = np.argsort(np.bincount(behaviour, shares * means) / np.bincount(behaviour, shares), kind="stable")
        return [int(rank) + 1 for rank in np.argsort(order)[behaviour]]

    def carried_to(self, other: States) -> "Division | None":
        """The same behaviours in another fit, each of whose states joins the one that holds most of its rows."""
        n_behaviours = self.behaviour_of_state.max() + 1
        counts = crossed(other.path, self.path, (other.fit.n_states, n_behaviours))
        behaviour, own = counts.argmax(axis=1), other.grouping.group_of_state
        if len(set(behaviour)) < n_behaviours:
            return None
        # A fit that finds the same groups by itself may well correct many rows.
        finds_them = len(set(zip(behaviour, own, strict=True))) == own.max() + 1 == n_behaviours
        keeps_them = counts.max(axis=1).sum() >= SAME_DIVISION * counts.sum()
        return Division(other, behaviour) if finds_them or keeps_them else None


def first_division(verdicts: dict[int, Verdict]) -> Division:
    """By the smallest fit that shows all the behaviours."""
    states = max(verdicts.values(), key=lambda verdict: verdict.behaviours).states
    return Division(states, states.grouping.group_of_state)


def best_division(verdicts: dict[int, Verdict]) -> Division:
    """The lowest BIC of the fits that keep those behaviours, up to the first that does not. Doubtful fits come last."""
    first, candidates = first_division(verdicts), []
    for n, verdict in verdicts.items():
        if carried := first if verdict.states is first.states else first.carried_to(verdict.states):
            candidates.append(carried)
        elif n > first.states.fit.n_states:
            break
    return min(candidates, key=lambda each: (bool(each.states.fit.doubts()), each.states.fit.bic))
