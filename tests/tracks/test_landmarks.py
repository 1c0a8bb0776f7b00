import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from numpy.testing import assert_allclose
from pyproj import Geod, Transformer

import movestate as ms
from movestate.tracks.places.landmarks import add_bearing, add_landmark
from movestate.tracks.places.walking import walk

GEOD = Geod(ellps="WGS84")
nan = np.nan


def wander(lon=10, lat=50, spread=0.02, n=60):
    east, north = np.random.default_rng(1).normal(0, spread, (2, n)).cumsum(axis=1)
    times = pd.date_range("2024-01-01", periods=n, freq="h")
    table = pd.DataFrame({"id": np.repeat(["1", "2"], n // 2), "time": times, "lon": lon + east, "lat": lat + north})
    return ms.make_steps(table)


def planar(steps):
    x, y = Transformer.from_crs(4326, 32632, always_xy=True).transform(steps.lon, steps.lat)
    return ms.make_steps(steps[["id", "time"]].assign(x=x, y=y))


@pytest.mark.parametrize(("start", "colony"), [((10, 50), (9, 51)), ((180, -70), (70, -49)), ((179.9, 85), (181, 85))])
def test_distance_and_bearing_follow_the_geodesic(start, colony):
    steps = add_landmark(wander(*start), "colony", colony)
    forth, _, metres = GEOD.inv(steps.lon, steps.lat, *np.tile(colony, (60, 1)).T)
    back = GEOD.inv(steps.lon.shift(), steps.lat.shift(), steps.lon, steps.lat)[1]
    expected = -np.exp(1j * np.radians(np.where(steps.id == steps.id.shift(), back - forth, nan)))
    assert_allclose(steps.colony_distance * 1000, metres, rtol=1e-8)
    assert_allclose(np.exp(1j * steps.colony_bearing), expected, atol=1e-6)


def test_an_animal_that_heads_for_the_landmark_turns_by_its_bearing_in_any_order_of_rows():
    steps = wander()
    for table in (steps, steps.sample(frac=1, random_state=0)):
        assert add_landmark(table, "next", tuple(steps.loc[8, ["lon", "lat"]])).next_bearing[7] == pytest.approx(
            steps.angle[7]
        )


def test_each_animal_has_its_own_den():
    steps, dens = wander(), {1: (10, 50), "2": (11, 49)}
    found = add_landmark(steps, "den", dens)
    for animal, den in dens.items():
        own = steps.id == str(animal)
        pd.testing.assert_frame_equal(found[own], add_landmark(steps[own], "den", den))
    table = pd.DataFrame({"id": [2, 1], "lon": [11, 10], "lat": [49, 50]})
    pd.testing.assert_frame_equal(found, add_landmark(steps, "den", table))
    nearest = np.minimum(*(add_landmark(steps, "a", den).a_distance for den in dens.values()))
    assert_allclose(add_landmark(steps, "a", table.drop(columns="id")).a_distance, nearest)


def test_the_nearest_feature_of_a_file_in_another_system(tmp_path):
    steps, flat = wander(), planar(wander())
    x, y = flat.x.median(), flat.y.median()
    road = shapely.LineString([(x - 9e4, y + 2000), (x, y + 5000), (x + 9e4, y)])
    shapes = [road, shapely.Point(x + 500, y - 4000), shapely.Point(x, y).buffer(2500)]
    geopandas.GeoDataFrame(geometry=shapes, crs=32632).to_file(path := tmp_path / "features.gpkg")
    lines = shapely.shortest_line(shapely.points(flat.x, flat.y), shapely.GeometryCollection(shapes))
    on_plane, on_globe = add_landmark(flat, "f", path), add_landmark(steps, "f", path)
    assert 0 < (on_plane.f_distance == 0).sum() < 50
    assert_allclose(on_plane.f_distance, shapely.length(lines), atol=1e-6)
    assert_allclose(on_globe.f_distance * 1000, on_plane.f_distance, rtol=1e-3)
    assert_allclose(np.exp(1j * on_globe.f_bearing), np.exp(1j * on_plane.f_bearing), atol=0.01)
    in_degrees = geopandas.read_file(path).segmentize(500).to_crs(4326)
    assert_allclose(add_landmark(flat, "f", in_degrees, crs=32632).f_distance, on_plane.f_distance, atol=0.1)
    with pytest.raises(ms.DataError, match="crs="):
        add_landmark(flat, "f", in_degrees)


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ((50, 120), "longitude, latitude"),
        ({"1": (10, 50)}, "animal '2'"),
        ((1, 2, 3), "pair of numbers"),
        ((nan, 2), "no position"),
        ("absent.shp", "no file"),
        (geopandas.GeoSeries([shapely.Point(1, 2)]), "source_crs"),
    ],
)
def test_a_place_that_cannot_be_used_is_named(place, message):
    with pytest.raises(ms.DataError, match=message):
        add_landmark(wander(), "den", place)


def test_a_compass_direction_becomes_a_turn():
    steps = ms.make_steps(pd.DataFrame({"x": [0, 1, 1, 0], "y": [0, 0, 1, 1], "to": [0, 0, 90, 225]}))
    expected = np.array([nan, 0.5, -0.5, 0.25]) * np.pi
    assert_allclose(add_bearing(steps, "wind", "to").wind_bearing, expected)
    parts = steps.assign(u=3 * np.sin(np.radians(steps.to)), v=3 * np.cos(np.radians(steps.to)))
    assert_allclose(add_bearing(parts, "wind", ("u", "v"))[["wind_bearing", "wind_speed"]], np.c_[expected, [3] * 4])
    with pytest.raises(ms.DataError, match="radians"):
        add_bearing(steps.assign(to=np.radians(steps.to)), "wind", "to")


def test_a_landmark_can_move():
    steps = wander().assign(boat_lon=np.linspace(9, 11, 60), boat_lat=np.r_[nan, [50] * 59])
    found = add_landmark(steps, "boat", ("boat_lon", "boat_lat"))
    assert_allclose(found.boat_distance * 1000, GEOD.inv(steps.lon, steps.lat, steps.boat_lon, steps.boat_lat)[2])


@pytest.mark.parametrize("km", [0.001, 5, 3000])
@pytest.mark.parametrize("latitude", [-50, 0, 89.99])
def test_walking_retraces_steps_and_turns(km, latitude):
    rng = np.random.default_rng(0)
    lengths, turns = km * rng.uniform(0.5, 1, 50), rng.uniform(-3, 3, 50)
    lon, lat, _ = walk(np.array([[179.99], [latitude], [0]]), lengths, turns, np.array([0, 50]), True)
    steps = ms.make_steps(pd.DataFrame({"lon": lon, "lat": lat}), keep_spikes=True)
    assert_allclose(steps.step[:-1], lengths[1:], rtol=1e-5)
    assert_allclose(steps.angle[1:-1], turns[2:], atol=1e-5)
