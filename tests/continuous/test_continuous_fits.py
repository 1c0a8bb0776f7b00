"""What a fit finds, and what can be asked of it."""

import json

import numpy as np
import pandas as pd
import pytest
from continuous_references import START, Truth, irregular_hours, simulate

import movestate as ms
from movestate.common.errors import DataError, ModelError
from movestate.walk.continuous.kernels.arrays import CARRIES

TRUTH = Truth(sd=(0.1, 1.0), persistence=(1.0, 1.5), leaving=(1 / 30, 1 / 20))


@pytest.fixture(scope="module")
def simulated():
    rng = np.random.default_rng(3)
    return simulate(TRUTH, irregular_hours(1200, rng), rng)


@pytest.fixture(scope="module")
def fit(simulated):
    return ms.ContinuousWalk(state_names=["rest", "roam"]).fit(simulated[0])


def rows_of(table, name):
    return table[table["parameter"] == name]


def test_the_truth_is_recovered(fit, simulated):
    fixes, shares = simulated
    table = fit.parameters(level=0.999)
    true = {
        "speed": np.array(TRUTH.sd) * np.sqrt(np.pi / 2) / 3600,
        "persistence_time": TRUTH.persistence,
        "dwell_time": [30, 20],
        "error_scale": [0.05],
    }
    for name, values in true.items():
        rows, values = rows_of(table, name), np.array(values)
        assert ((rows["lower"] < values) & (values < rows["upper"]) & (rows["upper"] < 6 * rows["lower"])).all(), name
    assert fit.converged
    assert fit.doubts() == []
    assert fit.time_budget()["share"].to_numpy() == pytest.approx(shares, abs=0.02)
    track = fit.track(at=fixes[["id", "time"]], draws=200)
    assert 0.92 < fixes["true_x"].between(track["x_lower"], track["x_upper"]).mean() < 0.98


def test_decode_has_a_row_and_an_interval_for_each_fix(fit, simulated):
    table = fit.decode()
    assert list(table)[:8] == ["id", "time", "x", "y", "state", "state_name", "p1", "p2"]
    assert (table["state"] == simulated[0]["true_state"]).mean() > 0.95
    assert (table["p1_lower"] <= table["p1"]).all()
    assert (table["p1"] <= table["p1_upper"]).all()
    assert 0.02 < table.query("0.3 < p1 < 0.7").eval("p1_upper - p1_lower").median() < 0.4


def test_carried_velocity_is_found_where_it_is_true():
    truth, rng = Truth(sd=(0.1, 1.0), persistence=(1, 2), error=0.01, fresh=False), np.random.default_rng(0)
    fit = ms.ContinuousWalk().fit(simulate(truth, np.arange(1500) / 4, rng)[0], starts=2)
    assert "carried_velocity" in [finding.kind for finding in fit.findings()]


def test_paths_are_of_both_kinds_where_the_fixes_cannot_choose(tmp_path):
    truth, rng = Truth(sd=(0.1, 1.0), persistence=(0.3, 0.3), error=0.1), np.random.default_rng(0)
    fit = ms.ContinuousWalk().fit(simulate(truth, np.arange(200.0), rng)[0], starts=1)
    fit.save(tmp_path / "walk.json")
    solution = ms.load(tmp_path / "walk.json").solution
    assert 0.1 < solution.rival_share == fit.solution.rival_share <= 0.5
    carried = np.mean([solution.plausible(fit.applied.record.errors, rng).states[0, CARRIES] for _ in range(40)])
    assert abs(carried - (not solution.structure.fresh_velocity)) == pytest.approx(solution.rival_share, abs=0.03)
    assert "rival_velocity" in [finding.kind for finding in fit.findings()]


def test_a_persistence_time_that_the_fixes_hardly_show_gets_a_wide_interval():
    truth, rng = Truth(sd=(0.2,), persistence=(0.7,), leaving=(0,), error=0.5), np.random.default_rng(0)
    tracks = [simulate(truth, np.arange(200.0), rng)[0].assign(x_scale=0.5, y_scale=0.5) for _ in range(16)]
    fits = map(ms.ContinuousWalk(1).fit, tracks)
    rows = pd.concat([fit.parameters() for fit in fits]).query("parameter == 'persistence_time'")
    assert (rows["upper"] > 0.7).mean() > 0.9
    assert (rows["lower"] < 0.7).mean() > 0.8


def test_results_depend_on_neither_cores_nor_order_nor_unit(fit, simulated):
    fixes = simulated[0].sample(frac=1, random_state=0)
    with ms.workers(1):
        again = fit.model.fit(fixes)
    assert again.log_likelihood == fit.log_likelihood
    pd.testing.assert_frame_equal(again.draws(3), fit.draws(3))
    metres = fit.model.fit(fixes.assign(x=1000 * fixes["x"] + 5e5, y=1000 * fixes["y"] + 6e6))
    assert metres.log_likelihood + 2 * np.log(1000) * fit.n_observations == pytest.approx(fit.log_likelihood, abs=0.05)


