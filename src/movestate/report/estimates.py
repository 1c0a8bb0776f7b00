"""The report's tables of parameters, headed in words."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from movestate.plot.labels import name_of, shorten
from movestate.report.blocks import Block, bullets, table
from movestate.report.wording import with_interval

_WORDS = {
    "sd": "standard deviation",
    "df": "degrees of freedom",
    "zero_mass": "share of exact zeros",
    "one_mass": "share of exact ones",
    "stationary": "long-run share of time",
    "noise_x": "noise of each step, east to west",
    "noise_y": "noise of each step, north to south",
    "speed": "mean speed",
    "success": "chance that a scheduled fix succeeds",
    "error_scale": "error of a fix",
    "gps_factor": "factor on the errors of GPS fixes",
    "class_factor": "factor on the errors of Argos classes",
    "major_factor": "factor on the long axis of Argos ellipses",
    "minor_factor": "factor on the short axis of Argos ellipses",
    "tail": "heaviness of the errors' tails",
    "argos_tail": "heaviness of the Argos errors' tails",
    "argos_power": "power of the stated Argos errors",
    "carry_over": "carry-over",
    "initial": "probability at the start",
}
# A family with several columns or categories ends the names of its parameters with theirs.
_OF = {"p": "chance", "mean": "mean", "sd": "standard deviation", "correlation": "correlation"}
_MEANINGS = {
    "concentration": "Concentration says how closely angles gather around their mean. At 0, all are equally likely.",
    "persistence": "Persistence is the share of each step that carries on into the next, from 0 to 1.",
    "persistence_time": "Persistence time is how long the animal takes to forget its speed and heading.",
    "drift_scale": "Drift is an error that successive Argos fixes share. It fades over the drift time.",
    "scatter": "Scatter is a further error of every Argos fix.",
    "carry_over": "Carry-over is the share of an error that an Argos fix of class B keeps from the fix before.",
}


def estimate_blocks(
    parameters: pd.DataFrame,
    labels: list[str],
    names: Sequence[str] | None,
    streams: list[str],
    unit_of: Callable[[Any], str],
) -> list[Block]:
    """The parameters of the states side by side, and then coefficients, shared parameters and each animal's own."""
    moves = parameters[(parameters["to_state"] > 0) & (parameters["term"] == "")]
    move = "Chance of next being in" if (moves["state"] == moves["to_state"]).any() else "Rate of switching to"

    def heading(row: Any) -> str:
        if row.to_state:
            to = f"“{names[row.to_state - 1]}”" if names else f"state {row.to_state}"
            name = f"{'Moving to' if row.term else move} {to}"
        else:
            own = row.parameter.removesuffix(f": {row.term}")
            kind, _, subject = own.partition("_")
            name = _WORDS.get(own) or (
                f"{_OF[kind]} of {subject}" if subject and kind in _OF else own.replace("_", " ")
            )
            name = f"{name_of(row.component)}: {name}" if row.component in streams else name[:1].upper() + name[1:]
        return f"{name}, {row.term}" if row.term else name + f" ({unit_of(row)})" * bool(unit_of(row))

    # Rates have no row for staying, so their destinations would not otherwise come in order.
    order = pd.Series(np.arange(len(parameters)), parameters.index)
    order[moves.index] = order[moves.sort_values("to_state", kind="stable").index].to_numpy()
    parameters = parameters.iloc[order]
    rows = list(parameters.itertuples())
    cells = parameters.assign(heading=list(map(heading, rows)), cell=list(map(with_interval, rows)))
    is_own = cells["id"].notna() if "id" in cells else pd.Series(False, cells.index)
    is_coefficient, has_state = cells["term"] != "", cells["state"].notna()
    # The budget gives dwell times in real time, beside the bouts.
    is_main = ~is_own & ~is_coefficient & (cells["parameter"] != "dwell_time") & cells["estimate"].notna()
    parts = {
        "Parameters of the states": (is_main & has_state, "The CSV has every parameter."),
        "Parameters that the states share": (is_main & ~has_state, ""),
        "Coefficients of covariates": (
            ~is_own & is_coefficient,
            "They are on the link scale, such as log or log-odds.",
        ),
        "Parameters of each animal": (is_own, ""),
    }
    blocks: list[Block] = []
    for title, (chosen, caption) in parts.items():
        if chosen.any():
            numbers, shown = parameters[chosen] if blocks else parameters, _by_state(cells[chosen], labels)
            caption = f"In brackets are 95% intervals. {caption}"
            blocks.append(table(shown, title, caption, numbers=numbers, folded=bool(blocks) and len(shown) > 8))
    return [*blocks, bullets([meaning for name, meaning in _MEANINGS.items() if name in set(parameters["parameter"])])]


def _by_state(cells: pd.DataFrame, labels: list[str]) -> pd.DataFrame:
    keys = {"Parameter": cells["heading"]}
    if "id" in cells and cells["id"].notna().all():
        keys = {"Animal": cells["id"].map(shorten)} | keys
    rows: dict[tuple[str, ...], dict[int, str]] = {}
    for *key, state, cell in zip(*keys.values(), cells["state"].fillna(0), cells["cell"], strict=True):
        rows.setdefault(tuple(key), {})[state] = cell
    states = sorted({state for row in rows.values() for state in row})
    header = [
        *keys,
        *(labels[state - 1] if state else "Estimate" if len(states) == 1 else "All states" for state in states),
    ]
    return pd.DataFrame(
        [[*key, *(row.get(state, "") for state in states)] for key, row in rows.items()], columns=header
    )
