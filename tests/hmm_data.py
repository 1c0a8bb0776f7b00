"""Series simulated with NumPy alone, as independent truth for the HMM's tests."""

import numpy as np
import pandas as pd

import movestate as ms

MOVEMENT = {"step": ms.Gamma(), "angle": ms.VonMises()}
COUNTS = {"count": ms.Poisson()}
STICKY = np.array([[0.9, 0.1], [0.15, 0.85]])


def markov_path(matrices, n_rows, rng):
    """`matrices` is one matrix, or one for each row."""
    matrices = np.broadcast_to(matrices, (n_rows, *np.shape(matrices)[-2:])).cumsum(axis=-1)
    path = np.zeros(n_rows, dtype=int)
    for row, uniform in enumerate(rng.random(n_rows)):
        path[row] = np.searchsorted(matrices[row, path[row - 1], :-1], uniform)
    return path


def two_state_matrices(leave_first, leave_second):
    """From the logits of leaving each state, row by row."""
    first, second = np.broadcast_arrays(1 / (1 + np.exp(-leave_first)), 1 / (1 + np.exp(-leave_second)))
    return np.moveaxis([[1 - first, first], [second, 1 - second]], -1, 0)


def track(n_rows=600, matrices=STICKY, seed=0):
    rng = np.random.default_rng(seed)
    path = markov_path(matrices, n_rows, rng)
    step = rng.gamma(np.array([2, 4])[path], np.array([20, 50])[path])
    angle = rng.vonmises(np.array([np.pi, 0])[path], np.array([0.8, 3])[path])
    return pd.DataFrame({"step": step, "angle": angle, "truth": path + 1})


def counts(n_rows=400, rates=(1, 6), matrices=STICKY, seed=0):
    rng = np.random.default_rng(seed)
    path = markov_path(matrices, n_rows, rng)
    return pd.DataFrame({"count": rng.poisson(np.array(rates)[path]), "truth": path + 1})


def pick(table, parameter, state=None):
    """The rows of one parameter in a table of estimates."""
    rows = table[table["parameter"] == parameter]
    return rows if state is None else rows[rows["state"] == state].iloc[0]
