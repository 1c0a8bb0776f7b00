"""The two files that can be written."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from movestate.common.errors import DataError
from movestate.common.files import whole_file
from movestate.geo.geojson import geojson
from movestate.plot.labels import Units
from movestate.plot.sources import best_of, in_order, is_walk
from movestate.report.composing import compose
from movestate.report.portrait import Request
from movestate.tracks import Inspection


def write_report(
    result: Any,
    path: str | PathLike[str],
    *,
    title: str | None = None,
    inspection: Inspection | None = None,
    notes: Sequence[str] = (),
    units: Units = None,
    command: str | None = None,
    preparation: str | None = None,
    receivers: pd.DataFrame | None = None,
    labels: Any = None,
    table: pd.DataFrame | None = None,
    budget: pd.DataFrame | None = None,
    bouts: pd.DataFrame | None = None,
) -> None:
    """Write the result of any model, or a comparison, as one HTML file that opens with no network.

    title: a line above the result, such as the name of the study.
    inspection: the result of `inspect`, from which the report says what was done to the data.
    notes: further sentences on what was done to the data.
    units: the unit of any column, as in `{"step": "m", "temperature": "°C"}`.
    command: the shell command that repeats the analysis.
    preparation: the lines of Python that make `data`, to go before those that fit the model.
    receivers: for a walk, a table with the `lon` and `lat` of receivers to map.
    labels: observed behaviour to compare the states with, as `validate` takes it.
    table, budget, bouts: `decode(level=0.95)` or a walk's `track()`, `time_budget("id")` and `bouts()`, if you
        already have them.

    >>> fit = ms.HMM({"count": ms.Poisson()}).fit({"count": [0, 1, 0, 9, 8, 11] * 20}, seed=1)
    >>> ms.write_report(fit, "report.html", title="Visits to the feeder")
    """
    request = Request(
        title, inspection, list(notes), units, command, preparation, receivers, labels, table, budget, bouts
    )
    with whole_file(path) as draft:
        draft.write_text(compose(result, request).html(), encoding="utf-8", errors="replace")


def write_geojson(source: Any, path: str | PathLike[str]) -> None:
    """Write a line for each segment and a point for each position, with its state and probabilities, for QGIS.

    source: a decoded table, the result of any model, or a comparison.

    >>> decoded = pd.DataFrame({"lon": [4.1, 4.3, 4.4], "lat": [52.1, 52.3, 52.2], "state": [1, 2, 2]})
    >>> ms.write_geojson(decoded, "states.geojson")
    """
    if not isinstance(source, pd.DataFrame):
        source = result.track() if is_walk(result := best_of(source)) else result.decode(level=0.95)
    if "lon" not in source or "lat" not in source:
        raise DataError("GeoJSON needs longitude and latitude. Read projected coordinates with `crs=` (--crs).")
    table = in_order(source)[0].dropna(subset=["lon", "lat"])
    geojson(table.assign(**{key: 1 for key in ("id", "segment") if key not in table}), Path(path))
