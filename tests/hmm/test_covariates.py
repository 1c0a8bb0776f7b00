"""Covariates, cycles, smooths and random effects."""

import numpy as np
import pandas as pd
import pytest
from hmm_data import COUNTS, MOVEMENT, counts, pick, track, two_state_matrices
from numpy.testing import assert_allclose
from scipy import signal, special

import movestate as ms


def test_the_covariate_of_a_row_governs_the_move_into_it():
    x = np.random.default_rng(0).normal(size=4000)
    table = counts(4000, (1, 12), two_state_matrices(-2 + x, -1.5)).assign(x=x)
    slope = pick(ms.HMM(COUNTS, transitions="~ x").fit(table).parameters(), "1 -> 2: x", 1)
    assert slope.lower < 1 < slope.upper < 1.3


def test_missing_covariates_are_filled_within_an_animal_only():
    table = counts().assign(id=np.repeat(["a", "b"], 200), x=np.random.default_rng(0).normal(size=400))
    table.loc[[200, 250], "x"] = table.loc[[201, 249], "x"].to_numpy()
    model, gaps = ms.HMM(COUNTS, transitions="~ x"), table.copy()
    gaps.loc[[200, 250], "x"] = np.nan
    fit = model.fit(gaps)
    assert fit.log_likelihood == model.fit(table).log_likelihood
    assert any("x is missing on 2 observed rows" in note for note in fit.notes())
    with pytest.raises(ms.DataError, match="no value at all for the animal 'b'"):
        model.fit(table.assign(x=table["x"].where(table["id"] == "a")))


def test_a_formula_sees_only_the_data():
    temperature = np.arange(400)
    with pytest.raises(ms.DataError, match="'temperature'"):
        ms.HMM(COUNTS, transitions="~ temperature").fit(counts(len(temperature)))


@pytest.mark.parametrize("term", ["cycle(hour, period=24)", "sin(2*pi*hour/24) + cos(2*pi*hour/24)", "s(utc_hour)"])
def test_occupancy_over_a_daily_cycle_lags_behind_the_stationary_distribution(term):
    time = pd.date_range("2024-01-01", periods=24_000, freq="h", tz="UTC")
    wave = np.cos(2 * np.pi * time.hour.to_numpy() / 24)
    matrices = two_state_matrices(-3 + 1.5 * wave, -3 - 1.5 * wave)
    table = counts(24_000, (1, 12), matrices).assign(time=time, hour=time.hour)
    fit = ms.HMM(COUNTS, transitions=f"~ {term}").fit(table, starts=1)
    predicted = pick(fit.predict({fit.model.covariates()[0]: np.arange(24)}), "occupancy").query("state == 2")
    seen = (table["truth"] == 2).groupby(table["hour"]).mean()
    stationary = matrices[:24, 0, 1] / (matrices[:24, 0, 1] + matrices[:24, 1, 0])
    assert_allclose(predicted["estimate"], seen, atol=0.025)
    assert np.abs(stationary - seen).max() > 0.25


def test_a_known_smooth_is_recovered_within_its_band():
    grid, inside = np.linspace(0.05, 0.95, 19), []
    for seed in range(8):
        x = np.random.default_rng(100 + seed).random(2000)
        table = track(2000, two_state_matrices(-2 + np.sin(2 * np.pi * x), -1.5), seed).assign(x=x)
        fit = ms.HMM(MOVEMENT, transitions="~ s(x)").fit(table, starts=1)
        band, truth = pick(fit.predict({"x": grid}), "1 -> 2"), special.expit(-2 + np.sin(2 * np.pi * grid))
        inside.append((band["lower"] < truth) & (truth < band["upper"]))
        curved, straight = fit.penalised_terms()["edf"]
        assert 2.5 < curved < 6.5
        assert fit.n_parameters == pytest.approx(10 + curved + straight)
    assert np.mean(inside) > 0.9


