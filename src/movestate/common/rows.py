"""Sorting and picking the rows of tables that may be long and wide."""

from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Booleans, Integers
from movestate.common.jobs import run_jobs

_WORTH_THREADS = 100_000


def in_order(table: pd.DataFrame, kept: Booleans | None = None) -> pd.DataFrame:
    """Rows by animal and time, or the `kept` ones alone: a wide table is slow to copy twice. Ties keep their order."""
    rows = np.arange(len(table)) if kept is None else np.flatnonzero(kept)
    animals = pd.factorize(table["id"], sort=True)[0] if "id" in table else np.zeros(len(table), int)
    times = table["time"].to_numpy("M8[us]" if table["time"].dtype.kind == "M" else float) if "time" in table else None
    if (order := row_order(animals[rows], None if times is None else times[rows])) is not None:
        return take_rows(table, rows[order])
    return table if len(rows) == len(table) else take_rows(table, rows)


def row_order(groups: Integers, times: Any = None) -> Integers | None:
    """The stable order of rows by group and time, or None where they are in it already."""
    order = None
    if (groups[1:] < groups[:-1]).any():
        order = np.argsort(groups, kind="stable")
        groups, times = groups[order], None if times is None else times[order]
    if times is not None and ((times[1:] < times[:-1]) & (groups[1:] == groups[:-1])).any():
        return np.lexsort([times, groups]) if order is None else order[np.lexsort([times, groups])]
    return order


def spread_rows(times: Any, sizes: Integers) -> tuple[Integers, Booleans, Any]:
    """Row k becomes `sizes[k]` rows, evenly spaced up to the next: their sources, which are new, and their times."""
    rows = np.repeat(np.arange(len(sizes)), sizes)
    is_new, spread = np.diff(rows, prepend=-1) == 0, times[rows]
    last = rows[is_new]
    places = np.flatnonzero(is_new) - (np.cumsum(sizes) - sizes)[last]
    gaps = times[last + 1] - times[last]
    spread[is_new] += (gaps * places / sizes[last]).astype(gaps.dtype)
    return rows, is_new, spread


def take_rows(table: pd.DataFrame, rows: Integers) -> pd.DataFrame:
    """Rows by place, with -1 for an empty one.

    Text that is the same throughout, such as a study's name, holds for empty rows too. It is most of the bytes of
    an export, and is not copied.
    """
    has_empty = bool((rows < 0).any())

    def take(rows: Integers, column: pd.Series) -> Any:
        if _is_one_text(column):
            return pd.concat([column] * (1 + len(rows) // len(column)), ignore_index=True).array[: len(rows)]
        return column.array.take(rows, allow_fill=has_empty)

    columns = [column for _, column in table.items()]
    if len(rows) < _WORTH_THREADS:
        taken = [take(rows, column) for column in columns]
    else:
        taken = run_jobs(take, rows, columns, local=True)
    return pd.DataFrame(dict(zip(table, taken, strict=True)), None if has_empty else table.index[rows], copy=False)


def _is_one_text(column: pd.Series) -> bool:
    first = column.iloc[0]
    if not isinstance(first, str):
        return False
    return all((part == first).to_numpy(bool, na_value=False).all() for part in (column.iloc[-1:], column))
