"""Inputs on which a plausible shortcut would give a wrong number without a word."""

import numpy as np
import pandas as pd
import pytest
from hmm_data import COUNTS, counts, pick, two_state_matrices
from numpy.testing import assert_allclose
from scipy import special, stats

import movestate as ms

pytestmark = pytest.mark.filterwarnings("ignore::movestate.MovestateWarning")
NORMAL = {"y": ms.Normal()}
BLOCKS = np.repeat([0, 1] * 10, 15)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("unit", [1e-4, 1, 1e4])
def test_the_effect_on_a_move_that_never_happens_is_never_significant(rng, unit):
    path = np.abs(np.cumsum(rng.random(600) < 0.15) % 4 - 2)
    table = {"x": unit * rng.normal(size=600), "y": rng.normal(8 * path)}
    found = ms.HMM(NORMAL, 3, transitions="~ x").fit(table, starts=6).parameters()
    never, ordinary = pick(found, "1 -> 3: x", 1), pick(found, "1 -> 2: x", 1)
    assert never.note in ("not identified", "on the boundary")
    assert (never.lower, never.upper) == (-np.inf, np.inf)
    assert (ordinary.note, 0.05 < ordinary.se * unit < 0.5) == ("", True)


def test_an_estimate_that_rounds_to_its_limit_is_not_called_fixed(rng):
    x = 1000 * rng.normal(size=200)
    fit = ms.HMM({"y": ms.Bernoulli(probability="~ x")}, 1).fit({"y": x > 0, "x": x})
    for table in (fit.parameters(), fit.predict({"x": [-1e6, 1e6]})):
        assert table["note"].isin(["not identified", "on the boundary"]).all()
        assert (table["upper"] > table["lower"]).all()


def test_standard_errors_of_values_that_have_few_digits_to_spare(rng):
    y = rng.normal(3 * BLOCKS)
    near, far = (ms.HMM(NORMAL).fit({"y": y + shift}).parameters()["se"] for shift in (0, 1.6e9))
    assert_allclose(far, near, rtol=0.02)


@pytest.mark.parametrize(
    "written",
    [lambda t: t.astype(str), lambda t: t.dt.date, lambda t: t - t.min(), lambda t: t.dt.to_period(), pd.Categorical],
)
def test_times_of_any_type_put_the_rows_in_order(rng, written):
    table = pd.DataFrame({"y": rng.normal(3 * BLOCKS), "time": pd.date_range("2020", periods=300)})
    shuffled = table.assign(time=written(table["time"])).sample(frac=1, random_state=0)
    assert ms.HMM(NORMAL).fit(shuffled).log_likelihood == pytest.approx(ms.HMM(NORMAL).fit(table).log_likelihood)


@pytest.mark.parametrize(
    ("time", "message"), [(["03/04/2021"] * 300, "not certain"), (np.arange(300) % 24, "share one")]
)
def test_a_time_column_that_does_not_settle_the_order_is_refused(rng, time, message):
    with pytest.raises(ms.DataError, match=message):
        ms.HMM(NORMAL).fit({"y": rng.normal(3 * BLOCKS), "time": time})


def test_the_bootstrap_includes_the_variation_between_animals(rng):
    animal = np.repeat(np.arange(10), 100)
    fit = ms.HMM({"y": ms.Normal(mean="~ (1 | id)")}, 1).fit(
        {"id": animal, "y": rng.normal(rng.normal(size=10)[animal])}
    )
    for asked in ({}, {"id": [3]}):
        delta, bootstrap = (pick(fit.predict(asked, method=m), "mean", 1).se for m in ("delta", ms.Bootstrap(100)))
        assert bootstrap == pytest.approx(delta, rel=0.25)


