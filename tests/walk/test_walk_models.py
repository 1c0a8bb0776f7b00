"""Fits to simulated tracks: the options of the model, Argos errors, and the globe."""

import numpy as np
import pandas as pd
import pytest
import walk_data
from pyproj import Geod
from scipy.special import expit

import movestate as ms
from movestate.walk.switching.setup.parameters import Parameters

WGS84 = Geod(ellps="WGS84")


def assert_recovers(posterior, parameter, truth, largest_sd):
    rows = posterior.parameters().query("parameter == @parameter")
    assert (rows["sd"] < largest_sd).all()
    np.testing.assert_array_less(np.abs(rows["estimate"] - truth), 3.5 * rows["sd"])


def test_with_one_state_persistence_is_each_animals_own_unless_shared():
    fixes = pd.concat(
        walk_data.fixes(seed, 150, persistence=[persistence], noise=[noise] * 2).assign(id=name)
        for seed, name, persistence, noise in [(1, "2", 0.9, 1), (2, "10", 0.2, 4)]
    )
    own = ms.SwitchingWalk(1, "1h").fit(fixes, seed=1)
    assert own.parameters()["id"].tolist()[:2] == ["10", "2"]
    assert_recovers(own, "persistence", [0.2, 0.9], 0.1)
    assert_recovers(own, "noise_x", [4, 1], 0.5)
    pooled = ms.SwitchingWalk(1, "1h", shared_persistence=True).fit(fixes, seed=1).parameters()
    assert pooled["parameter"].tolist() == ["persistence", "noise_x", "noise_x", "noise_y", "noise_y"]
    assert pd.isna(pooled["id"][0])
    assert 0.4 < pooled["estimate"][0] < 0.9


@pytest.mark.parametrize(("stay", "n_doubts"), [(0.1, 1), (0.9, 0)])
def test_a_state_that_lasts_a_step_or_two_is_doubted(stay, n_doubts):
    rng = np.random.default_rng(1)
    path, _ = walk_data.walk(rng, 1500, [0, 0.95], matrices=[[0.6, 0.4], [1 - stay, stay]])
    fixes = walk_data.observe(rng, path, np.arange(1500), 0.05)
    posterior = ms.SwitchingWalk(2, "1h").fit(fixes, seed=1)
    assert str(posterior).count("State 2 lasts only") == n_doubts


def test_three_states_are_found_in_order():
    fixes = walk_data.fixes(2, 120, persistence=[0, 0.6, 0.98])
    table = ms.SwitchingWalk(3, "1h").fit(fixes, seed=1).parameters()
    assert table.query("parameter == 'persistence'")["estimate"].is_monotonic_increasing
    np.testing.assert_allclose(table.query("component == 'transition'").groupby("state")["estimate"].sum(), 1)


def test_a_covariate_of_the_transitions_is_recovered_in_its_own_unit():
    rng, n = np.random.default_rng(4), 700
    wind = 1000 + 50 * np.sin(np.arange(n) / 9)
    start, stop = expit(-2 + 0.04 * (wind - 1000)), expit(-2 - 0.04 * (wind - 1000))
    matrices = np.array([[1 - start, start], [stop, 1 - stop]]).transpose(2, 0, 1)
    path, states = walk_data.walk(rng, n, (0.05, 0.95), matrices=matrices)
    fixes = walk_data.observe(rng, path, np.arange(n), 0.1).assign(wind=wind)
    fixes.loc[[0, 50], "wind"] = np.nan
    posterior = ms.SwitchingWalk(2, "1h", transitions="~ wind").fit(fixes, seed=1)
    assert_recovers(posterior, "to_2:wind", 0.04, 0.02)
    assert_recovers(posterior, "to_1:wind", -0.04, 0.02)
    assert (posterior.track()["state"][2:] == states[2:] + 1).mean() > 0.85
    assert posterior.parameters().query("term == 'wind'")[["state", "to_state"]].values.tolist() == [[1, 2], [2, 1]]

    predicted = posterior.predict({"wind": [960, 1040]}, level=0.999).set_index(["parameter", "state"]).sort_index()
    start, stop = expit([-3.6, -0.4]), expit([-0.4, -3.6])
    truths = {("1 -> 2", 1): start, ("occupancy", 2): start / (start + stop), ("dwell_time", 2): 1 / stop}
    for label, truth in truths.items():
        rows = predicted.loc[label]
        assert ((rows["lower"] < truth) & (truth < rows["upper"])).all()
        assert rows["lower"].max() > rows["upper"].min()
    with pytest.raises(ms.DataError, match="does not use 'rain'"):
        posterior.predict({"rain": 1})

    decoded = posterior.named(["rest", "go"]).decode(level=0.5)
    np.testing.assert_allclose(decoded["p2"][2:], posterior.track()["p2"][2:])
    np.testing.assert_allclose(decoded[["x", "y"]], path, atol=1.5)
    assert ((decoded["state_name"] == "go") == (decoded["p2"] > 0.5)).all()
    assert 0.02 < (decoded["p2_upper"] - decoded["p2_lower"]).mean() < 0.15


