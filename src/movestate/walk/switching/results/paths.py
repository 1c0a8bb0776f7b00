"""Stored offsets from the guide, turned into positions, steps and states."""

import numpy as np
import pandas as pd

from movestate.common.arrays import Complexes, Floats, Integers
from movestate.tracks.coordinates import axes_of
from movestate.walk.switching.results.intervals import Intervals
from movestate.walk.switching.setup.setting import Setting

_CHUNK = 250_000  # positions at a time, to bound memory


def summarise_paths(
    setting: Setting, paths: Complexes, states: Integers, n_states: int, intervals: Intervals
) -> pd.DataFrame:
    """The posterior track, from paths[draws, nodes] and states[draws, nodes]."""
    nodes = np.arange(setting.grid.n_nodes)
    chunks = np.array_split(nodes, min(len(nodes), 1 + paths.size // _CHUNK))
    parts = [
        {
            **_positions(setting, paths, chunk, intervals),
            **_steps(setting, paths, chunk, intervals),
            **{f"p{state + 1}": (states[:, chunk] == state).mean(axis=0) for state in range(n_states)},
        }
        for chunk in chunks
    ]
    table = pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
    probabilities = table.columns[-n_states:]
    likeliest = table[probabilities].to_numpy().argmax(axis=1)
    table.insert(table.shape[1] - n_states, "state", state_column(setting, likeliest))
    table.loc[table["state"].isna(), probabilities] = np.nan
    return pd.concat([setting.grid.keys(), table], axis=1)


def tabulate_paths(setting: Setting, paths: Complexes, states: Integers) -> pd.DataFrame:
    """A row for each draw and node."""
    guide, nodes = setting.guide, np.arange(setting.grid.n_nodes)
    table = setting.grid.keys().iloc[np.tile(nodes, len(paths))].reset_index(drop=True)
    table.insert(0, "draw", np.repeat(np.arange(1, len(paths) + 1), len(nodes)))
    distance = _distances(setting, paths, nodes).ravel()
    return table.assign(
        **guide.surface.coordinates(guide.surface.place(guide.points, paths).ravel()),
        distance=distance,
        speed=distance * _speed_of_unit_step(setting),
        state=state_column(setting, states),
    )


def state_column(setting: Setting, states: Integers) -> pd.arrays.IntegerArray:
    """Numbered from 1. A segment's first two nodes have none, since no step comes before theirs."""
    missing = np.broadcast_to(setting.grid.place_in_segment < 2, states.shape)
    return pd.arrays.IntegerArray(states.ravel().astype(np.int64) + 1, missing.flatten())


def _positions(setting: Setting, paths: Complexes, nodes: Integers, intervals: Intervals) -> dict[str, Floats]:
    surface, origin = setting.guide.surface, setting.guide.points[nodes]
    offsets = paths[:, nodes].T.astype(complex, order="C")
    mean = offsets.mean(axis=1)
    centre = surface.place(origin, mean)
    # Spread is along east and north at the mean position, which near a pole are not those at the guide.
    deviations = (offsets - mean[:, None]) / surface.turn(origin, centre)[:, None]
    x_sd, y_sd = deviations.real.std(axis=1), deviations.imag.std(axis=1)
    columns = surface.coordinates(centre)
    columns |= {"x_sd": x_sd, "y_sd": y_sd}
    columns["xy_correlation"] = (deviations.real * deviations.imag).mean(axis=1) / (x_sd * y_sd)
    points = surface.place(centre[:, None], deviations)
    x, y = intervals.summarise(points.real), intervals.summarise(points.imag)
    summaries = {name: surface.coordinates(x[name] + 1j * y[name]) for name in ("median", "lower", "upper")}
    for axis in axes_of(setting.table):
        columns |= {f"{axis}_{name}": summary[axis] for name, summary in summaries.items()}
    return columns


def _steps(setting: Setting, paths: Complexes, nodes: Integers, intervals: Intervals) -> dict[str, Floats]:
    summary = intervals.summarise(np.ascontiguousarray(_distances(setting, paths, nodes).T))
    return {
        f"{quantity}_{name}".removesuffix("_mean"): factor * values
        for quantity, factor in (("distance", 1.0), ("speed", _speed_of_unit_step(setting)))
        for name, values in summary.items()
    }


def _distances(setting: Setting, paths: Complexes, nodes: Integers) -> Floats:
    """[draws, nodes] of the step into each node."""
    guide = setting.guide
    steps = guide.step[nodes] + paths[:, nodes] * guide.east[nodes] - paths[:, nodes - 1] * guide.east[nodes - 1]
    return np.where(setting.grid.place_in_segment[nodes] > 0, np.abs(steps), np.nan)


def _speed_of_unit_step(setting: Setting) -> float:
    return float((1000 if setting.geographic else 1) / setting.grid.interval.total_seconds())
