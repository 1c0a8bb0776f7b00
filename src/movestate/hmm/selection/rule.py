"""The rule: a size earns its place only with a state that is distinct, and that nothing simpler explains.

Information criteria ask whether a further state fits better, which on real data it nearly always does. The rule
asks what the state is for.
"""

from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from movestate.hmm.fit import Fit
from movestate.hmm.likelihood import Likelihood
from movestate.hmm.selection.graded import Graded, fit_graded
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
# States that must vary by degree to win pay BIC's price for a parameter at this overlap, and more above it.
USUAL_OVERLAP = 0.37
# Longer series count as this many rows: with enough of them, any imperfection would pay for a state.
EVIDENCE_ROWS = 5000
_AIC_PRICE = 2.0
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
        distinct = sorted(set(range(states.fit.n_states)) - {each.state for each in found})
        if k == 0:
            verdicts.append(Verdict(states, found, len(distinct), True))
            continue
        so_far = verdicts[-1].behaviours
        # Where states stand in for animals or for timing, the others cannot be taken at face value.
        muddled = any(each.cause in ("animals", "timing") for each in found)
        if muddled or len(distinct) <= so_far or states.fit.bic >= min(smaller.fit.bic for smaller in sizes[:k]):
            verdicts.append(Verdict(states, found, so_far))
            continue
        lead, rival = contest.against_smaller(k, states.overlap[np.ix_(distinct, distinct)].max())
        verdicts.append(Verdict(states, found, len(distinct) if lead > 0 else so_far, lead > 0, lead, rival))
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


class _Contest:
    """BIC between sizes, each of which may let its states vary by degree."""

    def __init__(self, sizes: list[States], seed: int | None) -> None:
        self.fits = [states.fit for states in sizes]
        self.series = self.fits[0].scored(None)[1].series.sample(_SAMPLE_ROWS, np.random.default_rng(seed), _RUN)
        self.rows = min(self.series.observed.sum(), EVIDENCE_ROWS)
        self.plain = cache(lambda k: self._plain(self.fits[k]))
        self.graded = cache(lambda k: fit_graded(self.fits[k], self.series))

    def against_smaller(self, k: int, overlap: float) -> tuple[float, Graded | None]:
        """The lead of the k-th size over the best smaller model, and that model if it is graded."""
        price = np.log(self.rows)
        outright = self._lead(self.plain(k), k, price)
        if outright[0] > 0:
            return outright
        # The states may be real and vary by degree as well. The more they overlap, the likelier it is that
        # they only refine a continuum, and the more evidence they need.
        price = max(_AIC_PRICE, price * (overlap / USUAL_OVERLAP) ** 2)
        return max(outright, self._lead(self.graded(k), k, price), key=lambda result: result[0])

    def _lead(self, own: "_Plain | Graded", k: int, price: float) -> tuple[float, Graded | None]:
        def criterion(model: _Plain | Graded) -> float:
            return float(price * model.n_parameters - 2 * model.log_likelihood * self.rows / self.series.observed.sum())

        smaller: list[_Plain | Graded] = [*map(self.plain, range(k)), *map(self.graded, range(k))]
        best = min(smaller, key=criterion)
        return criterion(best) - criterion(own), best if isinstance(best, Graded) else None

    def _plain(self, fit: Fit) -> "_Plain":
        return _Plain(Likelihood(fit.structure, self.series)(fit.theta[None]).value[0], fit.n_parameters)


class _Plain(NamedTuple):
    log_likelihood: float
    n_parameters: float
