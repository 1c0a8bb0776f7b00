"""One sweep of the sampler, in the order that keeps each partly collapsed update valid.

1. Persistence, noise and the sizes of errors, with the path integrated out.
2. The path, and the states, singly or in spells, with the path after them integrated out.
3. The weights, given the path.
4. Transitions with the states summed out, then all states at once, given the path.
"""

import numpy as np

from movestate.common.arrays import Complexes, Floats, Integers
from movestate.kernels.compiling import kernel, part
from movestate.walk.switching.sampler.integration import integrate_path, whole_segment
from movestate.walk.switching.sampler.metropolis import accept_or_reject, count_steps, log_prior, natural, propose
from movestate.walk.switching.sampler.observation import gather_evidence, size_fixes
from movestate.walk.switching.sampler.path_moves import update_path, update_spells, update_weights
from movestate.walk.switching.sampler.problem import ChainState, Draws, Layout, Problem, Workspace
from movestate.walk.switching.sampler.state_moves import score_states, update_switching

_SPELL_SHARE = 0.25  # of sweeps


@kernel
def run_sweeps(
    problem: Problem,
    chain: ChainState,
    work: Workspace,
    schedule: tuple[Floats, Integers],
    draws: Draws,
    rng: np.random.Generator,
) -> None:
    """Advance the chain in place. For each sweep, `schedule` has a learning rate and a row of `draws`, or -1."""
    nodes, layout = problem.nodes, problem.layout
    _size_errors(problem, chain, work)
    for sweep in range(len(schedule[0])):
        rate, row = schedule[0][sweep], schedule[1][sweep]
        for block in range(len(layout.segments_of_block)):
            _update_block(problem, chain, work, block, rate, rng)
        if layout.n_states > 1 and rng.random() < _SPELL_SHARE:
            update_spells(problem, chain, work, rng)
        else:
            update_path(problem, chain, work, rng)
        update_weights(problem, chain, work, 0, len(nodes.east) - 1, rng)
        if layout.n_states > 1:
            score_states(problem, chain, work.density)
            update_switching(problem, chain, work.density, rate, rng)
        if row >= 0:
            _record(chain, nodes.east, draws, row)


@part
def _record(chain: ChainState, east: Complexes, draws: Draws, row: int) -> None:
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
    problem: Problem, chain: ChainState, work: Workspace, block: int, rate: float, rng: np.random.Generator
) -> None:
    start, stop = problem.layout.block_edges[block], problem.layout.block_edges[block + 1]
    current = _log_posterior(problem, chain, work, block)
    for step in range(count_steps(stop - start, rate)):
        move, correction = propose(chain, problem.tuning, (start, stop), step, rate, rng)
        proposed = _log_posterior(problem, chain, work, block)
        if accept_or_reject(chain, start, move, proposed - current + correction, rate, rng):
            current = proposed
    if stop > problem.layout.sizes_at:  # The last sizes tried may have been refused.
        _size_errors(problem, chain, work)


@part
def _log_posterior(problem: Problem, chain: ChainState, work: Workspace, block: int) -> float:
    """The terms that depend on one block, with the path integrated out."""
    nodes, layout = problem.nodes, problem.layout
    start, stop = layout.block_edges[block], layout.block_edges[block + 1]
    total = log_prior(layout, chain.values, start, stop)
    if total == -np.inf:
        return total
    if stop > layout.sizes_at:
        total += _size_errors(problem, chain, work)
    for segment in range(layout.segments_of_block[block, 0], layout.segments_of_block[block, 1]):
        total += integrate_path(nodes, whole_segment(problem, chain.values, segment), chain, work)
    return total


@part
def _size_errors(problem: Problem, chain: ChainState, work: Workspace) -> float:
    normaliser = size_fixes(problem.fixes, error_sizes(problem.layout, chain.values), work)
    gather_evidence(problem.fixes, chain.weights, 0, len(chain.path) - 1, work)
    return normaliser


@part
def error_sizes(layout: Layout, values: Floats) -> Floats:
    """0, 1, and then the estimated sizes."""
    sizes = np.empty(2 + layout.coefficients_at - layout.sizes_at)
    sizes[0], sizes[1] = 0.0, 1.0
    for i in range(layout.sizes_at, layout.coefficients_at):
        sizes[2 + i - layout.sizes_at] = natural(layout, values, i)
    return sizes
