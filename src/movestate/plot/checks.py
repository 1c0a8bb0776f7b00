"""Whether a fit describes its data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.errors import MovestateError
from movestate.hmm import checks
from movestate.hmm.checks import Checks
from movestate.plot.labels import name_of, numbered, shorten
from movestate.plot.sheets import Axes, panels
from movestate.plot.sources import as_fit, best_of, is_walk, state_labels
from movestate.plot.style import GREY, INK, PALE, Plot, colour, plain_ticks, styled
from movestate.results.residuals import ResidualChecks

_LAG = "Lag (rows)"
_MOST_BARS = 30


@styled
def residuals(fit: Any, *, level: float = 0.95, seed: int | None = 0, ax: Axes = None) -> Plot:
    """Each stream's pseudo-residuals against normal quantiles, and their autocorrelation, with pointwise bands.

    fit: the result of any model, a comparison, or the result of `fit.check()`.
    level: the probability that a band holds.
    seed: for the random part of the residuals of counts and exact zeros.
    ax: Matplotlib axes to draw on.

    >>> fit = ms.HMM({"count": ms.Poisson()}).fit({"count": [0, 1, 0, 9, 8, 11] * 20}, seed=1)
    >>> ms.plot.residuals(fit).savefig("residuals.pdf")
    """
    if not isinstance(fit, ResidualChecks) and is_walk(walk := best_of(fit)):
        fit = walk.check(level=level)
    if isinstance(fit, ResidualChecks):
        qq, lags = fit.qq, fit.autocorrelation
    else:
        qq, lags = (f(as_fit(fit), level=level, seed=seed) for f in (checks.qq_table, checks.autocorrelation_table))
    streams = qq["stream"].unique()
    sheet = panels(_stacked(qq=qq, autocorrelation=lags), ax, 2 * len(streams), 2, 1.9, width_ratios=[2, 3])
    for stream, left, right in zip(streams, sheet.axes[::2], sheet.axes[1::2], strict=True):
        rows = qq[qq["stream"] == stream]
        _draw_band(left, rows, "expected", "expected")
        left.plot(rows["expected"], rows["observed"], ".", color=INK, markersize=3, markeredgewidth=0)
        left.set(title=shorten(name_of(stream)), xlabel="Normal quantile (sd)", ylabel="Pseudo-residual (sd)")
        rows = lags[lags["stream"] == stream]
        _draw_band(right, rows.assign(zero=0), "lag", "zero")
        right.vlines(rows["lag"], 0, rows["observed"], color=INK, linewidth=1.6)
        right.set(title=shorten(name_of(stream)), xlabel=_LAG, ylabel="Autocorrelation")
    return sheet.finished(
        (), {"Residuals": {"color": INK}, "Band if the model is right": {"color": PALE, "linewidth": 6}}
    )


@styled
def simulation_checks(fit: Any, *, ax: Axes = None, labels: Sequence[str] = (), **options: Any) -> Plot:
    """The autocorrelation of the first stream and the lengths of bouts, against series simulated from the fit.

    fit: a fit, a comparison, or the result of `fit.check()`, which adds the displacement of a track.
    ax: Matplotlib axes to draw on.
    labels: what to call the states, for the result of `fit.check()`, which does not know their names.
    options: `lags`, `replicates`, `level` and `seed`.

    >>> fit = ms.HMM({"count": ms.Poisson()}).fit({"count": [0, 1, 0, 9, 8, 11] * 20}, seed=1)
    >>> ms.plot.simulation_checks(fit, replicates=19).savefig("checks.pdf")
    """
    lags, bouts = fit.simulated if isinstance(fit, Checks) else checks.simulation_checks(as_fit(fit), **options)
    has_bouts = bouts["state"].nunique() > 1
    tracks = fit.tracks if isinstance(fit, Checks) and len(fit.tracks) else None
    table = _stacked(autocorrelation=lags, bouts=bouts, **{} if tracks is None else {"tracks": tracks})
    sheet = panels(table, ax, 1 + has_bouts + (tracks is not None), 3, 2.0)
    axes = sheet.axes
    _draw_band(axes[0], lags, "lag", "simulated")
    axes[0].plot(lags["lag"], lags["observed"], "o", color=INK, markersize=2.5)
    axes[0].set(title=", ".join(map(name_of, lags["stream"].unique())), xlabel=_LAG, ylabel="Autocorrelation")
    if has_bouts:
        for state, rows in bouts.groupby("state"):
            axes[1].fill_between(rows["length"], rows["lower"], rows["upper"], color=colour(state), alpha=0.25, lw=0)
            axes[1].plot(rows["length"], rows["observed"], "o", color=colour(state), markersize=2.5)
        axes[1].set(title="Bouts", xlabel="Length (rows)", ylabel="Share at least this long", xscale="log")
        plain_ticks(axes[1].xaxis)
    if tracks is not None:
        rows = tracks[tracks["statistic"] == "displacement"]
        _draw_band(axes[-1], rows, "lag", "simulated")
        axes[-1].plot(rows["lag"], rows["observed"], "o", color=INK, markersize=2.5)
        axes[-1].set(title="Displacement", xlabel=_LAG, ylabel="Distance (in the unit of steps)", xscale="log")
        plain_ticks(axes[-1].xaxis)
    data = {"color": INK, "marker": "o", "markersize": 3, "linestyle": ""}
    labels = labels or (numbered(bouts["state"].max()) if isinstance(fit, Checks) else state_labels(as_fit(fit)))
    return sheet.finished(labels if has_bouts else (), {"Data": data, "Simulations": {"color": PALE, "linewidth": 6}})


@styled
def stays(fit: Any, *, seed: int | None = 0, ax: Axes = None) -> Plot:
    """How long stays in each state last under the model, over the lengths of the decoded stays.

    Decoding overlooks some very short stays, so the first bar tends to fall short even if the model is right.

    fit: a fit or a comparison.
    seed: for the simulation that gives the model's stays.
    ax: Matplotlib axes to draw on.

    >>> fit = ms.HMM({"count": ms.Poisson()}).fit({"count": [0, 1, 0, 9, 8, 11] * 20}, seed=1)
    >>> ms.plot.stays(fit).savefig("stays.pdf")
    """
    fit = as_fit(fit)
    if fit.n_states == 1:
        raise MovestateError("A model with one state has no stays.")
    table, labels = fit.stays(seed=seed), state_labels(fit)
    sheet = panels(table, ax, fit.n_states, 2 if fit.n_states == 4 else 3, 1.9)
    for panel, (state, rows) in zip(sheet.axes, table.groupby("state"), strict=True):
        width = -(-len(rows) // _MOST_BARS)
        bars = 100 * rows.groupby((rows["length"] - 1) // width)[["decoded", "fitted"]].sum()
        edges = 0.5 + width * np.arange(len(bars) + 1)
        panel.stairs(bars["decoded"], edges, fill=True, color=PALE)
        panel.plot(edges[:-1] + width / 2, bars["fitted"], ".-", color=colour(state))
        panel.set(title=shorten(labels[state - 1], 40), xlabel="Length of stay (rows)", ylabel="Stays in each bar (%)")
        panel.locator_params(axis="x", integer=True)
    return sheet.finished((), {"Fitted": {"color": INK, "marker": "."}, "Decoded": {"color": PALE, "linewidth": 6}})


def _stacked(**tables: pd.DataFrame) -> pd.DataFrame:
    return pd.concat(tables, names=["check"]).reset_index("check")


def _draw_band(ax: Any, rows: pd.DataFrame, along: str, centre: str) -> None:
    ax.fill_between(rows[along], rows["lower"], rows["upper"], color=PALE, linewidth=0)
    ax.plot(rows[along], rows[centre], color=GREY, linewidth=0.6)
