"""One sweep of the sampler, in the order that keeps each partly collapsed update valid.

1. Persistence, noise and error factors, with the path integrated out.
2. The path, and each state with the path after it integrated out.
3. The weights, given the path.
4. Transitions with the states summed out, then all states at once, given the path.
"""

import math
from typing import NamedTuple

import numpy as np

from movestate.arrays import Floats, Integers
from movestate.kernels.compiling import kernel
from movestate.kernels.filtering import forecast_segment
from movestate.kernels.paths import sample_path
from movestate.kernels.transitions import transition_matrices
from movestate.walk.algebra import apply, dot, stretched, with_axes
from movestate.walk.integration import (
    draw_path,
    fix_precisions,
    gather_evidence,
    integrate_path,
    symmetric_at,
)
from movestate.walk.metropolis import log_prior, propose, settle
from movestate.walk.problem import Chain, Draws, Layout, Observations, Problem, Switching


class Scratch(NamedTuple):
    """Working arrays. Nothing in them outlasts a sweep."""

    precisions: Floats  # [fixes, 3]
    evidence: Floats  # [nodes, EVIDENCE_WIDTH]
    messages: Floats  # [nodes, MESSAGE_WIDTH]
    density: Floats  # [n_states, nodes]


@kernel
def run_sweeps(
    problem: Problem,
    chain: Chain,
    scratch: Scratch,
    schedule: tuple[Floats, Integers],
    draws: Draws,
    rng: np.random.Generator,
) -> None:
    """Advance the chain in place. For each sweep, `schedule` has a learning rate and a row of `draws`, or -1."""
    nodes, fixes, layout, switching = problem
    for sweep in range(len(schedule[0])):
        rate, row = schedule[0][sweep], schedule[1][sweep]
        _weigh_fixes(problem, chain, scratch)
        for block in range(len(layout.blocks)):
            _update_block(problem, chain, scratch, block, rate, rng)
        markov = (switching_matrices(layout, switching, chain.values), switching.matrix_of_node, chain.states)
        for segment in range(len(nodes.bounds) - 1):
            motion = _motion(layout, chain.values, segment)
            integrate_path(nodes, segment, motion, chain.states, scratch.evidence, scratch.messages)
            draw_path(nodes, segment, motion, scratch.messages, markov, chain.path, rng)
        if math.isfinite(fixes.df):
            _update_weights(fixes, chain, scratch.precisions, rng)
        if layout.n_states > 1:
            _score_states(problem, chain, scratch.density)
            _update_switching(problem, chain, scratch.density, rate, rng)
        if row >= 0:
            _record(chain, nodes.east, draws, row)


@kernel
def _record(chain: Chain, east: Floats, draws: Draws, row: int) -> None:
    for i in range(len(chain.values)):
        draws.values[row, i] = chain.values[i]
    for t in range(len(east)):
        draws.paths[row, t] = chain.path[t] * east[t].conjugate()
        draws.states[row, t] = chain.states[t]
    for j in range(len(chain.weights)):
        draws.weight_sums[j] += chain.weights[j]
    draws.weight_sums[-1] += 1


@kernel
def _update_block(
    problem: Problem, chain: Chain, scratch: Scratch, block: int, rate: float, rng: np.random.Generator
) -> None:
    start, stop = problem.layout.blocks[block, 0], problem.layout.blocks[block, 1]
    current = _log_posterior(problem, chain, scratch, block)
    for _ in range(stop - start):
        move = propose(chain, start, stop, rng)
        proposed = _log_posterior(problem, chain, scratch, block)
        if settle(chain, start, move, proposed - current, rate, rng):
            current = proposed
    if stop > problem.layout.factors_at:
        _weigh_fixes(problem, chain, scratch)


@kernel
def _log_posterior(problem: Problem, chain: Chain, scratch: Scratch, block: int) -> float:
    """The terms that depend on one block, with the path integrated out."""
    nodes, _, layout, _ = problem
    start, stop = layout.blocks[block, 0], layout.blocks[block, 1]
    total = log_prior(layout, chain.values, start, stop)
    if total == -np.inf:
        return total
    if stop > layout.factors_at:
        total += _weigh_fixes(problem, chain, scratch)
    for segment in range(layout.blocks[block, 2], layout.blocks[block, 3]):
        motion = _motion(layout, chain.values, segment)
        total += integrate_path(nodes, segment, motion, chain.states, scratch.evidence, scratch.messages)
    return total


