"""Where a track is cut, and which fixes are too wild for any error to explain."""

import numpy as np

from movestate.common.arrays import Booleans, Complexes, Floats, Integers
from movestate.geo.surfaces import Plane

_MONTH = 30 * 86_400.0
# The widest part of an error's mixture reaches about this many typical steps.
_SPIKE = 50
_LEAP = 20


def usual_gap(gaps: Floats) -> float:
    """The mean time between fixes, but for the few longest silences."""
    gaps = gaps[gaps > 0]
    return float(np.minimum(gaps, np.quantile(gaps, 0.99, method="lower")).mean()) if len(gaps) else np.nan


def longest_gaps(gaps: Floats, animal: Integers) -> Floats:
    """For each gap before a fix, the longest that is bridged by default. An animal's first fix has a gap of NaN."""
    pieces = np.split(gaps, np.flatnonzero(np.diff(animal)) + 1)
    pooled = usual_gap(gaps)
    usual = np.array([usual_gap(piece) if np.sum(piece > 0) >= 10 else pooled for piece in pieces])
    return np.repeat(np.minimum(500 * usual, np.maximum(_MONTH, 20 * usual)), [len(piece) for piece in pieces])


def spikes(surface: Plane, points: Complexes, lengths: Floats, scales: Floats) -> Booleans:
    """Single fixes far from both neighbours, which are close to each other. `lengths` lead to each fix, or are NaN."""
    wild = np.zeros(len(points), bool)
    if (moved := lengths[lengths > 0]).size:
        excursion = np.minimum(lengths[:-1], lengths[1:]) - _SPIKE * scales[:-1]
        far = np.flatnonzero(excursion > _SPIKE * np.quantile(moved, 0.9, method="lower"))
        wild[far] = excursion[far] > _SPIKE * np.abs(surface.offset(points[far - 1], points[far + 1]))
    return wild


def leaps(lengths: Floats, gaps: Floats, scales: Floats) -> Booleans:
    """The few steps, if any, that are far longer and far faster than all others, as when a tag travels by car."""
    lengths = np.nan_to_num(lengths - _LEAP * (scales + np.roll(scales, 1)) * (lengths > 0)).clip(0)
    typical = np.median(scales)
    longest = np.sort(lengths)[::-1][: 3 + len(lengths) // 500] + _LEAP * typical
    apart = np.flatnonzero((longest[:-1] > _LEAP * longest[1:]) & (longest[1:] > 0))
    if not len(apart):
        return np.zeros(len(lengths), bool)
    long = lengths + _LEAP * typical >= longest[apart[-1]]
    with np.errstate(invalid="ignore", divide="ignore"):
        speeds = (lengths + typical) / gaps
    others = speeds[~long & (gaps > 0)]
    return np.asarray(long & (speeds > 5 * np.quantile(others, 0.99)) if len(others) else long & False)
