"""Which row of a file names the columns."""

import re

from movestate.common.errors import DataError
from movestate.io.cells import NO_NUMBER
from movestate.io.names import RECOGNISED, name_key

HEADER_LINES = 200
_VALUE = re.compile(r"[-+−]?[.,]?\d[\d\s.,:/+\-TZEe]*")


def find_header(rows: list[list[str]]) -> int:
    """The row with the most known names, or else the most words. Titles have fewer, and so have data."""
    cells = [[text for cell in row if (text := cell.strip()).lower() not in NO_NUMBER] for row in rows]
    words = [[cell for cell in row if not _VALUE.fullmatch(cell)] for row in cells]
    values = [len(row) - len(worded) for row, worded in zip(cells, words, strict=True)]
    scores = list(map(_score, cells, words))
    if not any(cells):
        raise DataError("The file is empty.")
    best = max(scores)
    at = scores.index(best)
    first_data = next((row for row in range(at, len(rows)) if values[row]), at)
    # A title can be as wide as the header of a narrow table, but a blank line follows it.
    at = max([at, *(row for row in range(at + 1, first_data) if scores[row] == best and not cells[row - 1])])
    if values[at] and not best[0] and scores[at + 1 : at + 2] in ([], [best]):
        raise DataError(f"The columns have no names: the table starts with {cells[at][:4]}. Add a header row.")
    return at


def _score(cells: list[str], words: list[str]) -> tuple[int, int]:
    known = len({name_key(cell) for cell in words} & RECOGNISED)
    if known > 1:
        return known, len(words)
    is_aside = not cells or cells[0].startswith(("# ", "##", "```", "sep="))
    return 0, -1 if is_aside else len(words)
