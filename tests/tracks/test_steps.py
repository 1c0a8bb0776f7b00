import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from pyproj import Geod, Transformer

import movestate as ms

pytestmark = pytest.mark.filterwarnings("ignore::movestate.MovestateWarning")
START = pd.Timestamp("2021-03-20", tz="UTC")
nan = np.nan


def track(minutes, id="a", **columns):
    if "x" not in columns and "lon" not in columns:
        columns = {"x": 1000.0 + np.asarray(minutes), "y": 500.0, **columns}
    return pd.DataFrame({"id": id, "time": START + pd.to_timedelta(minutes, "min"), **columns})


def hourly(**columns):
    return track(60 * np.arange(len(next(iter(columns.values())))), **columns)


def wander(n, seed=1, id="a"):
    lon, lat = np.random.default_rng(seed).normal(0, 0.005, (2, n)).cumsum(axis=1)
    return hourly(lon=10 + lon, lat=50 + lat).assign(id=id)


def test_order_and_names_of_animals_change_nothing():
    names = ["2", "10", "1", "007", "7"]
    table = pd.concat(wander(5 + n, n, name) for n, name in enumerate(names))
    steps = ms.make_steps(table)
    assert_frame_equal(steps, ms.make_steps(table.sample(frac=1, random_state=1)))
    assert len(steps.merge(table, on=["id", "time", "lon", "lat"])) == len(table)
    for n, name in enumerate(names):
        assert_allclose(steps.angle[steps.id == name], ms.make_steps(wander(5 + n, n)).angle)


def test_tiny_and_empty_tracks_work_or_are_counted():
    table = pd.concat([track([0], "one"), track([0, 60], "two"), track([0, 60], "none", x=nan, y=nan)])
    with pytest.warns(ms.MovestateWarning, match="2 rows: no position.*1 row.*'one'"):
        assert_allclose(ms.make_steps(table).step, [60, nan])


def test_nothing_spans_a_long_gap():
    steps = ms.make_steps(track(60 * np.array([0, 1, 2, 9000, 9001])))
    assert_allclose(steps.step, [60, 60, nan, 60, nan])
    assert_allclose(steps.angle, [nan, 0, nan, nan, nan])
    assert steps.segment.tolist() == [1, 1, 1, 2, 2]


def test_a_missed_fix_is_an_empty_row_with_empty_covariates():
    steps = ms.make_steps(track([0, 15, 30, 60], warmth=[nan, 2, 3, 4]))
    assert steps.time.tolist() == track([0, 15, 30, 45, 60]).time.tolist()
    assert_allclose(steps.step, [15, 15, nan, nan, nan])
    assert_allclose(steps.warmth, [nan, 2, 3, nan, 4])
    assert steps.segment.nunique() == 1


HOURS = np.arange(240)
RNG = np.random.default_rng(1)
HALF = np.flatnonzero(RNG.random(2000) < 0.5)


@pytest.mark.parametrize(
    ("minutes", "interval", "n_steps"),
    [
        pytest.param(60 * HOURS + RNG.integers(-1, 2, 240), "1h", 239, id="a minute off"),
        pytest.param(60.7 * HOURS, "1h", 239, id="drifting"),
        pytest.param(60 * HOURS[HOURS % 24 < 8], "1h", 70, id="daytime"),
        pytest.param((60 * HOURS[:, None] + np.arange(5) / 60).ravel(), "1h", 239, id="bursts"),
        pytest.param(np.r_[-37, 60 * HOURS], "1h", 239, id="stray first fix"),
        pytest.param(60 * HALF, "1h", (np.diff(HALF) == 1).sum(), id="half missed"),
        pytest.param(25 * 60 * HOURS, "25h", 239, id="25 hours"),
    ],
)
def test_the_schedule_is_found(minutes, interval, n_steps):
    found = ms.inspect(track(minutes))
    assert (found.interval, found.steps.step.count()) == (pd.Timedelta(interval), n_steps)
    assert found.steps.x.count() + len(found.left_out) == len(minutes)


