"""A translation starts with its prefix, whatever that is, and still has each span and tag once."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt import Sampling, Translator
from nmt.errors import UserError
from tests.support import write

TAGGED = "two <b>five %s</b> six <i>one</i> 1374 {name}."
SPANS = ("<b>", "</b>", "<i>", "</i>", "%s", "1374", "{name}")
SOURCES = [
    "one two three.",
    TAGGED,
    "One two. Three four. Five.",
    "SIX ONE TWO.",
    "_Two five",
    "  -a, --all    one two\n  -b, --best   three four\n",
    "<p>one two.</p><p>three.</p>",
    "one {n, plural, one {# two} other {# three}} four.",
    '- "one **two** caf&eacute;."',
    "%s: %d",
    "one " * 40,
    "",
]
FRAGMENTS = [
    "eins",
    "zw",
    "ZWEI",
    "fü",
    "u\u0308",
    "Drei. ",
    " ",
    "  ",
    "\n",
    ".",
    "_",
    "<",
    "</",
    "%",
    "{",
    "}",
    "😀",
    "⓵",
]
any_prefix = st.lists(st.sampled_from([*FRAGMENTS, *SPANS]) | st.text(max_size=3), max_size=8).map("".join)


@pytest.fixture(scope="module")
def translator(trained):
    return Translator.load(trained, precision="fp32")


@pytest.fixture(scope="module")
def onnx(exported):
    return Translator.load(exported, precision="fp32")


def completed(translator, source, prefix):
    return translator.translate([source], prefixes=[prefix])[0]


@given(st.lists(st.tuples(st.sampled_from(SOURCES), any_prefix), min_size=1, max_size=4))
def test_any_prefix_is_kept_in_any_batch_and_on_both_back_ends(translator, onnx, lines):
    sources, prefixes = zip(*lines, strict=True)
    texts = translator.translate(sources, prefixes=prefixes)
    assert all(map(str.startswith, texts, prefixes))
    assert translator.translate(sources, prefixes=prefixes, batch_size=1) == texts
    assert onnx.translate(sources, prefixes=prefixes) == texts


@given(st.sampled_from(SOURCES), any_prefix, st.booleans())
def test_every_alternative_and_draw_keeps_the_prefix_and_has_a_map(translator, source, prefix, samples):
    (found,) = translator.translate_nbest(
        [source], 3, prefixes=[prefix], sampling=Sampling(seed=0) if samples else None
    )
    assert all(each.text.startswith(prefix) and 0 <= each.confidence <= 1 for each in found)
    assert samples or len({each.text for each in found}) == len(found) or not prefix
    assert len(translator.attention_maps([source] * len(found), found)) == len(found)


@given(st.permutations(["zwei", "<b>fünf %s</b>", "sechs", "<i>eins</i>", "1374", "{name}", "sieben"]), st.data())
def test_each_span_and_tag_comes_once_wherever_the_prefix_ends(translator, words, data):
    wanted = " ".join(words)
    text = completed(translator, TAGGED, wanted[: data.draw(st.integers(0, len(wanted)))])
    assert [text.count(span) for span in SPANS] == [1] * len(SPANS)
    assert not re.sub(r"<(.)>(?:<(.)></\2>)?</\1>", "", "".join(re.findall("</?.>", text)))  # the pairs nest


@pytest.mark.parametrize("source", [*SOURCES[:1], *SOURCES[2:4], *SOURCES[5:7], "one <b>two</b> 12."])
def test_typing_the_models_own_translation_changes_nothing(translator, source):
    (whole,) = translator.translate([source])
    prefixes = [whole[:end] for end in range(len(whole) + 1)]
    assert set(translator.translate([source] * len(prefixes), prefixes=prefixes)) == {whole}


@pytest.mark.parametrize(
    ("source", "prefix", "expected"),
    [
        ("one two three.", "eins v", "eins vier "),
        ("one two three.", "eins  zw", "eins  zwei drei."),
        ("one two three.", "eins zwei drei.", "eins zwei drei."),
        ("ONE TWO THREE.", "EINS F", "EINS FÜNF "),
        ("ONE TWO THREE.", "eins zw", "eins zwei drei"),
        ("<p>one.</p><p>two six.</p>", "<p>ganz anders</p><p>z", "<p>ganz anders</p><p>zwei sechs.</p>"),
        ("%s: %d", "%d", "%d %s"),
    ],
)
def test_the_search_goes_on_from_what_was_typed(translator, source, prefix, expected):
    assert completed(translator, source, prefix).startswith(expected)


def test_a_space_ends_a_word_and_half_a_word_gets_the_usual_subwords(translator):
    ((afresh,), (half,), (ended,)) = translator.translate_nbest(["one two."] * 3, 1, prefixes=["", "eins z", "eins z "])
    assert (half.pieces, half.log_prob) == (afresh.pieces, pytest.approx(afresh.log_prob, abs=1e-4))
    assert "".join(ended.pieces).startswith("▁eins▁z▁")
    assert ended.confidence < half.confidence
    assert ended.log_prob == pytest.approx(translator.score(["one two."], [ended.text])[0], abs=1e-3)


def test_a_finished_sentence_leaves_the_next_its_alternatives(translator):
    (found,) = translator.translate_nbest(["One two. Three four."], 3, prefixes=["Eins zwei. D"])
    assert len(found) > 1
    assert found[0].pieces.count("</s>") == 2


@pytest.mark.parametrize("words", [100, 2000])
def test_a_prefix_may_be_longer_than_any_translation(translator, words):
    text = completed(translator, "one %s.", "zwei " * words)
    assert text.startswith("zwei " * words)
    assert text.count("%s") == 1


def test_an_exact_match_is_used_only_if_it_starts_with_the_prefix(trained):
    translator = Translator.load(trained, memory=write("memory.tsv", "one two.\tEin Paar.\n"))
    (used,), (left,) = translator.translate_nbest(["one two."] * 2, 1, prefixes=["Ein P", "eins z"])
    assert [(each.text, each.origin) for each in (used, left)] == [("Ein Paar.", "memory"), ("eins zwei.", "model")]


@pytest.mark.parametrize("prefix", ["e", "eins Pär", "eins Pärchen ", "Pärchen e"])
def test_a_glossarys_term_comes_once(trained, prefix):
    translator = Translator.load(trained, glossary=write("terms.tsv", "two\tPärchen\n"))
    assert completed(translator, "one two.", prefix).count("Pärchen") == 1


def test_an_ensemble_completes_as_its_only_member_does(translator, trained, exported):
    ((expected,),) = translator.translate_nbest(["one two six."], 1, prefixes=["eins vier s"])
    for folder in (trained, exported):
        ensemble = Translator.load([folder] * 2, precision="fp32")
        ((found,),) = ensemble.translate_nbest(["one two six."], 1, prefixes=["eins vier s"])
        assert (found.text, found.log_prob) == (expected.text, pytest.approx(expected.log_prob, abs=1e-3))


def test_there_must_be_one_prefix_for_each_text(translator):
    with pytest.raises(UserError, match="2 texts but 1 prefixes"):
        translator.translate(["one.", "two."], prefixes=["e"])
    with pytest.raises(TypeError, match="list of prefixes"):
        translator.translate(["one."], prefixes="e")


def test_the_command_starts_every_line_that_has_text(cli, trained):
    command = "translate", "--model", trained, "--prefix", "zw"
    lines = write("lines.txt", "two one.\n\ntwo six.\n")
    assert cli(*command, "--input", lines).out == "zwei eins.\n\nzwei sechs.\n"
    assert json.loads(cli(*command, "--format", "jsonl", "two.").out)["translations"][0]["text"] == "zwei."


def test_the_command_refuses_a_prefix_that_it_cannot_honour(cli, trained):
    page = write("page.html", "<p>one.</p>")
    cli.refuses("translate", "--model", trained, "--prefix", "e", "--input", page, saying=["share one --prefix"])
    cli.refuses("translate", "--model", trained, "--prefix", "a\nb", "one.", saying=["line end"])
