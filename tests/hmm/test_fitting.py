"""The search, and the inputs on which other packages went wrong."""

import numpy as np
import pandas as pd
import pytest
from hmm_data import COUNTS, MOVEMENT, counts, track
from numpy.testing import assert_allclose

import movestate as ms
from movestate.inference import climbing

THREE = [[0.9, 0.1, 0], [0.1, 0.8, 0.1], [0, 0.1, 0.9]]


def test_one_seed_gives_one_result_whatever_the_workers():
    model, table = ms.HMM(MOVEMENT, 3), track()
    with ms.workers(1):
        alone = model.fit(table, seed=3, starts=20)
    with ms.workers(4):
        together = model.fit(table, seed=3, starts=20)
    assert np.array_equal(alone.solution.theta, together.solution.theta)
    pd.testing.assert_frame_equal(alone.optima, together.optima)
    assert alone.optima["starts"].sum() == 20


def test_long_data_are_screened_on_a_sample_and_finished_on_all_rows():
    table = counts(40_000, (1, 5, 12), THREE)
    fit = ms.HMM(COUNTS, 3).fit(table)
    from_truth = fit.model.fit(table, init={"count": {"rate": [1, 5, 12]}})
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(from_truth.log_likelihood, abs=1e-3)
    assert fit.optima["starts"].iloc[0] >= 3


def test_a_rare_state_that_the_screening_sample_misses_is_found():
    table = counts(120_000)
    table.loc[[row + k for row in (20_000, 70_000) for k in range(8)], "count"] = 60
    assert ms.HMM(COUNTS, 3).fit(table).values()["count"]["rate"][2] == pytest.approx(60, abs=0.01)


def test_rows_in_any_order_and_ids_of_any_name_give_the_same_result():
    table = track().assign(id=np.repeat(["2", "10", "1", "007", "7"], [100, 250, 247, 2, 1]), time=np.arange(600))
    shuffled = table.sample(frac=1, random_state=0).rename(columns={"id": "ID"})
    ordered, mixed = (ms.HMM(MOVEMENT).fit(each) for each in (table, shuffled))
    assert mixed.log_likelihood == pytest.approx(ordered.log_likelihood, abs=1e-6)
    assert mixed.decode().index.equals(shuffled.index)
    assert_allclose(mixed.decode()["p1"].sort_index(), ordered.decode()["p1"], atol=1e-4)
    assert ordered.log_likelihood == pytest.approx(sum(ordered.score(rows) for _, rows in table.groupby("id")))


def test_an_all_missing_track_gets_the_stationary_probabilities():
    table = pd.concat([track().assign(id="a"), pd.DataFrame({"id": ["b"] * 3})], ignore_index=True)
    fit = ms.HMM(MOVEMENT).fit(table)
    assert fit.n_observations == 600
    assert_allclose(fit.decode(level=0.95)["p1"][600:], fit.values()["stationary"][0])


def test_units_of_steps_and_covariates_change_no_state():
    table = track().assign(x=np.random.default_rng(0).normal(size=600))
    model = ms.HMM(MOVEMENT, transitions="~ x")
    metres, kilometres = model.fit(table), model.fit(table.assign(step=table["step"] / 1000, x=1e5 + 100 * table["x"]))
    assert_allclose(kilometres.decode()["p1"], metres.decode()["p1"], atol=1e-4)
    slope = ("transition", "1 -> 2: x", 1)
    assert 100 * kilometres.values()["coefficients"][slope] == pytest.approx(
        metres.values()["coefficients"][slope], abs=1e-4
    )


def test_normal_values_far_from_zero_lose_nothing():
    table = pd.DataFrame({"y": np.log(track()["step"])})
    near, far = (ms.HMM({"y": ms.Normal()}).fit(table * scale + shift) for scale, shift in ((1, 0), (1e-3, 1e3)))
    assert_allclose(far.parameters()["se"][:4], 1e-3 * near.parameters()["se"][:4], rtol=1e-3)


