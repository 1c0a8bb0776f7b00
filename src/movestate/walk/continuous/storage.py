"""Saved walks: versioned JSON of numbers and names. It holds no position, and loading it cannot run code."""

import json
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from movestate import __version__
from movestate.common.arrays import Floats
from movestate.common.durations import format_interval, parse_interval
from movestate.common.errors import ModelError, MovestateError
from movestate.common.files import whole_file
from movestate.formula import Design
from movestate.inference.curvature import Curvature
from movestate.inference.search import Fault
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
    structure, optima = solution.structure, solution.outcome.optima
    saved = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": f"movestate {__version__}",
        "model": options,
        "structure": {field.name: getattr(structure, field.name) for field in fields(structure)}
        | {"design": structure.design.to_json()},
        "outcome": solution.outcome._asdict()
        | {"optima": optima.astype(object).where(optima.notna(), None).to_dict("list")},
        "theta": solution.theta,
        "curvature": vars(solution.uncertainty.curvature),
        "sides": solution.uncertainty.sides,
    }
    text = json.dumps(saved, default=lambda array: array.tolist(), indent=1)
    with whole_file(path) as draft:
        draft.write_text(text, encoding="utf-8")


def read(path: str | PathLike[str], kind: type[Specification]) -> tuple[Specification, Solution]:
    try:
        saved = json.loads(Path(path).read_bytes())
        if saved["format"] != FORMAT:
            raise KeyError("format")
        if saved["format_version"] > FORMAT_VERSION:
            raise ModelError(f"{path} was saved by a newer release ({saved['written_by']}): upgrade to read it.")
        return kind(**saved["model"] | {"avoid": avoid_from_json(saved["model"]["avoid"])}), _rebuild(saved)
    except MovestateError:
        raise
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ModelError(f"{path} is not a movestate walk, or is damaged ({type(error).__name__}: {error}).") from error


def _rebuild(saved: dict[str, Any]) -> Solution:
    structure = Structure(**saved["structure"] | {"design": Design.from_json(saved["structure"]["design"])})
    if structure.n_states != saved["model"]["n_states"]:
        raise ValueError("the numbers of states differ")

    def rows(values: Any) -> Floats:
        array = np.array(values, dtype=float).reshape(len(values), structure.size)
        if not np.isfinite(array).all() or not np.isfinite(structure.walls).all():
            raise ValueError("a number is missing")
        return array

    told = Outcome(**saved["outcome"])
    optima = pd.DataFrame(told.optima).astype({"log_likelihood": float, "starts": int})
    optima["kind"].tolist().index("best")
    fault = told.fault and Fault(*told.fault)
    outcome = Outcome(
        float(told.log_likelihood), int(told.n_observations), bool(told.converged), told.seed, optima, fault
    )
    curvature = Curvature(**{name: rows(values) for name, values in saved["curvature"].items()})
    return Solution(
        structure,
        rows([saved["theta"]])[0],
        outcome,
        Uncertainty(curvature, np.array([rows(side) for side in saved["sides"]])),
    )
