"""Fits with no starting values against the answers of moveHMM, hmmTMB and TMB."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import movestate as ms

MOVEMENT = {"step": ms.Gamma(), "angle": ms.VonMises()}
MOVEHMM_MODELS = {
    "elk_2state": ms.HMM(MOVEMENT),
    "elk_2state_water": ms.HMM(MOVEMENT, transitions="~ dist_water", initial="free"),
    "haggis_weibull_cauchy": ms.HMM({"step": ms.Weibull(), "angle": ms.WrappedCauchy()}),
}


def reference(shared, name):
    return json.loads((shared / "reference" / f"{name}.json").read_text())


def reference_rows(shared, name):
    return pd.read_csv(shared / "reference" / f"{name}_rows.csv")


def steps_of(shared, name):
    table = pd.read_csv(shared / "data" / f"{name.split('_')[0]}.csv")
    if name.startswith("elk"):
        table[["Easting", "Northing", "dist_water"]] /= 1000
    return ms.make_steps(ms.read_tracks(table))


def assert_rows_match(fit, rows, tolerance):
    decoded = fit.decode()
    assert_allclose(fit.data[["step", "angle"]], rows[["step", "angle"]], atol=1e-7)
    assert_allclose(decoded[["p1", "p2"]], rows[["p1", "p2"]], atol=tolerance)
    assert (decoded["state"] == rows["viterbi"]).all()
    # moveHMM does not randomise the residual of a zero step.
    moved = rows["step"] > 0
    assert_allclose(fit.residuals()["step"][moved], rows["step_residual"][moved], atol=tolerance)


@pytest.mark.parametrize("name", MOVEHMM_MODELS)
def test_movehmm(shared, name):
    expected, fit = reference(shared, name), MOVEHMM_MODELS[name].fit(steps_of(shared, name))
    values, table = fit.values(), fit.parameters()
    assert fit.log_likelihood == pytest.approx(expected["log_likelihood"], abs=1e-3)
    assert (fit.n_parameters, fit.aic) == pytest.approx((expected["n_parameters"], expected["aic"]), abs=2e-3)
    for stream in ("step", "angle"):
        for parameter, estimates in expected[stream].items():
            assert_allclose(values[stream][parameter.replace("-", "_")], estimates, atol=1e-3)
    for state, (move, coefficients) in enumerate(expected["transition_logits"].items(), 1):
        if "coefficients" in values:
            found = {term: values["coefficients"]["transition", f"{move}: {term}", state] for term in coefficients}
        else:
            row = values["transition_matrix"][state - 1]
            found = {"intercept": np.log(row[2 - state] / row[state - 1])}
        assert found == pytest.approx(coefficients, abs=2e-3)
    assert_allclose(values.get("initial", values["stationary"]), expected["initial"], atol=1e-3)
    for end in ("lower", "upper"):
        assert_allclose(table[end][:2], expected["step_mean_95"][end], rtol=1e-3)
    assert_rows_match(fit, reference_rows(shared, name), 1e-3)


def test_haggis_with_covariates(shared):
    """moveHMM stopped short of the maximum here. At its values we agree with it, and from them we climb to ours."""
    expected = reference(shared, "haggis_2state")
    model = ms.HMM(MOVEMENT, transitions="~ temp + slope + I(slope^2)", initial="free")
    fit = model.fit(steps_of(shared, "haggis"))
    assert fit.converged
    assert fit.n_parameters == expected["n_parameters"]
    assert fit.log_likelihood > expected["log_likelihood"] + 4.9

    step, angle, initial = expected["step"], expected["angle"], expected["initial"]
    logits = [list(move.values()) for move in expected["transition_logits"].values()]
    fit.solution.theta = np.r_[
        np.log([step["mean"], step["sd"]]).T.ravel(),
        np.c_[angle["mean"], np.log(angle["concentration"])].ravel(),
        np.linalg.solve(
            fit.solution.structure.chain.transitions.designs[0][0].to_user_units, np.transpose(logits)
        ).T.ravel(),
        np.log(initial[1] / initial[0]),
    ]
    value, gradient, _ = fit.solution.fitted(fit.solution.theta[None])
    assert value[0] == pytest.approx(expected["log_likelihood"], abs=1e-6)
    assert np.abs(gradient).max() > 10
    assert_rows_match(fit, reference_rows(shared, "haggis_2state"), 1e-6)
    assert_allclose(fit.parameters()["lower"][:2], expected["step_mean_95"]["lower"], rtol=1e-3)
    assert model.fit(fit.data, init=fit).log_likelihood == pytest.approx(fit.log_likelihood, abs=1e-5)


@pytest.mark.parametrize("name", ["tinnitus_2state", "lamb_2state", "log_step_gaussian"])
def test_tmb_estimates_and_standard_errors(shared, name):
    if name == "log_step_gaussian":
        y, family = np.log(pd.read_csv(shared / "data/two_state_track.csv")["step"]), ms.Normal()
    else:
        y, family = pd.read_csv(shared / "data" / f"{name.split('_')[0]}.csv").iloc[:, 0], ms.Poisson()
    expected, fit = reference(shared, name), ms.HMM({"y": family}).fit(pd.DataFrame({"y": y}))
    table = fit.parameters()
    table.loc[table["component"] == "transition", "parameter"] = "transition_matrix"
    assert fit.log_likelihood == pytest.approx(expected["log_likelihood"], abs=1e-6)
    for parameter in [*family.links, "transition_matrix", "stationary"]:
        for field in ("estimate", "se"):
            found = table.loc[table["parameter"] == parameter, field]
            assert_allclose(found, np.ravel(expected[parameter][field]), atol=1e-4)
    decoded = fit.decode(level=0.95)[["p1", "p2", "p1_se", "p2_se"]]
    assert_allclose(decoded, reference_rows(shared, name), atol=1e-4, rtol=0)


def test_hmmtmb_formula_on_the_step_mean(shared):
    expected = reference(shared, "haggis_step_on_temp")
    fit = ms.HMM({"step": ms.Gamma(mean="~ temp")}).fit(steps_of(shared, "haggis"))
    values = fit.values()
    found = [*values["coefficients"].values(), *np.log(values["step"]["sd"])]
    assert fit.log_likelihood == pytest.approx(expected["log_likelihood"], abs=1e-3)
    assert_allclose(found, list(expected["coefficients"].values()), atol=1e-3)
    assert_allclose(values["transition_matrix"], expected["transition_matrix"], atol=1e-3)


def test_hmmtmb_smooth_of_slope(shared):
    bands = pd.read_csv(shared / "reference/haggis_smooth_slope.csv")
    fit = ms.HMM({"step": ms.Gamma()}, transitions="~ s(slope, k=8)").fit(steps_of(shared, "haggis"))
    predicted = fit.predict({"slope": bands["slope"]})
    for move, column in (("1 -> 2", "p12"), ("2 -> 1", "p21")):
        ours = predicted.loc[predicted["parameter"] == move, "estimate"].to_numpy()
        assert ((bands[f"{column}_lower"] < ours) & (ours < bands[f"{column}_upper"])).all()
        assert_allclose(ours, bands[column], atol=0.03)


def two_state_track(shared, n_states, seed=0):
    model = ms.HMM({"step": ms.Gamma(), "angle": ms.VonMises(mean=0)}, n_states)
    return model.fit(pd.read_csv(shared / "data/two_state_track.csv"), seed=seed)


@pytest.mark.parametrize("n_states", [1, 2])
def test_published_rows(shared, n_states):
    published, fit = reference(shared, "two_state_track")["published"][n_states - 1], two_state_track(shared, n_states)
    assert {name: getattr(fit, name) for name in published} == pytest.approx(published, abs=0.01)


@pytest.mark.filterwarnings("ignore::movestate.MovestateWarning")
@pytest.mark.parametrize(("n_states", "target"), [(3, -3472.22), (4, -3464.40)])
def test_search_beats_the_published_optima_without_collapsing(shared, n_states, target):
    fits = [two_state_track(shared, n_states, seed) for seed in range(20)]
    assert sum(fit.log_likelihood >= target for fit in fits) >= 19
    for fit in fits:
        step = fit.values()["step"]
        assert ((step["mean"] / step["sd"]) ** 2).max() < 30
