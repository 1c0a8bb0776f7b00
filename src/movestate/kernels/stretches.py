"""Rows cut into eight stretches, which a recursion takes side by side, one in each lane.

A stretch needs a message from its neighbour, which is not there yet. But a chain forgets where it began, so a short
sweep over the neighbour's nearest rows nearly always gives the right one. The whole sweep then shows whether it did.
If not it is repeated, which sets at least one more stretch right each time, so the result is that of a single pass.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from movestate.common.arrays import Booleans, Floats, Integers
from movestate.kernels.compiling import kernel, part
from movestate.kernels.lanes import WIDTH, Lanes, spread

Step = int | np.uint64
"""Unsigned, it spares the test for an index from the end."""
FORWARDS, BACKWARDS = 1, -1
PAST_END = np.iinfo(np.int32).min
_SAME = 1e-12


def weave(values: NDArray[Any], filler: Any) -> NDArray[Any]:
    """[..., rows] to [..., steps * WIDTH]: the first row of each stretch, then the second. Filler ends the last."""
    *shape, n_rows = values.shape
    padded = np.empty((*shape, WIDTH, n_rows // WIDTH + 1), values.dtype)
    padded.reshape(*shape, -1)[..., :n_rows], padded.reshape(*shape, -1)[..., n_rows:] = values, filler
    return padded.mT.reshape(*shape, -1)


def unweave(woven: Floats, into: Floats) -> Floats:
    """Fill and return `into` [..., rows]."""
    _unweave(woven.reshape(-1, woven.shape[-1]), into.reshape(-1, into.shape[-1]))
    return into


@kernel
def _unweave(woven: Floats, rows: Floats) -> None:
    n_steps = woven.shape[1] // WIDTH
    for m in range(len(rows)):
        for start in range(0, n_steps, 256):
            for place in range(WIDTH):
                target = rows[m, place * n_steps : (place + 1) * n_steps][start : start + 256]
                source = woven[m, start * WIDTH + place :]
                for step in range(len(target)):
                    target[step] = source[step * WIDTH]


def in_lanes(woven: NDArray[Any]) -> NDArray[Any]:
    return woven.reshape(*woven.shape[:-1], woven.shape[-1] // WIDTH, WIDTH)


class Route(NamedTuple):
    """How the chain arrives at each row."""

    rules: Integers
    """[steps, WIDTH]: by matrix u; or from initial distribution f, as -1 - f; or `PAST_END`."""
    changes: Booleans
    """[steps + 1]: whether any lane begins a segment, or has another rule than on the step before."""

    @classmethod
    def of(cls, matrix_of_row: Integers, initial_of_segment: Integers, bounds: Integers) -> Self:
        by_row = matrix_of_row.astype(np.int32)
        by_row[bounds[:-1]] = -1 - initial_of_segment
        rules = in_lanes(weave(by_row, PAST_END))
        # The eight comparisons of a step are read as one number.
        differs = ((rules[1:] != rules[:-1]) | (rules[1:] < 0)).view(np.uint64)[:, 0] != 0
        return cls(rules, np.concatenate([[True], differs, [True]]))


class Densities(NamedTuple):
    """For a batch, each state's log-density on the woven rows: `coefficients @ statistics + rest`."""

    coefficients: Floats
    """[B, N, K]"""
    statistics: Floats
    """[K, steps, WIDTH]"""
    rest: Floats
    """[B, N, steps, WIDTH], or with no states if there is none."""

    def members(self, some: slice) -> "Densities":
        return Densities(self.coefficients[some], self.statistics, self.rest[some])


class Moves(NamedTuple):
    """For a batch, the chances of moving and beginning, or the derivatives by them. It has matrices or logits."""

    matrices: Floats
    """[B, U, N, N]"""
    initial: Floats
    """[B, F, N]"""
    logits: Floats
    """[B, N(N-1), steps, WIDTH], against staying, where each row has chances of its own."""

    @classmethod
    def of(cls, matrices: Floats, initial: Floats) -> Self:
        return cls(matrices, initial, np.empty((len(initial), 0, 0, WIDTH)))

    def members(self, some: slice) -> "Moves":
        return Moves(self.matrices[some], self.initial[some], self.logits[some])


@part
def load_log_densities(
    states: tuple[int, ...], coefficients: Floats, statistics: Lanes, rest: Lanes, step: Step, values: Lanes
) -> None:
    for j in range(len(states)):
        values[j] = rest[j, step] if len(rest) else spread(0.0)
    for k in range(len(statistics)):
        for j in range(len(states)):
            values[j] += coefficients[j, k] * statistics[k, step]


@part
def load_moves(
    states: tuple[int, ...], rules: Integers, step: Step, matrices: Floats, initial: Floats, moves: Floats
) -> None:
    """Fill `moves` [N, N, WIDTH]. To begin a segment is to move by a matrix whose every row is its initial one.

    With no `matrices`, the other lanes are left as they are.
    """
    n_states = len(states)
    for place in range(WIDTH):
        rule = rules[step, place]
        if rule >= 0 and len(matrices):
            for i in range(n_states):
                for j in range(n_states):
                    moves[i, j, place] = matrices[rule, i, j]
        elif rule < 0:
            for j in range(n_states):
                chance = 1 / n_states if rule == PAST_END else initial[-1 - rule, j]
                for i in range(n_states):
                    moves[i, j, place] = chance


@part
def first_sweep(entering: Floats, guess: float, n_steps: int) -> int:
    """Guess every stretch's message [N, WIDTH], and say how many steps the short sweep takes."""
    for j in range(len(entering)):
        for place in range(WIDTH):
            entering[j, place] = guess
    return min(n_steps, 48 + n_steps // 16)


@part
def next_sweep(entering: Floats, leaving: Floats, way: int, length: int, n_steps: int, floor: float = 1e-290) -> int:
    """Hand each stretch its neighbour's message. Returns the next sweep's steps, or 0 if this one was right."""
    settled = length == n_steps
    for j in range(len(entering)):
        for place in range(max(way, 0), WIDTH + min(way, 0)):
            used, found = entering[j, place], leaving[j, place - way]
            settled &= not abs(found - used) > _SAME * (min(abs(found), abs(used)) + floor)
            entering[j, place] = found
    return 0 if settled else n_steps


@part
def copy_lanes(states: tuple[int, ...], source: Lanes, target: Lanes) -> None:
    for j in range(len(states)):
        target[j] = source[j]
