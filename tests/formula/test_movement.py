"""Memory, attraction, and tracks simulated with both."""

import numpy as np
import pandas as pd
import pytest
import rasterio
from hmm_data import MOVEMENT, STICKY, markov_path, pick, track
from numpy.testing import assert_allclose
from rasterio.transform import Affine
from scipy import stats

import movestate as ms
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.core.structure import Structure
from movestate.hmm.data.table import Table

HOME = (5000.0, 8000.0)
HOMING = {"step": ms.Gamma(), "angle": ms.VonMises(mean=[0, "~ toward(home_bearing)"])}


def homing(n_animals=4, n_rows=400, seed=0):
    """Fast animals are pulled towards home with a strength of 0.4."""
    rng, rows = np.random.default_rng(seed), []
    for animal in range(n_animals):
        place, heading = complex(*HOME) + 300, rng.uniform(-3, 3)
        for state in markov_path(STICKY, n_rows, rng):
            rows.append((f"a{animal}", place.real, place.imag))
            pull = 0.4 * state * np.exp(1j * (np.angle(complex(*HOME) - place) - heading))
            heading += rng.vonmises(np.angle(1 + pull), (1, 6)[state])
            place += rng.gamma(4, (5, 50)[state]) * np.exp(1j * heading)
    return ms.add_landmark(ms.make_steps(pd.DataFrame(rows, columns=["id", "x", "y"])), "home", HOME)


def remembering(n_rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    y, path = np.zeros(n_rows), markov_path(STICKY, n_rows, rng)
    for row, state in enumerate(path):
        y[row] = (0, 4)[state] + (0.6, -0.3)[state] * y[row - 1] + rng.normal(0, 0.7)
    return pd.DataFrame({"y": y})


@pytest.fixture(scope="module")
def homing_fit():
    return ms.HMM(HOMING).fit(homing(), starts=4)


@pytest.mark.parametrize(
    ("streams", "transitions"),
    [
        ({"angle": ms.VonMises(mean="~ toward(b)", concentration="~ x")}, "~ 1"),
        (
            {"angle": ms.WrappedCauchy(mean=["~ toward(b):x + toward(lag(angle))", None, "~ toward(b):g"])},
            "~ lag(step)",
        ),
        (
            {"angle": ms.VonMises(mean="shared ~ toward(b)"), "step": ms.Gamma(mean="~ log(lag(step)) + gappy")},
            "~ gappy",
        ),
        ({"step": ms.Gamma(mean="~ s(x, by=g, k=4)", sd="~ (x | g)")}, "~ s(x, b, k=4)"),
    ],
)
def test_gradients_equal_finite_differences(streams, transitions):
    rng = np.random.default_rng(0)
    table = track(150).assign(b=rng.uniform(-3, 3, 150), x=rng.random(150), g=rng.choice(["p", "q"], 150))
    table["gappy"] = np.where(table.index < 90, rng.normal(size=150), np.nan)
    likelihood = Likelihood(
        *Structure.learn(ms.HMM(streams, 3, transitions=transitions), Table(table.eval("step = step / 100")))
    )
    theta = rng.normal(0, 0.2, likelihood.structure.size)
    nudges = 1e-6 * np.eye(len(theta))
    slopes = (likelihood(theta + nudges).value - likelihood(theta - nudges).value) / 2e-6
    found = likelihood(theta[None], information=True)
    assert_allclose(found.gradient[0], slopes, atol=1e-5, rtol=1e-5)
    assert np.linalg.eigvalsh(found.information[0]).min() > -1e-8


def test_toward_is_the_link_of_rivest_and_others():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.uniform(-3, 3, 900), "b": rng.uniform(-3, 3, 900), "w": rng.random(900)})

    def mean(first, second):
        across = first * np.sin(table.a) + second * table.w * np.sin(table.b)
        return np.arctan2(across, 1 + first * np.cos(table.a) + second * table.w * np.cos(table.b))

    table["angle"] = rng.vonmises(mean(-0.5, 1.5), 5)
    fit = ms.HMM({"angle": ms.VonMises(mean="~ toward(a) + toward(b):w")}, 1).fit(table)
    found = fit.parameters().set_index("parameter")["estimate"]
    pulls = found[["mean: toward(a)", "mean: toward(b):w"]]
    assert_allclose(pulls, [-0.5, 1.5], atol=0.12)
    assert fit.log_likelihood == pytest.approx(
        stats.vonmises.logpdf(table.angle, found["concentration"], mean(*pulls)).sum()
    )
    assert fit.n_parameters == 3


