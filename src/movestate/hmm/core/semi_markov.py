"""A semi-Markov chain: the length of a stay has its own distribution, and the moves say only where it leads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from movestate.common.arrays import Floats, Integers
from movestate.common.errors import ModelError
from movestate.common.memory import temporary
from movestate.families import LOGIT, Family
from movestate.formula import Design, Formula
from movestate.hmm.core.densities import by_row, densities_of, totals_of
from movestate.hmm.core.emissions import Emission
from movestate.hmm.core.passes import Course, Passed
from movestate.hmm.core.predictors import distinct_rows
from movestate.hmm.core.process import (
    Derivatives,
    HiddenProcess,
    ProcessTerms,
    Scales,
    logits_of,
    multinomial_information,
)
from movestate.hmm.core.terms import LEAK, Terms, leaks, require_possible
from movestate.hmm.data.series import Series
from movestate.hmm.spec.model import Specification
from movestate.inference.estimates import Entry, Label
from movestate.kernels.filtering import scale_densities
from movestate.kernels.stays import Smoothing, Stays, smooth_stays, viterbi_stays
from movestate.kernels.stretches import Densities, in_lanes, weave
from movestate.kernels.transitions import add_stationary_slopes, stationary_distributions

_NO_DRAW = np.empty((0, 2)), np.empty(0, np.int8)
_STEP = 1e-5
# Cycles are run for this many times the greatest age, by when the start is forgotten.
_SETTLING = 20


class SemiMarkovChain(HiddenProcess):
    """The stays' coefficients follow the others. Each state's moves are log-odds against one of them."""

    def __init__(self, model: Specification, scales: Scales, design_of: Callable[[str], Design], start: int) -> None:
        super().__init__(model, scales, design_of, start)
        assert model.dwell is not None
        self.stays = Emission("dwell", model.dwell.having({"masses": []}), None, self.n_states, design_of, self.stop)
        self.parts, self.stop = [self.stays], self.stays.predictors.span.stop
        if self.transitions.penalties():
            raise ModelError("With dwell=, smooths and random effects belong on the stays, not on the transitions.")

    def fix_logits(self, model: Specification) -> Floats:
        logits = super().fix_logits(model)
        allowed = self.moves & np.isnan(logits)
        if not allowed.any(axis=1).all():
            raise ModelError("With dwell=, every stay ends, so each state needs a move that is not forbidden.")
        is_plain = allowed & [[not Formula(text).terms for text in row] for row in self._formulas]
        self.references = np.argmax(1 * allowed + is_plain, axis=1)
        for state in np.flatnonzero(~is_plain.any(axis=1)) if isinstance(model.transitions, Mapping) else ():
            if len(set(self._formulas[state, allowed[state]])) > 1 or allowed[state].sum() == 1:
                raise ModelError(
                    f"With dwell=, the moves out of state {state + 1} are odds against one of them, which can have no "
                    "formula of its own. For the length of stays, give the formula to the family of dwell=."
                )
        logits[np.arange(self.n_states), self.references] = 0
        return logits

    def on(self, series: Series) -> "StayTerms":
        return StayTerms(self, series.covariates, series.bounds)

    def matrices_at(self, covariates: pd.DataFrame) -> Callable[[Floats], Floats]:
        """Those of the plain chain that has the same mean stays and exits."""
        return partial(self._plain, self.transitions.basis(covariates), self.stays.predictors.basis(covariates))

    def next_chances(self, theta: Floats, covariates: Any, ages: Integers, elapsed: Floats | None) -> Floats:
        parameters = [p[0].T for p in self.stays.parameters(theta[None], self.stays.predictors.basis(covariates))]
        later_rows = np.minimum(ages, self.scales.n_ages)[:, None] - 1.0
        odds = _laws(self.stays.family, later_rows, *parameters)[2]
        return np.asarray(plain_matrices(self.exits(theta[None], self.transitions.basis(covariates)), odds[None])[0])

    def occupancy_after(self, cycles: pd.DataFrame, length: int) -> Callable[[Floats], Floats]:
        if length == 1:
            return super().occupancy_after(cycles, length)
        repeats = 1 + _SETTLING * self.scales.n_ages // length
        rows = np.tile(np.arange(len(cycles)).reshape(-1, length), repeats)
        terms = StayTerms(self, cycles.iloc[rows.ravel()], np.arange(len(rows) + 1) * rows.shape[1])
        return terms.final_forecasts

    def entries(self, moves: Floats) -> list[Entry]:
        exits = logits_of(moves * self.moves)
        pairs = np.argwhere(self.moves).tolist()
        ends = [Entry(Label("transition", "", i + 1, j + 1), LOGIT, exits[..., i, j]) for i, j in pairs]
        return ends + [entry for entry in super().entries(moves) if not entry.label.to_state]

    def store_logit_table(self, table: Floats, theta: Floats) -> None:
        super().store_logit_table(table - table[:, np.arange(self.n_states), self.references, None], theta)

    def store_matrices(self, matrices: Floats, theta: Floats) -> None:
        table = np.zeros((*matrices.shape, self.transitions.free.shape[-1]))
        table[..., 0] = np.log(np.maximum(matrices, 1e-10))
        self.store_logit_table(table, theta)
        intercepts = np.full((len(theta), self.n_states, len(self.stays.names)), 0.5)
        intercepts[..., 0] = special.logit(np.einsum("bii->bi", matrices).clip(0.05, 1 - 1e-4))
        self.stays.predictors.store_intercepts(intercepts, theta)

    def can_relabel(self, order: Integers) -> bool:
        forbidden = np.isneginf(self.fixed_logits)
        same_moves = np.array_equal(forbidden[np.ix_(order, order)], forbidden)
        return same_moves and self.same_formulas(order) and self.stays.predictors.can_relabel(order)

    def relabel(self, old: Floats, new: Floats, order: Integers) -> None:
        super().relabel(old, new, order)
        self.stays.predictors.store(self.stays.predictors.coefficients(old)[:, order], new)

    def exits(self, theta: Floats, basis: Floats) -> Floats:
        """[B, U, N, N]"""
        exits = np.zeros((len(theta), basis.shape[1], self.n_states, self.n_states))
        shares = special.softmax(self.transitions.values(theta, basis), axis=2)
        exits[..., self.moves] = shares.reshape(len(theta), -1, basis.shape[1]).mT
        return exits

    def _plain(self, basis: Floats, stay_basis: Floats, theta: Floats) -> Floats:
        return plain_matrices(self.exits(theta, basis), self.stays.parameters(theta, stay_basis)[0].mT)


class StayTerms(ProcessTerms):
    def __init__(self, chain: SemiMarkovChain, covariates: pd.DataFrame, bounds: Integers) -> None:
        self.chain, self.bounds = chain, bounds
        distinct, self.law_of_row = distinct_rows(covariates, chain.covariates)
        self.basis, self.stay_basis = chain.transitions.basis(distinct), chain.stays.predictors.basis(distinct)
        self.firsts, initial = np.unique(self.law_of_row[bounds[:-1]] * chain.stationary, return_inverse=True)
        self.initial_of_row = np.full(bounds[-1], -1, np.int32)
        self.initial_of_row[bounds[:-1]] = initial

    def smooth(self, theta: Floats, densities: Densities, into: Derivatives | None, keeping: int) -> Passed:
        log_density = by_row(densities, self.bounds[-1])
        linked, exits, plain, initial = self._parts(theta)
        laws, values, passes = self._laws(linked), np.empty(len(theta)), []
        for b, density in enumerate(log_density):
            values[b] = scale_densities(density)
            passes.append(smooth_stays(self._stays(laws[b], exits[b], initial[b]), density, *_NO_DRAW))
        found = Smoothing(*map(np.array, zip(*passes, strict=True)))  # type: ignore[arg-type]
        smoothed = found.priors.mT * log_density
        impossible = leaks(exits + ~self.chain.moves, found.exit_slopes) | leaks(initial, found.initial_slopes)
        if into is not None:
            self._add_derivatives(linked, exits, plain, initial, found, into)
        woven = weave(smoothed / smoothed.sum(1, keepdims=True), 0)
        return Passed(np.where(impossible, -np.inf, values + found.log_likelihood), totals_of(densities, woven), woven)

    @np.errstate(all="ignore")
    def terms(self, theta: Floats, densities: Densities) -> "AgedTerms":
        linked, exits, plain, initial = self._parts(theta[None])
        stays = self._stays(self._laws(linked)[0], exits[0], initial[0])
        course = Course(self.law_of_row, self.initial_of_row[self.bounds[:-1]], self.bounds)
        return AgedTerms(densities, plain[0], initial[0], course, self.chain.behaviour_of_state, stays)

    def final_forecasts(self, theta: Floats) -> Floats:
        """Where the process alone has led by each segment's last row, [B, S, N]."""
        nothing = densities_of(np.zeros((1, self.chain.n_states, self.bounds[-1])))
        return np.array([self.terms(each, nothing).forecasts()[self.bounds[1:] - 1] for each in theta])

    def _parts(self, theta: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The stays' parameters on their link scale [B, N, K, U], exits, plain matrices and initial distributions."""
        linked = self.chain.stays.predictors.values(theta, self.stay_basis).clip(-25, 25)
        exits = self.chain.exits(theta, self.basis)
        plain = plain_matrices(exits, np.exp(linked[:, :, 0]).mT)
        if self.chain.stationary:
            return linked, exits, plain, stationary_distributions(plain, self.firsts)
        return linked, exits, plain, self.chain.shared_initial(theta)[:, None]

    def _stays(self, laws: Floats, exits: Floats, initial: Floats) -> Stays:
        exits, initial = np.maximum(exits, LEAK * self.chain.moves), np.maximum(initial, LEAK)
        return Stays(laws, exits, self.law_of_row, initial, self.initial_of_row, self.chain.scales.n_ages)

    def _laws(self, linked: Floats) -> Floats:
        """[B, U, N, 3], as the kernels take them."""
        parameters = (link.inverse(linked[:, :, k]).mT for k, link in enumerate(self.chain.stays.links))
        a, b, odds = _laws(self.chain.stays.family, np.array(self.chain.scales.n_ages - 1.0), *parameters)
        return np.ascontiguousarray(np.stack([a, b, np.log1p(odds)], axis=-1))

    def _add_derivatives(
        self, linked: Floats, exits: Floats, plain: Floats, initial: Floats, found: Smoothing, into: Derivatives
    ) -> None:
        chain, by_plain, n_parameters = self.chain, np.zeros(plain.shape), linked.shape[2]
        if chain.stationary:
            add_stationary_slopes(plain, self.firsts, initial, found.initial_slopes, by_plain)
        chain.add_initial_derivatives(initial, found.initial_slopes, len(self.bounds) - 1, into)
        mean, *size = (link.inverse(linked[:, :, k]) for k, link in enumerate(chain.stays.links))
        # Derivatives through the stationary start are all relative to staying.
        through_start = chain.by_move(plain * by_plain)
        ends, shares = chain.by_move(exits * found.exit_slopes), chain.by_move(exits)
        counts = ends + through_start
        chain.transitions.add_gradient(counts - shares * counts.sum(axis=2, keepdims=True), self.basis, into.gradient)
        scores = np.empty(linked.shape)
        for k, nudge in enumerate(_STEP * np.eye(n_parameters)[..., None]):
            change = (self._laws(linked + nudge) - self._laws(linked - nudge)) / (2 * _STEP)
            scores[:, :, k] = np.einsum("bunk,bunk->bnu", change, found.law_slopes)
        scores[:, :, 0] -= through_start.sum(axis=2) * mean / (1 + mean)
        chain.stays.predictors.add_gradient(scores, self.stay_basis, into.gradient)
        if into.information is not None:
            n_stays = ends.sum(axis=2)
            chain.transitions.add_information(multinomial_information(shares, n_stays), self.basis, into.information)
            each = [mean / (1 + mean / size[0]), (mean / (mean + size[0])) ** 2 / 2] if size else [mean]
            weights = (np.stack(each, axis=2) * n_stays[:, :, None])[:, :, None] * np.eye(n_parameters)[..., None]
            chain.stays.predictors.add_information(weights, self.stay_basis, into.information)


@dataclass
class AgedTerms(Terms):
    """`matrices` are those of the plain chain that has the same mean stays."""

    stays: Stays

    def simulated_path(self, uniforms: Floats) -> Integers:
        return self._drawn(np.ones((self.n_states, len(uniforms))), uniforms)

    def most_probable_path(self) -> Integers:
        return viterbi_stays(self.stays, self.log_density)

    def smoothed(self) -> Floats:
        require_possible(self.smoothing.log_likelihood + self.log_density.max(axis=0).sum())
        joint = self.smoothing.priors.T * self.density
        return np.asarray(joint / joint.sum(axis=0))

    def forecasts(self) -> Floats:
        return self.smoothing.forecasts

    def _evidence(self, past_only: bool) -> tuple[Densities, Floats]:
        return self.densities, in_lanes(weave((self.smoothing.forecasts if past_only else self.smoothing.priors).T, 1))

    def drawn_path(self, uniforms: Floats) -> Integers:
        return self._drawn(self.density, uniforms)

    @cached_property
    def density(self) -> Floats:
        """Scaled so that the largest in each row is 1."""
        density = temporary(self.log_density.shape, self.log_density)
        scale_densities(density)
        return density

    @cached_property
    def smoothing(self) -> Smoothing:
        return smooth_stays(self.stays, self.density, *_NO_DRAW)

    def _drawn(self, density: Floats, uniforms: Floats) -> Integers:
        # A segment's last row needs two numbers, and its first has one to spare.
        both, path = np.c_[uniforms, uniforms], np.empty(len(uniforms), np.int8)
        both[self.bounds[1:] - 1, 1] = uniforms[self.bounds[:-1]]
        smooth_stays(self.stays, density, both, path)
        return path


@np.errstate(all="ignore")
def _laws(family: Family, later_rows: Floats, mean: Floats, *size: Floats) -> tuple[Floats, Floats, Floats]:
    """The a and b of the kernels, and the odds that a stay goes on after so many rows beyond its first."""
    b = mean / (mean + size[0]) if size else np.zeros(mean.shape)
    a = b * size[0] if size else mean
    beyond = special.betainc(later_rows + 1, size[0], b) if size else special.gammainc(later_rows + 1, mean)
    odds = np.exp(np.log(beyond) - family.log_density(later_rows, mean, *size))
    # Far in the tail, where the chances underflow, they fall geometrically.
    ratio = (a + b * later_rows) / (later_rows + 1)
    return a, b, np.minimum(np.where(beyond > 1e-250, odds, ratio / (1 - ratio)), 1e60)


def plain_matrices(exits: Floats, later_rows: Floats) -> Floats:
    """From exits [B, U, N, N] and the mean number [B, U, N] of a stay's rows after its first."""
    staying = later_rows[..., None] * np.eye(exits.shape[-1])
    return np.ascontiguousarray((exits + staying) / (1 + later_rows[..., None]))
