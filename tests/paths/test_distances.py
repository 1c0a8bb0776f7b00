import numpy as np
import pandas as pd
import pytest
from bridges import bridged, fixes_at
from pyproj import Geod

from movestate.common.errors import DataError


def test_distance_depends_on_the_time_scale():
    zigzag = bridged(fixes_at(np.arange(49), 3 * np.arange(49) + 4j * (np.arange(49) % 2)), sd=0)
    fine, coarse = (zigzag.distance(interval=interval, draws=20).iloc[0] for interval in ("1h", "1D"))
    assert (fine["distance"], coarse["distance"]) == pytest.approx((240, 144))
    assert (fine["speed"], fine["interval"], fine["note"]) == (pytest.approx(5 / 3600), "1h", "")
    assert zigzag.distance("day", draws=20)["distance"].tolist() == pytest.approx([72, 72])
    with pytest.raises(DataError, match="by hour need a shorter interval"):
        zigzag.distance("hour")


def test_long_steps_are_geodesics_and_animals_are_not_joined():
    ends = {"a": [170 + 50j, -160 + 60j], "b": [10 - 5j, 12 + 5j]}
    fixes = pd.concat([fixes_at([0, 24], points, name, ("lon", "lat")) for name, points in ends.items()])
    metres = np.array([Geod(ellps="WGS84").inv(a.real, a.imag, b.real, b.imag)[2] for a, b in ends.values()])
    table = bridged(fixes, sd=0).distance(draws=20)
    np.testing.assert_allclose(table["distance"], metres / 1000, rtol=1e-4)
    np.testing.assert_allclose(table["speed"], metres / 86400, rtol=1e-4)
    assert bridged(fixes, sd=0).distance((), draws=20)["distance"][0] == pytest.approx(table["distance"].sum())


def test_a_gap_is_crossed_in_a_straight_line_and_reported():
    fixes = pd.concat([fixes_at([0, 12], [0, 10]), fixes_at([60, 72], [50, 60], segment=2)])
    days = bridged(fixes, sd=0).distance("day", draws=20)
    assert days["distance"].tolist() == pytest.approx([20, 20, 20])
    assert days["gap_hours"].tolist() == [12, 24, 12]
    assert "too short" in days["note"][0]


def test_each_state_has_its_own_distance_and_gaps_have_none():
    hours = np.arange(25)
    fixes = pd.concat([fixes_at(hours, 5 * np.clip(hours - 6, 0, 4)), fixes_at([30, 31], [90, 91], segment=2)])
    result = bridged(fixes, sd=0, states=lambda t, rng: (t > 6.5) & (t < 9.5)).named(["rest", "travel"])
    table = result.distance(["id", "state"], draws=20)
    assert table["state_name"].tolist() == ["rest", "travel"]
    np.testing.assert_allclose(table[["distance", "hours", "gap_hours"]], [[1, 22, 6], [20, 3, 6]], atol=1e-6)
    np.testing.assert_allclose(table["speed"], table["distance"] / table["hours"] / 3600)
    assert "left out" in table["note"][0]
    days = result.distance(["day", "state"], draws=20)
    assert days["distance"].tolist() == pytest.approx([0, 20, 1, 0], abs=1e-6)
    assert days["speed"].isna().tolist() == [False, False, False, True]


def test_intervals_hold_the_length_of_the_true_path(monkeypatch):
    rng, hours = np.random.default_rng(0), np.arange(41)
    paths = (rng.normal(size=(200, 41, 2)) @ [1, 1j] + 2).cumsum(axis=1)
    fixes = pd.concat([fixes_at(hours[::2], path[::2], animal) for animal, path in enumerate(paths)])
    cautious = bridged(fixes).distance(interval="1h", level=0.9, draws=100)
    # These bridges are the exact model, and need no allowance for being wrong.
    monkeypatch.setattr("movestate.walk.paths.distances._MODEL_DOUBT", 0)
    table = bridged(fixes).distance(interval="1h", level=0.9, draws=100)
    assert (cautious["distance_upper"] > table["distance_upper"]).all()
    truth = np.abs(np.diff(paths)).sum(axis=1)
    assert table["resolved"].all()
    assert 0.85 <= ((table["distance_lower"] < truth) & (truth < table["distance_upper"])).mean() <= 0.95


def test_movement_that_only_the_model_supplies_is_not_resolved():
    row = bridged(fixes_at([0, 24, 48], [0, 0.3, 0])).distance(interval="1h").iloc[0]
    assert not row["resolved"]
    assert row["distance_lower"] == 0 < row["distance"]
    assert "cannot be told from the error" in row["note"]
