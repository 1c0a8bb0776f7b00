"""The export of a Cefas data storage tag, whose blocks of readings follow pages of settings and daily logs."""

import re

from movestate.common.errors import DataError
from movestate.common.wording import listed
from movestate.io.formats.delimited import read_delimited
from movestate.io.formats.parts import Part, Request

SIGN = re.compile(r'^"?(The following data are the|Data Block \d|File created using G\d Host)', re.MULTILINE)
_WORDED_LINE = re.compile(r'^("?[^\d\s"].*)$', re.MULTILINE)


def read_cefas(text: str, request: Request) -> list[Part]:
    """The longest table. Each sensor has blocks of its own, often at another rate, so they make no one table."""
    _, *pieces = _WORDED_LINE.split(text.replace("\r\n", "\n").replace("\r", "\n"))
    tables: dict[str, list[str]] = {}
    for header, rows in zip(pieces[::2], pieces[1::2], strict=True):
        if re.search("(?i)time|date", header) and rows.strip() and re.search("[,;\t]", header):
            tables.setdefault(header.strip(), []).append(rows.strip())
    # The daily log of a brief deployment may be longer than its readings.
    tables = {header: rows for header, rows in tables.items() if "stamp" in header.lower()} or tables
    if not tables:
        raise DataError("This Cefas export has no block of readings.")
    longest = max(tables, key=lambda header: sum(rows.count("\n") + 1 for rows in tables[header]))
    grid = read_delimited("\n".join([longest, *tables.pop(longest), ""]).encode(), request)
    grid.titles = [f"Tag ID: {tag}" for tag in re.findall(r'Tag ID"?[,;\t] *"?(\w+)', text[:10_000])]
    caution = f"Only the longest table, {longest!r}, was read, and not {listed(tables)}." if tables else None
    return [Part(grid, caution=caution)]
