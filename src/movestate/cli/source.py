"""The input of a command: its files, how to read them, and which animals to leave out."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from movestate.common.errors import DataError, MovestateWarning

if TYPE_CHECKING:
    import pandas as pd

    from movestate.tracks import Inspection


@dataclass
class Source:
    files: list[Path]
    options: dict[str, Any] = field(default_factory=dict)
    excluded: Sequence[str] = ()

    @property
    def title(self) -> str:
        return self.files[0].name + f" and {len(self.files) - 1:,} more" * (len(self.files) > 1)

    def inspect(self, **more: Any) -> "Inspection":
        from movestate.tracks import inspect

        return inspect(self.files, **self.options | more)

    def without_excluded(self, table: "pd.DataFrame") -> "pd.DataFrame":
        from movestate.common.wording import counted, listed

        if not self.excluded:
            return table
        animals = list(table["id"].unique()) if "id" in table else []
        if unknown := [name for name in self.excluded if name not in animals]:
            raise DataError(f"--exclude names {listed(unknown)}, but the animals are: {listed(animals, 40) or 'none'}.")
        kept = table[~table["id"].isin(self.excluded)]
        if kept.empty:
            raise DataError("--exclude leaves no animal.")
        left_out = counted(len(table) - len(kept), "row")
        warnings.warn(f"As asked, {listed(self.excluded)} was then left out ({left_out}).", MovestateWarning, 2)
        return kept
