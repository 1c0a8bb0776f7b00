"""One-step-ahead residuals, which are independent standard normals if the model is right."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from movestate.common.arrays import Complexes, Floats
from movestate.tracks.coordinates import axes_of
from movestate.walk.continuous.kernels import arrays
from movestate.walk.continuous.kernels.filtering import DOUBT, ERROR, MISFIT, WEIGHT, spread_odds
from movestate.walk.continuous.solution import Applied

_BLOCK = 20_000


def residual_table(applied: Applied) -> pd.DataFrame:
    record, structure, theta = applied.record, applied.solution.structure, applied.solution.theta
    passes = applied.likelihood.passes(theta[None])
    forecasts, tail = passes.forecasts(), applied.error_table[arrays.TAIL]
    # That a fix arrived is already evidence of the state.
    success = np.exp(passes.values.states[np.arange(passes.n_hypotheses) % structure.n_states, arrays.LOG_HIT, 0])
    forecasts[:, :, WEIGHT] *= success ** record.hit[:, None]
    blocks = [slice(first, first + _BLOCK) for first in range(0, len(tail), _BLOCK)]
    residuals = np.hstack([_residuals(forecasts[each], tail[each], record.errors.east[each]) for each in blocks])
    residuals[:, record.opens] = np.nan
    return record.fixes[["id", "time"]].assign(**dict(zip(axes_of(record.fixes), residuals, strict=True)))


def _residuals(forecasts: Floats, tail: Floats, east: Complexes) -> Floats:
    """[2, fixes]: eastward, and northward given that. Each forecast is a mixture over parts and hypotheses."""
    columns, sizes = forecasts.T, np.square(arrays.SPREADS)[:, None, None]
    weights = np.array([spread_odds(k, tail) for k in range(len(sizes))])[:, None] * columns[WEIGHT]
    xx, xy, yy = (columns[DOUBT + k] + sizes * columns[ERROR + k] for k in range(3))
    misfit, skew = (columns[MISFIT] + 1j * columns[MISFIT + 1]) / east, ((xx - yy) / 2 + 1j * xy) / east**2
    xx, xy, yy = (xx + yy) / 2 + skew.real, skew.imag, (xx + yy) / 2 - skew.real
    first = misfit.real / np.sqrt(xx)
    second = (misfit.imag - xy / xx * misfit.real) / np.sqrt(np.maximum(yy - xy**2 / xx, 1e-15 * yy))
    nearest = np.where(weights > 0, first**2, np.inf).min(axis=(0, 1))
    later = weights * np.exp(np.minimum(nearest - first**2, 0) / 2) / np.sqrt(xx)
    return np.array([_normal_score(first, weights), _normal_score(second, later)])


def _normal_score(scores: Floats, weights: Floats) -> Floats:
    """From the nearer tail, which keeps its digits."""
    side = np.where(np.sum(weights * np.sign(scores), axis=(0, 1)) > 0, -1, 1)
    share = np.sum(weights * ndtr(side * scores), axis=(0, 1)) / weights.sum(axis=(0, 1))
    return np.asarray(side * ndtri(share.clip(1e-300, 1 - 1e-16)))
