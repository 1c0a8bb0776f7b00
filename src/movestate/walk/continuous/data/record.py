"""The fixes that a walk is fitted to: screened, cut into segments, and laid on a plane."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from movestate.common.arrays import Booleans, Complexes, Floats, Integers
from movestate.common.errors import DataError
from movestate.common.wording import counted, listed
from movestate.geo.guide import Guide, Moments
from movestate.geo.surfaces import Globe, Plane
from movestate.results.findings import Finding
from movestate.results.timeline import microseconds
from movestate.tracks.argos import is_argos
from movestate.walk.continuous.data.errors import Errors
from movestate.walk.continuous.data.schedule import TICKS, attempts_of
from movestate.walk.continuous.data.segments import leaps, longest_gaps, spikes, usual_gap
from movestate.walk.data.fixes import clean, complex_points, numbers, surface_of


@dataclass(frozen=True)
class Record:
    """The clock runs through all the segments in turn, and so orders every moment of every animal."""

    table: pd.DataFrame
    """All the rows, by animal and time."""
    rows: Integers
    """[fixes] those that are used."""
    wild: Integers
    """Those that are left out as spikes."""
    points: Complexes
    segment: Integers
    clock: Integers
    """[fixes] in ticks."""
    epochs: Integers
    """[segments] what turns the clock into ticks since 1970."""
    guide: Guide
    lengths: Floats
    """[fixes] of the step to the fix, and NaN at a segment's first."""
    hit: Booleans
    """[fixes] whether the fix was one that was due."""
    missed: Integers
    """On the clock, the fixes that were due and failed."""
    findings: list[Finding]

    @classmethod
    def of(cls, data: Any, max_gap: pd.Timedelta | None, missed_fixes: bool) -> Self:
        table, usable, notes = clean(data)
        surface, points, ticks = surface_of(table), complex_points(table), microseconds(table["time"])
        animals = pd.factorize(table["id"])[0]
        scales = np.nan_to_num(np.hypot(numbers(table, "x_scale"), numbers(table, "y_scale")))
        rows = np.flatnonzero(usable)
        lengths, gaps = _steps(surface, points[rows], ticks[rows], animals[rows])
        is_wild = spikes(surface, points[rows], lengths, scales[rows])
        wild, rows = rows[is_wild], rows[~is_wild]
        if len(wild):
            lengths, gaps = _steps(surface, points[rows], ticks[rows], animals[rows])
        silent = gaps > (longest_gaps(gaps, animals[rows]) if max_gap is None else max_gap.total_seconds())
        leaping = leaps(np.where(silent, np.nan, lengths), gaps, scales[rows])
        opens = np.isnan(gaps) | silent | leaping
        segment = np.cumsum(opens) - 1
        clock = np.cumsum(np.where(opens, TICKS, np.diff(ticks[rows], prepend=0)))
        moments = Moments(segment, np.arange(float(len(rows))))
        guide = Guide.through(surface, points[rows], moments, moments)

        failed = np.flatnonzero(np.isnan(points) & (animals >= 0) & table["time"].notna().to_numpy())
        attempts = attempts_of(
            _tag_kinds(table)[:, rows], animals[rows], ticks[rows], opens, (animals[failed], ticks[failed])
        )
        hit, missed = attempts.hit & missed_fixes, clock[attempts.next_fix] - attempts.lead
        missed = missed if missed_fixes else missed[:0]
        findings = [Finding("left_out", note) for note in notes]
        findings += _findings(table["id"], wild, rows[silent], rows[leaping], hit, missed, attempts.logged)
        epochs, lengths = (ticks[rows] - clock)[opens], np.where(opens, np.nan, lengths)
        return cls(table, rows, wild, points[rows], segment, clock, epochs, guide, lengths, hit, missed, findings)

    @cached_property
    def fixes(self) -> pd.DataFrame:
        return self.table if len(self.rows) == len(self.table) else self.table.iloc[self.rows].reset_index(drop=True)

    @cached_property
    def errors(self) -> Errors:
        return Errors.of(self.fixes, self.points, self.segment, self.guide, self.typical_step)

    @property
    def geographic(self) -> bool:
        return isinstance(self.guide.surface, Globe)

    @cached_property
    def opens(self) -> Booleans:
        return np.asarray(np.diff(self.segment, prepend=-1) > 0)

    @cached_property
    def gaps(self) -> Floats:
        """[fixes] seconds since the fix before, and NaN at a segment's first."""
        return np.where(self.opens, np.nan, np.diff(self.clock, prepend=0) / TICKS)

    @cached_property
    def interval(self) -> float:
        """A typical time between fixes, in seconds. Where they come in bursts, the median would be far too short."""
        gaps = self.gaps[self.gaps > 0]
        return max(float(np.median(gaps)), usual_gap(gaps) / 4) if len(gaps) else 1.0

    @cached_property
    def typical_step(self) -> float:
        moved = self.lengths[self.lengths > 0]
        return float(np.median(moved)) if len(moved) else 1.0

    @cached_property
    def moving(self) -> Booleans:
        """[segments] whether the position ever changes. A tag that repeats one position shows nothing of errors."""
        return np.asarray(np.bincount(self.segment, self.lengths > 0) > 0)

    @cached_property
    def labels(self) -> pd.DataFrame:
        """The `id` and `segment` of each segment."""
        labels = self.fixes.loc[self.opens, ["id"]].reset_index(drop=True)
        return labels.assign(segment=labels.groupby("id", observed=True).cumcount() + 1)

    def keys(self, clock: Integers) -> pd.DataFrame:
        """`id`, `segment` and `time`."""
        segment = self.segment[self.last_fix(clock)]
        time = pd.to_datetime((clock + self.epochs[segment]).astype("datetime64[us]"), utc=True)
        return self.labels.iloc[segment].reset_index(drop=True).assign(time=time)

    def clock_of(self, keys: pd.DataFrame) -> Integers:
        """The inverse of `keys`."""
        segment = pd.MultiIndex.from_frame(self.labels).get_indexer(pd.MultiIndex.from_frame(keys[["id", "segment"]]))
        return np.asarray(microseconds(keys["time"]) - self.epochs[segment])

    def last_fix(self, clock: Integers) -> Integers:
        return np.searchsorted(self.clock, clock, side="right") - 1

    def require_movement(self, n_parameters: int) -> None:
        """Each step gives two numbers."""
        n_steps = int(np.sum((self.gaps > 0) & self.moving[self.segment]))
        if (self.gaps > 0).any() and not self.moving.any():
            raise DataError("No animal's position ever changes, so there is no movement to model.")
        if 2 * n_steps < n_parameters:
            raise DataError(
                f"The tracks have {counted(n_steps, 'step')} from one time to the next, which is too few for a walk "
                f"with {n_parameters} parameters. Use more fixes or fewer states."
            )


