"""The parameters as users see them, each a labelled function of theta."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from movestate.arrays import Floats
from movestate.families import ANGLE, IDENTITY, LOCATION, LOGIT, Link
from movestate.families.links import wrap
from movestate.formula import Design
from movestate.hmm.intervals import BOUNDARY, NOTES, Intervals, Quantities
from movestate.hmm.occupancy import Occupancy
from movestate.hmm.structure import Structure

LABELS = ["component", "parameter", "state"]


def _log_beyond_one(value: Any) -> Any:
    return np.log(value - 1)


def _one_plus_exp(linked: Any) -> Any:
    return 1 + np.exp(linked)


# The mean stay is one row plus the odds of staying.
_DWELL = Link("dwell", _log_beyond_one, _one_plus_exp, np.exp)


class Entry(NamedTuple):
    component: str
    parameter: str
    state: int
    link: Link
    linked: Floats
    """[B, R]: the value on the link scale, at each of R rows of covariates."""


Entries = Callable[[Floats], list[Entry]]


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
            entries.append(Entry("transition", f"{i + 1} -> {j + 1}", i + 1, LOGIT, logits[:, :, i, j]))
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
    for component, name, state, design, coefficients in _coefficients(predictions.structure, theta):
        n_free = design.penalties[0].columns.start if design.penalties else len(design.names)
        for column, term in enumerate(design.names[:n_free]):
            entries.append(Entry(component, f"{name}: {term}", state, IDENTITY, coefficients[:, column, None]))
    return entries


def random_effect_entries(structure: Structure, theta: Floats) -> list[Entry]:
    """Each group's departure from the population, on the link scale."""
    return [
        Entry(component, f"{name}: {design.names[column]}", state, IDENTITY, coefficients[:, column, None])
        for component, name, state, design, coefficients in _coefficients(structure, theta)
        for penalty in design.penalties
        for column in (penalty.columns if penalty.levels else ())
    ]


def natural_values(entries: list[Entry], n_states: int) -> dict[str, Any]:
    """The first theta's entries at the first row, in the nested form that `init` takes."""
    values: dict[str, Any] = {}
    for component, parameter, state, link, linked in entries:
        value = link.inverse(linked[0, 0])
        if ": " in parameter:
            values.setdefault("coefficients", {})[component, parameter, state] = value
        elif component == "transition":
            values.setdefault("transition_matrix", []).append(value)
        else:
            owner = values if component == "chain" else values.setdefault(component, {})
            owner.setdefault(parameter, np.empty(n_states))[state - 1] = value
    values["transition_matrix"] = np.reshape(values.get("transition_matrix", 1.0), (n_states, n_states))
    return values


def interval_table(entries: Entries, theta: Floats, estimate: Callable[[Quantities], Intervals]) -> pd.DataFrame:
    """One row for each entry at each row of covariates, entry by entry."""
    with np.errstate(all="ignore"):
        listed = entries(theta[None])
    n_rows = listed[0].linked.shape[1]
    kinds = np.repeat([entry.link.name for entry in listed], n_rows)
    has_unit = np.isin(kinds, [IDENTITY.name, LOCATION.name])
    link = _combined([entry.link for entry in listed], n_rows)
    found = estimate(Quantities(partial(_flattened, entries), link, max(1, 2000 // n_rows), has_unit))
    numbers = {name: getattr(found, name).copy() for name in ("estimate", "se", "lower", "upper")}
    # Coefficients that run off together have no limit that holds for one alone.
    adrift = has_unit & (found.kind == BOUNDARY)
    numbers["se"][adrift], numbers["lower"][adrift], numbers["upper"][adrift] = np.inf, -np.inf, np.inf
    # A direction is shown in (-π, π], and its limits keep their distance from it.
    angles = kinds == ANGLE.name
    for name in ("lower", "upper", "estimate"):
        offset = np.clip(numbers[name][angles] - found.estimate[angles], -np.pi, np.pi)
        numbers[name][angles] = wrap(found.estimate[angles]) + offset
    labels = {name: np.repeat([entry[k] for entry in listed], n_rows) for k, name in enumerate(LABELS)}
    return pd.DataFrame(labels | numbers | {"note": NOTES[found.kind]})


def logits_of(probabilities: Floats) -> Floats:
    """Along the last axis. The rest is summed rather than taken from 1, so that it holds near 1 too."""
    rest = probabilities @ (1 - np.eye(probabilities.shape[-1]))
    return np.asarray(np.log(probabilities) - np.log(rest))


def _by_state(component: str, parameter: str, link: Link, linked: Floats) -> list[Entry]:
    return [Entry(component, parameter, state + 1, link, linked[:, state]) for state in range(linked.shape[1])]


def _coefficients(structure: Structure, theta: Floats) -> Iterator[tuple[str, str, int, Design, Floats]]:
    """Of each parameter that has a formula: its component, name, state, design and coefficients [B, columns]."""
    blocks = [(emission.stream, emission.predictors, emission.names) for emission in structure.emissions]
    for component, predictors, names in [*blocks, ("transition", structure.chain.transitions, None)]:
        coefficients = predictors.coefficients(theta)
        for g, k in np.argwhere(predictors.free[..., 0]).tolist():
            if (design := predictors.designs[k]).formula.terms:
                own = coefficients[:, g, k, predictors.columns[k]] @ design.to_user_units.T
                yield component, names[k] if names else structure.move_name(g, k), g + 1, design, own


def _flattened(entries: Entries, theta: Floats) -> Floats:
    return np.concatenate([entry.linked for entry in entries(theta)], axis=1)


def _combined(links: list[Link], n_rows: int) -> Link:
    """One link for a vector whose runs of `n_rows` each have their own."""
    distinct = list(dict.fromkeys(links))
    chosen = np.repeat([distinct.index(link) for link in links], n_rows)
    parts = (partial(_piecewise, chosen, [link[k] for link in distinct]) for k in (1, 2, 3))
    return Link("combined", *parts)


def _piecewise(chosen: Any, functions: list[Any], values: Floats) -> Floats:
    return np.piecewise(values, [chosen == k for k in range(len(functions))], functions)
