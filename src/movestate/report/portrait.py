"""All that a report needs to know of one kind of model. The rest it reads from the shape that every result has."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from movestate.plot.labels import Units
from movestate.report.blocks import Block
from movestate.report.explorer import Rows
from movestate.report.verdict import Point
from movestate.tracks import Inspection

DATA_QUESTION = "How much was used?"
# Each drawn path costs a pass over the rows.
_DRAWN_ROWS, _FEWEST_DRAWS, _MOST_DRAWS = 2_000_000, 39, 499


def draws_for(rows: pd.DataFrame) -> int:
    return min(max(_DRAWN_ROWS // len(rows), _FEWEST_DRAWS), _MOST_DRAWS)


@dataclass
class Request:
    """The options of `write_report`."""

    title: str | None = None
    inspection: Inspection | None = None
    notes: list[str] = field(default_factory=list)
    units: Units = None
    command: str | None = None
    preparation: str | None = None
    receivers: pd.DataFrame | None = None
    labels: Any = None
    table: pd.DataFrame | None = None
    budget: pd.DataFrame | None = None
    bouts: pd.DataFrame | None = None


@dataclass
class Portrait:
    rows: Rows
    extent: str
    """Such as "2,068 steps of 3 animals, from 1 May 2024 to 30 May 2024"."""
    facts: list[list[str]]
    """A few words on each state."""
    use: Point
    """How much of the data the model saw."""
    soundness: str
    certainty: pd.Series
    """The probability of the most probable state, wherever there are data."""
    checks: Any
    """The result of `check`, or None if the result holds no data to check."""
    unit_of: Callable[[Any], str]
    """The unit of a row of `parameters`."""
    dwell_unit: float | str
    """The unit of `dwell_time`: in seconds, or else by name."""
    methods: str
    sources: list[str]
    """The works that the model comes from."""
    call: str = ""
    """The Python that gives the result from `model` and `data`, if that is more than a call of `fit`."""
    points: list[Point] = field(default_factory=list)
    """For the verdict, beyond those that every model has."""
    notes: list[str] = field(default_factory=list)
    """What the model did with the data."""
    travel: list[Block] = field(default_factory=list)
    states: list[Block] = field(default_factory=list)
    effects: list[Block] = field(default_factory=list)
    more_checks: list[Block] = field(default_factory=list)
