"""The report's layout of a figure, in equal cells. Matplotlib's own costs more than drawing the figure does."""

from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.transforms import Bbox, ScaledTranslation

from movestate.plot.style import STYLE, Plot

# Inches. `_TICKS` is a tick and its gap, `_LINE` a line of a label, and `_RIGHT` half of the last number on an axis.
_EDGE, _TICKS, _LINE, _RIGHT = 0.06, 0.1, 0.15, 0.24


@rc_context(STYLE)
def lay_out(figure: Plot) -> list[Bbox]:
    """Place the panels for good. Returns the boxes of the key and of each panel, as shares of the figure."""
    figure.set_layout_engine(None)
    axes: list[Any] = figure.axes
    (width, height), (rows, columns) = figure.get_size_inches(), axes[0].get_gridspec().get_geometry()

    def inches(artist: Any) -> Bbox:
        return Bbox(artist.get_window_extent().get_points() / figure.dpi)

    keys = [inches(key).padded(_EDGE / 2) for key in figure.legends]
    top = min((key.y0 for key in keys), default=height)
    above = _EDGE + _LINE * (1.3 if any(ax.get_title("left") for ax in axes) else 0.6)
    below = _TICKS + 2 * _LINE + _EDGE
    # Panels that share their time axis have its numbers only under the last.
    between = above + below if axes[0].get_xlabel() else 2 * _EDGE
    tall = (top - above - below - between * (rows - 1)) / rows
    figure.subplots_adjust(top=(top - above) / height, bottom=below / height, hspace=between / tall)

    numbers = _TICKS + max((inches(text).width for ax in axes for text in _shown_numbers(ax)), default=0) + _EDGE
    left = numbers + _LINE * max(len(ax.get_ylabel().splitlines()) for ax in axes) + _EDGE
    wide = width / columns - left - _RIGHT
    figure.subplots_adjust(left=left / width, right=1 - _RIGHT / width, wspace=(left + _RIGHT) / wide)

    cells = []
    for ax in axes:
        ax.yaxis.set_label_coords(0, 0.5, ax.transAxes + ScaledTranslation(-numbers, 0, figure.dpi_scale_trans))
        ax.xaxis.set_label_coords(0.5, 0, ax.transAxes + ScaledTranslation(0, -_TICKS - _LINE, figure.dpi_scale_trans))
        title = ax.set_title(ax.get_title("left"))
        title.set_x(max(-left, min(0, wide + _RIGHT - _EDGE - inches(title).width)) / wide)
        cells.append(Bbox(inches(ax).get_points() + np.array([[-left, -below], [_RIGHT, above]])))
    return [Bbox(box.get_points() / [width, height]) for box in keys + cells]


def _shown_numbers(ax: Any) -> list[Any]:
    low, high = sorted(ax.get_ylim())
    return [text for text in ax.get_yticklabels() if low <= text.get_position()[1] <= high]