def test_attraction_is_recovered_and_saved(homing_fit, tmp_path):
    pull = pick(homing_fit.parameters(), "mean: toward(home_bearing)", 2)
    assert 0.3 < pull.lower < 0.4 < pull.upper < 0.5
    homing_fit.save(tmp_path / "model.json")
    assert ms.load(tmp_path / "model.json").score(homing()) == pytest.approx(homing_fit.log_likelihood)


@pytest.mark.parametrize(
    ("streams", "message"),
    [
        ({"angle": ms.VonMises(mean="~ home_bearing")}, r"toward\(home_bearing\)"),
        ({"angle": ms.WrappedCauchy(mean="~ theta")}, r"toward\(theta\)"),
        ({"angle": ms.VonMises(mean="~ compass")}, r"toward\(compass\)"),
        ({"angle": ms.VonMises(mean="~ toward(compass)")}, "needs radians"),
        ({"angle": ms.VonMises(concentration="~ toward(theta)")}, "mean of a turn"),
    ],
)
def test_an_angle_is_never_a_straight_number(streams, message):
    steps = homing(1).eval("theta = home_bearing").eval("compass = theta * 57.29 + 180")
    with pytest.raises(ms.MovestateError, match=message):
        ms.HMM(streams).fit(steps)


def test_a_lag_is_recovered_across_missing_rows_and_never_joins_animals():
    table = remembering().assign(id=np.repeat(["a", "b", "c"], 1000))
    table.loc[np.random.default_rng(1).random(3000) < 0.1, "y"] = np.nan
    fit = ms.HMM({"y": ms.Normal(mean="~ lag(y)")}).fit(table, starts=4)
    assert_allclose(pick(fit.parameters(), "mean: lag(y)")["estimate"], [0.6, -0.3], atol=0.04)
    assert_allclose(fit.values()["y"]["sd"], 0.7, atol=0.04)
    assert sum(fit.score(own) for _, own in table.groupby("id")) == pytest.approx(fit.log_likelihood)


def test_a_simulated_series_remembers_its_own_past():
    model = ms.HMM({"y": ms.Normal(mean="~ lag(y)")}, transitions="~ lag(y)")
    fit = model.fit(remembering(), starts=4)
    simulated = fit.simulate(3000, seed=1).assign(before=lambda rows: rows.y.shift())[1:]
    slopes = [np.polyfit(rows.before, rows.y, 1)[0] for _, rows in simulated.groupby("state")]
    assert_allclose(slopes, [0.6, -0.3], atol=0.05)
    assert np.mean(simulated.state.diff() != 0) == pytest.approx(0.12, abs=0.025)


@pytest.mark.parametrize("term", ["lag(step)", "log(lag(step))"])
def test_simulated_steps_neither_run_away_nor_dwindle(term):
    rng, steps = np.random.default_rng(0), np.ones(1500)
    for row in range(1, 1500):
        steps[row] = rng.gamma(2, steps[row - 1] ** 0.5 / 2)
    simulated = ms.HMM({"step": ms.Gamma(mean=f"~ {term}")}, 1).fit({"step": steps}).simulate(seed=1)
    assert 0.3 < simulated.step.median() / np.median(steps) < 3


def test_a_simulated_track_has_the_steps_and_turns_that_were_drawn():
    steps = homing(2, 200)
    on_globe = ms.make_steps(steps[["id"]].assign(lon=179.9 + steps.x / 5e4, lat=70 + steps.y / 1e5))
    for table, unit in ((steps, 1), (steps.eval("step = step / 1000"), 1000), (on_globe, 1)):
        simulated = ms.HMM(MOVEMENT).fit(table, starts=2).simulate(seed=1)
        positions = simulated.filter(["id", "x", "y", "lon", "lat"])
        again = ms.make_steps(positions)
        assert_allclose(again.step, unit * simulated.step.where(again.step.notna()), rtol=1e-6)
        assert_allclose(again.angle, simulated.angle.where(again.angle.notna()), atol=1e-6)
        assert positions.iloc[[0, 200]].equals(table[positions.columns].iloc[[0, 200]])


