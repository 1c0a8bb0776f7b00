"""The forward and backward passes, which give the likelihood and all its derivatives, for a batch of parameters.

`filtered` [B, steps + 1, N, WIDTH] holds the state probabilities given the rows so far, before each step and after
the last. Densities exist only in registers.
"""

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.kernels.compiling import kernel, part
from movestate.kernels.lanes import WIDTH, as_lanes, if_below, is_zero, lane, larger, registers, spread
from movestate.kernels.stretches import (
    BACKWARDS,
    FORWARDS,
    PAST_END,
    Densities,
    Moves,
    Route,
    Step,
    copy_lanes,
    first_sweep,
    load_log_densities,
    load_moves,
    next_sweep,
)
from movestate.kernels.transitions import load_softmax

NOTHING, SMOOTHED, PRIORS, FORECASTS = range(4)
"""What the backward pass keeps of each row: no probabilities, or those given all rows, all others, or the earlier."""


@kernel
def forward(states: tuple[int, ...], densities: Densities, chain: Moves, route: Route, filtered: Floats) -> Floats:
    """Fill `filtered`, and return the log-likelihoods [B]."""
    (rules, changes), n_states, n_steps = route, len(states), len(route.rules)
    statistics, log_likelihood = as_lanes(densities.statistics), np.zeros(len(filtered))
    entering, held = np.empty((n_states, WIDTH)), np.empty((n_states, n_states, WIDTH))
    moves, last, joint = as_lanes(held), registers(states), registers(states)
    for b in range(len(filtered)):
        coefficients, rest, kept = densities.coefficients[b], as_lanes(densities.rest)[b], as_lanes(filtered)[b]
        matrices, initial, logits = chain.matrices[b], chain.initial[b], as_lanes(chain.logits)[b]
        length = first_sweep(entering, 1 / n_states, n_steps)
        while length:
            first, logs, product = np.uint64(n_steps - length), spread(0.0), spread(1.0)
            copy_lanes(states, as_lanes(entering), last)
            copy_lanes(states, last, kept[0])
            for step in range(first, np.uint64(n_steps)):
                if len(logits):
                    load_softmax(states, logits, step, moves)
                if changes[step] or step == first:
                    load_moves(states, rules, step, matrices, initial, held)
                load_log_densities(states, coefficients, statistics, rest, step, joint)
                largest, total = spread(-np.inf), spread(0.0)
                for j in range(n_states):
                    largest = larger(largest, joint[j])
                for j in range(n_states):
                    arriving = spread(0.0)
                    for i in range(n_states):
                        arriving += last[i] * moves[i, j]
                    joint[j] = arriving * np.exp(joint[j] - largest)
                    total += joint[j]
                inverse = 1 / total
                for j in range(n_states):
                    last[j] = kept[step + np.uint64(1), j] = joint[j] * inverse
                logs, product = logs + largest, product * total
                if not is_zero(if_below(product, 1e-100, 1.0, 0.0)):
                    logs, product = logs + np.log(product), spread(1.0)
            length = next_sweep(entering, filtered[b, n_steps], FORWARDS, length, n_steps)
        logs += np.log(product)
        for place in range(WIDTH):
            log_likelihood[b] += lane(logs, place)
    return log_likelihood


