"""What any report is made of. The template escapes every string in it."""

import platform
import re
import warnings
from base64 import b64encode
from dataclasses import dataclass, field
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from movestate import __version__
from movestate.plot import STATE_COLOURS, Plot
from movestate.tracks import Inspection, write_csv

_MOST_TABLE_ROWS = 200
_MOST_DOWNLOADED_ROWS = 10_000
_PIXELS_PER_INCH = 128


class Block(NamedTuple):
    """`kind` names the macro of the template that shows the `content`."""

    kind: str
    content: Any


class Card(NamedTuple):
    """One state at a glance."""

    state: int
    share: str
    facts: list[str]


@dataclass
class Origin:
    """Where a result came from."""

    title: str | None
    inspection: Inspection | None
    notes: list[str]
    command: str | None

    def account(self, more: list[str], told: list[str]) -> list[str]:
        """What was done to the data, without what the report has `told` elsewhere."""
        sentences = [*(self.inspection.notes if self.inspection else ()), *self.notes, *more]
        if self.inspection and self.inspection.columns:
            roles = ", ".join(f"“{name}” as {role}" for role, name in self.inspection.columns.items())
            sentences.insert(0, f"Columns were read as follows: {roles}.")
        return [sentence for sentence in dict.fromkeys(sentences) if sentence not in told]

    def tables(self) -> list[Block]:
        found = self.inspection.tables() if self.inspection else {}
        return [
            table(frame.rename(columns=lambda name: name.replace("_", " ")), title, folded=k > 0 or len(frame) > 12)
            for k, (title, frame) in enumerate(found.items())
        ]


@dataclass
class Page:
    title: str | None
    headline: str
    lead: str
    cards: list[Card]
    cautions: list[str]
    explorer: dict[str, Any]
    sections: dict[str, list[Block]] = field(default_factory=dict)

    def html(self) -> str:
        loader = PackageLoader("movestate.report", "assets")
        environment = Environment(
            loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        return environment.get_template("report.html").render(page=self, colours=STATE_COLOURS, version=__version__)


def text(words: str) -> Block:
    return Block("text", words)


def bullets(sentences: list[str]) -> Block:
    return Block("bullets", sentences)


def code(command: str) -> Block:
    return Block("code", command)


def table(frame: pd.DataFrame, caption: str, *, folded: bool = False, marked: int | None = None) -> Block:
    """Cells are shown as text, and missing ones as empty. `marked` is the position of a row to highlight."""
    shown = frame[:_MOST_TABLE_ROWS]
    if len(shown) < len(frame):
        caption += f" (the first {len(shown)} of {len(frame):,} rows)"
    rows = shown.astype(object).where(shown.notna(), "").to_numpy().tolist()
    return Block("table", {"header": list(shown), "rows": rows, "caption": caption, "folded": folded, "marked": marked})


def figure(plot: Plot, caption: str) -> Block:
    """The figure as an image that can be saved, with its numbers."""
    image, numbers = BytesIO(), None
    with warnings.catch_warnings():
        # The browser draws the text, and has the alphabets that Matplotlib's fonts lack.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        plot.fix_layout()
        plot.savefig(image, format="svg", dpi=180, metadata={"Date": None})
    if len(plot.table) <= _MOST_DOWNLOADED_ROWS:
        with TemporaryDirectory() as folder:
            write_csv(plot.table, Path(folder, "table.csv"))
            numbers = b64encode(Path(folder, "table.csv").read_bytes()).decode()
    width, height = (plot.get_size_inches() * _PIXELS_PER_INCH).round().astype(int)
    name = "-".join(re.findall(r"[a-z0-9]+", caption.partition(".")[0].lower())[:8])
    content = {"svg": b64encode(image.getvalue()).decode(), "csv": numbers, "width": width, "height": height}
    return Block("figure", content | {"caption": caption, "name": name})


def software() -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in ("NumPy", "SciPy", "Numba", "pandas"))
    return f"movestate {__version__} (Python {platform.python_version()}, {libraries})"
