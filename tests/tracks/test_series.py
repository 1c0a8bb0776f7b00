"""Animals, times and schedules of series, in files and in data frames alike."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import movestate as ms
from movestate.common.account import Account
from movestate.common.durations import round_interval
from movestate.hmm.data.table import Table
from movestate.tracks.reading import as_tracks

pytestmark = pytest.mark.filterwarnings("ignore::movestate.MovestateWarning")
START = pd.Timestamp("2024-05-01")


def activity(rng, n, stay=0.96):
    return rng.normal(2 + 5 * (np.cumsum(rng.random(n) > stay) % 2)).round(2)


def herd(labels=("a", "b", "c"), n=200, late=0):
    """Animals one after another, each `late` minutes behind the last."""
    rng, minutes = np.random.default_rng(1), 10 * np.arange(n)
    parts = [
        {"who": label, "when": START + pd.to_timedelta(minutes + late * k, "min"), "activity": activity(rng, n)}
        for k, label in enumerate(labels)
    ]
    return pd.concat(map(pd.DataFrame, parts), ignore_index=True)


def chains(table):
    return sorted(map(tuple, np.split(table.frame["activity"].to_numpy(), table.bounds[1:-1])))


def as_frame_and_file(data, folder):
    data.to_csv(folder / "series.csv", index=False)
    return [lambda: Table(data), lambda: Table(ms.inspect(folder / "series.csv").steps)]


@pytest.mark.parametrize("late", [0, 3])
@pytest.mark.parametrize(
    ("animal", "time", "labels"),
    [
        ("animal_id", "timestamp", "abc"),
        ("Individual", "DateTime", [7, 8, 9]),
        ("Frequency", "logged", [150.12, 150.34, 151.02]),
        ("Bird", "Fecha", [1, 2, 3]),
        ("Name", "time", "xyz"),
        ("ID", "Date_GMT", "xyz"),
    ],
)
def test_animals_and_times_are_found_under_other_headings(tmp_path, animal, time, labels, late):
    truth = herd(labels, late=late)
    data = truth.sort_values("when", ascending=False).rename(columns={"who": animal, "when": time})
    for table in as_frame_and_file(data, tmp_path):
        assert chains(table()) == sorted(tuple(rows.activity) for _, rows in truth.groupby("who"))


@pytest.mark.parametrize("labels", ["abc", [3, 4, 5], [150.12, 150.34, 151.02]])
@pytest.mark.parametrize("layout", ["stacked", "interleaved", "staggered", "untimed"])
def test_mingled_series_under_an_unknown_heading_are_refused_by_name(tmp_path, labels, layout):
    data = herd(labels, late=3 * (layout == "staggered"))
    data = data if layout == "stacked" else data.sort_values("when", kind="stable")
    for table in as_frame_and_file(data.drop(columns="when") if layout == "untimed" else data, tmp_path):
        with pytest.raises(ms.DataError, match="--id who"):
            table()


@pytest.mark.parametrize("name", ["named_keys", "alternating_tags"])
def test_shared_cases_get_their_dwell_times(shared, name):
    path = shared / f"cases/{name}.csv"
    for table in (Table(pd.read_csv(path)), Table(ms.inspect(path).steps)):
        switches = np.count_nonzero(np.diff(table.frame["true_state"]))
        assert (len(table.bounds), 20 < len(table) / switches < 30) == (4, True)


def test_times_of_the_size_of_dates_stay_numbers():
    data = pd.DataFrame({"time": 2.02e7 + 7 * np.arange(40), "activity": 1.0, "habitat": "wood"})
    assert Table(data[::-1]).frame.equals(data)


def test_an_index_of_dates_is_the_time():
    table = Table(pd.DataFrame({"y": [3, 2, 1]}, pd.to_datetime(["2024-01-03", "2024-01-02", "2024-01-01"])))
    assert table.frame["y"].tolist() == [1, 2, 3]


def test_a_row_number_called_id_names_no_animal():
    table = Table(herd().rename(columns={"who": "subject"}).assign(id=np.arange(600)))
    assert table.bounds.tolist() == [0, 200, 400, 600]


@pytest.mark.parametrize("name", ["year", "Day", "sampling_week", "doy", "days_since_release"])
@pytest.mark.parametrize("direction", [1, -1])
def test_an_uneven_count_of_years_or_days_is_the_time(tmp_path, name, direction):
    data = pd.DataFrame({name: [101, 102, 103, 106, 107], "activity": [1.0, 2, 3, 6, 7]})[::direction]
    for made in as_frame_and_file(data, tmp_path):
        table = made()
        assert_array_equal(table.emptied(table.frame["activity"].to_numpy()), [1, 2, 3, np.nan, np.nan, 6, 7])
        assert name in table.frame


def test_years_and_months_give_the_time():
    months = pd.period_range("2020-01", periods=30, freq="M").delete(13)
    table = Table(pd.DataFrame({"year": months.year, "month": months.month, "activity": 1.0})[::-1])
    assert (table.missed.tolist(), table.frame["month"].iloc[0]) == ([13], 1)


def scheduled(*minutes):
    parts = [
        pd.DataFrame({"id": k, "time": START + pd.to_timedelta(np.cumsum(m), "min")}) for k, m in enumerate(minutes)
    ]
    return pd.concat(parts, ignore_index=True).assign(activity=1.0)


@pytest.mark.parametrize(
    ("minutes", "message"),
    [
        (([10] * 600, [60] * 100), "10min apart and others 1h"),
        (([10] * 30, [60] * 400), "10min apart and others 1h"),
        (([10] * 300, [14] * 100), "10min apart and others 14min"),
        (([10] * 300, [1440] * 20), "10min apart and others 1d"),
        (([10] * 300, [60, 60, 120] * 20), "10min apart and others 1h"),
        (([10] * 300 + [30] * 50,), "10min apart and others 30min"),
        ((np.random.default_rng(0).exponential(5, 300),), "keep no schedule"),
        ((np.random.default_rng(0).lognormal(2, 0.4, 300),), "keep no schedule"),
    ],
)
def test_rows_on_no_single_schedule_are_refused_unless_taken_as_given(minutes, message):
    data = scheduled(*minutes)
    for given in (data, ms.inspect(data).steps):
        with pytest.raises(ms.DataError, match=f'{message}.*time="continuous".*time="rows"'):
            Table(given)
    table = Table(data[::-1], as_given=True)
    assert len(table) == len(data)
    assert_allclose(table.elapsed, np.concatenate([np.r_[0, m[1:]] for m in minutes[::-1]]) / 60, atol=1e-6)


def test_two_schedules_are_named(shared):
    with pytest.raises(ms.DataError, match="10min apart and others 1h"):
        Table(ms.inspect(shared / "cases/two_schedules.csv").steps)


def test_elapsed_time_is_in_the_unit_of_plain_numbers():
    assert Table({"time": [1, 3, 8], "y": 0}, as_given=True).elapsed.tolist() == [0, 2, 5]
    assert Table({"y": [1, 2]}, as_given=True).elapsed is None


@pytest.mark.parametrize("kept", [0.95, 0.6, 0.35])
def test_missed_rows_are_found_however_many(kept):
    rng = np.random.default_rng(2)
    slots = np.flatnonzero((rng.random(900) < kept) | (np.arange(900) % 9 == 0))
    table = Table({"time": 60 * slots + rng.uniform(-4, 4, len(slots)), "y": 1.0})
    assert_array_equal(table.positions(), slots)


def test_a_clock_that_is_reset_keeps_its_schedule_and_a_repeat_starts_a_segment():
    table = Table(scheduled([10] * 8 + [27] + [10] * 8 + [0] + [10] * 8))
    assert (table.missed.tolist(), table.bounds.tolist()) == ([8, 9], [0, 19, 28])


def clean_series(rng):
    n = int(rng.choice([12, 60, 400]))
    hours = np.arange(n)
    state = np.cumsum(rng.random(n) > rng.choice([0.1, 0.5, 0.95])) % 2
    columns = {
        "activity": rng.standard_t(2, n) + 5 * state,
        "count": rng.poisson(1 + 4 * state),
        "frequency": rng.poisson(3, n),
        "state": state,
        "coded": np.where(rng.random(n) < 0.3, -999, 5 * state),
        "hour": hours % 24,
        "day": hours // 24 + 1,
        "doy": (360 + hours) % 365,
        "T": 10 + 5 * np.sin(hours / 24 * 2 * np.pi) + rng.normal(0, 0.1, n),
        "day_length": 12 + np.sin(hours / 400),
        "FixTime": rng.integers(20, 90, n),
        "habitat": rng.choice(["open", "wood"], n),
        "phase": np.where(hours < n / 2, "before", "after"),
        "wolf": (hours > n / 3) * 1,
        "date": (START + pd.to_timedelta(hours // 24, "D")).astype(str),
        "capture_date": "2024-04-02",
        "year": 1 + hours // 200,
    }
    names = ["activity", *rng.choice(list(columns)[1:], rng.integers(0, 6), replace=False)]
    data = pd.DataFrame({name: columns[name] for name in names})
    if rng.random() < 0.4:
        data[rng.choice(["time", "timestamp"])] = START + pd.to_timedelta(hours + rng.uniform(-0.05, 0.05, n), "h")
    return data


def test_a_clean_series_is_never_altered_or_refused():
    rng = np.random.default_rng(3)
    for _ in range(200):
        data = clean_series(rng)
        with warnings.catch_warnings(action="error"):
            table = Table(data)
        assert (table.order, table.bounds.tolist()) == (None, [0, len(data)]), list(data)


def test_a_raw_frame_makes_the_tracks_that_its_file_does(shared):
    path = shared / "cases/files/plain.csv"
    raw = pd.read_csv(path).rename(columns={"id": "animal_id", "time": "timestamp"})[::-1]
    pd.testing.assert_frame_equal(as_tracks(raw, Account()).reset_index(drop=True), ms.read_tracks(path))


@pytest.mark.parametrize(("seconds", "rounded"), [(576 * 60, 576 * 60), (3655, 3600), (82900, 82800), (598, 600)])
def test_only_a_simple_duration_draws_others_to_it(seconds, rounded):
    assert round_interval(seconds) == rounded
