"""The rows that maps, timelines and reports are drawn from."""

from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Booleans, Floats
from movestate.common.columns import numbers_in
from movestate.common.durations import format_interval, round_interval
from movestate.common.errors import MovestateError
from movestate.common.rows import row_order
from movestate.hmm import Fit
from movestate.hmm.spec.model import stream_columns
from movestate.plot.labels import numbered


def best_of(source: Any) -> Any:
    """A result of any model, or the recommended one of a comparison."""
    result = source.best if hasattr(source, "recommended") else source
    if not hasattr(result, "time_budget"):
        raise MovestateError(f"This needs a fit or a comparison of fits, not {type(source).__name__}.")
    return result


def is_walk(result: Any) -> bool:
    return hasattr(result, "track")


def as_fit(source: Any) -> Fit:
    """A fitted HMM, or the recommended one of a comparison."""
    if not isinstance(fit := best_of(source), Fit):
        raise MovestateError(f"This needs a fitted hidden Markov model, not {type(fit).__name__}.")
    return fit


def state_labels(result: Any) -> list[str]:
    """What each state is called in a key or a heading."""
    described = zip_longest(numbered(result.n_states), result.state_descriptions)
    return list(result.state_names or (": ".join(filter(None, parts)) for parts in described))


def interval_of(fit: Fit) -> str | None:
    """The time from row to row, without the few seconds by which fixes are usually late."""
    return (
        format_interval(round_interval(fit.solution.sampling.seconds, within=0.01))
        if fit.solution.sampling.seconds
        else None
    )


def first_stream(fit: Fit, table: pd.DataFrame) -> Floats:
    """The values of the first modelled column, with categories as their places in `first_levels`."""
    stream = next(iter(fit.model.streams))
    columns = [f"{name}_given" if f"{name}_given" in table else name for name in stream_columns(stream)]
    return np.asarray(np.atleast_2d(fit.solution.structure.emissions[0].family.read(table[columns]))[0])


def first_levels(fit: Fit) -> list[Any] | None:
    return fit.solution.structure.emissions[0].family.learnt.get("levels")


def with_data(fit: Fit, decoded: pd.DataFrame, given: pd.DataFrame) -> pd.DataFrame:
    """The result of `fit.decode`, with the streams and covariates of the `given` rows before their states."""
    first = decoded.columns.get_loc("state")
    wanted = dict.fromkeys(["row", *fit.model.modelled_columns(), *fit.model.covariates(), fit.model.known_states])
    beside = given[[column for column in wanted if column in given]]
    beside = beside.rename(columns={column: f"{column}_given" for column in decoded.columns[first:]})
    beside = beside.drop(columns=decoded.columns[:first], errors="ignore")
    return pd.concat([decoded.iloc[:, :first], beside, decoded.iloc[:, first:]], axis=1)


def in_order(table: pd.DataFrame) -> tuple[pd.DataFrame, Booleans]:
    """The rows by animal, segment and time, and which of them begin a segment."""
    keys = table.filter(["id", "segment"])
    groups = (
        keys.groupby(list(keys), observed=True, dropna=False).ngroup().to_numpy()
        if keys.size
        else np.zeros(len(table), int)
    )
    times = (
        None if not has_times(table) else table["time"].to_numpy("M8[us]" if table["time"].dtype.kind == "M" else float)
    )
    if (order := row_order(groups, times)) is not None:
        table, groups = table.iloc[order], groups[order]
    return table, np.diff(groups, prepend=-1) != 0


def is_dated(table: pd.DataFrame) -> bool:
    return "time" in table and table["time"].dtype.kind == "M"


def has_times(table: pd.DataFrame) -> bool:
    return "time" in table and table["time"].dtype.kind in "Mfiu"


def rows_of(table: pd.DataFrame, animals: Any) -> Booleans:
    """The rows of one animal or of several. A number finds an animal whose name is that number."""
    names = table["id"].astype(str) if "id" in table else pd.Series("", table.index)
    wanted = [str(name) for name in np.atleast_1d(animals)]
    known = list(names.unique())
    for name in wanted:
        if name not in known:
            raise MovestateError(f"There is no animal {name!r}. The first are: {', '.join(known[:10]) or 'none'}.")
    return np.asarray(names.isin(wanted))


def coordinates_of(table: pd.DataFrame) -> tuple[str, str] | None:
    return next((pair for pair in (("lon", "lat"), ("x", "y")) if set(pair) <= set(table)), None)


def central_meridian(longitudes: Any) -> float:
    return float(np.angle(np.nansum(np.exp(1j * np.radians(floats(longitudes)))), deg=True))


def around(meridian: float, longitudes: Any) -> Floats:
    """Longitudes within half a turn of a meridian, so that a track across 180° stays in one piece."""
    return np.asarray((floats(longitudes) - meridian + 180) % 360 - 180 + meridian)


def floats(column: Any) -> Floats:
    return numbers_in(pd.Series(column))


def is_skewed(values: Floats) -> bool:
    """Whether the short values would be lost against the axis on a linear scale."""
    positive = values[values > 0]
    if len(positive) == 0 or (values < 0).any():
        return False
    short, long = np.quantile(positive, [0.25, 0.99])
    return bool(long > 20 * short)
