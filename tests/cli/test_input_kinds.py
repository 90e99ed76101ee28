"""Tables, catalogues and files of messages are not taken for prose, nor prose for them."""

from pathlib import Path

import pytest

from nmt import UserError
from nmt.config.resolving import resolve
from nmt.corpus.formats import TARGET, read_side
from nmt.corpus.monolingual import read_monolingual
from nmt.text.files import TextFile
from tests.cli.test_overwriting import POT, TMX, XLIFF_1, standard_input
from tests.corpus.support import zipped
from tests.support import REQUIRED, start, write

PAIRS = "A dog runs in the park.\tEin Hund rennt im Park.\nTwo men, both old, sit.\tZwei alte Männer sitzen.\n"
TABLES = [
    ("pairs.txt", PAIRS),
    ("pairs.tsv", "six.\tsechs.\n"),
    ("pairs", PAIRS.replace("\t", " ||| ")),
    ("pairs.csv", 'A dog runs.,Ein Hund rennt.\n"Yes, he does.","Ja, das tut er."\n'),
    ("pairs.txt", "A dog runs.;Ein Hund rennt.\nIt rains.;Es regnet.\n"),
    ("pairs.txt", "".join(f"menu.k{number}\tOpen the file that you saved last.\n" for number in range(30))),
]
PROSE = [
    "one two.\tthree four.\n",
    "A dog runs.\tA cat sleeps.\nThe cat eats.\tThe dog barks.\n",
    "\tIt was late.\n\tNobody came.\n\n",
    "1.\tOpen the lid.\n2.\tPour the water.\n",
    "Name:\tAnna Berg\nCity:\tOslo\n",
    "Yes, he said.\nNo, she answered.\nWell, perhaps.\n" * 10,
    "It costs 1,500 dollars.\nWe saw 2,000 birds.\n",
    "Home | About us\nNews | Contact\n",
    "x = 5 is the answer.\ny = 2 is not.\n",
    "anna: are you there\nben: yes\n",
    "x=5 is the answer.\ny=2 is not.\n",
    "error: no such file\nusage:\nwarning: the disk is full\n",
    "English, German\nand other languages are spoken here.\n",
    "A dog runs to the gate.\tThe cat sleeps on a mat.\n" * 20,
    "[Music]\nHello there.\n",
    "# 1 on the charts\nIt sold well.\n",
]
UNTRANSLATED = [
    ("en.json", '{\n  "menu": {"open": "Open"}\n}\n', "json2po"),
    ("en.json", '{"open": "Open", "close": "Close"}', "json2po"),
    ("README", "# Title\n\nSee [this](a.html).\n", "md2po"),
    ("a.vtt", "WEBVTT\n\n00:01.000 --> 00:02.000\nHello.\n", "sub2po"),
    ("strings.xml", '<?xml version="1.0"?>\n<resources><string name="a">Open</string></resources>', "android2po"),
    ("app.desktop", "[Desktop Entry]\nName=Files\nExec=files\n", "xgettext"),
    ("app.desktop.in", "# Ours\n[Desktop Entry]\nName=Files\n", "xgettext"),
    ("app.cfg", "[menu]\nOpen = Open a file\n", "ini2po"),
    ("en.lang", "menu.open=Open\nmenu.close=Close\n", "prop2po"),
    ("en.txt", '/* Menu */\n"open" = "Open";\n"close" = "Close";\n', "prop2po --pot"),
    ("en.txt", "en:\n  open: Open\n  close: Close\n", "yaml2po"),
]


def monolingual(name, content):
    data = resolve(REQUIRED).data
    return sorted(read_monolingual([str(write(name, content))], ("en", "de"), data, "nfc", (), len, 100))


@pytest.mark.parametrize("delimiter", ["\t", ",", ";"])
def test_a_labelled_table_gives_the_right_side(cli, trained, delimiter):
    table = "de\ten\nsechs.\tsix.\neins zwei.\tone two.\n".replace("\t", delimiter)
    assert cli("translate", "--model", trained, "--input", write("a.txt", table)).out == "sechs.\neins zwei.\n"
    assert monolingual("a.txt", table) == ["eins zwei.", "sechs."]


