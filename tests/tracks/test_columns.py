"""Columns are chosen by their values as well as their headings."""

import numpy as np
import pandas as pd
import pytest
from fixes import assert_same_fixes, herd, written
from numpy.testing import assert_allclose
from pyproj import Geod, Transformer

import movestate as ms

pytestmark = pytest.mark.filterwarnings("ignore::movestate.MovestateWarning")
FIXES = herd()
TEXT = written(FIXES)
HEADINGS = {
    "id": ["id", "animal_id", "Name", "track", "Tag", "individuo", "Tier", "who", "individual_name_deployment_id"],
    "time": ["time", "timestamp", "GMTtime", "Fecha_Hora", "Zeitstempel", "Collecting time", "logged", "DateHeure UTC"],
    "place": [
        ("lon", "lat"),
        ("Longitude", "Latitude"),
        ("longitude_decimal_degrees", "latitude_decimal_degrees"),
        ("lon1", "lat1"),
        ("Longitud", "Latitud"),
        ("Länge", "Breite"),
        ("GPS_Long_WGS84", "GPS_Lat_WGS84"),
        ("X_WGS84", "Y_WGS84"),
        ("seal_lon", "seal_lat"),
        ("lon_gps", "lat_gps"),
    ],
}


def decoys(fixes, rng):
    n, animals = len(fixes), fixes.groupby("id")

    def stamps(times):
        return times.dt.strftime("%Y-%m-%d %H:%M:%S")

    return [
        {"Id": rng.integers(1, 33, n)},
        {"ID": np.arange(n)},
        {"id": animals.cumcount() + 1},
        {"Id": np.zeros(n, int)},
        {"name": [f"WP{k}" for k in range(n)]},
        {"tag": rng.choice(["rest", "fly"], n)},
        {axis: rng.integers(-1000, 1000, n) for axis in "XYZ"},
        {"x": rng.normal(size=n), "y": rng.normal(size=n)},
        {"InitLon": animals.lon.transform("first"), "InitLat": animals.lat.transform("first")},
        {"Long": np.full(n, 11.0), "Lat": np.full(n, 47.0)},
        {"lon2": rng.uniform(0, 30, n), "lat2": rng.uniform(30, 60, n)},
        {"ship_lon": 12 + np.arange(n) / 500, "ship_lat": 47 + np.arange(n) / 700},
        {"local_time": stamps(fixes.time + pd.Timedelta(hours=9))},
        {"datetime": stamps(animals.time.transform("first"))},
        {"Transmitting time": stamps(fixes.time.dt.ceil("6h"))},
        {"FixTime": rng.integers(20, 90, n)},
        {"T": rng.normal(10, 3, n).round(1)},
        {"habitat": rng.choice(["open", "wood"], n)},
        {"Satellites": rng.integers(4, 9, n)},
        {"Zone": rng.integers(1, 4, n)},
        {"species": np.full(n, "fox")},
    ]


def disguised(rng):
    fixes = herd(rng.integers(1000), ["A1", "B2", "C3"][: rng.integers(2, 4)], late=rng.choice([0, 7]))
    animal, time, (lon, lat) = (names[rng.integers(len(names))] for names in HEADINGS.values())
    columns = dict(written(fixes).set_axis([animal, time, lon, lat], axis=1).items())
    choices = decoys(fixes, rng)
    for at in rng.choice(len(choices), rng.integers(1, 6), replace=False):
        if {name.lower() for name in columns}.isdisjoint(name.lower() for name in choices[at]):
            columns |= choices[at]
    table = pd.DataFrame(columns)
    rows = [table.index, fixes.time.argsort(kind="stable"), rng.permutation(len(table))][rng.integers(3)]
    return fixes, table.loc[rows, rng.permutation(table.columns)]


