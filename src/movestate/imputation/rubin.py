"""Rubin's rules, for estimates whose intervals need not be symmetric."""

import numpy as np
from scipy.special import stdtrit

from movestate.common.arrays import Floats
from movestate.families import IDENTITY, Link
from movestate.inference.intervals import REGULAR, Intervals, z_for


def between(estimates: Floats) -> Floats:
    """The variance that estimates[imputations, quantities] add by differing."""
    return np.asarray((1 + 1 / len(estimates)) * np.var(estimates - estimates[0], axis=0, ddof=1))


@np.errstate(all="ignore")
def pool(each: Intervals, level: float, link: Link = IDENTITY) -> Intervals:
    """From intervals whose fields are [imputations, quantities].

    A quantity with no upper end is pooled on its link scale. Probabilities are pooled as they are, so that they
    still sum to 1, and so is anything that an imputation left on a boundary, where its link is infinite.
    """
    least, most = (link.inverse(np.full(each.estimate.shape[1], end)) for end in (-np.inf, np.inf))
    natural = np.array([each.estimate, each.lower, each.upper])
    linked = np.array([[link.forward(row) for row in part] for part in natural])
    on_link = (most > 1) & np.isfinite(linked).all(axis=(0, 1)) & (each.kind == REGULAR).all(axis=0)
    pooled = _limits(np.where(on_link, linked, natural), level)
    estimate, lower, upper = (np.clip(np.where(on_link, link.inverse(part), part), least, most) for part in pooled)
    se = np.sqrt(np.mean(each.se**2, axis=0) + between(each.estimate))
    return Intervals(estimate, se, lower, upper, np.sort(each.kind, axis=0)[len(each.kind) // 2])


def _limits(values: Floats, level: float) -> list[Floats]:
    """The mean, and limits from each side's own variance. Where the two are equal, this is Rubin's t interval."""
    (estimates, *sides), z = values, z_for(level)
    added, limits = between(estimates), []
    for sign, side in zip((-1, 1), sides, strict=True):
        total = np.mean(np.nan_to_num(side - estimates, posinf=np.inf, neginf=np.inf) ** 2, axis=0) / z**2 + added
        degrees = np.nan_to_num((len(estimates) - 1) * (total / added) ** 2, nan=1e9).clip(max=1e9)
        limits.append(sign * stdtrit(degrees, (1 + level) / 2) * np.sqrt(total))
    mean = estimates.mean(axis=0)
    return [mean, *(mean + np.nan_to_num(limit, posinf=np.inf, neginf=-np.inf) for limit in limits)]
