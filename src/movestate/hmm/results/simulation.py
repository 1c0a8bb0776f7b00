"""Data drawn from a model, and the parametric bootstrap that refits to them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.common.errors import DataError, ModelError
from movestate.common.jobs import run_jobs
from movestate.formula import covariate_table
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.core.structure import Structure
from movestate.hmm.data.series import Series
from movestate.hmm.data.table import KEYS, MAX_ROWS, Table, side_by_side
from movestate.hmm.estimation.ascent import Penalised, maximise
from movestate.hmm.estimation.soundness import fault_in
from movestate.hmm.spec.model import stream_columns, stream_name

MAX_REPLICATES = 100_000


def simulate_series(
    structure: Structure, theta: Floats, like: Series, rng: np.random.Generator
) -> tuple[Series, Integers]:
    """New values and their states, with the segments, covariates and missing values of `like`."""
    blank = np.empty((structure.n_states, 0))
    path = structure.chain.on(like).terms(theta, blank).simulated_path(rng.random(len(like)))
    values: dict[str, Floats] = {}
    # A stream's own family comes first, and its first point mass has the last word.
    masses = [emission for emission in structure.emissions[::-1] if emission.mass]
    for emission in [emission for emission in structure.emissions if not emission.mass] + masses:
        parameters = emission.parameters_by_row(theta, like.covariates)
        drawn = emission.family.sample(rng, *(p[path, np.arange(p.shape[1])] for p in parameters))
        if emission.mass:
            drawn = np.where(drawn == 1, emission.point, values[emission.stream])
        values[emission.stream] = drawn
    for stream, y in like.values.items():
        values[stream][np.isnan(y)] = np.nan
    known = None if like.known is None else np.where(like.known >= 0, path, like.known)
    return replace(like, values=values, known=known), path


def simulate_table(structure: Structure, theta: Floats, table: Table, rng: np.random.Generator) -> pd.DataFrame:
    """The table's keys and covariates, with a simulated `state` and streams on every row."""
    covariates = covariate_table(table.frame, structure.model.covariates())
    like = Series({}, covariates, None, table.bounds)
    if structure.model.time == "continuous":
        like = replace(
            like,
            elapsed=np.full(len(table), structure.chain.scales.usual_gap) if table.elapsed is None else table.elapsed,
        )
    series, path = simulate_series(structure, theta, like, rng)
    columns = {key: table.frame[key].array for key in KEYS if key in table.frame}
    columns |= {name: values.array for name, values in covariates.items()}
    streams: dict[str, Floats] = {}
    for stream in structure.model.streams:
        name = stream_name(stream)
        streams |= dict(
            zip(stream_columns(stream), structure.learnt.families[name].write(series.values[name]), strict=True)
        )
    states = pd.DataFrame({"state": structure.chain.behaviour_of_state[path] + 1}, index=table.frame.index)
    return side_by_side(pd.DataFrame(columns | streams), states).iloc[table.positions()]


def rows_to_simulate(n_rows: int, structure: Structure, fitted: Table | None) -> Table:
    """One segment or, for a model with covariates, the fitted rows, repeated as new segments if need be."""
    if not 0 < n_rows <= MAX_ROWS:
        raise DataError(f"The number of rows to simulate must be from 1 to {MAX_ROWS:,}, not {n_rows:,}.")
    if not (needed := structure.model.covariates()):
        return Table(pd.DataFrame(index=range(n_rows)))
    if fitted is None:
        raise DataError(f"A loaded model holds no data: pass simulate a table with {', '.join(needed)}.")
    repeat, rows = np.divmod(np.arange(n_rows), len(fitted))
    frame = covariate_table(fitted.frame, needed).iloc[rows].reset_index(drop=True)
    segment = np.searchsorted(fitted.bounds, rows, "right") + repeat * (len(fitted.bounds) - 1)
    keys = {"id": fitted.frame["id"].array[rows]} if "id" in fitted.frame else {}
    return Table(frame.assign(**keys, segment=segment))


def bootstrap(objective: Penalised, theta: Floats, replicates: int, seed: int | None) -> Floats:
    """Estimates [R, P] from data simulated at theta, labelled to match it. Unsound refits are left out."""
    if not 20 <= replicates <= MAX_REPLICATES:
        raise ModelError(f"replicates must be from 20 to {MAX_REPLICATES:,}, not {replicates}.")
    seeds = np.random.SeedSequence(seed).spawn(replicates)
    refits = [end for end in run_jobs(_refit, (objective, theta), seeds, "Bootstrapping") if end is not None]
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