@pytest.mark.parametrize(
    ("name", "content"),
    [TABLES[0], *(pytest.param(*table, marks=pytest.mark.slow) for table in TABLES[1:])],
    ids=range(len(TABLES)),
)
def test_a_table_without_a_header_is_refused_unless_lines_are_asked_for(cli, trained, name, content):
    command = ("translate", "--model", trained, "--beam", 1, "--input", write(name, content))
    cli.refuses(*command, saying=["table", "--lines"])
    assert cli(*command, "--lines").out.count("\n") == content.count("\n")
    with pytest.raises(UserError, match="table"):
        monolingual(name, content)


@pytest.mark.parametrize(
    "text", [*PROSE[:3], *(pytest.param(text, marks=pytest.mark.slow) for text in PROSE[3:])], ids=range(len(PROSE))
)
def test_prose_with_tabs_or_commas_gives_as_many_lines(cli, trained, text):
    command = ("translate", "--model", trained, "--beam", 1)
    with standard_input(write("a.txt", text)):
        assert cli(*command).out.count("\n") == cli(*command, "--input", "a.txt").out.count("\n") == text.count("\n")
    assert monolingual("a.txt", text)


@pytest.mark.parametrize(("name", "content", "converter"), UNTRANSLATED, ids=range(len(UNTRANSLATED)))
def test_a_refusal_names_a_converter(cli, trained, name, content, converter):
    cli.refuses("translate", "--model", trained, "--input", write(name, content), saying=[name, converter, "--lines"])
    with standard_input(name):
        cli.refuses("translate", "--model", trained, saying=["standard input", "--lines"])


def test_the_refusal_of_a_word_file_names_a_converter(cli, trained):
    write("a.docx", zipped({"[Content_Types].xml": "", "word/document.xml": ""}))
    cli.refuses("translate", "--model", trained, "--input", "a.docx", saying=["odf2xliff"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ("# A template\n" * 40 + POT, "PO"),
        (XLIFF_1, "XLIFF"),
        (TMX, "TMX"),
        (PAIRS, "table"),
        ("<!DOCTYPE html>\n<p>six.</p>", "HTML"),
        ("1\n00:00:01,000 --> 00:00:02,000\nsix.\n", "SRT"),
    ],
    ids=range(6),
)
def test_a_document_or_a_corpus_on_standard_input_is_named(cli, trained, content, kind):
    command = ("translate", "--model", trained, "--beam", 1, "--output", "out")
    with standard_input(write("a", content)):
        cli.refuses(*command, "--batch-size", 1, saying=[kind, "--input", "--lines"])
    assert not Path("out").exists()
    with standard_input("a"):
        cli(*command, "--lines")
    assert Path("out").read_text().count("\n") == len(content.splitlines())


@pytest.mark.slow
def test_lines_with_tabs_on_an_open_pipe_are_answered_one_by_one(trained):
    with start("translate", "--model", trained, bufsize=0) as process:
        for line in PAIRS.splitlines(keepends=True) * 2:
            process.stdin.write(line.encode())
            assert process.stdout.readline().strip()
        process.stdin.close()
        assert process.wait(60) == 0


def test_monolingual_text_loses_its_row_numbers_and_is_no_file_of_keys():
    assert monolingual("sentences.txt", "1\tEs regnet.\n2\tEr kommt.\n") == ["Er kommt.", "Es regnet."]
    with pytest.raises(UserError, match="desktop entry"):
        monolingual("a.desktop", "[Desktop Entry]\nName=Dateien\n")


def test_a_side_has_no_unit_that_is_not_approved():
    draft = XLIFF_1.replace("</source>", '</source><target state="needs-review-translation">sechs.</target>')
    assert list(read_side(TextFile(write("a.xlf", draft)), TARGET, ("en", "de"))) == []
