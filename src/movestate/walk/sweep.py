"""One sweep of the sampler, in the order that keeps each partly collapsed update valid.

1. Persistence, noise and error factors, with the path integrated out.
2. The path, and each state with the path after it integrated out.
3. The weights, given the path.
4. Transitions with the states summed out, then all states at once, given the path.
"""

import math

import numpy as np

from movestate.arrays import Floats, Integers
from movestate.kernels.compiling import kernel, part
from movestate.kernels.filtering import forecast_segment
from movestate.kernels.paths import sample_path
from movestate.kernels.transitions import transition_matrices
from movestate.walk.algebra import apply, dot, with_axes
from movestate.walk.integration import Stretch, draw_path, integrate_path
from movestate.walk.metropolis import count_steps, log_prior, natural, propose, settle
from movestate.walk.observation import gather_evidence, size_fixes, squared_error
from movestate.walk.problem import Chain, Draws, Layout, Problem, Scratch, Switching


SHARE = 0.5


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
    nodes, layout = problem.nodes, problem.layout
    _size_errors(problem, chain, scratch)
    for sweep in range(len(schedule[0])):
        rate, row = schedule[0][sweep], schedule[1][sweep]
        for block in range(len(layout.governed)):
            _update_block(problem, chain, scratch, block, rate, rng)
        if layout.n_states > 1 and rng.random() < SHARE:
            _update_spells(problem, chain, scratch, rng)
        else:
            _update_path(problem, chain, scratch, rng)
        _update_weights(problem, chain, scratch, 0, len(nodes.east) - 1, rng)
        if layout.n_states > 1:
            _score_states(problem, chain, scratch.density)
            _update_switching(problem, chain, scratch.density, rate, rng)
        if row >= 0:
            _record(chain, nodes.east, draws, row)


@part
def _record(chain: Chain, east: Floats, draws: Draws, row: int) -> None:
    for i in range(len(chain.values)):
        draws.values[row, i] = chain.values[i]
    for t in range(len(east)):
        draws.paths[row, t] = chain.path[t] * east[t].conjugate()
        draws.states[row, t] = chain.states[t]
    for j in range(len(chain.weights)):
        draws.weight_sums[j] += chain.weights[j]
    draws.weight_sums[-1] += 1


@part
def _update_block(
    problem: Problem, chain: Chain, scratch: Scratch, block: int, rate: float, rng: np.random.Generator
) -> None:
    start, stop = problem.layout.edges[block], problem.layout.edges[block + 1]
    current = _log_posterior(problem, chain, scratch, block)
    for step in range(count_steps(stop - start, rate)):
        move, correction = propose(chain, problem.tuning, (start, stop), step, rate, rng)
        proposed = _log_posterior(problem, chain, scratch, block)
        if settle(chain, start, move, proposed - current + correction, rate, rng):
            current = proposed
    if stop > problem.layout.sizes_at:
        _size_errors(problem, chain, scratch)


@part
def _log_posterior(problem: Problem, chain: Chain, scratch: Scratch, block: int) -> float:
    """The terms that depend on one block, with the path integrated out."""
    nodes, layout = problem.nodes, problem.layout
    start, stop = layout.edges[block], layout.edges[block + 1]
    total = log_prior(layout, chain.values, start, stop)
    if total == -np.inf:
        return total
    if stop > layout.sizes_at:
        total += _size_errors(problem, chain, scratch)
    for segment in range(layout.governed[block, 0], layout.governed[block, 1]):
        total += integrate_path(nodes, _whole(problem, chain.values, segment), chain, scratch)
    return total


@part
def _size_errors(problem: Problem, chain: Chain, scratch: Scratch) -> float:
    normaliser = size_fixes(problem.fixes, error_sizes(problem.layout, chain.values), scratch)
    gather_evidence(problem.fixes, chain.weights, 0, len(chain.path) - 1, scratch)
    return normaliser


@part
def error_sizes(layout: Layout, values: Floats) -> Floats:
    """0, 1, and then the estimated sizes."""
    sizes = np.empty(2 + layout.coefficients_at - layout.sizes_at)
    sizes[0], sizes[1] = 0.0, 1.0
    for i in range(layout.sizes_at, layout.coefficients_at):
        sizes[2 + i - layout.sizes_at] = natural(layout, values, i)
    return sizes


@part
def _whole(problem: Problem, values: Floats, segment: int) -> Stretch:
    layout = problem.layout
    motion = np.empty(layout.n_states + 2)
    for state in range(layout.n_states):
        motion[state] = natural(layout, values, layout.persistence_at[segment] + state)
    for axis in range(2):
        motion[layout.n_states + axis] = 1 / natural(layout, values, layout.noise_at[segment] + axis) ** 2
    start, end = problem.nodes.bounds[segment], problem.nodes.bounds[segment + 1] - 1
    return Stretch(start, start + 1, end, end, motion)


