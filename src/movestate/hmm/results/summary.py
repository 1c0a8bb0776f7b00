"""A fit in words, for a terminal, a notebook or a report."""

from collections.abc import Callable
from html import escape
from textwrap import fill
from typing import TYPE_CHECKING, Any

import pandas as pd

from movestate.hmm.spec.model import stream_name

if TYPE_CHECKING:
    from movestate.hmm.fit import Fit


def doubts(fit: "Fit") -> list[str]:
    starts = fit.optima["starts"].to_numpy()
    reached = starts[fit.optima["status"].to_numpy() == "best"].sum()
    found = []
    if not fit.converged:
        found.append(f"The {fit.n_states}-state fit did not converge: its estimates and intervals are unreliable.")
    statuses, values = fit.optima["status"].to_numpy(), fit.optima["log_likelihood"].to_numpy(dtype=float)
    if (values[statuses == "did not converge"] > values[statuses == "best"] + 0.1).any():
        found.append(f"A start that did not converge rose above the best {fit.n_states}-state optimum: see `optima`.")
    if reached == 1 < starts.sum():
        found.append(
            f"The best {fit.n_states}-state optimum was reached by only 1 of {starts.sum()} starts, so a better "
            "one may exist. That is usual when a model has more states than the data support."
        )
    return found


def remarks(fit: "Fit") -> list[str]:
    structure, found = fit.structure, []
    for emission in structure.emissions:
        if emission.mass:
            value = emission.mass.removesuffix("_mass")
            found.append(f"Exact {value}s of {emission.stream} have a point mass in each state, {emission.mass}.")
    if typical := {name: value for name, value in structure.learnt.typical.items() if value is not None}:
        held = ", ".join(f"{n} = {v:.4g}" if isinstance(v, float) else f"{n} = {v}" for n, v in typical.items())
        found.append(f"Parameters that depend on covariates are shown at {held}.")
    if fit.table is not None and fit.fitted is not None:
        for column in structure.model.covariates():
            if column in fit.table.frame and (n := (fit.table.frame[column].isna() & fit.fitted.series.observed).sum()):
                found.append(f"{column} is missing on {n:,} observed rows, which take the animal's last value.")
    if fit.twins and fit.twins.inseparable(0.95):
        found.append(
            f"States {fit.twins.first + 1} and {fit.twins.second + 1} cannot be told apart: merging them costs only "
            f"{max(fit.twins.gain, 0):.1f} in log-likelihood. The intervals of their probabilities and shares of time "
            "therefore allow any division between them, and those of their parameters hold only if both are real."
        )
    best = fit.optima["status"].to_list().index("best")
    if higher := fit.optima["status"].iloc[:best].str.match("collapsed|empty").sum():
        found.append(f"Rejected for a collapsed or empty state: {higher} higher optima, listed in `optima`.")
    table = fit.parameters()
    for note in ("on the boundary", "not identified"):
        if len(named := table[table["note"] == note]):
            found.append(f"{note.capitalize()}: {', '.join(_names(named))}.")
    return found


def specification(fit: "Fit") -> str:
    parts = [f"{stream_name(stream)} {family!r}" for stream, family in fit.model.streams.items()]
    return ", ".join(
        parts + [f"transitions {fit.model.transitions}"] * bool(fit.structure.chain.transitions.covariates)
    )


def heading(fit: "Fit") -> list[str]:
    starts = fit.optima["starts"]
    return [
        f"{fit.n_states}-state HMM of {fit.n_observations:,} rows: {specification(fit)}",
        f"Log-likelihood {fit.log_likelihood:.2f}, {fit.n_parameters:.4g} parameters, "
        f"AIC {fit.aic:.2f}, BIC {fit.bic:.2f}",
        f"{'Converged' if fit.converged else 'NOT converged'}; "
        f"{starts[fit.optima['status'] == 'best'].sum()} of {starts.sum()} starts reached this optimum",
    ]


def _cell(row: Any) -> str:
    return f"{row.estimate:.4g}" + ("" if row.note == "fixed" else f" ({row.lower:.3g}, {row.upper:.3g})")


def overview(fit: "Fit", cell: Callable[[Any], str] = _cell) -> pd.DataFrame:
    """Estimates with 95% intervals as text, one column for each state."""
    table = fit.parameters()
    cells = table.apply(cell, axis=1)
    names = table["component"].where(table["component"] != "chain", "") + " " + table["parameter"]
    names = names.str.replace(r"^transition \d+ ->", "transition to", regex=True).str.strip()
    wide = pd.DataFrame({"name": names, "state": "state " + table["state"].astype(str), "cell": cells})
    wide = wide.pivot(index="name", columns="state", values="cell").loc[names.unique(), wide["state"].unique()]
    return wide.fillna("").rename_axis(index=None, columns=None)


def as_text(fit: "Fit") -> str:
    notes = [fill(note, 110) for note in fit.notes()]
    return "\n".join(
        [*heading(fit), "", "Estimates (95% intervals)", overview(fit).to_string(), *(["", *notes] if notes else [])]
    )


def as_html(fit: "Fit") -> str:
    notes = "".join(f"<li>{escape(note)}</li>" for note in fit.notes())
    return f"<p>{'<br>'.join(map(escape, heading(fit)))}</p>{overview(fit).to_html()}<ul>{notes}</ul>"


def _names(table: pd.DataFrame) -> list[str]:
    return [
        f"{component} {parameter}"
        if component == "transition"
        else f"{component} {parameter} of state {state}".removeprefix("chain ")
        for component, parameter, state in table[["component", "parameter", "state"]].to_numpy()
    ]
