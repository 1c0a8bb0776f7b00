"""A table of parameters as people read it, in a terminal, a notebook or a report."""

from collections.abc import Callable, Iterator
from html import escape
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from movestate.results.findings import Finding


def irregular_parameters(parameters: pd.DataFrame) -> Iterator[Finding]:
    for note, kind in (("on the boundary", "boundary"), ("not identified", "unidentified")):
        if len(named := parameters[parameters["note"] == note]):
            yield Finding(kind, f"{note.capitalize()}: {', '.join(map(_name, named.itertuples()))}.")


def _cell(row: Any) -> str:
    return f"{row.estimate:.4g}" + ("" if row.note == "fixed" else f" ({row.lower:.3g}, {row.upper:.3g})")


def overview(parameters: pd.DataFrame, cell: Callable[[Any], str] = _cell) -> pd.DataFrame:
    """Estimates with their intervals as text, one column for each state."""
    terms = np.where(parameters["term"] == "", "", ": " + parameters["term"])
    names = ("transition to " + parameters["to_state"].astype(str) + terms).where(
        parameters["to_state"] > 0, [_owned(row) for row in parameters.itertuples()]
    )
    states = parameters.get("state_name", "state " + parameters["state"].astype(str)).astype(str)
    wide = pd.DataFrame({"name": names, "state": states, "cell": parameters.apply(cell, axis=1)})
    wide = wide.pivot(index="name", columns="state", values="cell").loc[names.unique(), wide["state"].unique()]
    return wide.fillna("").rename_axis(index=None, columns=None)


def as_text(lines: list[str], parameters: pd.DataFrame, notes: list[str]) -> str:
    filled = ["", *(fill(note, 110) for note in notes)] if notes else []
    return "\n".join([*lines, "", "Estimates (95% intervals)", overview(parameters).to_string(), *filled])


def as_html(lines: list[str], parameters: pd.DataFrame, notes: list[str]) -> str:
    items = "".join(f"<li>{escape(note)}</li>" for note in notes)
    return f"<p>{'<br>'.join(map(escape, lines))}</p>{overview(parameters).to_html()}<ul>{items}</ul>"


def _owned(row: Any) -> str:
    return str(row.parameter) if row.component == "chain" else f"{row.component} {row.parameter}"


def _name(row: Any) -> str:
    return _owned(row) if row.to_state else f"{_owned(row)} of state {row.state}"
