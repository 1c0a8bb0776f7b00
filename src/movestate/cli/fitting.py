"""The work of `movestate fit` and `movestate decode`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from movestate.cli import parsing
from movestate.cli.options import SEED, Workers
from movestate.cli.source import Source
from movestate.cli.terminal import heard, note, say
from movestate.common import jobs
from movestate.common.durations import format_interval, parse_interval
from movestate.common.errors import DataError, MovestateError
from movestate.common.wording import counted, listed
from movestate.hmm import HMM, Fit, compare_states, load
from movestate.plot.sources import decoded_with_data, interval_of
from movestate.report import write_geojson, write_report
from movestate.tracks import Inspection, write_csv

_LEVEL = 0.95
_MOVEMENT = {"step": "step:gamma", "angle": "angle:vonmises"}


@dataclass
class Request:
    """The options that describe the model, as they were typed."""

    states: str = "1-4"
    streams: Sequence[str] = ()
    transitions: str = "~ 1"
    initial: str = "stationary"
    forbid: Sequence[str] = ()
    known_states: str | None = None
    seed: int = SEED
    geojson: bool = False
    units: Sequence[str] = ()

    def model(self) -> HMM:
        sizes, initial = parsing.sizes(self.states), parsing.initial(self.initial)
        if sizes[0] < 2 and (self.forbid or self.known_states or not isinstance(initial, str)):
            raise MovestateError("These options number the states, so say how many there are, as in --states 3.")
        return HMM(
            parsing.streams(self.streams or list(_MOVEMENT.values())),
            sizes[-1],
            transitions=self.transitions,
            initial=initial,
            forbidden=parsing.moves(self.forbid),
            known_states=self.known_states,
        )


def fit(source: Source, out: Path, request: Request, workers: Workers, command: str) -> None:
    model, units = request.model(), parsing.units(request.units)
    with jobs.workers(workers.cores, scheduler=workers.scheduler):
        found = source.inspect()
        data = _usable(source, found, request.geojson)
        if not request.streams and not set(_MOVEMENT) <= set(data):
            raise DataError(
                f"No coordinates, nor `step` and `angle`, were found among {listed(data, 40)}. Name the coordinates "
                "with --x COLUMN --y COLUMN, or what to model with --stream COLUMN:FAMILY, such as count:poisson."
            )
        choice = compare_states(model, data, parsing.sizes(request.states), seed=request.seed)
        say(f"\n{choice!r}\n\n{choice.best!r}" if len(choice.table) > 1 else f"\n{choice.best!r}")
        decoded = _write_states(choice.best, None, found, out, geojson=request.geojson)
        write_csv(choice.best.parameters(_LEVEL), out / "parameters.csv")
        write_csv(choice.table, out / "comparison.csv")
        choice.best.save(out / "model.json")
        for size, each in choice.fits.items() if len(choice.fits) > 1 else ():
            each.save(out / f"model-{counted(size, 'state').replace(' ', '-')}.json")
        write_report(
            choice,
            out / "report.html",
            title=source.title,
            inspection=found,
            notes=heard,
            units=units,
            command=command,
            table=decoded,
        )


def decode(model: Path, source: Source, out: Path, *, past_only: bool, geojson: bool) -> None:
    fitted = load(model)
    found, interval = source.inspect(), interval_of(fitted)
    if interval and found.interval and found.interval != parse_interval(interval):
        found = source.inspect(interval=interval)
    data = _usable(source, found, geojson)
    if interval and "time" not in data:
        note(f"These rows have no times, so they are taken to be {interval} apart, as the model's were.")
    decoded = _write_states(fitted, data, found, out, geojson=geojson, past_only=past_only)
    shares = decoded["state"].value_counts(normalize=True).sort_index()
    say("Rows decoded as " + ", ".join(f"state {state}: {share:.0%}" for state, share in shares.items()))


def _usable(source: Source, found: Inspection, geojson: bool) -> pd.DataFrame:
    """The table to model, once the user has been told what it holds."""
    if found.steps is None or found.kind == "argos":
        what = "Motus detections" if found.kind == "motus" else "fixes with large errors, as from Argos"
        raise DataError(f"These are {what}, whose steps and turns would be mostly noise. Use `movestate track`.")
    if geojson and "lon" not in found.steps:
        raise DataError("--geojson needs longitude and latitude. For projected coordinates, give --crs.")
    for alert in found.alerts:
        note(alert)
    data = found.steps if found.rows is None or "row" in found.steps else found.steps.assign(row=found.rows)
    data = source.without_excluded(data)
    every = f", one every {format_interval(found.interval)}" if found.interval else ""
    animals = f" of {counted(data['id'].nunique(), 'animal')}" if "id" in data else ""
    say(f"Using {counted(len(data), 'row')}{animals}{every}.")
    return data


def _write_states(
    fitted: Fit, data: Any, found: Inspection, out: Path, *, geojson: bool, past_only: bool = False
) -> pd.DataFrame:
    decoded = decoded_with_data(fitted, data, level=_LEVEL, past_only=past_only)
    write_csv(decoded, out / "states.csv")
    if len(found.left_out):
        write_csv(found.left_out, out / "left_out.csv")
    if geojson:
        write_geojson(decoded, out / "states.geojson")
    return decoded
