"""States, and how sure they are, along time."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num

from movestate.common.arrays import Booleans, Floats
from movestate.common.errors import MovestateError
from movestate.hmm import Fit
from movestate.plot.labels import Units, label, shorten
from movestate.plot.sheets import Axes, Sheet, panels
from movestate.plot.sources import (
    as_fit,
    best_of,
    first_levels,
    first_stream,
    floats,
    has_times,
    in_order,
    is_skewed,
    is_walk,
    rows_of,
    state_labels,
    with_data,
)
from movestate.plot.style import DENSE, GREY, INK, PALE, Plot, colour, plain_ticks, styled

Window = tuple[Any, Any]
"""The first and last time to show, or row numbers from 1 where the data have no times. `None` leaves an end open."""


@styled
def probabilities(
    fit: Any,
    animal: Any = None,
    window: Window = (None, None),
    *,
    level: float = 0.95,
    units: Units = None,
    ax: Axes = None,
) -> Plot:
    """Each state's probability with its band, under the first stream coloured by the most probable path.

    animal: whose rows to show. By default, the first animal's.
    window: the first and last time, as in `("2008-04-01", "2008-04-08")`, or row numbers where there are no times.
    level: the probability that a band holds.
    units: the units for the axes, as in `{"step": "m"}`.
    ax: Matplotlib axes to draw on.

    >>> fit = ms.HMM({"count": ms.Poisson()}).fit({"count": [0, 1, 0, 9, 8, 11] * 20}, seed=1)
    >>> len(ms.plot.probabilities(fit, window=(1, 30)).table)
    30
    """
    fit = as_fit(fit)
    return probability_figure(fit, _decoded(fit, animal, window, level), level, units, ax)


@styled
def probability_figure(fit: Fit, decoded: pd.DataFrame, level: float, units: Units, ax: Axes = None) -> Plot:
    """`decoded` holds one animal's rows, with their streams."""
    line = Timeline(decoded)
    sheet = line.panels(ax, [1.9] + [1] * fit.n_states)
    _draw_stream(sheet.axes[0], line, fit, "state", units)
    for state, panel in enumerate(sheet.axes[1:], start=1):
        line.band(panel, f"p{state}", colour(state))
        name = shorten(fit.state_names[state - 1], 10) if fit.state_names else f"state {state}"
        panel.set(ylabel=f"P({name})", ylim=(-0.04, 1.04), yticks=[0, 0.5, 1])
    return sheet.finished(state_labels(fit), _band(level))


@styled
def states(
    fit: Any,
    animal: Any = None,
    window: Window = (None, None),
    *,
    level: float = 0.95,
    units: Units = None,
    ax: Axes = None,
) -> Plot:
    """The first stream coloured by each row's most probable state, over that state's probability and interval.

    The arguments are those of `probabilities`.

    >>> fit = ms.HMM({"count": ms.Poisson()}).fit({"count": [0, 1, 0, 9, 8, 11] * 20}, seed=1)
    >>> ms.plot.states(fit).savefig("states.pdf")
    """
    fit = as_fit(fit)
    line = Timeline(_decoded(fit, animal, window, level))
    sheet = line.panels(ax, [1.9, 1.6])
    top, bottom = sheet.axes
    _draw_stream(top, line, fit, "most_probable", units)
    limits = line.table["p_max_lower"], line.table["p_max_upper"]
    colours = [colour(state) for state in line.table["most_probable"]]
    bottom.vlines(line.times, *limits, colors=colours, linewidth=0.9, alpha=0.45, rasterized=line.dense)
    line.dots(bottom, floats(line.table["p_max"]), "most_probable")
    bottom.set(ylabel=f"P(that state),\n{100 * level:g}% interval", ylim=(0, 1.04))
    return sheet.finished(state_labels(fit))


@styled
def speed(
    posterior: Any, animal: Any = None, window: Window = (None, None), *, level: float = 0.95, ax: Axes = None
) -> Plot:
    """A walk's speed with its band, over the probability of each state.

    posterior: the result of either walk. The other arguments are those of `probabilities`.

    >>> x, y = np.random.default_rng(0).normal(size=(2, 40)).cumsum(axis=1).cumsum(axis=1)
    >>> fixes = pd.DataFrame({"id": "a", "time": pd.date_range("2024-05-01", periods=40, freq="h"), "x": x, "y": y})
    >>> ms.plot.speed(ms.ContinuousWalk(1).fit(fixes, seed=1)).savefig("speed.pdf")
    """
    if not is_walk(walk := best_of(posterior)):
        raise MovestateError("plot.speed shows the result of a walk. For an HMM, use plot.states.")
    table = walk.track(level)
    line, every = Timeline(table[_rows_shown(table, animal, window)]), range(1, walk.n_states + 1)
    sheet = line.panels(ax, [1.9, 1.1][: len(every)])
    line.band(sheet.axes[0], "speed", INK)
    sheet.axes[0].set(ylabel=f"Speed ({walk.speed_unit})", ylim=(0, None))
    if len(every) == 1:
        return sheet.finished((), _band(level))
    shares, colours = [line.broken(line.table[f"p{state}"]) for state in every], [colour(state) for state in every]
    sheet.axes[1].stackplot(line.broken(line.times), *shares, colors=colours, linewidth=0, rasterized=line.dense)
    sheet.axes[1].set(ylabel="P(state)", ylim=(0, 1), yticks=[0, 0.5, 1])
    return sheet.finished(state_labels(walk), _band(level))


