"""One suite for every family, with SciPy as the independent answer."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import movestate as ms
from movestate.families import LOCATION, LOG
from movestate.families.base import moments
from movestate.families.links import wrap


class Logistic(ms.Family):
    """A family from outside the package, with only the required methods."""

    links = {"centre": LOCATION, "scale": LOG}

    def log_density(self, y, centre, scale):
        z = (y - centre) / scale
        return -z - 2 * np.logaddexp(0, -z) - np.log(scale)

    def cdf(self, y, centre, scale):
        return special.expit((y - centre) / scale)

    def sample(self, rng, centre, scale):
        return rng.logistic(centre, scale)

    def estimate(self, y, weights):
        mean, sd = moments(y, weights)
        return mean, sd / 1.8


class Case(NamedTuple):
    family: ms.Family
    states: tuple
    """The parameters of two states, in increasing mean."""
    reference: Any


def gamma(mean, sd):
    return stats.gamma((mean / sd) ** 2, scale=sd**2 / mean)


def categorical(*odds):
    return stats.rv_discrete(values=([0, 1, 2], np.array([1, *odds]) / (1 + sum(odds))))()


class Turned:
    """SciPy's wrapped Cauchy, moved from (0, 2π) to a mean of our choice."""

    def __init__(self, mean, concentration):
        self.centre, self.base = mean, stats.wrapcauchy(concentration)

    def logpdf(self, y):
        return self.base.logpdf((y - self.centre) % (2 * np.pi))

    def rvs(self, size, random_state):
        return self.base.rvs(size, random_state=random_state) + self.centre


CASES = [
    Case(ms.Gamma(), ((1, 1.2), (8, 3)), gamma),
    Case(ms.Exponential(), ((1,), (15,)), lambda mean: stats.expon(scale=mean)),
    Case(ms.Weibull(), ((0.9, 1), (2.5, 8)), lambda shape, scale: stats.weibull_min(shape, scale=scale)),
    Case(ms.LogNormal(), ((-1, 0.8), (1.5, 0.5)), lambda meanlog, sdlog: stats.lognorm(sdlog, scale=np.exp(meanlog))),
    Case(ms.Beta(), ((0.2, 4), (0.8, 10)), lambda mean, size: stats.beta(mean * size, (1 - mean) * size)),
    Case(ms.Normal(), ((-100, 20), (10, 40)), stats.norm),
    Case(ms.StudentT(), ((0, 1, 3), (6, 1.5, 5)), lambda mean, scale, df: stats.t(df, mean, scale)),
    Case(ms.VonMises(), ((0.3, 6), (3.0, 1.5)), lambda mean, concentration: stats.vonmises(concentration, mean)),
    Case(ms.WrappedCauchy(), ((0.3, 0.8), (2.9, 0.5)), Turned),
    Case(ms.Poisson(), ((0.7,), (6,)), stats.poisson),
    Case(ms.NegativeBinomial(), ((1, 2), (15, 5)), lambda mean, size: stats.nbinom(size, size / (size + mean))),
    Case(ms.Bernoulli(), ((0.1,), (0.85,)), stats.bernoulli),
    Case(ms.Categorical(), ((0.3, 0.1), (2, 9)), categorical),
    Case(Logistic(), ((0, 50), (400, 80)), stats.logistic),
]
every_family = pytest.mark.parametrize("case", CASES, ids=lambda case: type(case.family).__name__)
MATRIX = np.array([[0.95, 0.05], [0.08, 0.92]])


def draws(case, state, size, seed=0):
    y = case.reference(*case.states[state]).rvs(size, random_state=seed).astype(float)
    return wrap(y) if case.family.circular else y


def adapted(case, y):
    return case.family.having(case.family.learn(pd.DataFrame({"y": y})))


def log_density(case, parameters, y):
    reference = case.reference(*parameters)
    return reference.logpmf(y) if case.family.discrete else reference.logpdf(y)


def two_state_path(n_rows, seed):
    path = [0]
    for uniform in np.random.default_rng(seed).random(n_rows - 1):
        path.append(int(uniform < MATRIX[path[-1], 1]))
    return np.array(path)


def two_state_table(case, n_rows):
    path = two_state_path(n_rows, 1)
    return pd.DataFrame({"y": np.where(path, draws(case, 1, n_rows, 2), draws(case, 0, n_rows, 3))})


def assert_white_noise(residuals):
    residuals = residuals.dropna()
    assert stats.kstest(residuals, "norm").pvalue > 0.001
    assert max(abs(residuals.autocorr(lag)) for lag in (1, 2, 3)) < 3.5 / np.sqrt(len(residuals))


