from itertools import groupby

import numpy as np
import pandas as pd
import pytest
from bridges import after, bridged, fixes_at, hours_of
from hypothesis import given, settings
from hypothesis import strategies as st

from movestate.common.errors import DataError
from movestate.results.budgets import Budget
from movestate.results.timeline import Timeline, quantiles


def test_shares_are_of_time_and_not_of_fixes():
    fixes = pd.concat([fixes_at([0, 1, 2, 3, 4, 5, 20], np.zeros(7)), fixes_at([30, 40], [0, 0], segment=2)])
    budget = bridged(fixes).time_budget("id", draws=20)
    np.testing.assert_allclose(budget["share"], [5 / 30, 25 / 30])
    assert budget[["bouts", "bout_duration", "hours", "coverage"]].iloc[1].tolist() == [2, 12.5, 30, 0.75]


def test_groups_cut_the_time_between_fixes():
    result = bridged(fixes_at([0, 5, 15, 48], np.zeros(4), tide=["low", "low", "high", None]))
    days = result.time_budget("day", draws=20, timezone="Asia/Kolkata").query("state == 1")
    assert days["hours"].tolist() == [18.5, 24, 5.5]
    assert days["day"].dt.day.tolist() == [1, 2, 3]
    hours = result.time_budget("hour", draws=20).query("state == 1")
    assert hours["share"].tolist() == [0.5] * 5 + [0] * 19
    assert result.time_budget("tide", draws=20).query("state == 1")["hours"].tolist() == [21.5, 10, 16.5]
    with pytest.raises(DataError, match="Nothing is called 'sex'"):
        result.time_budget("sex")


def test_a_bout_has_the_quantiles_of_the_time_of_its_end():
    hours = np.arange(0, 40.1, 0.25)
    result = bridged(fixes_at(hours, np.maximum(hours - 20, 0)), sd=0.1, states=lambda t, rng: t > rng.normal(20, 2))
    stay, leave = (row for _, row in result.bouts(level=0.9, draws=2000).iterrows())
    ends = hours_of(pd.Series([stay["end_lower"], stay["end"], stay["end_upper"]]))
    np.testing.assert_allclose(ends, [16.71, 20, 23.29], atol=0.3)
    assert (stay["duration_lower"], stay["duration_upper"]) == pytest.approx((ends[0], ends[2]), abs=0.01)
    assert stay["start_lower"] == stay["start_upper"] == after([0])[0]
    assert (stay["start_seen"], stay["end_seen"], leave["end_seen"]) == (False, True, False)
    assert (stay["x"], leave["x"]) == pytest.approx((0, 10), abs=0.15)
    assert stay["probability"] == pytest.approx(1 - 2 * 0.399 / 20, abs=0.005)


def test_an_interruption_leaves_the_times_of_a_bout_alone():
    def states(hours, rng):
        return (hours > 30) | ((hours // 1 == rng.integers(5, 25)) & (rng.random() < 0.5))

    stay = bridged(fixes_at(np.arange(41), np.zeros(41)), states=states).bouts().iloc[0]
    assert 29.5 <= stay["duration_lower"] < stay["duration_upper"] <= 30.5
    assert stay["unbroken"] == pytest.approx(0.5, abs=0.08)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 1)), min_size=1, max_size=30))
def test_a_tally_counts_the_runs_of_each_group(rows):
    states, groups = np.array(rows).T
    places = np.arange(len(rows))
    line = Timeline(pd.Series(["a"] * len(rows)), places, places + 1, places == 0, dated=False)
    budget = Budget(line, pd.DataFrame({"group": groups}), 3, in_rows=True)
    runs = [key for key, _ in groupby(rows)]
    for row in budget.table([budget.tally(states)], 0.9).itertuples():
        assert row.bouts == runs.count((row.state - 1, row.group))
        assert row.share * row.rows == pytest.approx(rows.count((row.state - 1, row.group)))


def test_quantiles_skip_missing_draws():
    drawn = np.random.default_rng(0).normal(size=(30, 8))
    drawn[drawn > 1] = np.nan
    shares = [0.01, 0.3, 0.9]
    np.testing.assert_allclose(quantiles(drawn, shares), np.nanquantile(drawn, shares, axis=0, method="weibull"))


def test_outings_within_a_radius_belong_to_the_stopover():
    hours = np.arange(31)
    fixes = fixes_at(hours, 6.0 * (hours == 11) + 20 * np.maximum(hours - 25, 0))
    result = bridged(fixes, sd=0.1, states=lambda t, rng: (abs(t - 11) < 1) | (t > 25))
    assert result.bouts(radius=2, draws=20)["duration"].tolist() == [10, 2, 13, 5]
    assert result.bouts(radius=5, draws=20)["duration"].tolist() == [25, 5]


def test_the_limits_of_a_bout_hold_under_each_rival():
    def leaving(hour):
        return bridged(fixes_at(np.arange(41), np.zeros(41)), states=lambda hours, rng: hours > hour(rng))

    mixed = leaving(lambda rng: 10 if rng.random() < 0.01 else 20)
    assert mixed.bouts()["duration_lower"][0] > 19
    mixed._rivals = lambda: [leaving(lambda rng, hour=hour: hour).sampler.source for hour in (10, 20)]
    stay = mixed.bouts().iloc[0]
    assert stay[["duration_lower", "duration", "duration_upper"]].tolist() == pytest.approx([10, 20, 20], abs=0.6)
    assert hours_of(pd.Series([stay["end_lower"], stay["end_upper"]])) == pytest.approx([10, 20], abs=0.6)


def test_states_are_drawn_once_for_a_seed_whatever_was_asked_before():
    drawn = []

    def fresh():
        def states(hours, rng):
            drawn.append(len(hours))
            return hours > rng.normal(20, 3)

        return bridged(fixes_at(np.arange(41), np.zeros(41)), states=states)

    result = fresh()
    first = result.time_budget(draws=40)
    drawn.clear()
    pd.testing.assert_frame_equal(result.time_budget("id", draws=40).drop(columns="id"), first)
    assert not drawn
    for options in ({"draws": 40, "seed": 1}, {"draws": 24, "seed": 1}, {"draws": 24, "seed": 1, "by": "hour"}):
        pd.testing.assert_frame_equal(result.time_budget(**options), fresh().time_budget(**options))
