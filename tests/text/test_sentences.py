"""These tests check where a text is split into sentences."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.text.lines import clean
from nmt.text.sentences import WordUse, abbreviations_of, sentence_ranges

SMALL = {"a", "the", "we", "he", "she", "cats", "cat", "sleeps", "baker", "runs", "der", "dünya", "tzv"}
WORDS = WordUse(
    is_small=lambda word: word.lower() in SMALL,
    is_unseen=lambda word: word.lower() not in SMALL,
    is_abbreviation=lambda word: word in ("tzv", "Doç"),
)


def split(text, language="en"):
    return [text[start:end] for start, end in sentence_ranges(text, language, WORDS)]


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
def test_every_letter_is_in_one_sentence(text):
    inside = [place for start, end in sentence_ranges(text, "en") for place in range(start, end)]
    assert inside == sorted(set(inside))
    assert {place for place, each in enumerate(text) if each.isalpha()} <= set(inside)


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("en", ["She likes art.", "A cat sleeps."]),
        ("en", ["He is ill.", "Cats sleep."]),
        ("en", ["He eats a fig.", "We sleep."]),
        ("en", ["We need vitamin C.", "The cat sleeps."]),
        ("en", ["We need plan B.", "Cats sleep."]),
        ("en", ["We live in the U.S.", "A cat sleeps."]),
        ("en", ["He is ill.", "I sleep."]),
        ("en", ["SHE LIKES ART.", "A CAT SLEEPS."]),
        ("en", ["Dr. Baker and J. A. Baker see fig. 3, e.g. Olga's."]),
        ("en", ["a cat sleeps.", "he runs."]),
        ("en", ["A cat runs.", "he sleeps."]),
        ("en", ["He is 5.", "Olga is 6.", "7 cats sleep."]),
        ("no", ["Vi drar 3. juni med f.eks. Kari.", "Det blir fint."]),
        ("hu", ["1999. március 8. után kb. 40 nap telt el a XIX. században."]),
        ("hr", ["Rođen je 4. rujna 1980. godine, npr. u tzv. Donjem gradu."]),
        ("sv", ["Vi ses kl. 9 med t.ex. en vän."]),
        ("tr", ["Doç. Ayşe 1. Dünya Savaşı ve 4. bölüm vb. konuları okur."]),
        ("pl", ["W 1990 r. zajął 2. miejsce."]),
        ("de", ["Sie ist 30.", "Der Hund bellt."]),
        ("km", ["ឆ្មាដេក។", "មានឆ្កែ ឆ្មា ។ល។ នៅផ្ទះ៕", "ឆ្កែរត់។"]),
        ("bo", ["ཞི་མི་ཉལ། །", "ཁྱི་རྒྱུག།", "མི་འགྲོ།"]),
    ],
)
def test_the_words_beside_a_full_stop_decide_a_doubtful_cut(language, sentences):
    assert split(" ".join(sentences), language) == sentences


@pytest.mark.parametrize("gap", [" | ", "|", " || ", "\t", " \t\t", "\n", " • ", " · "])
@pytest.mark.parametrize("stop", ["", "."])
def test_bars_tabs_and_line_ends_part_sentences(gap, stop):
    assert split(f"A cat sleeps{stop}{gap}He runs{stop}") == [f"A cat sleeps{stop}", f"He runs{stop}"]


@pytest.mark.parametrize(
    "text", ["Answer [Yes|No] now", "Run git log | less", "A cat\tsleeps.", "Use (A|B) or -a | -b"]
)
def test_a_bar_or_a_tab_inside_a_sentence_is_no_cut(text):
    assert split(text) == [text]


@pytest.mark.parametrize("width", range(4, 90, 4))
def test_the_length_of_a_line_does_not_decide_whether_it_is_wrapped(width):
    start = "A" + " cat" * (width // 4)
    for rest in ("sleeps.", "sleeps", "of\nOlga sleeps.", "and\n5 dogs sleep."):
        assert len(split(f"{start}\n{rest}")) == 1
    assert split(f"{start}\nThe cat sleeps.") == [start, "The cat sleeps."]


@pytest.mark.parametrize("text", ["apples\npears\nplums", "Name: %s\nSize: %d", "Street\nPostcode", "第一\n第二"])
def test_the_lines_of_a_list_stay_apart(text):
    assert split(text) == text.split("\n")


def test_a_corpus_shows_its_abbreviations():
    texts = ["Ask gosp. Ivo about art. He knows.", "Good art is rare.", "See Ivo. Or Doç. Ana.", "Doç. Ana is in."]
    counts = Counter(" ".join(texts).replace(".", "").split())
    assert abbreviations_of(texts, counts) == ["Doç", "gosp"]
