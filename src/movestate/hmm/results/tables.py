"""The tables that a fit gives about its parameters."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.common.columns import side_by_side
from movestate.common.errors import DataError, MovestateError
from movestate.families import IDENTITY, LOG, LOGIT
from movestate.formula.bases import level_names
from movestate.formula.expressions import lag_of
from movestate.hmm.core.blocks import blocks_that_meet
from movestate.hmm.core.structure import Structure
from movestate.hmm.estimation.quadratic import Quadratic
from movestate.hmm.results import quantities
from movestate.inference.estimates import interval_table, labelled
from movestate.inference.intervals import BOUNDARY, NOTES, REGULAR, Intervals, Quantities
from movestate.results.asking import asked_rows

_SCALES = {link.name: link for link in (IDENTITY, LOG, LOGIT)}
_LABELS = ["component", "parameter", "state"]
_NUMBERS = ["estimate", "se", "lower", "upper", "note"]

Estimator = Callable[[Quantities], Intervals]


def prediction_table(structure: Structure, theta: Floats, covariates: Any, estimate: Estimator) -> pd.DataFrame:
    asked = asked_rows({} if covariates is None else covariates)
    typical = structure.learnt.typical
    for column in asked.columns.difference(list(typical)):
        raise DataError(f"The model does not use {column!r}. Its covariates are: {', '.join(typical) or 'none'}.")
    _check_groups(structure, asked)
    rows = asked.assign(**{column: value for column, value in typical.items() if column not in asked})
    meeting = blocks_that_meet(structure.learnt.blocks, rows, np.arange(len(rows)))
    entries = quantities.Predictions(structure, rows, periodic=True)
    table = interval_table(entries, theta, lambda wanted: estimate(replace(wanted, meeting=meeting)))
    table = _without_long_run(structure, table)
    return side_by_side(asked.iloc[np.arange(len(table)) % len(asked)], table.drop(columns="term"))


def function_table(
    structure: Structure, theta: Floats, function: Callable[..., Any], scale: str, estimate: Estimator
) -> pd.DataFrame:
    if scale not in _SCALES:
        raise MovestateError(f"scale must be one of {', '.join(_SCALES)}, not {scale!r}.")
    link, entries = _SCALES[scale], quantities.parameter_entries(structure)

    def results(thetas: Floats) -> list[Any]:
        listed = entries(thetas)
        each = ([entry._replace(linked=entry.linked[b:]) for entry in listed] for b in range(len(thetas)))
        return [function(quantities.natural_values(one, structure)) for one in each]

    def linked(thetas: Floats) -> Floats:
        values = [list(r.values()) if isinstance(r, Mapping) else np.ravel(r) for r in results(thetas)]
        return np.asarray(link.forward(np.array(values, dtype=float)))

    with np.errstate(all="ignore"):
        (first,) = results(theta[None])
        if np.isnan(linked(theta[None])).any():
            raise MovestateError(f"The function gives {first}, which has no value on the {scale} scale.")
    *numbers, kind = estimate(Quantities(linked, link, has_unit=link is IDENTITY))
    index = list(first) if isinstance(first, Mapping) else None
    return pd.DataFrame(dict(zip(_NUMBERS, [*numbers, NOTES[kind]], strict=True)), index=index)


def random_effect_table(structure: Structure, theta: Floats, estimate: Estimator) -> pd.DataFrame:
    levels = {term.penalty.label: term.penalty.levels for term in structure.penalised if term.penalty.levels}
    if not levels:
        raise MovestateError('The model has no random effect. Add one to a formula, as in "~ (1 | id)".')
    entries = partial(
        quantities.random_effect_entries, quantities.Predictions(structure, structure.typical_row, periodic=False)
    )
    table, labels = interval_table(entries, theta, estimate), [entry.label for entry in entries(theta[None])]
    table["parameter"] = [label._replace(term="").parameter for label in labels]
    table["level"] = [level for label in dict.fromkeys(labels) for level in levels[label.term]]
    return table[[*_LABELS, "term", "level", *_NUMBERS, "to_state"]]


def parameter_table(structure: Structure, theta: Floats, estimate: Estimator) -> pd.DataFrame:
    entries = quantities.parameter_entries(structure)
    table = _without_long_run(structure, interval_table(entries, theta, estimate))
    with np.errstate(all="ignore"):
        has_masses = any(emission.mass for emission in structure.emissions)
        resting = list(quantities.resting_values(entries(theta[None]), structure)) if has_masses else []
    for stream, name, state, value in resting:
        row = (table["component"] == stream) & (table["parameter"] == name) & (table["state"] == state)
        table.loc[row, _NUMBERS] = [value, 0 * value, value, value, NOTES[BOUNDARY]]
    return table


def random_sds(structure: Structure, precision: Floats, quadratic: Quadratic | None, z: float) -> pd.DataFrame:
    """The standard deviation of each random effect, with limits from its marginal likelihood."""
    labels, rows = [], []
    for label, penalty, places, unit in structure.penalised:
        if penalty.levels and quadratic and not structure.is_grouped:
            lower, upper = unit * np.array(quadratic.sd_limits(precision, places, z))
            sd = unit / np.sqrt(precision[places[0]])
            note = NOTES[BOUNDARY if lower == 0 and sd < upper / 10 else REGULAR]
            labels.append(label._replace(term=f"sd of {penalty.label}"))
            rows.append((sd, (upper - lower) / (2 * z), lower, upper, note))
    return labelled(labels, dict(pd.DataFrame(rows, columns=_NUMBERS)))


def term_table(structure: Structure, precision: Floats, quadratic: Quadratic | None) -> pd.DataFrame:
    """A smooth's count includes its straight part, so 1 means a line, and 0 a cycle that is flat."""
    degrees = quadratic.degrees_of_freedom(precision) if quadratic else np.empty(0)
    straight = {name for design in structure.learnt.designs.values() for name in design.names}
    terms = structure.penalised
    table = labelled([term.label for term in terms], {}).assign(
        term=[term.penalty.label for term in terms],
        edf=[degrees[term.places].sum() + (f"{term.penalty.label}[linear]" in straight) for term in terms],
    )
    return table[[*_LABELS, "term", "edf", "to_state"]]


