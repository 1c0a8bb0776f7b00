"""The tables behind the check plots, and their sentences."""

import numpy as np
import pandas as pd
import pytest
from hmm_data import COUNTS, MOVEMENT, counts, track
from scipy import stats

import movestate as ms
from movestate.hmm.checks import autocorrelation_table, qq_table, simulation_checks
from movestate.results.residuals import check_residuals


def one_state(values, **columns):
    return ms.HMM({"value": ms.Normal()}, 1).fit(pd.DataFrame({"value": values} | columns))


def inside(table):
    return table["observed"].between(table["lower"], table["upper"]).mean()


def test_qq_points_and_bands_are_those_of_order_statistics():
    values = np.random.default_rng(0).normal(size=60)
    table = qq_table(one_state(values))
    np.testing.assert_allclose(table["observed"], np.sort(stats.zscore(values)), atol=1e-4)
    samples = np.sort(np.random.default_rng(1).normal(size=(20_000, 60)))
    np.testing.assert_allclose(table[["lower", "upper"]].T, np.quantile(samples, [0.025, 0.975], axis=0), atol=0.05)


def test_a_long_series_is_thinned_but_keeps_its_extremes():
    fit = one_state(np.random.default_rng(0).normal(size=50_000))
    table, residuals = qq_table(fit), fit.residuals()["value"]
    assert len(table) <= 400
    assert table["observed"].iloc[[0, -1]].tolist() == [residuals.min(), residuals.max()]


def test_autocorrelation_skips_gaps_and_never_crosses_segments():
    # Each segment starts with the value on which the one before it ended.
    values = np.repeat(np.random.default_rng(0).normal(size=501), 2)[1:-1]
    values[10] = np.nan
    table = autocorrelation_table(one_state(values, segment=np.arange(1000) // 2))
    assert table[["lag", "pairs"]].to_numpy().tolist() == [[1, 499]]
    assert table["observed"][0] == pytest.approx(pd.Series(values[::2]).corr(pd.Series(values[1::2])), abs=0.01)
    assert table["upper"][0] == pytest.approx(1.96 / np.sqrt(499), rel=1e-3)


@pytest.mark.parametrize(("streams", "data"), [(MOVEMENT, track(1000)), (COUNTS, counts(1000))])
def test_a_true_model_passes(streams, data):
    checks = ms.HMM(streams).fit(data).check()
    assert min(map(inside, [checks.qq, checks.autocorrelation, *checks.simulated])) > 0.75
    assert checks.passed


def test_heavy_tails_and_memory_are_named():
    rng = np.random.default_rng(0)
    assert "beyond ±3" in repr(one_state(rng.standard_t(3, 2000)).check())
    assert "not normal" in repr(one_state(rng.random(2000)).check())
    text = " ".join(one_state(np.convolve(rng.normal(size=2000), [1, 1], "valid")).check().sentences)
    assert "autocorrelated, most at lag 1" in text
    assert "At lag 1 the autocorrelation of value" in text


def test_bouts_of_one_length_are_unlike_the_model_s():
    state = np.arange(1200) // 8 % 2
    fit = ms.HMM(COUNTS).fit(pd.DataFrame({"count": np.random.default_rng(0).poisson(1 + 40 * state)}))
    bouts = simulation_checks(fit).bouts
    assert (bouts["observed"] == 1).all()
    np.testing.assert_allclose(bouts["simulated"], (7 / 8) ** (bouts["length"] - 1), atol=0.03)
    assert "decoded bouts" in repr(fit.check())


@pytest.mark.parametrize("options", [{"lags": 0}, {"replicates": 3}, {"level": 95}])
def test_impossible_options_are_refused(options):
    with pytest.raises(ms.MovestateError, match=next(iter(options))):
        simulation_checks(one_state(np.arange(30.0)), **options)


@pytest.mark.parametrize("seed", range(3))
def test_counts_that_vary_less_than_a_poisson_do_not_pass(shared, seed):
    checks = ms.HMM({"arousal": ms.Poisson()}).fit(pd.read_csv(shared / "data" / "tinnitus.csv")).check(seed=seed)
    assert inside(checks.qq) < 0.55
    assert (checks.findings[0].kind, checks.passed) == ("residuals_not_normal", False)


def test_the_verdict_on_shape_agrees_with_the_band_and_is_seldom_a_false_alarm():
    rng, alarms = np.random.default_rng(0), []
    for n, sd in zip(rng.choice([40, 90, 300], 200), np.resize([1, 0.7], 200), strict=True):
        checks = check_residuals({"y": rng.normal(0, sd, n)}, np.zeros(n, dtype=int), 0.95)
        assert inside(checks.qq) >= 2 / 3 or checks.findings[0].is_doubt
        alarms += [checks.findings[0].is_doubt] * int(sd == 1)
    assert np.mean(alarms) <= 0.06
