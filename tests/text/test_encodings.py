"""Bytes become text by the encoding that is marked, given or declared, and a page still reads right afterwards."""

from html import unescape
from xml.etree import ElementTree

import pytest

from nmt import Translation
from nmt.documents.document import translate_document
from nmt.errors import UserError
from nmt.text.files import TextFile
from nmt.text.lines import as_declared, decode, read_raw_lines
from tests.support import write


def read(content, encoding=None):
    return "\n".join(read_raw_lines(as_declared(TextFile(write("file", content), encoding))))


def translated(kind, content, encoding=None):
    def quoted(lines):
        return [Translation(f"„{line}“ ж", 0.0, 0.0, [], coded=line.read(f"„{line}“ ж")) for line in lines]

    return translate_document(TextFile(write("file", content), encoding), kind, ("en", "de"), quoted).content


WIDER = [
    ("iso-8859-1", b"\x80 \x93a\x94 \x9d", "€ “a” \x9d"),
    ("ISO_8859-1:1987", b"\x80", "€"),
    ("us-ascii", b"\xe9", "é"),
    ("iso-8859-9", b"\x80\xf0", "€ğ"),
    ("gb2312", "镕𠀀".encode("gb18030") + b"\x80", "镕𠀀€"),
    ("windows-874", "ไทย€".encode("cp874"), "ไทย€"),
    ("Shift_JIS", "①髙".encode("cp932"), "①髙"),
    ("euc-kr", "똠".encode("cp949"), "똠"),
]


@pytest.mark.parametrize(("label", "content", "text"), WIDER)
def test_a_label_means_what_it_does_to_a_browser(label, content, text):
    head = f'<!-- <meta charset="koi8-r"> --><meta charset="{label}"><p>'
    assert read(head.encode() + content) == head + text
    assert read(content, label) == text
    page = translated("html", f"{head}dog</p><script>".encode() + content + b"</script>")
    assert "<p>„dog“ ж</p>" in unescape(read(page))
    assert f'charset="{label}"'.encode() in page
    if "\x9d" not in text:
        assert f"<script>{text}</script>" in read(page)


@pytest.mark.parametrize(
    "name", ["cp850", "latin-1", "utf-16-le", "utf-16-be", "utf-16", "utf-32", "utf-32-be", "mac_roman", "utf-8-sig"]
)
def test_pythons_names_can_be_given(name):
    assert read("Tür\nzu".encode(name), name) == "Tür\nzu"


def test_so_can_those_that_browsers_have_given_up():
    assert read("한국어와 영어".encode("iso-2022-kr"), "iso-2022-kr") == "한국어와 영어"


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ("Door\n".encode("utf-32"), None),
        ("\ufeffDoor\n".encode("utf-32-be"), None),
        ("Дверь".encode("utf-16-le"), None),
        (b'<meta charset="utf-8">\xe9', None),
        (b'<meta charset="klingon">\xe9', None),
        (b"abc\x81", "gbk"),
        (b"abc\xff", "windows-874"),
    ],
)
def test_bytes_that_do_not_fit_are_refused_with_the_remedy(content, encoding):
    with pytest.raises(UserError, match="--encoding"):
        read(content, encoding)


@pytest.mark.parametrize(("declared", "real"), [("utf-8", "cp1252"), ("iso-8859-1", "utf-8"), ("koi8-r", "cp850")])
def test_the_option_beats_a_false_declaration_and_the_output_declares_the_truth(declared, real):
    page = translated("html", f'<meta charset="{declared}"><p>café'.encode(real), real)
    assert page.decode() == '<meta charset="utf-8"><p>„café“ ж'


def test_a_mark_beats_the_option_and_is_kept():
    assert translated("html", "\ufeff<p>é".encode("utf-16-be"), "cp1252") == "\ufeff<p>„é“ ж".encode("utf-16-be")


def test_xliff_is_written_for_a_parser_that_takes_latin_1_at_its_word():
    content = (
        b'<?xml version="1.0" encoding="ISO-8859-1"?><xliff version="1.2"><file source-language="en" '
        b'target-language="de"><body><trans-unit id="1"><source>caf\xe9</source></trans-unit></body></file></xliff>'
    )
    assert ElementTree.fromstring(translated("xliff", content)).findtext(".//target") == "„café“ ж"


@pytest.mark.parametrize("line", ["\n", "a\n"])
def test_a_short_first_line_does_not_wait_for_the_next(line):
    texts = decode([line.encode(), b"\xc3", b"\xa9\n"], "pipe", None)
    assert (next(texts), "".join(texts)) == (line, "é\n")