def test_fixes_that_state_no_error_get_an_estimate_of_it():
    posterior = ms.SwitchingWalk(1, "1h").fit(walk_data.fixes(1, 200).drop(columns=["x_scale", "y_scale"]), seed=1)
    assert_recovers(posterior, "unstated_scale", 0.3, 0.05)
    assert "No error is stated" in " ".join(posterior.notes)


def argos_fixes(carry_over):
    """Classes 3 and B, truly twice as far off as stated, with a scatter of 0.3 km."""
    rng = np.random.default_rng(5)
    hours = np.arange(0, 200.1, 0.25)
    path, _ = walk_data.walk(rng, 201, [0.8], [2, 2])
    poor = (rng.random(len(hours)) < 0.5) & (hours > 0)
    stated = np.where(poor, 0.6, 0.05)
    fixes = walk_data.observe(rng, path, hours, np.hypot(2 * stated, 0.3)[:, None])
    points, true = fixes[["x", "y"]].to_numpy(copy=True), walk_data.observe(rng, path, hours, 0)[["x", "y"]].to_numpy()
    for j in np.flatnonzero(poor):
        points[j] += carry_over * (points[j - 1] - true[j])
    errors = {"x_scale": stated, "y_scale": stated, "error_model": "class", "argos_class": np.where(poor, "B", "3")}
    return fixes.assign(x=points[:, 0], y=points[:, 1], **errors)


def test_argos_errors_are_recovered_and_simulated():
    model = ms.SwitchingWalk(1, "1h")
    posterior = model.fit(argos_fixes(0.8), seed=1)
    for fitted in (posterior, model.fit(posterior.simulate(seed=1), seed=1)):
        assert_recovers(fitted, "persistence", 0.8, 0.05)
        assert_recovers(fitted, "carry_over", 0.8, 0.03)
        assert_recovers(fitted, "class_factor", 2, 0.2)
        assert_recovers(fitted, "scatter", 0.3, 0.04)
    # However many fixes there are, the error that they share remains.
    assert posterior.track()["x_sd"].min() > 0.35


def test_a_chain_that_strays_to_a_carry_over_of_one_comes_back(monkeypatch):
    def start_there(self, *arguments, start=Parameters.start):
        chain = start(self, *arguments)
        chain.values[-1] = np.pi / 2 - 10 ** -arguments[-1].uniform(3, 7)
        return chain

    monkeypatch.setattr(Parameters, "start", start_there)
    thin = argos_fixes(0).assign(xy_correlation=0.999, x_scale=lambda fixes: 3 * fixes["x_scale"])
    table = ms.SwitchingWalk(1, "1h").fit(thin, seed=1, chains=8, max_sweeps=1000).parameters().set_index("parameter")
    assert table.loc["carry_over", "upper"] < 0.2


def test_independent_argos_errors_show_no_carry_over():
    table = ms.SwitchingWalk(1, "1h").fit(argos_fixes(0), seed=1).parameters().set_index("parameter")
    assert table.loc["carry_over", "upper"] < 0.1


