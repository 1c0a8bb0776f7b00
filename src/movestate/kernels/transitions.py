"""Transition matrices from logits, their stationary distributions, and the derivatives of both.

Logits are against staying, and hold the off-diagonal entries in row order: 1→2, 1→3, 2→1, 2→3, ...
"""

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.kernels.compiling import kernel, part
from movestate.kernels.lanes import Lanes, if_below, larger, spread
from movestate.kernels.machine import exponentiate
from movestate.kernels.products import TILE
from movestate.kernels.stretches import Step

# Keeps every move possible and every sum finite. Only a logit of minus infinity forbids a move.
_LOGIT_LIMIT = 200.0


@kernel
def transition_matrices(logits: Floats) -> Floats:
    """Matrices [U, N, N] from logits [N(N-1), U]."""
    n_states = int(np.sqrt(len(logits))) + 1
    matrices = np.empty((logits.shape[1], n_states, n_states))
    _fill_matrices(logits, matrices)
    return matrices


@kernel
def fill_matrices(logits: Floats, matrices: Floats) -> None:
    """Matrices [B, U, N, N] from logits [B, N(N-1), U]."""
    for b in range(len(logits)):
        _fill_matrices(logits[b], matrices[b])


@part
def _fill_matrices(logits: Floats, matrices: Floats) -> None:
    n_matrices, n_states = matrices.shape[:2]
    odds = np.empty((n_states, min(TILE, n_matrices)))
    for start in range(0, n_matrices, TILE):
        size = min(TILE, n_matrices - start)
        for i in range(n_states):
            stay = odds[i, :size]
            for u in range(size):
                stay[u] = 1.0
            for k in range(n_states - 1):
                move, logit = odds[k + (k >= i), :size], logits[i * (n_states - 1) + k, start : start + size]
                for u in range(size):
                    bounded = min(max(logit[u], -_LOGIT_LIMIT), _LOGIT_LIMIT)
                    move[u] = bounded if logit[u] > -np.inf else logit[u]
                exponentiate(move)
                for u in range(size):
                    stay[u] += move[u]
            for u in range(size):
                stay[u] = 1.0 / stay[u]
            for j in range(n_states):
                for u in range(size):
                    matrices[start + u, i, j] = stay[u] if i == j else stay[u] * odds[j, u]


@part
def load_softmax(states: tuple[int, ...], logits: Lanes, step: Step, moves: Lanes) -> None:
    """One matrix in each lane. A forbidden move gets the least chance that any other could have."""
    n_states = len(states)
    for i in range(n_states):
        moves[i, i] = total = spread(1.0)
        for k in range(n_states - 1):
            logit = larger(logits[i * (n_states - 1) + k, step], -_LOGIT_LIMIT)
            moves[i, k + (k >= i)] = odds = np.exp(if_below(_LOGIT_LIMIT, logit, _LOGIT_LIMIT, logit))
            total += odds
        inverse = 1 / total
        for j in range(n_states):
            moves[i, j] *= inverse


@kernel
def fill_logit_scores(states: tuple[int, ...], matrices: Floats, slopes: Floats, scores: Floats) -> None:
    """Turn derivatives by each entry of the matrices [B, U, N, N] into those by the logits, [B, N, N-1, U]."""
    n_batch, n_matrices, n_states = len(matrices), matrices.shape[1], len(states)
    for b in range(n_batch):
        for u in range(n_matrices):
            for i in range(n_states):
                total = 0.0
                for j in range(n_states):
                    total += matrices[b, u, i, j] * slopes[b, u, i, j]
                for k in range(n_states - 1):
                    j = k + (k >= i)
                    scores[b, i, k, u] = matrices[b, u, i, j] * (slopes[b, u, i, j] - total)


@kernel
def fill_logit_information(matrices: Floats, slopes: Floats, information: Floats) -> None:
    """That on the logits, [B, N, N-1, N-1, U], in the expected number of departures from each state."""
    n_batch, n_matrices, n_states, _ = matrices.shape
    for b in range(n_batch):
        for u in range(n_matrices):
            for i in range(n_states):
                departures = 0.0
                for j in range(n_states):
                    departures += matrices[b, u, i, j] * slopes[b, u, i, j]
                for k in range(n_states - 1):
                    expected = departures * matrices[b, u, i, k + (k >= i)]
                    for m in range(n_states - 1):
                        information[b, i, k, m, u] = expected * ((k == m) - matrices[b, u, i, m + (m >= i)])


@kernel
def stationary_distributions(matrices: Floats, chosen: Integers) -> Floats:
    """The stationary distributions [B, len(chosen), N] of `matrices[:, chosen]`."""
    n_states = matrices.shape[2]
    distributions = np.empty((len(matrices), len(chosen), n_states))
    reduced = np.empty((n_states, n_states))
    for b in range(len(matrices)):
        for c in range(len(chosen)):
            _reduce_states(matrices[b, chosen[c]], reduced)
            shares, total = distributions[b, c], 1.0
            shares[0] = 1.0
            for n in range(1, n_states):
                shares[n] = 0.0
                for i in range(n):
                    shares[n] += shares[i] * reduced[i, n] / reduced[n, n]
                total += shares[n]
            for n in range(n_states):
                shares[n] /= total
    return distributions


@kernel
def add_stationary_slopes(
    matrices: Floats, chosen: Integers, distributions: Floats, start_slopes: Floats, slopes: Floats
) -> None:
    """Pass derivatives by the stationary distributions on to `slopes`, those by the matrices' entries.

    With w the former, the latter are δ_i (h_j - h_i), where h solves (I - Γ) h = w - δ·w.
    """
    n_states = matrices.shape[2]
    reduced, potential = np.empty((n_states, n_states)), np.empty(n_states)
    for b in range(len(matrices)):
        for c in range(len(chosen)):
            _reduce_states(matrices[b, chosen[c]], reduced)
            mean = 0.0
            for i in range(n_states):
                mean += distributions[b, c, i] * start_slopes[b, c, i]
            for i in range(n_states):
                potential[i] = start_slopes[b, c, i] - mean
            for n in range(n_states - 1, 0, -1):
                for i in range(n):
                    potential[i] += reduced[i, n] * potential[n] / reduced[n, n]
            potential[0] = 0.0
            for n in range(1, n_states):
                for j in range(n):
                    potential[n] += reduced[n, j] * potential[j]
                potential[n] /= reduced[n, n]
            for i in range(n_states):
                for j in range(n_states):
                    slopes[b, chosen[c], i, j] += distributions[b, c, i] * (potential[j] - potential[i])


@part
def _reduce_states(matrix: Floats, reduced: Floats) -> None:
    """Eliminate the states from the last down, leaving each one's chance of exit on the diagonal.

    This (Grassmann, Taksar and Heyman) never subtracts, so it stays exact when moves are very rare.
    """
    for i in range(len(matrix)):
        for j in range(len(matrix)):
            reduced[i, j] = matrix[i, j]
    for n in range(len(matrix) - 1, 0, -1):
        reduced[n, n] = 0.0
        for j in range(n):
            reduced[n, n] += reduced[n, j]
        for i in range(n):
            for j in range(n):
                reduced[i, j] += reduced[i, n] * reduced[n, j] / reduced[n, n]
