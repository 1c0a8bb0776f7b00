"""Symmetric matrices in the shape of an arrow: a block for each animal, and a border of coefficients that all share.

Blocks touch each other only through the border, so time and memory are linear in their number.
"""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from movestate.common.arrays import Booleans, Floats, Integers


class Parts(NamedTuple):
    """Of a matrix with M blocks of q places, and a border of b."""

    own: Floats
    """[M, q, q]"""
    cross: Floats
    """[M, q, b]"""
    corner: Floats
    """[b, b]"""


class Arrow:
    """Which of P places lie in which block.

    A matrix is held as [P, width]: each row has its entries with its own block, and then those with the border.
    With no blocks, that is the plain square matrix.
    """

    def __init__(self, size: int, blocks: Integers | None = None) -> None:
        """`blocks` [M, q] has the places of each block. One with fewer than q begins with -1s."""
        self.size = size
        self.blocks: Integers = np.empty((0, 0), dtype=np.int64) if blocks is None else blocks
        self.depth = self.blocks.shape[1]
        self.is_filled: Booleans = self.blocks >= 0
        self.block_of: Integers = np.full(size, -1)
        self.column: Integers = np.empty(size, dtype=np.int64)
        """Where each place's diagonal entry is held."""
        inner = self.blocks[self.is_filled]
        self.block_of[inner], self.column[inner] = np.nonzero(self.is_filled)
        self.border: Integers = np.flatnonzero(self.block_of < 0)
        self.width = self.depth + len(self.border)
        self.column[self.border] = np.arange(self.depth, self.width)

    def extended(self, n_more: int) -> Self:
        """With more places at the end, all in the border."""
        return type(self)(self.size + n_more, self.blocks)

    @cached_property
    def moves(self) -> Booleans:
        """[width, P]: the places of each column. They touch no data in common, so they can all move at once."""
        return np.asarray(self.column == np.arange(self.width)[:, None])

    def diagonal(self, matrices: Floats) -> Floats:
        return matrices[..., np.arange(self.size), self.column]

    def plus_diagonal(self, matrices: Floats, values: Floats) -> Floats:
        total = matrices.copy()
        total[..., np.arange(self.size), self.column] += values
        return total

    def outer(self, vectors: Floats) -> Floats:
        """The entries of each vector times itself that lie in the arrow."""
        return vectors[..., None] * self._by_column(vectors)

    def times(self, matrix: Floats, vector: Floats) -> Floats:
        product: Floats = np.einsum("pw,pw->p", matrix, self._by_column(vector))
        product[self.border] += np.where(self.block_of < 0, 0, vector) @ matrix[:, self.depth :]
        return product

    def by_block(self, rows: Floats) -> Floats:
        """[P, ...] to [M, q, ...], with zeros where a block has no place."""
        taken = rows[self.blocks]
        taken[~self.is_filled] = 0
        return taken

    def by_place(self, of_blocks: Floats, of_border: Floats) -> Floats:
        """[M, q, ...] and [b, ...] to [P, ...]."""
        rows = np.empty((self.size, *of_border.shape[1:]))
        rows[self.blocks[self.is_filled]], rows[self.border] = of_blocks[self.is_filled], of_border
        return rows

    def parts(self, matrix: Floats) -> Parts:
        """A place that a block lacks has 1 on the diagonal, and touches nothing."""
        own, cross = np.split(self.by_block(matrix), [self.depth], axis=2)
        return Parts(own + np.eye(self.depth) * ~self.is_filled[:, None], cross, matrix[self.border, self.depth :])

    def joined(self, parts: Parts) -> Floats:
        of_border = np.c_[np.zeros((len(self.border), self.depth)), parts.corner]
        return self.by_place(np.concatenate(parts[:2], axis=2), of_border)

    def _by_column(self, vectors: Floats) -> Floats:
        """[..., P] to [..., P, width]: the vector's value at the place that each entry of a row pairs it with."""
        blocks = np.vstack([self.blocks, np.full(self.depth, -1)])[self.block_of]
        partners = np.c_[blocks, np.tile(self.border, (self.size, 1))]
        return np.where(partners < 0, 0, vectors[..., partners])


class Inverse:
    """Of a matrix: each block's own inverse, `local`, and `following @ shared @ following.T`, which all share."""

    def __init__(self, arrow: Arrow, matrix: Floats) -> None:
        own, cross, corner = arrow.parts(matrix)
        self.arrow, self.local = arrow, np.linalg.inv(own)
        self.following = -self.local @ cross
        """[M, q, b]: how the blocks' best values follow a move of the border."""
        self.remaining = corner + over_blocks(cross, self.following)
        self.shared = np.linalg.inv(self.remaining)

    def diagonal(self) -> Floats:
        through_border = np.sum(self.following @ self.shared * self.following, axis=2)
        return self.arrow.by_place(np.einsum("mqq->mq", self.local) + through_border, np.diag(self.shared))

    def times(self, vector: Floats) -> Floats:
        inner = self.arrow.by_block(vector)[..., None]
        border = self.shared @ (vector[self.arrow.border] + over_blocks(self.following, inner)[:, 0])
        return self.arrow.by_place((self.local @ inner)[..., 0] + self.following @ border, border)


def over_blocks(left: Floats, right: Floats) -> Floats:
    """The sum over the blocks of `left.T @ right`."""
    n_rows = left.shape[0] * left.shape[1]
    return left.reshape(n_rows, left.shape[2]).T @ right.reshape(n_rows, right.shape[2])
