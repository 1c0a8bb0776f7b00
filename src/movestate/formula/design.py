"""A formula together with what it learnt from the data, which turns any table into a design matrix."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from movestate.common.arrays import Booleans, Floats, Integers
from movestate.common.errors import DataError, ModelError
from movestate.formula import bases
from movestate.formula.expressions import Data, has_colon_in_a_function, label_of
from movestate.formula.parsing import Factor, Formula, Term

MAX_COLUMNS = 600
_COLLINEAR_BELOW = 1e-9
# Rows in gaps can bear a coefficient of their own if they reach either pair of a count and a share.
_ENOUGH_GAPS = ((50, 0.01), (20, 0.1))


class Penalty(NamedTuple):
    """The coefficients of one smooth or random effect. `levels` is empty for a smooth."""

    label: str
    columns: range
    levels: list[str]
    unit: float = 1.0
    """A coefficient of `matrix` times this is one in the user's units."""


@dataclass
class Design:
    """The intercept and the other free columns come first, then the penalised ones.

    Each column has one coefficient, but that of a random effect has one for each level, of which `levels` chooses.
    Free columns are made orthonormal, so that neither a covariate's unit nor its origin affects a fit.
    A row that lacks a covariate has 0 in all but the intercept, which is the average of the other rows, so it says
    nothing of any effect. Where there are many, the last free column lets them differ from that average.
    """

    formula: Formula
    memories: dict[str, bases.Memory]
    names: list[str]
    """Of the coefficients."""
    penalties: list[Penalty]
    to_user_units: Floats
    """Coefficients of `matrix` times this matrix's transpose are coefficients of the user's own columns."""

    @classmethod
    def learn(cls, formula: str | Formula, frame: pd.DataFrame, observed: Booleans | None = None) -> Self:
        """`observed` marks the rows that could inform a coefficient, by default all."""
        formula = formula if isinstance(formula, Formula) else Formula(formula)
        if has_colon_in_a_function(formula.text):
            raise formula.refusal("`:` has no meaning inside a function. Write a product as I(a * b)")
        _require_columns(formula, frame)
        if not formula.terms:
            return cls(formula, {}, ["intercept"], [], np.ones((1, 1)))
        in_gap = _in_gap(frame, _needed(formula))
        if in_gap.all():
            raise DataError(f'No row has all the covariates of "{formula.text}".')
        complete = frame[~in_gap] if in_gap.any() else frame
        memories = {factor.label: bases.learn(factor, complete) for factor in formula.factors}
        names, penalties, raw = _raw_columns(formula, memories, complete, len(complete))
        n_free = penalties[0].columns.start if penalties else len(names)
        to_user_units, column_of = np.eye(raw.shape[1]), _column_of(len(names), penalties)
        to_user_units[:n_free, :n_free] = _whitening(raw[:, :n_free], names)
        for penalty in penalties:
            own = column_of[penalty.columns]
            to_user_units[own, own] = penalty.unit
            if not penalty.levels:
                to_user_units[0, own] = -raw[:, own].mean(axis=0) * penalty.unit
        design = cls(formula, memories, names, penalties, to_user_units)
        counted = in_gap if observed is None else in_gap[observed]
        if any(counted.sum() >= max(count, share * len(counted)) for count, share in _ENOUGH_GAPS):
            return design.with_gaps([column for column in _needed(formula) if frame[column].hasnans])
        return design

    @property
    def n_free(self) -> int:
        return self.penalties[0].columns.start if self.penalties else len(self.names)

    @property
    def random(self) -> list[Penalty]:
        return [penalty for penalty in self.penalties if penalty.levels]

    @cached_property
    def column_of(self) -> Integers:
        """The column of `matrix` that each coefficient multiplies."""
        return _column_of(len(self.names), self.penalties)

    def grouping(self, effect: Penalty) -> str:
        """The column of the data that holds a random effect's groups."""
        return next(factor.own_columns[0] for factor in self.formula.factors if factor.label == effect.label)

    def levels(self, effect: Penalty, data: Data) -> Integers:
        """Each row's level of a random effect, or -1 for a group that the fit never saw."""
        return bases.level_codes(data[self.grouping(effect)], effect.levels)

    def in_user_units(self, coefficients: Floats) -> Floats:
        """[B, coefficients]"""
        converted = coefficients * np.diag(self.to_user_units)[self.column_of]
        firsts = np.unique(self.column_of, return_index=True)[1]
        converted[:, firsts] = coefficients[:, firsts] @ self.to_user_units.T
        return converted

    def with_gaps(self, columns: list[str]) -> Self:
        """The design with a coefficient for the rows that lack any of these columns, in place of any it had."""
        formula = Formula(self.formula.text, columns)
        if formula.steers:
            return replace(self, formula=formula)
        label, at = formula.terms[-1][0].label, self.n_free
        if self.formula.gaps:
            return replace(self, formula=formula, names=[*self.names[: at - 1], label, *self.names[at:]])
        transform = np.insert(np.insert(self.to_user_units, at, 0, axis=0), at, 0, axis=1)
        transform[at, at] = 1
        penalties = [p._replace(columns=range(p.columns.start + 1, p.columns.stop + 1)) for p in self.penalties]
        return type(self)(formula, self.memories, [*self.names[:at], label, *self.names[at:]], penalties, transform)

    def matrix(self, data: Data) -> Any:
        """[rows, columns], from a data frame or a dict of arrays. If the formula `steers`, it is complex."""
        _require_columns(self.formula, data)
        is_frame, in_gap = isinstance(data, pd.DataFrame), _in_gap(data, self._needed)
        if not in_gap.any():
            return self._complete_rows(data, len(in_gap))
        matrix = np.zeros((len(in_gap), len(self.to_user_units)), complex if self.formula.steers else float)
        matrix[:, 0] = 1
        if self._has_gap_column:
            matrix[:, self.n_free - 1] = 1
        if not in_gap.all():
            complete = data[~in_gap] if is_frame else {column: data[column][~in_gap] for column in self.formula.columns}
            matrix[~in_gap] = self._complete_rows(complete, np.count_nonzero(~in_gap))
        return matrix

    def to_json(self) -> dict[str, Any]:
        return {
            "formula": self.formula.text,
            "gaps": self.formula.gaps,
            "learnt": self.memories,
            "names": self.names,
            "penalties": [[label, span.start, span.stop, *rest] for label, span, *rest in self.penalties],
            "to_user_units": self.to_user_units.tolist(),
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        penalties = [Penalty(label, range(start, stop), *rest) for label, start, stop, *rest in saved["penalties"]]
        formula = Formula(saved["formula"], saved.get("gaps", ()))
        to_user_units = np.array(saved["to_user_units"], dtype=float)
        if len(to_user_units) == len(saved["names"]):
            # Format 1 has a column for every level of a random effect.
            firsts = np.unique(_column_of(len(to_user_units), penalties), return_index=True)[1]
            to_user_units = to_user_units[np.ix_(firsts, firsts)]
        return cls(formula, saved["learnt"], saved["names"], penalties, to_user_units)

    @cached_property
    def _needed(self) -> list[str]:
        return _needed(self.formula)

    @property
    def _has_gap_column(self) -> bool:
        return len(self.formula.terms) > len(self.formula.effects)

    def _complete_rows(self, data: Data, n_rows: Any) -> Any:
        raw = _raw_columns(self.formula, self.memories, data, n_rows)[2]
        if self._has_gap_column:
            return raw @ np.delete(self.to_user_units, self.n_free - 1, axis=0)
        return raw @ self.to_user_units


def _column_of(n_coefficients: int, penalties: list[Penalty]) -> Integers:
    opens_a_column = np.ones(n_coefficients, dtype=bool)
    for penalty in penalties:
        opens_a_column[penalty.columns[1:]] = not penalty.levels
    return np.asarray(np.cumsum(opens_a_column) - 1)


def _needed(formula: Formula) -> list[str]:
    """The columns without which a row is in a gap. With no group, it merely has no random effect."""
    groups = formula.columns_in("re") - formula.columns_in("plain", "C")
    return [column for column in formula.columns if column not in groups]


def _in_gap(data: Data, needed: list[str]) -> Booleans:
    in_gap = np.zeros(len(data if isinstance(data, pd.DataFrame) else next(iter(data.values()))), bool)
    for column in needed:
        in_gap |= pd.isna(np.asarray(data[column]))
    return in_gap


def _require_columns(formula: Formula, data: Data) -> None:
    for column in formula.columns:
        if column not in data:
            raise DataError(f'The formula "{formula.text}" needs the column {column!r}, which the data lack.')


def _raw_columns(
    formula: Formula, memories: dict[str, bases.Memory], data: Data, n_rows: int
) -> tuple[list[str], list[Penalty], Any]:
    made = {factor: bases.columns(factor, memories[factor.label], data) for factor in formula.factors}
    names = ["intercept"]
    parts: list[Any] = [np.ones((n_rows, 1))]
    for term in formula.effects:
        term_names, part = [""], parts[0]
        for factor in term:
            if factor.kind in ("s", "re") and len(term) > 1:
                raise ModelError(
                    f"{factor.label} cannot be part of an interaction. Write s(x, by=group) or (x | group)."
                )
            first = int(_loses_first_column(formula, term, factor, memories[factor.label]))
            term_names = [f"{left}:{right}" for left in term_names for right in made[factor].names[first:]]
            _check_width(formula, len(names) + len(term_names))
            part = bases.row_products(part, made[factor].free[:, first:])
        names += [name[1:] for name in term_names]
        parts.append(part)
    penalties = []
    for factor, columns in made.items():
        memory = memories[factor.label]
        is_scaled = factor.by and "sd" in memory["by"]
        unit = bases.slope_divisor(factor, memory) / memory["by"]["sd"] if is_scaled else 1.0
        for label, values, levels in columns.blocks:
            own = [f"{label}[{level}]" for level in levels or range(1, values.shape[1] + 1)]
            penalties.append(Penalty(label, range(len(names), len(names) + len(own)), levels, unit))
            names += own
            parts.append(values)
    return names, penalties, np.hstack(parts)


def _check_width(formula: Formula, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ModelError(f'The formula "{formula.text}" gives more than {MAX_COLUMNS} columns.')


def _loses_first_column(formula: Formula, term: Term, factor: Factor, memory: bases.Memory) -> bool:
    """As in R, a factor loses its first level where the term without it is also in the model.

    Likewise the first group's curve has no slope of its own where all groups share one.
    """
    if factor.kind == "s":
        shared = [other for other, *more in formula.effects if other.kind in ("s", "plain") and not (more or other.by)]
        is_by_group = "levels" in memory.get("by", {}) and not factor.second and not bases.period_of(factor)
        return is_by_group and label_of(factor.expression) in [label_of(other.expression) for other in shared]
    rest = set(term) - {factor}
    return "levels" in memory and (not rest or rest in map(set, formula.effects))


def _whitening(raw: Any, names: list[str]) -> Floats:
    """The triangular matrix that keeps the intercept, and centres and orthonormalises the other columns."""
    if len(raw) <= len(names[: raw.shape[1]]):
        raise DataError(f"{len(raw)} rows are too few for a formula with {raw.shape[1]} coefficients.")
    if np.iscomplexobj(raw):
        # A pull has no origin to move: at 0 there is none.
        means, centred = np.zeros(raw.shape[1] - 1), np.vstack([raw.real, raw.imag])[:, 1:] / np.sqrt(len(raw))
    else:
        means = raw[:, 1:].mean(axis=0)
        centred = (raw[:, 1:] - means) / np.sqrt(len(raw))
    triangle = np.linalg.qr(centred, mode="r")
    new_part = np.abs(np.diag(triangle))
    redundant = new_part <= _COLLINEAR_BELOW * np.linalg.norm(centred, axis=0) + 1e-13 * np.abs(means)
    if redundant.any():
        raise ModelError(
            f"The effect of {names[1 + int(np.argmax(redundant))]} cannot be estimated: "
            "in these data it is constant, or a combination of the terms before it."
        )
    whitening = np.eye(raw.shape[1])
    whitening[1:, 1:] = np.linalg.inv(triangle * np.sign(np.diag(triangle))[:, None])
    whitening[0, 1:] = -means @ whitening[1:, 1:]
    return whitening