def test_a_random_effect_on_a_normal_mean_is_the_reml_estimate_of_a_balanced_design():
    rng = np.random.default_rng(0)
    y = rng.normal(50, 6, (15, 1)) + rng.normal(0, 10, (15, 40))
    fit = ms.HMM({"y": ms.Normal(mean="~ (1 | id)", sd=10)}, 1).fit(
        pd.DataFrame({"y": y.ravel(), "id": np.repeat(range(15), 40)})
    )
    variance = y.mean(axis=1).var(ddof=1) - 100 / 40
    shrunk = (y.mean(axis=1) - y.mean()) * variance / (variance + 100 / 40)
    assert pick(fit.parameters(), "mean: sd of re(id)", 1).estimate == pytest.approx(np.sqrt(variance), rel=0.01)
    assert_allclose(fit.random_effects()["estimate"], shrunk, atol=0.02)
    assert fit.n_parameters == pytest.approx(1 + 14 * variance / (variance + 100 / 40), abs=0.02)
    assert pick(fit.parameters(), "mean", 1).se == pytest.approx(np.sqrt((variance + 2.5) / 15), rel=0.08)


def test_random_effects_on_transitions_are_recovered_and_saved(tmp_path):
    effects = np.random.default_rng(0).normal(0, 0.7, 20)
    animals = [
        track(500, two_state_matrices(np.full(500, e - 2), -1.5), k).assign(id=f"a{k:02}")
        for k, e in enumerate(effects)
    ]
    table = pd.concat(animals, ignore_index=True)
    fit = ms.HMM(MOVEMENT, transitions="~ (1 | id)").fit(table, starts=2)
    varied, alike = (pick(fit.parameters(), f"{move}: sd of re(id)").iloc[0] for move in ("1 -> 2", "2 -> 1"))
    assert varied.lower < 0.7 < varied.upper
    assert alike.lower == 0
    assert pick(fit.random_effects(), "2 -> 1")["se"].min() > alike.upper / 10
    assert np.corrcoef(pick(fit.random_effects(), "1 -> 2")["estimate"], effects)[0, 1] > 0.85
    fit.save(tmp_path / "model.json")
    loaded = ms.load(tmp_path / "model.json")
    pd.testing.assert_frame_equal(loaded.parameters(), fit.parameters())
    stranger = loaded.decode(pd.DataFrame({"id": ["new"], "step": np.nan, "angle": np.nan}))
    assert stranger["p1"].iloc[0] == pytest.approx(fit.values()["stationary"][0])
    with pytest.raises(ms.DataError, match="no level 'new'"):
        fit.predict({"id": ["new"]})


def driven(seed, n_rows=9000):
    """Temperature, which changes slowly, raises the log-odds of leaving state 1 by 0.2 a degree from -2 at 15."""
    rng = np.random.default_rng(seed)
    warmth = 15 + signal.lfilter([1.6], [1, -0.95], rng.normal(size=n_rows))
    return counts(n_rows, (1, 12), two_state_matrices(-5 + 0.2 * warmth, -1.5), seed + 1).assign(warmth=warmth)


@pytest.mark.parametrize(("seed", "code"), [(1, -999), (2, 999), (3, -3.4e38)])
def test_a_missing_value_code_is_a_missing_value(seed, code):
    table, model = driven(seed, 2000), ms.HMM(COUNTS, transitions="~ warmth")
    is_lost = np.random.default_rng(seed).random(2000) < 0.03
    coded, empty = (model.fit(table.assign(warmth=table.warmth.mask(is_lost, v)), starts=2) for v in (code, np.nan))
    assert coded.log_likelihood == empty.log_likelihood
    assert any(f"warmth is {code:g} on {is_lost.sum()} rows" in note for note in coded.notes())


@pytest.mark.parametrize("seed", [1, 2])
def test_rows_after_a_sensor_died_change_neither_slope_nor_intercept(seed):
    table, model = driven(seed), ms.HMM(COUNTS, transitions="~ warmth")
    table = pd.concat([table[:3000], counts(6000, (1, 12), two_state_matrices(0.0, -3.0))], ignore_index=True)
    whole, alive = (model.fit(rows, starts=2).parameters() for rows in (table, table[:3000]))
    for term in ("1 -> 2: warmth", "1 -> 2: intercept"):
        found, expected = pick(whole, term, 1), pick(alive, term, 1)
        assert abs(found.estimate - expected.estimate) < 0.2 * expected.se
        assert found.se == pytest.approx(expected.se, rel=0.03)


