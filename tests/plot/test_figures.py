from io import BytesIO

import matplotlib
import numpy as np
import pandas as pd
import pytest
import results
from matplotlib.figure import Figure
from scipy import stats

import movestate as ms
from movestate.plot.groups import draw_intervals
from movestate.plot.land import land_around

pytestmark = pytest.mark.filterwarnings("ignore::movestate.MovestateWarning", "ignore:Glyph")

RNG = np.random.default_rng(0)
HIGH = np.tile(np.repeat([0, 1], 50), 10)
POSITIVE = RNG.gamma(4, 0.1 + HIGH)
STREAMS = {
    "gamma with zeros": (ms.Gamma(), POSITIVE * (RNG.random(1000) > 0.1)),
    "exponential": (ms.Exponential(), RNG.exponential(1 + 50 * HIGH)),
    "log-normal": (ms.LogNormal(), RNG.lognormal(3 * HIGH, 0.5)),
    "weibull": (ms.Weibull(), RNG.weibull(2, 1000) * (1 + 5 * HIGH)),
    "beta with zeros and ones": (ms.Beta(), np.where(RNG.random(1000) < 0.2, HIGH, RNG.beta(2 + 6 * HIGH, 4))),
    "normal": (ms.Normal(), RNG.normal(4 * HIGH)),
    "t": (ms.StudentT(), RNG.standard_t(6, 1000) + 5 * HIGH),
    "von Mises": (ms.VonMises(), RNG.vonmises(3 * HIGH, 3)),
    "wrapped Cauchy": (ms.WrappedCauchy(), np.angle(np.exp(1j * (2 * HIGH + 0.4 * RNG.standard_cauchy(1000))))),
    "poisson": (ms.Poisson(), RNG.poisson(2 + 200 * HIGH)),
    "negative binomial": (ms.NegativeBinomial(), RNG.negative_binomial(4, 0.7 - 0.5 * HIGH)),
    "bernoulli": (ms.Bernoulli(), RNG.random(1000) < 0.1 + 0.7 * HIGH),
    "categorical": (ms.Categorical(), np.array(["$a$", "b", "c"])[RNG.binomial(2, 0.15 + 0.7 * HIGH)]),
}


def drawn(figure):
    figure.savefig(BytesIO(), format="png", dpi=40)
    return figure.table


def bar_heights(table):
    """The fitted and observed percentages of each bar."""
    data, fitted = (table[table["series"] == name] for name in ("data", "all states"))
    inside = [(fitted["left"] >= bar.left) & (fitted["right"] <= bar.right) for bar in data.itertuples()]
    is_point = fitted["left"] == fitted["right"]
    own = [rows & (is_point == (bar.left == bar.right)) for rows, bar in zip(inside, data.itertuples(), strict=True)]
    return np.array([fitted["percent"][rows].mean() for rows in own]), data["percent"].to_numpy()


@pytest.mark.parametrize("name", STREAMS)
def test_the_curves_of_every_family_follow_the_bars(name):
    family, values = STREAMS[name]
    fit = ms.HMM({"y": family}).fit({"y": values}, starts=4)
    fitted, observed = bar_heights(drawn(ms.plot.densities(fit)))
    assert observed.sum() == pytest.approx(100, abs=0.5)
    assert fitted.sum() == pytest.approx(100, abs=1.5)
    assert np.abs(fitted - observed).sum() < 16


def test_a_curve_is_the_density_times_the_states_share_and_the_bars_width():
    data = pd.DataFrame({"u": RNG.normal(4 * HIGH), "v": RNG.normal(10, 1 + 2 * HIGH)})
    fit = ms.HMM({("u", "v"): ms.MultivariateNormal()}).fit(data, starts=4)
    table = drawn(ms.plot.densities(fit)).query("column == 'v'")
    bar, curve, values = table.iloc[0], table.query("series == 'state 2'"), fit.values()["u+v"]
    density = stats.norm.pdf(curve["value"], values["mean_v"][1], values["sd_v"][1])
    expected = 100 * fit.decode()["p2"].mean() * density * (bar["right"] - bar["left"])
    np.testing.assert_allclose(curve["percent"], expected, rtol=0.01)


def test_curves_average_over_covariates():
    size = RNG.uniform(0, 10, 1000)
    fit = ms.HMM({"y": ms.Normal(mean="~ size")}, 1).fit({"y": RNG.normal(size, 0.3), "size": size})
    fitted, observed = bar_heights(ms.plot.densities(fit).table)
    assert np.abs(fitted - observed).sum() < 12


