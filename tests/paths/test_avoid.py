import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from bridges import bridged, fixes_at

from movestate.common.errors import DataError, MovestateWarning
from movestate.walk.paths.avoided import avoid_from_json, avoid_to_json
from movestate.walk.paths.coast import land

WALL = shapely.box(-1, -50, 1, 10)
ROUND = fixes_at([0, 10], [-5, 5])
DEGREES = ("lon", "lat")


def crossings(table, area, axes=("x", "y")):
    paths = table.groupby([name for name in ("draw", "id", "segment") if name in table])
    return sum(area.intersects(shapely.LineString(path[list(axes)])) for _, path in paths)


def test_a_path_takes_the_shortest_way_round():
    result = bridged(ROUND, WALL, sd=0.3)
    track = result.track()
    assert len(track) == 4
    assert crossings(track, WALL) == crossings(result.draws(50), WALL) == 0
    exact = bridged(ROUND, WALL, sd=0)
    assert exact.distance(interval="1min", draws=20)["distance"][0] == pytest.approx(2 + 2 * np.hypot(4, 10), rel=0.005)
    draws = result.draws(50, at="1h")
    assert not shapely.intersects_xy(WALL, draws["x"], draws["y"]).any()
    assert draws.groupby("time")["y"].std().iloc[2] > 0.2


def test_an_even_track_steps_round_a_corner_within_its_uncertainty():
    corner = shapely.box(-50, -50, 0, 0)
    track = bridged(fixes_at([0, 7], [-6 + 0.5j, 0.5 - 6j]), corner, sd=0.7).track(at="1h")
    assert len(track) == 8
    assert crossings(track, corner) == 0


def test_paths_far_from_the_area_are_left_alone():
    fixes = fixes_at([0, 10], [-30 + 30j, 30 + 30j])
    pd.testing.assert_frame_equal(bridged(fixes, WALL).draws(5, at="1h"), bridged(fixes).draws(5, at="1h"))


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:32660", "EPSG:3413"])
def test_polygons_may_be_in_any_system_and_span_the_dateline(crs, tmp_path):
    island = shapely.box(179.9, 59.9, 180.1, 60.2)
    gpd.GeoSeries([island], crs="EPSG:4326").to_crs(crs).to_file(tmp_path / "island.gpkg")
    fixes = fixes_at([0, 10], [179.5 + 60j, -179.5 + 60j], axes=DEGREES)
    track = bridged(fixes, tmp_path / "island.gpkg", sd=0).track(draws=20)
    np.testing.assert_allclose(track["lon"], [179.5, 179.9, -179.9, -179.5], atol=0.001)
    np.testing.assert_allclose(track["lat"], [60, 59.9, 59.9, 60], atol=0.001)


def test_polygons_survive_saving():
    polygons = gpd.GeoSeries([WALL], crs="EPSG:4326").to_crs("EPSG:3857")
    fixes, saved = fixes_at([0, 10], [-5, 5], axes=DEGREES), json.loads(json.dumps(avoid_to_json(polygons)))
    before, after = (bridged(fixes, avoid).draws(2) for avoid in (polygons, avoid_from_json(saved)))
    assert len(after) > 4
    pd.testing.assert_frame_equal(after, before)


def test_the_coastline_knows_land_sea_and_lakes():
    assert land(-88, 43, -84, 45, "i").intersects(shapely.points([-85, -87], [44, 44])).tolist() == [True, False]
    assert land(175, 66, 185, 71, "i").intersects(shapely.points([181, 181], [67.5, 70])).tolist() == [True, False]


def test_a_seal_swims_round_bornholm_and_a_deer_stays_on_it():
    island = land(14, 54.5, 16, 55.5)
    seal = bridged(fixes_at([0, 5, 30], [14.72 + 55.1j, 14.6 + 55.1j, 15.3 + 55.1j], axes=DEGREES), "land", sd=0.01)
    with pytest.warns(MovestateWarning, match="1 of 3 positions lie deeper"):
        assert crossings(seal.track(draws=40), island, DEGREES) == 0
    assert crossings(seal.draws(20), island, DEGREES) == 0
    deer = bridged(fixes_at([0, 30], [14.75 + 55.1j, 15.1 + 55.1j], axes=DEGREES), "water", sd=0.04).draws(20, at="1h")
    assert shapely.contains_xy(island, deer["lon"], deer["lat"]).all()


def test_water_that_is_cut_off_is_reported():
    ring = shapely.box(2, -3, 8, 3).difference(shapely.box(3, -2, 7, 2))
    with pytest.warns(MovestateWarning, match="1 step, as no way round"):
        draws = bridged(ROUND, ring).draws(10, at="1h")
    assert not shapely.intersects_xy(ring, draws["x"], draws["y"]).any()


@pytest.mark.parametrize(
    ("axes", "avoid", "message"),
    [
        (("x", "y"), "land", "planar"),
        (("x", "y"), shapely.box(-99, -99, 99, 99), "Every fix lies inside"),
        (("x", "y"), gpd.GeoSeries([shapely.box(5e5, 4e6, 6e5, 5e6)], crs=32612), "far from these planar fixes"),
        (DEGREES, gpd.GeoSeries([shapely.box(5e5, 4e6, 6e5, 5e6)]), "do not name the system"),
        (DEGREES, gpd.GeoSeries([shapely.LineString([(0, 0), (1, 1)])]), "holds no polygon"),
        (DEGREES, "sea", "there is no file sea"),
        (DEGREES, __file__, "cannot be read as polygons"),
    ],
)
def test_areas_that_cannot_be_used_are_refused(axes, avoid, message):
    with pytest.raises(DataError, match=message):
        bridged(fixes_at([0, 10], [-5, 5], axes=axes), avoid).track()
