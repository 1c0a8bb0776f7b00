"""The fixes' side of the sampler: their precisions, their weights, and what they say about each step."""

import math

from movestate.common.arrays import Floats
from movestate.kernels.compiling import part
from movestate.walk.switching.algebra import apply, dot, log_product, stretched, symmetric_at, with_axes
from movestate.walk.switching.problem import Observations, Scratch

# Nearer to 1, a fix would point so far on that rounding ruled its likelihood, and trapped the chain.
_MOST_CARRY_OVER = 0.999


@part
def size_fixes(fixes: Observations, sizes: Floats, scratch: Scratch) -> float:
    """Fill in where each fix points and how precisely, and return the log of their densities' constants."""
    total, running = 0.0, 1.0
    for j in range(len(fixes.node)):
        scatter, carry_over = sizes[fixes.size_of[j, 2]], min(sizes[fixes.size_of[j, 3]], _MOST_CARRY_OVER)
        major = (sizes[fixes.size_of[j, 0]] * fixes.lengths[j, 0]) ** 2 + scatter**2
        minor = (sizes[fixes.size_of[j, 1]] * fixes.lengths[j, 1]) ** 2 + scatter**2
        total, running = log_product(total, running, major * minor)
        # A fix that moves only a share of the way from the last fix to the animal points further on, less surely.
        along, across = 1 - carry_over, 1 - carry_over * fixes.roundness[j]
        further = complex(fixes.jump[j].real * (1 / along - 1), fixes.jump[j].imag * (1 / across - 1))
        scratch.targets[j] = fixes.offset[j] + further * fixes.major_axis[j]
        precision = with_axes(along**2 / major, across**2 / minor, fixes.major_axis[j])
        scratch.precisions[j, 0], scratch.precisions[j, 1], _, scratch.precisions[j, 2] = precision
    return -0.5 * (total + math.log(running))


@part
def gather_evidence(fixes: Observations, weights: Floats, first: int, last: int, scratch: Scratch) -> None:
    """Sum the fixes of each step from `first` to `last` into a row: pp, pv, vv, for_p, for_v and the constant."""
    evidence = scratch.evidence
    for t in range(first, last + 1):
        for k in range(evidence.shape[1]):
            evidence[t, k] = 0.0
    for j in range(fixes.first_of_node[first], fixes.first_of_node[last + 1]):
        t, share, target = fixes.node[j], fixes.share[j], scratch.targets[j]
        for k in range(3):
            entry = weights[j] * scratch.precisions[j, k]
            evidence[t, k] += entry
            evidence[t, 3 + k] += share * entry
            evidence[t, 6 + k] += share * share * entry
        pull = stretched(weights[j], apply(symmetric_at(scratch.precisions, j, 0), target))
        evidence[t, 9] += pull.real
        evidence[t, 10] += pull.imag
        evidence[t, 11] += share * pull.real
        evidence[t, 12] += share * pull.imag
        evidence[t, 13] -= 0.5 * dot(target, pull)


@part
def squared_error(fixes: Observations, j: int, path: Floats, scratch: Scratch) -> float:
    """Of one fix from the path, in units of its scale."""
    before, after = path[fixes.node[j] - 1], path[fixes.node[j]]
    error = scratch.targets[j] - before - stretched(fixes.share[j], after - before)
    return dot(error, apply(symmetric_at(scratch.precisions, j, 0), error))
