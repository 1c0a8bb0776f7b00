import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from bridges import bridged, fixes_at
from pyproj import Transformer

from movestate.common.errors import MovestateError
from movestate.walk.paths.contours import contour

QUICK = {"draws": 100}


@pytest.fixture(autouse=True)
def fewer_points(monkeypatch):
    monkeypatch.setattr("movestate.walk.paths.utilisation._POINTS_IN_GROUP", 40_000)


@pytest.mark.parametrize("share", [0.5, 0.95])
def test_two_small_and_distant_haunts_have_the_area_of_their_normal_contours(share):
    rng = np.random.default_rng(0)
    shaping, judging = rng.normal(size=(2, 40_000, 2)) @ [1, 1j] + rng.integers(2, size=40_000) * (5000 + 7000j)
    assert contour(shaping, judging, share).shape.area == pytest.approx(-4 * np.pi * np.log(1 - share), rel=0.04)


def test_regions_hold_their_share_of_fresh_paths_in_each_state():
    hours = np.arange(0, 41, 2)
    result = bridged(fixes_at(hours, 3 * np.maximum(hours - 30, 0)), states=lambda t, rng: t > 30).named(["in", "out"])
    regions, fresh = result.utilisation((0.5, 0.9), ["id", "state"], **QUICK), result.draws(200, at="10min", seed=5)
    assert regions["state_name"].tolist() == ["in", "in", "out", "out"]
    np.testing.assert_allclose(regions["hours"], [30, 30, 10, 10], atol=0.1)
    for row in regions.itertuples():
        own = fresh[fresh["state"] == row.state]
        assert shapely.contains_xy(row.geometry, own["x"], own["y"]).mean() == pytest.approx(row.level, abs=0.04)
        assert row.share_lower < row.level < row.share_upper
        assert row.area_lower < row.area < row.area_upper


def test_limits_of_an_area_are_those_of_contours_that_hold_the_share_of_single_paths():
    rng, spreads = np.random.default_rng(0), np.linspace(0.8, 1.2, 99)
    shaping, judging = (rng.normal(size=(2, 99, 1000, 2)) @ [1, 1j] * spreads[:, None]).reshape(2, -1)
    limits = contour(shaping, judging, 0.5).limits(judging, np.arange(99).repeat(1000), 0.5, 0.8)
    expected = 2 * np.pi * np.log(2) * np.quantile(spreads, [0.1, 0.9]) ** 2
    assert [each.area for each in limits] == pytest.approx(expected, rel=0.05)


def test_files_put_the_time_where_it_was_spent_across_the_dateline(tmp_path):
    fixes = pd.concat(
        [fixes_at([0, 9], [at + 60j] * 2, name, ("lon", "lat")) for name, at in (("a", -180), ("b", 179))]
    )
    files = {"geojson": tmp_path / "use.geojson", "geotiff": tmp_path / "use.tif"}
    table = bridged(fixes, sd=0.01).utilisation(0.9, **files, **QUICK)
    regions = gpd.read_file(files["geojson"])
    assert regions.is_valid.all()
    assert regions.total_bounds[[0, 2]].tolist() == [-180, 180]
    np.testing.assert_allclose(regions.to_crs("EPSG:3571").area / 1e6, table["area"], rtol=0.01)
    with rasterio.open(files["geotiff"]) as tiff:
        assert tiff.descriptions == ("id=a", "id=b")
        shares = tiff.read(2)
        middle = tiff.xy(*(np.average(axis, weights=shares) for axis in np.indices(shares.shape)))
        place = Transformer.from_crs(tiff.crs, 4326, always_xy=True).transform(*middle)
    assert shares.sum() == pytest.approx(1)
    assert place == pytest.approx((179, 60), abs=0.005)


def test_regions_leave_out_what_is_avoided():
    shore = shapely.box(-99, -99, 99, -0.2)
    region = bridged(fixes_at([0, 9], [0, 1]), shore).utilisation(0.9, **QUICK).iloc[0]
    assert region["geometry"].intersection(shore).area == 0
    assert region["area"] == region["geometry"].area > 1


def test_percentages_are_refused():
    with pytest.raises(MovestateError, match="between 0 and 1"):
        bridged(fixes_at([0, 9], [0, 1])).utilisation((50, 95))
