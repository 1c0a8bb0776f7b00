"""Given states and weights the path is Gaussian: integrate it out backwards in time, then draw it forwards.

The unknowns of a step are p, the offset at the node before, and v, the change of offset. A fix taken after a
share w of the step sees p + w v. What the fixes from that step onwards say about them is the function

    exp(constant + p·for_p + v·for_v − p·(pp p) / 2 − p·(pv v) − v·(vv v) / 2)

This is a banded Cholesky factorisation written in steps rather than positions, which loses no digits in long gaps.
Constants that depend on no parameter are left out.
"""

import math
from typing import NamedTuple

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.kernels.compiling import part
from movestate.walk.switching.sampler.algebra import (
    Matrix,
    apply,
    determinant,
    dot,
    inverse,
    log_product,
    plus,
    product,
    scaled,
    square_root,
    stretched,
    symmetric,
    symmetric_at,
    transposed,
    vector_at,
    with_axes,
)
from movestate.walk.switching.sampler.metropolis import natural
from movestate.walk.switching.sampler.problem import (
    CONSTANT,
    FOR_P,
    FOR_V,
    PP,
    PV,
    PV_YX,
    VV,
    ChainState,
    Nodes,
    Problem,
    Workspace,
)


class Stretch(NamedTuple):
    """The steps into the nodes from `first` to `last`, of the segment whose first node is `start`."""

    start: int
    first: int
    last: int
    end: int  # the segment's last node
    motion: Floats  # the persistence of each state, then the precisions of the noise east and north


@part
def whole_segment(problem: Problem, values: Floats, segment: int) -> Stretch:
    layout = problem.layout
    motion = np.empty(layout.n_states + 2)
    for state in range(layout.n_states):
        motion[state] = natural(layout, values, layout.persistence_at[segment] + state)
    for axis in range(2):
        motion[layout.n_states + axis] = 1 / natural(layout, values, layout.noise_at[segment] + axis) ** 2
    start, end = problem.nodes.bounds[segment], problem.nodes.bounds[segment + 1] - 1
    return Stretch(start, start + 1, end, end, motion)


@part
def step_precision(nodes: Nodes, stretch: Stretch, t: int) -> Matrix:
    """Of the step into node t, given the step before."""
    motion = stretch.motion
    share = first_share(nodes, motion[-3]) if t == stretch.start + 1 else 1.0
    return with_axes(share * motion[-2], share * motion[-1], nodes.east[t])


@part
def first_share(nodes: Nodes, highest_persistence: float) -> float:
    """The noise's share in the variance of a segment's first step."""
    return max(1 - highest_persistence**2, 1e-9) if nodes.starts_moving else 1.0


