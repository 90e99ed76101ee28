"""These tests check how stages are chained, with the example of `stage.py`."""

from nmt.stages.segmentation import copy_wordless
from nmt.stages.stage import Draft, Passage, Segment, changed, joined, through


def keep_exclamation(segment):
    if not segment.text.endswith("!"):
        return None
    return changed(segment.with_text(segment.text[:-1]), lambda draft: draft.with_text(draft.text + "!"))


def split_at_spaces(segment):
    parts = [Segment(word) for word in segment.text.split()]
    return Passage(parts, lambda drafts: joined(drafts, ["", *[" "] * (len(parts) - 1), ""]))


def test_a_stage_restores_what_it_hid():
    passage = through([keep_exclamation], Segment("Run!"))
    assert passage.parts == [Segment("Run")]
    assert passage.finish([Draft("Lauf")]) == Draft("Lauf!")


def test_later_stages_see_each_part_and_an_answered_one_skips_the_network():
    passage = through([split_at_spaces, copy_wordless, keep_exclamation], Segment("Run! 3 times"))
    assert passage.parts == [Segment("Run"), Segment("times")]
    draft = passage.finish([Draft("Lauf", -1.0), Draft("Mal", -2.0)])
    assert (draft.text, draft.log_prob) == ("Lauf! 3 Mal", -3.0)
