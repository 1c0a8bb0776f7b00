"""What the values say of a column that might tell animals apart."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from movestate.common.arrays import Booleans, Floats, Integers
from movestate.tracks.coordinates import apart, points_of
from movestate.tracks.times import seconds_of

_SAMPLE_ROWS, _STRETCHES = 6000, 6
_FEWEST_ROWS = 6
_MOST_STREAMS = 8


class Sample:
    """Some stretches of time, each with the rows of all the animals that were tracked in it, in order of time."""

    def __init__(self, table: pd.DataFrame, times: pd.Series | None, places: pd.DataFrame | None) -> None:
        self.table, self._written_times, self._places = table, times, places

    @cached_property
    def _times(self) -> Floats | None:
        return None if self._written_times is None else seconds_of(self._written_times)

    @cached_property
    def _is_taken(self) -> Booleans:
        n = len(self.table)
        if self._times is None:
            taken = np.zeros(n, bool)
            taken[: _SAMPLE_ROWS if self._places is None else 100_000] = True
        else:
            taken = ~np.isnan(self._times)
            if n > _SAMPLE_ROWS and taken.any():
                starts = np.arange(_STRETCHES) / _STRETCHES
                shares = np.sort(np.r_[starts, starts + _SAMPLE_ROWS / _STRETCHES / n])
                edges = np.quantile(self._times[taken][:: 1 + n // 50_000], shares)
                taken &= np.searchsorted(edges, self._times, "right") % 2 == 1
        return taken if self._places is None else taken & self._places.iloc[:, 0].notna().to_numpy()

    @cached_property
    def order(self) -> Integers:
        """From the order of the file to that of time."""
        if self._times is None:
            return np.arange(np.count_nonzero(self._is_taken))
        return np.argsort(self._times[self._is_taken], kind="stable")

    @cached_property
    def times(self) -> Floats | None:
        return None if self._times is None else self._times[self._is_taken][self.order]

    @cached_property
    def points(self) -> Floats | None:
        return None if self._places is None else points_of(self._places[self._is_taken])[:, self.order]

    def __len__(self) -> int:
        return len(self.order)

    def split_by(self, *names: str) -> "Split":
        groups = np.zeros(len(self), int)
        for name in names:
            codes, labels = pd.factorize(self.table[name][self._is_taken], use_na_sentinel=False)
            groups = pd.factorize(groups * len(labels) + codes)[0] if len(names) > 1 else codes
        return Split(self, names, groups[self.order], int(np.count_nonzero(np.diff(groups))) + 1)

    def splits(self, skipped: list[str], within: tuple[str, ...] = ()) -> Iterator["Split"]:
        """By each column that has few enough labels to name animals."""
        for name, column in self.table.items() if len(self) >= _FEWEST_ROWS else ():
            if name in skipped or column.dtype.kind in "bMm" or not np.isscalar(column.iloc[0]):
                continue
            # A measurement shows at once, by taking a new value on every row.
            if column.dtype.kind == "f" and len(set(column.array[:300].tolist())) > 200:
                continue
            if 1 < (split := self.split_by(*within, name)).n_labels <= len(self) / 2:
                yield split

    def streams(self, skipped: tuple[str, ...]) -> Iterator[Floats]:
        """The ranks of some numeric columns, which no wild value can sway."""
        names = [name for name, kind in self.table.dtypes.items() if kind.kind in "iufb" and name not in skipped]
        for name in names[:_MOST_STREAMS]:
            ranks = self.table[name][self._is_taken].astype(float).rank(pct=True).fillna(0.5)
            yield ranks.to_numpy()[self.order]


@dataclass
class Split:
    """A sample's rows in groups. `n_runs` counts the stretches of one label down the file."""

    sample: Sample
    names: tuple[str, ...]
    groups: Integers
    n_runs: int

    @cached_property
    def n_labels(self) -> int:
        return int(self.groups.max(initial=0)) + 1

    @cached_property
    def changes(self) -> Booleans:
        """Which rows are followed in time by another group's."""
        return np.asarray(self.groups[1:] != self.groups[:-1])

    @property
    def is_stacked(self) -> bool:
        """Whether the file has one group after another."""
        return self.n_runs == self.n_labels

    @property
    def is_successive(self) -> bool:
        return self.is_stacked or int(self.changes.sum()) < self.n_labels

    def pairs(self, lag: int = 1) -> tuple[Integers, Integers]:
        """Rows, and those so many later in the same group."""
        order = np.argsort(self.groups, kind="stable")
        same = self.groups[order[lag:]] == self.groups[order[:-lag]]
        return order[:-lag][same], order[lag:][same]

    @cached_property
    def gaps(self) -> Floats:
        first, second = self.pairs()
        return (
            np.ones(len(first)) if self.sample.times is None else self.sample.times[second] - self.sample.times[first]
        )

    @cached_property
    def ties(self) -> float:
        """The share of rows that repeat a time within their group."""
        return float(np.mean(self.gaps == 0)) if len(self.gaps) else 0.0

    @property
    def keeps_a_schedule(self) -> bool:
        if self.sample.times is None or not len(self.gaps):
            return False
        usual = np.median(self.gaps)
        return bool(np.mean(np.abs(self.gaps - usual) <= usual / 10) > 0.7)

    def lengths(self, lag: int = 1) -> Floats:
        assert self.sample.points is not None
        first, second = self.pairs(lag)
        return apart(self.sample.points[:, first], self.sample.points[:, second])

    @cached_property
    def roughness(self) -> float:
        return _typical(self.lengths())

    @property
    def gets_somewhere(self) -> bool:
        """One animal is further off after two moves than after one. Two that are mingled are not."""
        return _typical(self.lengths(2)) > 1.15 * self.roughness

    def merges(self, other: "Split") -> bool:
        """Whether each group of the other lies within one of these."""
        return len(np.unique(other.groups * self.n_labels + self.groups)) == other.n_labels

    def unties(self, other: "Split") -> bool:
        return other.ties > 0.05 and self.ties < other.ties / 10

    def beats(self, other: "Split") -> bool:
        """Whether the rows make much better tracks, or series, this way."""
        if len(self.gaps) < len(self.sample) / 2 or len(self.sample) < _FEWEST_ROWS or self.ties > other.ties + 0.05:
            return False
        if self.sample.points is None:
            return self.unties(other) or self.unmingles(other)
        return (1 if self.unties(other) else 2) * self.roughness < other.roughness

    def unmingles(self, other: "Split") -> bool:
        """Whether a series remembers the last row of its own group much better than the row just before."""
        before, after = other.pairs()
        if min(len(before), len(self.gaps)) < 30 or np.mean(self.groups[before] != self.groups[after]) < 0.45:
            return False
        first, second = self.pairs()
        for stream in self.sample.streams(self.names):
            change = np.abs(stream[after] - stream[before]).mean()
            if change < 0.5 * stream.std() or np.abs(stream[second] - stream[first]).mean() > 0.9 * change:
                continue
            # A covariate, such as the hour, also makes its groups alike, but only in their means.
            rest = stream - (np.bincount(self.groups, stream) / np.bincount(self.groups))[self.groups]
            own, mixed = rest[first] * rest[second], rest[before] * rest[after]
            if own.mean() - abs(mixed.mean()) > max(0.2 * rest.var(), 5 * own.std() / np.sqrt(len(own)), 1e-3):
                return True
        return False

    def leaps_between(self, other: "Split") -> bool:
        """Whether the other's tracks leap back and forth between these groups, as no one animal could."""
        before, after = other.pairs()
        crosses = self.groups[before] != self.groups[after]
        if crosses.sum() <= 3 * self.n_labels:
            return False
        shares = np.bincount(self.groups[before], crosses, self.n_labels) / np.bincount(self.groups)
        longest = pd.Series(self.lengths()).groupby(self.groups[self.pairs()[0]]).median().max()
        return bool((self.is_stacked or shares.mean() > 0.3) and np.median(other.lengths()[crosses]) > 3 * longest)


def _typical(lengths: Floats) -> float:
    """Between the mean, which one false fix decides, and the median, which a tenth of leaps do not move."""
    return float(np.mean(np.sqrt(lengths)) ** 2) if len(lengths) else np.inf
