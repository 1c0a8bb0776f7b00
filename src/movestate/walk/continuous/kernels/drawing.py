"""Whole paths given the fixes, by Rao-Blackwellised backward simulation (Lindsten and others 2016).

First the states and the spreads of the errors are drawn from last to first, with position and velocity integrated
out. Given those the model is linear and normal, so the path is then drawn exactly, from first to last.

A message is what the later fixes say about a point a: their log-likelihood is λᵀa - aᵀΩa / 2 and a constant. It is
held as a matrix with λ in its first column and Ω in its lower triangle. Its corner holds the state at that node.
"""

import numpy as np

from movestate.common.arrays import Floats
from movestate.kernels.compiling import kernel, part
from movestate.kernels.lanes import (
    WIDTH,
    Lanes,
    as_lanes,
    floored_exp,
    if_below,
    is_zero,
    lane,
    matrix,
    spread,
    vector,
)
from movestate.walk.continuous.kernels.arrays import DRIFTS, SPREADS, STEP, TAIL, VARIANCE, Course, Values
from movestate.walk.continuous.kernels.filtering import see, set_opening
from movestate.walk.continuous.kernels.messages import (
    add_fix,
    combine,
    fix_chances,
    pass_back,
    step_forward,
)
from movestate.walk.continuous.kernels.motion import (
    CHANCE,
    N_MOVE_COLUMNS,
    Side,
    Z,
    add_moved,
    add_share,
    centred,
    factorise,
    fill,
    gather,
    set_moves,
)

STATE, SPREAD = range(2)
NOISE, JOINT, GAIN, MOVE, N_STEP_PARTS = range(5)
_NEGLIGIBLE = 1e-14
_MISFIT = 1 + len(SPREADS)
N_ODDS = _MISFIT + 1
"""For each parent: its odds, those of each spread, and its misfit."""


@kernel
def choose_back(
    course: Course,
    values: Values,
    first: int,
    stop: int,
    history: Floats,
    work: tuple[Floats, Floats, Floats],
    messages: Floats,
    choices: Floats,
    chances: Floats,
    side: Side,
) -> None:
    """Replace the uniform numbers in choices[node - first, path] by the state and the spread.

    messages[path] passes from the node before `stop` to the node before `first`, and leaves out the fix there.
    At the last node of all, it is empty but for a uniform number in its corner.
    The chances of the states are added to chances[node + 1 - first].
    """
    kept, future, made, errors = as_lanes(history), as_lanes(messages), as_lanes(choices), as_lanes(values.errors)
    moves, ahead, odds = as_lanes(work[0]), as_lanes(work[1]), as_lanes(work[2])
    n_states, seen, prior, joint, spare = len(moves), vector(), matrix(), matrix(), matrix()
    step = (matrix(), matrix(), matrix(), matrix())
    for p in range(len(future) if stop == len(course.fix) else 0):
        for h in range(kept.shape[1]):
            odds[h, 0] = kept[stop - first, h, 0, 0]
        _tally(odds, kept.shape[1], chances[stop - first])
        future[p, 0, 0] = _remainder(_pick(odds, kept.shape[1], future[p, 0, 0]), n_states)
    for t in range(stop - 1, first - 1, -1):
        _prepare(course, values, t, t == stop - 1, moves, seen)
        n_steady = _look_ahead(course, values, t, kept[t - first], moves, seen, ahead, side)
        # Where there are swerves, each hypothesis is a parent twice over.
        n_parents = n_steady * (2 if moves.shape[1] > n_states and course.elapsed[t] >= 0 else 1)
        fix, error = course.fix[t], errors[course.kind[max(course.fix[t], 0)]]
        for p in range(len(future)):
            message, state, least = future[p], future[p, 0, 0], spread(np.inf)
            for h in range(n_parents):
                fill(prior, 0.0, side)
                for j in range(n_states if h < n_steady else 1):
                    way, entered = (j, j) if h < n_steady else (n_states, h % n_states)
                    add_share(ahead[h - n_steady * (h >= n_steady), way], _equal(state, entered), prior, side)
                odds[h, _MISFIT], odds[h, 0] = spread(1e300), spread(0.0)
                if not is_zero(prior[0, 0]):
                    misfit, odds[h, 0] = combine(prior, message, joint, spare, side)
                    if fix >= 0:
                        misfit += fix_chances(prior, joint, seen, error[TAIL], error[DRIFTS], odds[h], side)
                    odds[h, 0] *= prior[0, 0]
                    odds[h, _MISFIT] = if_below(0.0, prior[0, 0], misfit, 1e300)
                least = if_below(odds[h, _MISFIT], least, odds[h, _MISFIT], least)
            for h in range(n_parents):
                odds[h, 0] *= floored_exp(least - odds[h, _MISFIT])
            _tally(odds, n_parents, chances[t - first])
            parent = _pick(odds, n_parents, made[t - first, p, STATE])
            for k in range(len(SPREADS)):
                spare[k, 0] = spread(0.0)
                for h in range(n_parents if fix >= 0 else 0):
                    spare[k, 0] += _equal(parent, h) * odds[h, 1 + k]
            chosen, earlier = _pick(spare, len(SPREADS), made[t - first, p, SPREAD]), _remainder(parent, n_states)
            chosen += if_below(parent, n_steady, 0.0, len(SPREADS))
            made[t - first, p, STATE], made[t - first, p, SPREAD] = state, chosen
            _step_back(course, values, t, moves, seen, earlier, chosen, message, step, side)


