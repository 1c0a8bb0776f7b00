import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from pyproj import CRS, Transformer
from rasterio.transform import Affine

import movestate as ms
from movestate.tracks.places.rasters import add_raster

RNG = np.random.default_rng(0)
CORNER = Affine(30, 0, 5e5, 0, -30, 5.5e6)
FLAT = pd.DataFrame({"x": 5e5 + RNG.uniform(0, 36_000, 400), "y": 5.5e6 - RNG.uniform(0, 21_000, 400)})
GLOBE = pd.DataFrame(
    np.transpose(Transformer.from_crs(32632, 4326, always_xy=True).transform(FLAT.x, FLAT.y)), columns=["lon", "lat"]
)
CELLS = ((5.5e6 - FLAT.y) // 30).astype(int), ((FLAT.x - 5e5) // 30).astype(int)
VALUES = RNG.integers(0, 5, (700, 1200)).astype(np.uint8)


def geotiff(path, values=VALUES, crs=32632, transform=CORNER, edit=lambda file: None, **options):
    bands = values.reshape(-1, *values.shape[-2:])
    shape = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    with rasterio.open(
        path, "w", "GTiff", crs=crs, transform=transform, dtype=values.dtype, **shape, **options
    ) as file:
        edit(file)
        file.write(bands)
    return path


@pytest.mark.parametrize("tiled", [False, True])
def test_each_fix_gets_its_own_cell_in_any_system(tmp_path, tiled):
    path = geotiff(tmp_path / "a.tif", nodata=0, tiled=tiled)
    expected = np.where(VALUES[CELLS] == 0, np.nan, VALUES[CELLS])
    for table in (FLAT, GLOBE):
        assert_array_equal(add_raster(table, "a", path).a, expected)
    x, y = Transformer.from_crs(32632, 3857, always_xy=True).transform(FLAT.x, FLAT.y)
    assert_array_equal(add_raster(FLAT.assign(x=x, y=y), "a", path, crs=3857).a, expected)


def test_a_turned_and_scaled_raster_agrees_with_gdal(tmp_path):
    turned = Affine(60, -3, 4.94e5, -3, -60, 5.506e6)
    path = geotiff(tmp_path / "a.tif", transform=turned, edit=lambda file: setattr(file, "scales", [0.5]))
    with rasterio.open(path) as file:
        assert_array_equal(add_raster(FLAT, "a", path).a, 0.5 * np.ravel(list(file.sample(FLAT.to_numpy()))))


def test_categories_are_kept(tmp_path):
    path = geotiff(tmp_path / "a.tif", nodata=0, edit=lambda file: file.write_colormap(1, {1: (0, 99, 0)}))
    assert add_raster(FLAT, "a", path).a.cat.categories.tolist() == [1, 2, 3, 4]
    named = add_raster(FLAT, "a", path, categories={1: "wood", 2: "open", 3: "wood"})
    assert (
        named.a.astype(object).fillna("").tolist()
        == np.array(["", "wood", "open", "wood", "4"])[VALUES[CELLS]].tolist()
    )
    named.to_parquet(tmp_path / "steps.parquet")
    assert pd.read_parquet(tmp_path / "steps.parquet").attrs == named.attrs


def test_bands_are_chosen_by_number_name_or_date(tmp_path):
    dates = ["2024-01-01", "2024-01-11"]
    path = geotiff(tmp_path / "a.tif", np.stack([VALUES, VALUES + 9]), edit=lambda f: setattr(f, "descriptions", dates))
    for layer in (2, dates[1]):
        assert_array_equal(add_raster(FLAT, "a", path, layer=layer).a, VALUES[CELLS] + 9)
    timed = FLAT.assign(time=pd.to_datetime(["2024-01-05", "2024-01-07"] * 200))
    assert_array_equal(add_raster(timed, "a", path).a, VALUES[CELLS] + np.tile([0, 9], 200))
    with pytest.raises(ms.DataError, match="no dates"):
        add_raster(FLAT, "a", path)


def ocean():
    axes = {
        "time": pd.date_range("2024-01-01", periods=5),
        "depth": [0],
        "latitude": np.arange(60, 40, -0.5),
        "longitude": np.arange(0, 360.0),
    }
    return xarray.DataArray(RNG.normal(size=(5, 1, 40, 360)).round(2), axes)


def test_netcdf_is_read_by_time_and_across_both_meridians(tmp_path):
    sst = ocean().where(lambda values: values < 1)
    packed = {"sst": {"dtype": "int16", "scale_factor": 0.01, "_FillValue": -32768}}
    xarray.Dataset({"sst": sst, "salt": sst + 1}).to_netcdf(path := tmp_path / "a.nc", encoding=packed)
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.uniform(-0.4, 4.4, 300), "D")
    fixes = pd.DataFrame(
        {"time": times, "lon": np.r_[-0.2, RNG.uniform(-180, 180, 299)], "lat": RNG.uniform(41, 60, 300)}
    )
    places = {"time": times.as_unit("us").to_numpy(), "longitude": fixes.lon.round() % 360, "latitude": fixes.lat}
    expected = sst[:, 0].sel({axis: xarray.Variable("fix", values) for axis, values in places.items()}, "nearest")
    assert_allclose(add_raster(fixes, "sst", path).sst, expected, atol=1e-9)
    with pytest.raises(ms.DataError, match="layer='sst'"):
        add_raster(fixes, "warmth", path)


