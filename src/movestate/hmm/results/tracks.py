"""Whole simulated tracks."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.common.errors import DataError
from movestate.formula import covariate_table
from movestate.formula.expressions import lag_of
from movestate.hmm.core.structure import Structure
from movestate.hmm.data.series import Series
from movestate.hmm.results.feedback import simulate_series
from movestate.hmm.spec.model import Specification, stream_columns, stream_name
from movestate.tracks.places.ground import Ground, has_positions
from movestate.tracks.places.surroundings import Sensor, recipes_for, sensors_of
from movestate.tracks.places.walking import walk


@dataclass(frozen=True)
class Stage:
    """What a simulation takes from a table: its `rows`, which may repeat, cut into segments at `bounds`."""

    frame: pd.DataFrame
    frame_bounds: Integers
    rows: Integers
    bounds: Integers
    elapsed: Floats | None = None
    """The time before each row of the frame, where that is not the usual gap."""


def simulated_columns(
    structure: Structure,
    theta: Floats,
    stage: Stage,
    rng: np.random.Generator,
    places: Mapping[str, Any] | None = None,
) -> tuple[dict[str, Any], Integers]:
    """Positions if the model moves, then covariates and streams; and the states, from 0."""
    model = structure.model
    streams = model.modelled_columns()
    sources = list(dict.fromkeys(lag_of(column)[0] for column in model.covariates()))
    with ExitStack() as files:
        walker = Walker.on(stage, sources, rng) if {"step", "angle"} <= model.streams.keys() else None
        if walker and walker.is_placed:
            recipes = recipes_for(stage.frame, sources, places)
            walker.sensors = files.enter_context(sensors_of(stage.frame, recipes, sources))
        elif places:
            raise DataError("`places` needs a model of step and angle, and a table with the positions of its steps.")
        covariates = _first_covariates(model, stage, streams, walker)
        elapsed = None
        if model.time == "continuous":
            usual = np.full(len(stage.rows), structure.chain.scales.usual_gap)
            elapsed = usual if stage.elapsed is None else stage.elapsed[stage.rows]
        like = Series({}, covariates, None, stage.bounds, elapsed=elapsed)
        series, path = simulate_series(structure, theta, like, rng, walker if walker and walker.columns else None)
    columns = walker.track(series.values) if walker else {}
    columns |= {name: values.array for name, values in series.covariates.items() if lag_of(name)[0] not in streams}
    for stream in model.streams:
        written = structure.learnt.families[stream_name(stream)].write(series.values[stream_name(stream)])
        columns |= dict(zip(stream_columns(stream), written, strict=True))
    return columns, path


def _first_covariates(model: Specification, stage: Stage, streams: list[str], walker: "Walker | None") -> pd.DataFrame:
    """The table's own. Those that the simulation will make need only be right at the start of each segment."""
    sensed = walker.columns if walker else []
    unknown = [
        c for c in model.covariates() if lag_of(c)[0] in [*streams, *sensed] and (lag_of(c)[1] or c not in stage.frame)
    ]
    frame = stage.frame.assign(**dict.fromkeys([*unknown, *sensed], 0.0))
    covariates = covariate_table(frame, model.formulas(), stage.frame_bounds).iloc[stage.rows].reset_index(drop=True)
    at_start = walker.sense(stage.bounds[:-1]) if walker and sensed else {}
    throughout = {c: np.repeat(values, np.diff(stage.bounds)) for c, values in at_start.items() if c in covariates}
    return covariates.assign(**dict.fromkeys(unknown, np.nan) | throughout)


class Walker:
    """Starts each segment where the real one starts, facing any way, and follows the simulated steps and turns."""

    def __init__(self, stage: Stage, ground: Ground, unit: float | None, read: list[str], starts: Floats) -> None:
        self.stage, self.ground, self.read, self.starts = stage, ground, read, starts
        self.is_placed, self.unit = unit is not None, unit or 1.0
        self.sensors: list[Sensor] = []
        self._segment_of_row = np.repeat(np.arange(starts.shape[1]), np.diff(stage.bounds))
        self._now = starts.copy()

    @classmethod
    def on(cls, stage: Stage, read: list[str], rng: np.random.Generator) -> Self | None:
        """With no positions in the table, a walk from 0,0; or none, if the model `read`s an x or y that is no place."""
        starts = np.zeros((3, len(stage.bounds) - 1))
        starts[2] = rng.uniform(-np.pi, np.pi, starts.shape[1])
        if (unit := step_unit(stage.frame)) is None:
            return None if {"x", "y"} & set(read) else cls(stage, Ground(is_globe=False), None, read, starts)
        ground = Ground.of(stage.frame)
        starts[:2] = ground.positions(stage.frame[ground.axes].bfill().ffill())[:, stage.rows[stage.bounds[:-1]]]
        return cls(stage, ground, unit, read, starts)

    @cached_property
    def columns(self) -> list[str]:
        """The model's covariates that change with the animal's place."""
        return [column for column in self.sense(self.stage.bounds[:1]) if column in self.read]

    def sense(self, rows: Integers) -> dict[str, Any]:
        now = self._now[:, self._segment_of_row[rows]]
        found = dict(zip(self.ground.axes, now[:2], strict=True))
        for sensor in self.sensors:
            found |= sensor(self.stage.rows[rows], now[:2], now[2])
        return found

    def advance(self, rows: Integers, values: dict[str, Floats]) -> None:
        segments = self._segment_of_row[rows]
        self._now[:, segments] = self._ends(self._now[:, segments], values, np.arange(len(rows) + 1))

    def track(self, values: dict[str, Floats]) -> dict[str, Any]:
        places = np.roll(self._ends(self.starts, values, self.stage.bounds)[:2], 1, axis=1)
        places[:, self.stage.bounds[:-1]] = self.starts[:2]
        return dict(zip(self.ground.axes, places, strict=True))

    def _ends(self, starts: Floats, values: dict[str, Floats], bounds: Integers) -> Floats:
        steps, turns = self.unit * values["step"], np.asarray(values["angle"], float)
        return walk(np.ascontiguousarray(starts), steps, turns, bounds.astype(np.int64), self.ground.is_globe)


def step_unit(frame: pd.DataFrame) -> float | None:
    """How far a step of 1 goes, since users rescale them; or None if the table has no positions behind its steps."""
    if not has_positions(frame):
        return None
    ground = Ground.of(frame)
    points = ground.positions(frame[:10_000])
    if np.isnan(points).all():
        return None
    if "step" not in frame:
        return 1.0
    steps = frame["step"].to_numpy(float, na_value=np.nan)[: points.shape[1] - 1]
    distances = ground.between(points[:, :-1], points[:, 1:])[0]
    usable = (steps > 0) & (distances > 0)
    if not usable.any():
        return 1.0
    low, unit, high = np.quantile(distances[usable] / steps[usable], [0.25, 0.5, 0.75])
    # Steps that were scaled to the interval are up to a fifth off.
    power = 10 ** np.round(np.log10(unit))
    return None if high > 1.5 * low else float(power if abs(unit / power - 1) < 0.21 else unit)
