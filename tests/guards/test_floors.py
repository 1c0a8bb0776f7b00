"""A state that sits on one exact value gets a point mass there, in any continuous family."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from odd_data import series, share_right, spoilt, states
from scipy import stats

import movestate as ms


def test_surface_zeros(shared):
    table = pd.read_csv(shared / "cases" / "surface_zeros.csv")
    choice = ms.compare_states(ms.HMM({"depth": ms.Normal()}), table[["depth"]], n_states=range(1, 4))
    assert choice.recommended == 2
    assert choice.best.values()["depth"]["mean"][1] == pytest.approx(40, abs=0.5)
    assert (choice.best.decode()["state"] == table["true_state"]).all()


@pytest.mark.parametrize(
    ("family", "point", "mass"),
    [
        (ms.Normal, 0, "zero_mass"),
        (ms.StudentT, -2.5, "floor_mass"),
        (ms.Gamma, 0.5, "floor_mass"),
        (ms.Weibull, 1, "one_mass"),
        (ms.Normal, 255, "ceiling_mass"),
        (ms.LogNormal, 4095, "ceiling_mass"),
    ],
)
@pytest.mark.parametrize("digits", [0, 6])
def test_a_state_on_a_floor_or_ceiling(family, point, mass, digits, tmp_path):
    rng = np.random.default_rng(digits)
    resting = states(rng) == 0
    y = np.where(resting, point, rng.normal(40, 6, 1000).round(digits))
    table, free = pd.DataFrame({"y": y, "truth": 1 + (resting == (point > 40))}), int(point < 40)
    fit = ms.HMM({"y": family()}).fit(table)
    assert share_right(fit, table) == 1
    assert_allclose(fit.values()["y"][mass][[free, 1 - free]], [0, 1], atol=1e-4)
    assert fit.wild_values().empty
    fit.save(tmp_path / "model.json")
    simulated = ms.load(tmp_path / "model.json").simulate(2000, seed=0)
    assert simulated.groupby("state")["y"].mean().to_numpy()[[free, 1 - free]] == pytest.approx([40, point], abs=0.8)


def test_a_state_at_zero_between_values_of_either_sign():
    rng = np.random.default_rng(0)
    y = rng.normal(1, 2, 1000) * states(rng)
    fit = ms.HMM({"y": ms.Normal()}).fit({"y": y})
    assert (fit.decode()["state"] == 1 + (y != 0)).all()
    assert stats.kstest(fit.residuals()["y"], "norm").pvalue > 0.001


def test_the_likelihood_with_a_floor_and_a_ceiling():
    y = np.clip(np.random.default_rng(0).normal(50, 20, 1000), 30, 80)
    inside = y[(y > 30) & (y < 80)]
    counts = np.array([np.sum(y == 30), np.sum(y == 80), len(inside)])
    expected = counts @ np.log(counts / 1000) + stats.norm.logpdf(inside, inside.mean(), inside.std()).sum()
    assert ms.HMM({"y": ms.Normal()}, 1).fit({"y": y}).log_likelihood == pytest.approx(expected)


def test_a_floor_is_found_behind_wild_values():
    table = series().assign(y=lambda table: table["y"].where(table["truth"] == 2, 5.0))
    table, rows = spoilt(table, [-999, -4000, 9999])
    fit = ms.HMM({"y": ms.Normal()}).fit(table)
    assert fit.wild_values().index.tolist() == list(rows)
    assert share_right(fit, table) > 0.99


def test_normal_and_gamma_fits_of_surface_zeros_can_be_compared():
    table = series().assign(y=lambda table: table["y"] * (table["truth"] - 1))
    assert len(ms.compare_fits([ms.HMM({"y": family()}).fit(table) for family in (ms.Normal, ms.Gamma)])) == 2


def test_a_joint_normal_with_a_column_at_rest_is_refused_with_the_remedy():
    table = series().assign(depth=lambda table: series(seed=1)["y"] * (table["truth"] - 1))
    with pytest.raises(ms.DataError, match=r"'depth' stays at exactly 0.*stream of its own"):
        ms.HMM({("y", "depth"): ms.MultivariateNormal()}).fit(table)
