"""Does the model take the animal as far as it really went?"""

from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.hmm.core.structure import Structure
from movestate.hmm.data.table import Table
from movestate.hmm.results.tracks import Stage, simulated_columns, step_unit
from movestate.results.findings import Finding
from movestate.tracks.places.ground import Ground

_LONGEST_RUN, _MOST_ROWS, _N_LAGS = 1000, 4000, 12
_ROWS_AT_ONCE = 500_000
_CLEAR_RATIO = 1.5


def straying(
    structure: Structure, theta: Floats, table: Table, replicates: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, Floats, Floats]:
    """Labels of some statistics, their values in the data, and those [replicates, statistics] of simulated tracks.

    "displacement" is the mean distance between fixes `lag` rows apart, and "range" the mean distance of a fix from its
    segment's centre. Both use the start of the longest segments. Where the table has no track, there are none.
    """
    lengths = np.minimum(np.diff(table.bounds), _LONGEST_RUN)
    if not {"step", "angle"} <= structure.model.streams.keys() or step_unit(table.frame) is None or lengths.max() < 4:
        return pd.DataFrame({"statistic": [], "lag": []}), np.empty(0), np.empty((replicates, 0))
    longest = np.argsort(-lengths, kind="stable")
    chosen = longest[np.cumsum(lengths[longest]) <= _MOST_ROWS]
    rows = np.concatenate([table.bounds[segment] + np.arange(lengths[segment]) for segment in chosen])
    segments = np.repeat(np.arange(len(chosen)), lengths[chosen])
    lags = np.unique(np.geomspace(1, lengths.max() // 2, _N_LAGS).round().astype(int))
    ground = Ground.of(table.frame)
    real = ground.in_space(ground.positions(table.frame.iloc[rows]))
    real[np.isin(rows, table.missed)] = np.nan
    simulated = []
    for batch in np.array_split(np.arange(replicates), 1 + replicates * len(rows) // _ROWS_AT_ONCE):
        bounds = np.r_[0, np.cumsum(np.tile(lengths[chosen], len(batch)))]
        stage = Stage(
            table.frame,
            table.bounds,
            np.tile(rows, len(batch)),
            bounds,
            table.elapsed,
        )
        columns, _ = simulated_columns(structure, theta, stage, rng)
        tracks = ground.in_space(np.array([columns[axis] for axis in ground.axes])).reshape(len(batch), *real.shape)
        simulated += [_statistics(track + 0 * real, segments, lags) for track in tracks]
    labels = pd.DataFrame({"statistic": ["displacement"] * len(lags) + ["range"], "lag": [*lags, lengths.max()]})
    return labels, _statistics(real, segments, lags), np.array(simulated)


def _statistics(points: Floats, segments: Integers, lags: Integers) -> Floats:
    offsets = [(points[lag:] - points[:-lag])[segments[lag:] == segments[:-lag]] for lag in lags]
    placed = ~np.isnan(points[:, 0])
    counts = np.maximum(np.bincount(segments[placed]), 1)
    centres = np.transpose([np.bincount(segments[placed], axis) / counts for axis in points[placed].T])
    offsets.append(points[placed] - centres[segments[placed]])
    distances = [np.sqrt(np.einsum("ij,ij->i", each, each)) for each in offsets]
    return np.array([np.nanmean(each) if np.isfinite(each).any() else np.nan for each in distances])


def straying_findings(banded: pd.DataFrame) -> list[Finding]:
    """From the statistics with the columns `observed`, `simulated`, `lower` and `upper`."""
    if banded.empty:
        return []
    misses = np.abs(np.log(banded["simulated"] / banded["observed"]))
    misses = misses[~banded["observed"].between(banded["lower"], banded["upper"]) & (misses > np.log(_CLEAR_RATIO))]
    if len(misses) < 2:
        return [Finding("like_simulated_tracks", "Simulated tracks stray about as far as the real ones.")]
    row: Any = banded.loc[misses.idxmax()]
    what = "range" if row["statistic"] == "range" else f"displacement over {row['lag']} rows"
    cause = "a home range or a place of return" if row["simulated"] > row["observed"] else "a destination or a drift"
    sentence = (
        f"The {what} of simulated tracks is {row['simulated'] / row['observed']:.2g} times that of the real ones: the "
        f"model may lack {cause}. That need not harm the states, but do not use it to predict where animals go."
    )
    return [Finding("unlike_simulated_tracks", sentence, advice="Add a landmark, and toward() on the mean turn.")]
