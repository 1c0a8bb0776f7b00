"""Which columns say when each row was recorded."""

import re
from functools import cached_property

import numpy as np
import pandas as pd

from movestate.common.account import Account
from movestate.common.arrays import Floats, Integers
from movestate.common.errors import DataError
from movestate.common.wording import listed, option
from movestate.io.cells import as_numbers
from movestate.io.names import NAMES, chosen_column, column_for, columns_for, columns_named, name_key
from movestate.tracks.options import NONE, ReadOptions
from movestate.tracks.roles.animals import named_animals
from movestate.tracks.roles.instants import has_offsets, is_headed_utc, read_times, zone_word
from movestate.tracks.times import CLOCK, calendar_unit

_PARTS = ("year", "month", "day", "hour", "minute", "second")
_DATE = r"\d{1,4}[-/. ](?:\d{1,2}|[A-Z]{3,9})[-/. ]\d{2,4}"
_OTHER_MOMENT = re.compile("end|stop|next|prev|last")
# Irregular places, so that no schedule can put every sampled fix at midnight.
_PLACES = np.arange(200) * 0.6180339887 % 1


def find_times(table: pd.DataFrame, options: ReadOptions, account: Account, is_series: bool = False) -> list[str]:
    """The columns that give the time: one, a date and a clock, a year and its parts, or none."""
    asked = options.get("time")
    if asked == NONE and asked not in table:
        return []
    if isinstance(asked, str):
        asked = [asked] if asked in table else asked.split(",")
    chosen = [chosen_column(table, name) for name in asked or []]
    columns = _Columns(table, options)
    if chosen:
        return chosen if len(chosen) > 1 else columns.completed(chosen[0])
    readings = columns.readings(is_series)
    readings = columns.in_utc_first(readings) if readings else []
    if len(readings) > 1:
        account.runners_up["time"] = " + ".join(readings[1])
    return readings[0] if readings else []


