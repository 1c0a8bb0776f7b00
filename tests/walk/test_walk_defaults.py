"""Results that must be right with no option given, and the doubts that must be raised."""

import numpy as np
import pandas as pd
import pytest
import walk_data
from scipy.signal import lfilter

import movestate as ms

QUICK = {"chains": 2, "draws": 400, "max_sweeps": 400}
pytestmark = pytest.mark.filterwarnings("ignore:The chains did NOT")


def kinds(posterior):
    return {finding.kind for finding in posterior.findings() if finding.is_doubt} - {"not_converged"}


def test_the_shared_argos_error_spares_positions_that_gps_pins_down():
    rng = np.random.default_rng(1)
    path, _ = walk_data.walk(rng, 121, [0.7], [1, 1])
    argos = walk_data.observe(rng, path, np.arange(0.125, 120, 0.25), 0.6)
    argos = argos.assign(x_scale=0.1, y_scale=0.1, error_model="class", argos_class="2")
    gps = walk_data.observe(rng, path, np.arange(60), 0.03).assign(error_model="gps")
    track = ms.SwitchingWalk(1, "1h").fit(pd.concat([argos, gps]), **QUICK).track()
    assert track["x_sd"][:60].median() < 0.1
    assert (track["x"] - path[:, 0])[:60].abs().mean() < 0.05
    assert track["x_sd"][70:].min() > 0.6


def test_two_animals_that_behave_alike_get_alike_states():
    """One never rests, and would split its travel in two if its states were its own."""
    fixes = pd.concat(
        walk_data.fixes(seed, 250, persistence=(0, 0.95), matrices=matrix).assign(id=name)
        for seed, name, matrix in [
            (1, "mixed", [[0.95, 0.05], [0.05, 0.95]]),
            (2, "a", [[0, 1]] * 2),
            (3, "b", [[0, 1]] * 2),
        ]
    )
    posterior = ms.SwitchingWalk(2, "1h").fit(fixes, **QUICK)
    resting = posterior.track().groupby("id")["p1"].mean()
    assert resting[["a", "b"]].max() < 0.08
    assert resting["mixed"] > 0.25
    assert kinds(posterior) == set()
    own = ms.SwitchingWalk(2, "1h", shared_persistence=False).fit(fixes, **QUICK)
    assert "states_differ_by_animal" in kinds(own)


@pytest.mark.parametrize("persistence", [0.1, 0.5, 0.9])
def test_two_states_fitted_to_one_are_doubted(persistence):
    posterior = ms.SwitchingWalk(2, "1h").fit(walk_data.fixes(1, 200, persistence=[persistence]), **QUICK)
    assert kinds(posterior) >= {"state_unsupported", "states_not_separated"}
    assert "Try fewer states" in posterior.doubts()[-1]


@pytest.mark.parametrize(("speed", "expected"), [(234, {"impossible_speed"}), (40, set())])
def test_a_speed_that_no_animal_keeps_up_is_doubted(speed, expected):
    time = pd.date_range(walk_data.START, periods=20, freq="2min")
    fixes = pd.DataFrame({"time": time, "lon": np.arange(20) * speed * 0.12 / 111.32, "lat": 0})
    posterior = ms.SwitchingWalk(1).fit(fixes.assign(x_scale=0.05, y_scale=0.05), **QUICK)
    assert kinds(posterior) == expected
    assert ("reaches 23" in repr(posterior)) == bool(expected)


def test_a_sensor_that_died_does_not_weaken_its_effect():
    rng, n = np.random.default_rng(4), 1500
    wind = np.sin(np.arange(n) / 9)
    start, stop = 1 / (1 + np.exp(2 - 2 * wind)), 1 / (1 + np.exp(2 + 2 * wind))
    path, _ = walk_data.walk(
        rng, n, (0, 0.95), matrices=np.array([[1 - start, start], [stop, 1 - stop]]).transpose(2, 0, 1)
    )
    fixes = walk_data.observe(rng, path, np.arange(n), 0.1).assign(wind=np.where(np.arange(n) < 560, wind, -9999))
    posterior = ms.SwitchingWalk(2, "1h", transitions="~ wind").fit(fixes, **QUICK)
    assert posterior.covariates["wind"][565:].isna().all()
    np.testing.assert_allclose(posterior.parameters().query("term == 'wind'")["estimate"], [2, -2], atol=0.8)


@pytest.mark.parametrize("hours_of_memory", [0.1, 3])
def test_positions_between_nodes_hold_the_truth(hours_of_memory):
    """An Ornstein-Uhlenbeck velocity, followed every minute and fixed precisely on the hour."""
    rng, kept = np.random.default_rng(1), np.exp(-1 / 60 / hours_of_memory)
    x, y = lfilter([1], [1, -kept], rng.normal(size=(2, 18_001))).cumsum(axis=1)
    truth = pd.DataFrame({"time": pd.date_range(walk_data.START, periods=len(x), freq="min"), "x": x, "y": y})
    posterior = ms.SwitchingWalk(1).fit(truth[::60].assign(x_scale=0.1, y_scale=0.1), **QUICK)
    halfway = truth[30::60]
    track = posterior.track(0.9, at=halfway[["time"]])
    held = [halfway[axis].between(track[f"{axis}_lower"], track[f"{axis}_upper"]) for axis in "xy"]
    assert 0.85 < np.mean(held) < 0.95


def test_a_precise_fix_between_nodes_pins_the_path_there():
    rng = np.random.default_rng(1)
    fixes = walk_data.observe(rng, walk_data.walk(rng, 40, [0.2], [3, 0.5])[0], np.r_[0:40, 10.3], 0.01)
    times = walk_data.START + pd.to_timedelta([10.3, 10.65, 20.5], unit="h").round("s")
    posterior = ms.SwitchingWalk(1, "1h").fit(fixes, **QUICK)
    track = posterior.track(at=pd.DataFrame({"time": times}))
    assert track["x"][0] == pytest.approx(fixes["x"][40], abs=0.01)
    assert track["x_sd"][0] < 0.02
    # A bridge over 0.7 of a step, and one over a whole step.
    assert track["x_sd"][1] / track["x_sd"][2] == pytest.approx(0.7**0.5, rel=0.12)
    assert track["x_sd"][2] / track["y_sd"][2] == pytest.approx(6, rel=0.4)


def test_the_distance_of_an_animal_that_keeps_still_between_moves_is_doubted_and_held():
    rng, moving = np.random.default_rng(0), np.arange(400) // 50 % 2
    path = np.cumsum(moving[:, None] * rng.normal(0, 2, (400, 2)), axis=0)
    posterior = ms.SwitchingWalk(1, "1h").fit(walk_data.observe(rng, path, np.arange(400), 0.7), **QUICK)
    row = posterior.distance(interval="1h").iloc[0]
    assert kinds(posterior) == {"uneven_movement"}
    assert row["distance_lower"] < np.hypot(*np.diff(path, axis=0).T).sum() < row["distance_upper"]
    assert "kept still" in row["note"]
