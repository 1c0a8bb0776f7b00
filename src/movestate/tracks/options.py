"""What the user may say about a file and about its steps. docs/inputs.md describes each option."""

from collections.abc import Sequence
from typing import Any, TypedDict

# What `id` or `time` says where there is no such column.
NONE = "none"


class SpellingOptions(TypedDict, total=False):
    timezone: str | None
    date_order: str | None
    time_format: str | None
    decimal: str | None
    encoding: str | None


class ReadOptions(SpellingOptions, total=False):
    id: str | None
    time: str | Sequence[str] | None
    x: str | None
    y: str | None
    crs: Any
    keep_failed: bool
    other_columns: bool


class StepOptions(TypedDict, total=False):
    tolerance: Any
    max_gap: Any
    keep_spikes: bool


class Options(ReadOptions, StepOptions, total=False):
    as_given: bool


def check_options(given: Any, allowed: Any) -> None:
    """A misspelled option must not pass for a default."""
    if unknown := set(given) - set(allowed.__annotations__):
        raise TypeError(f"Unknown option {min(unknown)!r}; the options are {', '.join(allowed.__annotations__)}.")
