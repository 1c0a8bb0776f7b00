"""Run the chains until they converge, in short blocks, storing a bounded number of draws."""

import copy
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from movestate.common.jobs import check_interrupt, iterate_jobs, progress
from movestate.walk.switching.sampler.convergence import Convergence
from movestate.walk.switching.sampler.problem import ChainState, Draws, Problem, Workspace
from movestate.walk.switching.sampler.sweep import run_sweeps
from movestate.walk.switching.sampler.tuning import tune

# Work is counted in sweeps × (nodes + fixes), never in seconds, so that a seed gives one result.
_WORK_OF_BURST = 200_000
_WORK_OF_BLOCK = 3_000_000
_WORK_OF_CHAIN = 500_000_000
_WORK_WHILE_APART = 150_000_000
_STORED_POSITIONS = 64_000_000  # nine bytes each
_SEARCH = 200  # sweeps to find the posterior,
_PILOT = 200  # then to learn its shape; both are discarded
_FIRST_SWEEPS = 1000


class Effort(NamedTuple):
    chains: int
    draws: int  # stored for each chain
    max_sweeps: int | None


class _Chain(NamedTuple):
    state: ChainState
    rng: np.random.Generator


class _Round(NamedTuple):
    """Every `thinning`th sweep from number 0 is stored."""

    sweeps: range
    thinning: int
    warming_up: bool = False


def sample(
    problem: Problem,
    start: Callable[[np.random.Generator], ChainState],
    assess: Callable[[Draws, int, bool], Convergence],
    effort: Effort,
    rng: np.random.Generator,
) -> tuple[Draws, Convergence]:
    """Double the chains' length until `assess` is content, keeping evenly spaced draws of all of it."""
    n_nodes, size = len(problem.nodes.east), _size(problem)
    length = min(effort.draws, _STORED_POSITIONS // (n_nodes * effort.chains)) // 2 * 2
    max_sweeps, max_while_apart = (
        effort.max_sweeps or min(max(work // size, 8000), 512_000) for work in (_WORK_OF_CHAIN, _WORK_WHILE_APART)
    )
    thinning = max(1, min(_FIRST_SWEEPS, max_sweeps) // length)
    chains = [_Chain(start(own), own) for own in rng.spawn(effort.chains)]
    draws = _empty_draws(problem, (effort.chains, _PILOT // 2))
    _run_round(problem, chains, _Round(range(-_SEARCH, _PILOT), 2, warming_up=True), draws)
    problem = problem._replace(tuning=tune(problem, draws))
    draws = _empty_draws(problem, (effort.chains, length))
    sweeps, spent = range(length * thinning), 0
    while True:
        _run_round(problem, chains, _Round(sweeps, thinning), draws)
        spent += len(sweeps)
        verdict = assess(draws, spent, length < effort.draws - 1)
        # Chains that are far apart were still warming up, and their draws would taint all later ones.
        afresh = verdict.far_apart and spent + 2 * sweeps.stop <= max_while_apart
        if verdict.converged or spent + sweeps.stop > (max_while_apart if verdict.far_apart else max_sweeps):
            return draws, verdict
        problem = problem._replace(tuning=tune(problem, draws))
        for array in (draws.values, draws.paths, draws.states):
            for stored in array:
                stored[: length // 2] = stored[1::2]
        if afresh:
            draws.weight_sums.fill(0)
        sweeps, thinning = range(0 if afresh else sweeps.stop, 2 * sweeps.stop), 2 * thinning


def _run_round(problem: Problem, chains: list[_Chain], whole: _Round, draws: Draws) -> None:
    blocks = _cut(whole.sweeps, _WORK_OF_BLOCK // _size(problem))
    description = "Warming up" if whole.warming_up else f"Sampling to {whole.sweeps.stop:,} sweeps"
    with progress(description, len(blocks) * len(chains)) as advance:
        for block in blocks:
            tasks = [(chain, whole._replace(sweeps=block)) for chain in chains]
            for number, (chain, new) in enumerate(iterate_jobs(_run_block, problem, tasks)):
                chains[number], slots = chain, _slots(block, whole.thinning)
                draws.values[number, slots] = new.values
                draws.paths[number, slots] = new.paths
                draws.states[number, slots] = new.states
                draws.weight_sums[number] += new.weight_sums
                advance()


def _run_block(problem: Problem, task: tuple[_Chain, _Round]) -> tuple[_Chain, Draws]:
    chain, block = copy.deepcopy(task)
    slots = _slots(block.sweeps, block.thinning)
    draws, work = _empty_draws(problem, (slots.stop - slots.start,)), Workspace.of(problem)
    for burst in _cut(block.sweeps, _WORK_OF_BURST // _size(problem)):
        check_interrupt()
        sweeps = np.arange(burst.start, burst.stop)
        # Random walks learn fast while the chain finds the posterior, then ever more finely.
        rates = block.warming_up * np.minimum(1, (2 * (sweeps + _SEARCH + 1) / _SEARCH) ** -1.5)
        kept = (sweeps >= 0) & ((sweeps + 1) % block.thinning == 0)
        schedule = (rates, np.where(kept, sweeps // block.thinning - slots.start, -1))
        run_sweeps(problem, chain.state, work, schedule, draws, chain.rng)
    return chain, draws


def _slots(sweeps: range, thinning: int) -> slice:
    return slice(max(sweeps.start, 0) // thinning, max(sweeps.stop, 0) // thinning)


def _cut(sweeps: range, longest: int) -> list[range]:
    return [sweeps[first : first + max(longest, 1)] for first in range(0, len(sweeps), max(longest, 1))]


def _size(problem: Problem) -> int:
    return len(problem.nodes.east) + len(problem.fixes.node)


def _empty_draws(problem: Problem, shape: tuple[int, ...]) -> Draws:
    n_nodes = len(problem.nodes.east)
    return Draws(
        np.empty((*shape, len(problem.layout.prior_kind))),
        np.empty((*shape, n_nodes), np.complex64),
        np.empty((*shape, n_nodes), np.int8),
        np.zeros((*shape[:-1], len(problem.fixes.node) + 1)),
    )
