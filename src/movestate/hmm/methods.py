"""A fit in sentences for the methods of a paper."""

import re
from collections.abc import Iterator, Mapping

import numpy as np

from movestate.common.wording import counted
from movestate.families import Family
from movestate.formula import Formula
from movestate.hmm.core.structure import Structure
from movestate.hmm.results.wild import wild_findings
from movestate.hmm.solution import Solution
from movestate.hmm.spec.model import Specification
from movestate.results.findings import starts_at_best


def methods(solution: Solution) -> str:
    structure, outcome, model = solution.structure, solution.outcome, solution.structure.model
    kind = (
        "hidden semi-Markov model"
        if model.dwell
        else "continuous-time " * (model.time == "continuous") + "hidden Markov model"
    )
    streams = ", and ".join(_described(stream, family) for stream, family in structure.learnt.families.items())
    parts = [
        f"We fitted a {model.n_states}-state {kind} to {outcome.n_observations:,} rows with data, describing {streams}."
    ]
    parts += [make_up(structure)] * structure.is_grouped
    parts += _on_process(model) if model.n_states > 1 else []
    parts += [finding.sentence for finding in wild_findings(structure)]
    starts = outcome.optima["starts"]
    parts.append(
        f"The {'penalised ' * bool(structure.penalised)}likelihood was maximised from "
        f"{counted(starts.sum(), 'start')}, of which {starts_at_best(outcome.optima)} reached the "
        f"reported optimum (log-likelihood {outcome.log_likelihood:.2f}, {outcome.n_parameters:.4g} parameters)."
    )
    if kinds := {
        "random-effect variances" if t.penalty.levels else "smoothing parameters" for t in structure.penalised
    }:
        parts.append(f"The {' and '.join(sorted(kinds))} were estimated by quasi-REML (Koslik 2024).")
    parts.append(
        "States were decoded by the Viterbi algorithm. Intervals are delta-method intervals on the link scale; "
        "those of time budgets come from state paths drawn under parameters drawn from their sampling distribution."
    )
    return " ".join(parts)


def _on_process(model: Specification) -> Iterator[str]:
    if model.dwell:
        yield f"We described {_described('the rows of a stay after its first', model.dwell)}."
    form = (
        "Switching rates were log-linear" if model.time == "continuous" else "Transitions followed a multinomial logit"
    )
    if isinstance(model.transitions, Mapping):
        yield f"{form} with " + ", ".join(f"“{text}” for {i} → {j}" for (i, j), text in model.transitions.items()) + "."
    elif model.fixed_rows:
        yield f"Rows of the transition matrix were fixed as {model.transitions}."
    elif Formula(model.formula_of(1, 2)).terms:
        yield f"{form} with the formula “{model.transitions}”."
    start = {"stationary": "the stationary distribution", "free": "one estimated distribution"}
    yield f"Each segment started from {start.get(str(model.initial), f'the probabilities {model.initial}')}."
    if model.forbidden:
        yield f"The moves {', '.join(f'{i} → {j}' for i, j in model.forbidden)} were forbidden."
    if model.known_states:
        yield f"States were taken as known where “{model.known_states}” gave them."


def _described(what: str, family: Family) -> str:
    name = re.sub("(?<=[a-z])(?=[A-Z])", " ", type(family).__name__).replace("Von ", "von ")
    details = [f"{parameter} = {setting}" for parameter, setting in family.settings.items()]
    details += [f"a point mass at {point:g}" for point in family.point_masses.values()]
    return f"{what} by the {name} distribution" + f" ({', '.join(details)})" * bool(details)


def make_up(structure: Structure) -> str:
    sizes = ", ".join(map(str, np.bincount(structure.chain.behaviour_of_state)))
    behaviours = counted(structure.n_behaviours, "behaviour")
    return f"The {structure.n_states} inner states were grouped into {behaviours}, made of {sizes} of them."
