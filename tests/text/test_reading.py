"""Tests how files become lines: line endings, encodings, archives and aligned files."""

import bz2
import gzip
import lzma
import threading
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.errors import UserError
from nmt.text.aligned import aligned as aligned_lines
from nmt.text.chunking import chunks_of_lines
from nmt.text.files import TextFile
from nmt.text.lines import clean, decode, read_lines, split_lines
from tests.corpus.support import zipped
from tests.support import write

LINES = ["Ein Café.", "", "Zwei Männer"]
TEXT = "\n".join(LINES) + "\n"


def lines_of(content, **options):
    return list(read_lines(TextFile(write("file", content), **options)))


SAME_AS_CLEAN = {
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "no final newline": TEXT.rstrip(),
    "utf-8 bom": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + TEXT).encode("utf-16-be"),
    "decomposed": unicodedata.normalize("NFD", TEXT),
    "spaces": "".join(f"  {line}\t\xa0\n" for line in LINES),
    "gz": gzip.compress(TEXT.encode()),
    "bz2": bz2.compress(TEXT.encode()),
    "xz": lzma.compress(TEXT.encode()),
    "zip": zipped({"_about.txt": "about", "__MACOSX/._a.txt": "\0\0", "folder/": "", "folder/a.txt": TEXT}),
}


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_saved_another_way_it_reads_the_same(form):
    assert lines_of(SAME_AS_CLEAN[form]) == LINES


@pytest.mark.parametrize("character", ["\r", "\u2028", "\u2029", "\x85", "\f", "\v", "\0", "\t", "\x1c"])
def test_only_a_line_feed_ends_a_line(character):
    assert lines_of(f"a{character}b\nc\n") == ["a b", "c"]


def test_another_encoding_is_refused_by_line_and_read_with_the_option():
    content = b"plain\n" * 20_000 + b"caf\xe9\n"
    with pytest.raises(UserError, match=r"file, line 20001: not valid utf-8.*--encoding"):
        lines_of(content)
    assert lines_of(content, encoding="cp1252")[-1] == "café"


@pytest.mark.parametrize("encoding", ["klingon", "hex"])
def test_an_unknown_encoding(encoding):
    with pytest.raises(UserError, match="unknown encoding"):
        lines_of(TEXT, encoding=encoding)


LONG = "".join(f"line {number}\n" for number in range(5000)).encode()
UNREADABLE = {
    "binary": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    "binary file": bytes(500),
    "utf-16-le": TEXT.encode("utf-16-le"),
    "is empty": b"",
    "is empty.": gzip.compress(b""),
    "empty archive": zipped({}),
    "cut-off": gzip.compress(LONG)[:-200],
    "cut-off or": lzma.compress(LONG)[:-200],
    "cut-off or damaged": bz2.compress(LONG)[:-200],
    "cut-off or damaged archive": zipped({"a.txt": LONG})[:-200],
    "holds a.txt, b.txt.*member": zipped({"a.txt": "a", "b.txt": "b"}),
    "inside an archive": zipped({"license_texts.gz": gzip.compress(b"a")}),
    "office document.*Save it as": zipped({"[Content_Types].xml": "", "xl/workbook.xml": ""}),
    "Excel.*Save it as xlsx": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    "line 2: longer than the limit": b"short\n" + b"x" * 1_000_001 + b"\n",
}


@pytest.mark.parametrize("message", UNREADABLE)
def test_what_cannot_be_read_gets_an_error_that_says_why(message):
    with pytest.raises(UserError, match=message):
        lines_of(UNREADABLE[message])


@pytest.mark.parametrize(("path", "message"), [(".", "is a folder"), ("absent", "does not exist")])
def test_a_folder_or_a_missing_file(path, message):
    with pytest.raises(UserError, match=message):
        list(read_lines(TextFile(Path(path))))


def test_an_endless_line_is_refused_without_being_read_whole():
    with pytest.raises(UserError, match="line 1: longer"):
        list(split_lines(iter(lambda: "x" * 65536, None), "pipe"))


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zipped({"a.txt": content})])
@pytest.mark.slow
def test_a_decompression_bomb_is_refused_before_its_first_line(pack):
    with pytest.raises(UserError, match="unpacks to over 500 times"):
        next(read_lines(TextFile(write("bomb", pack(b"a\n" * 20_000_000)))))


def aligned(*contents, **options):
    files = [TextFile(write(f"{index}.txt", content)) for index, content in enumerate(contents)]
    return list(aligned_lines(files, list(map(read_lines, files)), **options))


@pytest.mark.parametrize("ending", ["", "\n", "\n\n"])
def test_unequal_files_are_refused_with_both_counts(ending):
    with pytest.raises(UserError, match=r"0.txt has 3 lines, 1.txt has 2 lines"):
        aligned("a\nb\nc\n\n", "x\ny\n" + ending)


def test_blank_lines_keep_their_place_except_at_the_very_end():
    assert aligned("a\n\n\nd\n\n\n", "w\n\ny\nz") == [("a", "w"), ("", ""), ("", "y"), ("d", "z")]
    assert aligned("a\nb\n", "w\n\n", may_end_blank=True) == [("a", "w"), ("b", "")]


@pytest.mark.slow
@given(st.lists(st.text().map(clean), min_size=1), st.sampled_from(["\n", "\r\n", "\r"]), st.integers(4, 9))
def test_written_lines_read_back_however_the_bytes_arrive(lines, ending, size):
    content = "".join(line + ending for line in lines).encode("utf-16")
    chunks = [content[start : start + size] for start in range(0, len(content), size)]
    assert list(map(clean, split_lines(decode(chunks, "pipe", None), "pipe"))) == lines


def test_bursts_fill_up_and_end_at_a_pause():
    resume = threading.Event()

    def typed():
        yield from "abc"
        resume.wait()
        yield "d"
        raise UserError("broken")

    groups, early = chunks_of_lines(typed(), max_lines=2), []
    while len(early) < 3:
        group = next(groups)
        assert len(group) <= 2
        early += group
    resume.set()
    assert early + next(groups) == list("abcd")
    with pytest.raises(UserError, match="broken"):
        next(groups)
