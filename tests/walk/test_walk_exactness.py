"""The sampler against dense linear algebra, enumeration and other software."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
import walk_data
from scipy.special import beta
from threadpoolctl import threadpool_limits

import movestate as ms
from movestate.walk.switching.sampler import chains, tuning
from movestate.walk.switching.sampler.integration import integrate_path, whole_segment
from movestate.walk.switching.sampler.observation import gather_evidence, size_fixes
from movestate.walk.switching.sampler.problem import Workspace
from movestate.walk.switching.setup.parameters import natural_values
from movestate.walk.switching.setup.setting import Setting


def dense(hours, points, precisions, persistence, noise, first_share):
    """Log-likelihood up to a constant, and the mean and covariance of the path. `persistence` is for nodes 2 on."""
    n = len(persistence) + 2
    steps = np.diff(np.eye(n), axis=0)
    jolts = steps - np.r_[0, persistence][:, None] * np.roll(steps, 1, axis=0)
    jolts[0] *= np.sqrt(first_share)
    seen = np.column_stack([np.interp(hours, np.arange(n), column) for column in np.eye(n)])
    precision = np.kron(jolts.T @ jolts, np.diag(np.asarray(noise) ** -2.0))
    precision += np.einsum("js,jab,jt->satb", seen, precisions, seen).reshape(2 * n, 2 * n)
    pull = np.einsum("js,jab,jb->sa", seen, precisions, points).ravel()
    covariance = np.linalg.inv(precision)
    quadratic = pull @ covariance @ pull - np.einsum("ja,jab,jb", points, precisions, points)
    volume = np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(precisions)[1].sum()
    return (quadratic + volume) / 2 - (n - 1) * np.log(noise).sum() + np.log(first_share), covariance @ pull, covariance


@pytest.mark.parametrize("seed", range(12))
def test_integrated_likelihood_is_that_of_the_dense_gaussian(seed):
    rng = np.random.default_rng(seed)
    n_nodes = rng.integers(3, 25)
    hours = np.r_[0, np.sort(rng.uniform(0, n_nodes - 1, rng.integers(1, 30))), n_nodes - 1].round(2)
    fixes = walk_data.observe(rng, walk_data.walk(rng, n_nodes)[0], hours, rng.uniform(0.05, 3, (len(hours), 2)))
    fixes["xy_correlation"] = rng.uniform(-0.95, 0.95, len(fixes))
    model = ms.SwitchingWalk(3, "1h", starts_moving=seed % 2)
    setting = Setting.of(model, fixes)
    problem = setting.problem
    chain, work = setting.start(rng), Workspace.of(problem)
    chain.weights[:] = rng.gamma(2, size=len(fixes))

    constant = size_fixes(problem.fixes, np.array([0.0, 1.0]), work) + np.log(chain.weights).sum()
    gather_evidence(problem.fixes, chain.weights, 0, n_nodes - 1, work)
    found = constant + integrate_path(problem.nodes, whole_segment(problem, chain.values, 0), chain, work)

    x, y, r = setting.table[["x_scale", "y_scale", "xy_correlation"]].to_numpy().T
    precisions = np.linalg.inv(np.array([[x * x, r * x * y], [r * x * y, y * y]]).T) * chain.weights[:, None, None]
    values = natural_values(problem.layout, chain.values)
    points = setting.table[["x", "y"]].to_numpy()
    expected = dense(hours, points, precisions, values[chain.states[2:]], values[3:5], 1 - seed % 2 * values[2] ** 2)
    assert found == pytest.approx(expected[0], abs=1e-6)


def test_states_and_positions_match_a_sum_over_every_sequence_of_states(monkeypatch):
    """Quadrature over the parameters, exact in states and path, against all the moves with slow stretches forced."""
    rng = np.random.default_rng(3)
    hours = np.array([0, 0.4, 1, 2, 2.7, 4, 4, 5.5, 6])
    path = np.array([[0, 0], [3, 1], [6, 2], [9, 3], [9, 3.5], [8.5, 3], [9, 3]])
    fixes = walk_data.observe(rng, path, hours, 0.6)
    fixes.loc[4, "y"] += 3
    points, sequences = fixes[["x", "y"]].to_numpy(), np.array(list(itertools.product([0, 1], repeat=5)))

    def tune(problem, draws):
        return tuning.tune(problem, draws)._replace(slow_stretches=np.array([[1, 2, 2], [4, 5, 3]]))

    monkeypatch.setattr(chains, "tune", tune)
    track = ms.SwitchingWalk(2, "1h", noise_prior=1.5, df=np.inf).fit(fixes, seed=1, draws=5000).track()

    # Gauss-Legendre rules over the ordered persistences; the chances of staying integrate to beta functions.
    roots, weights = np.polynomial.legendre.leggauss(7)
    high, ratio = (grid.ravel() for grid in np.meshgrid((roots + 1) / 2, (roots + 1) / 2))
    persistence = np.column_stack([high * ratio, high])[:, sequences]
    mass = (np.outer(weights, weights).ravel() * high)[:, None]
    for state in (0, 1):
        leaving, stays = sequences[:, :-1] == state, sequences[:, 1:] == state
        mass = mass * beta(1 + (leaving & stays).sum(axis=1), 1 + (leaving & ~stays).sum(axis=1))
    steps = np.diff(np.eye(7), axis=0)
    jolts = steps - np.pad(persistence, [(0, 0), (0, 0), (1, 0)])[..., None] * np.roll(steps, 1, axis=0)
    seen = np.column_stack([np.interp(hours, np.arange(7), column) for column in np.eye(7)]) / 0.6
    noise = np.geomspace(0.02, 6, 24)[:, None, None]
    with threadpool_limits(1):
        covariance = np.linalg.inv(seen.T @ seen + jolts.mT @ jolts / noise[..., None, None] ** 2)
        volume = np.linalg.slogdet(covariance)[1] / 2 - 5 * np.log(noise) - (noise / 1.5) ** 2 / 2
    pull = seen.T @ (points - points.mean(axis=0)) / 0.6
    means = covariance @ pull
    logs = volume[..., None] + (means * pull).sum(axis=-2) / 2
    likelihood = np.exp(logs - logs.max(axis=(0, 1, 2)))
    # Given persistences and states, the two axes are independent.
    joint = likelihood * mass[..., None] * likelihood.sum(axis=0)[..., ::-1]
    joint /= joint.sum(axis=(0, 1, 2))
    p2 = joint[..., 0].sum(axis=(0, 1)) @ sequences
    mean = np.einsum("npsa,npsta->ta", joint, means)
    square = np.einsum("npsa,npsta->ta", joint, means**2 + np.einsum("...tt->...t", covariance)[..., None])
    np.testing.assert_allclose(track["p2"][2:], p2, atol=0.02)
    np.testing.assert_allclose(track[["x", "y"]], mean + points.mean(axis=0), atol=0.03)
    np.testing.assert_allclose(track[["x_sd", "y_sd"]], np.sqrt(square - mean**2), rtol=0.03)


@pytest.mark.parametrize(("name", "n_states", "interval"), [("simulated", 2, "1h"), ("motus_49237", 1, "2min")])
def test_posterior_matches_the_reference(shared, name, n_states, interval):
    fixes = pd.read_csv(shared / "data" / f"walk_{name}.csv")
    posterior = ms.SwitchingWalk(n_states, interval, noise_prior=5).fit(fixes, seed=1, draws=4000)
    assert posterior.converged
    reference = json.loads((shared / "reference" / f"walk_{name}.json").read_text())
    del reference["model"]
    table = posterior.parameters()
    for parameter, answers in reference.items():
        found, expected = table[table["parameter"] == parameter], pd.json_normalize(answers)
        # Both sides have thousands of effective draws, so an error of the mean is about 0.03 sd.
        np.testing.assert_array_less(np.abs(found["estimate"].to_numpy() - expected["mean"]), 0.1 * expected["sd"])
        np.testing.assert_allclose(found["sd"], expected["sd"], rtol=0.1)

    track, rows = posterior.track(), pd.read_csv(shared / "reference" / f"walk_{name}_rows.csv", parse_dates=["time"])
    assert (track["time"] == rows["time"]).all()
    for axis in "xy":
        np.testing.assert_array_less(np.abs(track[axis] - rows[f"{axis}_mean"]), 0.1 * rows[f"{axis}_sd"])
        np.testing.assert_allclose(track[f"{axis}_sd"], rows[f"{axis}_sd"], rtol=0.07)
    if "p2" in rows:
        np.testing.assert_allclose(track["p2"], rows["p2"], atol=0.04)


def test_fixes_that_say_nothing_return_the_priors():
    fixes = walk_data.fixes(n_nodes=12).assign(x_scale=1e4, y_scale=1e4)
    model = ms.SwitchingWalk(2, "1h", noise_prior=2, persistence_prior=(2, 1), stay_prior=4)
    table = model.fit(fixes, seed=1, draws=4000).parameters().set_index("parameter")
    # The lesser and greater of two Beta(2, 1); a half-normal; Beta(4, 1).
    np.testing.assert_allclose(table.loc["persistence", "estimate"], [8 / 15, 4 / 5], atol=0.012)
    np.testing.assert_allclose(table.loc[["noise_x", "noise_y"], "estimate"], 2 * np.sqrt(2 / np.pi), rtol=0.04)
    np.testing.assert_allclose(table.loc["stay", ["estimate", "sd"]], [[0.8, np.sqrt(4 / 150)]] * 2, atol=0.01)


def test_a_path_with_two_rival_routes_visits_each_as_often_as_it_should():
    """Two fixes at one time contradict each other, and by symmetry each is the outlier half the time."""
    hours = np.r_[np.arange(21), 10]
    fixes = walk_data.observe(np.random.default_rng(1), walk_data.walk(np.random.default_rng(1), 21)[0], hours, 0.1)
    fixes["y"] = np.r_[np.zeros(10), 0.6, np.zeros(10), -0.6]
    fixes["y_scale"] = np.where(hours == 10, 0.07, 3)
    posterior = ms.SwitchingWalk(1, "1h").fit(fixes, seed=1)
    assert posterior.converged
    y = posterior.draws(4000).query("time == time.unique()[10]")["y"]
    assert (y > 0.3).mean() == pytest.approx(0.5, abs=0.06)
    assert (y.abs() < 0.3).mean() < 0.1
