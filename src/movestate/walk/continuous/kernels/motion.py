"""How position, velocity, the drift of the error and the state change over one step.

A hypothesis is the lower triangle of a matrix: its weight times the expectation of a aᵀ, where a is 1 followed by
the position, the velocity and, if there is one, the drift. Moving and merging hypotheses are both linear in it.
`side` is a tuple as long as a, so that loops over it are unrolled.
"""

from typing import Any

import numpy as np

from movestate.kernels.compiling import part
from movestate.kernels.lanes import WIDTH, Lanes, as_lanes, floored_exp, if_below, lane, larger, matrix, spread
from movestate.walk.continuous.kernels.arrays import CARRIES, PERSISTENCE, SWERVES, VARIANCE, Course, Values

Side = tuple[int, ...]
Z, V, E = 1, 3, 5
"""Where position, velocity and drift begin in a."""
REACH, KEPT, ZZ, ZV, VV, DRIFT_KEPT, EE, CHANCE, N_MOVE_COLUMNS = range(9)
LEAST_WEIGHT = 1e-280
# Even a step of no time leaves each hypothesis some weight, and so a mean.
_LEAST_CHANCE = 1e-14
_FOREVER = 1e13


@part
def glide(variance: Any, persistence: Any, elapsed: Any) -> tuple[Any, Any, Any, Any, Any]:
    """Along one axis: how far a unit of velocity reaches, how much of it is kept, and the noise's covariance."""
    x = elapsed / persistence
    kept = floored_exp(-x)
    # exp(-x) less its first three terms. Taken directly, it would lose all its digits in a short step.
    series = 1 - x * (1 / 8) * (1 - x * (1 / 9) * (1 - x * (1 / 10) * (1 - x * (1 / 11) * (1 - x * (1 / 12)))))
    series = 1 - x * (1 / 4) * (1 - x * (1 / 5) * (1 - x * (1 / 6) * (1 - x * (1 / 7) * series)))
    rest = x * x * x * (-1 / 6) * series
    lost = if_below(x, 0.25, x - 0.5 * x * x - rest, 1 - kept)
    wander = if_below(x, 0.25, (0.5 * x * x + rest) * (x + lost) + 2 * rest, 2 * (x - lost) - lost * lost)
    scale = variance * persistence
    return persistence * lost, kept, scale * persistence * wander, scale * lost * lost, variance * lost * (2 - lost)


@part
def set_moves(course: Course, node: int, values: Values, moves: Lanes) -> None:
    """For each state and each way on from it, the step into a node. A switch falls at its middle.

    The ways are to each state and, in a model that has them, a swerve: a fresh velocity in the same state.
    At the start of a segment, the chances are those of the stationary distribution.
    """
    states, rates, drift = as_lanes(values.states), as_lanes(values.rates), as_lanes(values.drift)
    elapsed, n_states, halves = max(course.elapsed[node], 0.0), len(states), matrix()
    for i in range(n_states):
        half = glide(states[i, VARIANCE], states[i, PERSISTENCE], elapsed / 2)
        halves[i, REACH], halves[i, KEPT], halves[i, ZZ], halves[i, ZV], halves[i, VV] = half
    drift_kept = floored_exp(-elapsed / drift[1])
    for i in range(n_states):
        for way in range(moves.shape[1]):
            j = way if way < n_states else i
            reach, kept, move = halves[j, REACH], halves[j, KEPT], moves[i, way]
            carried, zv, vv = halves[i, KEPT], halves[i, ZV], halves[i, VV]
            if way != i:
                share = states[j, CARRIES] if way < n_states else spread(0.0)
                carried, zv, vv = share * carried, share * zv, share * vv + (1 - share) * states[j, VARIANCE]
            move[REACH], move[KEPT] = halves[i, REACH] + carried * reach, carried * kept
            move[ZZ] = halves[i, ZZ] + reach * (2 * zv + reach * vv) + halves[j, ZZ]
            move[ZV] = kept * (zv + reach * vv) + halves[j, ZV]
            move[VV] = kept * kept * vv + halves[j, VV]
            move[DRIFT_KEPT], move[EE] = drift_kept, drift[0] * (1 - drift_kept * drift_kept)
    moves[0, 0, CHANCE] = spread(1.0)
    if n_states > 1:
        _set_chances(course, course.design_row[node], rates, _FOREVER if course.elapsed[node] < 0 else elapsed, moves)
    for i in range(n_states if moves.shape[1] > n_states else 0):
        steady = floored_exp(-elapsed * states[i, SWERVES])
        moves[i, n_states, CHANCE] = moves[i, i, CHANCE] * (1 - steady)
        moves[i, i, CHANCE] *= steady


