"""Covariates, cycles, smooths and random effects."""

import numpy as np
import pandas as pd
import pytest
from hmm_data import COUNTS, MOVEMENT, counts, pick, track, two_state_matrices
from numpy.testing import assert_allclose
from scipy import special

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
