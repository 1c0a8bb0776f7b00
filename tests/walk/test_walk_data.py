"""What both walks read from the fixes: errors, covariates, and the globe rolled onto a plane."""

import numpy as np
import pandas as pd
import pytest
import walk_data
from pyproj import Geod

import movestate as ms
from movestate.geo.guide import Guide
from movestate.geo.surfaces import Globe
from movestate.walk.data.fix_errors import FixErrors
from movestate.walk.switching.setup.setting import Setting


def test_an_argos_fix_carries_over_only_from_the_argos_fix_before_it_in_its_segment():
    fixes = pd.DataFrame({"error_model": ["ellipse", "gps", *["ellipse"] * 3], "argos_class": ["B", None, *"BBB"]})
    errors = FixErrors.of(fixes.assign(x_scale=1.0, y_scale=8.0), np.array([0, 0, 0, 1, 1]), 1.0)
    assert errors.before.tolist() == [0, 1, 0, 3, 3]
    assert (errors.size_of[:, 3] > 0).tolist() == [False, False, True, False, True]
    np.testing.assert_allclose(errors.roundness, 0.5)
    np.testing.assert_allclose(np.abs(errors.major_axis.imag), 1)


def test_solar_hour_follows_the_longitude_of_each_node():
    time = pd.date_range("2024-04-15", periods=12, freq="2h", tz="UTC")  # when the sun keeps mean time
    fixes = pd.DataFrame({"time": time, "lon": 90 + 0.5 * np.arange(12), "lat": 10})
    hours = Setting.of(ms.SwitchingWalk(2, "1h", transitions="~ cycle(solar_hour)"), fixes).covariates["solar_hour"]
    np.testing.assert_allclose(hours, (6 + np.arange(3, 23) * (1 + 0.25 / 15)) % 24, atol=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_placing_undoes_locating_anywhere_on_the_globe(seed):
    rng = np.random.default_rng(seed)
    lon, lat = 178 + rng.uniform(0, 2, 9).cumsum(), rng.uniform(-88, 88) + rng.uniform(-1, 1, 9)
    guide = Guide.along(Globe(), lon + 1j * lat, np.zeros(9, int))
    node, share = np.arange(1, 9), rng.random(8)
    points = guide.points[node] + rng.normal(0, 0.1, 8) + 1j * rng.normal(0, 0.1, 8)
    np.testing.assert_allclose(guide.place(guide.locate(points, node, share)[0], node, share), points, atol=1e-9)


def test_between_nodes_the_noise_keeps_its_compass_directions_near_a_pole():
    """The animal circles the pole, so that east turns through a right angle on the plane."""
    lon = np.arange(60) * 2 + np.random.default_rng(1).normal(0, 0.5, 60).cumsum()
    time = pd.date_range(walk_data.START, periods=60, freq="h")
    fixes = pd.DataFrame({"time": time, "lon": lon, "lat": 88, "x_scale": 0.01, "y_scale": 0.01})
    posterior = ms.SwitchingWalk(1).fit(fixes)
    halfway = posterior.track(at="30min")[1::2]
    assert (halfway["x_sd"] > 3 * halfway["y_sd"]).all()
    middles = (lon[1:] + lon[:-1]) / 2, np.full(59, 88)
    assert Geod(ellps="WGS84").inv(halfway["lon"], halfway["lat"], *middles)[2].max() < 150
