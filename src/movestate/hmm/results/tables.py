"""The tables that a fit gives about its parameters."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.common.errors import DataError, MovestateError
from movestate.families import IDENTITY, LOG, LOGIT
from movestate.formula.bases import level_names
from movestate.hmm.core.structure import Structure
from movestate.hmm.data.table import as_frame, side_by_side
from movestate.hmm.estimation.penalties import Quadratic
from movestate.hmm.results import quantities
from movestate.inference.estimates import interval_table, labelled
from movestate.inference.intervals import BOUNDARY, NOTES, REGULAR, Intervals, Quantities

MAX_PREDICTIONS = 100_000
_SCALES = {link.name: link for link in (IDENTITY, LOG, LOGIT)}
_LABELS = ["component", "parameter", "state"]
_NUMBERS = ["estimate", "se", "lower", "upper", "note"]

Estimator = Callable[[Quantities], Intervals]


def prediction_table(structure: Structure, theta: Floats, covariates: Any, estimate: Estimator) -> pd.DataFrame:
    asked = _asked_rows({} if covariates is None else covariates)
    typical = structure.learnt.typical
    for column in asked.columns.difference(list(typical)):
        raise DataError(f"The model does not use {column!r}. Its covariates are: {', '.join(typical) or 'none'}.")
    _check_groups(structure, asked)
    rows = asked.assign(**{column: value for column, value in typical.items() if column not in asked})
    table = interval_table(quantities.Predictions(structure, rows, periodic=True), theta, estimate)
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
        return [function(quantities.natural_values(one, structure.n_states)) for one in each]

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
    terms = [term for term in structure.penalised if term.penalty.levels]
    if not terms:
        raise MovestateError('The model has no random effect. Add one to a formula, as in "~ (1 | id)".')
    table = interval_table(partial(quantities.random_effect_entries, structure), theta, estimate)
    labels = [(t.label.parameter, t.penalty.label, level) for t in terms for level in t.penalty.levels]
    table[["parameter", "term", "level"]] = labels
    return table[[*_LABELS, "term", "level", *_NUMBERS]]


def random_sds(structure: Structure, precision: Floats, quadratic: Quadratic | None, z: float) -> pd.DataFrame:
    """The standard deviation of each random effect, with limits from its marginal likelihood."""
    labels, rows = [], []
    for label, penalty, places, unit in structure.penalised:
        if penalty.levels and quadratic:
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
    rows = [
        (
            term.label.component,
            term.label.parameter,
            term.label.state,
            term.penalty.label,
            degrees[term.places].sum() + (f"{term.penalty.label}[linear]" in straight),
        )
        for term in structure.penalised
    ]
    return pd.DataFrame(rows, columns=[*_LABELS, "term", "edf"])


def starting_values(structure: Structure, theta: Floats) -> dict[str, Any]:
    chain = structure.chain
    values: dict[str, Any] = {stream: {} for stream in structure.learnt.families}
    for emission in structure.emissions:
        typical = structure.typical_parameters(emission, theta[None])
        for name, link, value in zip(emission.names, emission.links, typical, strict=True):
            # A value that has rounded to the end of its range cannot start a search.
            with np.errstate(all="ignore"):
                inside = np.isfinite(link.forward(value[0]))
            values[emission.stream][name] = np.where(inside, value[0], value[0] * (1 - 1e-9) + 1e-12)
    values["transition_matrix"] = chain.matrices(theta[None], structure.typical_basis(chain.transitions))[0, 0]
    return values | ({} if chain.stationary else {"initial": chain.shared_initial(theta[None])[0]})


def _asked_rows(covariates: Any) -> pd.DataFrame:
    if not isinstance(covariates, Mapping):
        rows = as_frame(covariates).reset_index(drop=True)
        _check_count(len(rows))
        return rows
    if not covariates:
        return pd.DataFrame(index=[0])
    grids = [np.atleast_1d(values) for values in covariates.values()]
    _check_count(math.prod(map(len, grids)))
    return pd.MultiIndex.from_product(grids, names=list(covariates)).to_frame(index=False)


def _check_count(n_rows: int) -> None:
    if not 0 < n_rows <= MAX_PREDICTIONS:
        raise DataError(f"predict takes 1 to {MAX_PREDICTIONS:,} rows of covariates, not {n_rows:,}.")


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
