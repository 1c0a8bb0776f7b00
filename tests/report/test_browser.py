"""The page as a reader uses it."""

import re
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import results
from PIL import Image

import movestate as ms
from movestate.report.explorer import TILE_SERVER, Rows, explorer
from movestate.report.page import Page

pytestmark = pytest.mark.filterwarnings("ignore::movestate.MovestateWarning")

PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
NAMES = ["=1+1", "<script>alert(1)</script>"]
ON_MAP = "(i) => [views.map.view().across(rows.X[i]), views.map.view().down(rows.Y[i])]"
ON_TIMELINE = "(i) => views.timeline.place(views.timeline.view(), i)"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    ms.write_report(results.movement().named(NAMES), path, title=results.AWKWARD[1], notes=["<b>checked</b>"])
    return path


def place_of(page, view, row):
    page.locator(view).scroll_into_view_if_needed()
    box, (x, y) = page.locator(view).bounding_box(), page.evaluate(ON_MAP if view == "#map" else ON_TIMELINE, row)
    return box["x"] + x, box["y"] + y


def saved(page, holder, kind):
    with page.expect_download() as download:
        page.locator(holder).first.get_by_role("button", name=kind).click()
    assert download.value.suggested_filename.endswith(kind.lower())
    return BytesIO(download.value.path().read_bytes())


def pinch(page, view):
    page.locator(view).scroll_into_view_if_needed()
    box, session = page.locator(view).bounding_box(), page.context.new_cdp_session(page)
    x, y = box["x"] + box["width"] / 2 + 20, box["y"] + box["height"] / 2
    for kind, gap in [("touchStart", 25), *(("touchMove", gap) for gap in (40, 60, 80, 100))]:
        session.send(
            "Input.dispatchTouchEvent",
            {"type": kind, "touchPoints": [{"x": x + side * gap, "y": y} for side in (-1, 1)]},
        )
        page.evaluate("new Promise(requestAnimationFrame)")
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def has_colour(image, colour):
    return (np.asarray(image.convert("RGB")) == tuple(bytes.fromhex(colour[1:]))).all(axis=2).any()


def test_pointing_reads_a_row_and_the_time_line_chooses_what_the_map_colours(opened, report):
    fit = results.movement()
    row = fit.decode(level=0.95).iloc[18]
    with opened(report) as page:
        page.select_option("#animal", label=row["id"])
        page.mouse.move(*place_of(page, "#timeline", 18))
        tip = page.locator("#tip").inner_text()
        assert f"{row['id']}\n{row['time']:%Y-%m-%d %H:%M:%S} UTC\n{NAMES[1]}\nProbability {row['p2']:.3f}" in tip
        assert f"Longitude {row['lon']:.5f}°" in tip
        page.mouse.move(*place_of(page, "#map", 210))
        assert page.evaluate("shown.row") == 210
        before = page.evaluate("views.map.canvas.toDataURL()")
        page.click("#closer")
        page.wait_for_function("(before) => views.map.canvas.toDataURL() !== before", arg=before)
        assert page.evaluate("[18, 150].map((i) => shown.holds(rows, i))") == [False, True]


def test_a_phone_can_tap_and_pinch_and_read_every_figure(opened, report):
    with opened(report, **PHONE) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        # Figures are lettered for 128 pixels to the inch, and 8 points must come to 9 pixels or more.
        scales = page.evaluate(
            "[...document.querySelectorAll('figure img')].filter((image) => image.checkVisibility())"
            ".map((image) => image.width / image.closest('figure').querySelector('img').getAttribute('width'))"
        )
        assert len(scales) > 10
        assert min(scales) * 8 * 128 / 72 >= 9
        page.select_option("#animal", value="0")
        page.touchscreen.tap(*place_of(page, "#timeline", 100))
        assert abs(page.evaluate("shown.row") - 100) <= 2
        page.touchscreen.tap(*place_of(page, "#map", 210))
        page.wait_for_function("() => Math.abs(shown.row - 210) <= 2")
        assert page.locator("#tip").is_visible()
        zoom, period = page.evaluate("[views.map.map.getZoom(), shown.period[1] - shown.period[0]]")
        pinch(page, "#map")
        page.wait_for_function(f"() => views.map.map.getZoom() > {zoom + 1.5}")
        pinch(page, "#timeline")
        assert page.evaluate("shown.period[1] - shown.period[0]") == pytest.approx(period / 4, rel=0.1)


