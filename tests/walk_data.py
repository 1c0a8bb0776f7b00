"""Simulated walks, written apart from the package so that they can check it."""

import numpy as np
import pandas as pd

START = pd.Timestamp("2024-01-01", tz="UTC")


def walk(rng, n_nodes, persistence=(0.2, 0.9), noise=(1.0, 0.7), matrices=None):
    """Positions [nodes, 2] and states from 0. `matrices` is one transition matrix, or one for each node."""
    n_states = len(persistence)
    if matrices is None:
        matrices = 0.9 * np.eye(n_states) + 0.1 / n_states
    matrices = np.broadcast_to(matrices, (n_nodes, n_states, n_states))
    states, steps = np.zeros(n_nodes, int), np.zeros((n_nodes, 2))
    for t in range(1, n_nodes):
        states[t] = rng.choice(n_states, p=matrices[t, states[t - 1]] if t > 2 else None)
        steps[t] = persistence[states[t]] * steps[t - 1] + rng.normal(size=2) * noise
    return steps.cumsum(axis=0), states


def observe(rng, path, hours=None, scale=0.3, df=5):
    """Planar fixes of a path on an hourly grid, by default at random times that span it."""
    last = len(path) - 1
    if hours is None:
        hours = np.r_[0, np.sort(rng.uniform(0, last, last)), last].round(2)
    true = np.column_stack([np.interp(hours, np.arange(len(path)), axis) for axis in path.T])
    scale = np.broadcast_to(scale, true.shape)
    x, y = (true + scale * rng.normal(size=true.shape) / np.sqrt(rng.chisquare(df, (len(true), 1)) / df)).T
    time = START + pd.to_timedelta(np.round(np.asarray(hours) * 3600), unit="s")
    return pd.DataFrame({"id": "a", "time": time, "x": x, "y": y, "x_scale": scale[:, 0], "y_scale": scale[:, 1]})


def fixes(seed=1, n_nodes=60, **options):
    rng = np.random.default_rng(seed)
    return observe(rng, walk(rng, n_nodes, **options)[0])
