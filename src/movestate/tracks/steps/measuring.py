"""The length of each step and the turn between two, as they would be over exactly one interval."""

from itertools import pairwise

import numpy as np
import pandas as pd

from movestate.common.account import Account
from movestate.common.arrays import Booleans, Floats, Integers
from movestate.common.wording import counted
from movestate.geo.geodesy import KM_PER_DEGREE, geodesics, solar_hour, wrap_angle
from movestate.tracks.coordinates import axes_of
from movestate.tracks.reading import set_aside
from movestate.tracks.times import epoch_seconds

# Zeros are the work of rounding if there are several, and many other steps are within this many units of it too.
_FEWEST_ZEROS, _FEWEST_NEAR, _NEAR = 3, 20, 50
_SHORTEST = 2000
_GOLDEN = (5**0.5 - 1) / 2


def with_steps(table: pd.DataFrame, is_last: Booleans, interval: float | None, account: Account) -> pd.DataFrame:
    """Add segments, steps and turns to rows about `interval` seconds apart. `is_last` marks each segment's end."""
    axes = axes_of(table)
    x, y = (table[axis].to_numpy(float) for axis in axes)
    to_x, to_y = (np.where(is_last, np.nan, np.roll(axis, -1)) for axis in (x, y))
    if axes[0] == "lon":
        length, departure, arrival = geodesics(x, y, to_x, to_y)
    else:
        length = np.hypot(to_x - x, to_y - y)
        departure = arrival = np.arctan2(to_y - y, to_x - x)
    has_turn = (length > 0) & (np.roll(length, 1) > 0)
    added = {"step": length, "angle": np.where(has_turn, wrap_angle(departure - np.roll(arrival, 1)), np.nan)}
    if np.count_nonzero(length == 0) >= _FEWEST_ZEROS:
        starts = np.flatnonzero(np.roll(is_last, 1))
        firsts = starts[~table["id"].iloc[starts].duplicated().to_numpy()]
        _lengthen_rounded_zeros(length, x, y, axes[0] == "lon", firsts, account)
    if interval is not None:
        seconds = epoch_seconds(table["time"])
        _scale_to_interval(length, np.diff(seconds, append=np.nan), interval, account)
        if axes[0] == "lon":
            # An empty row has a time of day too, which is that of the last fix's longitude.
            added["solar_hour"] = solar_hour(seconds, table["lon"].ffill().to_numpy())
    leading = table.columns.intersection(["id", "time", *axes], sort=False)
    others = set_aside(table.drop(columns=leading), ["segment", *added])
    steps = pd.concat([table[leading], pd.DataFrame(added, copy=False), others], axis=1)
    steps.insert(1, "segment", np.cumsum(is_last) - is_last + 1)
    return steps


def _scale_to_interval(length: Floats, duration: Floats, interval: float, account: Account) -> None:
    """Tags often take fixes sooner on the move than at rest, which would shorten the steps of one state alone."""
    is_off = (np.abs(duration - interval) > 1e-5) & ~np.isnan(length)
    if is_off.any():
        length[is_off] *= interval / duration[is_off]
        account.remarks.append(
            f"{counted(int(is_off.sum()), 'step')} lasted more or less than the interval, and were scaled to the "
            "distance covered in one interval at the same speed."
        )


def _lengthen_rounded_zeros(
    length: Floats, x: Floats, y: Floats, is_globe: bool, firsts: Integers, account: Account
) -> None:
    """A step too short for the coordinates to show belongs with the shortest steps, not in a class of its own.

    Tags differ in their rounding, so each animal is judged by its own steps first, and then with all the others.
    """
    is_zero = length == 0
    for start, end in [*pairwise([*firsts, len(length)]), (0, len(length))]:
        zeros = start + np.flatnonzero(length[start:end] == 0)
        if len(zeros) and np.count_nonzero(is_zero[start:end]) >= _FEWEST_ZEROS:
            # The rounding shows in the shortest steps.
            rows = start + np.flatnonzero(length[start:end] > 0)
            rows = rows[np.argpartition(length[rows], _SHORTEST)[:_SHORTEST]] if len(rows) > _SHORTEST else rows
            moves = np.abs([x[rows + 1] - x[rows], y[rows + 1] - y[rows]])
            if is_globe:
                moves *= KM_PER_DEGREE * np.array([np.cos(np.radians(y[rows])), np.ones(len(rows))])
            # Spread evenly over a disc, since a state would collapse on one repeated value.
            shares = np.arange(1, len(zeros) + 1) * _GOLDEN % 1
            length[zeros] = _rounding_unit(moves, min(len(zeros), _SHORTEST)) * np.sqrt(shares)
    if n_changed := np.count_nonzero(length[is_zero]):
        account.remarks.append(
            f"{counted(int(n_changed), 'step')} of 0 were too short for the rounded coordinates to show, and were "
            "given lengths below the smallest that they can."
        )


def _rounding_unit(moves: Floats, n_zeros: int) -> float:
    """The least move that the coordinates show, if many moves lie on a grid of that size. Otherwise 0."""
    unit = float(np.min(moves, axis=1, where=moves > 0, initial=np.inf).max())
    near = moves[:, moves.any(axis=0) & (moves.max(axis=0) <= _NEAR * unit)]
    if not np.isfinite(unit) or near.shape[1] < max(_FEWEST_NEAR, n_zeros / 2):
        return 0
    multiples = np.round(near[near > 0] / unit, 2)
    return unit if len(np.unique(multiples)) < 0.8 * len(multiples) else 0
