"""Holds each short cut in the stages equal to the long way."""

import dataclasses
import pickle
import re
from unittest.mock import patch

import numpy as np
import pytest
import regex
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nmt.stages import counterparts, quality
from nmt.stages.protection import formatting
from nmt.stages.protection.lexicon import Lexicon, _stems
from nmt.stages.stage import Draft
from nmt.text import inflection, lines, shapes, spans, words
from nmt.text.inline import parsed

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
