"""Paths of states given the data, traced back from the last row: the most probable one, and draws."""

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.kernels.compiling import kernel
from movestate.kernels.lanes import WIDTH, as_lanes, if_below, lane, larger, registers, spread
from movestate.kernels.stretches import (
    BACKWARDS,
    FORWARDS,
    Densities,
    Route,
    copy_lanes,
    first_sweep,
    load_log_densities,
    load_moves,
    next_sweep,
)


@kernel
def fill_best_so_far(
    states: tuple[int, ...], densities: Densities, log_matrices: Floats, log_initial: Floats, route: Route, best: Floats
) -> None:
    """Viterbi's recursion, for a batch of one: the log-probability of the best path into each state, less the highest.

    `best` is laid out like one member of `filtered`.
    """
    (rules, changes), n_states, n_steps = route, len(states), len(route.rules)
    coefficients, rest = densities.coefficients[0], as_lanes(densities.rest)[0]
    statistics = as_lanes(densities.statistics)
    entering, held = np.empty((n_states, WIDTH)), np.empty((n_states, n_states, WIDTH))
    moves, last, joint, kept = as_lanes(held), registers(states), registers(states), as_lanes(best)
    length = first_sweep(entering, 0.0, n_steps)
    while length:
        first = np.uint64(n_steps - length)
        copy_lanes(states, as_lanes(entering), last)
        for step in range(first, np.uint64(n_steps)):
            if changes[step] or step == first:
                load_moves(states, rules, step, log_matrices, log_initial, held)
            load_log_densities(states, coefficients, statistics, rest, step, joint)
            highest = spread(-1e300)
            for j in range(n_states):
                arriving = spread(-np.inf)
                for i in range(n_states):
                    arriving = larger(arriving, last[i] + moves[i, j])
                joint[j] += arriving
                highest = larger(highest, joint[j])
            for j in range(n_states):
                last[j] = kept[step + np.uint64(1), j] = joint[j] - highest
        length = next_sweep(entering, best[n_steps], FORWARDS, length, n_steps, 100.0)


@kernel
def trace_back(
    states: tuple[int, ...], past: Floats, matrices: Floats, initial: Floats, route: Route, uniforms: Floats
) -> Integers:
    """A path [WIDTH, steps], with states from 0.

    With `uniforms` [steps, WIDTH] it is a draw, and `past` holds the filtered probabilities. With none it is the most
    probable, `past` is the best so far, and the chances are logs.
    """
    (rules, changes), n_states, n_steps = route, len(states), len(route.rules)
    path, drawing = np.empty((WIDTH, n_steps), np.int8), len(uniforms) > 0
    entering, leaving = np.empty((n_states, WIDTH)), np.empty((n_states, WIDTH))
    held = np.empty((n_states, n_states, WIDTH))
    moves, onward, weights, so_far = as_lanes(held), registers(states), registers(states), as_lanes(past)
    length = first_sweep(entering, 1.0, n_steps)
    while length:
        copy_lanes(states, as_lanes(entering), onward)
        for taken in range(length):
            step, after = np.uint64(length - taken - 1), np.uint64(length - taken)
            if changes[after] or taken == 0:
                load_moves(states, rules, step, matrices, initial, held)
            state = spread(0.0)
            if drawing:
                total = spread(0.0)
                for j in range(n_states):
                    weights[j] = total = total + so_far[after, j] * onward[j]
                for j in range(n_states - 1):
                    state += if_below(as_lanes(uniforms)[step] * total, weights[j], 0.0, 1.0)
            else:
                highest = spread(-np.inf)
                for j in range(n_states):
                    candidate = so_far[after, j] + onward[j]
                    state, highest = if_below(highest, candidate, j, state), larger(highest, candidate)
            for i in range(n_states):
                onward[i] = moves[i, 0]
                for j in range(1, n_states):
                    onward[i] = if_below(state, j, onward[i], moves[i, j])
            for place in range(WIDTH):
                path[place, step] = np.int8(lane(state, place))
        copy_lanes(states, onward, as_lanes(leaving))
        length = next_sweep(entering, leaving, BACKWARDS, length, n_steps)
    return path
