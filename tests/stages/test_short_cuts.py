"""Holds each short cut in the stages equal to the long way."""

import dataclasses
import pickle
import re
from unittest.mock import Mock, patch

import numpy as np
import pytest
import regex
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nmt.search.beam import Hypothesis
from nmt.stages import counterparts, quality
from nmt.stages.protection import formatting, marking
from nmt.stages.protection.lexicon import Lexicon, _stems
from nmt.stages.stage import Draft, Segment
from nmt.text import inflection, lines, sentences, shapes, spans, words
from nmt.text.inline import parsed
from nmt.translator import meaning
from tests.stages.support import through

WORDS = "a I x s d e dog Dog DOG can't can’t été Straße файл λόγος 東京 ไทย é\u0301 5 2.5 ٣ ² ⓵ 😀 www mailto C"
CODES = r"%s %1$d {0} {{a}} ${b} <b> </b> <br/> [b] [[a]] --all -x a_b a.txt /usr http:// &amp; \n \( \) $$ *| |*"
BITS = [
    *WORDS.split(),
    *CODES.split(),
    *"-.:;,!?'\"()[]{}<>@#$%&*+=|/\\_`~^°€«»–…⟦⟧\ufffc\u2581\xa0\xad\u200b\u200d\u200e\t\n\r\0",
    *[" "] * 25,
]
texts = st.lists(st.sampled_from(BITS) | st.characters(codec="utf-8", max_codepoint=0x2FFF), max_size=16).map("".join)
many = settings(max_examples=150, deadline=None)
ANYTHING = re.compile("")
SIMPLE = "".join(filter(words.is_simple, map(chr, range(0x10000))))


@many
@given(texts | st.text(SIMPLE))
@example("a".join(SIMPLE))
@example(" ".join(character * 2 for character in SIMPLE))
def test_simple_text_has_the_words_that_the_full_patterns_find(text):
    assert words.find_words(text) == words.WORD.findall(text)
    assert words.find_tokens(text) == words.TOKEN.findall(text)
    assert counterparts.words_of(text) == counterparts.ANY_WORD.findall(text.replace("’", "'"))
    assert words.has_words(text) == bool(regex.search(r"\p{L}", text))


@pytest.fixture(scope="module")
def any_span():
    kinds = (f"(?P<{kind}>{'|'.join(forms)})" for kind, forms in spans._PATTERNS.items())
    return regex.compile("|".join(kinds), regex.V1 | regex.S)


@many
@given(text=texts)
@example(text="a well-known -x, a:) :) mailto:a C:\\My Files\\a and <a b='c d'>e.txt -5.")
def test_skipping_plain_words_misses_no_span(any_span, text):
    text += " 1"
    found = [spans.Span(*match.span(), match.lastgroup, match[0]) for match in any_span.finditer(text)]
    assert list(spans.find_spans(text)) == found
    assert spans.placeholders_and_tags(text) == [span for span in found if span.kind in ("placeholder", "tag")]


@many
@given(texts)
def test_every_group_starts_with_one_of_the_listed_signs(text):
    found = regex.finditer("|".join(shapes._GROUPS), text, regex.S)
    assert [each.span() for each in shapes._any_group().finditer(text)] == [each.span() for each in found]


@many
@given(texts)
def test_printable_text_is_tidied_as_any_other(text):
    assert lines.tidy(text) == lines.tidy(text + "\0")


@many
@given(texts)
def test_the_quick_tests_of_the_checks_change_nothing(text):
    quick = quality._fixed_parts(text), quality._mixed_words(text)
    with patch.multiple(quality, _MAY_HAVE_FIXED_PART=ANYTHING, _BEYOND_LATIN=ANYTHING):
        assert quick == (quality._fixed_parts(text), quality._mixed_words(text))


@many
@given(
    st.text("abe", min_size=1, max_size=9), st.text("abe", max_size=4), st.integers(0, 4), st.text("abe", max_size=4)
)
def test_every_form_has_the_start_of_its_word(word, before, cut, after):
    token = before + word[: len(word) - cut] + after
    assert inflection._is_form(token, word) == bool(inflection._forms(word).fullmatch(token))


