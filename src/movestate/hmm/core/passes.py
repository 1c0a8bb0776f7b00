"""The forward and backward passes of a Markov chain over the rows of one series."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from movestate.common.arrays import Floats, Integers
from movestate.common.memory import temporary
from movestate.kernels.lanes import WIDTH, unrolled
from movestate.kernels.smoothing import NOTHING, backward, forward
from movestate.kernels.stretches import Densities, Route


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

    def filtered(self, densities: Densities, matrices: Floats, initial: Floats) -> tuple[Floats, Floats]:
        """The log-likelihoods, and what the backward passes begin from."""
        filtered = self.workspace(*densities.coefficients.shape[:2])
        return forward(unrolled(initial.shape[-1]), densities, matrices, initial, self.route, filtered), filtered

    def passed(
        self, densities: Densities, matrices: Floats, initial: Floats, keeping: int
    ) -> tuple[Passed, Floats, Floats]:
        """And the log-likelihoods' derivatives by the entries of `matrices` [B, U, N, N] and `initial` [B, F, N]."""
        (n_batch, _, n_states), slopes = initial.shape, temporary(matrices.shape)
        value, filtered = self.filtered(densities, matrices, initial)
        chances = temporary((n_batch, n_states, 0 if keeping == NOTHING else len(self.route.rules), WIDTH))
        totals, start_slopes = backward(
            unrolled(n_states), densities.statistics, matrices, initial, self.route, filtered, keeping, chances, slopes
        )
        return Passed(value, totals, chances.reshape(n_batch, n_states, -1)), slopes, start_slopes
