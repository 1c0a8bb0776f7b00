"""The columns that one factor of a formula contributes.

`learn` records what the data decide (levels, range, centre) as plain JSON, and `columns` reuses it on any data.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.common.errors import DataError, ModelError
from movestate.formula.expressions import Data, numbers_of
from movestate.formula.parsing import Factor

MAX_LEVELS = 500
MAX_GROUPS = 20_000
_USUAL_PERIODS = {"solar_hour": 24.0, "utc_hour": 24.0, "day_of_year": 365.25}
_NONE = slice(0)
# A full turn, and a little for values rounded when they were saved.
_LARGEST_ANGLE = 6.3

Memory = dict[str, Any]


class Block(NamedTuple):
    """Penalised columns, whose coefficients share one variance. `levels` is empty for a smooth.

    A random effect has a coefficient for each level but only one column, since a row is in only one group.
    """

    label: str
    values: Floats
    levels: list[str]


class Columns(NamedTuple):
    """Free columns [rows, len(names)], and the penalised ones. Those of a direction are complex: cosine + i sine."""

    names: list[str]
    free: Any
    blocks: tuple[Block, ...] = ()


def learn(factor: Factor, frame: pd.DataFrame) -> Memory:
    partners = {role: learn(part, frame) for role, part in (("second", factor.second), ("by", factor.by)) if part}
    if factor.kind == "re" and factor.by and "levels" in partners["by"]:
        raise ModelError(f"A random slope is on a number, but {factor.by.label} has categories. Code it as 0 and 1.")
    return _learn_own(factor, frame) | partners


def _learn_own(factor: Factor, frame: pd.DataFrame) -> Memory:
    values = pd.Series(factor.values(frame), frame.index)
    values = values.infer_objects() if values.dtype == object else values
    numeric = pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)
    if pd.api.types.is_datetime64_any_dtype(values):
        raise ModelError(f"{factor.label} holds dates: use solar_hour, utc_hour or day_of_year in a formula.")
    if factor.kind in ("C", "re") or (factor.kind == "plain" and not numeric):
        distinct = values.dropna().drop_duplicates()
        ordered = distinct.sort_values(key=(lambda each: each.astype(str)) if values.dtype == object else None)
        levels = list(dict.fromkeys(level_names(ordered)))
        is_text = pd.api.types.is_string_dtype(values.dtype) and factor.kind == "plain"
        if is_text and (is_number := pd.to_numeric(pd.Series(levels), errors="coerce").notna()).mean() > 0.5:
            raise DataError(
                f"{factor.label} holds numbers stored as text, such as {levels[is_number.argmin()]!r}. "
                f"Convert the column to numbers, or write C({factor.label}) for categories."
            )
        if not 2 <= len(levels) <= (most := MAX_GROUPS if factor.kind == "re" else MAX_LEVELS):
            raise DataError(f"{factor.label} needs 2 to {most:,} levels, but has {len(levels):,}.")
        return {"levels": levels}
    numbers = _finite(factor, frame)
    if numbers.min() == numbers.max():
        raise DataError(f"{factor.label} is {numbers[0]:g} on every row, so its effect cannot be estimated.")
    if factor.kind == "s" and factor.options["k"] < 4:
        raise ModelError(f"{factor.label} needs k of at least 4.")
    if factor.kind == "cycle" and period_of(factor) is None:
        raise ModelError(f"{factor.label} needs its period, as in cycle(hour, period=24).")
    summaries = {"low": numbers.min(), "high": numbers.max(), "mean": numbers.mean(), "sd": numbers.std(ddof=1)}
    ranges = {column: [float(frame[column].min()), float(frame[column].max())] for column in factor.own_columns}
    return {name: float(value) for name, value in summaries.items()} | {"ranges": ranges}


def columns(factor: Factor, memory: Memory, data: Data) -> Columns:
    """A categorical factor gives a column for every level; the design decides whether to drop the first."""
    if factor.kind == "re":
        return _random(factor, memory, data)
    if factor.kind == "s":
        return _smooth(factor, memory, data)
    if "levels" in memory:
        return Columns([f"{factor.label}[{level}]" for level in memory["levels"]], _indicators(factor, memory, data))
    numbers, label = _finite(factor, data)[:, None], factor.label
    if factor.kind == "toward":
        if np.abs(numbers).max(initial=0) > _LARGEST_ANGLE:
            raise DataError(
                f"{label} needs radians from the animal's last heading, but has {np.abs(numbers).max():g}. "
                "ms.add_bearing makes them from a compass direction."
            )
        return Columns([label], np.exp(1j * numbers))
    if factor.kind == "scale":
        return Columns([label], (numbers - memory["mean"]) / memory["sd"])
    if factor.kind == "poly":
        degrees = np.arange(1, factor.options["degree"] + 1)
        return Columns([f"{label}[{degree:g}]" for degree in degrees], numbers**degrees)
    period = period_of(factor)
    if factor.kind == "cycle" and period:
        harmonics = np.arange(1, factor.options["harmonics"] + 1)
        phase = 2 * np.pi * numbers * harmonics / period
        names = [f"{label}[{wave}{harmonic:g}]" for wave in ("cos", "sin") for harmonic in harmonics]
        return Columns(names, np.hstack([np.cos(phase), np.sin(phase)]))
    return Columns([label], numbers)


def period_of(factor: Factor) -> float | None:
    """The stated period of a cycle or smooth. The clock columns are cyclic without being told."""
    if factor.kind not in ("cycle", "s"):
        return None
    period: float | None = factor.options["period"] or _USUAL_PERIODS.get(getattr(factor.expression, "id", ""))
    return period


def level_names(values: Any) -> list[str]:
    """Levels as text, in which 2 and 2.0 are the same."""
    return [str(int(value) if isinstance(value, float) and value.is_integer() else value) for value in values]


def level_codes(values: Any, levels: list[str]) -> Integers:
    """Each value's place among the levels, or -1."""
    codes, seen = pd.factorize(values, use_na_sentinel=False)
    places = {level: place for place, level in enumerate(levels)}
    return np.asarray(np.array([places.get(name, -1) for name in level_names(seen)], dtype=int)[codes])


