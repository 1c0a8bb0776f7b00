"""What a fit learns of its covariates: their designs, and which go round like a clock."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.common.ties import missing_codes
from movestate.common.wording import counted
from movestate.families import ANGLE
from movestate.formula import Design
from movestate.formula.bases import period_of
from movestate.formula.covariates import FILLED_ROWS
from movestate.hmm.data.series import Series, is_observed
from movestate.hmm.spec.model import Specification, stream_name
from movestate.hmm.spec.settings import formulas_in

_NAME_OF_AN_ANGLE = re.compile(r"bearing|direction|heading|angle|azimuth|(\b|_|wind)dir(\b|_)", re.IGNORECASE)


class Clock(NamedTuple):
    """A covariate that advances by `step` each row, and returns to `low` after a `period`."""

    low: float
    period: float
    step: float
    whole: bool
    """Whether it takes only whole values."""


def learn_designs(model: Specification, series: Series) -> dict[str, Design]:
    """The design of each formula that has terms, by its text."""
    observed: dict[str, Any] = {}
    of_directions, of_others = set[str](), set[str]()
    for stream, family in model.streams.items():
        for name, setting in family.settings.items():
            for text in formulas_in(setting):
                observed[text] = observed.get(text, True) & is_observed(series.values[stream_name(stream)])
                (of_directions if family.circular and family.links.get(name) == ANGLE else of_others).add(text)
    designs = {}
    for formula in (formula for formula in model.formulas() if formula.terms):
        if formula.steers and (formula.text in of_others or formula.text not in of_directions):
            raise formula.refusal("toward() is for the mean of a turn alone. Elsewhere write cos(x) + sin(x)")
        designs[formula.text] = Design.learn(formula, series.covariates, observed.get(formula.text, series.observed))
        if formula.text in of_directions:
            _refuse_straight_angles(designs[formula.text])
    return designs


def _refuse_straight_angles(design: Design) -> None:
    """A slope on an angle would put -179° and 179° at opposite ends."""
    for factor in design.formula.factors:
        memory = design.memories[factor.label]
        if factor.label in factor.columns and "low" in memory and not design.formula.steers:
            low, high = memory["low"], memory["high"]
            circles = [(-np.pi, np.pi), (0, 2 * np.pi), (-180, 180), (0, 360)]
            fills = any(a - 0.01 <= low and high <= b + 0.01 and high - low > 0.97 * (b - a) for a, b in circles)
            if fills or _NAME_OF_AN_ANGLE.search(factor.label):
                raise design.formula.refusal(
                    f"{factor.label} looks like an angle, which has no straight effect. Write toward({factor.label}) "
                    f"for a pull in that direction, or I({factor.label}) if it is an ordinary number"
                )


def covariate_notes(frame: pd.DataFrame, series: Series) -> list[str]:
    """Sentences on the values that the covariates lacked in the user's `frame`, and what became of those rows."""
    notes = []
    for column, used in series.covariates.items():
        if column not in frame:
            continue
        given = frame[column]
        is_missing = given.isna().to_numpy()
        if pd.api.types.is_numeric_dtype(given):
            numbers = given.to_numpy(float, na_value=np.nan)
            for code in (code for code in missing_codes(numbers) if not (used == code).any()):
                is_missing = is_missing | (numbers == code)
                rows = counted(int((numbers == code).sum()), "row")
                notes.append(f"{column} is {code:g} on {rows}, which was taken as a code for a missing value.")
        n_empty = int(np.sum(used.isna().to_numpy() & series.observed))
        if n_filled := int(np.sum(is_missing & used.notna().to_numpy() & series.observed)):
            notes.append(
                f"{column} is missing on {counted(n_filled, 'observed row')}, which take the animal's last value "
                f"(for up to {FILLED_ROWS} rows, unless it never changes)."
            )
        if n_empty:
            notes.append(
                f"{column} has no value on {counted(n_empty, 'observed row')}, which do not inform its effect."
            )
    return notes


def clocks_in(series: Series, designs: Iterable[Design]) -> dict[str, Clock]:
    """Covariates that only ever move forward round a cycle, whose period a formula states or their falls show."""
    factors = [part for d in designs for f in d.formula.factors for part in (f, f.second) if part]
    cyclic = {f.own_columns[0]: f for f in factors if period_of(f) and len(f.own_columns) == 1}
    clocks = {}
    for column, values in series.covariates.select_dtypes("number").items():
        numbers = values.to_numpy(dtype=float, na_value=np.nan)
        changes = np.delete(np.diff(numbers), series.bounds[1:-1] - 1)
        numbers, changes = numbers[~np.isnan(numbers)], changes[~np.isnan(changes)]
        if not (changes > 0).any():
            continue
        if factor := cyclic.get(column):
            period = (period_of(factor) or 0) * np.ptp(numbers) / np.ptp(factor.values({column: numbers}))
        else:
            period = _period_shown_by(changes, float(np.ptp(numbers)))
        advances = (changes + period / 4) % period - period / 4
        if np.mean(advances >= 0) > 0.95 and advances.mean() > 0:
            clocks[column] = Clock(
                float(numbers.min()), float(period), float(advances.mean()), bool((numbers % 1 == 0).all())
            )
    return clocks


def _period_shown_by(changes: Floats, extent: float) -> float:
    """A clock rises by one step, and now and then falls back. NaN for anything else."""
    step = np.median(changes[changes > 0])
    falls = -changes[changes < 0]
    if len(falls) < 2 or np.mean(np.abs(changes[changes > 0] - step) < step / 4) < 0.8:
        return np.nan
    period = float(np.median(falls) + step)
    return period if period > max(0.9 * extent, 2.5 * float(step)) else np.nan
