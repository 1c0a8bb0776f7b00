"""Tables as files: CSV that is safe to open in a spreadsheet, Parquet and GeoPackage."""

import json
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from movestate.common.errors import DataError
from movestate.common.extras import require
from movestate.common.files import whole_file
from movestate.common.jobs import iterate_jobs

# What a spreadsheet would run as a formula. A plain negative number is harmless.
_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
_NEGATIVE = r"^-\d+(\.\d+)?$"
_ROWS_AT_ONCE = 10_000


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write any result's `frame`, without its index, in the format that the suffix of `path` names.

    - `.csv`: as `write_csv` does.
    - `.parquet`: with the columns' types. A table with `lon` and `lat` is also GeoParquet.
    - `.gpkg`: a GeoPackage with a point for each row, from `lon` and `lat`, or from `x` and `y` with no system named.

    >>> ms.write_table(pd.DataFrame({"id": "A1", "lon": [11.9], "lat": 47.2, "state": 2}), "states.parquet")
    >>> ms.read_tracks("states.parquet")[["lon", "state"]]
        lon  state
    0  11.9      2
    """
    suffix = Path(path).suffix.lower()
    if suffix == ".csv":
        return write_csv(frame, path)
    if suffix not in (".parquet", ".gpkg"):
        raise DataError(f"{path} must end in .csv, .parquet or .gpkg.")
    frame = frame.rename(columns=str).reset_index(drop=True)
    with whole_file(path) as draft:
        (_write_parquet if suffix == ".parquet" else _write_geopackage)(frame, draft)


def _write_parquet(frame: pd.DataFrame, path: Path) -> None:
    from pyarrow.parquet import write_table

    if "lon" not in frame or "lat" not in frame or "geometry" in frame:
        return write_table(pa.Table.from_pandas(frame), path)  # type: ignore[no-any-return]
    import shapely

    table = pa.Table.from_pandas(frame.assign(geometry=shapely.to_wkb(_points(frame, ["lon", "lat"]))))
    about = {"geometry": {"encoding": "WKB", "geometry_types": ["Point"]}}
    geo = json.dumps({"version": "1.1.0", "primary_column": "geometry", "columns": about})
    write_table(table.replace_schema_metadata(table.schema.metadata | {b"geo": geo}), path)


def _write_geopackage(frame: pd.DataFrame, path: Path) -> None:
    geopandas = require("geopandas", "gis", "Writing a GeoPackage")
    axes = next((pair for pair in (["lon", "lat"], ["x", "y"]) if set(pair) <= set(frame)), None)
    # A GeoPackage tells no capitals in its columns' names, keeps two for itself, and has no type for durations.
    names: dict[str, str] = {"fid": "", "geom": "", "geometry": ""}
    for name in frame:
        while name.lower() in names:
            name += "_again"
        names[name.lower()] = name
    hours = {name: column / pd.Timedelta(hours=1) for name, column in frame.select_dtypes("timedelta").items()}
    fields = frame.assign(**hours).set_axis(list(names.values())[3:], axis=1)
    if axes:
        fields = geopandas.GeoDataFrame(fields, geometry=_points(frame, axes), crs=4326 if "lon" in axes else None)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        require("pyogrio", "gis", "Writing a GeoPackage").write_dataframe(fields, path, layer=path.stem)


def _points(frame: pd.DataFrame, axes: list[str]) -> Any:
    import shapely

    places = frame[axes].to_numpy(float, na_value=np.nan)
    return np.where(np.isnan(places).any(axis=1), None, shapely.points(places))


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a table without its index. Times are ISO 8601 in UTC, and text that starts like a formula gets a `'`.

    >>> write_csv(pd.DataFrame({"id": ["=A1"]}), "animals.csv")
    >>> pd.read_csv("animals.csv")["id"].tolist()
    ["'=A1"]
    """
    names = _defused(pa.array([str(name) for name in frame.columns], pa.string())).to_pylist()
    table = pa.table([_cells(column) for _, column in frame.items()], names=names)
    starts = range(0, max(len(table), 1), _ROWS_AT_ONCE)
    with whole_file(path) as draft, draft.open("wb") as file:
        file.writelines(iterate_jobs(_lines, table, starts, local=True))


def _lines(table: pa.Table, start: int) -> pa.Buffer:
    text = pa.BufferOutputStream()
    pyarrow.csv.write_csv(table.slice(start, _ROWS_AT_ONCE), text, pyarrow.csv.WriteOptions(include_header=not start))
    return text.getvalue()


def _cells(column: pd.Series) -> pa.Array:
    column = column.infer_objects()
    if pd.api.types.is_datetime64_any_dtype(column):
        times = column.to_numpy("datetime64[us]")
        known = times[~np.isnat(times)]
        unit = next(unit for unit in ("s", "ms", "us") if (known.astype(f"datetime64[{unit}]") == known).all())
        text = pa.array(times.astype(f"datetime64[{unit}]"), from_pandas=True).cast(pa.string())
        return pc.binary_join_element_wise(pc.replace_substring(text, " ", "T"), "Z", "")
    if pd.api.types.is_numeric_dtype(column):
        return pa.array(column, from_pandas=True)
    return _defused(pa.array(column.astype("string[pyarrow]")).cast(pa.string()))


def _defused(text: pa.Array) -> pa.Array:
    is_formula = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NEGATIVE))
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)
