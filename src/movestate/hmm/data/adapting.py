"""What each family learns from its stream before any fitting, whatever the number of states."""

import numpy as np
import pandas as pd

from movestate.common.errors import DataError
from movestate.families import Family
from movestate.families.base import POINT_MASSES
from movestate.hmm.data.series import is_observed
from movestate.hmm.data.table import Table
from movestate.hmm.spec.model import HMM, stream_name


def adapted_families(model: HMM, table: Table) -> dict[str, Family]:
    """The model's families by stream name, each with what the table decided for it in `learnt`."""
    return {stream_name(stream): _adapt(family, table.columns_of(stream)) for stream, family in model.streams.items()}


def _adapt(family: Family, columns: pd.DataFrame) -> Family:
    for name in columns.columns[columns.isna().all().to_numpy()]:
        raise DataError(f"Column {name!r} has no values.")
    family = family.having(family.learn(columns))
    y = family.read(columns) if family.masses else np.empty(0)
    masses = [mass for mass in family.masses if mass in family.settings or (y == POINT_MASSES[mass]).any()]
    if masses and np.isin(y[is_observed(y)], [POINT_MASSES[mass] for mass in masses]).all():
        raise DataError(f"Column {columns.columns[0]!r} holds nothing that {type(family).__name__} can describe.")
    return family.having(family.learnt | {"masses": masses})
