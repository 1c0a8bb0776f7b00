"""A formula together with what it learnt from the data, which turns any table into a design matrix."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.common.errors import DataError, ModelError
from movestate.formula import bases
from movestate.formula.parsing import Formula, Term

MAX_COLUMNS = 600
_COLLINEAR_BELOW = 1e-9


class Penalty(NamedTuple):
    """The columns of one smooth or random effect. `levels` is empty for a smooth."""

    label: str
    columns: range
    levels: list[str]


@dataclass
class Design:
    """The intercept and the other free columns come first, then the penalised ones.

    Free columns are made orthonormal, so that neither a covariate's unit nor its origin affects a fit.
    """

    formula: Formula
    memories: dict[str, bases.Memory]
    names: list[str]
    penalties: list[Penalty]
    to_user_units: Floats
    """Coefficients of `matrix` times this matrix's transpose are coefficients of the user's own columns."""

    @classmethod
    def learn(cls, formula: str | Formula, frame: pd.DataFrame) -> Self:
        formula = formula if isinstance(formula, Formula) else Formula(formula)
        _require_columns(formula, frame)
        memories = {factor.label: bases.learn(factor, factor.values(frame)) for factor in formula.factors}
        if not formula.terms:
            return cls(formula, memories, ["intercept"], [], np.ones((1, 1)))
        names, penalties, raw = _raw_columns(formula, memories, frame)
        n_free = penalties[0].columns.start if penalties else len(names)
        to_user_units = np.eye(len(names))
        to_user_units[:n_free, :n_free] = _whitening(raw[:, :n_free], names)
        for penalty in penalties:
            if not penalty.levels:
                to_user_units[0, penalty.columns] = -raw[:, penalty.columns].mean(axis=0)
        return cls(formula, memories, names, penalties, to_user_units)

    def matrix(self, frame: pd.DataFrame) -> Floats:
        """[rows, columns]"""
        _require_columns(self.formula, frame)
        return _raw_columns(self.formula, self.memories, frame)[2] @ self.to_user_units

    def to_json(self) -> dict[str, Any]:
        penalties = [[label, span.start, span.stop, levels] for label, span, levels in self.penalties]
        return {
            "formula": self.formula.text,
            "learnt": self.memories,
            "names": self.names,
            "penalties": penalties,
            "to_user_units": self.to_user_units.tolist(),
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        penalties = [Penalty(label, range(start, stop), levels) for label, start, stop, levels in saved["penalties"]]
        transform = np.array(saved["to_user_units"], dtype=float)
        return cls(Formula(saved["formula"]), saved["learnt"], saved["names"], penalties, transform)


def _require_columns(formula: Formula, frame: pd.DataFrame) -> None:
    for column in formula.columns:
        if column not in frame.columns:
            raise DataError(f'The formula "{formula.text}" needs the column {column!r}, which the data lack.')


def _raw_columns(
    formula: Formula, memories: dict[str, bases.Memory], frame: pd.DataFrame
) -> tuple[list[str], list[Penalty], Floats]:
    made = {f: bases.columns(f, memories[f.label], f.values(frame)) for f in formula.factors}
    names = ["intercept"]
    blocks: list[Floats] = [np.ones((len(frame), 1))]
    for term in formula.terms:
        term_names, block = [""], blocks[0]
        for factor in term:
            if factor.kind in ("s", "re") and len(term) > 1:
                raise ModelError(f"{factor.label} cannot be part of an interaction.")
            first = int("levels" in memories[factor.label] and _has_margin(formula, term, factor))
            term_names = [f"{left}:{right}" for left in term_names for right in made[factor].names[first:]]
            if len(names) + len(term_names) > MAX_COLUMNS:
                raise ModelError(f'The formula "{formula.text}" gives more than {MAX_COLUMNS} columns.')
            block = (block[:, :, None] * made[factor].free[:, None, first:]).reshape(len(frame), -1)
        names += [name[1:] for name in term_names]
        blocks.append(block)
    penalties = []
    for factor, (_, _, penalised) in made.items():
        if size := penalised.shape[1]:
            levels = memories[factor.label].get("levels", [])
            penalties.append(Penalty(factor.label, range(len(names), len(names) + size), levels))
            names += [f"{factor.label}[{level}]" for level in levels or range(1, size + 1)]
            blocks.append(penalised)
    return names, penalties, np.hstack(blocks)


def _has_margin(formula: Formula, term: Term, factor: Any) -> bool:
    """As in R, a factor loses its first level where the term without it is also in the model."""
    rest = set(term) - {factor}
    return not rest or rest in map(set, formula.terms)


def _whitening(raw: Floats, names: list[str]) -> Floats:
    """The triangular matrix that keeps the intercept, and centres and orthonormalises the other columns."""
    if len(raw) <= len(names[: raw.shape[1]]):
        raise DataError(f"{len(raw)} rows are too few for a formula with {raw.shape[1]} coefficients.")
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
