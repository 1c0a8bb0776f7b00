"""Families for counts, yes-or-no values and categories."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from movestate.common.arrays import Booleans, Floats
from movestate.common.errors import DataError
from movestate.families.base import ExponentialFamily, Family, mixed, mixed_moments, moments
from movestate.families.links import LOG, LOGIT, Link, capped_log

MAX_CATEGORIES = 50
_MAX_SIZE = 1e6


class Count(Family):
    discrete = True
    support = "a whole number, 0 or more"

    def allows(self, y: Floats) -> Booleans:
        return np.asarray((y >= 0) & (y == np.floor(y)))


class Poisson(Count, ExponentialFamily):
    """Poisson distribution by its `rate`, the mean count.

    A keyword fixes a parameter or gives it a formula: see `Family`.

    >>> data = {"dives": np.random.default_rng(0).poisson(4, 2000)}
    >>> ms.HMM({"dives": ms.Poisson()}, n_states=1).fit(data).values()["dives"]["rate"].round()
    array([4.])
    """

    links = {"rate": LOG}

    def statistics(self, y: Floats) -> Sequence[Any]:
        largest = np.max(y, initial=0)
        if largest < np.size(y):
            return y, special.gammaln(np.arange(largest + 1) + 1)[y.astype(int)]
        return y, special.gammaln(y + 1)

    def coefficients(self, rate: Any) -> Sequence[Any]:
        return -rate, np.log(rate), -1.0

    def total_score(self, totals: Sequence[Any], rate: Any) -> Sequence[Floats]:
        return (totals[1] - totals[0] * rate,)

    def information(self, rate: Any) -> dict[tuple[int, int], Any]:
        return {(0, 0): rate}

    def cdf(self, y: Floats, rate: Any) -> Floats:
        return np.where(y < 0, 0.0, special.pdtr(y, rate))

    def sample(self, rng: np.random.Generator, rate: Any) -> Floats:
        return np.asarray(rng.poisson(rate), dtype=float)

    def estimate(self, y: Floats, weights: Floats) -> Sequence[Floats]:
        return (weights @ y + 0.02,)

    def pooled(self, shares: Floats, rate: Any) -> Sequence[Floats]:
        return (mixed(shares, rate),)


class NegativeBinomial(Count):
    """Counts with a `mean` and the variance mean + mean² / `size`. The size stays below a million.

    A keyword fixes a parameter or gives it a formula: see `Family`.

    >>> data = {"dives": np.random.default_rng(0).negative_binomial(2, 0.25, 2000)}
    >>> ms.HMM({"dives": ms.NegativeBinomial()}, n_states=1).fit(data).values()["dives"]["mean"].round()
    array([6.])
    """

    links = {"mean": LOG, "size": capped_log(_MAX_SIZE)}

    def log_density(self, y: Floats, mean: Any, size: Any) -> Floats:
        ways = special.gammaln(y + size) - special.gammaln(size) - special.gammaln(y + 1)
        return np.asarray(ways - size * np.log1p(mean / size) - y * np.log1p(size / mean))

    def score(self, y: Floats, mean: Any, size: Any) -> Sequence[Floats]:
        by_mean = size * (y - mean) / (size + mean)
        by_size = size * (special.digamma(y + size) - special.digamma(size) - np.log1p(mean / size)) - by_mean
        return by_mean, by_size * (1 - size / _MAX_SIZE)

    def cdf(self, y: Floats, mean: Any, size: Any) -> Floats:
        return np.where(y < 0, 0.0, special.betainc(size, y + 1, size / (size + mean)))

    def sample(self, rng: np.random.Generator, mean: Any, size: Any) -> Floats:
        return np.asarray(rng.negative_binomial(size, size / (size + mean)), dtype=float)

    def estimate(self, y: Floats, weights: Floats) -> Sequence[Floats]:
        mean, sd = moments(y, weights)
        mean = mean + 0.02
        return mean, mean**2 / np.maximum(sd**2 - mean, mean**2 / 20)

    def pooled(self, shares: Floats, mean: Any, size: Any) -> Sequence[Floats]:
        mean, sd_of_rate = mixed_moments(shares, mean, mean / np.sqrt(size))
        return mean, (mean / sd_of_rate) ** 2


class Bernoulli(ExponentialFamily):
    """Values of 0 and 1, or false and true, by the `probability` of a 1.

    A keyword fixes a parameter or gives it a formula: see `Family`.

    >>> data = {"wet": np.random.default_rng(0).binomial(1, 0.3, 2000)}
    >>> ms.HMM({"wet": ms.Bernoulli()}, n_states=1).fit(data).values()["wet"]["probability"].round(1)
    array([0.3])
    """

    links = {"probability": LOGIT}
    discrete = True
    support = "0 or 1"

    def allows(self, y: Floats) -> Booleans:
        return np.asarray((y == 0) | (y == 1))

    def statistics(self, y: Floats) -> Sequence[Any]:
        return y, 1 - y

    def coefficients(self, probability: Any) -> Sequence[Any]:
        return 0.0, np.log(probability), np.log1p(-probability)

    def total_score(self, totals: Sequence[Any], probability: Any) -> Sequence[Floats]:
        return (totals[1] - totals[0] * probability,)

    def information(self, probability: Any) -> dict[tuple[int, int], Any]:
        return {(0, 0): probability * (1 - probability)}

    def cdf(self, y: Floats, probability: Any) -> Floats:
        return np.where(y < 0, 0.0, np.where(y < 1, 1 - probability, 1.0))

    def sample(self, rng: np.random.Generator, probability: Any) -> Floats:
        return np.asarray(rng.random(np.shape(probability)) < probability, dtype=float)

    def estimate(self, y: Floats, weights: Floats) -> Sequence[Floats]:
        return (0.9 * weights @ y + 0.1 * np.clip(y.mean(), 0.005, 0.995),)

    def pooled(self, shares: Floats, probability: Any) -> Sequence[Floats]:
        return (mixed(shares, probability),)


class Categorical(ExponentialFamily):
    """One of several labels, reported by the probability `p_LABEL` of each.

    The parameters to fix or to give a formula are `odds_LABEL`, against the label that sorts first.

    A keyword fixes a parameter or gives it a formula: see `Family`.

    >>> data = {"cover": np.random.default_rng(0).choice(["open", "wood"], 2000, p=[0.3, 0.7])}
    >>> ms.HMM({"cover": ms.Categorical()}, n_states=1).fit(data).values()["cover"]["p_wood"].round(1)
    array([0.7])
    """

    discrete = True

    @property
    def links(self) -> dict[str, Link]:
        return {f"odds_{level}": LOG for level in self.learnt["levels"][1:]}

    def learn(self, columns: pd.DataFrame) -> dict[str, Any]:
        levels = [_label(level) for level in columns.iloc[:, 0].dropna().drop_duplicates().convert_dtypes().tolist()]
        if not 2 <= len(levels) <= MAX_CATEGORIES:
            raise DataError(f"Column {columns.columns[0]!r} needs 2 to {MAX_CATEGORIES} categories: {len(levels)}.")
        return {"levels": sorted(levels, key=lambda level: (isinstance(level, str), level))}

    def read(self, columns: pd.DataFrame) -> Floats:
        column = columns.iloc[:, 0].astype(object)
        known = {level: code for code, level in enumerate(self.learnt["levels"])}
        codes = column.map({value: known.get(_label(value)) for value in column.dropna().unique()}).astype(float)
        if not (new := column[codes.isna() & column.notna()]).empty:
            raise DataError(
                f"Column {column.name!r} holds {new.iloc[0]!r} at row {new.index[0]}, a category new to the model."
            )
        return np.array(codes)

    def write(self, y: Floats) -> list[Any]:
        return [pd.Series(y).map(dict(enumerate(self.learnt["levels"]))).to_numpy()]

    def statistics(self, y: Floats) -> Sequence[Any]:
        return [y == code for code in range(1, len(self.learnt["levels"]))]

    def coefficients(self, *odds: Any) -> Sequence[Any]:
        return -np.log1p(sum(odds)), *map(np.log, odds)

    def total_score(self, totals: Sequence[Any], *odds: Any) -> Sequence[Floats]:
        return [total - totals[0] * p for total, p in zip(totals[1:], _shares(odds)[1:], strict=True)]

    def information(self, *odds: Any) -> dict[tuple[int, int], Any]:
        p = _shares(odds)[1:]
        return {(i, j): p[i] * ((i == j) - p[j]) for j in range(len(p)) for i in range(j + 1)}

    def cdf(self, y: Floats, *odds: Any) -> Floats:
        return np.asarray(sum(p * (y >= code) for code, p in enumerate(_shares(odds))))

    def sample(self, rng: np.random.Generator, *odds: Any) -> Floats:
        below = np.cumsum(_shares(odds)[:-1], axis=0) < rng.random(np.shape(odds[0]))
        return np.asarray(below.sum(axis=0), dtype=float)

    def estimate(self, y: Floats, weights: Floats) -> Sequence[Floats]:
        return [(weights @ is_level + 0.02) / (weights @ (y == 0) + 0.02) for is_level in self.statistics(y)]

    def mean(self, *odds: Any) -> Any:
        return sum(code * p for code, p in enumerate(_shares(odds)))

    def pooled(self, shares: Floats, *odds: Any) -> Sequence[Floats]:
        first, *others = (mixed(shares, p) for p in _shares(odds))
        return [p / first for p in others]

    def report(self, *odds: Any) -> dict[str, tuple[Link, Any]]:
        return {f"p_{level}": (LOGIT, p) for level, p in zip(self.learnt["levels"], _shares(odds), strict=True)}


def _shares(odds: Sequence[Any]) -> list[Any]:
    total = 1 + sum(odds)
    return [value / total for value in (1, *odds)]


def _label(value: Any) -> Any:
    """A category as something that JSON can hold."""
    return value if isinstance(value, str | Real) else str(value)
