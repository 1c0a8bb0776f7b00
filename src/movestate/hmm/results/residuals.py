"""One-step pseudo-residuals: where each value lies in the forecast from the rows before it, as a normal score."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from movestate.common.arrays import Floats
from movestate.common.jobs import run_jobs
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.core.structure import Structure
from movestate.hmm.core.terms import require_possible
from movestate.hmm.data.table import KEYS, Table
from movestate.hmm.spec.model import stream_columns, stream_name

# Probabilities nearer to 1 than this are lost to rounding, which bounds residuals at ±8.1 on both sides.
_TAIL = 2e-16
# Rows that stay in the processor's cache.
_PIECE = 12_500


def residual_table(table: Table, likelihood: Likelihood, theta: Floats, seed: int | None) -> pd.DataFrame:
    columns = {key: table.frame[key].array for key in KEYS if key in table.frame}
    residuals = pseudo_residuals(likelihood, theta, np.random.default_rng(seed))
    for stream in likelihood.structure.model.streams:
        columns |= zip(stream_columns(stream), np.atleast_2d(residuals[stream_name(stream)]), strict=True)
    frame = pd.DataFrame(columns, index=table.frame.index)
    return frame if table.order is None else frame.iloc[table.positions()]


def pseudo_residuals(likelihood: Likelihood, theta: Floats, rng: np.random.Generator) -> dict[str, Floats]:
    """For each stream, shaped like its values. A count or point mass falls at random within its jump."""
    structure, series, terms = likelihood.structure, likelihood.series, likelihood.terms(theta)
    require_possible(likelihood(theta[None]).value[0])
    weights = terms.forecasts()
    # Each begins as the uniform draws that it needs.
    residuals: dict[str, Floats] = {stream: rng.random(y.shape) for stream, y in series.values.items()}

    def fill(_: None, rows: slice) -> None:
        for stream, values in series.values.items():
            y, own = values[..., rows], residuals[stream][..., rows]
            chances = _cdfs(structure, theta, stream, y, series.covariates.iloc[rows])
            below, up_to = (np.einsum("...nt,tn->...t", p, weights[rows]) for p in chances)
            own[:] = np.where(np.isnan(y), np.nan, ndtri(np.clip(below + own * (up_to - below), _TAIL, 1 - _TAIL)))

    run_jobs(fill, None, [slice(first, first + _PIECE) for first in range(0, len(series), _PIECE)], local=True)
    return residuals


@np.errstate(all="ignore")
def _cdfs(
    structure: Structure, theta: Floats, stream: str, y: Floats, covariates: pd.DataFrame
) -> tuple[Floats, Floats]:
    """Each state's probability of a value below, and up to, each row's: [..., N, T]."""
    own, *masses = (emission for emission in structure.emissions if emission.stream == stream)
    parameters = own.parameters_by_row(theta, covariates)
    up_to = own.family.cdf(y, *parameters)
    below = own.family.cdf(y - 1, *parameters) if own.family.discrete else up_to
    for emission in masses[::-1]:
        (chance,), point = emission.parameters_by_row(theta, covariates), emission.point
        below, up_to = ((1 - chance) * below + chance * (y > point), (1 - chance) * up_to + chance * (y >= point))
    return below, up_to
