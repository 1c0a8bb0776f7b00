"""How behaviour changes with a covariate."""

from collections.abc import Mapping
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.errors import MovestateError
from movestate.formula import Formula
from movestate.formula.bases import period_of
from movestate.plot.groups import draw_intervals, height_for, key_to_limits
from movestate.plot.labels import Units, label, name_of, shorten, unit_of
from movestate.plot.sheets import Axes, Sheet, panels
from movestate.plot.sources import best_of, is_dated, is_walk, state_labels
from movestate.plot.style import WIDTH, Plot, colour, styled

_POINTS = 61
_BY_LEVEL = ("re", "C")
IN_THE_STREAMS_UNIT = ("mean", "sd", "scale", "location")
_OF_THE_CHAIN = ("occupancy", "stationary", "dwell_time")

Held = Mapping[str, Any] | None
"""Values for the other covariates, which are otherwise held at their mean or commonest level."""


@styled
def occupancy(
    fit: Any, covariate: str, *, at: Held = None, level: float = 0.95, units: Units = None, ax: Axes = None
) -> Plot:
    """The long-run share of time in each state along a covariate, or for each animal of a random effect.

    Along a cycle such as `solar_hour` it is the periodic distribution, which lags behind the transitions.

    fit: the result of any model, or a comparison.
    covariate: the column that varies along the axis.
    at: values for other covariates, as in `{"temperature": 35}`. The figure states where each is held.
    level: the probability that a band holds.
    units: the units for the axes, as in `{"temperature": "°C"}`.
    ax: Matplotlib axes to draw on.

    >>> data = {"count": [0, 1, 0, 9, 8, 11] * 20, "heat": np.random.default_rng(0).normal(20, 5, 120)}
    >>> fit = ms.HMM({"count": ms.Poisson()}, transitions="~ heat").fit(data, seed=1)
    >>> ms.plot.occupancy(fit, "heat", units={"heat": "°C"}).savefig("occupancy.pdf")
    """
    return Effect(fit, covariate, at, level, units).occupancy(ax)


@styled
def transitions(
    fit: Any, covariate: str, *, at: Held = None, level: float = 0.95, units: Units = None, ax: Axes = None
) -> Plot:
    """The chance of each next state along a covariate, with a panel for each present state.

    In continuous time it shows the rates of switching. The arguments are those of `occupancy`.

    >>> data = {"count": [0, 1, 0, 9, 8, 11] * 20, "heat": np.random.default_rng(0).normal(20, 5, 120)}
    >>> fit = ms.HMM({"count": ms.Poisson()}, transitions="~ heat").fit(data, seed=1)
    >>> ms.plot.transitions(fit, "heat").savefig("transitions.pdf")
    """
    return Effect(fit, covariate, at, level, units).transitions(ax)


@styled
def emissions(
    fit: Any, covariate: str, *, at: Held = None, level: float = 0.95, units: Units = None, ax: Axes = None
) -> Plot:
    """Each parameter of a stream that depends on a covariate, such as the mean step, along that covariate.

    The arguments are those of `occupancy`.

    >>> data = {"count": [0, 1, 0, 9, 8, 11] * 20, "heat": np.random.default_rng(0).normal(20, 5, 120)}
    >>> fit = ms.HMM({"count": ms.Poisson(rate="~ heat")}).fit(data, seed=1)
    >>> ms.plot.emissions(fit, "heat").savefig("counts.pdf")
    """
    return Effect(fit, covariate, at, level, units).emissions(ax)


