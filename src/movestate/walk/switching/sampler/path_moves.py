"""Updates of the path, together with the states and weights that would otherwise hold it in place."""

import math

import numpy as np

from movestate.common.arrays import Integers
from movestate.kernels.compiling import part
from movestate.walk.switching.sampler.integration import Stretch, draw_path, integrate_path, whole_segment
from movestate.walk.switching.sampler.observation import gather_evidence, squared_error
from movestate.walk.switching.sampler.problem import ChainState, Problem, Workspace
from movestate.walk.switching.sampler.state_moves import draw_states, switching_matrices

_SHORTEST_SPELL, _LONGEST_SPELL = 4, 512


@part
def update_path(problem: Problem, chain: ChainState, work: Workspace, rng: np.random.Generator) -> None:
    """Draw each segment from start to end, going over each slow stretch many times on the way."""
    nodes, slow, k = problem.nodes, problem.tuning.slow_stretches, 0
    markov = (switching_matrices(problem.layout, problem.switching, chain.values), problem.switching.matrix_of_node)
    for segment in range(len(nodes.bounds) - 1):
        whole = whole_segment(problem, chain.values, segment)
        start, first, _, end, motion = whole
        integrate_path(nodes, whole, chain, work)
        while k < len(slow) and slow[k, 0] <= end:
            stretch = Stretch(start, slow[k, 0], slow[k, 1], end, motion)
            draw_path(nodes, Stretch(start, first, stretch.last, end, motion), markov, chain, work.beliefs, rng)
            for _ in range(slow[k, 2]):
                update_weights(problem, chain, work, stretch.first, stretch.last, rng)
                integrate_path(nodes, stretch, chain, work)
                draw_path(nodes, stretch, markov, chain, work.beliefs, rng)
            first, k = stretch.last + 1, k + 1
        draw_path(nodes, Stretch(start, first, end, end, motion), markov, chain, work.beliefs, rng)


@part
def update_spells(problem: Problem, chain: ChainState, work: Workspace, rng: np.random.Generator) -> None:
    """Draw the path in stretches, first offering each new states from the Markov chain alone.

    Where fixes are few a drawn path pins the states far more than the data do, and whole spells of one state could
    otherwise only come and go a node at a time.
    """
    nodes, states, density = problem.nodes, chain.states, work.density
    matrices = switching_matrices(problem.layout, problem.switching, chain.values)
    length = int(_SHORTEST_SPELL * (_LONGEST_SPELL / _SHORTEST_SPELL) ** rng.random())
    phase = int(length * rng.random())
    # Each stretch keeps its last state, so the offers are independent and their prior cancels.
    for t in range(len(states)):
        for state in range(len(density)):
            density[state, t] = t % length != phase or state == states[t]
    offered = np.empty_like(states)
    draw_states(problem, matrices, density, offered, rng)
    for segment in range(len(nodes.bounds) - 1):
        whole = whole_segment(problem, chain.values, segment)
        start, first, _, end, motion = whole
        integrate_path(nodes, whole, chain, work)
        while first <= end:
            stretch = Stretch(start, first, min(first + (phase - first) % length, end), end, motion)
            if _exchange(states, offered, stretch):
                proposed = integrate_path(nodes, stretch, chain, work)
                _exchange(states, offered, stretch)
                if math.log(rng.random()) < proposed - integrate_path(nodes, stretch, chain, work):
                    _exchange(states, offered, stretch)
                    integrate_path(nodes, stretch, chain, work)
            draw_path(nodes, stretch, (matrices[:0], problem.switching.matrix_of_node), chain, work.beliefs, rng)
            first = stretch.last + 1


@part
def update_weights(
    problem: Problem, chain: ChainState, work: Workspace, first: int, last: int, rng: np.random.Generator
) -> None:
    fixes = problem.fixes
    if math.isfinite(fixes.df):
        for j in range(fixes.first_of_node[first], fixes.first_of_node[last + 1]):
            rate = (fixes.df + squared_error(fixes, j, chain.path, work)) / 2
            chain.weights[j] = rng.standard_gamma(fixes.df / 2 + 1) / rate
        gather_evidence(fixes, chain.weights, first, last, work)


@part
def _exchange(states: Integers, offered: Integers, stretch: Stretch) -> bool:
    """Returns whether they differ."""
    differ = False
    for t in range(stretch.first, stretch.last + 1):
        differ |= states[t] != offered[t]
        states[t], offered[t] = offered[t], states[t]
    return differ
