"""Residuals, checks and comparisons, against dense Gaussian forecasts, quadrature and simulated truth."""

import itertools

import numpy as np
import pandas as pd
import pytest
import walk_data
from scipy import stats
from scipy.special import logsumexp

import movestate as ms
from movestate.walk import compare_posteriors
from movestate.walk.switching.results.forecasts import forecast_under
from movestate.walk.switching.setup.setting import Setting

QUICK = {"chains": 2, "draws": 200, "max_sweeps": 200}
pytestmark = pytest.mark.filterwarnings("ignore:The chains did NOT")


def filtered(fixes, model, values):
    return forecast_under((Setting.of(model, fixes).problem, np.ones(len(fixes))), np.array(values, float))[:, 1:]


def from_first(hours, persistence, noise, errors, highest):
    """The covariance of each later fix less the first, x and y in turn. `persistence` is for nodes 2 on."""
    n = len(persistence) + 1
    path = np.tri(n + 1, n, -1) @ np.linalg.inv(np.eye(n) - np.diag(persistence, -1))
    path[:, 0] /= np.sqrt(1 - highest**2)
    seen = np.column_stack([np.interp(hours[1:], np.arange(n + 1), column) for column in path.T])
    own = np.einsum("jk,jab->jakb", np.eye(len(seen)), errors[1:]).reshape(2 * len(seen), -1)
    return np.kron(seen @ seen.T, np.diag(np.square(noise))) + own + np.kron(np.ones((len(seen),) * 2), errors[0])


@pytest.mark.parametrize("seed", range(4))
def test_one_state_with_normal_errors_is_forecast_exactly(seed):
    rng = np.random.default_rng(seed)
    hours = np.r_[0, np.sort(rng.choice(np.arange(1, 36), 14, replace=False)) / 4, 9]
    x, y, r = *rng.uniform(0.1, 2, (2, 16)), rng.uniform(-0.9, 0.9, 16)
    fixes = walk_data.observe(rng, walk_data.walk(rng, 10)[0], hours, np.c_[x, y]).assign(xy_correlation=r)
    found = filtered(fixes, ms.SwitchingWalk(1, "1h", df=np.inf), [np.arcsin(0.7**0.5), np.log(1.5), np.log(0.6)])

    covariance = from_first(hours, [0.7] * 8, [1.5, 0.6], np.array([[x * x, r * x * y], [r * x * y, y * y]]).T, 0.7)
    moves = (fixes[["x", "y"]] - fixes[["x", "y"]].iloc[0]).to_numpy()[1:].ravel()
    for j in range(15):
        past, now = slice(2 * j), slice(2 * j, 2 * j + 2)
        gain = np.linalg.solve(covariance[past, past], covariance[past, now]).T
        miss, spread = moves[now] - gain @ moves[past], covariance[now, now] - gain @ covariance[past, now]
        expected = [stats.multivariate_normal.logpdf(miss, cov=spread), *stats.norm.cdf(miss / np.diag(spread) ** 0.5)]
        np.testing.assert_allclose(found[:, j], expected, atol=1e-8)


def test_two_states_come_close_to_the_sum_over_their_sequences():
    rng, hours, matrix = np.random.default_rng(2), np.arange(10), np.array([[0.8, 0.2], [0.4, 0.6]])
    fixes = walk_data.observe(rng, walk_data.walk(rng, 10, matrices=matrix)[0], hours, 0.3, df=1e9)
    values = [*np.arcsin(np.sqrt([0.2, 0.9])), 0, np.log(0.7), np.log(0.2 / 0.8), np.log(0.4 / 0.6)]
    found = filtered(fixes, ms.SwitchingWalk(2, "1h", df=np.inf), values)[0].sum()
    moves, errors = (fixes[["x", "y"]] - fixes[["x", "y"]].iloc[0]).to_numpy()[1:].ravel(), [0.09 * np.eye(2)] * 10
    terms = [
        np.log(matrix[states[:-1], states[1:]].prod() / 2)
        + stats.multivariate_normal.logpdf(
            moves, cov=from_first(hours, np.take([0.2, 0.9], states), [1, 0.7], errors, 0.9)
        )
        for states in itertools.product([0, 1], repeat=8)
    ]
    assert found == pytest.approx(logsumexp(terms), abs=0.03)


@pytest.mark.parametrize(("df", "miss"), [(1, 300), (5, 0.5), (5, 40), (100, 3)])
def test_errors_have_the_t_distribution(df, miss):
    fixes = walk_data.fixes(1, 3).head(3).assign(time=pd.date_range(walk_data.START, periods=3, freq="h"))
    fixes = fixes.assign(x=[0, miss, 0], y=0, x_scale=[1e-2, 1, 1], y_scale=[1e-2, 1, 1])
    density, west, _ = filtered(fixes, ms.SwitchingWalk(1, "1h", df=df), [0.5, -9, -9])[:, 0]
    assert density == pytest.approx(stats.multivariate_t([0, 0], df=df).logpdf([miss, 0]), abs=0.02)
    assert 1 - west == pytest.approx(stats.t.sf(miss, df), rel=0.03)


def test_a_fix_that_carries_over_has_a_density_that_sums_to_one():
    fixes = walk_data.fixes(1, 3).head(3).assign(time=pd.date_range(walk_data.START, periods=3, freq="h"))
    fixes = fixes.assign(x=0.0, y=0.0, error_model="class", argos_class="B")
    model, values = ms.SwitchingWalk(1, "1h", df=np.inf), [0, 0, 0, 0, -9, np.pi / 4]
    # Half of a unit step and of the first fix's error, and then its own error.
    expected = -np.log(2 * np.pi * (0.25 * (1 + 0.09) + 0.09))
    assert filtered(fixes, model, values)[0, 0] == pytest.approx(expected)


@pytest.fixture(scope="module")
def fits():
    fixes = walk_data.fixes(3, 400, persistence=(0, 0.95), matrices=[[0.95, 0.05], [0.05, 0.95]])
    models = {"true": (2, "1h"), "one state": (1, "1h"), "coarse": (1, "6h")}
    return {name: ms.SwitchingWalk(*options).fit(fixes, **QUICK) for name, options in models.items()}


def test_the_true_model_passes_its_checks_and_a_wrong_one_fails(fits):
    residuals = fits["true"].residuals()[["east", "north"]]
    assert residuals.isna().sum().tolist() == [1, 1]
    np.testing.assert_allclose(residuals.agg(["mean", "std"]), [[0, 0], [1, 1]], atol=0.12)
    assert fits["true"].check().passed
    assert not fits["coarse"].check().passed


def test_the_true_model_wins_the_comparison(fits):
    table = compare_posteriors(fits)
    assert table["model"].tolist() == ["true", "one state", "coarse"]
    assert (table["delta_waic"] > 2 * table["delta_se"]).tolist() == [False, True, True]
    np.testing.assert_allclose(table["effective_parameters"][:2], [6, 3], atol=2)
    best, other = fits["true"].forecasts, fits["one state"].forecasts
    gains = 2 * (best.log_density - best.penalty - other.log_density + other.penalty)[1:]
    assert table["delta_se"][1] == pytest.approx(len(gains) * stats.sem(gains), rel=0.01)
    assert table["waic"][0] == pytest.approx(-2 * np.nansum(best.log_density) + 2 * table["effective_parameters"][0])


def test_only_fits_of_the_same_fixes_are_compared(fits):
    other = ms.SwitchingWalk(1, "1h").fit(walk_data.fixes(4, 400), **QUICK)
    with pytest.raises(ms.ModelError, match="same fixes"):
        compare_posteriors([fits["true"], other])
