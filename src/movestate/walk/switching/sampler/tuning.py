"""What the sampler learns from its own draws between rounds."""

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.walk.switching.sampler.convergence import batch_shares
from movestate.walk.switching.sampler.problem import Draws, Problem, Tuning

_SLOW = 5
_MARGIN = 3  # nodes on each side that move with a slow one
_MOST_REPEATS = 200
_EXTRA_WORK = 3  # passes over the whole grid


def untuned(n_values: int) -> Tuning:
    return Tuning(np.zeros(n_values), np.ones((n_values, 1)), np.zeros((0, 3), np.int64))


def tune(problem: Problem, draws: Draws) -> Tuning:
    values = draws.values.reshape(-1, draws.values.shape[2])
    sizes = np.diff(problem.layout.block_edges)
    cholesky = np.zeros((values.shape[1], sizes.max()))
    for start, size in zip(problem.layout.block_edges, sizes, strict=False):
        if size:
            covariance = np.atleast_2d(np.cov(values[:, start : start + size].T))
            covariance += np.diag(1e-6 * np.diag(covariance) + 1e-16)
            cholesky[start : start + size, :size] = 0.9 * np.linalg.cholesky(covariance)
    return Tuning(values.mean(axis=0), cholesky, _slow_stretches(problem, draws))


def _slow_stretches(problem: Problem, draws: Draws) -> Integers:
    """Where fixes contradict each other the path has rival routes, and needs many updates to visit them all."""
    slowness = _slowness(draws.paths.view(np.float32)).reshape(-1, 2).max(axis=1)
    # A position that is only as slow as some parameter is waiting for that parameter.
    slow = slowness > max(_SLOW, _slowness(draws.values).max())
    repeats = np.zeros(len(slowness))
    for first, last, count in problem.tuning.slow_stretches:
        repeats[first : last + 1] = count
    repeats = np.where(slow, (repeats + 1) * slowness / 3, repeats)
    inside = repeats > 0
    for _ in range(_MARGIN):
        inside = inside | np.roll(inside, 1) | np.roll(inside, -1)
    inside[problem.nodes.bounds[:-1]] = False
    first, stop = np.flatnonzero(np.diff(inside, prepend=False, append=False)).reshape(-1, 2).T
    counts = np.minimum([repeats[a - 1 : b].max() for a, b in zip(first, stop, strict=True)], _MOST_REPEATS)
    work = counts @ (stop - first) / (_EXTRA_WORK * len(inside))
    return np.column_stack([first, stop - 1, np.ceil(counts / max(work, 1))]).astype(np.int64)


def _slowness(draws: Floats) -> Floats:
    """Roughly how many stored draws are worth one independent draw."""
    shares, batch = batch_shares(draws)
    return np.asarray(batch * shares[0])