@many
@given(texts, st.sampled_from(["dog", "can't", "can’t", "ÉTÉ", "Файл", "ΛΌΓΟΣ", "i", "東"]))
@example("Dogs and a DOG", "dog")
@example("I CAN’T", "can't")
def test_a_word_is_found_in_any_case_as_by_a_pattern_of_its_own(text, word):
    found = regex.search(r"\b" + word.replace("'", "['’]") + r"\b", text, regex.I)
    assert formatting._as_in(text, word) == (found[0] if found else word)


@many
@given(texts, texts)
def test_a_cheap_copy_equals_a_new_draft_and_forgets_the_old_marks(first, second):
    old, new = Draft("", log_prob=-1.0).holding(parsed(f"<b>a</b>{first}")), parsed(second)
    assert old.marks_in(0, 1) is not None
    copy, built = old.holding(new), dataclasses.replace(old, text=new.text, marks=new.marks)
    assert (copy, hash(copy), copy.mates, copy._offsets) == (built, hash(built), built.mates, built._offsets)


tokens = st.sampled_from(["a", "dog", "runs", "hund", "rennt", "5", ".", "東"])
sides = st.lists(tokens, min_size=1, max_size=6)


@many
@given(
    st.dictionaries(st.tuples(tokens, tokens), st.floats(0, 1, width=16)), sides, sides, st.lists(tokens, max_size=1)
)
def test_coverage_is_that_of_the_whole_table_of_strengths(links, source, target, covered):
    rows = sorted((words.stem_hash(a) << 32 | words.stem_hash(b), strength) for (a, b), strength in links.items())
    lexicon = Lexicon(np.array([key for key, _ in rows], np.uint64), np.array([each for _, each in rows], np.float16))
    is_covered = [token in covered or (token in target and not words.has_words(token)) for token in source]
    best = np.maximum(lexicon._strengths(_stems(source), _stems(target)).max(1), is_covered)
    expected = np.average(np.cbrt(best), weights=list(map(len, source)))
    assert lexicon.coverage(source, target, covered) == pytest.approx(expected)
    assert pickle.loads(pickle.dumps(lexicon)).coverage(source, target, covered) == pytest.approx(expected)


@many
@given(texts | st.text(st.characters(codec="ascii")))
def test_ascii_text_may_end_where_any_text_may(text):
    assert sentences.may_end_inside(text) == bool(sentences._MAY_END_INSIDE.search(text))


@many
@given(text=texts | st.text(SIMPLE))
def test_counting_word_by_word_counts_the_whole_texts_tokens(pipeline, text):
    tokenizer = pipeline.span_finder.tokenizer
    assert tokenizer.count(text) == len(tokenizer.encode([text])[0])


@many
@given(st.lists(st.sampled_from(["The", "dog", "DOG", "Dog", "sees", "red", "Ann", "J.", "5", "%s", " ", " ", "."])))
def test_the_quick_tests_for_capitals_and_names_change_nothing(pipeline, bits):
    quick = through(pipeline, "".join(bits))
    with patch.object(formatting, "_THREE_CAPITALS", ANYTHING), patch.object(marking, "_LETTER_AFTER_SPAN", ANYTHING):
        assert through(pipeline, "".join(bits)) == quick


@many
@given(st.lists(st.tuples(st.text("ab", min_size=1, max_size=8), *[st.booleans()] * 4), min_size=1, max_size=6))
def test_the_words_that_the_network_is_not_asked_about_change_no_warning(rows):
    text = " ".join(word for word, *_ in rows)
    gaps = [meaning._Gap(at, word, None, *facts) for at, (word, is_lost, _, *facts) in enumerate(rows) if is_lost]
    ignored = {at for at, (_, _, is_ignored, *_) in enumerate(rows) if is_ignored}
    checker = meaning.Meaning(None, Mock(), None)
    checker._log_probs = lambda places, *_: [0.0 if int(place) in ignored else -9.0 for place in places]
    comparison = meaning._Comparison(Segment(text), Hypothesis([], 0.0, 0.0), "", gaps, [])
    with patch.object(meaning, "_without", lambda _, gap: Segment(str(gap.place))):
        (confirmed,) = checker._confirmed([comparison], [gaps])
    unsure = sorted((gap for gap in gaps if not gap.is_sure), key=lambda gap: not gap.is_crucial)[: meaning._MOST_ASKED]
    expected = [gap for gap in gaps if gap.is_sure] + [gap for gap in unsure if gap.place in ignored]
    warned = [each if meaning._is_serious(each, text, meaning._OMITTED_SHARE) else [] for each in (confirmed, expected)]
    assert warned[0] == warned[1]
