"""Circular regression of a mean turn, by the link of Rivest et al. (2016) that momentuHMM uses.

The mean is the direction of a sum of vectors: one of length 1 straight ahead, and one along each bearing, whose length
is its coefficient. So the basis is complex, and the intercept is not estimated.
"""

from functools import cached_property
from typing import Any

import numpy as np

from movestate.common.arrays import Booleans, Floats, Integers
from movestate.hmm.core.places import Places
from movestate.hmm.core.predictors import Predictors


class SteeredPredictors(Predictors):
    """For a family of directions whose mean has `toward()` in some state."""

    def values(self, theta: Floats, basis: Any) -> Floats:
        values, across = self._parts(theta, basis)
        values[:, self._steers] = np.arctan2(across, 1 + values[:, self._steers])
        return values

    def add_derivatives(
        self, theta: Floats, scores: Floats, weights: Any, basis: Any, gradient: Floats, information: Any
    ) -> None:
        """The sum's part across the heading counts as one more parameter, which has the mean's coefficients."""
        values, across = self._parts(theta, basis)
        along = 1 + values[:, self._steers]
        square = np.maximum(along**2 + across**2, 1e-12)
        states, means = np.nonzero(self._steers)
        slopes = np.ones((*scores.shape[:2], scores.shape[2] + 1, scores.shape[3]))
        slopes[:, states, means], slopes[:, states, -1] = -across / square, along / square
        order, n_shared = np.r_[: scores.shape[2], means[0]], len(self.shared_columns)
        stacked = np.vstack([basis.real[:n_shared], self._across(basis), basis.real[n_shared:]])
        self._extended.add_gradient(scores[:, :, order] * slopes, stacked, gradient)
        if information is not None:
            weights = weights[:, :, order][:, :, :, order] * slopes[:, :, None] * slopes[:, :, :, None]
            self._extended.add_information(weights, stacked, self.arrow, information)

    def _parts(self, theta: Floats, basis: Any) -> tuple[Floats, Floats]:
        """The linear predictors, which for a steered mean are its pulls along the heading; and those across it."""
        across = self.coefficients(theta)[:, self._steers][..., self._pulls] @ self._across(basis)
        return super().values(theta, np.ascontiguousarray(basis.real)), across

    def _across(self, basis: Any) -> Floats:
        return np.asarray(basis.imag[np.searchsorted(self.shared_columns, self._pulls)])

    @cached_property
    def _steers(self) -> Booleans:
        return np.array([[design.formula.steers for design in row] for row in self.designs])

    @cached_property
    def _pulls(self) -> Integers:
        return np.flatnonzero(self.free[self._steers].any(axis=0))

    @cached_property
    def _extended(self) -> Places:
        index = np.pad(self.index, [(0, 0), (0, 1), (0, len(self._pulls))], constant_values=-1)
        index[self._steers.any(axis=1), -1, -len(self._pulls) :] = self.index[self._steers][:, self._pulls]
        shared_columns = np.r_[self.shared_columns, self.free.shape[-1] + np.arange(len(self._pulls))]
        return Places(index, np.r_[self.units, 1], self.span, shared_columns)