@pytest.mark.parametrize(("a", "b", "common"), [(15, 60, 60), (120, 180, 360)])
def test_unlike_schedules_share_one_interval(a, b, common):
    steps = ms.make_steps(pd.concat([track(a * HOURS, "a"), track(b * HOURS[:50], "b")]))
    assert steps.groupby("id").step.agg(["min", "max"]).to_numpy().tolist() == [[common] * 2] * 2


@pytest.mark.parametrize("seed", range(10))
def test_every_step_lasts_one_interval_and_every_row_is_accounted_for(seed):
    minutes = np.random.default_rng(seed).choice([0, 7, 29, 30, 31, 60, 500], 200).cumsum()
    found = ms.inspect(track(minutes), "30min")
    assert found.steps.step.dropna().round(9).eq(30).all()
    assert found.steps.x.count() + found.left_out.row.nunique() == 200


def test_of_two_fixes_at_one_time_the_nearer_is_kept():
    table = track([0, 60, 60, 60, 120], x=[0, 9, 1, 1, 2], y=0)
    for rows in (table, table[::-1]):
        assert ms.make_steps(rows).x.tolist() == [0, 1, 2]
    assert len(ms.read_tracks(table, crs="planar")) == 5


def test_missing_positions_spoil_only_their_neighbours():
    steps = ms.make_steps(pd.DataFrame({"x": [nan, 0, 1, 3, nan, nan, 4, 8, nan], "y": 0}))
    assert_allclose(steps.step, [nan, 1, 2, nan, nan, nan, 4, nan, nan])
    assert steps.angle.dropna().index.tolist() == [2]
    on_globe = ms.make_steps(hourly(lon=[9, 9, 0, 9, 9], lat=[50, 50.1, 0, 50.2, 50.3]))
    assert_allclose(on_globe.step, [11.12, nan, nan, 11.12, nan], rtol=1e-3)


def test_no_step_joins_two_bursts_that_have_no_times():
    table = pd.DataFrame({"animal": "a", "ID": list("pppqqq"), "x": [0, 1, 2, 7, 8, 9], "y": 0})
    assert_allclose(ms.make_steps(table).step, [1, 1, nan, 1, 1, nan])


def test_only_text_that_never_changes_fills_an_empty_row():
    steps = ms.make_steps(track([0, 15, 30, 60], species="fox", cover=list("abba"), tame=[True, False] * 2))
    assert steps.loc[3, ["species", "cover", "tame"]].isna().tolist() == [False, True, True]
    assert (steps.species[3], steps.cover[4], steps.tame[4]) == ("fox", "a", False)


def test_a_long_track_has_the_steps_of_its_parts():
    table = wander(20_000)
    whole, part = (ms.make_steps(rows)[["step", "angle", "solar_hour"]] for rows in (table, table[16_000:]))
    assert_allclose(whole[16_001:], part[1:])


def test_turns():
    still = ms.make_steps(hourly(x=[0, 1, 1, 1], y=[0, 0, 0, 1]))
    assert_allclose(still.step, [1, 0, 1, nan])
    assert still.angle.isna().all()
    assert_allclose(ms.make_steps(hourly(x=[0, 1, 1, 1], y=[0, 0, 1, 0])).angle, [nan, np.pi / 2, np.pi, nan])
    assert ms.make_steps(hourly(lon=[1, 1.1, 1.1], lat=[0, 0, 0.1])).angle[1] == pytest.approx(np.pi / 2)


@pytest.mark.parametrize("degrees", [1e-4, 0.03, 0.3])
@pytest.mark.parametrize("latitude", [-60, 0, 45, 89.5])
def test_steps_and_turns_agree_with_the_general_geodesic(degrees, latitude):
    lon, lat = np.random.default_rng(1).uniform(-degrees, degrees, (2, 100)) + np.array([[180], [latitude]])
    forth, back, metres = Geod(ellps="WGS84").inv(lon[:-1], lat[:-1], lon[1:], lat[1:])
    steps = ms.make_steps(pd.DataFrame({"lon": lon, "lat": lat}), keep_spikes=True)
    assert_allclose(steps.step[:-1] * 1000, metres, rtol=1e-9, atol=1e-7)
    assert_allclose(np.exp(1j * steps.angle[1:-1]), -np.exp(1j * np.radians(back[:-1] - forth[1:])), atol=1e-7)


