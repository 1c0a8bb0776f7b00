"""Whether a table of steps speaks for the whole track that it was made from."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from movestate.common.arrays import Booleans, Floats
from movestate.common.durations import format_interval
from movestate.tracks.coordinates import axes_of

ENOUGH_COVERAGE = 0.8
# Under these shares of the time, steps are refused always, unless shown to be unbiased, and if shown to be biased.
_SCANT, _HALF, _PARTIAL = 0.15, 0.5, 0.65
# A difference between two sets of steps in their mean rank, which runs from 0 to 1.
_HARMLESS = 0.13
_FEWEST_TO_JUDGE = 50
_ENOUGH_ROWS = 50_000
_DAY = 86400
# The error of a fix on each axis, as a share of a long step, above which it makes states of its own.
_LARGE_ERROR = 0.12
# For a still animal with normal errors of variance 1, the median dot product of one step with the next.
_STILL_PRODUCT = -1.216


@dataclass(frozen=True)
class Suitability:
    """Whether steps and turns suit a track. It is true or false as `suits` is, and `reason` says why in a sentence.

    `coverage` is the share of the tracked time that the steps span. `error` is the error of a fix as a share of a long
    step (the 95th percentile). Each is NaN where it could not be measured.
    """

    suits: bool
    reason: str
    coverage: float = np.nan
    error: float = np.nan

    def __bool__(self) -> bool:
        return self.suits

    @classmethod
    def of(cls, steps: pd.DataFrame, interval: float, tracked: float) -> Self:
        """`interval` and the `tracked` time are in seconds."""
        coverage, error = min(1.0, float(steps["step"].count() * interval / tracked)), relative_error(steps)
        shown = coverage if coverage >= ENOUGH_COVERAGE else min(coverage, ENOUGH_COVERAGE - 0.01)
        covers = f"Steps of {format_interval(interval)} cover {shown:.0%} of the tracked time"
        if coverage < ENOUGH_COVERAGE:
            return cls(False, f"{covers}, which is under {ENOUGH_COVERAGE:.0%}.", coverage, error)
        if error > _LARGE_ERROR:
            reason = f"{covers}, but the error of a fix is {error:.0%} of a long step, and would pass for movement."
            return cls(False, reason, coverage, error)
        return cls(True, f"{covers}, and the error of a fix is small beside them.", coverage, error)

    @property
    def is_noisy(self) -> bool:
        return self.error > _LARGE_ERROR


ROUGH = Suitability(False, "Most fixes are from Argos, or state errors that are large beside the moves between them.")


def tracked_time(seconds: Floats, is_first: Booleans, interval: float) -> float:
    """Seconds from each animal's first fix to its last, less outages and the hours at which its tag is always off."""
    total = 0.0
    for own in np.split(seconds, np.flatnonzero(is_first)[1:]):
        gaps = np.diff(own)
        span = gaps[gaps <= max(2 * _DAY, 10 * interval)].sum()
        n_parts = int(_DAY // max(interval, 3600))
        if span > 3 * _DAY and n_parts > 1:
            is_on = np.bincount((own * (n_parts / _DAY)).astype(int) % n_parts, minlength=n_parts) > 0
            # A lone empty part is only a schedule that wavers about the part's edge.
            span *= np.mean(is_on | (np.roll(is_on, 1) & np.roll(is_on, -1)))
        total += span
    return max(total, interval)


def relative_error(steps: pd.DataFrame) -> float:
    """The stated error of the fixes or, if it is larger, that which shows as reversals while the animal is still."""
    length, angle = steps["step"].to_numpy(), steps["angle"].to_numpy()
    rows = np.arange(0, len(steps), 1 + len(steps) // _ENOUGH_ROWS)
    if not (long_step := pd.Series(length[rows]).quantile(0.95)) > 0:
        return np.nan
    stated = np.nan_to_num(steps.filter(["x_scale", "y_scale"]).iloc[rows].max(axis=1).astype(float).median())
    products = length[rows] * length[rows - 1] * np.cos(angle[rows])
    # Stillness is judged from steps that share no fix with the two in the product, or it would select small errors.
    around = length.take(rows - 3, mode="wrap") + length.take(rows + 2, mode="wrap")
    known = ~np.isnan(products + around)
    if known.sum() < _FEWEST_TO_JUDGE:
        return float(stated / long_step)
    still = products[known][around[known] <= np.quantile(around[known], 1 / 3)]
    reverses = np.mean(still < 0) > 0.5 + 2 / np.sqrt(len(still))
    return float(max(stated, np.sqrt(np.median(still) / _STILL_PRODUCT) if reverses else 0) / long_step)


def is_biased_part(steps: pd.DataFrame, coverage: float, n_fixes: int) -> bool:
    """Whether the steps are a scant part of the track, or a part whose gaps come with one kind of movement."""
    if coverage >= _PARTIAL or n_fixes < _FEWEST_TO_JUDGE:
        return False
    ranks = steps["step"].groupby(steps["id"], sort=False).rank(pct=True).to_numpy()
    is_step = ~np.isnan(ranks)
    is_inner = is_step & np.roll(is_step, 1) & np.roll(is_step, -1)
    inner, by_gap = ranks[is_inner], ranks[is_step & ~is_inner]
    if coverage < _SCANT or not (len(inner) and len(by_gap)):
        return coverage < _HALF
    # Fixes that are missed at random leave the steps beside a gap like any others.
    difference, error = abs(inner.mean() - by_gap.mean()), np.sqrt((1 / len(inner) + 1 / len(by_gap)) / 12)
    # They also leave a fix as likely to be followed by another as any moment is to have one.
    by_chance = (is_step.sum() / steps[axes_of(steps)[0]].count()) ** 2
    if coverage < _HALF and (difference + 2 * error > _HARMLESS or coverage < 0.7 * by_chance):
        return True
    return bool(difference > max(0.05, 3 * error))
