"""Tests with generated input that texts survive each format, and that arbitrary bytes give no crash."""

import json
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.errors import UserError
from nmt.text.lines import clean
from tests.corpus.support import table, texts, tmx

SENTENCES = st.text(st.sampled_from("ab ,;\"'<&\\|好é") | st.characters(categories=["L", "N", "P", "S"]), min_size=1)
WRITERS = {
    "a.csv": lambda pairs: table([("en", "de"), *pairs]),
    "b.csv": lambda pairs: table([("en", "de"), *pairs], delimiter=";"),
    "a.tsv": lambda pairs: table([("en", "de"), *pairs], delimiter="\t"),
    "a.jsonl": lambda pairs: "".join(json.dumps({"en": s, "de": t}) + "\n" for s, t in pairs),
    "a.tmx": lambda pairs: tmx([{"en": escape(s), "de": escape(t)} for s, t in pairs]),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.slow
@given(pairs=st.lists(st.tuples(*[SENTENCES.map(clean).filter(bool)] * 2), min_size=1, max_size=6))
def test_a_written_corpus_reads_back_the_same(name, pairs):
    assert texts(name, WRITERS[name](pairs)) == pairs


FRAGMENTS = st.sampled_from(
    [
        b"\t",
        b"\n",
        b"\r",
        b'"',
        b",",
        b";",
        b"en",
        b"de",
        b"{",
        b"}",
        b":",
        b"<tmx>",
        b"\xff\xfe",
        b"PK\x03\x04",
        b"\x1f\x8b",
        b"1",
    ]
)


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.jsonl", "a.tmx"])
@pytest.mark.slow
@given(content=st.lists(FRAGMENTS | st.binary(max_size=3), max_size=25).map(b"".join))
def test_arbitrary_bytes_give_pairs_or_a_clear_error(name, content):
    try:
        outcome = texts(name, content)
    except UserError as error:
        outcome = str(error)
    assert (
        name in outcome if isinstance(outcome, str) else all(text == clean(text) for pair in outcome for text in pair)
    )