def test_every_family_is_in_the_suite():
    public = {name for name in ms.__all__ if isinstance(getattr(ms.families, name, None), type)} - {"Family"}
    assert public - {type(case.family).__name__ for case in CASES} == {"MultivariateNormal"}


@every_family
@pytest.mark.parametrize("state", [0, 1])
def test_density_score_cdf_and_mean(case, state):
    y, parameters = draws(case, state, 60), case.states[state]
    family = adapted(case, y)
    assert_allclose(family.log_density(y, *parameters), log_density(case, parameters, y), rtol=1e-10, atol=1e-10)
    for k, (link, score) in enumerate(zip(family.links.values(), family.score(y, *parameters), strict=True)):
        above, below = (
            (*parameters[:k], link.inverse(link.forward(parameters[k]) + step), *parameters[k + 1 :])
            for step in (1e-5, -1e-5)
        )
        assert_allclose(score, (log_density(case, above, y) - log_density(case, below, y)) / 2e-5, atol=1e-6)
    if family.circular:
        expected = [integrate.quad(lambda at: np.exp(log_density(case, parameters, at)), -np.pi, end)[0] for end in y]
    else:
        expected = case.reference(*parameters).cdf(y)
        assert family.mean(*parameters) == pytest.approx(case.reference(*parameters).mean())
    assert_allclose(family.cdf(y, *parameters), expected, atol=1e-9)


@every_family
def test_samples_follow_the_distribution(case):
    theirs = draws(case, 1, 5000)
    ours = adapted(case, theirs).sample(np.random.default_rng(1), *(np.full(5000, p) for p in case.states[1]))
    assert stats.ks_2samp(ours, theirs).pvalue > 0.001


@every_family
def test_fit_recovers_the_truth_and_survives_saving(case, tmp_path):
    table = two_state_table(case, 3000)
    table.loc[::17, "y"] = np.nan
    fit = ms.HMM({"y": case.family}, 2).fit(table)
    family = fit.solution.structure.learnt.families["y"]
    found = fit.parameters().set_index(["parameter", "state"])
    assert fit.converged
    for state, parameters in enumerate(case.states, 1):
        for name, (_, truth) in family.report(*parameters).items():
            assert abs(found.loc[name, state].estimate - truth) < 4 * found.loc[name, state].se
    assert_white_noise(fit.residuals()["y"])
    assert_white_noise(fit.residuals(fit.simulate(5000, seed=1))["y"])
    fit.save(tmp_path / "model.json")
    pd.testing.assert_frame_equal(ms.load(tmp_path / "model.json").decode(table, level=0.9), fit.decode(level=0.9))


