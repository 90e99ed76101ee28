"""Tests what is filled, and how it is marked, in the XLIFF files of Trados, memoQ, Phrase and Xcode."""

import pytest

from nmt.errors import UserError
from tests.corpus.support import marks, texts, trados, unit, xliff
from tests.documents.support import translated

REVIEW = 'state="needs-review-translation"'
DRAFT = 'conf="Draft" origin="mt" origin-system="nmt"'
EMPTY, FILLED = ("dog", ""), ("dog", "Hund")
TEMPLATE = 'source-language="en" target-language="en"'


def assert_filled(before, after):
    """Spaces that a tag without attributes has make no difference."""
    found = translated("a.xlf", xliff(before))
    assert found.replace(" ", "") == xliff(after).replace(" ", "")
    return found


@pytest.mark.parametrize(
    "units",
    [
        trados((*EMPTY, 'locked="true"')),
        trados((*EMPTY, 'conf="Translated"')),
        trados(("dog", "dog", 'conf="Draft"')),
        trados(("dog", '<mrk mtype="x-sdl-deleted">Köter</mrk>', 'conf="Draft"')),
        unit('mq:status="NotStarted" mq:locked="locked"', pair=EMPTY),
        unit('mq:status="PreTranslated"', pair=("dog", "Katze")),
        unit('m:confirmed="0" m:locked="true"', pair=EMPTY),
        unit('m:confirmed="1" m:locked="false"', pair=EMPTY),
        unit(pair=FILLED, rest="<mq:versions><trans-unit><source>dog</source></trans-unit></mq:versions>"),
    ],
)
def test_locked_and_confirmed_segments_and_drafts_stay(units):
    assert translated("a.xlf", xliff(units)) == xliff(units)


def test_trados_has_a_draft_for_each_filled_segment_and_for_no_other():
    kept = ("runs", "läuft", 'conf="ApprovedSignOff"'), ("red", "", 'locked="true"')
    found = assert_filled(
        trados(*kept, (*EMPTY, ""), ("dog", "dog", 'origin="source"')),
        trados(*kept, (*FILLED, DRAFT), (*FILLED, 'origin="mt" conf="Draft" origin-system="nmt"')),
    )
    assert texts("b.sdlxliff", found) == [("runs", "läuft")]


def test_a_new_target_leaves_a_locked_segment_empty():
    before = trados(("red", "", 'locked="true"'), (*EMPTY, "")).replace(f"<target>{marks('', '')}</target>", "")
    assert_filled(before, trados(("red", "", 'locked="true"'), (*FILLED, DRAFT)))


def test_memoq_and_phrase_say_that_a_filled_unit_is_unconfirmed():
    found = assert_filled(
        unit('mq:status="NotStarted"', pair=EMPTY) + unit('m:confirmed="0" m:locked="false"', pair=EMPTY),
        unit('mq:status="MachineTranslated"', REVIEW, FILLED)
        + unit('m:confirmed="0" m:locked="false"', REVIEW, FILLED),
    )
    assert not texts("b.xlf", found)


def test_a_target_with_codes_and_no_words_is_filled():
    source = '<g id="1">dog</g>'
    assert_filled(unit(pair=(source, '<g id="1"/>')), unit("", REVIEW, (source, '<g id="1">Hund</g>')))


@pytest.mark.parametrize(("word", "translation"), [("dog", "Hund"), ("42", "42")])
def test_a_source_is_translated_with_its_changes_accepted(word, translation):
    source = f'<mrk mtype="x-sdl-deleted">red</mrk><mrk mtype="x-sdl-added">{word}</mrk>'
    assert_filled(trados((source, "", "")), trados((source, translation, DRAFT)))


def test_a_vendors_target_is_not_the_units_own():
    before = "<trans-unit><source>dog</source>{}<m:target>Katze</m:target></trans-unit>"
    assert_filled(before.format(""), before.format(f"<target {REVIEW}>Hund</target>"))


@pytest.mark.parametrize(
    "target",
    ["", "<target>dog</target>", '<target state="translated">dog</target>', '<target state="new">a dog</target>'],
)
def test_a_template_is_filled_and_gets_its_target_language(target):
    form = "<trans-unit><source>dog</source>{}</trans-unit>".format
    assert translated("a.xliff", xliff(form(target), TEMPLATE)) == xliff(form(f"<target {REVIEW}>Hund</target>"))


def test_a_file_with_one_language_and_targets_of_its_own_is_refused():
    with pytest.raises(UserError, match="correct its target language"):
        translated("a.xliff", xliff(unit(pair=("dog", "hound")), TEMPLATE))


def test_names_that_are_left_in_a_translated_file_are_no_message_keys():
    names = "".join(unit(pair=(name, "")) for name in ("YouTube", "LinkedIn", "WhatsApp"))
    assert translated("a.xlf", xliff(unit() * 4 + names)).count("needs-review") == 3


def test_message_keys_are_not_translated_as_words():
    with pytest.raises(UserError, match="message keys"):
        translated("a.xlf", xliff("".join(unit(pair=(f"pet.{name}", "")) for name in ("dog", "cat", "fish"))))
