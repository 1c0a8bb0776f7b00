"""The forward pass: a Kalman filter for each hypothesis, merged by their moments wherever they meet."""

from typing import Any

import numpy as np

from movestate.common.arrays import Floats
from movestate.kernels.compiling import kernel, part
from movestate.kernels.lanes import Lanes, as_lanes, floored_exp, if_below, lane, larger, matrix, spread, vector
from movestate.walk.continuous.kernels import arrays
from movestate.walk.continuous.kernels.arrays import LOG_HIT, LOG_MISS, SPREADS, STRAY, Course, Values
from movestate.walk.continuous.kernels.motion import (
    CHANCE,
    LEAST_WEIGHT,
    E,
    Side,
    V,
    Z,
    add_moved,
    add_share,
    centred,
    fill,
    gather,
    set_moves,
    successor,
)

WEIGHT, MISFIT, DOUBT, ERROR, N_FORECAST_COLUMNS = 0, 1, 3, 6, 9
"""A forecast's columns: a hypothesis's weight, the fix less its mean, and the covariances (xx, xy, yy) of that mean
and of the fix's error."""
X, Y, XX, XY, YY, STRETCH, N_SEEN = range(7)
"""What `see` gives."""
# A segment's first position is this many times as uncertain, in variance, as the fix there.
_VAGUE = 1e7


