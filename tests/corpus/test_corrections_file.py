"""These tests check that a file of corrections keeps exactly the pairs in force, and stays a corpus."""

import errno
import os
from pathlib import Path
from tempfile import mkdtemp

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.corpus.corrections_file import CorrectionsFile, open_corrections
from nmt.corpus.entries import read_named
from nmt.errors import RunError, UserError
from nmt.text.files import TextFile
from nmt.text.lines import clean
from tests.support import throw, write

EN_DE = "en", "de"
SUFFIXES = [".jsonl", ".tsv", ".csv"]
TEXTS = st.text(st.sampled_from([*"ab \"',;=-|\n\\{}ü東"]), min_size=1, max_size=8).map(str.strip).filter(bool)


def as_corpus(path, languages=EN_DE):
    return [pair[:2] for pair in read_named(TextFile(Path(path)), languages) if pair.target]


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(st.lists(st.tuples(st.sampled_from(["a", '"a"', "=1+1"]) | TEXTS, st.none() | TEXTS), max_size=6))
def test_the_file_holds_the_pairs_in_force_and_can_be_trained_on(suffix, changes):
    path, expected = Path(mkdtemp(dir=".")) / f"fixes{suffix}", {}
    file = open_corrections(path)
    assert file.pairs(EN_DE) == []
    for source, target in [("One dog.", "Ein Hund."), *changes]:
        is_new = expected.pop(clean(source), None) is None
        if target is None:
            file.remove(EN_DE, source)
        else:
            file.put(EN_DE, source, target, is_new)
            expected[clean(source)] = source, target
    assert as_corpus(path) == [(clean(source), clean(target)) for source, target in expected.values()]
    assert [tuple(map(clean, pair)) for pair in file.pairs(EN_DE)] == as_corpus(path)


def test_json_lines_keep_every_character():
    pair = "  a\tb\r\n\x00\u2028", "\x1b c \n"
    open_corrections("fixes.jsonl").put(EN_DE, *pair, is_new=True)
    assert open_corrections("fixes.jsonl").pairs(EN_DE) == [pair]


def test_each_direction_has_its_own_pairs():
    file = open_corrections("fixes.jsonl")
    file.put(EN_DE, "dog", "Hund", is_new=True)
    file.put(("de", "en"), "Köter", "dog", is_new=True)
    file.put(("en", "fr"), "dog", "chien", is_new=True)
    file.remove(EN_DE, "dog")
    assert [file.pairs(each) for each in (EN_DE, ("de", "en"))] == [[], [("Köter", "dog")]]
    assert as_corpus("fixes.jsonl", ("en", "fr")) == [("dog", "chien")]


def test_a_table_holds_one_direction():
    open_corrections("fixes.tsv").pairs(EN_DE)
    with pytest.raises(UserError, match="one direction"):
        open_corrections("fixes.tsv").pairs(("de", "en"))


def test_half_a_line_at_the_end_is_dropped():
    whole = '{"en": "dog", "de": "Hündchen"}'.encode()
    for size in range(2, len(whole)):
        write("fixes.jsonl", whole + b"\n" + whole[:size])
        assert open_corrections("fixes.jsonl").pairs(EN_DE) == [("dog", "Hündchen")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("fixes.jsonl", '\ufeff{"en": "dog", "de": "Hündchen", "note": "pet"}'.encode()),
        ("fixes.csv", "\ufeffEnglish;German;note\r\ndog;Hündchen;pet".encode()),
        ("fixes.tsv", "de\ten\tnote\r\nHündchen\tdog\tpet\r\n".encode("utf-16")),
    ],
)
def test_a_file_that_a_person_saved_while_it_was_open_loses_nothing(name, content):
    file = open_corrections(name)
    file.pairs(EN_DE)
    write(name, content)
    file.put(EN_DE, "cat", "Katze", is_new=True)
    assert as_corpus(name) == [("dog", "Hündchen"), ("cat", "Katze")]
    assert "pet" in Path(name).read_text()


def test_two_processes_lose_none_of_each_others_pairs():
    one, other = (CorrectionsFile(Path("fixes.jsonl")) for _ in range(2))
    for number, file in enumerate([one, other, one, other]):
        file.put(EN_DE, f"dog {number}", "Hund", is_new=True)
    one.remove(EN_DE, "dog 0")
    assert [source for source, _ in other.pairs(EN_DE)] == ["dog 1", "dog 2", "dog 3"]


def test_a_spreadsheet_finds_no_formula():
    open_corrections("fixes.csv").pairs(EN_DE)
    open_corrections("fixes.csv").put(EN_DE, "=1+1", "@SUM(A1)", is_new=True)
    assert Path("fixes.csv").read_text() == "en,de\n =1+1, @SUM(A1)\n"


def test_a_full_disk_leaves_the_file_as_it_was(monkeypatch):
    file = open_corrections("fixes.jsonl")
    file.put(EN_DE, "dog", "Hund", is_new=True)
    monkeypatch.setattr(os, "fsync", throw(OSError(errno.ENOSPC, "No space left")))
    with pytest.raises(RunError, match="disk is full"):
        file.put(EN_DE, "cat", "Katze", is_new=True)
    assert as_corpus("fixes.jsonl") == [("dog", "Hund")]


@pytest.mark.parametrize(
    ("name", "content", "saying"),
    [
        ("past.tmx", "<tmx/>", "is none"),
        ("fixes.jsonl", '{"id": 3}\n', "line 1: not a pair"),
        ("fixes.jsonl", '{"en": "a"\n{"en": "a", "de": "b"}\n', "line 1: not a JSON object"),
        ("fixes.tsv", "My pairs\nen\tde\ndog\tHund\n", "does not start with a header"),
        ("fixes.tsv", "en\tfr\ndog\tchien\n", "does not start with a header"),
        ("fixes.tsv", "dog\tHund\tpet\n", "line 1: a cell's column has no name"),
    ],
)
def test_a_file_that_holds_something_else_is_refused_and_left_alone(name, content, saying):
    write(name, content)
    with pytest.raises(UserError, match=saying):
        open_corrections(name).pairs(EN_DE)
    assert Path(name).read_text() == content


def test_reading_leaves_a_spreadsheets_file_as_it_was_saved():
    saved = "\ufeffen;de\r\nthe door;die Tür\r\n".encode()
    Path("fixes.csv").write_bytes(saved)
    file = open_corrections("fixes.csv")
    assert (file.pairs(EN_DE), Path("fixes.csv").read_bytes()) == ([("the door", "die Tür")], saved)
    file.put(EN_DE, "a key", "ein Schlüssel", is_new=True)
    assert as_corpus("fixes.csv") == [("the door", "die Tür"), ("a key", "ein Schlüssel")]


def test_a_file_in_a_legacy_encoding_is_refused_with_a_remedy_that_works():
    Path("fixes.csv").write_bytes("en,de\nthe door,die Tür\n".encode("cp1252"))
    with pytest.raises(UserError, match=r"line 2: not valid utf-8\. Save it as UTF-8\.$"):
        open_corrections("fixes.csv").pairs(EN_DE)