@part
def _update_path(problem: Problem, chain: Chain, scratch: Scratch, rng: np.random.Generator) -> None:
    """Draw each segment from start to end, going over each knot many times on the way."""
    nodes, knots, knot = problem.nodes, problem.tuning.knots, 0
    markov = (switching_matrices(problem.layout, problem.switching, chain.values), problem.switching.matrix_of_node)
    for segment in range(len(nodes.bounds) - 1):
        whole = _whole(problem, chain.values, segment)
        start, first, _, end, motion = whole
        integrate_path(nodes, whole, chain, scratch)
        while knot < len(knots) and knots[knot, 0] <= end:
            tangled = Stretch(start, knots[knot, 0], knots[knot, 1], end, motion)
            draw_path(nodes, Stretch(start, first, tangled.last, end, motion), markov, chain, scratch.beliefs, rng)
            for _ in range(knots[knot, 2]):
                _update_weights(problem, chain, scratch, tangled.first, tangled.last, rng)
                integrate_path(nodes, tangled, chain, scratch)
                draw_path(nodes, tangled, markov, chain, scratch.beliefs, rng)
            first, knot = tangled.last + 1, knot + 1
        draw_path(nodes, Stretch(start, first, end, end, motion), markov, chain, scratch.beliefs, rng)


@part
def _update_spells(problem: Problem, chain: Chain, scratch: Scratch, rng: np.random.Generator) -> None:
    """Draw the path in stretches, first offering each new states from the Markov chain alone.

    Where fixes are few a drawn path pins the states far more than the data do, and whole spells of one state could
    otherwise only come and go a node at a time.
    """
    nodes, states, density = problem.nodes, chain.states, scratch.density
    matrices = switching_matrices(problem.layout, problem.switching, chain.values)
    length = int(4 * 128 ** rng.random())
    phase = int(length * rng.random())
    # Each stretch keeps its last state, so the offers are independent and their prior cancels.
    for t in range(len(states)):
        for state in range(len(density)):
            density[state, t] = t % length != phase or state == states[t]
    offered = np.empty_like(states)
    _draw_states(problem, matrices, density, offered, rng)
    for segment in range(len(nodes.bounds) - 1):
        whole = _whole(problem, chain.values, segment)
        start, first, _, end, motion = whole
        integrate_path(nodes, whole, chain, scratch)
        while first <= end:
            stretch = Stretch(start, first, min(first + (phase - first) % length, end), end, motion)
            if _exchange(states, offered, stretch):
                proposed = integrate_path(nodes, stretch, chain, scratch)
                _exchange(states, offered, stretch)
                if math.log(rng.random()) < proposed - integrate_path(nodes, stretch, chain, scratch):
                    _exchange(states, offered, stretch)
                    integrate_path(nodes, stretch, chain, scratch)
            draw_path(nodes, stretch, (matrices[:0], problem.switching.matrix_of_node), chain, scratch.beliefs, rng)
            first = stretch.last + 1


@part
def _exchange(states: Integers, offered: Integers, stretch: Stretch) -> bool:
    """Returns whether they differ."""
    differ = False
    for t in range(stretch.first, stretch.last + 1):
        differ |= states[t] != offered[t]
        states[t], offered[t] = offered[t], states[t]
    return differ


@part
def _draw_states(
    problem: Problem, matrices: Floats, density: Floats, states: Integers, rng: np.random.Generator
) -> None:
    uniforms = np.empty(len(states))
    for t in range(len(uniforms)):
        uniforms[t] = rng.random()
    sample_path(density, matrices, problem.switching.matrix_of_node, matrices[-1, 0], uniforms, states)


@part
def _update_weights(
    problem: Problem, chain: Chain, scratch: Scratch, first: int, last: int, rng: np.random.Generator
) -> None:
    fixes = problem.fixes
    if math.isfinite(fixes.df):
        for j in range(fixes.first_of_node[first], fixes.first_of_node[last + 1]):
            rate = (fixes.df + squared_error(fixes, j, chain.path, scratch)) / 2
            chain.weights[j] = rng.standard_gamma(fixes.df / 2 + 1) / rate
        gather_evidence(fixes, chain.weights, first, last, scratch)


@part
def _score_states(problem: Problem, chain: Chain, density: Floats) -> None:
    """The density of each step in each state, relative to the best state."""
    nodes, layout = problem.nodes, problem.layout
    density.fill(1.0)
    for segment in range(len(nodes.bounds) - 1):
        motion = _whole(problem, chain.values, segment).motion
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


@part
def _update_switching(problem: Problem, chain: Chain, density: Floats, rate: float, rng: np.random.Generator) -> None:
    start, stop = problem.layout.coefficients_at, len(chain.values)
    current = _log_switching(problem, chain.values, density)
    for step in range(count_steps(stop - start, rate)):
        move, correction = propose(chain, problem.tuning, (start, stop), step, rate, rng)
        proposed = _log_switching(problem, chain.values, density)
        if settle(chain, start, move, proposed - current + correction, rate, rng):
            current = proposed
    matrices = switching_matrices(problem.layout, problem.switching, chain.values)
    _draw_states(problem, matrices, density, chain.states, rng)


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
