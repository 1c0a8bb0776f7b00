"""What a file holds, and what a fit would use of it."""

from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any, Unpack

import pandas as pd

from movestate.common.account import Account
from movestate.common.durations import format_interval
from movestate.common.errors import DataError
from movestate.common.wording import counted, listed, option
from movestate.io.tables import Sheet, read_sheets
from movestate.tracks.gaps import with_missed_rows
from movestate.tracks.motus import detections_from, receivers
from movestate.tracks.options import Options, check_options
from movestate.tracks.reading import is_motus, series_from, tracks_from, with_fixes
from movestate.tracks.roles.positions import find_coordinates
from movestate.tracks.steps.fixes import Fixes, needs_walk
from movestate.tracks.steps.suitability import ROUGH, Suitability, tracked_time

_KINDS = {
    "gps": "Tracks with precise fixes, for an HMM of steps and turns (`movestate fit`)",
    "argos": "Tracks with rough fixes, for a walk that allows for their errors (`movestate track`)",
    "motus": "Motus detections, for `locate` and a walk (`movestate track`)",
    "series": "A series with no coordinates, for an HMM of its columns (`movestate fit --stream`)",
}
_UNSUITED = "Tracks that steps do not suit, for the continuous walk (`movestate fit`), which uses every fix"
_KEYS = ["id", "segment", "time"]
_MOST_ROWS_SHOWN = 40


@dataclass(repr=False, eq=False)
class Inspection:
    """The result of `inspect`. `kind` is "gps", "argos", "motus" or "series".

    `tracks` is None for "motus" and "series". `steps` is the table to fit an HMM to: None for "motus", and for
    "argos" unless an interval was given. `interval` is None where there are no steps or no times.
    """

    kind: str
    _account: Account
    tracks: pd.DataFrame | None = None
    steps: pd.DataFrame | None = None
    interval: pd.Timedelta | None = None
    _fixes: Fixes | None = None
    rows: pd.Index | None = None
    """Where there are no times to join by, the number of each row of `steps` among its file's data rows."""
    _detections: pd.DataFrame | None = None

    @cached_property
    def suitability(self) -> Suitability | None:
        """Whether steps suit these tracks, with the `reason`. None where there are no tracks."""
        if self._fixes is None or self.steps is None:
            return None if self.tracks is None else ROUGH
        return self._fixes.suitability(self.steps, self.interval)

    @property
    def step_unit(self) -> str | None:
        if self.tracks is None:
            return None
        return "km" if "lon" in self.tracks else "coordinate units"

    @property
    def notes(self) -> list[str]:
        """Sentences on what was done to the data."""
        return self._account.notes()

    @property
    def methods(self) -> list[str]:
        """The notes without their advice on options, for a paper's methods."""
        return self._account.methods()

    @property
    def alerts(self) -> list[str]:
        """The notes that count rows left out or ask for care."""
        return self._account.alerts()

    @property
    def columns(self) -> dict[str, str]:
        """The input's column for each recognised role."""
        return dict(self._account.recognised)

    @property
    def runners_up(self) -> dict[str, str]:
        """For the animal, the time and the position, the column that came second, where there was one."""
        return dict(self._account.runners_up)

    @cached_property
    def left_out(self) -> pd.DataFrame:
        """Every row left out: its number among its file's data rows, its animal and time, and the reason."""
        return self._account.left_out()

    @cached_property
    def animals(self) -> pd.DataFrame:
        """For each animal its rows, dates, schedules and longest gap, and what the steps use."""
        table = next((each for each in (self.tracks, self.steps, self._detections) if each is not None), None)
        if table is None or "id" not in table:
            return pd.DataFrame()
        groups = table.groupby("id", sort=False)
        animals = groups.size().to_frame("rows")
        if "time" in table:
            gaps = groups["time"].diff().groupby(table["id"])
            animals = animals.assign(
                first=groups["time"].min(), last=groups["time"].max(), median_gap=gaps.median(), longest_gap=gaps.max()
            )
        if self._detections is not None:
            animals["places"] = table.drop_duplicates(["id", "receiver_lon", "receiver_lat"]).groupby("id").size()
        if self._fixes is not None and self.steps is not None:
            for name, schedule in self._fixes.schedules.items():
                main = [interval for interval, share in sorted(schedule.shares.items()) if share >= 0.05]
                animals.loc[name, "schedule"] = ", ".join(map(format_interval, main))
            used = self.steps.groupby("id").agg(steps=("step", "count"), segments=("segment", "nunique"))
            animals = animals.join(used.reindex(animals.index, fill_value=0))
        return animals.reset_index()

    @cached_property
    def intervals(self) -> pd.DataFrame:
        """What each candidate interval would keep, and the share of the tracking time that its steps span."""
        fixes = self._fixes
        if fixes is None or fixes.seconds is None or self.interval is None:
            return pd.DataFrame()
        chosen = self.interval.total_seconds()
        rows = []
        for interval in sorted({*fixes.candidates, chosen}):
            chain, span = fixes.chain(interval), tracked_time(fixes.seconds, fixes.is_first, interval)
            rows.append(
                {
                    "interval": format_interval(interval),
                    "animals": fixes.tracks["id"].iloc[chain.rows[chain.advance == 0]].nunique(),
                    "fixes": len(chain.rows),
                    "steps": chain.n_steps,
                    "segments": int((chain.advance == 0).sum()),
                    "time_covered": round(min(1, chain.n_steps * interval / span), 2),
                    "chosen": interval == chosen,
                }
            )
        return pd.DataFrame(rows)

    @cached_property
    def jumps(self) -> pd.DataFrame:
        """Fixes that were reached by a one-way leap, which makes no step unless spikes are kept."""
        if self._fixes is None or self.tracks is None:
            return pd.DataFrame()
        return self.tracks.iloc[self._fixes.jumps].filter(["id", "time", "lon", "lat", "x", "y"])

    def __repr__(self) -> str:
        parts = ["\n".join(self._heading())]
        for title, table in self.tables().items():
            parts.append(f"{title}\n{table.to_string(index=False, max_rows=_MOST_ROWS_SHOWN)}")
        if self.notes:
            parts.append("\n- ".join(["Notes", *self.notes]))
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        parts = [f"<p>{escape(line)}</p>" for line in self._heading()]
        for title, table in self.tables().items():
            parts.append(f"<h4>{title}</h4>{table.to_html(index=False, max_rows=_MOST_ROWS_SHOWN)}")
        notes = "".join(f"<li>{escape(note)}</li>" for note in self.notes)
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}<ul>{notes}</ul></div>'

    def _heading(self) -> list[str]:
        is_unsuited = self.kind == "gps" and not self.suitability
        lines = [f"{_UNSUITED if is_unsuited else _KINDS[self.kind]}."]
        if self._account.rows_read:
            lines.append(f"{counted(self._account.rows_read, 'row')} read.")
        if self.columns:
            lines.append("Columns: " + ", ".join(f"{role} = {name!r}" for role, name in self.columns.items()))
        if self.kind == "series" and self.steps is not None:
            lines.append(f"Columns to model: {listed(self.steps.columns.difference(_KEYS, sort=False), 40)}")
        if self.runners_up:
            lines.append("Came second: " + ", ".join(f"{role} = {name!r}" for role, name in self.runners_up.items()))
        if self.steps is not None and self.step_unit:
            every = f" of {format_interval(self.interval)}" if self.interval else ""
            user = "A model of steps" if is_unsuited else "A fit"
            lines.append(f"{user} would use {counted(self.steps['step'].count(), 'step')}{every}, in {self.step_unit}.")
        return lines if self.suitability is None else [*lines, self.suitability.reason]

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"Animals": self.animals, "Intervals": self.intervals, "Implausible jumps": self.jumps}
        return {title: table.map(_readable) for title, table in tables.items() if len(table)}


