"""Random effects in blocks, against plain dense linear algebra."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hmm_data import counts
from numpy.testing import assert_allclose

import movestate as ms
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.core.structure import Structure
from movestate.hmm.data.table import Table
from movestate.hmm.estimation.quadratic import Quadratic
from movestate.inference.arrows import Arrow, Inverse
from movestate.inference.climbing import climb
from movestate.inference.curvature import observed_information
from movestate.inference.objective import Evaluation

RAGGED = Arrow(12, np.array([[1, 4, 9], [-1, 2, 3], [-1, -1, 11], [5, 7, 8]]))
ROWS = np.arange(720)
HERD = counts(720).assign(
    id=ROWS // 60,
    site=ROWS // 360,
    day=ROWS % 60 // 20,
    trip=ROWS // 60 * 3 + ROWS % 60 * (1 + ROWS // 60 % 3) // 60,
    x=np.random.default_rng(0).normal(size=720),
)
HERD["count"] += np.random.default_rng(1).poisson(HERD["id"] % 4)


def dense(arrow, matrix):
    return np.array([arrow.times(matrix, unit) for unit in np.eye(arrow.size)])


def positive_arrow(rng):
    """The matrix in full, and as it is held."""
    full, held = np.zeros((12, 12)), np.zeros((12, RAGGED.width))
    for block in np.repeat(range(4), 8):
        vector = rng.normal(size=12) * np.isin(RAGGED.block_of, [-1, block])
        full, held = full + np.outer(vector, vector), held + RAGGED.outer(vector)
    return full, held


@pytest.mark.parametrize("seed", range(3))
def test_products_inverses_and_newton_steps(seed):
    rng = np.random.default_rng(seed)
    (full, held), vector = positive_arrow(rng), rng.normal(size=12)
    inverse = Inverse(RAGGED, held)
    assert_allclose(dense(RAGGED, held), full, atol=1e-12)
    assert_allclose(inverse.diagonal(), np.diag(np.linalg.inv(full)))
    assert_allclose(inverse.times(vector), np.linalg.solve(full, vector))
    seen = []

    def bowl(points, *_):
        seen.append(points[0].copy())
        return Evaluation(-5e5 * points @ full @ points[0], -1e6 * points @ full, 1e6 * held[None])

    climb(bowl, 1e-3 * vector[None], 2, blocks=RAGGED.blocks)
    assert_allclose(np.diff(seen, axis=0)[0] / seen[0], -1.3, rtol=1e-4)


@pytest.mark.parametrize("places", [[1, 2, 11, 5], [1, 4, 2, 7, 8], [0, 10]])
def test_the_marginal_likelihood_of_a_precision(places):
    rng = np.random.default_rng(0)
    (full, held), pull, precision = positive_arrow(rng), 3 * rng.normal(size=12), rng.random(12)
    candidates, expected = np.geomspace(0.01, 100, 5), []
    for candidate in candidates:
        total = full + np.diag(np.where(np.isin(range(12), places), candidate, precision))
        volume = len(places) * np.log(candidate) - np.linalg.slogdet(total)[1]
        expected.append((pull @ np.linalg.solve(total, pull) + volume) / 2)
    found = Quadratic(held, pull, RAGGED).marginal(precision, np.array(places))(candidates)
    assert_allclose(np.diff(found), np.diff(expected), atol=1e-6)


@pytest.mark.parametrize(
    ("formula", "shape"),
    [
        ("~ (x | id) + s(x, period=9, k=4)", (12, 6)),
        ("~ (1 | id) + (1 | site)", (12, 4)),
        ("~ (1 | day) + (1 | id)", (12, 4)),
        ("~ (1 | trip) + (1 | id)", (12, 10)),
    ],
)
def test_derivatives_are_those_of_a_model_without_blocks(formula, shape):
    model = ms.HMM({"count": ms.Poisson(rate="~ x + (1 | id)")}, 2, transitions=formula)
    structure, series = Structure.learn(model, Table(HERD))
    arrow, plain = structure.arrow, Structure(model, structure.learnt._replace(blocks={}))
    theta = np.random.default_rng(0).normal(0, 0.3, structure.size)
    likelihood, expected = Likelihood(structure, series), Likelihood(plain, series)
    assert arrow.blocks.shape == shape
    heights = likelihood(theta + 1e-5 * np.vstack([np.eye(len(theta)), -np.eye(len(theta))])).value.reshape(2, -1)
    assert_allclose(likelihood(theta[None]).gradient[0], (heights[0] - heights[1]) / 2e-5, atol=1e-5)
    found = likelihood(theta[None], True).information[0]
    assert_allclose(dense(arrow, found), expected(theta[None], True).information[0], atol=1e-9)
    slopes = likelihood(theta + 1e-5 * np.vstack([np.eye(len(theta)), -np.eye(len(theta))])).gradient
    hessian = np.subtract(*np.split(slopes, 2)) / 2e-5
    assert_allclose(dense(arrow, observed_information(likelihood, theta, arrow)[0]), -hessian, atol=0.02)


def test_the_information_of_one_state_is_minus_the_hessian():
    model = ms.HMM({"count": ms.Poisson(rate="~ (x | id) + (1 | day)")}, 1)
    likelihood = Likelihood(*Structure.learn(model, Table(HERD)))
    arrow, theta = likelihood.structure.arrow, np.random.default_rng(0).normal(0, 0.3, likelihood.structure.size)
    found = likelihood(theta[None], True).information[0]
    assert_allclose(found, observed_information(likelihood, theta, arrow)[0], atol=0.01)


def test_intervals_and_draws_are_those_of_the_dense_covariance():
    table = HERD.assign(pen=HERD["id"], segment=HERD["id"]).drop(columns="id")
    fit = ms.HMM({"count": ms.Poisson(rate="~ (1 | pen)")}, 2, transitions="~ x").fit(table, starts=1)
    at = fit.solution
    structure = Structure(at.structure.model, at.structure.learnt._replace(blocks={}))
    quadratic = Quadratic(dense(at.structure.arrow, at.quadratic.information), at.quadratic.pull, structure.arrow)
    other = type(fit)(
        replace(at, structure=structure, quadratic=quadratic, fitted=Likelihood(structure, at.fitted.series))
    )
    # Here the pens change within a segment, so a row depends on several.
    mixed = table.assign(pen=ROWS // 7 % 5)
    for ask in (
        lambda each: each.parameters(),
        lambda each: each.random_effects(),
        lambda each: each.grouped([1, 1]).random_effects(),
        lambda each: each.predict({"pen": [0, 5], "x": [1]}),
        lambda each: each.decode(level=0.9),
        lambda each: each.decode(mixed, level=0.9),
    ):
        pd.testing.assert_frame_equal(ask(fit), ask(other), rtol=2e-3, atol=1e-5)
    rng, axes = np.random.default_rng(0), other.solution.curvature.axes
    whitened = np.array([at.curvature.draw(rng) for _ in range(2000)]) @ np.linalg.inv(axes)
    assert_allclose(np.cov(whitened.T), np.eye(len(axes)), atol=0.12)


def test_thousands_of_animals_need_no_wider_an_arrow():
    table = counts(6000).assign(id=np.arange(6000) // 2)
    structure, _ = Structure.learn(ms.HMM({"count": ms.Poisson()}, 2, transitions="~ (1 | id)"), Table(table))
    assert (structure.size, structure.arrow.width) == (6004, 6)
    with pytest.raises(ms.ModelError, match="the limit is 3,000"):
        Structure.learn(replace(structure.model, transitions="~ (1 | day)"), Table(table.rename(columns={"id": "day"})))
