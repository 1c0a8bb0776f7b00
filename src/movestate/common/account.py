"""The record of what was done to the data, and of every row left out."""

import logging
import re
import warnings
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from movestate.common.arrays import Booleans
from movestate.common.errors import MovestateWarning
from movestate.common.wording import counted

_log = logging.getLogger("movestate")
_ADVICE = r", which [^.]*\(--[^.]*|(?<=\.) (If|To|For) .*\(--.*"


@dataclass
class Account:
    """`remarks` say what was done; `cautions` are what the user should check."""

    remarks: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    recognised: dict[str, str] = field(default_factory=dict)
    runners_up: dict[str, str] = field(default_factory=dict)
    rows_read: int = 0
    _left_out: list[tuple[str, pd.DataFrame]] = field(default_factory=list)

    def leave_out(self, table: pd.DataFrame, rows: Booleans, reason: str) -> None:
        """Record some rows of a table whose index counts the input's rows from 0."""
        if rows.any():
            self._left_out.append((reason, table.loc[rows, table.columns.intersection(["id", "time"])]))

    def without(self, table: pd.DataFrame, rows: Booleans, reason: str) -> pd.DataFrame:
        self.leave_out(table, rows, reason)
        return table.loc[~rows] if rows.any() else table

    def left_out(self) -> pd.DataFrame:
        parts = [rows.assign(row=rows.index + 1, reason=reason) for reason, rows in self._left_out]
        if not parts:
            return pd.DataFrame({"row": np.empty(0, int), "id": "", "time": pd.NaT, "reason": ""})
        return pd.concat(parts, ignore_index=True).reindex(columns=["row", "id", "time", "reason"])

    def losses(self) -> dict[str, int]:
        counts: dict[str, int] = {}
        for reason, rows in self._left_out:
            counts[reason] = counts.get(reason, 0) + len(rows)
        return counts

    def alerts(self) -> list[str]:
        losses = [f"Left out {counted(n, 'row')}: {reason}." for reason, n in self.losses().items()]
        return list(dict.fromkeys(losses + self.cautions))

    def notes(self) -> list[str]:
        return list(dict.fromkeys(self.remarks)) + self.alerts()

    def methods(self) -> list[str]:
        """What was done and what was left out, less each sentence or clause that offers an option."""
        losses = [f"Left out {counted(n, 'row')}: {reason}." for reason, n in self.losses().items()]
        return [re.sub(_ADVICE, "", note) for note in dict.fromkeys(self.remarks + losses)]

    def tell(self) -> None:
        """Log the remarks, and give the caller's caller at most one warning."""
        for remark in dict.fromkeys(self.remarks):
            _log.info(remark)
        if alerts := self.alerts():
            warnings.warn(" ".join(alerts), MovestateWarning, stacklevel=3)
