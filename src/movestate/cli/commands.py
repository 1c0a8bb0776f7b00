"""The commands and their help. Each imports its work when it runs, so that --help is instant."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option, Typer

from movestate import __version__
from movestate.cli.folder import results_folder
from movestate.cli.options import (
    SEED,
    Exclude,
    Files,
    GeoJson,
    Output,
    Reading,
    Seed,
    Stepping,
    Transitions,
    Workers,
    text_option,
    with_groups,
)
from movestate.cli.source import Source
from movestate.cli.terminal import listening, say
from movestate.common.errors import MovestateError

EXAMPLE = "simulated_tracks.csv"

app = Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
Interval = Annotated[str | None, text_option("DURATION", "The time from row to row, such as 1h. Default: inferred.")]


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        with listening():
            app(arguments, prog_name="movestate", obj=shlex.join(["movestate", *arguments]))
    except (MovestateError, OSError) as error:
        say(f"Error: {error}", error=True)
        sys.exit(1)


def _show_version(asked: bool) -> None:
    if asked:
        say(f"movestate {__version__}")
        raise Exit


@app.callback()
def _movestate(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version and exit.")] = False,
) -> None:
    """Hidden behavioural states from animal tracks and time series, with honest uncertainty.

    Start with `movestate demo`, then `movestate fit FILE --out DIR`.
    """


@app.command()
@with_groups
def demo(
    context: Context,
    workers: Workers,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the results.")] = Path("movestate-demo"),
    seed: Seed = SEED,
) -> None:
    """Simulate three animals, and find their behaviours."""
    with results_folder(Output(out, overwrite=(out / EXAMPLE).exists()), []) as draft:
        from movestate.cli import example, fitting

        path = example.write_tracks(draft / EXAMPLE, seed)
        fitting.fit(Source([path]), draft, fitting.Request(seed=seed), workers, context.obj)
    again = [
        "fit",
        str(out / EXAMPLE),
        "--states",
        "3",
        "--transitions",
        "~ cycle(solar_hour)",
        "--out",
        f"{out}-daily",
    ]
    say(f"\nThese animals rest by night. To put that in the model:\n  movestate {shlex.join(again)}")


@app.command()
@with_groups
def fit(
    context: Context,
    files: Files,
    *,
    output: Output,
    states: Annotated[str, Option(metavar="N", help="How many states to try: 3, 1-4 or 2,4.")] = "1-4",
    stream: Annotated[
        list[str] | None,
        text_option(
            "COLUMN:FAMILY",
            'A column to model, such as count:poisson or "step:gamma(mean=~temperature)". Repeat it for each column. '
            "Default: step:gamma and angle:vonmises.",
        ),
    ] = None,
    transitions: Transitions = "~ 1",
    initial: Annotated[
        str, Option(metavar="START", help='Where segments start: "stationary", "free", or shares such as 1,0.')
    ] = "stationary",
    forbid: Annotated[list[str] | None, text_option("FROM:TO", "A move that never happens, such as 1:3.")] = None,
    known_states: Annotated[str | None, text_option("COLUMN", "A column with the state of some rows.")] = None,
    unit: Annotated[list[str] | None, text_option("COLUMN=UNIT", "A unit for the report, such as depth=m.")] = None,
    interval: Interval = None,
    exclude: Exclude = None,
    geojson: GeoJson = False,
    seed: Seed = SEED,
    reading: Reading,
    stepping: Stepping,
    workers: Workers,
) -> None:
    """Find the states in GPS tracks or any time series."""
    with results_folder(output, files) as draft:
        from movestate.cli import fitting

        request = fitting.Request(
            states, stream or (), transitions, initial, forbid or (), known_states, seed, geojson, unit or ()
        )
        source = Source(files, {"interval": interval} | reading.given() | stepping.given(), exclude or ())
        fitting.fit(source, draft, request, workers, context.obj)


@app.command()
@with_groups
def decode(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model.json from `movestate fit`.")],
    files: Files,
    *,
    output: Output,
    past_only: Annotated[bool, Option("--past-only", help="Use no later row, as for a live feed.")] = False,
    exclude: Exclude = None,
    geojson: GeoJson = False,
    reading: Reading,
    stepping: Stepping,
) -> None:
    """Apply a saved model to other data."""
    with results_folder(output, [model, *files]) as draft:
        from movestate.cli import fitting

        source = Source(files, reading.given() | stepping.given(), exclude or ())
        fitting.decode(model, source, draft, past_only=past_only, geojson=geojson)


@app.command()
@with_groups
def track(
    context: Context,
    files: Files,
    *,
    output: Output,
    states: Annotated[int, Option(metavar="N", help="The number of states.")] = 2,
    interval: Interval = None,
    transitions: Transitions = "~ 1",
    shared_persistence: Annotated[
        bool, Option("--shared-persistence", help="Give all animals the same persistences.")
    ] = False,
    df: Annotated[float, Option(metavar="N", help="Degrees of freedom of errors; fewer forgive outliers.")] = 5,
    max_gap: Annotated[str | None, text_option("DURATION", "A longer gap splits a track.")] = None,
    antenna_range: Annotated[
        str, Option(metavar="KM", help="For Motus: one range, or ranges by type such as yagi-5=10,yagi-6=12.")
    ] = "12",
    max_sweeps: Annotated[int | None, text_option("N", "When each chain gives up on converging.")] = None,
    exclude: Exclude = None,
    seed: Seed = SEED,
    reading: Reading,
    workers: Workers,
) -> None:
    """Estimate true paths and states from Argos or Motus data."""
    with results_folder(output, files) as draft:
        from movestate.cli import tracking
        from movestate.walk import SwitchingWalk

        model = SwitchingWalk(
            states, interval, transitions=transitions, shared_persistence=shared_persistence, df=df, max_gap=max_gap
        )
        request = tracking.Request(model, antenna_range, max_sweeps, seed)
        tracking.track(Source(files, reading.given(), exclude or ()), draft, request, workers, context.obj)


@app.command()
@with_groups
def inspect(files: Files, *, interval: Interval = None, reading: Reading, stepping: Stepping) -> None:
    """Show what a file holds, and what a fit would use of it."""
    say(str(Source(files, reading.given() | stepping.given()).inspect(interval=interval)))
