"""The editor works in Chromium, against a real server with an ONNX export."""

import json
import os
import re
import shutil
from pathlib import Path

import polib
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.server.serving import relabelled, serving
from tests.support import write

CHROMIUM = os.environ.get("NMT_CHROMIUM") or next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CHROMIUM, reason="no Chromium is installed, and NMT_CHROMIUM names none"),
]
SCRIPT = "<script>document.title='run'</script><img src=x onerror=\"document.title='run'\">"
LABELS_STAY_IN_VIEW = """frame => {
    frame.scrollTo(9999, 9999);
    const labels = ["thead th:last-child", "tbody tr:last-child th"].map((label) => frame.querySelector(label));
    const [box, column, row] = [frame, ...labels].map((each) => each.getBoundingClientRect());
    return frame.scrollTop > 0 && frame.scrollLeft > 0 && column.top >= box.top && row.left >= box.left;
}"""
PHONE = {"viewport": {"width": 320, "height": 640}, "has_touch": True, "is_mobile": True}


class Editor:
    """Drives the page as a user does, by the labels that a screen reader says."""

    def __init__(self, page):
        self.page, self.keys, self.alert = page, page.keyboard, page.get_by_role("alert")

    def source(self, number=1):
        return self.page.get_by_label(f"Source, sentence {number}", exact=True)

    def target(self, number=1):
        return self.page.get_by_label(f"Translation, sentence {number}", exact=True)

    def row(self, number=1):
        return self.page.locator(".row").nth(number - 1)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def shows(self, *targets):
        expect(self.page.locator(".row")).to_have_count(len(targets))
        for number, text in enumerate(targets, 1):
            expect(self.target(number)).to_have_value(text)
        expect(self.page.locator(".row.waiting")).to_have_count(0)

    def hold(self, route):
        """Keeps the requests for a route from the server, and returns the list in which they wait."""
        held = []
        self.page.route(f"**/{route}", lambda request: held.append(request))
        return held

    def wait_for(self, held):
        for _ in range(1500):
            if held:
                return held.pop(0)
            self.page.wait_for_timeout(20)
        pytest.fail("the page sent no such request")

    def open_file(self, path):
        with self.page.expect_file_chooser() as chooser:
            self.button("Open a file").click()
        chooser.value.set_files(path)

    def download(self):
        with self.page.expect_download() as download:
            self.button("Download").click()
        return download.value.suggested_filename, Path(download.value.path()).read_bytes()


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as browser:
        yield browser


@pytest.fixture(scope="module")
def server(exported, tmp_path_factory):
    """The toy model has never seen a capital, so the memory has the sentences that start with one."""
    pairs = "Two five one.\tZwei fünf eins.\nSix three.\tSechs drei.\nFour.\tVier.\n"
    with serving(exported, memories=[write(tmp_path_factory.mktemp("page") / "memory.tsv", pairs)]) as server:
        yield server


@pytest.fixture
def visit(browser):
    """Opens a server's page in a new profile. The page must raise nothing, break no policy and ask no other host."""
    contexts, faults = [], []

    def visit(server, **device):
        contexts.append(browser.new_context(permissions=["clipboard-read", "clipboard-write"], **device))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith((server.url, "data:", "blob:")) or faults.append(sent.url))
        page.goto(server.url)
        expect(page.locator("#learning")).not_to_be_empty()
        return Editor(page)

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


