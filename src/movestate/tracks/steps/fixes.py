"""The fixes that steps may use, and the table of steps that they give."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.account import Account
from movestate.common.arrays import Booleans, Floats, Integers
from movestate.common.durations import format_interval, parse_interval
from movestate.common.errors import DataError
from movestate.common.limits import MAX_ROWS, check_limit
from movestate.common.rows import spread_rows, take_rows
from movestate.common.wording import counted, listed, option
from movestate.io.names import columns_for
from movestate.tracks.argos import is_argos
from movestate.tracks.coordinates import apart, axes_of, points_of
from movestate.tracks.gaps import MAX_GAP_INTERVALS
from movestate.tracks.options import StepOptions
from movestate.tracks.steps.measuring import with_steps
from movestate.tracks.steps.schedule import (
    Chain,
    Schedule,
    candidate_intervals,
    common_interval,
    default_tolerance,
    find_schedule,
    follow_schedule,
)
from movestate.tracks.steps.screening import find_spikes, one_way_leaps, surplus_fixes
from movestate.tracks.steps.suitability import Suitability, tracked_time
from movestate.tracks.times import epoch_seconds

USE_WALK = "ms.ContinuousWalk (--model continuous), which takes every fix at its own time and with its own error"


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
    """The rows that were reached by a one-way leap, once there are steps."""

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
        if not options.get("keep_spikes"):
            spikes = find_spikes(fixes.points, fixes.seconds, np.flatnonzero(fixes.is_first))
            reason = "a spike far off the track and straight back, which keep_spikes=True (--keep-spikes) keeps"
            fixes._drop(spikes, reason, account)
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
        chain = chain.cut_after(self._leaps(chain.rows, chain.advance == 1, seconds, account))
        sizes = np.maximum(chain.advance, 1)
        check_limit(int(sizes.sum()), MAX_ROWS, "Rows of steps", f"Use a shorter {option('max_gap', 'DURATION')}.")
        steps = with_steps(_with_empty_rows(self.tracks, chain), np.repeat(chain.advance == 0, sizes), seconds, account)
        self._account_for(chain, seconds, interval is None, account)
        return steps, pd.Timedelta(seconds=seconds)

    def suitability(self, steps: pd.DataFrame, interval: pd.Timedelta | None) -> Suitability:
        """The verdict on what `steps` gave."""
        if self.seconds is None or interval is None:
            return Suitability(True, "The fixes have no times, so they can only be taken as evenly spaced steps.")
        seconds = interval.total_seconds()
        return Suitability.of(steps, seconds, tracked_time(self.seconds, self.is_first, seconds))

    def _leaps(self, rows: Integers, is_step: Booleans, interval: float | None, account: Account) -> Booleans:
        """Which of these rows of the tracks must end a segment, because the step to the next is a leap."""
        kept = slice(None) if len(rows) == len(self.rows) else np.searchsorted(self.rows, rows)
        points, animals = self.points[:, kept], self.animals[kept]
        lengths = np.where(is_step, np.append(apart(points[:, 1:], points[:, :-1]), np.nan), np.nan)
        leaps = one_way_leaps(lengths, animals, in_km=len(points) == 3, interval=interval)
        self.jumps = rows[np.flatnonzero(leaps) + 1]
        if leaps.any():
            first = self.tracks.iloc[self.jumps[0]]
            when = f"at {first['time']:%Y-%m-%d %H:%M}" if "time" in first else f"in row {first.name + 1}"
            outcome = "stayed in the data" if self.options.get("keep_spikes") else "became a break between segments"
            account.cautions.append(
                f"{counted(len(self.jumps), 'implausibly fast move')} {outcome}, the first by {first['id']!r} {when}. "
                "Check for false fixes, or fixes from before release."
            )
        return leaps & (not self.options.get("keep_spikes"))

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
        leaps = np.zeros(len(is_used), bool)
        leaps[self.rows] = self._leaps(self.rows, np.r_[is_step, False][self.rows], None, account)
        is_last = (np.diff(segments, append=-1) != 0) | leaps
        return with_steps(tracks.reset_index(drop=True), is_last[has_step], None, account)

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
                f"`inspect`, or use {USE_WALK}."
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
    sources, is_empty, times = spread_rows(tracks["time"].to_numpy("datetime64[us]")[chain.rows], sizes)
    rows = chain.rows[sources]
    filled = take_rows(table.drop(columns=["id", "time"]), np.where(is_empty, -1, rows))
    keys = pd.DataFrame({"id": table["id"].array.take(rows), "time": pd.DatetimeIndex(times, tz="UTC")}, copy=False)
    return pd.concat([keys, filled], axis=1)
