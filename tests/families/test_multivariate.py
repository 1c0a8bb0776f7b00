"""The joint normal: its short cuts against the long way, many columns, and columns that repeat each other."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from odd_data import states
from scipy import stats

import movestate as ms


def columns(n_columns, rows, seed=0):
    rng = np.random.default_rng(seed)
    state = states(rng, rows)
    mixing = np.eye(n_columns) + rng.normal(0, 0.5 / np.sqrt(n_columns), (2, n_columns, n_columns))
    means = rng.normal(0, 0.6, (2, n_columns))
    y = means[state] + np.einsum("tij,tj->ti", mixing[state], rng.normal(size=(rows, n_columns)))
    return pd.DataFrame(y).add_prefix("c"), state


def joint(table, n_states=2):
    return ms.HMM({tuple(table): ms.MultivariateNormal()}, n_states)


@pytest.mark.parametrize("missing", [0, 0.3])
def test_density_summed_scores_and_information(missing):
    rng, (table, _) = np.random.default_rng(1), columns(4, 40_000)
    family = ms.MultivariateNormal().having(ms.MultivariateNormal().learn(table))
    mean, sd, correlation = table.mean(), table.std(), table.corr().to_numpy()
    parameters = np.r_[mean, sd, correlation[np.triu_indices(4, 1)]].reshape(-1, 1, 1, 1)
    y = rng.multivariate_normal(mean, table.cov(), len(table)).T
    y[1:][rng.random(y[1:].shape) < missing] = np.nan
    expected = [
        stats.multivariate_normal(mean[seen], table.cov().loc[seen, seen]).logpdf(row[seen])
        for row, seen in zip(y.T[:30], ~np.isnan(y.T), strict=False)
    ]
    assert_allclose(family.log_density(y[:, :30], *parameters)[0, 0], expected)
    weights, scores = rng.random((1, 1, len(table))), np.array(family.score(y, *parameters))[:, 0, 0]
    totals, information = family.summed_derivatives(y, weights, True, *parameters)
    assert_allclose(totals[0, 0], scores @ weights[0, 0], atol=1e-7)
    if not missing:
        assert_allclose(information[0, 0] / weights.sum(), np.cov(scores), atol=0.12, rtol=0.05)


@pytest.mark.parametrize(("n_columns", "missing"), [(6, 0), (24, 0), (24, 0.05)])
def test_many_columns_reach_the_optimum_that_the_true_states_lead_to(n_columns, missing):
    table, state = columns(n_columns, 1500)
    means = table.groupby(state).mean().add_prefix("mean_")
    table = table.mask(np.random.default_rng(0).random(table.shape) < missing)
    fit = joint(table).fit(table)
    assert fit.converged
    assert abs(np.corrcoef(fit.decode()["state"], state)[0, 1]) > 0.9
    found = np.transpose([fit.values()["+".join(table)][name] for name in means])
    assert_allclose(found, means.sort_values("mean_c0"), atol=0.06)


def test_pooled_moments_are_those_of_the_mixture():
    table, state = columns(3, 500)
    family, pairs = ms.MultivariateNormal().having(ms.MultivariateNormal().learn(table)), np.triu_indices(3, 1)

    def moments(rows):
        return np.r_[rows.mean(), rows.std(ddof=0), rows.corr().to_numpy()[pairs]]

    each = np.transpose([moments(table[state == k]) for k in (0, 1)])[..., None]
    assert_allclose(np.ravel(family.pooled(np.bincount(state)[:, None] / 500, *each)), moments(table))


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (lambda t: t["c0"] + t["c1"], "'extra' can be worked out from 'c0', 'c1': they are collinear"),
        (lambda t: (1000 * t["c2"] + 5).round(2), "'extra' can be worked out from 'c2':"),
        (lambda t: t["c2"].mask(t.index % 9 == 0, -999), "'extra' can be worked out from 'c2':"),
        (lambda t: 3.0, "'extra' never changes"),
    ],
)
def test_collinear_columns_are_named(extra, message):
    table = columns(3, 300)[0].assign(extra=extra)
    for call in (joint(table).fit, lambda data: ms.compare_states(joint(table), data)):
        with pytest.raises(ms.DataError, match=message):
            call(table)
