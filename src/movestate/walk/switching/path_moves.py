"""Updates of the path, together with the states and weights that would otherwise hold it in place."""

import math

import numpy as np

from movestate.common.arrays import Integers
from movestate.kernels.compiling import part
from movestate.walk.switching.integration import Stretch, draw_path, integrate_path, whole_segment
from movestate.walk.switching.observation import gather_evidence, squared_error
from movestate.walk.switching.problem import Chain, Problem, Scratch
from movestate.walk.switching.state_moves import draw_states, switching_matrices

_SHORTEST_SPELL, _LONGEST_SPELL = 4, 512


@part
def update_path(problem: Problem, chain: Chain, scratch: Scratch, rng: np.random.Generator) -> None:
    """Draw each segment from start to end, going over each knot many times on the way."""
    nodes, knots, knot = problem.nodes, problem.tuning.knots, 0
    markov = (switching_matrices(problem.layout, problem.switching, chain.values), problem.switching.matrix_of_node)
    for segment in range(len(nodes.bounds) - 1):
        whole = whole_segment(problem, chain.values, segment)
        start, first, _, end, motion = whole
        integrate_path(nodes, whole, chain, scratch)
        while knot < len(knots) and knots[knot, 0] <= end:
            tangled = Stretch(start, knots[knot, 0], knots[knot, 1], end, motion)
            draw_path(nodes, Stretch(start, first, tangled.last, end, motion), markov, chain, scratch.beliefs, rng)
            for _ in range(knots[knot, 2]):
                update_weights(problem, chain, scratch, tangled.first, tangled.last, rng)
                integrate_path(nodes, tangled, chain, scratch)
                draw_path(nodes, tangled, markov, chain, scratch.beliefs, rng)
            first, knot = tangled.last + 1, knot + 1
        draw_path(nodes, Stretch(start, first, end, end, motion), markov, chain, scratch.beliefs, rng)


@part
def update_spells(problem: Problem, chain: Chain, scratch: Scratch, rng: np.random.Generator) -> None:
    """Draw the path in stretches, first offering each new states from the Markov chain alone.

    Where fixes are few a drawn path pins the states far more than the data do, and whole spells of one state could
    otherwise only come and go a node at a time.
    """
    nodes, states, density = problem.nodes, chain.states, scratch.density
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
def update_weights(
    problem: Problem, chain: Chain, scratch: Scratch, first: int, last: int, rng: np.random.Generator
) -> None:
    fixes = problem.fixes
    if math.isfinite(fixes.df):
        for j in range(fixes.first_of_node[first], fixes.first_of_node[last + 1]):
            rate = (fixes.df + squared_error(fixes, j, chain.path, scratch)) / 2
            chain.weights[j] = rng.standard_gamma(fixes.df / 2 + 1) / rate
        gather_evidence(fixes, chain.weights, first, last, scratch)


@part
def _exchange(states: Integers, offered: Integers, stretch: Stretch) -> bool:
    """Returns whether they differ."""
    differ = False
    for t in range(stretch.first, stretch.last + 1):
        differ |= states[t] != offered[t]
        states[t], offered[t] = offered[t], states[t]
    return differ
