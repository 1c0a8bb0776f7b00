"""R's .rds and .RData files. Only the vectors of data frames are taken from them: nothing in them is evaluated."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.errors import DataError
from movestate.common.limits import MAX_MARKUP_BYTES, MAX_ROWS, check_limit
from movestate.io.formats.layers import NO_POINTS
from movestate.io.formats.parts import Part, Request

# The bits by which R marks a string's encoding.
_ENCODINGS = {4: "latin-1", 8: "utf-8"}


def read_rdata(path: Path, request: Request) -> list[Part]:
    """Every data frame in the file or in its lists, among them those of sf, sp, move, move2 and amt."""
    from rdata import parser

    check_limit(path.stat().st_size, MAX_MARKUP_BYTES, "Bytes of R data", "Save the fixes alone, or as CSV or Parquet.")
    compact = {name: partial(_limited, make) for name, make in parser.DEFAULT_ALTREP_MAP.items() if b"compact" in name}
    try:
        # It warns of suffixes that do not suit the content.
        with warnings.catch_warnings(action="ignore"):
            parsed = parser.parse_data(path.read_bytes(), altrep_constructor_dict=parser.DEFAULT_ALTREP_MAP | compact)
        parts = list(_tables(_Value(parsed.object, request.encoding or parsed.extra.encoding or "utf-8"), ""))
    except DataError:
        raise
    except Exception as error:  # The parser lets out whatever a damaged file happens to cause.
        raise DataError(f"It cannot be read as R data ({type(error).__name__}). In R, save the table alone.") from error
    if not parts:
        raise DataError("It holds no data frame.")
    return parts


def _limited(make: Callable[[Any], Any], state: Any) -> Any:
    """R saves 1:n as three numbers, whatever n is."""
    check_limit(int(state.value[0]), MAX_ROWS, "Rows", "Split or thin the file.")
    return make(state)


class _Value:
    """An object as R stores it."""

    def __init__(self, stored: Any, encoding: str) -> None:
        self._stored, self._encoding = stored.referenced_object or stored, encoding
        self.kind, self.content = self._stored.info.type.name, self._stored.value
        self.attributes = self._pairs(self._stored.attributes)
        self.classes = self.attributes["class"].texts() if "class" in self.attributes else []

    def items(self) -> dict[str, "_Value"]:
        if self.kind != "VEC":
            return self._pairs(self._stored)
        names = self.attributes["names"].texts() if "names" in self.attributes else [None] * len(self.content)
        items = (_Value(item, self._encoding) for item in self.content)
        return {name or str(at + 1): item for at, (name, item) in enumerate(zip(names, items, strict=True))}

    def texts(self) -> list[Any]:
        return [self._text(item) for item in self.content] if self.kind == "STR" else []

    def text(self, attribute: str) -> str | None:
        return next(iter(self.attributes[attribute].texts()), None) if attribute in self.attributes else None

    def column(self) -> Any:
        """A vector as pandas holds it. None for a list, a matrix or code."""
        if self.kind == "STR":
            return pd.Series(self.texts())
        if self.kind not in ("LGL", "INT", "REAL"):
            return None
        if "integer64" in self.classes:
            whole = np.asarray(self.content, np.float64).view(np.int64)
            return pd.Series(whole, dtype="Int64").mask(whole == np.iinfo(np.int64).min)
        # Adding 0 quiets R's NA, which is a signalling NaN.
        with np.errstate(invalid="ignore"):
            numbers = pd.Series(np.ma.filled(np.ma.asarray(self.content).astype(float), np.nan) + 0.0)
        if "factor" in self.classes:
            return numbers.map(dict(enumerate(self.attributes["levels"].texts(), 1)))
        if "POSIXct" in self.classes or "Date" in self.classes:
            microseconds = (numbers * (1e6 if "POSIXct" in self.classes else 86400e6)).round()
            return pd.to_datetime(microseconds.where(microseconds.abs() < 9e15), unit="us", utc=True)
        return (
            numbers if self.kind == "REAL" or numbers.hasnans else numbers.astype(bool if self.kind == "LGL" else int)
        )

    def _text(self, stored: Any) -> str | None:
        if stored.value is None:
            return None
        return str(stored.value.decode(_ENCODINGS.get(stored.info.gp & 12, self._encoding)))

    def _pairs(self, stored: Any) -> dict[str, "_Value"]:
        pairs = {}
        while stored is not None and stored.info.type.name == "LIST" and stored.tag is not None:
            name = self._text((stored.tag.referenced_object or stored.tag).value)
            pairs[name or ""], stored = _Value(stored.value[0], self._encoding), stored.value[1]
        return pairs


def _tables(value: _Value, name: str, depth: int = 0) -> Iterator[Part]:
    if value.kind == "VEC" and "row.names" in value.attributes:
        yield _data_frame(value, value.text("id") or name)
    elif value.kind == "S4" and {"coords", "data"} <= set(value.attributes):
        yield _spatial_points(value, name)
    elif depth < 3:
        for inner, item in value.items().items():
            yield from _tables(item, inner, depth + 1)


def _data_frame(value: _Value, name: str) -> Part:
    items = value.items()
    columns = {
        key: column
        for key, item in items.items()
        if "dim" not in item.attributes and (column := item.column()) is not None
    }
    frame, crs = pd.DataFrame(columns), None
    if geometry := items.get(value.text("sf_column") or ""):
        if geometry.content and "sfc_POINT" not in geometry.classes:
            return Part(frame, name, caution=f"{name!r} has no positions. {NO_POINTS}")
        x, y = np.array([point.value[:2] for point in geometry.content], float).reshape(-1, 2).T
        frame, crs = frame.assign(geometry_x=x, geometry_y=y), _crs(geometry.attributes.get("crs"))
    elif crs := _crs(value.attributes.get("crs_")):
        frame = frame.rename(columns={"x_": "geometry_x", "y_": "geometry_y"})
    # move2 says which columns it goes by.
    for attribute, role in {"track_id_column": "animal_id", "time_column": "timestamp"}.items():
        if (column := value.text(attribute)) in frame and column != role:
            frame = frame.rename(columns={role: f"{role}_original", column: role})
    return Part(frame, name, crs)


def _spatial_points(value: _Value, name: str) -> Part:
    slots = value.attributes
    x, y = np.reshape(slots["coords"].content, (-1, slots["coords"].attributes["dim"].content[0]))[:2]
    keys = {
        role: slots[slot].column()
        for slot, role in {"trackId": "animal_id", "timestamps": "timestamp"}.items()
        if slot in slots
    }
    frame = _data_frame(slots["data"], name).content
    assert isinstance(frame, pd.DataFrame)
    return Part(frame.assign(**keys, geometry_x=x, geometry_y=y), name, _crs(slots.get("proj4string")))


def _crs(value: _Value | None) -> str | None:
    if value is None:
        return None
    described = value.items() | value.attributes
    texts = (described[key].texts() for key in ("wkt", "proj4string", "projargs") if key in described)
    return next((text[0] for text in texts if text and text[0]), None)
