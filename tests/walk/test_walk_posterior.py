"""What a posterior reports, and how the chains are run."""

import json

import numpy as np
import pandas as pd
import pytest
import walk_data
from scipy import stats

import movestate as ms
from movestate.walk.paths.intervals import Intervals
from movestate.walk.switching.sampler import chains
from movestate.walk.switching.sampler.convergence import examine
from movestate.walk.switching.sampler.diagnostics import diagnose


@pytest.fixture(scope="module")
def fixes():
    """Two animals, one of which crosses the dateline."""
    planar = pd.concat([walk_data.fixes(1, 30).assign(id="<b>"), walk_data.fixes(2, 20).assign(id="007")])
    lon = 180 + (planar["x"] - planar["x"][:31].median()) / 111
    return planar.drop(columns=["x", "y"]).assign(lon=(lon + 180) % 360 - 180, lat=planar["y"] / 111)


@pytest.fixture(scope="module")
def posterior(fixes):
    return ms.SwitchingWalk(2, "1h").fit(fixes, seed=1)


def test_intervals_match_known_distributions():
    draws = stats.expon.ppf((np.arange(20_000) + 0.5) / 20_000)[None]
    highest, equal = (Intervals(0.8, kind).summarise(draws) for kind in ("hdi", "eti"))
    np.testing.assert_allclose([highest["lower"], highest["upper"]], [[0], [np.log(5)]], atol=1e-3)
    np.testing.assert_allclose([equal["lower"], equal["upper"]], stats.expon.ppf([[0.1], [0.9]]), atol=1e-3)
    np.testing.assert_allclose(equal["median"], np.log(2), atol=1e-3)


def test_the_track_summarises_the_draws(posterior):
    track, draws = posterior.track(0.8, "eti"), posterior.draws(4000)
    nodes = draws.assign(lon=draws["lon"] % 360, second=draws["state"] == 2).groupby(["id", "time"])
    np.testing.assert_allclose(track["lon"] % 360, nodes["lon"].mean(), atol=1e-6)
    np.testing.assert_allclose(track["lon_upper"] % 360, nodes["lon"].quantile(0.9), atol=1e-4)
    np.testing.assert_allclose(track["y_sd"], 110.574 * nodes["lat"].std(), rtol=1e-3)
    np.testing.assert_allclose(track["speed_lower"], nodes["speed"].quantile(0.1), atol=2e-3)
    np.testing.assert_allclose(track["p2"], nodes["second"].mean().astype(float))
    one = draws[(draws["draw"] == 7) & (draws["id"] == "<b>")]
    km = np.hypot(111.319 * (one["lon"] % 360).diff(), 110.574 * one["lat"].diff())
    np.testing.assert_allclose(one["distance"], km, rtol=1e-3)


@pytest.mark.parametrize("call", [lambda p: p.track(95), lambda p: p.track(0.9, "widest"), lambda p: p.draws(10**6)])
def test_impossible_summaries_are_refused(posterior, call):
    with pytest.raises(ms.ModelError):
        call(posterior)


def test_arviz_reads_the_export_and_agrees(posterior, tmp_path):
    data = posterior.to_arviz()
    import arviz

    table = posterior.parameters().query("parameter == 'persistence'")
    np.testing.assert_allclose(arviz.rhat(data)["persistence"].to_numpy().ravel(), table["r_hat"])
    np.testing.assert_allclose(arviz.ess(data)["persistence"].to_numpy().ravel(), table["ess_bulk"])
    posterior.to_netcdf(tmp_path / "posterior.nc", path_draws=10)
    saved = arviz.from_netcdf(tmp_path / "posterior.nc")
    assert saved["paths"]["lon"].shape == (4, 10, 50)
    np.testing.assert_array_equal(saved["posterior"]["noise_x"].sel(id="007"), data["posterior"]["noise_x"][..., 0])