def test_decoys_and_renaming_never_give_other_fixes_without_a_refusal():
    rng, n_read = np.random.default_rng(0), 0
    for _ in range(60):
        fixes, table = disguised(rng)
        try:
            found = ms.read_tracks(table)
        except ms.DataError as error:
            assert "(--" in str(error)  # noqa: PT017
            continue
        assert_same_fixes(found, fixes)
        n_read += 1
    assert n_read > 50


def test_inspect_shows_what_came_second():
    rng = np.random.default_rng(1)
    local = (FIXES.time + pd.Timedelta(hours=2)).dt.strftime("%F %T")
    table = TEXT.rename(columns={"id": "Name", "time": "time_GMT"}).assign(Id=rng.integers(1, 33, 96), timestamp=local)
    found = ms.inspect(table.assign(X=rng.normal(size=96), Y=1))
    assert (found.columns["id"], found.columns["time"]) == ("Name", "time_GMT")
    assert found.runners_up == {"id": "Id", "time": "timestamp", "position": "X and Y"}
    assert "Came second" in str(found)


def test_a_satellite_number_does_not_split_one_animal():
    table = TEXT[:48].assign(id=np.random.default_rng(1).integers(1, 9, 48))
    assert ms.read_tracks(table).id.nunique() == 1


def test_animals_that_travel_together_stay_apart_or_are_asked_about():
    path = herd(names=["a"], n=200)
    group = path.assign(id=np.resize(list("abcd"), 200))
    assert ms.read_tracks(group.sort_values("id")).id.nunique() == 4
    with pytest.raises(ms.DataError, match=r"keep together.*--id id"):
        ms.read_tracks(group)


@pytest.mark.parametrize("ring", ["ring", "Band_Number"])
def test_a_ring_outranks_a_tag_that_was_used_again(ring):
    fixes = herd(late=60 * 24 * 30)
    assert_same_fixes(ms.read_tracks(fixes.rename(columns={"id": ring}).assign(tag_id=5)), fixes)


@pytest.mark.parametrize(
    ("columns", "option"),
    [
        ({"datetime": (FIXES.time + pd.Timedelta(hours=2)).dt.strftime("%F %T")}, "--time"),
        ({"gps_lon": herd(5).lon, "gps_lat": herd(5, start=(12, 47)).lat}, "--x"),
    ],
)
def test_two_readings_that_differ_are_refused(columns, option):
    with pytest.raises(ms.DataError, match=option):
        ms.read_tracks(TEXT.rename(columns={"lon": "Longitude", "lat": "Latitude"}).assign(**columns))


def test_an_accelerometer_alone_is_a_series():
    table = pd.DataFrame(np.random.default_rng(0).integers(-999, 999, (99, 3)), columns=list("XYZ"))
    assert ms.inspect(table).kind == "series"


def test_headings_cut_to_ten_letters():
    table = TEXT.set_axis(["individu_1", "timestamp", "location_l", "location_1"], axis=1)
    assert_same_fixes(ms.read_tracks(table.assign(individual="Vulpes vulpes", event_id=range(96))), FIXES)


