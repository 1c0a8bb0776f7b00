"""Values that a column holds exactly and too often: codes for a missing reading, floors and ceilings."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from movestate.common.arrays import Booleans, Floats, Integers

_NINES = [10.0**digits - last for digits in range(3, 11) for last in (1, 0.1, 0.01)]
_INTEGER_LIMITS = [2.0**bits - less for bits in (15, 16, 31, 32) for less in (0, 1)]
_CODES = np.array([*_NINES, *_INTEGER_LIMITS, 7777, 8888])
# These are also plausible readings or ceilings, so they are codes only where they cannot be readings.
_SMALL_CODES = np.array([9, 99, 99.9, 99.99, 127, 128, 255, 777, 888])
_FLOAT_LIMIT = 1e19
# With fewer distinct values than this, a column is a few levels, none of which stands out.
_LEVELS = 10
_NEIGHBOURS = 4
_RAREST_PILE = 200


def missing_codes(values: Floats) -> Floats:
    """The values that stand for no reading, such as -999 among temperatures, from a column in time order."""
    return np.array(Ties(values[np.isfinite(values)]).codes())


def looks_like_code(values: Floats) -> Booleans:
    """999, -9999.9 and their like, and the largest numbers that a logger can store."""
    return _is_among(values, _CODES) | (np.isfinite(values) & (np.abs(values) >= _FLOAT_LIMIT))


def _is_among(values: Floats, sizes: Floats) -> Booleans:
    # Single precision turns 9999.9 into 9999.9004.
    return np.asarray((np.abs(np.abs(values)[:, None] - sizes) <= 1e-7 * sizes).any(axis=1))


def come_in_runs(marked: Booleans, company: Booleans | None = None) -> bool:
    """Whether marked rows lie beside each other, or beside `company`, as often as the rows of a state do."""
    company = marked if company is None else company
    pairs = (np.count_nonzero(marked[1:] & company[:-1]) + np.count_nonzero(marked[:-1] & company[1:])) / 2
    count = np.count_nonzero(marked)
    by_chance = count * np.count_nonzero(company) / len(marked)
    return bool(pairs >= max(2 if count > 3 else 2.5, 0.15 * count, min(by_chance + 3 * np.sqrt(by_chance), count / 2)))


def stays(marked: Booleans) -> bool:
    """Whether some of the rows are marked, and most of those are followed by another."""
    count = np.count_nonzero(marked)
    return bool(10 <= count < len(marked) and np.count_nonzero(marked[1:] & marked[:-1]) > count / 2)


@dataclass(frozen=True)
class Ties:
    """Of one column's finite values, in the order of the chain."""

    y: Floats

    @cached_property
    def tally(self) -> tuple[Floats, Integers]:
        """The distinct values in order, and how often each occurs."""
        ordered = np.sort(self.y)
        if (ordered[1:] != ordered[:-1]).all():
            return ordered, np.ones(len(ordered), dtype=int)
        firsts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])
        return ordered[firsts], np.diff(firsts, append=len(ordered))

    def codes(self) -> list[float]:
        """The values that stand for no reading."""
        values, counts = self.tally
        usual = np.zeros(len(values), dtype=bool)
        # Only the few values that could be a code are looked at closely.
        places = np.searchsorted(values, np.r_[_CODES, -_CODES])
        near = np.unique(np.clip(np.r_[places - 1, places, 0, len(values) - 1], 0, len(values) - 1))
        usual[near] = looks_like_code(values[near])
        usual |= np.abs(values) >= _FLOAT_LIMIT
        others = values[~usual]
        if len(others) < 2:
            return []
        centre = others[len(others) // 2]
        found = [k for k in np.flatnonzero(usual).tolist() if self._is_usual_code(k, others, centre)]
        for end in others[[0, -1]][_is_among(others[[0, -1]], _SMALL_CODES)]:
            if self._is_small_code(end, others[others != end]):
                found.append(int(np.searchsorted(values, end)))
        if len(others) >= _LEVELS and counts.max() >= 3:
            gaps = np.diff(values, prepend=-np.inf, append=np.inf)
            apart = np.minimum(gaps[1:], gaps[:-1]) > np.abs(values - centre) / 2
            repeated = np.flatnonzero(apart & (counts >= 3) & (values != 0) & ~usual)
            found += [k for k in repeated.tolist() if self._is_other_code(k, others)]
        return [float(values[k]) for k in sorted(set(found))]

    def points(self, tame: slice = slice(None)) -> dict[str, float]:
        """Of 0, the least value and the greatest, those on which rows pile up, by the name of their mass.

        `tame` picks the distinct values that are not wild, of which the least and greatest count too.
        """
        values, counts = self.tally
        if len(values) < _LEVELS or counts.max() < len(self.y) / _RAREST_PILE:
            return {}
        inner = range(len(values))[tame] or range(len(values))
        places = dict.fromkeys([0, inner[0]], "floor_mass") | dict.fromkeys(
            [inner[-1], len(values) - 1], "ceiling_mass"
        )
        places |= dict.fromkeys(np.flatnonzero(values == 0), "zero_mass")
        piles = [k for k in sorted(places) if counts[k] >= len(self.y) / _RAREST_PILE and self._is_pile(k)]
        return {"one_mass" if values[k] == 1 else places[k]: float(values[k]) for k in piles}

    def _is_usual_code(self, k: int, others: Floats, centre: float) -> bool:
        value = self.tally[0][k]
        if abs(value) >= _FLOAT_LIMIT:
            return bool(abs(value) > 1e6 * np.abs(others).max())
        if value < 0 <= others[0]:
            return True
        beyond = max(value - others[-1], others[0] - value)
        if beyond > abs(value - centre) / 3 and beyond > (others[-1] - others[0]) / 10:
            return True
        # A pile that the other values run up to, and on which the series stays, is a ceiling.
        return self._is_pile(k) and (beyond < 0 or not come_in_runs(self.y == value))

    def _is_small_code(self, value: float, others: Floats) -> bool:
        if len(others) < 2:
            return False
        beyond, rows = max(value - others[-1], others[0] - value) / (others[-1] - others[0]), self.y == value
        if value < 0:
            return bool(beyond > 3 or (others[0] >= 0 and (beyond > 0.25 or value < -9)))
        is_ceiling = rows.mean() > 0.2 and come_in_runs(rows) and np.count_nonzero(rows[1:] != rows[:-1]) > 4
        return bool(value > 9 and beyond > 3 and not is_ceiling)

    def _is_other_code(self, k: int, others: Floats) -> bool:
        value, count = (part[k] for part in self.tally)
        low, high = np.quantile(others[others != value], [0.1, 0.9])
        beyond = max(value - high, low - value) / (high - low)
        if count > len(self.y) / 5 or beyond < 1:
            return False
        # Where every reading is repeated, as by a slow sensor, the far end of a tail is too.
        is_common = count > 2 * np.median(self.tally[1])
        return bool((beyond > 30 and is_common) or not come_in_runs(self.y == value))

    def _is_pile(self, k: int) -> bool:
        """Rounding ties values too, but then their neighbours are tied about as often."""
        counts = self.tally[1]
        neighbours = np.r_[counts[max(k - _NEIGHBOURS, 0) : k], counts[k + 1 : k + 1 + _NEIGHBOURS]]
        return bool(counts[k] >= 5 * neighbours.max(initial=1) + 3)
