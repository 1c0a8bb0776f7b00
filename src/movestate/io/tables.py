"""Any file, files or data frame as a clean table."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from movestate.common.account import Account
from movestate.common.errors import DataError
from movestate.common.limits import MAX_ROWS, check_limit
from movestate.common.wording import counted, listed
from movestate.io.cells import NO_NUMBER, as_numbers, as_text, is_text, looks_plain, tidy, type_columns
from movestate.io.files import open_tables
from movestate.io.formats.layers import NO_POINTS, axes_of_points
from movestate.io.formats.parts import Grid, Request
from movestate.io.names import NAMES, column_for, columns_for, columns_named, name_key


@dataclass(eq=False)
class Sheet:
    """One clean table. `animal` is what its title or file name calls it; `crs` is that of its geometry."""

    table: pd.DataFrame
    name: str
    animal: str
    crs: Any = None
    is_one_of_many: bool = False
    """Whether it came with others in a workbook, an archive or a folder."""
    names_the_animal: bool = False
    """Whether `animal` was used, for want of a column."""


def read_table(source: Any, *, decimal: str | None = None, encoding: str | None = None) -> pd.DataFrame:
    """Read a file, a list of files or a data frame (pandas, Polars, GeoPandas) as one pandas table.

    Column names and row order are kept, and columns that name an animal stay text. Several files with no such
    column get an `id` from their names. In a table with no animal or time column a blank row is a missing
    observation, since dropping it would shift the series. `decimal` and `encoding` are as for `read_tracks`.

    >>> pd.DataFrame({"id": ["007"], "n": [1.5]}).to_csv("counts.csv", sep=";", decimal=",", index=False)
    >>> ms.read_table("counts.csv")
        id    n
    0  007  1.5
    """
    account = Account()
    sheets = read_sheets(source, account, {"decimal": decimal, "encoding": encoding})
    check_alike(sheets)
    tables = [
        sheet.table.assign(id=sheet.animal) if len(sheets) > 1 and not column_for(sheet.table, "id") else sheet.table
        for sheet in sheets
    ]
    account.tell()
    return pd.concat(tables, ignore_index=True)


def read_sheets(source: Any, account: Account, options: Mapping[str, Any] = {}) -> list[Sheet]:
    decimal, id = options.get("decimal"), options.get("id")

    def labels(header: Collection[str]) -> list[str]:
        return [
            *columns_for(header, "id"),
            *columns_named(header, [id] if id else []),
            *columns_for(header, "argos_class"),
        ]

    sheets = []
    for number, item in enumerate(source if isinstance(source, list | tuple) else [source], 1):
        if not isinstance(item, str | os.PathLike):
            sheets.append(_from_frame(item, str(number)))
            continue
        parts = open_tables(
            Path(item).expanduser(), Request(list if decimal == "," else labels, options.get("encoding"))
        )
        for part in parts:
            if isinstance(grid := part.content, Grid):
                table = _with_points(_from_grid(grid, labels(_distinct(grid.header)), decimal, account))
                sheet = Sheet(table, part.name, _titled_animal(grid.titles) or part.name)
            else:
                sheet = _from_frame(part.content, part.name)
            sheets.append(replace(sheet, crs=part.crs, is_one_of_many=len(parts) > 1))
            account.cautions += [part.caution] if part.caution else []
    account.rows_read = sum(len(sheet.table) for sheet in sheets)
    check_limit(account.rows_read, MAX_ROWS, "Rows", "Split or thin the data.")
    if not account.rows_read:
        raise DataError("There are no rows of data.")
    if empty := [sheet.name for sheet in sheets if not len(sheet.table)]:
        account.cautions.append(f"There are no rows in {listed(empty)}.")
    return [sheet for sheet in sheets if len(sheet.table)]


def check_alike(sheets: list[Sheet]) -> None:
    """The tables of a workbook, archive or folder are stacked only if they are of one kind."""
    first, *others = [sheet for sheet in sheets if sheet.is_one_of_many] or sheets[:1]
    for other in others:
        if 2 * len(set(first.table) & set(other.table)) <= len({*first.table, *other.table}):
            raise DataError(f"{first.name!r} and {other.name!r} are different tables. Save the one you need alone.")


def _from_frame(frame: Any, name: str) -> Sheet:
    if isinstance(frame, pd.Series | Mapping):
        frame = pd.DataFrame(frame)
    elif hasattr(frame, "to_point_gdf"):
        frame = _from_trajectories(frame)
    elif hasattr(frame, "to_pandas"):
        frame = frame.to_pandas()
    if not isinstance(frame, pd.DataFrame):
        raise DataError(f"Expected a path, a list of paths or a data frame, not {type(frame).__name__}.")
    crs = None
    if hasattr(frame, "to_crs") and frame.active_geometry_name:
        points, crs = frame.geometry, frame.crs
        if (axes := axes_of_points(points.to_numpy())) is None:
            raise DataError(NO_POINTS)
        frame = pd.DataFrame(frame.drop(columns=points.name)).assign(**axes)
    if isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is None and not column_for(frame, "time"):
        frame = frame.rename_axis("time")
    keys = [key for key in frame.index.names if key is not None and key not in frame.columns]
    frame = (frame.reset_index(keys) if keys else frame).reset_index(drop=True)
    return Sheet(frame.set_axis(_distinct([str(column) for column in frame.columns]), axis=1), name, name, crs)


def _from_trajectories(trajectories: Any) -> Any:
    """The points of a MovingPandas trajectory or collection, whose index is the time in the zone that it came in."""
    points, animal = trajectories.to_point_gdf(return_orig_tz=True), trajectories.get_traj_id_col()
    return points.rename(columns={animal: "animal_id"} if "animal_id" not in points else {}).rename_axis("timestamp")


def _from_grid(grid: Grid, labels: Collection[str], decimal: str | None, account: Account) -> pd.DataFrame:
    columns = {}
    tidied = [column if looks_plain(column) else tidy(column) for column in grid.columns]
    for name, heading, column in zip(_distinct(grid.header), grid.header, tidied, strict=True):
        if heading.strip() or column.null_count < len(column):
            columns[name] = column
    table = _without_asides(pa.table(columns), account)
    table = _without_blank_rows(table, bool(labels or column_for(columns, "time")), account)
    return type_columns(dict(zip(columns, table.columns, strict=True)), labels, grid.separator, decimal, account)


def _with_points(table: pd.DataFrame) -> pd.DataFrame:
    """Coordinates from points written as text, `POINT (x y)` or R's `c(x, y)`, where there are no others."""
    column = column_for(table, "point")
    if column is None or any(column_for(table, role) for role in ("lon", "x", "easting")):
        return table
    points = as_text(table[column]).str.extract(r"^(?:SRID=\d+;)?(?:POINT|c)[ ZM]*\(\s*([-+\d.eE]+)[ ,]+([-+\d.eE]+)")
    if points[0].isna().all():
        return table
    if (codes := as_text(table[column]).str.extract(r"^SRID=(\d+);")[0]).notna().any():
        table = table.assign(srid=codes)
    return table.drop(columns=column).assign(geometry_x=as_numbers(points[0]), geometry_y=as_numbers(points[1]))


