"""Given states and weights the path is Gaussian: integrate it out backwards in time, then draw it forwards.

The unknowns of a step are p, the offset at the node before, and v, the change of offset. A fix taken after a
share w of the step sees p + w v. What the fixes from that step onwards say about them is the function

    exp(constant + p·for_p + v·for_v − p·(pp p) / 2 − p·(pv v) − v·(vv v) / 2)

This is a banded Cholesky factorisation written in steps rather than positions, which loses no digits in long gaps.
Constants that depend on no parameter are left out.
"""

import math

import numpy as np

from movestate.arrays import Floats, Integers
from movestate.kernels.compiling import kernel
from movestate.walk.algebra import (
    Matrix,
    apply,
    determinant,
    dot,
    inverse,
    plus,
    product,
    scaled,
    square_root,
    stretched,
    symmetric,
    transposed,
    with_axes,
)
from movestate.walk.problem import Nodes, Observations

EVIDENCE_WIDTH = 14
MESSAGE_WIDTH = 9


@kernel
def fix_precisions(fixes: Observations, factors: Floats, precisions: Floats) -> float:
    """Fill in each fix's inverse scale matrix, and return half the sum of their log-determinants."""
    total, running = 0.0, 1.0
    for j in range(len(precisions)):
        scale = (0.0, 0.0, 0.0, 0.0)
        for k in range(fixes.parts.shape[1]):
            part = (fixes.parts[j, k, 0], fixes.parts[j, k, 1], fixes.parts[j, k, 1], fixes.parts[j, k, 2])
            scale = plus(scale, scaled(factors[fixes.part_factor[j, k]] ** 2, part))
        precisions[j, 0], precisions[j, 1], _, precisions[j, 2] = inverse(scale)
        total, running = _log_product(total, running, determinant(scale))
    return -0.5 * (total + math.log(running))


@kernel
def gather_evidence(fixes: Observations, precisions: Floats, weights: Floats, evidence: Floats) -> None:
    """Sum the fixes of each step into one row: pp, pv, vv, for_p, for_v and the constant."""
    evidence.fill(0.0)
    for j in range(len(weights)):
        t, share, offset = fixes.node[j], fixes.share[j], fixes.offset[j]
        for k in range(3):
            entry = weights[j] * precisions[j, k]
            evidence[t, k] += entry
            evidence[t, 3 + k] += share * entry
            evidence[t, 6 + k] += share * share * entry
        pull = stretched(weights[j], apply(symmetric_at(precisions, j, 0), offset))
        evidence[t, 9] += pull.real
        evidence[t, 10] += pull.imag
        evidence[t, 11] += share * pull.real
        evidence[t, 12] += share * pull.imag
        evidence[t, 13] -= 0.5 * dot(offset, pull)


@kernel
def integrate_path(
    nodes: Nodes, segment: int, motion: Floats, states: Integers, evidence: Floats, messages: Floats
) -> float:
    """The log-likelihood of one segment. `motion` is the persistence of each state, then the two noise precisions.

    `messages` receives what `draw_path` needs.
    """
    first, last = nodes.bounds[segment], nodes.bounds[segment + 1] - 1
    along, across = motion[-2], motion[-1]
    pp = pv = vv = (0.0, 0.0, 0.0, 0.0)
    for_p = for_v = 0j
    constant, log_volume, volume = 0.0, 0.0, 1.0
    for t in range(last, first, -1):
        # The next step's p is this step's p + v.
        vv = plus(plus(vv, symmetric_at(evidence, t, 6)), symmetric(plus(pp, plus(pv, transposed(pv)))))
        pv = plus(plus(pv, symmetric_at(evidence, t, 3)), pp)
        pp = plus(pp, symmetric_at(evidence, t, 0))
        for_v += for_p + complex(evidence[t, 11], evidence[t, 12])
        for_p += complex(evidence[t, 9], evidence[t, 10])

        # Integrate v out, which leaves a function of p and of v's prior mean.
        noise_precision = with_axes(along, across, nodes.east[t])
        precision = plus(vv, noise_precision)
        covariance = inverse(precision)
        messages[t, 0], messages[t, 1], _, messages[t, 2] = covariance
        messages[t, 3], messages[t, 4], messages[t, 5], messages[t, 6] = pv
        messages[t, 7], messages[t, 8] = for_v.real, for_v.imag
        log_volume, volume = _log_product(log_volume, volume, determinant(precision))
        centre, coupling = apply(covariance, for_v), product(pv, covariance)
        constant += evidence[t, 13] + 0.5 * dot(for_v, centre)
        for_p -= apply(pv, centre)
        for_v = apply(noise_precision, centre)
        pp = symmetric(plus(pp, scaled(-1.0, product(coupling, transposed(pv)))))
        pv = product(coupling, noise_precision)
        vv = symmetric(product(product(vv, covariance), noise_precision))

        # That mean is the persistence times the v before, plus a shift because the guide bends.
        persistence = motion[states[t]] if t > first + 1 else 0.0
        shift = stretched(persistence, nodes.guide_step[t - 1]) - nodes.guide_step[t]
        pushed = apply(vv, shift)
        constant += dot(shift, for_v - stretched(0.5, pushed))
        for_p -= apply(pv, shift)
        for_v = stretched(persistence, for_v - pushed)
        pv, vv = scaled(persistence, pv), scaled(persistence * persistence, vv)

    # The first position has a flat prior.
    messages[first, 0], messages[first, 1], _, messages[first, 2] = inverse(pp)
    messages[first, 7], messages[first, 8] = for_p.real, for_p.imag
    constant += 0.5 * dot(for_p, apply(inverse(pp), for_p))
    log_volume += math.log(volume * determinant(pp))
    return float(constant + 0.5 * ((last - first) * math.log(along * across) - log_volume))


