"""From columns of text to numbers, truth values and clean text."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from movestate.common.account import Account
from movestate.common.arrays import Floats
from movestate.common.errors import DataError
from movestate.common.wording import option

NO_TEXT = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"]
# Among numbers these mean "missing" too, in any case. Among words, "none" may be a level of a factor.
NO_NUMBER = {
    *(text.lower() for text in NO_TEXT),
    *("none", "nil", "missing", "n.a.", "nd", "nat", ".", "-", "--", "–", "—", "?", "\\n"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#nv"),
}
# Patterns for a number under each decimal mark, with the other mark, a space or an apostrophe between thousands.
_NUMBER = {
    mark: rf"^[-+]?(((\d+|[1-9]\d?\d?([{other} '’]\d\d\d)+)([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf)$"
    for mark, other in (".,", ",.")
}
_WHOLE = r"^\d+\.0$"
_PROBE = 200


def tidy(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text without outer spaces, and null where it says nothing."""
    if len(column) > _PROBE and 4 * len(column[:_PROBE].unique()) < _PROBE:
        # Names and labels repeat, and are nearly always tidy already.
        distinct = column.unique()
        if _tidied(distinct).equals(distinct):
            return column
    # Piece by piece, so that a long column that is tidy already is not copied.
    pieces = [piece if (clean := _tidied(piece)).equals(piece) else clean for piece in column.chunks]
    return pa.chunked_array(pieces, column.type)


def _tidied(text: pa.Array) -> pa.Array:
    text = pc.utf8_trim_whitespace(text)
    if pc.any(pc.starts_with(text, '"')).as_py():
        # Quotes after a space stay in the cell.
        text = pc.replace_substring_regex(text, r'^"(.*)"$', r"\1")
    if (pc.min(pc.binary_length(text)).as_py() or 0) > max(map(len, NO_TEXT)):
        return text
    is_blank = pc.is_in(text, pa.array(NO_TEXT, text.type))
    return pc.if_else(is_blank, None, text) if pc.any(is_blank).as_py() else text


