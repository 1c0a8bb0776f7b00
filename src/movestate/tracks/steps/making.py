"""From fixes to steps and turns at one interval."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import pandas as pd

from movestate.common.account import Account
from movestate.common.arrays import Booleans, Floats, Integers
from movestate.common.durations import format_interval, parse_interval
from movestate.common.errors import DataError
from movestate.common.limits import MAX_ROWS, check_limit
from movestate.common.rows import take_rows
from movestate.common.wording import counted, listed, option
from movestate.geo.geodesy import geodesics, solar_hour, wrap_angle
from movestate.io.names import columns_for
from movestate.io.tables import read_sheets
from movestate.tracks.argos import is_argos
from movestate.tracks.coordinates import PLANAR, apart, axes_of, points_of, resemble_degrees
from movestate.tracks.options import ReadOptions, StepOptions, check_options
from movestate.tracks.reading import set_aside, tracks_from
from movestate.tracks.steps.schedule import (
    Chain,
    Schedule,
    candidate_intervals,
    common_interval,
    default_tolerance,
    find_schedule,
    follow_schedule,
)
from movestate.tracks.steps.screening import find_leaps, surplus_fixes
from movestate.tracks.times import epoch_seconds

# By default a gap of more than this many intervals starts a new segment.
MAX_GAP_INTERVALS = 10


def make_steps(tracks: Any, interval: Any = None, **options: Unpack[StepOptions]) -> pd.DataFrame:
    """Steps and turns from a tracks table, with one row for each fix used and an empty row for each one missed.

    Row t has the `step` from fix t to the next (geodesic km, or the unit of planar coordinates) and the turning
    `angle` at fix t (radians, anticlockwise). Fixes keep their own `id` and `time`, by which they join to the
    input. No position is interpolated. One warning counts the rows left out; `inspect` lists them.

    - `interval`: such as "1h". By default, the shortest that suits nearly all the animals' schedules.
    - `tolerance`: how far a step's duration may be from the interval. By default a tenth of it, or a little more
      for intervals under 15 minutes.
    - `max_gap`: a longer gap starts a new `segment`. By default 10 intervals.
    - `keep_spikes`: keep fixes that leap far away and straight back, which are otherwise treated as missed.
    """
    check_options(options, StepOptions)
    account = Account()
    sheets = read_sheets(tracks, account)
    known: ReadOptions = {}
    columns = sheets[0].table.columns
    if isinstance(tracks, pd.DataFrame) and set(axes := axes_of(tracks)) <= set(columns):
        # In a tracks table the names have settled meanings, and x and y are planar.
        known = {"x": axes[0], "y": axes[1], "crs": PLANAR if axes[0] == "x" else None}
        known["id"] = "id" if "id" in columns else None
        known["time"] = "time" if "time" in columns else "none" if "time_original" in columns else None
    table = tracks_from(sheets, known, account)
    if known.get("crs") == PLANAR and "x_scale" not in table and resemble_degrees(*points_of(table)):
        account.cautions.append(
            "x and y were taken as planar, but look like degrees. If they are, name them lon and lat."
        )
    if needs_walk(table):
        account.cautions.append(
            "These fixes have errors too large for steps and turns to describe behaviour. Use SwitchingWalk."
        )
    steps, _ = Fixes.screened(table, options, account).steps(interval, account)
    account.tell()
    return steps


def needs_walk(tracks: pd.DataFrame) -> bool:
    """Whether most fixes are from Argos, or state errors that are large beside the moves between them."""
    if "error_model" not in tracks:
        return False
    placed = tracks.dropna(subset=axes_of(tracks))
    points = points_of(placed)
    usual_move = np.median(apart(points[:, 1:], points[:, :-1])) if len(placed) > 1 else 0
    is_rough = (placed["error_model"] == "given") & (placed["x_scale"] > 0.1 * usual_move)
    return bool((is_argos(placed) | is_rough).mean() > 0.5)


@dataclass
class Fixes:
    """The `rows` of a tracks table that steps may use, with their animals' numbers, places and times in seconds."""

    tracks: pd.DataFrame
    rows: Integers
    animals: Integers
    points: Floats
    seconds: Floats | None
    options: StepOptions
    jumps: Integers

    @classmethod
    def screened(cls, tracks: pd.DataFrame, options: StepOptions, account: Account) -> "Fixes":
        animals = pd.factorize(tracks["id"])[0]
        seconds = epoch_seconds(tracks["time"]) if "time" in tracks else None
        fixes = cls(tracks, np.arange(len(tracks)), animals, points_of(tracks), seconds, options, np.empty(0, int))
        fixes._keep(~np.isnan(fixes.points[0]))
        if not len(fixes.rows):
            raise DataError("No row has a position.")
        if "error_model" in tracks and not needs_walk(tracks):
            fixes._drop(is_argos(tracks)[fixes.rows], "an Argos fix among GPS fixes, too rough for steps", account)
        if fixes.seconds is not None:
            surplus, differs = surplus_fixes(fixes.points, fixes.seconds, fixes.is_first)
            if differs.sum() > max(3, 0.3 * len(differs)):
                raise DataError(
                    f"{counted(int(differs.sum()), 'row')} repeat an animal and time with another position. Either "
                    f"several animals share a name, which {option('id', 'COLUMN')} settles, or the times lack their "
                    f"clock or seconds, which {option('time', 'DATE,TIME')} may add."
                )
            copies = surplus & ~differs
            fixes._drop(copies, "a repeat of another row's time and position", account)
            reason = "a second position at one time (the one nearest the fixes before and after is kept)"
            fixes._drop(differs[~copies], reason, account)
        leaps = find_leaps(fixes.points, fixes.seconds, np.flatnonzero(fixes.is_first))
        suspect = leaps.jumps | leaps.spikes if options.get("keep_spikes") else leaps.jumps
        fixes.jumps = fixes.rows[suspect]
        if suspect.any():
            first = tracks.iloc[fixes.jumps[0]]
            place = f"at {first['time']:%Y-%m-%d %H:%M}" if "time" in first else f"in row {first.name + 1}"
            account.cautions.append(
                f"{counted(len(fixes.jumps), 'implausibly fast move')} stayed in the data, the first by "
                f"{first['id']!r} {place}. Check for false fixes, or travel before release."
            )
        if not options.get("keep_spikes"):
            reason = "a spike far off the track and straight back, which keep_spikes=True (--keep-spikes) keeps"
            fixes._drop(leaps.spikes, reason, account)
        return fixes

    @property
    def is_first(self) -> Booleans:
        return np.concatenate([[True], self.animals[1:] != self.animals[:-1]])

    @cached_property
    def schedules(self) -> dict[str, Schedule]:
        if self.seconds is None:
            return {}
        starts = np.flatnonzero(self.is_first)
        names = self.tracks["id"].iloc[self.rows[starts]]
        return dict(zip(names, map(find_schedule, np.split(self.seconds, starts[1:])), strict=False))

    @cached_property
    def candidates(self) -> dict[float, float]:
        return candidate_intervals(list(self.schedules.values()))

    def chain(self, interval: float) -> Chain:
        assert self.seconds is not None
        tolerance, max_gap = self._allowances(interval)
        chain = follow_schedule(self.seconds, self.is_first, interval, tolerance, max_gap)
        return Chain(self.rows[chain.rows], chain.advance)

    def steps(self, interval: Any, account: Account) -> tuple[pd.DataFrame, pd.Timedelta | None]:
        """The steps table and its interval."""
        if self.seconds is None:
            if interval is not None:
                raise DataError(f"An interval needs times, but none were recognised. Give {option('time', 'COLUMN')}.")
            return self._untimed_steps(account), None
        if not self.candidates:
            raise DataError("No animal has two fixes, so there are no steps.")
        suggested = common_interval(self.candidates)
        seconds = suggested if interval is None else parse_interval(interval).total_seconds()
        if self._allowances(seconds)[0] >= seconds / 2:
            raise DataError(f"The tolerance must be under half the interval of {format_interval(seconds)}.")
        chain = self.chain(seconds)
        if not chain.n_steps:
            raise DataError(
                f"No two fixes of an animal are {format_interval(seconds)} apart. "
                f"Try {option('interval', format_interval(suggested))}."
            )
        sizes = np.maximum(chain.advance, 1)
        check_limit(int(sizes.sum()), MAX_ROWS, "Rows of steps", f"Use a shorter {option('max_gap', 'DURATION')}.")
        steps = _with_steps(_with_empty_rows(self.tracks, chain), np.repeat(chain.advance == 0, sizes))
        self._account_for(chain, seconds, interval is None, account)
        return steps, pd.Timedelta(seconds=seconds)

    def _untimed_steps(self, account: Account) -> pd.DataFrame:
        tracks, axes = self.tracks, axes_of(self.tracks)
        is_used = np.zeros(len(tracks), bool)
        is_used[self.rows] = True
        segments = _untimed_segments(tracks)
        is_step = is_used[:-1] & is_used[1:] & (np.diff(segments) == 0)
        has_step = np.isin(segments, segments[:-1][is_step])
        if not has_step.any():
            raise DataError("No animal has two fixes in a row, so there are no steps.")
        tracks = tracks.assign(**{axis: tracks[axis].where(is_used) for axis in axes})
        tracks = account.without(tracks, ~has_step, "the animal or burst has no two fixes in a row")
        return _with_steps(tracks.reset_index(drop=True), np.diff(segments[has_step], append=-1) != 0)

    def _allowances(self, interval: float) -> tuple[float, float]:
        """The tolerance and the longest gap within a segment, in seconds."""
        defaults = {"tolerance": float(default_tolerance(interval)), "max_gap": MAX_GAP_INTERVALS * interval}
        tolerance, max_gap = (
            default if (given := self.options.get(name)) is None else parse_interval(given, name).total_seconds()
            for name, default in defaults.items()
        )
        return tolerance, max_gap

    def _account_for(self, chain: Chain, interval: float, is_inferred: bool, account: Account) -> None:
        name = format_interval(interval)
        unused = np.zeros(len(self.tracks), bool)
        unused[self.rows] = True
        unused[chain.rows] = False
        account.leave_out(self.tracks, unused, f"between the fixes of the {name} schedule, or with no step near")
        if is_inferred and len(self.candidates) > 1:
            shares = ", ".join(f"{format_interval(i)} suits {share:.0%}" for i, share in self.candidates.items())
            account.remarks.append(
                f"Schedules differ, and steps of unlike duration cannot share a model. {name} is the shortest interval "
                f"that suits nearly all the tracking time, each animal counting equally ({shares}). "
                f"To choose another, give {option('interval', format_interval(next(iter(self.candidates))))}."
            )
        tolerance, max_gap = map(format_interval, self._allowances(interval))
        account.remarks.append(
            f"Steps last {name} ± {tolerance}: {len(chain.rows):,} of {counted(len(self.rows), 'fix')} were used, "
            f"giving {counted(chain.n_steps, 'step')} in {counted(int((chain.advance == 0).sum()), 'segment')}. "
            f"Missed fixes became {counted(int(np.maximum(chain.advance - 1, 0).sum()), 'empty row')}, "
            f"and a gap over {max_gap} starts a new segment."
        )
        if lost := sorted(self.schedules.keys() - set(self.tracks["id"].iloc[chain.rows[chain.advance == 0]])):
            account.cautions.append(f"No step of {name} could be made for {listed(lost)}.")
        if chain.n_steps < 0.5 * np.maximum(chain.advance, 1).sum() - len(self.schedules):
            account.cautions.append(
                f"Fewer than half the rows have a step: the fixes keep poorly to {name}. Compare intervals with "
                "`inspect`, or use SwitchingWalk (`movestate track`), which needs no schedule."
            )

    def _keep(self, kept: Booleans) -> None:
        if not kept.all():
            self.rows, self.animals, self.points = self.rows[kept], self.animals[kept], self.points[:, kept]
            self.seconds = None if self.seconds is None else self.seconds[kept]

    def _drop(self, dropped: Booleans, reason: str, account: Account) -> None:
        rows = np.zeros(len(self.tracks), bool)
        rows[self.rows[dropped]] = True
        account.leave_out(self.tracks, rows, reason)
        self._keep(~dropped)


