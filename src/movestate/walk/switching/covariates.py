"""The covariates of the transitions, carried from the fixes to the grid."""

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.common.errors import ModelError
from movestate.formula import Design, Formula
from movestate.geo.guide import Guide
from movestate.walk.data.covariates import covariates_at
from movestate.walk.switching.grid import Grid
from movestate.walk.switching.problem import Switching

MAX_COEFFICIENTS = 60


def design_switching(
    formula: Formula, fixes: pd.DataFrame, grid: Grid, guide: Guide, concentration: Floats
) -> tuple[Design, Switching]:
    # A segment's first state, at its third node, follows no other.
    follows = grid.place_in_segment > 2
    covariates = covariates_at(grid.keys(), formula.columns, fixes, guide, *grid.moments)[follows]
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
