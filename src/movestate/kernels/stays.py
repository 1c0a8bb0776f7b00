"""Recursions for a semi-Markov chain, whose inner states are a state and its age: the rows spent in it so far.

The rows of a stay after its first have chances p(k), with p(k+1) / p(k) = (a + b k) / (k + 1), as for the Poisson and
the negative binomial. The hazard at the last of the R ages holds for all later ones too.
"""

from typing import NamedTuple

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.kernels.compiling import kernel, part
from movestate.kernels.paths import choose
from movestate.kernels.products import TILE

_LEAST_HAZARD = 1e-60
# Arithmetic on numbers that are nearly 0 is very slow.
_NEGLIGIBLE = 1e-200


class Stays(NamedTuple):
    laws: Floats
    """[U, N, 3]: a, b, and the log of one over the last hazard."""
    exits: Floats
    """[U, N, N]: where a stay that ends leads."""
    law_of_row: Integers
    initial: Floats
    """[F, N]. Within a state, ages begin as they are in the long run."""
    initial_of_row: Integers
    """-1 but on the first row of a segment."""
    n_ages: int


class Smoothing(NamedTuple):
    log_likelihood: float
    forecasts: Floats
    """[T, N]"""
    priors: Floats
    """[T, N]: each state's weight given all other rows."""
    law_slopes: Floats
    exit_slopes: Floats
    initial_slopes: Floats
    rows_at_last_age: float


