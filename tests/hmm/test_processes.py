"""Semi-Markov and continuous-time chains, and rules by state, against sums over every path and simulated truth."""

from itertools import groupby, product

import numpy as np
import pandas as pd
import pytest
from hmm_data import COUNTS, counts, markov_path, pick, two_state_matrices
from numpy.testing import assert_allclose
from scipy import linalg, special, stats

import movestate as ms
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.core.structure import Structure
from movestate.hmm.data.table import Table
from movestate.hmm.results.quantities import natural_values, parameter_entries

NORMAL = {"y": ms.Normal()}


def at_random(model, table, seed, n_ages=12):
    """A likelihood, a theta, and what that means."""
    structure, series = Structure.learn(model, Table(table, as_given=True))
    structure = Structure(model, structure.learnt._replace(scales=structure.learnt.scales._replace(n_ages=n_ages)))
    theta = np.random.default_rng(seed).normal(0, 0.6, structure.size)
    with np.errstate(all="ignore"):
        return (
            Likelihood(structure, series),
            theta,
            natural_values(parameter_entries(structure)(theta[None]), structure),
        )


def noise(n_rows, seed):
    rng = np.random.default_rng(seed)
    columns = {"y": rng.normal(size=n_rows), "x": rng.normal(size=n_rows), "z": rng.integers(0, 3, n_rows)}
    return pd.DataFrame(columns | {"time": rng.exponential(2, n_rows).cumsum(), "id": np.arange(n_rows) // 130})


def over_all_paths(values, y, chance_of):
    paths = np.array(list(product(range(len(values["y"]["mean"])), repeat=len(y))))
    density = stats.norm.pdf(y, values["y"]["mean"][paths], values["y"]["sd"][paths]).prod(axis=1)
    return paths, density * [chance_of(path) for path in paths]


def assert_matches(likelihood, theta, paths, joint):
    terms = likelihood.terms(theta)
    smoothed = np.array([joint @ (paths == state) for state in range(paths.max() + 1)]) / joint.sum()
    assert likelihood(theta[None]).value[0] == pytest.approx(np.log(joint.sum()), abs=1e-8)
    assert_allclose(terms.smoothed(), smoothed, atol=1e-8)
    assert_allclose(special.expit(terms.log_odds(False)), smoothed.T, atol=1e-8)
    rng = np.random.default_rng(0)
    drawn = np.array([terms.drawn_path(rng.random(paths.shape[1])) for _ in range(1500)])
    assert_allclose((drawn == 0).mean(axis=0), smoothed[0], atol=0.05)
    assert_allclose((np.diff(drawn) == 0).mean(axis=0), joint @ (np.diff(paths) == 0) / joint.sum(), atol=0.05)
    return terms


@pytest.mark.parametrize(("dwell", "n_states"), [(ms.Poisson(), 2), (ms.NegativeBinomial(), 3)])
@pytest.mark.parametrize("seed", range(2))
def test_semi_markov_matches_enumeration(dwell, n_states, seed):
    table = noise(6, seed)
    likelihood, theta, values = at_random(ms.HMM(NORMAL, n_states, dwell=dwell), table, seed, n_ages=150)
    mean, size = values["dwell_time"] - 1, values["dwell"].get("size")
    laws = [
        stats.poisson(m) if size is None else stats.nbinom(size[i], size[i] / (size[i] + m)) for i, m in enumerate(mean)
    ]
    later = np.arange(400)
    pmf, reaches = (np.array([f(law) for law in laws]) for f in (lambda d: d.pmf(later), lambda d: d.sf(later - 1)))

    def chance_of(path):
        (first, rows), *others = [(state, len(list(run))) for state, run in groupby(path)]
        # The first stay began at any earlier moment, and the last may go on.
        chance = values["stationary"][first] / (1 + mean[first])
        chance *= reaches[first, rows - 1] if others else reaches[first, rows - 1 :].sum()
        for k, (state, rows) in enumerate(others, start=1):
            chance *= values["transition_matrix"][first, state] * (pmf if k < len(others) else reaches)[state, rows - 1]
            first = state
        return chance

    assert_matches(likelihood, theta, *over_all_paths(values, table["y"].to_numpy(), chance_of))


@pytest.mark.parametrize("n_ages", [2, 3, 9])
def test_semi_markov_best_path_is_that_of_the_chain_of_ages(n_ages):
    table = noise(120, n_ages).assign(y=lambda t: np.repeat([-1, 1, 0, 1], 30) + t["y"] / 3)
    likelihood, theta, values = at_random(ms.HMM(NORMAL, 3, dwell=ms.Poisson()), table, 3, n_ages)
    ages, matrix, start = np.arange(n_ages), np.zeros((3, n_ages, 3, n_ages)), []
    for i, rate in enumerate(values["dwell"]["rate"]):
        hazard = stats.poisson.pmf(ages, rate) / stats.poisson.sf(ages - 1, rate)
        matrix[i, :, :, 0] = np.outer(hazard, values["transition_matrix"][i])
        matrix[i, ages, i, np.minimum(ages + 1, n_ages - 1)] = 1 - hazard
        shares = stats.poisson.sf(ages - 1, rate) / np.where(ages == n_ages - 1, hazard, 1)
        start += list(values["stationary"][i] * shares / shares.sum())
    terms = likelihood.terms(theta)
    density, matrix = np.repeat(np.exp(terms.log_density), n_ages, axis=0).T, matrix.reshape(3 * n_ages, -1)
    total, best, paths = start * density[0], start * density[0], [[cell] for cell in range(3 * n_ages)]
    for row in density[1:]:
        origins = (best[:, None] * matrix).argmax(axis=0)
        total, best = total @ matrix * row, (best[:, None] * matrix).max(axis=0) * row
        paths = [[*paths[origin], cell] for cell, origin in enumerate(origins)]
    assert likelihood(theta[None]).value[0] == pytest.approx(np.log(total.sum()))
    assert terms.most_probable_path().tolist() == [cell // n_ages for cell in paths[best.argmax()]]


@pytest.mark.parametrize("seed", range(3))
def test_continuous_time_matches_enumeration(seed):
    table = noise(6, seed).assign(time=[0, 0.001, 1, 1.5, 90, 93])
    likelihood, theta, values = at_random(ms.HMM(NORMAL, 3, time="continuous"), table, seed)
    matrices = linalg.expm(values["transition_rates"] * np.diff(table["time"])[:, None, None])
    start = linalg.null_space(values["transition_rates"].T)[:, 0]

    def chance_of(path):
        return start[path[0]] / start.sum() * matrices[np.arange(5), path[:-1], path[1:]].prod()

    paths, joint = over_all_paths(values, table["y"].to_numpy(), chance_of)
    assert (
        assert_matches(likelihood, theta, paths, joint).most_probable_path().tolist() == paths[joint.argmax()].tolist()
    )


@pytest.mark.parametrize(
    "model",
    [
        ms.HMM(NORMAL, 2, dwell=ms.Poisson()),
        ms.HMM(NORMAL, 2, dwell=ms.Poisson(rate="~ x"), initial="free"),
        ms.HMM(NORMAL, 3, dwell=ms.NegativeBinomial(mean="~ C(z)", size="shared"), transitions="~ x"),
        ms.HMM(NORMAL, 3, dwell=ms.NegativeBinomial(), forbidden=[(1, 2)]),
        ms.HMM(NORMAL, 2, time="continuous"),
        ms.HMM(NORMAL, 3, time="continuous", transitions="~ x", initial="free"),
        ms.HMM(NORMAL, 3, time="continuous", transitions={(1, 2): "~ z"}, forbidden=[(1, 3)]),
        ms.HMM({"y": ms.Normal(mean=["~ x", 0.5, "~ C(z)"], sd=["shared", None, "shared"])}, 3),
        ms.HMM({"y": ms.StudentT(mean="shared ~ x")}, 2, transitions={(2, 1): "~ x + z"}),
    ],
    ids=repr,
)
def test_gradient_matches_finite_differences(model):
    likelihood, theta, _ = at_random(model, noise(300, 1), 2, n_ages=4)
    steps = 1e-5 * np.eye(len(theta))
    differences = (likelihood(theta + steps).value - likelihood(theta - steps).value) / 2e-5
    assert_allclose(likelihood(theta[None], True).gradient[0], differences, rtol=1e-6, atol=1e-5)


def test_a_forbidden_move_is_never_used_however_much_the_data_want_it():
    y = np.r_[np.zeros(20), np.full(20, 6.0), np.zeros(30)]
    model = ms.HMM({"y": ms.Normal(mean=[0, 6], sd=1)}, forbidden=[(2, 1)], initial=[1, 0], keep_wild=True)
    likelihood, theta, values = at_random(model, pd.DataFrame({"y": y}), 0)
    (stay, leave), first, second = np.log(values["transition_matrix"][0]), stats.norm.logpdf(y), stats.norm.logpdf(y, 6)
    each = [first[:k].sum() + second[k:].sum() + (k - 1) * stay + leave * (k < 70) for k in range(1, 71)]
    assert likelihood(theta[None]).value[0] == pytest.approx(special.logsumexp(each))


def inside(table, parameter, truths):
    rows = pick(table, parameter)
    return ((rows["lower"] <= truths) & (truths <= rows["upper"])).all() and (rows["se"] < np.abs(truths) / 3).all()


def test_stays_are_recovered_saved_and_simulated(tmp_path):
    rng = np.random.default_rng(4)
    states = np.arange(300) % 2
    path = np.repeat(states, 1 + rng.negative_binomial(8, 8 / (8 + np.array([5, 14])[states])))
    table = pd.DataFrame({"y": rng.normal(2.5 * path)})
    fit = ms.HMM(NORMAL, dwell=ms.NegativeBinomial()).fit(table)
    assert inside(fit.parameters(0.99), "dwell_time", np.array([6, 15]))
    assert fit.aic < ms.HMM(NORMAL).fit(table).aic - 50
    assert (fit.decode(level=0.9)["state"] == path + 1).mean() > 0.95
    assert_allclose(*(fit.stays().groupby("state")[name].cumsum() for name in ("fitted", "decoded")), atol=0.12)
    fit.save(tmp_path / "model.json")
    loaded = ms.load(tmp_path / "model.json")
    pd.testing.assert_frame_equal(loaded.decode(table, level=0.9), fit.decode(level=0.9))
    runs = [len(list(run)) for state, run in groupby(loaded.simulate(40_000, seed=1)["state"]) if state == 2]
    mean, size = (fit.values()["dwell"][name][1] for name in ("mean", "size"))
    assert (np.mean(runs), np.var(runs)) == pytest.approx((1 + mean, mean + mean**2 / size), rel=0.1)


def test_occupancy_follows_a_daily_cycle_of_stays():
    hours = pd.DataFrame({"hour": np.arange(30_000) % 24})
    rng, path = np.random.default_rng(0), []
    while len(path) < 3000:
        state = 1 - path[-1] if path else 0
        path += [state] * (1 + rng.poisson(np.exp(1.2 + (1 - 2 * state) * np.cos(len(path) * np.pi / 12))))
    table = hours[:3000].assign(y=rng.normal(3 * np.array(path[:3000])))
    fit = ms.HMM(NORMAL, dwell=ms.Poisson(rate="~ cycle(hour, period=24)")).fit(table, starts=2)
    occupancy = pick(fit.predict({"hour": range(0, 24, 4)}), "occupancy").query("state == 1")["estimate"]
    simulated = (fit.simulate(hours, seed=0)["state"] == 1).groupby(hours["hour"]).mean()
    assert_allclose(occupancy, simulated[::4], atol=0.04)


def test_rates_are_in_real_time_and_shares_are_of_time(tmp_path):
    rng = np.random.default_rng(1)
    hours = rng.gamma(0.7, 0.5, 4000)
    path = markov_path(linalg.expm(np.array([[-0.5, 0.5], [0.2, -0.2]]) * hours[:, None, None]), 4000, rng)
    times = pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(hours.cumsum(), "h")
    table = pd.DataFrame({"time": times, "count": rng.poisson(np.array([1, 8])[path])})
    fit = ms.HMM(COUNTS, time="continuous").fit(table)
    assert inside(fit.parameters(0.99), "dwell_time", np.array([2, 5]))
    budget = fit.time_budget(draws=40)
    assert budget["share"][0] == pytest.approx(np.average(path == 0, weights=hours + np.roll(hours, -1)), abs=0.01)
    in_days = ms.HMM(COUNTS, time="continuous").fit(table.assign(time=hours.cumsum() / 24))
    assert_allclose(in_days.values()["transition_rates"], 24 * fit.values()["transition_rates"], rtol=1e-3)
    fit.save(tmp_path / "model.json")
    assert ms.load(tmp_path / "model.json").score(table) == pytest.approx(fit.log_likelihood)
    with pytest.raises(ms.DataError, match="dates"):
        fit.decode(in_days.data)
    again = ms.HMM(COUNTS, time="continuous").fit(fit.simulate(seed=2))
    assert_allclose(again.values()["dwell_time"], fit.values()["dwell_time"], rtol=0.3)


def test_a_formula_for_one_state_or_move_and_a_shared_parameter(tmp_path):
    rng = np.random.default_rng(2)
    x = rng.normal(size=3000)
    path = markov_path(two_state_matrices(-2 + x, -2), 3000, rng)
    table = pd.DataFrame({"x": x, "y": rng.normal(path * (6 + 0.8 * x), 1.3)})
    fit = ms.HMM({"y": ms.Normal(mean=["~ 1", "~ x"], sd="shared")}, transitions={(1, 2): "~ x"}).fit(table)
    estimates = fit.parameters(0.99)
    assert fit.n_parameters == 7
    assert estimates.query("term == 'x'")["parameter"].tolist() == ["mean: x", "1 -> 2: x"]
    assert inside(estimates, "mean: x", 0.8)
    assert inside(estimates, "1 -> 2: x", 1.0)
    assert inside(estimates, "sd", 1.3)
    assert pick(estimates, "sd")["estimate"].nunique() == 1
    fit.save(tmp_path / "model.json")
    pd.testing.assert_frame_equal(ms.load(tmp_path / "model.json").parameters(0.99), estimates)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"streams": {"count": ms.Poisson(rate=["~ 1"] * 3)}}, "one for each of the 2 states"),
        ({"transitions": {(1, 2): "~ truth"}, "forbidden": [(1, 2)]}, "forbidden, so it cannot have"),
        ({"transitions": {(1, 3): "~ truth"}}, "pair of different states"),
        ({"dwell": ms.Gamma()}, "Poisson"),
        ({"dwell": ms.Poisson(), "transitions": "~ truth"}, "covariates on the stays"),
        ({"time": "continuous"}, "`time` column"),
        ({"state_names": ["rest"]}, "2 different names"),
    ],
)
def test_what_cannot_be_meant_is_refused(options, message):
    with pytest.raises(ms.MovestateError, match=message):
        ms.HMM(**{"streams": COUNTS} | options).fit(counts())


