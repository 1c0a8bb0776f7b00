"""The wild values that a fit set aside, as a table and in words."""

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.common.ties import come_in_runs
from movestate.common.wording import counted
from movestate.families import Family
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.core.structure import Structure
from movestate.hmm.data.table import KEYS, Table
from movestate.hmm.data.wild import wild_in
from movestate.hmm.results.ranges import families_with_extents
from movestate.hmm.spec.model import Specification, stream_columns, stream_name
from movestate.results.findings import Finding

CODE, FAR = "a code for a missing value", "far from all other values"
_ROWS, _RARE = 20_000, 0.04


def wild_table(structure: Structure, theta: Floats, table: Table) -> pd.DataFrame:
    """The keys, `column`, `value` and `reason` of each value that is treated as missing, on the user's index."""
    return wild_rows(structure.model, families_with_extents(structure, theta), table)


def wild_rows(model: Specification, families: dict[str, Family], table: Table) -> pd.DataFrame:
    positions, parts = table.positions(), []
    for stream in model.streams:
        family = families[stream_name(stream)]
        y = np.atleast_2d(table.read(stream, family))
        coded, far = (marks[:, positions] for marks in wild_in(y, family))
        column, row = np.nonzero(coded | far)
        found = {
            "column": np.array(stream_columns(stream), dtype=object)[column],
            "value": y[column, positions[row]],
            "reason": np.where(coded[column, row], CODE, FAR),
        }
        parts.append(pd.DataFrame(found, index=row))
    rows = pd.concat(parts).sort_index(kind="stable")
    keys = table.frame[[key for key in KEYS if key in table.frame]].iloc[positions[rows.index]]
    return keys.assign(**{name: values.to_numpy() for name, values in rows.items()})


def wild_findings(structure: Structure) -> list[Finding]:
    """One for each column that had wild values when it was fitted."""
    advice = "`wild_values()` gives the list, and `keep_wild=True` fits every value as it stands."
    return [
        Finding("wild_values", set_aside(column, **found), advice=advice)
        for stream in structure.model.streams
        for column, found in zip(
            stream_columns(stream), structure.learnt.families[stream_name(stream)].learnt.get("wild", ()), strict=False
        )
        if found
    ]


def outlier_state_findings(likelihood: Likelihood, theta: Floats) -> list[Finding]:
    """A doubt if one of two states only holds outliers that lay too near the other values to be set aside."""
    if likelihood.structure.n_states != 2 or likelihood.structure.model.pins():
        return []
    series = likelihood.series.sample(_ROWS, np.random.default_rng(0))
    smoothed = Likelihood(likelihood.structure, series).smoothed(theta)[:, series.observed]
    state = int(smoothed.sum(axis=1).argmin())
    held = smoothed[state] > 0.5
    if not held.any() or smoothed[state].mean() > _RARE or come_in_runs(held):
        return []
    sentence = (
        f"State {state + 1} holds only {smoothed[state].mean():.1%} of the rows, one at a time. If those are outliers, "
        "all behaviours have been merged into the other state."
    )
    return [Finding("outlier_state", sentence, True, "`compare_states` gives outliers a state of their own.")]


def set_aside(column: str, count: int, least: float, greatest: float) -> str:
    values = f"{least:g}" if least == greatest else f"from {least:g} to {greatest:g}"
    return (
        f"{counted(count, 'wild value')} of {column} ({values}) {'was' if count == 1 else 'were'} treated as missing."
    )
