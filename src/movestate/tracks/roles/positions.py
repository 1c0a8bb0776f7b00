"""Which columns give the position: the pair that moves like an animal."""

import re
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from movestate.common.account import Account
from movestate.common.arrays import Complexes
from movestate.common.errors import DataError
from movestate.common.wording import option
from movestate.io.cells import as_numbers
from movestate.io.names import chosen_column, column_for, columns_for, columns_named, name_key
from movestate.tracks.options import ReadOptions
from movestate.tracks.projections import is_geographic
from movestate.tracks.roles.clocks import find_times

_LON, _LAT = "longitude|longitud|long|lon|lng|lae?ngengrad|lae?nge", "latitude|latitud|lat|breitengrad|breite"
# Words that leave a heading's meaning as it is. Of an Argos fix's two solutions, the first is the likelier.
_FILLER = re.compile(
    r"(gps|gnss|location|loc|fix|position|pos|coord(inate)?s?|geo(gr|gra(ph|f)i(c|sche))?|de[cz]imal(es?)?|degrees?|degres"
    r"|grados|grad|deg|dec|dd|wgs(19)?84|wgs|4326|north|east|in|1)*"
)
_GRID = re.compile(r"(coords?|epsg|m|km|ft|\d{4,5}|(utm|wgs|etrs|nad|l|lambert|lv|(web)?merc(ator)?|albers)\d*n?)+")
_NO_PLACE = re.compile("err|sd$|^sd|se$|var$|lower|upper|min$|max$|diff|delta")
_ROWS = 20_000
_FEWEST_ROWS = 12


def find_coordinates(table: pd.DataFrame, options: ReadOptions, account: Account) -> tuple[str, str] | None:
    x, y = options.get("x"), options.get("y")
    if x and y:
        x, y = chosen_column(table, x), chosen_column(table, y)
        if x == y or column_for([x], "lat") or column_for([y], "lon"):
            raise DataError(f"x runs east and y north, so x={x!r} and y={y!r} cannot be right.")
        return x, y
    if x or y:
        raise DataError(f"Give both {option('x', 'COLUMN')} and {option('y', 'COLUMN')}.")
    if "geometry_x" in table and "geometry_y" in table:
        return "geometry_x", "geometry_y"
    degrees, planar, others = _candidates(table)
    is_projected = options.get("crs") is not None and not is_geographic(options["crs"])
    if is_projected and any(pair.has_values for pair in planar):
        degrees, others = [], []
    pairs = [*degrees, *planar, *others]
    chosen = _likeliest(*([pair for pair in kind if pair.has_values] for kind in (degrees, planar, others)))
    if chosen is None and not any(pair.has_values for pair in degrees + planar):
        chosen = next(iter(degrees + planar), None)
    if rest := [pair for pair in pairs if pair is not chosen]:
        account.runners_up["position"] = f"{rest[0].x} and {rest[0].y}"
    return (chosen.x, chosen.y) if chosen else None


def says_degrees(name: str) -> bool:
    return bool(re.search(f"{_LON}|{_LAT}|wgs|4326|^location[l1]$", name_key(name))) and "utm" not in name_key(name)


@dataclass(eq=False)
class _Pair:
    table: pd.DataFrame
    x: str
    y: str

    @cached_property
    def has_values(self) -> bool:
        return bool(self.table[self.x].notna().any())

    @cached_property
    def points(self) -> Complexes:
        """The first rows' positions, NaN where a fix failed."""
        points = as_numbers(self.table[self.x].iloc[:_ROWS]) + 1j * as_numbers(self.table[self.y].iloc[:_ROWS])
        return np.where(points == 0, np.nan, points)

    @cached_property
    def placed(self) -> Complexes:
        return self.points[~np.isnan(self.points)]

    @property
    def is_still(self) -> bool:
        """Whether these are a few sites, such as where each animal was caught."""
        return len(self.placed) >= _FEWEST_ROWS and len(pd.unique(self.placed)) <= max(2, len(self.placed) / 15)

    @cached_property
    def moves(self) -> bool:
        """Whether a position lies much nearer the last than any other, down the file or in order of time."""
        if len(self.placed) < _FEWEST_ROWS or self.is_still:
            return False
        by_chance = np.median(np.abs(self.placed - np.random.default_rng(0).permutation(self.placed)))
        head, orders = self.table.iloc[:_ROWS], [np.arange(len(self.points))]
        with suppress(DataError):
            columns = find_times(head, {}, Account())
            keys = [pd.factorize(head[name], sort=head[name].dtype != object)[0] for name in columns[::-1]]
            orders += [np.lexsort(keys)] if keys else []
            for animal in columns_for(head, "id") + columns_for(head, "maybe_id"):
                orders.append(np.lexsort([*keys, pd.factorize(head[animal])[0]]))
        for points in (self.points[order] for order in orders):
            points = points[~np.isnan(points)]
            if min(np.median(np.abs(points[lag:] - points[:-lag])) for lag in range(1, 9)) < by_chance / 2:
                return True
        return False

    def agrees_with(self, other: "_Pair") -> bool:
        """Whether both are the same track, perhaps on different maps."""
        both = ~np.isnan(self.points + other.points)
        these, those = self.points[both], other.points[both]
        if len(these) < _FEWEST_ROWS:
            return True
        step = np.median(np.abs(np.diff(these)))
        if says_degrees(self.x) and says_degrees(other.x):
            return bool(np.median(np.abs(these - those) % 360) <= max(step / 2, 1e-4))
        lengths = pd.DataFrame({0: np.abs(np.diff(these)), 1: np.abs(np.diff(those))})
        return bool(lengths.corr("spearman").iloc[0, 1] > 0.7)


