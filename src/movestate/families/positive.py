"""Families for positive values, such as step lengths, and for proportions. Exact zeros get a point mass."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from movestate.common.arrays import Booleans, Floats
from movestate.families.base import ExponentialFamily, Family, mixed, mixed_moments, moments
from movestate.families.links import IDENTITY, LOG, LOGIT
from movestate.families.real import normal_coefficients, normal_score

_NARROWEST = 1e-6
_GUMBEL_SD = np.pi / np.sqrt(6)


class Positive(Family):
    masses = ("zero_mass",)
    support = "0 or more"

    def allows(self, y: Floats) -> Booleans:
        return y > 0


class Gamma(Positive, ExponentialFamily):
    """Gamma distribution by its `mean` and `sd`.

    A keyword fixes a parameter or gives it a formula: see `Family`.

    >>> data = {"step": np.random.default_rng(0).gamma(4, 0.5, 2000)}
    >>> ms.HMM({"step": ms.Gamma()}, n_states=1).fit(data).values()["step"]["mean"].round(1)
    array([2.])
    """

    links = {"mean": LOG, "sd": LOG}

    def statistics(self, y: Floats) -> Sequence[Any]:
        return y, np.log(y)

    def coefficients(self, mean: Any, sd: Any) -> Sequence[Any]:
        # Beyond the limit the terms cancel to noise. NaN turns the optimiser back.
        shape = np.where(sd > _NARROWEST * mean, (mean / sd) ** 2, np.nan)
        return shape * np.log(shape / mean) - special.gammaln(shape), -shape / mean, shape - 1

    def total_score(self, totals: Sequence[Any], mean: Any, sd: Any) -> Sequence[Floats]:
        count, total, total_log = totals
        shape = (mean / sd) ** 2
        excess = total / mean - count
        by_log_shape = shape * (count * (np.log(shape / mean) - special.digamma(shape)) + total_log - excess)
        return shape * excess + 2 * by_log_shape, -2 * by_log_shape

    def information(self, mean: Any, sd: Any) -> dict[tuple[int, int], Any]:
        shape = (mean / sd) ** 2
        on_shape = 2 + 2 / (1 + 2.5 * shape)
        return {(0, 0): shape + on_shape, (0, 1): -on_shape, (1, 1): on_shape}

    def cdf(self, y: Floats, mean: Any, sd: Any) -> Floats:
        return np.asarray(special.gammainc((mean / sd) ** 2, y * mean / sd**2))

    def sample(self, rng: np.random.Generator, mean: Any, sd: Any) -> Floats:
        return np.asarray(np.maximum(rng.gamma((mean / sd) ** 2, sd**2 / mean), np.finfo(float).tiny))

    def estimate(self, y: Floats, weights: Floats) -> Sequence[Floats]:
        # From the mean log rather than the variance, which one outlier would rule.
        mean = weights @ y
        gap = np.maximum(np.log(mean) - weights @ np.log(y), 1e-8)
        shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
        return mean, mean / np.sqrt(shape)

    def spread(self, mean: Any, sd: Any) -> Any:
        return sd / mean

    def pooled(self, shares: Floats, mean: Any, sd: Any) -> Sequence[Floats]:
        return mixed_moments(shares, mean, sd)


class Exponential(Positive, ExponentialFamily):
    """Exponential distribution by its `mean`.

    A keyword fixes a parameter or gives it a formula: see `Family`.

    >>> data = {"wait": np.random.default_rng(0).exponential(3, 2000)}
    >>> ms.HMM({"wait": ms.Exponential()}, n_states=1).fit(data).values()["wait"]["mean"].round()
    array([3.])
    """

    links = {"mean": LOG}

    def statistics(self, y: Floats) -> Sequence[Any]:
        return (y,)

    def coefficients(self, mean: Any) -> Sequence[Any]:
        return -np.log(mean), -1 / mean

    def total_score(self, totals: Sequence[Any], mean: Any) -> Sequence[Floats]:
        return (totals[1] / mean - totals[0],)

    def information(self, mean: Any) -> dict[tuple[int, int], Any]:
        return {(0, 0): 1.0}

    def cdf(self, y: Floats, mean: Any) -> Floats:
        return np.asarray(-np.expm1(-y / mean))

    def sample(self, rng: np.random.Generator, mean: Any) -> Floats:
        return np.asarray(rng.exponential(mean))

    def estimate(self, y: Floats, weights: Floats) -> Sequence[Floats]:
        return (weights @ y,)

    def spread(self, mean: Any) -> Any:
        return np.ones_like(mean)

    def pooled(self, shares: Floats, mean: Any) -> Sequence[Floats]:
        return (mixed(shares, mean),)


class LogNormal(Positive, ExponentialFamily):
    """A value whose logarithm is normal, with mean `meanlog` and standard deviation `sdlog`.

    A keyword fixes a parameter or gives it a formula: see `Family`.

    >>> data = {"step": np.random.default_rng(0).lognormal(1, 0.5, 2000)}
    >>> ms.HMM({"step": ms.LogNormal()}, n_states=1).fit(data).values()["step"]["sdlog"].round(1)
    array([0.5])
    """

    links = {"meanlog": IDENTITY, "sdlog": LOG}

    def statistics(self, y: Floats) -> Sequence[Any]:
        return np.log(y), np.log(y) ** 2

    def coefficients(self, meanlog: Any, sdlog: Any) -> Sequence[Any]:
        constant, linear, quadratic = normal_coefficients(meanlog, sdlog)
        return constant, linear - 1, quadratic

    def total_score(self, totals: Sequence[Any], meanlog: Any, sdlog: Any) -> Sequence[Floats]:
        return normal_score(totals, meanlog, sdlog)

    def information(self, meanlog: Any, sdlog: Any) -> dict[tuple[int, int], Any]:
        return {(0, 0): 1 / sdlog**2, (1, 1): 2.0}

    def cdf(self, y: Floats, meanlog: Any, sdlog: Any) -> Floats:
        return np.asarray(special.ndtr((np.log(y) - meanlog) / sdlog))

    def sample(self, rng: np.random.Generator, meanlog: Any, sdlog: Any) -> Floats:
        return np.asarray(rng.lognormal(meanlog, sdlog))

    def estimate(self, y: Floats, weights: Floats) -> Sequence[Floats]:
        return moments(np.log(y), weights)

    def mean(self, meanlog: Any, sdlog: Any) -> Any:
        return np.exp(meanlog + sdlog**2 / 2)

    def spread(self, meanlog: Any, sdlog: Any) -> Any:
        return sdlog

    def pooled(self, shares: Floats, meanlog: Any, sdlog: Any) -> Sequence[Floats]:
        return mixed_moments(shares, meanlog, sdlog)


class Weibull(Positive):
    """Weibull distribution by its `shape` and `scale`.

    A keyword fixes a parameter or gives it a formula: see `Family`.

    >>> data = {"step": np.random.default_rng(0).weibull(2, 2000)}
    >>> ms.HMM({"step": ms.Weibull()}, n_states=1).fit(data).values()["step"]["shape"].round()
    array([2.])
    """

    links = {"shape": LOG, "scale": LOG}

    def log_density(self, y: Floats, shape: Any, scale: Any) -> Floats:
        log_hazard = shape * (np.log(y) - np.log(scale))
        return np.asarray(np.log(shape) - np.log(y) + log_hazard - np.exp(np.minimum(log_hazard, 300)))

    def score(self, y: Floats, shape: Any, scale: Any) -> Sequence[Floats]:
        log_hazard = shape * (np.log(y) - np.log(scale))
        excess = np.exp(np.minimum(log_hazard, 300)) - 1
        return 1 - log_hazard * excess, shape * excess

    def cdf(self, y: Floats, shape: Any, scale: Any) -> Floats:
        return np.asarray(-np.expm1(-((y / scale) ** shape)))

    def sample(self, rng: np.random.Generator, shape: Any, scale: Any) -> Floats:
        return np.asarray(scale * rng.weibull(shape))

    def estimate(self, y: Floats, weights: Floats) -> Sequence[Floats]:
        return _weibull_with(*moments(np.log(y), weights))

    def mean(self, shape: Any, scale: Any) -> Any:
        return scale * special.gamma(1 + 1 / shape)

    def spread(self, shape: Any, scale: Any) -> Any:
        return 1 / shape

    def pooled(self, shares: Floats, shape: Any, scale: Any) -> Sequence[Floats]:
        return _weibull_with(*mixed_moments(shares, np.log(scale) - np.euler_gamma / shape, _GUMBEL_SD / shape))


def _weibull_with(mean_log: Floats, sd_log: Floats) -> Sequence[Floats]:
    shape = _GUMBEL_SD / sd_log
    return shape, np.exp(mean_log + np.euler_gamma / shape)


class Beta(ExponentialFamily):
    """Beta distribution by its `mean` and `precision` (the sum of the two shapes), for proportions.

    Exact zeros and ones get point masses; `one_mass` is the chance of a one among values that are not zero.

    A keyword fixes a parameter or gives it a formula: see `Family`.

    >>> data = {"dry": np.random.default_rng(0).beta(2, 8, 2000)}
    >>> ms.HMM({"dry": ms.Beta()}, n_states=1).fit(data).values()["dry"]["mean"].round(1)
    array([0.2])
    """

    links = {"mean": LOGIT, "precision": LOG}
    masses = ("zero_mass", "one_mass")
    support = "from 0 to 1"

    def allows(self, y: Floats) -> Booleans:
        return (y > 0) & (y < 1)

    def statistics(self, y: Floats) -> Sequence[Any]:
        return np.log(y), np.log1p(-y)

    def coefficients(self, mean: Any, precision: Any) -> Sequence[Any]:
        a, b = mean * precision, (1 - mean) * precision
        return -special.betaln(a, b), a - 1, b - 1

    def total_score(self, totals: Sequence[Any], mean: Any, precision: Any) -> Sequence[Floats]:
        a, b = mean * precision, (1 - mean) * precision
        by_a = totals[1] + totals[0] * (special.digamma(precision) - special.digamma(a))
        by_b = totals[2] + totals[0] * (special.digamma(precision) - special.digamma(b))
        return a * (1 - mean) * (by_a - by_b), a * by_a + b * by_b

    def information(self, mean: Any, precision: Any) -> dict[tuple[int, int], Any]:
        a, b = mean * precision, (1 - mean) * precision
        on_a, on_b, on_both = (special.zeta(2, shape) for shape in (a, b, precision))
        slope = a * (1 - mean)
        return {
            (0, 0): slope**2 * (on_a + on_b),
            (0, 1): slope * (a * on_a - b * on_b),
            (1, 1): a**2 * on_a + b**2 * on_b - precision**2 * on_both,
        }

    def cdf(self, y: Floats, mean: Any, precision: Any) -> Floats:
        return np.asarray(special.betainc(mean * precision, (1 - mean) * precision, y))

    def sample(self, rng: np.random.Generator, mean: Any, precision: Any) -> Floats:
        draws = rng.beta(mean * precision, (1 - mean) * precision)
        return np.asarray(np.clip(draws, np.finfo(float).tiny, np.nextafter(1, 0)))

    def estimate(self, y: Floats, weights: Floats) -> Sequence[Floats]:
        mean, sd = moments(y, weights)
        return mean, np.maximum(mean * (1 - mean) / sd**2 - 1, 0.1)

    def spread(self, mean: Any, precision: Any) -> Any:
        return 1 / np.sqrt(1 + mean * (1 - mean) * precision)

    def pooled(self, shares: Floats, mean: Any, precision: Any) -> Sequence[Floats]:
        mean, sd = mixed_moments(shares, mean, np.sqrt(mean * (1 - mean) / (1 + precision)))
        return mean, mean * (1 - mean) / sd**2 - 1
