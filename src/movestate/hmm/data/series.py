"""From the user's table to the arrays that the likelihood reads."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from movestate.common.arrays import Booleans, Floats, Integers
from movestate.common.columns import numbers_in
from movestate.common.errors import DataError
from movestate.families import Family
from movestate.families.base import POINT_MASSES
from movestate.formula import covariate_table
from movestate.formula.expressions import lag_of
from movestate.hmm.data.table import Table
from movestate.hmm.data.wild import wild_in
from movestate.hmm.spec.model import Specification, stream_columns, stream_name
from movestate.kernels.lanes import WIDTH
from movestate.kernels.stretches import weave

_SHARD_ROWS = 250_000


@dataclass(frozen=True)
class Series:
    """Rows in time order, cut into segments that are independent of each other."""

    values: dict[str, Floats]
    """Each stream by name: [T], or [columns, T]. NaN is missing."""
    covariates: pd.DataFrame
    known: Integers | None
    """The state of each row, from 0, or -1 where it is not known."""
    bounds: Integers
    """Segment s holds rows bounds[s] up to bounds[s + 1]."""
    elapsed: Floats | None = None
    """For a chain in continuous time, the time since the row before."""

    @classmethod
    def of(
        cls, table: Table, model: Specification, families: Mapping[str, Family], read: dict[str, Floats] | None = None
    ) -> Self:
        """The model's streams, without wild values, and checked against the families that were adapted to them."""
        read = read or read_streams(table, model, families)
        names = {stream: stream_name(stream) for stream in model.streams}
        values = {name: _tame(read[name], table.columns_of(each), families[name]) for each, name in names.items()}
        elapsed = table.elapsed if model.time == "continuous" else None
        covariates = covariate_table(_as_read(table, model, values), model.formulas(), table.bounds, table.missed)
        return cls(values, covariates, _known(table, model), table.bounds, elapsed)

    def __len__(self) -> int:
        return int(self.bounds[-1])

    def __getstate__(self) -> dict[str, Any]:
        """Workers derive the rest again, which is quicker than sending it."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def observed(self) -> Booleans:
        """The rows on which any stream has a value."""
        return np.asarray(np.logical_or.reduce([is_observed(y) for y in self.values.values()]))

    @cached_property
    def segment_of_row(self) -> Integers:
        return np.repeat(np.arange(len(self.bounds) - 1, dtype=np.int32), np.diff(self.bounds))

    @cached_property
    def woven(self) -> "Series":
        """The values in the order in which the recursions read them, for work that takes each row by itself."""
        size = len(self) // WIDTH * WIDTH + WIDTH
        rows = weave(np.arange(len(self)), 0) if self.covariates.shape[1] else None
        return Series(
            {name: weave(y, np.nan) for name, y in self.values.items()},
            pd.DataFrame(index=range(size)) if rows is None else self.covariates.take(rows),
            None if self.known is None else weave(self.known, -1),
            np.array([0, size]),
        )

    @cached_property
    def statistics(self) -> dict[Any, tuple[Floats, list[slice]]]:
        """Where the likelihoods of every number of states keep what they derive from the values alone."""
        return {}

    @cached_property
    def shards(self) -> list[Self]:
        """Runs of whole segments that separate cores can take. The data alone decide the cuts."""
        bounds, n_shards = self.bounds, 2 * round(len(self) / (2 * _SHARD_ROWS))
        nearest = np.searchsorted((bounds[1:] + bounds[:-1]) / 2, np.linspace(0, len(self), n_shards + 1))
        cuts = np.unique(bounds[nearest])
        return [self.take(np.arange(*cut)) for cut in pairwise(cuts)] if len(cuts) > 2 else []

    def bout_edges(self, path: Integers) -> Integers:
        """The rows at which a stay or a segment begins, and the end."""
        return np.union1d(np.flatnonzero(np.diff(path)) + 1, self.bounds)

    def take(self, rows: Integers) -> Self:
        """The given rows, in order. A new segment starts wherever one is skipped."""
        segments = np.searchsorted(self.bounds, rows, "right")
        breaks = (np.diff(rows) != 1) | (np.diff(segments) != 0)
        return replace(
            self,
            values={name: y[..., rows] for name, y in self.values.items()},
            covariates=self.covariates.iloc[rows],
            known=None if self.known is None else self.known[rows],
            elapsed=None if self.elapsed is None else self.elapsed[rows],
            bounds=np.concatenate([[0], np.flatnonzero(breaks) + 1, [len(rows)]]),
        )

    def sample(self, size: int, rng: np.random.Generator, block: int = 100) -> Self:
        """About `size` rows, in runs spread over the observed part of the series."""
        if len(self) <= size:
            return self
        candidates = np.flatnonzero(self.observed)
        spread = (np.arange(size // block) + rng.random(size // block)) / (size // block)
        chosen = np.zeros(len(self) + block, dtype=bool)
        chosen[candidates[(spread * len(candidates)).astype(int)][:, None] + np.arange(block)] = True
        return self.take(np.flatnonzero(chosen[: len(self)]))


def read_streams(table: Table, model: Specification, families: Mapping[str, Family]) -> dict[str, Floats]:
    return {stream_name(stream): table.read(stream, families[stream_name(stream)]) for stream in model.streams}


def is_observed(y: Floats) -> Booleans:
    return np.asarray(~np.isnan(y) if y.ndim == 1 else ~np.isnan(y).all(axis=0))


def _as_read(table: Table, model: Specification, values: dict[str, Floats]) -> pd.DataFrame:
    """The table without the wild values of those streams that formulas read too, as through a lag."""
    frame, read = table.frame, {lag_of(column)[0] for column in model.covariates()}
    for stream in model.streams:
        for column, y in zip(stream_columns(stream), np.atleast_2d(values[stream_name(stream)]), strict=True):
            if column in read:
                is_wild = np.isnan(y)
                is_wild[table.missed] = False
                frame = frame.assign(**{column: frame[column].mask(is_wild)})
    return frame


def _known(table: Table, model: Specification) -> Integers | None:
    if model.known_states not in table.frame:
        return None
    states = table.emptied(numbers_in(table.frame[model.known_states]))
    if (wrong := ~np.isnan(states) & ~np.isin(states, np.arange(model.n_states) + 1)).any():
        raise DataError(
            f"Column {model.known_states!r} holds {states[wrong][0]:g} at row {table.frame.index[wrong][0]}: "
            f"a known state is a number from 1 to {model.n_states}, and an unknown one is left empty."
        )
    return np.nan_to_num(states).astype(np.int8) - 1


def _tame(y: Floats, columns: pd.DataFrame, family: Family) -> Floats:
    if (wild := np.logical_or(*wild_in(y, family))).any():
        y = np.where(wild, np.nan, y)
    fine = np.isnan(y) | (np.isfinite(y) & family.allows(y))
    for point in family.point_masses.values():
        fine |= y == point
    if not fine.all():
        column, row = np.argwhere(~np.atleast_2d(fine))[0]
        value = np.atleast_2d(y)[column, row]
        if value in [POINT_MASSES[mass] for mass in family.masses]:
            reason = (
                f"the model was fitted to data without an exact {value:g} and cannot score one. "
                "Make such values missing, or fit to data that include them"
            )
        else:
            reason = f"{type(family).__name__} needs {family.support}"
        raise DataError(f"Column {columns.columns[column]!r} holds {value:g} at row {columns.index[row]}: {reason}.")
    return y