def test_zeros_get_a_point_mass_and_the_summary_says_so():
    fit = ms.HMM({"step": ms.Gamma()}, 1).fit(pd.DataFrame({"step": [0, 0, 0, 0.001, 5]}))
    assert fit.values()["step"]["zero_mass"][0] == pytest.approx(0.6, abs=1e-4)
    assert fit.values()["step"]["mean"][0] == pytest.approx(2.5005, rel=1e-3)
    assert "point mass" in repr(fit)


def test_a_state_of_nothing_but_zeros_is_sound():
    table = track()
    fit = ms.HMM({"step": ms.Gamma()}).fit(table.assign(step=table["step"] * (table["truth"] - 1)))
    assert (fit.decode()["state"] == table["truth"]).all()


@pytest.mark.parametrize(
    ("family", "value", "message"),
    [
        (ms.Gamma(), -1, "'y' holds -1 at row 2"),
        (ms.Poisson(), 2.5, "'y' holds 2.5 at row 2"),
        (ms.Normal(), np.inf, "'y' holds inf at row 2"),
        (ms.Normal(), "n/a?", "'y' holds 'n/a\\?' at row 2"),
        (ms.VonMises(), 170, "radians, not degrees"),
    ],
)
def test_impossible_values_are_named_by_column_and_row(family, value, message):
    with pytest.raises(ms.DataError, match=message):
        ms.HMM({"y": family}, 1).fit(pd.DataFrame({"y": [1, 2, value, 3, 1]}))


def test_a_value_100_sd_out_keeps_everything_finite():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"y": rng.normal(4 * track()["truth"])})
    fit = ms.HMM({"y": ms.Normal()}, keep_wild=True).fit(table)
    table.loc[300, "y"] = 108
    value, gradient, _ = fit.solution.scored(table)[1](fit.solution.theta[None])
    assert -6500 < value[0] - fit.log_likelihood < -4000
    assert np.isfinite(gradient).all()
    assert np.isfinite(fit.decode(table, level=0.95)).all(axis=None)


def test_a_mean_turn_of_pi_free_and_fixed():
    half = track(1500)
    table = pd.concat([half.assign(id=1), half.assign(id=2, angle=-half["angle"])])
    free, fixed = (ms.HMM(MOVEMENT | {"angle": ms.VonMises(mean=mean)}).fit(table) for mean in (None, [np.pi, 0]))
    turn = free.parameters().query("component == 'angle' and parameter == 'mean'").iloc[0]
    assert turn.lower < np.sign(turn.estimate) * np.pi < turn.upper
    assert turn.upper - turn.lower < 0.4
    assert fixed.values()["angle"]["mean"].tolist() == [np.pi, 0]
    assert fixed.n_parameters == free.n_parameters - 2
    assert (fixed.parameters()["note"] == "fixed").sum() == 2


@pytest.mark.filterwarnings("ignore::movestate.MovestateWarning")
def test_a_state_on_tied_values_is_rejected_with_the_reason():
    y = np.random.default_rng(0).normal(size=300)
    y[100:125] = 0.5
    fit = ms.HMM({"y": ms.Normal()}).fit(pd.DataFrame({"y": y[:]}), starts=100)
    assert fit.optima["status"].iloc[0].startswith("collapsed")
    assert fit.values()["y"]["sd"].min() > 0.05


def test_six_states_on_a_near_constant_series_are_refused():
    with pytest.raises(ms.ModelError, match=r"No start gave a sound fit.*(collapsed|empty)"):
        ms.HMM({"y": ms.Normal()}, 6).fit(pd.DataFrame({"y": np.resize([1.0] * 9 + [1.1], 200)}), starts=10)


def test_running_out_of_iterations_is_not_convergence(monkeypatch):
    monkeypatch.setattr(climbing, "MAX_ROUNDS", 1)
    with pytest.warns(ms.MovestateWarning, match="did not converge"):
        fit = ms.HMM(MOVEMENT).fit(track(), starts=1)
    assert not fit.converged
    assert "NOT converged" in repr(fit)


