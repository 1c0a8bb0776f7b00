from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bridges import after, bridged, fixes_at
from scipy import stats

import movestate as ms
from movestate.common.errors import DataError, MovestateError, MovestateWarning
from movestate.families import LOG
from movestate.imputation import impute, load_pooled
from movestate.imputation.fitting import _aligned
from movestate.imputation.rubin import pool
from movestate.imputation.steps import drawn_steps
from movestate.inference.intervals import Intervals

RNG = np.random.default_rng(0)
FAST = np.arange(300) // 25 % 2
MOVES = np.where(FAST, 8, 2) * np.exp(1j * RNG.normal(0, 0.2, 300).cumsum()) + RNG.normal(0, 0.5, (300, 2)) @ [1, 1j]
FIXES = fixes_at(np.arange(0, 301, 2), np.append(0, MOVES.cumsum())[::2], sex="f")
DIVES = pd.DataFrame({"id": "a", "time": after(np.arange(300)), "dives": RNG.poisson(np.where(FAST, 0.3, 5))})
MODEL = ms.HMM({"step": ms.Gamma(), "dives": ms.Poisson()})


@pytest.fixture(scope="module")
def pooled():
    return impute(MODEL, bridged(FIXES, sd=0.7), "1h", 12, data=DIVES)


def joined(data, aggregate=None, covariates=(), observed=()):
    sampler, hour = bridged(fixes_at([0, 6], [0, 9], sex=["f", "m"])).sampler, pd.Timedelta("1h")
    return drawn_steps(sampler, hour, 2, data, aggregate, list(observed), list(covariates), np.random.default_rng(0))


def test_symmetric_intervals_pool_to_rubins():
    estimates, se = RNG.normal(size=(7, 1)), RNG.uniform(0.5, 1, (7, 1))
    total = np.mean(se**2) + 8 / 7 * estimates.var(ddof=1)
    limits = stats.t.interval(0.9, 6 * (total / (8 / 7 * estimates.var(ddof=1))) ** 2, estimates.mean(), total**0.5)
    lower, upper = stats.norm.interval(0.9, estimates, se)
    plain = pool(Intervals(estimates, se, lower, upper, np.zeros((7, 1), int)), 0.9)
    np.testing.assert_allclose(np.ravel(plain[:4]), [estimates.mean(), total**0.5, *limits])
    logged = pool(Intervals(*np.exp([estimates, se, lower, upper]), np.zeros((7, 1), int)), 0.9, LOG)
    np.testing.assert_allclose(np.ravel(logged[2:4]), np.exp(limits))


def test_parameters_hold_the_variance_between_paths(pooled):
    table, each = pooled.parameters(), pd.concat([fit.parameters() for fit in pooled.fits]).groupby(level=0)
    added = 13 / 12 * each["estimate"].var()
    np.testing.assert_allclose(table["estimate"], each["estimate"].mean(), rtol=0.01)
    np.testing.assert_allclose(table["se"] ** 2, each["se"].agg(lambda se: np.mean(se**2)) + added)
    np.testing.assert_allclose(table["position_share"], added / table["se"] ** 2, atol=1e-9)
    shares = table.groupby("component")["position_share"].max()
    assert shares["dives"] < 0.1 < shares["step"]
    assert pooled.values()["dives"]["rate"] == pytest.approx([5, 0.3], rel=0.2)
    assert pooled.values()["transition_matrix"].sum(axis=1) == pytest.approx([1, 1])


def test_it_answers_as_a_fit_does(pooled):
    named = pooled.named(["feed", "travel"])
    decoded = named.decode(level=0.9)
    assert list(decoded) == list(named.fits[0].decode(level=0.9))
    assert (decoded["state_name"][:300] == np.where(FAST, "travel", "feed")).mean() > 0.98
    np.testing.assert_allclose(decoded["x"], np.mean([fit.data["x"] for fit in pooled.fits], axis=0))
    assert (decoded["p1_lower"] <= decoded["p1"]).all()
    pd.testing.assert_frame_equal(named.decode(rows=[7, 3], states=[2]), named.decode().drop(columns="p1").loc[[7, 3]])
    assert named.time_budget("id", draws=24)["share"].tolist() == pytest.approx([0.5, 0.5], abs=0.02)
    assert named.bouts(draws=24)["duration"].tolist() == pytest.approx([25] * 12, abs=1.5)
    assert "pool 12 drawn paths" in repr(named)
    with pytest.raises(MovestateError, match="states must be"):
        pooled.decode(states=[3])


