"""New fixes, drawn from the model rather than from the posterior."""

import numpy as np
import pandas as pd

from movestate.common.arrays import Complexes, Floats, Integers
from movestate.kernels.paths import simulate_path
from movestate.walk.switching.results.shared_error import student
from movestate.walk.switching.sampler.integration import first_share
from movestate.walk.switching.sampler.state_moves import switching_matrices
from movestate.walk.switching.sampler.sweep import error_sizes
from movestate.walk.switching.setup.parameters import natural_values
from movestate.walk.switching.setup.setting import Setting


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
        true_state=pd.arrays.IntegerArray(states.astype(np.int64) + 1, grid.place_in_segment < 2)[grid.node],
    )


def _walk(setting: Setting, values: Floats, states: Integers, points: Complexes, rng: np.random.Generator) -> Complexes:
    """Overwrite all but each segment's first point. Returns the step into each node, as it set out."""
    grid, surface, layout = setting.grid, setting.guide.surface, setting.problem.layout
    natural = natural_values(layout, values)
    persistence = natural[layout.persistence_at[grid.segment_of_node] + states]
    noise = natural[layout.noise_at[grid.segment_of_node, None] + np.arange(2)]
    jolts = (noise * rng.standard_normal(noise.shape)) @ [1, 1j]
    highest = natural[layout.persistence_at + layout.n_states - 1]
    jolts[grid.bounds[:-1] + 1] /= np.sqrt([first_share(setting.problem.nodes, each) for each in highest])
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
    error = student(np.hypot(sizes[:, :2] * errors.lengths, sizes[:, 2:3]), observations.df, rng)
    shared = student(np.ones((len(setting.grid.segments), 2)), observations.df, rng)
    true = surface.place(true, sizes[:, 2] * shared[setting.grid.segment_of_fix])
    fixes, before = surface.place(true, error * errors.major_axis), errors.before
    waiting = sizes[:, 3] > 0
    while waiting.any():
        j = np.flatnonzero(waiting & ~waiting[before])
        behind = surface.offset(true[j], fixes[before[j]]) / errors.major_axis[j]
        carried = sizes[j, 3] * (behind.real + 1j * errors.roundness[j] * behind.imag)
        fixes[j], waiting[j] = surface.place(true[j], (error[j] + carried) * errors.major_axis[j]), False
    return fixes
