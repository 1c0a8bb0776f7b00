"""posterior.nc, as it is written now and as version 0.1.0 wrote it."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import walk_data

import movestate as ms
from movestate.walk import load_posterior

SAVED = Path(__file__).parent / "saved"
pytestmark = pytest.mark.filterwarnings("ignore:The chains did NOT")


@pytest.fixture(scope="module")
def posterior():
    planar = pd.concat([walk_data.fixes(1, 20).assign(id=12), walk_data.fixes(2, 15).assign(id=7)], ignore_index=True)
    fixes = planar.drop(columns=["x", "y"]).assign(lon=(planar["x"] / 111 + 360) % 360 - 180, lat=planar["y"] / 111)
    fixes["habitat"] = pd.Categorical(np.where(fixes.index % 8 < 4, "mud", "reef"))
    fixes["remark"] = [1, "odd", *[None] * 35]
    fixes.loc[3, "lat"] = np.nan
    model = ms.SwitchingWalk(2, transitions="~ habitat", df=np.inf, max_gap=timedelta(hours=30), stay_prior=np.int8(3))
    return model.fit(fixes, seed=4, chains=2, draws=200, max_sweeps=200).named(["rest", "go"])


def test_a_saved_posterior_answers_as_it_did(posterior, tmp_path, monkeypatch):
    monkeypatch.setattr("movestate.walk.switching.export._PATH_POSITIONS", 100)
    posterior.to_netcdf(tmp_path / "posterior.nc")
    loaded = load_posterior(tmp_path / "posterior.nc")
    for call in ("track", "draws", "parameters", "decode", "predict", "residuals", "time_budget"):
        pd.testing.assert_frame_equal(getattr(loaded, call)(), getattr(posterior, call)(), atol=1e-9)
    pd.testing.assert_frame_equal(loaded.fixes().drop(columns="remark"), posterior.fixes().drop(columns="remark"))
    pd.testing.assert_frame_equal(loaded.track(at="25min"), posterior.track(at="25min"))
    assert (repr(loaded), loaded.methods(), loaded.seed) == (repr(posterior), posterior.methods(), 4)


def test_polygons_to_avoid_are_saved_and_kept_out_of(tmp_path):
    import shapely

    island, fixes = (
        shapely.box(9.3, -1, 10.7, 3),
        walk_data.fixes(1, 20).assign(x=np.arange(21.0), y=0.0).drop(index=10),
    )
    ms.SwitchingWalk(1, "1h", avoid=island).fit(fixes, draws=200, max_sweeps=200).save(tmp_path / "posterior.nc")
    track = load_posterior(tmp_path / "posterior.nc").track(at="10min")
    assert not shapely.contains_xy(island.buffer(-1e-6), track["x"], track["y"]).any()


def test_a_thinned_file_keeps_each_path_with_its_parameters(posterior, tmp_path):
    posterior.save(tmp_path / "thin.nc", path_draws=20)
    thin = load_posterior(tmp_path / "thin.nc")
    pd.testing.assert_frame_equal(thin.parameters(), posterior.parameters())
    for name in ("offsets", "values", "noise", "persistence"):
        np.testing.assert_array_equal(getattr(thin.sample, name), getattr(posterior.sample, name)[::10])


def test_a_file_without_fixes_gives_all_that_it_holds(tmp_path):
    load_posterior(SAVED / "posterior_without_fixes.nc").save(tmp_path / "again.nc")
    for path in (SAVED / "posterior_without_fixes.nc", tmp_path / "again.nc"):
        loaded = load_posterior(path)
        for name, table in (("track", loaded.track()), ("parameters", loaded.parameters())):
            expected = pd.read_csv(SAVED / f"{name}.csv", dtype={"id": str})
            found = table[expected.columns].astype({"time": str} if name == "track" else {})
            pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-4, atol=1e-6)
    assert len(loaded.track(at="30min")) == 20
    np.testing.assert_allclose(loaded.time_budget("id").groupby("id")["share"].sum(), 1)
    assert "not the fixes" in repr(loaded)
    with pytest.warns(ms.MovestateWarning, match="no fixes"):
        assert loaded.fixes().empty
    for call in (loaded.residuals, loaded.simulate, loaded.decode):
        with pytest.raises(ms.DataError, match="needs the fixes"):
            call()


def test_other_files_are_refused(tmp_path):
    import xarray as xr

    (tmp_path / "cut.nc").write_bytes((SAVED / "posterior_without_fixes.nc").read_bytes()[:3000])
    xr.Dataset({"depth": ("x", [1.0])}).to_netcdf(tmp_path / "sea.nc", engine="h5netcdf")
    for name in ("cut.nc", "sea.nc", "absent.nc"):
        with pytest.raises(ms.DataError, match="cannot be read as the posterior"):
            load_posterior(tmp_path / name)
