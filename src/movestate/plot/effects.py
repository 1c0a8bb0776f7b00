"""How behaviour changes with a covariate, and between animals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.errors import MovestateError
from movestate.formula.bases import period_of
from movestate.hmm import Fit
from movestate.plot.labels import Units, label, name_of, shorten, unit_of
from movestate.plot.sources import as_fit
from movestate.plot.style import GREY, WIDTH, Plot, add_legend, colour, panels, styled

_POINTS = 61
_MOST_NAMES = 60
_IN_THE_STREAMS_UNIT = ("mean", "sd", "scale", "location")

Held = Mapping[str, Any] | None
"""Values for the other covariates, which are otherwise held at their mean or commonest level."""


@styled
def occupancy(fit: Any, covariate: str, *, at: Held = None, level: float = 0.95, units: Units = None) -> Plot:
    """The long-run share of time in each state along a covariate, or for each animal of a random effect.

    Along a cycle such as `solar_hour` it is the periodic distribution, which lags behind the transitions.
    `at` holds other covariates at the given values, as in `{"temperature": 35}`.
    """
    effect = Effect(fit, covariate, at, level, units)
    table = effect.table[effect.table["parameter"] == "occupancy"]
    if table.empty:
        raise MovestateError("This model has no long-run occupancy: it has one state, or one that is never left.")
    figure, (ax,) = effect.panels(table, 1, 1, 2.3)
    effect.draw(ax, table, table["state"], "Share of time", (0, 1))
    add_legend(figure, range(1, effect.fit.n_states + 1))
    return figure


@styled
def transitions(fit: Any, covariate: str, *, at: Held = None, level: float = 0.95, units: Units = None) -> Plot:
    """The chance of each next state along a covariate, with a panel for each present state."""
    effect = Effect(fit, covariate, at, level, units)
    table = effect.table[effect.table["component"] == "transition"]
    if table.empty:
        raise MovestateError("A model with one state has no transitions.")
    n_states = effect.fit.n_states
    figure, axes = effect.panels(table, n_states, 2 if n_states == 4 else 3, 2.0)
    for ax, (state, rows) in zip(axes, table.groupby("state"), strict=True):
        destination = rows["parameter"].str.split(" -> ").str[1].astype(int)
        effect.draw(ax, rows, destination, "Probability of next state", (0, 1))
        ax.set_title(f"From state {state}")
    add_legend(figure, range(1, n_states + 1))
    return figure


@styled
def emissions(fit: Any, covariate: str, *, at: Held = None, level: float = 0.95, units: Units = None) -> Plot:
    """Each parameter of a stream that depends on a covariate, such as the mean step, along that covariate."""
    effect = Effect(fit, covariate, at, level, units)
    table = effect.table[effect.table["component"].isin(effect.fit.solution.structure.learnt.families)]
    distinct = table.groupby(["component", "parameter", "state"])["estimate"].transform("nunique")
    table = table[distinct.groupby([table["component"], table["parameter"]]).transform("max") > 1]
    if table.empty:
        raise MovestateError(f"No parameter of a stream depends on {covariate!r}. Try plot.occupancy.")
    groups = list(table.groupby(["component", "parameter"], sort=False))
    figure, axes = effect.panels(table, len(groups), 2, 2.3)
    for ax, ((stream, parameter), rows) in zip(axes, groups, strict=True):
        unit = unit_of(stream, effect.fit.data, units) if parameter in _IN_THE_STREAMS_UNIT else ""
        effect.draw(ax, rows, rows["state"], f"{name_of(stream)}: {parameter}" + f" ({unit})" * bool(unit))
    add_legend(figure, range(1, effect.fit.n_states + 1))
    return figure


@styled
def random_effects(fit: Any, *, level: float = 0.95) -> Plot:
    """Each animal's departure from the population, on the link scale, for every parameter with a random effect."""
    table = as_fit(fit).random_effects(level)
    groups = list(table.groupby(["component", "parameter", "term"], sort=False))
    tallest = max(len(rows) for _, rows in groups)
    only_moves = bool((table["component"] == "transition").all())
    figure, axes = panels(
        table, len(groups), 3, _height_for(tallest), sharex=only_moves, sharey=table["term"].nunique() == 1
    )
    for ax, ((component, parameter, _), rows) in zip(axes, groups, strict=True):
        ax.tick_params(labelbottom=True)
        ax.axvline(0, color=GREY, linewidth=0.6)
        _draw_intervals(ax, rows["level"], rows["state"], rows[["estimate", "lower", "upper"]])
        scale = "log-odds" if component == "transition" else "link scale"
        ax.set(title=f"{name_of(component).capitalize()} {parameter.replace('->', '→')}", xlabel=f"Departure ({scale})")
    add_legend(figure, np.unique(table["state"]))
    return figure


