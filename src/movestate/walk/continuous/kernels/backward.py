"""The backward passes. Both ask which hypothesis a point at the next node came from, and where it then was.

`draw_back` asks it of random points (Godsill, Doucet and West 2004). `smooth_back` asks it of a few points that stand
for each hypothesis's normal distribution (Barber 2006), so that its answer is a smooth function of the parameters.
"""

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.kernels.compiling import kernel, part
from movestate.walk.continuous.kernels.arrays import STEP, Course, Values
from movestate.walk.continuous.kernels.lanes import (
    WIDTH,
    Lanes,
    as_lanes,
    if_below,
    is_zero,
    lane,
    larger,
    matrix,
    spread,
    vector,
)
from movestate.walk.continuous.kernels.motion import (
    CHANCE,
    DRIFT_KEPT,
    KEPT,
    LEAST_WEIGHT,
    REACH,
    E,
    Side,
    V,
    Z,
    add_moved,
    centred,
    fill,
    set_moves,
    successor,
)

AHEAD, GAIN, BEHIND, N_LINK_PARTS = range(4)
"""A link joins a hypothesis to a state at the next node. Its parts are the prior weight, mean and covariance factor
there; the gain on the whitened surprise; and the mean here with the covariance that the surprise leaves."""
Work = tuple[Floats, Floats, Floats, Floats]
"""Moves [states, states, columns], links [hypotheses, states, parts, side, side], their shares [hypotheses], and their
surprises [hypotheses, side]."""


