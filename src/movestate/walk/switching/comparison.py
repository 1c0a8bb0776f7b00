"""One table for switching walks that were fitted to the same fixes."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from movestate.common.durations import format_interval
from movestate.common.errors import ModelError
from movestate.common.wording import counted
from movestate.tracks.coordinates import axes_of
from movestate.walk.switching.posterior import Posterior


def compare_posteriors(posteriors: Mapping[str, Posterior] | Sequence[Posterior]) -> pd.DataFrame:
    """Rank switching walks by how well they forecast each fix from those before it. The lowest `waic` is best.

    posteriors: a list, or a dict by name. They may differ in any option, the interval included.

    `delta_waic` is the distance from the best, and means little unless it is over twice its error, `delta_se`.
    Only the `n_fixes` that every walk forecasts are counted.

    >>> time = pd.date_range("2024-01-01", periods=12, freq="h")
    >>> fixes = pd.DataFrame({"time": time, "x": np.arange(12), "y": np.arange(12) % 2, "x_scale": 1, "y_scale": 1})
    >>> compare_posteriors([ms.SwitchingWalk(n).fit(fixes) for n in (1, 2)])["n_fixes"].tolist()
    [11, 11]
    """
    given = list(posteriors.values() if isinstance(posteriors, Mapping) else posteriors)
    if not given or not all(isinstance(each, Posterior) for each in given):
        raise ModelError("Give a list or a dict of the posteriors of switching walks.")
    names = list(posteriors) if isinstance(posteriors, Mapping) else [_name(each) for each in given]
    tables = [each.sample.fitted("A comparison").table for each in given]
    data = [table[["id", "time", *axes_of(table)]].astype({"id": str}) for table in tables]
    for name, own in zip(names, data, strict=True):
        if not (own.shape == data[0].shape and (own.eq(data[0]) | own.isna() & data[0].isna()).all(axis=None)):
            raise ModelError(f"{names[0]!r} and {name!r} are not fits of the same fixes.")
    scores = np.full((2, len(given), len(data[0])), np.nan)
    for k, each in enumerate(given):
        scores[:, k, each.sample.grid.rows] = each.forecasts.log_density, each.forecasts.penalty
    log_density, penalty = scores[..., ~np.isnan(scores).any(axis=(0, 1))]
    waic = -2 * (log_density - penalty)
    excess = waic - waic[waic.sum(axis=1).argmin()]
    columns = {
        "model": names,
        "n_states": [each.n_states for each in given],
        "n_fixes": waic.shape[1],
        "effective_parameters": penalty.sum(axis=1),
        "converged": [each.converged for each in given],
        "waic": waic.sum(axis=1),
        "delta_waic": excess.sum(axis=1),
        "delta_se": excess.std(axis=1) * np.sqrt(waic.shape[1]),
    }
    return pd.DataFrame(columns).sort_values("waic", kind="stable", ignore_index=True)


def _name(posterior: Posterior) -> str:
    model, states = posterior.model, counted(posterior.n_states, "state")
    return f"{states}, {format_interval(posterior.interval)}, {model.transitions}, df {model.df:g}"
