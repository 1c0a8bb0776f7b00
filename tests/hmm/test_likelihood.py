"""The likelihood against a plain forward algorithm, and its gradient against finite differences."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hmm_data import MOVEMENT, track
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import movestate as ms
from movestate.hmm.core import chain
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.core.structure import Structure
from movestate.hmm.data.series import Series
from movestate.hmm.data.table import Table
from movestate.hmm.estimation.starts import diverse_starts, split_starts


def awkward_table(seed):
    rng = np.random.default_rng(seed)
    table = track(80, seed=seed).assign(
        id=np.repeat(list("abcd"), [1, 2, 30, 47]),
        x=rng.normal(1e5, 10, 80),
        habitat=np.resize(["open", "wood", "wood", "marsh"], 80),
        count=rng.poisson(3, 80),
        label=np.where(np.arange(80) % 9 == 4, 1, np.nan),
    )
    table.loc[[5, 40], "step"] = 0
    table.loc[[0, 7, 8, 79], ["step", "angle"]] = np.nan
    return table


@st.composite
def models(draw):
    n_states = draw(st.integers(1, 4))
    streams = {
        "step": ms.Gamma(mean=draw(st.sampled_from([None, "~ x"])), zero_mass=draw(st.sampled_from([None, 0.1]))),
        "angle": ms.VonMises(mean=draw(st.sampled_from([None, np.pi]))),
        "count": ms.Poisson(rate=draw(st.sampled_from([None, "~ habitat", "~ (1 | id)"]))),
    }
    return ms.HMM(
        streams,
        n_states,
        transitions=draw(st.sampled_from(["~ 1", "~ x * habitat", "~ poly(x, 2)", "~ s(x, k=5)"])),
        initial=draw(st.sampled_from(["stationary", "free", [1 / n_states] * n_states])),
        forbidden=draw(st.sampled_from([[], [(1, 3)]])) if n_states > 2 else [],
        known_states=draw(st.sampled_from([None, "label"])),
    )


def somewhere(model, seed):
    rng = np.random.default_rng(seed)
    likelihood = Likelihood(*Structure.learn(model, Table(awkward_table(seed))))
    start = diverse_starts(likelihood.structure, likelihood.series, 2, rng)[1]
    return likelihood, start + rng.normal(0, 0.2, len(start))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(models(), st.integers(0, 1000))
def test_gradient_matches_finite_differences(model, seed):
    likelihood, theta = somewhere(model, seed)
    steps = 1e-5 * np.eye(len(theta))
    differences = (likelihood(theta + steps).value - likelihood(theta - steps).value) / 2e-5
    assert_allclose(likelihood(theta[None]).gradient[0], differences, rtol=1e-5, atol=1e-5)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(models().filter(lambda model: model.transitions != "~ 1"), st.integers(0, 1000), st.sampled_from([1, 25]))
def test_logits_row_by_row_give_what_stored_matrices_do(model, seed, stretch):
    likelihood, theta = somewhere(model, seed)
    # Far from the data, states are so sure that forbidden moves are wanted.
    thetas = np.array([theta, theta + stretch * np.random.default_rng(seed).normal(0, 0.1, len(theta))])
    found = []
    for share in (0, np.inf):
        with mock.patch.object(chain, "_OWN_SHARE", share):
            found.append(Likelihood(likelihood.structure, likelihood.series)(thetas, information=True))
    for by_logits, stored in zip(*found, strict=True):
        assert_allclose(by_logits, stored, rtol=1e-7, atol=1e-8)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(models(), st.integers(0, 1000))
def test_allowed_relabelling_changes_nothing(model, seed):
    likelihood, theta = somewhere(model, seed)
    structure = likelihood.structure
    order = structure.state_order(theta)
    relabelled = structure.relabel(theta, order)
    assert likelihood(relabelled[None]).value == pytest.approx(likelihood(theta[None]).value)
    assert_allclose(likelihood.smoothed(relabelled), likelihood.smoothed(theta)[order], atol=1e-9)


@pytest.mark.parametrize("initial", ["stationary", "free"])
@pytest.mark.parametrize("n_states", [1, 2, 3])
def test_a_state_divided_in_two_keeps_the_likelihood(n_states, initial):
    likelihood, theta = somewhere(ms.HMM(MOVEMENT, n_states, transitions="~ x", initial=initial), 1)
    larger = likelihood.structure.resized(n_states + 1)
    start = split_starts(likelihood.structure, theta, larger, 1, np.random.default_rng(0))
    assert Likelihood(larger, likelihood.series)(start).value == pytest.approx(likelihood(theta[None]).value)


def test_conventions_against_a_plain_forward_algorithm():
    table = awkward_table(0)
    fit = ms.HMM(MOVEMENT, transitions="~ x").fit(table)
    values = fit.values()
    step, angle, coefficient = values["step"], values["angle"], list(values["coefficients"].values())
    total = 0.0
    for _, rows in table.groupby("id"):
        forward = None
        for row in rows.itertuples():
            up, down = special.expit([coefficient[k] + coefficient[k + 1] * row.x for k in (0, 2)])
            before = (
                np.array([down, up]) / (up + down) if forward is None else forward @ [[1 - up, up], [down, 1 - down]]
            )
            positive = stats.gamma.pdf(row.step, (step["mean"] / step["sd"]) ** 2, scale=step["sd"] ** 2 / step["mean"])
            density = step["zero_mass"] if row.step == 0 else (1 - step["zero_mass"]) * positive
            density = density * stats.vonmises.pdf(row.angle, angle["concentration"], angle["mean"])
            forward = before * np.nan_to_num(density, nan=1)
        total += np.log(forward.sum())
    assert fit.log_likelihood == pytest.approx(total, abs=1e-7)
    assert fit.bic == pytest.approx(14 * np.log(76) - 2 * total)


def test_many_tracks_are_shared_between_cores_without_changing_the_answer():
    one = track(1000)
    small, theta = somewhere(ms.HMM(MOVEMENT, transitions="~ 1"), 0)
    model, families = small.structure.model, small.structure.learnt.families
    single = Likelihood(small.structure, Series.of(Table(one), model, families))(theta[None])
    many = Likelihood(
        small.structure, Series.of(Table(pd.concat([one.assign(id=k) for k in range(120)])), model, families)
    )
    with ms.workers(1):
        alone = many(theta[None])
    assert_allclose(alone.gradient, 120 * single.gradient, rtol=1e-9, atol=1e-7)
    assert np.array_equal(alone.gradient, many(theta[None]).gradient)
