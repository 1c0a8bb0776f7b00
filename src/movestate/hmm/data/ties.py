"""Values that a column holds exactly and too often: codes for a missing reading, floors and ceilings."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from movestate.common.arrays import Booleans, Floats, Integers
from movestate.families.base import POINT_MASSES

_NINES = [10.0**digits - last for digits in range(3, 11) for last in (1, 0.1, 0.01)]
_INTEGER_LIMITS = [2.0**15 - 1, 2.0**15, 2.0**16 - 1, 2.0**31 - 1, 2.0**31, 2.0**32 - 1]
_CODES = np.array(_NINES + _INTEGER_LIMITS)
_NEGATIVE_CODES = np.array([-9.0, -99.0, -99.9, -99.99])
_FLOAT_LIMIT = 1e30
# With fewer distinct values than this, a column is a few levels, none of which stands out.
_LEVELS = 10
_NEIGHBOURS = 4


def looks_like_code(values: Floats) -> Booleans:
    """999, -9999.9 and their like, and the largest numbers that a logger can store."""
    size = np.abs(values)
    # Single precision turns 9999.9 into 9999.9004.
    nearest = _CODES[np.abs(size[:, None] - _CODES).argmin(axis=1)]
    return np.asarray((np.abs(size - nearest) <= 1e-7 * nearest) | ((size >= _FLOAT_LIMIT) & (size < np.inf)))


def come_in_runs(marked: Booleans, company: Booleans | None = None) -> bool:
    """Whether marked rows lie beside each other, or beside `company`, as often as the rows of a state do."""
    company = marked if company is None else company
    pairs = (np.count_nonzero(marked[1:] & company[:-1]) + np.count_nonzero(marked[:-1] & company[1:])) / 2
    count = np.count_nonzero(marked)
    by_chance = count * np.count_nonzero(company) / len(marked)
    return bool(pairs >= max(2 if count > 3 else 2.5, 0.15 * count, min(by_chance + 3 * np.sqrt(by_chance), count / 2)))


@dataclass(frozen=True)
class Ties:
    """Of one column's finite values, in the order of the chain."""

    y: Floats

    @cached_property
    def tally(self) -> tuple[Floats, Integers]:
        return np.unique(self.y, return_counts=True)

    def codes(self) -> list[float]:
        """The values that stand for no reading."""
        values, counts = self.tally
        usual = np.zeros(len(values), dtype=bool)
        # Only the few values that could be a code are looked at closely.
        places = np.searchsorted(values, np.r_[_CODES, -_CODES])
        near = np.unique(np.clip(np.r_[places - 1, places, 0, len(values) - 1], 0, len(values) - 1))
        usual[near] = looks_like_code(values[near])
        usual |= np.abs(values) >= _FLOAT_LIMIT
        if usual.all():
            return []
        others = values[~usual]
        centre = others[len(others) // 2]
        found = [k for k in np.flatnonzero(usual).tolist() if self._is_usual_code(k, others, centre)]
        if len(negative := others[others < 0]) <= 2 and len(others) > len(negative) + 1:
            found += np.searchsorted(values, np.intersect1d(negative, _NEGATIVE_CODES)).tolist()
        if len(others) >= _LEVELS:
            gaps = np.diff(values, prepend=-np.inf, append=np.inf)
            apart = np.minimum(gaps[1:], gaps[:-1]) > np.abs(values - centre) / 2
            repeated = np.flatnonzero(apart & (counts >= 3) & (values != 0) & ~usual)
            found += [k for k in repeated.tolist() if self._is_other_code(k, others)]
        return [float(values[k]) for k in sorted(set(found))]

    def points(self, inside: Booleans | None = None) -> dict[str, float]:
        """Of 0, the least value and the greatest, those on which rows pile up, by the name of their mass.

        `inside` marks the distinct values that are not wild, of which the least and greatest count too.
        """
        values, counts = self.tally
        if len(values) < _LEVELS:
            return {}
        names = {value: name for name, value in POINT_MASSES.items()}
        tame = np.flatnonzero(inside) if inside is not None and inside.any() else [0, len(values) - 1]
        places = dict.fromkeys([0, tame[0]], "floor_mass") | dict.fromkeys([tame[-1], len(values) - 1], "ceiling_mass")
        places |= dict.fromkeys(np.flatnonzero(values == 0), "zero_mass")
        piles = [k for k in sorted(places) if counts[k] >= len(self.y) / 200 and self._is_pile(k)]
        return {names.get(values[k], places[k]): float(values[k]) for k in piles}

    def _is_usual_code(self, k: int, others: Floats, centre: float) -> bool:
        value = self.tally[0][k]
        if abs(value) >= _FLOAT_LIMIT > 1e10 * abs(centre) or value < 0 <= others[0]:
            return True
        beyond = max(value - others[-1], others[0] - value)
        if beyond > abs(value - centre) / 3 and beyond > (others[-1] - others[0]) / 10:
            return True
        # A pile that the other values run up to, and on which the series stays, is a ceiling.
        return self._is_pile(k) and (beyond < 0 or not come_in_runs(self.y == value))

    def _is_other_code(self, k: int, others: Floats) -> bool:
        value, count = (part[k] for part in self.tally)
        low, high = np.quantile(others[others != value], [0.1, 0.9])
        beyond = max(value - high, low - value) / (high - low)
        if count > len(self.y) / 5 or beyond < 1:
            return False
        return bool(beyond > 30 or not come_in_runs(self.y == value))

    def _is_pile(self, k: int) -> bool:
        """Rounding ties values too, but then their neighbours are tied about as often."""
        counts = self.tally[1]
        neighbours = np.r_[counts[max(k - _NEIGHBOURS, 0) : k], counts[k + 1 : k + 1 + _NEIGHBOURS]]
        return bool(counts[k] >= 5 * neighbours.max(initial=1) + 3)
