"""Fixes that were due and did not arrive. A collar in a den or under water fails more often, so they are evidence."""

from typing import NamedTuple

import numpy as np

from movestate.common.arrays import Booleans, Floats, Integers

TICKS = 1_000_000
"""In a second."""
# Fewer misses than this share of the attempts tell too little to be worth a parameter for each state.
_FEWEST_MISSES = 0.02
_DAY = 86_400.0
# An interval is a schedule if this share of the intervals lie within `_JITTER` of it, in logarithms.
_COMMON, _JITTER = 0.05, 0.15
# It is in force where it recurs on both sides, within so many fixes.
_WINDOW = 30
# It is kept if this share of its intervals end within a fifth of a whole multiple. By chance, 40% would.
_PUNCTUAL = 0.7
# A longer silence may be a flat battery or a pause between bursts.
_LONGEST_RUN = 60
_BY_CHANCE = 1e-3
_FEWEST_FIXES = 20


class Attempts(NamedTuple):
    hit: Booleans
    """[fixes] whether the fix was one that was due."""
    next_fix: Integers
    lead: Integers
    """[failures] the fix after each, and the ticks until it."""
    logged: bool


def attempts_of(
    kinds: Booleans, animals: Integers, ticks: Integers, opens: Booleans, failures: tuple[Integers, Integers]
) -> Attempts:
    """An animal's failures are those that its tag logged or, if it logged none, those that its schedule implies.

    `kinds` says which fixes were attempted, and which may keep a schedule. `failures` are animals and ticks.
    """
    hit, logged, found = np.zeros(len(ticks), bool), False, []
    for own in np.split(np.arange(len(ticks)), np.flatnonzero(np.diff(animals)) + 1):
        times = failures[1][slice(*np.searchsorted(failures[0], animals[own[0]] + np.arange(2)))]
        if len(times) and kinds[0, own].any():
            hit[own], logged = kinds[0, own], True
        else:
            scheduled = own[kinds[1, own]]
            hit[scheduled], seconds = _scheduled(ticks[scheduled] / TICKS)
            times = (seconds * TICKS).astype(np.int64)
        after = np.searchsorted(ticks[own], times)
        inside = ~np.append(opens[own], True)[after]
        found.append([own[after[inside]], ticks[own[after[inside]]] - times[inside]])
    next_fix, lead = np.hstack(found)
    if len(lead) <= _FEWEST_MISSES * hit.sum() + 5:
        return Attempts(hit & False, next_fix[:0], lead[:0], False)
    return Attempts(hit & ~opens, next_fix, lead, logged)


def _scheduled(seconds: Floats) -> tuple[Booleans, Floats]:
    """Which of one animal's fixes were due, and when the others were. None are if the tag keeps no schedule."""
    if len(seconds) < _FEWEST_FIXES:
        return np.zeros(len(seconds), bool), np.empty(0)
    gaps = np.diff(seconds)
    interval = _interval_in_force(gaps)
    with np.errstate(invalid="ignore"):
        slots = np.nan_to_num(np.round(gaps / interval)).astype(np.int64)
    slots[slots > _LONGEST_RUN + 1] = 0
    n_missed = np.maximum(slots - 1, 0)
    gap = np.repeat(np.arange(len(gaps)), n_missed)
    place = np.arange(len(gap)) + 1 - np.repeat(np.cumsum(n_missed) - n_missed, n_missed)
    missed, hit = seconds[gap] + gaps[gap] * place / slots[gap], np.append(False, slots > 0)
    due = np.ones(len(missed), bool)
    for each in np.unique(interval[gap]):
        own = interval[gap] == each
        due[own] = ~_switched_off(seconds[1:][hit[1:] & (interval == each)], missed[own], each)
    return hit, missed[due]


def _interval_in_force(gaps: Floats) -> Floats:
    """For each gap, the shortest schedule that the tag keeps both before and after it, or NaN."""
    interval = np.full(len(gaps), np.nan)
    if np.count_nonzero(gaps) < _FEWEST_FIXES:
        return interval
    place = np.arange(len(gaps))
    for schedule in _schedules(gaps[gaps > 0]):
        seen = np.append(0, np.cumsum(np.abs(gaps / schedule - 1) < _JITTER))
        before = seen[place + 1] - seen[np.maximum(place - _WINDOW, 0)]
        after = seen[np.minimum(place + _WINDOW + 1, len(gaps))] - seen[place]
        own = np.isnan(interval) & (before > 0) & (after > 0)
        multiples = gaps[own] / schedule
        punctual = (np.abs(multiples - np.round(multiples)) < 0.2) & (multiples > 0.5)
        if own.any() and punctual.mean() >= _PUNCTUAL:
            interval[own] = schedule
    return interval


def _schedules(gaps: Floats) -> list[float]:
    """The common intervals, shortest first. A rare one that is short is only a late fix followed by a prompt one."""
    logs = np.sort(np.log(gaps))
    found: list[float] = []
    near = np.searchsorted(logs, logs + _JITTER) - np.searchsorted(logs, logs - _JITTER)
    while near.max() >= _COMMON * len(logs) * (1 if found else 2):
        centre = logs[near.argmax()]
        schedule = float(np.exp(np.median(logs[np.abs(logs - centre) < _JITTER])))
        if not found or schedule > 0.7 * min(found) or np.abs(min(found) / schedule - 2) > 0.5:
            found.append(schedule)
        near[np.abs(logs - centre) < 3 * _JITTER] = 0
    return sorted(found)


def _switched_off(hits: Floats, missed: Floats, interval: float) -> Booleans:
    """Whether each miss is at a time of day that has no fix on too many days for chance."""
    n_slots = max(1, round(_DAY / interval))
    phase = np.angle(np.exp(2j * np.pi * hits * n_slots / _DAY).sum()) / (2 * np.pi)

    def slot(seconds: Floats) -> Integers:
        return np.asarray(np.round(seconds * n_slots / _DAY - phase) % n_slots, np.int64)

    n_hits, n_missed = (np.bincount(slot(each), minlength=n_slots) for each in (hits, missed))
    failure = n_missed[n_hits > 0].sum() / max(n_missed[n_hits > 0].sum() + len(hits), 1)
    return np.asarray(((n_hits == 0) & (max(failure, 0.1) ** n_missed < _BY_CHANCE))[slot(missed)])
