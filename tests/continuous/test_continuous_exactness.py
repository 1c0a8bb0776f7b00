"""The filter, the draws and the residuals against answers that are computed another way."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from continuous_references import (
    START,
    Truth,
    enumerate_paths,
    hours_of,
    irregular_hours,
    particle_filter,
    position_covariance,
    simulate,
    walk_at,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.stats import kstest, multivariate_normal

from movestate.walk.continuous.kernels.motion import glide

ONE = Truth(sd=(1.0,), persistence=(2.0,), leaving=(0,), error=0.3)


def track(truth, n, seed=0):
    rng = np.random.default_rng(seed)
    return simulate(truth, irregular_hours(n, rng), rng)[0]


def dense_likelihood(points, covariance):
    """Of the differences from the first fix, which is what a flat prior on the first position leaves."""
    n = len(points)
    contrast = np.kron(np.hstack([-np.ones((n - 1, 1)), np.eye(n - 1)]), np.eye(2))
    return multivariate_normal(cov=contrast @ covariance @ contrast.T).logpdf(contrast @ points.ravel())


def error_blocks(fixes):
    x, y, r = (fixes[name].to_numpy() for name in ("x_scale", "y_scale", "xy_correlation"))
    return np.moveaxis(np.array([[x * x, r * x * y], [r * x * y, y * y]]), 2, 0)


def block_diagonal(blocks):
    return np.einsum("st,sij->sitj", np.eye(len(blocks)), blocks).reshape(2 * len(blocks), -1)


def with_ellipses(fixes, rng):
    x_scale, y_scale = rng.uniform(0.1, 1, (2, len(fixes)))
    return fixes.assign(x_scale=x_scale, y_scale=y_scale, xy_correlation=rng.uniform(-0.9, 0.9, len(fixes)))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.floats(-14, 5))
def test_the_noise_of_a_step_keeps_its_digits(log_ratio):
    x = np.exp(log_ratio)
    wander = 2 * quad(lambda s: np.expm1(-s) ** 2, 0, x, epsabs=0, epsrel=1e-13, limit=200)[0]
    assert glide(1.0, 1.0, np.array(x))[2] == pytest.approx(wander, rel=1e-11)


def test_one_state_equals_a_dense_gaussian():
    fixes = with_ellipses(track(ONE, 40), np.random.default_rng(1))
    fixes.loc[7, "time"] = fixes.loc[6, "time"]
    fixes.loc[::3, ["x_scale", "y_scale"]] = np.nan
    errors = np.where(fixes["x_scale"].isna().to_numpy()[:, None, None], ONE.error**2 * np.eye(2), error_blocks(fixes))
    covariance = np.kron(position_covariance(1, 2, hours_of(fixes["time"])), np.eye(2)) + block_diagonal(errors)
    expected = dense_likelihood(fixes[["x", "y"]].to_numpy(), covariance)
    assert walk_at(ONE, fixes).log_likelihood == pytest.approx(expected, abs=1e-4)


def test_argos_errors_equal_a_dense_gaussian():
    rng, n = np.random.default_rng(2), 30
    fixes = with_ellipses(track(ONE, n), rng).assign(error_model="ellipse", argos_class=rng.choice(["A", "B"], n))
    sizes = {"major_factor": 0.8, "minor_factor": 1.3, "argos_power": 0.5, "carry_over": 0.6}
    variances, axes = np.linalg.eigh(error_blocks(fixes))
    white = np.einsum("tik,tk,tjk->tij", axes, np.array([1.3, 0.8]) ** 2 * variances**0.5, axes)
    shares = (
        0.6
        * (variances / variances[:, 1:]) ** 0.25
        * ((fixes["argos_class"] == "B") & (fixes.index > 0)).to_numpy()[:, None]
    )
    carry, hours = block_diagonal(np.einsum("tik,tk,tjk->tij", axes, shares, axes)), hours_of(fixes["time"])
    seen = np.kron(position_covariance(1, 2, hours) + 0.4**2 * np.exp(-np.abs(hours - hours[:, None]) / 3), np.eye(2))
    pulled, undo = np.eye(2 * n) - carry, np.linalg.inv(np.eye(2 * n) - carry @ np.eye(2 * n, k=-2))
    covariance = undo @ (pulled @ seen @ pulled.T + block_diagonal(white)) @ undo.T
    walk = walk_at(ONE, fixes, **sizes, drift_scale=0.4, drift_time=3 * 3600)
    assert walk.log_likelihood == pytest.approx(dense_likelihood(fixes[["x", "y"]].to_numpy(), covariance), abs=1e-4)


def test_one_state_draws_have_the_dense_posterior():
    fixes = track(ONE, 400).iloc[:300]
    wanted = pd.DataFrame({"id": "a", "time": START + pd.to_timedelta([3.3, 3.4, 100.5, 250.2], unit="h")})
    walk, n = walk_at(ONE, fixes), len(fixes)
    nodes = walk.applied.nodes.including(clock := walk.applied.record.clock_of(wanted.assign(segment=1)))
    passes, rng = (
        replace(walk.applied.likelihood, nodes=nodes).passes(walk.solution.theta[None]),
        np.random.default_rng(0),
    )
    offsets = passes.trace(passes.choose(250, rng), np.searchsorted(nodes.clock, clock), rng).reshape(4, -1)
    drawn = (offsets.T + walk.applied.record.guide.points[walk.applied.record.last_fix(clock)]).real

    joint = position_covariance(1, 2, hours_of(pd.concat([fixes["time"], wanted["time"]]))) + 1e6
    gain = np.linalg.solve(joint[:n, :n] + ONE.error**2 * np.eye(n), joint[:n, n:]).T
    covariance = joint[n:, n:] - gain @ joint[:n, n:]
    sd = np.sqrt(np.diag(covariance))
    assert np.abs((drawn.mean(axis=0) - gain @ fixes["x"]) / sd).max() < 0.08
    assert np.abs((np.cov(drawn.T) - covariance) / np.outer(sd, sd)).max() < 0.1


THREE = Truth(sd=(0.05, 0.4, 2.0), persistence=(0.5, 1, 1.5), leaving=(0.2, 0.1, 0.3))


@pytest.mark.parametrize("truth", [Truth(), Truth(fresh=False), Truth(swerves=(0.1, 0.5)), THREE])
def test_several_states_are_near_enumeration(truth):
    misses = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        fixes, _ = simulate(truth, np.array([0.0, 1, 2, 4, 5, 6]), rng)
        walk = walk_at(truth, fixes)
        exact, chances = enumerate_paths(truth, fixes, np.arange(7.0))
        found = walk.decode(level=None).filter(regex=r"^p\d$").to_numpy()
        misses.append([abs(walk.log_likelihood - exact), np.abs(found - chances[[0, 1, 2, 4, 5, 6]]).max()])
    assert (np.median(misses, axis=0) < [0.4, 0.04]).all()
    assert (np.max(misses, axis=0) < [2.5, 0.15]).all()


@pytest.mark.parametrize("truth", [Truth(), Truth(fresh=False)])
def test_one_step_merges_nothing_and_so_is_exact(truth):
    for distance in (0.02, 0.3, 2):
        fixes = pd.DataFrame(
            {"id": "a", "time": START + pd.to_timedelta([0, 1], unit="h"), "x": [0, distance], "y": 1e-3 / 7}
        )
        fixes.loc[1, "y"] = 0
        assert walk_at(truth, fixes).log_likelihood == pytest.approx(
            enumerate_paths(truth, fixes, np.arange(2.0))[0], abs=1e-4
        )


def test_a_long_track_is_near_a_particle_filter():
    truth = Truth(sd=(0.1, 1.0), persistence=(1.0, 1.5), leaving=(1 / 48, 1 / 36))
    fixes = track(truth, 200)
    exact = particle_filter(truth, fixes, 3000, np.random.default_rng(0))
    assert abs(walk_at(truth, fixes).log_likelihood - exact) < 0.02 * len(fixes)


def test_lanes_give_the_gradient():
    walk = walk_at(THREE, track(THREE, 200), tail=0.1)
    likelihood, theta = walk.applied.likelihood, walk.solution.theta
    steps = 1e-4 * np.eye(len(theta))
    expected = (likelihood.values(theta + steps) - likelihood.values(theta - steps)) / 2e-4
    np.testing.assert_allclose(likelihood.evaluate(theta[None], 1e-6).gradient[0], expected, atol=2e-3)


def test_residuals_are_whitened_innovations():
    fixes = track(ONE, 30)
    covariance = position_covariance(1, 2, hours_of(fixes["time"])) + ONE.error**2 * np.eye(30) + 1e7
    expected = np.linalg.solve(np.linalg.cholesky(covariance), fixes[["x", "y"]].to_numpy())
    found = walk_at(ONE, fixes).residuals()
    assert found.iloc[0, 2:].isna().all()
    np.testing.assert_allclose(found.iloc[1:, 2:], expected[1:], atol=1e-4)


@pytest.mark.parametrize("truth", [Truth(success=(0.4, 0.9)), Truth(fresh=False), Truth(swerves=(0.1, 0.5))])
def test_simulations_have_normal_residuals_and_the_right_shares(truth):
    rng = np.random.default_rng(0)
    walk = walk_at(truth, simulate(truth, np.arange(2500) / 4, rng)[0], tail=0.05)
    fixes = walk.simulate(seed=1)
    residuals = walk.residuals(fixes).dropna()
    assert max(kstest(residuals[axis], "norm").statistic for axis in "xy") < 0.04
    assert np.mean(walk.decode(fixes, level=None).eval("state == state_original")) > 0.9
