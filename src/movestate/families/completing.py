"""Rows of a multivariate normal, with each missing value replaced by its expectation given the rest of its row.

One inverse of the correlation matrix then serves all rows, whichever columns they lack.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from movestate.common.arrays import Floats, Integers


class _Gap(NamedTuple):
    """The R rows that lack M columns."""

    rows: Integers
    columns: Integers
    """[R, M]"""
    covariance: Floats
    """[..., R, M, M]: of the missing values, given the others."""


class Completed:
    """Of y [D, T], under a mean and sd [..., U, D] and correlations [..., U, D, D], where U is 1 or T."""

    def __init__(self, y: Floats, mean: Floats, sd: Floats, correlation: Floats) -> None:
        if (correlation == correlation[..., :1, :, :]).all():
            correlation = correlation[..., :1, :, :]
        values, vectors = np.linalg.eigh(np.nan_to_num(correlation))
        self.precision: Floats = (vectors / values[..., None, :]) @ vectors.swapaxes(-1, -2)
        self.log_determinant: Floats = np.log(values).sum(axis=-1)
        """Of the columns that each row has. It is NaN for impossible correlations, which turns the optimiser back."""
        self.seen = ~np.isnan(y.T)
        self.z: Floats = np.ascontiguousarray(y.T) - mean
        """The standardised values, [..., T, D]."""
        self.z /= sd
        self.gaps: list[_Gap] = []
        if not self.seen.all():
            self._fill()

    @cached_property
    def pull(self) -> Floats:
        """The precision times z, which is 0 where a value is missing."""
        return self._times_precision(self.z)

    def scatter(self, weights: Floats) -> Floats:
        """The expected sum [..., D, D] of each row's z z', under weights [..., T]."""
        scatter: Floats = (self.z * weights[..., None]).swapaxes(-1, -2) @ self.z
        for rows, columns, covariance in self.gaps:
            places: Any = (..., columns[:, :, None], columns[:, None, :])
            np.add.at(scatter, places, covariance * weights[..., rows, None, None])
        return scatter

    def seen_precision(self) -> Floats:
        """The inverse [..., U or T, D, D] of the correlations among the columns that each row has, and 0 elsewhere."""
        if not self.gaps:
            return self.precision
        unknown = np.zeros((*self.z.shape, self.z.shape[-1]))
        for rows, columns, covariance in self.gaps:
            unknown[..., rows[:, None, None], columns[:, :, None], columns[:, None, :]] = covariance
        return self.precision - self.precision @ unknown @ self.precision

    def _fill(self) -> None:
        self.z[..., ~self.seen] = 0
        pull, n_missing = self._times_precision(self.z), np.count_nonzero(~self.seen, axis=1)
        # Impossible correlations are already marked, and must not stop the others from being inverted.
        possible = np.isfinite(self.log_determinant)[..., None, None]
        precision = np.where(possible, self.precision, np.eye(self.z.shape[-1]))
        self.log_determinant = self.log_determinant + np.zeros(len(n_missing))
        for count in np.unique(n_missing[n_missing > 0]):
            rows = np.flatnonzero(n_missing == count)
            columns = np.nonzero(~self.seen[rows])[1].reshape(-1, count)
            matrices = np.minimum(rows, precision.shape[-3] - 1)[:, None, None]
            block = precision[..., matrices, columns[:, :, None], columns[:, None, :]]
            covariance = 1 / block if count == 1 else np.linalg.inv(block)
            places = (..., rows[:, None], columns)
            self.z[places] = -np.einsum("...ij,...j->...i", covariance, pull[places])
            self.log_determinant[..., rows] += np.log(block[..., 0, 0]) if count == 1 else np.linalg.slogdet(block)[1]
            self.gaps.append(_Gap(rows, columns, covariance))

    def _times_precision(self, z: Floats) -> Floats:
        if self.precision.shape[-3] == 1:
            return z @ self.precision[..., 0, :, :]
        return np.asarray(np.einsum("...ij,...j->...i", self.precision, z))
