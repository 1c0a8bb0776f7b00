"""The work of `movestate track`."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

import movestate as ms
from movestate.cli import parsing
from movestate.cli.options import Naming, PathOptions, SwitchingOptions
from movestate.cli.terminal import note, say
from movestate.cli.writing import Run, require_columns
from movestate.common.durations import parse_interval
from movestate.common.errors import DataError, MovestateError
from movestate.walk import suggest_interval

_MOTUS_INTERVAL = "2min"


@dataclass
class Request:
    model: str | None
    states: int | None
    interval: str | None
    shared: dict[str, Any]
    """What both walks take."""
    antenna_range: str
    switching: SwitchingOptions
    naming: Naming
    paths: PathOptions

    def walk(self, interval: str | None) -> Any:
        own, names = self.switching.given(), self.naming.state_names
        self.naming.require_count(None if self.states is None else [self.states])
        n_states = self.states if self.states is not None else len(names or ()) or 2
        if self.model == "continuous" and own:
            raise MovestateError(f"--{min(own).replace('_', '-')} is for --model switching.")
        if self.model == "switching" or own:
            own.pop("max_sweeps", None)
            return ms.SwitchingWalk(n_states, interval, state_names=names, **self.shared, **own)
        return ms.ContinuousWalk(n_states, state_names=names, **self.shared)


def track(run: Run, request: Request) -> None:
    # Mistyped options are refused before any reading.
    ranges, paths, interval = parsing.antenna_range(request.antenna_range), request.paths, request.interval
    is_switching = isinstance(request.walk(interval), ms.SwitchingWalk)
    parse_interval(paths.distance_interval, "distance_interval")
    parse_interval(interval or _MOTUS_INTERVAL)
    at = _times(paths)
    found, receivers, notes = run.source.inspect(other_columns=False), None, []
    if found.kind == "motus":
        interval = interval or _MOTUS_INTERVAL
        fixes, receivers, done = run.source.located(ranges, interval)
        note(done)
        notes.append(done)
    elif found.tracks is None:
        raise DataError("No coordinates were recognised. Name them with --x COLUMN --y COLUMN.")
    else:
        fixes = run.source.fixes(keep_failed=not is_switching)
    require_columns(fixes, request.naming)
    options = {"max_sweeps": request.switching.max_sweeps} if is_switching else {}
    result = request.walk(interval).fit(fixes, seed=run.seed, **options)
    say(f"\n{result!r}")
    result.save(run.out / ("posterior.nc" if is_switching else "model.json"))
    # Only the walk's own times keep every line between positions out of an area to avoid.
    is_own = is_switching or (request.shared["avoid"] and not request.interval)
    grid = (
        None if is_own else interval or suggest_interval(fixes.dropna(subset=fixes.columns.intersection(["lon", "x"])))
    )
    table = result.track(at=grid, seed=run.seed)
    run.write(table if at is None else result.track(at=at, seed=run.seed), "track")
    run.write(result.fixes(), "fixes")
    if "lon" in table:
        ms.write_geojson(table, run.out / "track.geojson")
    else:
        note("There is no track.geojson, which needs longitude and latitude. For projected coordinates, give --crs.")
    _write_derived(run, result, paths, grid if at is None else at)
    radius = {} if paths.radius is None else {"radius": paths.radius}
    parts = run.write_stays(result, fixes, paths.by.split(",") if paths.by else None, **radius)
    run.write_report(result, fixes, request.naming, notes, table=table, receivers=receivers, **parts)


def _times(paths: PathOptions) -> pd.DataFrame | None:
    """The user's own table of animals and times."""
    if paths.at is None:
        return None
    found = ms.inspect(paths.at, as_given=True)
    return found.steps if found.tracks is None else found.tracks


def _write_derived(run: Run, result: Any, paths: PathOptions, at: Any) -> None:
    run.write(result.distance(by="id", interval=paths.distance_interval, seed=run.seed), "distance")
    if paths.draws:
        run.write(result.draws(paths.draws, at=at, seed=run.seed), "draws")
    if paths.utilisation or paths.geotiff:
        files = {"geotiff": run.out / "utilisation.tif"} if paths.geotiff else {}
        files |= {"geojson": run.out / "utilisation.geojson"} if "lon" in result.fixes() else {}
        run.write(result.utilisation(by="id", seed=run.seed, **files).drop(columns="geometry"), "utilisation")