def test_the_dateline_and_high_latitudes():
    steps = ms.make_steps(hourly(lon=[179, -179, -178], lat=85))
    assert_allclose(steps.step[:2], np.array([2, 1]) * 111.69 * np.cos(np.radians(85)), rtol=1e-3)
    assert_frame_equal(steps, ms.make_steps(hourly(lon=[179, 181, 182], lat=85)))
    lon, lat = np.transpose(Geod(ellps="WGS84").npts(0, 70, 30, 70, 10))
    assert_allclose(ms.make_steps(hourly(lon=lon, lat=lat)).angle[1:-1], 0, atol=1e-9)


@pytest.mark.parametrize(("n", "rows"), [(8, [4]), (200, [50, 51]), (200, [50, 52]), (200, [10, 40, 70, 90, 99])])
def test_spikes_are_screened_and_counted(n, rows):
    table = wander(n)
    table.loc[rows, "lat"] += 4.5
    found = ms.inspect(table)
    assert (found.left_out.row - 1).tolist() == rows
    assert found.steps.step.max() < 5
    with pytest.warns(ms.MovestateWarning, match="implausibly fast"):
        assert ms.make_steps(table, keep_spikes=True).step.max() > 490


@pytest.mark.parametrize("crs", ["EPSG:3857", "EPSG:2263", "EPSG:32618"])
def test_projections_give_true_steps(crs):
    table = wander(20).eval("lon = lon - 84").eval("lat = lat - 9")
    x, y = Transformer.from_crs(4326, crs, always_xy=True).transform(table.lon, table.lat)
    steps = ms.make_steps(ms.read_tracks(hourly(x=x, y=y), crs=crs))
    assert_allclose(steps.step, ms.make_steps(table).step, rtol=1e-6)


def test_solar_hour_follows_the_sun():
    # On 3 November the sun is 16.4 minutes ahead of the mean.
    steps = ms.make_steps(track(228 * 1440 + np.array([360, 420]), lon=90, lat=[1, 1.01]))
    assert steps.solar_hour[0] == pytest.approx(12 + 16.4 / 60, abs=0.01)


def test_refusals_name_the_remedy():
    with pytest.raises(ms.DataError, match="--interval 1h"):
        ms.make_steps(wander(12), "24h")
    with pytest.raises(ms.DataError, match="unit"):
        ms.make_steps(wander(12), 60)
    with pytest.raises(ms.DataError, match="past the limit"):
        ms.make_steps(track(np.array([0, 1, 1e8]) / 60), "1s", max_gap="3000d")


def test_elk_steps_match_the_reference(shared):
    steps = ms.make_steps(ms.read_tracks(shared / "data/elk.csv"))
    reference = pd.read_csv(shared / "reference/elk_2state_rows.csv")
    assert_allclose(steps.step / 1000, reference.step, rtol=1e-8)
    assert_allclose(np.exp(1j * steps.angle), np.exp(1j * reference.angle), atol=1e-8)


@pytest.mark.parametrize(
    ("name", "interval", "animals"),
    [
        ("elephants_temperature.csv", "1h", 2),
        ("movebank_oystercatchers.csv.gz", "1h", 3),
        ("movebank_fishers.csv.gz", "1h", 8),
        ("utm_coyote_cougar.csv", "8h", 3),
        ("lotek_collar.csv", "6h", 1),
        ("ornitela.csv", "15min", 1),
    ],
)
def test_real_files_keep_their_animals(shared, name, interval, animals):
    found = ms.inspect(shared / "data" / name)
    assert (found.interval, found.steps.id.nunique()) == (pd.Timedelta(interval), animals)
    assert not found.left_out.reason.str.contains("spike").any()
