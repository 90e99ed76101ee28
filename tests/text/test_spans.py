"""What is found in a text by its form alone: spans and sentences."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.stages.protection.statistics import NumberStyle
from nmt.stages.segmentation import halved
from nmt.text.lines import clean
from nmt.text.sentences import sentence_ranges
from nmt.text.spans import find_spans

KINDS = {
    "placeholder": [
        *["%s", "%-10s", "%.*s", "%2$d", "%(name)s", "%lu", "%<PRIuMAX>", "%1", "%@", "%PATH%", "{}", "{0}", "{name}"],
        *[
            "{price:.2f}",
            "{{ user.name }}",
            "${HOME}",
            "$USER",
            "%{count}",
            '<x id="1"/>',
            '<img src="a.png">',
            "<x0/>",
        ],
        '<ph id="1">&lt;br/&gt;</ph>',
    ],
    "tag": ["<b>", "</b>", '<a href="/x?a=1&b=>">', "<f0>", "<br/>", '<g id="1">', '<bpt i="1">&lt;b&gt;</bpt>', "<0>"],
    "code": [
        *["https://example.com/a_(b)?c=1&d=%20", "www.example.org", "a.b+c@example.co.uk", "notes.txt", "main.c"],
        *["/usr/local/bin", "~/.config/app", r"C:\Users\me\a.doc", "--dry-run", "snake_case", "A380", "&amp;", "#tag"],
    ],
    "number": ["7", "1374", "1,234.56", "-3", "$5", "50%", "12:30", "2024-05-01", "3/4", "٣٤"],
}


@pytest.mark.parametrize(("kind", "text"), [(kind, text) for kind, texts in KINDS.items() for text in texts])
@pytest.mark.parametrize("frame", ["See {} now", "See {}.", "({}), too", "请看{}。"])
def test_a_span_is_found_whole(kind, text, frame):
    assert [(span.kind, span.text) for span in find_spans(frame.replace("{}", text))] == [(kind, text)]


@pytest.mark.parametrize("text", ["a < b and c > d", "e.g. this, i.e. that", "and/or", "well-known - isn't it?"])
def test_prose_has_no_spans(text):
    assert find_spans(text) == ()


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


@given(st.text("ab ,.。").map(clean))
def test_cutting_loses_no_text_and_every_part_fits(text):
    parts = halved(text, lambda part: len(part) <= 5)
    assert "".join(parts).replace(" ", "") == text.replace(" ", "")
    assert all(0 < len(part) <= 5 for part in parts)


@pytest.mark.parametrize(
    ("number", "written"),
    [("2.75", "2,75"), ("1,234.5", "1.234,5"), ("12,000", "12.000"), ("1374", "1374"), ("1.2.3", "1.2.3")],
)
def test_numbers_are_written_as_the_corpus_writes_them(number, written):
    assert NumberStyle.learn([("1.5", "1,5"), ("3.25", "3,25")]).write(number) == written
    assert NumberStyle.learn([("1.5", "1.5"), ("3.25", "3.25"), ("2.5", "2,5")]).write(number) == number


def test_other_digits_are_learnt():
    assert NumberStyle.learn([("12", "१२"), ("7", "७")]).write("305") == "३०५"
