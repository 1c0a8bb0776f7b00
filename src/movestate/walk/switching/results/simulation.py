"""Draws from the model rather than the posterior: new fixes, and the error that no fix reveals."""

import numpy as np
import pandas as pd

from movestate.common.arrays import Complexes, Floats, Integers
from movestate.kernels.paths import simulate_path
from movestate.walk.switching.results.paths import state_column
from movestate.walk.switching.sampler.problem import Draws
from movestate.walk.switching.sampler.state_moves import switching_matrices
from movestate.walk.switching.sampler.sweep import error_sizes
from movestate.walk.switching.setup.parameters import natural_values
from movestate.walk.switching.setup.setting import Setting


def add_shared_error(setting: Setting, draws: Draws, rng: np.random.Generator) -> None:
    """Shift each drawn path of each segment, in place, by an error that all its Argos fixes have in common.

    A segment's first position has a flat prior, so Argos fixes say nothing about such an error and its posterior is
    its prior. Other kinds of fix do, so its variance falls with their share.
    """
    layout = setting.problem.layout
    if "scatter" in setting.errors.names:
        scatter = natural_values(layout, draws.values)[..., layout.sizes_at + setting.errors.names.index("scatter")]
        for chain, draw in np.ndindex(scatter.shape):
            shifts = scatter[chain, draw] * _unit_shared_errors(setting, rng)
            draws.paths[chain, draw] += shifts[setting.grid.segment_of_node] / setting.guide.east


def _unit_shared_errors(setting: Setting, rng: np.random.Generator) -> Complexes:
    segment = setting.grid.segment_of_fix
    share = np.bincount(segment, setting.errors.argos) / np.bincount(segment)
    return _student(np.sqrt(np.column_stack([share, share])), setting.problem.fixes.df, rng)


def _student(scales: Floats, df: float, rng: np.random.Generator) -> Complexes:
    """Bivariate t errors, from scales[errors, 2]."""
    normal: Complexes = (scales * rng.standard_normal(scales.shape)).view(complex)[:, 0]
    return normal / np.sqrt(rng.chisquare(df, len(normal)) / df) if np.isfinite(df) else normal


def simulate_fixes(setting: Setting, values: Floats, path: Complexes, rng: np.random.Generator) -> pd.DataFrame:
    """Each segment starts where `path` does."""
    grid, surface, layout = setting.grid, setting.guide.surface, setting.problem.layout
    matrices = switching_matrices(layout, setting.problem.switching, values)
    whole, uniforms = np.array([0, grid.n_nodes]), rng.random(grid.n_nodes)
    states = simulate_path(matrices, setting.problem.switching.matrix_of_node, matrices[-1], whole, uniforms)
    points = surface.place(setting.guide.points, path)
    steps = _walk(setting, values, states, points, rng)

    true = surface.place(points[grid.node - 1], grid.share * steps[grid.node])
    fixes = _observe(setting, error_sizes(layout, values), true, rng)
    table = setting.table.loc[grid.rows].reset_index(drop=True)
    return table.assign(
        **surface.coordinates(fixes),
        **{f"true_{name}": column for name, column in surface.coordinates(true).items()},
        true_state=state_column(setting, states)[grid.node],
    )


def _walk(setting: Setting, values: Floats, states: Integers, points: Complexes, rng: np.random.Generator) -> Complexes:
    """Overwrite all but each segment's first point. Returns the step into each node, as it set out."""
    grid, surface, layout = setting.grid, setting.guide.surface, setting.problem.layout
    natural = natural_values(layout, values)
    persistence = natural[layout.persistence_at[grid.segment_of_node] + states]
    noise = natural[layout.noise_at[grid.segment_of_node, None] + np.arange(2)]
    jolts = (noise * rng.standard_normal(noise.shape)) @ [1, 1j]
    steps, arriving = np.zeros((2, grid.n_nodes), complex)
    for place in range(1, np.diff(grid.bounds).max()):
        t = grid.bounds[:-1][np.diff(grid.bounds) > place] + place
        steps[t] = persistence[t] * arriving[t - 1] + jolts[t]
        points[t] = surface.place(points[t - 1], steps[t])
        arriving[t] = steps[t] / surface.turn(points[t - 1], points[t])
    return steps


def _observe(setting: Setting, sizes: Floats, true: Complexes, rng: np.random.Generator) -> Complexes:
    surface, errors, observations = setting.guide.surface, setting.errors, setting.problem.fixes
    sizes = sizes[observations.size_of]
    error = _student(np.hypot(sizes[:, :2] * errors.lengths, sizes[:, 2:3]), observations.df, rng)
    true = surface.place(true, sizes[:, 2] * _unit_shared_errors(setting, rng)[setting.grid.segment_of_fix])
    fixes, before = surface.place(true, error * errors.major_axis), errors.before
    waiting = sizes[:, 3] > 0
    while waiting.any():
        j = np.flatnonzero(waiting & ~waiting[before])
        behind = surface.offset(true[j], fixes[before[j]]) / errors.major_axis[j]
        carried = sizes[j, 3] * (behind.real + 1j * errors.roundness[j] * behind.imag)
        fixes[j], waiting[j] = surface.place(true[j], (error[j] + carried) * errors.major_axis[j]), False
    return fixes
