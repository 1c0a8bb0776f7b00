"""The algebra of messages, which `drawing` describes.

A prior has a mean m in its first column and a factor L of its covariance in its triangle, so that a = m + L ξ with
ξ standard normal. Given a message too, ξ has the precision R Rᵀ and the mean R⁻ᵀ u. A joint holds u and R in the
same way, with the reciprocals of R's diagonal.
"""

import numpy as np

from movestate.kernels.compiling import part
from movestate.kernels.lanes import Lanes, larger, spread, vector
from movestate.walk.continuous.kernels.arrays import SPREADS
from movestate.walk.continuous.kernels.filtering import XX, XY, YY, X, Y, weigh_spread
from movestate.walk.continuous.kernels.motion import DRIFT_KEPT, KEPT, REACH, E, Side, V, Z


@part
def combine(prior: Lanes, message: Lanes, joint: Lanes, product: Lanes, side: Side) -> tuple[Lanes, Lanes]:
    """The message's mean under the prior, as a misfit and a factor on exp(-misfit).

    `product` is left with (Ω L)ᵀ, and with λ - Ω m in its first row.
    """
    n, misfit, factor = len(side), spread(0.0), spread(1.0)
    for r in range(1, n):
        pull = message[r, 0]
        for k in range(1, n):
            pull -= message[max(r, k), min(r, k)] * prior[k, 0]
        product[0, r] = pull
        misfit -= 0.5 * prior[r, 0] * (message[r, 0] + pull)
        for c in range(1, n):
            total = spread(0.0)
            for k in range(c, n):
                total += message[max(r, k), min(r, k)] * prior[k, c]
            product[c, r] = total
    for r in range(1, n):
        for c in range(1, r + 1):
            total = spread(1.0 * (r == c))
            for k in range(r, n):
                total += prior[k, r] * product[c, k]
            for k in range(1, c):
                total -= joint[r, k] * joint[c, k]
            joint[r, c] = total * joint[c, c] if c < r else 1 / np.sqrt(larger(total, spread(1.0)))
        total = spread(0.0)
        for k in range(r, n):
            total += prior[k, r] * product[0, k]
        for k in range(1, r):
            total -= joint[r, k] * joint[k, 0]
        joint[r, 0] = total * joint[r, r]
        misfit, factor = misfit - 0.5 * joint[r, 0] * joint[r, 0], factor * joint[r, r]
    return misfit, factor


@part
def fix_chances(prior: Lanes, joint: Lanes, seen: Lanes, tail: Lanes, drifts: Lanes, odds: Lanes, side: Side) -> Lanes:
    """Set odds[1:] for each spread of the fix's error, multiply odds[0] by their sum, and return their misfit."""
    along_x, along_y, x, y = vector(), vector(), seen[X] - prior[Z, 0], seen[Y] - prior[Z + 1, 0]
    if len(side) > E:
        x, y = x - drifts * prior[E, 0], y - drifts * prior[E + 1, 0]
    xx = xy = yy = misfit = total = spread(0.0)
    for r in range(1, len(side)):
        left, right = prior[Z, r] if r <= Z else spread(0.0), prior[Z + 1, r] if r <= Z + 1 else spread(0.0)
        if len(side) > E:
            left, right = left + drifts * prior[E, r] if r <= E else left, right + drifts * prior[E + 1, r]
        for k in range(1, r):
            left, right = left - joint[r, k] * along_x[k], right - joint[r, k] * along_y[k]
        left, right = left * joint[r, r], right * joint[r, r]
        along_x[r], along_y[r], x, y = left, right, x - left * joint[r, 0], y - right * joint[r, 0]
        xx, xy, yy = xx + left * left, xy + left * right, yy + right * right
    for k in range(len(SPREADS) - 1, -1, -1):
        odds[1 + k], misfit, _, _ = weigh_spread(k, tail, seen, (x, y), (xx, xy, yy), misfit)
        total += odds[1 + k]
    odds[0] *= total
    return misfit


@part
def add_fix(seen: Lanes, size: Lanes, drifts: Lanes, message: Lanes, side: Side) -> None:
    """With its error's covariance multiplied by `size`."""
    scale = 1 / (size * (seen[XX] * seen[YY] - seen[XY] * seen[XY]))
    precision = (seen[YY] * scale, -seen[XY] * scale, seen[XX] * scale)
    for p in range(2):
        pull = precision[p] * seen[X] + precision[p + 1] * seen[Y]
        message[Z + p, 0] += pull
        for q in range(p + 1):
            message[Z + p, Z + q] += precision[p + q]
        if len(side) > E:
            message[E + p, 0] += drifts * pull
            for q in range(2):
                message[E + p, Z + q] += drifts * precision[p + q]
            for q in range(p + 1):
                message[E + p, E + q] += drifts * precision[p + q]


@part
def pass_back(
    noise: Lanes, move: Lanes, follows: bool, message: Lanes, joint: Lanes, gain: Lanes, linear: Lanes, side: Side
) -> None:
    """Turn a message about F a + noise into one about a. Unless the node follows another, F is 0.

    `gain` is left with R⁻¹ (Ω L)ᵀ, and `linear` with F's diagonal in its first row and the reach in its corner.
    """
    n = len(side)
    combine(noise, message, joint, gain, side)
    for r in range(1, n):
        linear[0, r] = (spread(1.0) if r < V else move[KEPT if r < E else DRIFT_KEPT]) * (1.0 * follows)
        for c in range(1, n):
            total = gain[r, c]
            for k in range(1, r):
                total -= joint[r, k] * gain[k, c]
            gain[r, c] = total * joint[r, r]
    reach = linear[0, 0] = move[REACH] * (1.0 * follows)
    for r in range(1, n):
        message[r, 0] = gain[0, r]
        for k in range(1, n):
            message[r, 0] -= gain[k, r] * joint[k, 0]
        for c in range(1, r + 1):
            total = message[r, c]
            for k in range(1, n):
                total -= gain[k, r] * gain[k, c]
            message[r, c] = message[c, r] = total
    # Fᵀ Ω F and Fᵀ λ: last to first, so that each velocity still finds its position unchanged.
    for r in range(n - 1, 0, -1):
        for c in range(n):
            message[r, c] = linear[0, r] * message[r, c] + (reach * message[r - 2, c] if V <= r < E else spread(0.0))
    for c in range(n - 1, 0, -1):
        for r in range(c, n):
            message[r, c] = linear[0, c] * message[r, c] + (reach * message[r, c - 2] if V <= c < E else spread(0.0))


@part
def step_forward(
    noise: Lanes, joint: Lanes, gain: Lanes, linear: Lanes, normals: Lanes, point: Lanes, side: Side
) -> None:
    """Move a point on by one node, with what `pass_back` left."""
    n, shock = len(side), vector()
    for r in range(1, n):
        point[r] = linear[0, r] * point[r] + (linear[0, 0] * point[r + 2] if r < V else spread(0.0))
    for r in range(n - 1, 0, -1):
        total = joint[r, 0] + normals[r - 1]
        for c in range(1, n):
            total -= gain[r, c] * point[c]
        for k in range(r + 1, n):
            total -= joint[k, r] * shock[k]
        shock[r] = total * joint[r, r]
    for r in range(1, n):
        point[r] += noise[r, 0]
        for c in range(1, r + 1):
            point[r] += noise[r, c] * shock[c]