@styled
def time_budget(fit: Any, by: str | Sequence[str] = (), *, level: float = 0.95, **options: Any) -> Plot:
    """The share of time in each state with its interval, overall or `by` columns such as "id".

    Other options go to `Fit.time_budget`.
    """
    fit = as_fit(fit)
    table = fit.time_budget(by, level=level, **options)
    groups = table.loc[:, :"state"].iloc[:, :-1]
    names = groups.astype(str).agg(", ".join, axis=1) if groups.shape[1] else pd.Series("All rows", table.index)
    figure, (ax,) = panels(table, 1, 1, _height_for(len(table) * 0.6))
    _draw_intervals(ax, names, table["state"], 100 * table[["share", "share_lower", "share_upper"]])
    ax.set(xlabel=f"Share of time (%), with {100 * level:g}% interval", xlim=(0, 100))
    add_legend(figure, range(1, fit.n_states + 1))
    return figure


class Effect:
    """A fit's predictions over the range, or the levels, that one covariate has in its data."""

    def __init__(self, source: Any, covariate: str, at: Held, level: float, units: Units) -> None:
        self.fit, self.covariate = as_fit(source), covariate
        values = _values_of(self.fit, covariate)
        self.is_numeric = values.dtype.kind == "f"
        self.n_levels = len(values)
        self.label = label(covariate, self.fit.data, units)
        if any(np.size(value) != 1 for value in (at or {}).values()):
            raise MovestateError(f"`at` takes one value for each covariate, not {at}.")
        self.table = self.fit.predict({**(at or {}), covariate: values}, level)

    def panels(self, table: pd.DataFrame, count: int, columns: int, height: float) -> tuple[Plot, list[Any]]:
        if self.is_numeric:
            return panels(table, count, columns, height, width=WIDTH if count > 1 else 0.7 * WIDTH)
        return panels(table, count, columns, _height_for(self.n_levels * self.fit.n_states * 0.6), sharey=True)

    def draw(self, ax: Any, table: pd.DataFrame, states: pd.Series, quantity: str, limits: Any = None) -> None:
        if not self.is_numeric:
            _draw_intervals(ax, table[self.covariate], states, table[["estimate", "lower", "upper"]])
            ax.set(xlabel=quantity, xlim=limits)
            return
        for state, rows in table.groupby(states):
            along = rows[self.covariate]
            ax.fill_between(along, rows["lower"], rows["upper"], color=colour(state), alpha=0.2, linewidth=0)
            ax.plot(along, rows["estimate"], color=colour(state))
        ax.set(xlabel=self.label, ylabel=quantity, ylim=limits, xlim=(along.min(), along.max()))
        if ax.get_xlim() == (0, 24):
            ax.set_xticks(range(0, 25, 6))


def _values_of(fit: Fit, covariate: str) -> Any:
    if covariate not in fit.model.covariates():
        known = ", ".join(fit.model.covariates()) or "none"
        raise MovestateError(f"The model does not use {covariate!r}. Its covariates are: {known}.")
    seen = fit.solution.scored(None)[1].series.covariates[covariate]
    uses = [
        (factor, design.memories[factor.label])
        for design in fit.solution.structure.learnt.designs.values()
        for factor in design.formula.factors
        if factor.columns == [covariate]
    ]
    if seen.dtype.kind not in "fiu" or seen.nunique() == 2 or any("levels" in memory for _, memory in uses):
        return seen.drop_duplicates().sort_values().to_numpy(object)
    low, high = seen.min(), seen.max()
    for factor, _ in uses:
        if (period := period_of(factor)) and 0 <= low < high <= period and high - low > 0.9 * period:
            low, high = 0, period
    return np.linspace(low, high, _POINTS)


def _height_for(lines: float) -> float:
    return float(np.clip(0.5 + 0.16 * lines, 1.0, 8))


def _draw_intervals(ax: Any, names: pd.Series, states: pd.Series, numbers: pd.DataFrame) -> None:
    """A dot and line for each row, with one name's states close together."""
    places, distinct = pd.factorize(names, use_na_sentinel=False)
    every = np.unique(states)
    for rank, state in enumerate(every):
        own = (states == state).to_numpy()
        estimate, lower, upper = numbers[own].to_numpy().T
        heights = places[own] + 0.6 * (rank - (len(every) - 1) / 2) / len(every)
        ax.hlines(heights, lower, upper, color=colour(state), linewidth=1.4)
        ax.plot(estimate, heights, "o", color=colour(state), markersize=4, markeredgewidth=0)
    named = range(0, len(distinct), -(-len(distinct) // _MOST_NAMES))
    ax.set_yticks(named, [shorten(distinct[place]) for place in named])
    ax.set_ylim(len(distinct) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    if len(distinct) <= _MOST_NAMES:
        rules = np.arange(len(distinct) - 1) + 0.5
        ax.hlines(rules, 0, 1, transform=ax.get_yaxis_transform(), color=GREY, linewidth=0.3, alpha=0.5)
