"""The rule: a size earns its place only with a state that is distinct, and that nothing simpler explains.

Information criteria ask whether a further state fits better, which on real data it nearly always does. The rule
asks what the state is for.
"""

from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from movestate.hmm.likelihood import Likelihood
from movestate.hmm.selection.graded import Graded, fit_graded
from movestate.hmm.selection.states import States

# A state holds outliers if it is both this rare and this brief.
RARE, BRIEF = 0.04, 2.5
# Two states that overlap by this much are alike, and by less than APART they are plainly two.
ALIKE, APART = 0.68, 0.2
# Two states with less persistence than this are one mixture, unless they are apart and neither is minor.
FLEETING, MINOR = 0.15, 0.15
# Two states belong to different animals if the animal decides this share of the choice between them.
BY_ANIMAL = 0.6
# Longer series count as this many rows: with enough of them, any imperfection would pay for a state.
EVIDENCE_ROWS = 5000
_SAMPLE_ROWS, _RUN = 20_000, 1000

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
    adds_behaviour: bool = False
    lead: float = np.nan
    """How far its BIC lies below that of the best smaller model, if it came to that contest."""
    rival: Graded | None = None
    """That smaller model, if its states vary by degree."""


def judge(sizes: list[States], seed: int | None) -> dict[int, Verdict]:
    """The verdict on each of the sizes, which come in increasing order."""
    contest, verdicts = _Contest(sizes, seed), list[Verdict]()
    for k, states in enumerate(sizes):
        found = redundancies(states)
        distinct, so_far = states.fit.n_states - len(found), verdicts[-1].behaviours if verdicts else 0
        if k == 0:
            verdict = Verdict(states, found, distinct, True)
        elif distinct <= so_far or states.fit.bic >= min(smaller.fit.bic for smaller in sizes[:k]):
            verdict = Verdict(states, found, so_far)
        else:
            lead, rival = contest.against_smaller(k)
            verdict = Verdict(states, found, distinct if lead > 0 else so_far, lead > 0, lead, rival)
        verdicts.append(verdict)
    return {verdict.states.fit.n_states: verdict for verdict in verdicts}


def redundancies(states: States) -> list[Redundancy]:
    """One for each state that a count of behaviours should leave out."""
    occupancy, everyone = states.occupancy, range(states.fit.n_states)
    strays = [s for s in everyone if occupancy[s] < RARE and states.dwell[s] < BRIEF and s != occupancy.argmax()]
    nearest = states.overlap.argmax(axis=1)
    found = [Redundancy("outliers", s, int(nearest[s])) for s in strays if states.overlap[s].max() < ALIKE]
    kept = sorted(set(everyone) - {each.state for each in found}, key=occupancy.__getitem__)
    for lesser, greater in sorted(combinations(kept, 2), key=lambda pair: -states.overlap[pair]):
        # Only the lesser of a pair is set aside, so a state between two others cannot join them into one.
        if lesser not in {each.state for each in found} and (cause := _cause(states, lesser, greater)):
            found.append(Redundancy(cause, lesser, greater))
    return found


def _cause(states: States, lesser: int, greater: int) -> Cause | None:
    overlap = states.overlap[lesser, greater]
    minor = states.occupancy[lesser] < MINOR * states.occupancy[[lesser, greater]].sum()
    if states.by_animal[lesser, greater] > BY_ANIMAL:
        return "animals"
    if abs(states.persistence(lesser, greater)) < FLEETING and (minor or overlap > APART):
        return "shape" if overlap > APART else "outliers"
    return "timing" if overlap > ALIKE else None


class _Contest:
    """BIC between sizes, each of which may let its states vary by degree."""

    def __init__(self, sizes: list[States], seed: int | None) -> None:
        self.fits = [states.fit for states in sizes]
        self.series = self.fits[0].scored(None)[1].series.sample(_SAMPLE_ROWS, np.random.default_rng(seed), _RUN)
        self.rows = min(self.series.observed.sum(), EVIDENCE_ROWS)
        self.graded = cache(lambda k: fit_graded(self.fits[k], self.series))

    def against_smaller(self, k: int) -> tuple[float, Graded | None]:
        entries: list[tuple[float, Graded | None]] = [(self._plain_bic(j), None) for j in range(k)]
        entries += [(self._graded_bic(j), self.graded(j)) for j in range(k)]
        to_beat, rival = min(entries, key=lambda entry: entry[0])
        own = self._plain_bic(k)
        return to_beat - (own if own < to_beat else min(own, self._graded_bic(k))), rival

    def _plain_bic(self, k: int) -> float:
        fit = self.fits[k]
        return self._bic(Likelihood(fit.structure, self.series)(fit.theta[None]).value[0], fit.n_parameters)

    def _graded_bic(self, k: int) -> float:
        return self._bic(self.graded(k).log_likelihood, self.graded(k).n_parameters)

    def _bic(self, log_likelihood: float, n_parameters: float) -> float:
        return float(np.log(self.rows) * n_parameters - 2 * log_likelihood * self.rows / self.series.observed.sum())
