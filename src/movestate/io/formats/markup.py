"""GPX and KML, read as a stream so that no tree of the whole file is built."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from movestate.common.errors import DataError
from movestate.common.limits import MAX_MARKUP_BYTES, MAX_MARKUP_DEPTH, check_limit
from movestate.io.formats.parts import Part, Request, grid_of
from movestate.io.names import column_for

_Row = dict[str, str | None]
# The names from the root down to an element, its attributes and its text.
_Element = tuple[tuple[str, ...], dict[str, str], str]
_GPX_POINTS = ("trkpt", "wpt", "rtept")


def read_markup(path: Path, request: Request) -> list[Part]:
    from defusedxml import DefusedXmlException
    from defusedxml.ElementTree import ParseError

    check_limit(path.stat().st_size, MAX_MARKUP_BYTES, "Bytes of XML", "Split the file, or save it as CSV.")
    try:
        root = next(_elements(path, request.encoding))[0][0]
        if root not in ("gpx", "kml"):
            raise DataError(f"This is XML of the kind <{root[:40]}>, not GPX or KML. Save the table as CSV.")
        rows = (_gpx_rows if root == "gpx" else _kml_rows)(_elements(path, request.encoding), path.stem)
    except DefusedXmlException as error:
        raise DataError("The XML declares entities, which GPX and KML never need.") from error
    except DataError:
        raise
    except (ParseError, ValueError, LookupError) as error:
        raise DataError(f"The XML is damaged: {error}.") from error
    if not rows:
        raise DataError("It holds no points, and no tracks with a time for each vertex.")
    return [Part(grid_of(rows))]


class _Collector:
    """A parser's target, which keeps each element only from its end until it is taken."""

    def __init__(self) -> None:
        self.ended: list[_Element] = []
        self._open: list[tuple[tuple[str, ...], dict[str, str], list[str]]] = [((), {}, [])]

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        check_limit(len(self._open), MAX_MARKUP_DEPTH, "Levels of XML", "No GPX or KML file needs so many.")
        self._open.append(((*self._open[-1][0], tag.rpartition("}")[2]), attributes, []))

    def data(self, text: str) -> None:
        if self._open[-1][2] or not text.isspace():
            self._open[-1][2].append(text)

    def end(self, tag: str) -> None:
        names, attributes, texts = self._open.pop()
        self.ended.append((names, attributes, "".join(texts).strip()))


def _elements(path: Path, encoding: str | None) -> Iterator[_Element]:
    from defusedxml.ElementTree import XMLParser

    collector = _Collector()
    parser: Any = XMLParser(target=collector, encoding=encoding)
    with path.open("rb") as stream:
        while block := stream.read(1 << 20):
            parser.feed(block)
            yield from collector.ended
            collector.ended.clear()
    parser.close()
    yield from collector.ended


def _gpx_rows(elements: Iterator[_Element], file: str) -> list[_Row]:
    """The points of the tracks, or else the waypoints, or else the points of the routes."""
    points: dict[str, list[_Row]] = {kind: [] for kind in _GPX_POINTS}
    tracks: list[tuple[str, list[_Row]]] = []
    fields: _Row = {}
    name, rows = "", []
    for names, attributes, text in elements:
        if names[-1] in _GPX_POINTS and len(names) <= 4:
            row = {"lon": attributes.get("lon"), "lat": attributes.get("lat")} | fields
            points[names[-1]].append(row)
            rows += [row] if names[-1] == "trkpt" else []
            fields = {}
        elif text and not set(names).isdisjoint(_GPX_POINTS):
            fields[names[-1]] = text
        elif names[1:] == ("trk", "name"):
            name = text
        elif names[1:] == ("trk",):
            tracks.append((name, rows))
            name, rows = "", []
    return _named(tracks, file) or points["wpt"] or points["rtept"]


def _kml_rows(elements: Iterator[_Element], file: str) -> list[_Row]:
    """The fixes of the `gx:Track` elements, or the points, whichever are more."""
    tracks: list[tuple[str, list[_Row]]] = []
    points: list[tuple[tuple[str, ...], _Row]] = []
    folders: dict[int, str] = {}
    fields: _Row = {}
    whens: list[str] = []
    places: list[str] = []
    value = ""
    for names, attributes, text in elements:
        tag, parent = names[-1], names[-2:][0]
        if tag == "name" and parent in ("Folder", "Document"):
            folders[len(names) - 1] = text
        elif tag in ("Folder", "Document"):
            folders.pop(len(names), None)
        elif "Placemark" not in names:
            continue
        elif parent == "Track" and tag in ("when", "coord"):
            (whens if tag == "when" else places).append(text)
        elif (parent, tag) == ("Point", "coordinates"):
            fields |= _place(text)
        elif tag in ("when", "begin") and names[-3] == "Placemark":
            fields["timestamp"] = text
        elif (parent, tag) == ("Placemark", "name"):
            fields["name"] = text
        elif tag in ("Data", "SimpleData"):
            fields.setdefault(attributes.get("name", tag), text if tag == "SimpleData" else value)
        elif tag == "Placemark":
            if whens and places:
                if len(whens) != len(places):
                    raise DataError(f"A track has {len(whens):,} times for {len(places):,} positions.")
                name = fields.pop("name", None) or next(reversed(folders.values()), "")
                rows = [fields | {"timestamp": when} | _place(at) for when, at in zip(whens, places, strict=True)]
                tracks.append((name, rows))
            elif "lon" in fields:
                points.append((tuple(folders.values()), fields))
            fields, whens, places = {}, [], []
        value = text
    points = [point for point in points if "timestamp" in point[1]] or ([] if tracks else points)
    return max(_named(tracks, file), _by_folder(points), key=len)


def _place(text: str) -> _Row:
    return dict(zip(("lon", "lat"), re.split(r"[\s,]+", text), strict=False))


def _named(tracks: list[tuple[str, list[_Row]]], file: str) -> list[_Row]:
    tracks = [(name, rows) for name, rows in tracks if rows]
    unnamed = [file] if len(tracks) == 1 else [f"{file} {number + 1}" for number in range(len(tracks))]
    return [{"track": name or other} | row for (name, rows), other in zip(tracks, unnamed, strict=True) for row in rows]


def _by_folder(points: list[tuple[tuple[str, ...], _Row]]) -> list[_Row]:
    """Points are of one animal if they share the outermost folder that tells any apart, or a name."""
    rows = [row for _, row in points]
    paths = {path for path, _ in points}
    levels = [level for level in range(max(map(len, paths), default=0)) if len({p[level:][:1] for p in paths}) > 1]
    is_labelled = all("name" in row for row in rows) and len({row["name"] for row in rows}) == len(paths)
    if not levels or is_labelled or column_for(rows[0], "id"):
        return rows
    return [{"track": "".join(path[levels[0] :][:1])} | row for path, row in points]
