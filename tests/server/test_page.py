"""The server's page works in Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.server.serving import serving
from tests.support import write

CHROMIUM = os.environ.get("NMT_CHROMIUM") or next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no Chromium is installed, and NMT_CHROMIUM names none")
SCRIPT = "<script>document.title='run'</script><img src=x onerror=\"document.title='run'\">"


@pytest.fixture
def page():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as browser:
        yield browser.new_page(viewport={"width": 320, "height": 700})


@pytest.mark.slow
def test_a_translator_works_on_a_narrow_screen_by_keyboard(page, exported):
    memory = write("memory.tsv", f"two five one four.\tApproved.\nthree.\t{SCRIPT}\nשלום עולם.\tمرحبا بالعالم.\n")
    requests, errors, output = [], [], page.locator("#translation")
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    with serving(exported, memories=[memory], api_key="sesame") as server:
        page.goto(server.url)
        expect(page.get_by_label("Languages")).to_have_value("en|de")
        expect(page.get_by_label("Text")).to_be_focused()
        page.keyboard.type("two five one six.")
        expect(page.get_by_role("alert")).to_contain_text("API key")
        page.keyboard.press("Shift+Tab")
        page.keyboard.type("sesame")
        expect(output).to_have_text("zwei fünf eins sechs.")
        expect(page.locator("dt")).to_contain_text(["From the model", "Confidence", "Alternatives", "Memory match"])
        expect(page.locator("dd").last).to_have_text("Approved.")
        for cells in page.locator("tbody tr").evaluate_all(
            "rows => rows.map(row => [...row.cells].slice(1).map(cell => parseInt(cell.title)))"
        ):
            assert sum(cells) == pytest.approx(100, abs=4)
        expect(page.get_by_role("rowheader").first).to_have_text("zwei")
        for _ in range(3):
            page.keyboard.press("Tab")
        expect(page.get_by_role("group", name="Attention")).to_be_focused()

        page.get_by_label("Text").fill(f"one {SCRIPT}\nthree.\n" + "one two six five " * 9 + "\n" + "x" * 80)
        expect(output).to_contain_text(f"\n{SCRIPT}\n")
        expect(page.locator("dt", has_text="Warnings").first).to_be_visible()
        assert (page.title(), page.locator("main script, main img").count()) == ("nmt", 0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 320

        page.get_by_label("Text").fill("שלום עולם.")
        expect(output).to_have_text("مرحبا بالعالم.")
        for each in (output, page.get_by_label("Text"), page.locator("h2")):
            expect(each).to_have_css("direction", "rtl")
    assert errors == []
    assert all(url.startswith((server.url, "data:")) for url in requests)
