"""Data drawn from a model, and the parametric bootstrap that refits to them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.common.columns import side_by_side
from movestate.common.errors import DataError, ModelError
from movestate.common.jobs import run_jobs
from movestate.formula.expressions import lag_of
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.core.structure import Structure
from movestate.hmm.data.table import KEYS, MAX_ROWS, Table
from movestate.hmm.estimation.ascent import Penalised, maximise
from movestate.hmm.estimation.soundness import fault_in
from movestate.hmm.results.feedback import simulate_series
from movestate.hmm.results.tracks import Stage, simulated_columns

MAX_REPLICATES = 100_000


def simulate_table(
    structure: Structure,
    theta: Floats,
    rows: Table | Stage,
    rng: np.random.Generator,
    places: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Keys, positions and covariates, with a simulated `state` and streams on every row."""
    if isinstance(rows, Stage):
        stage, segments = rows, np.repeat(np.arange(1, len(rows.bounds)), np.diff(rows.bounds))
        keys = {"id": stage.frame["id"].array[stage.rows]} if "id" in stage.frame else {}
        keys = keys | {"segment": segments} if _outside(structure) else {}
        if structure.model.time == "continuous":
            usual_gap, dated, _ = structure.learnt.scales
            times = usual_gap * np.arange(len(stage.rows))
            keys["time"] = pd.to_datetime(times, unit="h", utc=True) if dated else times
    else:
        stage = Stage(rows.frame, rows.bounds, np.arange(len(rows)), rows.bounds, rows.elapsed)
        keys = {key: rows.frame[key].array for key in KEYS if key in rows.frame}
    columns, path = simulated_columns(structure, theta, stage, rng, places)
    states = pd.DataFrame({"state": structure.chain.behaviour_of_state[path] + 1})
    simulated = side_by_side(pd.DataFrame(keys | columns), states)
    return simulated if isinstance(rows, Stage) else simulated.set_axis(rows.frame.index).iloc[rows.positions()]


def rows_to_simulate(n_rows: int, structure: Structure, fitted: Table | None) -> Stage:
    """One segment or, for a model with covariates, the fitted rows, repeated as new segments if need be."""
    if not 0 < n_rows <= MAX_ROWS:
        raise DataError(f"The number of rows to simulate must be from 1 to {MAX_ROWS:,}, not {n_rows:,}.")
    if not (needed := _outside(structure)):
        table = fitted or Table(pd.DataFrame(index=[0]))
        return Stage(table.frame, table.bounds, np.zeros(n_rows, int), np.array([0, n_rows]))
    if fitted is None:
        raise DataError(f"A loaded model holds no data: pass simulate a table with {', '.join(needed)}.")
    starts = (fitted.bounds[:-1] + np.arange(0, n_rows, len(fitted))[:, None]).ravel()
    bounds = np.append(starts[starts < n_rows], n_rows)
    return Stage(fitted.frame, fitted.bounds, np.arange(n_rows) % len(fitted), bounds)


def _outside(structure: Structure) -> list[str]:
    """The covariates that are not the model's own streams."""
    streams = structure.model.modelled_columns()
    return [column for column in structure.model.covariates() if lag_of(column)[0] not in streams]


def bootstrap(objective: Penalised, theta: Floats, replicates: int, seed: int | None) -> Floats:
    """Estimates [R, P] from data simulated at theta, labelled to match it. Unsound refits are left out."""
    if not 20 <= replicates <= MAX_REPLICATES:
        raise ModelError(f"replicates must be from 20 to {MAX_REPLICATES:,}, not {replicates}.")
    seeds = np.random.SeedSequence(seed).spawn(replicates)
    ends = run_jobs(_refit, (objective, theta), seeds, "Bootstrapping", rows=len(objective.likelihood.series))
    refits = [end for end in ends if end is not None]
    if len(refits) < 0.8 * replicates:
        raise ModelError(
            f"Only {len(refits)} of {replicates} bootstrap refits were sound: the data barely support this model."
        )
    return np.array(refits)


def _refit(shared: tuple[Penalised, Floats], seed: np.random.SeedSequence) -> Floats | None:
    from scipy.optimize import linear_sum_assignment

    (fitted, precision), theta = shared
    structure = fitted.structure
    # Random effects and smooths are drawn afresh, or the variation between animals would be left out.
    rng, random, truth = np.random.default_rng(seed), precision > 0, theta.copy()
    truth[random] = rng.normal(0, precision[random] ** -0.5)
    series, path = simulate_series(structure, truth, fitted.series, rng)
    likelihood = Likelihood(structure, series)
    (end,), _, (converged,) = maximise(Penalised(likelihood, precision), truth[None])
    if not converged or ((fault := fault_in(likelihood, end)) and fault.kind == "collapsed"):
        return None
    agreement = [np.bincount(path, p, structure.n_states) for p in likelihood.smoothed(end)]
    order = linear_sum_assignment(np.transpose(agreement), maximize=True)[1]
    return np.asarray((structure.relabel(end, order) if structure.can_relabel(order) else end) + (theta - truth))
