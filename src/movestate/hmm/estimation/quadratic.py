"""The log-likelihood near a fit as a quadratic, from which penalised coefficients can be integrated out."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from movestate.common.arrays import Floats, Integers
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.core.structure import Structure
from movestate.inference.arrows import Arrow, Inverse, Parts, over_blocks
from movestate.inference.curvature import observed_information

_PRECISIONS = np.geomspace(1e-3, 1e9, 400)
# The search for a precision takes so many candidates at a time, each set between the neighbours of the last best.
_CANDIDATES, _NARROWINGS = 17, 3
# A block's direction with less than this share of its information given the states says little about the border.
_FAINT = 0.03


class Marginal(NamedTuple):
    """The marginal log-likelihood of one term's precision, up to a constant.

    With all else integrated out, the information on its coefficients is `diag(weight) - shared @ shared.T`.
    """

    weight: Floats
    shared: Floats
    pull: Floats

    def __call__(self, candidates: Floats) -> Floats:
        variance = 1 / (self.weight + candidates[:, None])
        value = variance @ self.pull**2 + np.sum(np.log(candidates[:, None] * variance), axis=1)
        if size := self.shared.shape[1]:
            rest = np.eye(size) - np.array([self.shared.T * each @ self.shared for each in variance])
            pull = (variance * self.pull) @ self.shared
            value += np.sum(pull * np.linalg.solve(rest, pull[..., None])[..., 0], axis=1) - np.linalg.slogdet(rest)[1]
        return np.asarray(value / 2)

    def best(self) -> float:
        low, high = np.log(_PRECISIONS[[0, -1]])
        for _ in range(_NARROWINGS):
            candidates = np.linspace(low, high, _CANDIDATES)
            top = int(np.argmax(values := self(np.exp(candidates))))
            low, high = candidates[max(top - 1, 0)], candidates[min(top + 1, _CANDIDATES - 1)]
        if not 0 < top < _CANDIDATES - 1:
            return float(np.exp(candidates[top]))
        # To the top of the parabola through the best and its neighbours.
        rise, fall = values[top] - values[[top - 1, top + 1]]
        return float(np.exp(candidates[top] + (high - low) / 4 * (rise - fall) / (rise + fall)))


@dataclass
class Quadratic:
    """`pull @ theta - theta @ information @ theta / 2`"""

    information: Floats
    pull: Floats
    arrow: Arrow

    @classmethod
    def at(cls, likelihood: Likelihood, theta: Floats, precision: Floats) -> Self:
        arrow = likelihood.structure.arrow
        information = _made_positive(arrow, *observed_information(likelihood, theta, arrow), precision)
        return cls(information, theta, arrow).moved_to(likelihood, theta)

    def moved_to(self, likelihood: Likelihood, theta: Floats) -> Self:
        """About another point, with the same curvature."""
        return replace(self, pull=self.arrow.times(self.information, theta) + likelihood(theta[None]).gradient[0])

    def covariance(self, precision: Floats) -> Inverse:
        return Inverse(self.arrow, self.arrow.plus_diagonal(self.information, precision))

    def degrees_of_freedom(self, precision: Floats) -> Floats:
        """What each coefficient counts for: 1 if it is free, and nearer 0 the more it is shrunk."""
        return np.asarray(1 - precision * self.covariance(precision).diagonal())

    def marginal(self, precision: Floats, places: Integers) -> Marginal:
        """Of the term at these places, with the other precisions as they are."""
        others, arrow = precision.copy(), self.arrow
        others[places] = 1.0
        covariance = self.covariance(others)
        mode = covariance.times(self.pull)
        if arrow.block_of[places[0]] < 0:
            own = arrow.column[places] - arrow.depth
            variances, vectors = np.linalg.eigh(covariance.shared[np.ix_(own, own)])
            weight = np.maximum(1 / variances - 1, 0)
            return Marginal(weight, np.empty((len(places), 0)), vectors.T @ mode[places] / variances)
        # The term's places come first in each block, and any spare ones are given no evidence.
        is_own = np.isin(arrow.blocks, places)
        slots = np.argsort(~is_own, axis=1, kind="stable")[:, : is_own.sum(axis=1).max()]
        block, is_own = np.arange(len(slots))[:, None], np.take_along_axis(is_own, slots, axis=1)
        local = covariance.local[block[..., None], slots[..., None], slots[:, None]]
        variances, vectors = np.linalg.eigh(
            np.where(is_own[..., None] & is_own[:, None], local, np.eye(slots.shape[1]))
        )
        by_slot = np.concatenate([arrow.by_block(mode)[..., None], covariance.following], axis=2)[block, slots]
        turned = (vectors.mT @ (by_slot * is_own[..., None])).reshape(variances.size, -1)
        mode, following, inverse = turned[:, 0], turned[:, 1:], 1 / variances.ravel()
        weight, cross = np.maximum(inverse - 1, 1e-12), following * inverse[:, None]
        values, vectors = np.linalg.eigh(covariance.remaining + following.T @ cross)
        shared = cross @ vectors / np.sqrt(np.abs(values))
        # The border can take away all the evidence on a combination, as the intercept does of the mean, but no more.
        taken, vectors = np.linalg.eigh(shared.T / weight @ shared)
        shared = shared @ vectors[:, taken > _FAINT**4] / np.sqrt(np.maximum(taken[taken > _FAINT**4], 1))
        return Marginal(weight, shared, inverse * mode - shared @ (shared.T @ mode))

    def best_precision(self, precision: Floats, structure: Structure) -> Floats:
        best = precision.copy()
        for term in structure.penalised:
            best[term.places] = self.marginal(best, term.places).best()
        return best

    def cautious_precision(self, precision: Floats, structure: Structure) -> Floats:
        """For intervals: a variance estimated near 0 is not known to be, so its effects must not be taken as known.

        Each standard deviation rises to the median of its marginal likelihood, which matters little where it is
        well determined.
        """
        cautious = precision.copy()
        for term in structure.penalised:
            weights = softmax(self.marginal(precision, term.places)(_PRECISIONS) - np.log(_PRECISIONS) / 2)
            median = np.exp(np.interp(0.5, np.cumsum(weights) - weights / 2, np.log(_PRECISIONS)))
            cautious[term.places] = np.minimum(precision[term.places], median)
        return cautious

    def sd_limits(self, precision: Floats, places: Integers, z: float) -> tuple[float, float]:
        """The standard deviations of a term at which the marginal likelihood has fallen by z² / 2."""
        marginal = self.marginal(precision, places)
        candidates = np.sort(np.r_[_PRECISIONS[::7], marginal.best()])
        values = marginal(candidates)
        least = values.max() - z**2 / 2

        def crossing(inside: int, outside: int) -> float:
            between = np.geomspace(candidates[outside], candidates[inside], 50)
            return float(between[np.argmax(marginal(between) > least)] ** -0.5)

        first, last = np.flatnonzero(values > least)[[0, -1]]
        lower = crossing(last, last + 1) if last + 1 < len(candidates) else 0.0
        return lower, crossing(first, first - 1) if first else np.inf


def _made_positive(arrow: Arrow, observed: Floats, complete: Floats, precision: Floats) -> Floats:
    """Away from the unpenalised maximum the curvature can be negative, which no variance explains. So it changes sign.

    That is done in each block, together with the move of the border that acts alike, and then in what the blocks leave
    of the border.
    """
    own, cross, corner = arrow.parts(observed)
    scale = np.sqrt(arrow.by_block(complete) + 1e-3)[..., None]
    values, vectors = np.linalg.eigh(own / scale / scale.mT)
    gain = np.maximum(np.abs(values), 1e-8) - values
    alike = (values / (values**2 + _FAINT**2))[..., None] * ((vectors / scale).mT @ cross)
    added = vectors * scale * gain[:, None]
    own, cross = own + added @ (vectors * scale).mT, cross + added @ alike
    corner = corner + over_blocks(alike * gain[..., None], alike)
    slack = np.minimum(arrow.by_block(precision), 1)[:, None] * np.eye(arrow.depth)
    explained, scale = over_blocks(cross, np.linalg.solve(own + slack, cross)), np.sqrt(complete[arrow.border] + 1e-3)
    values, vectors = np.linalg.eigh((corner - explained) / scale / scale[:, None])
    corner = explained + (vectors * np.maximum(np.abs(values), 1e-8)) @ vectors.T * scale * scale[:, None]
    return arrow.joined(Parts(own, cross, corner))
