"""Tracks coloured by state."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import FuncFormatter, MaxNLocator

from movestate.common.arrays import Booleans, Floats
from movestate.common.errors import MovestateError
from movestate.plot.labels import Units, label, shorten
from movestate.plot.sources import around, as_fit, central_meridian, coordinates_of, floats, in_order, rows_of
from movestate.plot.style import DENSE, GREY, INK, WIDTH, Plot, add_legend, colour, panels, styled
from movestate.walk import Posterior

KM_PER_DEGREE = 111.2
_MOST_PANELS = 12
_FIX = {"color": INK, "marker": "o", "markersize": 1.8, "markeredgewidth": 0, "linestyle": "", "alpha": 0.55}
_OUTLIER = {"color": INK, "marker": "x", "markersize": 3.5, "markeredgewidth": 0.7, "linestyle": ""}
_RECEIVER = {"color": INK, "marker": "^", "markersize": 5, "markerfacecolor": "white", "linestyle": ""}


@styled
def track(
    source: Any, animals: Any = None, *, draws: int = 50, receivers: pd.DataFrame | None = None, units: Units = None
) -> Plot:
    """The track coloured by state, with a panel for each of up to 12 animals, or one for them all.

    source: a fit, a comparison, a decoded table, or the posterior of a walk.
    animals: the name of one animal, or a list of names.
    draws, receivers: for a walk, how many drawn paths to show, and a table with the receivers' `lon` and `lat`.
    """
    layers = {}
    if isinstance(source, Posterior):
        table, fixes = source.track(), source.fixes()
        layers = {"fixes": fixes[~fixes["outlier"]], "outliers": fixes[fixes["outlier"]]}
        layers |= {"draws": source.draws(draws)} if draws else {}
    else:
        table = source if isinstance(source, pd.DataFrame) else as_fit(source).decode()
    if coordinates_of(table) is None or "state" not in table:
        raise MovestateError("A map needs `state`, and `lon` and `lat` or `x` and `y`. For a series, use plot.states.")
    table = table if animals is None else table[rows_of(table, animals)]
    apart = "id" in table and table["id"].nunique() <= _MOST_PANELS
    groups = list(table.groupby("id", sort=False, observed=True)) if apart else [(None, table)]
    columns = 2 if len(groups) == 4 else min(len(groups), 3)
    width = WIDTH if columns > 1 else 0.7 * WIDTH
    figure, axes = panels(table, len(groups), columns, 0.85 * width / columns, width=width)
    for ax, (name, rows) in zip(axes, groups, strict=True):
        own = {key: layer[layer["id"].isin(rows["id"].unique())] for key, layer in layers.items()}
        _draw(ax, rows, own, receivers, units)
        ax.set_title("" if name is None else shorten(name))
    marks = {"fixes": ("Fix", _FIX), "outliers": ("Outlier", _OUTLIER), "draws": ("Drawn path", {"color": GREY})}
    others: Any = dict(marks[key] for key, layer in layers.items() if len(layer))
    others |= {} if receivers is None else {"Receiver": _RECEIVER}
    add_legend(figure, sorted(table["state"].dropna().unique()), others)
    return figure


def step_states(table: pd.DataFrame, begins: Booleans, *, walk: bool) -> Floats:
    """The state of the step from each row to the next: 0 if it has none, and NaN where there is no such step."""
    states = np.nan_to_num(floats(table["state"]))
    # A walk's state describes the step that ends at its row.
    return np.where(np.r_[begins[1:], True], np.nan, np.roll(states, -1) if walk else states)


def _draw(ax: Any, table: pd.DataFrame, layers: dict[str, pd.DataFrame], receivers: Any, units: Units) -> None:
    table, begins = in_order(table)
    across, up = coordinates_of(table) or ("x", "y")
    meridian = central_meridian(table[across])

    def points(rows: pd.DataFrame) -> Floats:
        return np.array([around(meridian, rows[across]) if across == "lon" else floats(rows[across]), floats(rows[up])])

    path, dense = points(table), len(table) > DENSE
    if "draws" in layers:
        starts = np.flatnonzero(~layers["draws"].duplicated(["draw", "id", "segment"]))
        drawn = np.insert(points(layers["draws"]), starts, np.nan, axis=1)
        ax.plot(*drawn, color=GREY, linewidth=0.3, alpha=0.35, rasterized=True)
    steps = step_states(table, begins, walk=bool(layers))
    # Slow states come last, or the long steps of fast ones would hide them.
    for state in np.unique(steps[~np.isnan(steps)])[::-1]:
        first = np.flatnonzero(steps == state)
        lines = np.stack([path[:, first], path[:, first + 1], np.full((2, len(first)), np.nan)], axis=2).reshape(2, -1)
        style = {"color": colour(state) if state else GREY, "rasterized": dense}
        ax.plot(*lines, linewidth=1.3 if layers else 0.5 if dense else 0.9, solid_capstyle="round", **style)
        if not layers:
            own = path[:, floats(table["state"]) == state]
            ax.plot(*own, ".", markersize=2 if dense else 3.5, markeredgewidth=0, **style)
    if layers:
        ax.plot(*points(layers["fixes"]), **_FIX, rasterized=dense)
        # Neither a wild fix nor a distant receiver may shrink the track to a dot.
        ax.plot([], [], **_OUTLIER)[0].set_data(*points(layers["outliers"]))
    if receivers is not None:
        ax.plot([], [], **_RECEIVER)[0].set_data(*points(receivers))
    ax.set(xlabel=label(across, table, units), ylabel=label(up, table, units))
    ax.locator_params(nbins=4)
    squeeze = np.cos(np.radians(np.nanmean(path[1]))) if across == "lon" else 1
    ax.set_aspect(1 / squeeze, adjustable="datalim")
    if across == "lon":
        ax.xaxis.set_major_formatter(FuncFormatter(lambda lon, _: f"{around(0, lon)[0]:.7g}".replace("-", "−")))
        _add_scale_bar(ax, KM_PER_DEGREE * squeeze)


def _add_scale_bar(ax: Any, km_per_degree: float) -> None:
    # Only maps need this import, which is slow.
    from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

    extent = max(ax.dataLim.width * km_per_degree, ax.dataLim.height * KM_PER_DEGREE)
    km = MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(0, extent)[1]
    ax.add_artist(AnchoredSizeBar(ax.transData, km / km_per_degree, f"{km:g} km", "lower right", frameon=False))
