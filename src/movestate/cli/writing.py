"""The files that every model's results become."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

import movestate as ms
from movestate.cli.options import SEED, Naming
from movestate.cli.source import Source
from movestate.cli.terminal import heard, say
from movestate.common.errors import DataError
from movestate.common.wording import listed
from movestate.tracks import write_csv

# Long series need fewer drawn paths, as each holds many bouts.
_MOST_DRAWS, _FEWEST_DRAWS, _DRAWN_ROWS = 500, 59, 50_000_000


@dataclass
class Run:
    source: Source
    out: Path
    command: str = ""
    seed: int = SEED
    also: str | None = None

    def write(self, table: pd.DataFrame, name: str) -> None:
        write_csv(table, self.out / f"{name}.csv")
        if self.also and name in ("states", "track"):
            ms.write_table(table, self.out / f"{name}.{self.also}")

    def write_stays(
        self, result: Any, data: pd.DataFrame, by: list[str] | None = None, **options: Any
    ) -> dict[str, Any]:
        """budget.csv and bouts.csv. Returns the tables that the report can use again."""
        if isinstance(result, ms.Fit):
            options["draws"] = max(_FEWEST_DRAWS, min(_MOST_DRAWS, _DRAWN_ROWS // len(data)))
        animals = ["id"] * ("id" in data or not isinstance(result, ms.Fit))
        radius = {"radius": options.pop("radius")} if "radius" in options else {}
        budget = result.time_budget(by=list(dict.fromkeys(animals + (by or []))), seed=self.seed, **options)
        bouts = result.bouts(seed=self.seed, **options, **radius)
        self.write(budget, "budget")
        self.write(bouts, "bouts")
        return {"bouts": bouts} | ({"budget": budget} if animals and not by else {})

    def write_report(self, result: Any, data: pd.DataFrame, naming: Naming, notes: list[str], **parts: Any) -> None:
        fit, labels = getattr(result, "best", result), None
        self.write(fit.parameters(), "parameters")
        if naming.labels:
            if isinstance(fit, ms.Fit):
                labels = ms.validate(fit, naming.labels)
            else:
                labels = ms.validate(fit, data[["id", "time", naming.labels]], column=naming.labels)
            say(f"\n{labels!r}")
        ms.write_report(
            result,
            self.out / "report.html",
            title=self.source.title,
            notes=list(dict.fromkeys(notes + heard)),
            command=self.command,
            preparation="\n".join(self.source.code),
            labels=labels,
            **parts,
        )


def require_columns(data: pd.DataFrame, naming: Naming, geojson: bool = False) -> None:
    """Before the work, so that none of it is wasted."""
    if naming.labels and naming.labels not in data:
        raise DataError(f"--labels names {naming.labels!r}, but the columns are {listed(data, 40)}.")
    if geojson and "lon" not in data:
        raise DataError("--geojson needs longitude and latitude. For projected coordinates, give --crs.")
