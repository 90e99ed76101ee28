"""Corpus files as people have them."""

import csv
import gzip
import io
import json
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.config.schema import DataConfig
from nmt.corpus.entries import read_entry
from nmt.errors import UserError
from nmt.text.lines import clean
from tests.support import write
from tests.text.test_reading import zipped

PAIRS = [
    ("A dog runs.", "Ein Hund rennt."),
    ('He said "hi", twice', "Er sagte „hi“; zweimal"),
    ("Two men", "Zwei Männer"),
]
TSV = "".join(f"{source}\t{target}\n" for source, target in PAIRS)


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def tmx(units, prologue='<!DOCTYPE tmx SYSTEM "tmx14.dtd">', attribute="xml:lang"):
    body = "".join(
        "<tu><note>no</note>"
        + "".join(f'<tuv {attribute}="{tag}"><seg>{text}</seg></tuv>' for tag, text in unit.items())
        + "</tu>\n"
        for unit in units
    )
    return f'<?xml version="1.0"?>\n{prologue}\n<tmx version="1.4"><header/><body>\n{body}</body></tmx>'


def read(name, content, languages=("en", "de"), **keys):
    data = DataConfig(
        source_lang=languages[0], target_lang=languages[1], train={"path": str(write(name, content)), **keys}
    )
    return [pair for reading in read_entry(data.train[0], data) for pair in reading.pairs]


def texts(*arguments, **keys):
    return [pair[:2] for pair in read(*arguments, **keys)]


SWAPPED = [pair[::-1] for pair in PAIRS]
UNITS = [{"de-DE": target, "fr": "non", "EN-US": source} for source, target in PAIRS]
SAME_PAIRS = {
    "plain.tsv": TSV,
    "tatoeba.txt": TSV.replace("\n", "\tCC-BY 2.0 (France) Attribution: #1\n"),
    "tatoeba.zip": zipped({"_about.txt": "about", "deu.txt": TSV}),
    "opus.zip": zipped(
        {
            "README": "r",
            "c.de-en.de": "\n".join(p[1] for p in PAIRS),
            "c.de-en.en": "\n".join(p[0] for p in PAIRS),
            "c.de-en.ids": "1",
        }
    ),
    "spreadsheet.tsv": table(PAIRS, delimiter="\t"),
    "all-quoted.tsv": table(PAIRS, delimiter="\t", quoting=csv.QUOTE_ALL),
    "unicode-text.txt": table([("en", "de"), *PAIRS], delimiter="\t").encode("utf-16"),
    "comma.csv": table(PAIRS),
    "semicolon.csv": table(PAIRS, delimiter=";"),
    "hinted.csv": "sep=;\n" + table(PAIRS, delimiter=";"),
    "packed.csv.gz": gzip.compress(table(PAIRS).encode()),
    "break-in-cell.csv": table([("A dog\nruns.", PAIRS[0][1]), *PAIRS[1:]]),
    "break-in-cell.tsv": table([(PAIRS[0][0], "Ein Hund\r\nrennt."), *PAIRS[1:]], delimiter="\t"),
    "empty-rows.csv": table([(), PAIRS[0], ("", ""), *PAIRS[1:], ("", "")]),
    "empty-columns.csv": table([("", *pair, "") for pair in PAIRS]),
    "codes.csv": table([("en", "de"), *PAIRS]),
    "names.csv": table([("German", "ENGLISH"), *SWAPPED], delimiter=";"),
    "native-names.csv": table([("Deutsch", "Englisch"), *SWAPPED]),
    "camel-case.csv": table([("deText", "enText"), *SWAPPED]),
    "roles.csv": table([("Target", "Source"), *SWAPPED]),
    "labels.tsv": table(
        [("text_deu", "notes", "Source (EN-US)"), *((t, "a note", s) for s, t in PAIRS)], delimiter="\t"
    ),
    "title-and-id.csv": table(
        [("My corpus", "", ""), (), ("id", "de", "en"), *((i, *p) for i, p in enumerate(SWAPPED))]
    ),
    "id-no-header.tsv": "".join(f"{i}\t{source}\t{target}\n" for i, (source, target) in enumerate(PAIRS)),
    "joined-exports.csv": table([("en", "de"), PAIRS[0], ("en", "de"), *PAIRS[1:]]),
    "nested.jsonl": "".join(json.dumps({"id": 1, "translation": {"de": t, "en": s}}) + "\n" for s, t in PAIRS),
    "flat.txt": "\n\n".join(json.dumps({"en": s, "de": t}) for s, t in PAIRS),
    "memory.tmx": tmx(UNITS),
    "old.xml": tmx(UNITS, attribute="lang").replace('"1.0"', '"1.0" encoding="UTF-16"').encode("utf-16"),
    "declared.tmx": tmx(UNITS).replace('"1.0"', '"1.0" encoding="windows-1252"').encode("cp1252"),
}


