"""Intervals, decoding, time budgets, residuals and saved models."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hmm_data import COUNTS, MOVEMENT, counts, pick, track
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import movestate as ms
from movestate.hmm.results import state_odds


@pytest.fixture(scope="module")
def fit():
    rng = np.random.default_rng(0)
    table = track().assign(id=np.repeat(["a", "b"], 300), x=rng.normal(size=600), habitat=rng.choice(list("pqr"), 600))
    table.loc[50:55, ["step", "angle"]] = np.nan
    return ms.HMM(MOVEMENT, transitions="~ x + habitat").fit(table)


def test_a_window_and_a_subset_equal_the_whole(fit):
    whole, part = fit.decode(level=0.95), fit.decode(level=0.95, rows=slice(40, 70), states=[2])
    assert "p1" not in part
    pd.testing.assert_frame_equal(part, whole.iloc[40:70][part.columns], rtol=1e-9)
    assert_allclose(whole["p1"], fit.decode()["p1"], atol=1e-12)
    assert_allclose(whole["p_max_lower"], np.where(whole["most_probable"] == 1, whole["p1_lower"], whole["p2_lower"]))


@pytest.mark.parametrize("margin", [200, 0])
@pytest.mark.parametrize("past_only", [False, True])
def test_intervals_from_pieces_equal_those_of_the_whole_whether_or_not_the_chain_forgets(
    fit, monkeypatch, margin, past_only
):
    asked = {"level": 0.95, "rows": np.random.default_rng(0).integers(0, 600, 400), "past_only": past_only}
    whole = fit.decode(**asked)
    monkeypatch.setattr(state_odds, "BATCH_ROWS", 100)
    monkeypatch.setattr(state_odds, "_MARGIN", margin)
    pd.testing.assert_frame_equal(fit.decode(**asked), whole, rtol=1e-6)


@pytest.mark.parametrize("rows", [[600], "first", [0.5], slice("a", "b")])
@pytest.mark.parametrize("level", [None, 0.95])
def test_rows_that_are_no_positions_are_refused(fit, rows, level):
    with pytest.raises(ms.MovestateError, match="rows must be"):
        fit.decode(rows=rows, level=level)


def test_a_budget_does_not_depend_on_what_was_drawn_before(fit):
    fresh = fit.time_budget(data=fit.data, draws=40, seed=3), fit.grouped([1, 1]).time_budget(draws=40, seed=3)
    fit.time_budget(draws=30, seed=4)
    fit.bouts(draws=30, seed=3)
    pd.testing.assert_frame_equal(fit.time_budget(draws=40, seed=3), fresh[0])
    pd.testing.assert_frame_equal(fit.grouped([1, 1]).time_budget(draws=40, seed=3), fresh[1])
    assert not fit.time_budget(draws=40, seed=4).equals(fresh[0])


def test_wald_is_the_estimate_plus_or_minus_z_standard_errors(fit):
    wald = fit.decode(level=0.9, method="wald")
    assert_allclose(wald["p1_lower"], np.maximum(wald["p1"] - stats.norm.ppf(0.95) * wald["p1_se"], 0))
    assert_allclose(wald["p1_se"], fit.decode(level=0.5)["p1_se"])


def test_intervals_hold_for_probabilities_near_1e_300():
    rng = np.random.default_rng(0)
    fit = ms.HMM({"y": ms.Normal(sd=1)}, keep_wild=True).fit(pd.DataFrame({"y": rng.normal(4 * track()["truth"])}))
    row = fit.decode(pd.DataFrame({"y": [-160.0]}), level=0.95).iloc[0]

    def log_odds(values):
        return np.diff(np.log(values["stationary"]) + stats.norm.logpdf(-160, values["y"]["mean"]))

    expected = fit.interval(log_odds).iloc[0]
    assert 0 < row["p2"] < 1e-270
    assert np.log(row[["p2", "p2_upper"]].tolist()) == pytest.approx([expected.estimate, expected.upper], abs=0.01)
    assert row["p2_se"] / row["p2"] == pytest.approx(expected.se, rel=1e-3)
    assert row["p1_se"] == row["p2_se"]


def test_appending_a_row_leaves_past_only_probabilities_alone(fit):
    shorter, longer = (fit.decode(fit.data[:n], past_only=True, level=0.95) for n in (100, 101))
    pd.testing.assert_frame_equal(shorter, longer[:100])
    assert shorter["p1"].iloc[-1] == pytest.approx(fit.decode(fit.data[:100])["p1"].iloc[-1])
    assert_allclose(fit.decode(fit.data[:100], past_only=True)["p1"], shorter["p1"])


def test_new_data_reuse_stored_levels_and_refuse_only_what_cannot_be_scored(fit):
    table = fit.data
    first_row = table[table["habitat"] == "r"].iloc[:1].assign(step=np.nan, angle=np.nan)
    expected = pick(fit.predict(first_row[["x", "habitat"]]), "occupancy", 1).estimate
    assert fit.decode(first_row)["p1"].iloc[0] == pytest.approx(expected)
    with pytest.raises(ms.DataError, match="level 'new'"):
        fit.decode(table.assign(habitat="new"))
    with pytest.raises(ms.DataError, match="without an exact 0"):
        fit.decode(table.assign(step=0.0))


def test_steps_of_another_duration_are_refused():
    hourly = track().assign(time=pd.date_range("2024-01-01", periods=600, freq="h"))
    with pytest.raises(ms.DataError, match='interval="1h"'):
        ms.HMM(MOVEMENT).fit(hourly).decode(hourly[::2])


def test_residuals_of_two_tracks_equal_those_of_each_alone(fit):
    alone = pd.concat([fit.residuals(rows) for _, rows in fit.data.groupby("id")])
    pd.testing.assert_frame_equal(fit.residuals(), alone)
    assert_allclose(fit.residuals(fit.data[:100])["step"], alone["step"][:100])


def test_residuals_of_counts_are_randomised_within_the_jump_and_seeded():
    table = counts()
    fit = ms.HMM(COUNTS, 1).fit(table)
    uniform, truth = special.ndtr(fit.residuals()["count"]), stats.poisson(table["count"].mean())
    assert ((truth.cdf(table["count"] - 1) - 1e-5 < uniform) & (uniform < truth.cdf(table["count"]) + 1e-5)).all()
    assert fit.residuals().equals(fit.residuals())
    assert not fit.residuals().equals(fit.residuals(seed=1))


def test_profile_interval_of_a_poisson_rate_is_the_likelihood_ratio_interval():
    y = np.array([0, 1, 0, 2, 0, 0, 1, 0])
    found = ms.HMM(COUNTS, 1).fit(pd.DataFrame({"count": y})).parameters(method="profile").iloc[0]

    def excess(rate):
        return 2 * np.sum(stats.poisson.logpmf(y, 0.5) - stats.poisson.logpmf(y, rate)) - stats.chi2.ppf(0.95, 1)

    assert [found.lower, found.upper] == pytest.approx(
        [optimize.brentq(excess, *b) for b in ((0.01, 0.5), (0.5, 9))], rel=1e-3
    )


def test_profile_limits_are_where_a_constrained_fit_has_fallen_by_1_92():
    table = counts(150)
    fit = ms.HMM(COUNTS).fit(table)
    profile = fit.parameters(method="profile")
    for end in ("lower", "upper"):
        rate, leave = pick(profile, "rate", 2)[end], pick(profile, "1 -> 2", 1)[end]
        for model in (
            ms.HMM({"count": ms.Poisson(rate=[None, rate])}),
            ms.HMM(COUNTS, transitions=[[1 - leave, leave], None]),
        ):
            assert fit.log_likelihood - model.fit(table, init=fit).log_likelihood == pytest.approx(1.9207, abs=0.01)


def test_bootstrap_agrees_with_the_delta_method_on_ample_data():
    fit, method = ms.HMM(COUNTS).fit(counts(2000)), ms.Bootstrap(200)
    delta, bootstrap = fit.parameters(), fit.parameters(method=method)
    assert_allclose(bootstrap["se"], delta["se"], rtol=0.2)
    assert (abs(bootstrap["upper"] - delta["upper"]) < 0.7 * delta["se"]).all()
    widths = [fit.decode(level=0.95, method=m).eval("p1_upper - p1_lower").mean() for m in ("delta", method)]
    assert widths[1] == pytest.approx(widths[0], rel=0.2)


def test_an_interval_for_any_function():
    fit = ms.HMM(COUNTS).fit(counts())
    found = fit.interval(
        lambda v: {"stay": 1 / v["transition_matrix"][0, 1], "rate": v["count"]["rate"][1]}, scale="log"
    )
    assert found.loc["stay", "se"] == pytest.approx(pick(fit.parameters(), "dwell_time", 1).se, rel=1e-3)
    assert found.loc["rate", "lower"] == pytest.approx(pick(fit.parameters(), "rate", 2).lower)


def test_a_move_that_never_happens_is_on_the_boundary_and_the_rest_keep_their_intervals():
    cycle = [[0.9, 0.1, 0], [0, 0.9, 0.1], [0.1, 0, 0.9]]
    table = counts(900, (1, 30, 200), cycle)
    fit = ms.HMM(COUNTS, 3).fit(table)
    found, sizes = fit.parameters(), table["truth"].value_counts()
    assert found.loc[found["note"] != "", "parameter"].tolist() == ["1 -> 3", "2 -> 1", "3 -> 2"]
    never = pick(found, "1 -> 3", 1)
    assert (never.lower, never.upper) == pytest.approx((0, 1.92 / sizes[1]), rel=0.05)
    assert pick(found, "rate", 3).se == pytest.approx(np.sqrt(200 / sizes[3]), rel=0.02)
    assert (found["se"] > 0).all()
    assert "On the boundary: transition 1 -> 3" in repr(fit)
    assert pick(fit.parameters(method="profile"), "1 -> 3", 1).upper == pytest.approx(never.upper, rel=0.05)


def test_a_zero_mass_of_zero_is_on_the_boundary():
    table = track()
    table.loc[table.index[table["truth"] == 1][:150:5], "step"] = 0
    table.loc[table["truth"] == 2, "step"] += 1000
    found = pick(ms.HMM(MOVEMENT).fit(table).parameters(), "zero_mass")
    assert found["note"].tolist() == ["", "on the boundary"]


def test_what_the_data_cannot_tell_is_named_and_gets_its_whole_range():
    table = counts(rates=(1, 40))
    table["seen_in_1"] = np.where(table["truth"] == 1, np.random.default_rng(0).normal(size=400), np.nan)
    found = ms.HMM(COUNTS | {"seen_in_1": ms.Normal()}).fit(table).parameters()
    unknown = found[found["note"] == "not identified"]
    assert unknown[["parameter", "state"]].to_numpy().tolist() == [["mean", 2], ["sd", 2]]
    assert (unknown[["se", "upper"]] == np.inf).all(axis=None)
    assert pick(found, "mean", 1).se == pytest.approx(1 / np.sqrt(table["seen_in_1"].count()), rel=0.15)


def test_time_budget_counts_bouts_exactly_when_states_are_certain():
    table = counts(rates=(0.5, 90)).assign(id=np.repeat(["a", "b"], 200))
    budget = ms.HMM(COUNTS).fit(table).time_budget("id", draws=50).set_index(["id", "state"])
    for (animal, state), rows in table.groupby(["id", "truth"]):
        bouts = np.count_nonzero(np.diff(rows.index) != 1) + 1
        expected = [len(rows) / 200, bouts, bouts, len(rows) / bouts]
        assert budget.loc[(animal, state), ["share", "bouts", "bouts_upper", "bout_length"]].tolist() == pytest.approx(
            expected
        )


def test_time_budget_intervals_cover_the_true_share():
    covered = []
    for seed in range(40):
        table = counts(300, (2, 5), seed=seed)
        first = ms.HMM(COUNTS).fit(table, starts=1).time_budget(level=0.8, draws=100).iloc[0]
        covered.append(first.share_lower <= (table["truth"] == 1).mean() <= first.share_upper)
    assert 0.65 <= np.mean(covered) <= 0.95


def test_a_saved_model_gives_the_same_answers_and_holds_no_data(fit, tmp_path):
    fit.save(tmp_path / "model.json")
    loaded = ms.load(tmp_path / "model.json")
    pd.testing.assert_frame_equal(loaded.parameters(), fit.parameters())
    pd.testing.assert_frame_equal(loaded.predict({"x": [0, 1]}), fit.predict({"x": [0, 1]}))
    pd.testing.assert_frame_equal(loaded.simulate(fit.data, seed=1), fit.simulate(seed=1))
    pd.testing.assert_frame_equal(loaded.optima, fit.optima)
    assert ms.compare_fits([loaded, fit])["delta_aic"].tolist() == [0, 0]
    with pytest.raises(ms.DataError, match="holds no data"):
        loaded.decode()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "newer release"),
        ({"theta": [1, 2]}, "damaged"),
        ({"format": "other"}, "not a movestate model"),
        ({"model": {"transitions": "~ I(open('marker', 'w'))"}}, "not allowed"),
    ],
)
def test_damaged_models_get_a_clear_error(fit, tmp_path, monkeypatch, change, message):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "model.json"
    fit.save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 1} | change))
    with pytest.raises(ms.ModelError, match=message):
        ms.load(path)
    assert list(tmp_path.iterdir()) == [path]


def test_states_that_the_data_cannot_tell_apart_may_share_their_probability_in_any_way(tmp_path):
    table = counts(300, (2, 30))
    ms.HMM(COUNTS, 3).fit(table).save(tmp_path / "model.json")
    fit = ms.load(tmp_path / "model.json")
    decoded, (first, second, *_) = fit.decode(table, level=0.95), fit.solution.twins
    together = decoded[f"p{first + 1}"] + decoded[f"p{second + 1}"]
    assert fit.solution.twins.gain == pytest.approx(
        fit.log_likelihood - ms.HMM(COUNTS).fit(table).log_likelihood, abs=1e-4
    )
    assert (decoded[f"p{first + 1}_lower"] == 0).all()
    assert (decoded[f"p{first + 1}_upper"] >= together - 1e-12).all()
    assert decoded[f"p{first + 1}_upper"][together < 1e-6].max() < 0.01
    assert "cannot be told apart" in repr(fit)


def test_a_model_saved_in_format_version_1_decodes_as_it_did():
    saved = Path(__file__).with_name("saved")
    rows = pd.read_csv(saved / "version_1_decoded.csv")
    model = ms.load(saved / "version_1.json")
    columns = ["p1", "p1_lower", "p1_upper"]
    assert_allclose(model.decode(rows, level=0.95)[columns], rows[columns], atol=1e-7)
    assert "sd of re(id)" in repr(model)
