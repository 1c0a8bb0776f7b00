"""Fixes that cannot all be right: two at one time, leaps out and back, and leaps one way."""

import numpy as np

from movestate.common.arrays import Booleans, Floats, Integers
from movestate.tracks.coordinates import apart

# A leap is this many times as fast as the animal's fastest ordinary travel.
_LEAP = 10
_ORDINARY_QUANTILE = 0.995
# The way back ends within this share of the leap from where it began.
_RETURN = 0.2
_LONGEST_SPIKE = 3
# On the globe, in km and km/s: less is never a leap, and more is beyond any animal.
_SHORTEST_LEAP, _SLOWEST_LEAP, _IMPOSSIBLE = 1.0, 0.001, 0.1
_DRIVING = 0.01
# Trips more frequent than this are a habit.
_RARE = 0.02
# One-way leaps are few, and are judged by this many of the next longest steps, which give them so small a chance.
_MOST_ONE_WAY, _TAIL, _CHANCE = 4, 30, 3e-4


def surplus_fixes(points: Floats, seconds: Floats, is_first: Booleans) -> tuple[Booleans, Booleans]:
    """Of fixes at one time, all but the nearest to the fixes before and after; and which of them lie elsewhere."""
    is_new = is_first | (np.diff(seconds, prepend=np.nan) != 0)
    if is_new.all():
        return ~is_new, ~is_new
    moments = np.cumsum(is_new) - 1
    centres = np.array([np.bincount(moments, axis) for axis in points]) / np.bincount(moments)
    opens = is_first[is_new]
    before = apart(points, np.roll(centres, 1, axis=1)[:, moments]) * ~opens[moments]
    after = apart(points, np.roll(centres, -1, axis=1)[:, moments]) * ~np.roll(opens, -1)[moments]
    # Coordinates break ties, so that the order of the rows does not matter.
    kept = np.lexsort([*points, before + after, moments])[is_new]
    surplus = np.ones(len(seconds), bool)
    surplus[kept] = False
    return surplus, apart(points, points[:, kept[moments]]) > 0


def find_spikes(points: Floats, seconds: Floats | None, starts: Integers) -> Booleans:
    """The fixes that are reached and left by a leap. `starts` are the animals' first rows; 3 dimensions are km."""
    n = points.shape[1]
    spikes = np.zeros(n, bool)
    could_leap = np.ones(n, bool)
    if len(points) == 3 and seconds is not None:
        could_leap[1:] = apart(points[:, 1:], points[:, :-1]) > np.maximum(
            _SHORTEST_LEAP, _SLOWEST_LEAP * np.diff(seconds)
        )
    for start, end in zip(starts, [*starts[1:], n], strict=True):
        if end - start > 2 and could_leap[start + 1 : end].any():
            spikes[start:end] = _one_animal(points[:, start:end], None if seconds is None else seconds[start:end])
    return spikes


def _one_animal(points: Floats, seconds: Floats | None) -> Booleans:
    lengths = apart(points[:, 1:], points[:, :-1])
    gaps = np.ones(len(lengths)) if seconds is None else np.diff(seconds)
    # Ordinary error over the seconds within a burst is no great speed.
    speeds = lengths / np.maximum(gaps, np.median(gaps))
    trips = _round_trips(points, lengths)
    is_trip = np.zeros(len(lengths), bool)
    is_trip[trips.ravel()] = True
    ordinary = np.sort(speeds[~is_trip & (speeds > 0)])
    # The very fastest may itself be a one-way jump.
    rank = min(int(_ORDINARY_QUANTILE * len(ordinary)), len(ordinary) - 2)
    is_leap = speeds > (_LEAP * ordinary[rank] if rank >= 1 else np.inf)
    impossible = np.zeros(len(lengths), bool)
    if len(points) == 3:
        is_leap &= lengths > _SHORTEST_LEAP
        if seconds is not None:
            is_leap &= speeds > _SLOWEST_LEAP
            impossible = (speeds > _IMPOSSIBLE) & (lengths > _SHORTEST_LEAP)
    leaping = trips[is_leap[trips].all(axis=1)]
    if len(leaping) > max(2, _RARE * len(lengths)):
        far = speeds > _LEAP**2 * ordinary[rank]
        leaping = leaping[(impossible | far)[leaping].all(axis=1)]
    spikes = np.zeros(len(lengths) + 1, bool)
    last_back = -1
    for out, back in leaping[np.argsort(leaping[:, 0], kind="stable")]:
        # The good fixes between two spikes also look like a trip, which starts on the way back from the first.
        if out > last_back:
            spikes[out + 1 : back + 1] = True
            last_back = back
    return spikes


def one_way_leaps(lengths: Floats, animals: Integers, *, in_km: bool, interval: float | None) -> Booleans:
    """The steps, NaN where there is none, that the animal cannot have made itself, such as the drive to its release."""
    leaps = np.zeros(len(lengths), bool)
    starts = np.flatnonzero(np.diff(animals)) + 1
    for own, found in zip(np.split(lengths, starts), np.split(leaps, starts), strict=True):
        moved = own[own > 0]
        if len(moved) > 2 and moved.max() > _LEAP * (usual := float(np.median(moved))):
            to_length = interval if in_km and interval else np.inf
            impossible = max(_IMPOSSIBLE * to_length, _LEAP * usual)
            found[:] = own > min(impossible, _end_of_tail(moved[moved <= impossible], _DRIVING * to_length))
    return leaps & (lengths > max(_SHORTEST_LEAP, _SLOWEST_LEAP * (interval or 0))) if in_km else leaps


def _end_of_tail(lengths: Floats, driven: float) -> float:
    """The longest step below a gap that even a power-law tail, as heavy as this animal's, would not leave.

    A smaller gap will do if the steps above it are longer than `driven`.
    In such a tail the log-ratio of the j-th longest step to the next, times j, is exponential with one mean for all j.
    """
    most = min(_MOST_ONE_WAY, max(2, len(lengths) // 100))
    longest = np.sort(lengths)[::-1][: most + 1 + min(_TAIL, len(lengths) // 2)]
    ratios = -np.diff(np.log(longest))
    spacings = ratios * np.arange(1, len(longest))
    for last in np.flatnonzero(ratios[:most] > np.log(_LEAP))[::-1]:
        rest = spacings[last + 1 :]
        chance = (rest.sum() / (rest.sum() + spacings[last])) ** len(rest) * 10**last
        if len(rest) >= 5 and chance < _CHANCE * (100 if longest[last] > driven else 1):
            return float(longest[last + 1])
    return np.inf


def _round_trips(points: Floats, lengths: Floats) -> Integers:
    """The numbers of the legs out and back, for each brief stay far from the fixes on either side."""
    trips = [np.empty((0, 2), int)]
    for stay in range(1, min(_LONGEST_SPIKE + 1, len(lengths))):
        bypass = apart(points[:, stay + 1 :], points[:, : -stay - 1])
        out = np.flatnonzero(bypass < _RETURN * np.minimum(lengths[:-stay], lengths[stay:]))
        trips.append(np.column_stack([out, out + stay]))
    return np.concatenate(trips)
