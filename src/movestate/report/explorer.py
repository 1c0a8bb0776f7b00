"""The data behind the report's map and time line, packed as binary arrays."""

from base64 import b64encode
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.plot.labels import shorten
from movestate.plot.land import land_around
from movestate.plot.maps import step_states
from movestate.plot.sources import around, central_meridian, coordinates_of, floats, in_order, is_skewed
from movestate.plot.style import STATE_COLOURS
from movestate.plot.timelines import clock_of, time_label

TILE_SERVER = "https://server.arcgisonline.com"
# These keep the page under 15 MB. A walk's rows take more bytes, and have layers beside them.
_MOST_ROWS, _MOST_WALK_ROWS, MOST_LAYER_POINTS = 200_000, 80_000, 60_000
_MOST_ANIMALS = 60_000
_NO_STEP = 255
_PROBABILITY_STEPS = 60_000
_SDS_TO_HOLD_95 = np.sqrt(-2 * np.log(0.05))

Arrays = dict[str, Any]


@dataclass
class Rows:
    """A decoded table or a walk's track, and what the time line shows of it."""

    table: pd.DataFrame
    values: Floats
    value_label: str
    levels: list[Any] | None = None
    """The categories that the values number."""
    layers: dict[str, pd.DataFrame] = field(default_factory=dict)
    """A walk's draws, fixes, outliers and receivers."""
    map_unit: str = "map units"
    whose: str = "animal"
    momentary: bool = False
    """Whether a state is that of a moment, and not of a step."""


