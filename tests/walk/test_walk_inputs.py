"""Grids, gaps, and what the walk refuses."""

import numpy as np
import pandas as pd
import pytest
import walk_data

import movestate as ms
from movestate.walk import suggest_interval

MODEL = ms.SwitchingWalk(1, "1h")


def test_a_gap_widens_the_uncertainty():
    rng = np.random.default_rng(1)
    fixes = walk_data.observe(rng, walk_data.walk(rng, 110, [0.5])[0], np.r_[0:30, 79:110])
    track = MODEL.fit(fixes, seed=1).track()
    assert len(track) == 110
    assert track["x_sd"][55] > 10 * track["x_sd"][15]


def test_a_stopover_splits_the_track_and_short_tracks_are_named():
    first = walk_data.fixes(1, 20)
    later = [first.assign(time=first["time"] + pd.Timedelta(days=days, minutes=7)) for days in (100, 200)]
    fixes = pd.concat([first, later[0].assign(x=first["x"] + 900), later[1].head(2), first.head(2).assign(id="brief")])
    posterior = MODEL.fit(fixes, seed=1)
    track = posterior.track()
    assert track.groupby("segment").size().to_dict() == {1: 20, 2: 20}
    assert track["time"][20] == later[0]["time"][0]
    assert np.flatnonzero(track["distance"].isna()).tolist() == [0, 20]
    assert np.flatnonzero(track["state"].isna()).tolist() == [0, 1, 20, 21]
    assert track["distance"].max() < 20
    notes = " ".join(posterior.notes)
    assert all(text in notes for text in ("2 gaps longer than 5d", "Left out 2 fixes", "Too short to model: 'brief'"))
    assert posterior.fixes()["weight"].isna().sum() == 4
    assert ms.SwitchingWalk(1, "1h", max_gap="150min").fit(first, seed=1).track()["segment"].max() > 1


def test_order_repeats_and_empty_rows_change_nothing():
    fixes = walk_data.fixes(1, 20)
    fixes = pd.concat([fixes, fixes[5:6].assign(x=1.0)])  # Two places at one time are both evidence.
    untidy = pd.concat([fixes, fixes[3:4], fixes[7:8].assign(y=np.nan)]).sample(frac=1, random_state=1)
    tidy, posterior = MODEL.fit(fixes, seed=1), MODEL.fit(untidy, seed=1)
    pd.testing.assert_frame_equal(tidy.track(), posterior.track())
    assert tidy.fixes()["weight"].notna().all()
    assert len(posterior.notes) == 2


@pytest.mark.parametrize(
    "headings", [{"id": "animal_id"}, {"id": "animal_id", "time": "timestamp", "lon": "Longitude"}]
)
def test_animals_under_other_headings_are_not_joined(headings):
    planar = pd.concat([walk_data.fixes(1, 12).assign(id="a"), walk_data.fixes(2, 12).assign(id="b")])
    fixes = planar[["id", "time"]].assign(lon=8 + planar["x"] / 70, lat=50 + planar["y"] / 111)
    tidy, raw = (MODEL.fit(table).track() for table in (fixes, fixes.rename(columns=headings)))
    assert raw["id"].tolist() == ["a"] * 12 + ["b"] * 12
    np.testing.assert_allclose(raw[["lon", "lat"]], tidy[["lon", "lat"]], atol=2e-3)


def test_an_interval_longer_than_the_data_gets_a_suggestion():
    with pytest.raises(ms.ModelError, match='interval="1h"'):
        ms.SwitchingWalk(2, "24h").fit(walk_data.fixes(1, 13))


@pytest.mark.parametrize(
    ("minutes", "expected"),
    [([0, 2, 4, 6, 90, 92, 94], "2min"), ([0, 7, 14, 21], "7min"), ([0, 5, 12, 360, 368, 377, 700, 1090], "3h")],
)
def test_suggested_intervals(minutes, expected):
    fixes = pd.DataFrame({"time": walk_data.START + pd.to_timedelta(minutes, unit="min"), "x": minutes, "y": 0})
    assert suggest_interval(fixes) == pd.Timedelta(expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.drop(columns="time"), "in a column `time`"),
        (lambda f: f.assign(time=range(len(f))), "not numbers"),
        (lambda f: f.assign(x=np.nan), "No fix has"),
        (lambda f: f.head(0), "No fix has"),
        (lambda f: f.assign(x="east"), "needs numbers"),
        (lambda f: f.assign(x_scale=-1), "not negative"),
        (lambda f: f.assign(xy_correlation=2), "within ±1"),
        (lambda f: f.assign(lon=5e5, lat=6e6), "must be degrees"),
        (lambda f: f.assign(x=1, y=1, x_scale=np.nan), "at one place"),
        (lambda f: f.head(2), "3 different times"),
        (lambda f: "fixes.csv", "takes a table"),
    ],
)
def test_unusable_fixes_are_refused(change, message):
    with pytest.raises(ms.DataError, match=message):
        MODEL.fit(change(walk_data.fixes()))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_states": 0}, "n_states"),
        ({"n_states": 2.5}, "n_states"),
        ({"interval": 2}, "duration"),
        ({"df": 0}, "df"),
        ({"noise_prior": -1}, "noise_prior"),
        ({"persistence_prior": 1}, "persistence_prior"),
        ({"n_states": 1, "transitions": "~ x"}, "one state"),
        ({"transitions": "~ wind"}, "wind"),
        ({"transitions": "~ lag(x)"}, "lag"),
        ({"state_names": ["rest"]}, "2 different names"),
        ({"avoid": "land"}, "planar"),
        ({"transitions": "~ s(x)"}, "no smooths"),
        ({"interval": "0.5s", "max_gap": "1d"}, "limit is 250,000"),
    ],
)
def test_unusable_models_are_refused(options, message):
    with pytest.raises(ms.MovestateError, match=message):
        ms.SwitchingWalk(**options).fit(walk_data.fixes())
