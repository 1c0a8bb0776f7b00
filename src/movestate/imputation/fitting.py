"""One HMM fitted to each drawn path, with the same states in all."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from movestate.common.arrays import Integers
from movestate.common.durations import parse_interval
from movestate.common.errors import ModelError, MovestateError, MovestateWarning
from movestate.common.jobs import run_jobs
from movestate.families import ANGLE
from movestate.families.links import wrap
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.data.series import Series
from movestate.hmm.data.table import Table
from movestate.hmm.fitting import fit_likelihood, fit_model
from movestate.hmm.results.tables import starting_values
from movestate.hmm.solution import Solution
from movestate.hmm.spec.model import Specification
from movestate.imputation.pooled import PooledFit
from movestate.imputation.solution import PooledSolution
from movestate.imputation.steps import drawn_steps
from movestate.results.findings import Finding
from movestate.walk.paths.results import PathResults

_FEWEST_DRAWS, _MOST_DRAWS = 2, 2000
_SEARCHES, _JUDGES = 3, 12


def impute(
    hmm: Specification,
    walk: PathResults,
    interval: Any,
    draws: int = 50,
    *,
    data: Any = None,
    aggregate: Mapping[str, Any] | None = None,
    prepare: Callable[[pd.DataFrame], pd.DataFrame] | None = None,
    seed: int | None = 0,
) -> PooledFit:
    """Fit an HMM to the steps of many paths drawn from a walk, and pool the fits by Rubin's rules.

    hmm: the model. Its streams may be `step`, `angle` and columns of `data` or of the fixes.
    walk: a fitted `ContinuousWalk` or `SwitchingWalk`.
    interval: the duration of a step, such as "1h".
    draws: the number of paths.
    data: other records, with `id` and `time`. Each joins the step in which it falls.
    aggregate: how to combine several records in one step, as in `{"depth": "max", "dives": "count"}`.
    prepare: a function that adds columns to one path's steps, such as covariates that depend on position.
    seed: decides the paths and the starts.

    >>> hours = pd.date_range("2024-05-01", periods=97, freq="h")
    >>> x, y = np.random.default_rng(0).normal(1, 0.5, (2, 97)).cumsum(axis=1)
    >>> fit = ms.ContinuousWalk(1).fit(pd.DataFrame({"time": hours, "x": x, "y": y}))
    >>> pooled = ms.impute(ms.HMM({"step": ms.Gamma()}, 1), fit, "2h", draws=5)
    >>> pooled.parameters()["estimate"].round().iloc[0].item()
    3.0
    """
    if not isinstance(hmm, Specification) or not isinstance(walk, PathResults):
        raise MovestateError('impute takes an HMM and then a fitted walk, as in ms.impute(hmm, walk_fit, "1h").')
    most = min(_MOST_DRAWS, walk.sampler.stored or _MOST_DRAWS)
    if not (isinstance(draws, int | np.integer) and _FEWEST_DRAWS <= draws <= most):
        raise MovestateError(f"draws must be a whole number from {_FEWEST_DRAWS} to {most:,}, not {draws!r}.")
    observed = hmm.modelled_columns()
    observed += [] if hmm.known_states is None else [hmm.known_states]
    rng = np.random.default_rng(seed)
    steps = drawn_steps(walk.sampler, parse_interval(interval), draws, data, aggregate, observed, hmm.covariates(), rng)
    frames = [each if prepare is None else prepare(each) for each in steps.tables]
    if not all(isinstance(frame, pd.DataFrame) and frame.index.equals(steps.tables[0].index) for frame in frames):
        raise MovestateError("`prepare` must return every row of the steps. To leave a value out, make it missing.")

    # One structure gives each coefficient the same meaning in every fit.
    first = fit_model(hmm, frames[0], seed=seed, starts=None, init=None)
    structure, tables = first.solution.structure, map(first.solution.table_of, frames)
    problems = [(Likelihood(structure, Series.of(table, hmm, structure.learnt.families)), table) for table in tables]
    searched = [first]
    for problem in problems[1:_SEARCHES]:
        with suppress(ModelError):
            searched.append(fit_likelihood(*problem, seed=seed))
    thetas = np.array([fit.solution.theta for fit in searched])
    reference = searched[int(np.argmax(sum(likelihood(thetas).value for likelihood, _ in problems[:_JUDGES])))]
    shared, rows = (reference.solution, seed), len(problems[0][1])
    ends = run_jobs(_refit, shared, problems, "Fitting drawn paths", local=True, rows=rows)
    solutions, findings = [end for end in ends if end is not None], steps.findings
    if len(solutions) < max(_FEWEST_DRAWS, draws / 2):
        raise ModelError(f"Only {len(solutions)} of {draws} drawn paths gave a sound fit. Try fewer states.")
    if len(solutions) < draws:
        sentence = f"{draws - len(solutions)} of {draws} drawn paths gave no sound fit, and were left out."
        findings.append(Finding("failed_imputations", sentence, True, "The intervals may be too narrow."))
    order = structure.state_order(np.median([each.theta for each in solutions], axis=0))
    solutions = [_reordered(each, order) for each in solutions]
    pooled = PooledFit(PooledSolution.of(solutions, reference.optima, steps.places, findings))
    for doubt in pooled.doubts():
        warnings.warn(doubt, MovestateWarning, stacklevel=2)
    return pooled


def _refit(shared: tuple[Solution, int | None], problem: tuple[Likelihood, Table]) -> Solution | None:
    """Climb from the reference's estimates, or search afresh if that ends in no sound fit."""
    reference, seed = shared
    for init in (starting_values(reference.structure, reference.theta), None):
        with suppress(ModelError):
            return _aligned(fit_likelihood(*problem, seed=seed, init=init).solution, reference)
    return None


def _aligned(solution: Solution, reference: Solution) -> Solution:
    """Each state takes the number of the reference's state that holds the same rows."""
    structure, likelihood = solution.structure, solution.scored()[1]
    ours, theirs = (likelihood.smoothed(each.theta) for each in (solution, reference))
    order = linear_sum_assignment(theirs @ ours.T, maximize=True)[1]
    solution = _reordered(solution, order if structure.can_relabel(order) else np.arange(len(order)))
    # Mean directions on either side of π are close.
    for emission in structure.emissions:
        places = emission.predictors.index[:, [link == ANGLE for link in emission.links], 0]
        places = places[places >= 0]
        solution.theta[places] = reference.theta[places] + wrap(solution.theta[places] - reference.theta[places])
    return solution


def _reordered(solution: Solution, order: Integers) -> Solution:
    if (order == np.arange(len(order))).all():
        return solution
    structure = solution.structure
    theta, precision = (structure.relabel(each, order) for each in (solution.theta, solution.precision))
    quadratic = solution.quadratic and solution.quadratic.at(solution.scored()[1], theta, precision)
    return replace(solution, theta=theta, precision=precision, quadratic=quadratic)
