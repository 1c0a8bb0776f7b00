"""From fixes to steps and turns at one interval."""

from typing import Any, Unpack

import numpy as np
import pandas as pd

from movestate.common.account import Account
from movestate.common.durations import format_interval
from movestate.common.errors import DataError
from movestate.common.wording import option
from movestate.tracks.coordinates import apart, axes_of, points_of, resemble_degrees
from movestate.tracks.options import StepOptions, check_options
from movestate.tracks.reading import as_tracks
from movestate.tracks.steps.fixes import USE_WALK, Fixes, needs_walk
from movestate.tracks.steps.suitability import ROUGH, Suitability, is_biased_part


def make_steps(tracks: Any, interval: Any = None, *, crs: Any = None, **options: Unpack[StepOptions]) -> pd.DataFrame:
    """Steps and turns from a tracks table, with one row for each fix used and an empty row for each one missed.

    Row t has the `step` from fix t to the next (geodesic km, or the unit of planar coordinates), scaled to one
    interval, and the turning `angle` at fix t (radians, anticlockwise). Fixes keep their own `id` and `time`, by which
    they join to the input. No position is interpolated. One warning counts the rows left out; `inspect` lists them.

    - `interval`: such as "1h". By default, the shortest that suits nearly all the animals' schedules, and the track
      is refused if that would leave a small and biased part of it.
    - `crs`: "planar" or "EPSG:4326", where `x` and `y` could be lengths or degrees.
    - `tolerance`: how far a step's duration may be from the interval. By default a tenth of it, or a little more
      for intervals under 15 minutes.
    - `max_gap`: a longer gap starts a new `segment`. By default 10 intervals.
    - `keep_spikes`: keep leaps, far away and straight back or one way, which otherwise make no step.

    >>> ms.make_steps(pd.DataFrame({"x": [0, 3, 3], "y": [0, 0, 4]}))[["step", "angle"]].round(2)
       step  angle
    0   3.0    NaN
    1   4.0   1.57
    2   NaN    NaN
    """
    check_options(options, StepOptions)
    account = Account()
    table = _as_tracks(tracks, crs, account)
    is_rough = needs_walk(table)
    too_rough = f"The errors of these fixes are too large for steps and turns to describe behaviour. Use {USE_WALK}"
    if is_rough and interval is None:
        raise DataError(f"{too_rough}, or give an {option('interval', 'DURATION')} whose steps dwarf the errors.")
    fixes = Fixes.screened(table, options, account)
    steps, chosen = fixes.steps(interval, account)
    verdict = fixes.suitability(steps, chosen)
    if is_rough and verdict.is_noisy:
        raise DataError(f"{too_rough}, or a longer {option('interval', 'DURATION')}.")
    if chosen is not None and interval is None and is_biased_part(steps, verdict.coverage, len(fixes.rows)):
        name = format_interval(chosen)
        raise DataError(
            f"These fixes keep no one schedule. Steps of {name} would cover {verdict.coverage:.0%} of the tracked "
            f"time, and a part so small can give biased shares of behaviour. Use {USE_WALK}. To have the steps all the "
            f"same, give {option('interval', name)}."
        )
    if verdict.is_noisy:
        account.cautions.append(f"{verdict.reason} Use {USE_WALK}.")
    account.tell()
    return steps


def steps_suit(tracks: Any, interval: Any = None, *, crs: Any = None, **options: Unpack[StepOptions]) -> Suitability:
    """Whether steps cover at least 80% of the tracked time, and the error of a fix is small beside them.

    The arguments are those of `make_steps`. The answer is true or false, and its `reason` says why in a sentence.

    >>> hours = pd.date_range("2024-05-01", periods=6, freq="h")
    >>> steps_suit(pd.DataFrame({"time": hours, "x": [0, 1, 3, 4, 6, 9], "y": 0})).reason
    'Steps of 1h cover 100% of the tracked time, and the error of a fix is small beside them.'
    """
    check_options(options, StepOptions)
    account = Account()
    table = _as_tracks(tracks, crs, account)
    if needs_walk(table) and interval is None and "time" in table:
        return ROUGH
    fixes = Fixes.screened(table, options, account)
    return fixes.suitability(*fixes.steps(interval, account))


def _as_tracks(tracks: Any, crs: Any, account: Account) -> pd.DataFrame:
    table = as_tracks(tracks, account, crs=crs)
    is_assumed_planar = crs is None and "x" in getattr(tracks, "columns", ()) and axes_of(table) == ["x", "y"]
    if is_assumed_planar and "x_scale" not in table and _could_be_degrees(table):
        raise DataError(
            'x and y look like degrees. If they are, name them lon and lat, or give make_steps crs="EPSG:4326". '
            'If they are metres, kilometres or any other length, give it crs="planar".'
        )
    return table


def _could_be_degrees(tracks: pd.DataFrame) -> bool:
    """Whether planar positions fit the globe and keep well away from 0,0, unlike an arena's or a simulation's."""
    points = points_of(tracks.dropna(subset=["x", "y"]))
    points = points[:, points.any(axis=0)]
    if points.shape[1] < 2 or not (points % 1).any():
        return False
    radii, (x, y) = np.hypot(*points), points
    is_remote = radii.min() > max(0.3 * np.ptp(radii), 30 * np.median(apart(points[:, 1:], points[:, :-1])))
    return resemble_degrees(x, y) or bool(is_remote and -180 <= x.min() <= x.max() <= 360 and np.abs(y).max() <= 90)
