"""A fit in words."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from movestate.common.wording import counted, listed
from movestate.results.findings import Finding, search_findings, search_line, typical_covariates
from movestate.walk.continuous.data.record import Record
from movestate.walk.continuous.results.parameters import distance_unit
from movestate.walk.continuous.solution import Solution


def doubts(solution: Solution) -> Iterator[Finding]:
    outcome, n_states = solution.outcome, solution.structure.n_states
    if outcome.fault:
        sentence = (
            f"The search found no sound {n_states}-state optimum: in this one {outcome.fault.reason}. "
            "Its positions may serve, but its states are not behaviours."
        )
        yield Finding("unsound", sentence, True, "Try fewer states.")
    yield from search_findings(outcome.optima, outcome.converged, n_states)


def remarks(solution: Solution, record: Record | None) -> Iterator[Finding]:
    structure = solution.structure
    if record is not None:
        yield from record.findings
        animals = pd.Series(record.moving).groupby(record.labels["id"], observed=True).any()
        if len(still := animals.index[~animals]):
            sentence = f"The position of {listed(still)} never changes, so those fixes have no part in the estimates."
            yield Finding("motionless", sentence)
    if (scale := structure.error_sizes(solution.theta).get("error_scale")) is not None:
        size = (
            f"{1000 * scale:.3g} m" if structure.geographic and scale < 1 else f"{scale:.3g} {distance_unit(structure)}"
        )
        diluted = record is not None and "dop" in record.fixes and bool(record.fixes["dop"].notna().any())
        sentence = f"Where no error is stated, it is estimated at {size} along each axis{' times the DOP' * diluted}."
        yield Finding("estimated_error", sentence)
    if structure.split(solution.theta - structure.walls[0]).speed[0] < 1:
        sentence = "State 1 does not move measurably: its speed is at its limit, and its persistence is moot."
        yield Finding("still_state", sentence)
    if structure.has_swerves:
        sentence = (
            "The animals turn or change speed too sharply for smooth movement, so each state also has sudden swerves."
        )
        yield Finding("swerves", sentence)
    if not structure.fresh_velocity:
        yield Finding("carried_velocity", "Velocity carries on through a switch, and then settles to the new state's.")
    if solution.rival:
        sentence = (
            "The fixes hardly tell whether velocity carries on through a switch or starts afresh, so drawn paths "
            f"are of both kinds: {solution.rival_share:.0%} are of the kind that fits less well."
        )
        yield Finding("rival_velocity", sentence)
    if structure.typical:
        yield typical_covariates(structure.typical)


def heading(solution: Solution, aic: float, bic: float) -> list[str]:
    outcome, structure = solution.outcome, solution.structure
    formula = f", transitions {structure.design.formula.text}" * bool(structure.typical)
    return [
        f"{structure.n_states}-state continuous walk of {counted(outcome.n_observations, 'step')}{formula}",
        f"Log-likelihood {outcome.log_likelihood:.2f}, {structure.size} parameters, AIC {aic:.2f}, BIC {bic:.2f}",
        search_line(outcome.optima, outcome.converged),
    ]


def methods(solution: Solution) -> str:
    structure = solution.structure
    names, n_states = structure.error_names, structure.n_states
    process = "We modelled each animal's velocity as an Ornstein-Uhlenbeck process (Johnson et al. 2008)"
    if n_states > 1:
        rates = f", with log rates of switching {structure.design.formula.text}" * bool(structure.typical)
        process += (
            f" whose speed and persistence time depended on one of {n_states} hidden states, which followed a Markov "
            f"chain in continuous time (Michelot and Blackwell 2019){rates}"
        )
        process += (
            "; velocity "
            + ("was drawn afresh at" if structure.fresh_velocity else "carried on through")
            + " each switch"
        )
        process += ", and was drawn afresh at sudden swerves within states" * structure.has_swerves
    heavy = {"tail", "argos_tail"} & set(names)
    errors = (
        f"Every fix was used at its own time, with {'a heavy-tailed mixture of normal' if heavy else 'normal'} errors"
    )
    if "error_scale" in names:
        errors += ", whose scale was estimated where none was stated"
    if "drift_scale" in names:
        errors += (
            "; Argos errors were an estimated multiple and power of the stated ones, plus an error that decayed "
            "over time" + ", and a share of the previous fix for class B" * ("carry_over" in names)
        )
    sentences = [process, errors]
    if structure.has_success:
        sentences.append("Fixes that were due and failed counted as evidence, with a chance of a fix for each state")
    exact = n_states == 1 and not heavy
    sentences += [
        f"Parameters, shared by all animals, maximised the likelihood of a {'' if exact else 'mixture '}Kalman filter, "
        f"from {counted(int(np.sum(solution.outcome.optima['starts'])), 'start')}",
        "Their intervals came from the likelihood's curvature, and those of positions and time budgets from paths "
        "drawn given the data, under parameters drawn from that normal approximation",
    ]
    if solution.rival:
        sentences.append(
            f"In proportion to its likelihood, {solution.rival_share:.0%} of the paths came from the same model with "
            f"velocity {'carried on' if structure.fresh_velocity else 'drawn afresh'} at each switch"
        )
    return ". ".join(sentences) + "."