def test_an_optimum_found_once_is_said_to_be():
    with pytest.warns(ms.MovestateWarning, match="only 1 of 3 starts"):
        ms.HMM(MOVEMENT, 5).fit(track(), starts=3)


def test_starts_in_reversed_order_give_the_same_labels():
    table = track()
    fits = [ms.HMM(MOVEMENT).fit(table, init={"step": {"mean": means}}) for means in ([30, 200], [200, 30])]
    assert_allclose(fits[0].parameters()["se"], fits[1].parameters()["se"], rtol=1e-3)
    assert fits[0].decode()["state"].equals(fits[1].decode()["state"])
    assert (fits[1].decode()["state"] == table["truth"]).mean() > 0.95


def test_one_state_works_throughout(tmp_path):
    table = counts()
    fit = ms.HMM(COUNTS, 1).fit(table)
    mean = table["count"].mean()
    assert fit.parameters()[["estimate", "se"]].iloc[0].tolist() == pytest.approx([mean, np.sqrt(mean / 400)], rel=1e-4)
    assert (fit.decode(level=0.95)[["state", "p1", "p1_lower"]] == 1).all(axis=None)
    assert fit.time_budget().iloc[0][["share", "bouts", "bout_length"]].tolist() == [1, 1, 400]
    fit.save(tmp_path / "one.json")
    assert "1-state" in repr(ms.load(tmp_path / "one.json"))


def test_a_model_with_nothing_to_estimate_scores_the_data():
    fit = ms.HMM({"count": ms.Poisson(rate=[1, 6])}, transitions=[[0.9, 0.1], [0.15, 0.85]]).fit(counts())
    assert fit.n_parameters == 0
    assert (fit.parameters()["note"] == "fixed").all()
    assert (fit.decode(level=0.95)["p1_se"] == 0).all()


def test_known_states_pin_the_labels():
    table = counts()
    table["label"] = (3 - table["truth"]).where(table.index % 20 == 0)
    fit = ms.HMM(COUNTS, known_states="label").fit(table)
    decoded, known = fit.decode(level=0.95), table["label"].notna()
    assert fit.values()["count"]["rate"] == pytest.approx([6, 1], abs=0.4)
    assert (decoded["state"][known] == table["label"][known]).all()
    assert (decoded["p_max_lower"][known] == 1).all()
    assert fit.n_parameters == 4


def test_forbidden_moves_never_happen_and_are_not_counted():
    fit = ms.HMM(COUNTS, 3, forbidden=[(1, 3), (3, 1)]).fit(counts(1500, (1, 5, 12), THREE))
    assert fit.n_parameters == 7
    assert_allclose(fit.values()["transition_matrix"], THREE, atol=0.05)
    assert fit.values()["count"]["rate"] == pytest.approx([1, 5, 12], abs=0.5)
    for states in (fit.decode()["state"], fit.simulate(5000, seed=0)["state"]):
        assert states.diff().abs().max() == 1


def test_a_chain_that_cannot_return_needs_a_start_of_its_own():
    table = pd.DataFrame({"count": np.random.default_rng(0).poisson(np.repeat([8, 2], [60, 40]))})
    with pytest.raises(ms.ModelError, match='initial="free"'):
        ms.HMM(COUNTS, forbidden=[(2, 1)]).fit(table)
    fit = ms.HMM(COUNTS, forbidden=[(2, 1)], initial=[1, 0]).fit(table)
    assert fit.decode(level=0.95)["state"].tolist() == [1] * 60 + [2] * 40
    assert not fit.parameters().isna().any(axis=None)


