"""CSV that is safe to open in a spreadsheet."""

import os

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from movestate.common.files import whole_file

# What a spreadsheet would run as a formula. A plain negative number is harmless.
_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
_NEGATIVE = r"^-\d+(\.\d+)?$"


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a table without its index. Times are ISO 8601 in UTC, and text that starts like a formula gets a `'`."""
    names = _defused(pa.array([str(name) for name in frame.columns], pa.string())).to_pylist()
    table = pa.table([_cells(column) for _, column in frame.items()], names=names)
    with whole_file(path) as draft:
        pyarrow.csv.write_csv(table, str(draft))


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
