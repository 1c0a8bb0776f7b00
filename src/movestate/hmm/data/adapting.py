"""What each family learns from its stream before any fitting, whatever the number of states."""

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.common.errors import DataError
from movestate.common.ties import come_in_runs, stays
from movestate.families import Categorical, Family
from movestate.families.base import POINT_MASSES
from movestate.formula import Formula
from movestate.hmm.data.table import Table
from movestate.hmm.data.wild import Extent, extents_of, wild_in
from movestate.hmm.spec.model import Specification, stream_name
from movestate.hmm.spec.settings import formulas_in

# A column that is less than this share of its own variance, given the others, only repeats them.
_COLLINEAR = 1e-6


def adapted_families(model: Specification, table: Table) -> dict[str, Family]:
    """The model's families by stream name, each with what the table decided for it in `learnt`."""
    families = {stream: _learnt(family, table.columns_of(stream)) for stream, family in model.streams.items()}
    values = {
        stream: np.atleast_2d(table.read(stream, family))
        for stream, family in families.items()
        if not isinstance(family, Categorical)
    }
    # A leap out and back turns the animal round, so an angle is no witness that a step is real.
    witnesses = [y for stream, columns in values.items() if not families[stream].circular for y in columns]
    keep_wild = model.keep_wild
    for stream, y in values.items():
        family, covariates = families[stream], _covariates_of(families[stream], table)
        extents = [
            Extent.keeping(column)
            if keep_wild
            else Extent.of(
                column,
                fenced=not family.circular,
                streams=[other for other in witnesses if not np.may_share_memory(other, column)],
                covariates=covariates,
            )
            for column in y
        ]
        seen = {"extents": [extent._asdict() for extent in extents], "keep_wild": keep_wild}
        families[stream] = _without_wild(family.having(family.learnt | seen), y.copy(), table.columns_of(stream))
    return {stream_name(stream): family for stream, family in families.items()}


def _learnt(family: Family, columns: pd.DataFrame) -> Family:
    for name, column in columns.items():
        if pd.isna(column.array).all():
            raise DataError(f"Column {name!r} has no values.")
    return family.having(family.learnt | family.learn(columns) | {"masses": []})


def _covariates_of(family: Family, table: Table) -> list[Floats]:
    """Those in the stream's own formulas. A category counts by how common it is."""
    formulas = [Formula(text) for setting in family.settings.values() for text in formulas_in(setting)]
    names = dict.fromkeys(column for formula in formulas for column in formula.columns)
    columns = (table.frame[name] for name in names if name in table.frame)
    return [
        (
            column if pd.api.types.is_numeric_dtype(column) else column.astype(object).map(column.value_counts())
        ).to_numpy(float, na_value=np.nan)
        for column in columns
    ]


def _without_wild(family: Family, y: Floats, columns: pd.DataFrame) -> Family:
    """The family as the other values decide it. The wild ones are made missing in `y`, [columns, T]."""
    wild = np.logical_or(*wild_in(y, family))
    if wild.any():
        set_aside = [
            {"count": len(found), "least": float(found.min(initial=np.inf)), "greatest": float(found.max())}
            if len(found := values[marked])
            else None
            for values, marked in zip(y, wild, strict=True)
        ]
        y[wild] = np.nan
        family = _learnt(family.having(family.learnt | {"wild": set_aside}), columns.mask(wild.T))
    if len(y) > 1:
        _require_full_rank(y, list(columns))
        _require_no_resting_value(family, y, list(columns))
        return family
    points = {} if family.discrete else _points(family, y[0])
    if points and np.isin(y[~np.isnan(y)], [*points.values()]).all():
        raise DataError(f"Column {columns.columns[0]!r} holds nothing that {type(family).__name__} can describe.")
    return family.having(family.learnt | {"masses": list(points), "points": points})


def _points(family: Family, y: Floats) -> dict[str, float]:
    """The values that the family cannot give, or on which rows pile up, by the name of their mass."""
    own = {
        name: point
        for name, point in POINT_MASSES.items()
        if name in family.settings or (name in family.masses and (y == point).any())
    }
    piles = extents_of(family)[0].points
    if family.circular:
        # A circle has no floor or ceiling, and scattered turns of exactly 0 come from rounded coordinates.
        piles = {name: point for name, point in piles.items() if point == 0 and stays(y == 0)}
    return own | {name: point for name, point in piles.items() if family.allows(np.array(point))}


def _require_full_rank(y: Floats, names: list[str]) -> None:
    complete = y[:, np.isfinite(y).all(axis=0)]
    if complete.shape[1] < 2 * len(y):
        return
    for name in np.array(names, dtype=object)[np.ptp(complete, axis=1) == 0]:
        if np.nanmin(column := y[names.index(name)]) == np.nanmax(column):
            raise DataError(f"Column {name!r} never changes, so it has no variance to fit. Leave it out.")
        return
    variances, directions = np.linalg.eigh(np.corrcoef(complete))
    if variances[0] < _COLLINEAR:
        *others, last = (repr(name) for name, weight in zip(names, directions[:, 0], strict=True) if abs(weight) > 1e-3)
        raise DataError(
            f"Column {last} can be worked out from {', '.join(others)}: they are collinear, so they have no joint "
            f"density. Leave out {last}, which adds no information."
        )


def _require_no_resting_value(family: Family, y: Floats, names: list[str]) -> None:
    for name, values, extent in zip(names, y, extents_of(family), strict=True):
        for point in extent.points.values():
            if (resting := values[~np.isnan(values)] == point).mean() > 0.05 and come_in_runs(resting):
                raise DataError(
                    f"Column {name!r} stays at exactly {point:g} on {resting.mean():.0%} of its rows, which "
                    f"{type(family).__name__} cannot describe. Make it a stream of its own, {{{name!r}: Normal()}}, "
                    "where that value gets a probability."
                )
