"""What the fit says of each fix: the state there, and how far to trust its position."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from movestate.common.arrays import Floats, Integers
from movestate.common.jobs import run_jobs
from movestate.families.links import LOGIT
from movestate.inference.intervals import Quantities, z_for
from movestate.kernels.lanes import WIDTH
from movestate.tracks.coordinates import axes_of
from movestate.walk.continuous.estimation.likelihood import Likelihood
from movestate.walk.continuous.kernels.arrays import SPREADS
from movestate.walk.continuous.solution import Applied

_CERTAIN = 1e-9
# Nodes times draws, and the least and the most draws.
_WORK, _DRAWS, _JOBS = 1e7, (48, 1024), 2
_WEIGHING_DRAWS = 40
_FIRST_OUTLYING = 2


def decode_table(applied: Applied, level: float | None, seed: int | None) -> pd.DataFrame:
    fixes, nodes = applied.record.fixes, applied.nodes
    # Fixes at one time share the last of their nodes.
    places = np.searchsorted(nodes.clock, applied.record.clock, side="right") - 1
    n_each = int(np.clip(_WORK / len(nodes.clock), *_DRAWS)) // (WIDTH * _JOBS)
    certain = applied.solution.structure.n_states == 1
    chances = np.ones((len(places), 1)) if certain else state_chances(applied, n_each, seed)[places]
    columns = {"state": chances.argmax(axis=1) + 1} | {f"p{k + 1}": p for k, p in enumerate(chances.T)}
    if level is not None:
        z, limits = z_for(level), [chances, chances]
        if not certain:
            margin, noise = (
                z * _spread(applied, places),
                z * np.sqrt(chances * (1 - chances) / (n_each * WIDTH * _JOBS)),
            )
            reaches = (np.hypot(expit(logit(chances) + side * margin) - chances, noise) * side for side in (-1, 1))
            limits = [np.clip(chances + reach, 0, 1) for reach in reaches]
        for k in range(chances.shape[1]):
            columns[f"p{k + 1}_lower"], columns[f"p{k + 1}_upper"] = limits[0][:, k], limits[1][:, k]
    leading = ["id", "time", *axes_of(fixes)]
    others = fixes.drop(columns=leading).rename(columns={name: f"{name}_original" for name in [*columns, "state_name"]})
    return pd.concat([fixes[leading], pd.DataFrame(columns), others], axis=1)


def state_chances(applied: Applied, n_each: int, seed: int | None) -> Floats:
    """[nodes, states] at the estimate."""
    tasks = [(applied.solution.theta, n_each, rng) for rng in np.random.default_rng(seed).spawn(_JOBS)]
    return np.asarray(np.mean(run_jobs(_chances, applied.likelihood, tasks, "Decoding", local=True), axis=0).clip(0, 1))


def _chances(likelihood: Likelihood, task: tuple[Floats, int, np.random.Generator]) -> Floats:
    theta, n_each, rng = task
    return likelihood.passes(theta[None]).choose(n_each, rng).chances


def _spread(applied: Applied, places: Integers) -> Floats:
    """The standard error of each log-odds, from a step of one standard error along each axis of the parameters."""
    solution = applied.solution
    quantities = Quantities(partial(_odds_at, applied.likelihood, places), LOGIT, WIDTH)
    found = quantities.at(
        solution.structure.near(solution.theta, np.vstack([0 * solution.theta, solution.uncertainty.steps])),
        "Computing intervals",
    )
    centre = next(found)
    return np.asarray(np.sqrt(sum((odds - centre) ** 2 for odds in found)).reshape(len(places), -1))


def _odds_at(likelihood: Likelihood, places: Integers, theta: Floats) -> Floats:
    chances = likelihood.passes(theta).rough_chances(places)[: len(theta)]
    return np.asarray(logit(chances.clip(_CERTAIN, 1 - _CERTAIN)).reshape(len(theta), -1))


def fix_table(applied: Applied, seed: int | None) -> pd.DataFrame:
    record, fixes = applied.record, applied.nodes.course.fix >= 0
    passes = applied.likelihood.passes(applied.solution.theta[None])
    spreads = passes.choose(_WEIGHING_DRAWS // WIDTH, np.random.default_rng(seed)).spreads[fixes] % len(SPREADS)
    shares = np.array([np.mean(spreads == k, axis=(1, 2)) for k in range(len(SPREADS))])
    weight, (used, outlier) = np.full(len(record.table), np.nan), np.zeros((2, len(record.table)), bool)
    weight[record.rows], used[record.rows] = np.power(SPREADS, -2) @ shares, True
    outlier[record.rows], outlier[record.wild] = shares[_FIRST_OUTLYING:].sum(axis=0) > 0.5, True
    return record.table.assign(used=used, weight=weight / np.nanmean(weight), outlier=outlier)
