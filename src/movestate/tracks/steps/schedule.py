"""The interval at which tags took their fixes, and the fixes that lie on it."""

import math
from dataclasses import dataclass

import numpy as np

from movestate.common.arrays import Booleans, Floats, Integers
from movestate.common.durations import round_interval

# A common interval must suit this share of the tracking time.
SUITED_SHARE = 0.9
# So many equal gaps in a row are a schedule, and not missed fixes or a nightly pause.
_STEADY_RUN = 6
# An animal with fewer fixes has less say in the common interval.
_FULL_SAY = 20
_SHORT_BRIDGE = 3


def default_tolerance(interval: Floats | float) -> Floats:
    """A tenth of the interval; for short ones up to a fifth, as a receiver can take 90 s to get a fix."""
    tolerance: Floats = np.maximum(0.1 * interval, np.minimum(0.2 * interval, 90))
    return tolerance


@dataclass(frozen=True)
class Schedule:
    """One animal's intervals in seconds, each with its share of the time, and the animal's say."""

    shares: dict[float, float]
    weight: float


def find_schedule(seconds: Floats) -> Schedule:
    """The commonest gap between one animal's rising times, and any other that it keeps to for a while."""
    if len(seconds) < 2:
        return Schedule({}, 0)
    gaps = np.diff(_burst_starts(seconds))
    usual, say = _commonest(gaps), min(1, len(gaps) / _FULL_SAY)
    is_usual = np.abs(gaps - usual) <= default_tolerance(usual)
    if len(gaps) - np.count_nonzero(is_usual) < _STEADY_RUN:
        return Schedule({usual: 1.0}, say)
    spent = {usual: gaps[is_usual].sum()}
    runs = np.r_[0, np.cumsum(np.abs(np.diff(gaps)) > 1.5 * default_tolerance(np.minimum(gaps[1:], gaps[:-1])))]
    others = gaps[(np.bincount(runs)[runs] >= _STEADY_RUN) & ~is_usual]
    while len(others) >= _STEADY_RUN and len(spent) < 8:
        interval = _commonest(others)
        near = np.abs(others - interval) <= default_tolerance(interval)
        if near.sum() < _STEADY_RUN:
            break
        spent[interval] = others[near].sum()
        others = others[~near]
    total = sum(spent.values()) or 1
    return Schedule({interval: time / total for interval, time in spent.items()}, say)


