"""What the rule makes of series whose behaviours are known."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hmm_data import MOVEMENT, STICKY, markov_path, track
from scipy import signal, stats

import movestate as ms
from movestate.hmm.selection.effect_levels import LEVELS, SHARES, Cycle, level_matrix, smooth_with_levels
from movestate.hmm.selection.latent_effect import LatentEffectLikelihood

NORMAL = ms.HMM({"value": ms.Normal()})
ROWS = 1500


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def compare(values, largest=3, **columns):
    choice = ms.compare_states(NORMAL, pd.DataFrame({"value": values} | columns), range(1, largest + 1))
    return choice, choice.extra_states.set_index("n_states").loc[largest]


def kinds(choice):
    return {finding.kind for finding in choice.findings()}


def test_overlap_and_dwell_are_those_of_the_fitted_states(rng):
    choice, second = compare(2 * markov_path(STICKY, 5000, rng) + rng.normal(size=5000), 2)
    assert second["overlap"] == pytest.approx(2 * stats.norm.cdf(-1), abs=0.02)
    assert second["dwell"] == pytest.approx(choice.best.values()["dwell_time"][second["state"] - 1])
    assert (second["state"], second["role"]) == (2, "behaviour")


def test_a_rare_state_is_a_behaviour(rng):
    path = markov_path(np.array([[0.9, 0.09, 0.01], [0.09, 0.89, 0.02], [0.1, 0.1, 0.8]]), ROWS, rng)
    choice, third = compare(3 * path + rng.normal(size=ROWS))
    assert (choice.recommended, third["state"], third["role"]) == (3, 3, "behaviour")
    assert third["occupancy"] == pytest.approx(np.mean(path == 2), abs=0.01)


def test_two_states_of_a_binary_series_are_not_taken_for_one_that_varies(rng):
    present = rng.random(500) < 0.05 + 0.85 * markov_path(STICKY, 500, rng)
    choice = ms.compare_states(ms.HMM({"present": ms.Bernoulli()}), pd.DataFrame({"present": present * 1}), [1, 2])
    assert choice.recommended == 2


@pytest.mark.parametrize("cause", ["outliers", "shape", "timing", "animals", "degree"])
def test_a_state_that_bic_wants_is_traced_to_its_cause(cause, rng):
    path, noise, animal = markov_path(STICKY, ROWS, rng), rng.normal(size=ROWS), np.arange(ROWS) // (ROWS // 6)
    regular = np.repeat(np.arange(ROWS) % 2, rng.integers(4, 7, ROWS))[:ROWS]
    values = {
        "outliers": 4 * path + noise + (rng.random(ROWS) < 0.01) * rng.uniform(8, 14, ROWS),
        "shape": 6 * path + noise * np.where((rng.random(ROWS) < 0.3) & (path == 0), 0.2, 1),
        "timing": 5 * np.where(np.arange(ROWS) % 100 < 50, regular, 0) + noise,
        "animals": path * (5 + 3 * (animal % 2)) + noise,
        "degree": path * (6 + 1.3 * np.sin(np.arange(ROWS) / 40)) + noise,
    }
    choice, third = compare(values[cause], id=animal)
    assert choice.table["bic"].idxmin() == 2
    assert (choice.recommended, third["cause"]) == (2, cause)
    assert {"criteria_disagree", "grouped"} <= kinds(choice)
    assert ("finer_split" in kinds(choice)) == (cause == "degree")
    assert (choice.best.n_states, choice.best.log_likelihood) == (2, choice.fits[3].log_likelihood)


def test_outliers_that_take_a_state_of_the_plain_fit_do_not_take_a_behaviour(rng):
    path = markov_path(STICKY, ROWS, rng)
    values = 3 * path + rng.normal(size=ROWS)
    values[::33] = rng.normal(0, 300, len(values[::33]))
    choice = ms.compare_states(ms.HMM(NORMAL.streams, keep_wild=True), {"value": values}, [1, 2, 3])
    assert choice.extra_states["role"].tolist() == ["outliers", "behaviour"]
    assert ms.validate(choice.fits[2], path).agreement < 0.7
    assert np.mean(choice.best.decode()["state"] == path + 1) > 0.93


@pytest.mark.parametrize(
    ("staying", "distance", "expected"),
    [(0.5, 2.5, 2), (0.7, 2.5, 3), (0.2, 2.5, 3), (0.5, 6, 3)],
    ids=["a mixture", "brief bouts", "taking turns", "far apart"],
)
def test_quick_alternation_is_told_from_a_mixture_by_memory_or_by_distance(staying, distance, expected, rng):
    stay, swap = 0.96 * staying, 0.96 * (1 - staying)
    path = markov_path(np.array([[0.92, 0.04, 0.04], [0.04, stay, swap], [0.04, swap, stay]]), ROWS, rng)
    choice, _ = compare(np.array([-5, 0, distance])[path] + rng.normal(size=ROWS))
    assert choice.recommended == expected
    assert np.mean(choice.best.decode()["state"] == np.minimum(path + 1, expected)) > 0.9


def test_two_clear_states_need_no_memory(rng):
    assert compare(3 * rng.integers(2, size=600) + rng.normal(size=600), 2)[0].recommended == 2


@pytest.mark.parametrize(("memory", "noise", "expected"), [(0.98, 1.5, 1), (0.98, 0.1, 2), (0.75, 1.2, 2)])
def test_a_continuum_is_called_one_and_is_cut_at_most_once(memory, noise, expected, rng):
    wandering = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=ROWS))
    choice, _ = compare(wandering + noise * rng.normal(size=ROWS), 4)
    assert choice.recommended == expected
    assert choice.settled
    assert "continuum" in kinds(choice)
    assert choice.best is choice.fits[expected]


def test_three_behaviours_count_although_each_drifts(rng):
    path = markov_path(np.full((3, 3), 0.04) + 0.88 * np.eye(3), ROWS, rng)
    choice, third = compare(4.5 * path + 1.6 * np.sin(np.arange(ROWS) / 60) + rng.normal(size=ROWS))
    assert choice.recommended == 3
    assert "blurred" in third["sentence"]


def test_a_doubtful_fit_is_passed_over_for_a_sound_one(rng, monkeypatch):
    values = 6 * (path := markov_path(STICKY, ROWS, rng)) + rng.standard_t(2 + 20 * path)
    assert compare(values)[0].best.inner.n_states == 3
    monkeypatch.setattr(ms.Fit, "doubts", lambda fit: ["Doubtful."] * (fit.inner.n_states == 3))
    assert compare(values)[0].best.inner.n_states == 2


@pytest.mark.filterwarnings("ignore::movestate.MovestateWarning")
def test_the_gannet_s_behaviours_agree_with_its_video(shared):
    steps = ms.inspect(shared / "data" / "gannet_video.csv").steps.replace({"video": {"diving": None}})
    choice = ms.compare_states(ms.HMM(MOVEMENT), steps)
    assert (choice.recommended, choice.settled) == (3, True)
    assert ms.validate(choice, "video").agreement > 0.95


def test_units_do_not_change_the_verdict():
    model, data = ms.HMM({"step": ms.Gamma()}), track()
    metres, kilometres = (ms.compare_states(model, data / unit, [1, 2]).extra_states for unit in (1, 1000))
    pd.testing.assert_frame_equal(metres, kilometres, atol=0.5, rtol=0)


@pytest.mark.filterwarnings("ignore::movestate.MovestateWarning")
def test_the_rule_beats_bic_on_the_study_s_kinds(study):
    kinds = [name for name, kind in study.MAIN_KINDS.items() if kind.n_states > 1]
    results = pd.DataFrame(study.verdicts(name, replicate, seed=7) for replicate, name in enumerate(kinds))
    assert results["Recommended"].mean() >= 0.9 > results["BIC"].mean()


def test_the_level_has_its_stated_shares_and_persistence():
    moves = level_matrix(0.8)
    np.testing.assert_allclose(SHARES @ moves, SHARES)
    np.testing.assert_allclose(moves @ LEVELS, 0.8 * LEVELS, atol=1e-12)


def test_the_recursion_over_levels_sums_every_path(rng):
    density, matrices, moves = rng.random((5, 2, 3)), rng.dirichlet([1, 1], (3, 2)), level_matrix(0.6)
    initial, smoothed = np.array([[0.3, 0.7]]), np.zeros(density.shape)
    for path in itertools.product(itertools.product(range(5), range(2)), repeat=3):
        (k, j), t = np.transpose(path), np.arange(3)
        steps = moves[k[:-1], k[1:]] * matrices[t[1:], j[:-1], j[1:]]
        smoothed[k, j, t] += SHARES[k[0]] * initial[0, j[0]] * steps.prod() * density[k, j, t].prod()
    found = smooth_with_levels(density, matrices, np.arange(3, dtype=np.int32), initial, np.array([0, 3]), moves)
    assert found[0] == pytest.approx(np.log(smoothed[..., 0].sum()))
    np.testing.assert_allclose(found[1], smoothed / smoothed[..., 0].sum())


def test_a_cycle_has_one_period_and_a_phase_for_each_segment(rng):
    bounds = np.array([0, 300, 750, 900])
    angle = np.concatenate([2 * np.pi * np.arange(n) / 24 + rng.uniform(0, 7) for n in np.diff(bounds)])
    cycle = Cycle.strongest(np.cos(angle) + rng.normal(size=900), bounds)
    assert cycle.period == pytest.approx(24, abs=0.2)
    assert np.corrcoef(cycle.levels, np.cos(angle))[0, 1] > 0.95


def test_a_daily_swing_of_the_mean_is_no_behaviour_and_is_named(rng):
    swing = 1.3 * np.sin(2 * np.pi * np.arange(ROWS) / 24)
    choice, extra = compare(6 * markov_path(STICKY, ROWS, rng) + swing + rng.normal(size=ROWS))
    assert choice.recommended == 2
    assert extra["bic_gain"] > 0
    assert "rises and falls every 24 rows" in extra["sentence"]


@pytest.mark.parametrize(("initial", "cycles"), [("stationary", False), ("free", False), ("stationary", True)])
def test_the_latent_effect_s_gradient_matches_finite_differences(initial, cycles, rng):
    data = track(150).assign(heat=rng.normal(size=150), id=np.arange(150) // 50)
    data.loc[::17, "step"], data.loc[::13, "angle"] = 0, np.nan
    streams = {"step": ms.Gamma(mean="~ heat"), "angle": ms.WrappedCauchy()}
    fit = ms.HMM(streams, transitions="~ heat", initial=initial).fit(data, starts=1)
    objective = LatentEffectLikelihood(fit, fit.solution.scored()[1].series)
    point = objective.start() + rng.normal(0, 0.1, len(objective.precision))
    objective.cycle = Cycle(10, rng.choice(LEVELS, 150)) if cycles else None
    steps = 1e-5 * np.eye(len(point))
    numeric = [(objective(point + step).value[0] - objective(point - step).value[0]) / 2e-5 for step in steps]
    np.testing.assert_allclose(objective(point).gradient[0], numeric, rtol=1e-4, atol=1e-4)
