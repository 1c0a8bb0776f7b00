"""Families for directions in radians, such as turning angles. Their CDFs run from -π to π."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from movestate.common.arrays import Booleans, Floats
from movestate.families.base import ExponentialFamily, Family, mixed
from movestate.families.links import ANGLE, LOG, LOGIT, wrap
from movestate.kernels.von_mises import area_from_mean

# A full turn, and a little for values rounded when they were saved.
_LARGEST_ANGLE = 6.3


class Circular(Family):
    circular = True
    support = "an angle in radians, not degrees"

    def allows(self, y: Floats) -> Booleans:
        return np.abs(y) <= _LARGEST_ANGLE

    def read(self, columns: pd.DataFrame) -> Floats:
        y = super().read(columns)
        beyond = (np.abs(y) > np.pi) & self.allows(y)
        y[beyond] = wrap(y[beyond])
        return y

    def mean(self, *parameters: Any) -> Any:
        return wrap(parameters[0])

    def cdf(self, y: Floats, mean: Any, concentration: Any) -> Floats:
        start = wrap(-np.pi - mean)
        end = start + y + np.pi
        turns = np.round(end / (2 * np.pi))
        swept = self.mass_within(end - 2 * np.pi * turns, concentration) - self.mass_within(start, concentration)
        return np.asarray(np.clip(turns + swept, 0, 1))

    def mass_within(self, offset: Any, concentration: Any) -> Any:
        """The probability from the mean up to an offset in [-π, π]; negative below the mean."""
        raise NotImplementedError

    def resultant(self, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The mean direction and, strictly inside (0, 1), the length of the mean vector."""
        cosine, sine = weights @ np.cos(y), weights @ np.sin(y)
        return np.arctan2(sine, cosine), np.clip(np.hypot(cosine, sine), 0.05, 1 - 1e-6)


class VonMises(Circular, ExponentialFamily):
    """Von Mises distribution by its `mean` and `concentration`. `VonMises(mean=0)` fixes the mean.

    A keyword fixes a parameter or gives it a formula: see `Family`.

    >>> data = {"angle": np.random.default_rng(0).vonmises(0, 2, 2000)}
    >>> ms.HMM({"angle": ms.VonMises(mean=0)}, n_states=1).fit(data).values()["angle"]["concentration"].round()
    array([2.])
    """

    links = {"mean": ANGLE, "concentration": LOG}

    def statistics(self, y: Floats) -> Sequence[Any]:
        return np.cos(y), np.sin(y)

    def coefficients(self, mean: Any, concentration: Any) -> Sequence[Any]:
        constant = -np.log(2 * np.pi * special.i0e(concentration)) - concentration
        return constant, concentration * np.cos(mean), concentration * np.sin(mean)

    def total_score(self, totals: Sequence[Any], mean: Any, concentration: Any) -> Sequence[Floats]:
        count, cosines, sines = totals
        cosine, sine = np.cos(mean), np.sin(mean)
        expected = count * _mean_cosine(concentration)
        across, along = sines * cosine - cosines * sine, cosines * cosine + sines * sine
        return concentration * across, concentration * (along - expected)

    def information(self, mean: Any, concentration: Any) -> dict[tuple[int, int], Any]:
        square = concentration**2
        on_concentration = square * (1 + square / 8) / (2 + square * (0.7 + square / 4))
        return {(0, 0): square / np.sqrt(4 + square), (1, 1): on_concentration}

    def mass_within(self, offset: Any, concentration: Any) -> Any:
        # The quadrature is spent on the part of the arc that holds any mass.
        reach = 2 * np.arcsin(np.sqrt(16 / np.maximum(concentration, 16)))
        arcs = np.clip(offset, -reach, reach)
        areas = area_from_mean(arcs.flatten(), np.broadcast_to(concentration, arcs.shape).astype(float).flatten())
        return areas.reshape(arcs.shape) / (2 * np.pi * special.i0e(concentration))

    def sample(self, rng: np.random.Generator, mean: Any, concentration: Any) -> Floats:
        return np.asarray(rng.vonmises(wrap(mean), concentration))

    def estimate(self, y: Floats, weights: Floats) -> Sequence[Floats]:
        mean, length = self.resultant(y, weights)
        return mean, length * (2 - length**2) / (1 - length**2)

    def spread(self, mean: Any, concentration: Any) -> Any:
        # Fast travel is often far straighter than rest, so angles count as narrow only at an extreme.
        return 1 / np.sqrt(1 + concentration / 3)

    def pooled(self, shares: Floats, mean: Any, concentration: Any) -> Sequence[Floats]:
        vector = mixed(shares, _mean_cosine(concentration) * np.exp(1j * mean))
        length = np.clip(np.abs(vector), 1e-12, 1 - 1e-12)
        found = length * (2 - length**2) / (1 - length**2)
        # Newton's method, which the approximation needs except at extremes, where the slope is lost to rounding.
        for _ in range(4):
            reached = _mean_cosine(found)
            found = found - np.where(found < 1e5, (reached - length) / (1 - reached**2 - reached / found), 0)
        return np.angle(vector), found


class WrappedCauchy(Circular):
    """Wrapped Cauchy distribution by its `mean` and a `concentration` between 0 and 1.

    A keyword fixes a parameter or gives it a formula: see `Family`.

    >>> data = {"angle": np.random.default_rng(0).vonmises(0, 2, 2000)}
    >>> ms.HMM({"angle": ms.WrappedCauchy(mean=0)}, n_states=1).fit(data).values()["angle"]["concentration"].round(1)
    array([0.6])
    """

    links = {"mean": ANGLE, "concentration": LOGIT}

    def log_density(self, y: Floats, mean: Any, concentration: Any) -> Floats:
        return np.asarray(np.log((1 - concentration**2) / (2 * np.pi) / _chord(y - mean, concentration)))

    def score(self, y: Floats, mean: Any, concentration: Any) -> Sequence[Floats]:
        chord = _chord(y - mean, concentration)
        by_concentration = ((1 - concentration**2) / chord - 1) * (1 - concentration)
        by_concentration -= 2 * concentration**2 / (1 + concentration)
        return 2 * concentration * np.sin(y - mean) / chord, by_concentration

    def mass_within(self, offset: Any, concentration: Any) -> Any:
        return np.arctan((1 + concentration) / (1 - concentration) * np.tan(offset / 2)) / np.pi

    def sample(self, rng: np.random.Generator, mean: Any, concentration: Any) -> Floats:
        narrowed = (1 - concentration) / (1 + concentration) * rng.standard_cauchy(np.shape(mean))
        return np.asarray(wrap(mean + 2 * np.arctan(narrowed)))

    def estimate(self, y: Floats, weights: Floats) -> Sequence[Floats]:
        return self.resultant(y, weights)

    def spread(self, mean: Any, concentration: Any) -> Any:
        return np.sqrt(1 - concentration)

    def pooled(self, shares: Floats, mean: Any, concentration: Any) -> Sequence[Floats]:
        vector = mixed(shares, concentration * np.exp(1j * mean))
        return np.angle(vector), np.abs(vector)


def _mean_cosine(concentration: Any) -> Any:
    return special.i1e(concentration) / special.i0e(concentration)


def _chord(offset: Any, concentration: Any) -> Any:
    """1 + ρ² - 2ρ cos(offset), in a form that does not cancel near ρ = 1."""
    return (1 - concentration) ** 2 + 4 * concentration * np.sin(offset / 2) ** 2
