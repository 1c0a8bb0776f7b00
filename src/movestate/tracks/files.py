"""From a file to a grid of text cells, or to a typed frame where the format has types."""

import bz2
import csv
import gzip
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from movestate.errors import DataError
from movestate.tracks.cells import NO_TEXT, cell_text
from movestate.tracks.headers import find_header
from movestate.tracks.limits import MAX_BYTES, MAX_COLUMNS, MAX_ROWS, check_limit

_UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
_PARQUET = {".parquet", ".pq"}
_TABLES = {".csv", ".tsv", ".txt", *_WORKBOOKS, *_PARQUET}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, csv.Error, pa.ArrowException)
_SAMPLE_LINES = 200
_BLOCK_BYTES = 1 << 28
_NOT_TEXT = "This is not plain text, or it is damaged. Save it as CSV in UTF-8."
_NO_SEPARATOR = "\x1f"


@dataclass
class Grid:
    """Text cells under their header, whose names may be blank or repeated."""

    header: list[str]
    columns: list[pa.ChunkedArray]
    titles: list[str] = field(default_factory=list)
    separator: str = ""


def open_tables(path: Path) -> list[tuple[str, Grid | pd.DataFrame]]:
    """The tables in a file, each with its file's name."""
    try:
        with path.open("rb") as stream:
            return list(_unpack(path.name, stream))
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or str(error)[:200]
        raise DataError(f"Cannot read {path}: {cause}.") from error
    except DataError as error:
        raise DataError(f"{path}: {error}") from error


def _unpack(name: str, stream: IO[bytes]) -> Iterator[tuple[str, Grid | pd.DataFrame]]:
    path = PurePosixPath(name)
    suffix = path.suffix.lower()
    if suffix in _UNPACKERS:
        yield from _unpack(path.stem, _UNPACKERS[suffix](stream))
    elif suffix == ".zip":
        yield from _unzip(zipfile.ZipFile(stream))
    elif suffix in _PARQUET:
        yield path.stem, _read_parquet(stream)
    elif suffix in _WORKBOOKS:
        yield path.stem, _read_workbook(stream)
    else:
        yield path.stem, _read_delimited(_as_utf8(_read_bytes(stream)))


def _unzip(archive: zipfile.ZipFile) -> Iterator[tuple[str, Grid | pd.DataFrame]]:
    paths = {name: PurePosixPath(name.lower()) for name in sorted(archive.namelist())}
    names = [n for n, p in paths.items() if p.suffix in _TABLES and not p.name.startswith((".", "readme"))]
    # A Wildlife Computers archive has the track among many other tables.
    names = [name for name in names if paths[name].name.endswith("locations.csv")] or names
    if not names:
        raise DataError("The archive holds no CSV, Parquet or Excel file.")
    size = sum(archive.getinfo(name).file_size for name in names)
    check_limit(size, MAX_BYTES, "Bytes in the archive", "Split it.")
    for name in names:
        try:
            member = archive.open(name)
        except RuntimeError as error:
            raise DataError(f"Unzip the archive first: {error}.") from error
        yield from _unpack(name, member)


def _read_bytes(stream: IO[bytes]) -> bytes:
    blocks: list[bytes] = []
    lines = 0
    while block := stream.read(_BLOCK_BYTES):
        blocks.append(block)
        check_limit(sum(map(len, blocks)), MAX_BYTES, "Bytes of text", "Split the file, or drop unused columns.")
        codes = np.frombuffer(block, np.uint8)
        lines += sum(int(np.count_nonzero(part == ord("\n"))) for part in np.array_split(codes, 1 + (len(codes) >> 18)))
        check_limit(lines - 1, MAX_ROWS, "Rows", "Split or thin the file.")
    return b"".join(blocks)


def _as_utf8(content: bytes) -> bytes:
    if content.isascii():
        return content
    from charset_normalizer import from_bytes

    # Bytes that are valid UTF-8 are UTF-8, however odd the text looks, so no match is refused for its looks.
    matches = from_bytes(content, cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"], threshold=np.inf)
    if not matches:
        raise DataError(_NOT_TEXT)
    match = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset)
    return str(match).removeprefix("\ufeff").encode()


