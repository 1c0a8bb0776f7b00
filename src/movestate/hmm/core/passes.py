"""The forward and backward passes of a Markov chain over the rows of one series."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.common.memory import temporary
from movestate.kernels.lanes import WIDTH, unrolled
from movestate.kernels.smoothing import NOTHING, backward, forward
from movestate.kernels.stretches import Densities, Moves, Route

# Rows in one pass: enough to hide the overhead, and few enough to stay in the processor's cache.
BATCH_ROWS = 50_000


class Passed(NamedTuple):
    log_likelihood: Floats
    """[B]"""
    totals: Floats
    """[B, N, K]: the statistics, summed over the rows with each state's probability as their weight."""
    chances: Floats
    """[B, N, woven rows], if they were asked for."""


@dataclass
class Course:
    """Which matrix leads into each row, and which initial distribution begins each segment."""

    matrix_of_row: Integers
    initial_of_segment: Integers
    bounds: Integers

    @cached_property
    def route(self) -> Route:
        return Route.of(self.matrix_of_row, self.initial_of_segment, self.bounds)

    def workspace(self, n_batch: int, n_states: int) -> Floats:
        return temporary((n_batch, len(self.route.changes), n_states, WIDTH))

    def filtered(self, densities: Densities, moves: Moves, into: Floats) -> Floats:
        """Fill a `workspace` with what the backward passes begin from, and return the log-likelihoods."""
        return forward(unrolled(moves.initial.shape[-1]), densities, moves, self.route, into)

    def passed(
        self, densities: Densities, moves: Moves, keeping: int, information: Floats | None = None
    ) -> tuple[Passed, Moves]:
        """And the log-likelihoods' derivatives by `moves`. `information` receives that on any logits."""
        (n_batch, _, n_states), slopes = moves.initial.shape, Moves(*(temporary(each.shape) for each in moves))
        chances = temporary((n_batch, n_states, 0 if keeping == NOTHING else len(self.route.rules), WIDTH))
        information = np.empty((n_batch, 0, 0, WIDTH)) if information is None else information
        value, totals = np.empty(n_batch), np.empty(densities.coefficients.shape)
        space = self.workspace(min(n_batch, max(1, BATCH_ROWS // len(self.matrix_of_row))), n_states)
        for first in range(0, n_batch, len(space)):
            some, filtered = slice(first, first + len(space)), space[: n_batch - first]
            inputs = unrolled(n_states), densities.statistics, moves.members(some), self.route, filtered
            value[some] = self.filtered(densities.members(some), inputs[2], filtered)
            totals[some] = backward(*inputs, keeping, chances[some], slopes.members(some), information[some])
        return Passed(value, totals, chances.reshape(n_batch, n_states, -1)), slopes