def _indicators(factor: Factor, memory: Memory, data: Data) -> Floats:
    values, levels = factor.values(data), memory["levels"]
    if ((codes := level_codes(values, levels)) < 0).any():
        unknown = level_names(np.asarray(values, dtype=object)[codes < 0])[0]
        raise DataError(f"{factor.label} has the level {unknown!r}; the model knows only {', '.join(levels)}.")
    return np.asarray(codes[:, None] == np.arange(len(levels)), dtype=float)


def _random(factor: Factor, memory: Memory, data: Data) -> Columns:
    values = np.ones((len(factor.values(data)), 1))
    if factor.by:
        # Slopes turn about the mean, or their independence from the intercepts would hang on the variable's origin.
        values *= (_finite(factor.by, data)[:, None] - memory["by"]["mean"]) / slope_divisor(factor, memory)
    return Columns([], values[:, _NONE], (Block(factor.label, values, memory["levels"]),))


def slope_divisor(factor: Factor, memory: Memory) -> float:
    """What `scale` divides the variable of a random slope by, and 1 without it."""
    return memory["by"]["sd"] if factor.by and factor.by.kind == "scale" else 1.0


def _smooth(factor: Factor, memory: Memory, data: Data) -> Columns:
    """A curve is its straight part and a penalised rest. A surface is two curves and their penalised product."""
    straight, centred, curved = _curve(factor, memory, data)
    free, blocks = {"[linear]": straight}, {"": curved}
    if factor.second:
        other_straight, other_centred, other_curved = _curve(factor.second, memory["second"], data)
        first, second = (f"[{', '.join(each.own_columns)}]" for each in (factor, factor.second))
        both = row_products(np.hstack([centred, curved]), np.hstack([other_centred, other_curved]))
        free = {f"{first}[linear]": straight, f"{second}[linear]": other_straight}
        blocks = {first: curved, second: other_curved, "[interaction]": both}
    weights: dict[str, Any] = {"": 1}
    if factor.by:
        by = columns(factor.by, memory["by"], data).free
        weights = {f"[{level}]": by[:, [k]] for k, level in enumerate(memory["by"].get("levels", []))} or {"": by}
    lines = {f"{factor.label}{g}{name}": w * x for g, w in weights.items() for name, x in free.items() if x.shape[1]}
    curves = [Block(f"{factor.label}{g}{name}", w * x, []) for g, w in weights.items() for name, x in blocks.items()]
    return Columns(list(lines), np.hstack([curved[:, _NONE], *lines.values()]), tuple(curves))


def _curve(factor: Factor, memory: Memory, data: Data) -> tuple[Floats, Floats, Floats]:
    """The straight part in the user's unit and on [-1, 1], neither of which a cycle has, and the curved part."""
    numbers, size = _finite(factor, data)[:, None], int(factor.options["k"])
    if period := period_of(factor):
        return numbers[:, _NONE], numbers[:, _NONE], _spline(numbers % period / period, size, cyclic=True)
    # Beyond the fitted range only the straight part carries on.
    position = np.clip((numbers - memory["low"]) / (memory["high"] - memory["low"]), 0, 1)
    return numbers, 2 * position - 1, _spline(position, size, cyclic=False)


def row_products(left: Any, right: Any) -> Any:
    """Every column of one times every column of the other."""
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), left.shape[1] * right.shape[1])


def _finite(factor: Factor, data: Data) -> Floats:
    numbers = numbers_of(factor.values(data), factor.label)
    if not np.isfinite(numbers).all():
        where = f" at row {data.index[np.argmin(np.isfinite(numbers))]}" if isinstance(data, pd.DataFrame) else ""
        raise DataError(f"{factor.label} is not a finite number{where}.")
    return numbers


def _spline(position: Floats, size: int, *, cyclic: bool) -> Floats:
    """Cubic B-splines on [0, 1], turned so that the second-difference penalty is a plain sum of squares."""
    if cyclic:
        distance = np.abs(position * size - np.arange(size))
        distance = np.minimum(distance, size - distance)
    else:
        distance = np.abs(position * (size - 3) + 1 - np.arange(size))
    wide, narrow = np.maximum(2 - distance, 0), np.maximum(1 - distance, 0)
    splines = (wide * wide**2 - 4 * narrow * narrow**2) / 6
    curves: Floats = splines @ _turn(size, cyclic)
    return curves


@cache
def _turn(size: int, cyclic: bool) -> Floats:
    identity = np.eye(size)
    if cyclic:
        differences = np.roll(identity, 1, axis=1) - 2 * identity + np.roll(identity, -1, axis=1)
    else:
        differences = np.diff(identity, 2, axis=0)
    # The pseudo-inverse is unique, unlike eigenvectors, so a saved model means the same on any machine.
    turn = np.linalg.pinv(differences, rcond=1e-10)
    return np.asarray(turn * np.sqrt(size / np.sum(turn**2)))