@kernel
def trace_forward(
    course: Course,
    values: Values,
    first: int,
    stop: int,
    choices: Floats,
    work: tuple[Floats, Floats],
    messages: Floats,
    points: Floats,
    noise: Floats,
    side: Side,
) -> None:
    """Carry points[path] from the node before `first` to the node before `stop`, where the messages are.

    choices[node + 1 - first, path] are given. The position replaces the first two normals of noise[path, node - first].
    """
    made, future, now, normal = as_lanes(choices), as_lanes(messages), as_lanes(points), as_lanes(noise)
    moves, steps, seen = as_lanes(work[0]), as_lanes(work[1]), vector()
    for p in range(len(future)):
        future[p, 0, 0] = made[stop - first, p, STATE]
        for t in range(stop - 1, first - 1, -1):
            _prepare(course, values, t, t == stop - 1, moves, seen)
            earlier, chosen, at = made[t - first, p, STATE], made[t + 1 - first, p, SPREAD], steps[t - first]
            _step_back(course, values, t, moves, seen, earlier, chosen, future[p], (at[0], at[1], at[2], at[3]), side)
        for t in range(first, stop):
            at = steps[t - first]
            step_forward(at[NOISE], at[JOINT], at[GAIN], at[MOVE], normal[p, t - first], now[p], side)
            normal[p, t - first, 0], normal[p, t - first, 1] = now[p, Z], now[p, Z + 1]


@part
def _prepare(course: Course, values: Values, t: int, afresh: bool, moves: Lanes, seen: Lanes) -> None:
    if afresh or course.elapsed[t] != course.elapsed[t + 1] or course.design_row[t] != course.design_row[t + 1]:
        set_moves(course, t, values, moves)
    if course.fix[t] >= 0:
        see(course.fixes, course.fix[t], as_lanes(values.errors)[course.kind[course.fix[t]]], seen)


