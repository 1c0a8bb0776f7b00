"""Where the upper tail of a column ends, and values that belong to no tail begin.

The largest values of nearly any distribution, however heavy its tail, follow a generalised Pareto distribution.
Values are wild when the data are far likelier as such a tail, plus a few values scattered beyond it, than as any tail.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.special import softmax, xlogy

from movestate.common.arrays import Floats, Integers

LEAST_ROWS = 20
_TAIL_SHARE, _LEAST_TAIL, _TIP = 0.15, 40, 1000
_MOST_WILD = 0.06
_NEARER = (4, 12)
# The log-likelihood that scattered values must gain: in all, and for each, since no tail is exactly Pareto.
_EVIDENCE, _EVIDENCE_EACH = 11.0, 0.07
# A heavy tail often throws one or two values far out, but seldom a group or very far, which needs less.
_GROUP, _GROUP_EVIDENCE, _CONFIRMATION = 5, 6.5, 4.5
# The middle one of them lies at least so many times as far from the median as the last ordinary value.
_FAR, _VERY_FAR = 1.4, 100
# A few values are also wild past a gap of this ratio, if the tail would leap it with under this chance.
_LONE, _CHANCE, _CONFIRMING_CHANCE = 3.0, 1e-5, 1e-2
# A short series says too little of its tail for that chance to be trusted as far.
_SHORT, _SHORT_CHANCE = 400, 3e-6
# Shape over scale, in units of the median excess: from an exponential tail to one far heavier than Cauchy's.
_HEAVINESS = np.r_[1e-9, np.geomspace(0.02, 20, 11)][:, None]


def upper_fence(ordered: Floats, is_real: Callable[[float], bool]) -> float:
    """The value above which others are wild, in these sorted values or in new ones.

    `is_real` says whether the values above a fence have other signs of being real, which moves the search outwards.
    """
    size = min(max(int(_TAIL_SHARE * len(ordered)), _LEAST_TAIL), len(ordered) // 2)
    centre, fence = float(ordered[len(ordered) // 2]), np.inf
    while size >= LEAST_ROWS // 2:
        tail = _Tail(ordered[-size - 1 :], centre)
        chance = _SHORT_CHANCE if len(ordered) < _SHORT else _CHANCE
        count = tail.scattered(max(2, min(int(_MOST_WILD * len(ordered)), size // 2)), _GROUP_EVIDENCE, chance)
        if not count:
            return min(fence, _Tail(ordered[-min(size, _TIP) - 1 :], centre).reach())
        between = centre + float(np.sqrt(ordered[-count] - centre) * np.sqrt(ordered[-count - 1] - centre))
        # A heavy tail can begin late, behind the bulk of another state, so the very largest values must agree.
        nearer = [n for times in _NEARER if (n := max(times * count, _LEAST_TAIL)) < size]
        if is_real(between):
            size = count - 1
        elif all(_Tail(ordered[-n - 1 :], centre).scattered(count, _CONFIRMATION, _CONFIRMING_CHANCE) for n in nearer):
            # The wildest values can hide others.
            ordered, fence = ordered[:-count], between
        else:
            size = nearer[0]
    return min(fence, centre + 10 * (float(ordered[-1]) - centre))


class _Tail:
    def __init__(self, largest: Floats, centre: float) -> None:
        self.values, self.centre, self.threshold = largest[1:], centre, float(largest[0])
        excess = self.values - self.threshold
        self.unit = float(excess[len(excess) // 2])
        self.excess = excess / self.unit

    @cached_property
    def totals(self) -> Floats:
        return np.cumsum(np.log1p(_HEAVINESS * self.excess), axis=1)

    def scattered(self, most: int, group_evidence: float, chance: float) -> int:
        """How many of the largest values belong to no tail."""
        size, count = len(self.excess), np.arange(1, most + 1)
        distances = self.values - self.centre
        times_as_far = distances[size - (count + 1) // 2] / distances[size - count - 1]
        if times_as_far.max() < _FAR:
            return 0
        lone = self._lone(count[: _GROUP - 1], distances, chance)
        edge, first, last = self.excess[size - count - 1], self.excess[size - count], self.excess[-1]
        kept = _pareto(self.totals[:, size - count - 1], size - count) + _choosing(count, size)
        # They may be spread evenly over the whole tail, over their orders of magnitude, or over their own range.
        evenly = -count * np.log(last)
        by_order = -np.cumsum(np.log(first)) - count * np.log(1 + np.log(last / edge))
        together = -count * np.log((last - first) * (count + 1) / np.maximum(count - 1, 1) + last / 5) - 1
        apart = np.max([evenly, by_order, np.where(count >= _GROUP, together, -np.inf)], axis=0)
        needed = np.where((count >= _GROUP) | (times_as_far > _VERY_FAR), group_evidence, _EVIDENCE)
        surplus = kept + apart - _pareto(self.totals[:, -1:], size) - needed - _EVIDENCE_EACH * count
        surplus[times_as_far < _FAR] = 0
        return int(count[surplus.argmax()]) if surplus.max() > 0 else lone

    def _lone(self, count: Integers, distances: Floats, chance: float) -> int:
        """How many of the very largest lie past a gap that the tail below them would leap with under this chance."""
        size = len(self.excess)
        edge, first, kept = self.excess[size - count - 1], self.excess[size - count], size - count
        # The values past the gap are known only to exceed its near side.
        totals = self.totals[:, kept - 1] + count * np.log1p(_HEAVINESS * edge)
        weights = softmax(kept * np.log(_HEAVINESS / totals) - self.totals[:, kept - 1], axis=0)
        leap = np.log1p(_HEAVINESS * first) - np.log1p(_HEAVINESS * edge)
        chances = np.sum(weights * (1 + count * leap / totals) ** -kept, axis=0)
        is_lone = (chances < chance) & (distances[kept] > _LONE * distances[kept - 1])
        return int(count[is_lone].max(initial=0))

    def reach(self) -> float:
        """The least value that would be wild, were it added."""
        size, trials = len(self.excess), self.excess[-1] * np.geomspace(2, 1e12, 120)
        stretched = _pareto(self.totals[:, -1:] + np.log1p(_HEAVINESS * trials), size + 1)
        gain = _pareto(self.totals[:, -1:], size) + _choosing(1, size + 1) - np.log(trials) - stretched
        return self.threshold + self.unit * float(trials[gain <= _EVIDENCE].max(initial=trials[0]))


def _pareto(totals: Floats, size: Integers | int) -> Floats:
    """The greatest log-likelihood, from the sums of log(1 + heaviness × excess), [heaviness, cases]."""
    shape = totals / size
    return np.asarray(np.max(-size * (np.log(shape / _HEAVINESS) + shape + 1), axis=0))


def _choosing(count: Integers | int, size: int) -> Floats:
    return np.asarray(xlogy(count, count / size) + xlogy(size - count, 1 - count / size))
