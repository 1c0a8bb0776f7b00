"""The parameters as users see them, each a labelled function of theta."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.families import ANGLE, IDENTITY, LOGIT, Link
from movestate.families.links import wrap
from movestate.formula import Design
from movestate.hmm.core.chain import MarkovChain
from movestate.hmm.core.process import logits_of
from movestate.hmm.core.structure import Structure
from movestate.hmm.results.grouping import Grouping
from movestate.hmm.results.occupancy import occupancy_at
from movestate.inference.estimates import Entries, Entry, Label
from movestate.kernels.transitions import stationary_distributions

_OF_THE_CHAIN = {("chain", name) for name in ("stationary", "occupancy", "dwell_time", "initial")}
_ALWAYS = 1 - 1e-4

Coefficients = Iterator[tuple[Label, Design, Floats]]
"""Of each parameter that has a formula: its label, its design, and the coefficients [B, columns] of that."""


class Predictions:
    """Every state's parameters, transitions and occupancy at each row of some covariates."""

    def __init__(self, structure: Structure, covariates: pd.DataFrame, *, periodic: bool) -> None:
        self.structure, self.emissions = structure, structure.emissions + structure.chain.parts
        self.bases = [emission.predictors.basis(covariates) for emission in self.emissions]
        self.moves = structure.chain.moves_at(covariates)
        self.occupancy = occupancy_at(structure, covariates, periodic=periodic)
        # One typical value of a covariate, such as noon, need not show a behaviour's usual mixture.
        self.mixture = None if periodic else structure.inner_shares
        self.occupancy_name = "occupancy" if periodic else "stationary"

    def __call__(self, theta: Floats) -> list[Entry]:
        chain, entries = self.structure.chain, []
        for emission, parameters in zip(self.emissions, self.parameters(theta, self.bases), strict=True):
            for name, (link, values) in emission.family.report(*parameters).items():
                entries += _by_state(emission.stream, emission.mass or name, link, link.forward(values))
        if self.structure.n_behaviours == 1:
            return entries
        moves, shares = self.moves(theta), self.occupancy(theta) if chain.irreducible else None
        if self.structure.is_grouped:
            grouping = self.grouping(theta)
            moves, shares = grouping.moves(moves), grouping.shares(grouping.occupancy)
        own, n_states = chain.entries(moves), self.structure.n_behaviours
        occupancy = [] if shares is None else _by_state("chain", self.occupancy_name, LOGIT, logits_of(shares).mT)
        return entries + own[:-n_states] + occupancy + own[-n_states:]

    def parameters(self, theta: Floats, bases: list[Floats], shares: Floats | None = None) -> list[list[Floats]]:
        """Of each emission, [B, behaviours, R]."""
        each = [emission.parameters(theta, basis) for emission, basis in zip(self.emissions, bases, strict=True)]
        if not self.structure.is_grouped:
            return each
        if shares is None:
            shares = self.occupancy(theta) if self.mixture is None else np.tile(self.mixture, (len(theta), 1, 1))
        return Grouping(self.structure.chain.behaviour_of_state, shares).parameters(self.emissions, each)

    def grouping(self, theta: Floats) -> Grouping:
        return Grouping(self.structure.chain.behaviour_of_state, self.occupancy(theta))


def parameter_entries(structure: Structure) -> Entries:
    """Natural parameters at typical covariates, then the start, then coefficients in the user's units."""
    return partial(_parameter_entries, Predictions(structure, structure.typical_row, periodic=False))


def _parameter_entries(typical: Predictions, theta: Floats) -> list[Entry]:
    entries, chain = typical(theta), typical.structure.chain
    if not chain.stationary and typical.structure.n_behaviours > 1:
        initial = chain.shared_initial(theta) @ np.eye(typical.structure.n_behaviours)[chain.behaviour_of_state]
        entries += _by_state("chain", "initial", LOGIT, logits_of(initial)[..., None])
    for label, design, coefficients in _coefficients(typical, theta):
        for column, term in enumerate(design.names[: design.n_free]):
            entries.append(Entry(label._replace(term=term), IDENTITY, coefficients[:, column, None]))
    return entries


def random_effect_entries(typical: Predictions, theta: Floats) -> list[Entry]:
    """Each group's departure from the population, on the link scale."""
    return [
        Entry(label._replace(term=penalty.label), IDENTITY, coefficients[:, column, None])
        for label, design, coefficients in _coefficients(typical, theta)
        for penalty in design.penalties
        for column in (penalty.columns if penalty.levels else ())
    ]