def test_a_text_is_typed_completed_and_copied_by_keyboard(visit, server):
    editor = visit(server)
    keys, ghost = editor.keys, editor.page.locator(".ghost")
    expect(editor.source()).to_be_focused()
    keys.type("Two five one. Six")
    expect(editor.source(2)).to_be_focused()
    keys.type(" three.\nfour one two.")
    editor.shows("Zwei fünf eins.", "Sechs drei.", "vier eins zwei.")

    keys.press("Tab")
    expect(editor.target(3)).to_be_focused()
    keys.press("Control+A")
    keys.type("vi")
    expect(ghost).to_have_text("er eins zwei.")
    keys.press("ArrowRight")
    expect(editor.target(3)).to_have_value("vier ")
    keys.type("drei")
    expect(ghost).to_have_text(re.compile(r"\.$"))
    offered = ghost.text_content()
    keys.press("Tab")
    expect(editor.target(3)).to_have_value(f"vier drei{offered}")
    keys.press("Tab")
    expect(editor.button("Confirm sentence 3")).to_be_focused()

    editor.button("Copy the translation").press("Enter")
    expect(editor.page.get_by_role("status")).to_have_text("Copied.")
    assert editor.page.evaluate("navigator.clipboard.readText()") == f"Zwei fünf eins. Sechs drei.\nvier drei{offered}"


def test_an_offer_in_the_middle_replaces_the_rest_only_when_asked_to(visit, server):
    editor = visit(server)
    editor.source().fill("two five one.")
    editor.shows("zwei fünf eins.")
    editor.target().fill("zwei  Meins.")
    editor.keys.press("Home")
    for key in [*["ArrowRight"] * 5, "f"]:
        editor.keys.press(key)
    expect(editor.page.get_by_role("button", name="Go on with")).to_contain_text("ünf eins.")
    editor.keys.press("Tab")
    editor.shows("zwei f Meins.")
    editor.keys.press("Shift+Tab")
    editor.keys.insert_text("ü")
    expect(editor.page.get_by_role("button", name="Go on with")).to_contain_text("nf eins.")
    editor.keys.press("Alt+Enter")
    editor.shows("zwei fünf eins.")


def test_a_phone_takes_an_offer_while_its_keyboard_composes_and_reads_a_long_map(visit, server):
    editor = visit(server, **PHONE)
    editor.source().fill("two five one.")
    editor.shows("zwei fünf eins.")
    editor.target().fill("")
    keyboard = editor.page.context.new_cdp_session(editor.page)
    keyboard.send("Input.imeSetComposition", {"text": "zw", "selectionStart": 2, "selectionEnd": 2})
    editor.button("Take a word").tap()
    expect(editor.target()).to_have_value("zwei ")
    editor.button("Take all").tap()
    expect(editor.target()).to_have_value("zwei fünf eins.")

    editor.source().fill("one two six five " * 10 + "https://example.org/" + "x" * 80)
    editor.target().fill("eins zwei sechs fünf " * 10)
    editor.button("Attention map").tap()
    expect(editor.page.get_by_role("rowheader")).to_have_count(40)
    expect(editor.page.get_by_role("columnheader")).to_have_count(42)
    frame = editor.page.get_by_role("group", name="Attention map")
    assert frame.evaluate(LABELS_STAY_IN_VIEW)
    assert editor.page.evaluate("document.documentElement.scrollWidth") <= 320
    editor.target().fill("eins " * 300)
    expect(editor.row()).to_contain_text("There is no map. The text has over 250 words.")


def test_an_alternative_is_picked_and_the_map_and_the_lit_words_follow(visit, server):
    editor = visit(server)
    editor.source().fill("two five one.")
    editor.shows("zwei fünf eins.")
    editor.button("Attention map").click()
    expect(editor.page.get_by_role("rowheader")).to_have_text(["zwei", "fünf", "eins", "."])
    cells = editor.page.locator("tbody tr").nth(1).locator("td")
    weights = cells.evaluate_all("cells => cells.map(cell => parseInt(cell.title))")
    assert sum(weights) == pytest.approx(100, abs=3)
    strongest = ["two", "five", "one", "."][weights.index(max(weights[:-1]))]

    editor.target().press("Home")
    for _ in range(6):
        editor.keys.press("ArrowRight")
    expect(editor.page.locator(".pointed")).to_have_text("fünf")
    expect(editor.page.locator(".lit", has_text=strongest)).to_have_css("--strength", "1")
    box = editor.page.locator(".word", has_text="eins").bounding_box()
    editor.page.mouse.move(box["x"] + 5, box["y"] + 5)
    expect(editor.page.locator(".pointed")).to_have_text("eins")

    choice = editor.page.get_by_role("group", name="Alternatives").get_by_role("button").first
    text = choice.text_content()
    choice.click()
    editor.shows(text)
    expect(editor.page.get_by_role("rowheader")).to_have_text(re.findall(r"\w+|\.", text))
    editor.keys.press("Control+Z")
    editor.shows("zwei fünf eins.")


