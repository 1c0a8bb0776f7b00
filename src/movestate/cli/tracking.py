"""The work of `movestate track`."""

from dataclasses import dataclass, replace
from pathlib import Path

from movestate import tracks
from movestate.cli import parsing
from movestate.cli.options import Workers
from movestate.cli.source import Source
from movestate.cli.terminal import heard, note, say
from movestate.common import jobs
from movestate.common.errors import DataError
from movestate.report import write_geojson, write_report
from movestate.tracks import write_csv
from movestate.tracks.options import SpellingOptions
from movestate.walk import SwitchingWalk

_MOTUS_INTERVAL = "2min"


@dataclass
class Request:
    model: SwitchingWalk
    antenna_range: str
    max_sweeps: int | None
    seed: int


def track(source: Source, out: Path, request: Request, workers: Workers, command: str) -> None:
    model, ranges = request.model, parsing.antenna_range(request.antenna_range)
    with jobs.workers(workers.cores, scheduler=workers.scheduler):
        found = source.inspect()
        fixes, receivers, notes = found.tracks, None, []
        if found.kind == "motus":
            if unfit := source.options.keys() - SpellingOptions.__annotations__:
                raise DataError(f"--{min(unfit).replace('_', '-')} does not apply to Motus detections.")
            model = replace(model, interval=model.interval or _MOTUS_INTERVAL)
            detections = tracks.read_detections(source.files, **source.options)
            fixes, receivers = tracks.locate(detections, ranges, model.interval), tracks.receivers(detections)
            notes.append(
                f"{detections['rejected'].isna().sum():,} Motus detections became {len(fixes):,} fixes, in bins of "
                f"{model.interval}, with an assumed antenna range of {request.antenna_range} km."
            )
        elif fixes is None:
            raise DataError("No coordinates were recognised. Name them with --x COLUMN --y COLUMN.")
        elif found.kind == "gps":
            # The walk uses every fix, so the account of what steps would leave out does not apply.
            fixes = tracks.read_tracks(source.files, **source.options)
        is_argos = found.kind == "argos"
        for alert in found.alerts if is_argos else notes:
            note(alert)
        posterior = model.fit(source.without_excluded(fixes), seed=request.seed, max_sweeps=request.max_sweeps)
    say(f"\n{posterior!r}")
    table = posterior.track()
    write_csv(table, out / "track.csv")
    write_csv(posterior.parameters(), out / "parameters.csv")
    write_csv(posterior.fixes(), out / "fixes.csv")
    if "lon" in table:
        write_geojson(table, out / "track.geojson")
    else:
        note("There is no track.geojson, which needs longitude and latitude. For projected coordinates, give --crs.")
    posterior.to_netcdf(out / "posterior.nc")
    write_report(
        posterior,
        out / "report.html",
        title=source.title,
        inspection=found if is_argos else None,
        notes=notes + heard,
        command=command,
        table=table,
        receivers=receivers,
    )
