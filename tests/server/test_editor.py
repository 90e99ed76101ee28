"""The routes behind the editor find sentences, words and stored pairs, and fill in files."""

import re
import tomllib
from base64 import b64decode, b64encode
from fnmatch import fnmatch

import polib
import pytest

from nmt.server.editor.settings import described
from nmt.server.editor.static import FILES
from tests.server.serving import serving
from tests.support import ROOT, write

LONG = "one two three four five six " * 9


@pytest.fixture(scope="module")
def server(exported, tmp_path_factory):
    pairs = f"Two two. Six six.\tBeide.\nFour 12 five.\tVier 12 fünf!\n{LONG}six.\tLang.\n"
    with serving(exported, memories=[write(tmp_path_factory.mktemp("editor") / "memory.tsv", pairs)]) as server:
        yield server


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (
            "One two\r\nthree four. Five\nsix.\n\nTwo.",
            [("One two three four.", " "), ("Five six.", "\n\n"), ("Two.", "")],
        ),
        ("One thr-\nee and two-\nsix.", [("One three and two-six.", "")]),
        ("Open a file\nsave the file\nclose it", [("Open a file", "\n"), ("save the file", "\n"), ("close it", "")]),
        ("<b>One two.</b> <i>Six.</i>", [("<b>One two.</b>", " "), ("<i>Six.</i>", "")]),
        ("• One two.\n• Six.", [("• One two.", "\n"), ("• Six.", "")]),
        ("One.\nTwo two. Six six.", [("One.", "\n"), ("Two two. Six six.", "")]),
        ("1. One two.\n2. Six.", [("1. One two.", "\n"), ("2. Six.", "")]),
        (" \n", []),
    ],
)
def test_a_text_is_cut_into_sentences_that_lose_nothing(server, text, rows):
    found = server.post("/editor/sentences", q=text).content["sentences"]
    assert [(each["source"], each["gap"]) for each in found] == rows


def test_each_sentence_has_its_origin_and_only_an_identical_one_has_100_percent(server):
    answer = server.post("/explain", q=f"Three one. Four 12 five. Four 13 five.\n\n{LONG}six!").content
    fresh, same, number, letter = answer["lines"]
    assert (fresh["origin"], fresh["matches"], fresh["is_identical"]) == ("model", [], False)
    assert (same["origin"], same["is_identical"], same["matches"][0]["percent"]) == ("memory", True, 100)
    assert (number["is_identical"], letter["is_identical"], letter["matches"][0]["percent"]) == (False, False, 99)
    differences = [["same", "Four "], ["stored", "12"], ["new", "13"], ["same", " five."]]
    assert number["matches"][0]["differences"] == differences
    assert answer["translatedText"] == "{} {} {}\n\n{}".format(*(line["text"] for line in answer["lines"]))


def test_a_prefix_starts_the_translation_and_its_alternatives(server):
    (line,) = server.post("/explain", q="one six.", prefix="drei", alternatives=2).content["lines"]
    assert {each["text"][:4] for each in (line, *line["alternatives"])} == {"drei"}


def test_attention_is_between_the_words_of_any_translation(server):
    pair = {"q": "ONE <b>six</b>, (https://a.org/b?c=1) %s.", "s": "Zweiundsechs 北京 don't."}
    found = server.post("/editor/attention", **pair).content
    assert found["source"] == ["ONE", "six", ",", "(", "https://a.org/b?c=1", ")", "%s", "."]
    assert found["target"] == ["Zweiundsechs", "北", "京", "don't", "."]
    assert all(len(row) == 8 and 0 < sum(row) < 1.01 for row in found["weights"])


@pytest.mark.parametrize(
    ("code", "direction", "space"),
    [("ara", "rtl", " "), ("dv", "rtl", " "), ("az-Arab", "rtl", " "), ("az", "ltr", " "), ("zh_TW", "ltr", "")],
)
def test_a_language_tells_its_direction_and_its_spacing(code, direction, space):
    assert (described(code)["dir"], described(code)["space"]) == (direction, space)


def sources(server, name, content):
    texts = server.post("/editor/open", name=name, content=b64encode(content).decode()).content["texts"]
    return [(text["unit"], [each["source"] for each in text["sentences"]]) for text in texts]


