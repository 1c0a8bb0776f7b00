"""Log-densities as the recursions take them, and in the order of the rows."""

import numpy as np

from movestate.common.arrays import Floats
from movestate.common.memory import temporary
from movestate.hmm.core.predictors import as_rows
from movestate.kernels.products import add_product, inner_products
from movestate.kernels.stretches import Densities, in_lanes, unweave, weave


def densities_of(log_density: Floats) -> Densities:
    """From [B, N, T]."""
    rest = in_lanes(weave(log_density, 0))
    return Densities(np.empty((*rest.shape[:2], 0)), np.empty((0, *rest.shape[2:])), rest)


def by_row(densities: Densities, n_rows: int) -> Floats:
    """[B, N, T]"""
    coefficients, statistics, rest = densities
    shape = coefficients.shape[:2]
    woven = temporary((*shape, *statistics.shape[1:]), rest if rest.size else 0).reshape(*shape, -1)
    if len(statistics):
        add_product(as_rows(coefficients), statistics.reshape(len(statistics), -1), as_rows(woven))
    return unweave(woven, temporary((*shape, n_rows)))


def totals_of(densities: Densities, woven: Floats) -> Floats:
    """Each state's totals [..., N, K] of the statistics, from its probabilities on the woven rows."""
    statistics = densities.statistics.reshape(len(densities.statistics), woven.shape[-1])
    return inner_products(as_rows(woven), statistics).reshape(*woven.shape[:-1], len(statistics))