@kernel
def run_filter(
    course: Course,
    values: Values,
    first: int,
    stop: int,
    history: Floats,
    work: tuple[Floats, Floats, Floats],
    terms: Floats,
    forecasts: Floats,
    side: Side,
) -> None:
    """Carry the hypotheses in history[0], which are those of the node before `first`, up to the node before `stop`.

    Those of node t are left in history[(t + 1 - first) % len(history)]. Log-likelihoods, but for constants, are added
    to `terms`, each of which covers an equal run of the nodes. `forecasts` is filled from the first lane, unless empty.
    """
    states, errors = as_lanes(values.states), as_lanes(values.errors)
    drift, kept, sums = as_lanes(values.drift), as_lanes(history), as_lanes(terms)
    moves, updated, misfits = as_lanes(work[0]), as_lanes(work[1]), as_lanes(work[2])
    n_states, n_hypotheses, seen, merged = len(states), kept.shape[1], vector(), matrix()
    run, product, slot, term = -((first - stop) // len(sums)), spread(1.0), 0, 0
    for t in range(first, stop):
        before, slot = kept[slot], slot + 1 if slot + 1 < len(kept) else 0
        now, fix, opens = kept[slot], course.fix[t], course.elapsed[t] < 0
        # Logarithms are dear, so one serves several nodes.
        if t == first + (term + 1) * run or not 1e-30 < lane(product, 0) < 1e30:
            sums[term] += np.log(product)
            product, term = spread(1.0), (t - first) // run
        if t == first or course.elapsed[t] != course.elapsed[t - 1] or course.design_row[t] != course.design_row[t - 1]:
            set_moves(course, t, values, moves)
        if fix >= 0:
            see(course.fixes, fix, errors[course.kind[fix]], seen)
        for h in range(n_hypotheses):
            fill(now[h], 0.0, side)
        if opens:
            for h in range(n_hypotheses):
                weight = moves[0, h % n_states, CHANCE] * (n_states / n_hypotheses)
                set_opening(states[h % n_states, arrays.VARIANCE], drift[0], seen, weight, now[h], side)
        else:
            after_fix = course.fix[t - 1] >= 0
            for h in range(n_states if after_fix else n_hypotheses):
                gather(before, h, n_states if after_fix else n_hypotheses, merged, side)
                for j in range(moves.shape[1]):
                    move = moves[h % n_states, j]
                    add_moved(merged, move, move[CHANCE], now[successor(h, j, n_states, after_fix)], side)
        hits, misses = course.attempts[t, 0], course.attempts[t, 1]
        if fix < 0 and misses == 0:
            continue

        # Each hypothesis is weighed by exp(-misfit), with the least misfit set aside so that one at least survives.
        least = spread(np.inf)
        for h in range(n_hypotheses):
            misfits[h] = -hits * states[h % n_states, LOG_HIT] - misses * states[h % n_states, LOG_MISS]
            if fix >= 0:
                error = errors[course.kind[fix]]
                misfits[h] += _update(now[h], course.fixes, fix, seen, error, updated[h], forecasts, h, side)
            else:
                fill(updated[h], 0.0, side)
                add_share(now[h], spread(1.0), updated[h], side)
            least = if_below(misfits[h], least, misfits[h], least)
        total = spread(0.0)
        for h in range(n_hypotheses):
            misfits[h] = floored_exp(least - misfits[h]) if n_hypotheses > 1 else spread(1.0)
            total += misfits[h] * updated[h, 0, 0]
        scale = 1 / total
        for h in range(n_hypotheses):
            fill(now[h], 0.0, side)
            add_share(updated[h], misfits[h] * scale, now[h], side)
        if not opens:
            sums[term] -= least
            product *= total * seen[STRETCH] if fix >= 0 else total
    sums[term] += np.log(product)


@part
def see(fixes: Floats, fix: int, error: Lanes, seen: Lanes) -> None:
    """Where the fix would lie without its carry-over, that point's covariance, and how much areas were stretched."""
    cos, sin = fixes[fix, arrays.AXIS], fixes[fix, arrays.AXIS + 1]
    along = 1 / (1 - error[arrays.CARRY_OVER])
    across = 1 / (1 - error[arrays.CARRY_OVER] * fixes[fix, arrays.ROUNDNESS])
    ahead, aside = (along - 1) * fixes[fix, arrays.JUMP], (across - 1) * fixes[fix, arrays.JUMP + 1]
    seen[X] = fixes[fix, arrays.OFFSET] + ahead * cos - aside * sin
    seen[Y] = fixes[fix, arrays.OFFSET + 1] + ahead * sin + aside * cos
    major, minor = variances(fixes, fix, error)
    major, minor = major * along * along, minor * across * across
    seen[XX], seen[YY] = major * (cos * cos) + minor * (sin * sin), major * (sin * sin) + minor * (cos * cos)
    seen[XY], seen[STRETCH] = (major - minor) * (cos * sin), along * across


@part
def variances(fixes: Floats, fix: Any, error: Lanes) -> tuple[Lanes, Lanes]:
    """Along and across the error's major axis. Outside kernels, it serves for many fixes at once."""
    major = error[arrays.FACTORS] * floored_exp(error[arrays.POWER] * fixes[fix, arrays.LOG_LENGTHS])
    minor = error[arrays.FACTORS + 1] * floored_exp(error[arrays.POWER] * fixes[fix, arrays.LOG_LENGTHS + 1])
    return major * major + error[arrays.FLOOR], minor * minor + error[arrays.FLOOR]


@part
def set_opening(variance: Lanes, drift: Lanes, seen: Lanes, weight: Lanes, target: Lanes, side: Side) -> None:
    """What is known at the start of a segment, but for its fix."""
    fill(target, 0.0, side)
    target[0, 0] = weight
    for p in range(2):
        target[Z + p, Z + p] = weight * _VAGUE * (seen[XX] + seen[YY] + drift)
        target[V + p, V + p] = weight * variance
    for p in range(len(side) - E):
        target[E + p, E + p] = weight * drift


@part
def _update(
    prior: Lanes,
    fixes: Floats,
    fix: int,
    seen: Lanes,
    error: Lanes,
    posterior: Lanes,
    forecasts: Floats,
    h: int,
    side: Side,
) -> Lanes:
    """Take in a fix, and move the origin to the guide there. The weight is still to be multiplied by exp(-result).

    The parts of the error's mixture differ only in a 2 by 2 matrix, so they are merged before the rest is touched.
    """
    known, with_x, with_y = matrix(), vector(), vector()
    centred(prior, known, side)
    known[Z, 0] -= fixes[fix, arrays.STEP]
    known[Z + 1, 0] -= fixes[fix, arrays.STEP + 1]
    for r in range(1, len(side)):
        with_x[r], with_y[r] = known[r, Z], known[max(r, Z + 1), min(r, Z + 1)]
        if len(side) > E:
            with_x[r] += error[arrays.DRIFTS] * known[max(r, E), min(r, E)]
            with_y[r] += error[arrays.DRIFTS] * known[E + 1, r]
    x, y, xx, xy, yy = seen[X] - known[Z, 0], seen[Y] - known[Z + 1, 0], with_x[Z], with_y[Z], with_y[Z + 1]
    if len(side) > E:
        drifts = error[arrays.DRIFTS]
        x, y = x - drifts * known[E, 0], y - drifts * known[E + 1, 0]
        xx, xy, yy = xx + drifts * with_x[E], xy + drifts * with_y[E], yy + drifts * with_y[E + 1]
    if len(forecasts):
        for column, value in enumerate((prior[0, 0], x, y, xx, xy, yy, seen[XX], seen[XY], seen[YY])):
            forecasts[fix, h, column] = lane(value, 0)

    total = pull_x = pull_y = cut_xx = cut_xy = cut_yy = misfit = chances = spread(0.0)
    tail = error[arrays.TAIL]
    for k in range(len(SPREADS) - 1, -1, -1):
        weight, misfit, (part_x, part_y), (a, b, c) = weigh_spread(k, tail, seen, (x, y), (xx, xy, yy), misfit)
        total, chances = total + weight, chances + spread_odds(k, tail)
        pull_x, pull_y = pull_x + weight * part_x, pull_y + weight * part_y
        cut_xx += weight * (a - part_x * part_x)
        cut_xy += weight * (b - part_x * part_y)
        cut_yy += weight * (c - part_y * part_y)
    scale = 1 / total
    pull_x, pull_y = pull_x * scale, pull_y * scale
    cut_xx, cut_yy = cut_xx * scale + pull_x * pull_x, cut_yy * scale + pull_y * pull_y
    cut_xy = cut_xy * scale + pull_x * pull_y

    weight = posterior[0, 0] = larger(prior[0, 0], spread(LEAST_WEIGHT)) * total / chances
    for r in range(1, len(side)):
        known[r, 0] += with_x[r] * pull_x + with_y[r] * pull_y
        posterior[r, 0] = weight * known[r, 0]
        left, right = with_x[r] * cut_xx + with_y[r] * cut_xy, with_x[r] * cut_xy + with_y[r] * cut_yy
        for q in range(1, r + 1):
            covariance = known[r, q] - left * with_x[q] - right * with_y[q]
            posterior[r, q] = weight * (covariance + known[r, 0] * known[q, 0])
    return misfit


@part
def spread_odds(k: int, tail: Any) -> Any:
    """Against the narrowest. With a tail of 0, errors are normal."""
    odds = 1 + 0 * tail
    for _ in range(k):
        odds = odds * tail
    return odds + if_below(0.0, tail, STRAY * (k == len(SPREADS) - 1), 0.0)


@part
def weigh_spread(
    k: int, tail: Lanes, seen: Lanes, surprise: tuple[Lanes, Lanes], doubt: tuple[Lanes, Lanes, Lanes], misfit: Lanes
) -> tuple[Lanes, Lanes, tuple[Lanes, Lanes], tuple[Lanes, Lanes, Lanes]]:
    """One part of the error's mixture: its weight, the misfit, and its precision times the surprise and alone.

    The widest comes first and sets the misfit, so that not every weight can vanish.
    """
    chance, (x, y) = spread_odds(k, tail), surprise
    size = if_below(0.0, tail, spread(SPREADS[k] ** 2), 1.0)
    xx, xy, yy = doubt[0] + size * seen[XX], doubt[1] + size * seen[XY], doubt[2] + size * seen[YY]
    inverse = 1 / larger(xx * yy - xy * xy, 1e-15 * xx * yy + LEAST_WEIGHT)
    a, b, c = yy * inverse, -xy * inverse, xx * inverse
    pull = a * x + b * y, b * x + c * y
    distance, weight = 0.5 * (pull[0] * x + pull[1] * y), chance * np.sqrt(inverse)
    if k == len(SPREADS) - 1:
        return weight, distance, pull, (a, b, c)
    return weight * floored_exp(misfit - distance), misfit, pull, (a, b, c)
