import pytest

from nmt.folder.model import ModelFolder
from nmt.stages.examples import ExampleEncoder, weighted_tokens
from nmt.stages.memory_index import MemoryIndex
from nmt.stages.stage import Match, Segment
from tests.stages.support import corpus, loaded, pipeline_for

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    pipeline_for(folder, corpus(), {"data.memory": True})
    return folder


@pytest.fixture(scope="module")
def encode(folder):
    model = ModelFolder(folder / "run")
    return ExampleEncoder(loaded(folder).span_finder, model.tokenizers(model.config()).target)


def segment_with(encode, text, *pair):
    return Segment(text, matches=(Match(*pair, 0.8, encode(*pair)),))


def test_a_match_has_weight_only_for_the_words_that_the_text_has(encode):
    segment = segment_with(encode, "The dog sees the hat.", "The man sees the hat.", "Der Mann sieht den Hut.")
    tokens, weights, _ = weighted_tokens([segment])
    pieces = [encode.target.pieces[token] for token in tokens]
    weight_of = {char: weight for piece, weight in zip(pieces, weights, strict=True) for char in piece}
    assert 0 == weight_of["M"] < weight_of["i"] < weight_of["H"]


def test_the_weights_of_a_segment_do_not_depend_on_the_others(encode):
    first = segment_with(encode, "The dog sees ⓵.", "The man sees 4.5.", "Der Mann sieht 4,5.")
    second = segment_with(encode, "The man sees the hat.", "The dog sees the hat.", "Der Hund sieht den Hut.")
    _, weights, sizes = weighted_tokens([first, Segment("The man."), second])
    alone = [weighted_tokens([each])[1].tolist() for each in (first, second)]
    assert sizes.tolist() == [len(alone[0]), 0, len(alone[1])]
    assert weights.tolist() == [*alone[0], *alone[1]]


def test_stored_examples_equal_those_that_are_made_on_first_use(folder):
    memory = loaded(folder).without_held_out().memory
    (stored,) = (layer for layer in memory.layers if isinstance(layer, MemoryIndex))
    matches = stored.examples("The dog sees the man with 7.5.")
    assert len(matches) > 1
    assert [match.example for match in matches] == [memory.encode(match.source, match.target) for match in matches]
