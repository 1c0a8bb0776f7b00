"""Odd tracks give a right result or one clear message."""

import numpy as np
import pandas as pd
import pytest
from continuous_references import START, Truth, simulate

import movestate as ms
from movestate.common.errors import DataError, ModelError
from movestate.walk.continuous.data.record import Record

TRUTH = Truth(sd=(1.0,), persistence=(2.0,), leaving=(0,), error=0.2)
HOUR = pd.Timedelta("1h")


@pytest.fixture(scope="module")
def fixes():
    return simulate(TRUTH, np.arange(500.0), np.random.default_rng(0))[0]


def fitted(fixes):
    fit = ms.ContinuousWalk(1).fit(fixes)
    return fit, fit.parameters().set_index("parameter")["estimate"], [finding.kind for finding in fit.findings()]


def assert_near_truth(estimates):
    assert estimates["speed"] * 3600 == pytest.approx(np.sqrt(np.pi / 2), rel=0.12)
    assert estimates["error_scale"] == pytest.approx(0.2, rel=0.2)


def test_fixes_at_one_time_are_both_used_and_exact_repeats_once(fixes):
    x, y = fixes[["true_x", "true_y"]].T.to_numpy() + np.random.default_rng(1).normal(0, 0.2, (2, 500))
    twins = fixes.assign(x=x, y=y)[::10]
    fit, estimates, _ = fitted(pd.concat([fixes, twins, fixes[:20]]))
    assert_near_truth(estimates)
    assert (len(fit.decode()), len(fit.track(draws=20))) == (550, 500)


def test_a_years_gap_splits_the_track(fixes):
    fit, estimates, kinds = fitted(fixes.assign(time=fixes["time"] + (fixes.index >= 250) * 8760 * HOUR))
    assert_near_truth(estimates)
    assert "split" in kinds
    assert fit.time_budget()["hours"].item() == pytest.approx(498)


def test_single_and_motionless_animals_leave_the_estimates_alone(fixes):
    fit, _, kinds = fitted(pd.concat([fixes, fixes[:1].assign(id="b"), fixes[:200].assign(id="c", x=3.0, y=4.0)]))
    assert fit.log_likelihood == pytest.approx(fitted(fixes)[0].log_likelihood, abs=0.01)
    assert "motionless" in kinds
    assert fit.decode()["id"].value_counts().to_dict() == {"a": 500, "c": 200, "b": 1}


def test_zero_stated_errors_are_estimated(fixes):
    assert_near_truth(fitted(fixes.assign(x_scale=0.0, y_scale=0.0))[1])


def test_errors_grow_with_dop(fixes):
    rng = np.random.default_rng(0)
    exact, dop = simulate(TRUTH, np.arange(500) / 4, rng)[0], rng.choice([1.0, 5.0], 500)
    noisy = exact.assign(dop=dop, **{axis: exact[f"true_{axis}"] + dop * rng.normal(0, 0.2, 500) for axis in "xy"})
    assert fitted(noisy)[1]["error_scale"] == pytest.approx(0.2, rel=0.1)


def test_outliers_spikes_and_leaps_do_not_pass_for_movement(fixes):
    x = fixes["x"] + 5000 * (fixes.index < 30)
    x[[100, 200]] += [3000, 12]
    fit, estimates, kinds = fitted(fixes.assign(x=x))
    assert_near_truth(estimates)
    assert {"spikes", "leaps"} <= set(kinds)
    table = fit.fixes()
    assert (table.index[table["outlier"]].tolist(), table.index[~table["used"]].tolist()) == ([100, 200], [100])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda fixes: fixes[:1], "0 steps"),
        (lambda fixes: fixes[:2], "too few"),
        (lambda fixes: fixes.assign(time=START), "0 steps"),
        (lambda fixes: fixes.assign(x=1.0, y=2.0), "ever changes"),
        (lambda fixes: fixes.assign(x_scale=-1.0, y_scale=1.0), "not negative"),
    ],
)
def test_what_cannot_be_fitted_is_refused(fixes, change, message):
    with pytest.raises(DataError, match=message):
        ms.ContinuousWalk().fit(change(fixes))


@pytest.mark.parametrize(
    "options",
    [{"n_states": 7}, {"n_states": 1, "transitions": "~ x"}, {"velocity": "new"}, {"transitions": "~ s(x)"}],
)
def test_bad_options_are_refused(fixes, options):
    with pytest.raises(ModelError):
        ms.ContinuousWalk(**options).fit(fixes)


def n_missed(hours, **columns):
    x, y = np.random.default_rng(0).normal(size=(2, len(hours))).cumsum(axis=1)
    table = pd.DataFrame({"id": "a", "time": START + pd.to_timedelta(hours, unit="h"), "x": x, "y": y})
    return len(Record.of(table.assign(**columns), None, True).missed)


def test_missed_fixes_follow_from_a_schedule_and_from_nothing_else():
    rng, slots = np.random.default_rng(0), np.arange(2000.0)
    kept = (rng.random(2000) < 0.7) | (slots % 1999 == 0)
    assert n_missed((slots + rng.normal(0, 0.02, 2000))[kept]) == pytest.approx(np.sum(~kept), rel=0.02)
    assert n_missed(slots, x=np.where(kept, slots, np.nan)) == np.sum(~kept)
    assert n_missed(slots[kept], x_scale=1.0, y_scale=1.0) == 0
    assert n_missed(np.cumsum(rng.exponential(1, 2000))) == 0
    by_day, in_bursts = slots[slots % 24 < 12], (slots // 5 + slots % 5 / 3600)
    slower_by_night, slower_later = (
        slots[(slots % 24 < 12) | (slots % 4 == 0)],
        slots[(slots < 1000) | (slots % 6 == 0)],
    )
    assert [n_missed(hours) for hours in (by_day, in_bursts, slower_by_night, slower_later)] == [0, 0, 0, 0]