def is_text(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def looks_plain(column: pa.ChunkedArray) -> bool:
    """Whether both ends of a column hold bare numbers, so that tidying can wait until a cast fails."""
    return as_plain(column[:_PROBE]) is not None and as_plain(column[-_PROBE:]) is not None


def type_columns(
    columns: dict[str, pa.ChunkedArray], as_text: Collection[str], separator: str, decimal: str | None, account: Account
) -> pd.DataFrame:
    """Give each column its type. One decimal mark is assumed where a column's own values leave doubt."""
    if decimal not in (None, ".", ","):
        raise DataError(f"The decimal mark is {option('decimal', '.')} or {option('decimal', ',')}.")
    typed = dict(columns)
    plain, readings = {}, {}
    for name, column in columns.items():
        if name not in as_text and (numbers := as_plain(column)) is not None:
            typed[name] = plain[name] = numbers
            continue
        if looks_plain(column):
            typed[name] = column = tidy(column)
        if name in as_text and _share_like(column[:_PROBE], _WHOLE) == 1 == _share_like(column, _WHOLE):
            # pandas writes tag 12 as 12.0 once any tag is missing.
            typed[name] = pc.utf8_slice_codeunits(column, 0, -2)
        if name not in as_text:
            readings[name] = _readings(name, column, account)
    floats = [n for n in plain if pa.types.is_floating(plain[n].type) and is_text(columns[n])]
    has_commas = decimal == "," or any("," in found for found in readings.values())
    # Beside decimal commas 1.250 may be over a thousand. So it may between semicolons, among whole numbers.
    if has_commas or (separator == ";" and any(_share_like(columns[name], r"^\d+$") > 0 for name in floats)):
        readings |= {name: _readings(name, columns[name], account) for name in floats}
    usual = {","} if separator == ";" and has_commas else {"."} if separator == "" else set()
    proven = {mark for found in readings.values() if len(found) == 1 for mark in found}
    for name, found in readings.items():
        if len(found) == 2 and not found["."].equals(found[","]):
            marks = {decimal} if decimal else proven or usual
            if len(marks) != 1:
                example = columns[name].filter(pc.not_equal(found["."], found[","]))[0]
                raise DataError(
                    f"In column {name!r}, {example} could have a decimal mark or a thousands mark. "
                    f"Name the decimal mark with {option('decimal', '.')} or {option('decimal', ',')}."
                )
            typed[name] = found[min(marks)]
        elif found:
            typed[name] = next(iter(found.values()))
    return pa.table(typed).to_pandas(split_blocks=True, use_threads=False)


def as_plain(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The column as numbers or truth values, if all its cells are written plainly."""
    if not is_text(column):
        return column
    if column.null_count == len(column):
        return pa.chunked_array([pa.nulls(len(column), pa.float64())])
    for kind in (pa.int64(), pa.float64(), pa.bool_()):
        try:
            # A cast that fails is slow, so try a few values first.
            column[:_PROBE].cast(kind)
            return column.cast(kind)
        except pa.ArrowInvalid:
            continue
    return None


def _readings(name: str, column: pa.ChunkedArray, account: Account) -> dict[str, pa.ChunkedArray]:
    """The column's numbers under each decimal mark that suits all its values."""
    is_probed = np.zeros(len(column), bool)
    is_probed[:: max(1, len(column) // _PROBE)] = True
    probe = pa.chunked_array([column.filter(is_probed).combine_chunks()])
    if probe.null_count < len(probe) and max(_share(_plain(probe), mark) for mark in _NUMBER) < 0.5:
        return {}
    text = _plain(column)
    shares = {mark: _share(text, mark) for mark in _NUMBER}
    best = max(shares, key=lambda mark: shares[mark])
    if text.null_count == len(text):
        return {}
    if 0.8 <= shares[best] < 1:
        row = pc.index(pc.match_substring_regex(text, _NUMBER[best]), False).as_py()
        account.cautions.append(
            f"Column {name!r} is mostly numbers but was read as text, because row {row + 1} holds "
            f"{column[row].as_py()[:40]!r}."
        )
    return {mark: _convert(text, mark) for mark, share in shares.items() if share == 1}


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    text = pc.utf8_lower(pc.utf8_normalize(tidy(column), "NFKC"))
    text = pc.if_else(pc.is_in(text, pa.array(list(NO_NUMBER), text.type)), None, text)
    return pc.replace_substring(text, "−", "-")


def _share(text: pa.ChunkedArray, mark: str) -> float:
    return _share_like(text, _NUMBER[mark], of_none=1)


def _share_like(text: pa.ChunkedArray, pattern: str, of_none: float = 0) -> float:
    share = pc.mean(pc.match_substring_regex(text, pattern)).as_py()
    return of_none if share is None else float(share)


def _convert(text: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    digits = pc.replace_substring_regex(text, "[ '’,]" if mark == "." else "[ '’.]", "")
    return as_plain(pc.replace_substring(digits, ",", "."))


def cell_text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float | np.floating) else str(cell)


def as_arrow_text(column: pd.Series) -> pa.ChunkedArray:
    """Any column as tidy text, with whole numbers written without a point."""
    if column.dtype.kind in "fO" and pd.api.types.infer_dtype(column) != "string":
        column = column.astype(object).map(cell_text, na_action="ignore")
    return tidy(pa.table({"text": column.astype("string[pyarrow]")})["text"])


def as_text(column: pd.Series) -> pd.Series:
    return as_arrow_text(column).to_pandas().set_axis(column.index)


def as_numbers(column: pd.Series) -> Floats:
    """Any column as floats, with NaN for what is not a finite number."""
    if not pd.api.types.is_numeric_dtype(column):
        text = _plain(as_arrow_text(column))
        mark = max(_NUMBER, key=lambda mark: _share(text, mark))
        column = _convert(pc.if_else(pc.match_substring_regex(text, _NUMBER[mark]), text, None), mark).to_pandas()
    numbers = column.to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(numbers), numbers, np.nan)
