"""The recursions against sums over every path of tiny chains, and against a single pass over long ones."""

from itertools import pairwise, product

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax

from movestate.hmm.core.densities import densities_of
from movestate.hmm.core.passes import Course
from movestate.hmm.core.terms import LogTerms, Terms
from movestate.kernels.filtering import scale_densities
from movestate.kernels.lanes import WIDTH, as_lanes
from movestate.kernels.machine import exponentiate
from movestate.kernels.paths import sample_path
from movestate.kernels.smoothing import SMOOTHED
from movestate.kernels.stretches import Moves, in_lanes, unweave, weave
from movestate.kernels.transitions import stationary_distributions, transition_matrices

quick = settings(max_examples=60, deadline=None, derandomize=True)


class Chain:
    def __init__(self, seed, n_states, lengths, spread):
        rng = np.random.default_rng(seed)
        self.n_states, self.bounds = n_states, np.r_[0, np.cumsum(lengths)]
        self.log_density = spread * rng.normal(size=(n_states, self.bounds[-1])) - 1000
        self.log_density[:, rng.random(self.bounds[-1]) < 0.2] = 0
        self.matrices = rng.dirichlet(np.ones(n_states), (3, n_states))
        self.matrix_of_row = rng.integers(3, size=self.bounds[-1], dtype=np.int32)
        self.initial = rng.dirichlet(np.ones(n_states), len(lengths))

    def paths(self, segment, stop=None):
        """Every path of a segment up to a row, and its log-probability jointly with the data."""
        rows = np.arange(self.bounds[segment], stop or self.bounds[segment + 1])
        paths = np.array(list(product(range(self.n_states), repeat=len(rows))))
        moves = self.matrices[self.matrix_of_row[rows[1:]], paths[:, :-1], paths[:, 1:]]
        joint = np.log(self.initial[segment, paths[:, 0]]) + np.log(moves).sum(axis=1)
        return rows, paths, joint + self.log_density[paths, rows].sum(axis=1)

    def segments(self):
        return [self.paths(segment) for segment in range(len(self.initial))]

    def terms(self, kind=Terms):
        course = Course(self.matrix_of_row, np.arange(len(self.initial)), self.bounds)
        return kind(densities_of(self.log_density[None]), self.matrices, self.initial, course, np.arange(self.n_states))

    def passed(self, densities=None):
        terms = self.terms()
        moves = Moves.of(self.matrices[None], self.initial[None])
        passed, slopes = terms.course.passed(densities or terms.densities, moves, SMOOTHED)
        smoothed = unweave(passed.chances[0], np.empty(self.log_density.shape))
        return passed, smoothed, slopes.matrices[0], slopes.initial[0]

    def scaled(self):
        density = self.log_density.copy()
        scale_densities(density)
        return density


chains = st.builds(
    Chain,
    st.integers(0, 10**6),
    st.integers(1, 4),
    st.lists(st.integers(1, 5), min_size=1, max_size=3),
    st.sampled_from([1, 30, 2000]),
)


@quick
@given(chains)
def test_likelihood_smoothing_and_expected_moves(chain):
    ((value,), *_), smoothed, slopes, start_slopes = chain.passed()
    expected, moves = np.zeros(chain.log_density.shape), np.zeros(chain.matrices.shape)
    for rows, paths, joint in chain.segments():
        weights = softmax(joint)[:, None]
        np.add.at(expected, (paths, rows), weights)
        np.add.at(moves, (chain.matrix_of_row[rows[1:]], paths[:, :-1], paths[:, 1:]), weights)
    assert value == pytest.approx(sum(logsumexp(joint) for *_, joint in chain.segments()), rel=1e-12, abs=1e-10)
    assert_allclose(smoothed, expected, atol=1e-10)
    assert_allclose(slopes * chain.matrices, moves, atol=1e-10)
    assert_allclose(start_slopes * chain.initial, expected[:, chain.bounds[:-1]].T, atol=1e-10)


@quick
@given(chains)
def test_viterbi_finds_the_most_probable_path(chain):
    path = chain.terms().most_probable_path()
    for rows, paths, joint in chain.segments():
        assert joint[(paths == path[rows]).all(axis=1)] == pytest.approx(joint.max(), abs=1e-9)


@quick
@given(chains.filter(lambda chain: chain.n_states > 1), st.booleans())
def test_log_odds_hold_far_beyond_the_range_of_probabilities(chain, past_only):
    odds = chain.terms().log_odds(past_only)
    for row, state in np.ndindex(odds.shape):
        segment = np.searchsorted(chain.bounds, row, "right") - 1
        rows, paths, joint = chain.paths(segment, row + 1 if past_only else None)
        there = paths[:, row - rows[0]] == state
        assert odds[row, state] == pytest.approx(logsumexp(joint[there]) - logsumexp(joint[~there]), abs=1e-8)


def test_sampled_paths_follow_their_posterior():
    chain, rng = Chain(3, 3, [3], 1), np.random.default_rng(0)
    _, _, joint = chain.paths(0)
    density, path, counts = chain.scaled(), np.empty(3, np.int8), np.zeros(27)
    for uniforms in rng.random((40_000, 3)):
        value = sample_path(density, chain.matrices, chain.matrix_of_row, chain.initial[0], uniforms, path)
        counts[path @ [9, 3, 1]] += 1
    assert value == pytest.approx(logsumexp(joint) - chain.log_density.max(axis=0).sum())
    expected = 40_000 * softmax(joint)
    assert np.abs((counts - expected) / np.sqrt(expected)).max() < 4


