"""Intervals for any function of the parameters: the one mechanism behind every table and band."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from movestate.common.arrays import Floats, Integers
from movestate.common.errors import MovestateError
from movestate.common.jobs import iterate_jobs
from movestate.families import Link
from movestate.inference.arrows import Arrow
from movestate.inference.curvature import Curvature
from movestate.kernels.products import add_squared_change

NOTES = np.array(["", "fixed", "on the boundary", "not identified"], dtype=object)
REGULAR, FIXED, BOUNDARY, UNIDENTIFIED = range(4)
_STEP = 2e-5
# A quantity that moves by this many link units along an edge is itself on the boundary.
_BOUNDARY_MOVE = 4.0
# One that moves by this much for each unit along a flat direction is not identified.
_FLAT_MOVE = 1e-2


@dataclass
class Quantities:
    """Q functions of the parameters."""

    linked: Callable[[Floats], Floats]
    """From theta [B, P] to their values [B, Q] on the link scale."""
    link: Link
    batch_size: int = 256
    """How many thetas it is worth passing at once."""
    has_unit: Any = False
    """Which are in the user's units even on their link scale, as coefficients are."""
    meeting: Integers = field(default_factory=lambda: np.empty(0, dtype=int))
    """The blocks of random effects that affect one of the functions together with another block."""

    def at(self, thetas: Floats, description: str | None = None) -> Iterator[Floats]:
        """The values [Q] at each theta in turn."""
        batches = [thetas[first : first + self.batch_size] for first in range(0, len(thetas), self.batch_size)]
        for values in iterate_jobs(Quantities._quietly, self, batches, description, local=True):
            yield from values

    def _quietly(self, thetas: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.ascontiguousarray(self.linked(thetas))


class Intervals(NamedTuple):
    """Each [Q], on the natural scale. `kind` indexes `NOTES`."""

    estimate: Floats
    se: Floats
    lower: Floats
    upper: Floats
    kind: Any


def z_for(level: float) -> float:
    if not 0 < level < 1:
        raise MovestateError(f"level must lie between 0 and 1, as in 0.95, not {level}.")
    return float(ndtri((1 + level) / 2))


@np.errstate(all="ignore")
def delta_intervals(quantities: Quantities, theta: Floats, curvature: Curvature, level: float) -> Intervals:
    """Symmetric on the link scale, and widened by what parameters on a boundary could change.

    It takes one evaluation for each row of the curvature, and holds only running sums, so time and memory are
    linear in the number of quantities.
    """
    z, link = z_for(level), quantities.link
    # A value far from 0 has few digits to spare for a small step.
    step = max(
        _STEP, 1e4 * np.max(np.spacing(np.abs(theta)) / np.linalg.norm(curvature.axes, axis=0).clip(1e-4), initial=0)
    )
    moves = [0 * theta, step * curvature.axes_apart(quantities.meeting), step * curvature.flats, curvature.edges_at(z)]
    values = quantities.at(theta + np.vstack(moves), "Computing intervals" if quantities.batch_size == 1 else None)
    centre = next(values)
    estimate = link.inverse(centre)
    sd, drift = (_root_sum_of_squares(values, len(rows), centre) / step for rows in moves[1:3])
    below, above, reach = np.zeros((3, len(centre)))
    for linked in values:
        shift = np.nan_to_num(link.inverse(linked) - estimate)
        below, above = np.hypot(below, np.minimum(shift, 0)), np.hypot(above, np.maximum(shift, 0))
        reach = np.where(np.abs(linked - centre) > np.abs(reach), linked - centre, reach)
    unit: Floats | float = 1.0
    if np.any(quantities.has_unit) and len(curvature.edges) + len(curvature.flats):
        each = Arrow(len(theta), curvature.blocks).moves
        slopes = _root_sum_of_squares(quantities.at(theta + step * each), len(each), centre) / step
        unit = np.where(quantities.has_unit, slopes, 1.0)
    kind = np.where(drift > _FLAT_MOVE * unit, UNIDENTIFIED, REGULAR).astype(np.int8)
    kind[np.abs(reach) > _BOUNDARY_MOVE * unit] = BOUNDARY
    if (still := (sd == 0) & (reach == 0) & (kind == REGULAR)).any():
        # A value that is estimated, but has rounded to its limit, differs at a theta near 0.
        elsewhere = next(quantities.at(np.linspace(1e-6, 2e-6, len(theta))[None]))
        kind[still] = np.where(np.isclose(elsewhere, centre, 1e-9, 0) | np.isnan(elsewhere), FIXED, UNIDENTIFIED)[still]
    sd[(kind == BOUNDARY) & (sd > _BOUNDARY_MOVE * unit)] = 0
    sd[kind == UNIDENTIFIED] = np.inf
    se = np.where(sd == 0, 0, link.slope(centre) * sd)
    lower, upper = (link.inverse(np.where(sd == np.inf, 0, centre) + side * z * sd) for side in (-1, 1))
    if len(curvature.edges):
        least, most = (link.inverse(np.full(len(centre), end)) for end in (-np.inf, np.inf))
        lower = np.where(below > 0, np.maximum(estimate - np.hypot(estimate - lower, below), least), lower)
        upper = np.where(above > 0, np.minimum(estimate + np.hypot(upper - estimate, above), most), upper)
        lower = np.where((kind == BOUNDARY) & (reach > 0), least, lower)
        upper = np.where((kind == BOUNDARY) & (reach < 0), most, upper)
        se = np.hypot(se, np.maximum(below, above) / z)
    return Intervals(estimate, np.where(kind == UNIDENTIFIED, np.inf, se), lower, upper, kind)


@np.errstate(all="ignore")
def wald_intervals(quantities: Quantities, theta: Floats, curvature: Curvature, level: float) -> Intervals:
    """The estimate ± z standard errors, cut off at the ends of the range."""
    found = delta_intervals(quantities, theta, curvature, level)
    least, most = (quantities.link.inverse(np.full(len(found.se), end)) for end in (-np.inf, np.inf))
    margin = z_for(level) * found.se
    return found._replace(
        lower=np.maximum(found.estimate - margin, least), upper=np.minimum(found.estimate + margin, most)
    )


@np.errstate(all="ignore")
def percentile_intervals(quantities: Quantities, replicates: Floats, delta: Intervals, level: float) -> Intervals:
    """From the values at the replicates [R, P], of which only the tails are held.

    Refits cannot leave a boundary, nor explore a flat direction, so there the delta intervals stand.
    """
    rank = max((len(replicates) + 1) * (1 - level) / 2, 1.0)
    n_held = int(rank) + 1
    lowest, highest = np.full((2, n_held, len(delta.estimate)), np.inf)
    total, squares = np.zeros((2, len(delta.estimate)))
    for linked in quantities.at(replicates, "Computing intervals"):
        value = quantities.link.inverse(linked)
        total += value - delta.estimate
        squares += (value - delta.estimate) ** 2
        for held, entering in ((lowest, value), (highest, -value)):
            for place in held:
                place[:], entering = np.minimum(place, entering), np.maximum(place, entering)
    lower, upper = (held[-2] + (rank % 1) * (held[-1] - held[-2]) for held in (lowest, highest))
    se = np.sqrt(np.maximum(squares - total**2 / len(replicates), 0) / (len(replicates) - 1))
    regular = delta.kind == REGULAR
    return delta._replace(
        se=np.where(regular & (se > 0), se, delta.se),
        lower=np.where(regular, lower, delta.lower),
        upper=np.where(regular, -upper, delta.upper),
    )


def _root_sum_of_squares(values: Iterator[Floats], count: int, centre: Floats) -> Floats:
    total = np.zeros(len(centre))
    for _ in range(count):
        add_squared_change(next(values), centre, total)
    # A value at infinity, such as the logit of a forbidden move, does not vary.
    return np.where(np.isinf(centre), 0, np.sqrt(total))