@kernel
def draw_path(
    nodes: Nodes,
    segment: int,
    motion: Floats,
    messages: Floats,
    markov: tuple[Floats, Integers, Integers],
    path: Floats,
    rng: np.random.Generator,
) -> None:
    """Draw a segment's path from the messages of `integrate_path`, and each state just before its step.

    `markov` is the transition matrices, the matrix of each node, and the states. A state is drawn with the rest
    of the path still integrated out, so it can change where the whole path would pin it.
    """
    matrices, matrix_of_node, states = markov
    first, last = nodes.bounds[segment], nodes.bounds[segment + 1] - 1
    n_states = len(motion) - 2
    odds = np.empty(n_states)
    path[first] = _draw(
        symmetric_at(messages, first, 0), complex(messages[first, 7], messages[first, 8]), rng
    )
    step = 0j
    for t in range(first + 1, last + 1):
        covariance = symmetric_at(messages, t, 0)
        noise_precision = with_axes(motion[-2], motion[-1], nodes.east[t])
        vp = (messages[t, 3], messages[t, 5], messages[t, 4], messages[t, 6])
        pull = complex(messages[t, 7], messages[t, 8]) - apply(vp, path[t - 1])
        pull -= apply(noise_precision, nodes.guide_step[t])
        carried = apply(noise_precision, step)
        if n_states > 1 and t > first + 1:
            # The log-likelihood is quadratic in the persistence.
            spread = apply(covariance, carried)
            slope = dot(spread, pull) + dot(carried, nodes.guide_step[t])
            curvature = 0.5 * dot(carried, spread - step)
            highest = -np.inf
            for state in range(n_states):
                odds[state] = motion[state] * (slope + motion[state] * curvature)
                highest = max(highest, odds[state])
            total = 0.0
            for state in range(n_states):
                prior = matrices[matrix_of_node[t], states[t - 1], state]
                if t < last:
                    prior *= matrices[matrix_of_node[t + 1], state, states[t + 1]]
                total += prior * math.exp(odds[state] - highest) if odds[state] < highest else prior
                odds[state] = total
            chosen, threshold = 0, rng.random() * total
            for state in range(n_states - 1):
                chosen += odds[state] < threshold
            states[t] = chosen
        change = _draw(covariance, pull + stretched(motion[states[t]], carried), rng)
        path[t] = path[t - 1] + change
        step = change + nodes.guide_step[t]


@kernel
def symmetric_at(table: Floats, row: int, column: int) -> Matrix:
    return table[row, column], table[row, column + 1], table[row, column + 1], table[row, column + 2]


@kernel
def _draw(covariance: Matrix, pull: complex, rng: np.random.Generator) -> complex:
    noise = complex(rng.standard_normal(), rng.standard_normal())
    return apply(covariance, pull) + apply(square_root(covariance), noise)


@kernel
def _log_product(logarithm: float, running: float, factor: float) -> tuple[float, float]:
    """Multiply exp(logarithm) × running by a factor, taking a slow logarithm only when the range requires it."""
    running *= factor
    if 1e-100 < running < 1e100:
        return logarithm, running
    return logarithm + math.log(running), 1.0
