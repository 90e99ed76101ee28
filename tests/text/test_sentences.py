"""These tests check where a text is split into sentences."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.text.lines import clean
from nmt.text.sentences import sentence_ranges
from nmt.text.spans import find_spans


@pytest.mark.slow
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


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("en", ["Dr. Ox paid 3.50 for notes.txt.", "Why?", "See www.example.org."]),
        ("de", ["Am 2. Mai kam z.B. Dr. Ox.", "Gut."]),
        ("zh", ["好。", "对！"]),
        ("xx", ["One runs.", "Two sleep."]),
    ],
)
def test_sentences_end_at_stops_but_not_abbreviations_or_codes(language, sentences):
    text = " ".join(sentences)
    assert [text[start:end] for start, end in sentence_ranges(text, language)] == sentences


@given(st.text('aB ,.。!"()<>/b😀').map(clean))
def test_every_letter_outside_a_tag_is_in_one_sentence(text):
    inside = [place for start, end in sentence_ranges(text, "en") for place in range(start, end)]
    tags = {place for span in find_spans(text) if span.kind == "tag" for place in range(span.start, span.end)}
    assert inside == sorted(set(inside))
    assert {place for place, each in enumerate(text) if each.isalpha()} <= {*inside, *tags}
