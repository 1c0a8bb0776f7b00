"""Saved models: versioned JSON that holds only numbers and names, so loading one cannot run code."""

import hashlib
import json
from collections.abc import Mapping
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.errors import ModelError
from movestate.families import Family
from movestate.formula import Design
from movestate.hmm.core.process import Scales
from movestate.hmm.core.structure import Learnt, Structure
from movestate.hmm.data.covariates import Clock
from movestate.hmm.estimation.quadratic import Quadratic
from movestate.hmm.results.provenance import Sampling
from movestate.hmm.results.quantities import Predictions
from movestate.hmm.solution import Outcome, Solution
from movestate.hmm.spec.model import Specification, stream_columns, stream_name
from movestate.hmm.uncertainty.twins import Twins
from movestate.inference.curvature import Curvature
from movestate.results.names import checked_names
from movestate.results.saving import finite_rows, header, optima_from_json, optima_to_json, reading, write_json

FORMAT = "movestate model"
FORMAT_VERSION = 2
_MODEL_OPTIONS = ("n_states", "initial", "forbidden", "known_states", "keep_wild", "time")


def save(solution: Solution, path: str | PathLike[str]) -> None:
    write_json(to_json(solution), path)


def to_json(solution: Solution) -> dict[str, Any]:
    learnt, optima, quadratic = solution.structure.learnt, solution.outcome.optima, solution.quadratic
    saved = header(FORMAT, FORMAT_VERSION) | {
        "model": _described(solution.structure.model),
        "behaviour_of_state": solution.structure.chain.behaviour_of_state,
        "inner_shares": solution.structure.inner_shares,
        "state_names": solution.names,
        "scales": learnt.scales._asdict(),
        "streams": [
            {
                "columns": stream_columns(stream),
                "family": type(family).__name__,
                "settings": family.settings,
                "learnt": family.learnt,
            }
            for stream, family in zip(solution.structure.model.streams, learnt.families.values(), strict=True)
        ],
        "designs": [design.to_json() for design in learnt.designs.values()],
        "typical": learnt.typical,
        "clocks": {column: clock._asdict() for column, clock in learnt.clocks.items()},
        "pinned": learnt.pinned,
        "blocks": learnt.blocks,
        "sampling": solution.sampling._asdict(),
        "fingerprint": solution.fingerprint,
        "outcome": solution.outcome._asdict() | {"optima": optima_to_json(optima)},
        "theta": solution.theta,
        "precision": solution.precision,
        "curvature": solution.curvature.directions(),
        "twins": solution.inner_twins and solution.inner_twins._asdict(),
        "quadratic": quadratic and {"information": quadratic.information, "pull": quadratic.pull},
    }
    saved = json.loads(json.dumps(saved, default=lambda array: array.tolist()))
    return {**saved, "checksum": _checksum(saved)}


def _checksum(saved: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(saved, sort_keys=True).encode()).hexdigest()


def _described(model: Specification) -> dict[str, Any]:
    options = {name: getattr(model, name) for name in _MODEL_OPTIONS}
    if model.dwell is not None:
        options["dwell"] = {"family": type(model.dwell).__name__, "settings": model.dwell.settings}
    if isinstance(model.transitions, Mapping):
        return options | {"move_formulas": list(model.transitions.items())}
    return options | {"transitions": model.transitions}


def _options(described: dict[str, Any]) -> dict[str, Any]:
    options = dict(described)
    if "dwell" in options:
        options["dwell"] = Family.named(options["dwell"]["family"])(**options["dwell"]["settings"])
    if "move_formulas" in options:
        options["transitions"] = {tuple(move): formula for move, formula in options.pop("move_formulas")}
    return options


def read_solution(path: str | PathLike[str], kind: type[Specification]) -> Solution:
    with reading(path, FORMAT, FORMAT_VERSION, "model") as saved:
        return from_json(saved, path, kind)


def from_json(saved: dict[str, Any], path: str | PathLike[str], kind: type[Specification]) -> Solution:
    if saved["format_version"] > 1 and saved.pop("checksum") != _checksum(saved):
        raise ModelError(f"{path} is damaged, or was edited after it was saved.")
    solution = _rebuild(saved, kind)
    # Format 1 has no checksum, so a trial shows whether it is whole.
    with np.errstate(all="ignore"):
        Predictions(solution.structure, solution.structure.typical_row, periodic=True)(solution.theta[None])
    return solution


def _rebuild(saved: dict[str, Any], kind: type[Specification]) -> Solution:
    streams, families = {}, {}
    for entry in saved["streams"]:
        stream = tuple(entry["columns"]) if len(entry["columns"]) > 1 else entry["columns"][0]
        streams[stream] = Family.named(entry["family"])(**entry["settings"])
        families[stream_name(stream)] = streams[stream].having(entry["learnt"])
    designs = {design["formula"]: Design.from_json(design) for design in saved["designs"]}
    if any(None in design.names for design in designs.values()):
        raise ValueError("a term has no name")
    clocks = {column: Clock(**clock) for column, clock in saved["clocks"].items()}
    scales, blocks = Scales(**saved.get("scales", {})), saved.get("blocks", {})
    learnt = Learnt(families, designs, saved["typical"], clocks, saved["pinned"], scales, blocks)
    structure = Structure(kind(streams, **_options(saved["model"])), learnt, saved.get("behaviour_of_state"))
    if saved.get("inner_shares"):
        structure.inner_shares = np.array(saved["inner_shares"])

    rows = partial(finite_rows, width=structure.size)
    theta, precision = rows([saved["theta"], saved["precision"]])
    columns = pd.DataFrame(saved["outcome"]["optima"])
    if "kind" not in columns:
        columns["kind"] = columns["status"].str.extract("(did not converge|[a-z]+)")[0]
    types: dict[str, Any] = {
        "log_likelihood": float,
        "n_parameters": np.positive,
        "n_observations": int,
        "converged": bool,
    }
    numbers = {name: convert(saved["outcome"][name]) for name, convert in types.items()}
    outcome = Outcome(**numbers, optima=optima_from_json(columns), seed=saved["outcome"]["seed"])
    quadratic = saved["quadratic"] and Quadratic(
        finite_rows(saved["quadratic"]["information"], structure.arrow.width),
        rows([saved["quadratic"]["pull"]])[0],
        structure.arrow,
    )
    solution = Solution(
        structure,
        theta,
        precision,
        outcome,
        quadratic,
        names=checked_names(saved.get("state_names"), structure.n_behaviours),
    )
    directions = {name: rows(values) for name, values in saved["curvature"].items()}
    solution.curvature = Curvature(**directions, blocks=structure.arrow.blocks)
    solution.inner_twins = saved["twins"] and Twins(**saved["twins"])
    solution.sampling, solution.fingerprint = Sampling(**saved["sampling"]), saved["fingerprint"]
    return solution