@pytest.mark.parametrize("length", [200, 501])
def test_diagnostics_are_those_of_arviz(length):
    import arviz

    rng = np.random.default_rng(1)
    draws = rng.standard_normal((4, length, 5))
    for t in range(1, length):
        draws[:, t] += draws[:, t - 1] * [0, 0.5, 0.99, -0.6, 0.8]
    draws[..., 4] = np.round(draws[..., 4] * [[1], [1], [1], [3]])
    expected = [
        [arviz.rhat(each), arviz.ess(each), arviz.ess(each, method="tail")] for each in draws.transpose(2, 0, 1)
    ]
    np.testing.assert_allclose(diagnose(draws), expected, rtol=1e-6)


def test_geojson_is_cut_at_the_dateline(posterior, tmp_path):
    posterior.to_geojson(tmp_path / "track.geojson")
    features = json.loads((tmp_path / "track.geojson").read_text(), parse_constant=pytest.fail)["features"]
    assert [feature["geometry"]["type"] for feature in features] == ["MultiLineString"] * 2 + ["Point"] * 50
    lines = features[1]["geometry"]["coordinates"]
    assert len(lines) > 1
    assert max(np.ptp(np.array(line)[:, 0]) for line in lines) < 5


def test_summaries_are_readable(posterior):
    assert "2 states: 50 positions, one every 1h, from 52 fixes of 2 animals" in repr(posterior)
    assert "converged" in repr(posterior)
    assert "&lt;b&gt;" in posterior._repr_html_()
    assert "<b>" not in posterior._repr_html_()


def test_one_seed_gives_one_result_on_any_number_of_cores(fixes, posterior):
    with ms.workers(1):
        again, other = (posterior.model.fit(fixes, seed=seed) for seed in (1, 2))
    pd.testing.assert_frame_equal(again.track(), posterior.track())
    assert not other.track().equals(posterior.track())


def test_a_cluster_gives_the_same_result(fixes, posterior):
    from distributed import Client

    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with Client(**options) as client, ms.workers(scheduler=client):
        remote = posterior.model.fit(fixes, seed=1)
    pd.testing.assert_frame_equal(remote.track(), posterior.track())


def test_too_few_sweeps_are_never_called_converged(fixes):
    with pytest.warns(ms.MovestateWarning, match=r"did NOT converge in 200 sweeps each: .*R-hat"):
        posterior = ms.SwitchingWalk(3, "1h").fit(fixes, seed=1, chains=2, draws=200, max_sweeps=200)
    assert not posterior.converged
    assert "NOT" in repr(posterior)


@pytest.mark.parametrize("fault", ["shifted chain", "wider chain", "drift"])
def test_one_bad_quantity_among_thousands_is_found(fault):
    draws = np.random.default_rng(1).standard_normal((4, 1000, 3000), np.float32)
    assert examine(draws, str)["passed"].all()
    if fault == "drift":
        draws[:, :, 1234] += np.linspace(0, 0.8, 1000)
    else:
        draws[0, :, 1234] = draws[0, :, 1234] + 0.5 if fault == "shifted chain" else draws[0, :, 1234] * 1.6
    assert examine(draws, str).query("not passed")["quantity"].tolist() == ["1234"]


def test_chains_that_agree_still_need_enough_draws():
    table = examine(np.tile(np.random.default_rng(1).standard_normal((1, 30, 1)), (4, 2, 1)), str)
    assert table["r_hat"][0] < 1.01
    assert not table["passed"][0]


def test_halfway_between_nodes_a_path_is_halfway_on_average(posterior):
    lat = posterior.track(at="30min").query("id == '007'")["lat"].to_numpy()
    np.testing.assert_allclose(lat[1::2], (lat[:-1:2] + lat[2::2]) / 2, atol=0.1 / 111)


def test_the_time_budget_is_the_mean_chance_of_each_state(posterior):
    budget = posterior.time_budget("id").query("state == 2")
    np.testing.assert_allclose(budget["share"], posterior.track().groupby("id")["p2"].mean(), atol=0.04)


def test_stored_draws_are_bounded(fixes, monkeypatch):
    monkeypatch.setattr(chains, "_STORED_POSITIONS", 50 * 1200)
    assert ms.SwitchingWalk(1, "1h").fit(fixes, seed=1).to_arviz()["posterior"].sizes["draw"] == 300
