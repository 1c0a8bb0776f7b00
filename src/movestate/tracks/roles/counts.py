"""A count of years or days, which is the time of a table that has no other."""

import re
from functools import lru_cache

import numpy as np
import pandas as pd

from movestate.common.arrays import Integers
from movestate.io.names import column_for, name_words

_COUNTS = re.compile(
    "(year|yr|month|week|day|hour|hr|minute|second|sec|frame|timestep|time|date|elapsed|jahr|annee|ano|jour|dia)s?"
    "|doy|[jy]day|julian(day)?|dayofyear"
)
# A day's length and a sum of degree-days also rise from row to row.
_AMOUNTS = re.compile("length|duration|degree|cum|total|sum|temp|mean|per")


def find_count(table: pd.DataFrame, animals: Integers | None) -> str | None:
    """A count of years, days or the like which shows that the rows are not evenly spaced and in order."""
    for name in table:
        if could_count_time(name) and table[name].dtype.kind in "iuf":
            groups = np.zeros(len(table), int) if animals is None else animals
            gaps = table[name].astype(float).groupby(groups).diff().dropna().to_numpy()
            # Days and hours come round again, so only years can be put in order by their values.
            is_year = column_for([name], "year") and not pd.DataFrame({0: groups, 1: table[name]}).duplicated().any()
            is_ordered = (gaps > 0).all() or (gaps < 0).all() or is_year
            if len(gaps) > 1 and is_ordered and gaps.max() > 1.5 * gaps.min():
                return str(name)
    return None


@lru_cache(maxsize=16384)
def could_count_time(name: str) -> bool:
    words = name_words(name)
    return any(map(_COUNTS.fullmatch, words)) and not any(map(_AMOUNTS.match, words))
