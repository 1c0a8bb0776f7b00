"""Distance and speed at a stated time scale, and whether the data can tell them from error."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from movestate.common.arrays import Booleans, Floats, Integers
from movestate.common.durations import format_interval
from movestate.common.errors import DataError
from movestate.inference.intervals import z_for
from movestate.results.budgets import Groups
from movestate.results.timeline import HOUR, with_limits
from movestate.walk.paths.grouping import CALENDAR, Grouping
from movestate.walk.paths.moments import Moments, last_at_or_before, merged, multiples
from movestate.walk.paths.sampler import Sampler

_DRAWS = 400
_RESOLVED = 0.8
"""The share of the drawn paths' length that their mean path must have, for the data and not the model to set it."""
_MODEL_DOUBT = 0.2
"""The length that the model adds to the mean path's is taken to have this relative error, as no model is exact."""
_CLEAR = 3.0
"""Error alone makes 1% of steps longer than this many of its standard deviations."""


class _Shares(NamedTuple):
    """Steps are shared among groups by their time. Each entry is the part of one step that lies in one group."""

    groups: Groups
    step: Integers
    share: Floats
    hours: Floats
    in_gap: Floats

    def totals(self, lengths: Floats) -> Floats:
        return self.groups.sums(lengths[self.step] * self.share)


class _MeanSteps(NamedTuple):
    """Variances are summed over both axes."""

    length: Floats
    variance: Floats
    variance_of_ends: Floats


def distance_table(
    sampler: Sampler,
    grouping: Grouping,
    interval: pd.Timedelta,
    level: float,
    draws: int | None,
    rng: np.random.Generator,
) -> pd.DataFrame:
    for name in grouping.calendar:
        if interval > pd.Timedelta(CALENDAR[name]):
            raise DataError(f'Distances by {name} need a shorter interval. Give interval="{CALENDAR[name]}" or less.')
    segments, ground = sampler.segments, sampler.ground
    firsts = np.flatnonzero(np.diff(segments.animal, prepend=-1))
    first, last = segments.first[firsts], np.maximum.reduceat(segments.last, firsts)
    animals = np.arange(len(first))
    grid = multiples(first, last, interval, grouping.midnight)
    # A time in a gap takes the nearest followed moment, so a gap is crossed in a straight line.
    moments, _ = merged(*(segments.nearest(*each) for each in (grid, (animals, first), (animals, last))))
    shares = _shares(sampler, grouping, moments, first, last)

    drawn, steps = _drawn(sampler, moments, shares, draws or sampler.usual_draws(_DRAWS, moments), rng)
    columns, resolved = _judged(drawn, steps, shares, level)
    hours, gaps = shares.groups.sums(shares.hours), shares.groups.sums(shares.hours * shares.in_gap)
    columns |= {
        name.replace("distance", "speed"): each * ground.speed_factor / (3600 * hours) for name, each in columns.items()
    }
    scale = format_interval(interval)
    unresolved = (
        f"Over {scale}, movement cannot be told from the error of the positions: the distance rests on the model, and "
        "its limits are widened by what that error could add or hide. A longer interval may settle it. "
    )
    gapped = "Gaps between segments are crossed in straight lines, so the distance may be too short."
    notes = [(unresolved * (not clear) + gapped * bool(gap)).strip() for clear, gap in zip(resolved, gaps, strict=True)]
    return shares.groups.beside(
        pd.DataFrame(columns).assign(interval=scale, hours=hours, gap_hours=gaps, resolved=resolved, note=notes)
    )


def _judged(drawn: Floats, steps: _MeanSteps, shares: _Shares, level: float) -> tuple[dict[str, Floats], Booleans]:
    """Each distance with its limits, and whether the data rather than the model set it."""
    estimate, lower, upper = with_limits("distance", np.median(drawn, axis=0), drawn, level).values()
    seen = shares.totals(steps.length)
    doubt = z_for(level) * _MODEL_DOUBT * np.maximum(estimate - seen, 0)
    lower, upper = estimate - np.hypot(estimate - lower, doubt), estimate + np.hypot(upper - estimate, doubt)
    resolved = (seen >= _RESOLVED * estimate) & (lower >= estimate / 2)
    least = shares.totals(np.sqrt(np.maximum(steps.length**2 - _CLEAR**2 * steps.variance / 2, 0)))
    most = shares.totals(np.sqrt(steps.length**2 + steps.variance_of_ends))
    lower = np.where(resolved, lower, np.clip(lower, 0, least))
    upper = np.where(resolved, upper, np.maximum(upper, most))
    return {"distance": estimate, "distance_lower": lower, "distance_upper": upper}, resolved


def _drawn(
    sampler: Sampler, moments: Moments, shares: _Shares, n: int, rng: np.random.Generator
) -> tuple[Floats, _MeanSteps]:
    """The distances [draws, groups], and the steps of the paths' mean."""
    ground, drawn = sampler.ground, list[Floats]()
    sums, squares, step_squares = np.zeros((3, 1))
    for paths in sampler.batches(moments, n, rng):
        space = ground.in_space(paths.points)
        if not drawn:
            origin = space[:, 0].copy()
        drawn += [shares.totals(lengths) for lengths in ground.lengths(np.diff(space))]
        space -= origin[:, None]
        sums, squares = sums + space.sum(axis=1), squares + (space**2).sum(axis=(0, 1))
        step_squares = step_squares + (np.diff(space) ** 2).sum(axis=(0, 1))
    mean = sums / n
    variance = np.maximum(step_squares / n - (np.diff(mean) ** 2).sum(axis=0), 0)
    of_ends = np.maximum(squares / n - (mean**2).sum(axis=0), 0)
    return np.array(drawn), _MeanSteps(ground.lengths(np.diff(mean + origin)), variance, of_ends[1:] + of_ends[:-1])


def _shares(sampler: Sampler, grouping: Grouping, moments: Moments, first: Integers, last: Integers) -> _Shares:
    segments = sampler.segments
    # Here the spans are whole animals, gaps and all.
    steps = Moments(segments.animal[moments.segment], moments.time)
    cuts = Moments(*grouping.cuts(first, last, np.arange(len(first))))
    edges, _ = merged(steps, cuts, Moments(segments.animal, segments.first), Moments(segments.animal, segments.last))
    ends = np.flatnonzero(~edges.opens)
    animals, start, end = edges.segment[ends], edges.time[ends - 1], edges.time[ends]
    middles = (start + end) // 2
    nearest = segments.nearest(animals, middles)
    step = last_at_or_before(*steps, animals, start)
    groups = Groups.of(grouping.keys(Moments(nearest.segment, middles)))
    return _Shares(
        groups, step, (end - start) / np.diff(steps.time)[step], (end - start) / HOUR, nearest.time != middles
    )