def _candidates(table: pd.DataFrame) -> tuple[list[_Pair], list[_Pair], list[_Pair]]:
    """Pairs headed plainly as degrees, as planar, and as the degrees of something, such as `release_lon`."""

    def named(east: str, north: str) -> list[tuple[str, str]]:
        return _paired(columns_for(table, east), columns_for(table, north))

    matched = _matched(table, _LON, _LAT)
    degrees = named("lon", "lat") + [pair for rest, pair in matched if not rest] + _shortened(table)
    planar = named("x", "y") + named("easting", "northing")
    if column_for(table, "utm_zone"):
        planar += _paired(columns_named(table, ["east", "e"]), columns_named(table, ["north", "n"]))
    planar += [pair for rest, pair in _matched(table, "x|easting", "y|northing") if _GRID.fullmatch(rest)]
    planar += [pair for rest, pair in _matched(table, "x", "y") if not rest and says_degrees(pair[0])]
    others = [pair for rest, pair in matched if rest and not _NO_PLACE.search(rest)]
    taken: set[str] = set()
    kinds: tuple[list[_Pair], list[_Pair], list[_Pair]] = [], [], []
    for kind, pairs in zip(kinds, (degrees, planar, others), strict=True):
        for pair in pairs:
            if taken.isdisjoint(pair):
                taken.update(pair)
                kind.append(_Pair(table, *pair))
    return kinds


def _matched(table: pd.DataFrame, east: str, north: str) -> list[tuple[str, tuple[str, str]]]:
    """Headings that differ only in the word for the axis, each pair with the rest of its words."""

    def rests(word: str) -> list[tuple[str, str]]:
        keys = {name: key for name in table if re.search(word, key := name_key(name))}
        found = [
            (key[: match.start()], key[match.end() :], name)
            for name, key in keys.items()
            for spelling in word.split("|")
            for match in re.finditer(spelling, key)
        ]
        return [("" if _FILLER.fullmatch(before + after) else before + after, name) for before, after, name in found]

    norths = rests(north)
    easts = rests(east)
    shared = dict.fromkeys(rest for rest, _ in easts if rest in dict(norths))
    groups = {rest: [[name for own, name in axis if own == rest] for axis in (easts, norths)] for rest in shared}
    return [(rest, pair) for rest, names in groups.items() for pair in _paired(*names)]


def _paired(easts: list[str], norths: list[str]) -> list[tuple[str, str]]:
    """Each east with the north that is spelled most like it, so that `Longitude` is not joined to another `Lat`."""
    pairs: dict[str, str] = {}
    for x, y in sorted(product(easts[:20], norths[:20]), key=lambda pair: -SequenceMatcher(None, *pair).ratio()):
        if x != y and x not in pairs and y not in pairs.values():
            pairs[x] = y
    return [(x, pairs[x]) for x in easts if x in pairs]


def _shortened(table: pd.DataFrame) -> list[tuple[str, str]]:
    """dBase cuts Movebank's two headings to the same ten letters, and numbers the second."""
    pair = columns_named(table, ["location_l", "location_1"])
    if len(pair) != 2 or column_for(table, "lon") or column_for(table, "x"):
        return []
    is_second_wide = np.nanmedian(np.abs(np.r_[as_numbers(table[pair[1]]), 0])) > 90
    if is_second_wide:
        return [(pair[1], pair[0])]
    # Movebank's exports have the longitude first. Its API, which has the latitude first, writes no such columns.
    is_export = columns_named(table, ["event_id", "visible", "study_name", "individu_1"])
    if is_export or np.nanmedian(np.abs(np.r_[as_numbers(table[pair[0]]), 0])) > 90:
        return [(pair[0], pair[1])]
    raise DataError(
        f"Either of columns {pair[0]!r} and {pair[1]!r} could be the longitude. "
        f"Name it with {option('x', 'COLUMN')}, and the latitude with {option('y', 'COLUMN')}."
    )


def _likeliest(degrees: list[_Pair], planar: list[_Pair], others: list[_Pair]) -> _Pair | None:
    # movestate's own names, and Movebank's, are the position whatever else is there.
    is_settled = degrees and (degrees[0].x == "lon" or name_key(degrees[0].x) == "locationlong")
    if degrees and (len(degrees + planar + others) == 1 or (is_settled and not degrees[0].is_still)):
        return degrees[0]
    if roaming := [pair for pair in degrees if not pair.is_still]:
        return _one_of([pair for pair in roaming if pair.moves] or roaming[:1])
    # Beside a Z, an X and a Y that leap about are an accelerometer's.
    axes = [pair for pair in planar if name_key(pair.x) == "x" and columns_named(pair.table, ["z"])]
    planar = [pair for pair in planar if pair not in axes or (not degrees and (pair.moves or len(pair.placed) < 30))]
    others = [pair for pair in others if pair.moves and np.median(np.abs(pair.placed.imag)) <= 90]
    if len(planar + others) == 1 and not degrees:
        return (planar + others)[0]
    moving = [pair for pair in planar + others if pair.moves]
    return _one_of(moving) if moving else next(iter(degrees + planar), None)


def _one_of(pairs: list[_Pair]) -> _Pair:
    first = pairs[0]
    if other := next((pair for pair in pairs[1:] if not first.agrees_with(pair)), None):
        raise DataError(
            f"Columns {first.x!r} and {first.y!r} move like an animal, and so do {other.x!r} and {other.y!r}, along "
            f"another path. Choose with {option('x', 'COLUMN')} and {option('y', 'COLUMN')}."
        )
    return first
