"""Option values as the library's arguments. Text is parsed, and never evaluated."""

import re
from collections.abc import Sequence
from math import isfinite, pi
from typing import Any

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
        if not name or not (parts := _FAMILY.fullmatch(rest)):
            raise MovestateError(
                f'--stream takes COLUMN:FAMILY, such as count:poisson or "angle:vonmises(mean=0)", not {text!r}.'
            )
        family, column = Family.named(parts["family"]), ":".join(name).strip()
        stream = tuple(map(str.strip, column.split(","))) if issubclass(family, MultivariateNormal) else column
        if stream in found:
            raise MovestateError(f"--stream names {column!r} twice.")
        found[stream] = family(**dict(map(_setting, _split(parts["settings"], ",") if parts["settings"] else ())))
    return found


def moves(texts: Sequence[str]) -> list[tuple[int, int]]:
    """Pairs of states from texts such as "1:3", "1->3" or "1:3,3:1"."""
    pairs = []
    for text in (part for each in texts for part in each.split(",")):
        if not (ends := re.fullmatch(r"\s*(\d+)\s*(?::|->?)\s*(\d+)\s*", text)):
            raise MovestateError(f"--forbid takes two states, FROM:TO, such as 1:3, not {text!r}.")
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
    pairs = [text.partition("=") for text in texts]
    if not all(all(pair) for pair in pairs):
        raise MovestateError("--unit takes COLUMN=UNIT, such as step=m.")
    return {column.strip(): unit.strip() for column, _, unit in pairs}


def _setting(text: str) -> tuple[str, Any]:
    name, _, value = (part.strip() for part in text.partition("="))
    value = value.strip("\"'") if value.lstrip("\"'").startswith("~") and value[0] != "~" else value
    usage = f"In --stream, {name} takes a number, a list such as [0, free], or a formula such as ~temperature"
    if value.startswith("~"):
        return name, value
    if value.startswith("[") and value.endswith("]"):
        items = [item.strip() for item in value[1:-1].split(",")]
        return name, [None if item.lower() in ("free", "na", "none") else _number(item, usage) for item in items]
    return name, _number(value, usage)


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