@pytest.mark.parametrize(
    "columns",
    [
        {"Year": 24, "Julianday": FIXES.time.dt.day_of_year, "Hour": FIXES.time.dt.hour, "Minute": 0, "FixTime": 45},
        {"Jahr": 2024, "Monat": 3, "Day": FIXES.time.dt.day, "Stunde": FIXES.time.dt.hour, "Time": [45, 72] * 48},
        {"Yr": 24, "Day": FIXES.time.dt.day_of_year, "Hour": FIXES.time.dt.hour, "FixTime": "00:01:12"},
        {"Jahr": 2024, "Monat": 3, "Tag": FIXES.time.dt.day, "Stunde": FIXES.time.dt.hour},
        {"Date": FIXES.time.dt.strftime("%d/%m/%Y"), "Heure": FIXES.time.dt.strftime("%Hh%M")},
        {"timestamp": (FIXES.time + pd.Timedelta(hours=2)).dt.strftime("%F %T"), "fix_utc": TEXT.time},
        {"time": (FIXES.time + pd.Timedelta(hours=5.5)).dt.strftime("%F %T"), "epoch": FIXES.time.astype(int) // 10**6},
        {"DATE_": TEXT.time.str[:10], "TSECS": FIXES.time.dt.hour * 3600},
        {"Fecha": FIXES.time.dt.strftime("%d/%m/%Y"), "Hora": TEXT.time.str[11:]},
        {"Transmitting time": "2024-05-01T00:00:00Z", "Collecting time": FIXES.time.dt.strftime("%FT%TZ")},
    ],
)
def test_times_in_pieces(columns):
    assert_same_fixes(ms.read_tracks(TEXT.drop(columns="time").assign(**columns)), FIXES)


def in_utm(fixes, label):
    zones = ((fixes.lon + 180) // 6 + 1).astype(int)
    table = fixes[["id", "time"]].assign(Easting=0.0, Northing=0.0, Zone=[label.format(zone) for zone in zones])
    for zone, rows in fixes.groupby(zones):
        system = Transformer.from_crs(4326, 32600 + 100 * (rows.lat.iloc[0] < 0) + zone, always_xy=True)
        table.loc[rows.index, ["Easting", "Northing"]] = np.transpose(system.transform(rows.lon, rows.lat))
    return table


@pytest.mark.parametrize(
    ("lat", "label"), [(47, "{}N"), (47, "{} T"), (47, "{}"), (-20, "{}S"), (-4, "{}M"), (-20, "{}"), (36, "{}S")]
)
def test_tracks_cross_utm_zones(lat, label):
    fixes = herd(start=(11.99, lat))
    assert in_utm(fixes, label).Zone.nunique() == 2
    assert_same_fixes(ms.read_tracks(in_utm(fixes, label)), fixes, within=1e-7)


def test_each_row_may_have_its_own_epsg_code():
    assert_same_fixes(ms.read_tracks(in_utm(FIXES, "326{}").rename(columns={"Zone": "EPSG"})), FIXES, within=1e-7)


def test_one_name_in_two_projects_is_asked_about():
    table = FIXES.rename(columns={"id": "project"}).assign(animal_id=1)
    with pytest.raises(ms.DataError, match="--id animal_id,project"):
        ms.read_tracks(table)
    assert ms.read_tracks(table, id="animal_id,project").id.unique().tolist() == ["1 (A1)", "1 (B2)"]


def test_a_zone_that_leaves_the_hemisphere_open():
    fixes = pd.concat([herd(names=["a"], start=(9, -40)), herd(names=["b"], start=(16, -40))], ignore_index=True)
    with pytest.raises(ms.DataError, match=r"hemisphere.*EPSG:32732"):
        ms.read_tracks(in_utm(fixes, "{}"))
    assert_same_fixes(ms.read_tracks(in_utm(fixes, "{}"), crs=32732), fixes, within=1e-7)
    assert "x" in ms.read_tracks(in_utm(fixes[:48], "{}"))


def test_errors_in_web_mercator_are_true_lengths():
    fixes = herd(start=(10, 60))
    x, y = Transformer.from_crs(4326, 3857, always_xy=True).transform(fixes.lon, fixes.lat)
    found = ms.read_tracks(fixes[["id", "time"]].assign(x=x, y=y, epsg=3857, x_scale=1000, y_scale=2000))
    assert_same_fixes(found, fixes)
    assert_allclose(found[["x_scale", "y_scale"]], [[0.5, 1]] * 96, rtol=0.01)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"ln.sd.x": np.log(30), "ln.sd.y": np.log(50), "error.corr": 0.4}, [0.03, 0.05, 0.4]),
        ({"x.sd": 30, "y.sd": 50}, [0.03, 0.05, 0]),
        ({"x.sd": 0.01, "y.sd": 0.02}, [Geod(ellps="WGS84").inv(0, 47.2, 0.01, 47.2)[2] / 1000, 2.224, 0]),
        ({"lonerr": 1.0, "laterr": 2.0, "lc": "GL"}, [75.7, 222.4, 0]),
        ({"x_scale": 0, "y_scale": 0}, [0, 0, 0]),
        ({"SemiMajor": 3000, "SemiMinor": 1000, "Orientation": 45}, [2.5**0.5, 2.5**0.5, 0.8]),
        ({"Fix": ["3", "B"] * 48}, [0.25, 0.25, 0]),
        ({"sensor-type": "argos-doppler-shift"}, [11.055, 8.1325, 0]),
    ],
)
def test_stated_errors(columns, expected):
    found = ms.read_tracks(FIXES.assign(**columns))
    assert_allclose(found.loc[0, ["x_scale", "y_scale", "xy_correlation"]].astype(float), expected, rtol=0.005)


