"""Workbooks of Excel and OpenOffice."""

import re
import zipfile
from pathlib import Path

import pyarrow as pa

from movestate.common.errors import DataError
from movestate.common.limits import MAX_CELLS, check_limit
from movestate.io.cells import cell_text
from movestate.io.formats.headers import HEADER_LINES, find_header
from movestate.io.formats.parts import Grid, Part, Request
from movestate.io.names import columns_for

_DAYS_1900_TO_1904 = 1462


def read_workbook(path: Path, request: Request) -> list[Part]:
    """The sheets that hold tables of data. Others may hold notes."""
    from python_calamine import CalamineError, CalamineWorkbook

    counts_from_1904 = zipfile.is_zipfile(path) and _look_inside(path)
    try:
        with path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names}
    except CalamineError as error:
        raise DataError(f"This is not a readable workbook: {error}.") from error
    texts = {name: [[cell_text(cell) for cell in row] for row in rows] for name, rows in sheets.items()}
    sizes = {name: sum(any(cell[:1].isdigit() for cell in row) for row in rows) for name, rows in texts.items()}
    largest = max(sizes, key=lambda name: sizes[name])
    header = texts[largest][find_header(texts[largest][:HEADER_LINES])]
    return [
        Part(_grid(rows, counts_from_1904), name)
        for name, rows in texts.items()
        if header in rows[:HEADER_LINES] or sizes[name] > max(5, sizes[largest] / 100)
    ]


def _grid(rows: list[list[str]], counts_from_1904: bool) -> Grid:
    at = find_header(rows[:HEADER_LINES])
    columns = [[row[place] for row in rows[at + 1 :]] for place in range(len(rows[at]))]
    for name in columns_for(rows[at], "time") if counts_from_1904 else ():
        # Cells that are formatted as dates come right. These are dates shown as plain numbers.
        column = columns[rows[at].index(name)]
        if "date" in name.lower() or any("." in cell for cell in column):
            column[:] = [
                cell_text(float(cell) + _DAYS_1900_TO_1904) if re.fullmatch(r"[2-5]\d{4}(\.\d+)?", cell) else cell
                for cell in column
            ]
    return Grid(rows[at], [pa.chunked_array([c], pa.string()) for c in columns], [" ".join(row) for row in rows[:at]])


def _look_inside(path: Path) -> bool:
    """Whether a workbook counts days from 1904. A stray cell far down and across, which fills memory, is refused."""
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                with archive.open(name) as sheet:
                    stated = re.findall(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
                if not stated or _area(stated) > MAX_CELLS:
                    filled = re.findall(rb'<c r="([A-Z]+)(\d+)"[^>/]*>', archive.read(name))
                    check_limit(_area(filled), MAX_CELLS, "Cells of a sheet", "Clear stray cells, or save it as CSV.")
        settings = archive.read("xl/workbook.xml") if "xl/workbook.xml" in archive.namelist() else b""
    return bool(re.search(rb'date1904="(1|true)"', settings))


def _area(cells: list[tuple[bytes, bytes]]) -> int:
    letters = max((column for column, _ in cells), key=lambda column: (len(column), column), default=b"")
    width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
    return int(width * max((int(row) for _, row in cells), default=0))
