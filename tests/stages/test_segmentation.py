"""These tests check when a line is split into sentences, and a sentence into parts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.stages.segmentation import halved
from nmt.text.lines import clean
from tests.stages.support import NOUNS, corpus, loaded, pipeline_for, seen, through, word_by_word


@pytest.mark.slow
@pytest.mark.parametrize(("split", "parts"), [("always", 2), ("long", 1), ("never", 1)])
def test_split_says_when_a_line_is_cut(folder, split, parts):
    pipeline = loaded(folder, split=split)
    assert len(seen(pipeline, "The dog. The man.")) == parts
    assert len(seen(pipeline, "The dog sees the man. " * 20)) == (1 if split == "never" else 20)


@pytest.mark.slow
@pytest.mark.parametrize("gap", [" Dr. ", " | ", "\t"])
def test_a_part_that_left_no_trace_is_translated_on_its_own(pipeline, gap):
    line, asked = f"The dog sees the hat{gap}man holds", []

    def network(text, forgets):
        asked.append(text)
        return word_by_word(text.replace("man holds", "") if forgets and "dog" in text else text)

    assert "Mann hält" in through(pipeline, line, lambda text: network(text, False)).text
    assert len(asked) == 1
    assert through(pipeline, line, lambda text: network(text, True)).text.endswith(" hält")
    assert len(asked) == 4


@pytest.mark.slow
def test_the_corpus_tells_words_from_abbreviations(tmp_path):
    sources = [f"The {noun} sees art and gosp. Ivo." for noun in NOUNS]
    pipeline = pipeline_for(tmp_path, corpus() + [(source, word_by_word(source)) for source in sources])
    assert len(seen(pipeline, "The man sees art. Zbigniew holds the hat.")) == 2
    assert len(seen(pipeline, "The man sees gosp. Zbigniew and the hat.")) == 1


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
