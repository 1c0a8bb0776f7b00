"""Wild values, which are set aside before anything is fitted.

The rule looks at neither the family nor the number of states, so fits of the same data keep the same rows.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from movestate.common.arrays import Booleans, Floats
from movestate.common.ties import Ties, come_in_runs, looks_like_code
from movestate.families import Family
from movestate.hmm.data.tails import LEAST_ROWS, upper_fence

_LEAST_GROUP = 5
_SAMPLE = 5000
_LARGEST = float(np.finfo(float).max)


class Extent(NamedTuple):
    """What a model has seen of one column."""

    least: float
    greatest: float
    sizes: list[float]
    """The 10th, 50th and 90th percentile of the absolute values, zeros aside."""
    fences: list[float]
    """Values outside these two are wild, unless they come in runs."""
    codes: list[float]
    points: dict[str, float]
    """The values on which rows pile up, by the name of their mass."""

    @classmethod
    def of(cls, y: Floats, *, fenced: bool, streams: Sequence[Floats] = (), covariates: Sequence[Floats] = ()) -> Self:
        """The other `streams` and the `covariates` on the same rows can show that far values are real."""
        rows = np.isfinite(y)
        ties = Ties(y[rows])
        if codes := ties.codes():
            rows &= ~np.isin(y, codes)
            ties = Ties(y[rows])
        fences = [-_LARGEST, _LARGEST]
        if fenced and len(spread := _spread_out(ties)) >= LEAST_ROWS:
            for side, sign in enumerate((-1, 1)):
                witness = _Witness(sign * ties.y, rows, sign * spread[len(spread) // 2], streams, covariates)
                fences[side] = sign * upper_fence(sign * spread[::sign], witness.is_real)
        return cls._within(ties, fences, codes)

    @classmethod
    def keeping(cls, y: Floats) -> Self:
        """For a model that takes every value as it stands."""
        return cls._within(Ties(y[np.isfinite(y)]), [-_LARGEST, _LARGEST], [])

    @classmethod
    def _within(cls, ties: Ties, fences: list[float], codes: list[float]) -> Self:
        values = ties.tally[0]
        tame = slice(np.searchsorted(values, fences[0]), np.searchsorted(values, fences[1], "right"))
        points = ties.points(tame)
        ends = [*values[tame][:1], *values[tame][-1:], *points.values()] or [0.0]
        sample = ties.y[:: 1 + len(ties.y) // _SAMPLE]
        sizes = np.sort(np.abs(sample[(sample != 0) & (sample >= min(ends)) & (sample <= max(ends))]))
        percentiles = sizes[np.array([1, 5, 9]) * len(sizes) // 10] if len(sizes) else np.zeros(3)
        return cls(float(min(ends)), float(max(ends)), percentiles.tolist(), fences, codes, points)

    def holds(self, y: Floats) -> bool:
        """Whether all the values lie within what was seen, which is quick to tell."""
        return not (np.fmin.reduce(y) < self.least or np.fmax.reduce(y) > self.greatest)

    def beyond(self, y: Floats) -> Floats:
        """How far each value lies outside what was seen, in widths of that. It is negative inside."""
        width = (self.greatest - self.least) or abs(self.greatest) or 1.0
        return np.asarray(np.maximum(y - self.greatest, self.least - y) / width)

    def coded(self, y: Floats) -> Booleans:
        """Which values stand for no reading, whether or not their code was seen before."""
        found = np.isin(y, self.codes)
        strange = np.flatnonzero((y > self.greatest) | (y < self.least))
        values = y[strange]
        impossible = (values < 0) & (self.least >= 0)
        found[strange] |= looks_like_code(values) & ((self.beyond(values) > 0.5) | impossible)
        return found

    def far(self, y: Floats) -> Booleans:
        """Which values are wild by their size. Those that come in runs are a behaviour, however new."""
        outside = (y < self.fences[0]) | (y > self.fences[1])
        if outside.any():
            outside &= ~np.isin(y, [*self.points.values()])
            rows = np.flatnonzero(~np.isnan(y))
            if come_in_runs(marked := outside[rows]):
                outside[rows] &= ~(np.r_[False, marked[:-1]] | np.r_[marked[1:], False])
        return np.asarray(outside)


def extents_of(family: Family) -> list[Extent]:
    """One for each of its columns, or none if its values are labels."""
    return [Extent(**extent) for extent in family.learnt.get("extents", ())]


def wild_in(y: Floats, family: Family) -> tuple[Booleans, Booleans]:
    """Which of a stream's values are codes, and which others lie too far out. Both are shaped like `y`."""
    coded, far = np.zeros((2, *np.atleast_2d(y).shape), dtype=bool)
    if not family.learnt.get("keep_wild"):
        for k, (values, extent) in enumerate(zip(np.atleast_2d(y), extents_of(family), strict=False)):
            if extent.holds(values) and not (extent.codes or extent.points):
                continue
            coded[k] = extent.coded(values)
            far[k] = extent.far(np.where(coded[k], np.nan, values) if coded[k].any() else values)
    if far.any():
        # A value that the family cannot give is a mistake to be told about.
        far &= np.isfinite(y) & family.allows(y)
    return coded.reshape(y.shape), far.reshape(y.shape)


def _spread_out(ties: Ties) -> Floats:
    """The sorted values without their piles, and with those that rounding tied spread evenly over their step."""
    values, counts = ties.tally
    if len(values) < 2 or len(values) == len(ties.y):
        return values
    kept = ~np.isin(values, [*ties.points().values()]) & (counts <= len(ties.y) / 2)
    step, values, counts = np.diff(values).min(), values[kept], counts[kept]
    place = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.asarray(np.repeat(values, counts) + step * ((place + 0.5) / np.repeat(counts, counts) - 0.5))


class _Witness(NamedTuple):
    y: Floats
    rows: Booleans
    centre: float
    streams: Sequence[Floats]
    covariates: Sequence[Floats]

    def is_real(self, fence: float) -> bool:
        """Whether the values above the fence last like a state, or are borne out by something else on their rows."""
        marked, distance = self.y > fence, np.abs(self.y - self.centre)
        if not marked.any() or come_in_runs(marked) or come_in_runs(marked, distance > distance[~marked].max() * 0.8):
            return True
        low, high = np.quantile(distance[marked], [0.1, 0.9])
        # A row of garbage is extreme in every stream too, but such rows are not like each other.
        alike = np.count_nonzero(marked) >= _LEAST_GROUP and high < 6 * low
        others = [*self.covariates, *(self.streams if alike else ())]
        return any(_is_extreme(other[self.rows], marked) for other in others)


def _is_extreme(values: Floats, marked: Booleans) -> bool:
    """Whether the marked rows lie at one end of the values, more than they could by chance."""
    ordered, chosen = np.sort(values[~np.isnan(values)]), values[marked & ~np.isnan(values)]
    if not len(chosen):
        return False
    rank = np.mean(np.searchsorted(ordered, chosen, "left") + np.searchsorted(ordered, chosen, "right")) / 2
    share = min(rank, len(ordered) - rank) / len(ordered)
    return bool(share < min(0.12, 0.4 * 0.005 ** (1 / len(chosen))))
