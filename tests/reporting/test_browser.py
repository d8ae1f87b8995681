import io
import shutil

import matplotlib.image
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

pytestmark = pytest.mark.external

CHARTS = 8


@pytest.fixture(scope="module")
def browser():
    found = [path for name in ("chromium", "chromium-browser", "google-chrome") if (path := shutil.which(name))]
    assert found, "This test needs Chromium on PATH. On Debian: apt-get install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found[0], args=["--disable-gpu", "--disable-quic"])


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_draws_offline_and_names_stay_text(browser, marked_up, width):
    file, markup = marked_up
    page, requests, faults = browser.new_page(viewport={"width": width, "height": 800}, offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.goto(file.as_uri())

    assert (requests, faults) == ([file.as_uri()], [])
    assert page.locator("img").count() == CHARTS
    for chart in page.locator("img").all():
        pixels = matplotlib.image.imread(io.BytesIO(chart.screenshot()))[..., :3] * 255
        assert (np.ptp(pixels, axis=-1) > 80).sum() > 50, chart.get_attribute("alt")
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.evaluate("[...document.querySelectorAll('.scroll')].every(box => box.scrollWidth <= box.clientWidth)")

    assert page.locator("script, [onerror], dd b, #findings i").count() == 0
    assert page.title().startswith("a&amp;b.csv")
    for names in (".people tbody th", ".launches tbody th", ".guess", "#findings p", "#changed tbody th"):
        assert markup[:40] in page.locator(names).first.inner_text()
    assert "<b>on</b>" in page.locator("dl").inner_text()
