"""What the report says."""

import json
import re
from base64 import b64decode
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import results
from hypothesis import given, settings
from hypothesis import strategies as st

import movestate as ms
from movestate.report import verdict
from movestate.report.composing import compose
from movestate.report.explorer import Rows, explorer
from movestate.report.portrait import Request
from movestate.report.wording import duration, number, percent

pytestmark = pytest.mark.filterwarnings("ignore::movestate.MovestateWarning")


def blocks(page, kind):
    return [block.content for section in page.sections.values() for block in section if block.kind == kind]


def table_of(page, title):
    (found,) = (each for each in blocks(page, "table") if each["title"] == title)
    return pd.DataFrame(found["rows"], columns=found["header"]), found


def points(page):
    return {point.question: point for point in page.verdict.points}


def repeated(page, data):
    names = {"data": data}
    exec(blocks(page, "passage")[-1]["words"], names)
    return names["result"]


def unpacked(view, name):
    kind, text = view["rows"][name]
    return np.frombuffer(b64decode(text), kind)


def test_the_first_screen_and_the_methods_of_a_fit():
    fit = results.movement()
    page = compose(fit, Request(labels="truth", notes=["Fixes at the den were left out."]))
    assert [card.label for card in page.cards] == ["State 1: slow, turning", "State 2: fast, straight"]
    assert re.fullmatch(r"Mean step: (9\d\d\sm|1\.0\d\skm)", page.cards[1].facts[0])
    assert re.match(r"Mean bout: 12\sh", page.cards[1].facts[-1])
    assert {
        points(page)[name].grade for name in ("Is the fit sound?", "Are the states clear?", "Do your labels agree?")
    } == {"good"}
    assert np.diag(table_of(page, "Observed labels against states")[0].iloc[:, 1:]).sum() > 590
    paragraph = blocks(page, "passage")[0]["words"]
    assert all(words in paragraph for words in ("at the den", "cycle(solar_hour)", ms.__version__, "seed 1"))
    assert repeated(page, fit.data).log_likelihood == fit.log_likelihood
    assert not [name for each in blocks(page, "table") for name in each["header"] if "_" in name]


def test_low_coverage_is_shown_for_each_of_many_animals():
    fixes = results.fixes([f"bird {k}" for k in range(70)], hours=48)
    late = (fixes["id"] == "bird 7") & (fixes["time"] >= "2024-03-02")
    fixes.loc[late, "time"] += pd.Timedelta(days=6)
    page = compose(ms.HMM({"step": ms.Gamma()}).fit(ms.make_steps(fixes, "1h"), starts=4), Request())
    cells, found = table_of(page, "Time budget of each animal")
    assert len(cells) == 70
    assert cells.iloc[sorted(found["marked"]), [0, 2]].to_numpy().tolist() == [["bird 7", "25%"]]
    assert [page.explorer["ids"][k] for k in found["animals"]] == cells["Animal"].tolist()
    assert points(page)["How much was used?"].grade == "care"


def test_a_walk_that_did_not_converge_says_so_first():
    page = compose(results.walk(), Request())
    assert not results.walk().converged
    assert (page.verdict.grade, points(page)["Is the fit sound?"].grade) == ("bad", "bad")
    assert "in doubt" in page.headline
    assert len(table_of(page, "Time budget of each animal")[0]) == 2


def test_a_continuous_walk_shows_the_doubt_in_a_gap_and_its_effects():
    fixes = results.fixes(["a"], hours=240).drop(range(100, 124))
    fit = ms.ContinuousWalk(2, transitions="~ cycle(solar_hour)", missed_fixes=False).fit(fixes, starts=1)
    page = compose(fit, Request())
    hours, widths = unpacked(page.explorer, "time") / 3.6e6, unpacked(page.explorer, "major")
    assert 100 < hours[widths.argmax()] < 124
    assert [block.content["name"] for block in page.sections["What changes behaviour"]] == [
        "local-solar-time-the-share-of-each-state",
        "local-solar-time-switches-between-states",
    ]
    assert table_of(page, "Distance of each animal")[0]["Animal"].tolist() == ["a"]
    assert "Johnson, D. S." in blocks(page, "passage")[1]["words"]
    assert len(ms.plot.speed(fit).table) == len(ms.plot.track(fit).table) == len(fit.track())
    assert ms.plot.transitions(fit, "solar_hour").axes[0].get_ylabel() == "Rate of switching (per hour)"


def test_the_python_of_a_grouped_fit_repeats_it():
    fit = results.counts().fits[3].grouped([1, 2, 2]).named(["few", "many"])
    again = repeated(compose(fit, Request()), fit.data)
    assert (again.state_names, again.inner.n_states) == (("few", "many"), 3)


def test_a_posterior_saved_without_its_fixes_has_a_report():
    page = compose(ms.load(Path(__file__).parents[1] / "walk/saved/posterior_without_fixes.nc"), Request())
    assert "Model checks" not in page.sections
    assert "does not hold its fixes" in page.html()