@pytest.mark.parametrize("dated", [True, False])
def test_a_time_that_was_left_out_is_the_same_as_an_empty_row(dated):
    rng, hours = np.random.default_rng(3), np.r_[0:200, 9000:9200]
    whole = counts().assign(time=pd.to_datetime(hours, unit="h") if dated else hours, half=hours < 9000, known=np.nan)
    whole.loc[100, "known"] = 1
    kept = (rng.random(400) < 0.8) | np.isin(np.arange(400), [0, 100, 199, 200, 399])
    kept[101] = False
    model = ms.HMM(COUNTS, transitions="~ cycle(utc_hour)" if dated else "~ 1", known_states="known")
    explicit = model.fit(whole.assign(count=whole["count"].where(kept), segment=whole["half"]))

    shuffled = whole[kept].sample(frac=1, random_state=1)
    with pytest.warns(ms.MovestateWarning, match=f"new segment.*Added {np.sum(~kept)} empty rows"):
        fit = model.fit(shuffled)

    assert fit.log_likelihood == pytest.approx(explicit.log_likelihood, abs=1e-6)
    for call in (lambda f: f.decode(level=0.9), lambda f: f.residuals(), lambda f: f.simulate(seed=1)):
        expected = call(explicit).loc[shuffled.index].drop(columns="segment")
        pd.testing.assert_frame_equal(call(fit), expected, atol=1e-3, check_dtype=False)
    pd.testing.assert_series_equal(fit.time_budget("half")["share"], explicit.time_budget("half")["share"], atol=1e-4)


def test_events_that_keep_no_schedule_move_the_chain_once_a_row_only_if_asked():
    table = counts().assign(time=np.cumsum(np.random.default_rng(0).uniform(0.1, 4, 400)))
    with pytest.raises(ms.DataError, match='time="continuous"'):
        ms.HMM(COUNTS).fit(table)
    fit = ms.HMM(COUNTS, time="rows").fit(table)
    assert fit.log_likelihood == pytest.approx(ms.HMM(COUNTS).fit(counts()).log_likelihood)


@pytest.mark.parametrize(
    "make",
    [
        lambda: ms.HMM(COUNTS, 0),
        lambda: ms.HMM(COUNTS, 21),
        lambda: ms.HMM({"count": ms.Poisson}),
        lambda: ms.HMM(COUNTS, initial="uniform"),
        lambda: ms.HMM(COUNTS, forbidden=[(1, 3)]),
        lambda: ms.HMM(COUNTS, transitions=[[0.5, 0.4], None]),
        lambda: ms.Gamma(shape=2),
        lambda: ms.HMM({"count": ms.Poisson(rate=-1)}).fit(counts()),
        lambda: ms.HMM({"count": ms.Poisson(rate=[1, 2, 3])}).fit(counts()),
        lambda: ms.HMM(COUNTS).fit(counts(), init={"count": {"mean": [1, 2]}}),
        lambda: ms.HMM(COUNTS).fit(counts(), starts=0),
        lambda: ms.HMM(COUNTS).fit(counts(4)),
    ],
)
def test_ill_specified_models_are_refused(make):
    with pytest.raises(ms.ModelError):
        make()


def test_only_fits_of_the_same_data_are_compared():
    table = track()
    fits = {family.__name__: ms.HMM({"step": family()}).fit(table) for family in (ms.Exponential, ms.Gamma)}
    ranked = ms.compare_fits(fits)
    assert ranked["model"].tolist() == ["Gamma", "Exponential"]
    assert ranked["delta_aic"].tolist() == pytest.approx([0, fits["Exponential"].aic - fits["Gamma"].aic])
    for other in (table[1:], table / 1000):
        with pytest.raises(ms.ModelError, match="values of step differ"):
            ms.compare_fits([fits["Gamma"], ms.HMM({"step": ms.Gamma()}).fit(other)])
    with pytest.raises(ms.ModelError, match="only one of them models angle"):
        ms.compare_fits([fits["Gamma"], ms.HMM(MOVEMENT).fit(table)])
    with pytest.raises(ms.ModelError, match="density"):
        ms.compare_fits([ms.HMM({"count": family}, 1).fit(counts()) for family in (ms.Poisson(), ms.Normal())])


def test_an_optimum_with_a_state_that_holds_no_row_is_rejected():
    model = ms.HMM({"count": ms.Poisson(rate=[None, 400])})
    with pytest.raises(ms.ModelError, match="no row belongs to state 2"):
        model.fit(counts(), starts=2)
