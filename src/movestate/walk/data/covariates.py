"""Covariates, carried from the fixes to the moments at which a walk may switch."""

import pandas as pd

from movestate.common.errors import ModelError
from movestate.formula import Design, Formula, covariate_table
from movestate.formula.expressions import lag_of
from movestate.geo.geodesy import solar_hour
from movestate.geo.guide import Guide, Moments
from movestate.geo.surfaces import Globe
from movestate.tracks.times import epoch_seconds


def covariates_at(
    nodes: pd.DataFrame,
    needs: Formula | list[str],
    fixes: pd.DataFrame,
    guide: Guide,
    of_fixes: Moments,
    of_nodes: Moments,
) -> pd.DataFrame:
    """Clock covariates are computed at each node's `time`. Others are those of the nearest fix, missing or not."""
    columns = needs.columns if isinstance(needs, Formula) else needs
    if (isinstance(needs, Formula) and needs.steers) or any(lag_of(name)[1] for name in columns if name not in fixes):
        raise ModelError("The walks take neither toward() nor lag() in a formula. Add the column to the fixes instead.")
    if not columns:
        return pd.DataFrame(index=nodes.index)
    fixes = fixes.assign(segment=of_fixes.segment)
    if isinstance(guide.surface, Globe) and "solar_hour" in columns:
        nodes = nodes.assign(solar_hour=solar_hour(epoch_seconds(nodes["time"]), guide.points.real))
        fixes = fixes.assign(solar_hour=0.0)
    at_fixes = covariate_table(fixes, [needs] if isinstance(needs, Formula) else needs)
    wanted, known = (
        pd.DataFrame(each._asdict()).reset_index().sort_values("clock", kind="stable") for each in (of_nodes, of_fixes)
    )
    nearest = pd.merge_asof(wanted, known, on="clock", by="segment", direction="nearest").sort_values("index_x")
    own = [name for name in columns if name in nodes or name not in fixes]
    return at_fixes.iloc[nearest["index_y"]].set_axis(nodes.index).assign(**covariate_table(nodes, own))


def switching_design(formula: Formula, covariates: pd.DataFrame, n_states: int, most_coefficients: int) -> Design:
    design = Design.learn(formula, covariates)
    if design.penalties:
        raise ModelError(
            f"The walk has no smooths or random effects, so it cannot fit {design.penalties[0].label}. "
            "Use poly(), cycle() or a categorical column instead."
        )
    if (count := n_states * (n_states - 1) * len(design.names)) > most_coefficients:
        raise ModelError(f"The transitions have {count} coefficients; the walk's limit is {most_coefficients}.")
    return design