def _untimed_segments(tracks: pd.DataFrame) -> Integers:
    """With no times, only a change of animal, burst or segment shows a break."""
    is_new = np.zeros(len(tracks), bool)
    for name in columns_for(tracks, "burst"):
        changes = np.diff(pd.factorize(tracks[name].ffill())[0], prepend=-1) != 0
        # A column that changes on most rows numbers the fixes.
        if name == "id" or changes.mean() <= 0.5:
            is_new |= changes
    return np.cumsum(is_new)


def _with_empty_rows(tracks: pd.DataFrame, chain: Chain) -> pd.DataFrame:
    """The chain's fixes, with a row that has only an animal and a time for each missed fix."""
    sizes = np.maximum(chain.advance, 1)
    table = tracks.reset_index(drop=True)
    if sizes.sum() == len(chain.rows):
        return table if len(chain.rows) == len(table) else take_rows(table, chain.rows).reset_index(drop=True)
    rows = np.repeat(chain.rows, sizes)
    is_empty = np.diff(rows, prepend=-1) == 0
    times = tracks["time"].to_numpy("datetime64[us]")[rows]
    starts, empty = np.flatnonzero(~is_empty), np.flatnonzero(is_empty)
    after = np.searchsorted(starts, empty)
    last, following = starts[after - 1], starts[after]
    times[empty] += (times[following] - times[last]) * (empty - last) // (following - last)
    filled = take_rows(table.drop(columns=["id", "time"]), np.where(is_empty, -1, rows))
    keys = pd.DataFrame({"id": table["id"].array.take(rows), "time": pd.DatetimeIndex(times, tz="UTC")}, copy=False)
    return pd.concat([keys, filled], axis=1)


def _with_steps(table: pd.DataFrame, is_last: Booleans) -> pd.DataFrame:
    """Add segments, steps and turns to evenly spaced rows. `is_last` marks each segment's last row."""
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
    if axes[0] == "lon" and "time" in table:
        # An empty row has a time of day too, which is that of the last fix's longitude.
        added["solar_hour"] = solar_hour(epoch_seconds(table["time"]), table["lon"].ffill().to_numpy())
    leading = table.columns.intersection(["id", "time", *axes], sort=False)
    others = set_aside(table.drop(columns=leading), ["segment", *added])
    steps = pd.concat([table[leading], pd.DataFrame(added, copy=False), others], axis=1)
    steps.insert(1, "segment", np.cumsum(is_last) - is_last + 1)
    return steps