@kernel
def smooth_back(
    course: Course,
    values: Values,
    first: int,
    stop: int,
    history: Floats,
    work: Work,
    smoothed: Floats,
    chances: Floats,
    side: Side,
) -> None:
    """Fill chances[node - first, state]. smoothed[0] holds the hypotheses of node `stop` given all fixes, and then
    those of node `first`; smoothed[1] is working space."""
    kept, found, later, now = as_lanes(history), as_lanes(chances), as_lanes(smoothed)[0], as_lanes(smoothed)[1]
    links, shares, surprises = as_lanes(work[1]), as_lanes(work[2]), as_lanes(work[3])
    n_hypotheses, n_states, n_axes = links.shape[0], links.shape[1], len(side) - 1
    target, point, origin = matrix(), vector(), vector()
    for t in range(stop - 1, first - 1, -1):
        closes = _link(course, values, t, kept[t + 1 - first], work, side)
        for h in range(n_hypotheses):
            fill(now[h], 0.0, side)
        for g in range(0 if closes else n_hypotheses):
            centred(later[g], target, side)
            _factorise(target, side)
            for k in range(2 * n_axes):
                for r in range(1, len(side)):
                    point[r] = target[r, 0]
                    if r > k // 2:
                        point[r] += target[r, 1 + k // 2] * (np.sqrt(n_axes) * (1 - 2 * (k % 2)))
                for h in range(n_hypotheses):
                    shares[h] = spread(1.0 * (successor(h, g % n_states, n_states, course.fix[t] >= 0) == g))
                _share_out(links, g % n_states, point, shares, surprises, side)
                for h in range(n_hypotheses):
                    if not is_zero(shares[h]):
                        link, share = links[h, g % n_states], shares[h] * later[g, 0, 0] * (0.5 / n_axes)
                        _trace(link, surprises[h], origin, side)
                        now[h, 0, 0] += share
                        for r in range(1, len(side)):
                            now[h, r, 0] += share * origin[r]
                            for c in range(1, r + 1):
                                now[h, r, c] += share * (origin[r] * origin[c] + link[BEHIND, r, c])
        for h in range(n_hypotheses):
            for r in range(len(side)):
                for c in range(r + 1):
                    later[h, r, c] = kept[t + 1 - first, h, r, c] if closes else now[h, r, c]
            found[t - first, h % n_states] += later[h, 0, 0]


@kernel
def draw_back(
    course: Course,
    values: Values,
    first: int,
    stop: int,
    history: Floats,
    work: Work,
    paths: Floats,
    noise: Floats,
    drawn: tuple[Floats, Integers],
    side: Side,
) -> None:
    """Fill positions[node - first, path, lane, axis] and states[node - first, path, lane].

    paths[path] holds the hypothesis and the point at node `stop`, and then those at node `first`.
    noise[node - first, path] holds a uniform number, and then standard normal ones.
    """
    kept, later, random, (positions, states) = as_lanes(history), as_lanes(paths), as_lanes(noise), drawn
    links, shares, surprises = as_lanes(work[1]), as_lanes(work[2]), as_lanes(work[3])
    n_hypotheses, n_states = links.shape[0], links.shape[1]
    point, origin = vector(), vector()
    for t in range(stop - 1, first - 1, -1):
        closes = _link(course, values, t, kept[t + 1 - first], work, side)
        for h in range(n_hypotheses):
            for j in range(n_states):
                _factorise(links[h, j, BEHIND], side)
        for p in range(len(later)):
            for r in range(len(side)):
                point[r] = later[p, r]
            for j in range(1 if closes else n_states):
                here = spread(0.0)
                for h in range(n_hypotheses):
                    apart = point[0] - successor(h, j, n_states, course.fix[t] >= 0)
                    shares[h] = kept[t + 1 - first, h, 0, 0] if closes else if_below(apart * apart, 0.5, 1.0, 0.0)
                    here += shares[h]
                if is_zero(here):
                    continue
                if not closes:
                    _share_out(links, j, point, shares, surprises, side)
                # The last hypothesis whose share begins below the uniform number is the one.
                passed = spread(0.0)
                for h in range(n_hypotheses):
                    chosen = if_below(random[t - first, p, 0], passed, 0.0, shares[h])
                    passed += shares[h]
                    chosen = if_below(passed + 1e-9, random[t - first, p, 0], 0.0, chosen)
                    if is_zero(chosen):
                        continue
                    _trace(links[h, j], surprises[h], origin, side)
                    later[p, 0] = if_below(0.0, chosen, h, later[p, 0])
                    for r in range(1, len(side)):
                        for c in range(1, r + 1):
                            origin[r] += links[h, j, BEHIND, r, c] * random[t - first, p, c]
                        later[p, r] = if_below(0.0, chosen, origin[r], later[p, r])
            for each in range(WIDTH):
                h = int(lane(later[p, 0], each))
                states[t - first, p, each] = h - n_states * (h >= n_states)
                for axis in range(2):
                    positions[t - first, p, each, axis] = lane(later[p, Z + axis], each)


@part
def _link(course: Course, values: Values, t: int, filtered: Lanes, work: Work, side: Side) -> bool:
    """Set the links from node t to the next, and say whether t closes its segment, so that they have no gain."""
    moves, links, known = as_lanes(work[0]), as_lanes(work[1]), matrix()
    closes = t + 1 == len(course.elapsed) or course.elapsed[t + 1] < 0
    if not closes:
        set_moves(course, t + 1, as_lanes(values.states), as_lanes(values.rates), as_lanes(values.drift), moves)
    for h in range(len(links)):
        centred(filtered[h], known, side)
        for j in range(len(moves)):
            move, ahead, gain = moves[h % len(moves), j], links[h, j, AHEAD], links[h, j, GAIN]
            fill(ahead, 0.0, side)
            if not closes:
                add_moved(known, move, spread(1.0), ahead, side)
                _factorise(ahead, side)
                ahead[0, 0] = larger(filtered[h, 0, 0] * move[CHANCE], spread(LEAST_WEIGHT))
                for axis in range(2 if course.fix[t + 1] >= 0 else 0):
                    ahead[Z + axis, 0] -= course.fixes[course.fix[t + 1], STEP + axis]
            for r in range(1, len(side)):
                ahead[r, r] = spread(0.0) if closes else 1 / ahead[r, r]
                ahead[0, 0] *= ahead[r, r]
                for c in range(1, len(side)):
                    shared = known[max(r, c), min(r, c)]
                    if r < V:
                        shared += move[REACH] * known[max(r + 2, c), min(r + 2, c)]
                    else:
                        shared *= move[KEPT if r < E else DRIFT_KEPT]
                    for k in range(1, r):
                        shared -= ahead[r, k] * gain[k, c]
                    gain[r, c] = shared * ahead[r, r]
            for r in range(1, len(side)):
                links[h, j, BEHIND, r, 0] = known[r, 0]
                for c in range(1, r + 1):
                    left = known[r, c]
                    for k in range(1, len(side)):
                        left -= gain[k, r] * gain[k, c]
                    links[h, j, BEHIND, r, c] = left
    return bool(closes)


@part
def _share_out(links: Lanes, state: int, point: Lanes, shares: Lanes, surprises: Lanes, side: Side) -> None:
    """Turn shares of 1 or 0, for whether a hypothesis can lead to the point, into the chances that it did."""
    least, total = spread(np.inf), spread(0.0)
    for h in range(len(links)):
        if not is_zero(shares[h]):
            ahead, distance = links[h, state, AHEAD], spread(0.0)
            for r in range(1, len(side)):
                left = point[r] - ahead[r, 0]
                for c in range(1, r):
                    left -= ahead[r, c] * surprises[h, c]
                surprises[h, r] = left * ahead[r, r]
                distance += surprises[h, r] * surprises[h, r]
            surprises[h, 0] = if_below(0.0, shares[h], 0.5 * distance, 1e300)
            least = if_below(surprises[h, 0], least, surprises[h, 0], least)
    for h in range(len(links)):
        if not is_zero(shares[h]):
            shares[h] *= links[h, state, AHEAD, 0, 0] * np.exp(least - surprises[h, 0])
            total += shares[h]
    scale = 1 / larger(total, spread(1e-305))
    for h in range(len(links)):
        shares[h] *= scale


@part
def _trace(link: Lanes, surprise: Lanes, origin: Lanes, side: Side) -> None:
    """The mean of where a point was, one node before."""
    for r in range(1, len(side)):
        mean = link[BEHIND, r, 0]
        for k in range(1, len(side)):
            mean += link[GAIN, k, r] * surprise[k]
        origin[r] = mean


@part
def _factorise(moments: Lanes, side: Side) -> None:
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
