"""These tests check the warnings and the confidence of a translation."""

import numpy as np
import pytest

from nmt.folder.manifest import Calibration
from nmt.stages.protection.lexicon import Lexicon
from nmt.stages.quality import Checks, Confidence
from nmt.stages.stage import Draft, Match, Segment, joined
from nmt.text.words import stem_hash
from tests.stages.support import through, word_by_word


@pytest.mark.slow
@pytest.mark.parametrize(
    ("written", "code"),
    [("Der Mann Mann Mann Mann.", "repeats"), ("Der Mann sieht 2.", "changed"), ("Ja.", "length")],
)
def test_what_looks_wrong_gets_a_warning(pipeline, written, code):
    source = "The man sees the dog with the hat." if code == "length" else "The man sees."
    assert set(through(pipeline, source, lambda _: written).warnings) - {"doubtful"} == {code}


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


def rated(source, written, log_prob=-0.5, calibration=None, matches=()):
    pairs = [("red", "roter"), ("hat", "Hut")]
    links = np.array(sorted(stem_hash(word) << 32 | stem_hash(other) for word, other in pairs), np.uint64)
    stage = Confidence(Lexicon(links, np.full(2, 0.8)), bool(matches), 1.0, calibration or Calibration())
    return stage(Segment(source, matches)).finish([Draft(written, log_prob, ("piece",))])


def test_text_unlike_the_corpus_is_doubtful_however_sure_the_network_is():
    assert rated("red hat 12", "roter Hut 12").warnings == ()
    assert rated("tax law", "roter Hut", log_prob=-0.01).warnings == ("doubtful",)
    assert rated("tax law", "tax law", log_prob=-0.01).warnings == ("doubtful",)


def test_a_near_match_raises_the_confidence():
    far, near = (rated("red hat", "roter Hut", matches=(Match("a hat", "ein Hut", each),)) for each in (0.2, 0.9))
    assert far.confidence < near.confidence


def test_the_calibration_bends_the_confidence_and_sets_the_threshold():
    plain = rated("red hat", "roter Hut").confidence
    for threshold, warnings in ((plain**2 - 0.01, ()), (plain**2 + 0.01, ("doubtful",))):
        draft = rated("red hat", "roter Hut", calibration=Calibration(exponent=2, threshold=threshold))
        assert (draft.confidence, draft.warnings) == (pytest.approx(plain**2), warnings)


def test_a_line_is_as_sure_as_its_weakest_sentence():
    sure, unsure = rated("red hat " * 9, "roter Hut " * 9), rated("tax", "Hut")
    line = joined([sure, unsure], ["", " ", ""])
    assert (line.confidence, line.warnings) == (unsure.confidence, ("doubtful",))


@pytest.mark.parametrize(
    ("source", "written", "is_flagged"),
    [
        ("Open the folder", "Открыть папer", True),
        ("Open the folder", "Άνοιγμα φαkέλου", True),
        ("Open the folder", "Ordнer öffnen", True),
        ("Open the Git folder", "Открыть Git-папку", False),
        ("Wait %ds", "Ждать %dс", False),
        (r"Done\nNext", r"Готово\nДалее", False),
        ("A gap in μm", "Ein Spalt in μm", False),
        ("Install Git", "Git을 설치", False),
    ],
)
def test_a_word_that_mixes_alphabets_is_flagged(source, written, is_flagged):
    draft = Checks(None)(Segment(source)).finish([Draft(written, -1.0, ("piece",))])
    assert draft.warnings == (("alphabets",) if is_flagged else ())


@pytest.mark.parametrize(
    ("text", "may_copy", "warnings"),
    [
        ("She left the keys at home.", False, ("copied",)),
        ("She left the keys at home.", True, ()),
        ("make install --prefix DIR", False, ()),
    ],
)
def test_a_sentence_that_the_network_leaves_untranslated_is_flagged(text, may_copy, warnings):
    assert Checks(None, may_copy)(Segment(text)).finish([Draft(text, -0.1, ("piece",))]).warnings == warnings


def test_translate_ends_with_a_count_of_flagged_lines(cli, trained):
    assert "1 of 2 lines flagged" in cli("translate", "--model", trained, "six.", "one two " * 30).err
