"""These tests check that spans and tags survive whatever the network writes."""

import re
from collections import Counter
from itertools import product
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.stages.protection.spans import Spans
from nmt.stages.stage import Match, Segment
from nmt.symbols import SLOTS
from tests.stages.support import (
    NOUNS,
    VERBS,
    WORDS,
    corpus,
    pipeline_for,
    seen,
    through,
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("written", "target"),
    [
        ("Der Mann sieht ⓵ und.", "Der Mann sieht %s und %d."),
        ("Der Mann sieht ⓵ ⓵ und ⓶ ⓷.", "Der Mann sieht %s und %d ."),
        ("Der Mann sieht ⓶ und ⓵.", "Der Mann sieht %s und %d."),
        ("Der Mann %s sieht ⓵ und ⓶.", "Der Mann sieht %s und %d."),
    ],
)
def test_a_lost_doubled_swapped_or_invented_placeholder_is_repaired_and_flagged(pipeline, written, target):
    draft = through(pipeline, "The man sees %s and %d.", lambda _: written)
    assert (draft.text, draft.warnings) == (target, ("repaired",))


@pytest.mark.slow
def test_numbered_placeholders_may_change_places(pipeline):
    draft = through(pipeline, "{0} sees {1}.", lambda _: "⓶ sieht ⓵.")
    assert (draft.text, draft.warnings) == ("{1} sieht {0}.", ())


SPANS = ["%s", "%d", "{0}", "{name}", "https://example.org/a", "notes.txt", "4711", "😀", "Xiomara", '<x id="7"/>']


marked_up = st.recursive(
    st.sampled_from([*NOUNS, *VERBS, *SPANS, "hat. The"]),
    lambda inner: (
        st.lists(inner, min_size=2, max_size=4).map(" ".join)
        | st.tuples(st.sampled_from("biu"), inner).map(lambda each: f"<{each[0]}>{each[1]}</{each[0]}>")
    ),
    max_leaves=14,
)


@pytest.mark.slow
@given(marked_up, st.lists(st.sampled_from([*WORDS.values(), *SLOTS[:4], ".", "<b>", "%s"]), min_size=1, max_size=9))
def test_whatever_the_network_writes_each_span_comes_once_and_tags_nest(pipeline, text, written):
    source = f"The {text}."
    target = through(pipeline, source, lambda _: " ".join(written)).text
    strings = [*SPANS, *(f"<{slash}{name}>" for name in "biu" for slash in ("", "/"))]
    assert {each: target.count(each) for each in strings} == {each: source.count(each) for each in strings}
    assert re.findall("%[sd]", target) == re.findall("%[sd]", source)
    mine, theirs = (ElementTree.fromstring(f"<root>{each}</root>") for each in (source, target))
    assert Counter(each.tag for each in mine.iter()) == Counter(each.tag for each in theirs.iter())
    assert not set(target) & set(SLOTS)


@pytest.mark.slow
def test_more_spans_than_slots_keep_their_order(pipeline):
    numbers = " and ".join(map(str, range(100, 120)))
    assert re.findall(r"\d+", through(pipeline, f"The man sees {numbers}.").text) == re.findall(r"\d+", numbers)


@pytest.mark.slow
@pytest.mark.parametrize(("spelt", "is_copied"), [(str, True), (lambda word: word[::-1].lower() + "о", False)])
def test_the_corpus_shows_whether_a_rare_capitalised_word_is_copied(tmp_path, spelt, is_copied):
    rare = ["".join(letters).title() for letters in product("bdk", "aeo", "lmn", "ais", "rt")]
    pairs = [(f"The man sees {word}.", f"Der Mann sieht {spelt(word)}.") for word in rare]
    assert seen(pipeline_for(tmp_path, corpus() + pairs), "The man sees Dabel.") == [
        "The man sees ⓵." if is_copied else "The man sees Dabel."
    ]


@pytest.mark.slow
def test_a_match_with_the_same_words_takes_the_spans_by_their_places(pipeline):
    spans = Spans(pipeline.span_finder)(Segment("The {b} sees {a}", (Match("The {a} sees {b}", "{b} sieht {a}", 0.9),)))
    assert spans.finish([]).text == "{a} sieht {b}"
