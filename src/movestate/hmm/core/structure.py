"""A model together with all that it learnt from the data before fitting, which fixes the meaning of theta."""

from functools import cached_property
from itertools import islice, permutations
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.common.errors import ModelError
from movestate.families import ANGLE, Bernoulli, Categorical, Family
from movestate.families.links import wrap
from movestate.formula import Design
from movestate.formula.design import Penalty
from movestate.hmm.core.chain import MarkovChain
from movestate.hmm.core.emissions import Emission
from movestate.hmm.core.predictors import Predictors
from movestate.hmm.core.process import fixed_logits
from movestate.hmm.data.adapting import adapted_families
from movestate.hmm.data.covariates import Clock, clocks_in, typical_values
from movestate.hmm.data.series import Series
from movestate.hmm.data.table import Table
from movestate.hmm.spec.model import Specification
from movestate.inference.estimates import Label

MAX_COEFFICIENTS = 3000


class Learnt(NamedTuple):
    """What the data decided, whatever the number of states."""

    families: dict[str, Family]
    """By stream, each with its point masses, levels and centre."""
    designs: dict[str, Design]
    """By the text of the formula."""
    typical: dict[str, Any]
    """The covariate values at which parameters are reported."""
    clocks: dict[str, Clock]
    pinned: list[int]
    """States, from 0, that are known on some row."""


class PenalisedTerm(NamedTuple):
    """A smooth or random effect on one parameter of one state."""

    label: Label
    penalty: Penalty
    places: Integers
    unit: float


class Structure:
    """Theta holds the coefficients of each emission in turn, then those of the chain."""

    def __init__(self, model: Specification, learnt: Learnt) -> None:
        self.model, self.learnt, self.n_states = model, learnt, int(model.n_states)
        self.emissions: list[Emission] = []
        start = 0
        for stream, family in learnt.families.items():
            for mass in [None, *family.learnt["masses"]]:
                self.emissions.append(Emission(stream, family, mass, self.n_states, self._design, start))
                start = self.emissions[-1].predictors.span.stop
        self.chain = MarkovChain(model, fixed_logits(model), self._design, start)
        self.size: int = self.chain.stop
        if self.size > MAX_COEFFICIENTS:
            raise ModelError(f"The model has {self.size:,} coefficients; the limit is {MAX_COEFFICIENTS:,}.")

    @classmethod
    def learn(cls, model: Specification, table: Table) -> tuple[Self, Series]:
        families = adapted_families(model, table)
        if model.known_states is not None:
            table.columns_of(model.known_states)
        series = Series.of(table, model, families)
        designs = {f.text: Design.learn(f, series.covariates) for f in model.formulas() if f.terms}
        pinned = [] if series.known is None else np.unique(series.known[series.known >= 0]).tolist()
        clocks = clocks_in(series, designs.values())
        typical = typical_values(series.covariates, designs.values())
        return cls(model, Learnt(families, designs, typical, clocks, pinned)), series

    def resized(self, n_states: int) -> "Structure":
        return Structure(self.model.resized(n_states), self.learnt)

    @cached_property
    def penalised(self) -> list[PenalisedTerm]:
        terms = [
            PenalisedTerm(
                Label(emission.stream, emission.names[k], g + 1), penalty, places, emission.predictors.units[k]
            )
            for emission in self.emissions
            for g, k, penalty, places in emission.predictors.penalties()
        ]
        return terms + [
            PenalisedTerm(self.chain.label(g, k), penalty, places, 1.0)
            for g, k, penalty, places in self.chain.transitions.penalties()
        ]

    @cached_property
    def odds(self) -> list[Integers]:
        """Places in theta of each set of intercepts that are log-odds against one shared alternative."""
        blocks = [e.predictors for e in self.emissions if isinstance(e.family, Bernoulli | Categorical)]
        return [row for block in blocks for row in block.intercept_sets()] + self.chain.odds()

    def typical_basis(self, predictors: Predictors) -> Floats:
        """The basis [C, 1] at typical covariates, for an average member of any random group."""
        return predictors.basis(self.typical_row) if predictors.covariates else np.ones((1, 1))

    def typical_parameters(self, emission: Emission, theta: Floats) -> list[Floats]:
        """Each parameter [B, N] at typical covariates."""
        return [p[..., 0] for p in emission.parameters(theta, self.typical_basis(emission.predictors))]

    def state_means(self, theta: Floats) -> Floats:
        """The mean of the first stream in each state, [B, N]."""
        first = self.emissions[0]
        means = first.family.mean(*self.typical_parameters(first, theta))
        for emission in self.emissions[::-1]:
            if emission.stream == first.stream and emission.mass:
                (chance,) = self.typical_parameters(emission, theta)
                means = (1 - chance) * means + chance * emission.point
        return np.asarray(means)

    def state_order(self, theta: Floats) -> Integers:
        """The states of theta [P] in increasing mean of the first stream, as far as the user's pins allow."""
        by_mean = np.argsort(self.state_means(theta[None])[0], kind="stable")
        movable = [state for state in by_mean if state not in self.learnt.pinned]
        order = np.arange(self.n_states)
        for arrangement in islice(permutations(movable), 5040):
            order[sorted(movable)] = arrangement
            if self.can_relabel(order):
                return order
        return np.arange(self.n_states)

    def canonical(self, theta: Floats) -> Floats:
        """The same model with its states in order and its mean directions in (-π, π]."""
        theta = self.relabel(theta, self.state_order(theta))
        for emission in self.emissions:
            places = emission.predictors.index[:, [link == ANGLE for link in emission.links], 0]
            theta[places[places >= 0]] = wrap(theta[places[places >= 0]])
        return theta

    def can_relabel(self, order: Integers) -> bool:
        """Whether the model stays the same when state `order[i]` becomes state i."""
        pinned = self.learnt.pinned
        marks = [e.predictors.fixed for e in self.emissions] + [e.predictors.free for e in self.emissions]
        same_states = np.array_equal(order[pinned], pinned) and all(np.array_equal(m[order], m) for m in marks)
        return same_states and self.chain.can_relabel(order)

    def relabel(self, theta: Floats, order: Integers) -> Floats:
        old, new = theta[None], np.zeros((1, self.size))
        for emission in self.emissions:
            emission.predictors.store(emission.predictors.coefficients(old)[:, order], new)
        self.chain.relabel(old, new, order)
        return np.asarray(new[0])

    @cached_property
    def typical_row(self) -> pd.DataFrame:
        return pd.DataFrame([self.learnt.typical])

    def _design(self, text: str) -> Design:
        return self.learnt.designs.get(text, _INTERCEPT_ONLY)


_INTERCEPT_ONLY = Design.learn("~ 1", pd.DataFrame())
