"""The parameters as users see them, each a labelled function of theta."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.families import IDENTITY, LOGIT, Link
from movestate.formula import Design
from movestate.hmm.core.structure import Structure
from movestate.hmm.results.occupancy import Occupancy
from movestate.inference.estimates import Entries, Entry, Label

OF_THE_CHAIN = {("chain", name) for name in ("stationary", "occupancy", "dwell_time", "initial")}


def _log_beyond_one(value: Any) -> Any:
    return np.log(value - 1)


def _one_plus_exp(linked: Any) -> Any:
    return 1 + np.exp(linked)


# The mean stay is one row plus the odds of staying.
_DWELL = Link("dwell", _log_beyond_one, _one_plus_exp, np.exp)


class Predictions:
    """Every state's parameters, transitions and occupancy at each row of some covariates."""

    def __init__(self, structure: Structure, covariates: pd.DataFrame, *, periodic: bool) -> None:
        self.structure = structure
        self.bases = [emission.predictors.basis(covariates) for emission in structure.emissions]
        self.basis = structure.chain.transitions.basis(covariates)
        self.occupancy = Occupancy(structure, covariates, periodic=periodic)
        self.occupancy_name = "occupancy" if periodic else "stationary"

    def __call__(self, theta: Floats) -> list[Entry]:
        entries = []
        for emission, basis in zip(self.structure.emissions, self.bases, strict=True):
            for name, (link, values) in emission.family.report(*emission.parameters(theta, basis)).items():
                entries += _by_state(emission.stream, emission.mass or name, link, link.forward(values))
        chain = self.structure.chain
        if chain.n_states == 1:
            return entries
        matrices = chain.matrices(theta, self.basis)
        logits = logits_of(matrices)
        for i, j in np.ndindex(chain.n_states, chain.n_states):
            entries.append(Entry(Label("transition", "", i + 1, j + 1), LOGIT, logits[:, :, i, j]))
        if chain.irreducible:
            entries += _by_state("chain", self.occupancy_name, LOGIT, logits_of(self.occupancy(theta)).swapaxes(1, 2))
        staying = np.einsum("brii->bir", logits)
        return entries + _by_state("chain", "dwell_time", _DWELL, staying)


def parameter_entries(structure: Structure) -> Entries:
    """Natural parameters at typical covariates, then the start, then coefficients in the user's units."""
    return partial(_parameter_entries, Predictions(structure, structure.typical_row, periodic=False))


def _parameter_entries(predictions: Predictions, theta: Floats) -> list[Entry]:
    entries, chain = predictions(theta), predictions.structure.chain
    if not chain.stationary and chain.n_states > 1:
        entries += _by_state("chain", "initial", LOGIT, logits_of(chain.shared_initial(theta))[..., None])
    for label, design, coefficients in _coefficients(predictions.structure, theta):
        n_free = design.penalties[0].columns.start if design.penalties else len(design.names)
        for column, term in enumerate(design.names[:n_free]):
            entries.append(Entry(label._replace(term=term), IDENTITY, coefficients[:, column, None]))
    return entries


def random_effect_entries(structure: Structure, theta: Floats) -> list[Entry]:
    """Each group's departure from the population, on the link scale."""
    return [
        Entry(label._replace(term=design.names[column]), IDENTITY, coefficients[:, column, None])
        for label, design, coefficients in _coefficients(structure, theta)
        for penalty in design.penalties
        for column in (penalty.columns if penalty.levels else ())
    ]


def natural_values(entries: list[Entry], n_states: int) -> dict[str, Any]:
    """The first theta's entries at the first row, in the nested form that `init` takes."""
    values: dict[str, Any] = {}
    for label, link, linked in entries:
        value = link.inverse(linked[0, 0])
        if label.term:
            values.setdefault("coefficients", {})[label.component, label.parameter, label.state] = value
        elif label.to_state:
            values.setdefault("transition_matrix", []).append(value)
        else:
            owner = values if label[:2] in OF_THE_CHAIN else values.setdefault(label.component, {})
            owner.setdefault(label.name, np.empty(n_states))[(label.state or 0) - 1] = value
    values["transition_matrix"] = np.reshape(values.get("transition_matrix", 1.0), (n_states, n_states))
    return values


def logits_of(probabilities: Floats) -> Floats:
    """Along the last axis. The rest is summed rather than taken from 1, so that it holds near 1 too."""
    rest = probabilities @ (1 - np.eye(probabilities.shape[-1]))
    return np.asarray(np.log(probabilities) - np.log(rest))


def _by_state(component: str, parameter: str, link: Link, linked: Floats) -> list[Entry]:
    return [Entry(Label(component, parameter, state + 1), link, linked[:, state]) for state in range(linked.shape[1])]


def _coefficients(structure: Structure, theta: Floats) -> Iterator[tuple[Label, Design, Floats]]:
    """Of each parameter that has a formula: its label, design and coefficients [B, columns]."""
    blocks = [(emission.stream, emission.predictors, emission.names) for emission in structure.emissions]
    for component, predictors, names in [*blocks, ("transition", structure.chain.transitions, None)]:
        coefficients = predictors.coefficients(theta)
        for g, k in np.argwhere(predictors.free[..., 0]).tolist():
            if (design := predictors.designs[k]).formula.terms:
                own = coefficients[:, g, k, predictors.columns[k]] @ design.to_user_units.T
                yield Label(component, names[k], g + 1) if names else structure.chain.label(g, k), design, own
