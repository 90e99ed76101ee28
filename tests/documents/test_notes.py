"""Tests what a reviewer is told about each text, and which texts are translated."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import polib
import pytest

from nmt import Translation, UserError
from tests.corpus.support import marks, texts, trados, unit, xliff
from tests.documents.support import HEADER, TIMES, annotated, by_word, translated, xliff_1, xliff_2
from tests.support import write

DOG, DRAFT = 'msgid "dog"\nmsgstr ""\n', '#, fuzzy\nmsgid "dog"\nmsgstr "Köter"\n'
PLURAL = 'msgid "dog"\nmsgid_plural "dogs"\nmsgstr[0] "{}"\nmsgstr[1] ""\n'
GUESS = "nmt: draft; origin model; confidence 1.00"
EXACT = "nmt: approved; origin memory; confidence 1.00; match 1.00"
SEGMENTS = "<segment><source>dog</source></segment><segment><source>runs</source></segment>"
SEGMENTED = f"<source>dog runs</source><seg-source>{marks('dog', 'runs')}</seg-source>"
EMPTY = {
    "a.po": HEADER + DOG + "\n" + PLURAL.format("").replace('"dog"', '"One dog"'),
    "a.xlf": xliff_1("<trans-unit><source>dog</source></trans-unit>"),
    "b.xlf": xliff_2(f'<unit id="1">{SEGMENTS}</unit>'),
    "a.sdlxliff": xliff(trados(("dog", "", ""), ("runs", "", ""))),
    "a.mqxliff": xliff(unit('mq:status="NotStarted"', pair=("dog", ""))),
}


def noted(name, content, *arguments, **options):
    """Returns the translated document without the notes' checksums."""
    return re.sub(r"; checksum \w{8}", "", annotated(name, content, *arguments, **options).decode())


def exact(text):
    return Translation(by_word(text), 0, 0, [], origin="memory", match=1.0)


def unsure_of_dogs(text):
    return Translation(by_word(text), 0, 0, [], 0.2 if "dog" in text else 0.9)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_po_entry_gets_a_comment_after_the_translators_own(newline):
    flagged = Translation("Hund", 0, 0, [], 0.416, ["omitted", "added"], "model", 0.8, ["not", "red"], ["für"])
    before = HEADER + "# Ask Eva.\n#. A pet.\n#: a.c:1\n" + DOG
    assert noted("a.po", before.replace("\n", newline), lambda _: flagged) == (
        f"{HEADER}# Ask Eva.\n# nmt: draft; origin model; confidence 0.42; match 0.80; warnings omitted, added; "
        'omitted "not", "red"; added "für"\n#. A pet.\n#: a.c:1\n#, fuzzy\nmsgid "dog"\nmsgstr "Hund"\n'
    ).replace("\n", newline)


@pytest.mark.parametrize(("flags", "left"), [("", ""), ("#, fuzzy\n", ""), ("#, fuzzy, c-format\n", "#, c-format\n")])
def test_an_exact_match_is_not_fuzzy(flags, left):
    assert noted("a.po", HEADER + flags + DOG, exact) == f'{HEADER}# {EXACT}\n{left}msgid "dog"\nmsgstr "Hund"\n'


@pytest.mark.parametrize(
    ("entry", "translation"),
    [
        ('msgctxt "verb"\n' + DOG, Translation("Hund", 0, 0, [], origin="memory", match=0.99)),
        (DOG, Translation("Hund", 0, 0, [], 0.8, ["glossary"], "memory", 1.0)),
        (DOG, Translation("Hund", 0, 0, [], origin="memory", match=0.999)),
        ('#, c-format\nmsgid "dog %d"\nmsgstr ""\n', exact("dog %s")),
    ],
)
def test_a_match_that_may_be_wrong_here_is_a_draft(entry, translation):
    found = polib.pofile(noted("a.po", HEADER + entry, lambda _: translation))[0]
    assert found.fuzzy
    assert found.tcomment.startswith("nmt: draft; origin memory")


@pytest.mark.parametrize(
    ("name", "mark"),
    [
        ("a.xlf", 'state="translated" state-qualifier="exact-match"'),
        ("b.xlf", 'state="translated" subState="nmt:exact-match"'),
        ("a.sdlxliff", 'conf="Translated" origin="tm" origin-system="nmt" percent="100"'),
        ("a.mqxliff", 'mq:status="PreTranslated" mq:percent="100"'),
    ],
)
def test_each_xliff_dialect_marks_an_exact_match(name, mark):
    found = noted(name, EMPTY[name], exact)
    assert mark in found
    assert EXACT.removeprefix("nmt:") in found
    assert "needs-review" not in found


@pytest.mark.parametrize(
    ("rest", "order"),
    [("", "source target nmt"), ("<note>a</note><alt-trans/>", "source target note nmt alt-trans")],
)
def test_a_note_of_version_1_follows_the_target_and_other_notes(rest, order):
    root = ElementTree.fromstring(noted("a.xlf", xliff(f"<trans-unit><source>dog</source>{rest}</trans-unit>")))
    assert [child.get("from", child.tag) for child in root.find(".//trans-unit")] == order.split()