def test_confirming_teaches_the_model_and_refreshes_only_untouched_sentences(visit, exported, tmp_path):
    with serving(exported, corrections=tmp_path / "corrections.jsonl") as server:
        editor = visit(server)
        editor.source().fill("two five one.\n\ntwo five one.\n\ntwo five one.\n\ntwo five six.")
        editor.shows(*["zwei fünf eins."] * 3, "zwei fünf sechs.")
        editor.target(3).fill("Meins.")
        editor.target(1).fill("Zwo fünf eins.")
        editor.keys.press("Control+Enter")
        expect(editor.target(2)).to_be_focused()
        expect(editor.target(2)).to_have_value("Zwo fünf eins.")
        expect(editor.row(1)).to_contain_text("Confirmed learnt")
        expect(editor.row(2)).to_contain_text("Memory 100% match")
        expect(editor.target(3)).to_have_value("Meins.")
        expect(editor.row(4).get_by_role("deletion")).to_have_text("one")
        expect(editor.row(4).get_by_role("insertion")).to_have_text("six")
        assert server.post(q="two five one.").content["translatedText"] == "Zwo fünf eins."

        editor.button("Confirm sentence 1").click()
        expect(editor.target(2)).to_have_value("zwei fünf eins.")
        expect(editor.target(1)).to_have_value("Zwo fünf eins.")

        editor.button("Confirm sentence 3").click()
        expect(editor.row(3)).to_contain_text("Confirmed learnt")
        editor.source(2).fill("two  five one.")
        expect(editor.target(2)).to_have_value("Meins.")
        editor.button("Confirm sentence 3").click()
        expect(editor.target(2)).to_have_value("zwei fünf eins.")

        editor.open_file(write("forms.pot", 'msgid "six."\nmsgid_plural "six."\nmsgstr[0] ""\nmsgstr[1] ""\n'))
        expect(editor.row(1)).to_contain_text("Form for 1")
        editor.button("Confirm sentence 1").click()
        expect(editor.row(1)).to_contain_text("Confirmed kept in this browser only")


def test_work_outlasts_an_edit_of_the_source_a_reload_and_clearing(visit, server):
    editor = visit(server)
    expect(editor.page.locator("#learning")).to_contain_text("keeps no corrections")
    editor.source().fill("Two five\none. Six three.")
    editor.shows("Zwei fünf eins.", "Sechs drei.")
    editor.target(1).fill("Meins.")
    editor.button("Confirm sentence 1").click()
    expect(editor.row(1)).to_contain_text("Confirmed kept in this browser only")
    editor.source(1).fill("Four. Two five one.")
    editor.shows("Vier.", "Meins.", "Sechs drei.")
    editor.source(2).fill("Two five.")
    expect(editor.row(2)).to_contain_text("The source has changed")
    editor.target(3).fill("Deins.")
    editor.page.reload()
    editor.shows("Vier.", "Meins.", "Deins.")

    editor.button("Clear").click()
    editor.shows("")
    editor.page.reload()
    editor.button("Undo").click()
    editor.shows("Vier.", "Meins.", "Deins.")
    editor.source(3).press("Home")
    editor.keys.press("Backspace")
    editor.shows("Vier.", "Meins. Deins.")

    editor.page.evaluate("dispatchEvent(new Event('blur'))")  # Without a screen, a tab never loses the focus.
    other_tab = Editor(editor.page.context.new_page())
    other_tab.page.goto(server.url)
    other_tab.target(1).fill("Seins.")
    editor.shows("Seins.", "Meins. Deins.")


