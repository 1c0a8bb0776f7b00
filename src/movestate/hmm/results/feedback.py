"""Drawing a series, row by row where its covariates depend on what was drawn before."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.formula.expressions import lag_of
from movestate.hmm.core.densities import densities_of
from movestate.hmm.core.emissions import Emission
from movestate.hmm.core.structure import Structure
from movestate.hmm.data.series import Series
from movestate.hmm.spec.model import stream_columns, stream_name


class Mover(Protocol):
    """An animal whose covariates follow from where its steps take it."""

    @property
    def columns(self) -> Collection[str]: ...

    def sense(self, rows: Integers) -> dict[str, Any]: ...

    def advance(self, rows: Integers, values: dict[str, Floats]) -> None: ...


def simulate_series(
    structure: Structure, theta: Floats, like: Series, rng: np.random.Generator, mover: Mover | None = None
) -> tuple[Series, Integers]:
    """New values and their states, with the segments, missing values and outside covariates of `like`."""
    blank = densities_of(np.empty((1, structure.n_states, 0)))
    path = structure.chain.on(like).terms(theta, blank).simulated_path(rng.random(len(like)))
    made = set(structure.model.modelled_columns())
    made |= set(mover.columns if mover else ())
    live = [column for column in like.covariates if lag_of(column)[0] in made]
    if live:
        like, values = _RowByRow(structure, theta, like, live, rng).run(path, mover)
    else:
        values = {}
        for emission in _in_order(structure):
            parameters = emission.parameters_by_row(theta, like.covariates)
            drawn = emission.family.sample(rng, *(p[path, np.arange(p.shape[1])] for p in parameters))
            _record(emission, drawn, values)
    for stream, y in like.values.items():
        values[stream][np.isnan(y)] = np.nan
    known = None if like.known is None else np.where(like.known >= 0, path, like.known)
    return replace(like, values=values, known=known), path


def simulate_replicates(
    structure: Structure, theta: Floats, like: Series, count: int, rng: np.random.Generator
) -> list[Series]:
    """Many series at once, which row by row costs little more than one."""
    many, _ = simulate_series(structure, theta, like.take(np.tile(np.arange(len(like)), count)), rng)
    return [many.take(rows) for rows in np.arange(len(many)).reshape(count, -1)]


def _in_order(structure: Structure) -> list[Emission]:
    """A stream's own family comes first, and its first point mass has the last word."""
    masses = [emission for emission in structure.emissions[::-1] if emission.mass]
    return [emission for emission in structure.emissions if not emission.mass] + masses


def _record(emission: Emission, drawn: Floats, values: dict[str, Floats]) -> None:
    values[emission.stream] = np.where(drawn == 1, emission.point, values[emission.stream]) if emission.mass else drawn


class _RowByRow:
    """All segments advance together. The `live` covariates are made as they go."""

    def __init__(
        self, structure: Structure, theta: Floats, like: Series, live: list[str], rng: np.random.Generator
    ) -> None:
        self.structure, self.theta, self.like, self.live, self.rng = structure, theta, like, live, rng
        self.data = {column: _as_array(values) for column, values in like.covariates.items()}
        self.lags = {column: lag_of(column) for column in live if lag_of(column)[1]}
        self.data |= {source: np.full(len(like), np.nan) for source, _ in self.lags.values() if source not in self.data}
        self.ranges = {
            column: ends
            for design in structure.learnt.designs.values()
            for factor in design.formula.factors
            for column, ends in design.memories[factor.label].get("ranges", {}).items()
            if column in live and factor.kind != "toward"
        }
        by_stream = {
            s: [e for e in _in_order(structure) if e.stream == stream_name(s)] for s in structure.model.streams
        }
        # A stream that another reads on the same row is drawn before it.
        self.streams = sorted(by_stream.items(), key=lambda item: not set(stream_columns(item[0])) & set(live))
        self.steady = {
            emission: [
                np.broadcast_to(p, (len(p), len(like))) for p in emission.parameters_by_row(theta, like.covariates)
            ]
            for emission in structure.emissions
            if not set(emission.predictors.covariates) & set(live)
        }

    def run(self, path: Integers, mover: Mover | None) -> tuple[Series, dict[str, Floats]]:
        """The series with its new covariates, and its values. `path` is redrawn if the moves are live too."""
        like, is_chain_live = self.like, bool(set(self.structure.chain.covariates) & set(self.live))
        starts, lengths, ages = like.bounds[:-1], np.diff(like.bounds), np.ones(len(like), int)
        values: dict[str, Floats] = {}
        for row in range(lengths.max()):
            rows = starts[lengths > row] + row
            self._put(rows, mover.sense(rows) if mover else {})
            self._put(
                rows, {c: self.data[source][rows - back] for c, (source, back) in self.lags.items() if row >= back}
            )
            if row and is_chain_live:
                path[rows] = self._next_states(rows, path[rows - 1], ages[rows - 1])
                ages[rows] += ages[rows - 1] * (path[rows] == path[rows - 1])
            drawn = self._draw(rows, path[rows])
            for stream, y in drawn.items():
                if not row:
                    values[stream] = np.empty((*y.shape[:-1], len(like)))
                values[stream][..., rows] = y
            if mover:
                mover.advance(rows, drawn)
        return replace(like, covariates=like.covariates.assign(**{c: self.data[c] for c in self.live})), values

    def _next_states(self, rows: Integers, states: Integers, ages: Integers) -> Integers:
        chain, elapsed = self.structure.chain, None if self.like.elapsed is None else self.like.elapsed[rows]
        chances = chain.next_chances(self.theta, self._at(rows, chain.covariates), ages, elapsed)
        reached = np.cumsum(chances[np.arange(len(rows)), states], axis=1)
        return np.asarray(np.sum(reached < self.rng.random((len(rows), 1)) * reached[:, -1:], axis=1))

    def _draw(self, rows: Integers, states: Integers) -> dict[str, Floats]:
        drawn: dict[str, Floats] = {}
        for stream, emissions in self.streams:
            for emission in emissions:
                if emission in self.steady:
                    parameters = [p[states, rows] for p in self.steady[emission]]
                else:
                    basis = emission.predictors.basis(self._at(rows, emission.predictors.covariates))
                    parameters = [
                        p[0, states, np.arange(len(rows))] for p in emission.parameters(self.theta[None], basis)
                    ]
                _record(emission, emission.family.sample(self.rng, *parameters), drawn)
            if not self.data.keys().isdisjoint(stream_columns(stream)):
                name = stream_name(stream)
                is_hidden = name in self.like.values and np.isnan(self.like.values[name][..., rows])
                seen = self.structure.learnt.families[name].write(np.where(is_hidden, np.nan, drawn[name]))
                self._put(rows, dict(zip(stream_columns(stream), seen, strict=True)))
        return drawn

    def _at(self, rows: Integers, columns: list[str]) -> dict[str, Any]:
        """Beyond its fitted range a covariate has no more effect, or one long step could lead to ever longer ones."""
        found = {column: self.data[column][rows] for column in columns}
        return found | {column: found[column].clip(*self.ranges[column]) for column in self.ranges.keys() & found}

    def _put(self, rows: Integers, columns: dict[str, Any]) -> None:
        for column in columns.keys() & self.data.keys():
            values = np.asarray(columns[column])
            if values.dtype.kind not in "fiub":
                self.data[column] = self.data[column].astype(object, copy=False)
            self.data[column][rows] = values


def _as_array(values: Any) -> Any:
    return np.array(values.to_numpy(float if values.dtype.kind in "fiu" else object, na_value=np.nan))
