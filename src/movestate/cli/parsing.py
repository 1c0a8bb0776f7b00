"""Option values as the library's arguments. Text is parsed, and never evaluated."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import permutations
from math import isfinite, pi
from pathlib import Path
from typing import Any

from movestate.cli.options import Places
from movestate.common.errors import MovestateError
from movestate.families import Family, MultivariateNormal

_FAMILY = re.compile(r"\s*(?P<family>[A-Za-z][\w -]*?)\s*(?:\((?P<settings>.*)\))?\s*", re.DOTALL)


def sizes(text: str) -> list[int]:
    """The numbers in "3", "1-4", "1:4" or "2,4"."""
    ranges = [re.fullmatch(r"\s*(\d{1,3})\s*(?:[-:]\s*(\d{1,3})\s*)?", part) for part in text.split(",")]
    found = [range(int(ends[1]), int(ends[2] or ends[1]) + 1) if ends else () for ends in ranges]
    if not all(found):
        raise MovestateError(f"--states takes a number, a range or a list, such as 3, 1-4 or 2,4, not {text!r}.")
    return sorted({size for part in found for size in part})


def streams(texts: Sequence[str]) -> dict[Any, Family]:
    """Columns and families from texts such as "step:gamma(mean=~temperature)" or "u,v:multivariatenormal"."""
    found = {}
    for text in texts:
        *name, rest = _split(text, ":")
        usage = '--stream takes COLUMN:FAMILY, such as count:poisson or "angle:vonmises(mean=0)"'
        if not name:
            raise MovestateError(f"{usage}, not {text!r}.")
        chosen, column = family(rest, usage), ":".join(name).strip()
        stream = tuple(map(str.strip, column.split(","))) if isinstance(chosen, MultivariateNormal) else column
        if stream in found:
            raise MovestateError(f"--stream names {column!r} twice.")
        found[stream] = chosen
    return found


def family(text: str, usage: str) -> Family:
    if not (parts := _FAMILY.fullmatch(text)):
        raise MovestateError(f"{usage}, not {text!r}.")
    pairs = (setting.partition("=") for setting in (_split(parts["settings"], ",") if parts["settings"] else ()))
    return Family.named(parts["family"])(**{name.strip(): _setting(name.strip(), value) for name, _, value in pairs})


def move_formulas(texts: Sequence[str] | None, others: str, n_states: int, forbidden: list[tuple[int, int]]) -> Any:
    """Transitions from texts such as "1:2=~depth", and the formula of the other moves."""
    if not texts:
        return others
    every = [move for move in permutations(range(1, n_states + 1), 2) if move not in forbidden]
    named = {
        move: formula
        for pairs, formula in _pairs(texts, '--move takes FROM:TO=FORMULA, such as "1:2=~depth"')
        for move in moves([pairs])
    }
    return ({} if others == "~ 1" else dict.fromkeys(every, others)) | named


def places(asked: Places) -> Iterator[tuple[str, str, Any, dict[str, Any]]]:
    """For each covariate to add: the function, the name, what it is made from, and options."""
    options = {"source_crs": asked.source_crs} if asked.source_crs else {}
    for name, text in _pairs(asked.raster or (), "--raster takes NAME=FILE or NAME=FILE:LAYER"):
        path, _, layer = (text, "", "") if Path(text).exists() or ":" not in text else text.rpartition(":")
        yield "add_raster", name, path, options | ({"layer": int(layer) if layer.isdigit() else layer} if layer else {})
    for name, text in _pairs(asked.landmark or (), "--landmark takes NAME=LON,LAT or NAME=FILE"):
        yield "add_landmark", name, text if Path(text).exists() else _one_or_two(text), options
    for name, text in _pairs(asked.bearing or (), "--bearing takes NAME=COLUMN or NAME=U,V"):
        yield "add_bearing", name, _one_or_two(text), {}


def moves(texts: Sequence[str]) -> list[tuple[int, int]]:
    """Pairs of states from texts such as "1:3", "1->3" or "1:3,3:1"."""
    pairs = []
    for text in (part for each in texts for part in each.split(",")):
        if not (ends := re.fullmatch(r"\s*(\d+)\s*(?::|->?)\s*(\d+)\s*", text)):
            raise MovestateError(f"A move is two states, FROM:TO, such as 1:3, not {text!r}.")
        pairs.append((int(ends[1]), int(ends[2])))
    return pairs


def initial(text: str) -> str | list[float]:
    if text in ("stationary", "free"):
        return text
    return [_number(share, '--initial takes "stationary", "free" or shares such as 1,0') for share in text.split(",")]


def antenna_range(text: str) -> float | dict[str, float]:
    usage = "--antenna-range takes kilometres, such as 12 or yagi-5=10,yagi-6=12"
    if "=" not in text:
        return _number(text, usage)
    pairs = (part.partition("=") for part in text.split(","))
    return {kind.strip(): _number(km, usage) for kind, _, km in pairs}


def units(texts: Sequence[str]) -> dict[str, str]:
    return dict(_pairs(texts, "--unit takes COLUMN=UNIT, such as step=m"))


def _pairs(texts: Sequence[str], usage: str) -> Iterator[tuple[str, str]]:
    for text in texts:
        if not all(parts := text.partition("=")):
            raise MovestateError(f"{usage}, not {text!r}.")
        yield parts[0].strip(), parts[2].strip()


def _one_or_two(text: str) -> Any:
    """A name, or a pair of numbers or of names."""
    parts = tuple(map(str.strip, text.split(",")))
    with suppress(ValueError):
        return tuple(map(float, parts))
    return text if len(parts) == 1 else parts


def _setting(name: str, text: str) -> Any:
    text = text.strip()
    text = text.strip("\"'") if text[:1] in ("'", '"') else text
    if text.startswith(("~", "shared")):
        return text
    if text.startswith("[") and text.endswith("]"):
        return [_setting(name, item) for item in _split(text[1:-1], ",")]
    usage = f'{name} takes a number, a formula such as ~temperature, "shared", or a list such as [0, free]'
    return None if text.lower() in ("free", "na", "none") else _number(text, usage)


def _number(text: str, usage: str) -> float:
    try:
        number = {"pi": pi, "-pi": -pi}.get(text) or float(text)
    except ValueError:
        number = float("nan")
    if not isfinite(number):
        raise MovestateError(f"{usage}, not {text!r}.")
    return number


def _split(text: str, separator: str) -> list[str]:
    """At the separators outside brackets and backticks."""
    parts, depth, quoted = [""], 0, False
    for character in text:
        quoted ^= character == "`"
        depth += 0 if quoted else (character in "([") - (character in ")]")
        if character == separator and not depth and not quoted:
            parts.append("")
        else:
            parts[-1] += character
    return parts
