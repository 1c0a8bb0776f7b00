"""The data behind the report's zoomable map and timeline, packed as binary arrays."""

from base64 import b64encode
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.plot.labels import Units, label, shorten
from movestate.plot.maps import KM_PER_DEGREE, step_states
from movestate.plot.sources import around, central_meridian, coordinates_of, floats, in_order, is_skewed
from movestate.plot.style import STATE_COLOURS
from movestate.plot.timelines import clock_of, time_label

# These keep the page under 15 MB.
_MOST_ROWS = 200_000
MOST_LAYER_POINTS = 150_000
_MOST_ANIMALS = 2000
_NO_STEP = 255
_PROBABILITY_STEPS = 60_000


def explorer(
    table: pd.DataFrame,
    values: Floats,
    value_label: str,
    n_states: int,
    *,
    layers: dict[str, pd.DataFrame] | None = None,
    units: Units = None,
) -> dict[str, Any]:
    """`table` is decoded, or is a walk's track if there are `layers`. `values` go on the timeline, one for each row."""
    table, begins = in_order(table.assign(row=clock_of(table), _value=values))
    animal, names = pd.factorize(table["id"].astype(str)) if "id" in table else (np.zeros(len(table), int), [""])
    axes = coordinates_of(table)
    # A line joins the fixes either side of a missed one, but never two segments.
    usable = table[axes[0]].notna().to_numpy() if axes else np.ones(len(table), dtype=bool)
    candidates = np.flatnonzero(usable & (animal < _MOST_ANIMALS))
    every = -(-len(candidates) // _MOST_ROWS)
    kept = candidates[::every]
    rows, animal = table.iloc[kept], animal[kept]
    begins = np.diff(np.cumsum(begins)[kept], prepend=-1) != 0
    steps = step_states(rows, begins, walk=layers is not None)
    # A line across missed fixes is not one step, so it takes no state's colour.
    steps[(np.diff(kept, append=0) > 1) & ~np.isnan(steps) & (every == 1)] = 0
    clock = clock_of(rows)
    dated = clock.dtype.kind == "M"
    arrays = {
        "time": (clock.to_numpy("datetime64[ms]").astype(np.int64) if dated else floats(clock)).astype("<f8"),
        "value": floats(rows["_value"]).astype("<f4"),
        "state": np.nan_to_num(floats(rows["state"])).astype("u1"),
        "step": np.nan_to_num(steps, nan=_NO_STEP).astype("u1"),
        "animal": animal.astype("<u2"),
    }
    for name, suffix in {"p": "", "lower": "_lower", "upper": "_upper"}.items():
        if f"p1{suffix}" in rows:
            each = np.array([floats(rows[f"p{state + 1}{suffix}"]) for state in range(n_states)])
            own = np.nan_to_num(each[arrays["state"].astype(int) - 1, np.arange(len(rows))])
            arrays[name] = np.round(own * _PROBABILITY_STEPS).astype("<u2")
    shown = [
        {"name": shorten(names[k], 60), "index": k, "span": np.searchsorted(animal, [k, k + 1]).tolist()}
        for k in np.unique(animal).tolist()
    ]
    data = {
        "animals": shown,
        "colours": STATE_COLOURS[:n_states],
        "dated": dated,
        "timeLabel": time_label(clock),
        "valueLabel": value_label,
        "logValues": is_skewed(values),
        "noStep": _NO_STEP,
        "probabilitySteps": _PROBABILITY_STEPS,
        "map": None,
        "thinning": f"To keep this page small, one row in {every} is shown. " * (every > 1)
        + f"Only the first {_MOST_ANIMALS:,} animals are shown." * (len(names) > _MOST_ANIMALS),
    }
    if axes:
        across, up = axes
        origin = central_meridian(rows[across]) if across == "lon" else rows[across].mean(), rows[up].mean()

        def offsets(points: pd.DataFrame) -> dict[str, Floats]:
            """From the middle, so that single precision still holds centimetres."""
            x = around(origin[0], points[across]) if across == "lon" else floats(points[across])
            return {"x": (x - origin[0]).astype("<f4"), "y": (floats(points[up]) - origin[1]).astype("<f4")}

        arrays |= offsets(rows)
        data["map"] = {
            "origin": list(map(float, origin)),
            "kmPerDegree": KM_PER_DEGREE if across == "lon" else None,
            "labels": [label(axis, rows, units) for axis in axes],
            "layers": {name: _layer(layer, names, offsets) for name, layer in (layers or {}).items() if len(layer)},
        }
    return data | {"rows": _packed(arrays)}


def _layer(points: pd.DataFrame, names: Any, offsets: Any) -> dict[str, Any]:
    """Points with no `id`, such as receivers, belong to every animal."""
    points = points[:: -(-len(points) // MOST_LAYER_POINTS)]
    arrays = offsets(points)
    if "id" in points:
        arrays["animal"] = pd.Index(names).get_indexer(points["id"].astype(str)).astype("<u2")
    if "draw" in points:
        arrays["begins"] = (~points.duplicated(["draw", "id", "segment"])).to_numpy("u1")
    return _packed(arrays)


def _packed(arrays: dict[str, Floats]) -> dict[str, Any]:
    return {name: [array.dtype.name, b64encode(array.tobytes()).decode()] for name, array in arrays.items()}
