"""Tables with a geometry: shapefiles, GeoPackages, Parquet and GeoParquet."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from movestate.common.errors import DataError
from movestate.common.extras import require
from movestate.common.limits import MAX_BYTES, MAX_ROWS, check_limit
from movestate.io.formats.parts import Part, Request

NO_POINTS = "The geometry must be points, one for each fix."


def read_layers(path: Path, request: Request) -> list[Part]:
    """The layers of points in a shapefile or GeoPackage, or else its plain tables."""
    pyogrio = require("pyogrio", "gis", "Reading a shapefile or a GeoPackage")
    points, tables = [], []
    try:
        for name, kind in pyogrio.list_layers(path):
            if kind is not None and "Point" not in kind and kind != "Unknown":
                continue
            check_limit(pyogrio.read_info(path, name)["features"], MAX_ROWS, "Rows", "Split or thin the file.")
            meta, _, shapes, fields = pyogrio.raw.read(path, name, encoding=request.encoding, datetime_as_string=True)
            frame = pd.DataFrame(dict(zip(meta["fields"], fields, strict=True)))
            if shapes is None:
                tables.append(Part(frame, name))
            elif (axes := _from_wkb(shapes)) is not None:
                points.append(Part(frame.assign(**axes), name, meta["crs"]))
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, UnicodeError) as error:
        raise DataError(f"It cannot be read as a layer of points: {error}") from error
    if not (points or tables):
        raise DataError(NO_POINTS)
    return points or tables


def read_parquet(path: Path, request: Request) -> list[Part]:
    from pyarrow.parquet import ParquetFile

    with path.open("rb") as stream:
        file = ParquetFile(stream)
        check_limit(file.metadata.num_rows, MAX_ROWS, "Rows", "Split or thin the file.")
        size = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
        check_limit(size, MAX_BYTES, "Bytes when unpacked", "Split the file, or drop unused columns.")
        table = file.read()
    try:
        return [_geo_part(table) if b"geo" in (table.schema.metadata or {}) else Part(table.to_pandas())]
    except DataError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise DataError(f"The description of its columns is damaged: {error}.") from error


def _geo_part(table: Any) -> Part:
    geo = json.loads(table.schema.metadata[b"geo"])
    name = geo["primary_column"]
    about, shapes = geo["columns"][name], table[name]
    axes = _from_wkb(shapes.to_numpy()) if about["encoding"] == "WKB" else None
    if about["encoding"] == "point":
        axes = {f"geometry_{axis}": values.to_numpy() for axis, values in zip("xy", shapes.flatten(), strict=False)}
    if axes is None:
        raise DataError(NO_POINTS)
    # By the specification, a system that is not mentioned is WGS84, and one that is null is unknown.
    return Part(table.to_pandas().drop(columns=name).assign(**axes), crs=about.get("crs", "OGC:CRS84"))


def axes_of_points(shapes: Any) -> dict[str, Any] | None:
    """The coordinates of Shapely geometries, or None unless each is one point or empty."""
    import shapely

    if (shapely.get_num_coordinates(shapes) > 1).any():
        return None
    bounds = shapely.bounds(shapes).reshape(-1, 4)
    return {"geometry_x": bounds[:, 0], "geometry_y": bounds[:, 1]}


def _from_wkb(shapes: Any) -> dict[str, Any] | None:
    import shapely

    return axes_of_points(shapely.from_wkb(shapes, on_invalid="ignore"))
