"""From the bytes of a CSV file, or any delimited text, to a grid of text cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from movestate.common.errors import DataError
from movestate.common.limits import MAX_COLUMNS, MAX_ROWS, check_limit
from movestate.io.cells import NO_TEXT, as_plain
from movestate.io.formats.headers import HEADER_LINES, find_header
from movestate.io.formats.parts import Grid, Request
from movestate.io.names import column_for

_NO_SEPARATOR = "\x1f"
_TEXT = pa.large_string()
_STAMP = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?")


def read_delimited(content: bytes, request: Request) -> Grid:
    """`content` is in UTF-8."""
    from clevercsv import Detector

    lines = list(islice(io.StringIO(content[: 1 << 20].decode(errors="ignore"), newline=""), HEADER_LINES))
    if len(content) > MAX_ROWS * sum(map(len, lines)) / (2 * len(lines) or 1):
        check_limit(content.count(b"\n") - 1, MAX_ROWS, "Rows", "Split or thin the file.")
    sample = "\n".join([line.strip() for line in lines if line.strip() and line[0] != "#"][:40])
    dialect = Detector().detect(sample[:20_000], delimiters=[",", ";", "\t", "|", " "]) if sample else None
    separator = dialect.delimiter if dialect and dialect.delimiter else _NO_SEPARATOR
    rows, ends = _split(lines, separator)
    at = find_header(rows)
    widths = Counter(len(row) for row in rows[at:] if row)
    if separator != _NO_SEPARATOR and (len(rows[at]) == 1 or widths.most_common(1)[0][0] == 1):
        # One column, whose commas or spaces only looked like separators.
        separator = _NO_SEPARATOR
        rows, ends = _split(lines, separator)
        at = find_header(rows)
    header = rows[at]
    if separator in " \t" and widths[len(header)] == 1 and widths[len(header) + 1] == widths.total() - 1:
        header = ["", *header]  # R's write.table gives its row names no heading.
    check_limit(len(header), MAX_COLUMNS, "Columns", "Keep only those you need.")
    if at + 1 < len(rows):
        is_long = len(lines) == HEADER_LINES and separator != ";"
        # The first row may hold units, which must then fail the typing.
        types = _evident_types(header, rows[at + 2 :], request.as_written(header)) if is_long else {}
        columns = _parse(content, ends[at], separator, len(header), types)
    else:
        columns = [pa.chunked_array([], _TEXT)] * len(header)
    return Grid(header, columns, [" ".join(row) for row in rows[:at]], separator)


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """Rows of cells, and the number of lines up to the end of each."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    parsed = [(row, reader.line_num) for row in reader]
    return [row for row, _ in parsed], [end for _, end in parsed]


def _evident_types(header: list[str], rows: list[list[str]], as_written: Collection[str]) -> dict[int, pa.DataType]:
    """The types that the first rows show. Parsing a long file straight into them spares a copy as text."""
    types = {}
    columns = zip(*filter(None, rows), strict=False)
    for at, (name, column) in enumerate(zip(header, columns, strict=False)):
        cells = [cell for cell in column if cell not in NO_TEXT]
        if re.search(r"\d,\d", " ".join(cells)):
            return {}
        if not cells or name in as_written:
            continue
        if name == column_for(header, "time") and all(map(_STAMP.fullmatch, cells)):
            types[at] = pa.timestamp("us")
        elif (values := as_plain(pa.chunked_array([cells]))) is not None:
            types[at] = values.type
    return types


def _parse(
    content: bytes, skip: int, separator: str, width: int, types: dict[int, pa.DataType]
) -> list[pa.ChunkedArray]:
    names = [str(column) for column in range(width)]
    ragged: dict[int, str] = {}

    def read(on_ragged: Any) -> pa.Table:
        is_regular = on_ragged is None
        return pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=skip, use_threads=is_regular, block_size=1 << 22),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=b'"' in content,
                ignore_empty_lines=width > 1,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                column_types={name: types.get(int(name), _TEXT) if is_regular else _TEXT for name in names},
                check_utf8=False,
                null_values=NO_TEXT,
                strings_can_be_null=True,
            ),
        )

    def set_aside(row: Any) -> str:
        ragged[row.number - skip - 1] = row.text
        return "skip"

    try:
        table = read(None)
    except pa.ArrowInvalid:
        # The slow way takes any text for a number, and numbers the rows that do not fit.
        table = read(set_aside)
    mended = {at: cells for at, text in ragged.items() if (cells := _mend(text, separator, width, at))}
    if mended:
        places = np.delete(np.arange(len(table) + len(ragged)), list(ragged))
        extra = pa.table([pa.array(column, _TEXT) for column in zip(*mended.values(), strict=True)], names=names)
        table = pa.concat_tables([table, extra]).take(np.argsort(np.r_[places, list(mended)]))
    columns: list[pa.ChunkedArray] = table.columns
    return columns


def _mend(text: str, separator: str, width: int, at: int) -> list[str] | None:
    """A row with too few or too many cells, cut to the header's width. None for a line that is no row."""
    if not text.strip() or re.match(r"\s*(#|```|\x1a)", text):
        return None
    # R's write.csv leaves the points of an sf table unquoted, as c(x, y).
    quoted = re.sub(r'(?<!")\bc\([-\d.e+]+, [-\d.e+]+\)', r'"\g<0>"', text)
    rows = _split(quoted.splitlines(True), separator)[0]
    cells = rows[0]
    if len(rows) > 1 or any(cell.strip() for cell in cells[width:]) or re.search("[\r\n]", cells[-1]):
        raise DataError(
            f"Row {at + 1} does not fit the header's {width} columns: {text[:120]!r}. "
            "Look there for a stray quote, or for a separator inside a value that has no quotes."
        )
    return (cells + [""] * width)[:width]