def flight(lon, lat, azimuth, km, n=41):
    lons, lats, _ = WGS84.fwd(*(np.full(n, value) for value in (lon, lat, azimuth)), np.arange(n) * km * 1000)
    time = walk_data.START + pd.to_timedelta(np.arange(n), unit="h")
    return pd.DataFrame({"id": "a", "time": time, "lon": lons, "lat": lats, "x_scale": 0.05, "y_scale": 0.05})


@pytest.mark.parametrize(
    "route",
    [(178, 60, 90, 10), (-178, -40, 265, 50), (0, 88.2, 0, 10), (30, -89, 170, 5), (-160, 60, 200, 290)],
    ids=["dateline eastwards", "dateline westwards", "over the pole", "past the pole", "11,600 km"],
)
def test_a_geodesic_is_flown_straight_at_its_true_speed(route):
    fixes = flight(*route)
    posterior = ms.SwitchingWalk(1, "1h").fit(fixes.drop(index=range(18, 23)), seed=1)
    track = posterior.track()
    assert posterior.parameters()["estimate"][0] > 0.95
    off = WGS84.inv(track["lon"], track["lat"], fixes["lon"], fixes["lat"])[2] / 1000
    assert off.max() < 0.1 * route[3]
    assert off[:18].max() < 0.05  # the fixes' scale
    np.testing.assert_allclose(track["distance"][1:18], route[3], rtol=1e-3, atol=0.02)
    assert not posterior.fixes()["outlier"].any()
    np.testing.assert_allclose(track["speed"], track["distance"] / 3.6)
    assert track["lon"].abs().max() <= 180


def test_one_walk_has_one_posterior_anywhere_on_the_globe():
    planar = walk_data.fixes(3, 50, persistence=[0.7], noise=[2, 0.4]).assign(y_scale=0.6, xy_correlation=0.5)
    model = ms.SwitchingWalk(1, "1h", noise_prior=5)
    flat = model.fit(planar, seed=1, draws=2500).track()
    for lon, lat in [(179.95, 0), (359.9, -70)]:
        bearing, metres = np.degrees(np.arctan2(planar["x"], planar["y"])), 1000 * np.hypot(planar["x"], planar["y"])
        lons, lats, _ = WGS84.fwd(np.full(len(planar), lon), np.full(len(planar), lat), bearing, metres)
        fixes = planar.drop(columns=["x", "y"]).assign(lon=lons % 360, lat=lats)
        track = model.fit(fixes, seed=1, draws=2500).track()
        for column in ("x_sd", "y_sd", "distance"):
            np.testing.assert_allclose(track[column], flat[column], rtol=0.08)


def test_a_fix_on_another_continent_is_an_outlier_and_bends_nothing():
    fixes = flight(10, 50, 45, 20)
    fixes.loc[[0, 20], ["lon", "lat"]] = [-100, -30]
    posterior = ms.SwitchingWalk(1, "1h").fit(fixes.assign(x_scale=1.0, y_scale=1.0), seed=1)
    assert np.flatnonzero(posterior.fixes()["outlier"]).tolist() == [0, 20]
    np.testing.assert_allclose(posterior.track()["distance"][3:], 20, rtol=0.05)


def test_the_unit_of_planar_coordinates_changes_nothing():
    km = walk_data.fixes()
    metres = km.assign(**{name: 1000 * km[name] for name in ("x", "y", "x_scale", "y_scale")})
    metres["y"] += 6e6
    a, b = (ms.SwitchingWalk(2, "1h").fit(fixes, seed=1).track() for fixes in (km, metres))
    np.testing.assert_allclose(a["p2"], b["p2"], atol=0.06)
    np.testing.assert_allclose(1000 * a["x_sd"], b["x_sd"], rtol=0.1)


def test_an_animal_that_never_seems_to_move_is_as_uncertain_as_its_fixes():
    fixes = flight(-80, 51, 0, 1e-12, n=6).assign(x_scale=4.0, y_scale=4.0)
    assert ms.SwitchingWalk(1, "1h").fit(fixes, seed=1).track()["distance"].min() > 1
