"""The way back from linear predictors to theta, which gradients and information take."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.inference.arrows import Arrow
from movestate.kernels.products import add_level_grams, inner_products, sum_by_group, weighted_grams


class Places:
    """The way between theta and coefficients [G, K, C], several of which may share one place."""

    def __init__(self, index: Integers, units: Floats, span: slice, shared_columns: Integers) -> None:
        """`index` has each coefficient's place in theta, or -1. All but `shared_columns` are of random effects."""
        free = index >= 0
        self.index, self.units, self.span, self.shared_columns = index, units, span, shared_columns
        self.flat, self.places = np.flatnonzero(free), index[free]
        self.is_shared = span.stop - span.start < len(self.places)
        self.scale = np.broadcast_to(units[:, None], free.shape)[free]

    def random_rows(self, basis: Floats) -> Iterator[tuple[Floats, Integers]]:
        """Each random effect's value on each row, and the coefficient that this multiplies."""
        first, count = len(self.shared_columns), (len(basis) - len(self.shared_columns)) // 2
        return ((basis[row], basis[row + count].astype(np.int32)) for row in range(first, first + count))

    def add_gradient(self, scores: Floats, basis: Floats, gradient: Floats) -> None:
        totals, n_shared = scores, len(self.shared_columns)
        if basis.size > 1:
            scores = as_rows(scores)
            totals = np.zeros((len(scores), self.index.shape[-1]))
            totals[:, self.shared_columns] = inner_products(scores, basis[:n_shared])
            for value, chosen in self.random_rows(basis):
                totals += sum_by_group(scores * value, chosen, totals.shape[1])
        gradient[:, self.span] = self.summed(totals.reshape(len(gradient), -1)[:, self.flat] * self.scale)

    def add_information(self, weights: Floats, basis: Floats, arrow: Arrow, information: Floats) -> None:
        pairs, first, second, scale = self._pairs
        grams = weights if basis.size == 1 else weighted_grams(as_rows(weights), basis[: len(self.shared_columns)])
        entries = grams.reshape(len(information), -1)[:, pairs] * scale
        if self.is_shared:
            np.add.at(information, (slice(None), first, arrow.column[second]), entries)  # type: ignore[arg-type]
        else:
            information[:, first, arrow.column[second]] = entries
        if len(basis) > len(self.shared_columns):
            scaled = np.ascontiguousarray(weights * np.outer(self.units, self.units)[..., None])
            add_level_grams(scaled, basis, self.shared_columns, self.index, arrow.column, arrow.depth, information)

    def summed(self, values: Floats) -> Floats:
        """From a value for each free coefficient to one for each place in theta."""
        if not self.is_shared:
            return values
        places = (self.places - self.span.start).astype(np.int32)
        return sum_by_group(np.ascontiguousarray(values), places, self.span.stop - self.span.start)

    @cached_property
    def _pairs(self) -> tuple[Integers, Integers, Integers, Floats]:
        """Of a state's free coefficients on shared columns: where each pair lies in the grams, its places and unit."""
        index = self.index[..., self.shared_columns]
        both = (index >= 0)[:, :, None, :, None] & (index >= 0)[:, None, :, None, :]
        pairs = np.flatnonzero(both)
        state, first, second, c, d = np.unravel_index(pairs, both.shape)
        return pairs, index[state, first, c], index[state, second, d], self.units[first] * self.units[second]


def as_rows(array: Floats) -> Floats:
    """All axes but the last as one, which is the shape that the product kernels take."""
    return np.ascontiguousarray(array).reshape(-1, array.shape[-1])
