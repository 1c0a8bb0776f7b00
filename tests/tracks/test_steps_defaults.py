"""Tracks on which plain steps would give a wrong result, and clean ones that must be left as they are."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import movestate as ms
from movestate.tracks.steps.making import steps_suit

pytestmark = pytest.mark.filterwarnings("ignore::movestate.MovestateWarning")
START = pd.Timestamp("2021-03-20", tz="UTC")


def walk(lengths, rng, seconds=3600):
    """A planar track in metres whose steps have these lengths."""
    places = np.r_[0, np.cumsum(lengths * np.exp(1j * np.cumsum(rng.vonmises(0, 1, len(lengths)))))]
    times = START + pd.to_timedelta(np.r_[0, np.cumsum(np.broadcast_to(seconds, len(lengths)))], "s")
    return pd.DataFrame({"id": "a", "time": times, "x": 5e5 + places.real, "y": 4e6 + places.imag})


def on_globe(track):
    lon, lat = 10 + (track.x - 5e5) / 71_700, 50 + (track.y - 4e6) / 111_230
    return track.drop(columns=["x", "y"]).assign(lon=lon, lat=lat)


def bouts(n, rng, length=30):
    return np.cumsum(rng.random(n) < 1 / length) % 2 == 1


def two_paces(n, rng):
    return rng.gamma(2, np.where(bouts(n, rng), 500, 50))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", [on_globe, lambda track: track, lambda track: track.drop(columns="time")])
@pytest.mark.parametrize("leaps", [{30: 850e3}, {0: 340e3}, {20: 300e3, 21: 200e3, 380: 500e3}])
def test_a_one_way_leap_is_no_step(seed, shape, leaps):
    rng = np.random.default_rng(seed)
    lengths = two_paces(400, rng)
    lengths[list(leaps)] = list(leaps.values())
    track = shape(walk(lengths, rng))
    steps, unit = ms.make_steps(track), 1000 if "lon" in track else 1
    assert steps.step.count() == 400 - len(leaps)
    assert steps.step.max() * unit == pytest.approx(np.delete(lengths, list(leaps)).max(), rel=0.2)
    assert ms.make_steps(track, keep_spikes=True).step.count() == 400


def test_a_leap_at_the_speed_of_a_car_needs_to_stand_out_less():
    rng = np.random.default_rng(3)
    assert ms.make_steps(on_globe(walk(np.r_[two_paces(400, rng), 70e3], rng))).step.max() < 6


def test_the_release_far_away_is_a_break(shared):
    with pytest.warns(ms.MovestateWarning, match="1 implausibly fast move became a break"):
        steps = ms.make_steps(shared / "cases/released_far_away.csv")
    assert (steps.step.count(), steps.segment.nunique()) == (797, 3)
    assert steps.step.max() < 5


CLEAN = {
    "gamma": two_paces,
    "lognormal": lambda n, rng: rng.lognormal(4, 2, n),
    "levy": lambda n, rng: 10 * (1 + rng.pareto(1, n)),
    "cauchy": lambda n, rng: 100 * np.abs(rng.standard_cauchy(n)),
    "migrant": lambda n, rng: rng.gamma(4, np.where(np.abs(np.arange(n) - 20) < 5, 12_000, 30)),
    "true zeros": lambda n, rng: rng.gamma(1, 200, n) * (rng.random(n) > 0.2),
}


@pytest.mark.parametrize("kind", CLEAN)
def test_clean_tracks_keep_their_steps(kind):
    rng = np.random.default_rng(1)
    lengths = [CLEAN[kind](n, rng) for n in rng.integers(40, 600, 170)]
    steps = ms.make_steps(pd.concat(walk(own, rng).assign(id=f"a{k:03}") for k, own in enumerate(lengths)))
    assert_allclose(steps.step.dropna(), np.concatenate(lengths), atol=1e-6)
    assert (steps.step == 0).sum() == (np.concatenate(lengths) == 0).sum()


def test_steps_are_scaled_to_the_interval():
    rng = np.random.default_rng(0)
    seconds = rng.integers(3300, 3900, 200)
    assert_allclose(ms.make_steps(walk(0.5 * seconds, rng, seconds), "1h").step.dropna(), 1800)


def test_an_exact_schedule_is_not_rounded():
    rng = np.random.default_rng(0)
    assert_allclose(ms.make_steps(walk(np.full(50, 700), rng, 576 * 60)).step.dropna(), 700)


@pytest.mark.parametrize(("shape", "decimals"), [(on_globe, 4), (on_globe, 5), (lambda track: track, 0)])
def test_zeros_from_rounding_are_short_steps_of_the_slow_state(shape, decimals):
    rng = np.random.default_rng(decimals)
    is_fast = bouts(1500, rng)
    track = shape(walk(rng.gamma(2, np.where(is_fast, 300, 5 if decimals == 4 else 0.5)), rng))
    track = track.round(dict.fromkeys(track.columns[2:], decimals))
    was_zero = (track.iloc[:, 2:].diff(-1) == 0).all(axis=1)
    steps = ms.make_steps(track)
    assert was_zero.sum() > 50
    assert 0 < steps.step[was_zero].min() < steps.step[was_zero].max() < 1.6 * steps.step[~was_zero].min()
    assert steps.angle[was_zero].isna().all()
    states = ms.HMM({"step": ms.Gamma()}).fit(steps, starts=3).decode().state[:-1]
    assert np.mean((states == 2) == is_fast) > 0.99


def test_the_gannet_flies_at_its_true_speed_and_never_with_a_step_of_zero(shared):
    steps = ms.make_steps(shared / "data/gannet_video.csv")
    states = ms.HMM({"step": ms.Gamma(), "angle": ms.VonMises()}).fit(steps).decode().state
    assert steps.step.min() > 0
    assert (states[steps.step < 0.0005] == 1).mean() > 0.99
    seen = steps.video.isin(["flying", "sitting"])
    assert ((states == 2) == (steps.video == "flying"))[seen].mean() > 0.95


@pytest.mark.parametrize("reach", [1, 100])
def test_degrees_named_x_and_y_are_refused_until_settled(reach):
    rng = np.random.default_rng(0)
    track = on_globe(walk(reach * two_paces(400, rng), rng))
    renamed = track.rename(columns={"lon": "x", "lat": "y"})
    with pytest.raises(ms.DataError, match=r'look like degrees.*crs="planar"'):
        ms.make_steps(renamed)
    assert_frame_equal(ms.make_steps(renamed, crs="EPSG:4326"), ms.make_steps(track))
    assert ms.make_steps(renamed, crs="planar").step[0] == pytest.approx(np.hypot(*renamed[["x", "y"]].diff().iloc[1]))


def test_small_planar_tracks_are_not_taken_for_degrees():
    rng = np.random.default_rng(0)
    for places in (rng.normal(size=(300, 2)).cumsum(axis=0), rng.uniform(5, 60, (300, 2))):
        assert ms.make_steps(pd.DataFrame(places, columns=["x", "y"])).step.count() == 299


def test_argos_fixes_make_steps_only_where_those_dwarf_the_errors():
    rng = np.random.default_rng(0)
    track = on_globe(walk(np.full(600, 3000), rng)).assign(lc=rng.choice(list("21A"), 601))
    for interval in (None, "1h"):
        with pytest.raises(ms.DataError, match=r"ContinuousWalk.*interval="):
            ms.make_steps(track, interval)
    assert not steps_suit(track)
    assert ms.make_steps(track, "2d").step.count() == 12


@pytest.mark.parametrize("seed", range(3))
def test_a_small_part_is_refused_only_if_it_is_biased(seed):
    rng = np.random.default_rng(seed)
    is_fast = bouts(3000, rng)
    track = walk(rng.gamma(2, np.where(is_fast, 500, 10)), rng)[:-1]
    denning = track[rng.random(3000) < np.where(is_fast, 0.95, 0.3)]
    with pytest.raises(ms.DataError, match=r'ContinuousWalk \(--model continuous\).*interval="1h"'):
        ms.make_steps(denning)
    assert_frame_equal(ms.make_steps(denning, "1h"), ms.inspect(denning).steps)
    at_random = track[rng.random(3000) < 0.6]
    assert ms.make_steps(at_random).step.count() > 900
    assert steps_suit(at_random).coverage == pytest.approx(0.36, abs=0.03)


@pytest.mark.parametrize("n_rows", [300, 1200, 3000])
def test_a_short_part_of_the_denning_tracks_is_refused_too(shared, n_rows):
    with pytest.raises(ms.DataError, match="ContinuousWalk"):
        ms.make_steps(pd.read_csv(shared / "cases/denning.csv.gz").groupby("id").head(n_rows))


def test_time_when_the_tag_was_off_is_not_tracked_time():
    rng = np.random.default_rng(0)
    track = walk(two_paces(2400, rng), rng)
    assert steps_suit(track[track.time.dt.hour < 10]).coverage == pytest.approx(0.9, abs=0.02)
    assert steps_suit(track.drop(range(300, 2000))).coverage == 1


@pytest.mark.parametrize(("pace", "suits"), [(15, False), (400, True)])
def test_the_error_of_fixes_is_measured_from_the_track(pace, suits):
    rng = np.random.default_rng(pace)
    track = walk(rng.gamma(2, pace, 4000) * bouts(4000, rng), rng, 60)
    track[["x", "y"]] += rng.normal(0, 15, (4001, 2))
    verdict = steps_suit(track)
    assert verdict.suits == suits
    assert verdict.error * ms.make_steps(track).step.quantile(0.95) == pytest.approx(15, rel=0.15)


@pytest.mark.parametrize(
    ("name", "suits"),
    [
        ("cases/jitter.csv.gz", False),
        ("cases/denning.csv.gz", False),
        ("data/movebank_fishers.csv.gz", False),
        ("data/gannet_video.csv", True),
        ("data/elephant_seal_trips.csv", True),
        ("data/elk.csv", True),
    ],
)
def test_which_shared_tracks_suit_steps(shared, name, suits):
    assert steps_suit(shared / name).suits == suits