@pytest.mark.parametrize("name", SAME_PAIRS)
def test_every_form_gives_the_same_pairs(name):
    assert texts(name, SAME_PAIRS[name]) == PAIRS


@pytest.mark.parametrize(
    "pairs",
    [
        [('"Hi," he said.', '"Hallo", sagte er.'), ("Go.", "Geh.")],
        [("Go.", "Geh."), ('"Stop."', '"Halt."')],
        [('"It starts here', "Es beginnt"), ('and ends here."', "und endet.")],
        [("Hi.", "Hallo."), ("English", "Englisch")],
    ],
)
def test_in_a_plain_tsv_quotes_and_language_names_are_text(pairs):
    assert texts("a.txt", "".join(f"{source}\t{target}\n" for source, target in pairs)) == pairs


def test_a_spreadsheets_first_quote_may_come_late():
    rows = [("a", "b")] * 3000 + [('say "hi"', "c")]
    assert texts("a.tsv", table(rows, delimiter="\t")) == rows


@pytest.mark.parametrize(
    ("name", "content", "key", "keys", "expected"),
    [
        ("a.tsv", "a\tb\tc\n", "columns", {"columns": [3, 1]}, ("c", "a")),
        ("a.csv", "en,fr\na,b\n", "columns", {"columns": ["EN", "fr"]}, ("a", "b")),
        (
            "a.csv",
            "source,text,translation\n" + "http://x/a,A b.,C d.\n" * 3,
            "columns",
            {"columns": [2, 3]},
            ("A b.", "C d."),
        ),
        (
            "a.jsonl",
            '{"source": "doc7", "text": "A b.", "translation": "C"}\n' * 3,
            "columns",
            {"columns": ["text", "translation"]},
            ("A b.", "C"),
        ),
        (
            "a.tsv",
            "eng\tdeu\tA b.\tC d.\n" * 2 + "eng\tdeu\tE f.\tG h.\n" * 3,
            "columns",
            {"columns": [3, 4], "header": False},
            ("A b.", "C d."),
        ),
        ("a.tsv", "1\tone\n2\ttwo\n3\tthree\n", "columns", {"columns": [1, 2]}, ("1", "one")),
        ("a.csv", "Deutscher Satz;Englischer Satz\na;b\n", "columns", {"columns": [2, 1]}, ("b", "a")),
        ("a.csv", "sentence1,sentence2\na,b\n", "columns", {"columns": [1, 2]}, ("a", "b")),
        ("a.csv", "en,de,de\na,b,c\n", "columns", {"columns": [1, 3]}, ("a", "c")),
        ("a.tsv", "English\tEnglisch\n", "header", {"header": False}, ("English", "Englisch")),
        ("a.csv", "a,b;c\nd,e;f\n", "delimiter", {"delimiter": ";"}, ("a,b", "c")),
        ("a.txt", "Well, yes\nOh, no\n", "delimiter", {"format": "csv"}, ("Well", "yes")),
        ("a.csv", '"Hi" he said,b\nc,d\n', "quoting", {"quoting": "none"}, ('"Hi" he said', "b")),
        ("a.tsv", '"a ""b"""\tc\nd "e"\tf\n', "quoting", {"quoting": "none"}, ('"a ""b"""', "c")),
        ("a.jsonl", '{"q": "a", "r": "b"}\n', "columns", {"columns": ["r", "q"]}, ("b", "a")),
        ("a.zip", zipped({"x.tsv": "a\tb", "y.tsv": "c\td"}), "member", {"member": "y.tsv"}, ("c", "d")),
    ],
)
def test_an_ambiguous_file_names_the_key_that_settles_it(name, content, key, keys, expected):
    with pytest.raises(UserError, match=key):
        read(name, content)
    assert texts(name, content, **keys)[0] == expected


