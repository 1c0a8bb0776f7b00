"""A track as GeoJSON."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from movestate.common.arrays import Floats
from movestate.common.errors import DataError
from movestate.common.files import whole_file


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
        with whole_file(path) as draft:
            draft.write_text(json.dumps(collection), encoding="utf-8")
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
