"""Numbers such as -999 and 9999, which loggers and maps write where they have no value."""

import re

import numpy as np

from movestate.common.arrays import Floats

_NINES = re.compile(r"-?9{2,}(\.9+)?|-?([78])\2{2,}")
_ENDS_OF_INTEGERS = {
    sign * 2**bits + less for bits in (7, 8, 15, 16, 31, 32) for sign in (1, -1) for less in (0, -1, 1)
}
_VAST = 1e19
_FEWEST_DISTINCT, _MOST_CODES = 5, 4


def missing_codes(values: Floats) -> Floats:
    """The values that lie apart from all the others, and either look like a code or are repeated far out.

    A measurement of 999 among others of that size is kept, and so is the far end of a heavy tail.
    """
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    is_suspect = np.abs(distinct) >= _VAST
    ends = np.r_[: min(_MOST_CODES, len(distinct)), max(0, len(distinct) - _MOST_CODES) : len(distinct)]
    candidates = np.union1d(ends, np.flatnonzero(counts == counts.max(initial=0))[:1])
    is_suspect[candidates] |= np.array([_looks_like_a_code(distinct[k]) for k in candidates], bool)
    is_odd = np.zeros(len(distinct), bool)
    if len(distinct) > 4 * _FEWEST_DISTINCT:
        is_odd[[0, -1]] = ((counts >= 3) & (distinct != 0) & ~is_suspect)[[0, -1]]
    others = distinct[~is_suspect & ~is_odd]
    if len(others) < 2:
        return distinct[:0]
    # How far out each value lies, in multiples of the range of the others.
    beyond = np.maximum(others[0] - distinct, distinct - others[-1]) / (others[-1] - others[0])
    if len(others) < _FEWEST_DISTINCT:
        return np.extract(is_suspect & (beyond > 20), distinct)
    is_pile = (np.abs(distinct) >= 999) & (counts >= 5 * counts[~is_suspect].max())
    is_code = is_suspect & ((beyond > 3) | ((beyond > 0.25) & (counts >= 3)) | is_pile)
    return np.extract(is_code | (is_odd & (beyond > 10)), distinct)


def _looks_like_a_code(value: float) -> bool:
    return value in _ENDS_OF_INTEGERS or bool(_NINES.fullmatch(f"{value:.7g}") or _NINES.fullmatch(f"{value:.15g}"))
