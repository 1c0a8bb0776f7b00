"""The look that all figures share."""

from collections.abc import Callable
from functools import wraps
from io import BytesIO
from typing import Any, ParamSpec

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

Arguments = ParamSpec("Arguments")

# The first seven are Okabe and Ito's colour-blind-safe set; the rest are from Paul Tol's.
STATE_COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#332288", "#882255", "#999933"),
    *("#44AA99", "#117733", "#CC6677", "#AA4499", "#DDCC77", "#88CCEE", "#663333", "#225555", "#FFAABB", "#BBCC33"),
)
INK, GREY, PALE = "#22272E", "#7A828C", "#D9DDE2"
WIDTH = 7.2
"""Inches: two columns of a journal."""
DENSE = 2000
"""More points than this are stored as pixels, so that a PDF or SVG stays small."""

STYLE: Any = {
    # A name such as "$5 tag" is text, not a formula.
    "text.parse_math": False,
    "text.usetex": False,
    "font.family": "sans-serif",
    "font.sans-serif": ["Arial", "Liberation Sans", "Helvetica", "DejaVu Sans"],
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    # A fixed height spares the search for one, which is a third of the time spent drawing.
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.limits": (-5, 8),
    **{f"{axis}tick.{key}": value for axis in "xy" for key, value in (("color", GREY), ("labelcolor", INK))},
    **{f"{axis}tick.labelsize": 8 for axis in "xy"},
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
    "text.color": INK,
    "axes.labelcolor": INK,
    "lines.linewidth": 1.4,
    "legend.frameon": False,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "figure.constrained_layout.h_pad": 0.06,
    "figure.constrained_layout.w_pad": 0.06,
    "agg.path.chunksize": 1000,
    "timezone": "UTC",
    "savefig.dpi": 300,
    # Journals ask for text that stays editable.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "movestate",
}


class Plot(Figure):
    """A Matplotlib figure that pyplot does not hold on to, with the numbers it shows in `table`.

    >>> fit = ms.HMM({"count": ms.Poisson()}).fit({"count": [0, 1, 0, 9, 8, 11] * 20}, seed=1)
    >>> figure = ms.plot.time_budget(fit)
    >>> figure.savefig("budget.pdf")
    >>> figure.table["share"].round(1).tolist()
    [0.5, 0.5]
    """

    table: pd.DataFrame

    def savefig(self, *args: Any, **options: Any) -> None:
        with rc_context(STYLE):
            super().savefig(*args, **options)

    def show(self, warn: bool = True) -> None:
        """Open the figure in a window."""
        from matplotlib import pyplot

        pyplot.figure(self)
        pyplot.show()

    def _repr_png_(self) -> bytes:
        image = BytesIO()
        self.savefig(image, format="png", dpi=130)
        return image.getvalue()


def styled(draw: Callable[Arguments, Plot]) -> Callable[Arguments, Plot]:
    """Draw in movestate's style, leaving the user's own Matplotlib settings as they were."""

    @wraps(draw)
    def drawing(*args: Arguments.args, **options: Arguments.kwargs) -> Plot:
        with rc_context(STYLE):
            return draw(*args, **options)

    return drawing


def colour(state: int) -> str:
    return STATE_COLOURS[int(state) - 1]


def plain_ticks(axis: Any) -> None:
    """Label a logarithmic axis 0.01, 1, 100: its usual powers of ten need mathtext."""
    if axis.get_scale() == "log" and axis.get_view_interval()[1] < 300 * axis.get_view_interval()[0]:
        axis.set_major_locator(LogLocator(subs=(1, 3)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}".replace("-", "−")))
    axis.set_minor_locator(NullLocator())
