"""A hidden level that wanders or cycles independently of the states, and the recursion over both."""

from typing import NamedTuple, Self

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.kernels.compiling import kernel

N_LEVELS = 5
LEVELS = np.arange(N_LEVELS) - 2.0
SHARES = np.array([1, 4, 6, 4, 1]) / 16
"""The level counts which of four switches are on, so it has mean 0, variance 1 and a bell shape."""
# A quicker swing than this many rows is states that take turns.
_SHORTEST_PERIOD = 4
# So many frequencies are tried for each one that the longest segment resolves.
_FINENESS = 16


class Cycle(NamedTuple):
    """A level that follows a sine wave, with one period for all segments and a phase for each."""

    period: float
    levels: Floats
    """[T], each one of `LEVELS`."""

    @classmethod
    def strongest(cls, values: Floats, bounds: Integers) -> Self:
        """The wave that explains most of the values [T], by the sum of the segments' periodograms."""
        lengths = np.diff(bounds)
        size = 1 << int(_FINENESS * lengths.max()).bit_length()
        segment = np.repeat(np.arange(len(lengths)), lengths)
        row = np.arange(len(values)) - bounds[segment]
        # The sum of the periodograms is the transform of the summed autocovariances, which short segments keep cheap.
        covariances = np.zeros(lengths.max())
        for part in np.split(values - values.mean(), bounds[1:-1]):
            power = np.abs(np.fft.rfft(part, 2 * len(part))) ** 2
            covariances[: len(part)] += np.fft.irfft(power)[: len(part)] / len(part)
        period = size / (1 + int(np.fft.rfft(covariances, size).real[1 : 1 + size // _SHORTEST_PERIOD].argmax()))
        angle = 2 * np.pi * row / period
        phase = np.angle(np.add.reduceat((values - values.mean()) * np.exp(1j * angle), bounds[:-1]))
        return cls(period, np.round(LEVELS[-1] * np.cos(angle - phase[segment])))


def level_matrix(persistence: float) -> Floats:
    """The moves [K, K] of a level with this autocorrelation. Each switch flips independently."""
    on = np.array([1 - persistence, 1 + persistence]) / 2
    rows = []
    for n_on in range(N_LEVELS):
        rows.append(np.ones(1))
        for switch in range(N_LEVELS - 1):
            rows[-1] = np.convolve(rows[-1], on if switch < n_on else on[::-1])
    return np.array(rows)


@kernel
def smooth_with_levels(
    density: Floats, matrices: Floats, matrix_of_row: Integers, initial: Floats, bounds: Integers, moves: Floats
) -> tuple[float, Floats, Floats, Floats, Floats]:
    """From densities [K, N, T]: the log-likelihood, the smoothed probabilities [K, N, T], and the derivatives by
    `matrices`, `initial` [S, N] and `moves`.

    Moving the state and then the level costs far less than one move of a chain of K × N states.
    """
    n_states, n_rows = density.shape[1:]
    smoothed, scales = np.empty(density.shape), np.empty(n_rows)
    filtered, moved = np.empty((n_rows, n_states, N_LEVELS)), np.zeros((n_rows, n_states, N_LEVELS))
    slopes, start_slopes, move_slopes = np.zeros(matrices.shape), np.zeros(initial.shape), np.zeros(moves.shape)
    backward, ahead = np.empty((n_states, N_LEVELS)), np.empty((n_states, N_LEVELS))
    onward, log_likelihood = np.empty((n_states, N_LEVELS)), 0.0
    for s in range(len(bounds) - 1):
        for t in range(bounds[s], bounds[s + 1]):
            total = 0.0
            for j in range(n_states):
                if t == bounds[s]:
                    for k in range(N_LEVELS):
                        moved[t, j, k] = initial[s, j] * SHARES[k]
                else:
                    for i in range(n_states):
                        for k in range(N_LEVELS):
                            moved[t, j, k] += filtered[t - 1, i, k] * matrices[matrix_of_row[t], i, j]
                for k in range(N_LEVELS):
                    predicted = 0.0
                    for m in range(N_LEVELS):
                        predicted += moved[t, j, m] * moves[m, k]
                    filtered[t, j, k] = predicted * density[k, j, t]
                    total += filtered[t, j, k]
            scales[t] = 1 / total
            log_likelihood += np.log(total)
            for j in range(n_states):
                for k in range(N_LEVELS):
                    filtered[t, j, k] *= scales[t]
                    backward[j, k] = 1.0
        for t in range(bounds[s + 1] - 1, bounds[s] - 1, -1):
            for j in range(n_states):
                for k in range(N_LEVELS):
                    smoothed[k, j, t] = filtered[t, j, k] * backward[j, k]
                    ahead[j, k] = density[k, j, t] * backward[j, k] * scales[t]
                for m in range(N_LEVELS):
                    total = 0.0
                    for k in range(N_LEVELS):
                        total += moves[m, k] * ahead[j, k]
                        move_slopes[m, k] += moved[t, j, m] * ahead[j, k]
                    onward[j, m], backward[j, m] = total, 0.0
            for j in range(n_states):
                if t == bounds[s]:
                    for k in range(N_LEVELS):
                        start_slopes[s, j] += SHARES[k] * onward[j, k]
                    continue
                for i in range(n_states):
                    total, chance = 0.0, matrices[matrix_of_row[t], i, j]
                    for k in range(N_LEVELS):
                        total += filtered[t - 1, i, k] * onward[j, k]
                        backward[i, k] += chance * onward[j, k]
                    slopes[matrix_of_row[t], i, j] += total
    return log_likelihood, smoothed, slopes, start_slopes, move_slopes
