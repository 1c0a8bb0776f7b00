"""Tables with a row for each moment: the summary of many paths, or the paths themselves."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Complexes, Floats, Integers
from movestate.common.jobs import run_jobs
from movestate.walk.paths.ground import Plane
from movestate.walk.paths.intervals import Intervals
from movestate.walk.paths.moments import Moments
from movestate.walk.paths.sampler import BATCH, Paths, Sampler

_HELD = 34_000_000
"""Positions kept at once, at 9 bytes each."""
_DRAWS = 1000
_PIECE = 200_000


def track_table(
    sampler: Sampler,
    moments: Moments,
    draws: int | None,
    intervals: Intervals,
    centre: str,
    as_line: bool,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Position, step and state at each moment, over many paths. `centre` is "mean" or "median".

    `as_line` says that the positions will be joined by lines, which should then avoid what the paths do.
    """

    def summary(free: bool) -> pd.DataFrame:
        n = draws or (free and sampler.stored) or sampler.usual_draws(_DRAWS, moments, free)
        # Stored paths are cheap to read a few times at once. New ones cost a pass over the track, so more are held.
        width = max(2, (BATCH if sampler.stored else _HELD) // n - 1)
        parts = (moments.take(rows) for rows in _overlapping(len(moments.time), width))
        held = (_Held(sampler, part, n, sampler.batches(part, n, rng, free)) for part in parts)
        return pd.concat([table for each in held for table in each.tables(intervals, centre)], ignore_index=True)

    free, ground = summary(True), sampler.ground
    if sampler.route is None:
        return free
    # The middle of mended paths lies offshore of an animal that keeps to the shore, so the free one is mended instead.
    table = summary(False)
    points, medians = sampler.route.mend(moments, np.array([ground.points(free, end) for end in ("", "_median")]))
    if as_line:
        points = sampler.route.nudged(moments, points, np.hypot(free["x_sd"], free["y_sd"]).to_numpy())
    lower, upper = (ground.points(table, end) - points for end in ("_lower", "_upper"))
    lower = points + np.minimum(ground.wrapped(lower.real), 0) + 1j * np.minimum(lower.imag, 0)
    upper = points + np.maximum(ground.wrapped(upper.real), 0) + 1j * np.maximum(upper.imag, 0)
    for suffix, each in {"": points, "_median": medians, "_lower": lower, "_upper": upper}.items():
        table = table.assign(**ground.columns(each, suffix))
    return table.assign(**free.loc[:, "state":])


def path_table(ground: Plane, moments: Moments, paths: Paths) -> pd.DataFrame:
    """A row for each path and moment."""
    distance = np.pad(ground.steps(paths.points), ((0, 0), (1, 0)))
    distance[:, moments.opens] = np.nan
    speed = distance * _speed_of_unit_step(ground, moments)
    columns: dict[str, Any] = ground.columns(paths.points.ravel())
    columns |= {"distance": distance.ravel(), "speed": speed.ravel(), "state": _state_column(paths.states.ravel())}
    return pd.DataFrame(columns, copy=False)


def place_columns(ground: Plane, points: Complexes, intervals: Intervals, centre: str = "mean") -> dict[str, Floats]:
    """The centre, spread and limits of points[places, draws]."""
    space = ground.in_space(points)
    mean = ground.from_space(middle := space.mean(axis=-1))
    offsets = ground.offsets(space - middle[..., None], mean[:, None])
    x_sd, y_sd = offsets.real.std(axis=1), offsets.imag.std(axis=1)
    x, y = intervals.summarise(ground.wrapped(points.real - mean.real[:, None])), intervals.summarise(points.imag)
    limits = {name: mean.real + x[name] + 1j * y[name] for name in ("median", "lower", "upper")}
    columns = ground.columns(limits.get(centre, mean)) | {"x_sd": x_sd, "y_sd": y_sd}
    covariance = (offsets.real * offsets.imag).mean(axis=1)
    columns["xy_correlation"] = covariance / np.where(x_sd * y_sd > 0, x_sd * y_sd, np.inf)
    named = {key: value for name, each in limits.items() for key, value in ground.columns(each, f"_{name}").items()}
    return columns | {f"{axis}_{name}": named[f"{axis}_{name}"] for axis in ground.axes for name in limits}


def _overlapping(size: int, width: int) -> Iterator[Integers]:
    """Runs of rows, each led by the row before it, from which its first step starts. Row 0 leads itself."""
    for start in range(0, size, width):
        yield np.maximum(np.arange(start - 1, min(start + width, size)), 0)


class _Held:
    """Many paths, kept small as offsets from the first."""

    def __init__(self, sampler: Sampler, moments: Moments, n: int, batches: Iterator[Paths]) -> None:
        self.ground, self.moments, self.n_states = sampler.ground, moments, sampler.source.n_states
        self.offsets = np.empty((len(moments.time), n), np.complex64)
        self.states = np.empty(self.offsets.shape, np.int8)
        done = 0
        for paths in batches:
            if not done:
                self.origin = paths.points[0].copy()
            offsets, draws = paths.points - self.origin, slice(done, done := done + len(paths.points))
            self.offsets[:, draws] = (self.ground.wrapped(offsets.real) + 1j * offsets.imag).T
            self.states[:, draws] = paths.states.T

    def tables(self, intervals: Intervals, centre: str) -> list[pd.DataFrame]:
        width = max(1, _PIECE // self.offsets.shape[1])
        pieces = [(slice(at, at + width + 1), intervals, centre) for at in range(0, len(self.offsets) - 1, width)]
        return run_jobs(_Held._table, self, pieces, local=True)

    def _table(self, task: tuple[slice, Intervals, str]) -> pd.DataFrame:
        rows, intervals, centre = task
        points, states = self.origin[rows, None] + self.offsets[rows], self.states[rows][1:]
        per_length = _speed_of_unit_step(self.ground, self.moments.take(rows))[1:]
        columns: dict[str, Any] = place_columns(self.ground, points[1:], intervals, centre)
        steps = intervals.summarise(self.ground.steps(points.T).T)
        for quantity, factor in (("distance", np.where(np.isnan(per_length), np.nan, 1)), ("speed", per_length)):
            columns |= {f"{quantity}_{name}".removesuffix("_mean"): factor * each for name, each in steps.items()}
        known = states[:, 0] >= 0
        shares = np.stack([(states == state).mean(axis=1) for state in range(self.n_states)])
        columns["state"] = _state_column(np.where(known, shares.argmax(axis=0), -1))
        columns |= {f"p{state}": np.where(known, share, np.nan) for state, share in enumerate(shares, start=1)}
        return pd.DataFrame(columns)


def _speed_of_unit_step(ground: Plane, moments: Moments) -> Floats:
    """Into each moment, and missing where no step leads to it."""
    seconds = np.diff(moments.time, prepend=0) / 1e6
    return ground.speed_factor / np.where(moments.opens | (seconds == 0), np.nan, seconds)


def _state_column(states: Integers) -> pd.arrays.IntegerArray:
    return pd.arrays.IntegerArray(states.astype(np.int64) + 1, states < 0)