def _band(level: float) -> dict[str, Any]:
    return {f"{100 * level:g}% interval": {"color": PALE, "linewidth": 6}}


class Timeline:
    """One animal's rows in order, with lines broken between its segments."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table, begins = in_order(table)
        self.breaks = np.flatnonzero(begins)[1:]
        self.dense = len(table) > DENSE
        clock = clock_of(self.table)
        self.dated = pd.api.types.is_datetime64_any_dtype(clock)
        self.times = date2num(clock.to_numpy("datetime64[us]")) if self.dated else floats(clock)
        self.time_label = time_label(clock)

    def panels(self, ax: Axes, heights: list[float]) -> Sheet:
        height = 0.7 * float(np.mean(heights))
        sheet = panels(self.table, ax, len(heights), 1, height + 0.1, sharex=True, height_ratios=heights)
        axes = sheet.axes
        axes[0].set_title(shorten(self.table["id"].iloc[0], 60) if "id" in self.table else "")
        axes[-1].set_xlabel(self.time_label)
        for panel in axes:
            panel.margins(x=0.005)
            if self.dated:
                locator = AutoDateLocator(minticks=3, maxticks=int(1.3 * sheet.figure.get_figwidth()) + 2)
                panel.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
        sheet.figure.align_ylabels(axes)
        return sheet

    def broken(self, values: Any) -> Floats:
        return np.insert(floats(values), self.breaks, np.nan)

    def band(self, ax: Any, column: str, shade: str) -> None:
        times, lower, upper = map(self.broken, (self.times, *(self.table[f"{column}_{e}"] for e in ("lower", "upper"))))
        ax.fill_between(
            times, lower, upper, color=shade, alpha=0.17 if shade == INK else 0.25, linewidth=0, rasterized=self.dense
        )
        ax.plot(times, self.broken(self.table[column]), color=shade, linewidth=0.9, rasterized=self.dense)

    def dots(self, ax: Any, values: Floats, by: str) -> None:
        size = 3 if self.dense else 6
        for state, rows in self.table.groupby(by).indices.items():
            style = {"color": colour(state), "markersize": size, "markeredgewidth": 0, "rasterized": self.dense}
            ax.plot(self.times[rows], values[rows], ".", **style)


def clock_of(table: pd.DataFrame) -> pd.Series:
    """The rows' times, or else their `row` numbers."""
    if has_times(table):
        return table["time"]
    return table["row"] if "row" in table else pd.Series(np.arange(len(table)) + 1, table.index, name="row")


def time_label(clock: pd.Series) -> str:
    return "Time (UTC)" if clock.dtype.kind == "M" else str(clock.name).capitalize()


def _decoded(fit: Fit, animal: Any, window: Window, level: float) -> pd.DataFrame:
    rows = _rows_shown(fit.data, animal, window)
    return rows_to_draw(fit, fit.decode(level=level, rows=rows), rows)


def rows_to_draw(fit: Fit, decoded: pd.DataFrame, rows: Any) -> pd.DataFrame:
    """The decoding of some `rows`, with their streams. Where they have no times, they keep their numbers."""
    table = with_data(fit, decoded, fit.data.iloc[rows])
    return table if has_times(table) else table.assign(row=clock_of(fit.data).to_numpy()[rows])


def _rows_shown(table: pd.DataFrame, animal: Any, window: Window) -> Booleans:
    clock = clock_of(table)
    if animal is None and "id" in table:
        animal = table["id"].iloc[0]
    rows = np.ones(len(table), dtype=bool) if animal is None else rows_of(table, animal)
    span = f"{clock[rows].min()} to {clock[rows].max()}"
    if clock.dtype.kind == "M":
        clock = pd.to_datetime(clock, utc=True)
        window = tuple(end and pd.to_datetime(end, utc=True) for end in window)
    start, end = window
    rows = rows & np.asarray(
        clock.between(clock.min() if start is None else start, clock.max() if end is None else end)
    )
    if not rows.any():
        raise MovestateError(f"No row lies in the window. This animal's run from {span}.")
    return np.asarray(rows)


def _draw_stream(ax: Any, line: Timeline, fit: Fit, by: str, units: Units) -> None:
    column = fit.model.modelled_columns()[0]
    values, levels = first_stream(fit, line.table), first_levels(fit)
    ax.plot(line.broken(line.times), line.broken(values), color=GREY, linewidth=0.4, alpha=0.6, rasterized=line.dense)
    line.dots(ax, values, by)
    ax.set_ylabel(label(column, fit.data, units).replace(" (", "\n("))
    if levels:
        ax.set_yticks(range(len(levels)), [shorten(level, 12) for level in levels])
    elif is_skewed(values) and not (values == 0).any():
        ax.set_yscale("log")
        plain_ticks(ax.yaxis)
