"""Estimates with their intervals, for each animal or other group."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from movestate.plot.labels import name_of, shorten
from movestate.plot.sheets import Axes, panels
from movestate.plot.sources import as_fit, best_of, state_labels
from movestate.plot.style import GREY, Plot, colour, styled

_MOST_NAMES = 60
_NO_LIMIT = {"color": GREY, "marker": ">", "markersize": 4, "linewidth": 0.9, "linestyle": ":"}


@styled
def random_effects(fit: Any, *, level: float = 0.95, ax: Axes = None) -> Plot:
    """Each animal's departure from the population, on the link scale, for every parameter with a random effect.

    An interval with no limit runs to the edge of its panel, and ends in an arrow.

    fit: a fit or a comparison.
    level: the probability that an interval holds.
    ax: Matplotlib axes to draw on.

    >>> data = {"id": np.repeat(list("abcd"), 30), "y": np.random.default_rng(0).normal(np.repeat([0, 1, 2, 4], 30))}
    >>> fit = ms.HMM({"y": ms.Normal(mean="~ (1 | id)")}, 1).fit(data, seed=1)
    >>> ms.plot.random_effects(fit).savefig("animals.pdf")
    """
    fit = as_fit(fit)
    table, labels = fit.random_effects(level), state_labels(fit)
    groups = [rows for _, rows in table.groupby(["component", "parameter", "term"], sort=False)]
    sheet = panels(table, ax, len(groups), 3, height_for(max(map(len, groups))), sharey=table["term"].nunique() == 1)
    for panel, rows in zip(sheet.axes, groups, strict=True):
        first = rows.iloc[0]
        panel.axvline(0, color=GREY, linewidth=0.6)
        draw_intervals(panel, rows["level"], rows["state"], rows[["estimate", "lower", "upper"]])
        if first["to_state"]:
            panel.set(title=f"Move from state {first['state']} to {first['to_state']}", xlabel="Departure (log-odds)")
        else:
            title = f"{name_of(first['component'])}: {first['parameter']}"
            panel.set(title=shorten(title, 40), xlabel="Departure (link scale)")
    return sheet.finished(labels, key_to_limits(table), states=np.unique(table["state"]))


@styled
def time_budget(
    fit: Any, by: str | Sequence[str] = (), *, level: float = 0.95, ax: Axes = None, **options: Any
) -> Plot:
    """The share of time in each state, with its interval.

    fit: the result of any model, or a comparison.
    by: the columns to group by, such as "id". By default, all rows are one group.
    level: the probability that an interval holds.
    ax: Matplotlib axes to draw on.
    options: those of the result's own `time_budget`, such as `draws`.

    >>> fit = ms.HMM({"count": ms.Poisson()}).fit({"count": [0, 1, 0, 9, 8, 11] * 20}, seed=1)
    >>> ms.plot.time_budget(fit).savefig("budget.pdf")
    """
    result = best_of(fit)
    return budget_figure(result.time_budget(by, level=level, **options), state_labels(result), level, ax)


@styled
def budget_figure(table: pd.DataFrame, labels: list[str], level: float, ax: Axes = None) -> Plot:
    groups = table.loc[:, :"state"].iloc[:, :-1]
    names = groups.map(str).agg(", ".join, axis=1) if groups.shape[1] else pd.Series("All", table.index)
    sheet = panels(table, ax, 1, 1, height_for(len(table) * 0.6))
    draw_intervals(sheet.axes[0], names, table["state"], 100 * table[["share", "share_lower", "share_upper"]], (0, 100))
    sheet.axes[0].set(xlabel=f"Share of time (%), with {100 * level:g}% interval")
    return sheet.finished(labels)


def height_for(lines: float) -> float:
    return float(np.clip(0.5 + 0.16 * lines, 1.0, 8))


def key_to_limits(table: pd.DataFrame) -> dict[str, Any]:
    return {} if np.isfinite(table[["lower", "upper"]]).all(axis=None) else {"No limit": _NO_LIMIT}


def draw_intervals(ax: Any, names: pd.Series, states: pd.Series, numbers: pd.DataFrame, limits: Any = None) -> None:
    """A dot and line for each row of estimate, lower and upper, with one name's states close together."""
    places, distinct = pd.factorize(names, use_na_sentinel=False)
    every, ranks = np.unique(states, return_inverse=True)
    heights = places + 0.6 * (ranks - (len(every) - 1) / 2) / len(every)
    estimate, *ends = numbers.to_numpy(float).T
    colours = np.array([colour(state) for state in states])
    ax.hlines(heights, *(np.where(np.isfinite(end), end, estimate) for end in ends), colors=colours, linewidth=1.4)
    ax.scatter(estimate, heights, 16, colours, linewidths=0, zorder=3, clip_on=False)
    for end, edge, arrow in zip(ends, ax.set_xlim(limits or ax.get_xlim()), "<>", strict=True):
        if (lost := ~np.isfinite(end)).any():
            ax.hlines(heights[lost], estimate[lost], edge, colors=colours[lost], linewidth=0.9, linestyle=":")
            ax.scatter(np.full(lost.sum(), edge), heights[lost], 16, colours[lost], marker=arrow, clip_on=False)
    named = range(0, len(distinct), -(-len(distinct) // _MOST_NAMES))
    ax.set_yticks(named, [shorten(distinct[place], 20) for place in named])
    ax.set_ylim(len(distinct) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    if len(distinct) <= _MOST_NAMES:
        rules = np.arange(len(distinct) - 1) + 0.5
        ax.hlines(rules, 0, 1, transform=ax.get_yaxis_transform(), color=GREY, linewidth=0.3, alpha=0.5)