def test_a_late_answer_replaces_nothing_newer(visit, server):
    editor = visit(server)
    held = editor.hold("explain")
    editor.source().fill("one two.")
    late = editor.wait_for(held)
    editor.source().fill("six five.")
    late.continue_()
    newer = editor.wait_for(held)
    expect(editor.target()).to_have_value("")
    editor.target().fill("Meins.")
    newer.continue_()
    editor.wait_for(held).continue_()
    expect(editor.page.get_by_role("group", name="Alternatives")).to_contain_text("sechs fünf.")
    editor.shows("Meins.")


def test_doubts_stand_out_with_their_reasons(visit, server):
    def doubt(route):
        answer = route.fetch().json()
        answer["lines"][0] |= {"warnings": ["omitted", "doubtful"], "omitted_words": ["one"], "added_words": []}
        route.fulfill(json=answer)

    editor = visit(server)
    editor.page.route("**/explain", doubt)
    editor.source().fill("two stones one.")
    expect(editor.page.locator(".suspect")).to_have_text("one")
    expect(editor.target()).to_have_accessible_description(re.compile("left out: “ ?one ?”.*unsure"))
    editor.button("1 to check").click()
    expect(editor.target()).to_be_focused()
    editor.keys.press("Control+Enter")
    expect(editor.page.locator(".flagged")).to_have_count(0)
    editor.page.unroute_all(behavior="wait")


def test_a_catalogue_comes_back_with_the_edits_in_it_after_a_reload(visit, server):
    entries = ['msgid "one two."', '#, c-format\nmsgid "six %s five."', 'msgid "four."']
    editor = visit(server)
    editor.open_file(write("app.pot", "".join(f'{entry}\nmsgstr ""\n\n' for entry in entries)))
    expect(editor.target(3)).to_have_value("vier.")
    editor.target(1).fill('Eins, "zwo".')
    editor.keys.press("Control+Enter")
    editor.target(2).fill("sechs fünf.")
    editor.page.reload()
    editor.button("Download").click()
    expect(editor.alert).to_contain_text("Nothing was downloaded")
    expect(editor.target(2)).to_be_focused()
    editor.target(2).fill("%s sechs fünf.")
    name, content = editor.download()
    written = [(entry.msgstr, entry.fuzzy) for entry in polib.pofile(content.decode())]
    assert (name, written) == ("app.de.po", [('Eins, "zwo".', False), ("%s sechs fünf.", True), ("vier.", True)])


def test_a_bad_file_is_explained_and_an_old_encoding_can_be_chosen(visit, server):
    editor = visit(server)
    editor.source().fill("one.")
    editor.open_file(write("notes.xlf", "<xliff><file>"))
    expect(editor.alert).to_contain_text("notes.xlf")
    editor.open_file(write("big.po", "#" * 2_000_001))
    expect(editor.alert).to_contain_text("big.po is too large")
    editor.shows("eins.")
    editor.open_file(write("film.srt", "1\n00:00:01,000 --> 00:00:02,000\ntwo café.\n".encode("cp1252")))
    expect(editor.alert).to_contain_text("Choose its encoding")
    editor.button("Try again").click()
    expect(editor.source()).to_have_value("two café.")


def test_a_stopped_server_is_explained_and_a_confirmation_waits_for_it(visit, exported, tmp_path):
    with serving(exported, corrections=tmp_path / "corrections.jsonl") as server:
        editor = visit(server)
        editor.source().fill("one two.\n\nsix.")
        editor.shows("eins zwei.", "sechs.")
    editor.source(2).fill("five.")
    expect(editor.alert).to_contain_text("cannot be reached. Check that it is running")
    editor.shows("eins zwei.", "")
    editor.target(1).fill("Meins.")
    editor.button("Confirm sentence 1").click()
    expect(editor.row(1)).to_contain_text("not learnt yet")
    expect(editor.row(2)).to_contain_text("Not translated")
    with serving(exported, corrections=tmp_path / "corrections.jsonl", port=server.port) as server:
        editor.button("Try again").dispatch_event("click")
        expect(editor.row(1)).to_contain_text("Confirmed learnt")
        expect(editor.row(2)).to_contain_text("Model")
        expect(editor.alert).to_be_hidden()
        assert server.post(q="one two.").content["translatedText"] == "Meins."


