"""GeoJSON: a point for each fix, or lines with a time for each vertex."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from movestate.common.errors import DataError
from movestate.common.limits import MAX_MARKUP_BYTES, check_limit
from movestate.io.formats.parts import Part, Request, decoded, grid_of

_TIMES = ("coordTimes", "times", "timestamps", "datetimes", "time")


def read_geojson(path: Path, request: Request) -> list[Part]:
    check_limit(path.stat().st_size, MAX_MARKUP_BYTES, "Bytes of JSON", "Split the file, or save it as CSV.")
    text = decoded(path.read_bytes(), request.encoding)
    try:
        document = json.loads(text)
        features = document["features"] if document["type"] == "FeatureCollection" else [document]
        crs = (document.get("crs") or {}).get("properties", {}).get("name", "EPSG:4326")
        grids = [grid_of(row for each in enumerate(features, 1) for row in read(*each)) for read in (_point, _line)]
    except DataError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise DataError(f"This is not readable GeoJSON ({type(error).__name__}: {error}).") from error
    placed = [grid for grid in grids if "geometry_x" in grid.header]
    if not placed:
        raise DataError("It holds no points, and no lines with a time for each vertex.")
    return [Part(max(placed, key=lambda grid: len(grid.columns[0])), crs=crs)]


def _point(number: int, feature: Any) -> Iterator[dict[str, str | None]]:
    geometry = feature["geometry"] or {"type": "Point", "coordinates": []}
    if geometry["type"] == "Point":
        yield _cells(feature.get("properties")) | _place(geometry["coordinates"])


def _line(number: int, feature: Any) -> Iterator[dict[str, str | None]]:
    geometry, properties = feature["geometry"] or {"type": None}, feature.get("properties") or {}
    listed = properties | (properties.get("coordinateProperties") or {})
    times = next((listed[name] for name in _TIMES if isinstance(listed.get(name), list)), None)
    if times and geometry["type"] in ("LineString", "MultiLineString", "MultiPoint"):
        places = geometry["coordinates"]
        if geometry["type"] == "MultiLineString":
            places = [place for line in places for place in line]
            times = [time for line in times for time in line] if isinstance(times[0], list) else times
        shared = {"track": str(properties.get("name", feature.get("id", number)))} | _cells(properties)
        for time, place in zip(times, places, strict=True):
            yield shared | _cells({"time": time}) | _place(place)


def _cells(properties: Any) -> dict[str, str | None]:
    plain = {name: value for name, value in (properties or {}).items() if not isinstance(value, list | dict)}
    return {name: None if value is None else str(value) for name, value in plain.items()}


def _place(coordinates: Any) -> dict[str, str | None]:
    return _cells(dict(zip(("geometry_x", "geometry_y"), coordinates, strict=False)))
