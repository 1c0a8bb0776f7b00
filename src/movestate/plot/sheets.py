"""Where a figure's panels go: on a figure of their own, or on the user's axes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.text import Text

from movestate.common.errors import MovestateError
from movestate.plot.labels import shorten
from movestate.plot.style import WIDTH, Plot, colour

Axes = Any
"""Matplotlib axes to draw on, or one for each panel. A single one is divided if there are several panels."""

_LETTERS_PER_INCH = 17
_LETTERS_PER_MARK = 6
_narrow = ContextVar("narrow", default=False)


@contextmanager
def narrow_columns() -> Iterator[None]:
    """Draw figures in one or two columns, each of which can be read alone on a phone."""
    token = _narrow.set(True)
    try:
        yield
    finally:
        _narrow.reset(token)


class Sheet(NamedTuple):
    figure: Plot
    axes: list[Any]
    is_borrowed: bool

    def finished(
        self,
        labels: Sequence[str] = (),
        others: Mapping[str, Mapping[str, Any]] | None = None,
        *,
        states: Iterable[int] | None = None,
        note: str = "",
    ) -> Plot:
        """The figure with a key to the states, and to other marks, each given by the options of its line.

        `labels` has one for each state, of which `states` are shown. `note` is printed with the key.
        """
        shown = range(1, len(labels) + 1) if states is None else states
        marks: list[Any] = [(shorten(labels[int(k) - 1], 44), {"color": colour(k), "linewidth": 3}) for k in shown]
        marks += (others or {}).items()
        names, handles = [name for name, _ in marks], [Line2D([], [], **mark) for _, mark in marks]
        look: dict[str, Any] = {"handlelength": 1.5, "columnspacing": 1.4, "borderpad": 0.3, "alignment": "left"}
        look |= {"title": note or None, "title_fontsize": 8}
        if self.is_borrowed:
            self.axes[0].legend(handles, names, fontsize=8, frameon=True, edgecolor="none", **look)
            for text in (text for ax in self.axes for text in ax.findobj(Text)):
                text.set_parse_math(False)
        elif marks or note:
            room = _LETTERS_PER_INCH * (WIDTH / 2 if _narrow.get() else self.figure.get_figwidth())
            columns = next((n for n in range(len(names), 1, -1) if _letters(names, n) <= room), 1)
            self.figure.legend(handles, names, loc="outside upper left", ncols=columns, **look)
            lines = -(-len(names) // columns) + len(note.splitlines())
            self.figure.set_figheight(self.figure.get_figheight() + 0.18 * (lines - 1))
        return self.figure


def panels(
    table: pd.DataFrame, ax: Axes, count: int, columns: int, height: float, *, width: float = WIDTH, **options: Any
) -> Sheet:
    """A figure of `count` panels in reading order, each `height` inches tall."""
    columns = min(columns, count, 2 if _narrow.get() else count)
    rows = -(-count // columns)
    shared = {name: options.pop(name, False) for name in ("sharex", "sharey")}
    if _narrow.get():
        width = columns * WIDTH / 2
        options.pop("width_ratios", None)
    if ax is None:
        figure: Any = Plot(figsize=(width, rows * height + 0.6), layout="constrained")
        grid = figure.add_gridspec(rows, columns, **options)
    else:
        given = list(np.ravel(ax))
        figure = given[0].get_figure(root=True)
        grid = None if len(given) == count else _divided(given, count, rows, columns, options)
    axes = given if grid is None else list(grid.subplots(squeeze=False, **shared).flat)
    for unused in axes[count:]:
        unused.remove()
    for each in axes[:count] if ax is None else ():
        # Ticks that depend on a panel's size can change after the layout, and push its label off the figure.
        each.locator_params(axis="y", nbins=5)
        if _narrow.get():
            each.tick_params(labelleft=True)
    figure.table = table.reset_index(drop=True)
    return Sheet(figure, axes[:count], ax is not None)


def _divided(given: list[Any], count: int, rows: int, columns: int, options: dict[str, Any]) -> Any:
    if len(given) > 1 or (place := given[0].get_subplotspec()) is None:
        raise MovestateError(f"This figure needs {count} axes, or one subplot to divide, but `ax` has {len(given)}.")
    given[0].remove()
    return place.subgridspec(rows, columns, **options)


def _letters(names: list[str], columns: int) -> int:
    """The width of a key."""
    return sum(max(part) + _LETTERS_PER_MARK for part in np.array_split([len(name) for name in names], columns))
