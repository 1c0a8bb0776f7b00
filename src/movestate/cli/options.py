"""The options that several commands share. This module imports nothing slow, so that --help is instant."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

SEED = 1

Files = Annotated[list[Path], Argument(metavar="FILE...", help="A table, or one file for each animal.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="One seed gives one result, on any number of cores.")]
Transitions = Annotated[
    str, Option(metavar="FORMULA", help='What switching depends on, such as "~ s(solar_hour) + temperature".')
]
Exclude = Annotated[list[str] | None, Option(metavar="ANIMAL", help="An animal to leave out. Repeat it for others.")]
GeoJson = Annotated[bool, Option("--geojson", help="Also write states.geojson, for QGIS.")]


def text_option(metavar: str, meaning: str) -> Any:
    return Option(metavar=metavar, help=meaning, show_default=False)


@dataclass
class Given:
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value}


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


@dataclass
class Stepping(Given):
    tolerance: Annotated[str | None, text_option("DURATION", "How far off the interval a step may be.")] = None
    max_gap: Annotated[str | None, text_option("DURATION", "A longer gap starts a new segment.")] = None
    keep_spikes: Annotated[bool, Option("--keep-spikes", help="Keep fixes that leap away and straight back.")] = False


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