def explorer(source: Rows, labels: list[str]) -> dict[str, Any]:
    table, begins = in_order(source.table.assign(row=clock_of(source.table), _value=source.values))
    axes, is_walk = coordinates_of(table), bool(source.layers)
    ids = pd.factorize(table["id"], use_na_sentinel=False) if "id" in table else (np.zeros(len(table), int), [""])
    # A line joins the fixes either side of a missed one, but never two segments.
    usable = table[axes[0]].notna().to_numpy() if axes else np.ones(len(table), dtype=bool)
    candidates = np.flatnonzero(usable & (ids[0] < _MOST_ANIMALS))
    every = -(-len(candidates) // (_MOST_WALK_ROWS if is_walk else _MOST_ROWS))
    # However short its track, each animal keeps a row.
    kept = candidates[(np.arange(len(candidates)) % every == 0) | (np.diff(ids[0][candidates], prepend=-1) != 0)]
    rows, (present, animal) = table.iloc[kept], np.unique(ids[0][kept], return_inverse=True)
    names = [str(ids[1][k]) for k in present]
    steps = step_states(rows, np.diff(np.cumsum(begins)[kept], prepend=-1) != 0, walk=is_walk)
    # A line across missed fixes is not one step, so it takes no state's colour.
    steps[(np.diff(kept, append=0) > 1) & ~np.isnan(steps) & (every == 1)] = 0
    clock = clock_of(rows)
    start = float(_times(clock).min())
    arrays = {
        "time": (_times(clock) - start).astype("<f8"),
        "value": floats(rows["_value"]).astype("<f4"),
        "state": np.nan_to_num(floats(rows["state"])).astype("u1"),
        "step": np.nan_to_num(steps, nan=_NO_STEP).astype("u1"),
        "animal": animal.astype("<u2"),
    }
    arrays |= _probabilities(rows, arrays["state"], len(labels)) | (_uncertainty(rows) if is_walk else {})
    bounds, chart = np.searchsorted(animal, np.arange(len(names) + 1)).tolist(), None
    if axes:
        plane = _Plane(rows, axes)
        arrays |= plane.offsets(*(rows[axis] for axis in axes))
        layers = {name: plane.layer(layer, names, start) for name, layer in source.layers.items() if len(layer)}
        chart = plane.description(source.map_unit) | {"layers": layers, "momentary": source.momentary}
    return {
        "ids": names,
        "animals": [{"name": shorten(name, 60), "span": bounds[k : k + 2]} for k, name in enumerate(names)],
        "whose": source.whose,
        "states": [{"label": label, "colour": colour} for label, colour in zip(labels, STATE_COLOURS, strict=False)],
        "dated": clock.dtype.kind == "M",
        "start": start,
        "timeLabel": time_label(clock),
        "valueLabel": source.value_label,
        "levels": [shorten(level, 8) for level in source.levels] if source.levels else None,
        "logValues": not source.levels and is_skewed(source.values),
        "noStep": _NO_STEP,
        "probabilitySteps": _PROBABILITY_STEPS,
        "thinning": f"To keep this page small, one row in {every} is drawn. " * (every > 1)
        + f"Only the first {_MOST_ANIMALS:,} animals are drawn." * (len(ids[1]) > _MOST_ANIMALS),
        "map": chart,
        "rows": _packed(arrays),
    }


class _Plane:
    """Positions as offsets from the middle, so that single precision still holds centimetres."""

    def __init__(self, rows: pd.DataFrame, axes: tuple[str, str]) -> None:
        self.axes, self.geographic = axes, axes[0] == "lon"
        x, y = (floats(rows[axis]) for axis in axes)
        self.origin = [central_meridian(x) if self.geographic else float(x.mean()), float(y.mean())]
        x = around(self.origin[0], x) if self.geographic else x
        self.extent = x.min(), y.min(), x.max(), y.max()

    def offsets(self, x: Any, y: Any, wrap: bool = True) -> Arrays:
        x = around(self.origin[0], x) if self.geographic and wrap else floats(x)
        return {"x": (x - self.origin[0]).astype("<f4"), "y": (floats(y) - self.origin[1]).astype("<f4")}

    def description(self, unit: str) -> dict[str, Any]:
        found = {"origin": self.origin, "geographic": self.geographic, "unit": unit, "land": None}
        if self.geographic:
            lon, lat, begins = land_around(*self.extent)
            land = _packed(self.offsets(lon, lat, wrap=False) | {"begins": begins.astype("u1")})
            found |= {"unit": "km", "land": land, "tileServer": TILE_SERVER}
        return found

    def layer(self, points: pd.DataFrame, names: list[str], start: float) -> dict[str, Any]:
        """Points with no `id`, such as receivers, belong to every animal."""
        points = points[:: -(-len(points) // MOST_LAYER_POINTS)]
        arrays = self.offsets(*(points[axis] for axis in self.axes))
        if "id" in points and "time" in points:
            arrays["animal"] = pd.Index(names).get_indexer(points["id"].astype(str)).astype("<u2")
            arrays["time"] = (_times(points["time"]) - start).astype("<f4")
        if "draw" in points:
            arrays["begins"] = (~points.duplicated(["draw", "id", "segment"])).to_numpy("u1")
        return _packed(arrays)


def _times(clock: pd.Series) -> Floats:
    return clock.to_numpy("datetime64[ms]").astype(float) if clock.dtype.kind == "M" else floats(clock)


def _probabilities(rows: pd.DataFrame, states: Any, n_states: int) -> Arrays:
    """Of each row's own state."""
    arrays = {}
    for name, suffix in {"p": "", "lower": "_lower", "upper": "_upper"}.items():
        if f"p1{suffix}" in rows:
            each = np.array([floats(rows[f"p{state + 1}{suffix}"]) for state in range(n_states)])
            own = np.nan_to_num(each[states.astype(int) - 1, np.arange(len(rows))])
            arrays[name] = np.round(own * _PROBABILITY_STEPS).astype("<u2")
    return arrays


def _uncertainty(track: pd.DataFrame) -> Arrays:
    """The limits of the speed, and the half-axes and direction of the ellipse that holds 95% of the position."""
    x, y, correlation = (np.nan_to_num(floats(track[name])) for name in ("x_sd", "y_sd", "xy_correlation"))
    mean, stretch = (x**2 + y**2) / 2, (x**2 - y**2) / 2 + 1j * correlation * x * y
    major, minor = _SDS_TO_HOLD_95 * np.sqrt(np.maximum([mean + np.abs(stretch), mean - np.abs(stretch)], 0))
    arrays = {"major": major, "minor": minor, "turn": np.angle(stretch) / 2}
    arrays |= {"valueLower": floats(track["speed_lower"]), "valueUpper": floats(track["speed_upper"])}
    return {name: values.astype("<f4") for name, values in arrays.items()}


def _packed(arrays: Arrays) -> dict[str, Any]:
    return {name: [array.dtype.name, b64encode(array.tobytes()).decode()] for name, array in arrays.items()}
