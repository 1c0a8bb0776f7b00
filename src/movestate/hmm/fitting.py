"""From a model and a table to a `Fit`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.common.errors import ModelError
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.core.semi_markov import AgedTerms
from movestate.hmm.core.structure import Structure
from movestate.hmm.data.table import Table
from movestate.hmm.estimation.ascent import Penalised, maximise
from movestate.hmm.estimation.penalties import first_precision, tune_penalties
from movestate.hmm.estimation.quadratic import Quadratic
from movestate.hmm.estimation.search import find_optima
from movestate.hmm.estimation.starts import diverse_starts, given_start, split_starts
from movestate.hmm.fit import Fit
from movestate.hmm.results.tables import starting_values
from movestate.hmm.solution import Outcome, Solution
from movestate.hmm.spec.model import Specification
from movestate.inference.search import SAME_OPTIMUM, Optimum, best_sound, optima_table
from movestate.results.names import checked_names

MAX_STARTS = 10_000
MAX_AGE = 2000
_STARTS_WITH_STAYS = 8
_FEW_ROWS = 0.01


def fit_model(model: Specification, data: Any, *, seed: int | None, starts: int | None, init: Any) -> Fit:
    table = Table(data, as_given=model.time is not None)
    if isinstance(init, Fit):
        init = starting_values(init.solution.structure, init.solution.theta)
    structure, series = Structure.learn(model, table)
    if model.dwell is not None:
        return _fit_with_stays(Likelihood(structure, series), table, seed, starts, init)
    return fit_likelihood(Likelihood(structure, series), table, seed=seed, starts=starts, init=init)


def _fit_with_stays(likelihood: Likelihood, table: Table, seed: int | None, starts: int | None, init: Any) -> Fit:
    """The plain chain gives one start, and shows how long stays can be. They are followed until none outlasts that."""
    model, learnt, series = likelihood.structure.model, likelihood.structure.learnt, likelihood.series
    plain_structure = Structure(replace(model, dwell=None), learnt)
    plain = fit_likelihood(Likelihood(plain_structure, series), table, seed=seed, starts=starts, init=init).solution

    def following(n_ages: float) -> Likelihood:
        scales = learnt.scales._replace(n_ages=int(min(1.25 * n_ages + 10, MAX_AGE)))
        return Likelihood(Structure(model, learnt._replace(scales=scales)), series)

    starts = starts or (1 if init is not None else _STARTS_WITH_STAYS * (model.n_states - 1))
    fit = fit_likelihood(
        following(_longest_stay(plain)),
        table,
        seed=seed,
        starts=starts,
        init=starting_values(plain_structure, plain.theta),
    )
    while (n_ages := fit.solution.structure.chain.scales.n_ages) < MAX_AGE and _outlasts(fit.solution):
        objective = Penalised(following(1.3 * n_ages), fit.solution.precision)
        (theta,), (value,), (converged,) = maximise(objective, fit.solution.theta[None])
        optima = fit.optima.assign(
            log_likelihood=fit.optima["log_likelihood"].mask(fit.optima["kind"] == "best", value)
        )
        fit = _finish(objective, table, Optimum(theta, float(value), 1, bool(converged)), optima, seed)
    _longest_stay(fit.solution)
    return fit


def _longest_stay(solution: Solution) -> int:
    likelihood = solution.scored()[1]
    edges = likelihood.series.bout_edges(likelihood.terms(solution.theta).most_probable_path())
    if (longest := int(np.diff(edges).max())) > MAX_AGE:
        raise ModelError(
            f"One stay lasts about {longest:,} rows, and with dwell= the limit is {MAX_AGE:,}. "
            "Use a longer interval between rows, or leave dwell= out."
        )
    return longest


def _outlasts(solution: Solution) -> bool:
    terms = solution.scored()[1].terms(solution.theta)
    return isinstance(terms, AgedTerms) and terms.smoothing.rows_at_last_age > _FEW_ROWS


def fit_likelihood(
    likelihood: Likelihood,
    table: Table,
    *,
    seed: int | None,
    starts: int | None = None,
    init: Any = None,
    smaller: Fit | None = None,
) -> Fit:
    """`smaller`, a fit with one state fewer, supplies half of the starts, and a likelihood that must be met."""
    structure, series = likelihood.structure, likelihood.series
    if starts is not None and not (isinstance(starts, int | np.integer) and 1 <= starts <= MAX_STARTS):
        raise ModelError(f"starts must be a whole number from 1 to {MAX_STARTS:,}, not {starts!r}.")
    objective = Penalised(likelihood, first_precision(structure))
    n_values = sum(np.count_nonzero(~np.isnan(y)) for y in series.values.values())
    if n_values <= (n_free := np.count_nonzero(objective.precision == 0)):
        raise ModelError(f"{n_values} values are too few for a model with {n_free} parameters.")
    rng = np.random.default_rng(seed)

    def draw_starts(count: int) -> Floats:
        special = [] if init is None else [given_start(structure, series, init, rng)]
        if smaller and count > 1:
            special.append(split_starts(smaller.solution.structure, smaller.solution.theta, structure, count // 2, rng))
        count -= sum(map(len, special))
        return np.vstack(special + ([diverse_starts(structure, series, count, rng)] if count else []))

    below = (smaller.solution.structure, smaller.solution.theta) if smaller else None
    optima = find_optima(objective, draw_starts, rng, starts or (None if init is None else 1), below)
    best = best_sound(optima)
    if smaller and not structure.penalised and (not best or best.value < smaller.log_likelihood - SAME_OPTIMUM):
        # The smaller fit is itself a point of this model, with one state there twice.
        twice = split_starts(smaller.solution.structure, smaller.solution.theta, structure, 1, rng)[0]
        best = Optimum(structure.canonical(twice), float(objective(twice[None]).value[0]), 1, smaller.converged)
        optima = sorted([best, *optima], key=lambda optimum: -np.nan_to_num(optimum.value, nan=-np.inf))
    if best is None:
        reasons = "; ".join(list(dict.fromkeys(str(optimum.fault) for optimum in optima))[:3])
        advice = (
            "Check those"
            if any(optimum.fault and optimum.fault.kind == "impossible" for optimum in optima)
            else "Try fewer states, or a family for counts if values are rounded"
        )
        raise ModelError(f"No start gave a sound fit with {structure.n_states} states ({reasons}). {advice}.")
    return _finish(objective, table, best, _optima_table(structure, optima, best), seed)


def _finish(objective: Penalised, table: Table, best: Optimum, optima: pd.DataFrame, seed: int | None) -> Fit:
    likelihood, precision = objective
    structure, theta, value, converged = likelihood.structure, best.theta, best.value, best.converged
    n_parameters: float = structure.size
    quadratic = None
    if structure.penalised:
        theta, precision, quadratic, converged = tune_penalties(objective, theta)
        if not np.allclose(ordered := structure.canonical(theta), theta):
            theta, precision = ordered, structure.relabel(precision, structure.state_order(theta))
            quadratic = Quadratic.at(likelihood, theta, precision)
        value = float(likelihood(theta[None]).value[0])
        n_parameters = float(quadratic.degrees_of_freedom(precision).sum())
    n_observations = int(np.count_nonzero(likelihood.series.observed))
    outcome = Outcome(value, n_parameters, n_observations, converged, optima, None if seed is None else int(seed))
    return Fit(
        Solution(
            structure,
            theta,
            precision,
            outcome,
            quadratic,
            likelihood,
            table,
            checked_names(structure.model.state_names, structure.n_states),
        )
    )


def _optima_table(structure: Structure, optima: list[Optimum], best: Optimum) -> pd.DataFrame:
    with np.errstate(all="ignore"):
        means = structure.state_means(np.array([optimum.theta for optimum in optima]))
    means[~np.isfinite([optimum.value for optimum in optima])] = np.nan
    return optima_table(optima, best, **{f"mean{state}": column for state, column in enumerate(means.T, start=1)})