def saved(server, name, content, *texts, **verdict):
    translations = [{"text": text, "origin": "editor"} | verdict for text in texts]
    answer = server.post("/editor/save", name=name, content=b64encode(content).decode(), translations=translations)
    return answer.content.get("error") or answer.content["broken"] or b64decode(answer.content["content"])


def test_a_page_keeps_its_encoding_and_its_tags(server):
    page = '<meta charset="windows-1252"><p>One <a href="é">two</a>. Six.</p><p>12</p><img alt="five">'.encode("cp1252")
    assert sources(server, "a.html", page) == [(1, ['One <a id="2">two</a>.', "Six."]), (0, ["five"])]
    written = saved(server, "a.html", page, 'fünf "5"', '<a id="2">Zwo</a> & <i eins.').decode("cp1252")
    assert written.endswith('<p><a href="é">Zwo</a> &amp; &lt;i eins.</p><p>12</p><img alt="fünf &quot;5&quot;">')
    assert saved(server, "a.html", page, "fünf", "Zwo eins.") == [1]
    assert b'<a href="\xe9">' in saved(server, "a.html", page, "fünf", "Zwo eins.", origin="model")
    assert "do not fit" in saved(server, "a.html", page, "fünf")


def test_equal_subtitles_may_be_translated_differently(server):
    cues = "1\r\n00:00:01,000 --> 00:00:02,000\r\n<i>{}</i>\r\n\r\n2\r\n00:00:03,000 --> 00:00:04,000\r\n<i>{}</i>\r\n"
    written = saved(server, "a.srt", cues.format("one.", "one.").encode("utf-16"), "<i>Eins.</i>", "<i>Einer.</i>")
    assert written.decode("utf-16") == cues.format("Eins.", "Einer.")


def test_an_xliff_file_gets_its_codes_back_and_says_what_is_confirmed(server):
    content = (
        b'<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2"><file source-language="en"><body>'
        b'<trans-unit id="1"><source>one <g id="7" ctype="bold">two</g></source></trans-unit></body></file></xliff>'
    )
    ((_, (source,)),) = sources(server, "a.xlf", content)
    for is_approved, state in [(True, "translated"), (False, "needs-review-translation")]:
        written = saved(server, "a.xlf", content, source.replace("two", "zwo"), is_approved=is_approved).decode()
        assert re.search(f'<target state="{state}"[^>]*>one <g id="7" ctype="bold">zwo</g></target>', written)


def test_a_message_may_number_its_placeholders_and_spell_its_count(server):
    content = (
        b'#, c-format\nmsgid "%s one %d\\n"\nmsgstr ""\n\nmsgid "done"\nmsgstr "fertig"\n\n'
        b'#, c-format\nmsgid "%d six"\nmsgid_plural "%d sixes"\nmsgstr[0] ""\nmsgstr[1] ""\n'
    )
    first, done, plural = polib.pofile(saved(server, "a.po", content, "%2$d eins %1$s", "eine", "%d sechs").decode())
    assert (first.msgstr, done.msgstr) == ("%2$d eins %1$s\n", "fertig")
    assert plural.msgstr_plural == {0: "eine", 1: "%d sechs"}
    assert saved(server, "a.po", content, "%s eins", "%s sechs", "%d sechs") == [0, 1]


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("a.txt", b"one two.", "paste its text"),
        ("a.po", b"", "is empty"),
        ("a.srt", b"one two.", "choose another file"),
        ("a.po", b"\x1f\x8b\x08\x00", "Choose one of those"),
        ("a.po", b'msgid "one"\nnonsense', "line"),
        ("a.html", b" " * 2_000_001, "over the limit"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused_by_its_own_name(server, name, content, advice):
    error = server.post("/editor/open", name=name, content=b64encode(content).decode()).content["error"]
    assert error.startswith(name)
    assert advice in error
    assert "--lines" not in error


def test_every_file_of_the_page_is_served_and_packaged():
    patterns = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-data"]["nmt"]
    files = list((ROOT / "nmt/server/page").iterdir())
    assert len(files) == len(FILES)
    assert all(any(fnmatch(f"server/page/{file.name}", pattern) for pattern in patterns) for file in files)