@pytest.mark.parametrize(("lon", "lat"), [(179.9, -30), (20, 89.97)])
def test_the_dateline_and_the_pole_change_nothing(fit, simulated, lon, lat):
    from pyproj import Proj

    fixes = simulated[0]
    placed = Proj(proj="aeqd", lon_0=lon, lat_0=lat, ellps="WGS84", units="km")(
        *(fixes[["x", "y"]] - fixes[["x", "y"]].mean()).T.values, inverse=True
    )
    assert np.ptp(placed[0]) > 300
    other = ms.ContinuousWalk().fit(fixes[["id", "time"]].assign(lon=placed[0], lat=placed[1]), starts=1)
    assert other.log_likelihood == pytest.approx(fit.log_likelihood, abs=0.3)
    track = other.track(at=fixes[["id", "time"]], draws=24)
    assert np.abs(track["lat"] - placed[1]).max() < 0.005
    assert other.apply(other.simulate(seed=0)).residuals()["lat"].std() == pytest.approx(1, abs=0.1)


def test_a_saved_walk_holds_no_position_and_gives_the_same(fit, simulated, tmp_path):
    fit.save(path := tmp_path / "walk.json")
    assert len(path.read_text()) < 20_000
    loaded = ms.load(path)
    pd.testing.assert_frame_equal(loaded.parameters(), fit.parameters())
    assert repr(loaded) == repr(fit)
    pd.testing.assert_frame_equal(loaded.apply(simulated[0]).draws(2), fit.draws(2))
    assert loaded.score(simulated[0]) == fit.log_likelihood
    with pytest.raises(ModelError, match="apply"):
        loaded.decode()
    with pytest.raises(DataError, match="planar"):
        loaded.apply(simulated[0].assign(lon=0.0, lat=simulated[0]["y"] / 100).drop(columns=["x", "y"]))
    path.write_text(json.dumps(json.loads(path.read_text()) | {"theta": [1]}))
    with pytest.raises(ModelError, match="damaged"):
        ms.load(path)


def test_a_daily_rhythm_is_found():
    rng, hours = np.random.default_rng(0), np.arange(1440) / 2
    roams = (hours + rng.normal(0, 1, 30).repeat(48)) % 24 > 14
    x, y = np.cumsum(rng.normal(size=(2, len(hours))) * roams, axis=1) + rng.normal(0, 0.05, (2, len(hours)))
    fixes = pd.DataFrame({"id": "a", "time": START + pd.to_timedelta(hours, unit="h"), "x": x, "y": y})
    fit = ms.ContinuousWalk(transitions="~ cycle(utc_hour)").fit(fixes, starts=2)
    roaming = rows_of(fit.predict({"utc_hour": [7, 19]}), "occupancy").query("state == 2")["estimate"]
    assert roaming.to_numpy() == pytest.approx([0, 1], abs=0.05)


def test_coefficients_are_in_the_users_units(fit, simulated):
    fixes = simulated[0].assign(depth=1e5 + 100 * np.sin(np.arange(1200) / 9))
    found = ms.ContinuousWalk(transitions="~ depth").fit(fixes, starts=1)
    table, rate = (
        found.parameters().query("to_state == 2").set_index("term")["estimate"],
        found.predict({"depth": [1e5 + 50]}),
    )
    expected = np.exp(table["intercept"] + table["depth"] * (1e5 + 50))
    assert rate.query("to_state == 2")["estimate"].item() == pytest.approx(expected, rel=1e-6)
    assert found.log_likelihood > fit.log_likelihood - 0.01


def test_the_number_of_states_is_found(simulated):
    choice = ms.compare_states(ms.ContinuousWalk(), simulated[0][:300], n_states=range(1, 4))
    assert (choice.recommended, choice.best.n_states) == (2, 2)
    rng = np.random.default_rng(0)
    plain, _ = simulate(Truth(sd=(1.0,), persistence=(2.0,), leaving=(0,)), irregular_hours(200, rng), rng)
    assert ms.compare_states(ms.ContinuousWalk(), plain, n_states=[1, 2]).recommended == 1
    short = ms.compare_states(ms.ContinuousWalk(), plain[:6], n_states=[1, 3])
    assert "not fitted" in " ".join(short.reasons)


def test_a_cluster_gives_the_same_fit(simulated):
    from distributed import Client

    fixes, model = simulated[0][:300], ms.ContinuousWalk()
    with Client(processes=False, n_workers=1, dashboard_address=None) as client, ms.workers(scheduler=client):
        there = model.fit(fixes)
    assert there.log_likelihood == model.fit(fixes).log_likelihood
