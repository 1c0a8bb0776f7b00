"""The fixes' side of the sampler: their precisions, their weights, and what they say about each step."""

import math

from movestate.common.arrays import Complexes, Floats
from movestate.kernels.compiling import part
from movestate.walk.switching.sampler.algebra import apply, dot, log_product, stretched, symmetric_at, with_axes
from movestate.walk.switching.sampler.problem import CONSTANT, FOR_P, FOR_V, PP, PV, VV, Observations, Workspace

# Nearer to 1, a fix would point so far on that rounding ruled its likelihood, and trapped the chain.
MOST_CARRY_OVER = 0.999


@part
def size_fixes(fixes: Observations, sizes: Floats, work: Workspace) -> float:
    """Fill in where each fix points and how precisely, and return the log of their densities' constants."""
    total, running = 0.0, 1.0
    for j in range(len(fixes.node)):
        scatter, carry_over = sizes[fixes.size_of[j, 2]], min(sizes[fixes.size_of[j, 3]], MOST_CARRY_OVER)
        major = (sizes[fixes.size_of[j, 0]] * fixes.lengths[j, 0]) ** 2 + scatter**2
        minor = (sizes[fixes.size_of[j, 1]] * fixes.lengths[j, 1]) ** 2 + scatter**2
        total, running = log_product(total, running, major * minor)
        # A fix that moves only a share of the way from the last fix to the animal points further on, less surely.
        along, across = 1 - carry_over, 1 - carry_over * fixes.roundness[j]
        further = complex(fixes.jump[j].real * (1 / along - 1), fixes.jump[j].imag * (1 / across - 1))
        work.targets[j] = fixes.offset[j] + further * fixes.major_axis[j]
        precision = with_axes(along**2 / major, across**2 / minor, fixes.major_axis[j])
        work.precisions[j, 0], work.precisions[j, 1], _, work.precisions[j, 2] = precision
    return -0.5 * (total + math.log(running))


@part
def gather_evidence(fixes: Observations, weights: Floats, first: int, last: int, work: Workspace) -> None:
    """Sum the fixes of each step from `first` to `last` into its row of evidence."""
    evidence = work.evidence
    for t in range(first, last + 1):
        for k in range(evidence.shape[1]):
            evidence[t, k] = 0.0
    for j in range(fixes.first_of_node[first], fixes.first_of_node[last + 1]):
        t, share, target = fixes.node[j], fixes.share[j], work.targets[j]
        for k in range(3):
            entry = weights[j] * work.precisions[j, k]
            evidence[t, PP + k] += entry
            evidence[t, PV + k] += share * entry
            evidence[t, VV + k] += share * share * entry
        pull = stretched(weights[j], apply(symmetric_at(work.precisions, j, 0), target))
        evidence[t, FOR_P] += pull.real
        evidence[t, FOR_P + 1] += pull.imag
        evidence[t, FOR_V] += share * pull.real
        evidence[t, FOR_V + 1] += share * pull.imag
        evidence[t, CONSTANT] -= 0.5 * dot(target, pull)


@part
def squared_error(fixes: Observations, j: int, path: Complexes, work: Workspace) -> float:
    """Of one fix from the path, in units of its scale."""
    before, after = path[fixes.node[j] - 1], path[fixes.node[j]]
    error = work.targets[j] - before - stretched(fixes.share[j], after - before)
    return dot(error, apply(symmetric_at(work.precisions, j, 0), error))
