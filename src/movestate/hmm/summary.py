"""A fit in words, for a terminal, a notebook or a report."""

from collections.abc import Callable, Iterator
from html import escape
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from movestate.hmm.solution import Solution
from movestate.hmm.spec.model import Specification, stream_name
from movestate.results.findings import Finding


def remarks(solution: Solution, parameters: pd.DataFrame) -> Iterator[Finding]:
    structure, table, twins = solution.structure, solution.table, solution.twins
    for emission in structure.emissions:
        if emission.mass:
            values = f"Values of exactly {emission.point:g} in {emission.stream}"
            yield Finding("point_mass", f"{values} have a point mass in each state, {emission.mass}.")
    if typical := {name: value for name, value in structure.learnt.typical.items() if value is not None}:
        held = ", ".join(f"{n} = {v:.4g}" if isinstance(v, float) else f"{n} = {v}" for n, v in typical.items())
        yield Finding("typical_covariates", f"Parameters that depend on covariates are shown at {held}.")
    if table is not None and solution.fitted is not None:
        for column in structure.model.covariates():
            if column in table.frame and (n := (table.frame[column].isna() & solution.fitted.series.observed).sum()):
                sentence = f"{column} is missing on {n:,} observed rows, which take the animal's last value."
                yield Finding("filled_covariate", sentence)
    if twins and twins.inseparable(0.95):
        yield Finding(
            "inseparable",
            f"States {twins.first + 1} and {twins.second + 1} cannot be told apart: merging them costs only "
            f"{max(twins.gain, 0):.1f} in log-likelihood. The intervals of their probabilities and shares of time "
            "therefore allow any division between them, and those of their parameters hold only if both are real.",
        )
    for note, kind in (("on the boundary", "boundary"), ("not identified", "unidentified")):
        if len(named := parameters[parameters["note"] == note]):
            yield Finding(kind, f"{note.capitalize()}: {', '.join(map(_name, named.itertuples()))}.")


def specification(model: Specification) -> str:
    parts = [f"{stream_name(stream)} {family!r}" for stream, family in model.streams.items()]
    has_formula = isinstance(model.transitions, str) and model.formulas()[0].columns
    return ", ".join(parts + [f"transitions {model.transitions}"] * bool(has_formula))


def heading(solution: Solution, aic: float, bic: float) -> list[str]:
    outcome, model = solution.outcome, solution.structure.model
    starts = outcome.optima["starts"]
    return [
        f"{model.n_states}-state HMM of {outcome.n_observations:,} rows: {specification(model)}",
        f"Log-likelihood {outcome.log_likelihood:.2f}, {outcome.n_parameters:.4g} parameters, "
        f"AIC {aic:.2f}, BIC {bic:.2f}",
        f"{'Converged' if outcome.converged else 'NOT converged'}; "
        f"{starts[outcome.optima['kind'] == 'best'].sum()} of {starts.sum()} starts reached this optimum",
    ]


def _cell(row: Any) -> str:
    return f"{row.estimate:.4g}" + ("" if row.note == "fixed" else f" ({row.lower:.3g}, {row.upper:.3g})")


def overview(parameters: pd.DataFrame, cell: Callable[[Any], str] = _cell) -> pd.DataFrame:
    """Estimates with their intervals as text, one column for each state."""
    terms = np.where(parameters["term"] == "", "", ": " + parameters["term"])
    names = ("transition to " + parameters["to_state"].astype(str) + terms).where(
        parameters["to_state"] > 0, [_owned(row) for row in parameters.itertuples()]
    )
    states = parameters.get("state_name", "state " + parameters["state"].astype(str)).astype(str)
    wide = pd.DataFrame({"name": names, "state": states, "cell": parameters.apply(cell, axis=1)})
    wide = wide.pivot(index="name", columns="state", values="cell").loc[names.unique(), wide["state"].unique()]
    return wide.fillna("").rename_axis(index=None, columns=None)


def as_text(lines: list[str], parameters: pd.DataFrame, notes: list[str]) -> str:
    filled = ["", *(fill(note, 110) for note in notes)] if notes else []
    return "\n".join([*lines, "", "Estimates (95% intervals)", overview(parameters).to_string(), *filled])


def as_html(lines: list[str], parameters: pd.DataFrame, notes: list[str]) -> str:
    items = "".join(f"<li>{escape(note)}</li>" for note in notes)
    return f"<p>{'<br>'.join(map(escape, lines))}</p>{overview(parameters).to_html()}<ul>{items}</ul>"


def _owned(row: Any) -> str:
    return str(row.parameter) if row.component == "chain" else f"{row.component} {row.parameter}"


def _name(row: Any) -> str:
    return _owned(row) if row.to_state else f"{_owned(row)} of state {row.state}"