def test_the_formula_of_a_first_move_is_kept_with_stays():
    likelihood, _, values = at_random(
        ms.HMM(NORMAL, 3, dwell=ms.Poisson(), transitions={(1, 2): "~ x"}), noise(50, 0), 0
    )
    assert ("transition", "1 -> 2: x", 1) in values["coefficients"]
    assert likelihood.structure.size == 6 + 3 + 3 + 1


def test_stays_past_the_limit_are_refused():
    table = pd.DataFrame({"count": np.random.default_rng(0).poisson(np.repeat([1, 9, 1], [50, 2100, 50]))})
    with pytest.raises(ms.ModelError, match="limit is 2,000"):
        ms.HMM(COUNTS, dwell=ms.Poisson()).fit(table, starts=2)


@pytest.mark.parametrize("time", ["continuous", "rows"])
def test_a_long_gap_is_no_part_of_any_budget(time):
    table, hours = counts(800, (1, 15)), np.random.default_rng(1).uniform(0.2, 1.8, 800)
    hours[400] = 2000
    fit = ms.HMM(COUNTS, time=time).fit(table.assign(time=pd.to_datetime(hours.cumsum(), unit="h", utc=True)), starts=2)
    budget = fit.time_budget(draws=20)
    assert budget["share"][0] == pytest.approx((table["truth"] == 1).mean(), abs=0.03)
    assert budget["coverage"][0] == pytest.approx(800 / 2800, abs=0.02)
    assert fit.bouts(draws=20)["duration"].max() < 100
    assert fit.model.fit(fit.simulate(500, seed=0), init=fit).converged


def test_moves_that_follow_a_streams_past_have_no_dwell_time():
    table = ms.HMM(COUNTS, transitions="~ lag(count)").fit(counts(), starts=2).parameters()
    assert set(table.loc[table["estimate"].isna(), "parameter"]) == {"stationary", "dwell_time"}
