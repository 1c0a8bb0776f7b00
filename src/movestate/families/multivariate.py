"""A family for several columns at once. Its observations are arrays [columns, rows]."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from movestate.common.arrays import Floats
from movestate.common.columns import numbers_in
from movestate.common.errors import ModelError
from movestate.families.base import Family, mixed, mixed_moments, moments
from movestate.families.links import CORRELATION, LOCATION, LOG, Link


class MultivariateNormal(Family):
    """Correlated normal columns, named together: `HMM({("x", "y"): MultivariateNormal()}, ...)`.

    The parameters are `mean_x`, `mean_y`, `sd_x`, `sd_y` and `correlation_x_y`. A row that lacks some of the
    columns is scored on the others.
    """

    @property
    def links(self) -> dict[str, Link]:
        names = self.learnt["columns"]
        correlations = {f"correlation_{a}_{b}": CORRELATION for a, b in combinations(names, 2)}
        return {f"mean_{a}": LOCATION for a in names} | {f"sd_{a}": LOG for a in names} | correlations

    def learn(self, columns: pd.DataFrame) -> dict[str, Any]:
        if columns.shape[1] < 2:
            raise ModelError('MultivariateNormal needs several columns, as in {("x", "y"): MultivariateNormal()}.')
        return {"columns": list(columns), "units": [float(np.nanstd(y)) or 1.0 for y in self.read(columns)]}

    def unit(self, parameter: int) -> float:
        units = self.learnt["units"]
        return float(units[parameter]) if parameter < len(units) else 1.0

    def read(self, columns: pd.DataFrame) -> Floats:
        return np.stack([numbers_in(column) for _, column in columns.items()])

    def write(self, y: Floats) -> list[Any]:
        return list(y)

    def log_density(self, y: Floats, *parameters: Any) -> Floats:
        z, sd, correlation = self._standardise(y, parameters)
        density = np.empty(z.shape[:-1])
        for rows, seen, inverse, log_determinant in _patterns(y, correlation):
            distance = np.einsum("...i,...ij,...j->...", z[..., rows, :], inverse, z[..., rows, :])
            scales = np.log(np.sqrt(2 * np.pi) * _at(sd, rows, -2)) @ seen
            density[..., rows] = -(distance + log_determinant) / 2 - scales
        return density

    def score(self, y: Floats, *parameters: Any) -> Sequence[Floats]:
        z, sd, correlation = self._standardise(y, parameters)
        pull, by_correlation = np.empty(z.shape), np.empty((*z.shape[:-1], len(parameters) - 2 * len(y)))
        i, j = np.triu_indices(len(y), 1)
        for rows, _, inverse, _ in _patterns(y, correlation):
            pull[..., rows, :] = part = np.einsum("...ij,...j->...i", inverse, z[..., rows, :])
            by_correlation[..., rows, :] = part[..., i] * part[..., j] - inverse[..., i, j]
        by_correlation *= 1 - correlation[..., i, j] ** 2
        scores = np.concatenate([pull / sd, pull * z - ~np.isnan(y.T), by_correlation], axis=-1)
        return list(np.moveaxis(scores, -1, 0))

    def cdf(self, y: Floats, *parameters: Any) -> Floats:
        """The marginal CDF of each column, [columns, ..., rows]."""
        return np.asarray(np.moveaxis(special.ndtr(self._standardise(y, parameters)[0]), -1, 0))

    def sample(self, rng: np.random.Generator, *parameters: Any) -> Floats:
        mean, sd, correlation = self._split(parameters)
        noise = np.einsum("...ij,...j->...i", np.linalg.cholesky(correlation), rng.normal(size=mean.shape))
        return np.asarray(np.moveaxis(mean + sd * noise, -1, 0))

    def estimate(self, y: Floats, weights: Floats) -> Sequence[Floats]:
        filled = np.where(np.isnan(y), np.nan_to_num(np.nanmean(y, axis=1, keepdims=True)), y)
        means, sds = zip(*(moments(column, weights) for column in filled), strict=True)
        # Shrinking the correlations keeps their matrix positive definite.
        deviations = [(column - m[..., None]) / s[..., None] for column, m, s in zip(filled, means, sds, strict=True)]
        return *means, *sds, *(0.9 * np.sum(weights * a * b, axis=-1) for a, b in combinations(deviations, 2))

    def spread(self, *parameters: Any) -> Any:
        _, sd, correlation = self._split(parameters)
        scaled = sd / self.learnt["units"]
        return np.sqrt(np.abs(np.linalg.eigvalsh(correlation * scaled[..., None] * scaled[..., None, :])[..., 0]))

    def pooled(self, shares: Floats, *parameters: Any) -> Sequence[Floats]:
        size = len(self.learnt["columns"])
        means, sds = parameters[:size], parameters[size : 2 * size]
        centres, widths = zip(*(mixed_moments(shares, *each) for each in zip(means, sds, strict=True)), strict=True)
        offsets = [mean - centre[..., None, :] for mean, centre in zip(means, centres, strict=True)]
        correlations = [
            mixed(shares, correlation * sds[i] * sds[j] + offsets[i] * offsets[j]) / (widths[i] * widths[j])
            for (i, j), correlation in zip(combinations(range(size), 2), parameters[2 * size :], strict=True)
        ]
        return *centres, *widths, *correlations

    def _split(self, parameters: Sequence[Any]) -> tuple[Floats, Floats, Floats]:
        """Means and standard deviations [..., D], and correlation matrices [..., D, D]."""
        size = len(self.learnt["columns"])
        stacked = np.stack(np.broadcast_arrays(*parameters), axis=-1)
        correlation = np.ones((*stacked.shape[:-1], size, size))
        i, j = np.triu_indices(size, 1)
        correlation[..., i, j] = correlation[..., j, i] = stacked[..., 2 * size :]
        return stacked[..., :size], stacked[..., size : 2 * size], correlation

    def _standardise(self, y: Floats, parameters: Sequence[Any]) -> tuple[Floats, Floats, Floats]:
        mean, sd, correlation = self._split([np.atleast_1d(p) for p in parameters])
        return np.where(np.isnan(y.T), 0.0, (y.T - mean) / sd), sd, correlation


def _patterns(y: Floats, correlation: Floats) -> Iterator[tuple[Any, Any, Floats, Floats]]:
    """For each set of columns seen together: its rows, and the inverse and log-determinant of its matrix.

    The log-determinant is NaN where the correlations are jointly impossible, which turns the optimiser back.
    """
    codes = 2 ** np.arange(len(y)) @ ~np.isnan(y)
    distinct = np.flatnonzero(np.bincount(codes))
    for code in distinct:
        rows = np.flatnonzero(codes == code) if len(distinct) > 1 else slice(None)
        seen = (code >> np.arange(len(y))) & 1
        both = np.outer(seen, seen)
        values, vectors = np.linalg.eigh(np.where(both, np.nan_to_num(_at(correlation, rows, -3)), np.eye(len(y))))
        inverse = (vectors / values[..., None, :]) @ np.swapaxes(vectors, -1, -2)
        yield rows, seen, inverse * both, np.log(values).sum(axis=-1)


def _at(values: Floats, rows: Any, axis: int) -> Floats:
    """The given rows of parameters that vary by row, or all of those that do not."""
    return values if values.shape[axis] == 1 else values[(..., rows, *[slice(None)] * (-axis - 1))]
