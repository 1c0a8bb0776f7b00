"""The rows of a table of positions: at the model's own times, at an interval, or at those of the user's table."""

from datetime import timedelta
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from movestate.common.arrays import Integers
from movestate.common.durations import format_interval, parse_interval
from movestate.common.errors import DataError
from movestate.walk.paths.moments import Moments
from movestate.walk.paths.sampler import Sampler

At: TypeAlias = str | timedelta | pd.DataFrame | None


class Rows(NamedTuple):
    """The rows that were asked for, and the place of each among the moments, or -1 for none."""

    keys: pd.DataFrame
    moments: Moments
    places: Integers

    @classmethod
    def of(cls, sampler: Sampler, at: At) -> "Rows":
        segments = sampler.segments
        if isinstance(at, pd.DataFrame):
            table, moments, places = segments.find(at)
            labels = segments.labels["segment"].astype("Int64").array
            keys = {
                "id": table["id"].array,
                "segment": labels.take(np.append(moments.segment, -1)[places], allow_fill=True),
            }
            leading = pd.DataFrame(keys | {"time": table["time"].array})
            others = _renamed(table.drop(columns=["id", "time"]).reset_index(drop=True), leading)
            return cls(pd.concat([leading, others], axis=1).set_axis(table.index), moments, places)
        if not isinstance(at, str | timedelta | np.timedelta64 | None):
            raise DataError('`at` takes a duration such as "1h", or a pandas table with the columns `id` and `time`.')
        moments = sampler.nodes if at is None else segments.every(interval := parse_interval(at, "at"))
        if not len(moments.time):
            raise DataError(f"No track holds a multiple of {format_interval(interval)}. Give a shorter interval.")
        return cls(segments.keys(moments), moments, np.arange(len(moments.time)))

    def repeated(self, n: int) -> "Rows":
        draw, rows = np.divmod(np.arange(n * len(self.keys)), len(self.keys))
        keys = _renamed(self.keys, ["draw"]).iloc[rows].reset_index(drop=True)
        keys.insert(0, "draw", draw + 1)
        places = self.places[rows]
        return Rows(keys, self.moments, np.where(places < 0, -1, places + draw * len(self.moments.time)))

    def beside(self, table: pd.DataFrame) -> pd.DataFrame:
        found = table.reindex(self.places).reset_index(drop=True)
        return pd.concat([_renamed(self.keys, table).reset_index(drop=True), found], axis=1).set_axis(self.keys.index)


def _renamed(table: pd.DataFrame, taken: Any) -> pd.DataFrame:
    """The user's columns give way to ours."""
    return table.rename(columns={name: f"{name}_original" for name in table if name in taken})
