"""These tests check that long and odd documents take linear time, or are refused."""

import re

import pytest

from nmt import UserError
from tests.documents.support import HEADER, TIMES, translated
from tests.stages.support import (
    assert_linear,
)


def in_german(text):
    return text.replace("dog", "Hund")


def without_tags(text):
    return in_german(re.sub("<[^<>]*>", "", text))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "start", "each", "model"),
    [
        ("a.srt", f"1\n{TIMES}\n", "dog\n", in_german),
        ("a.srt", f"1\n{TIMES}\n", "<font color=#{}>dog</font>", in_german),
        ("a.html", "<p>", "<b>dog</b>", without_tags),
    ],
)
def test_documents_are_linear(name, start, each, model):
    def work(count):
        text = start + "".join(map(each.format, range(count)))
        assert translated(name, text, model) == in_german(text)

    assert_linear(work)


@pytest.mark.slow
@pytest.mark.parametrize("opening", ["<a ", '<a b="', "<!-- ", "<? ", "</a "])
def test_many_tags_that_never_end_are_refused(opening):
    with pytest.raises(UserError, match=r"line 2: .* never ends, and more than 20"):
        translated("a.html", "<p>dog</p>\n" + opening * 20_000)


def test_a_script_that_never_ends_may_hold_any_number_of_angle_brackets():
    script = "<script>" + "a<b;" * 100
    assert translated("a.html", f"<p>dog</p>{script}").startswith("<p>Hund</p>")


@pytest.mark.slow
def test_a_msgid_of_many_spaces_is_filled():
    entry = 'msgid "{0}"\nmsgstr "{1}"\n'
    message = "dog" + " " * 900_000 + "dog"
    found = translated("a.po", HEADER + entry.format(message, ""), in_german)
    is_same = found == HEADER + "#, fuzzy\n" + entry.format(message, in_german(message))
    assert is_same


@pytest.mark.slow
@pytest.mark.parametrize("opening", ["{{ ", "{% ", "{% raw %}", "@a(", "@{", "{if ", "} "])
def test_template_code_that_never_ends_is_text(opening):
    assert translated("a.html", f"<p>{opening * 5000}</p><p>dog</p>", in_german).endswith("<p>Hund</p>")
