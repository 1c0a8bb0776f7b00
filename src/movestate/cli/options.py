"""The options that several commands share. This module imports nothing slow, so that --help is instant."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from movestate.common.errors import MovestateError

SEED = 1

Files = Annotated[
    list[Path], Argument(metavar="FILE...", help="A table, one file for each animal, or a folder of them.")
]
Seed = Annotated[int, Option(min=0, metavar="N", help="One seed gives one result, on any number of cores.")]
Transitions = Annotated[
    str, Option(metavar="FORMULA", help='What switching depends on, such as "~ s(solar_hour) + temperature".')
]
Exclude = Annotated[list[str] | None, Option(metavar="ANIMAL", help="An animal to leave out. Repeat it for others.")]
Also = Annotated[Literal["parquet", "gpkg"] | None, Option(help="Write the main table in this format too.")]
GeoJson = Annotated[bool, Option("--geojson", help="Also write states.geojson, for QGIS.")]


def text_option(metavar: str, meaning: str) -> Any:
    return Option(metavar=metavar, help=meaning, show_default=False)


@dataclass
class Given:
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value != self.__dataclass_fields__[name].default}


@dataclass
class Reading(Given):
    id: Annotated[str | None, text_option("COLUMN", 'The column that names the animal, or "none".')] = None
    time: Annotated[str | None, text_option("COLUMN", 'The time column, DATE,TIME for two, or "none".')] = None
    x: Annotated[str | None, text_option("COLUMN", "The longitude or easting.")] = None
    y: Annotated[str | None, text_option("COLUMN", "The latitude or northing.")] = None
    crs: Annotated[str | None, text_option("CODE", 'The coordinate system, such as EPSG:32612, or "planar".')] = None
    timezone: Annotated[str | None, text_option("ZONE", "The zone of times that state none. Default: UTC.")] = None
    date_order: Annotated[str | None, text_option("dmy|mdy|ymd", "For dates such as 03/04/2021.")] = None
    time_format: Annotated[str | None, text_option("FORMAT", "A strptime pattern, or the unit of numbers.")] = None
    decimal: Annotated[str | None, text_option("MARK", "The decimal mark: . or ,")] = None
    encoding: Annotated[str | None, text_option("NAME", "That of a text file which is not UTF-8, as cp1252.")] = None


@dataclass
class Stepping(Given):
    tolerance: Annotated[str | None, text_option("DURATION", "How far off the interval a step may be.")] = None
    max_gap: Annotated[str | None, text_option("DURATION", "A longer gap starts a new segment.")] = None
    keep_spikes: Annotated[bool, Option("--keep-spikes", help="Keep fixes that leap away and straight back.")] = False


@dataclass
class ChainOptions(Given):
    """Those that only a hidden Markov model has."""

    stream: Annotated[
        list[str] | None,
        text_option(
            "COLUMN:FAMILY",
            'A column to model, such as count:poisson or "step:gamma(mean=~temperature)". Repeat it for each column. '
            "Default: step:gamma and angle:vonmises.",
        ),
    ] = None
    move: Annotated[list[str] | None, text_option("FROM:TO=FORMULA", 'For one move, such as "1:2=~depth".')] = None
    dwell: Annotated[str | None, text_option("FAMILY", "For the lengths of stays: poisson or negativebinomial.")] = None
    clock: Annotated[
        Literal["continuous", "rows"] | None,
        Option(help="For a series at uneven times: whether states change in real time, or once a row."),
    ] = None
    initial: Annotated[
        str | None, text_option("START", 'Where segments start: "stationary" (default), "free", or shares as 1,0.')
    ] = None
    forbid: Annotated[list[str] | None, text_option("FROM:TO", "A move that never happens, such as 1:3.")] = None
    known_states: Annotated[str | None, text_option("COLUMN", "A column with the state of some rows.")] = None
    keep_wild: Annotated[bool, Option("--keep-wild", help="Fit wild values too, and set none aside.")] = False


@dataclass
class SwitchingOptions(Given):
    """Those that only the switching walk has."""

    shared_persistence: Annotated[
        bool | None,
        Option("--shared-persistence/--own-persistence", help="Switching walk: whether animals share persistences."),
    ] = None
    df: Annotated[float | None, text_option("N", "Switching walk: degrees of freedom of errors. Default: 5.")] = None
    max_sweeps: Annotated[int | None, text_option("N", "Switching walk: when each chain gives up.")] = None


@dataclass
class PathOptions:
    at: Annotated[Path | None, text_option("FILE", "A table of animals and times, for the rows of track.csv.")] = None
    by: Annotated[str | None, text_option("COLUMNS", "Divide each animal's budget by hour, day or a column.")] = None
    radius: Annotated[float | None, text_option("KM", "Count moves within this distance as part of a stopover.")] = None
    distance_interval: Annotated[str, Option(metavar="DURATION", help="The time scale of distance.csv.")] = "1D"
    draws: Annotated[int | None, text_option("N", "Also write so many whole paths to draws.csv.")] = None
    utilisation: Annotated[bool, Option("--utilisation", help="Also write 50% and 95% areas of use.")] = False
    geotiff: Annotated[bool, Option("--geotiff", help="Write those as a raster too.")] = False


@dataclass
class Places:
    landmark: Annotated[
        list[str] | None, text_option("NAME=PLACE", "Add NAME_distance and NAME_bearing to LON,LAT or a file.")
    ] = None
    raster: Annotated[list[str] | None, text_option("NAME=FILE[:LAYER]", "Add a raster's value at each fix.")] = None
    bearing: Annotated[
        list[str] | None, text_option("NAME=COLUMNS", "Add NAME_bearing, from compass degrees or from U,V.")
    ] = None
    source_crs: Annotated[str | None, text_option("CODE", "That of landmarks and rasters which state none.")] = None


@dataclass
class Naming:
    names: Annotated[str | None, text_option("A,B", "A name for each state, slowest first, as rest,travel.")] = None
    labels: Annotated[str | None, text_option("COLUMN", "Observed behaviours to check the states against.")] = None

    @property
    def state_names(self) -> list[str] | None:
        return [name.strip() for name in self.names.split(",")] if self.names else None

    def require_count(self, sizes: list[int] | None) -> None:
        if self.state_names and sizes and len(self.state_names) not in sizes:
            raise MovestateError(f"--names has {len(self.state_names)} names, but --states asks for another number.")


@dataclass
class Output:
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the results.")]
    overwrite: Annotated[bool, Option("--overwrite", help="Replace earlier results in that folder.")] = False


@dataclass
class Workers:
    cores: Annotated[int | None, Option(min=1, metavar="N", help="How many cores to use. Default: all.")] = None
    scheduler: Annotated[str | None, text_option("ADDRESS", "Run on the Dask cluster at this address.")] = None


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each dataclass among a command's parameters as the options that it holds."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in parameters.items() if is_dataclass(p.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def run(**options: Any) -> None:
        made = {name: group(**{key: options.pop(key) for key in members[name]}) for name, group in groups.items()}
        command(**options, **made)

    flat = [
        member.replace(kind=member.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for member in members.get(name, {name: parameter}).values()
    ]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run
