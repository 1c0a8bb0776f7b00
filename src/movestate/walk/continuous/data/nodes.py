"""The moments at which the filter stops: every fix, and fillers that let the state change between fixes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from movestate.common.arrays import Integers
from movestate.formula import Design, Formula
from movestate.geo.guide import Moments
from movestate.walk.continuous.data.record import Record
from movestate.walk.continuous.data.schedule import TICKS
from movestate.walk.continuous.kernels.arrays import Course
from movestate.walk.data.covariates import covariates_at

_MOST_STEPS = 200


@dataclass(frozen=True)
class Nodes:
    clock: Integers
    course: Course

    @classmethod
    def of(cls, record: Record, n_states: int) -> Self:
        """A gap of g typical intervals takes about 1.5 √g steps, so that long gaps stay cheap."""
        gaps = np.nan_to_num(record.gaps)
        wanted = np.ceil(1.5 * np.sqrt(gaps / record.interval) - 0.85) if n_states > 1 else np.ones(len(gaps))
        n_steps = np.clip(wanted, 1, _MOST_STEPS).astype(np.int64)
        ends = np.cumsum(n_steps) - 1
        ahead = np.repeat(np.arange(len(gaps)), n_steps)
        left = ends[ahead] - np.arange(len(ahead))
        step = gaps / n_steps
        clock = record.clock[ahead] - np.round(left * step[ahead] * TICKS).astype(np.int64)
        attempts = np.zeros((len(clock), 2))
        attempts[ends, 0] = record.hit
        after = np.searchsorted(clock, record.missed)
        nearest = after - (clock[after] - record.missed > record.missed - clock[after - 1])
        # The likelihood is conditional on a segment's first fix.
        elapsed = np.where(record.opens, -1.0, step)[ahead]
        attempts[:, 1] = np.bincount(nearest + (elapsed[nearest] < 0), minlength=len(clock))
        fix, rows = np.where(left == 0, ahead, -1), np.zeros(len(clock), np.int64)
        errors = record.errors
        return cls(clock, Course(elapsed, fix, attempts, rows, np.ones((1, 1)), errors.columns, errors.kind))

    def covariates(self, record: Record, formula: Formula) -> pd.DataFrame:
        """At the middle of the step into each node."""
        if not formula.columns:
            return pd.DataFrame(index=range(len(self.clock)))
        middle = self.clock - (self.course.elapsed.clip(0) * TICKS / 2).astype(np.int64)
        fix = record.last_fix(middle)
        guide = replace(record.guide, points=record.guide.points[fix])
        of_fixes, of_nodes = Moments(record.segment, record.clock / TICKS), Moments(record.segment[fix], middle / TICKS)
        return covariates_at(record.keys(middle), formula, record.fixes, guide, of_fixes, of_nodes)

    def with_design(self, design: Design, covariates: pd.DataFrame) -> Self:
        """Runs of equal rows are stored once, which spares the filter work."""
        rows = design.matrix(covariates)
        changes = np.append(True, (rows[1:] != rows[:-1]).any(axis=1))
        course = self.course._replace(design_row=np.cumsum(changes) - 1, design=np.ascontiguousarray(rows[changes]))
        return replace(self, course=course)

    def including(self, clock: Integers) -> Self:
        """With fillers at any of these moments, which lie within the segments, that are not nodes."""
        extra = np.unique(clock[self.clock[np.searchsorted(self.clock, clock)] != clock])
        if not len(extra):
            return self
        places, old = np.searchsorted(self.clock, extra), self.course
        merged = np.insert(self.clock, places, extra)
        course = old._replace(
            elapsed=np.where(np.insert(old.elapsed, places, 0) < 0, -1.0, np.diff(merged, prepend=0) / TICKS),
            fix=np.insert(old.fix, places, -1),
            attempts=np.insert(old.attempts, places, 0, axis=0),
            design_row=np.insert(old.design_row, places, old.design_row[places]),
        )
        return type(self)(merged, course)

    def taking(self, kept: Integers) -> Self:
        """Some runs of nodes, each of which begins with a fix, as segments of their own."""
        old = self.course
        elapsed = np.where(np.diff(kept, prepend=-2) > 1, -1.0, old.elapsed[kept])
        course = Course(elapsed, old.fix[kept], old.attempts[kept], old.design_row[kept], *old[4:])
        return type(self)(self.clock[kept], course)
