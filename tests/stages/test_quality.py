"""These tests check the warnings and the confidence of a translation."""

import numpy as np
import pytest

from nmt.stages.protection.lexicon import Lexicon
from nmt.stages.quality import Checks, Confidence
from nmt.stages.stage import Draft, Match, Segment
from nmt.text.words import stem_hash
from tests.stages.support import through, word_by_word


@pytest.mark.slow
@pytest.mark.parametrize(
    ("written", "code"),
    [("Der Mann Mann Mann Mann.", "repeats"), ("Der Mann sieht 2.", "changed"), ("Ja.", "length")],
)
def test_what_looks_wrong_gets_a_warning(pipeline, written, code):
    assert through(
        pipeline, "The man sees the dog with the hat." if code == "length" else "The man sees.", lambda _: written
    ).warnings == (code,)


@pytest.mark.parametrize(
    ("written", "warnings"),
    [
        ("Aus <alt> wird <neu>", ()),
        ("Из <старый> в <новый>", ()),
        ("Aus <neu> wird <neu>", ("changed",)),
        ("Aus <alt> wird neu", ("changed",)),
        ("Aus <alt> wird <neu> <neu>", ("changed",)),
    ],
)
def test_words_in_angle_brackets_may_be_translated_but_not_lost_or_made_one(written, warnings):
    passage = Checks(None)(Segment("Turn <old> into <new>"))
    assert passage.finish([Draft(written, -1.0, ("piece",))]).warnings == warnings


@pytest.mark.slow
def test_a_translation_that_lacks_words_or_has_wrong_ones_gets_less_confidence(pipeline):
    networks = word_by_word, lambda _: "Der Mann hält den Hut roter.", lambda _: "Der Hund."
    right, *others = (through(pipeline, "The dog sees the red hat.", each).confidence for each in networks)
    assert 0 < min(others) <= max(others) < right <= 1


def test_a_draft_that_keeps_to_its_match_where_the_source_differs_is_flagged():
    segment = Segment("The dog sees the red hat.", (Match("The dog sees the hat.", "Der Hund sieht den Hut.", 0.8),))
    lexicon = Lexicon(np.array([stem_hash("red") << 32 | stem_hash("roter")], np.uint64), np.array([0.5]))
    rate = Confidence(lexicon, True, 1.0)(segment).finish
    drafts = [Draft(text, -1.0, ("piece",)) for text in ("Der Hund sieht den Hut.", "Der Hund sieht den Hut roter.")]
    assert [rate([draft]).warnings for draft in drafts] == [("omitted",), ()]


def test_a_draft_that_keeps_a_word_of_its_match_alone_is_flagged():
    lexicon = Lexicon(np.array([stem_hash("not") << 32 | stem_hash("nicht")], np.uint64), np.array([0.5]))
    passage = Confidence(lexicon, True, 1.0)(Segment("could open", (Match("could not open", "konnte nicht", 0.8),)))
    assert passage.finish([Draft("konnte nicht", -1.0, ("piece",))]).warnings == ("leftover",)


def test_translate_ends_with_a_count_of_flagged_lines(cli, trained):
    assert "1 of 2 lines flagged" in cli("translate", "--model", trained, "six.", "one two " * 30).err
