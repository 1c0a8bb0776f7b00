"""The names that users give to states."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from movestate.common.errors import ModelError


def checked_names(names: Sequence[str] | None, n_states: int) -> tuple[str, ...] | None:
    if names is None:
        return None
    given = () if isinstance(names, str) or not np.iterable(names) else tuple(names)
    if (
        not all(isinstance(name, str) and name.strip() for name in given)
        or not len(set(given)) == len(given) == n_states
    ):
        raise ModelError(f"state_names must be {n_states} different names, one for each state, not {names!r}.")
    return given


def with_names(table: pd.DataFrame, names: Sequence[str] | None) -> pd.DataFrame:
    """The table with `state_name` after its `state`, if the states have names."""
    if names is not None:
        table = table.rename(columns={"state_name": "state_name_original"})
        codes = table["state"].fillna(0).to_numpy(np.int64) - 1
        table.insert(table.columns.get_loc("state") + 1, "state_name", pd.Categorical.from_codes(codes, list(names)))
    return table