def test_a_gap_in_a_covariate_of_the_mean_leaves_the_sd_and_the_states_right():
    table, rng = counts(2000), np.random.default_rng(1)
    x = rng.normal(size=2000)
    table = table.assign(y=20 * table.truth + 3 * x + rng.normal(size=2000), x=np.where(table.index < 700, x, np.nan))
    fit = ms.HMM({"y": ms.Normal(mean="~ x")}).fit(table, starts=2)
    assert_allclose(fit.values()["y"]["sd"], 1, atol=0.15)
    assert_allclose(pick(fit.parameters(), "mean: x")["estimate"], 3, atol=0.15)
    assert (fit.decode().state == table.truth).mean() > 0.99


@pytest.mark.parametrize("name", ["missing_code", "dead_sensor"])
def test_the_shared_cases_give_the_true_effect(shared, name):
    table = pd.read_csv(shared / f"cases/{name}.csv")
    fit = ms.HMM({"activity": ms.Normal()}, transitions="~ temperature").fit(table, starts=4)
    slope = pick(fit.parameters(), "1 -> 2: temperature", 1)
    assert 0.1 < slope.lower < 0.2 < slope.upper < 0.32


def test_a_level_that_looks_like_one_of_our_labels_stays_whole():
    levels = np.random.default_rng(0).choice(["habitat: open", "1 -> 2: x", "wood]"], 400)
    plain, odd = (
        ms.HMM({"count": ms.Poisson(rate="~ (1 | g)")}, transitions="~ g").fit(counts().assign(g=g), starts=2)
        for g in (pd.factorize(levels, sort=True)[0].astype(str).astype(object) + "a", levels)
    )
    assert_allclose(odd.parameters()["estimate"], plain.parameters()["estimate"])
    assert "g[habitat: open]" in odd.parameters()["term"].tolist()
    assert set(odd.random_effects()["level"]) == set(levels)


def test_random_slopes_are_in_the_users_units():
    rng = np.random.default_rng(0)
    slopes, x = rng.normal(0.02, 0.01, (15, 1)), np.tile(np.linspace(900, 1100, 40), (15, 1))
    y = rng.normal(0, 1, (15, 1)) + slopes * (x - 1000) + rng.normal(size=x.shape)
    table = pd.DataFrame({"y": y.ravel(), "x": x.ravel(), "id": np.repeat(range(15), 40)})
    fit = ms.HMM({"y": ms.Normal(mean="~ (x | id)", sd=1)}, 1).fit(table)
    own, noise = np.polyfit(x[0], y.T, 1)[0], 1 / (40 * x[0].var())
    variance = own.var(ddof=1) - noise
    assert pick(fit.parameters(), "mean: sd of re(x | id)", 1).estimate == pytest.approx(np.sqrt(variance), rel=0.01)
    assert pick(fit.parameters(), "mean: x", 1).estimate == pytest.approx(own.mean(), rel=1e-3)
    assert_allclose(
        fit.random_effects()["estimate"][15:], (own - own.mean()) * variance / (variance + noise), atol=1e-4
    )


@pytest.mark.parametrize("formula", ["~ s(u, by=g)", "~ s(u, v)"])
def test_curves_by_group_and_surfaces_are_recovered(formula):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"u": rng.random(1500), "v": 1000 * rng.random(1500), "g": rng.choice(["a", "b"], 1500)})
    truth = np.sin(5 * table.u) * (table.g == "a" if "by" in formula else table.v / 1000) + table.u
    fit = ms.HMM({"y": ms.Normal(mean=formula)}, 1).fit(table.assign(y=truth + rng.normal(0, 0.3, 1500)))
    band = pick(fit.predict(table[fit.model.covariates()][:200]), "mean")
    assert np.abs(band["estimate"].to_numpy() - truth[:200]).mean() < 0.04
    assert truth[:200].between(band["lower"].to_numpy(), band["upper"].to_numpy()).mean() > 0.85
