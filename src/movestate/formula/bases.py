"""The columns that one factor of a formula contributes.

`learn` records what the data decide (levels, range, centre) as plain JSON, and `columns` reuses it on any data.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.common.errors import DataError, ModelError
from movestate.formula.parsing import Factor, numbers_of

MAX_LEVELS = 500
_USUAL_PERIODS = {"solar_hour": 24.0, "utc_hour": 24.0, "day_of_year": 365.25}
_NONE = slice(0)

Memory = dict[str, Any]


class Columns(NamedTuple):
    """Free columns [rows, len(names)], and the penalised ones, whose coefficients share one variance."""

    names: list[str]
    free: Floats
    penalised: Floats


def learn(factor: Factor, values: pd.Series) -> Memory:
    numeric = pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)
    if pd.api.types.is_datetime64_any_dtype(values):
        raise ModelError(f"{factor.label} holds dates: use solar_hour, utc_hour or day_of_year in a formula.")
    if factor.kind in ("C", "re") or (factor.kind == "plain" and not numeric):
        distinct = values.drop_duplicates()
        ordered = distinct.sort_values(key=(lambda each: each.astype(str)) if values.dtype == object else None)
        levels = list(dict.fromkeys(level_names(ordered)))
        is_text = pd.api.types.is_string_dtype(values.dtype) and factor.kind == "plain"
        if is_text and (is_number := pd.to_numeric(pd.Series(levels), errors="coerce").notna()).mean() > 0.5:
            raise DataError(
                f"{factor.label} holds numbers stored as text, such as {levels[is_number.argmin()]!r}. "
                f"Convert the column to numbers, or write C({factor.label}) for categories."
            )
        if not 2 <= len(levels) <= MAX_LEVELS:
            raise DataError(f"{factor.label} needs 2 to {MAX_LEVELS} levels, but has {len(levels):,}.")
        return {"levels": levels}
    numbers = _finite(factor, values)
    if numbers.min() == numbers.max():
        raise DataError(f"{factor.label} is {numbers[0]:g} on every row, so its effect cannot be estimated.")
    if factor.kind == "s" and factor.options["k"] < 4:
        raise ModelError(f"{factor.label} needs k of at least 4.")
    if factor.kind == "cycle" and period_of(factor) is None:
        raise ModelError(f"{factor.label} needs its period, as in cycle(hour, period=24).")
    summaries = {"low": numbers.min(), "high": numbers.max(), "mean": numbers.mean(), "sd": numbers.std(ddof=1)}
    return {name: float(value) for name, value in summaries.items()}


def columns(factor: Factor, memory: Memory, values: pd.Series) -> Columns:
    """A categorical factor gives a column for every level; the design decides whether to drop the first."""
    if "levels" in memory:
        return _indicators(factor, memory["levels"], values)
    numbers = _finite(factor, values)[:, None]
    nothing, label = numbers[:, _NONE], factor.label
    if factor.kind == "scale":
        return Columns([label], (numbers - memory["mean"]) / memory["sd"], nothing)
    if factor.kind == "poly":
        degrees = np.arange(1, factor.options["degree"] + 1)
        return Columns([f"{label}[{degree:g}]" for degree in degrees], numbers**degrees, nothing)
    period = period_of(factor)
    if factor.kind == "cycle" and period:
        harmonics = np.arange(1, factor.options["harmonics"] + 1)
        phase = 2 * np.pi * numbers * harmonics / period
        names = [f"{label}[{wave}{harmonic:g}]" for wave in ("cos", "sin") for harmonic in harmonics]
        return Columns(names, np.hstack([np.cos(phase), np.sin(phase)]), nothing)
    if factor.kind == "s" and period:
        return Columns([], nothing, _spline(numbers % period / period, int(factor.options["k"]), cyclic=True))
    if factor.kind == "s":
        # Beyond the fitted range only the straight part carries on.
        position = np.clip((numbers - memory["low"]) / (memory["high"] - memory["low"]), 0, 1)
        return Columns([f"{label}[linear]"], numbers, _spline(position, int(factor.options["k"]), cyclic=False))
    return Columns([label], numbers, nothing)


def period_of(factor: Factor) -> float | None:
    """The stated period of a cycle or smooth. The clock columns are cyclic without being told."""
    if factor.kind not in ("cycle", "s"):
        return None
    period: float | None = factor.options["period"] or _USUAL_PERIODS.get(getattr(factor.expression, "id", ""))
    return period


def level_names(values: Any) -> list[str]:
    """Levels as text, in which 2 and 2.0 are the same."""
    return [str(int(value) if isinstance(value, float) and value.is_integer() else value) for value in values]


def _indicators(factor: Factor, levels: list[str], values: pd.Series) -> Columns:
    codes, seen = pd.factorize(values, use_na_sentinel=False)
    names = level_names(seen)
    indicators = (np.array(names)[:, None] == np.array(levels))[codes].astype(float)
    if factor.kind == "re":
        # A group that the fit never saw gets the population's mean, an effect of 0.
        return Columns([], indicators[:, _NONE], indicators)
    if unknown := [name for name in names if name not in levels]:
        raise DataError(f"{factor.label} has the level {unknown[0]!r}; the model knows only {', '.join(levels)}.")
    return Columns([f"{factor.label}[{level}]" for level in levels], indicators, indicators[:, _NONE])


def _finite(factor: Factor, values: pd.Series) -> Floats:
    numbers: Floats = numbers_of(values, factor.label)
    if not np.isfinite(numbers).all():
        row = values.index[np.argmin(np.isfinite(numbers))]
        raise DataError(f"{factor.label} is not a finite number at row {row}.")
    return numbers


def _spline(position: Floats, size: int, *, cyclic: bool) -> Floats:
    """Cubic B-splines on [0, 1], turned so that the second-difference penalty is a plain sum of squares."""
    identity = np.eye(size)
    if cyclic:
        distance = np.abs((position * size - np.arange(size) + size / 2) % size - size / 2)
        differences = np.roll(identity, 1, axis=1) - 2 * identity + np.roll(identity, -1, axis=1)
    else:
        distance = np.abs(position * (size - 3) + 1 - np.arange(size))
        differences = np.diff(identity, 2, axis=0)
    splines = (np.maximum(2 - distance, 0) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3) / 6
    # The pseudo-inverse is unique, unlike eigenvectors, so a saved model means the same on any machine.
    turn = np.linalg.pinv(differences, rcond=1e-10)
    curves: Floats = splines @ turn * np.sqrt(size / np.sum(turn**2))
    return curves
