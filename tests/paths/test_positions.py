import numpy as np
import pandas as pd
import pytest
from bridges import after, bridged, fixes_at
from pyproj import Geod

from movestate.common.errors import DataError, MovestateError, MovestateWarning
from movestate.walk.paths import positions, sampler

LINE = fixes_at([0, 4, 8], [0, 8, 8 + 4j])
TWO = pd.concat([LINE.assign(id=7), fixes_at([20, 22], [50, 52], 7, segment=2), LINE.assign(id=9, y=100.0)])


def test_a_track_has_the_mean_and_spread_of_a_brownian_bridge():
    track = bridged(LINE).track(0.9, "eti", at="1h", draws=4000)
    hours = np.arange(9) % 4
    np.testing.assert_allclose(track["x"], [0, 2, 4, 6, 8, 8, 8, 8, 8], atol=0.06)
    np.testing.assert_allclose(track["y_sd"], np.sqrt(hours * (4 - hours) / 4), atol=0.04)
    np.testing.assert_allclose(track["x_upper"] - track["x_lower"], 3.29 * track["x_sd"], atol=0.12)
    assert track["state"].tolist() == [1] * 5 + [2] * 4
    assert track["speed"].isna().tolist() == [True] + [False] * 8
    np.testing.assert_allclose(track["speed"] * 3600, track["distance"])


def test_a_track_is_the_same_in_pieces(monkeypatch):
    whole = bridged(TWO, sd=0).track(at="30min", draws=20)
    for module, name in ((positions, "_HELD"), (positions, "_PIECE"), (sampler, "BATCH")):
        monkeypatch.setattr(module, name, {"_HELD": 140, "_PIECE": 60, "BATCH": 50}[name])
    pieces = bridged(TWO, sd=0).track(at="30min", draws=20)
    pd.testing.assert_frame_equal(pieces, whole)
    assert whole["distance"].isna().sum() == 3


def test_positions_and_steps_are_right_across_the_dateline():
    fixes = fixes_at([0, 2], [179 + 60j, -179 + 60j], axes=("lon", "lat"))
    middle = bridged(fixes, sd=0.01).track(at="1h").iloc[1]
    assert abs(middle["lon"]) == pytest.approx(180, abs=0.001)
    assert middle["lon_lower"] > 0 > middle["lon_upper"]
    assert middle["distance"] == pytest.approx(Geod(ellps="WGS84").inv(179, 60, 180, 60)[2] / 1000, rel=1e-3)
    assert (middle["x_sd"], middle["y_sd"]) == pytest.approx((0.558 * 0.707, 1.114 * 0.707), rel=0.07)


def test_a_table_keeps_its_rows_order_and_columns():
    times = after([6, 21, 12, 2, 2, -1]).tz_convert("Asia/Tokyo")
    dives = pd.DataFrame({"ID": ["9", "7", "7", "7", "7", "9"], "time": times, "x": range(6)}, index=list("aabcde"))
    result = bridged(TWO, sd=0).named(["rest", "go"])
    with pytest.warns(MovestateWarning, match="2 rows of 6"):
        track = result.track(at=dives)
    assert track.index.equals(dives.index)
    np.testing.assert_allclose(track["x"], [8, 51, np.nan, 4, 4, np.nan])
    assert track["x_original"].tolist() == list(range(6))
    assert track["state_name"].iloc[[0, 3]].tolist() == ["go", "rest"]
    with pytest.warns(MovestateWarning):
        draws = result.draws(3, at=dives)
    np.testing.assert_allclose(draws["x"], np.tile(track["x"], 3))
    assert draws["draw"].tolist() == [1] * 6 + [2] * 6 + [3] * 6


@pytest.mark.parametrize(
    ("at", "message"),
    [
        (pd.DataFrame({"id": [8], "time": after([1])}), "not fitted to '8'; its animals are '7', '9'"),
        (pd.DataFrame({"id": [7], "time": after([100])}), "No time of the table lies within a track"),
        (pd.DataFrame({"time": after([1])}), "needs the columns 'id', 'time'"),
        (pd.DataFrame({"id": [7], "time": [3.0]}), "not numbers"),
        ("1ms", "past the limit"),
        ("often", "not a usable duration"),
        (5, "takes a duration"),
    ],
)
def test_times_that_cannot_be_used_are_refused(at, message):
    with pytest.raises(DataError, match=message):
        bridged(TWO).track(at=at)


def test_a_lone_animal_does_not_take_the_times_of_others():
    with pytest.raises(DataError, match="not fitted to 'b'"):
        bridged(LINE).track(at=pd.DataFrame({"animal": ["a", "b"], "time": after([1, 2])}))


def test_a_duration_in_the_wrong_place_is_explained():
    with pytest.raises(MovestateError, match="Give times by name"):
        bridged(LINE).track("1h")


def test_one_seed_gives_one_set_of_paths():
    result = bridged(LINE)
    pd.testing.assert_frame_equal(result.draws(3, at="1h"), result.draws(3, at="1h"))
    assert not result.draws(3, at="1h", seed=1).equals(result.draws(3, at="1h"))
    with pytest.raises(MovestateError, match="whole number"):
        result.draws(0)
