"""From a file to a grid of text cells, or to a typed frame where the format has types."""

import bz2
import csv
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from movestate.common.errors import DataError
from movestate.common.limits import MAX_BYTES, MAX_ROWS, check_limit
from movestate.io.cells import cell_text
from movestate.io.formats.delimited import Grid
from movestate.io.formats.headers import HEADER_LINES, find_header
from movestate.io.formats.motus import read_motus

_UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
_PARQUET = {".parquet", ".pq"}
_TABLES = {".csv", ".tsv", ".txt", *_WORKBOOKS, *_PARQUET}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, csv.Error, pa.ArrowException)
_BLOCK_BYTES = 1 << 29


def open_tables(path: Path, read_text: Callable[[bytes], Grid]) -> list[tuple[str, Grid | pd.DataFrame]]:
    """The tables in a file, each with its file's name."""
    try:
        if path.suffix.lower() == ".motus":
            return [(path.stem, read_motus(path.resolve()))]
        with path.open("rb") as stream:
            return list(_unpack(path.name, stream, read_text))
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or str(error)[:200]
        raise DataError(f"Cannot read {path}: {cause}.") from error
    except DataError as error:
        raise DataError(f"{path}: {error}") from error


def _unpack(
    name: str, stream: IO[bytes], read_text: Callable[[bytes], Grid]
) -> Iterator[tuple[str, Grid | pd.DataFrame]]:
    path = PurePosixPath(name)
    suffix = path.suffix.lower()
    if suffix in _UNPACKERS:
        yield from _unpack(path.stem, _UNPACKERS[suffix](stream), read_text)
    elif suffix == ".zip":
        yield from _unzip(zipfile.ZipFile(stream), read_text)
    elif suffix in _PARQUET:
        yield path.stem, _read_parquet(stream)
    elif suffix in _WORKBOOKS:
        yield path.stem, _read_workbook(stream)
    else:
        yield path.stem, read_text(_read_bytes(stream))


def _unzip(archive: zipfile.ZipFile, read_text: Callable[[bytes], Grid]) -> Iterator[tuple[str, Grid | pd.DataFrame]]:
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
        yield from _unpack(name, member, read_text)


def _read_bytes(stream: IO[bytes]) -> bytes:
    blocks: list[bytes] = []
    while block := stream.read(_BLOCK_BYTES):
        blocks.append(block)
        check_limit(sum(map(len, blocks)), MAX_BYTES, "Bytes of text", "Split the file, or drop unused columns.")
    if len(blocks) > 1:
        # Less text than this is as quickly parsed, and its rows counted then.
        check_limit(sum(block.count(b"\n") for block in blocks) - 1, MAX_ROWS, "Rows", "Split or thin the file.")
    if not blocks:
        raise DataError("The file is empty.")
    return b"".join(blocks)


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
    at = find_header(rows[:HEADER_LINES])
    columns = [pa.chunked_array([[row[c] for row in rows[at + 1 :]]], pa.string()) for c in range(len(rows[at]))]
    return Grid(rows[at], columns, [" ".join(row) for row in rows[:at]])