def test_a_saved_pool_keeps_the_error_of_positions(pooled, tmp_path):
    named, path = pooled.named(["feed", "travel"]), tmp_path / "model.json"
    named.save(path)
    loaded = load_pooled(path)
    pd.testing.assert_frame_equal(loaded.parameters(), named.parameters())
    pd.testing.assert_frame_equal(loaded.decode(pooled.data), named.decode(pooled.data))
    assert (repr(loaded), loaded.methods()) == (repr(named), named.methods())
    with pytest.raises(DataError, match="holds no data"):
        loaded.time_budget()
    path.write_text(path.read_text().replace('"converged": true', '"converged": false', 1))
    with pytest.raises(MovestateError, match="damaged"):
        load_pooled(path)


def test_states_are_aligned_by_the_rows_that_they_hold(pooled):
    reference, other = pooled.solution.parts[:2]
    swapped = replace(other, theta=other.structure.relabel(other.theta, np.array([1, 0])))
    np.testing.assert_allclose(_aligned(swapped, reference).theta, other.theta)


def test_covariates_may_depend_on_the_drawn_positions():
    model = ms.HMM({"step": ms.Gamma(mean="~ east + (1 | block)")}, 1)
    walk, prepare = bridged(FIXES), lambda steps: steps.assign(east=steps["x"] / 100, block=steps.index // 25)
    pooled = impute(model, walk, "1h", 4, prepare=prepare)
    spreads = [fit.parameters()["estimate"].iloc[-1] for fit in pooled.fits]
    assert pooled.parameters()["estimate"].iloc[-1] == pytest.approx(np.mean(spreads))
    assert pooled.predict({"east": [0, 1]})["se"].gt(0).all()
    with pytest.raises(DataError, match="differs between drawn paths"):
        pooled.time_budget("east")


def test_turns_that_the_fixes_cannot_show_are_not_reported_as_precise():
    model, sparse = ms.HMM({"step": ms.Gamma(), "angle": ms.VonMises(mean=0)}, 1), FIXES.iloc[::10]
    with pytest.warns(MovestateWarning, match="hardly determine"):
        pooled = impute(model, bridged(sparse, sd=6), "1h", 5)
    assert pooled.values()["angle"]["concentration"][0] < 1
    with pytest.raises(DataError, match="run straight"):
        impute(model, bridged(sparse, sd=0), "1h", 5)


def test_steps_begin_at_the_times_of_scheduled_records():
    records = pd.DataFrame({"time": after([9.5, 3.5, 0.5, 1.49, 2.51, 4.5]), "depth": [9, 3, 0, 1, 2, 4]})
    steps = joined(records, covariates=["sex"])
    assert steps.tables[0]["time"].tolist() == after(np.arange(0.5, 6)).tolist()
    np.testing.assert_array_equal(steps.tables[0]["depth"], [0, 1, 2, 3, 4, np.nan])
    assert "".join(steps.tables[0]["sex"]) == "fffmmm"
    assert [finding.kind for finding in steps.findings] == ["records_outside"]


def test_events_are_combined_only_as_the_user_says():
    events = pd.DataFrame({"time": after([1.2, 1.7, 1.95, 3.4]), "depth": [10, 30, 20, 5]})
    with pytest.raises(DataError, match="Several rows of `data` fall in one step of 1h"):
        joined(events)
    steps = joined(events, {"depth": "max", "dives": "count"}).tables[0]
    np.testing.assert_array_equal(steps["depth"][:5], [np.nan, 30, np.nan, 5, np.nan])
    np.testing.assert_array_equal(steps["dives"][:5], [np.nan, 3, 0, 1, np.nan])
    with pytest.raises(DataError, match="not fitted to 'b'"):
        joined(events.assign(id="b"))


def test_a_sum_with_a_missing_record_is_missing():
    counts = pd.DataFrame({"time": after(np.arange(6) / 2), "dives": [1, 2, np.nan, 2, np.nan, np.nan]})
    np.testing.assert_array_equal(joined(counts, {"dives": "sum"}).tables[0]["dives"][:3], [3, np.nan, np.nan])


def test_a_stream_from_the_fixes_counts_each_fix_once():
    assert joined(None, observed=["sex"]).tables[0]["sex"].dropna().to_dict() == {0: "f", 6: "m"}