@pytest.mark.parametrize(
    ("minutes", "formula"), [(30, "cycle(hour, 24)"), (30, "cycle(minute / 60, 24)"), (30, "C(hour)"), (300, "C(hour)")]
)
def test_the_daily_cycle_is_found_however_the_clock_is_written(minutes, formula):
    minute = np.arange(48_000) * minutes % 1440
    wave = np.cos(2 * np.pi * minute / 1440)
    table = counts(48_000, (1, 12), two_state_matrices(-3 + 1.5 * wave, -3 - 1.5 * wave))
    table = table.assign(minute=minute, hour=minute // 60)
    fit = ms.HMM(COUNTS, transitions=f"~ {formula}").fit(table, starts=1)
    (clock,) = fit.model.covariates()
    seen = (table["truth"] == 2).groupby(table[clock]).mean()
    assert_allclose(
        pick(fit.predict({clock: seen.index}), "occupancy").query("state == 2")["estimate"], seen, atol=0.05
    )


def test_a_state_that_cannot_be_re_entered_survives_a_long_run_of_evidence_against_it(rng):
    fit = ms.HMM(NORMAL, forbidden=[(2, 1)], initial=[1, 0]).fit({"y": rng.normal(5 * (np.arange(400) >= 200))})
    y, values = rng.normal(np.repeat([0, 5, 0, 5], [50, 80, 300, 50])), fit.values()
    alive, dead = stats.norm.logpdf(y[:, None], values["y"]["mean"], values["y"]["sd"]).T
    stay, leave = np.log(values["transition_matrix"][0])
    # By the number of rows alive, of which there is at least one.
    joint = np.cumsum(alive) + stay * np.arange(480) + np.r_[leave + np.cumsum(dead[::-1])[::-1][1:], 0]
    assert fit.score({"y": y}) == pytest.approx(special.logsumexp(joint))
    for decoded in (fit.decode({"y": y}), fit.decode({"y": y}, level=0.95)):
        assert_allclose(decoded["p1"], np.cumsum(special.softmax(joint)[::-1])[::-1], atol=1e-9)
    assert fit.time_budget(data={"y": y}, draws=20)["bout_length"].tolist() == [430, 50]
    assert np.isfinite(fit.residuals({"y": y})).all(axis=None)


@pytest.mark.parametrize("kind", ["fixed df", "one column", "one level"])
def test_a_collapse_is_seen_wherever_it_hides(rng, kind):
    table = pd.DataFrame(
        {"a": np.round(rng.normal(2 * BLOCKS, 0.7)), "b": rng.normal(size=300), "g": np.arange(300) < 8}
    )
    streams = {
        "fixed df": {"a": ms.StudentT(df=5)},
        "one column": {("a", "b"): ms.MultivariateNormal()},
        "one level": {"b": ms.Normal(mean="~ g", sd="~ g")},
    }
    fit = ms.HMM(streams[kind], 3 if kind == "fixed df" else 2).fit(table, starts=60)
    assert fit.converged
    assert fit.log_likelihood < -300
    assert fit.optima["status"].str.startswith("collapsed").any()


def test_impossible_data_are_refused_not_fitted():
    model = ms.HMM({"y": ms.Gamma(zero_mass=0)}, 1)
    with pytest.raises(ms.ModelError, match="impossible"):
        model.fit({"y": [0, 1, 2, 3, 4, 2.5]})
    fit = model.fit({"y": [1, 2, 3, 4, 2.5]})
    for call in (fit.score, fit.decode, fit.residuals):
        with pytest.raises(ms.DataError, match="impossible"):
            call({"y": [1, 0, 2]})


def test_the_users_names_and_index_never_clash_with_ours(rng):
    table = pd.DataFrame({"y": rng.normal(3 * BLOCKS), "state": rng.choice(["NY", "VT"], 300)})
    fit = ms.HMM(NORMAL, transitions="~ state").fit(table.set_index("state", drop=False))
    for result in (fit.simulate(), fit.predict({"state": ["NY", "VT"]}), fit.time_budget("state", draws=20)):
        assert (set(result["state_original"]), set(result["state"])) == ({"NY", "VT"}, {1, 2})
    assert len(fit.decode(rows=3)) == 1


def test_numbers_stored_as_text_do_not_become_a_factor(rng):
    with pytest.raises(ms.DataError, match="stored as text, such as 'n/a'"):
        ms.HMM(NORMAL, transitions="~ x").fit(
            {"y": rng.normal(3 * BLOCKS), "x": np.resize(["1", "2", "3", "n/a"], 300)}
        )


def test_binned_categories_are_saved_and_a_fit_at_its_limit_can_start_another(rng, tmp_path):
    table = pd.DataFrame({"y": rng.uniform(size=300)}).assign(bins=lambda table: pd.cut(table["y"], 3))
    fit = ms.HMM({"y": ms.StudentT(), "bins": ms.Categorical()}, 1).fit(table)
    fit.save(tmp_path / "model.json")
    assert fit.model.fit(table, init=ms.load(tmp_path / "model.json")).log_likelihood == pytest.approx(
        fit.log_likelihood
    )
    with pytest.raises(ms.MovestateError, match="cannot be written"):
        fit.save(tmp_path / "absent" / "model.json")


def test_a_wild_value_does_not_come_back_through_a_lag():
    rng, y = np.random.default_rng(0), [0.0]
    for level in np.repeat(np.arange(24) % 2 * 6, 50):
        y.append(level + 0.5 * y[-1] + rng.normal())
    y[620] = 5432.1
    table = ms.HMM({"y": ms.Normal(mean="~ lag(y)")}).fit(pd.DataFrame({"y": y}), starts=3).parameters()
    assert table.query("term == 'lag(y)'")["estimate"].tolist() == pytest.approx([0.5, 0.5], abs=0.06)