@pytest.mark.parametrize(("notes", "old"), [("", []), ("<notes/>", []), ("<notes><note>a</note></notes>", ["a"])])
def test_the_segments_of_version_2_share_one_list_of_notes(notes, old):
    root = ElementTree.fromstring(
        noted("a.xlf", xliff_2(f'<unit id="1"><own/>{notes}<originalData/>{SEGMENTS}</unit>'))
    )
    assert [child.tag for child in root.find(".//unit")] == ["own", "notes", "originalData", "segment", "segment"]
    ours = [GUESS.replace(":", f": segment {number};") for number in (1, 2)]
    assert [note.text for note in root.iter("note")] == old + ours


@pytest.mark.parametrize("name", EMPTY)
def test_running_again_replaces_our_notes_and_drafts(name):
    first = annotated(name, EMPTY[name], lambda text: f"{text} alt")
    assert annotated(name, first) == first
    assert annotated(name, first, replace_fuzzy=True) == annotated(name, EMPTY[name])


@pytest.mark.parametrize("name", EMPTY)
def test_a_draft_that_a_person_edited_is_kept_in_a_note_once(name):
    edited = annotated(name, EMPTY[name]).replace(b"Hund", b"Dackel", 1)
    second = annotated(name, edited, replace_fuzzy=True)
    assert second.count(b'replaced "Dackel"') == second.count(b"Dackel") == 1
    assert annotated(name, second, replace_fuzzy=True) == second


@pytest.mark.parametrize("name", EMPTY)
def test_a_note_that_a_person_added_to_is_theirs(name):
    edited = re.sub(rb"checksum \w{8}", rb"\g<0> Eva agrees.", annotated(name, EMPTY[name]))
    assert annotated(name, edited, replace_fuzzy=True).count(b"Eva") == edited.count(b"Eva")


def test_a_replaced_fuzzy_entry_keeps_its_draft_and_the_drafts_source():
    assert noted("a.po", HEADER + DRAFT.replace("msgid", '#| msgid "cur"\nmsgid'), replace_fuzzy=True) == (
        f'{HEADER}# nmt: replaced "Köter"\n# nmt: previous msgid "cur"\n# {GUESS}\n{DRAFT.replace("Köter", "Hund")}'
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.po", HEADER + PLURAL.format("Köter")),
        ("a.xlf", xliff(f"<trans-unit>{SEGMENTED}<target>{marks('Köter', '')}</target></trans-unit>")),
    ],
)
def test_a_confirmed_part_does_not_become_a_draft_when_its_neighbour_is_filled(name, content):
    first = annotated(name, content)
    assert annotated(name, first, replace_fuzzy=True) == first


@pytest.mark.parametrize(
    "units",
    [
        unit(),
        unit(state='state="final"'),
        unit('approved="yes"', 'state="needs-review-translation"'),
        unit('translate="no"', 'state="needs-review-translation"'),
        unit('mq:status="PreTranslated" mq:locked="locked"'),
        unit('mq:status="ManuallyConfirmed"', 'state="needs-review-translation"'),
        trados(("dog", "Köter", 'conf="Draft" locked="true"'), ("runs", "läuft", 'conf="Translated"')),
        trados(("dog", '<mrk mtype="x-sdl-added">Köter</mrk>', 'conf="Draft"')),
    ],
)
def test_what_is_locked_or_confirmed_is_never_replaced(units):
    assert noted("a.xlf", xliff(units), replace_fuzzy=True) == xliff(units)


@pytest.mark.parametrize(
    "units",
    [
        unit(state='state-qualifier="fuzzy-match"', pair=("dog", "Köter")),
        unit('mq:percent="75" mq:status="PreTranslated"', pair=("dog", "Köter")),
        trados(("dog", "Köter", 'conf="Draft" origin="tm" percent="75"')),
        f'<trans-unit>{SEGMENTED}<target state="needs-adaptation">Köter</target></trans-unit>',
    ],
)
def test_a_replaced_draft_loses_the_marks_of_its_match(units):
    found = noted("a.xlf", xliff(units), replace_fuzzy=True)
    assert ">Hund" in found
    assert 'nmt: replaced "Köter"</note>' in found
    assert not re.search("percent|fuzzy-match", found)
    assert not texts("b.xlf", found)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.po", HEADER + DRAFT + "\n" + PLURAL.format("").replace('"dog"', '"red"') + '\nmsgid "runs"\nmsgstr ""\n'),
        ("b.xlf", EMPTY["b.xlf"]),
        ("a.sdlxliff", xliff(trados(("dog", "Köter", 'conf="Draft"'), ("runs", "", "")))),
        ("a.html", '<p title="dog">dog</p><p>runs</p>'),
        ("a.srt", f"1\n{TIMES}\ndog\n\n2\n{TIMES}\nruns\n"),
    ],
)
def test_a_text_below_the_least_confidence_stays_as_it_is(name, content):
    found = translated(name, content, unsure_of_dogs, min_confidence=0.5, replace_fuzzy="Köter" in content)
    assert "rennt" in found
    assert not re.search("Hund|röter", found)
    assert [found.count(word) for word in ("dog", "Köter")] == [content.count(word) for word in ("dog", "Köter")]