def _readable(value: object) -> object:
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d %H:%M}"
    if isinstance(value, pd.Timedelta):
        seconds = value.total_seconds()
        unit = next((unit for unit in (86400, 3600, 60) if seconds >= 2 * unit), 1)
        return format_interval(round(seconds / unit) * unit or seconds)
    return repr(value) if isinstance(value, str) and not value.isprintable() else value


def inspect(source: Any, interval: Any = None, **options: Unpack[Options]) -> Inspection:
    """Read and prepare any input once, and report on it.

    The options are those of `read_tracks` and `make_steps`. With `as_given`, a series gets no rows for missed times.

    >>> ms.inspect(pd.DataFrame({"animal_id": "a", "year": [2001, 2002, 2004], "count": [3, 5, 4]})).columns
    {'id': 'animal_id', 'time': 'year'}
    """
    check_options(options, Options)
    account = Account()
    sheets = read_sheets(source, account, options)
    if is_motus(sheets[0].table) and not options.get("x"):
        return _of_detections(sheets, options, account)
    sheets = with_fixes(sheets, options, account)
    if not (options.get("crs") or find_coordinates(sheets[0].table, options, account)):
        if interval is not None:
            raise DataError(
                "An interval applies to tracks, but no coordinates were recognised. "
                f"Name them with {option('x', 'COLUMN')} and {option('y', 'COLUMN')}."
            )
        series = series_from(sheets, options, account)
        rows = None if "time" in series else series.index + 1
        series = with_missed_rows(series, account) if "time" in series and not options.get("as_given") else series
        return Inspection("series", account, steps=series.reset_index(drop=True), rows=rows)
    tracks = tracks_from(sheets, options, account)
    result = Inspection("argos" if needs_walk(tracks) else "gps", account, tracks.reset_index(drop=True))
    if result.kind == "gps" or interval is not None:
        result._fixes = Fixes.screened(tracks, options, account)
        result.steps, result.interval = result._fixes.steps(interval, account)
        if "time" not in tracks:
            result.rows = tracks.index[tracks["id"].isin(result.steps["id"].unique())] + 1
    return result


def _of_detections(sheets: list[Sheet], options: Options, account: Account) -> Inspection:
    detections = detections_from(sheets, options, account)
    for reason, count in detections["rejected"].value_counts().items():
        account.cautions.append(f"Left out {counted(count, 'detection')}: {reason}.")
    usable = detections[detections["rejected"].isna()]
    account.remarks.append(
        f"Usable: {counted(len(usable), 'detection')}, at {counted(len(receivers(usable)), 'place')}."
    )
    return Inspection("motus", account, _detections=usable)
