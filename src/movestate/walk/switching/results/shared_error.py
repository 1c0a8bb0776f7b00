"""The error that the Argos fixes of a segment have in common.

A segment's first position has a flat prior, so Argos fixes say nothing about such an error. It is taken to be as
large as the scatter, and moves each position as far as that position rests on Argos fixes.
"""

import numpy as np

from movestate.common.arrays import Complexes, Floats
from movestate.walk.switching.sampler.problem import Draws
from movestate.walk.switching.setup.parameters import natural_values
from movestate.walk.switching.setup.setting import Setting


def add_shared_error(setting: Setting, draws: Draws, rng: np.random.Generator) -> None:
    """Shift each drawn path in place."""
    if "scatter" not in setting.errors.names:
        return
    grid, layout, df = setting.grid, setting.problem.layout, setting.problem.fixes.df
    natural = natural_values(layout, draws.values)
    scatter = natural[..., layout.sizes_at + setting.errors.names.index("scatter")]
    reliance = 1 if setting.errors.argos.all() else _reliance_on_argos(setting, natural, draws.weight_sums)
    for chain, draw in np.ndindex(scatter.shape):
        shifts = scatter[chain, draw] * student(np.ones((len(grid.segments), 2)), df, rng)
        draws.paths[chain, draw] += shifts[grid.segment_of_node] * reliance / setting.guide.east


def student(scales: Floats, df: float, rng: np.random.Generator) -> Complexes:
    """Bivariate t errors, from scales[errors, 2]."""
    normal: Complexes = np.ascontiguousarray(scales * rng.standard_normal(scales.shape)).view(complex)[:, 0]
    return normal / np.sqrt(rng.chisquare(df, len(normal)) / df) if np.isfinite(df) else normal


def _reliance_on_argos(setting: Setting, natural: Floats, weight_sums: Floats) -> Floats:
    """How far each node's mean would move if the Argos fixes all moved by 1, in a walk with the mean parameters."""
    from scipy import sparse
    from scipy.sparse.linalg import spsolve

    grid, errors, layout, n = setting.grid, setting.errors, setting.problem.layout, setting.grid.n_nodes
    mean, sums = natural.mean(axis=(0, 1)), weight_sums.sum(axis=0)
    track, place = grid.track_of_segment[grid.segment_of_node], grid.place_in_segment
    by_track = np.broadcast_to(mean[setting.parameters.persistence].mean(axis=1), len(grid.tracks))
    noise = mean[setting.parameters.noise].mean(axis=1)[track]
    steps = sparse.eye_array(n) - sparse.eye_array(n, k=-1)
    carried = sparse.diags_array((by_track[track] * (place > 1))[1:], offsets=-1)
    jolts = sparse.diags_array((place > 0) / noise) @ (steps - carried @ steps)

    sizes = np.array([0, 1, *mean[layout.sizes_at : layout.coefficients_at]])[errors.size_of]
    precision = sums[:-1] / sums[-1] * np.mean(np.hypot(sizes[:, :2] * errors.lengths, sizes[:, 2:3]) ** -2, axis=1)
    places = np.tile(np.arange(len(grid.node)), 2), np.append(grid.node - 1, grid.node)
    seen = sparse.csr_array((np.append(1 - grid.share, grid.share), places), shape=(len(grid.node), n))
    system = jolts.T @ jolts + seen.T @ sparse.diags_array(precision) @ seen
    return np.asarray(np.clip(spsolve(system.tocsc(), seen.T @ (precision * errors.argos)), 0, 1))
