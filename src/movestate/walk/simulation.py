"""New fixes from the model."""

import numpy as np
import pandas as pd
from scipy.special import expit

from movestate.arrays import Floats, Integers
from movestate.kernels.paths import simulate_path
from movestate.walk.paths import coordinates, state_column
from movestate.walk.problem import Layout
from movestate.walk.setting import Setting
from movestate.walk.sweep import switching_matrices


def simulate_fixes(
    setting: Setting, layout: Layout, values: Floats, path: Floats, rng: np.random.Generator
) -> pd.DataFrame:
    """Each segment starts where `path` does."""
    grid, surface, errors = setting.grid, setting.guide.surface, setting.errors
    matrices = switching_matrices(layout, setting.switching, values)
    whole, uniforms = np.array([0, grid.n_nodes]), rng.random(grid.n_nodes)
    states = simulate_path(matrices, setting.switching.matrix_of_node, matrices[-1], whole, uniforms)
    points = surface.place(setting.guide.points, path)
    steps = _walk(setting, layout, values, states, points, rng)

    true = surface.place(points[grid.node - 1], grid.share * steps[grid.node])
    factors = np.exp(np.r_[0, values[layout.factors_at : layout.coefficients_at]])[errors.part_factor]
    error = (errors.axes * factors * rng.standard_normal(factors.shape)).sum(axis=1)
    if np.isfinite(df := setting.observations.df):
        error /= np.sqrt(rng.chisquare(df, len(error)) / df)
    table = setting.table.loc[grid.rows].reset_index(drop=True)
    return table.assign(
        **coordinates(setting, surface.place(true, error)),
        **{f"true_{name}": column for name, column in coordinates(setting, true).items()},
        true_state=state_column(setting, states)[grid.node],
    )


def _walk(
    setting: Setting,
    layout: Layout,
    values: Floats,
    states: Integers,
    points: Floats,
    rng: np.random.Generator,
) -> Floats:
    """Overwrite all but each segment's first point. Returns the step into each node, as it set out."""
    grid, surface = setting.grid, setting.guide.surface
    persistence = expit(values[layout.persistence_at[grid.segment_of_node] + states])
    noise = np.exp(values[layout.noise_at[grid.segment_of_node, None] + [0, 1]])
    jolts = (noise * rng.standard_normal(noise.shape)) @ [1, 1j]
    steps, arriving = np.zeros((2, grid.n_nodes), complex)
    for place in range(1, np.diff(grid.bounds).max()):
        t = grid.bounds[:-1][np.diff(grid.bounds) > place] + place
        steps[t] = persistence[t] * arriving[t - 1] + jolts[t]
        points[t] = surface.place(points[t - 1], steps[t])
        arriving[t] = steps[t] / surface.turn(points[t - 1], points[t])
    return steps
