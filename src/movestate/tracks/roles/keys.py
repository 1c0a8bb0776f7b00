"""The animal and the time of each row, found alike for tracks and series, files and data frames."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from movestate.common.account import Account
from movestate.common.arrays import Integers
from movestate.common.errors import DataError
from movestate.common.rows import row_order
from movestate.common.wording import option
from movestate.io.names import NAMES, column_for, name_key
from movestate.tracks.options import NONE, ReadOptions
from movestate.tracks.roles.animals import animal_names, asked_animals, find_animals, named_animals
from movestate.tracks.roles.clocks import find_times
from movestate.tracks.roles.counts import could_count_time, find_count
from movestate.tracks.roles.evidence import Sample
from movestate.tracks.roles.instants import is_index, read_times, zone_word
from movestate.tracks.times import seconds_of

_MOST_TIES = 0.3
_KEY_NAMES = {key for role in ("id", "maybe_id", "time", "year") for key in NAMES[role]}


@dataclass
class Keys:
    """The columns that name the animal and give the time, and the times: in UTC, or plain numbers."""

    animal_columns: list[str] = field(default_factory=list)
    time_columns: list[str] = field(default_factory=list)
    times: pd.Series | None = None

    def animals(self, table: pd.DataFrame) -> pd.Series | None:
        return animal_names(table, self.animal_columns) if self.animal_columns else None


def find_keys(
    table: pd.DataFrame,
    options: ReadOptions,
    account: Account,
    places: pd.DataFrame | None = None,
    used: tuple[str, ...] = (),
) -> Keys:
    """A track has `places`, which came from the `used` columns. A series has none."""
    asked, is_series = options.get("id"), places is None
    keys = Keys(named_animals(table)[:1] if asked is None else asked_animals(table, asked))
    keys.time_columns = find_times(table, options, account, is_series)
    try:
        keys.times = _times(table, keys, options, account)
    except DataError:
        # A series may have a `year` and a `month` that are no dates.
        if not is_series or options.get("time") or not column_for(keys.time_columns[:1], "year"):
            raise
        keys.time_columns = []
    if asked is None:
        by_heading = keys.animal_columns
        sample = Sample(table, keys.times, places)
        keys.animal_columns = find_animals(sample, [*used, *keys.time_columns], account)
        if keys.animal_columns != by_heading and options.get("timezone"):
            keys.times = _times(table, keys, options, account)
    if is_series and keys.times is not None and not options.get("time"):
        _drop_coarse_times(table, keys)
    if keys.times is None and not options.get("time") and (count := find_count(table, _codes(table, keys))):
        keys.time_columns, keys.times = [count], table[count]
    for role, columns in {"id": keys.animal_columns, "time": keys.time_columns}.items():
        if columns:
            account.recognised[role] = " + ".join(columns)
    return keys


def is_plain(table: pd.DataFrame) -> bool:
    """A quick look: whether the columns beside `id` and `time` are mere measurements, with no key among them."""
    others = [name for name in table.columns.tolist() if name not in ("id", "time")]
    for name in others:
        values = table[name].array
        if values.dtype.kind not in "iufb" or name_key(name) in _KEY_NAMES or could_count_time(name) or zone_word(name):
            return False
        if len(others) > 1 and "id" not in table and 2 * len(set(head := values[:300].tolist())) <= len(head):
            return False
    return True


def _times(table: pd.DataFrame, keys: Keys, options: ReadOptions, account: Account) -> pd.Series | None:
    if not keys.time_columns:
        return None
    if is_index(table, keys.time_columns, options):
        return table[keys.time_columns[0]]
    animals = keys.animals(table) if options.get("timezone") else None
    return read_times(table, keys.time_columns, animals, options, account)


def _codes(table: pd.DataFrame, keys: Keys) -> Integers | None:
    columns = keys.animal_columns
    return pd.factorize(table[columns[0]] if len(columns) == 1 else keys.animals(table))[0] if columns else None


def _drop_coarse_times(table: pd.DataFrame, keys: Keys) -> None:
    """A date on each of a day's rows adds nothing to their order. Other times that many rows share are refused."""
    seconds, animals = seconds_of(keys.times), _codes(table, keys)
    animals = np.zeros(len(table), int) if animals is None else animals
    order = row_order(animals, seconds)
    rows = slice(None) if order is None else order
    is_same = np.diff(animals[rows]) == 0
    if np.sum(is_same & (np.diff(seconds[rows]) == 0)) <= _MOST_TIES * is_same.sum():
        return
    name = " + ".join(keys.time_columns)
    if name_key(name) == "time" or (order is not None and (is_same & (np.diff(order) < 0)).any()):
        raise DataError(
            f"Many rows have the same {name!r}. If the table holds several series, name the column that tells them "
            f"apart with {option('id', 'COLUMN')}. To take the rows in their order, use {option('time', NONE)}."
        )
    keys.time_columns, keys.times = [], None
