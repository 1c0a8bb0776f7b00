"""Saved walks: versioned JSON of numbers and names. It holds no position, and loading it cannot run code."""

from dataclasses import fields
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from movestate.common.durations import format_interval, parse_interval
from movestate.formula import Design
from movestate.inference.curvature import Curvature
from movestate.inference.search import Fault
from movestate.results.saving import finite_rows, header, optima_from_json, optima_to_json, reading, write_json
from movestate.walk.continuous.estimation.structure import Structure
from movestate.walk.continuous.estimation.uncertainty import Uncertainty
from movestate.walk.continuous.solution import Outcome, Solution
from movestate.walk.continuous.specification import Specification
from movestate.walk.paths.avoided import avoid_from_json, avoid_to_json

FORMAT = "movestate continuous walk"
FORMAT_VERSION = 1


def save(model: Specification, solution: Solution, path: str | PathLike[str]) -> None:
    options = {field.name: getattr(model, field.name) for field in fields(model)}
    options["max_gap"] = model.max_gap and format_interval(parse_interval(model.max_gap, "max_gap"))
    options["avoid"] = avoid_to_json(model.avoid)
    write_json(header(FORMAT, FORMAT_VERSION) | {"model": options} | _described(solution), path)


def _described(solution: Solution) -> dict[str, Any]:
    structure, optima = solution.structure, solution.outcome.optima
    return {
        "structure": {field.name: getattr(structure, field.name) for field in fields(structure)}
        | {"design": structure.design.to_json()},
        "outcome": solution.outcome._asdict() | {"optima": optima_to_json(optima)},
        "theta": solution.theta,
        "curvature": solution.uncertainty.curvature.directions(),
        "sides": solution.uncertainty.sides,
        "rival": solution.rival and _described(solution.rival),
    }


def read(path: str | PathLike[str], kind: type[Specification]) -> tuple[Specification, Solution]:
    with reading(path, FORMAT, FORMAT_VERSION, "walk") as saved:
        return kind(**saved["model"] | {"avoid": avoid_from_json(saved["model"]["avoid"])}), _rebuild(saved)


def _rebuild(saved: dict[str, Any]) -> Solution:
    structure = Structure(**saved["structure"] | {"design": Design.from_json(saved["structure"]["design"])})
    if structure.n_states != saved["model"]["n_states"]:
        raise ValueError("the numbers of states differ")
    if not np.isfinite(structure.walls).all():
        raise ValueError("a number is missing")
    rows = partial(finite_rows, width=structure.size)
    told = Outcome(**saved["outcome"])
    optima = optima_from_json(told.optima)
    fault = told.fault and Fault(*told.fault)
    outcome = Outcome(
        float(told.log_likelihood), int(told.n_observations), bool(told.converged), told.seed, optima, fault
    )
    curvature = Curvature(
        rows(saved["curvature"]["axes"]), rows(saved["curvature"]["edges"]), rows(saved["curvature"]["flats"])
    )
    return Solution(
        structure,
        rows([saved["theta"]])[0],
        outcome,
        Uncertainty(curvature, np.array([rows(side) for side in saved["sides"]])),
        saved["rival"] and _rebuild(saved["rival"] | {"model": saved["model"]}),
    )