@kernel
def _weigh_fixes(problem: Problem, chain: Chain, scratch: Scratch) -> float:
    layout = problem.layout
    factors = np.empty(1 + layout.coefficients_at - layout.factors_at)
    for k in range(len(factors)):
        factors[k] = math.exp(chain.values[layout.factors_at + k - 1]) if k else 1.0
    normaliser = fix_precisions(problem.fixes, factors, scratch.precisions)
    gather_evidence(problem.fixes, scratch.precisions, chain.weights, scratch.evidence)
    return normaliser


@kernel
def _motion(layout: Layout, values: Floats, segment: int) -> Floats:
    motion = np.empty(layout.n_states + 2)
    for state in range(layout.n_states):
        motion[state] = 1 / (1 + math.exp(-values[layout.persistence_at[segment] + state]))
    for axis in range(2):
        motion[layout.n_states + axis] = math.exp(-2 * values[layout.noise_at[segment] + axis])
    return motion


@kernel
def _update_weights(fixes: Observations, chain: Chain, precisions: Floats, rng: np.random.Generator) -> None:
    for j in range(len(chain.weights)):
        before, after = chain.path[fixes.node[j] - 1], chain.path[fixes.node[j]]
        error = fixes.offset[j] - before - stretched(fixes.share[j], after - before)
        squared = dot(error, apply(symmetric_at(precisions, j, 0), error))
        chain.weights[j] = 2 * rng.standard_gamma(fixes.df / 2 + 1) / (fixes.df + squared)


@kernel
def _score_states(problem: Problem, chain: Chain, density: Floats) -> None:
    """The density of each step in each state, relative to the best state."""
    nodes, _, layout, _ = problem
    density.fill(1.0)
    for segment in range(len(nodes.bounds) - 1):
        motion = _motion(layout, chain.values, segment)
        for t in range(nodes.bounds[segment] + 2, nodes.bounds[segment + 1]):
            before = chain.path[t - 1] - chain.path[t - 2] + nodes.guide_step[t - 1]
            step = chain.path[t] - chain.path[t - 1] + nodes.guide_step[t]
            carried = apply(with_axes(motion[-2], motion[-1], nodes.east[t]), before)
            slope, curvature = dot(carried, step), -0.5 * dot(carried, before)
            highest = -np.inf
            for state in range(layout.n_states):
                density[state, t] = motion[state] * (slope + motion[state] * curvature)
                highest = max(highest, density[state, t])
            for state in range(layout.n_states):
                density[state, t] = math.exp(density[state, t] - highest)


@kernel
def _update_switching(
    problem: Problem, chain: Chain, density: Floats, rate: float, rng: np.random.Generator
) -> None:
    start, stop = problem.layout.coefficients_at, len(chain.values)
    current = _log_switching(problem, chain.values, density)
    for _ in range(stop - start):
        move = propose(chain, start, stop, rng)
        proposed = _log_switching(problem, chain.values, density)
        if settle(chain, start, move, proposed - current, rate, rng):
            current = proposed
    matrices = switching_matrices(problem.layout, problem.switching, chain.values)
    uniforms = np.empty(len(chain.states))
    for t in range(len(uniforms)):
        uniforms[t] = rng.random()
    sample_path(density, matrices, problem.switching.matrix_of_node, matrices[-1, 0], uniforms, chain.states)


@kernel
def _log_switching(problem: Problem, values: Floats, density: Floats) -> float:
    """The log posterior of the transition coefficients given the path, with the states summed out."""
    _, _, layout, switching = problem
    (n_states, n_nodes), columns = density.shape, len(switching.design)
    predicted = np.empty((n_nodes, n_states))
    predicted[0].fill(1 / n_states)
    matrices = switching_matrices(layout, switching, values)
    total = forecast_segment(density, matrices, switching.matrix_of_node, 0, n_nodes, predicted)
    intercepts = np.empty((n_states * (n_states - 1), 1))
    for move in range(len(intercepts)):
        intercepts[move, 0] = values[layout.coefficients_at + move * columns]
    typical = transition_matrices(intercepts)
    for i in range(n_states):
        for k in range(n_states):
            total += switching.concentration[i, k] * math.log(typical[0, i, k])
    return total + log_prior(layout, values, layout.coefficients_at, len(values))


@kernel
def switching_matrices(layout: Layout, switching: Switching, values: Floats) -> Floats:
    """A matrix for each distinct row of the design, then a uniform one that starts each segment afresh."""
    n_states, (columns, rows) = layout.n_states, switching.design.shape
    logits = np.zeros((n_states * (n_states - 1), rows + 1))
    for move in range(len(logits)):
        for column in range(columns):
            coefficient = values[layout.coefficients_at + move * columns + column]
            for row in range(rows):
                logits[move, row] += coefficient * switching.design[column, row]
    return transition_matrices(logits)
