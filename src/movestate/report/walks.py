"""What the report says of a walk, which estimates the path as well as the states."""

from typing import Any

import numpy as np
import pandas as pd

from movestate.common.durations import format_interval, round_interval
from movestate.common.wording import counted
from movestate.plot.labels import shorten
from movestate.plot.sources import coordinates_of, floats
from movestate.report.blocks import Block, table
from movestate.report.explorer import MOST_LAYER_POINTS, Rows
from movestate.report.portrait import DATA_QUESTION, Portrait, Request, draws_for
from movestate.report.verdict import ENOUGH, Point, search_agreement
from movestate.report.wording import duration, length, number, percent, period, with_interval

_DRAWS, _TRACK_DRAWS = 30, 300
_FEWEST_POSITIONS, _MOST_POSITIONS = 2000, 80_000
# The scale of distances is the longest of these that a usual track holds several times.
_SCALES = {"1D": "a day", "1h": "an hour", "1min": "a minute"}
_ON_ESTIMATES = ("typical_covariates", "estimated_error", "boundary", "unidentified")


def walk_portrait(walk: Any, request: Request) -> Portrait:
    # A row with no position is a failed attempt, and not a fix that went unused.
    fixes = (given := walk.fixes()).dropna(subset=list(coordinates_of(given) or ()))
    used = fixes[fixes["weight"].notna()]
    # A posterior from an old file holds no fixes.
    has_fixes, is_bayesian = len(used) > 0, hasattr(walk, "convergence")
    at = None if is_bayesian else _grid(used)
    track = (
        walk.track(at=at, draws=min(draws_for(used), _TRACK_DRAWS) if at else None)
        if request.table is None
        else request.table
    )
    n_draws = min(_DRAWS, MOST_LAYER_POINTS // len(track))
    layers = {
        "draws": walk.draws(n_draws, at=at) if n_draws else pd.DataFrame(),
        "fixes": used[~used["outlier"]],
        "outliers": used[used["outlier"]],
        "receivers": pd.DataFrame() if request.receivers is None else request.receivers,
    }
    unit = walk.distance_unit if "lon" in track else (request.units or {}).get("x", "map units")
    chances = track[[f"p{state + 1}" for state in range(walk.n_states)]]
    units = dict.fromkeys(["noise_x", "noise_y", "scatter"], unit)
    return Portrait(
        Rows(
            track,
            floats(track["speed"]),
            f"Speed ({walk.speed_unit})",
            layers=layers,
            map_unit=unit,
            momentary=not is_bayesian,
        ),
        f"{counted(len(used), 'fix')} of " * has_fixes + counted(track["id"].nunique(), "animal") + period(track),
        _facts(walk),
        _use(fixes, used),
        str(walk.convergence) if is_bayesian else search_agreement(walk.optima),
        chances.dropna().max(axis=1),
        walk.check() if has_fixes else None,
        lambda row: getattr(row, "unit", units.get(row.parameter, "")),
        walk.interval.total_seconds() if is_bayesian else 3600,
        walk.methods() if has_fixes else "The model was a Bayesian switching random walk (Jonsen et al. 2005).",
        ["Jonsen et al. 2005"] if is_bayesian else ["Johnson et al. 2008"],
        points=[_precision(track, unit)],
        notes=[each.sentence for each in walk.findings() if not each.is_doubt and each.kind not in _ON_ESTIMATES],
        travel=_travel(walk, track, unit, draws_for(track)),
    )


def _grid(fixes: pd.DataFrame) -> str:
    """An interval that gives about a position for each fix. At the fixes alone, the doubt in gaps would not show."""
    seconds = fixes.groupby("id", observed=True)["time"].agg(np.ptp).dt.total_seconds().sum()
    return format_interval(round_interval(seconds / np.clip(len(fixes), _FEWEST_POSITIONS, _MOST_POSITIONS), 0.25))


def _use(fixes: pd.DataFrame, used: pd.DataFrame) -> Point:
    if used.empty:
        return Point(DATA_QUESTION, "plain", "The file of this result does not hold its fixes.")
    answer = f"All {len(used):,} fixes" if len(used) == len(fixes) else f"{len(used):,} of {len(fixes):,} fixes"
    if outliers := int(used["outlier"].sum()):
        answer += f", of which {outliers:,} got almost no weight as outliers"
    gaps = np.sort(used.groupby("id", observed=True)["time"].diff().dt.total_seconds().dropna())
    if gaps.sum() > 0:
        usual = gaps[np.searchsorted(gaps.cumsum(), gaps.sum() / 2)]
        answer += f". Half of the time lies in gaps of {duration(usual)} or more"
    if len(used) >= ENOUGH * len(fixes):
        return Point(DATA_QUESTION, "good", f"{answer}.")
    return Point(
        DATA_QUESTION, "care", f"{answer}.", f"“The data” says why {percent(1 - len(used) / len(fixes))} were left out."
    )


def _precision(track: pd.DataFrame, unit: str) -> Point:
    usual, wide = np.nanquantile(np.hypot(floats(track["x_sd"]), floats(track["y_sd"])), [0.5, 0.9])
    usual, wide = length(usual, unit), length(wide, unit)
    answer = f"The standard error of a position is typically {usual}, and above {wide} for one in ten."
    return Point("How exact is the path?", "plain", answer)


def _travel(walk: Any, track: pd.DataFrame, unit: str, draws: int) -> list[Block]:
    span = track.groupby("id", observed=True)["time"].agg(np.ptp).median()
    scale = next((scale for scale in _SCALES if span >= 4 * pd.Timedelta(scale)), "1min")
    found = walk.distance("id", scale, draws=draws)
    cells = {"Animal": found["id"].map(shorten), "Time": (3600 * found["hours"]).map(duration)}
    for name, heading in {"distance": f"Distance ({unit})", "speed": f"Speed ({walk.speed_unit})"}.items():
        numbers = found[[name, f"{name}_lower", f"{name}_upper"]].set_axis(["estimate", "lower", "upper"], axis=1)
        cells[heading] = list(map(with_interval, numbers.itertuples()))
    caption = (
        f"It is measured along straight lines between positions {_SCALES[scale]} apart, with 95% intervals. A path is "
        "longer the more closely it is followed, so report that time scale with the distance."
    )
    caption += " In shaded rows, movement at that scale cannot be told from error." * (not found["resolved"].all())
    caption += " Long gaps are crossed in straight lines." * bool(found["gap_hours"].any())
    marked = np.flatnonzero(~found["resolved"]).tolist()
    return [table(pd.DataFrame(cells), "Distance of each animal", caption, numbers=found, marked=marked)]


def _facts(walk: Any) -> list[list[str]]:
    parameters, facts = walk.parameters(), []
    words = {"speed": ("Mean speed", f" {walk.speed_unit}"), "persistence": ("Persistence", "")}
    for state in range(1, walk.n_states + 1):
        own = parameters[(parameters["state"] == state).fillna(False) & parameters["parameter"].isin(words)]
        found = []
        for name, values in own.groupby("parameter")["estimate"]:
            ends = dict.fromkeys(number(end, 2) for end in (values.min(), values.max()))
            found.append(f"{words[name][0]}: {' to '.join(ends)}{words[name][1]}" + ", by animal" * (len(ends) > 1))
        facts.append(found)
    return facts