def _read_delimited(content: bytes) -> Grid:
    from clevercsv import Detector

    if b"\0" in content:
        raise DataError(_NOT_TEXT)
    lines = [line.decode(errors="ignore") for line in content[: 1 << 20].splitlines(True)[:_SAMPLE_LINES]]
    sample = "\n".join([line.strip() for line in lines if line.strip() and line[0] != "#"][:60])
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
    body = memoryview(content)[len("".join(lines[: ends[at]]).encode()) :]
    titles = [" ".join(row) for row in rows[:at]]
    return Grid(header, _parse(body, separator, len(header)), titles, separator)


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """Rows of cells, and the number of lines up to the end of each."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    parsed = [(row, reader.line_num) for row in reader]
    return [row for row, _ in parsed], [end for _, end in parsed]


def _parse(body: memoryview, separator: str, width: int) -> list[pa.ChunkedArray]:
    if not body:
        return [pa.chunked_array([], pa.string())] * width
    names = [str(column) for column in range(width)]
    ragged: dict[int, str] = {}

    def read(on_ragged: Any) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(body)),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=on_ragged is None, block_size=1 << 22),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=width > 1,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                check_utf8=False,
                null_values=NO_TEXT,
                strings_can_be_null=True,
            ),
        )

    def set_aside(row: Any) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    try:
        table = read(None)
    except pa.ArrowInvalid:
        # Only a single thread can number the rows that do not fit.
        table = read(set_aside)
    mended = {at: cells for at, text in ragged.items() if (cells := _mend(text, separator, width, at))}
    if mended:
        places = np.delete(np.arange(len(table) + len(ragged)), list(ragged))
        extra = pa.table([list(column) for column in zip(*mended.values(), strict=True)], names=names)
        table = pa.concat_tables([table, extra]).take(np.argsort(np.r_[places, list(mended)]))
    columns: list[pa.ChunkedArray] = table.columns
    return columns


def _mend(text: str, separator: str, width: int, at: int) -> list[str] | None:
    """A row with too few or too many cells, cut to the header's width. None for a line that is no row."""
    if not text.strip() or re.match(r"\s*(#|```|\x1a)", text):
        return None
    rows = _split(text.splitlines(True), separator)[0]
    cells = rows[0]
    if len(rows) > 1 or any(cell.strip() for cell in cells[width:]) or re.search("[\r\n]", cells[-1]):
        raise DataError(
            f"Row {at + 1} does not fit the header's {width} columns: {text[:120]!r}. "
            "Look there for a stray quote, or for a separator inside a value that has no quotes."
        )
    return (cells + [""] * width)[:width]


def _read_parquet(stream: IO[bytes]) -> pd.DataFrame:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(stream)
    check_limit(file.metadata.num_rows, MAX_ROWS, "Rows", "Split or thin the file.")
    return file.read().to_pandas()


def _read_workbook(stream: IO[bytes]) -> Grid:
    """The one sheet that holds a table of data. Others may hold notes."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(stream)
        sheets = {name: book.get_sheet_by_name(name).to_python() for name in book.sheet_names}
    except CalamineError as error:
        raise DataError(f"This is not a readable workbook: {error}.") from error
    sizes = {name: sum(not isinstance(c, str) for row in rows for c in row) for name, rows in sheets.items()}
    largest = max(sizes, key=lambda name: sizes[name])
    if rivals := [name for name in sizes if name != largest and sizes[name] > max(10, sizes[largest] / 100)]:
        raise DataError(
            f"Sheets {largest!r} and {rivals[0]!r} both hold data. Save each sheet you need as its own file."
        )
    rows = [[cell_text(cell) for cell in row] for row in sheets[largest]]
    at = find_header(list(islice(rows, _SAMPLE_LINES)))
    columns = [pa.chunked_array([[row[c] for row in rows[at + 1 :]]], pa.string()) for c in range(len(rows[at]))]
    return Grid(rows[at], columns, [" ".join(row) for row in rows[:at]])
