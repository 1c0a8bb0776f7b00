"""The report's time budgets and bouts."""

from typing import Any

import numpy as np
import pandas as pd

from movestate.common.wording import counted
from movestate.plot.groups import budget_figure
from movestate.plot.labels import shorten
from movestate.report.blocks import MOST_ROWS_SAVED, Block, figure, table, text
from movestate.report.verdict import ENOUGH
from movestate.report.wording import duration, moment, number, percent, share_with_interval

_MOST_ANIMALS_DRAWN = 30
_BOUTS_SHOWN = 5


def mean_bout(row: Any) -> str:
    """With its interval, in real time where there are dates. Continuous time without dates has none."""
    if hasattr(row, "bout_duration"):
        return duration(3600 * row.bout_duration, 3600 * row.bout_duration_lower, 3600 * row.bout_duration_upper)
    if not hasattr(row, "bout_length"):
        return ""
    return f"{number(row.bout_length, 2)} rows ({number(row.bout_length_lower, 2)}–{number(row.bout_length_upper, 2)})"


def budget_blocks(
    overall: pd.DataFrame, each: pd.DataFrame, labels: list[str], whose: str, ids: list[str]
) -> list[Block]:
    """`each` is by `id`, and `ids` are those on the map."""
    cells = {
        "State": labels,
        "Share of time": [
            share_with_interval(row.share, row.share_lower, row.share_upper) for row in overall.itertuples()
        ],
        "Bouts": [f"{row.bouts:,.0f} ({row.bouts_lower:,.0f}–{row.bouts_upper:,.0f})" for row in overall.itertuples()],
        "Mean bout": list(map(mean_bout, overall.itertuples())),
    }
    caption = (
        "A bout is one unbroken stay in a state. In brackets are 95% intervals. They describe "
        "this record, and not the population that it comes from."
    )
    blocks = [table(pd.DataFrame(cells), "Time budget", caption, numbers=overall)]
    if "id" not in each:
        return blocks
    blocks.append(_by_animal(each, labels, whose, ids))
    if 1 < each["id"].nunique() <= _MOST_ANIMALS_DRAWN:
        caption = "Each dot is a state's share of the time, and its line the 95% interval."
        blocks.append(figure(budget_figure(each, labels, 0.95), f"Shares of time by {whose}", caption))
    return blocks


def _by_animal(budget: pd.DataFrame, labels: list[str], whose: str, ids: list[str]) -> Block:
    first = budget[budget["state"] == 1].reset_index(drop=True)
    cells, caption, marked = [first["id"].map(shorten).astype(str).rename(whose.capitalize())], "", []
    if "coverage" in budget:
        cells += [
            (3600 * first["hours"]).map(duration).rename("Time used"),
            first["coverage"].map(percent).rename("Coverage"),
        ]
        marked = np.flatnonzero(first["coverage"] < ENOUGH).tolist()
        caption = f"Coverage is the time used, as a share of that from the {whose}'s first record to its last. "
        caption += f"Shaded rows rest on less than {percent(ENOUGH)} of it. " * bool(marked)
    elif "rows" in budget:
        cells.append(first["rows"].map("{:,}".format).rename("Rows"))
    for state, rows in budget.groupby("state"):
        shares = map(share_with_interval, rows["share"], rows["share_lower"], rows["share_upper"])
        cells.append(pd.Series(list(shares), name=labels[state - 1]))
    animals = pd.Index(ids).get_indexer(first["id"].astype(str)).tolist()
    caption += "The CSV also has the number and mean length of bouts."
    return table(
        pd.concat(cells, axis=1),
        f"Time budget of each {whose}",
        caption,
        numbers=budget,
        marked=marked,
        animals=animals,
    )


def bout_blocks(bouts: pd.DataFrame, labels: list[str], whose: str, ids: list[str], timed: bool) -> list[Block]:
    """Rows that are not `timed` are numbered from 1 on the page, as on the time line."""
    ordered = bouts.sort_values("duration", ascending=False, kind="stable")
    longest = ordered.groupby("state").head(_BOUTS_SHOWN).sort_values("state", kind="stable")
    dated, rows = bouts["start"].dtype.kind == "M", list(longest.itertuples())

    def length(row: Any) -> str:
        ends = row.duration, row.duration_lower, row.duration_upper
        found = duration(*(3600 * end for end in ends)) if dated else "{:,.6g} ({:,.3g}–{:,.3g})".format(*ends)
        return found if row.start_seen and row.end_seen else f"at least {found}"

    cells = {whose.capitalize(): [shorten(row.id) for row in rows]} if any(ids) else {}
    cells |= {
        "State": [labels[row.state - 1] for row in rows],
        "Start" + " (UTC)" * dated if timed else "First row": [
            moment(row.start if timed else row.start + 1) for row in rows
        ],
        "End" + " (UTC)" * dated if timed else "Last row": [moment(row.end) for row in rows],
        "Duration" if timed else "Rows": list(map(length, rows)),
        "Probability": [f"{row.probability:.2f}" for row in rows],
    }
    if "lon" in bouts:
        cells["Longitude, latitude"] = [f"{row.lon:.4f}, {row.lat:.4f}".replace("-", "−") for row in rows]
    saved = bouts if len(bouts) <= MOST_ROWS_SAVED else ordered[:MOST_ROWS_SAVED].sort_index()
    caption = (
        "“At least” marks a bout that a gap or the end of the record cut short. The probability is that of the state, "
        f"averaged over the bout. The CSV has {'all' if saved is bouts else f'the longest {len(saved):,} of'} "
        f"{counted(len(bouts), 'bout')} of the most probable sequence, with intervals for their start and end."
    )
    animals = pd.Index(ids).get_indexer(longest["id"].astype(str)).tolist() if any(ids) else None
    return [table(pd.DataFrame(cells), "The longest bouts of each state", caption, numbers=saved, animals=animals)]


def dwell_blocks(parameters: pd.DataFrame, unit: float | str) -> list[Block]:
    """Readers who know dwell times from other programs will look for them, and find that they differ from bouts."""
    rows = parameters[(parameters["parameter"] == "dwell_time") & (parameters["term"] == "")].dropna(subset="estimate")
    if rows.empty:
        return []
    times = [
        f"{number(each, 2)} {unit}" if isinstance(unit, str) else duration(unit * each) for each in rows["estimate"]
    ]
    return [
        text(
            "Report the mean bout, which is what these data show. The model's dwell time, the stay that it expects in",
            f"each state, is a different number ({'; '.join(times)}, in the order of the states): it takes no account",
            "of gaps that cut bouts short, and holds any covariates at one typical value.",
        )
    ]