@pytest.mark.parametrize(
    "columns",
    [
        {"Fix": ["2D", "3D"] * 48},
        {"Fix": [2, 3] * 48},
        {"x_sd": 9, "y_sd": 9, "z_sd": 9},
        {"plot": ["A"] * 48 + ["1"] * 48},
    ],
)
def test_other_columns_are_no_errors(columns):
    assert "x_scale" not in ms.read_tracks(FIXES.assign(**columns))


def test_a_geolocator_is_never_taken_as_exact():
    with pytest.raises(ms.DataError, match="lonerr"):
        ms.read_tracks(FIXES.assign(sensor_type="solar-geolocator"))
    assert_same_fixes(ms.read_tracks(FIXES.assign(sensor_type=["gps", "solar-geolocator"] * 48)), FIXES[::2])


def test_failed_fixes_can_stay_as_empty_rows():
    table = FIXES[:6].assign(
        **{
            "lon": FIXES.lon[:6].mask([False, True, False, False, False, False]),
            "eobs:status": ["A", None, "D", None, "A", "A"],
            "sensor-type": ["gps", "gps", "gps", "acceleration", "gps", "gps"],
            "visible": [True, True, True, True, False, True],
            "gps:hdop": [1.5, 0, 0, 0, 9, 0],
        }
    )
    assert_same_fixes(ms.read_tracks(table), FIXES.loc[[0, 5]])
    kept = ms.read_tracks(table, keep_failed=True)
    assert (kept.time.dt.hour.tolist(), kept.lat.isna().tolist()) == ([0, 1, 2, 5], [False, True, True, False])
    assert_allclose(kept.dop, [1.5, np.nan, np.nan, np.nan])
    assert not any("--" in note for note in ms.inspect(table.assign(time=TEXT.time)).methods)


def test_motus_prefers_corrected_times_and_the_receiver_s_own_position():
    table = pd.DataFrame(
        {
            "tagDeployID": 7,
            "sig": -70,
            "ts": [1.0e9, 1.7e9 + 600, 1.7e9 + 1200],
            "tsCorrected": [1.7e9, np.nan, 1.7e9 + 1200],
            "recvDeployLon": 8.0,
            "recvDeployLat": 54.0,
            "gpsLon": [8.5, 0, 999],
            "gpsLat": [54.5, 0, 999],
            "antType": ["yagi-9", "omni-whip", "yagi-9"],
            "antBearing": 90,
            "motusFilter": [1, 1, 0],
        }
    )
    found = ms.read_detections(table)
    assert [time.timestamp() - 1.7e9 for time in found.time] == [0, 600, 1200]
    assert_allclose(found[["receiver_lon", "bearing"]], [[8.5, 90], [8, np.nan], [8, 90]])
    assert "ambigID" in ms.read_detections(table.assign(ambigID=-56)).rejected[0]
    account = ms.inspect(table)
    assert account.animals[["id", "rows", "places"]].to_numpy().tolist() == [["7", 2, 2]]
    assert "1 detection: probably false" in account.alerts[0]
