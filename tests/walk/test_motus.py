"""Motus detections, and the real Motus and Argos files from reading to a track."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from pyproj import Geod

import movestate as ms
from movestate.tracks import receivers

WGS84 = Geod(ellps="WGS84")
QUICK = {"seed": 1, "draws": 200, "max_sweeps": 200}
UNCONVERGED = pytest.mark.filterwarnings("ignore:The chains did NOT")


def table(**columns):
    """Two detections in one bin, by antennas of one tower that point east and west."""
    usual = {"tagDeployID": 7, "ts": 1.7e9 + 40, "sig": [-80, -60], "recvDeployLon": 8, "recvDeployLat": 54}
    return pd.DataFrame(usual | {"antBearing": [90, 270]} | columns)


def located(detections, **options):
    return ms.locate(ms.read_detections(detections), **options)


def km_east(fixes, lon=8):
    bearing, _, metres = WGS84.inv(lon, 54, fixes["lon"][0], fixes["lat"][0])
    return np.sin(np.radians(bearing)) * metres / 1000


@pytest.mark.filterwarnings("ignore:Antennas of type")
@pytest.mark.parametrize(("name", "ranges"), [("", 12), ("_by_antenna", {"yagi-5": 10, "yagi-6": 12})])
def test_fixes_match_the_reference(shared, name, ranges):
    fixes = located(shared / "data" / "motus.csv", antenna_range=ranges)
    expected = pd.read_csv(shared / "reference" / f"motus_located{name}.csv", dtype={"id": str}, parse_dates=["time"])
    assert len(fixes) == 161
    assert (fixes[["id", "time"]] == expected[["id", "time"]]).all(axis=None)
    assert WGS84.inv(fixes["lon"], fixes["lat"], expected["lon"], expected["lat"])[2].max() < 50
    np.testing.assert_allclose(fixes[["x_scale", "y_scale"]], expected[["x_scale", "y_scale"]], rtol=0.01)


@pytest.mark.parametrize(
    ("signals", "east"), [([-80, -60], -6), ([-70, -70], 0), ([-10, 10], -6), ([20, 40], -6), ([np.nan] * 2, 0)]
)
def test_weights_are_positive_whatever_the_signals(signals, east):
    fixes = located(table(sig=signals))
    assert km_east(fixes) == pytest.approx(east, abs=0.01)
    assert fixes[["x_scale", "y_scale"]].iloc[0].tolist() == pytest.approx([6, 2])


@pytest.mark.parametrize("bearing", [0, 20, 45, 110, 135, 225, 300])
def test_the_ellipse_lies_along_the_beam(bearing):
    x, y, r = located(table(antBearing=bearing))[["x_scale", "y_scale", "xy_correlation"]].iloc[0]
    variances, axes = np.linalg.eigh([[x * x, r * x * y], [r * x * y, y * y]])
    assert np.sqrt(variances[1] / variances[0]) == pytest.approx(3, rel=0.1)
    assert abs(axes[:, 1] @ [np.sin(np.radians(bearing)), np.cos(np.radians(bearing))]) > np.cos(np.radians(3))


def test_other_animals_change_nothing():
    own = table(sig=[-80, -70, -60], antBearing=[0, 90, 270])
    pd.testing.assert_frame_equal(located(pd.concat([own, table(tagDeployID=8, sig=[-99, -5])]))[:1], located(own))


@pytest.mark.parametrize("names", [["SG-1", "Lotek-2"], [None, None]])
def test_lotek_and_sensorgnome_signals_are_never_compared(names):
    fixes = located(table(sig=[-60.5, 200], recv=names, recvDeployLon=[8, 8.0001]))
    assert km_east(fixes) == pytest.approx(0, abs=0.01)


def test_an_antenna_with_no_bearing_points_at_its_receiver_with_a_wide_error():
    fixes = located(table(antBearing=[np.nan, 90], ts=[1.7e9, 1.7e9 + 600]))
    assert fixes.loc[0, ["lon", "lat", "x_scale", "y_scale"]].tolist() == pytest.approx([8, 54, 6, 6])


def test_a_tower_on_the_dateline():
    assert km_east(located(table(sig=[-70, -70], recvDeployLon=180)), 180) == pytest.approx(0, abs=0.01)


def test_times_go_to_the_nearest_bin():
    fixes = located(table(ts=["2023-08-20 20:29:59.9", "2023-08-20 20:30:00"]), interval="1h")
    assert fixes["time"].dt.hour.tolist() == [20, 21]


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"runLen": [20, 2]}, "run of 3 or fewer"),
        ({"runLen": [2, 20], "motusFilter": [1, 0]}, "motusFilter"),
        ({"motusFilter": [True, False]}, "motusFilter"),
        ({"tagDeployID": [7, None]}, "no tag deployment"),
        ({"recvDeployLat": [54, None]}, "no position"),
        ({"recvDeployLon": [8, 0], "recvDeployLat": [54, 0]}, "no position"),
    ],
)
def test_false_detections_are_left_out_and_counted(columns, reason):
    detections = ms.read_detections(table(**{"recvDeployLat": [54, 63]} | columns))
    with pytest.warns(ms.MovestateWarning, match=f"Left out 1 detection: .*{reason}"):
        fixes = ms.locate(detections)
    assert km_east(fixes) == pytest.approx(6, abs=0.01)
    assert receivers(detections)[["lon", "lat", "n_detections"]].to_numpy().tolist() == [[8, 54, 1]]


def test_a_database_is_read_without_being_changed(tmp_path):
    path = tmp_path / "project #1.motus"
    with closing(sqlite3.connect(path)) as database:
        table().to_sql("alltags", database)
    before = path.read_bytes()
    pd.testing.assert_frame_equal(located(path), located(table()))
    assert path.read_bytes() == before
    (tmp_path / "text.motus").write_text("not a database " * 20)
    for name in ("absent.motus", "text.motus"):
        with pytest.raises(ms.DataError, match="as a Motus database"):
            ms.read_detections(tmp_path / name)
    assert not (tmp_path / "absent.motus").exists()


@pytest.mark.parametrize(
    ("detections", "options", "message"),
    [
        (table().drop(columns="recvDeployLon"), {}, "recvDeployLon"),
        (table(runLen=2), {}, "No detection is usable"),
        (table(), {"antenna_range": 12_000}, "km"),
        (table(antType="yagi-9"), {"antenna_range": {"yagi-5": 10}}, "yagi-9"),
    ],
)
def test_unusable_input_is_refused(detections, options, message):
    with pytest.raises(ms.DataError, match=message):
        located(detections, **options)


@pytest.mark.parametrize("n_states", [1, 2])
def test_two_birds_converge_at_the_speed_of_birds(shared, n_states):
    posterior = ms.SwitchingWalk(n_states).fit(located(shared / "data" / "motus.csv"), seed=1)
    assert posterior.converged
    assert posterior.interval == pd.Timedelta("2min")
    assert posterior.track().groupby("id")["speed"].mean().between(8, 25).all()


def test_hourly_bins_still_give_metres_per_second(shared):
    fixes = located(shared / "data" / "motus.csv", interval="1h")
    assert ms.SwitchingWalk(1, "1h").fit(fixes, seed=1).track().groupby("id")["speed"].mean().between(8, 25).all()


@UNCONVERGED
@pytest.mark.parametrize(("name", "animals"), [("motus_jamesbay_2017.csv", 9), ("motus_sample.motus", 1)])
def test_files_with_false_detections_give_tracks_without_them(shared, name, animals):
    with pytest.warns(ms.MovestateWarning, match="probably false"):
        fixes = located(shared / "data" / name)
    track = ms.SwitchingWalk(1).fit(fixes, **QUICK).track()
    assert track["id"].nunique() == animals
    assert track["lon"].between(-82, -62).all()


@UNCONVERGED
def test_elephant_seals_travel_in_the_persistent_state(shared):
    posterior = ms.SwitchingWalk().fit(ms.read_tracks(shared / "data" / "argos_elephant_seals.csv"), **QUICK)
    resident, travelling = posterior.track().groupby("state")["speed"].median()
    assert 2 * resident < travelling < 1.5


@UNCONVERGED
@pytest.mark.filterwarnings("ignore:Left out")
def test_ellipses_and_gps_are_mixed_row_by_row(shared):
    fixes = ms.read_tracks(shared / "data" / "argos_wc_ellipse_harbor_seal.csv").head(300)
    table = ms.SwitchingWalk(1).fit(fixes, **QUICK).parameters().set_index("parameter")["estimate"]
    assert {"major_factor", "minor_factor", "gps_factor", "scatter"} < set(table.index)
    assert table["carry_over"] > 0.5


def test_ambiguous_dates_are_settled_by_the_option_that_the_message_names():
    ambiguous = table(ts=["03/04/2021 10:00:00", "03/04/2021 10:00:20"])
    with pytest.raises(ms.DataError, match="date_order"):
        ms.read_detections(ambiguous)
    assert ms.read_detections(ambiguous, date_order="dmy")["time"][0] == pd.Timestamp("2021-04-03 10:00", tz="UTC")
