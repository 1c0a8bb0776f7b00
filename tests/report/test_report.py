import json
import re
import shutil
from base64 import b64decode
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import results

import movestate as ms
from movestate.report import findings
from movestate.report.explorer import explorer
from movestate.report.page import Page
from movestate.report.wording import duration, number, percent

pytestmark = pytest.mark.filterwarnings("ignore::movestate.MovestateWarning")


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    with api.sync_playwright() as playwright:
        quiet = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@contextmanager
def opened(browser, path):
    """The page, which must cause no error, dialog or request."""
    page, faults = browser.new_page(viewport={"width": 1000, "height": 1400}), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
    page.goto(path.as_uri())
    yield page
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    page.close()
    assert faults == []


def point_at(page, row):
    """Move the mouse to a row of the first canvas, and give its place."""
    box = page.locator("canvas").first.bounding_box()
    x, y = page.evaluate("(i) => [views[0].across(views[0].xs[i]), views[0].down(views[0].ys[i])]", row)
    page.mouse.move(box["x"] + x, box["y"] + y)
    return box["x"] + x, box["y"] + y


def zoom_on(page, row):
    """Zoom in each of the ways, keeping the row under the mouse, and give what the page then says of it."""
    picture = "document.querySelector('canvas').toDataURL()"
    before, place = page.evaluate(picture), point_at(page, row)
    page.mouse.dblclick(*place)
    page.mouse.wheel(0, -100)
    page.wait_for_function("views[0].magnification > 2.5")
    page.evaluate("new Promise(requestAnimationFrame)")
    assert page.evaluate(picture) != before
    assert point_at(page, row) == pytest.approx(place, abs=4)
    return page.locator("#tip").inner_text()


def test_the_report_of_a_fit(browser, tmp_path):
    fit, path = results.movement(), tmp_path / "report.html"
    ms.write_report(fit, path, title=results.AWKWARD[1], notes=["<b>checked</b>"])
    row = fit.decode(level=0.95).iloc[18]
    with opened(browser, path) as page:
        tip = zoom_on(page, 18)
        assert f"{row['id']}\n{row['time']:%Y-%m-%d %H:%M:%S} UTC\nState 2, probability {row['p2']:.3f}" in tip
        assert f"Longitude {row['lon']:.5f}°" in tip
        page.select_option(
            "#animal", label=results.AWKWARD[0] if row["id"] != results.AWKWARD[0] else results.AWKWARD[1]
        )
        assert page.evaluate("timeline.span") == [300, 600]
        assert page.locator(".source").inner_text() == results.AWKWARD[1]
        assert "<b>checked</b>" in page.locator("main").inner_text()
        assert re.search(r"Mean step: (0\.9\d+|1\.0\d) km\s+Nearly straight", page.locator(".card").last.inner_text())
        assert "What changes behaviour" in page.locator("h2").all_inner_texts()
        call = page.locator("pre").inner_text()
    repeated = {"data": fit.data}
    exec(call, repeated)
    assert repeated["result"].log_likelihood == fit.log_likelihood


def test_the_report_of_a_comparison_of_a_plain_series(browser, tmp_path):
    choice, path = results.counts(), tmp_path / "report.html"
    ms.write_report(choice, path)
    with opened(browser, path) as page:
        assert page.locator("h1").inner_text() == "Recommended: 2 states"
        assert page.locator("tr.marked td").first.inner_text() == "2"
        assert re.fullmatch(rf"Row 21\nState 2, .*\ncount: {choice.best.data['count'][20]}", zoom_on(page, 20))
        assert "misfits" in page.locator(".lead").inner_text()  # Every bout is 15 rows long.
        page.set_viewport_size({"width": 1, "height": 1})
        page.set_viewport_size({"width": 400, "height": 800})
        page.wait_for_function("laidOutWidth < 400")
        with page.expect_download() as download:
            page.get_by_text("Save numbers").first.click()
        assert pd.read_csv(download.value.path()).query("series == 'data'")["percent"].sum() == pytest.approx(100)


def test_the_report_of_a_walk(browser, tmp_path):
    posterior, path = results.walk(), tmp_path / "report.html"
    ms.write_report(posterior, path, receivers=pd.DataFrame({"lon": [-179.99], "lat": [0.0]}))
    row = posterior.track().iloc[18]
    with opened(browser, path) as page:
        assert f"State {row['state']}, probability {row[f'p{row.state}']:.3f}" in zoom_on(page, 18)
        for layer in ("draws", "fixes", "outliers", "receivers"):
            page.uncheck(f"input[name={layer}]")
        assert ("NOT converge" in page.locator("header").inner_text()) == (not posterior.converged)
        assert "seed 1" in page.locator("section").last.inner_text()


def test_a_state_that_belongs_to_one_animal_is_pointed_out():
    data = pd.DataFrame(
        {"id": np.repeat(["a", "b"], 100), "y": np.random.default_rng(0).normal(np.repeat([0, 9], 100))}
    )
    (caution,) = findings.unlike_animals(ms.HMM({"y": ms.Normal()}).fit(data).time_budget("id", draws=40))
    assert re.match(r"State 1 takes >?\d+% of the time of a but", caution)
    assert findings.unlike_animals(results.movement().time_budget("id", draws=40)) == []


def test_a_line_across_a_missed_fix_has_no_state():
    table = pd.DataFrame({"x": [0, 1, np.nan, 3, 4], "y": 0.0, "state": 2, "p1": 0.0, "p2": 1.0})
    _, packed = explorer(table, np.ones(5), "step", 2)["rows"]["step"]
    assert list(b64decode(packed)) == [2, 0, 2, 255]


def test_a_million_rows_stay_under_15_mb(browser, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "report.html"
    table = pd.DataFrame(rng.normal(size=(1_000_000, 2)).cumsum(axis=0), columns=["x", "y"])
    table = table.assign(state=1, p1=rng.random(len(table)), p1_lower=0.0, p1_upper=1.0)
    path.write_text(Page(None, "", "", [], [], explorer(table, rng.random(len(table)), "step", 1)).html(), "utf-8")
    assert path.stat().st_size < 10e6
    with opened(browser, path) as page:
        assert "one row in 5" in page.locator("figcaption").inner_text()
        assert "State 1" in zoom_on(page, 1000)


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
    assert [duration(v) for v in (45, 19800, 86400, 864000)] == ["45 s", "5.5 h", "24 h", "10 days"]
