"""Long and odd texts, whose work may grow no faster than they do.

Loops in Python are counted at two sizes. A pattern gets a text that would take it many minutes if it backtracked.
"""

import re
import sys

import pytest

from nmt import UserError
from nmt.stages.glossary import Glossary
from nmt.stages.stage import Draft
from nmt.text.phrases import Phrases
from nmt.text.sentences import sentence_ranges
from tests.documents.test_documents import HEADER, TIMES, translated
from tests.stages.test_pipeline import corpus, pipeline_for


def in_german(text):
    return text.replace("dog", "Hund")


def without_tags(text):
    return in_german(re.sub("<[^<>]*>", "", text))


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    return pipeline_for(tmp_path_factory.mktemp("long"), corpus(), glossary=Glossary([("bird", "bird")]))


def lines_run(work):
    count, before = 0, sys.gettrace()

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(before)
    return count


def assert_linear(work):
    work(2)  # compiles the patterns
    assert lines_run(lambda: work(1500)) < 3.6 * lines_run(lambda: work(500))


def assert_comes_back_whole(pipeline, middle):
    line = f"The man sees {middle}the hat."
    passage = pipeline.enter(line)
    found = passage.finish([Draft(part.text, -1.0, ("a",)) for part in passage.parts]).text
    assert re.findall(r"\S", found.casefold()) == re.findall(r"\S", line.casefold())


@pytest.mark.parametrize("each", ["<b>dog</b> ", "*dog* ", "BIRD ", "MAN {{a{}}} ", "the DOG and {} ", "A dog. "])
def test_the_stages_are_linear(pipeline, each):
    assert_linear(lambda count: assert_comes_back_whole(pipeline, "".join(map(each.format, range(count)))))


@pytest.mark.parametrize(("each", "count"), [("<br>", 30_000), ("\n", 300_000), ("🇩🇪", 30_000)])
def test_many_breaks_come_back(pipeline, each, count):
    assert_comes_back_whole(pipeline, each * count)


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


@pytest.mark.parametrize("opening", ["<a ", '<a b="', "<!-- ", "<? ", "</a "])
def test_many_tags_that_never_end_are_refused(opening):
    with pytest.raises(UserError, match=r"line 2: .* never ends, and more than 20"):
        translated("a.html", "<p>dog</p>\n" + opening * 20_000)


def test_a_script_that_never_ends_may_hold_any_number_of_angle_brackets():
    script = "<script>" + "a<b;" * 100
    assert translated("a.html", f"<p>dog</p>{script}").startswith("<p>Hund</p>")


def test_a_msgid_of_many_spaces_is_filled():
    entry = 'msgid "{0}"\nmsgstr "{1}"\n'
    message = "dog" + " " * 900_000 + "dog"
    found = translated("a.po", HEADER + entry.format(message, ""), in_german)
    is_same = found == HEADER + "#, fuzzy\n" + entry.format(message, in_german(message))
    assert is_same


@pytest.mark.parametrize(
    ("sentence", "gap"),
    [("犬が走る。", ""), ('Dr. Li says "no" twice.', " "), ("Dog " * 4000 + "runs.", " ")],
    ids=range(3),
)
def test_a_long_text_is_cut_at_each_sentence(sentence, gap):
    count = 200_000 // len(sentence)
    text = gap.join([sentence] * count)
    found = [text[start:end] for start, end in sentence_ranges(text, "en")]
    assert (set(found), len(found)) == ({sentence}, count)


def test_a_glossary_term_has_a_limit():
    assert list(Glossary([("dog " * 200, "pack")]).find("dog " * 201)) == [(0, 799, "pack")]
    with pytest.raises(UserError, match="limit of 200 words"):
        Glossary([("dog " * 20_000, "pack")])


def test_phrases_are_found_with_the_longest_first():
    phrases = Phrases(["a", "abc", "abcde", "b", ""])
    assert [phrases.ends("abcd", start) for start in range(5)] == [[3, 1], [2], [], [], []]