def test_back_returns_to_the_animal_that_was_shown(opened, report):
    with opened(report) as page:
        page.select_option("#animal", value="1")
        page.get_by_role("link", name="Methods").click()
        page.locator("a[data-animal='0']").first.click()
        seen = [page.input_value("#animal")]
        for step in (page.go_back, page.reload, page.go_back, page.go_back, page.go_forward):
            step()
            seen.append(page.input_value("#animal"))
            assert page.evaluate("shown.animal") == int(seen[-1])
        assert seen == ["0", "1", "1", "1", "-1", "1"]


def test_tables_are_saved_and_copied_and_names_stay_text(opened, report):
    with opened(report) as page:
        assert page.locator(".source").inner_text() == results.AWKWARD[1]
        assert page.locator(".card h3").all_inner_texts() == NAMES
        assert "<b>checked</b>" in page.locator("main").inner_text()
        assert page.locator("script").count() == 3
        assert page.locator("table").count() == page.locator(".table [data-action=csv]").count() > 3
        budget = pd.read_csv(saved(page, "[data-name=time-budget-of-each-animal]", "CSV"))
        assert budget["state_name"].tolist() == [f"'{NAMES[0]}", NAMES[1]] * 2
        assert budget["share"].tolist() == pytest.approx(results.movement().time_budget("id", draws=20)["share"])
        page.locator("[data-name=time-budget]").get_by_role("button", name="Copy").click()
        page.evaluate("document.body.appendChild(document.createElement('textarea')).focus()")
        page.keyboard.press("Control+V")
        pasted = [line.split("\t") for line in page.input_value("textarea").splitlines()]
        assert [line[0] for line in pasted] == ["State", f"'{NAMES[0]}", NAMES[1]]
        assert pasted[0][1:] == ["Share of time", "Bouts", "Mean bout"]


@pytest.mark.parametrize("holder", ["[data-name=map]", "[data-name=timeline]", "figure.wide"])
def test_pictures_are_saved_as_svg_and_png(opened, report, holder):
    with opened(report) as page:
        drawing = ElementTree.parse(saved(page, holder, "SVG")).getroot()
        assert set(NAMES) <= {each.text for each in drawing.iter()}
        assert not any(each.tag.endswith("script") for each in drawing.iter())
        image = Image.open(saved(page, holder, "PNG"))
        width, height = map(float, drawing.get("viewBox").split()[2:])
        assert image.width > 2000
        assert image.width / image.height == pytest.approx(width / height, rel=0.01)
        assert all(has_colour(image, colour) for colour in ms.plot.STATE_COLOURS[:2])


def test_tiles_are_requested_only_when_the_reader_asks(opened, report):
    with opened(report) as page:
        page.get_by_label("Zoom in").click()
        page.evaluate("new Promise((done) => setTimeout(done, 400))")
        assert page.requests == []
        page.get_by_label("Satellite").check()
        page.wait_for_function("() => views.map.tiles && !views.map.tiles.isLoading()")
        assert has_colour(Image.open(saved(page, "[data-name=map]", "PNG")), "#008000")
        page.get_by_label("Coast").check()
        assert page.requests
        assert all(re.fullmatch(rf"{TILE_SERVER}/.*/World_Imagery/.*/\d+/\d+/\d+", url) for url in page.requests)
        page.requests.clear()