@part
def _look_ahead(
    course: Course, values: Values, t: int, before: Lanes, moves: Lanes, seen: Lanes, ahead: Lanes, side: Side
) -> int:
    """The weight, mean and covariance factor at node t in each state, from each parent; and the parents' number."""
    n_states, merged, known = len(moves), matrix(), matrix()
    n_parents = n_states if course.fix[t - 1] >= 0 else len(before)
    for h in range(n_parents):
        gather(before, h, n_parents, merged, side)
        centred(merged, known, side)
        weight = if_below(merged[0, 0], _NEGLIGIBLE, 0.0, merged[0, 0]) if t else spread(1.0)
        for j in range(moves.shape[1]):
            move = moves[h % n_states, j]
            _set_prior(
                course, values, t, known, move, as_lanes(values.states)[j % n_states, VARIANCE], seen, ahead[h, j], side
            )
            ahead[h, j, 0, 0] = weight if course.elapsed[t] < 0 else weight * move[CHANCE]
    return n_parents


@part
def _set_prior(
    course: Course,
    values: Values,
    t: int,
    known: Lanes,
    move: Lanes,
    variance: Lanes,
    seen: Lanes,
    prior: Lanes,
    side: Side,
) -> None:
    if course.elapsed[t] < 0:
        set_opening(variance, as_lanes(values.drift)[0], seen, spread(1.0), prior, side)
    else:
        fill(prior, 0.0, side)
        add_moved(known, move, spread(1.0), prior, side)
        for axis in range(2 if course.fix[t] >= 0 else 0):
            prior[Z + axis, 0] -= course.fixes[course.fix[t], STEP + axis]
    factorise(prior, side)


@part
def _step_back(
    course: Course,
    values: Values,
    t: int,
    moves: Lanes,
    seen: Lanes,
    earlier: Lanes,
    chosen: Lanes,
    message: Lanes,
    step: tuple[Lanes, Lanes, Lanes, Lanes],
    side: Side,
) -> None:
    """Pass a message to the node before t, given the state there and the spread at t. Keep the parts in `step`."""
    move, origin, variance, size = vector(), matrix(), spread(0.0), spread(0.0)
    for column in range(N_MOVE_COLUMNS - 1):
        move[column] = spread(0.0)
    way = if_below(chosen, len(SPREADS), message[0, 0], len(moves))
    for i in range(len(moves)):
        variance += _equal(message[0, 0], i) * as_lanes(values.states)[i, VARIANCE]
        for j in range(moves.shape[1]):
            mask = _equal(earlier, i) * _equal(way, j)
            for column in range(N_MOVE_COLUMNS - 1):
                move[column] += mask * moves[i, j, column]
    if course.fix[t] >= 0:
        for k in range(len(SPREADS)):
            size += _equal(_remainder(chosen, len(SPREADS)), k) * SPREADS[k] ** 2
        add_fix(seen, size, as_lanes(values.errors)[course.kind[course.fix[t]], DRIFTS], message, side)
    fill(origin, 0.0, side)
    origin[0, 0] = spread(1.0)
    _set_prior(course, values, t, origin, move, variance, seen, step[NOISE], side)
    pass_back(step[NOISE], move, course.elapsed[t] >= 0, message, step[JOINT], step[GAIN], step[MOVE], side)
    message[0, 0] = earlier


@part
def _pick(odds: Lanes, count: int, uniform: Lanes) -> Lanes:
    """A row, with chances in proportion to the first column."""
    total, passed, row = spread(0.0), spread(0.0), spread(0.0)
    for k in range(count):
        total += odds[k, 0]
    for k in range(count - 1):
        passed += odds[k, 0]
        row += if_below(passed, uniform * total, 1.0, 0.0)
    return row


@part
def _tally(odds: Lanes, count: int, chances: Floats) -> None:
    total = spread(0.0)
    for h in range(count):
        total += odds[h, 0]
    for h in range(count):
        share = odds[h, 0] / total
        for each in range(WIDTH):
            chances[h % len(chances)] += lane(share, each)


@part
def _equal(lanes: Lanes, number: int) -> Lanes:
    return if_below((lanes - number) * (lanes - number), 0.25, 1.0, 0.0)


@part
def _remainder(lanes: Lanes, divisor: int) -> Lanes:
    """Of whole numbers below four times the divisor."""
    for _ in range(3):
        lanes = if_below(lanes, divisor, lanes, lanes - divisor)
    return lanes
