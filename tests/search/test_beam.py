"""These tests check what the beam search finds, and when it stops."""

import numpy as np
import pytest
import torch

from nmt.search.beam import BeamSearch
from nmt.symbols import END, START, UNKNOWN
from tests.search.support import Bigrams
from tests.support import backend_of, forced_log_probs, random_sentences, searched, tiny_model


def best(search, probabilities, max_length=10):
    return search.run(Bigrams(probabilities), np.array([max_length]))[0][0].tokens


@pytest.mark.parametrize("penalty", [0.0, 1.0, 3.0])
def test_a_beam_of_one_is_greedy(penalty):
    model = tiny_model("lstm-luong-last")
    model.output_bias.data[END] += 1.5
    for source in random_sentences([3, 5, 8, 2, 6]):
        state, tokens = model.start(torch.tensor([source])), [START]
        while tokens[-1] != END and len(tokens) < 2 * len(source) + 10:
            first = END + 1 if len(tokens) == 1 else END
            features, state = model.step(torch.tensor([tokens[-1:]]), state)
            tokens.append(first + int(model.log_probs(features)[0, 0, first:].argmax()))
        (found,) = searched(backend_of(model), [source], BeamSearch(1, length_penalty=penalty))[0]
        assert found.tokens == [token for token in tokens[1:] if token != END]


def test_the_search_goes_on_after_the_top_hypothesis_ends():
    table = {(START, 4): 0.6, (START, 5): 0.4, (4, END): 0.9, (5, 6): 1, (6, 7): 1, (7, END): 1}
    assert best(BeamSearch(2, length_penalty=0), table) == [4]
    assert best(BeamSearch(2, length_penalty=1), table) == [5, 6, 7]


def test_a_translation_is_never_empty_blank_or_unknown():
    table = {
        (START, END): 0.5,
        (START, UNKNOWN): 0.3,
        (START, 4): 0.2,
        (4, END): 0.6,
        (4, 4): 0.3,
        (4, 5): 0.1,
        (5, END): 1,
    }
    assert best(BeamSearch(2, blank_tokens=[4]), table) == [4, 5]


@pytest.mark.slow
def test_each_sentence_has_its_own_length_cap_and_leaves_the_batch():
    model = Bigrams({(START, 4): 1, (4, 4): 1})
    found = BeamSearch(1).run(model, np.array([3, 6]))
    assert [each[0].tokens for each in found] == [[4] * 2, [4] * 5]
    assert model.batch_sizes == [2, 2, 2, 1, 1, 1]


def test_a_long_hypothesis_that_starts_badly_still_wins_under_a_length_penalty():
    table = {(START, 4): 0.7, (START, 5): 0.01, (4, END): 0.5, (5, 5): 0.99, (5, END): 0.01}
    assert best(BeamSearch(500, length_penalty=1.5), table, max_length=4) == [4]
    assert BeamSearch(1000, length_penalty=1.5).run(Bigrams(table, size=6), np.array([10]))[0][0].tokens == [5] * 9


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["lstm-luong-last", "gru-bahdanau-sum", "transformer-pre"])
@pytest.mark.parametrize("penalty", [0.0, 1.0, 1.5])
def test_asking_for_more_translations_changes_none_of_the_first(architecture, penalty):
    model = tiny_model(architecture)
    model.output_bias.data[END] += 1.5
    sources = random_sentences(list(range(2, 12)) * 4)
    one, two, five = (searched(backend_of(model), sources, BeamSearch(5, nbest, penalty)) for nbest in (1, 2, 5))
    for fewer in (one, two):
        assert [[each.tokens for each in found] for found in fewer] == [
            [each.tokens for each in found[: len(fewer[0])]] for found in five
        ]


def test_an_ensemble_of_unlike_architectures_scores_what_it_finds():
    backend = backend_of(*map(tiny_model, ("gru-bahdanau-sum", "transformer-pre", "none")))
    sources = random_sentences([5, 2, 3])
    found = [each[0] for each in searched(backend, sources, BeamSearch(3), 3)]
    forced = forced_log_probs(backend, sources, [[*each.tokens, END] for each in found])
    assert [each.log_prob for each in found] == pytest.approx(forced, rel=1e-5)
