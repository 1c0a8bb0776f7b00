"""Distance and speed at a stated time scale, and whether the data can tell them from error."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from movestate.common.arrays import Booleans, Floats, Integers
from movestate.common.durations import format_interval
from movestate.common.errors import DataError
from movestate.inference.intervals import z_for
from movestate.results.timeline import quantiles, with_limits
from movestate.walk.paths.grouping import CALENDAR, Grouping
from movestate.walk.paths.lines import Itinerary, Lines
from movestate.walk.paths.sampler import Sampler
from movestate.walk.paths.stays import filled, likeliest

_DRAWS, _STATE_DRAWS = 400, 96
_RESOLVED = 0.8
"""The share of the drawn paths' length that their mean path must have, for the data and not the model to set it."""
_MODEL_DOUBT = 0.2
"""The length that the model adds to the mean path's is taken to have this relative error, as no model is exact."""
_CLEAR = 3.0
"""Error alone makes 1% of steps longer than this many of its standard deviations."""


class _MeanSteps(NamedTuple):
    """Variances are summed over both axes."""

    length: Floats
    variance: Floats
    variance_of_ends: Floats


class Asked(NamedTuple):
    by_state: bool
    interval: pd.Timedelta
    level: float
    wanders: bool
    """Whether the paths are known to move where the animal kept still."""


def distance_table(
    sampler: Sampler, grouping: Grouping, asked: Asked, draws: int | None, rng: np.random.Generator
) -> pd.DataFrame:
    by_state, interval, _, wanders = asked
    for name in grouping.calendar:
        if interval > pd.Timedelta(CALENDAR[name]):
            raise DataError(f'Distances by {name} need a shorter interval. Give interval="{CALENDAR[name]}" or less.')
    way = Itinerary.of(grouping, interval, n_states := sampler.source.n_states if by_state else 1)
    n = draws or sampler.usual_draws(_DRAWS, way.moments)
    best: Integers = np.zeros(len(way.moments.time), np.int64)
    if n_states > 1:
        best = likeliest(map(filled, sampler.state_batches(way.moments, min(n, _STATE_DRAWS), rng)), n_states)
    lines = way.lines(best)
    drawn, drawn_hours, steps = _drawn(sampler, way, lines, n, rng)
    columns, resolved = _judged("distance", drawn, steps, lines, asked)
    hours, gaps = drawn_hours.mean(axis=0), way.gap_hours.repeat(n_states)
    with np.errstate(invalid="ignore", divide="ignore"):
        # Each path's speed is over its own time in the state.
        paced, _ = _judged("speed", drawn * hours / drawn_hours, steps, lines, asked, resolved)
        columns |= {name: each * sampler.ground.speed_factor / (3600 * hours) for name, each in paced.items()}
    scale = format_interval(interval)
    unresolved = (
        f"Over {scale}, movement cannot be told from the error of the positions: the distance rests on the model, and "
        "its limits are widened by what that error could add or hide. A longer interval may settle it. "
    )
    fate = "are crossed in straight lines" if n_states == 1 else "have no state and are left out"
    gapped = f"Gaps between segments {fate}, so the distance may be too short."
    wandering = "The walk moves where the animal kept still, so this is the length of its mean path, with wide limits. "
    notes = [
        (unresolved * (not clear) + wandering * wanders + gapped * bool(gap)).strip()
        for clear, gap in zip(resolved, gaps, strict=True)
    ]
    states = {"state": np.arange(len(hours)) % n_states + 1} if by_state else {}
    return way.groups.beside(
        pd.DataFrame(states | columns).assign(
            interval=scale, hours=hours, gap_hours=gaps, resolved=resolved, note=notes
        )
    )


def _judged(
    name: str, drawn: Floats, steps: _MeanSteps, lines: Lines, asked: Asked, resolved: Booleans | None = None
) -> tuple[dict[str, Floats], Booleans]:
    """Each distance with its limits, and whether the data rather than the model set it, unless that is known."""
    estimate, lower, upper = with_limits(name, quantiles(drawn, [0.5])[0], drawn, asked.level).values()
    seen = lines.totals(steps.length)
    doubt = z_for(asked.level) * _MODEL_DOUBT * np.maximum(estimate - seen, 0)
    lower, upper = estimate - np.hypot(estimate - lower, doubt), estimate + np.hypot(upper - estimate, doubt)
    least = lines.totals(np.sqrt(np.maximum(steps.length**2 - _CLEAR**2 * steps.variance / 2, 0)))
    most = lines.totals(np.sqrt(steps.length**2 + steps.variance_of_ends))
    if resolved is None:
        resolved = ((least if asked.wanders else seen) >= _RESOLVED * estimate) & (lower >= estimate / 2)
    lower = np.where(resolved & (not asked.wanders), lower, np.clip(lower, 0, least))
    upper = np.where(resolved, upper, np.maximum(upper, most))
    estimate = np.minimum(seen, estimate) if asked.wanders else estimate
    return {name: estimate, f"{name}_lower": lower, f"{name}_upper": upper}, resolved


def _drawn(
    sampler: Sampler, way: Itinerary, lines: Lines, n: int, rng: np.random.Generator
) -> tuple[Floats, Floats, _MeanSteps]:
    """The distances and the hours, each [draws, cells], and the mean of the paths along `lines`."""
    ground, drawn, hours = sampler.ground, list[Floats](), list[Floats]()
    sums, squares, step_squares = np.zeros((3, 1))
    for paths in sampler.batches(way.moments, n, rng):
        space = ground.in_space(paths.points)
        if not drawn:
            origin = space[:, 0, lines.ends]
        for path, states in zip(space.swapaxes(0, 1), filled(paths.states), strict=True):
            own = lines if way.n_states == 1 else way.lines(states)
            drawn.append(own.totals(ground.lengths(np.diff(path[:, own.ends]))))
            hours.append(own.hours)
        space = space[..., lines.ends] - origin[:, None]
        sums, squares = sums + space.sum(axis=1), squares + (space**2).sum(axis=(0, 1))
        step_squares = step_squares + (np.diff(space) ** 2).sum(axis=(0, 1))
    mean = sums / n
    variance = np.maximum(step_squares / n - (np.diff(mean) ** 2).sum(axis=0), 0)
    of_ends = np.maximum(squares / n - (mean**2).sum(axis=0), 0)
    steps = _MeanSteps(ground.lengths(np.diff(mean + origin)), variance, of_ends[1:] + of_ends[:-1])
    return np.array(drawn), np.array(hours), steps