@part
def integrate_path(nodes: Nodes, stretch: Stretch, chain: ChainState, work: Workspace) -> float:
    """Fill in the beliefs about a stretch, working back from the belief about the step after it.

    Returns the log-likelihood of a whole segment. Of a part, it is conditional on the path before, and leaves out
    terms that the part's states do not affect.
    """
    states, path = chain.states, chain.path
    start, first, last, end, motion = stretch
    evidence, beliefs, along, across = work.evidence, work.beliefs, motion[-2], motion[-1]
    top = min(last + 1, end)
    source = beliefs if last < end else evidence
    pp, pv, vv = symmetric_at(source, top, PP), symmetric_at(source, top, PV), symmetric_at(source, top, VV)
    for_p, for_v = vector_at(source, top, FOR_P), vector_at(source, top, FOR_V)
    if last < end:
        pv = (pv[0], pv[1], beliefs[top, PV_YX], pv[3])
    constant, log_volume, volume = 0.0, 0.0, 1.0
    for t in range(top, first - 1, -1):
        row = beliefs[t]
        row[PP], row[PP + 1], _, row[PP + 2] = pp
        row[PV], row[PV + 1], row[PV_YX], row[PV + 2] = pv
        row[VV], row[VV + 1], _, row[VV + 2] = vv
        row[FOR_P], row[FOR_P + 1], row[FOR_V], row[FOR_V + 1] = for_p.real, for_p.imag, for_v.real, for_v.imag

        # Integrate v out, which leaves a function of p and of v's prior mean.
        noise_precision = step_precision(nodes, stretch, t)
        precision = plus(vv, noise_precision)
        covariance = inverse(precision)
        log_volume, volume = log_product(log_volume, volume, determinant(precision))
        centre, coupling = apply(covariance, for_v), product(pv, covariance)
        constant += evidence[t, CONSTANT] + 0.5 * dot(for_v, centre)
        for_p -= apply(pv, centre)
        for_v = apply(noise_precision, centre)
        pp = symmetric(plus(pp, scaled(-1.0, product(coupling, transposed(pv)))))
        pv = product(coupling, noise_precision)
        vv = symmetric(product(product(vv, covariance), noise_precision))

        # That mean is the persistence times the v before, plus a shift because the guide bends.
        persistence = motion[states[t]] if t > start + 1 else 0.0
        shift = stretched(persistence, nodes.guide_step[t - 1]) - nodes.guide_step[t]
        pushed = apply(vv, shift)
        constant += dot(shift, for_v - stretched(0.5, pushed))
        for_p -= apply(pv, shift)
        for_v = stretched(persistence, for_v - pushed)
        pv, vv = scaled(persistence, pv), scaled(persistence * persistence, vv)

        # This p is the p + v of the step before, whose fixes now join in.
        vv = plus(plus(vv, symmetric_at(evidence, t - 1, VV)), symmetric(plus(pp, plus(pv, transposed(pv)))))
        pv = plus(plus(pv, symmetric_at(evidence, t - 1, PV)), pp)
        pp = plus(pp, symmetric_at(evidence, t - 1, PP))
        for_v += for_p + vector_at(evidence, t - 1, FOR_V)
        for_p += vector_at(evidence, t - 1, FOR_P)

    if first > start + 1:
        p, v = path[first - 2], path[first - 1] - path[first - 2]
        constant += dot(p, for_p - apply(pv, v) - 0.5 * apply(pp, p)) + dot(v, for_v - 0.5 * apply(vv, v))
    else:
        # The first position has a flat prior, and no step or fixes of its own.
        row = beliefs[start]
        row[PP], row[PP + 1], _, row[PP + 2] = pp
        row[FOR_P], row[FOR_P + 1] = for_p.real, for_p.imag
        constant += 0.5 * dot(for_p, apply(inverse(pp), for_p))
        volume *= determinant(pp) / first_share(nodes, motion[-3]) ** 2
    return float(constant + 0.5 * ((top - first + 1) * math.log(along * across) - log_volume - math.log(volume)))


@part
def draw_path(
    nodes: Nodes,
    stretch: Stretch,
    markov: tuple[Floats, Integers],
    chain: ChainState,
    beliefs: Floats,
    rng: np.random.Generator,
) -> None:
    """Draw a stretch of the path given what precedes it, and each state just before its step.

    `markov` is the transition matrices and the matrix of each node, or no matrices to keep the states as they are.
    A state is drawn with the rest of the path still integrated out, so it can change
    where the whole path would pin it.
    """
    start, first, last, end, motion = stretch
    (matrices, matrix_of_node), states, path = markov, chain.states, chain.path
    n_states = len(motion) - 2
    odds = np.empty(n_states)
    step = 0j
    if first == start + 1:
        path[start] = _draw(inverse(symmetric_at(beliefs, start, PP)), vector_at(beliefs, start, FOR_P), rng)
    else:
        step = path[first - 1] - path[first - 2] + nodes.guide_step[first - 1]
    for t in range(first, last + 1):
        noise_precision = step_precision(nodes, stretch, t)
        covariance = inverse(plus(symmetric_at(beliefs, t, VV), noise_precision))
        vp = (beliefs[t, PV], beliefs[t, PV_YX], beliefs[t, PV + 1], beliefs[t, PV + 2])
        pull = vector_at(beliefs, t, FOR_V) - apply(vp, path[t - 1])
        pull -= apply(noise_precision, nodes.guide_step[t])
        carried = apply(noise_precision, step)
        if n_states > 1 and len(matrices) and t > start + 1:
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
                if t < end:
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


@part
def _draw(covariance: Matrix, pull: complex, rng: np.random.Generator) -> complex:
    noise = complex(rng.standard_normal(), rng.standard_normal())
    return apply(covariance, pull) + apply(square_root(covariance), noise)