def test_two_sizes_share_their_bars():
    fits = results.counts().fits
    bars = drawn(ms.plot.densities(fits[2], fits[3])).query("series == 'data'").groupby("n_states")["percent"]
    np.testing.assert_array_equal(bars.get_group(2), bars.get_group(3))


def test_a_map_stays_whole_across_the_dateline_and_colours_each_step_by_its_state():
    fit = results.movement()
    figure = ms.plot.track(fit, results.AWKWARD[0])
    drawn(figure)
    (ax,) = figure.axes
    assert ax.get_title("left") == results.AWKWARD[0]
    assert np.ptp(ax.get_xlim()) < 3
    lines = [line for line in ax.lines if line.get_linestyle() == "-"]
    lengths = {line.get_color(): np.nanmean(np.hypot(*np.diff(line.get_xydata(), axis=0).T)) for line in lines}
    assert [111.32 * lengths[colour] for colour in ms.plot.STATE_COLOURS[:2]] == pytest.approx([0.02, 1], rel=0.2)


@pytest.mark.parametrize("plot", [ms.plot.probabilities, ms.plot.states])
def test_a_window_holds_the_values_of_the_whole(plot):
    fit, animal = results.movement(), results.AWKWARD[1]
    table = drawn(plot(fit, animal, ("2024-03-02", "2024-03-03")))
    whole = fit.decode(level=0.95).set_index("id").loc[animal].iloc[24:49]
    np.testing.assert_allclose(table[["p1", "p1_lower", "p_max_upper"]], whole[["p1", "p1_lower", "p_max_upper"]])
    assert plot(results.counts(), window=(11, 20)).table["row"].tolist() == list(range(11, 21))


def test_each_criterions_minimum_is_circled():
    choice = results.counts()
    figure = ms.plot.criteria(choice)
    drawn(figure)
    circled = [round(line.get_xdata()[0]) for line in figure.axes[0].lines if line.get_fillstyle() == "none"]
    table = choice.table.set_index("n_states")
    assert circled == [*table[["aic", "bic", "icl"]].idxmin(), table["held_out"].idxmax()]


def test_effects_are_the_fits_predictions():
    fit = results.movement()
    occupancy = drawn(ms.plot.occupancy(fit, "solar_hour"))
    assert (occupancy["solar_hour"].min(), occupancy["solar_hour"].max()) == (0, 24)
    expected = fit.predict({"solar_hour": 6}).query("parameter == 'occupancy'")
    np.testing.assert_allclose(occupancy.query("solar_hour == 6")["upper"], expected["upper"], rtol=1e-4)
    by_animal = drawn(ms.plot.transitions(fit, "id", at={"solar_hour": 3}))
    np.testing.assert_allclose(by_animal.groupby(["id", "state"])["estimate"].sum(), [1] * 4)
    figure = ms.plot.emissions(fit, "heat", units={"heat": "°C"})
    assert set(drawn(figure)["parameter"]) == {"mean"}
    assert (figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel()) == ("heat (°C)", "Step length: mean (km)")


def test_random_effects_and_budgets_show_each_animal():
    data = pd.DataFrame({"id": np.repeat([3, 1, 2, 5], 250), "y": RNG.normal(8 * HIGH + np.repeat([-1, 0, 0, 1], 250))})
    fit = ms.HMM({"y": ms.Normal(mean="~ (1 | id)")}).fit(data, starts=4)
    assert drawn(ms.plot.random_effects(fit)).groupby("level")["estimate"].mean().idxmax() == "5"
    assert drawn(ms.plot.emissions(fit, "id"))["id"].unique().tolist() == [1, 2, 3, 5]
    budget = drawn(ms.plot.time_budget(fit, "id", draws=40))
    assert budget.query("state == 2")["share"].tolist() == pytest.approx([0.6, 0.4, 0.4, 0.6], abs=0.01)


def test_an_interval_with_no_limit_runs_to_the_edge():
    ax = Figure().subplots()
    numbers = pd.DataFrame([[0, -1, 1], [0.5, -np.inf, np.inf]])
    draw_intervals(ax, pd.Series(["a", "b"]), pd.Series([1, 1]), numbers)
    lines = [line for each in ax.collections for line in getattr(each, "get_segments", list)() if line[0, 1] == 1]
    assert (np.min(lines, axis=(0, 1))[0], np.max(lines, axis=(0, 1))[0]) == ax.get_xlim()