class _Columns:
    """What the headings and a sample of the values say of each column."""

    def __init__(self, table: pd.DataFrame, options: ReadOptions) -> None:
        self.table, self.options = table, options
        self._shapes: dict[str, str] = {}
        self._samples: dict[str, pd.Series] = {}
        known = columns_for(table, "time")
        zoned = [name for name in table if zone_word(name) and name not in known and _is_time_word(name)]
        self.named = [name for name in known + zoned if table[name].notna().any() and self._could_tell_time(name)]
        self.parts = [column_for(table, part) for part in _PARTS]
        if not self.parts[2] and columns_named(table, ["monat"]):
            # Beside a Monat, a Tag is a day.
            self.parts[2] = next(iter(columns_named(table, ["tag"])), None)

    def readings(self, is_series: bool) -> list[list[str]]:
        """Every way to read the time, the likeliest first."""
        stamps, dates, numbers = (self._of_shape(shape, self.named) for shape in ("stamp", "date", "number"))
        found = [[name] for name in stamps] + [self.completed(name, is_asked=False) for name in dates]
        if self.options.get("time_format") and self.named[:1] == numbers[:1] != []:
            return [numbers[:1]]
        if not found or all(self._is_fixed(reading) for reading in found):
            found += self._from_parts(is_series) or self._unnamed(is_series)
        if not found and (clocks := self._of_shape("clock", self.named)) and not numbers:
            if is_series and name_key(clocks[0]) != "time":
                return []
            raise DataError(
                f"Column {clocks[0]!r} has times of day but no dates. Name both columns with "
                f"{option('time', 'DATE,TIME')}, or use the order of the rows with {option('time', NONE)}."
            )
        # A time of release or of download stays the same. An index or a duration called `time` yields to a real date.
        found = sorted(found, key=self._is_fixed) if len(found) > 1 else found
        return [list(reading) for reading in dict.fromkeys(map(tuple, found + [[name] for name in numbers]))]

    def completed(self, name: str, is_asked: bool = True) -> list[str]:
        """A column with the clock that its dates lack, or the dates that its clock lacks."""
        if self._shape(name) == "clock":
            self.named = [name, *self.named]
            dates = self._of_shape("date", [*self.named, *self.table])
            return [dates[0], name] if dates else self.readings(is_series=False)[0]
        if self._shape(name) != "date":
            return [name]
        clocks = [clock for clock in self._clocks if zone_word(clock) == zone_word(name)] or self._clocks
        if clock := clocks[:1] or _leading(self.parts[3:]):
            return [name, *clock]
        if is_asked or self._of_shape("stamp", self.named):
            return [name]
        if self.table.duplicated([name, *columns_for(self.table, "id")[:1]]).any():
            # The dates repeat, so the time of day is elsewhere.
            if numbers := self._of_shape("number", self.named) or columns_for(self.table, "second_of_day"):
                return [name, numbers[0]]
            if stamps := [stamp for stamp in self._of_shape("stamp", list(self.table)) if not self._is_fixed([stamp])]:
                raise _several([name, *stamps])
        return [name]

    def in_utc_first(self, readings: list[list[str]]) -> list[list[str]]:
        """A clock that states no zone, and runs hours apart from one in UTC, is local."""
        first = readings[0]
        if (len(readings) == 1 and not any(map(zone_word, self.table))) or self._is_utc(first):
            return readings
        in_utc = [name for name in self.table if zone_word(name) == "utc" and not _OTHER_MOMENT.search(name_key(name))]
        for other in readings[1:] + [[name] for name in self._of_shape("stamp", in_utc)]:
            shifts = (self._seconds(first) - self._seconds(other)) / 900
            shifts = np.unique(shifts[~np.isnan(shifts)].round(2))
            if not (0 < len(shifts) <= 3 and shifts.any() and not (shifts % 1).any() and np.abs(shifts).max() <= 56):
                continue
            if self._is_utc(other) or (zone_word(first[0]) == "local" and not zone_word(other[0])):
                return [other, *(reading for reading in readings if reading != other)]
            if not (zone_word(other[0]) or self.options.get("timezone")) and self._has_clock(other):
                raise DataError(
                    f"Columns {listed([first[0], other[0]])} give times that are hours apart, and neither says that it "
                    f"is UTC. Choose with {option('time', 'COLUMN')}."
                )
        return readings

    def _from_parts(self, is_series: bool) -> list[list[str]]:
        year, month, day = self.parts[:3]
        if not year:
            return []
        # In a series, year 1 or 2 is a year of the study.
        if is_series and not (as_numbers(self.table[year]) >= (10 if self.parts[3] else 1000)).any():
            return []
        if month and day:
            return [[year, month, day, *(self._clocks[:1] or _leading(self.parts[3:]))]]
        is_of_year = day and self.table[day].dtype.kind in "iuf" and self.table[day].max() > 31
        if day := column_for(self.table, "day_of_year") or (day if is_of_year else None):
            return [[year, day, *(self._clocks[:1] or _leading(self.parts[3:]))]]
        return [[year, month]] if month and is_series else []

    def _unnamed(self, is_series: bool) -> list[list[str]]:
        others = [name for name in self.table if name not in self.named]
        others = [name for name in others if self._of_shape("clock", self.named) or not column_for([name], "id")]
        stamps = [[name] for name in self._of_shape("stamp", others)]
        dates = [self.completed(name, is_asked=bool(stamps)) for name in self._of_shape("date", others)]
        # The hour of each row does not belong to a date that each animal has only one of.
        animals = max((self._sampled(name).nunique() for name in named_animals(self.table)[:1]), default=1)
        dates = [
            each
            for each in dates
            if len(each) == 1 or each[1] in self._clocks or self._sampled(each[0]).nunique() > animals
        ]
        stamps, dates = ([each for each in kind if not self._is_fixed(each)] for kind in (stamps, dates))
        best = [reading for reading in dates if reading[-1] in self.named] or stamps or dates
        # A dive's start and its end put a series in the same order.
        if len(best) > 1 and not is_series:
            raise _several([reading[0] for reading in best])
        return best + [reading for reading in stamps if reading not in best]

    @cached_property
    def _rows(self) -> Integers:
        return np.unique((_PLACES * len(self.table)).astype(int))

    @cached_property
    def _clocks(self) -> list[str]:
        clocks = self._of_shape("clock", [*self.named, *self.table])
        if self.parts[3] and self.parts[3] not in clocks:
            # Beside a column of hours, one that never reaches an hour is the time that a fix took.
            return [name for name in clocks if not self._sampled(name).dropna().astype(str).str.match("0?0:").all()]
        return clocks

    def _sampled(self, name: str) -> pd.Series:
        if name not in self._samples:
            # Taking rows by place would first join the pieces of a long column of text.
            is_sampled = np.zeros(len(self.table), bool)
            is_sampled[self._rows] = True
            self._samples[name] = self.table[name][is_sampled]
        return self._samples[name]

    def _could_tell_time(self, name: str) -> bool:
        """`T` is a temperature, and `FixTime` the seconds that a fix took, unless the numbers run on."""
        if not pd.api.types.is_numeric_dtype(self.table[name]) or self.options.get("time_format"):
            return True
        if name in ("t", "t_") or name_key(name) in ("time", "timestamp") or self._calendar_unit(name):
            return True
        signs = np.sign(np.diff(as_numbers(self.table[name][:1000])))
        return name != "T" and not column_for([name], "hour") and abs(np.nansum(signs)) > 0.6 * np.nansum(np.abs(signs))

    def _calendar_unit(self, name: str) -> str | None:
        return calendar_unit(as_numbers(self.table[name]), name)

    def _is_fixed(self, reading: list[str]) -> bool:
        distinct = len(set(zip(*(pd.factorize(self._sampled(name))[0] for name in reading), strict=True)))
        has_no_clock = len(reading) == 1 and self._shape(reading[0]) == "date" and reading[0] in self.named
        return len(self._rows) >= 20 and distinct <= (1 if has_no_clock else len(self._rows) / 10)

    def _has_clock(self, reading: list[str]) -> bool:
        return len(reading) > 1 or self._shape(reading[0]) == "stamp"

    def _is_utc(self, reading: list[str]) -> bool:
        return (
            is_headed_utc(self.table, reading[0])
            or "utc" in map(zone_word, reading[1:])
            or has_offsets(self.table[reading[-1]])
        )

    def _seconds(self, reading: list[str]) -> Floats:
        """The sample's clock readings, or none if they cannot be read without help."""
        try:
            options: ReadOptions = {"timezone": "UTC", "date_order": self.options.get("date_order")}
            times = read_times(
                pd.DataFrame({name: self._sampled(name) for name in reading}), reading, None, options, Account()
            )
        except DataError:
            return np.full(len(self._rows), np.nan)
        return np.asarray((times - pd.Timestamp(0, tz="UTC")).dt.total_seconds())

    def _of_shape(self, shape: str, names: list[str]) -> list[str]:
        return [name for name in dict.fromkeys(names) if self._shape(name) == shape]

    def _shape(self, name: str) -> str:
        """What a column seems to hold: a stamp, a date, a clock, a number, or other things."""
        if name not in self._shapes:
            is_numeric = pd.api.types.is_numeric_dtype(self.table[name])
            self._shapes[name] = self._shape_of_numbers(name) if is_numeric else self._shape_of_text(name)
        return self._shapes[name]

    def _shape_of_numbers(self, name: str) -> str:
        if name not in self.named:
            return "other"
        unit = self._calendar_unit(name)
        is_date = unit == "%Y%m%d" or (unit == "excel" and not np.nan_to_num(as_numbers(self.table[name]) % 1).any())
        return "number" if unit is None else "date" if is_date else "stamp"

    def _shape_of_text(self, name: str) -> str:
        written = self._sampled(name).dropna()
        if written.dtype.kind == "M" and len(written):
            instants = written.dt.tz_localize(None).to_numpy()
            return "date" if (instants == instants.astype("M8[D]")).all() else "stamp"
        sample = [text.strip().upper() for text in map(str, written.tolist())]

        def most(matches: list[object]) -> bool:
            return 2 * sum(map(bool, matches)) > len(sample)

        if most([re.fullmatch(rf"(?:0 DAYS )?{CLOCK}", text) for text in sample]):
            return "clock"
        if not sample or not (
            name in self.named or most([len(text) < 40 and re.search(_DATE, text) for text in sample])
        ):
            return "other"
        timed = (text for text in sample if re.search(r"\d:\d\d|\d{12}|T\d{6}", text))
        return "date" if all(re.search(r"[ T]0?0:00(?::00)?(?:\.0+)?$", text) for text in timed) else "stamp"


def _is_time_word(name: str) -> bool:
    rest = re.sub(r"utc|gmt|zulu|locale?|lmt|\d", "", name_key(name))
    return not rest or rest in NAMES["time"]


def _leading(parts: list[str | None]) -> list[str]:
    return [part for at, part in enumerate(parts) if part and all(parts[:at])]


def _several(names: list[str]) -> DataError:
    return DataError(f"Columns {listed(names)} all hold dates. Choose with {option('time', 'COLUMN')}.")