def _burst_starts(seconds: Floats) -> Floats:
    """Where fixes come in bursts that are brief beside the pauses, each burst counts as one fix."""
    gaps = np.diff(seconds)
    if len(gaps) < 3:
        return seconds
    is_pause = gaps > 10 * np.partition(gaps, len(gaps) // 4)[len(gaps) // 4]
    pauses = gaps[is_pause]
    if len(pauses) < 3 or gaps[~is_pause].sum() > 0.1 * len(pauses) * np.median(pauses):
        return seconds
    starts = seconds[np.r_[True, is_pause]]
    periods = np.diff(starts)
    # Seasons of fieldwork are also brief beside their pauses, but are long and follow no clock.
    period = _commonest(periods)
    is_periodic = period <= 86400 and (np.abs(periods - period) <= default_tolerance(period)).mean() >= 0.4
    return starts if is_periodic else seconds


def _commonest(gaps: Floats) -> float:
    ordered = np.sort(gaps)
    ordered = ordered[:: max(1, len(ordered) // 2000)]
    tolerance = default_tolerance(ordered)
    low, high = np.searchsorted(ordered, ordered - tolerance), np.searchsorted(ordered, ordered + tolerance, "right")
    best = np.argmax(high - low)
    cluster = ordered[low[best] : high[best]]
    if np.ptp(cluster) <= 2 and np.median(cluster) % 60 == 0:
        return float(np.median(cluster))
    # Fixes that come early and late by turns have the interval as their mean, not as their median.
    centre = float(cluster.mean())
    return round_interval(centre, max(0.03, min(0.08, 2 * cluster.std() / centre / math.sqrt(len(cluster)))))


def candidate_intervals(schedules: list[Schedule]) -> dict[float, float]:
    """The intervals worth considering, shortest first, each with the share of the tracking time that it suits."""
    weights: dict[float, float] = {}
    for schedule in schedules:
        for interval, share in schedule.shares.items():
            weights[interval] = weights.get(interval, 0) + share * schedule.weight
    total = sum(weights.values())
    main = [i for i in sorted(weights, key=lambda i: -weights[i])[:8] if weights[i] >= 0.01 * total]
    multiples = {math.lcm(round(a * 1000), round(b * 1000)) / 1000 for a in main for b in main}
    return {
        candidate: sum(weight for own, weight in weights.items() if suits(candidate, own)) / (total or 1)
        for candidate in sorted(multiples)
        if candidate <= 4 * max(main)
    }


def suits(interval: float, own: float) -> bool:
    """Whether fixes taken every `own` seconds can be thinned to the interval."""
    return bool(abs(max(1, round(interval / own)) * own - interval) <= default_tolerance(interval) / 2)


def common_interval(candidates: dict[float, float]) -> float:
    """The shortest interval that suits nearly all the time that any does."""
    best = max(candidates.values())
    return next(interval for interval, share in candidates.items() if share >= SUITED_SHARE * best)


@dataclass(frozen=True)
class Chain:
    """The fixes on a schedule. `advance` counts the intervals from each to the next, and is 0 at a segment's end."""

    rows: Integers
    advance: Integers

    @property
    def n_steps(self) -> int:
        return int((self.advance == 1).sum())

    def cut_after(self, ends: Booleans) -> "Chain":
        """The chain with more segments, less those that are left with no step."""
        advance = np.where(ends, 0, self.advance)
        segments = np.cumsum(advance == 0) - (advance == 0)
        has_step = np.bincount(segments, advance == 1)[segments] > 0
        return Chain(self.rows[has_step], advance[has_step])


def follow_schedule(seconds: Floats, is_first: Booleans, interval: float, tolerance: float, max_gap: float) -> Chain:
    """Walk from fix to fix, each a whole number of intervals after the last, so that a schedule may drift.

    Times rise within an animal, and `is_first` marks each animal's first fix. Segments with no step are dropped.
    """
    n = len(seconds)
    longest = max(1, int((max_gap + tolerance) // interval))
    beyond = (longest + 2) * interval
    # One axis for all animals, on which no step can reach from one to the next.
    clock = np.cumsum(np.where(is_first, beyond, np.minimum(np.diff(seconds, prepend=seconds[:1]), beyond)))
    following, advance = _next_fixes(clock, interval, tolerance, longest)
    # A long bridge must not pass over fixes that make steps on a shifted schedule.
    steps_before = np.r_[0, np.cumsum(advance == 1)]
    passes_steps = steps_before[following] > steps_before[1:]
    is_cut = (advance == 0) | ((advance > _SHORT_BRIDGE) & passes_steps)
    following[is_cut] = np.flatnonzero(is_cut) + 1
    rows = _visited(following) if (following != np.arange(1, n + 1)).any() else np.arange(n)
    return Chain(rows, advance[rows]).cut_after(is_cut[rows])


def _next_fixes(clock: Floats, interval: float, tolerance: float, longest: int) -> tuple[Integers, Integers]:
    """For each fix, the nearest to the first later slot that has one, and how many intervals on that slot is."""
    padded = np.r_[clock, np.inf]
    gaps = np.diff(padded)
    # Most fixes need no search: the next is on time, and the one after it is not.
    on_time = (np.abs(gaps - interval) <= tolerance) & (np.roll(gaps, -1) > 2 * tolerance)
    following, advance = np.arange(1, len(clock) + 1) * on_time, on_time.astype(int)
    seeking = np.flatnonzero(~on_time)
    slots = np.ones(len(seeking))
    while len(seeking):
        targets = clock[seeking] + slots * interval
        after = np.searchsorted(clock, targets)
        nearest = after - (targets - clock[after - 1] <= padded[after] - targets)
        found = np.abs(clock[nearest] - targets) <= tolerance + 1e-6
        following[seeking[found]], advance[seeking[found]] = nearest[found], slots[found]
        slots = np.maximum(slots + 1, np.ceil((padded[after] - clock[seeking] - tolerance) / interval - 1e-9))
        still = ~found & (slots <= longest)
        seeking, slots = seeking[still], slots[still]
    return following, advance


def _visited(following: Integers) -> Integers:
    pointers, row, rows = following.tolist(), 0, []
    while row < len(following):
        rows.append(row)
        row = pointers[row]
    return np.array(rows, int)