def _steps(surface: Plane, points: Complexes, ticks: Integers, animals: Integers) -> tuple[Floats, Floats]:
    """The distance and the seconds to each fix, and NaN at an animal's first."""
    follows = np.where(np.diff(animals, prepend=-1) == 0, 1.0, np.nan)
    return np.abs(surface.offset(points, np.roll(points, 1))) * follows, np.diff(ticks, prepend=0) / TICKS * follows


def _tag_kinds(table: pd.DataFrame) -> Booleans:
    """[2, rows]: whether a fix was attempted at all, as Argos's are not; and whether it may keep a schedule.

    Positions with errors of the user's own, such as Motus bins, have regular times that say nothing of the tag.
    """
    stated = np.isfinite(numbers(table, "x_scale"))
    if "error_model" in table:
        stated &= ~table["error_model"].isin(["gps"]).to_numpy()
    return np.array([~is_argos(table), ~stated])


def _findings(
    ids: pd.Series, wild: Integers, silent: Integers, leaping: Integers, hit: Booleans, missed: Integers, logged: bool
) -> list[Finding]:
    sentences = {
        "spikes": (wild, "fix", "Left out {count} of {ids}: each lies alone, very far from the track."),
        "split": (silent, "long gap", "Split the tracks of {ids} at {count}, where nothing is estimated."),
        "leaps": (leaping, "step", "Split the tracks of {ids} at {count} far longer and faster than any other."),
    }
    found = [
        Finding(kind, sentence.format(count=counted(len(rows), noun), ids=listed(ids.iloc[rows].unique())))
        for kind, (rows, noun, sentence) in sentences.items()
        if len(rows)
    ]
    if len(missed):
        source = "By the empty rows" if logged else "By the tags' schedules"
        sentence = (
            f"{source}, {len(missed):,} of {len(missed) + hit.sum():,} fixes that were due failed. "
            "They count as evidence, with a chance of a fix for each state."
        )
        found.append(Finding("missed_fixes", sentence))
    return found
