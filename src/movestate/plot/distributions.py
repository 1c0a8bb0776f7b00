"""Each state's fitted distribution over a histogram of the data."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.families import Categorical, Family
from movestate.hmm import Fit
from movestate.hmm.spec.model import stream_columns, stream_name
from movestate.plot.labels import Units, label, numbered, shorten
from movestate.plot.sheets import Axes, panels
from movestate.plot.sources import as_fit, is_skewed, state_labels
from movestate.plot.style import GREY, INK, PALE, WIDTH, Plot, colour, plain_ticks, styled

_POINTS_PER_BAR = 6
_ROWS_AVERAGED = 400
_TAIL = 0.001


class Bars(NamedTuple):
    """The bars of one column, and the finer steps at which curves are drawn over them."""

    edges: Floats
    fine_edges: Floats
    log: bool

    def centres(self, edges: Floats) -> Floats:
        return np.asarray(np.sqrt(edges[:-1] * edges[1:]) if self.log else (edges[:-1] + edges[1:]) / 2)


@styled
def densities(*fits: Any, log: bool | None = None, units: Units = None, ax: Axes = None) -> Plot:
    """Each state's distribution, weighted by its share of the rows, over a histogram of each stream.

    Several fits of the same data are drawn side by side. Exact zeros have a bar of their own. Where parameters
    depend on covariates, a curve is the average over that state's rows.

    log: whether positive streams get a logarithmic axis. By default, those too skewed to read without one.
    units: the units for the axes, as in `{"step": "m"}`.
    ax: Matplotlib axes to draw on.

    >>> fit = ms.HMM({"count": ms.Poisson()}).fit({"count": [0, 1, 0, 9, 8, 11] * 20}, seed=1)
    >>> ms.plot.densities(fit).savefig("densities.pdf")
    """
    each = [as_fit(fit) for fit in fits]
    tables = [_table(fit, log) for fit in each]
    columns = each[0].model.modelled_columns()
    several = len(each) > 1
    sheet = panels(
        pd.concat(tables),
        ax,
        len(columns) * len(each),
        len(each) if several else 2,
        2.1,
        width=WIDTH if len(columns) * len(each) > 1 else 0.75 * WIDTH,
        sharey="row" if several else False,
    )
    figure, axes = sheet.figure, sheet.axes
    cells = [(column, fit, table) for column in columns for fit, table in zip(each, tables, strict=True)]
    tallest = figure.table[figure.table["series"] == "data"].groupby("column")["percent"].max()
    for ax, (column, fit, table) in zip(axes, cells, strict=True):
        stream = next(stream for stream in fit.model.streams if column in stream_columns(stream))
        rows = table[table["column"] == column]
        _draw(ax, rows, fit.solution.structure.learnt.families[stream_name(stream)], fit.n_states)
        # A density that is infinite at 0 would otherwise flatten the bars.
        top = np.clip(figure.table["percent"][figure.table["column"] == column].max(), None, 1.5 * tallest[column])
        ax.set(xlabel=label(column, fit.data, units), ylabel="Rows in each bar (%)", ylim=(0, 1.06 * top))
        if several:
            ax.set_title(f"{fit.n_states} state{'s' * (fit.n_states > 1)}")
    others = {"All states": {"color": INK, "linestyle": "--", "linewidth": 1}, "Data": {"color": PALE, "linewidth": 6}}
    return sheet.finished(numbered(max(fit.n_states for fit in each)) if several else state_labels(each[0]), others)


def _table(fit: Fit, log: bool | None) -> pd.DataFrame:
    likelihood = fit.solution.scored(None)[1]
    smoothed, parts = likelihood.smoothed(fit.solution.theta), []
    for stream in fit.model.streams:
        values = np.atleast_2d(likelihood.series.values[stream_name(stream)])
        for place, column in enumerate(stream_columns(stream)):
            rows = _column_table(fit, stream, place, values[place], smoothed, log)
            parts.append(rows.assign(n_states=fit.n_states, column=column))
    return pd.concat(parts)[["n_states", "column", "series", "value", "left", "right", "percent", "log"]]


def _column_table(fit: Fit, stream: Any, place: int, y: Floats, smoothed: Floats, log: bool | None) -> pd.DataFrame:
    """Percentages of the rows in a bar's width. A point mass is a bar whose `left` and `right` are equal."""
    own, *masses = (emission for emission in fit.solution.structure.emissions if emission.stream == stream_name(stream))
    points = [emission.point for emission in masses]
    seen = np.flatnonzero(~np.isnan(y))
    spread = y[seen][~np.isin(y[seen], points)]
    bars = _bars(spread, own.family, log)
    fitted, fitted_points = np.empty((len(smoothed), len(bars.fine_edges) - 1)), np.empty((len(smoothed), len(points)))
    covariates = fit.solution.scored(None)[1].series.covariates
    at = np.floor(bars.fine_edges) if own.family.discrete else bars.fine_edges
    n_columns = len(stream_columns(stream))
    for state, weights in enumerate(smoothed[:, seen]):
        # Rows at even steps of the state's cumulative probability stand for all of its rows.
        steps = (np.arange(_ROWS_AVERAGED) + 0.5) / _ROWS_AVERAGED * weights.sum()
        rows = covariates.iloc[seen[np.searchsorted(weights.cumsum(), steps)]]
        rest = np.array([100 * weights.mean()])
        for k, mass in enumerate(masses):
            chance = mass.parameters_by_row(fit.solution.theta, rows)[0][state]
            fitted_points[state, k], rest = np.mean(rest * chance), rest * (1 - chance)
        parameters = [values[state][:, None] for values in own.parameters_by_row(fit.solution.theta, rows)]
        with np.errstate(all="ignore"):
            if n_columns > 1:
                below = own.family.cdf(np.tile(at, (n_columns, 1)), *parameters)[place]
            else:
                below = own.family.cdf(at, *parameters)
        fitted[state] = np.mean(rest[:, None] * np.diff(below), axis=0)
    fitted *= (len(bars.fine_edges) - 1) / (len(bars.edges) - 1)
    # A behaviour's curve is the sum of those of its inner states.
    members = np.equal.outer(np.arange(fit.n_states) + 1, fit.behaviour_of_state)
    fitted, fitted_points = members @ fitted, members @ fitted_points

    def series(name: str, edges: Floats, percent: Floats, at_points: Floats) -> pd.DataFrame:
        sides = {"value": bars.centres(edges), "left": edges[:-1], "right": edges[1:]}
        columns = {side: np.r_[points, values] for side, values in sides.items()}
        return pd.DataFrame({"series": name, **columns, "percent": np.r_[at_points, percent], "log": bars.log})

    counts = np.histogram(spread, bars.edges)[0], np.array([np.sum(y == point) for point in points])
    return pd.concat(
        [
            series("data", bars.edges, *(100 * count / len(seen) for count in counts)),
            *(series(f"state {s + 1}", bars.fine_edges, fitted[s], fitted_points[s]) for s in range(fit.n_states)),
            series("all states", bars.fine_edges, fitted.sum(axis=0), fitted_points.sum(axis=0)),
        ]
    )


