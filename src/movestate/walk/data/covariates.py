"""Covariates, carried from the fixes to the moments at which a walk may switch."""

import pandas as pd

from movestate.formula import covariate_table
from movestate.geo.geodesy import solar_hour
from movestate.geo.guide import Guide, Moments
from movestate.geo.surfaces import Globe
from movestate.tracks.times import epoch_seconds


def covariates_at(
    nodes: pd.DataFrame, columns: list[str], fixes: pd.DataFrame, guide: Guide, of_fixes: Moments, of_nodes: Moments
) -> pd.DataFrame:
    """Clock covariates are computed at each node's `time`. Others are those of the nearest fix that has a value."""
    nodes = nodes.copy()
    if isinstance(guide.surface, Globe) and "solar_hour" in columns:
        nodes["solar_hour"] = solar_hour(epoch_seconds(nodes["time"]), guide.points.real)
    wanted = pd.DataFrame(of_nodes._asdict()).sort_values("clock", kind="stable")
    for column in fixes.columns.intersection(columns).difference(nodes.columns):
        known = pd.DataFrame({**of_fixes._asdict(), "value": fixes[column].array}).dropna()
        known = known.sort_values("clock", kind="stable")
        nearest = pd.merge_asof(wanted, known, on="clock", by="segment", direction="nearest")
        nodes[column] = nearest["value"].set_axis(wanted.index).sort_index().array
    return covariate_table(nodes.reindex(columns=nodes.columns.union(fixes.columns, sort=False)), columns)