@part
def _set_chances(course: Course, row: int, rates: Lanes, elapsed: float, moves: Lanes) -> None:
    """The exponential of the generator times `elapsed`: a closed form for two states, or a series and squarings."""
    n_states, generator, fastest = len(rates), matrix(), 0.0
    for i in range(n_states):
        leaving = spread(0.0)
        for j in range(n_states):
            if j != i:
                linear = spread(0.0)
                for column in range(rates.shape[2]):
                    linear += rates[i, j, column] * course.design[row, column]
                generator[i, j] = floored_exp(if_below(linear, 20.0, linear, 20.0))
                leaving += generator[i, j]
        generator[i, i] = -leaving
    chances = matrix()
    if n_states == 2:
        total = generator[0, 1] + generator[1, 0]
        mixed = (1 - floored_exp(-elapsed * total)) / total
        for i in range(2):
            chances[i, 1 - i] = generator[i, 1 - i] * mixed
            chances[i, i] = 1 - chances[i, 1 - i]
    else:
        for i in range(n_states):
            for each in range(WIDTH):
                fastest = max(fastest, -lane(generator[i, i], each))
        n_squarings = 0
        while fastest * elapsed > 0.1:
            elapsed, n_squarings = elapsed / 2, n_squarings + 1
        for i in range(n_states):
            for j in range(n_states):
                chances[i, j] = spread(1.0 * (i == j))
        for order in range(7, 0, -1):
            _multiply(generator, chances, n_states, elapsed / order, 1.0)
        for _ in range(n_squarings):
            _multiply(chances, chances, n_states, 1.0, 0.0)
    for i in range(n_states):
        for j in range(n_states):
            moves[i, j, CHANCE] = larger(chances[i, j], spread(_LEAST_CHANCE))


@part
def _multiply(left: Lanes, chances: Lanes, n_states: int, factor: float, diagonal: float) -> None:
    """chances = diagonal I + factor left chances, with rows kept to a sum of exactly 1."""
    product = matrix()
    for i in range(n_states):
        others = spread(0.0)
        for j in range(n_states):
            total = spread(0.0)
            for k in range(n_states):
                total += left[i, k] * chances[k, j]
            product[i, j] = total * factor + diagonal * (i == j)
            others += product[i, j]
        product[i, i] += 1 - others
    for i in range(n_states):
        for j in range(n_states):
            chances[i, j] = product[i, j]


@part
def add_moved(source: Lanes, move: Lanes, share: Lanes, target: Lanes, side: Side) -> None:
    """Add a share of the source, after the move, to the target. It serves for `centred` moments too."""
    reach, kept, weight = move[REACH], move[KEPT], source[0, 0]
    target[0, 0] += share * weight
    for p in range(2):
        target[Z + p, 0] += share * (source[Z + p, 0] + reach * source[V + p, 0])
        target[V + p, 0] += share * kept * source[V + p, 0]
        for q in range(2):
            vv = source[V + max(p, q), V + min(p, q)]
            vz = source[V + p, Z + q] + reach * vv
            target[V + p, Z + q] += share * kept * vz
            if q <= p:
                target[Z + p, Z + q] += share * (source[Z + p, Z + q] + reach * (source[V + q, Z + p] + vz))
                target[V + p, V + q] += share * kept * kept * vv
        target[Z + p, Z + p] += share * weight * move[ZZ]
        target[V + p, Z + p] += share * weight * move[ZV]
        target[V + p, V + p] += share * weight * move[VV]
    for p in range(len(side) - E):
        lasting = share * move[DRIFT_KEPT]
        target[E + p, 0] += lasting * source[E + p, 0]
        for q in range(2):
            target[E + p, Z + q] += lasting * (source[E + p, Z + q] + reach * source[E + p, V + q])
            target[E + p, V + q] += lasting * kept * source[E + p, V + q]
            if q <= p:
                target[E + p, E + q] += lasting * move[DRIFT_KEPT] * source[E + p, E + q]
        target[E + p, E + p] += share * weight * move[EE]


@part
def successor(source: int, way: int, n_states: int, after_fix: bool) -> int:
    """Hypothesis s is state s with no switch or swerve since the last fix, and n_states + s is that state after one.

    This keeps "lay still throughout" apart from "went out and came back".
    """
    if way == n_states:
        return n_states + source % n_states
    return way if source == way or (after_fix and source == n_states + way) else n_states + way


@part
def centred(source: Lanes, target: Lanes, side: Side) -> None:
    """1, the mean in the rest of the first column, and the covariance in the rest of the triangle."""
    scale = 1 / larger(source[0, 0], spread(LEAST_WEIGHT))
    target[0, 0] = spread(1.0)
    for r in range(1, len(side)):
        target[r, 0] = source[r, 0] * scale
        for c in range(1, r + 1):
            target[r, c] = source[r, c] * scale - target[r, 0] * target[c, 0]


@part
def fill(target: Lanes, value: float, side: Side) -> None:
    for r in range(len(side)):
        for c in range(r + 1):
            target[r, c] = spread(value)


@part
def add_share(source: Lanes, share: Lanes, target: Lanes, side: Side) -> None:
    for r in range(len(side)):
        for c in range(r + 1):
            target[r, c] += share * source[r, c]


@part
def factorise(moments: Lanes, side: Side) -> None:
    """Replace the covariance by its Cholesky factor. What rounding has left without variance gets next to none."""
    for c in range(1, len(side)):
        variance = moments[c, c]
        least = 1e-12 * larger(variance, -variance) + 1e-60
        for k in range(1, c):
            variance -= moments[c, k] * moments[c, k]
        moments[c, c] = np.sqrt(larger(variance, least))
        scale = if_below(variance, least, 0.0, 1 / moments[c, c])
        for r in range(c + 1, len(side)):
            left = moments[r, c]
            for k in range(1, c):
                left -= moments[r, k] * moments[c, k]
            moments[r, c] = left * scale


@part
def gather(hypotheses: Lanes, h: int, stride: int, target: Lanes, side: Side) -> None:
    """Merge hypothesis h with every stride-th after it. After a fix, those of one state become one."""
    fill(target, 0.0, side)
    for each in range(h, len(hypotheses), stride):
        add_share(hypotheses[each], spread(1.0), target, side)