def _bars(y: Floats, family: Family, log: bool | None) -> Bars:
    count = int(np.clip(2.5 * len(y) ** (1 / 3), 12, 45))
    low, high = float(np.quantile(y, _TAIL, method="lower")), float(np.quantile(y, 1 - _TAIL, method="higher"))
    if family.discrete:
        if isinstance(family, Categorical):
            low, high = 0, len(family.learnt["levels"]) - 1
        width = np.ceil((high - low + 1) / 60)
        edges = np.arange(low - 0.5, high + width, width)
        return Bars(edges, edges, False)
    positive = "zero_mass" in family.masses
    log = positive and (is_skewed(y) if log is None else log)
    if family.circular:
        low, high, count = -np.pi, np.pi, min(count, 31) | 1
    elif positive and not log and low < high / 4:
        low = 0
    fine = (np.geomspace if log else np.linspace)(low, high, count * _POINTS_PER_BAR + 1)
    return Bars(fine[::_POINTS_PER_BAR], fine, log)


def _draw(ax: Any, table: pd.DataFrame, family: Family, n_states: int) -> None:
    exact = table["left"] == table["right"]
    spread, points = dict(list(table[~exact].groupby("series"))), table[exact]
    data, log = spread["data"], table["log"].iloc[0]
    edges = np.r_[data["left"], data["right"].iloc[-1]]
    ax.stairs(data["percent"], edges, fill=True, color=PALE)
    ax.vlines(edges[1:-1], 0, data["percent"].max(), color="white", linewidth=0.5, zorder=1)
    marks = {"marker": "o", "markersize": 3.5} if family.discrete else {}
    categorical = isinstance(family, Categorical)
    styles: dict[str, Any] = {f"state {state}": {"color": colour(state)} for state in range(1, n_states + 1)}
    styles["all states"] = {"color": INK, "linestyle": "--", "linewidth": 0.9}
    for name, style in styles.items():
        unjoined = {"linestyle": "", "marker": "_", "markersize": 16, "markeredgewidth": 2} if categorical else {}
        ax.plot(spread[name]["value"], spread[name]["percent"], **marks | style | unjoined)
    ax.set(xscale="log" if log else "linear", xlim=(edges[0], edges[-1]))
    if log:
        plain_ticks(ax.xaxis)
    elif family.circular:
        ax.set_xticks(np.pi * np.linspace(-1, 1, 5), ["−π", "−π/2", "0", "π/2", "π"])
    elif categorical:
        ax.set_xticks(data["value"], [shorten(level, 12) for level in family.learnt["levels"]])
    elif family.discrete:
        ax.locator_params(axis="x", integer=True)
    for point, rows in points.groupby("value"):
        _draw_point_mass(ax, point, rows.set_index("series")["percent"], styles, edges, log)


def _draw_point_mass(ax: Any, point: float, percent: pd.Series, styles: Any, edges: Floats, log: bool) -> None:
    """A bar apart from the others: before them for a floor, and after them for a ceiling."""
    is_low = point < np.median(edges)
    outer, inner = edges[:2] if is_low else edges[:-3:-1]
    bar = np.array([1.2, 1.7, 2.2, 3.0])
    near, centre, far, limit = outer * (outer / inner) ** bar if log else outer + (outer - inner) * bar
    ax.fill_between([near, far], percent["data"], color=PALE, linewidth=0)
    for name, style in styles.items():
        ax.plot(centre, percent[name], marker="o", markersize=3, color=style["color"], clip_on=False)
    ax.annotate(
        f"exactly {point:g}",
        (centre, min(percent.max(), 0.55 * ax.dataLim.ymax)),
        (0, 5),
        textcoords="offset points",
        rotation=90,
        ha="center",
        va="bottom",
        size=7,
        color=GREY,
    ).set_in_layout(False)
    ax.set_xticks([tick for tick in ax.get_xticks() if edges[0] <= tick <= edges[-1]])
    ax.set_xlim(**{"left" if is_low else "right": limit})