def starting_values(structure: Structure, theta: Floats) -> dict[str, Any]:
    chain, typical = structure.chain, quantities.Predictions(structure, structure.typical_row, periodic=False)
    values: dict[str, Any] = {stream: {} for stream in structure.learnt.families}
    with np.errstate(all="ignore"):
        for emission, parameters in zip(
            structure.emissions, typical.parameters(theta[None], typical.bases), strict=False
        ):
            for name, link, value in zip(emission.names, emission.links, (p[0, :, 0] for p in parameters), strict=True):
                # A value that has rounded to the end of its range cannot start a search.
                inside = np.isfinite(link.forward(value))
                values[emission.stream][name] = np.where(inside, value, value * (1 - 1e-9) + 1e-12)
    matrix, initial = chain.matrices_at(structure.typical_row)(theta[None]), {}
    values["transition_matrix"] = (typical.grouping(theta[None]).moves(matrix) if structure.is_grouped else matrix)[
        0, 0
    ]
    if not chain.stationary:
        initial = {"initial": np.bincount(chain.behaviour_of_state, chain.shared_initial(theta[None])[0])}
    return values | initial


def _without_long_run(structure: Structure, table: pd.DataFrame) -> pd.DataFrame:
    """Where the moves depend on the streams' own past, which cannot be held at one value, there is no such figure."""
    streams = structure.model.modelled_columns()
    if any(lag_of(column)[0] in streams for column in structure.chain.covariates):
        long_run = (table["component"] == "chain") & table["parameter"].isin(["stationary", "occupancy", "dwell_time"])
        table.loc[long_run, _NUMBERS] = [np.nan] * 4 + ["see time_budget()"]
    return table


def _check_groups(structure: Structure, asked: pd.DataFrame) -> None:
    """A misspelt animal would otherwise get the population's values without a word."""
    for design in structure.learnt.designs.values():
        for factor in design.formula.factors:
            if factor.kind == "re" and factor.columns[0] in asked:
                known = design.memories[factor.label]["levels"]
                for level in set(level_names(asked[factor.columns[0]])) - set(known):
                    raise DataError(
                        f"{factor.label} has no level {level!r}. Leave it out to predict for the population."
                    )