def test_names_like_our_own_labels_are_not_taken_apart():
    rng, high = np.random.default_rng(0), np.tile(np.repeat([0, 1], 15), 10)
    habitat = rng.choice(["forest", "habitat: open"], 300)
    data = {"transition": rng.normal(8 * high + (habitat == "forest")), "habitat": habitat}
    fit = ms.HMM({"transition": ms.Normal(mean="~ habitat")}).fit(data, starts=4)
    page = compose(fit, Request())
    assert "transition: mean" in table_of(page, "Parameters of the states")[0]["Parameter"].tolist()
    assert (
        "transition: mean, habitat[habitat: open]"
        in table_of(page, "Coefficients of covariates")[0]["Parameter"].tolist()
    )
    (effect,) = (block.content for block in page.sections["What changes behaviour"])
    shown = pd.read_csv(BytesIO(b64decode(effect["csv"])))
    assert shown[["habitat", "parameter"]].drop_duplicates().to_numpy().tolist() == [
        ["forest", "mean"],
        ["habitat: open", "mean"],
    ]
    assert (ms.plot.transitions(fit, "habitat").table["to_state"] > 0).all()


def test_a_state_that_belongs_to_one_animal_is_pointed_out():
    data = pd.DataFrame(
        {"id": np.repeat(["a", "b"], 100), "y": np.random.default_rng(0).normal(np.repeat([0, 9], 100))}
    )
    (caution,) = verdict.on_unlike_animals(
        ms.HMM({"y": ms.Normal()}).fit(data).time_budget("id", draws=40), ["low", "high"]
    )
    assert re.match(r"No. “low” takes >?\d+% of the time of a but", caution.answer)
    assert verdict.on_unlike_animals(results.movement().time_budget("id", draws=40), ["", ""]) == []


def test_the_largest_size_tried_is_not_passed_as_a_finding():
    counts = {"count": np.random.default_rng(1).poisson(np.tile(np.repeat([1, 9], 25), 6))}
    choices = {n: ms.compare_states(ms.HMM({"count": ms.Poisson()}), counts, range(1, n + 1)) for n in (3, 2)}
    assert [verdict.on_number(choice, list(range(1, n + 1))).grade for n, choice in choices.items()] == ["good", "care"]


def test_a_line_across_a_missed_fix_has_no_state():
    table = pd.DataFrame({"x": [0, 1, np.nan, 3, 4], "y": 0.0, "state": 2, "p1": 0.0, "p2": 1.0})
    assert unpacked(explorer(Rows(table, np.ones(5), "step"), ["a", "b"]), "step").tolist() == [2, 0, 2, 255]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.floats(0.1, 10), st.floats(0.1, 10), st.floats(-0.95, 0.95))
def test_an_ellipse_holds_95_percent_of_its_distribution(x_sd, y_sd, correlation):
    row = {"x": 0.0, "y": 0.0, "state": 1, "x_sd": x_sd, "y_sd": y_sd, "xy_correlation": correlation}
    track = pd.DataFrame([row | {"speed_lower": 0, "speed_upper": 1}])
    view = explorer(Rows(track, np.ones(1), "", layers={"fixes": track}), ["a"])
    major, minor, turn = (unpacked(view, name)[0] for name in ("major", "minor", "turn"))
    both = correlation * x_sd * y_sd
    points = np.random.default_rng(0).multivariate_normal([0, 0], [[x_sd**2, both], [both, y_sd**2]], 20_000)
    turned = points @ [1, 1j] * np.exp(-1j * turn)
    assert np.mean(np.hypot(turned.real / major, turned.imag / minor) < 1) == pytest.approx(0.95, abs=0.006)


def test_geojson_has_each_fix_with_its_state_and_is_cut_at_the_dateline(tmp_path):
    decoded = results.movement().decode()
    decoded.loc[5, ["lon", "lat"]] = np.nan
    ms.write_geojson(decoded.sample(frac=1, random_state=0), tmp_path / "states.geojson")
    features = json.loads((tmp_path / "states.geojson").read_text(), parse_constant=pytest.fail)["features"]
    points = pd.DataFrame([each["properties"] for each in features if each["geometry"]["type"] == "Point"])
    assert points.sort_values(["id", "time"])["state"].tolist() == decoded.drop(5)["state"].tolist()
    lines = [line for each in features[:2] for line in each["geometry"]["coordinates"]]
    assert len(lines) >= 4
    assert all(np.abs(np.diff(line, axis=0)).max() < 0.1 for line in lines)
    with pytest.raises(ms.DataError, match="longitude and latitude"):
        ms.write_geojson(results.counts(), tmp_path / "none.geojson")


def test_numbers_are_written_for_readers():
    assert [number(v) for v in (0.020481, 2433.2, -0.99996, 0, np.inf)] == ["0.0205", "2,433", "−1.00", "0", "∞"]
    assert [percent(v) for v in (0, 0.001, 0.5, 0.999, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]
    assert [duration(v) for v in (45, 19800, 86400, 864000)] == ["45\xa0s", "5.5\xa0h", "24\xa0h", "10\xa0days"]
