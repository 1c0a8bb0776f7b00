"""The commands and their help. Each imports its work when it runs, so that --help is instant."""

import atexit
import gc
import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Context, Exit, Option, Typer

from movestate import __version__
from movestate.cli.folder import results_folder
from movestate.cli.options import (
    SEED,
    Also,
    ChainOptions,
    Exclude,
    Files,
    GeoJson,
    Naming,
    Output,
    PathOptions,
    Places,
    Reading,
    Seed,
    Stepping,
    SwitchingOptions,
    Transitions,
    Workers,
    text_option,
    with_groups,
)
from movestate.cli.terminal import listening, say
from movestate.common.errors import MovestateError

EXAMPLE = "simulated_tracks.csv"

app = Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
Interval = Annotated[str | None, text_option("DURATION", "The time from row to row, such as 1h. Default: inferred.")]


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    # The libraries are made of many objects that never die. Searching them for cycles slows a short run.
    gc.set_threshold(5000, 100)
    atexit.register(gc.freeze)
    # Arrow's own allocator keeps the memory of a file that it has parsed, where NumPy cannot use it.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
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
        with _running([path], {}, draft, context, workers, seed=seed) as run:
            run.source.shown = [out / EXAMPLE]
            fitting.fit(run, fitting.Request())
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
    model: Annotated[
        Literal["steps", "continuous"] | None,
        Option(help="Default: steps where they suit the tracks, and otherwise the continuous walk."),
    ] = None,
    states: Annotated[
        str | None, text_option("N", "How many to try: 3, 1-4 or 2,4. Default: 1-4, or 1-3 for the walk.")
    ] = None,
    transitions: Transitions = "~ 1",
    naming: Naming,
    interval: Interval = None,
    chain: ChainOptions,
    places: Places,
    exclude: Exclude = None,
    unit: Annotated[list[str] | None, text_option("COLUMN=UNIT", "A unit for the report, such as depth=m.")] = None,
    robustness: Annotated[
        bool, Option("--robustness", help="Also show how the budget stands up to other choices.")
    ] = False,
    geojson: GeoJson = False,
    also: Also = None,
    seed: Seed = SEED,
    reading: Reading,
    stepping: Stepping,
    workers: Workers,
) -> None:
    """Find the states in tracks or any time series."""
    options = ({"interval": interval} if interval else {}) | reading.given() | stepping.given()
    with (
        results_folder(output, files) as draft,
        _running(files, options, draft, context, workers, exclude, places, seed=seed, also=also) as run,
    ):
        from movestate.cli import fitting

        fitting.fit(run, fitting.Request(model, states, transitions, chain, naming, unit, geojson, robustness))


@app.command()
@with_groups
def decode(
    context: Context,
    model: Annotated[Path, Argument(metavar="MODEL", help="A model.json from `movestate fit` or `track`.")],
    files: Files,
    *,
    output: Output,
    past_only: Annotated[bool, Option("--past-only", help="Use no later row, as for a live feed.")] = False,
    places: Places,
    exclude: Exclude = None,
    geojson: GeoJson = False,
    also: Also = None,
    reading: Reading,
    stepping: Stepping,
) -> None:
    """Apply a saved model to other data."""
    with (
        results_folder(output, [model, *files]) as draft,
        _running(
            files, reading.given() | stepping.given(), draft, context, Workers(), exclude, places, also=also
        ) as run,
    ):
        from movestate.cli import fitting

        fitting.decode(run, model, past_only=past_only, geojson=geojson)


@app.command()
@with_groups
def track(
    context: Context,
    files: Files,
    *,
    output: Output,
    model: Annotated[
        Literal["continuous", "switching"] | None,
        Option(help="Default: the continuous walk, unless an option of the switching walk is given."),
    ] = None,
    states: Annotated[int | None, text_option("N", "The number of states. Default: 2.")] = None,
    interval: Interval = None,
    transitions: Transitions = "~ 1",
    naming: Naming,
    avoid: Annotated[str | None, text_option("land|water|FILE", "Where paths cannot go.")] = None,
    max_gap: Annotated[str | None, text_option("DURATION", "A longer gap splits a track.")] = None,
    antenna_range: Annotated[
        str, Option(metavar="KM", help="For Motus: one range, or ranges by type such as yagi-5=10,yagi-6=12.")
    ] = "12",
    paths: PathOptions,
    switching: SwitchingOptions,
    places: Places,
    exclude: Exclude = None,
    also: Also = None,
    seed: Seed = SEED,
    reading: Reading,
    workers: Workers,
) -> None:
    """Estimate true paths and states from Argos, Motus or GPS fixes."""
    with (
        results_folder(output, [*files, *filter(None, [paths.at])]) as draft,
        _running(files, reading.given(), draft, context, workers, exclude, places, seed=seed, also=also) as run,
    ):
        from movestate.cli import tracking

        shared = {"transitions": transitions, "max_gap": max_gap, "avoid": avoid}
        tracking.track(run, tracking.Request(model, states, interval, shared, antenna_range, switching, naming, paths))


@app.command()
@with_groups
def inspect(files: Files, *, interval: Interval = None, reading: Reading, stepping: Stepping) -> None:
    """Show what a file holds, and what a fit would use of it."""
    from movestate.tracks import inspect

    say(str(inspect(files, interval, **reading.given() | stepping.given())))


@contextmanager
def _running(
    files: list[Path],
    options: dict[str, Any],
    draft: Path,
    context: Context,
    workers: Workers,
    exclude: list[str] | None = None,
    places: Places | None = None,
    **settings: Any,
) -> Iterator[Any]:
    from movestate.cli.source import Source
    from movestate.cli.writing import Run
    from movestate.common import jobs

    with jobs.workers(workers.cores, scheduler=workers.scheduler):
        yield Run(Source(files, options, exclude or (), places or Places()), draft, context.obj, **settings)
