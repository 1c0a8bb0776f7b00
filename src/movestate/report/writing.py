"""The two files that can be written."""

import json
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from movestate.common.errors import DataError
from movestate.geo.geojson import geojson
from movestate.plot.labels import Units
from movestate.plot.sources import as_fit, in_order
from movestate.report.hmm_page import hmm_page
from movestate.report.page import Origin
from movestate.report.walk_page import walk_page
from movestate.tracks import Inspection
from movestate.walk import Posterior


def write_report(
    result: Any,
    path: str | PathLike[str],
    *,
    title: str | None = None,
    inspection: Inspection | None = None,
    notes: Sequence[str] = (),
    units: Units = None,
    command: str | None = None,
    receivers: pd.DataFrame | None = None,
    table: pd.DataFrame | None = None,
) -> None:
    """Write a fit, a comparison or the posterior of a walk as one HTML file that makes no network request.

    inspection: the result of `inspect`, from which the report says what was done to the data.
    notes: further sentences about the data.
    units: the unit of any column, as in `{"step": "m", "temperature": "°C"}`.
    command: how to repeat the analysis. By default, the Python call.
    receivers: for a walk, a table with the `lon` and `lat` of receivers to map.
    table: `fit.decode(level=0.95)` or `posterior.track()`, to save computing it again.
    """
    origin = Origin(title, inspection, list(notes), command)
    if isinstance(result, Posterior):
        page = walk_page(result, origin, table, receivers)
    else:
        page = hmm_page(result, origin, table, units)
    _replace(Path(path), page.html())


def write_geojson(source: Any, path: str | PathLike[str]) -> None:
    """Write a line for each segment and a point for each position, with its state and probabilities, for QGIS.

    source: a decoded table, a fit, a comparison, or the posterior of a walk.
    """
    if not isinstance(source, pd.DataFrame):
        source = source.track() if isinstance(source, Posterior) else as_fit(source).decode(level=0.95)
    if "lon" not in source or "lat" not in source:
        raise DataError("GeoJSON needs longitude and latitude. Read projected coordinates with `crs=` (--crs).")
    table = in_order(source)[0].dropna(subset=["lon", "lat"])
    table = table.assign(**{key: 1 for key in ("id", "segment") if key not in table})
    _replace(Path(path), json.dumps(geojson(table, None)))


def _replace(path: Path, text: str) -> None:
    with TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, "draft")
        draft.write_text(text, encoding="utf-8", errors="replace")
        draft.replace(path)