def test_netcdf_with_a_projection_flags_and_periods():
    days = pd.date_range("2024-01-01", periods=3).to_numpy()
    flags = {"grid_mapping": "crs", "flag_values": [0, 1, 2, 3, 4], "flag_meanings": "a b c d e"}
    east, north = ("x", 500.015 + 0.03 * np.arange(1200), {"units": "km"}), 5499.985 - 0.03 * np.arange(700)
    cover = xarray.Dataset(
        {"cover": (("time", "x", "y"), [VALUES.T, 0 * VALUES.T], flags), "crs": ((), 0, CRS(32632).to_cf())},
        {
            "time": ("time", days[:2], {"bounds": "ends"}),
            "ends": (("time", "end"), np.c_[days[:2], days[1:]]),
            "x": east,
            "y": north,
        },
    )
    found = add_raster(GLOBE.assign(time=pd.Timestamp("2024-01-01 23:00", tz="UTC")), "cover", cover)
    assert found.cover.tolist() == np.array(list("abcde"))[VALUES[CELLS]].tolist()


def test_fixes_outside_are_counted_or_refused(tmp_path):
    path = geotiff(tmp_path / "a.tif")
    with pytest.warns(ms.MovestateWarning, match="a is missing for 2 fixes outside") as caught:
        found = add_raster(pd.DataFrame({"x": [499_999, 500_001, 536_001, np.nan], "y": 5.49e6}), "a", path)
    assert (len(caught), found.a.notna().tolist()) == (1, [False, True, False, False])
    with pytest.raises(ms.DataError, match="Every fix lies outside"):
        add_raster(FLAT / 1000, "a", path)


def test_a_missing_system_and_a_bad_file_get_one_message_each(tmp_path):
    path = geotiff(tmp_path / "a.tif", crs=None)
    with pytest.raises(ms.DataError, match="source_crs="):
        add_raster(GLOBE, "a", path)
    assert_array_equal(add_raster(GLOBE, "a", path, source_crs="EPSG:32632").a, VALUES[CELLS])
    with pytest.raises(ms.DataError, match=r"in degrees.*crs="):
        add_raster(FLAT, "a", ocean()[0])
    with pytest.raises(ms.DataError, match="several values of 'depth'"):
        add_raster(GLOBE, "a", ocean().isel(depth=[0, 0]))
    for name in ("b.tif", "b.nc"):
        (tmp_path / name).write_text("no raster")
        with pytest.raises(ms.DataError, match="cannot be read as a raster"):
            add_raster(GLOBE, "a", tmp_path / name)