def test_a_hanging_busy_or_failing_server_is_explained(visit, server):
    editor = visit(server)
    editor.page.clock.install()
    held = editor.hold("explain")
    editor.source().fill("one two.")
    editor.wait_for(held)
    editor.page.clock.fast_forward(31_000)
    expect(editor.alert).to_contain_text("has not answered for 30 seconds")
    for status, code, advice in [(429, "busy", "Wait a moment"), (500, "failed", "tell whoever runs the server")]:
        editor.button("Try again").click()
        editor.wait_for(held).fulfill(status=status, body=json.dumps({"error": "no.", "code": code}))
        expect(editor.alert).to_contain_text(advice)
    editor.page.unroute_all()
    editor.button("Try again").click()
    editor.shows("eins zwei.")


def test_a_wrong_key_and_a_long_text_are_explained(visit, exported):
    with serving(exported, api_key="sesame", max_characters=40) as server:
        editor = visit(server)
        editor.source().fill("one two.")
        expect(editor.alert).to_contain_text("needs an API key")
        editor.page.get_by_label("API key").fill("barley")
        editor.keys.press("Enter")
        expect(editor.alert).to_contain_text("did not accept this API key")
        editor.page.get_by_label("API key").fill("sesame")
        editor.keys.press("Enter")
        editor.shows("eins zwei.")
        editor.source().fill("one " * 11)
        expect(editor.alert).to_contain_text("It has 43 characters, and this server takes 40 at a time. Shorten it")
        editor.shows("")
        editor.page.reload()
        editor.source().fill("six.")
        editor.shows("sechs.")
        expect(editor.alert).to_be_hidden()


def test_each_side_runs_in_its_languages_direction_also_after_a_swap(visit, exported):
    memory = write("memory.csv", "en,ar\nسلمى one.,Salma واحد اثنان.\n")
    with serving(relabelled(exported, "en", "ar"), relabelled(exported, "ar", "en"), memories=[memory]) as server:
        editor = visit(server)
        editor.source().fill("سلمى one.")
        editor.shows("Salma واحد اثنان.")
        expect(editor.source()).to_have_css("direction", "ltr")
        expect(editor.target()).to_have_css("direction", "rtl")
        editor.target().fill("Salma وا")
        editor.keys.press("ArrowLeft")
        editor.shows("Salma واحد ")
        editor.keys.press("Tab")
        editor.button("Swap the languages").click()
        expect(editor.source()).to_have_value("Salma واحد اثنان.")
        expect(editor.source()).to_have_css("direction", "rtl")
        expect(editor.target()).to_have_css("direction", "ltr")
        expect(editor.page.get_by_label("Source language")).to_have_value("ar")


def test_text_stays_text(visit, exported):
    with serving(exported, memories=[write("memory.tsv", f"three {SCRIPT} four\t{SCRIPT} drei\n")]) as server:
        editor = visit(server)
        editor.source().fill(f"three {SCRIPT} five")
        editor.button("Attention map").click()
        expect(editor.page.get_by_role("table")).to_be_visible()
        editor.page.get_by_title("Use the stored translation").click()
        editor.shows(f"{SCRIPT} drei")
        editor.open_file({"name": "<img src=x>.po", "mimeType": "text/plain", "buffer": b"nonsense"})
        expect(editor.alert).to_contain_text("<img src=x>.po")
        assert (editor.page.title(), editor.page.locator("body script, body img").count()) == ("nmt", 0)
