"""Labelled functions of the parameters, and the table of their estimates and intervals."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from movestate.common.arrays import Booleans, Floats
from movestate.families import ANGLE, IDENTITY, LOCATION, Link
from movestate.families.links import wrap
from movestate.inference.intervals import BOUNDARY, NOTES, Intervals, Quantities


class Label(NamedTuple):
    """Which parameter. States are numbered from 1."""

    component: str
    name: str
    """Empty for a move."""
    state: int | None
    to_state: int = 0
    """Where a move leads, and 0 for anything else."""
    term: str = ""
    """What a coefficient belongs to."""

    @property
    def parameter(self) -> str:
        """For display alone."""
        name = f"{self.state} -> {self.to_state}" if self.to_state else self.name
        return f"{name}: {self.term}" if self.term else name


class Entry(NamedTuple):
    label: Label
    link: Link
    linked: Floats
    """[B, R]: the value on the link scale, at each of R rows of covariates."""


Entries = Callable[[Floats], list[Entry]]


def labelled(labels: Sequence[Label], numbers: dict[str, Any], n_rows: int = 1) -> pd.DataFrame:
    """The table of parameters that every model gives. Each label covers a run of `n_rows` numbers."""

    def column(field: str) -> Any:
        values = [getattr(label, field) for label in labels]
        return pd.array(values, "Int64").repeat(n_rows) if None in values else np.repeat(values, n_rows)

    leading = {field: column(field) for field in ("component", "parameter", "state")}
    return pd.DataFrame(leading | numbers | {field: column(field) for field in ("to_state", "term")})


def interval_table(entries: Entries, theta: Floats, estimate: Callable[[Quantities], Intervals]) -> pd.DataFrame:
    """One row for each entry at each row of covariates, entry by entry."""
    with np.errstate(all="ignore"):
        listed = entries(theta[None])
    n_rows = listed[0].linked.shape[1]
    kinds = np.repeat([entry.link.name for entry in listed], n_rows)
    has_unit = np.isin(kinds, [IDENTITY.name, LOCATION.name])
    link = _combined([entry.link for entry in listed], n_rows)
    angles, centre = kinds == ANGLE.name, np.concatenate([entry.linked[0] for entry in listed])
    found = estimate(
        Quantities(partial(_flattened, entries, angles, centre[angles]), link, max(1, 2000 // n_rows), has_unit)
    )
    numbers = {name: getattr(found, name).copy() for name in ("estimate", "se", "lower", "upper")}
    # Coefficients that run off together have no limit that holds for one alone.
    adrift = has_unit & (found.kind == BOUNDARY)
    numbers["se"][adrift], numbers["lower"][adrift], numbers["upper"][adrift] = np.inf, -np.inf, np.inf
    # A direction is shown in (-π, π], and its limits keep their distance from it.
    for name in ("lower", "upper", "estimate"):
        offset = np.clip(numbers[name][angles] - found.estimate[angles], -np.pi, np.pi)
        numbers[name][angles] = wrap(found.estimate[angles]) + offset
    return labelled([entry.label for entry in listed], numbers | {"note": NOTES[found.kind]}, n_rows)


def _flattened(entries: Entries, angles: Booleans, directions: Floats, theta: Floats) -> Floats:
    """Angles are taken within half a turn of their estimates, so that none jumps on passing π."""
    linked = np.concatenate([entry.linked for entry in entries(theta)], axis=1)
    linked[:, angles] -= 2 * np.pi * np.round((linked[:, angles] - directions) / (2 * np.pi))
    return linked


def _combined(links: list[Link], n_rows: int) -> Link:
    """One link for a vector whose runs of `n_rows` each have their own."""
    distinct = list(dict.fromkeys(links))
    chosen = np.repeat([distinct.index(link) for link in links], n_rows)
    parts = (partial(_piecewise, chosen, [link[k] for link in distinct]) for k in (1, 2, 3))
    return Link("combined", *parts)


def _piecewise(chosen: Any, functions: list[Any], values: Floats) -> Floats:
    return np.piecewise(values, [chosen == k for k in range(len(functions))], functions)
