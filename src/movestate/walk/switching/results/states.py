"""The states' chances: along covariates, and at the fixes."""

from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.common.columns import side_by_side
from movestate.common.errors import DataError, ModelError
from movestate.common.wording import listed
from movestate.inference.estimates import Label, labelled
from movestate.kernels.compiling import kernel
from movestate.kernels.filtering import forecast_segment
from movestate.kernels.transitions import stationary_distributions, transition_matrices
from movestate.results.asking import asked_rows
from movestate.walk.paths.intervals import Intervals
from movestate.walk.switching.results.sample import Sample
from movestate.walk.switching.sampler.problem import ChainState, Problem
from movestate.walk.switching.sampler.state_moves import score_states, switching_matrices

MAX_PREDICTIONS = 2000
_DRAWS = 400


def prediction_table(sample: Sample, covariates: Any, intervals: Intervals) -> pd.DataFrame:
    setting, n = sample.fitted("Prediction"), sample.model.n_states
    if n == 1:
        raise ModelError("With one state there are no transitions to predict.")
    asked = asked_rows({} if covariates is None else covariates, MAX_PREDICTIONS)
    if unknown := [name for name in asked if name not in setting.typical]:
        raise DataError(
            f"The model does not use {listed(unknown)}. Its covariates are: {listed(setting.typical) or 'none'}."
        )
    rows = asked.assign(**{name: value for name, value in setting.typical.items() if name not in asked})
    design = setting.design.matrix(rows)
    coefficients = sample.values[sample.spread(_DRAWS), setting.problem.layout.coefficients_at :]
    logits = coefficients.reshape(len(coefficients), n * (n - 1), -1) @ design.T
    matrices = np.array([transition_matrices(each) for each in logits])

    # Where a covariate cycles, the chain never settles at the chances of any one value.
    cyclic = any(factor.kind == "cycle" for factor in setting.design.formula.factors)
    labels = [Label("transition", "", i + 1, j + 1) for i, j in np.ndindex(n, n)]
    labels += [
        Label("chain", name, i + 1) for name in (("occupancy", "stationary")[cyclic], "dwell_time") for i in range(n)
    ]
    dwell = 1 / (matrices * (1 - np.eye(n))).sum(axis=3)
    settled = stationary_distributions(matrices, np.arange(len(rows)))
    drawn = np.concatenate([matrices.reshape(*matrices.shape[:2], -1), settled, dwell], axis=2).T.reshape(
        -1, len(logits)
    )
    found = intervals.summarise(drawn)
    numbers = {"estimate": found["median"], "se": drawn.std(axis=1), "lower": found["lower"], "upper": found["upper"]}
    table = labelled(labels, numbers | {"note": ""}, len(rows)).drop(columns="term")
    return side_by_side(rows.iloc[np.arange(len(table)) % len(rows)], table)


def chance_limits(sample: Sample, node: Integers, intervals: Intervals) -> dict[str, Floats]:
    """`lower` and `upper` [states, nodes]: how the states' chances vary over drawn paths and parameters."""
    problem, n, paths = sample.fitted("Decoding").problem, sample.model.n_states, sample.spread(_DRAWS)
    drawn = np.empty((n, len(node), len(paths)), np.float32)
    for k, path in enumerate(paths):
        on_plane = sample.offsets[path] * sample.guide.east
        chain = ChainState(sample.values[path], sample.states[path], sample.weights, on_plane, np.empty((0, 0)))
        drawn[..., k] = _smooth(problem, chain)[:, node]
    found = intervals.summarise(drawn.reshape(-1, len(paths)))
    return {name: found[name].reshape(n, -1) for name in ("lower", "upper")}


@kernel
def _smooth(problem: Problem, chain: ChainState) -> Floats:
    """[states, nodes] given the path."""
    n_states, n_nodes, matrix_of_node = problem.layout.n_states, len(chain.path), problem.switching.matrix_of_node
    chances, predicted = np.empty((n_states, n_nodes)), np.empty((n_nodes, n_states))
    score_states(problem, chain, chances)
    matrices = switching_matrices(problem.layout, problem.switching, chain.values)
    predicted[0].fill(1 / n_states)
    forecast_segment(chances, matrices, matrix_of_node, 0, n_nodes, predicted)
    for t in range(n_nodes - 1, -1, -1):
        total = 0.0
        for i in range(n_states):
            later = 1.0 if t + 1 == n_nodes else 0.0
            for j in range(n_states if t + 1 < n_nodes else 0):
                later += matrices[matrix_of_node[t + 1], i, j] * chances[j, t + 1] / predicted[t + 1, j]
            chances[i, t] *= predicted[t, i] * later
            total += chances[i, t]
        for i in range(n_states):
            chances[i, t] /= total
    return chances
