"""One sweep of the sampler, in the order that keeps each partly collapsed update valid.

1. Persistence, noise and the sizes of errors, with the path integrated out.
2. The path, and the states, singly or in spells, with the path after them integrated out.
3. The weights, given the path.
4. Transitions with the states summed out, then all states at once, given the path.
"""

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.kernels.compiling import kernel, part
from movestate.walk.switching.integration import integrate_path, whole_segment
from movestate.walk.switching.metropolis import count_steps, log_prior, natural, propose, settle
from movestate.walk.switching.observation import gather_evidence, size_fixes
from movestate.walk.switching.path_moves import update_path, update_spells, update_weights
from movestate.walk.switching.problem import Chain, Draws, Layout, Problem, Scratch
from movestate.walk.switching.state_moves import score_states, update_switching

_SPELL_SHARE = 0.25  # of sweeps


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
        if layout.n_states > 1 and rng.random() < _SPELL_SHARE:
            update_spells(problem, chain, scratch, rng)
        else:
            update_path(problem, chain, scratch, rng)
        update_weights(problem, chain, scratch, 0, len(nodes.east) - 1, rng)
        if layout.n_states > 1:
            score_states(problem, chain, scratch.density)
            update_switching(problem, chain, scratch.density, rate, rng)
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
    if stop > problem.layout.sizes_at:  # The last sizes tried may have been refused.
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
        total += integrate_path(nodes, whole_segment(problem, chain.values, segment), chain, scratch)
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
