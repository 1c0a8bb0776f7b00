"""Steps and turns of drawn paths, joined by time to the user's other records."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from movestate.common.account import Account
from movestate.common.arrays import Floats, Integers
from movestate.common.durations import format_interval
from movestate.common.errors import DataError
from movestate.common.limits import check_limit
from movestate.common.wording import counted, listed
from movestate.hmm.data.table import as_frame
from movestate.results.findings import Finding
from movestate.results.timeline import microseconds
from movestate.tracks.steps.measuring import with_steps
from movestate.walk.paths.grouping import Grouping
from movestate.walk.paths.moments import MAX_TIMES, Moments, last_at_or_before
from movestate.walk.paths.sampler import Sampler

_TOLERANCE = 0.1
"""A record this share of an interval early still belongs to the step that it was due at."""
_MOSTLY_DRAWN = 0.8


class DrawnSteps(NamedTuple):
    tables: list[pd.DataFrame]
    """One for each path, all with the same rows."""
    places: dict[str, Floats]
    """The mean position of each row."""
    findings: list[Finding]


def drawn_steps(
    sampler: Sampler,
    interval: pd.Timedelta,
    n: int,
    data: Any,
    aggregate: Mapping[str, Any] | None,
    observed: list[str],
    covariates: list[str],
    rng: np.random.Generator,
) -> DrawnSteps:
    """Columns that `data` lacks come from the fixes: if `observed`, from one in the step, or else the nearest."""
    needed = observed + covariates
    segments, ground, step = sampler.segments, sampler.ground, interval // pd.Timedelta(1, "us")
    records = None if data is None else _Records.of(sampler, data, step)
    moments = segments.every(interval, 0 if records is None else records.phases[segments.animal])
    moments = moments.take(np.bincount(moments.segment)[moments.segment] > 1)
    if not len(moments.time):
        raise DataError(f"No track holds a whole step of {format_interval(interval)}. Give a shorter interval.")
    check_limit(n * len(moments.time), MAX_TIMES, "Steps in all draws", "Give fewer draws or a longer interval.")
    others, findings = pd.DataFrame(index=range(len(moments.time))), list[Finding]()
    if records is not None:
        others, findings = records.joined(sampler, moments, interval, aggregate, needed)
    measured = {"id", "segment", "time", "step", "angle", *ground.axes, *(["solar_hour"] * ("lon" in ground.axes))}
    from_fixes = [name for name in needed if name in sampler.source.fixes and name not in {*others, *measured}]
    keys = segments.keys(moments).drop(columns="segment")
    nearest = Grouping(sampler, [name for name in from_fixes if name not in observed], None).keys(moments)
    table = pd.concat([keys, others, nearest], axis=1)
    # An observation that was copied to every step near its fix would count many times.
    if once := [name for name in dict.fromkeys(observed) if name in from_fixes]:
        fixes = sampler.source.fixes
        rows = _step_of(sampler, moments, segments.animals.get_indexer(fixes["id"]), microseconds(fixes["time"]), step)
        table = table.join(fixes[once].groupby(rows).first())

    points = np.concatenate([paths.points for paths in sampler.batches(moments, n, rng)])
    is_last, seconds = np.append(moments.opens[1:], True), interval.total_seconds()
    tables = [with_steps(table.assign(**ground.columns(path)), is_last, seconds, Account()) for path in points]
    places = ground.columns(ground.from_space(ground.in_space(points).mean(axis=1)))
    return DrawnSteps(tables, places, findings + _resolution(tables, needed, interval))


class _Records(NamedTuple):
    table: pd.DataFrame
    animals: Integers
    phases: Integers
    """For each animal, a time at which its steps begin: its records' own, where they keep to the interval."""
    slack: Integers

    @classmethod
    def of(cls, sampler: Sampler, data: Any, step: int) -> "_Records":
        table, animals = sampler.segments.read(as_frame(data))
        times, (phases, slack) = microseconds(table["time"]), np.zeros((2, len(sampler.segments.animals)), np.int64)
        for animal, rows in table.groupby(animals).indices.items():
            offsets = times[rows[table["time"].iloc[rows].notna()]] % step
            if len(offsets) and abs(mean := np.exp(2j * np.pi * offsets / step).mean()) > 0.9:
                phases[animal] = offsets[np.cos(2 * np.pi * offsets / step - np.angle(mean)).argmax()]
                slack[animal] = _TOLERANCE * step
        return cls(table.reset_index(drop=True), animals, phases, slack)

    def joined(
        self,
        sampler: Sampler,
        moments: Moments,
        interval: pd.Timedelta,
        aggregate: Mapping[str, Any] | None,
        needed: list[str],
    ) -> tuple[pd.DataFrame, list[Finding]]:
        """A row for each moment, with the record that falls in the step which begins there."""
        owners, name = sampler.segments.animal[moments.segment], format_interval(interval)
        times = microseconds(self.table["time"]) + self.slack[self.animals]
        rows = _step_of(sampler, moments, self.animals, times, interval // pd.Timedelta(1, "us"))
        inside = rows >= 0
        if not inside.any():
            raise DataError("No time in `data` lies within a track. Times with no zone are taken as UTC.")
        values, rows = self.table[inside].drop(columns=["id", "time"]), rows[inside]
        left_out = f"Left out {counted(int((~inside).sum()), 'row')} of `data`, with no time or one outside the tracks."
        findings = [] if inside.all() else [Finding("records_outside", left_out, is_doubt=inside.mean() < 0.5)]
        every = range(len(owners))
        if not aggregate:
            if len(np.unique(rows)) < len(rows):
                column = next((each for each in needed if each in values), "dives")
                raise DataError(
                    f"Several rows of `data` fall in one step of {name}. Say how to combine them, as in "
                    f'aggregate={{"{column}": "mean"}}; "sum" and "max" also work, and "count" counts the rows.'
                )
            return values.set_axis(rows).reindex(every), findings
        if unknown := [column for column, how in aggregate.items() if column not in values and how != "count"]:
            raise DataError(f"`data` has no column {listed(unknown)} to aggregate. It has {listed(values, 40)}.")
        counts = [column for column, how in aggregate.items() if how == "count"]
        try:
            table = values.assign(**dict.fromkeys(counts, 1)).groupby(rows).agg(dict(aggregate)).reindex(every)
        except (AttributeError, TypeError) as error:
            raise DataError(f"`data` cannot be aggregated by {dict(aggregate)}: {error}") from error
        # A step with no event counts 0, but only from an animal's first record to its last.
        recorded = pd.Series(np.isin(every, rows))
        running = recorded.groupby(owners).cummax() & recorded[::-1].groupby(owners[::-1]).cummax()
        table.loc[running & ~recorded, counts] = 0
        # A sum of part of a step's records would be too small.
        for column in (column for column, how in aggregate.items() if how == "sum"):
            table.loc[rows[values[column].isna()], column] = np.nan
        return table, findings


def _step_of(sampler: Sampler, moments: Moments, animals: Integers, times: Integers, step: int) -> Integers:
    """The moment that begins the step in which each time of an animal falls, or -1."""
    owners = sampler.segments.animal[moments.segment]
    rows = last_at_or_before(owners, moments.time, animals, times)
    return np.where((owners[rows] == animals) & (times - moments.time[rows] < step), rows, -1)


def _resolution(tables: list[pd.DataFrame], needed: list[str], interval: pd.Timedelta) -> list[Finding]:
    """Pooling carries the walk's uncertainty, but cannot supply detail that the fixes never had."""
    name, findings = format_interval(interval), []
    lengths, turns = (np.array([table[column] for table in tables[:20]]) for column in ("step", "angle"))
    if "angle" in needed and np.count_nonzero(np.abs(turns) < 1e-4) > 0.2 * np.isfinite(turns).sum():
        raise DataError(f"The walk's paths run straight for longer than {name}. Give a longer interval.")
    for column, values in (("step", np.sqrt(lengths)), ("angle", np.exp(1j * turns))):
        values = values[:, np.isfinite(values).all(axis=0)]
        if (
            column in needed
            and values.size
            and (share := values.var(axis=0, ddof=1).mean() / values.var()) > _MOSTLY_DRAWN
        ):
            sentence = (
                f"The fixes hardly determine `{column}` at {name}: {min(share, 1):.0%} of its variance is between "
                "draws, so its estimates reflect the walk's model more than the animal."
            )
            findings.append(Finding("mostly_drawn", sentence, True, "Give a longer interval, or leave the stream out."))
    return findings
