import shutil
from contextlib import contextmanager
from io import BytesIO

import pytest
from PIL import Image

DESKTOP = {"viewport": {"width": 1000, "height": 900}}


@pytest.fixture(scope="session")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    with api.sync_playwright() as playwright:
        quiet = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture
def opened(browser):
    """Opens a page, which must cause no error or dialog, and no request unless the test takes it from `requests`.

    No request leaves the browser: each is answered here with a plain green tile.
    """
    tile = BytesIO()
    Image.new("RGB", (256, 256), (0, 128, 0)).save(tile, "png")

    @contextmanager
    def opening(path, **device):
        page, faults = browser.new_page(**device or DESKTOP), []
        page.requests = []
        answer = {"body": tile.getvalue(), "content_type": "image/png", "headers": {"Access-Control-Allow-Origin": "*"}}
        page.route(lambda url: not url.startswith("file:"), lambda route: route.fulfill(**answer))
        page.on(
            "request",
            lambda request: request.url.startswith((path.as_uri(), "blob:")) or page.requests.append(request.url),
        )
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.goto(path.as_uri())
        yield page
        assert page.evaluate("[...document.querySelectorAll('figure img')].every((image) => image.naturalWidth > 0)")
        page.close()
        assert (faults, page.requests) == ([], [])

    return opening