def long_chain(seed, n_states, lengths, spread, leaving, gap):
    """Weak evidence, rare moves and a gap make a chain remember, so that short sweeps give wrong messages."""
    chain = Chain(seed, n_states, lengths, spread)
    chain.matrices = (1 - leaving) * np.eye(n_states) + leaving * chain.matrices
    chain.matrix_of_row = np.sort(chain.matrix_of_row) if seed % 2 else chain.matrix_of_row
    chain.log_density[:, chain.bounds[-1] // 5 :][:, : int(gap * chain.bounds[-1])] = 0
    return chain


long_chains = st.builds(
    long_chain,
    st.integers(0, 10**6),
    st.integers(2, 4),
    st.lists(st.integers(1, 1500), min_size=1, max_size=3),
    st.sampled_from([0.02, 1, 30]),
    st.sampled_from([1, 1e-2, 1e-9]),
    st.sampled_from([0, 0.6]),
)


@quick
@given(long_chains)
def test_stretches_give_the_derivatives_of_a_single_pass(chain):
    ((value,), *_), smoothed, slopes, start_slopes = chain.passed()
    expected = chain.terms(LogTerms).derivatives()
    assert value == pytest.approx(expected[0], rel=1e-12, abs=1e-10)
    assert_allclose(smoothed, expected[1], rtol=1e-8, atol=1e-250)
    assert smoothed.max() <= 1
    assert_allclose(slopes, expected[2], rtol=1e-8, atol=1e-200)
    assert_allclose(start_slopes, expected[3], rtol=1e-8, atol=1e-200)
    assert_allclose(chain.terms().forecasts(), chain.terms(LogTerms).forecasts(), rtol=1e-8)


@quick
@given(long_chains)
def test_stretches_give_the_paths_of_a_single_pass(chain):
    uniforms, density = np.random.default_rng(0).random(chain.bounds[-1]), chain.scaled()
    drawn, best = chain.terms().drawn_path(uniforms), chain.terms().most_probable_path()
    for initial, (first, stop) in zip(chain.initial, pairwise(chain.bounds), strict=True):
        rows, path = np.arange(first, stop), np.empty(stop - first, np.int8)
        own = np.ascontiguousarray(density[:, rows])
        sample_path(own, chain.matrices, chain.matrix_of_row[rows], initial, uniforms[rows], path)
        assert_array_equal(drawn[rows], path)
        moves = np.log(chain.matrices)[chain.matrix_of_row]
        highest = np.log(initial) + chain.log_density[:, first]
        for row in rows[1:]:
            highest = (highest[:, None] + moves[row]).max(axis=0) + chain.log_density[:, row]
        reached = moves[rows[1:], best[rows[:-1]], best[rows[1:]]].sum() + chain.log_density[best[rows], rows].sum()
        assert reached + np.log(initial[best[first]]) == pytest.approx(highest.max(), abs=1e-6)


def test_statistics_give_what_their_log_densities_do():
    chain, rng = Chain(1, 3, [700, 300], 1), np.random.default_rng(0)
    coefficients, statistics = rng.normal(size=(3, 4)), rng.normal(size=(4, 1000))
    pooled = chain.terms().densities._replace(
        coefficients=coefficients[None], statistics=in_lanes(weave(statistics, 0))
    )
    found = chain.passed(pooled)[0]
    chain.log_density += coefficients @ statistics
    value, smoothed, *_ = chain.terms(LogTerms).derivatives()
    assert found.log_likelihood[0] == pytest.approx(value, rel=1e-12)
    assert_allclose(found.totals[0], smoothed @ statistics.T, rtol=1e-8)


def test_exponentiate_matches_numpy():
    values = np.r_[np.linspace(-640, 690, 100_001), 0, -np.inf, -1e300, np.nan]
    expected = np.exp(values)
    exponentiate(values)
    assert_allclose(values, expected, rtol=1e-13)


def test_the_logarithm_of_lanes_matches_numpy():
    @numba.njit
    def take_logs(values):
        lanes = as_lanes(values)
        for i in range(len(lanes)):
            lanes[i] = np.log(lanes[i])
        return values

    values = np.r_[np.geomspace(1e-320, 1e308, 4000), np.linspace(0.5, 2, 4000), 0, -1, np.inf, np.nan, 1, 1, 1, 1]
    with np.errstate(all="ignore"):
        assert_allclose(take_logs(values.reshape(-1, WIDTH).copy()).ravel(), np.log(values), rtol=1e-14)


@quick
@given(st.integers(0, 10**6), st.integers(2, 6), st.sampled_from([0, -40]))
def test_matrices_and_their_stationary_distribution(seed, n_states, offset):
    logits = np.random.default_rng(seed).normal(offset, 2, (n_states * (n_states - 1), 1))
    square = np.zeros((n_states, n_states))
    square[~np.eye(n_states, dtype=bool)] = logits[:, 0]
    matrices = transition_matrices(logits)
    assert_allclose(matrices[0], softmax(square, axis=1), rtol=1e-12)
    shares = stationary_distributions(matrices[None], np.arange(1))[0, 0]
    flows = shares[:, None] * matrices[0] * (1 - np.eye(n_states))
    assert shares.sum() == pytest.approx(1)
    assert_allclose(flows.sum(axis=0), flows.sum(axis=1), rtol=1e-10)
