"""A rough backward pass through the hypotheses' weights alone (Kim 1994).

Unlike drawn paths it is a smooth function of the parameters, so it shows how much they matter at each node.
"""

from movestate.common.arrays import Floats
from movestate.kernels.compiling import kernel
from movestate.kernels.lanes import as_lanes, spread
from movestate.walk.continuous.kernels.arrays import Course, Values
from movestate.walk.continuous.kernels.motion import CHANCE, LEAST_WEIGHT, set_moves, successor


@kernel
def smooth_back(
    course: Course,
    values: Values,
    first: int,
    stop: int,
    history: Floats,
    work: Floats,
    weights: Floats,
    chances: Floats,
) -> None:
    """Add to chances[node - first, state]. weights[0] passes from node `stop` to `first`; the rest is working space."""
    kept, moves, found, held = as_lanes(history), as_lanes(work), as_lanes(chances), as_lanes(weights)
    n_states, later, expected, now = len(moves), held[0], held[1], held[2]
    for t in range(stop - 1, first - 1, -1):
        filtered, after_fix = kept[t + 1 - first], course.fix[t] >= 0
        closes = t + 1 == len(course.fix) or course.elapsed[t + 1] < 0
        if not closes:
            set_moves(course, t + 1, values, moves)
        for h in range(len(now)):
            expected[h], now[h] = spread(LEAST_WEIGHT), spread(1.0 * closes)
        for h in range(len(now)):
            for j in range(moves.shape[1]):
                expected[successor(h, j, n_states, after_fix)] += filtered[h, 0, 0] * moves[h % n_states, j, CHANCE]
        for h in range(0 if closes else len(now)):
            for j in range(moves.shape[1]):
                g = successor(h, j, n_states, after_fix)
                now[h] += moves[h % n_states, j, CHANCE] * later[g] / expected[g]
        for h in range(len(now)):
            later[h] = now[h] * filtered[h, 0, 0]
            found[t - first, h % n_states] += later[h]
