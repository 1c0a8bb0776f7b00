"""One-step pseudo-residuals: where each value lies in the forecast from the rows before it, as a normal score."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from movestate.common.arrays import Floats
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.data.table import KEYS, Table
from movestate.hmm.spec.model import stream_columns, stream_name

# Probabilities nearer to 1 than this are lost to rounding, which bounds residuals at ±8.1 on both sides.
_TAIL = 2e-16


def residual_table(table: Table, likelihood: Likelihood, theta: Floats, seed: int | None) -> pd.DataFrame:
    columns = {key: table.frame[key].array for key in KEYS if key in table.frame}
    residuals = pseudo_residuals(likelihood, theta, np.random.default_rng(seed))
    for stream in likelihood.structure.model.streams:
        columns |= zip(stream_columns(stream), np.atleast_2d(residuals[stream_name(stream)]), strict=True)
    return pd.DataFrame(columns, index=table.frame.index).iloc[table.positions()]


def pseudo_residuals(likelihood: Likelihood, theta: Floats, rng: np.random.Generator) -> dict[str, Floats]:
    """For each stream, shaped like its values. A count or point mass falls at random within its jump."""
    terms = likelihood.terms(theta)
    terms.smoothed()  # refuses impossible data
    weights = terms.forecasts()
    residuals = {}
    for stream, y in likelihood.series.values.items():
        below, up_to = (np.einsum("...nt,tn->...t", p, weights) for p in _cdfs(likelihood, theta, stream))
        uniform = below + rng.random(y.shape) * (up_to - below)
        residuals[stream] = np.where(np.isnan(y), np.nan, ndtri(np.clip(uniform, _TAIL, 1 - _TAIL)))
    return residuals


@np.errstate(all="ignore")
def _cdfs(likelihood: Likelihood, theta: Floats, stream: str) -> tuple[Floats, Floats]:
    """Each state's probability of a value below, and up to, each row's: [..., N, T]."""
    y, covariates = likelihood.series.values[stream], likelihood.series.covariates
    own, *masses = (emission for emission in likelihood.structure.emissions if emission.stream == stream)
    parameters = own.parameters_by_row(theta, covariates)
    up_to = own.family.cdf(y, *parameters)
    below = own.family.cdf(y - 1, *parameters) if own.family.discrete else up_to
    for emission in masses[::-1]:
        (chance,), point = emission.parameters_by_row(theta, covariates), emission.point
        below, up_to = ((1 - chance) * below + chance * (y > point), (1 - chance) * up_to + chance * (y >= point))
    return below, up_to