def test_print_keeps_the_maps_proportions_and_unfolds_every_table(opened, report):
    with opened(report) as page:
        live = page.locator("#map").bounding_box()
        page.evaluate(
            "addEventListener('beforeprint', () => (stillFolded = document.querySelector('details:not([open])')))"
        )
        assert page.pdf(format="A4").startswith(b"%PDF")
        assert page.evaluate("stillFolded") is None
        assert page.locator("details:not([open])").count() > 0
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 680, "height": 900})
        printed = page.locator("#printed-map").bounding_box()
        assert printed["width"] / printed["height"] == pytest.approx(live["width"] / live["height"], rel=0.005)
        assert has_colour(Image.open(BytesIO(page.locator("#printed-map").screenshot())), ms.plot.STATE_COLOURS[1])
        assert page.evaluate(
            "[...document.querySelectorAll('.scroll')].every((box) => box.scrollWidth <= box.clientWidth)"
        )


def test_a_walks_ellipse_is_drawn_to_scale_and_explained(opened, tmp_path):
    posterior, path = results.walk(), tmp_path / "report.html"
    track = posterior.track().assign(x_sd=3.0, y_sd=1.0, xy_correlation=0.0)
    ms.write_report(posterior, path, receivers=pd.DataFrame({"lon": [-179.99], "lat": [0.0]}), table=track)
    with opened(path) as page:
        corners = page.evaluate("views.map.region(views.map.view(), 18).map(([x, y]) => views.map.view().place(x, y))")
        reach = [111.2 * np.ptp([corner[axis] for corner in corners]) / 2 for axis in ("lng", "lat")]
        assert reach == pytest.approx([3 * 2.448, 2.448], rel=0.01)
        page.mouse.move(*place_of(page, "#map", 18))
        assert "an ellipse of 15 km by 4.9 km" in page.locator("#tip").inner_text()
        page.evaluate("views.map.map.zoomOut(1.5, {animate: false}); 0")
        for layer in ("regions", "draws", "fixes", "outliers", "receivers"):
            before = page.evaluate("views.map.canvas.toDataURL()")
            page.click(f"input[name={layer}]")
            assert page.evaluate("views.map.canvas.toDataURL()") != before, layer
        assert "95% likely to lie inside an ellipse" in page.locator("#explorer").inner_text()


def test_a_plain_series_has_a_time_line_and_no_map(opened, tmp_path):
    choice, path = results.counts(), tmp_path / "report.html"
    ms.write_report(choice, path)
    with opened(path) as page:
        page.mouse.move(*place_of(page, "#timeline", 20))
        tip = page.locator("#tip").inner_text()
        assert re.fullmatch(rf"Row 21\nState 2: high count\n.*\ncount: {choice.best.data['count'][20]}", tip)
        assert page.locator("tr.marked td").first.inner_text() == "2"
        assert page.evaluate("typeof L") == "undefined"


@pytest.mark.parametrize("is_walk", [False, True])
def test_a_million_fixes_stay_small_and_are_not_painted_while_dragged(opened, tmp_path, is_walk):
    rng, path = np.random.default_rng(0), tmp_path / "report.html"
    table = pd.DataFrame(
        rng.normal(0, 0.001, (1_000_000, 2)).cumsum(axis=0) + np.array([5, 60]), columns=["lon", "lat"]
    )
    table = table.assign(
        id=1, segment=1, time=pd.date_range("2020", periods=len(table), freq="min", tz="UTC"), state=1, p1=1.0
    )
    layers = {"fixes": table, "draws": table[:100_000].assign(draw=1)} if is_walk else {}
    more = ["x_sd", "y_sd", "xy_correlation", "speed_lower", "speed_upper"] if is_walk else ["p1_lower", "p1_upper"]
    rows = Rows(table.assign(**dict.fromkeys(more, 0.1)), rng.random(len(table)), "step", layers=layers)
    path.write_text(Page(None, "", "", explorer(rows, ["State 1"])).html(), "utf-8")
    assert path.stat().st_size < 10e6
    with opened(path) as page:
        assert re.search(r"one row in \d+ is drawn", page.locator("#explorer").inner_text())
        page.evaluate("window.paints = 0; views.map.paint = () => paints++; 0")
        page.mouse.move(500, 400)
        page.mouse.down()
        page.mouse.move(400, 350, steps=5)
        assert page.evaluate("paints") == 0
        page.mouse.up()
        page.wait_for_function("() => paints === 1")