def natural_values(entries: list[Entry], structure: Structure) -> dict[str, Any]:
    """The first theta's entries at the first row, in the nested form that `init` takes."""
    values: dict[str, Any] = {}
    n_states = structure.n_behaviours
    moves = np.zeros((n_states, n_states))
    for label, link, linked in entries:
        value, state = link.inverse(linked[0, 0]), (label.state or 0) - 1
        if label.term:
            values.setdefault("coefficients", {})[label.component, label.parameter, label.state] = value
        elif label.to_state:
            moves[state, label.to_state - 1] = value
        else:
            owner = values if label[:2] in _OF_THE_CHAIN else values.setdefault(label.component, {})
            owner.setdefault(label.name, np.empty(n_states))[state] = value
    for stream, name, state, value in resting_values(entries, structure):
        values[stream][name][state - 1] = value
    return values | (structure.chain.square_values(moves) if n_states > 1 else {"transition_matrix": np.ones((1, 1))})


def resting_values(entries: list[Entry], structure: Structure) -> Iterator[tuple[str, str, int, float]]:
    """A state that never leaves one value has that mean and no spread. Its other parameters describe nothing."""
    for label, link, linked in entries:
        family = structure.learnt.families.get(label.component)
        points = {} if family is None or label.term else family.point_masses
        if label.name in points and link.inverse(linked[0, 0]) > _ALWAYS and label.state:
            for name in structure.learnt.families[label.component].links:
                yield label.component, name, label.state, {"mean": points[label.name], "sd": 0.0}.get(name, np.nan)


def _by_state(component: str, parameter: str, link: Link, linked: Floats) -> list[Entry]:
    return [Entry(Label(component, parameter, state + 1), link, linked[:, state]) for state in range(linked.shape[1])]


def _coefficients(typical: Predictions, theta: Floats) -> Coefficients:
    """In the user's units."""
    find = _grouped_coefficients if typical.structure.is_grouped else _own_coefficients
    for label, design, coefficients in find(typical, theta):
        converted = design.in_user_units(coefficients)
        converted[:, 0] += typical.structure.chain.intercept_shift * bool(label.to_state)
        yield label, design, converted


def _own_coefficients(typical: Predictions, theta: Floats) -> Coefficients:
    for predictors, label_of in typical.structure.blocks:
        coefficients = predictors.coefficients(theta)
        for g, k in np.argwhere(predictors.free.any(axis=-1)).tolist():
            if (design := predictors.designs[g][k]).formula.terms:
                yield label_of(g, k), design, coefficients[:, g, k, predictors.columns[g][k]]


def _grouped_coefficients(typical: Predictions, theta: Floats) -> Coefficients:
    """A behaviour's parameter is not quite linear. Its slopes are taken over a standard deviation on each side."""
    structure, chain = typical.structure, typical.structure.chain
    assert isinstance(chain, MarkovChain)
    of_moves = chain.transitions.probes(0, structure.typical_basis(chain.transitions))
    occupancy = stationary_distributions(chain.matrices(theta, of_moves), np.arange(of_moves.shape[1]))
    for place, emission in enumerate(typical.emissions):
        for k, (design, link) in enumerate(zip(emission.predictors.designs[0], emission.links, strict=True)):
            # A covariate of the moves also changes the mixture, which can be followed only along the same design.
            shifts = not set(design.formula.columns).isdisjoint(chain.covariates)
            if design.formula.terms and (not shifts or design is chain.transitions.designs[0][0]):
                probes = emission.predictors.probes(k, typical.bases[place])
                bases = [np.repeat(basis, probes.shape[1], axis=1) for basis in typical.bases]
                bases[place] = probes
                linked = link.forward(typical.parameters(theta, bases, occupancy if shifts else None)[place][k])
                if design.formula.steers:
                    linked = np.tan(linked)
                elif link == ANGLE:
                    linked = linked[..., :1] + wrap(linked - linked[..., :1])
                for state in range(structure.n_behaviours):
                    yield Label(emission.stream, emission.names[k], state + 1), design, _slopes(linked[:, state])
    if chain.transitions.covariates and structure.n_behaviours > 1:
        linked = chain.move_predictors(
            Grouping(chain.behaviour_of_state, occupancy).moves(chain.moves_on(of_moves, theta))
        )
        for i, j in np.argwhere(~np.eye(structure.n_behaviours, dtype=bool)).tolist():
            yield Label("transition", "", i + 1, j + 1), chain.transitions.designs[0][0], _slopes(linked[..., i, j])


def _slopes(linked: Floats) -> Floats:
    above, below = np.split(linked[:, 1:], 2, axis=1)
    return np.asarray(np.c_[linked[:, 0], (above - below) / 2])
