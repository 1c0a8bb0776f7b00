"""Saved models: versioned JSON that holds only numbers and names, so loading one cannot run code."""

import json
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from movestate import __version__
from movestate.common.errors import ModelError, MovestateError
from movestate.families import Family
from movestate.formula import Design
from movestate.hmm.core.structure import Learnt, Structure
from movestate.hmm.data.covariates import Clock
from movestate.hmm.estimation.penalties import Quadratic
from movestate.hmm.fit import Fit, Outcome
from movestate.hmm.results.provenance import Sampling
from movestate.hmm.spec.model import HMM, stream_columns, stream_name
from movestate.hmm.uncertainty.twins import Twins
from movestate.inference.curvature import Curvature

FORMAT = "movestate model"
FORMAT_VERSION = 1
_MODEL_OPTIONS = ("n_states", "transitions", "initial", "forbidden", "known_states")


def save(fit: Fit, path: str | PathLike[str]) -> None:
    learnt, optima = fit.structure.learnt, fit.optima
    saved = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": f"movestate {__version__}",
        "model": {name: getattr(fit.model, name) for name in _MODEL_OPTIONS},
        "streams": [
            {
                "columns": stream_columns(stream),
                "family": type(family).__name__,
                "settings": family.settings,
                "learnt": family.learnt,
            }
            for stream, family in zip(fit.model.streams, learnt.families.values(), strict=True)
        ],
        "designs": [design.to_json() for design in learnt.designs.values()],
        "typical": learnt.typical,
        "clocks": {column: clock._asdict() for column, clock in learnt.clocks.items()},
        "pinned": learnt.pinned,
        "sampling": fit.sampling._asdict(),
        "fingerprint": fit.fingerprint,
        "outcome": fit.outcome._asdict()
        | {"optima": optima.astype(object).where(optima.notna(), None).to_dict("list")},
        "theta": fit.theta,
        "precision": fit.precision,
        "curvature": vars(fit.curvature),
        "twins": fit.twins and fit.twins._asdict(),
        "quadratic": fit.quadratic and vars(fit.quadratic),
    }
    text = json.dumps(saved, default=lambda array: array.tolist(), indent=1)
    # Moving a finished file into place means that an interruption never damages an earlier one.
    try:
        with TemporaryDirectory(dir=Path(path).parent) as folder:
            draft = Path(folder, "model.json")
            draft.write_text(text, encoding="utf-8")
            draft.replace(path)
    except OSError as error:
        raise MovestateError(f"{path} cannot be written: {error.strerror}.") from error


def load(path: str | PathLike[str]) -> Fit:
    """Read a model written by `Fit.save`. A family of your own must have been imported first."""
    try:
        saved = json.loads(Path(path).read_bytes())
        if saved["format"] != FORMAT:
            raise KeyError("format")
        if saved["format_version"] > FORMAT_VERSION:
            raise ModelError(f"{path} was saved by a newer release ({saved['written_by']}): upgrade to read it.")
        return _rebuild(saved)
    except MovestateError:
        raise
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ModelError(
            f"{path} is not a movestate model, or is damaged ({type(error).__name__}: {error})."
        ) from error


def _rebuild(saved: dict[str, Any]) -> Fit:
    streams, families = {}, {}
    for entry in saved["streams"]:
        stream = tuple(entry["columns"]) if len(entry["columns"]) > 1 else entry["columns"][0]
        streams[stream] = Family.named(entry["family"])(**entry["settings"])
        families[stream_name(stream)] = streams[stream].having(entry["learnt"])
    designs = {design["formula"]: Design.from_json(design) for design in saved["designs"]}
    clocks = {column: Clock(**clock) for column, clock in saved["clocks"].items()}
    learnt = Learnt(families, designs, saved["typical"], clocks, saved["pinned"])
    structure = Structure(HMM(streams, **saved["model"]), learnt)

    def rows(values: Any) -> Any:
        array = np.array(values, dtype=float).reshape(len(values), structure.size)
        if not np.isfinite(array).all():
            raise ValueError("a number is missing")
        return array

    theta, precision = rows([saved["theta"], saved["precision"]])
    outcome = Outcome(**saved["outcome"] | {"optima": pd.DataFrame(saved["outcome"]["optima"])})
    quadratic = saved["quadratic"] and Quadratic(
        rows(saved["quadratic"]["information"]), rows([saved["quadratic"]["pull"]])[0]
    )
    fit = Fit(structure, theta, precision, outcome, quadratic)
    fit.curvature = Curvature(**{name: rows(values) for name, values in saved["curvature"].items()})
    fit.twins = saved["twins"] and Twins(**saved["twins"])
    fit.sampling, fit.fingerprint = Sampling(**saved["sampling"]), saved["fingerprint"]
    return fit