class Effect:
    """A result's predictions over the range, or the levels, that one covariate has in its data."""

    def __init__(self, source: Any, covariate: str, at: Held, level: float, units: Units) -> None:
        self.result, self.covariate, self.units = best_of(source), covariate, units
        self.labels, self.data = state_labels(self.result), pd.DataFrame() if is_walk(self.result) else self.result.data
        self.values = _values_of(self.result, covariate)
        self.is_numeric = self.values.dtype.kind == "f"
        if any(np.size(value) != 1 for value in (at or {}).values()):
            raise MovestateError(f"`at` takes one value for each covariate, not {at}.")
        self.held = {**self.result.typical, **(at or {})}
        table = self.result.predict({**(at or {}), covariate: self.values}, level)
        is_move, of_chain = table["to_state"] > 0, table["parameter"].isin(_OF_THE_CHAIN)
        self.shares, self.moves = table[(table["parameter"] == "occupancy") & table["estimate"].notna()], table[is_move]
        streams = table[~is_move & ~of_chain]
        self.parameters = streams[
            varies(streams).groupby([streams["component"], streams["parameter"]]).transform("any")
        ]

    @styled
    def occupancy(self, ax: Axes = None) -> Plot:
        if self.shares.empty:
            raise MovestateError(
                "This model gives no long-run occupancy, as when a state is never left. Try plot.transitions."
            )
        sheet = self._panels(self.shares, ax, 1, 1, 2.3)
        self._draw(sheet.axes[0], self.shares, "state", "Share of time", (0, 1))
        return self._finished(sheet)

    @styled
    def transitions(self, ax: Axes = None) -> Plot:
        if self.moves.empty:
            raise MovestateError("A model with one state has no transitions.")
        groups = list(self.moves.groupby("state"))
        sheet = self._panels(self.moves, ax, len(groups), 2 if len(groups) == 4 else 3, 2.0)
        scale = (
            ("Probability of next state", (0, 1))
            if has_chances(self.moves)
            else ("Rate of switching" + " (per hour)" * (is_walk(self.result) or is_dated(self.data)), None)
        )
        for panel, (state, rows) in zip(sheet.axes, groups, strict=True):
            self._draw(panel, rows, "to_state", *scale)
            panel.set_title(shorten(f"From {self.labels[state - 1]}", 44))
        return self._finished(sheet)

    @styled
    def emissions(self, ax: Axes = None) -> Plot:
        if self.parameters.empty:
            raise MovestateError(f"No parameter of a stream depends on {self.covariate!r}. Try plot.occupancy.")
        groups = list(self.parameters.groupby(["component", "parameter"], sort=False))
        sheet = self._panels(self.parameters, ax, len(groups), 2, 2.3)
        for panel, ((stream, parameter), rows) in zip(sheet.axes, groups, strict=True):
            unit = unit_of(stream, self.data, self.units) if parameter in IN_THE_STREAMS_UNIT else ""
            self._draw(panel, rows, "state", f"{name_of(stream)}: {parameter}" + f" ({unit})" * bool(unit))
        return self._finished(sheet)

    def _panels(self, table: pd.DataFrame, ax: Axes, count: int, columns: int, height: float) -> Sheet:
        if self.is_numeric:
            return panels(table, ax, count, columns, height, width=WIDTH if count > 1 else 0.7 * WIDTH)
        return panels(table, ax, count, columns, height_for(len(self.values) * len(self.labels) * 0.6), sharey=True)

    def _draw(self, ax: Any, table: pd.DataFrame, by: str, quantity: str, limits: Any = None) -> None:
        # Each run of rows follows the values asked for, whatever `predict` had to call their column.
        along = pd.Series(np.resize(self.values, len(table)), table.index)
        if not self.is_numeric:
            draw_intervals(ax, along, table[by], table[["estimate", "lower", "upper"]], limits)
            ax.set_xlabel(quantity)
            return
        for state, rows in table.groupby(by):
            ax.plot(self.values, rows["estimate"], color=colour(state))
        ax.update_datalim([(self.values[0], end) for end in table[["lower", "upper"]].stack().pipe(_finite_range)])
        ax.autoscale_view()
        low, high = ax.set_ylim(limits or ax.get_ylim())
        for state, rows in table.groupby(by):
            # A band with no limit fills the panel, where it would otherwise vanish.
            band = rows["lower"].fillna(low).clip(low, high), rows["upper"].fillna(high).clip(low, high)
            ax.fill_between(self.values, *band, color=colour(state), alpha=0.2, linewidth=0)
        ax.set(xlabel=label(self.covariate, self.data, self.units), ylabel=quantity, xlim=self.values[[0, -1]])
        if ax.get_xlim() == (0, 24):
            ax.set_xticks(range(0, 25, 6))

    def _finished(self, sheet: Sheet) -> Plot:
        held = [
            f"the population's average over {name}"
            if value is None
            else f"{name} = " + (f"{value:.4g}" if isinstance(value, float) else shorten(value))
            for name, value in self.held.items()
            if name != self.covariate
        ]
        note = fill(f"Held at {', '.join(held)}", 62) if held else ""
        return sheet.finished(self.labels, {} if self.is_numeric else key_to_limits(sheet.figure.table), note=note)


def varies(predictions: pd.DataFrame) -> pd.Series:
    """Which rows belong to a quantity that changes with the covariate."""
    return predictions.groupby(["component", "parameter", "state"], dropna=False)["estimate"].transform("nunique") > 1


def has_chances(moves: pd.DataFrame) -> bool:
    """Whether moves are probabilities, which include that of staying, or else rates."""
    return bool((moves["state"] == moves["to_state"]).any())


def _finite_range(values: pd.Series) -> pd.Series:
    return values[np.isfinite(values)].agg(["min", "max"]).dropna()


def _values_of(result: Any, covariate: str) -> Any:
    if covariate not in (covariates := result.covariates):
        raise MovestateError(
            f"The model does not use {covariate!r}. Its covariates are: {', '.join(covariates) or 'none'}."
        )
    seen = covariates[covariate].dropna()
    formulas = [Formula(result.model.transitions)] if is_walk(result) else result.model.formulas()
    uses = [factor for formula in formulas for factor in formula.factors if factor.own_columns == [covariate]]
    if seen.dtype.kind not in "fiu" or seen.nunique() == 2 or any(factor.kind in _BY_LEVEL for factor in uses):
        return seen.drop_duplicates().sort_values().to_numpy(object)
    low, high = seen.min(), seen.max()
    for factor in uses:
        if (period := period_of(factor)) and 0 <= low < high <= period and high - low > 0.9 * period:
            low, high = 0, period
    return np.linspace(low, high, _POINTS)
