"""These tests check when a line is split into sentences, and a sentence into parts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.stages.segmentation import halved
from nmt.text.lines import clean
from tests.stages.support import corpus, loaded, pipeline_for, seen, through


@pytest.mark.slow
@pytest.mark.parametrize(("split", "parts"), [("always", 2), ("long", 1), ("never", 1)])
def test_split_says_when_a_line_is_cut(folder, split, parts):
    pipeline = loaded(folder, split=split)
    assert len(seen(pipeline, "The dog. The man.")) == parts
    assert len(seen(pipeline, "The dog sees the man. " * 20)) == (1 if split == "never" else 20)


@pytest.mark.slow
def test_a_sentence_longer_than_any_in_training_is_cut_and_flagged(pipeline):
    draft = through(pipeline, "The man " + "and the dog with the hat, " * 9 + "sees.")
    assert (draft.text.count("Hund"), draft.warnings) == (9, ("cut",))


@pytest.mark.slow
def test_a_model_trained_on_paragraphs_gets_paragraphs(tmp_path):
    pipeline = pipeline_for(tmp_path, [(f"{source} {source}", f"{target} {target}") for source, target in corpus()])
    assert seen(pipeline, "The dog. The man.") == ["The dog. The man."]


@given(st.text("ab ,.。").map(clean))
def test_cutting_loses_no_text_and_every_part_fits(text):
    parts = halved(text, lambda part: len(part) <= 5)
    assert "".join(parts).replace(" ", "") == text.replace(" ", "")
    assert all(0 < len(part) <= 5 for part in parts)