def test_columns_reverse_a_file_and_header_skips_an_unknown_one():
    assert texts("a.txt", TSV, ("de", "en"), columns=[2, 1]) == SWAPPED
    assert texts("a.tsv", "left\tright\n" + TSV, header=True) == PAIRS


def test_a_row_with_a_stray_delimiter_is_marked_and_lines_are_the_files_own():
    pairs = read("a.csv", 'en,de\n"a\nb",c\nWell, yes,Nun ja\nIt is 3.50,Es sind 3,50\n')
    assert [(pair.line, pair.is_ragged) for pair in pairs] == [(2, False), (4, True), (5, True)]


def test_tmx_inline_codes_stay_as_tags_and_placeholders():
    coded = 'Press <bpt i="1">&lt;b&gt;</bpt><hi>Save</hi><ept i="1">&lt;/b&gt;</ept>'
    coded += '<ph>{1}</ph> &amp; go<ph x="2">\\par</ph>'
    assert texts("a.tmx", tmx([{"en": coded, "de": "Los"}])) == [('Press <b>Save</b>{1} & go<x id="2"/>', "Los")]


@pytest.mark.parametrize(
    ("name", "content", "keys", "message"),
    [
        ("a.tmx", tmx([{"en": "&x;", "de": "b"}], '<!DOCTYPE tmx [<!ENTITY x "boom">]>'), {}, "entities"),
        ("a.tmx", tmx([{"en": "&x;", "de": "b"}], '<!DOCTYPE tmx [<!ENTITY x SYSTEM "a.tmx">]>'), {}, "entities"),
        ("a.tmx", tmx([{"en": "&x;", "de": "b"}]), {}, "&x; is never expanded"),
        ("a.tmx", tmx([{"en": "a", "es": "b"}]), {}, "target_lang: de.*en, es"),
        ("a.tmx", tmx(UNITS)[:-30], {}, "line 6: not well-formed"),
        ("a.tmx", tmx(UNITS), {"columns": [2, 1]}, "`columns` does not apply"),
        ("a.jsonl", '{"en": "a", "de": "b"}\n{"en": \n', {}, "line 2: not a JSON object"),
        ("a.jsonl", '{"en": ["a"], "de": "b"}\n', {}, "`en` must hold one string"),
        ("a.tsv", TSV, {"columns": [1, 5]}, "column 5"),
        ("a.csv", "en,de\na,b\n", {"columns": ["en", "fr"]}, "'fr'.*en, de"),
    ],
)
def test_faulty_files(name, content, keys, message):
    with pytest.raises(UserError, match=message):
        read(name, content, **keys)


SENTENCES = st.text(st.sampled_from("ab ,;\"'<&\\|好é") | st.characters(categories=["L", "N", "P", "S"]), min_size=1)
WRITERS = {
    "a.csv": lambda pairs: table([("en", "de"), *pairs]),
    "b.csv": lambda pairs: table([("en", "de"), *pairs], delimiter=";"),
    "a.tsv": lambda pairs: table([("en", "de"), *pairs], delimiter="\t"),
    "a.jsonl": lambda pairs: "".join(json.dumps({"en": s, "de": t}) + "\n" for s, t in pairs),
    "a.tmx": lambda pairs: tmx([{"en": escape(s), "de": escape(t)} for s, t in pairs]),
}


@pytest.mark.parametrize("name", WRITERS)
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
@given(content=st.lists(FRAGMENTS | st.binary(max_size=3), max_size=25).map(b"".join))
def test_arbitrary_bytes_give_pairs_or_a_clear_error(name, content):
    try:
        outcome = texts(name, content)
    except UserError as error:
        outcome = str(error)
    assert (
        name in outcome if isinstance(outcome, str) else all(text == clean(text) for pair in outcome for text in pair)
    )


def test_a_tmx_files_own_declaration_beats_the_encoding_option():
    assert texts("a.tmx", tmx(UNITS).replace('"1.0"', '"1.0" encoding="UTF-8"'), encoding="cp1252") == PAIRS
