"""The recursions against sums over every path of tiny chains."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax

from movestate.kernels.filtering import fill_log_odds, forecast, weigh_by_future
from movestate.kernels.machine import exponentiate, unrolled
from movestate.kernels.paths import sample_path, viterbi
from movestate.kernels.smoothing import forward_backward, scale_densities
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
    smoothed = np.empty((1, *chain.log_density.shape))
    rules = chain.matrices[None], chain.matrix_of_row, chain.initial[None], np.arange(len(chain.initial)), chain.bounds
    slopes = np.zeros(chain.matrices[None].shape)
    value, start_slopes = forward_backward(
        unrolled(chain.n_states), chain.log_density[None].copy(), *rules, smoothed, slopes
    )
    expected, moves = np.zeros(chain.log_density.shape), np.zeros(chain.matrices.shape)
    for rows, paths, joint in chain.segments():
        weights = softmax(joint)[:, None]
        np.add.at(expected, (paths, rows), weights)
        np.add.at(moves, (chain.matrix_of_row[rows[1:]], paths[:, :-1], paths[:, 1:]), weights)
    assert value[0] == pytest.approx(sum(logsumexp(joint) for *_, joint in chain.segments()), rel=1e-12, abs=1e-10)
    assert_allclose(smoothed[0], expected, atol=1e-10)
    assert_allclose(slopes[0] * chain.matrices, moves, atol=1e-10)
    assert_allclose(start_slopes[0] * chain.initial, expected[:, chain.bounds[:-1]].T, atol=1e-10)


@quick
@given(chains)
def test_viterbi_finds_the_most_probable_path(chain):
    logs = chain.log_density, np.log(chain.matrices), chain.matrix_of_row, np.log(chain.initial)
    path = viterbi(unrolled(chain.n_states), *logs, chain.bounds)
    for rows, paths, joint in chain.segments():
        assert joint[(paths == path[rows]).all(axis=1)] == pytest.approx(joint.max(), abs=1e-9)


@quick
@given(chains.filter(lambda chain: chain.n_states > 1), st.booleans())
def test_log_odds_hold_far_beyond_the_range_of_probabilities(chain, past_only):
    density = chain.scaled()
    prior = forecast(density, chain.matrices, chain.matrix_of_row, chain.initial, chain.bounds)
    if not past_only:
        weigh_by_future(density, chain.matrices, chain.matrix_of_row, chain.bounds, prior)
    odds = np.empty(prior.shape)
    fill_log_odds(prior, density, chain.log_density, np.arange(len(prior)), np.arange(chain.n_states), odds)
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


def test_a_long_series_is_rescaled_without_loss():
    chain = Chain(5, 3, [5000], 8)
    forward = np.log(chain.initial[0]) + chain.log_density[:, 0]
    for row in range(1, 5000):
        moves = np.log(chain.matrices[chain.matrix_of_row[row]])
        forward = logsumexp(forward[:, None] + moves, axis=0) + chain.log_density[:, row]
    rules = chain.matrices[None], chain.matrix_of_row, chain.initial[None], np.arange(1), chain.bounds
    value = forward_backward(unrolled(3), chain.log_density[None].copy(), *rules, np.empty((1, 3, 5000)), 0 * rules[0])[
        0
    ]
    assert value[0] == pytest.approx(logsumexp(forward), rel=1e-13)


def test_exponentiate_matches_numpy():
    values = np.r_[np.linspace(-640, 690, 100_001), 0, -np.inf, -1e300, np.nan]
    expected = np.exp(values)
    exponentiate(values)
    assert_allclose(values, expected, rtol=1e-13)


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
