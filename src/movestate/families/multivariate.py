"""A family for several columns at once. Its observations are arrays [columns, rows]."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from movestate.common.arrays import Floats
from movestate.common.columns import numbers_in
from movestate.common.errors import ModelError
from movestate.families.base import Family, mixed, mixed_moments
from movestate.families.completing import Completed
from movestate.families.links import CORRELATION, LOCATION, LOG, Link


class MultivariateNormal(Family):
    """Correlated normal columns, named together: `HMM({("x", "y"): MultivariateNormal()}, ...)`.

    The parameters are `mean_x`, `mean_y`, `sd_x`, `sd_y` and `correlation_x_y`. A row that lacks some of the
    columns is scored on the others.

    >>> x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    >>> fit = ms.HMM({("x", "y"): ms.MultivariateNormal()}, n_states=1).fit({"x": x, "y": x + noise})
    >>> fit.parameters().set_index("parameter")["estimate"]["correlation_x_y"].round(1).item()
    0.7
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
        mean, sd, correlation = self._split(parameters)
        rows = Completed(y, mean, sd, correlation)
        log_sd = np.log(np.sqrt(2 * np.pi) * sd)
        scales = np.einsum("...td,td->...t", log_sd, rows.seen) if rows.gaps else log_sd.sum(axis=-1)
        return np.asarray(-(np.einsum("...d,...d->...", rows.z, rows.pull) + rows.log_determinant) / 2 - scales)

    def score(self, y: Floats, *parameters: Any) -> Sequence[Floats]:
        mean, sd, correlation = self._split(parameters)
        rows, (i, j) = Completed(y, mean, sd, correlation), np.triu_indices(len(y), 1)
        pull = rows.pull
        by_correlation = (pull[..., i] * pull[..., j] - rows.seen_precision()[..., i, j]) * (
            1 - correlation[..., i, j] ** 2
        )
        return list(np.moveaxis(np.concatenate([pull / sd, pull * rows.z - rows.seen, by_correlation], axis=-1), -1, 0))

    def summed_derivatives(
        self, y: Floats, weights: Floats, curvature: bool, *parameters: Any
    ) -> tuple[Floats, Floats | None]:
        mean, sd, correlation = self._split(parameters)
        rows, (i, j) = Completed(y, mean, sd, correlation), np.triu_indices(len(y), 1)
        sd, correlation, precision = sd[..., 0, :], correlation[..., 0, :, :], rows.precision[..., 0, :, :]
        count = weights.sum(axis=-1)[..., None, None]
        excess = precision @ (rows.scatter(weights) - count * correlation)
        slopes = 1 - correlation[..., i, j] ** 2
        by_mean = (weights[..., None, :] @ rows.z @ precision)[..., 0, :] / sd
        scores = np.concatenate(
            [by_mean, np.einsum("...ii->...i", excess), (excess @ precision)[..., i, j] * slopes], -1
        )
        return scores, _information(count, sd, correlation, precision, slopes) if curvature else None

    def cdf(self, y: Floats, *parameters: Any) -> Floats:
        """The marginal CDF of each column, [columns, ..., rows]."""
        mean, sd, _ = self._split(parameters)
        return np.asarray(np.moveaxis(special.ndtr((y.T - mean) / sd), -1, 0))

    def sample(self, rng: np.random.Generator, *parameters: Any) -> Floats:
        mean, sd, correlation = self._split(parameters)
        noise = np.einsum("...ij,...j->...i", np.linalg.cholesky(correlation), rng.normal(size=mean.shape))
        return np.asarray(np.moveaxis(mean + sd * noise, -1, 0))

    def estimate(self, y: Floats, weights: Floats) -> Sequence[Floats]:
        centre = np.nan_to_num(np.nanmean(y, axis=1))
        centred, (i, j) = np.nan_to_num(y.T - centre), np.triu_indices(len(y), 1)
        shift = weights @ centred
        products = np.array([(centred.T * each) @ centred for each in weights.reshape(-1, y.shape[1])])
        covariance = products.reshape(*shift.shape, -1) - shift[..., None] * shift[..., None, :]
        sd = np.sqrt(np.maximum(np.einsum("...ii->...i", covariance), 1e-12 * np.square(self.learnt["units"])))
        # Shrinking the correlations keeps their matrix positive definite.
        correlations = 0.999 * covariance[..., i, j] / (sd[..., i] * sd[..., j])
        return list(np.moveaxis(np.concatenate([centre + shift, sd, correlations], axis=-1), -1, 0))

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
        stacked = np.stack(np.broadcast_arrays(*map(np.atleast_1d, parameters)), axis=-1)
        correlation = np.ones((*stacked.shape[:-1], size, size))
        i, j = np.triu_indices(size, 1)
        correlation[..., i, j] = correlation[..., j, i] = stacked[..., 2 * size :]
        return stacked[..., :size], stacked[..., size : 2 * size], correlation


def _information(count: Floats, sd: Floats, correlation: Floats, precision: Floats, slopes: Floats) -> Floats:
    """Of `count` complete rows, on the link scale."""
    size = sd.shape[-1]
    i, j = np.triu_indices(size, 1)
    means, sds, pairs = slice(size), slice(size, 2 * size), slice(2 * size, None)
    information = np.zeros((*sd.shape[:-1], *(2 * size + len(i),) * 2))
    information[..., means, means] = precision / (sd[..., None] * sd[..., None, :])
    information[..., sds, sds] = np.eye(size) + precision * correlation
    information[..., sds, pairs] = (np.eye(size)[:, i] + np.eye(size)[:, j]) * (precision[..., i, j] * slopes)[
        ..., None, :
    ]
    information[..., pairs, sds] = information[..., sds, pairs].swapaxes(-1, -2)
    first, second = precision.take(i, -1), precision.take(j, -1)
    scaled = (first * slopes[..., None, :]).take(i, -2) * second.take(j, -2)
    scaled += (first * slopes[..., None, :]).take(j, -2) * second.take(i, -2)
    information[..., pairs, pairs] = scaled * slopes[..., None]
    information *= count
    return information
