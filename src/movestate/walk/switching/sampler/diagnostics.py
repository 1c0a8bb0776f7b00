"""Rank-normalised split R-hat and effective sample sizes (Vehtari et al. 2021).

They equal ArviZ's, which takes longer to import than a small fit takes to run.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from movestate.common.arrays import Floats


@np.errstate(invalid="ignore", divide="ignore")
def diagnose(draws: Floats) -> pd.DataFrame:
    """r_hat, ess_bulk and ess_tail for each quantity in draws[chains, draws, quantities]."""
    series, half = draws.transpose(2, 0, 1).astype(float), draws.shape[1] // 2
    halves = np.concatenate([series[..., :half], series[..., -half:]], axis=1)
    scores = _normal_scores(halves)
    folded = _normal_scores(np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True)))
    tails = [halves <= limit for limit in np.quantile(series, [0.05, 0.95], axis=(1, 2), keepdims=True)]
    r_hat = np.sqrt(np.maximum(*(np.divide(*_variances(each)) for each in (scores, folded))))
    return pd.DataFrame({"r_hat": r_hat, "ess_bulk": _ess(scores), "ess_tail": np.minimum(*map(_ess, tails))})


def _normal_scores(series: Floats) -> Floats:
    ranks = pd.DataFrame(series.reshape(len(series), -1)).rank(axis=1).to_numpy()
    return np.asarray(ndtri((ranks - 3 / 8) / (ranks.shape[1] + 1 / 4)).reshape(series.shape))


def _variances(series: Floats) -> tuple[Floats, Floats]:
    """Over all chains, and within one."""
    within = series.var(axis=2, ddof=1).mean(axis=1)
    return within * (1 - 1 / series.shape[2]) + series.mean(axis=2).var(axis=1, ddof=1), within


def _ess(series: Floats) -> Floats:
    """Autocorrelations are summed in pairs, made monotone, up to the first pair that is not positive (Geyer 1992)."""
    count, chains, length = series.shape
    power = np.abs(np.fft.rfft(series - series.mean(axis=2, keepdims=True), 2 * length)) ** 2
    total, within = _variances(series)
    correlation = 1 - (within[:, None] - np.fft.irfft(power.mean(axis=1)) / length) / total[:, None]
    correlation[:, 0] = 1
    pairs = correlation[:, : (length - 1) // 2 * 2].reshape(count, -1, 2).sum(axis=2)
    pairs[:, -1] = 0
    monotone = np.minimum.accumulate(np.maximum(pairs, 0), axis=1)
    last = np.maximum(correlation[np.arange(count), 2 * np.argmin(monotone, axis=1)], 0)
    return np.asarray(chains * length / np.maximum(2 * monotone.sum(axis=1) + last - 1, 1 / np.log10(chains * length)))
