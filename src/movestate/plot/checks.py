"""Whether a fit describes its data."""

from typing import Any

import pandas as pd

from movestate.hmm import checks
from movestate.hmm.checks import Checks
from movestate.plot.labels import name_of, shorten
from movestate.plot.sources import as_fit
from movestate.plot.style import GREY, INK, PALE, Plot, add_legend, colour, panels, plain_ticks, styled

_LAG = "Lag (rows)"


@styled
def residuals(fit: Any, *, level: float = 0.95, seed: int | None = 0) -> Plot:
    """Each stream's pseudo-residuals against normal quantiles, and their autocorrelation, with pointwise bands.

    The result of `fit.check()` may stand in for the fit.
    """
    if isinstance(fit, Checks):
        qq, lags = fit.qq, fit.autocorrelation
    else:
        qq, lags = (f(as_fit(fit), level=level, seed=seed) for f in (checks.qq_table, checks.autocorrelation_table))
    streams = qq["stream"].unique()
    figure, axes = panels(_stacked(qq=qq, autocorrelation=lags), 2 * len(streams), 2, 1.9, width_ratios=[2, 3])
    for stream, left, right in zip(streams, axes[::2], axes[1::2], strict=True):
        rows = qq[qq["stream"] == stream]
        _draw_band(left, rows, "expected", "expected")
        left.plot(rows["expected"], rows["observed"], ".", color=INK, markersize=3, markeredgewidth=0)
        left.set(title=shorten(name_of(stream)), xlabel="Normal quantile (sd)", ylabel="Pseudo-residual (sd)")
        rows = lags[lags["stream"] == stream]
        _draw_band(right, rows.assign(zero=0), "lag", "zero")
        right.vlines(rows["lag"], 0, rows["observed"], color=INK, linewidth=1.6)
        right.set(xlabel=_LAG, ylabel="Autocorrelation")
    add_legend(figure, (), {"Residuals": {"color": INK}, "Band if the model is right": {"color": PALE, "linewidth": 6}})
    return figure


@styled
def simulation_checks(fit: Any, **options: Any) -> Plot:
    """The autocorrelation of the first stream and the lengths of bouts, against series simulated from the fit.

    The result of `fit.check()` may stand in for the fit. The options are `lags`, `replicates`, `level` and `seed`.
    """
    lags, bouts = fit.simulated if isinstance(fit, Checks) else checks.simulation_checks(as_fit(fit), **options)
    has_bouts = bouts["state"].nunique() > 1
    figure, axes = panels(_stacked(autocorrelation=lags, bouts=bouts), 1 + has_bouts, 2, 2.0)
    _draw_band(axes[0], lags, "lag", "simulated")
    axes[0].plot(lags["lag"], lags["observed"], "o", color=INK, markersize=2.5)
    axes[0].set(title=", ".join(map(name_of, lags["stream"].unique())), xlabel=_LAG, ylabel="Autocorrelation")
    if has_bouts:
        for state, rows in bouts.groupby("state"):
            axes[1].fill_between(rows["length"], rows["lower"], rows["upper"], color=colour(state), alpha=0.25, lw=0)
            axes[1].plot(rows["length"], rows["observed"], "o", color=colour(state), markersize=2.5)
        axes[1].set(title="Bouts", xlabel="Length (rows)", ylabel="Share at least this long", xscale="log")
        plain_ticks(axes[1].xaxis)
    data = {"color": INK, "marker": "o", "markersize": 3, "linestyle": ""}
    states = bouts["state"].unique() if has_bouts else ()
    add_legend(figure, states, {"Data": data, "Simulations": {"color": PALE, "linewidth": 6}})
    return figure


def _stacked(**tables: pd.DataFrame) -> pd.DataFrame:
    return pd.concat(tables, names=["check"]).reset_index("check")


def _draw_band(ax: Any, rows: pd.DataFrame, along: str, centre: str) -> None:
    ax.fill_between(rows[along], rows["lower"], rows["upper"], color=PALE, linewidth=0)
    ax.plot(rows[along], rows[centre], color=GREY, linewidth=0.6)
