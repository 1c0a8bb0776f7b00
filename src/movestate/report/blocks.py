"""The paragraphs, tables and figures of a page. The template escapes every string in them."""

import re
import warnings
from base64 import b64encode
from collections.abc import Collection, Sequence
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.transforms import Bbox

from movestate.plot import Plot
from movestate.plot.layout import lay_out
from movestate.tracks import write_csv

_ROWS_IN_SIGHT, _MOST_ROWS_SHOWN = 20, 2000
MOST_ROWS_SAVED = 5000
_PIXELS_PER_INCH = 128


class Block(NamedTuple):
    """`kind` names the macro of the template that shows the `content`."""

    kind: str
    content: Any


def text(*sentences: str) -> Block:
    return Block("text", " ".join(filter(None, sentences)))


def bullets(sentences: Sequence[object]) -> Block:
    return Block("bullets", list(map(str, sentences)))


def passage(words: str, caption: str, *, is_code: bool = False) -> Block:
    """Text for the reader to copy."""
    return Block("passage", {"words": words, "caption": caption, "is_code": is_code})


def table(
    cells: pd.DataFrame,
    title: str,
    caption: str = "",
    *,
    numbers: pd.DataFrame | None = None,
    folded: bool = False,
    marked: Collection[int] = (),
    animals: Sequence[int] | None = None,
) -> Block:
    """`cells` are shown as text, and `numbers` are saved in their place.

    marked: the positions of rows to highlight.
    animals: for each row, the place on the map's list of the animal that its first cell names, or -1.
    """
    shown, saved = cells[:_MOST_ROWS_SHOWN], cells if numbers is None else numbers
    if len(shown) < len(cells):
        caption += f" These are the first {len(shown):,} of {len(cells):,} rows, and the CSV has them all."
    elif len(shown) > _ROWS_IN_SIGHT:
        caption += f" It has {len(shown):,} rows."
    rows = shown.astype(object).where(shown.notna(), "").to_numpy().tolist()
    content = {
        "header": list(shown),
        "rows": rows,
        "folded": folded,
        "long": len(rows) > _ROWS_IN_SIGHT,
        "marked": set(marked),
        "csv": _csv(saved),
    }
    return Block("table", content | _captioned(title, caption) | {"animals": animals or [-1] * len(rows)})


def figure(plot: Plot, title: str, caption: str = "") -> Block:
    """The figure as an image that can be saved, with its numbers."""
    image = BytesIO()
    with warnings.catch_warnings():
        # The browser draws the text, and has the alphabets that Matplotlib's fonts lack.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        boxes = lay_out(plot)
        plot.savefig(image, format="svg", dpi=180, metadata={"Date": None})
    parts = _parts(boxes) if plot.axes[0].get_gridspec().ncols > 1 else []  # type: ignore[union-attr]
    width, height = (plot.get_size_inches() * _PIXELS_PER_INCH).round().astype(int)
    content = {"svg": b64encode(image.getvalue()).decode(), "width": width, "height": height, "parts": parts}
    csv = _csv(plot.table) if len(plot.table) <= MOST_ROWS_SAVED else ""
    return Block("figure", content | _captioned(title, caption) | {"csv": csv})


def _parts(boxes: list[Bbox]) -> list[tuple[float, ...]]:
    """Left, top, width and height of each box, and its share of the widest. A phone shows them one under another."""
    # One width for all keeps the lettering the same size.
    width = max(box.width for box in boxes)
    return [
        tuple(round(float(side), 4) for side in (box.x0, 1 - box.y1, box.width, box.height, box.width / width))
        for box in boxes
    ]


def _captioned(title: str, caption: str) -> dict[str, str]:
    name = "-".join(re.findall(r"[a-z0-9]+", title.lower())[:8]) or "movestate"
    return {"title": title, "caption": caption, "name": name}


def _csv(frame: pd.DataFrame) -> str:
    with TemporaryDirectory() as folder:
        write_csv(frame, path := Path(folder, "table.csv"))
        return b64encode(path.read_bytes()).decode()