def test_an_effect_says_where_the_other_covariates_are_held():
    fit = results.movement()
    (key,) = ms.plot.occupancy(fit, "solar_hour", at={"id": results.AWKWARD[0]}).legends
    assert key.get_title().get_text() == f"Held at id = {results.AWKWARD[0]}, heat = {fit.data['heat'].mean():.4g}"


def test_plots_draw_on_the_users_axes_with_the_states_names():
    fit, figure = results.movement().named(["$rest", "travel$"]), Figure()
    left, middle, right = figure.subplots(1, 3)
    assert ms.plot.track(fit, ax=left) is figure
    assert [text.get_text() for text in left.get_legend().texts] == ["$rest", "travel$"]
    ms.plot.time_budget(fit, "id", ax=middle, draws=20)
    ms.plot.densities(fit, ax=right)
    assert len(figure.axes) == 4
    assert all(ax.get_position().x0 > middle.get_position().x1 for ax in figure.axes[2:])
    assert set(drawn(figure)["column"]) == {"step", "angle"}
    with pytest.raises(ms.MovestateError, match="needs 3 axes"):
        ms.plot.probabilities(fit, ax=[left, middle])


def test_a_behaviours_curve_is_the_sum_of_its_inner_states():
    inner = results.counts().fits[3]
    parts, whole = (
        ms.plot.densities(fit).table.groupby("series")["percent"].sum() for fit in (inner, inner.grouped([1, 2, 2]))
    )
    assert whole["state 2"] == pytest.approx(parts["state 2"] + parts["state 3"])


def test_stays_are_drawn_for_each_state():
    figure = ms.plot.stays(results.movement())
    assert drawn(figure).set_index("length").groupby("state")["decoded"].idxmax().tolist() == [12, 12]
    assert [ax.patches[0].get_data().values.sum() for ax in figure.axes] == pytest.approx([100, 100])


@pytest.mark.parametrize(
    ("lon", "lat", "is_land"),
    [(2.35, 48.85, True), (3, 55, False), (-87.5, 47.6, False), (51, 42, False), (-179, 67.5, True), (0, -88, True)],
    ids=["Paris", "North Sea", "Lake Superior", "Caspian", "Chukotka", "Antarctica"],
)
def test_land_is_where_it_should_be(lon, lat, is_land):
    x, y, begins = land_around(lon - 1, lat - 1, lon + 1, lat + 1)
    rings = np.split(x + 1j * y, np.flatnonzero(begins)[1:])
    turns = [
        np.angle((np.roll(ring, -1) - at) / (ring - at)).sum()
        for ring in rings
        for at in lon + 1j * lat + np.array([-360, 0, 360])
    ]
    assert round(sum(turns) / (2 * np.pi)) == is_land
    assert len(x) < 40_000


def test_a_walk_has_a_map_and_speeds():
    posterior = results.walk()
    figure = ms.plot.track(posterior, receivers=pd.DataFrame({"lon": [-179.9], "lat": [0]}))
    assert len(drawn(figure)) == 120
    assert {"Outlier", "Receiver", "Possible path"} <= {text.get_text() for text in figure.legends[0].texts}
    assert drawn(ms.plot.speed(posterior, results.AWKWARD[1]))["id"].unique().tolist() == [results.AWKWARD[1]]


def test_figures_leave_the_users_settings_alone_and_show_in_notebooks():
    before = dict(matplotlib.rcParams)
    assert ms.plot.optima(results.counts())._repr_png_().startswith(b"\x89PNG")
    assert set(drawn(ms.plot.residuals(results.counts()))["check"]) == {"qq", "autocorrelation"}
    assert set(drawn(ms.plot.simulation_checks(results.counts(), replicates=19))["check"]) == {
        "autocorrelation",
        "bouts",
    }
    assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ms.plot.track(results.counts()), "A map needs"),
        (lambda: ms.plot.states(results.movement(), "nobody"), "no animal 'nobody'"),
        (lambda: ms.plot.states(results.counts(), window=(900, None)), "from 1 to 240"),
        (lambda: ms.plot.occupancy(results.movement(), "depth"), "does not use 'depth'"),
        (lambda: ms.plot.emissions(results.movement(), "solar_hour"), "No parameter of a stream"),
        (lambda: ms.plot.densities("model.json"), "needs a fit"),
    ],
)
def test_a_wrong_request_is_explained(call, message):
    with pytest.raises(ms.MovestateError, match=message):
        call()
