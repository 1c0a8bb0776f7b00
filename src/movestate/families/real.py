"""Families for values of either sign."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from movestate.common.arrays import Floats
from movestate.families.base import ExponentialFamily, Family, mixed, mixed_moments, moments
from movestate.families.links import LOCATION, LOG, capped_log

_MAX_DEGREES_OF_FREEDOM = 1e4


def normal_coefficients(mean: Any, sd: Any) -> Sequence[Any]:
    precision = 1 / sd**2
    return -0.5 * (np.log(2 * np.pi / precision) + precision * mean**2), precision * mean, -0.5 * precision


def normal_score(totals: Sequence[Any], mean: Any, sd: Any) -> Sequence[Floats]:
    count, total, total_square = totals
    excess = total - count * mean
    return excess / sd**2, (total_square - mean * (total + excess)) / sd**2 - count


class Normal(ExponentialFamily):
    """Normal distribution by its `mean` and `sd`.

    A keyword fixes a parameter or gives it a formula: see `Family`.

    >>> data = {"depth": np.random.default_rng(0).normal(40, 5, 2000)}
    >>> ms.HMM({"depth": ms.Normal()}, n_states=1).fit(data).values()["depth"]["sd"].round()
    array([5.])
    """

    links = {"mean": LOCATION, "sd": LOG}

    @property
    def _centre(self) -> float:
        """Squares are taken about the data's mean, so that values far from 0 lose no digits."""
        return float(self.learnt.get("centre", 0))

    def statistics(self, y: Floats) -> Sequence[Any]:
        centred = y - self._centre
        return centred, centred**2

    def coefficients(self, mean: Any, sd: Any) -> Sequence[Any]:
        return normal_coefficients(mean - self._centre, sd)

    def total_score(self, totals: Sequence[Any], mean: Any, sd: Any) -> Sequence[Floats]:
        return normal_score(totals, mean - self._centre, sd)

    def information(self, mean: Any, sd: Any) -> dict[tuple[int, int], Any]:
        return {(0, 0): 1 / sd**2, (1, 1): 2.0}

    def cdf(self, y: Floats, mean: Any, sd: Any) -> Floats:
        return np.asarray(special.ndtr((y - mean) / sd))

    def sample(self, rng: np.random.Generator, mean: Any, sd: Any) -> Floats:
        return np.asarray(rng.normal(mean, sd))

    def estimate(self, y: Floats, weights: Floats) -> Sequence[Floats]:
        return moments(y, weights)

    def spread(self, mean: Any, sd: Any) -> Any:
        return sd

    def pooled(self, shares: Floats, mean: Any, sd: Any) -> Sequence[Floats]:
        return mixed_moments(shares, mean, sd)


class StudentT(Family):
    """Student's t by its `mean`, `scale` and degrees of freedom `df`, which stay below 10,000.

    A keyword fixes a parameter or gives it a formula: see `Family`.

    >>> data = {"climb": np.random.default_rng(0).standard_t(3, 2000)}
    >>> ms.HMM({"climb": ms.StudentT()}, n_states=1).fit(data).values()["climb"]["df"].round()
    array([3.])
    """

    links = {"mean": LOCATION, "scale": LOG, "df": capped_log(_MAX_DEGREES_OF_FREEDOM)}

    def log_density(self, y: Floats, mean: Any, scale: Any, df: Any) -> Floats:
        constant = -special.betaln(df / 2, 0.5) - np.log(scale * np.sqrt(df))
        return np.asarray(constant - (df + 1) / 2 * np.log1p(((y - mean) / scale) ** 2 / df))

    def score(self, y: Floats, mean: Any, scale: Any, df: Any) -> Sequence[Floats]:
        z = (y - mean) / scale
        pull = (df + 1) * z / (df + z**2)
        by_scale = pull * z - 1
        gap = special.digamma((df + 1) / 2) - special.digamma(df / 2)
        by_log_df = (df * (gap - np.log1p(z**2 / df)) + by_scale) / 2
        return pull / scale, by_scale, by_log_df * (1 - df / _MAX_DEGREES_OF_FREEDOM)

    def cdf(self, y: Floats, mean: Any, scale: Any, df: Any) -> Floats:
        return np.asarray(special.stdtr(df, (y - mean) / scale))

    def sample(self, rng: np.random.Generator, mean: Any, scale: Any, df: Any) -> Floats:
        return np.asarray(mean + scale * rng.standard_t(df))

    def estimate(self, y: Floats, weights: Floats) -> Sequence[Floats]:
        mean, sd = moments(y, weights)
        return mean, 0.8 * sd, np.full_like(mean, 6.0)

    def spread(self, mean: Any, scale: Any, df: Any) -> Any:
        return scale

    def pooled(self, shares: Floats, mean: Any, scale: Any, df: Any) -> Sequence[Floats]:
        return *mixed_moments(shares, mean, scale), 1 / mixed(shares, 1 / df)
