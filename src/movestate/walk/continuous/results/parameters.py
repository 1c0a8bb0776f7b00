"""The parameters in users' units, and the rates of switching along covariates."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.common.columns import side_by_side
from movestate.common.errors import DataError
from movestate.families.links import IDENTITY, LOG, LOGIT, Link
from movestate.inference.estimates import Entries, Entry, Label, interval_table
from movestate.inference.intervals import BOUNDARY, NOTES, delta_intervals
from movestate.results.asking import asked_rows
from movestate.walk.continuous.estimation.structure import SHARES, Structure, stationary
from movestate.walk.continuous.solution import Solution

_LOG_HOUR = np.log(3600)
_HOURS_OF_THE_DAY = ("solar_hour", "utc_hour", "hour")
_STEPS_IN_A_DAY = 48


def speed_unit(structure: Structure) -> str:
    return "m/s" if structure.geographic else "map units/s"


def distance_unit(structure: Structure) -> str:
    return "km" if structure.geographic else "map units"


def parameter_table(solution: Solution, level: float) -> pd.DataFrame:
    structure, theta = solution.structure, solution.theta
    entries = partial(_parameter_entries, structure, structure.design.matrix(_held(structure, pd.DataFrame(index=[0]))))
    table = _table(entries, solution, level)
    # Where the estimate leans on a wall or has run off to an edge, the data would take it further.
    own = [entry.label for entry in _own_entries(structure, theta[None])]
    place_of = {entry.label: place for place, entry in enumerate(entries(theta[None]))}
    edges = solution.uncertainty.curvature.edges
    alone = edges[np.count_nonzero(edges, axis=1) == 1].sum(axis=0)
    parts = structure.split(np.sign(np.where(alone, -alone, theta - np.clip(theta, *structure.walls))))
    for label, side in zip(
        own, np.hstack([parts.speed, parts.persistence, parts.swerves, parts.success, parts.errors]), strict=True
    ):
        if side:
            end = 0 if side < 0 else 1 if label.name in (*SHARES, "success") else np.inf
            table.loc[place_of[label], ["lower" if side < 0 else "upper", "note"]] = end, NOTES[BOUNDARY]
    units = dict.fromkeys(["persistence_time", "dwell_time", "drift_time"], "h") | {
        "speed": speed_unit(structure),
        "swerve_rate": "per h",
    }
    units |= dict.fromkeys(["error_scale", "drift_scale"], distance_unit(structure))
    return table.assign(
        unit=["per h" if one.to_state and not one.term else units.get(one.name, "") for one in place_of]
    )


def prediction_table(solution: Solution, covariates: Any, level: float) -> pd.DataFrame:
    structure, asked = solution.structure, asked_rows({} if covariates is None else covariates)
    for column in asked.columns.difference(list(structure.typical)):
        raise DataError(
            f"The model does not use {column!r}. Its covariates are: {', '.join(structure.typical) or 'none'}."
        )
    rows = _held(structure, asked)
    # Each row's day is taken at the middles of its steps, and ends at the row's own hour.
    clocks = asked.columns.intersection(_HOURS_OF_THE_DAY)
    hours = 24 * (np.arange(_STEPS_IN_A_DAY if len(clocks) else 0) + 0.5) / _STEPS_IN_A_DAY
    day = [
        structure.design.matrix(rows.assign(**{name: (rows[name] + hour) % 24 for name in clocks})) for hour in hours
    ]
    table = _table(partial(_prediction_entries, structure, structure.design.matrix(rows), day), solution, level)
    return side_by_side(asked.iloc[np.arange(len(table)) % len(asked)], table.drop(columns="term"))


def _table(entries: Entries, solution: Solution, level: float) -> pd.DataFrame:
    estimate = partial(delta_intervals, theta=solution.theta, curvature=solution.uncertainty.curvature, level=level)
    return interval_table(entries, solution.theta, estimate)


def _held(structure: Structure, asked: pd.DataFrame) -> pd.DataFrame:
    return asked.assign(**{name: value for name, value in structure.typical.items() if name not in asked})


def _by_state(component: str, name: str, link: Link, linked: Floats) -> list[Entry]:
    """`linked` is [B, rows, states]."""
    return [Entry(Label(component, name, k + 1), link, linked[..., k]) for k in range(linked.shape[-1])]


def _own_entries(structure: Structure, theta: Floats) -> list[Entry]:
    """Those that are one place of theta each, in its order."""
    parts = structure.split(theta[:, None])
    to_mean_speed = np.log(np.sqrt(np.pi / 2) * (1000 if structure.geographic else 1))
    entries = _by_state("movement", "speed", LOG, parts.speed + to_mean_speed)
    entries += _by_state("movement", "persistence_time", LOG, parts.persistence - _LOG_HOUR)
    entries += _by_state("movement", "swerve_rate", LOG, parts.swerves + _LOG_HOUR)
    entries += _by_state("fix", "success", LOGIT, parts.success)
    for place, name in enumerate(structure.error_names):
        linked = parts.errors[..., place] - _LOG_HOUR * (name == "drift_time")
        entries.append(Entry(Label("error", name, None), LOGIT if name in SHARES else LOG, linked))
    return entries


def _chain_entries(structure: Structure, generators: Floats, name: str, shares: Floats) -> list[Entry]:
    if structure.n_states == 1:
        return []
    rates = [
        Entry(Label("transition", "", i + 1, j + 1), LOG, np.log(generators[..., i, j]) + _LOG_HOUR)
        for i, j in np.transpose(structure.moves).tolist()
    ]
    odds = np.log(shares) - np.log(shares @ (1 - np.eye(structure.n_states)))
    dwell = -np.log(-np.einsum("brii->bri", generators)) - _LOG_HOUR
    return rates + _by_state("chain", name, LOGIT, odds) + _by_state("chain", "dwell_time", LOG, dwell)


def _parameter_entries(structure: Structure, typical: Floats, theta: Floats) -> list[Entry]:
    own, generators = _own_entries(structure, theta), structure.generators(theta, typical)
    entries = _chain_entries(structure, generators, "stationary", stationary(generators))
    if structure.typical:
        coefficients = structure.split(theta).rates @ structure.design.to_user_units.T
        coefficients[..., 0] += _LOG_HOUR
        for move, (i, j) in enumerate(np.transpose(structure.moves).tolist()):
            for column, term in enumerate(structure.design.names):
                entries.append(
                    Entry(Label("transition", "", i + 1, j + 1, term), IDENTITY, coefficients[:, move, [column]])
                )
    return own[: 2 * structure.n_states] + entries + own[2 * structure.n_states :]


def _prediction_entries(structure: Structure, design: Floats, day: list[Floats], theta: Floats) -> list[Entry]:
    generators = structure.generators(theta, design)
    whole_day = np.eye(structure.n_states)
    for rows in day:
        whole_day = whole_day @ _exponential(structure.generators(theta, rows) * 86_400 / len(day))
    # Off its diagonal, a matrix of chances is a generator with the same stationary distribution.
    shares = stationary(whole_day if day else generators)
    movement = _own_entries(structure, theta)[: 2 * structure.n_states]
    entries = [entry._replace(linked=entry.linked.repeat(len(design), axis=1)) for entry in movement]
    return entries + _chain_entries(structure, generators, "occupancy", shares)


def _exponential(generators: Floats) -> Floats:
    """SciPy's takes the matrices one at a time."""
    n_squarings = int(np.log2(1 + np.abs(generators).max())) + 8
    small = generators / 2.0**n_squarings
    matrices = np.eye(generators.shape[-1]) + small + small @ small / 2
    for _ in range(n_squarings):
        matrices = matrices @ matrices
    return np.asarray(matrices)