@kernel
def backward(
    states: tuple[int, ...],
    statistics: Floats,
    chain: Moves,
    route: Route,
    filtered: Floats,
    keeping: int,
    chances: Floats,
    slopes: Moves,
    information: Floats,
) -> Floats:
    """Fill `chances` [B, N, steps, WIDTH] as `keeping` says, and `slopes` with the derivatives by `chain`.

    Returns the derivatives by the coefficients, which are each state's totals of the statistics. If
    `information` [B, N(N-1)², steps, WIDTH] has room, it gets that on the logits were the states known.
    """
    (rules, changes), n_states, n_steps = route, len(states), len(route.rules)
    totals = np.zeros((len(filtered), n_states, len(statistics)))
    entering, leaving = np.empty((n_states, WIDTH)), np.empty((n_states, WIDTH))
    held, counted = np.empty((n_states, n_states, WIDTH)), np.zeros((n_states, n_states, WIDTH))
    summed = np.empty((len(statistics), n_states, WIDTH))
    moves, counts, sums, values = as_lanes(held), as_lanes(counted), as_lanes(summed), as_lanes(statistics)
    later, smoothed, ahead = registers(states), registers(states), registers(states)
    for b in range(len(filtered)):
        past, kept = as_lanes(filtered)[b], as_lanes(chances)[b]
        matrices, initial, logits = chain.matrices[b], chain.initial[b], as_lanes(chain.logits)[b]
        by_matrices, by_initial, by_logits = slopes.matrices[b], slopes.initial[b], as_lanes(slopes.logits)[b]
        weights = as_lanes(information)[b]
        length = first_sweep(entering, 1.0, n_steps)
        while length:
            if length == n_steps:
                summed.fill(0)
                by_matrices.fill(0)
                by_initial.fill(0)
            copy_lanes(states, as_lanes(entering), later)
            for taken in range(length):
                step, after = np.uint64(length - taken - 1), np.uint64(length - taken)
                if len(logits):
                    load_softmax(states, logits, step, moves)
                if changes[after] or taken == 0:
                    load_moves(states, rules, step, matrices, initial, held)
                total = spread(0.0)
                for j in range(n_states):
                    smoothed[j] = past[after, j] * later[j]
                    total += smoothed[j]
                for j in range(n_states):
                    forecast = spread(1e-300)
                    for i in range(n_states):
                        forecast += past[step, i] * moves[i, j]
                    ahead[j] = smoothed[j] / forecast
                    if keeping == SMOOTHED:
                        kept[j, step] = smoothed[j] / total
                    elif keeping != NOTHING:
                        kept[j, step] = forecast * later[j] if keeping == PRIORS else forecast
                for k in range(len(values)):
                    value = values[k, step]
                    for j in range(n_states):
                        sums[k, j] += smoothed[j] * value
                for i in range(n_states):
                    onward, before = spread(0.0), past[step, i]
                    for j in range(n_states):
                        onward += moves[i, j] * ahead[j]
                        counts[i, j] += before * ahead[j]
                    later[i] = onward
                    for k in range(n_states - 1 if len(logits) else 0):
                        move, j = i * (n_states - 1) + k, k + (k >= i)
                        by_logits[move, step] = before * moves[i, j] * (ahead[j] - onward)
                        for m in range(n_states - 1 if len(weights) else 0):
                            share = (1.0 if k == m else 0.0) - moves[i, m + (m >= i)]
                            weights[move * (n_states - 1) + m, step] = before * onward * moves[i, j] * share
                if changes[step]:
                    _move_counts(states, rules, step, counted, by_matrices, by_initial)
            # Rounding lets the total drift from 1.
            for j in range(n_states):
                as_lanes(leaving)[j] = later[j] / total
            length = next_sweep(entering, leaving, BACKWARDS, length, n_steps)
        for k, j, place in np.ndindex(summed.shape):
            totals[b, j, k] += summed[k, j, place]
    return totals


@part
def _move_counts(
    states: tuple[int, ...], rules: Integers, step: Step, counts: Floats, slopes: Floats, start_slopes: Floats
) -> None:
    """From each lane of `counts` to the slopes of the matrix, or initial distribution, that it has held."""
    n_states = len(states)
    for place in range(WIDTH):
        rule = rules[step, place]
        if rule >= 0 and len(slopes):
            for i in range(n_states):
                for j in range(n_states):
                    slopes[rule, i, j] += counts[i, j, place]
        elif PAST_END < rule < 0:
            for i in range(n_states):
                for j in range(n_states):
                    start_slopes[-1 - rule, j] += counts[i, j, place]
    for i in range(n_states):
        for j in range(n_states):
            as_lanes(counts)[i, j] = spread(0.0)
