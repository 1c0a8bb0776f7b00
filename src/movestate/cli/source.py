"""The input of a command: its files, how to read them, and the Python that would prepare them in the same way."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

import movestate as ms
from movestate.cli import parsing
from movestate.cli.options import Places
from movestate.cli.terminal import note
from movestate.common.errors import DataError, MovestateWarning
from movestate.common.wording import counted, listed
from movestate.tracks import Inspection, receivers
from movestate.tracks.options import ReadOptions, SpellingOptions


@dataclass
class Source:
    files: list[Path]
    options: dict[str, Any] = field(default_factory=dict)
    """Those of `inspect`."""
    excluded: Sequence[str] = ()
    places: Places = field(default_factory=Places)
    shown: list[Path] | None = None
    """Where the files will be when the command ends, if that is elsewhere."""
    code: list[str] = field(default_factory=list)
    """Lines of Python that end with `data` as it was last prepared."""

    @property
    def title(self) -> str:
        return self.files[0].name + f" and {len(self.files) - 1:,} more" * (len(self.files) > 1)

    def inspect(self, *, other_columns: bool = True, **more: Any) -> Inspection:
        self.options |= more
        found = ms.inspect(self.files, other_columns=other_columns or self.places != Places(), **self.options)
        pa.default_memory_pool().release_unused()
        return found

    def rows(self, found: Inspection) -> pd.DataFrame:
        """The steps or the series, for an HMM."""
        assert found.steps is not None
        for alert in found.alerts:
            note(alert)
        self.code = [f"data = {_call('inspect', self._names, **self.options)}.steps"]
        has_numbers = found.rows is None or "row" in found.steps
        return self._finished(found.steps if has_numbers else found.steps.assign(row=found.rows))

    def fixes(self, *, keep_failed: bool) -> pd.DataFrame:
        """Every fix, for a walk."""
        options = {name: value for name, value in self.options.items() if name in ReadOptions.__annotations__}
        options |= {"keep_failed": True} if keep_failed else {}
        self.code = [f"data = {_call('read_tracks', self._names, **options)}"]
        return self._finished(ms.read_tracks(self.files, **options))

    def located(self, ranges: float | dict[str, float], interval: str) -> tuple[pd.DataFrame, pd.DataFrame, str]:
        """Fixes from Motus detections, the receivers, and a sentence on what was done."""
        if unfit := self.options.keys() - SpellingOptions.__annotations__:
            raise DataError(f"--{min(unfit).replace('_', '-')} does not apply to Motus detections.")
        detections = ms.read_detections(self.files, **self.options)
        fixes = ms.locate(detections, ranges, interval)
        self.code = [
            f"data = ms.locate({_call('read_detections', self._names, **self.options)}, {ranges!r}, {interval!r})"
        ]
        shown = (
            ", ".join(f"{km:g} km for {kind}" for kind, km in ranges.items())
            if isinstance(ranges, dict)
            else f"{ranges:g} km"
        )
        done = (
            f"{detections['rejected'].isna().sum():,} Motus detections became {len(fixes):,} fixes, in bins of "
            f"{interval}, with an assumed antenna range of {shown}."
        )
        return self._finished(fixes), receivers(detections), done

    @property
    def _names(self) -> list[str] | str:
        names = list(map(str, self.shown or self.files))
        return names[0] if len(names) == 1 else names

    def _finished(self, table: pd.DataFrame) -> pd.DataFrame:
        table = self._without_excluded(table) if self.excluded else table
        for function, name, what, options in parsing.places(self.places):
            table = getattr(ms, function)(table, name, what, **options)
            self.code.append("data = " + _call(function, name, what, **options).replace("(", "(data, ", 1))
        return table

    def _without_excluded(self, table: pd.DataFrame) -> pd.DataFrame:
        animals = list(table["id"].unique()) if "id" in table else []
        if unknown := [name for name in self.excluded if name not in animals]:
            raise DataError(f"--exclude names {listed(unknown)}, but the animals are: {listed(animals, 40) or 'none'}.")
        kept = table[~table["id"].isin(self.excluded)]
        if kept.empty:
            raise DataError("--exclude leaves no animal.")
        left_out = counted(len(table) - len(kept), "row")
        warnings.warn(f"As asked, {listed(self.excluded)} was then left out ({left_out}).", MovestateWarning, 2)
        self.code.append(f'data = data[~data["id"].isin({list(self.excluded)!r})]')
        return kept


def _call(function: str, *arguments: Any, **options: Any) -> str:
    written = [*map(repr, arguments), *(f"{name}={value!r}" for name, value in options.items())]
    return f"ms.{function}({', '.join(written)})"
