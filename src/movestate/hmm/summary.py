"""A fit in words, for a terminal, a notebook or a report."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import pandas as pd

from movestate.families import Categorical, MultivariateNormal
from movestate.formula import Formula
from movestate.hmm.data.covariates import covariate_notes
from movestate.hmm.methods import make_up
from movestate.hmm.results.occupancy import occupancy_at
from movestate.hmm.results.wild import wild_findings
from movestate.hmm.solution import Solution
from movestate.hmm.spec.model import Specification, stream_name
from movestate.results.descriptions import describe_states
from movestate.results.display import irregular_parameters
from movestate.results.findings import Finding, search_line, typical_covariates

_TURNS = 2000


def remarks(solution: Solution, parameters: pd.DataFrame) -> Iterator[Finding]:
    structure, table, twins = solution.structure, solution.table, solution.twins
    yield from wild_findings(structure)
    if structure.is_grouped:
        yield Finding(
            "grouped",
            f"{make_up(structure)} A behaviour's parameters describe its mixture as a whole.",
        )
    for emission in structure.emissions:
        if emission.mass:
            values = f"Values of exactly {emission.point:g} in {emission.stream}"
            yield Finding("point_mass", f"{values} have a point mass in each state, {emission.mass}.")
    if typical := {name: value for name, value in structure.learnt.typical.items() if value is not None}:
        yield typical_covariates(typical)
    if table is not None and solution.fitted is not None:
        yield from (Finding("covariate_gaps", note) for note in covariate_notes(table.frame, solution.fitted.series))
    if twins and twins.inseparable(0.95):
        yield Finding(
            "inseparable",
            f"States {twins.first + 1} and {twins.second + 1} cannot be told apart: merging them costs only "
            f"{max(twins.gain, 0):.1f} in log-likelihood. The intervals of their probabilities and shares of time "
            "therefore allow any division between them, and those of their parameters hold only if both are real.",
        )
    yield from irregular_parameters(parameters)


def specification(model: Specification) -> str:
    parts = [f"{stream_name(stream)} {family!r}" for stream, family in model.streams.items()]
    by_move = isinstance(model.transitions, Mapping) or Formula(model.formula_of(1, 2)).terms
    parts += [f"transitions {model.transitions}"] * bool(by_move) + [f"dwell {model.dwell!r}"] * bool(model.dwell)
    return ", ".join(parts + ["in continuous time"] * (model.time == "continuous"))


@np.errstate(all="ignore")
def descriptions(solution: Solution) -> tuple[str, ...]:
    structure, theta = solution.structure, solution.theta[None]
    occupancy = occupancy_at(structure, structure.typical_row, periodic=False)
    weights = occupancy(theta)[0, 0] if structure.is_grouped else np.ones(structure.n_states)
    weights = weights if structure.inner_shares is None else structure.inner_shares
    total = partial(np.bincount, structure.chain.behaviour_of_state)
    means, straightness = {}, None
    for emission in structure.emissions:
        family = emission.family
        if family.circular and emission.stream == "angle":
            parameters = (np.tile(p, (_TURNS, 1)) for p in structure.typical_parameters(emission, theta))
            cosines = np.cos(family.sample(np.random.default_rng(0), *parameters)).mean(axis=0)
            straightness = total(weights * cosines) / total(weights)
        elif not (emission.mass or family.circular or isinstance(family, Categorical | MultivariateNormal)):
            means[emission.stream] = total(weights * structure.state_means(theta, emission.stream)[0]) / total(weights)
    return describe_states(speed=means.pop("step", None), straightness=straightness, means=means)


def heading(solution: Solution, aic: float, bic: float) -> list[str]:
    outcome, model = solution.outcome, solution.structure.model
    return [
        f"{solution.structure.n_behaviours}-state HMM of {outcome.n_observations:,} rows: {specification(model)}",
        f"Log-likelihood {outcome.log_likelihood:.2f}, {outcome.n_parameters:.4g} parameters, "
        f"AIC {aic:.2f}, BIC {bic:.2f}",
        search_line(outcome.optima, outcome.converged),
    ]
