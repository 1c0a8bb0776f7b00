"""A model together with all that it learnt from the data before fitting, which fixes the meaning of theta."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice, permutations
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.common.errors import DataError, ModelError
from movestate.families import ANGLE, Bernoulli, Categorical, Family
from movestate.families.links import wrap
from movestate.formula import Design, typical_values
from movestate.formula.design import Penalty
from movestate.hmm.core.blocks import Blocks, arrow_of, learn_blocks
from movestate.hmm.core.chain import MarkovChain
from movestate.hmm.core.continuous_time import ContinuousChain
from movestate.hmm.core.emissions import Emission
from movestate.hmm.core.predictors import Predictors
from movestate.hmm.core.process import HiddenProcess, Scales
from movestate.hmm.core.semi_markov import SemiMarkovChain
from movestate.hmm.data.adapting import adapted_families
from movestate.hmm.data.covariates import Clock, clocks_in, learn_designs
from movestate.hmm.data.series import Series
from movestate.hmm.data.table import Table
from movestate.hmm.spec.model import Specification
from movestate.inference.estimates import Label

MAX_COEFFICIENTS = 3000
"""That can act on one series, or on the series that random effects join."""
_MAX_ENTRIES = 30_000_000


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
    scales: Scales = Scales()
    blocks: Blocks = {}  # noqa: RUF012


class PenalisedTerm(NamedTuple):
    """A smooth or random effect on one parameter of one state."""

    label: Label
    penalty: Penalty
    places: Integers
    unit: float


class Structure:
    """Theta holds the coefficients of each emission in turn, then those of the chain."""

    def __init__(self, model: Specification, learnt: Learnt, groups: Sequence[int] | None = None) -> None:
        """`groups` gives each state's behaviour, from 0. By default, each is one of its own."""
        self.model, self.learnt, self.n_states = model, learnt, int(model.n_states)
        self.emissions: list[Emission] = []
        start = 0
        for stream, family in learnt.families.items():
            for mass in [None, *family.learnt["masses"]]:
                self.emissions.append(Emission(stream, family, mass, self.n_states, self._design, start))
                start = self.emissions[-1].predictors.span.stop
        self.chain = _process_for(model)(model, learnt.scales, self._design, start)
        if groups is not None:
            self.chain.behaviour_of_state = np.array(groups, dtype=np.int64)
        self.n_behaviours = int(self.chain.behaviour_of_state.max()) + 1
        self.is_grouped = bool((self.chain.behaviour_of_state != np.arange(self.n_states)).any())
        self.inner_shares: Floats | None = None
        """Where covariates drive the moves between grouped states: each state's share of the fitted rows."""
        self.size: int = self.chain.stop
        self.arrow = arrow_of(self.size, self._effects_in_blocks())
        for predictors in (self.chain.initial, *(predictors for predictors, _ in self.blocks)):
            predictors.arrow = self.arrow
        if (width := self.arrow.width) > MAX_COEFFICIENTS:
            counted = f"{width:,} coefficients" + " that act together" * (width < self.size)
            raise ModelError(f"The model has {counted}; the limit is {MAX_COEFFICIENTS:,}.")
        if self.size * width > _MAX_ENTRIES:
            limit = f"with {width:,} that act together, the limit is {_MAX_ENTRIES // width:,}"
            raise ModelError(f"The model has {self.size:,} coefficients; {limit}.")

    @classmethod
    def learn(cls, model: Specification, table: Table) -> tuple[Self, Series]:
        families = adapted_families(model, table)
        if model.known_states is not None:
            table.columns_of(model.known_states)
        series = Series.of(table, model, families)
        designs = learn_designs(model, series)
        pinned = [] if series.known is None else np.unique(series.known[series.known >= 0]).tolist()
        clocks = clocks_in(series, designs.values())
        typical = typical_values(series.covariates, designs.values())
        scales = Scales(n_ages=2)
        if model.time == "continuous":
            scales = Scales(usual_gap(series), pd.api.types.is_datetime64_any_dtype(table.frame["time"]))
            clocks = {column: _for_usual_gap(clock, series, column) for column, clock in clocks.items()}
        has_effects = any(design.random for design in designs.values())
        blocks = learn_blocks(designs.values(), series.covariates, series.segment_of_row) if has_effects else {}
        return cls(model, Learnt(families, designs, typical, clocks, pinned, scales, blocks)), series

    def resized(self, n_states: int) -> "Structure":
        return Structure(self.model.resized(n_states), self.learnt)

    @property
    def blocks(self) -> list[tuple[Predictors, Callable[[int, int], Label]]]:
        """All that can have formulas, each with the label of its k-th parameter in a state."""
        own = [(emission.predictors, emission.label) for emission in self.emissions + self.chain.parts]
        return [*own, (self.chain.transitions, self.chain.label)]

    @cached_property
    def penalised(self) -> list[PenalisedTerm]:
        return [
            PenalisedTerm(label(g, k), penalty, places, predictors.units[k] * penalty.unit)
            for predictors, label in self.blocks
            for g, k, penalty, places in predictors.penalties()
        ]

    @cached_property
    def odds(self) -> list[Integers]:
        """Places in theta of each set of intercepts that are log-odds against one shared alternative."""
        blocks = [e.predictors for e in self.emissions if isinstance(e.family, Bernoulli | Categorical)]
        return [row for block in blocks for row in block.intercept_sets()] + self.chain.odds()

    def typical_basis(self, predictors: Predictors) -> Floats:
        """The basis at typical covariates, for an average member of any random group."""
        return predictors.basis(self.typical_row) if predictors.covariates else np.ones((1, 1))

    def typical_parameters(self, emission: Emission, theta: Floats) -> list[Floats]:
        """Each parameter [B, N] at typical covariates."""
        return [p[..., 0] for p in emission.parameters(theta, self.typical_basis(emission.predictors))]

    def state_means(self, theta: Floats, stream: str | None = None) -> Floats:
        """The mean of a stream, by default the first, in each state, [B, N]."""
        first = next(emission for emission in self.emissions if stream in (None, emission.stream))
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
        same_states = np.array_equal(order[pinned], pinned) and all(
            e.predictors.can_relabel(order) for e in self.emissions
        )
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

    def _effects_in_blocks(self) -> list[tuple[Integers, list[int]]]:
        return [
            (places, [numbers[level] for level in effect.levels])
            for predictors, _ in (self.blocks if self.learnt.blocks else ())
            for g, k, effect, places in predictors.penalties()
            if effect.levels and (numbers := self.learnt.blocks.get(predictors.designs[g][k].grouping(effect)))
        ]

    def _design(self, text: str) -> Design:
        return self.learnt.designs.get(text, _INTERCEPT_ONLY)


_INTERCEPT_ONLY = Design.learn("~ 1", pd.DataFrame())


def _process_for(model: Specification) -> type[HiddenProcess]:
    if model.dwell is not None:
        return SemiMarkovChain
    return ContinuousChain if model.time == "continuous" else MarkovChain


def usual_gap(series: Series) -> float:
    gaps = series.elapsed
    if gaps is None or not (gaps > 0).any():
        raise DataError('time="continuous" needs a `time` column whose values differ within a series.')
    return float(np.median(gaps[gaps > 0]))


def _for_usual_gap(clock: Clock, series: Series, column: str) -> Clock:
    """A clock's step, where rows are unevenly spaced."""
    gaps = np.asarray(series.elapsed)[1:]
    advances = np.diff(series.covariates[column].to_numpy(dtype=float)) % clock.period
    usable = (gaps > 0) & (gaps <= usual_gap(series))
    step = float(advances[usable].sum() / gaps[usable].sum()) * usual_gap(series)
    return clock._replace(step=step) if step > 0 else clock