def test_landmarks_follow_the_simulated_animal_even_from_a_plain_table(homing_fit):
    simulated = homing_fit.simulate(seed=1)
    again = ms.add_landmark(simulated, "home", HOME)
    assert_allclose(again.home_bearing, simulated.home_bearing.where(again.home_bearing.notna()), atol=1e-6)
    assert again.home_distance.mean() == pytest.approx(homing_fit.data.home_distance.mean(), rel=0.15)
    moved = homing_fit.simulate(seed=1, places={"home": (0, 0)})
    assert np.hypot(moved.x, moved.y)[300:400].mean() < 2000


def test_the_check_sees_a_missing_home_range(homing_fit):
    for fit, kind in ((homing_fit, "like"), (ms.HMM(MOVEMENT).fit(homing(), starts=2), "unlike")):
        assert f"{kind}_simulated_tracks" in [finding.kind for finding in fit.check().findings]


def test_rasters_and_winds_follow_the_simulated_animal(tmp_path):
    cover = np.random.default_rng(0).integers(1, 3, (1, 400, 400), np.uint8)
    grid = {"transform": Affine(200, 0, -35_000, 0, -200, 48_000), "width": 400, "height": 400, "count": 1}
    with rasterio.open(path := tmp_path / "cover.tif", "w", "GTiff", dtype="uint8", **grid) as file:
        file.write(cover)
    names = {1: "open", 2: "wood"}
    steps = ms.add_bearing(ms.add_raster(homing(4, 100), "cover", path, categories=names).assign(to=45), "wind", "to")
    streams = {"step": ms.Gamma(), "angle": ms.VonMises(mean="~ toward(wind_bearing)")}
    simulated = ms.HMM(streams, transitions="~ cover").fit(steps, starts=2).simulate(seed=1)
    again = ms.add_bearing(ms.add_raster(simulated, "cover", path, categories=names).assign(to=45), "wind", "to")
    assert simulated.cover.tolist() == again.cover.tolist() != steps.cover.tolist()
    known = again.wind_bearing.notna()
    assert_allclose(simulated.wind_bearing[known], again.wind_bearing[known], atol=1e-6)


def test_the_published_model_of_elephant_seal_trips(shared):
    steps = ms.add_landmark(ms.make_steps(shared / "data/elephant_seal_trips.csv"), "colony", (70, -49))
    steps["days"] = 0.4 * steps.groupby("id").cumcount()
    by_distance = ["~ colony_distance", None, None, "~ colony_distance"]
    pull = ["~ toward(colony_bearing)", 0, 0, "~ toward(colony_bearing)"]
    streams = {
        "step": ms.Gamma(mean=by_distance, sd=by_distance),
        "angle": ms.VonMises(mean=pull, concentration=by_distance),
    }
    forbidden = [(1, 3), (1, 4), (2, 1), (3, 1), (3, 4), (4, 1), (4, 2), (4, 3)]
    moves = {(1, 2): "~ colony_distance", (2, 4): "~ days"}
    fit = ms.HMM(streams, 4, transitions=moves, forbidden=forbidden, initial="free").fit(steps)
    outbound, inbound = pick(fit.parameters(), "mean: toward(colony_bearing)")["estimate"]
    assert -0.82 < outbound < -0.50
    assert 0.32 < inbound < 0.49


@pytest.mark.parametrize(
    "process", [{"dwell": ms.Poisson(rate="~ lag(y)")}, {"time": "continuous", "transitions": "~ lag(y)"}]
)
def test_other_processes_switch_as_often_in_a_simulation_with_feedback(process):
    table = remembering(1500).assign(time=np.cumsum(np.random.default_rng(0).uniform(0.8, 1.2, 1500)))
    table = table if "time" in process else table[["y"]]
    fit = ms.HMM({"y": ms.Normal(mean="~ lag(y)")}, **process).fit(table, starts=2)
    switches = [np.mean(rows.state.diff() != 0) for rows in (fit.simulate(4000, seed=1), fit.decode())]
    assert switches[0] == pytest.approx(switches[1], rel=0.2)
