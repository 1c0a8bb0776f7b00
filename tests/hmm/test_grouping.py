"""Behaviours made of several inner states, and the names of states."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hmm_data import markov_path, pick
from numpy.testing import assert_allclose
from scipy import stats

import movestate as ms

GROUPS = [1, 1, 2]


@pytest.fixture(scope="module")
def plain():
    """Rest is a mixture of two gammas, with some zeros. Warmth makes the animal leave it, with a slope of 1."""
    rng = np.random.default_rng(0)
    warmth = rng.normal(size=4000)
    leaving = 1 / (1 + np.exp(3 - warmth))
    rest = np.stack([0.6 * (1 - leaving), 0.4 * (1 - leaving), leaving], axis=1)
    path = markov_path(np.stack([rest, rest, np.tile([0.05, 0.05, 0.9], (4000, 1))], axis=1), 4000, rng)
    step = rng.gamma(6, np.array([1, 8, 60])[path] / 6) * (rng.random(4000) > 0.3 * (path == 0))
    table = pd.DataFrame({"step": step, "warmth": warmth, "truth": np.take(GROUPS, path)})
    return ms.HMM({"step": ms.Gamma()}, 3, transitions="~ warmth").fit(table, starts=6)


def test_probabilities_are_sums_and_the_likelihood_is_unchanged(plain):
    fit, inner = plain.grouped(GROUPS), plain.decode()
    decoded = fit.decode(level=0.95)
    assert (fit.n_states, fit.model.n_states, fit.inner.n_states, fit.aic) == (2, 2, 3, plain.aic)
    assert_allclose(decoded["p1"], inner["p1"] + inner["p2"], atol=1e-9)
    assert (decoded["state"] == plain.data["truth"]).mean() > 0.99
    assert fit.time_budget(draws=20)["share"][0] == pytest.approx(decoded["p1"].mean())
    assert set(fit.bouts(draws=20)["state"]) == set(fit.simulate(seed=0)["state"]) == {1, 2}
    assert set(fit.check().simulated.bouts["state"]) == {1, 2}
    pd.testing.assert_frame_equal(fit.residuals(), plain.residuals())
    pd.testing.assert_frame_equal(fit.inner.parameters(), plain.parameters())


def test_parameters_describe_the_behaviours_own_rows(plain):
    fit, rest = plain.grouped(GROUPS), plain.data.query("truth == 1")["step"]
    values, moving = fit.values(), rest[rest > 0]
    found = [values["step"][name][0] for name in ("mean", "sd", "zero_mass")]
    assert found == pytest.approx([moving.mean(), moving.std(), (rest == 0).mean()], rel=0.04)
    assert_allclose(values["stationary"] @ values["transition_matrix"], values["stationary"])
    slopes = fit.parameters(0.99).query("term == 'warmth'")
    assert (slopes["lower"] < [1, 0]).all()
    assert (slopes["upper"] > [1, 0]).all()
    assert (slopes["se"] < 0.2).all()
    assert pick(fit.predict({"warmth": [2]}), "1 -> 2")["estimate"].item() == pytest.approx(1 / (1 + np.e), rel=0.25)


def test_the_best_path_sums_over_inner_states():
    rng = np.random.default_rng(3)
    family = {"y": ms.Normal(sd=1)}
    fit = ms.HMM(family, 3).fit(pd.DataFrame({"y": rng.normal(np.repeat(rng.integers(0, 3, 200), 4))}), starts=3)
    values, paths = fit.values(), np.array(list(product(range(3), repeat=7)))
    prior = values["stationary"][paths[:, 0]] * values["transition_matrix"][paths[:, :-1], paths[:, 1:]].prod(axis=1)
    for y in rng.normal(1, 1.3, (10, 7)):
        joint = prior * stats.norm.pdf(y, values["y"]["mean"][paths]).prod(axis=1)
        by_behaviours = pd.Series(joint).groupby(list(np.take(GROUPS, paths).T)).sum()
        best = tuple(fit.grouped(GROUPS).decode(pd.DataFrame({"y": y}))["state"])
        assert by_behaviours[best] > 0.9 * by_behaviours.max()


def test_groups_and_names_are_saved_and_reach_every_table(plain, tmp_path):
    fit = plain.grouped(GROUPS).named(["rest", "travel"])
    fit.save(tmp_path / "model.json")
    loaded = ms.load(tmp_path / "model.json")
    pd.testing.assert_frame_equal(loaded.parameters(), fit.parameters())
    assert loaded.behaviour_of_state == GROUPS
    data = plain.data
    tables = loaded.decode(data), loaded.time_budget(data=data, draws=20), loaded.predict(), loaded.simulate(data)
    for table in (*tables, fit.bouts(draws=20), fit.stays()):
        assert table["state_name"].tolist() == np.take(["rest", "travel"], table["state"] - 1).tolist()
    assert plain.state_names is None
    assert plain.grouped(GROUPS).state_descriptions == ("slow", "fast")
    assert fit.model.fit(data, init=fit).state_names == ("rest", "travel")


@pytest.mark.parametrize("groups", [[1, 2], [1, 3, 3], [0, 1, 1]])
def test_groups_must_number_every_state(plain, groups):
    with pytest.raises(ms.ModelError, match="groups must"):
        plain.grouped(groups)


def test_a_mixture_that_follows_the_clock_is_described_by_all_its_rows(tmp_path):
    rng, hour = np.random.default_rng(1), np.arange(2400) % 24
    path = np.where(
        np.repeat(rng.random(240) < 0.4, 10), 2, rng.random(2400) < np.where(abs(hour - 12) < 6, 0.97, 0.03)
    )
    table = pd.DataFrame({"hour": hour, "step": rng.gamma(9, np.array([1, 6, 60])[path] / 9)})
    table["angle"] = rng.vonmises(np.where(path == 2, 0, np.pi), 1)
    model = ms.HMM({"step": ms.Gamma(), "angle": ms.VonMises()}, 3, transitions="~ cycle(hour, period=24)")
    fit = model.fit(table, starts=3).grouped(GROUPS)
    fit.save(tmp_path / "model.json")
    assert ms.load(tmp_path / "model.json").values()["step"]["mean"][0] == pytest.approx(
        table["step"][path < 2].mean(), rel=0.02
    )
    # The mean turn lies at π, where refits fall on both sides.
    turn = fit.parameters(method=ms.Bootstrap(20)).query("component == 'angle' and parameter == 'mean'").iloc[0]
    assert turn["lower"] < turn["estimate"] < turn["upper"] < turn["lower"] + 0.5


def test_a_slope_includes_the_shift_between_inner_states():
    rng = np.random.default_rng(2)
    x = rng.normal(size=2400)
    path = np.where(np.repeat(rng.random(240) < 0.4, 10), 2, rng.random(2400) < 1 / (1 + np.exp(-2 * x)))
    table = pd.DataFrame({"x": x, "step": rng.gamma(9, np.array([1, 6, 60])[path] / 9)})
    fit = ms.HMM({"step": ms.Gamma(mean="~ x")}, 3, transitions="~ x").fit(table, starts=3).grouped(GROUPS)
    expected = np.diff(np.log(1 + 5 / (1 + np.exp([2, -2])))).item() / 2
    assert pick(fit.parameters(), "mean: x", 1)["estimate"] == pytest.approx(expected, abs=0.06)
