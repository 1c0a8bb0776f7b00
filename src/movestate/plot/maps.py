"""Tracks coloured by state."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import FuncFormatter, MaxNLocator

from movestate.common.arrays import Booleans, Floats
from movestate.common.errors import MovestateError
from movestate.geo.geodesy import KM_PER_DEGREE
from movestate.plot.labels import Units, label, numbered, shorten
from movestate.plot.land import land_around
from movestate.plot.sheets import Axes, panels
from movestate.plot.sources import (
    around,
    best_of,
    central_meridian,
    coordinates_of,
    floats,
    in_order,
    is_walk,
    rows_of,
    state_labels,
)
from movestate.plot.style import DENSE, GREY, INK, WIDTH, Plot, colour, styled

_MOST_PANELS = 12
_LAND, _SEA, _COAST = "#F6F4EE", "#DFEAF2", "#A9B7C2"
_FIX = {"color": INK, "marker": "o", "markersize": 1.8, "markeredgewidth": 0, "linestyle": "", "alpha": 0.55}
_OUTLIER = {"color": INK, "marker": "x", "markersize": 3.5, "markeredgewidth": 0.7, "linestyle": ""}
_RECEIVER = {"color": INK, "marker": "^", "markersize": 5, "markerfacecolor": "white", "linestyle": ""}


@styled
def track(
    source: Any,
    animals: Any = None,
    *,
    draws: int = 50,
    receivers: pd.DataFrame | None = None,
    units: Units = None,
    coast: bool = True,
    ax: Axes = None,
) -> Plot:
    """The track coloured by state, with a panel for each of up to 12 animals, or one for them all.

    source: a fit, a comparison, a decoded table, or the result of a walk.
    animals: the name of one animal, or a list of names.
    draws, receivers: for a walk, how many possible paths to show, and a table with the receivers' `lon` and `lat`.
    units: the unit of planar coordinates, as in `{"x": "m", "y": "m"}`.
    coast: whether to draw land and water, from Natural Earth, under longitudes and latitudes.
    ax: Matplotlib axes to draw on. All the animals share a single one.

    >>> decoded = pd.DataFrame({"lon": [4.1, 4.3, 4.4], "lat": [52.1, 52.3, 52.2], "state": [1, 2, 2]})
    >>> ms.plot.track(decoded).savefig("track.pdf")
    """
    layers, result = {}, None if isinstance(source, pd.DataFrame) else best_of(source)
    if result is None:
        table = source
    elif is_walk(result):
        table, fixes = result.track(), result.fixes()
        layers = {"fixes": fixes[~fixes["outlier"]], "outliers": fixes[fixes["outlier"]]}
        layers |= {"draws": result.draws(draws)} if draws else {}
    else:
        table = result.decode()
    if coordinates_of(table) is None or "state" not in table:
        raise MovestateError("A map needs `state`, and `lon` and `lat` or `x` and `y`. For a series, use plot.states.")
    table = table if animals is None else table[rows_of(table, animals)]
    apart = "id" in table and table["id"].nunique() <= _MOST_PANELS and (ax is None or np.size(ax) > 1)
    groups = list(table.groupby("id", sort=False, observed=True)) if apart else [(None, table)]
    columns = 2 if len(groups) == 4 else min(len(groups), 3)
    width = WIDTH if columns > 1 else 0.7 * WIDTH
    sheet = panels(table, ax, len(groups), columns, 0.85 * width / columns, width=width)
    for panel, (name, rows) in zip(sheet.axes, groups, strict=True):
        own = {key: layer[layer["id"].isin(rows["id"].unique())] for key, layer in layers.items()}
        _draw(panel, rows, own, receivers, units)
        if coast and "lon" in rows:
            _draw_land(panel)
        if ax is None:
            # With a fixed shape, the limits and so the ticks do not change as the figure is laid out.
            panel.set_box_aspect(0.9)
        panel.set_title("" if name is None else shorten(name))
    marks = {"fixes": ("Fix", _FIX), "outliers": ("Outlier", _OUTLIER), "draws": ("Possible path", {"color": GREY})}
    others: Any = dict(marks[key] for key, layer in layers.items() if len(layer))
    others |= {} if receivers is None else {"Receiver": _RECEIVER}
    labels = _labels_in(table) if result is None else state_labels(result)
    return sheet.finished(labels, others, states=sorted(table["state"].dropna().unique()))


def _labels_in(table: pd.DataFrame) -> list[str]:
    labels, rows = (
        numbered(int(np.nanmax(floats(table["state"]), initial=0))),
        table.drop_duplicates("state").dropna(subset="state"),
    )
    names = dict(zip(rows["state"], rows["state_name"], strict=True)) if "state_name" in table else {}
    return [str(names.get(state, number)) for state, number in enumerate(labels, start=1)]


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


def _draw_land(ax: Any) -> None:
    """Well beyond the track, since equal scales widen the view. It has no say in the limits."""
    size = max(ax.dataLim.width, ax.dataLim.height, 0.01)
    (west, south), (east, north) = corners = ax.dataLim.padded(3 * size).get_points()
    lon, lat, begins = land_around(*ax.dataLim.padded(size / 2).extents)
    rings = []
    for ring in np.split(np.c_[lon, lat], np.flatnonzero(begins)[1:]):
        (left, bottom), (right, top) = ring.min(axis=0), ring.max(axis=0)
        turns = [turn for turn in (-360, 0, 360) if left + turn < east and right + turn > west]
        if bottom < north and top > south:
            rings += [Path(np.clip(np.r_[ring, ring[:1]] + [turn, 0], *corners), closed=True) for turn in turns]
    outline = Path.make_compound_path(*rings)
    ax.set_facecolor(_SEA)
    # The outline comes first, so that the land covers the seams at 180°.
    ax.add_artist(PathPatch(outline, fill=False, edgecolor=_COAST, linewidth=1, zorder=0, in_layout=False))
    ax.add_artist(PathPatch(outline, facecolor=_LAND, linewidth=0, zorder=0, in_layout=False))


def _add_scale_bar(ax: Any, km_per_degree: float) -> None:
    # Only maps need this import, which is slow.
    from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

    extent = max(ax.dataLim.width * km_per_degree, ax.dataLim.height * KM_PER_DEGREE)
    km = MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(0, extent)[1]
    ax.add_artist(AnchoredSizeBar(ax.transData, km / km_per_degree, f"{km:g} km", "lower right", frameon=False))
