"""What every format's reader is given, and what it hands back."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa

from movestate.common.errors import DataError
from movestate.common.limits import MAX_COLUMNS, MAX_ROWS, check_limit
from movestate.common.wording import option


@dataclass
class Request:
    """`as_written` picks from a header the columns whose numbers must keep their spelling, such as the animal "007"."""

    as_written: Callable[[list[str]], Collection[str]]
    encoding: str | None = None


@dataclass
class Grid:
    """Cells under their header, whose names may be blank or repeated. They are text, unless typed when parsed."""

    header: list[str]
    columns: list[pa.ChunkedArray]
    titles: list[str] = field(default_factory=list)
    separator: str = ""


@dataclass
class Part:
    """One table of a file. `crs` is that of its `geometry_x` and `geometry_y`, and `name` its sheet's or layer's."""

    content: Grid | pd.DataFrame
    name: str = ""
    crs: Any = None
    caution: str | None = None


def decoded(content: bytes, encoding: str | None) -> str:
    """Text in the encoding asked for, or else in UTF-8 or what a byte-order mark declares."""
    try:
        text = content.decode(encoding or json.detect_encoding(content))
    except (UnicodeError, LookupError) as error:
        raise DataError(
            f"The file is not text in {encoding or 'UTF-8'} ({error}). Save it as CSV UTF-8, or name its encoding: "
            f"{option('encoding', 'cp1252')} for Windows in western Europe and the Americas."
        ) from error
    if "\0" in text:
        raise DataError("This is not plain text, or it is damaged. Save it as CSV in UTF-8.")
    return text.removeprefix("\ufeff")


def grid_of(records: Iterable[Mapping[str, str | None]]) -> Grid:
    """Records that need not have the same fields."""
    columns: dict[str, list[str | None]] = {}
    n_rows = 0
    for n_rows, record in enumerate(records, 1):
        for name, cell in record.items():
            column = columns.setdefault(name, [])
            column += [None] * (n_rows - 1 - len(column)) + [cell]
        check_limit(len(columns), MAX_COLUMNS, "Columns", "Keep only those you need.")
        check_limit(n_rows * len(columns), 10 * MAX_ROWS, "Cells", "Split or thin the file.")
    cells = (column + [None] * (n_rows - len(column)) for column in columns.values())
    return Grid(list(columns), [pa.chunked_array([column], pa.string()) for column in cells])
