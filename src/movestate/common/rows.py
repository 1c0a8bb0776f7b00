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
    if (animals[1:] < animals[:-1]).any():
        rows = rows[np.argsort(animals[rows], kind="stable")]
    if "time" in table:
        times = table["time"].to_numpy(float if table["time"].dtype.kind != "M" else "M8[us]")[rows]
        animals = animals[rows]
        if ((times[1:] < times[:-1]) & (animals[1:] == animals[:-1])).any():
            rows = rows[np.lexsort([times, animals])]
    return table if len(rows) == len(table) and (rows[1:] > rows[:-1]).all() else take_rows(table, rows)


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
