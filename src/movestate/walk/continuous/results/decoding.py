"""What the fit says of each fix: the state there, and how far to trust its position."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, logit, softmax

from movestate.common.arrays import Floats, Integers
from movestate.families.links import LOGIT
from movestate.inference.intervals import Quantities, z_for
from movestate.tracks.coordinates import axes_of
from movestate.walk.continuous.estimation.likelihood import Likelihood
from movestate.walk.continuous.kernels import arrays
from movestate.walk.continuous.kernels.filtering import XX, XY, YY, X, Y
from movestate.walk.continuous.kernels.lanes import WIDTH
from movestate.walk.continuous.results.source import draw_offsets
from movestate.walk.continuous.solution import Applied

_CERTAIN = 1e-12
_WEIGHING_DRAWS = 16
_FIRST_OUTLYING = 2


def decode_table(applied: Applied, level: float | None) -> pd.DataFrame:
    fixes, solution, nodes = applied.record.fixes, applied.solution, applied.nodes
    # Fixes at one time share the last of their nodes.
    places = np.searchsorted(nodes.clock, applied.record.clock, side="right") - 1
    chances = applied.likelihood.passes(solution.theta[None]).chances(places)[0]
    columns = {"state": chances.argmax(axis=1) + 1} | {f"p{k + 1}": p for k, p in enumerate(chances.T)}
    if level is not None:
        margin = z_for(level) * _spread(applied, places, chances) if chances.shape[1] > 1 else np.zeros(chances.shape)
        for k, (p, each) in enumerate(zip(chances.T, margin.T, strict=True)):
            columns[f"p{k + 1}_lower"] = np.minimum(p, expit(_odds(p) - each)) if each.any() else p
            columns[f"p{k + 1}_upper"] = np.maximum(p, expit(_odds(p) + each)) if each.any() else p
    leading = ["id", "time", *axes_of(fixes)]
    others = fixes.drop(columns=leading).rename(columns={name: f"{name}_original" for name in [*columns, "state_name"]})
    return pd.concat([fixes[leading], pd.DataFrame(columns), others], axis=1)


def _spread(applied: Applied, places: Integers, chances: Floats) -> Floats:
    """The standard error of each log-odds, from a step of one standard error along each axis of the parameters."""
    solution = applied.solution
    curvature = solution.curvature
    steps = np.vstack([curvature.axes, curvature.flats, curvature.edges_at(1.0)])
    steps /= np.maximum(
        1, np.abs(steps).max(axis=1, keepdims=True) / 3 * (np.arange(len(steps)) < len(curvature.axes))[:, None]
    )
    quantities = Quantities(partial(_odds_at, applied.likelihood, places), LOGIT, WIDTH)
    centre, total = _odds(chances).ravel(), np.zeros(chances.size)
    for odds in quantities.at(solution.theta + steps, "Computing intervals"):
        total += (odds - centre) ** 2
    return np.sqrt(total).reshape(chances.shape)


def _odds_at(likelihood: Likelihood, places: Integers, theta: Floats) -> Floats:
    return _odds(likelihood.passes(theta).chances(places)[: len(theta)]).reshape(len(theta), -1)


def _odds(chances: Floats) -> Floats:
    return np.asarray(logit(chances.clip(_CERTAIN, 1 - _CERTAIN)))


def fix_table(applied: Applied, seed: int | None) -> pd.DataFrame:
    record, seen, errors = applied.record, applied.seen, applied.error_table
    offsets, _ = draw_offsets(applied, record.clock, _WEIGHING_DRAWS, np.random.default_rng(seed))
    # Of fixes at one time, the offsets are from the guide at the last.
    along = np.cumsum(record.guide.step)
    offsets += along[record.last_fix(record.clock)] - along
    drift = (
        errors[arrays.DRIFTS]
        * applied.solution.structure.error_sizes(applied.solution.theta).get("drift_scale", 0) ** 2
    )
    sizes, parts = np.square(arrays.SPREADS)[:, None], np.zeros((len(arrays.SPREADS), len(record.rows)))
    xx, xy, yy = sizes * seen[XX] + drift, sizes * seen[XY], sizes * seen[YY] + drift
    area = xx * yy - xy**2
    with np.errstate(divide="ignore"):
        prior = np.log(errors[arrays.TAIL] ** np.arange(len(sizes))[:, None]) - np.log(area) / 2
    for path in offsets:
        x, y = seen[X] - path.real, seen[Y] - path.imag
        parts += softmax(prior - (yy * x * x - 2 * xy * x * y + xx * y * y) / area / 2, axis=0) / len(offsets)
    weight, (used, outlier) = np.full(len(record.table), np.nan), np.zeros((2, len(record.table)), bool)
    weight[record.rows], used[record.rows] = (parts / sizes).sum(axis=0), True
    outlier[record.rows], outlier[record.wild] = parts[_FIRST_OUTLYING:].sum(axis=0) > 0.5, True
    return record.table.assign(used=used, weight=weight / np.nanmean(weight), outlier=outlier)
