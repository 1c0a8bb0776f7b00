"""The posterior in other programs' formats."""

import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.common.errors import DataError
from movestate.walk.switching.parameters import Variable
from movestate.walk.switching.paths import coordinates
from movestate.walk.switching.problem import Draws
from movestate.walk.switching.setting import Setting

PATH_POSITIONS = 1_750_000  # 17 bytes each


def tree(setting: Setting, variables: dict[str, Variable], draws: Draws, chosen: Integers) -> Any:
    """An xarray tree in ArviZ's layout, with the paths of the `chosen` draws of each chain."""
    import xarray as xr

    chains, length = draws.values.shape[:2]
    labels = {axis: names for variable in variables.values() for axis, names in variable.labels.items()}
    labels["id"] = [str(name) for name in labels["id"]]
    posterior = xr.Dataset(
        {name: (["chain", "draw", *variable.labels], variable.draws) for name, variable in variables.items()},
        {"chain": np.arange(chains), "draw": np.arange(length), **labels},
        {"inference_library": "movestate", "interval_seconds": setting.grid.interval.total_seconds()},
    )
    guide, keys = setting.guide, setting.grid.keys()
    columns = coordinates(setting, guide.surface.place(guide.points, draws.paths[:, chosen]))
    columns["state"] = np.where(setting.grid.place_in_segment < 2, np.int8(0), draws.states[:, chosen] + 1)
    paths = xr.Dataset(
        {name: (["chain", "draw", "node"], values) for name, values in columns.items()},
        {
            "chain": np.arange(chains),
            "draw": chosen,
            "id": ("node", keys["id"].to_numpy(str)),
            "segment": ("node", keys["segment"].to_numpy()),
            "time": ("node", keys["time"].dt.tz_localize(None).to_numpy("datetime64[ns]")),
        },
    )
    return xr.DataTree.from_dict({"posterior": posterior, "paths": paths})


def as_arviz(data: Any) -> Any:
    """ArviZ works on the tree itself from version 1, and on its own container before that."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        import arviz

    return arviz.from_datatree(data) if arviz.__version__.startswith("0.") else data


def geojson(track: pd.DataFrame, path: str | Path | None) -> dict[str, Any]:
    if "lon" not in track:
        raise DataError("GeoJSON holds longitude and latitude, but this track is planar. Read it with `crs=`.")
    records = json.loads(track.to_json(orient="records", date_format="iso", double_precision=7))
    positions = track[["lon", "lat"]].to_numpy().round(7)
    features = [
        _feature("MultiLineString", _cut_at_dateline(positions[rows]), records[rows[0]], ["id", "segment"])
        for rows in track.groupby(["id", "segment"], observed=True).indices.values()
        if len(rows) > 1
    ]
    features += [_feature("Point", [row["lon"], row["lat"]], row, list(row)) for row in records]
    collection = {"type": "FeatureCollection", "features": features}
    if path is not None:
        Path(path).write_text(json.dumps(collection), encoding="utf-8")
    return collection


def _feature(kind: str, positions: list[Any], record: dict[str, Any], names: list[str]) -> dict[str, Any]:
    geometry = {"type": kind, "coordinates": positions}
    return {"type": "Feature", "geometry": geometry, "properties": {name: record[name] for name in names}}


def _cut_at_dateline(positions: Floats) -> list[list[list[float]]]:
    """A line that crossed 180° whole would be drawn the long way round the map."""
    lines = [[positions[0].tolist()]]
    for (lon, lat), (next_lon, next_lat) in zip(positions.tolist(), positions[1:].tolist(), strict=False):
        if abs(next_lon - lon) > 180:
            edge = 180.0 if lon > 0 else -180.0
            crossing = lat + (next_lat - lat) * (edge - lon) / (next_lon + 2 * edge - lon or 1)
            lines[-1].append([edge, crossing])
            lines.append([[-edge, crossing]])
        lines[-1].append([next_lon, next_lat])
    return lines
