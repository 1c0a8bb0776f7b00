"""A fit with wild values is the fit with those values missing, and real extremes stay."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from odd_data import DRAWS, series, share_right, spoilt, states

import movestate as ms
from movestate.hmm.results.wild import outlier_state_findings

NORMAL = ms.HMM({"y": ms.Normal()})


def assert_set_aside(model, table, rows, column="y"):
    fit, clean = model.fit(table), model.fit(table.assign(**{column: table[column].drop(rows)}))
    assert fit.wild_values().index.tolist() == list(rows)
    assert fit.log_likelihood == pytest.approx(clean.log_likelihood, abs=1e-4)
    return fit


def test_one_outlier(shared):
    table = pd.read_csv(shared / "cases" / "one_outlier.csv")[["depth"]]
    choice = ms.compare_states(ms.HMM({"depth": ms.Normal()}), table, n_states=range(1, 4))
    assert choice.recommended == 2
    assert_allclose(choice.best.values()["depth"]["mean"], [10, 40], atol=0.4)
    assert choice.best.wild_values()[["column", "value"]].to_numpy().tolist() == [["depth", 9999]]
    (finding,) = (each for each in choice.best.findings() if each.kind == "wild_values")
    assert "9999" in finding.sentence


@pytest.mark.parametrize("family", DRAWS, ids=lambda family: family.__name__)
@pytest.mark.parametrize(("seed", "codes"), [(0, [9999]), (1, [-999] * 20 + [99999] * 3), (2, [-3.4e38] * 300)])
def test_codes_in_any_family(family, seed, codes):
    table, rows = spoilt(series(family, seed), codes, seed)
    assert_set_aside(ms.HMM({"y": family()}), table, rows)


@pytest.mark.parametrize("code", [9999, -99, 8888, 5000, 65535, float(np.float32(999.9))])
def test_a_sensor_that_writes_a_code_for_hours(code):
    table = series()
    table.loc[400:479, "y"] = code
    assert_set_aside(NORMAL, table, range(400, 480))


def test_codes_among_values_as_large():
    table = series(ms.Gamma).assign(y=lambda table: 200 * table["y"])
    assert_set_aside(ms.HMM({"y": ms.Gamma()}), *spoilt(table, [9999] * 15 + [-999]))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("family", "draw"),
    [
        (ms.Normal, lambda rng: rng.uniform(100, 400, 20)),
        (ms.Normal, lambda rng: rng.normal(300, 5, 20)),
        (ms.Normal, lambda rng: rng.choice([-1, 1], 20) * 10 ** rng.uniform(2.5, 7, 20)),
        (ms.Gamma, lambda rng: rng.uniform(1500, 5000, 20)),
        (ms.Poisson, lambda rng: rng.integers(50, 200, 20)),
    ],
)
def test_two_percent_of_outliers(family, draw, seed):
    table, rows = spoilt(series(family, seed), draw(np.random.default_rng(seed)), seed)
    fit = ms.HMM({"y": family()}).fit(table)
    found = fit.wild_values().index
    assert set(rows) <= set(found)
    assert len(found) <= len(rows) + 2
    assert share_right(fit, table) > 0.97


def test_outliers_do_not_choose_the_size_and_families_stay_comparable():
    table, _ = spoilt(series(ms.Gamma), np.random.default_rng(1).uniform(1500, 9000, 20))
    choice = ms.compare_states(ms.HMM({"y": ms.Gamma()}), table, n_states=range(1, 4))
    assert (choice.recommended, share_right(choice.best, table) > 0.97) == (2, True)
    others = [ms.HMM({"y": family()}, n).fit(table) for family, n in [(ms.Normal, 2), (ms.StudentT, 1)]]
    assert ms.compare_fits([*others, choice.best])["model"].iloc[0] == "y Gamma()"


def test_a_wild_value_in_one_column_keeps_the_rest_of_its_row():
    table, rows = spoilt(series().assign(z=series(ms.StudentT)["y"]), [9999, 5000, -999])
    assert assert_set_aside(ms.HMM({("y", "z"): ms.MultivariateNormal()}), table, rows).n_observations == 1000


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_state_is_kept_and_an_outlier_beyond_it_is_not(seed):
    table, rng = series(seed=seed), np.random.default_rng(seed)
    for first in (100, 450, 800):
        table.loc[first : first + 5, ["y", "truth"]] = np.c_[rng.normal(400, 20, 6), np.full(6, 3)]
    table.loc[600, "y"] = 123_456
    fit = assert_set_aside(ms.HMM({"y": ms.Normal()}, 3), table, [600])
    assert fit.values()["y"]["mean"][2] == pytest.approx(400, abs=15)


def test_single_deep_dives_that_also_last_long_are_kept():
    rng, is_deep = np.random.default_rng(0), np.arange(1000) % 40 == 7
    dives = {"depth": np.where(is_deep, rng.normal(500, 50, 1000), rng.gamma(4, 2, 1000))}
    dives["minutes"] = rng.gamma(9, np.where(is_deep, 1, 0.2))
    fit = ms.HMM({"depth": ms.Gamma(), "minutes": ms.Gamma()}).fit(dives)
    assert fit.wild_values().empty
    assert fit.values()["depth"]["mean"][1] == pytest.approx(500, rel=0.06)


def test_values_that_a_covariate_explains_are_kept():
    rng, site = np.random.default_rng(0), np.resize(["a"] * 30 + ["b"] + ["c"] * 29, 900)
    table = {"y": rng.normal(100 * (site == "b")), "site": site}
    assert ms.HMM({"y": ms.Normal(mean="~ site")}, 1).fit(table).wild_values().empty


def test_keep_wild_fits_every_value():
    table, _ = spoilt(series(), [9999])
    fit = ms.HMM({"y": ms.Normal()}, 1, keep_wild=True).fit(table)
    assert fit.values()["y"]["mean"][0] == pytest.approx(table["y"].mean(), abs=1e-2)
    assert fit.wild_values().empty


def test_a_far_value_that_the_family_cannot_give_is_still_an_error():
    with pytest.raises(ms.DataError, match="holds -5000 at row"):
        ms.HMM({"y": ms.Gamma()}).fit(spoilt(series(ms.Gamma), [-5000])[0])


def test_the_list_has_the_keys_and_index_of_a_shuffled_table_with_missed_rows():
    table = series().assign(id=np.repeat(["a", "b"], 500), time=pd.date_range("2024", periods=1000, freq="h"))
    table.loc[[20, 700], "y"] = [9999, 4321]
    table = table.drop([21, 22, 300]).sample(frac=1, random_state=0).rename(index="row {}".format)
    with pytest.warns(ms.MovestateWarning, match="empty rows"):
        found = NORMAL.fit(table).wild_values().sort_values("time")
    assert found[["id", "value"]].T.to_dict("list") == {"row 20": ["a", 9999], "row 700": ["b", 4321]}
    assert found["reason"].nunique() == 2


@pytest.mark.parametrize("family", [ms.Normal, ms.Gamma, ms.Poisson])
def test_new_data_given_to_a_saved_model(family, tmp_path):
    ms.HMM({"y": family()}).fit(series(family)).save(tmp_path / "model.json")
    model, (table, rows) = ms.load(tmp_path / "model.json"), spoilt(series(family, 1, 200), [-999, 9999, 7e6])
    with pytest.warns(ms.MovestateWarning, match="3 wild values of y"):
        decoded = model.decode(table)
    assert_allclose(decoded["p1"], model.decode(table.assign(y=table["y"].drop(rows)))["p1"])
    assert model.wild_values(table).index.tolist() == list(rows)


def test_the_fitted_table_given_again_is_read_alike():
    rng = np.random.default_rng(0)
    table, _ = spoilt(series(), [*rng.uniform(80, 300, 20), 9999, 9999])
    fit = NORMAL.fit(table)
    with pytest.warns(ms.MovestateWarning, match="wild"):
        assert fit.score(table) == pytest.approx(fit.log_likelihood)


@pytest.mark.parametrize("seed", range(5))
def test_the_rule_ignores_the_unit_and_the_sign(seed):
    rng = np.random.default_rng(seed)
    table, _ = spoilt(pd.DataFrame({"y": rng.normal(4 * states(rng))}), rng.normal(0, 60, 20), seed)
    model = ms.HMM({"y": ms.Normal()}, 1)
    found = [model.fit(table * scale + shift).wild_values().index.tolist() for scale, shift in [(1, 0), (-1e-4, 7)]]
    assert found[0] == found[1] != []


def test_pilot_whales_lose_no_dive_and_give_the_published_aic(shared):
    dives = pd.read_csv(shared / "data" / "pilot_whale_dives.csv").rename(columns={"ind": "id"})
    families = [ms.Weibull(), ms.Gamma(), ms.Gamma(), ms.Beta(), ms.VonMises(mean=0), ms.Poisson()]
    streams = dict(zip(dives.columns[1:], families + [ms.Bernoulli()] * 5, strict=True))
    fit = ms.HMM(streams, 4).fit(dives, starts=6)
    assert fit.wild_values().empty
    assert fit.aic == pytest.approx(37164.80, abs=0.01)


@pytest.mark.filterwarnings("ignore::movestate.MovestateWarning")
def test_a_state_spent_on_near_outliers_is_a_doubt():
    rng = np.random.default_rng(0)
    table, _ = spoilt(pd.DataFrame({"y": rng.normal(1.5 * states(rng))}), [-9, 11, 14, -12, 10, 16, -8, 12])
    spent, sound = ms.HMM({"y": ms.Normal()}, keep_wild=True).fit(table), NORMAL.fit(series())
    found = [outlier_state_findings(fit.solution.scored(None)[1], fit.solution.theta) for fit in (spent, sound)]
    assert spent.values()["y"]["sd"].max() > 5
    assert [[finding.kind for finding in each] for each in found] == [["outlier_state"], []]


@pytest.mark.parametrize(("rows", "value"), [(1000, 212.7), (1000, 655.35), (440, 655.35), (600, -480.2)])
def test_a_lone_value_that_is_no_code_is_wild_too(rows, value):
    depth = np.random.default_rng(rows).normal(np.repeat([10, 40] * (rows // 40), 20), 3)
    depth[50] = value
    fit = NORMAL.fit(pd.DataFrame({"y": depth}), starts=3)
    assert fit.wild_values().index.tolist() == [50]
    assert fit.values()["y"]["mean"] == pytest.approx([10, 40], abs=1)
