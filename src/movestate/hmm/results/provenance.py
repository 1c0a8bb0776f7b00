"""What a fit remembers of its data, so that it is not applied to, or compared with, something else."""

import hashlib
import warnings
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.common.durations import format_interval, round_interval
from movestate.common.errors import DataError, MovestateWarning
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.core.structure import Structure
from movestate.hmm.data.series import Series, read_streams
from movestate.hmm.data.table import Table
from movestate.hmm.results.ranges import families_with_extents, require_seen_range
from movestate.hmm.results.wild import set_aside, wild_rows
from movestate.hmm.spec.model import stream_columns, stream_name


class Sampling(NamedTuple):
    seconds: float | None
    """The usual time from row to row, if the rows have dates."""
    coordinates: str | None
    """"lon/lat", on which steps are kilometres, or "planar"."""

    @classmethod
    def of(cls, table: Table) -> Self:
        dated = pd.api.types.is_datetime64_any_dtype(table.frame.get("time"))
        coordinates = "lon/lat" if "lon" in table.frame else "planar" if "x" in table.frame else None
        return cls(table.usual_interval if dated else None, coordinates)

    def check(self, new: "Sampling") -> None:
        if self.seconds and new.seconds and not 0.9 < new.seconds / self.seconds < 1.1:
            fitted, found = (format_interval(round_interval(seconds)) for seconds in (self.seconds, new.seconds))
            raise DataError(
                f"The model was fitted to rows {fitted} apart, but these are {found} apart. "
                f'Make the steps with interval="{fitted}".'
            )


def new_series(structure: Structure, theta: Floats, sampling: Sampling, table: Table) -> Series:
    """Other data as a fitted model reads them. Those that it cannot be applied to are refused."""
    sampling.check(found := Sampling.of(table))
    model, families = structure.model, families_with_extents(structure, theta)
    read = read_streams(table, model, families)
    series = Series.of(table, model, families, read)
    # Steps on lon/lat are kilometres, and planar ones are usually metres.
    suspect = {sampling.coordinates, found.coordinates} == {"lon/lat", "planar"}
    require_seen_range(structure, theta, families, series, read, suspect=suspect)
    if any(y is not read[name] for name, y in series.values.items()):
        for column, values in wild_rows(model, families, table).groupby("column", sort=False)["value"]:
            sentence = set_aside(str(column), len(values), values.min(), values.max())
            warnings.warn(f"{sentence} `wild_values(data)` gives the list.", MovestateWarning, stacklevel=4)
    return series


def fingerprint(likelihood: Likelihood) -> dict[str, str]:
    """For each modelled column, a digest of its values in any order, and of what its density is measured in."""
    digests, known = {}, likelihood.series.known
    for stream in likelihood.structure.model.streams:
        family = likelihood.structure.learnt.families[stream_name(stream)]
        measure = "counted" if family.discrete else "+".join(["measured", *family.learnt["masses"]])
        for column, y in zip(
            stream_columns(stream), np.atleast_2d(likelihood.series.values[stream_name(stream)]), strict=True
        ):
            digests[str(column)] = f"{measure} {hashlib.sha256(np.sort(y[~np.isnan(y)]) + 0.0).hexdigest()[:16]}"
    if known is not None and (known >= 0).any():
        digests["known states"] = str(np.bincount(known[known >= 0]).tolist())
    return digests
