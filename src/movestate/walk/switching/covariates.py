"""The covariates of the transitions, carried from the fixes to the grid."""

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.common.errors import ModelError
from movestate.formula import Design, Formula, covariate_table
from movestate.geo.geodesy import solar_hour
from movestate.tracks.times import epoch_seconds
from movestate.walk.switching.grid import Grid
from movestate.walk.switching.guide import Globe, Guide
from movestate.walk.switching.problem import Switching

MAX_COEFFICIENTS = 60


def design_switching(
    formula: Formula, fixes: pd.DataFrame, grid: Grid, guide: Guide, concentration: Floats
) -> tuple[Design, Switching]:
    # A segment's first state, at its third node, follows no other.
    follows = grid.place_in_segment > 2
    covariates = _at_nodes(formula.columns, fixes, grid, guide)[follows]
    design = Design.learn(formula, covariates)
    n_states = len(concentration)
    if design.penalties:
        raise ModelError(
            f"The walk has no smooths or random effects, so it cannot fit {design.penalties[0].label}. "
            "Use poly(), cycle() or a categorical column instead."
        )
    if (count := n_states * (n_states - 1) * len(design.names)) > MAX_COEFFICIENTS:
        raise ModelError(f"The transitions have {count} coefficients; the walk's limit is {MAX_COEFFICIENTS}.")
    rows, row_of_node = np.unique(design.matrix(covariates), axis=0, return_inverse=True)
    matrix_of_node = np.full(grid.n_nodes, len(rows), np.int32)
    matrix_of_node[follows] = row_of_node.ravel()
    return design, Switching(np.ascontiguousarray(rows.T), matrix_of_node, concentration)


def _at_nodes(columns: list[str], fixes: pd.DataFrame, grid: Grid, guide: Guide) -> pd.DataFrame:
    """Clock covariates are computed at each node. Others are those of the nearest fix that has a value."""
    nodes = grid.keys()
    if isinstance(guide.surface, Globe) and "solar_hour" in columns:
        nodes["solar_hour"] = solar_hour(epoch_seconds(nodes["time"]), guide.points.real)
    clock = grid.node - 1 + grid.share
    for column in fixes.columns.intersection(columns).difference(nodes.columns):
        known = pd.DataFrame({"segment": grid.segment_of_fix, "clock": clock, "value": fixes[column].array})
        wanted = pd.DataFrame({"segment": grid.segment_of_node, "clock": np.arange(float(grid.n_nodes))})
        nearest = pd.merge_asof(wanted, known.dropna(), on="clock", by="segment", direction="nearest")
        nodes[column] = nearest["value"]
    return covariate_table(nodes.reindex(columns=nodes.columns.union(fixes.columns, sort=False)), columns)
