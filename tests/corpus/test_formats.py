"""Tests what holds for every format: the same pairs, brief refusals, and use on the command line."""

import io
import json

import openpyxl
import pytest

from nmt.errors import UserError
from tests.corpus.examples import EXAMPLES
from tests.corpus.support import PAIRS, catalogue, lines, ods, parquet, read, tarred, texts, xlsx, zipped
from tests.support import write


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_format_gives_the_same_pairs(name):
    assert texts(name, EXAMPLES[name]) == PAIRS


@pytest.mark.parametrize("name", [name for name in EXAMPLES if not name.endswith((".txt", ".po", ".tar", ".jsonl"))])
def test_a_cut_off_file_is_refused(name):
    with pytest.raises(UserError, match=name):
        texts(name, EXAMPLES[name][: len(EXAMPLES[name]) * 3 // 5])


def far_cell():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["XFD1000000"] = "a"
    book.save(file)
    return file.getvalue()


LONG = "dog " * 300_000
REFUSED = {
    "far.xlsx": (far_cell(), "nearly all empty"),
    "sheets.xlsx": (xlsx(a=PAIRS, b=PAIRS), "sheet: NAME"),
    "long.ods": (ods([(LONG, "a")]), "1 MB"),
    "long.json": (json.dumps([{"en": LONG, "de": "a"}]), "1 MB"),
    "long.parquet": (parquet([{"en": LONG, "de": "a"}]), "1 MB"),
    "long.mo": (catalogue([(LONG, "a")]).to_binary(), "1 MB"),
    "deep.json": ('[{"en": ' + "[" * 5000 + "]" * 5000 + "}]", "nested"),
    "deep.xlf": ("<xliff>" + "<group>" * 5000, "nested"),
    "keys.jsonl": (json.dumps({f"key{n}": "a" for n in range(50_000)}), "and 49,992 more"),
    "wide.tsv": ("\t".join(["a b"] * 16_384) + "\n", "columns"),
    "bomb.tar.gz": (tarred({"a.tsv": "a\tb\n" * 9_000_000}), "unpacks to over"),
    "french.po": (str(catalogue(language="fr")), "into fr"),
    "a.srt": ("1\n00:00:01,000 --> 00:00:02,000\nA dog\n", "SRT"),
    "a.docx": (zipped({"[Content_Types].xml": "", "word/document.xml": ""}), "docx"),
    "a.xls": (b"\xd0\xcf\x11\xe0" + bytes(100), "old Excel"),
    "a.xml": ('<?xml version="1.0"?><settings/>', "XML of a kind"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_not_read_is_refused_briefly_under_its_own_name(name):
    with pytest.raises(UserError, match=REFUSED[name][1]) as error:
        read(name, REFUSED[name][0])
    assert len(str(error.value)) < 500


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["1.xlf", "a.po", "plain.xlsx", "wmt.xml", "both.sgm", "records.json", "bars.txt", "aligned.tar.gz"]
)
def test_sources_and_references_are_read_from_any_format(cli, trained, name):
    write(name, EXAMPLES[name])
    write("a.en", lines(0))
    write("a.de", lines(1))
    for command, flag in (("eval", "--reference"), ("score", "--target")):
        plain = cli(command, "--model", trained, "--source", "a.en", flag, "a.de").out
        assert cli(command, "--model", trained, "--source", name, flag, name).out == plain


@pytest.mark.parametrize("name", ["flat.parquet", "header.xlsx"])
def test_the_target_language_picks_the_references_of_a_table(cli, name):
    arguments = "eval", "--hypothesis", write("a.de", lines(1)), "--reference", write(name, EXAMPLES[name])
    cli.refuses(*arguments, saying=["--target-lang"])
    assert cli(*arguments, "--target-lang", "de").out.startswith("BLEU 100")
