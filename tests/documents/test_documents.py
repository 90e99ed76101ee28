"""Tests what holds for every kind of document: escaping, encodings, refusals and the command."""

import codecs
import gzip
import re
from pathlib import Path
from xml.etree import ElementTree

import polib
import pytest

from nmt.errors import UserError
from tests.documents.support import HEADER, TIMES, skeleton, translated, xliff_1
from tests.support import write


@pytest.mark.parametrize("origin", [("model", None), ("memory", 1.0)])
def test_a_translation_never_becomes_markup(origin):
    def found(name, content):
        return translated(
            name, content, lambda _: f"<script>\"'&x;]]>\\\n\n2\n{TIMES}\n{{\\b1}}</script>", origin=origin
        )

    page = '<p title="dog">dog <img alt=dog></p>'
    assert skeleton(found("a.html", page)) == skeleton(page)
    root = ElementTree.fromstring(found("a.xlf", xliff_1("<trans-unit><source>dog</source></trans-unit>")))
    assert len(list(root.iter())) == 6
    assert len(polib.pofile(found("a.po", HEADER + 'msgid "dog"\nmsgstr ""\n'))) == 1
    assert not re.search(r"\n.|-->|<\w|\{\\", found("a.srt", f"1\n{TIMES}\ndog\n").split("\n", 2)[2])


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.html", b'<meta charset="ascii"><p>red', b'<meta charset="ascii"><p>r&#246;ter'),
        ("a.html", b'<meta charset="latin1"><p>red \xe9', b'<meta charset="latin1"><p>r\xf6ter \xe9'),
        ("a.html", "<p>red".encode("utf-16"), "<p>röter".encode("utf-16")),
        ("a.srt", codecs.BOM_UTF8 + f"1\n{TIMES}\nred".encode(), codecs.BOM_UTF8 + f"1\n{TIMES}\nröter".encode()),
        (
            "a.po",
            HEADER.replace("UTF-8", "ISO-8859-1").encode() + b'msgid "red \xe9"\nmsgstr ""',
            f'{HEADER}#, fuzzy\nmsgid "red é"\nmsgstr "röter é"'.encode(),
        ),
    ],
)
def test_the_bytes_are_in_the_encoding_that_the_document_names(name, before, after):
    assert translated(name, before) == after


@pytest.mark.parametrize(
    ("name", "content", "saying"),
    [
        ("a.po", HEADER.replace("de\\n", "fr\\n"), "into fr"),
        ("a.po", HEADER + 'msgid "dog"\nmsgstr "Hu', "PO"),
        ("a.xlf", xliff_1("", ' target-language="fr"'), "into fr"),
        ("a.xlf", xliff_1("<trans-unit>"), "not well-formed"),
        ("a.xlf", '<!DOCTYPE xliff [<!ENTITY a "b">]><xliff/>', "entities"),
        ("a.srt", "dog\n", "--lines"),
        ("a.html", "<p>" + "dog " * 300_000, "1 MB"),
    ],
    ids=lambda each: each[:12],
)
def test_a_document_that_cannot_be_translated_is_refused(name, content, saying):
    with pytest.raises(UserError, match=saying):
        translated(name, content)


def test_the_command_translates_a_document_with_a_real_model(cli, trained):
    write("a.html", "<p>one <b>two</b> three.</p><p>four five.</p>")
    result = cli("translate", "--model", trained, "--input", "a.html", "--output", "b.html.gz")
    assert gzip.decompress(Path("b.html.gz").read_bytes()) == "<p>eins <b>zwei</b> drei.</p><p>vier fünf.</p>".encode()
    assert "of 2 texts flagged" in result.err
    cli.refuses("translate", "--model", trained, "--input", "a.html", "--nbest", 2, saying=["document", "--nbest"])


@pytest.mark.parametrize(("name", "kind"), [("a.md", "Markdown"), ("a.vtt", "WebVTT"), ("a.tex", "LaTeX")])
def test_another_kind_of_document_is_refused_by_name_unless_lines_are_asked_for(cli, trained, name, kind):
    write(name, "four five.\n")
    cli.refuses("translate", "--model", trained, "--input", name, saying=[kind, "--lines"])
    assert cli("translate", "--model", trained, "--input", name, "--lines").out == "vier fünf.\n"
