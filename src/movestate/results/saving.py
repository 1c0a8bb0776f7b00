"""What every model saved as JSON shares: its header, its table of optima, and how a damaged file is refused."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from movestate import __version__
from movestate.common.arrays import Floats
from movestate.common.errors import ModelError, MovestateError
from movestate.common.files import whole_file


def header(name: str, version: int) -> dict[str, Any]:
    return {"format": name, "format_version": version, "written_by": f"movestate {__version__}"}


def write_json(saved: dict[str, Any], path: str | PathLike[str]) -> None:
    text = json.dumps(saved, default=lambda array: array.tolist(), indent=1)
    with whole_file(path) as draft:
        draft.write_text(text, encoding="utf-8")


@contextmanager
def reading(path: str | PathLike[str], name: str, version: int, noun: str) -> Iterator[dict[str, Any]]:
    """The contents of a saved file. Whatever fails while they are rebuilt is reported as damage to the file."""
    try:
        saved = json.loads(Path(path).read_bytes())
        if saved["format"] != name:
            raise KeyError("format")
        if saved["format_version"] > version:
            raise ModelError(f"{path} was saved by a newer release ({saved['written_by']}): upgrade to read it.")
        yield saved
    except MovestateError:
        raise
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ModelError(
            f"{path} is not a movestate {noun}, or is damaged ({type(error).__name__}: {error})."
        ) from error


def finite_rows(values: Any, width: int) -> Floats:
    array = np.array(values, dtype=float).reshape(len(values), width)
    if not np.isfinite(array).all():
        raise ValueError("a number is missing")
    return array


def optima_to_json(optima: pd.DataFrame) -> Any:
    return optima.astype(object).where(optima.notna(), None).to_dict("list")


def optima_from_json(columns: Any) -> pd.DataFrame:
    optima = pd.DataFrame(columns).astype({"log_likelihood": float, "starts": int})
    if "best" not in set(optima["kind"]):
        raise ValueError("no optimum is marked as the best")
    return optima
