"""The work of `movestate track`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from movestate import jobs, tracks
from movestate.cli import parsing
from movestate.cli.options import Workers
from movestate.cli.terminal import heard, note, say
from movestate.errors import DataError
from movestate.report import write_geojson, write_report
from movestate.tracks import write_csv
from movestate.walk import SwitchingWalk

_MOTUS_INTERVAL = "2min"


@dataclass
class Request:
    model: SwitchingWalk
    antenna_range: str
    max_sweeps: int | None
    seed: int


def track(
    files: Sequence[Path], out: Path, request: Request, options: dict[str, Any], workers: Workers, command: str
) -> None:
    model, ranges = request.model, parsing.antenna_range(request.antenna_range)
    with jobs.workers(workers.cores, scheduler=workers.scheduler):
        found = tracks.inspect(list(files), **options)
        fixes, receivers, notes = found.tracks, None, []
        if found.kind == "motus":
            if options:
                raise DataError(f"--{min(options).replace('_', '-')} does not apply to Motus detections.")
            model = replace(model, interval=model.interval or _MOTUS_INTERVAL)
            detections = tracks.read_detections(list(files))
            fixes, receivers = tracks.locate(detections, ranges, model.interval), tracks.receivers(detections)
            notes.append(
                f"{detections['rejected'].isna().sum():,} Motus detections became {len(fixes):,} fixes, in bins of "
                f"{model.interval}, taking the antennas' range in km to be {request.antenna_range}."
            )
        elif fixes is None:
            raise DataError("No coordinates were recognised. Name them with --x COLUMN --y COLUMN.")
        elif found.kind == "gps":
            # The walk uses every fix, so the account of what steps would leave out does not apply.
            fixes = tracks.read_tracks(list(files), **options)
        is_argos = found.kind == "argos"
        for alert in found.alerts if is_argos else notes:
            note(alert)
        posterior = model.fit(fixes, seed=request.seed, max_sweeps=request.max_sweeps)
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
        title=", ".join(file.name for file in files),
        inspection=found if is_argos else None,
        notes=notes + heard,
        command=command,
        table=table,
        receivers=receivers,
    )