def _distinct(header: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for place, heading in enumerate(header, 1):
        name = " ".join(heading.split()) or f"column_{place}"
        while name in names:
            name += "_again"
        names[name] = None
    return list(names)


def _without_asides(table: pa.Table, account: Account) -> pa.Table:
    """Drop a row of units at the top, a total at the foot, and the header where joined files repeat it."""
    if len(table) > 1 and name_key(str(table[0][-1])) in ("total", "totals", "sum") and table[0][-1] != table[0][-2]:
        account.cautions.append("The last row was taken for a total, and ignored.")
        table = table[:-1]
    if not all(map(is_text, table.columns)):
        return table  # Words would have kept the columns from being typed.
    if len(table) > 2:
        first, second = (list(row.values()) for row in table[:2].to_pylist())
        over_numbers = [a for a, b in zip(first, second, strict=True) if a and b and re.match(r"-?\d", b)]
        is_worded = any(cell.lower() not in NO_NUMBER for cell in over_numbers)
        if is_worded and not any(re.search(r"(?i)(^|[\s(])[-−]?(\.?\d|inf)", cell or "") for cell in first):
            account.cautions.append(f"The row under the header was taken for units: {listed(over_numbers)}.")
            table = table[1:]
    is_header = pc.equal(table[0], table.column_names[0])
    if table.num_columns > 1 and pc.any(is_header).as_py():
        is_header = pc.and_(is_header, pc.equal(table[1], table.column_names[1]))
        table = table.filter(pc.invert(is_header.fill_null(False)))
    return table


def _without_blank_rows(table: pa.Table, is_keyed: bool, account: Account) -> pa.Table:
    if not all(column.null_count for column in table.columns):
        return table
    blank = reduce(pc.and_, (column.is_null() for column in table.columns)).to_numpy()
    is_double_spaced = len(blank) > 5 and blank[::2].all() and table.num_columns == 1
    if is_keyed:
        return table.filter(~blank)
    keep = np.arange(len(blank)) <= np.flatnonzero(~blank).max(initial=-1)
    keep[::2] &= not is_double_spaced
    if missing := int((blank & keep).sum()):
        account.cautions.append(f"{counted(missing, 'blank row')} stayed in the series as missing.")
    return table.filter(keep)


def _titled_animal(titles: list[str]) -> str | None:
    pairs = (re.split(r"[:=]", title, maxsplit=1) for title in titles)
    values = {name_key(pair[0]): pair[1].strip() for pair in pairs if len(pair) == 2}
    return next((values[key] for key in NAMES["title_id"] if values.get(key)), None)