@every_family
def test_gradient_with_a_formula_on_every_parameter(case):
    table = two_state_table(case, 400).assign(x=np.random.default_rng(0).normal(size=400))
    settings = dict.fromkeys(adapted(case, table["y"]).links, "~ x")
    fit = ms.HMM({"y": type(case.family)(**settings)}, 2).fit(table, starts=1)
    theta = fit.solution.theta + np.random.default_rng(1).normal(0, 0.05, len(fit.solution.theta))
    steps = 1e-5 * np.eye(len(theta))
    differences = (fit.solution.fitted(theta + steps).value - fit.solution.fitted(theta - steps).value) / 2e-5
    assert_allclose(fit.solution.fitted(theta[None]).gradient[0], differences, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("concentration", [1e-8, 0.01, 15, 17, 800, 1e6])
def test_von_mises_at_extreme_concentrations(concentration):
    y = np.array([-np.pi, -1, 0.499, 0.5, 0.52, np.pi])
    family, reference = ms.VonMises(), stats.vonmises(concentration, 0.5)
    assert_allclose(family.log_density(y, 0.5, concentration), reference.logpdf(y), rtol=1e-9, atol=1e-9)
    assert np.isfinite(family.score(y, 0.5, concentration)).all()
    assert_allclose(family.cdf(y, 0.5, concentration), reference.cdf(y) - reference.cdf(-np.pi), atol=1e-7)


@pytest.mark.parametrize("case", CASES[:5], ids=lambda case: type(case.family).__name__)
def test_exact_zeros_get_a_point_mass(case):
    y = draws(case, 0, 1000)
    y[np.random.default_rng(0).permutation(1000)[:200]] = 0
    fit = ms.HMM({"y": case.family}, 1).fit(pd.DataFrame({"y": y}))
    *parameters, mass = (value[0] for value in fit.values()["y"].values())
    expected = 200 * np.log(0.2) + 800 * np.log(0.8) + log_density(case, parameters, y[y > 0]).sum()
    assert mass == pytest.approx(0.2, abs=1e-5)
    assert fit.log_likelihood == pytest.approx(expected)
    assert (fit.simulate(20_000, seed=1)["y"] == 0).mean() == pytest.approx(0.2, abs=0.01)
    assert_white_noise(fit.residuals()["y"])


def test_beta_with_zeros_and_ones():
    rng = np.random.default_rng(0)
    y = rng.permutation(np.r_[np.zeros(200), np.ones(400), rng.beta(2, 3, 1400)])
    fit = ms.HMM({"y": ms.Beta()}, 1).fit(pd.DataFrame({"y": y}))
    assert fit.values()["y"]["one_mass"][0] == pytest.approx(400 / 1800, abs=1e-5)
    simulated = fit.simulate(20_000, seed=1)["y"]
    assert [(simulated == 0).mean(), (simulated == 1).mean()] == pytest.approx([0.1, 0.2], abs=0.01)
    assert_white_noise(fit.residuals()["y"])


def test_categorical_labels_stay_labels():
    labels = np.array(["feed", "rest", "walk"])[two_state_table(CASES[12], 600)["y"].astype(int)]
    fit = ms.HMM({"y": ms.Categorical()}, 1).fit(pd.DataFrame({"y": labels}))
    assert fit.values()["y"]["p_walk"][0] == pytest.approx(np.mean(labels == "walk"), abs=1e-5)
    assert set(fit.simulate(500, seed=0)["y"]) == set(labels)
    with pytest.raises(ms.DataError, match="'swim' at row 1"):
        fit.decode(pd.DataFrame({"y": ["feed", "swim"]}))


def test_multivariate_normal_with_partly_missing_rows(tmp_path):
    rng, path = np.random.default_rng(0), two_state_path(1500, 0)
    covariances = [[[1, 0.8, 0.2], [0.8, 1, 0.1], [0.2, 0.1, 4]], [[2, -1, 0], [-1, 1, 0.3], [0, 0.3, 1]]]
    low, high = (rng.multivariate_normal(m, c, 1500) for m, c in zip([[0, 0, 0], [2, 1, 3]], covariances, strict=True))
    table = pd.DataFrame(np.where(path[:, None], high, low), columns=list("abc")).mask(rng.random((1500, 3)) < 0.1)
    fit = ms.HMM({("a", "b", "c"): ms.MultivariateNormal(mean_a="~ x")}, 2).fit(table.assign(x=rng.normal(size=1500)))
    assert_allclose(fit.values()["a+b+c"]["correlation_a_b"], [0.8, -np.sqrt(0.5)], atol=0.06)
    fit.save(tmp_path / "model.json")
    assert_white_noise(fit.residuals(ms.load(tmp_path / "model.json").simulate(fit.data, seed=1))["b"])

    family, y = fit.solution.structure.learnt.families["a+b+c"], table.dropna(how="all").to_numpy()[:40]
    parameters = np.array([0, 0.5, 0, 1, 1, 2, 0.8, 0.1, 0.05])
    mean, covariance = parameters[:3], np.array(covariances[0])
    expected = [
        stats.multivariate_normal(mean[seen], covariance[np.ix_(seen, seen)]).logpdf(row[seen])
        for row, seen in zip(y, ~np.isnan(y), strict=True)
    ]
    assert_allclose(family.log_density(y.T, *parameters), expected)
    assert_allclose(family.score(y.T, *parameters), ms.Family.score(family, y.T, *parameters), atol=1e-5)


@every_family
def test_pooling_keeps_a_lone_state_and_the_moments_of_a_mixture(case):
    family, parameters = adapted(case, draws(case, 1, 200)), np.transpose(case.states).astype(float)[..., None]
    assert_allclose(np.ravel(family.pooled(np.array([[0.0], [1.0]]), *parameters)), case.states[1], rtol=1e-9)
    if isinstance(family, Logistic | ms.StudentT):
        return
    pooled = family.pooled(np.array([[0.25], [0.75]]), *parameters)
    ours = family.sample(np.random.default_rng(0), *(np.repeat(p, 80_000) for p in pooled))
    theirs = np.r_[draws(case, 0, 20_000), draws(case, 1, 60_000, 1)]
    views = (
        [np.cos, np.sin] if family.circular else [np.log if type(family) in (ms.Weibull, ms.LogNormal) else np.array]
    )
    for view in views:
        assert view(ours).mean() == pytest.approx(view(theirs).mean(), abs=0.02 * view(theirs).std())
        if len(pooled) == 2 and not family.circular and not isinstance(family, ms.Categorical):
            assert view(ours).std() == pytest.approx(view(theirs).std(), rel=0.02)
