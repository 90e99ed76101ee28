"""Tests tables of text: their delimiters, quoting, headers and columns."""

import csv
import gzip

import pytest

from nmt.errors import UserError
from tests.corpus.support import (
    PAIRS,
    SWAPPED,
    TSV,
    read,
    table,
    texts,
    zipped,
)
from tests.support import write

TABLES = {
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
}


@pytest.mark.parametrize("name", TABLES)
def test_every_form_gives_the_same_pairs(name):
    assert texts(name, TABLES[name]) == PAIRS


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


@pytest.mark.parametrize(
    ("name", "content", "keys", "message"),
    [
        ("a.tsv", TSV, {"columns": [1, 5]}, "column 5"),
        ("a.csv", "en,de\na,b\n", {"columns": ["en", "fr"]}, "'fr'.*en, de"),
    ],
)
def test_columns_that_the_table_lacks_are_refused(name, content, keys, message):
    with pytest.raises(UserError, match=message):
        read(name, content, **keys)


def test_the_hint_reverses_the_columns_in_use(cli):
    write(
        "a.tsv",
        "".join(f"{1200 + n}\t{source} {n}\t{77000 + n}\t{target}\n" for n in range(9) for source, target in PAIRS),
    )
    assert "columns: [4, 2]" in cli("init", "--train", "a.tsv", "--source-lang", "en", "--target-lang", "de").err


def test_language_tags_in_every_row_are_no_header():
    assert texts("a.tsv", "".join(f"en\tde\t{line}" for line in TSV.splitlines(True)), columns=[3, 4]) == PAIRS