def test_a_format_without_drafts_refuses_to_replace_them():
    with pytest.raises(UserError, match="only to a PO or XLIFF"):
        translated("a.html", "<p>dog", replace_fuzzy=True)


def test_a_repaired_text_keeps_the_warnings_of_its_parts():
    def model(text):
        return Translation("Hund", 0, 0, [], 0.3, ["omitted"], omitted_words=["not"]) if text == "dog " else "rennt"

    found = noted("a.po", HEADER + 'msgid "dog %s runs"\nmsgstr ""\n', model)
    assert 'confidence 0.30; warnings repaired, omitted; omitted "not"\n' in found


def odd_words(text):
    return Translation(
        "Hund", 0, 0, [], 1, ["added"], added_words=['a\n#, no-wrap\r\u2028msgid "\\', "--></note>&\x01"]
    )


def test_words_in_a_note_stay_text():
    (entry,) = polib.pofile(noted("a.po", HEADER + DRAFT.replace("Köter", "a\\n#, b"), odd_words, replace_fuzzy=True))
    assert (entry.flags, len(entry.tcomment.splitlines())) == (["fuzzy"], 2)
    (note,) = ElementTree.fromstring(noted("a.xlf", EMPTY["a.mqxliff"], odd_words)).iter("note")
    assert "--></note>&" in note.text


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("msgmerge"), reason="gettext is not installed")
def test_msgmerge_keeps_the_notes_and_they_are_still_ours():
    write("de.po", first := annotated("a.pot", HEADER + DOG, odd_words))
    subprocess.run(["msgmerge", "--quiet", "--output-file=merged.po", "de.po", "a.pot"], check=True)
    subprocess.run(["msgfmt", "--check-format", "--use-fuzzy", "merged.po"], check=True)
    merged = Path("merged.po").read_bytes()
    assert re.findall(b"# nmt.*", merged) == re.findall(b"# nmt.*", first)
    assert noted("de.po", merged, replace_fuzzy=True).endswith(f'\n\n# {GUESS}\n#, fuzzy\nmsgid "dog"\nmsgstr "Hund"\n')


def test_the_command_counts_the_texts_and_prints_a_row_for_each(cli, trained):
    entries = [("", "one.", ""), ("", "six.", ""), ("#, fuzzy\n", "two.", "drei."), ("", "four.", "vier.")]
    write("a.po", HEADER + "\n".join('{}msgid "{}"\nmsgstr "{}"\n'.format(*entry) for entry in entries))
    command = "translate", "--model", trained, "--memory", write("m.tsv", "en\tde\none.\tEins!\n"), "--input", "a.po"
    for _ in range(2):  # the exact match in the first result is not mistaken for a review
        result = cli(*command, "--output", "b.po", "--format", "jsonl")
    rows = [(row["source"], row["line"], row["status"]) for row in map(json.loads, result.out.splitlines())]
    assert rows == [("one.", 7, "approved"), ("six.", 10, "translated")]
    assert [entry.msgstr for entry in polib.pofile("b.po")] == ["Eins!", "sechs.", "drei.", "vier."]
    assert "1 approved, 1 translated, 2 skipped (1 fuzzy or unconfirmed, which --replace-fuzzy" in result.err
    assert "1 approved, 2 translated, 1 skipped" in cli(*command, "--replace-fuzzy").err
    assert "0 translated, 3 skipped (1 fuzzy" in (err := cli(*command, "--min-confidence", 1).err)
    assert "1 below --min-confidence" in err


def test_a_row_has_the_line_of_the_input_though_attributes_change_their_length(cli, trained):
    write("a.html", '<p title="one two three four five six seven.">\n</p><p>six.\n</p><p>\ntwo.</p>')
    result = cli("translate", "--model", trained, "--input", "a.html", "--format", "jsonl")
    assert [json.loads(row)["line"] for row in result.out.splitlines()] == [1, 2, 4]


def test_plain_lines_below_the_least_confidence_are_written_and_flagged(cli, trained):
    result = cli("translate", "--model", trained, "--min-confidence", 1, "six.")
    assert result.out == "sechs.\n"
    assert "1 doubtful" in result.err
    cli.refuses("translate", "--model", trained, "--min-confidence", 50, "six.", saying=["from 0 to 1"])
    cli.refuses("translate", "--model", trained, "--replace-fuzzy", "six.", saying=["PO or XLIFF"])
