"""Updates of the states and their transitions, given the path."""

import math

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.kernels.compiling import kernel, part
from movestate.kernels.filtering import forecast_segment
from movestate.kernels.machine import exponentiate
from movestate.kernels.paths import sample_path
from movestate.kernels.transitions import transition_matrices
from movestate.walk.switching.sampler.algebra import apply, dot, with_axes
from movestate.walk.switching.sampler.integration import whole_segment
from movestate.walk.switching.sampler.metropolis import accept_or_reject, count_steps, log_prior, propose
from movestate.walk.switching.sampler.problem import ChainState, Layout, Problem, Switching


@part
def score_states(problem: Problem, chain: ChainState, density: Floats) -> None:
    """The density of each step in each state, relative to the best state."""
    nodes, layout = problem.nodes, problem.layout
    density.fill(0.0)
    for segment in range(len(nodes.bounds) - 1):
        motion = whole_segment(problem, chain.values, segment).motion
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
                density[state, t] -= highest
    for state in range(layout.n_states):
        exponentiate(density[state])


@part
def update_switching(
    problem: Problem, chain: ChainState, density: Floats, rate: float, rng: np.random.Generator
) -> None:
    """Move the transition coefficients with the states summed out, then draw all the states."""
    start, stop = problem.layout.coefficients_at, len(chain.values)
    current = _log_switching(problem, chain.values, density)
    for step in range(count_steps(stop - start, rate)):
        move, correction = propose(chain, problem.tuning, (start, stop), step, rate, rng)
        proposed = _log_switching(problem, chain.values, density)
        if accept_or_reject(chain, start, move, proposed - current + correction, rate, rng):
            current = proposed
    matrices = switching_matrices(problem.layout, problem.switching, chain.values)
    draw_states(problem, matrices, density, chain.states, rng)


@part
def draw_states(
    problem: Problem, matrices: Floats, density: Floats, states: Integers, rng: np.random.Generator
) -> None:
    uniforms = np.empty(len(states))
    for t in range(len(uniforms)):
        uniforms[t] = rng.random()
    sample_path(density, matrices, problem.switching.matrix_of_node, matrices[-1, 0], uniforms, states)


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


@part
def _log_switching(problem: Problem, values: Floats, density: Floats) -> float:
    """The log posterior of the transition coefficients given the path, with the states summed out."""
    layout, switching = problem.layout, problem.switching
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
