"""The evidence on how many states there are, and on whether the search found the best fit."""

from typing import Any

import numpy as np
import pandas as pd

from movestate.common.errors import MovestateError
from movestate.plot.sheets import Axes, panels
from movestate.plot.sources import best_of
from movestate.plot.style import GREY, INK, PALE, WIDTH, Plot, plain_ticks, styled

# Criteria are told apart by shape and dash, since colour means a state everywhere else.
_CRITERIA: dict[str, tuple[str, dict[str, Any]]] = {
    "aic": ("AIC", {"color": GREY, "marker": "s", "linestyle": ":"}),
    "bic": ("BIC", {"color": INK, "marker": "o", "linestyle": "--"}),
    "icl": ("ICL", {"color": INK, "marker": "D", "linestyle": "-"}),
    "held_out": ("Held-out deviance", {"color": GREY, "marker": "^", "linestyle": "-."}),
}
_RING = {"marker": "o", "markersize": 11, "fillstyle": "none", "color": "#B3261E", "linestyle": ""}
_OPTIMA: dict[str, dict[str, Any]] = {
    "Best sound": {"marker": "o", "color": INK},
    "Other sound": {"marker": "o", "color": GREY, "fillstyle": "none"},
    "Rejected": {"marker": "x", "color": GREY},
}


@styled
def criteria(choice: Any, *, ax: Axes = None) -> Plot:
    """Each criterion against the number of states, as its distance above its own minimum, which is circled.

    The held-out deviance is −2 times the held-out log-likelihood, so lower is better for all four.

    choice: the result of `compare_states`.
    ax: Matplotlib axes to draw on.

    >>> choice = ms.compare_states(ms.HMM({"count": ms.Poisson()}), {"count": [0, 1, 0, 9, 8, 11] * 20}, [1, 2])
    >>> ms.plot.criteria(choice).savefig("criteria.pdf")
    """
    if not hasattr(choice, "fits"):
        raise MovestateError("plot.criteria shows the result of compare_states.")
    wide = choice.table.set_index("n_states").reindex(columns=list(_CRITERIA)).astype(float)
    wide["held_out"] *= -2
    wide = wide.where(np.isfinite(wide))
    table = wide.reset_index().melt("n_states", var_name="criterion").dropna()
    table["above_minimum"] = table["value"] - table.groupby("criterion")["value"].transform("min")
    sheet = panels(table, ax, 1, 1, 2.4)
    (ax,) = sheet.axes
    ax.axvspan(choice.recommended - 0.3, choice.recommended + 0.3, color=PALE, alpha=0.5, linewidth=0)
    shown = dict(list(table.groupby("criterion", sort=False)))
    for place, (name, rows) in enumerate(shown.items()):
        sizes = rows["n_states"] + 0.12 * (place - (len(shown) - 1) / 2)
        ax.plot(sizes, rows["above_minimum"], markersize=4, linewidth=1, **_CRITERIA[name][1])
        ax.plot(sizes[rows["above_minimum"].idxmin()], 0, **_RING)
    _log_beyond_one(ax, table["above_minimum"])
    ax.set(xlabel="Number of states", ylabel="Above the minimum (log scale)", xticks=wide.index)
    marks = {label: style | {"markersize": 4, "linewidth": 1} for label, style in map(_CRITERIA.__getitem__, shown)}
    return sheet.finished((), marks | {"Minimum": _RING, "Recommended": {"color": PALE, "linewidth": 6}})


@styled
def optima(source: Any, *, ax: Axes = None) -> Plot:
    """Where the starts of the search ended, for a fit or for each fit of a comparison. Area shows their number.

    source: a fit or a comparison.
    ax: Matplotlib axes to draw on.

    >>> fit = ms.HMM({"count": ms.Poisson()}).fit({"count": [0, 1, 0, 9, 8, 11] * 20}, seed=1)
    >>> ms.plot.optima(fit).savefig("optima.pdf")
    """
    fits = source.fits.values() if hasattr(source, "fits") else [best_of(source)]
    if not all(hasattr(fit, "optima") for fit in fits):
        raise MovestateError("plot.optima shows a search for the best fit, and a switching walk makes none.")
    parts = []
    for fit in fits:
        ends = fit.optima[["log_likelihood", "starts", "status", "kind"]].dropna()
        below = ends["log_likelihood"][ends["kind"] == "best"].iloc[0] - ends["log_likelihood"]
        parts.append(ends.assign(n_states=fit.n_states, below_best=below))
    table = pd.concat(parts)[["n_states", "log_likelihood", "below_best", "starts", "status", "kind"]]
    sheet = panels(table, ax, 1, 1, 2.4, width=WIDTH if len(parts) > 2 else 0.7 * WIDTH)
    (ax,) = sheet.axes
    for end in table.itertuples():
        kind = {"best": "Best sound", "sound": "Other sound"}.get(end.kind, "Rejected")
        size = 3 + 10 * np.sqrt(end.starts / table["starts"].max())
        ax.plot(end.n_states, end.below_best, markersize=size, **_OPTIMA[kind])
        if end.kind == "best":
            starts = table["starts"][table["n_states"] == end.n_states].sum()
            ax.annotate(f"{end.starts} of {starts}", (end.n_states, 0), (10, -3), textcoords="offset points", size=8)
    _log_beyond_one(ax, table["below_best"])
    sizes = table["n_states"].unique()
    ax.set(xlabel="Number of states", xticks=sizes, xlim=(sizes.min() - 0.5, sizes.max() + 0.6))
    ax.set_ylabel("Log-likelihood below\nthe best (log scale)")
    ax.invert_yaxis()
    return sheet.finished((), {name: style | {"linestyle": ""} for name, style in _OPTIMA.items()})


def _log_beyond_one(ax: Any, values: pd.Series) -> None:
    """A difference of 3 matters as much to see as one of 30,000."""
    ax.set_yscale("symlog", linthresh=1, linscale=0.5)
    ax.set_ylim(min(-0.7, 2.5 * values.min()), max(10, 2.5 * values.max()))
    plain_ticks(ax.yaxis)