@kernel
def smooth_stays(stays: Stays, density: Floats, uniforms: Floats, path: Integers) -> Smoothing:
    """The forward-backward pass or, given uniforms, a draw of the `path`, for scaled densities [N, T].

    Only each tile's first row is kept on the way forward, and the tile is made again on the way back.
    """
    (n, n_rows), last = density.shape, stays.n_ages - 1
    forecasts, factors, priors = np.empty((n_rows, n)), np.empty((n_rows, n)), np.empty((n_rows, n))
    tile, kept = np.zeros((TILE + 1, n, last + 1)), np.zeros((n_rows // TILE + 1, n, last + 1))
    law_slopes, exit_slopes = np.zeros(stays.laws.shape), np.zeros(stays.exits.shape)
    initial_slopes, slopes = np.zeros(stays.initial.shape), np.zeros((n, last + 1))
    hazards, future, entering = np.empty((3, n, last + 1)), np.ones((n, last + 1)), np.empty(n)
    log_likelihood, oldest, law, cell = 0.0, 0.0, -1, -1
    for start in range(0, n_rows, TILE):
        _copy(tile[TILE], kept[start // TILE])
        log_likelihood += _fill_tile(stays, density, start, kept[start // TILE], tile, forecasts, factors)
    for start in range((n_rows - 1) // TILE * TILE, -1, -TILE):
        _fill_tile(stays, density, start, kept[start // TILE], tile, forecasts, factors)
        for t in range(min(start + TILE, n_rows) - 1, start - 1, -1):
            now, before, opening = tile[t - start + 1], tile[t - start], stays.initial_of_row[t]
            if stays.law_of_row[t] != law:
                _pass_on_slopes(stays.laws[law], hazards, slopes, law_slopes[law], law >= 0)
                law = stays.law_of_row[t]
                _fill_hazards(stays.laws[law], hazards)
            if len(uniforms):
                cell = _draw_cell(now, factors[t], uniforms[t, 1]) if cell < 0 else cell
                path[t] = cell // (last + 1)
                earlier = _draw_earlier(before, factors[t - 1], hazards, stays.exits[law], cell, uniforms[t, 0])
                cell = earlier if opening < 0 else -1
                continue
            for i in range(n):
                prior = 0.0
                for k in range(last + 1):
                    prior += now[i, k] * future[i, k]
                priors[t, i], entering[i] = prior, factors[t, i] * future[i, 0]
                oldest += now[i, last] * future[i, last] * factors[t, i]
            if opening >= 0:
                _close_segment(stays.initial[opening], hazards, factors[t], future, slopes, initial_slopes[opening])
                continue
            for i in range(n):
                onward, leaving = 0.0, 0.0
                for j in range(n):
                    onward += stays.exits[law, i, j] * entering[j]
                factor, earlier_factor, at_last = factors[t, i], factors[t - 1, i], future[i, last]
                for k in range(last):
                    staying, weight = factor * future[i, k + 1], earlier_factor * before[i, k]
                    slopes[i, k] += weight * (onward - staying)
                    leaving += weight * hazards[0, i, k]
                    future[i, k] = hazards[0, i, k] * onward + hazards[1, i, k] * staying
                weight = earlier_factor * before[i, last]
                slopes[i, last] += weight * (onward - factor * at_last)
                future[i, last] = hazards[0, i, last] * onward + hazards[1, i, last] * factor * at_last
                for j in range(n):
                    exit_slopes[law, i, j] += (leaving + weight * hazards[0, i, last]) * entering[j]
    _pass_on_slopes(stays.laws[law], hazards, slopes, law_slopes[law], True)
    return Smoothing(log_likelihood, forecasts, priors, law_slopes, exit_slopes, initial_slopes, oldest)


@kernel
def viterbi_stays(stays: Stays, log_density: Floats) -> Integers:
    """The most probable path [T], with states from 0."""
    (n, n_rows), last = log_density.shape, stays.n_ages - 1
    hazards, best, leaving = np.empty((3, n, last + 1)), np.empty((n, last + 1)), np.empty(n)
    logs, began, law = np.empty((3, n, last + 1)), np.zeros((n, last + 1), np.int64), -1
    # For a stay that begins on each row: the state before it, and the row on which that one began.
    origins, ends = np.zeros((n_rows, n, 2), np.int64), np.zeros(n, np.int64)
    path = np.empty(n_rows, np.int8)
    for t in range(n_rows):
        if stays.law_of_row[t] != law:
            law = stays.law_of_row[t]
            _fill_hazards(stays.laws[law], hazards)
            logs = np.log(hazards)
        opening = stays.initial_of_row[t]
        for i in range(n):
            if opening >= 0:
                _fill_ages(hazards, i, best[i])
                for k in range(last + 1):
                    best[i, k], began[i, k] = np.log(best[i, k] * stays.initial[opening, i]), t
                continue
            leaving[i] = -np.inf
            for k in range(last, -1, -1):
                if best[i, k] + logs[0, i, k] > leaving[i]:
                    leaving[i], ends[i] = best[i, k] + logs[0, i, k], began[i, k]
                older = min(k + 1, last)
                if k != last - 1 or best[i, k] + logs[1, i, k] > best[i, last]:
                    best[i, older], began[i, older] = best[i, k] + logs[1, i, k], began[i, k]
        for j in range(n if opening < 0 else 0):
            best[j, 0], began[j, 0] = -np.inf, t
            for i in range(n):
                arriving = leaving[i] + np.log(stays.exits[law, i, j])
                if arriving > best[j, 0]:
                    best[j, 0], origins[t, j, 0], origins[t, j, 1] = arriving, i, ends[i]
        for i in range(n):
            for k in range(last + 1):
                best[i, k] += log_density[i, t]
        if t + 1 == n_rows or stays.initial_of_row[t + 1] >= 0:
            state, age = divmod(int(np.argmax(best)), last + 1)
            first, row = began[state, age], t
            while True:
                path[row] = state
                if stays.initial_of_row[row] >= 0:
                    break
                if row == first:
                    state, first = origins[row, state, 0], origins[row, state, 1]
                row -= 1
    return path


@part
def _fill_tile(
    stays: Stays, density: Floats, start: int, before: Floats, tile: Floats, forecasts: Floats, factors: Floats
) -> float:
    """The inner states' forecasts from the row before `start` on. `factors` turn them into filtered probabilities."""
    n, last, law, log_likelihood = len(density), stays.n_ages - 1, -1, 0.0
    hazards, leaving = np.empty((3, n, last + 1)), np.empty(n)
    _copy(before, tile[0])
    for t in range(start, min(start + TILE, density.shape[1])):
        if stays.law_of_row[t] != law:
            law = stays.law_of_row[t]
            _fill_hazards(stays.laws[law], hazards)
        old, new, opening = tile[t - start], tile[t - start + 1], stays.initial_of_row[t]
        for i in range(n):
            if opening >= 0:
                _fill_ages(hazards, i, new[i])
                forecasts[t, i] = stays.initial[opening, i]
                for k in range(last + 1):
                    new[i, k] *= forecasts[t, i]
                continue
            factor, left, stayed = factors[t - 1, i], 0.0, 0.0
            for k in range(last):
                weight = old[i, k] * factor
                weight = weight if weight > _NEGLIGIBLE else 0.0
                left += weight * hazards[0, i, k]
                stayed += weight * hazards[1, i, k]
                new[i, k + 1] = weight * hazards[1, i, k]
            weight = old[i, last] * factor
            new[i, last] += weight * hazards[1, i, last]
            leaving[i], forecasts[t, i] = left + weight * hazards[0, i, last], stayed + weight * hazards[1, i, last]
        total = 0.0
        for j in range(n):
            if opening < 0:
                new[j, 0] = 0.0
                for i in range(n):
                    new[j, 0] += leaving[i] * stays.exits[law, i, j]
                forecasts[t, j] += new[j, 0]
            total += forecasts[t, j] * density[j, t]
        for j in range(n):
            factors[t, j] = density[j, t] / total
        log_likelihood += np.log(total)
    return log_likelihood


@part
def _fill_hazards(laws: Floats, hazards: Floats) -> None:
    """[3, N, R]: the chances of leaving and of staying at each age, and one over the former."""
    last = hazards.shape[2] - 1
    for i in range(len(laws)):
        hazards[2, i, last], hazards[1, i, last] = np.exp(laws[i, 2]), np.expm1(laws[i, 2])
        for k in range(last):
            hazards[1, i, k] = (laws[i, 0] + laws[i, 1] * k) / (k + 1)
        for k in range(last - 1, -1, -1):
            hazards[1, i, k] = min(hazards[1, i, k] * hazards[2, i, k + 1], 1 / _LEAST_HAZARD)
            hazards[2, i, k] = 1 + hazards[1, i, k]
        for k in range(last + 1):
            hazards[0, i, k] = 1 / hazards[2, i, k]
            hazards[1, i, k] *= hazards[0, i, k]


@part
def _pass_on_slopes(laws: Floats, hazards: Floats, slopes: Floats, law_slopes: Floats, any_yet: bool) -> None:
    """Turn derivatives by the hazards into those by the laws, and clear them."""
    last = hazards.shape[2] - 1
    for i in range(len(laws) if any_yet else 0):
        by_inverse, by_a, by_b = 0.0, 0.0, 0.0
        for k in range(last):
            by_inverse -= slopes[i, k] * hazards[0, i, k] ** 2
            by_inverse *= (hazards[2, i, k] < 1 / _LEAST_HAZARD) / (k + 1)
            by_a += by_inverse * hazards[2, i, k + 1]
            by_b += by_inverse * hazards[2, i, k + 1] * k
            by_inverse *= laws[i, 0] + laws[i, 1] * k
            slopes[i, k] = 0.0
        law_slopes[i, 0] += by_a
        law_slopes[i, 1] += by_b
        law_slopes[i, 2] += by_inverse * hazards[2, i, last] - slopes[i, last] * hazards[0, i, last]
        slopes[i, last] = 0.0


@part
def _fill_ages(hazards: Floats, state: int, shares: Floats) -> None:
    """The long-run share of each age in a state."""
    surviving, total, last = 1.0, 0.0, len(shares) - 1
    for k in range(last + 1):
        shares[k] = surviving * (hazards[2, state, k] if k == last else 1.0)
        surviving *= hazards[1, state, k]
        total += shares[k]
    for k in range(last + 1):
        shares[k] /= total


@part
def _close_segment(
    initial: Floats, hazards: Floats, factors: Floats, future: Floats, slopes: Floats, initial_slopes: Floats
) -> None:
    """Add the derivatives that come through the first row, and clear `future` for the segment before."""
    last = hazards.shape[2] - 1
    shares = np.empty(last + 1)
    for i in range(len(initial)):
        _fill_ages(hazards, i, shares)
        mean, older = 0.0, 0.0
        for k in range(last + 1):
            mean += shares[k] * future[i, k]
        initial_slopes[i] += mean * factors[i]
        for k in range(last, -1, -1):
            by_log_share = initial[i] * factors[i] * shares[k] * (future[i, k] - mean)
            slopes[i, k] -= by_log_share * hazards[2, i, k] if k == last else older / hazards[1, i, k]
            older += by_log_share
            future[i, k] = 1.0


@part
def _draw_cell(weights: Floats, factors: Floats, uniform: float) -> int:
    cells = np.empty(weights.size)
    for i in range(len(weights)):
        for k in range(weights.shape[1]):
            cells[i * weights.shape[1] + k] = weights[i, k] * factors[i]
    return choose(cells, uniform)


@part
def _draw_earlier(before: Floats, factors: Floats, hazards: Floats, exits: Floats, cell: int, uniform: float) -> int:
    """The inner state of the row before, given that of this row. Both count ages within states."""
    last = hazards.shape[2] - 1
    state, age = divmod(cell, last + 1)
    if age == last:
        older, younger = (
            before[state, last] * hazards[1, state, last],
            before[state, last - 1] * hazards[1, state, last - 1],
        )
        return cell if uniform * (older + younger) < older else cell - 1
    return cell - 1 if age else _draw_cell(before * hazards[0], factors * exits[:, state], uniform)


@part
def _copy(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        for k in range(source.shape[1]):
            target[i, k] = source[i, k]
