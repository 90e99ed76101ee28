import numpy as np
import pytest
import torch

from nmt.fast.best_tokens import best_tokens
from nmt.search.beam import BeamSearch
from nmt.search.constraints import Constraints
from nmt.search.memory_bias import MemoryBias
from nmt.symbols import END, FIRST_SLOT, PAD, SLOTS, START, UNKNOWN
from tests.support import backend_of, forced_log_probs, random_sentences, searched, tiny_model


class Bigrams:
    """A model whose next piece depends on the last one alone."""

    def __init__(self, probabilities, size=8):
        self.table = torch.full((size, size), 1e-9)
        for (last, piece), probability in probabilities.items():
            self.table[last, piece] = probability
        self.table[:, PAD] = (1 - self.table.sum(1)).clamp(min=1e-9)  # the rest, which no search can choose
        self.batch_sizes = []

    def step(self, pieces, count):
        self.batch_sizes.append(len(pieces))
        return [
            each.unflatten(0, pieces.shape).numpy() for each in best_tokens(self.table.log()[pieces.flatten()], count)
        ]

    def reorder(self, parents):
        pass

    def keep(self, sentences):
        pass


def best(search, probabilities, max_length=10):
    return search.run(Bigrams(probabilities), np.array([max_length]))[0][0].tokens


@pytest.mark.parametrize("penalty", [0.0, 1.0, 3.0])
def test_a_beam_of_one_is_greedy(penalty):
    model = tiny_model("lstm-luong-last")
    model.output_bias.data[END] += 1.5
    for source in random_sentences([3, 5, 8, 2, 6]):
        state, pieces = model.start(torch.tensor([source])), [START]
        while pieces[-1] != END and len(pieces) < 2 * len(source) + 10:
            first = END + 1 if len(pieces) == 1 else END
            features, state = model.step(torch.tensor([pieces[-1:]]), state)
            pieces.append(first + int(model.log_probs(features)[0, 0, first:].argmax()))
        (found,) = searched(backend_of(model), [source], BeamSearch(1, length_penalty=penalty))[0]
        assert found.tokens == [piece for piece in pieces[1:] if piece != END]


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


def test_each_sentence_has_its_own_length_cap_and_leaves_the_batch():
    model = Bigrams({(START, 4): 1, (4, 4): 1})
    found = BeamSearch(1).run(model, np.array([3, 6]))
    assert [each[0].tokens for each in found] == [[4] * 2, [4] * 5]
    assert model.batch_sizes == [2, 2, 2, 1, 1, 1]


def test_a_long_hypothesis_that_starts_badly_still_wins_under_a_length_penalty():
    table = {(START, 4): 0.7, (START, 5): 0.01, (4, END): 0.5, (5, 5): 0.99, (5, END): 0.01}
    assert best(BeamSearch(500, length_penalty=1.5), table, max_length=4) == [4]
    assert BeamSearch(1000, length_penalty=1.5).run(Bigrams(table, size=6), np.array([10]))[0][0].tokens == [5] * 9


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


FIRST, SECOND, WORD = FIRST_SLOT, FIRST_SLOT + 1, FIRST_SLOT + len(SLOTS)


def within_constraints(table, text, order="", max_length=10, may_repeat=True):
    model, search = Bigrams(table, size=WORD + 20), BeamSearch(3, length_penalty=1.5)
    return search.run(model, np.array([max_length]), Constraints.of([text], [order], [may_repeat]))[0][0].tokens


def test_a_search_writes_the_slots_of_its_source_and_no_others():
    table = {(START, FIRST): 0.6, (START, WORD): 0.4, (FIRST, FIRST): 0.7, (FIRST, END): 0.3}
    table |= {(WORD, END): 0.9, (WORD, SECOND): 0.1, (SECOND, END): 1}
    assert [within_constraints(table, text) for text in ("a", "⓵", "⓶")] == [[WORD], [FIRST], [WORD, SECOND]]


def test_slots_that_must_keep_their_order_do():
    table = {(START, SECOND): 0.7, (START, FIRST): 0.3}
    table |= dict.fromkeys([(SECOND, FIRST), (FIRST, SECOND), (FIRST, END), (SECOND, END)], 0.5)
    assert [within_constraints(table, "⓵⓶", order) for order in ("", "⓵⓶")] == [[SECOND, FIRST], [FIRST, SECOND]]


def test_a_loop_ends_once_it_is_longer_than_its_source_explains():
    table = {(START, WORD): 1, (WORD, WORD): 0.99, (WORD, END): 0.01}
    assert within_constraints(table, "a", max_length=40) == [WORD] * 20


def test_three_pieces_come_twice_only_if_the_source_repeats_itself():
    table = {(START, WORD): 1, (WORD, WORD + 1): 1, (WORD + 1, WORD): 0.9, (WORD + 1, END): 0.1}
    assert within_constraints(table, "a", max_length=40, may_repeat=False) == [WORD, WORD + 1] * 2


@pytest.mark.parametrize(("trust", "chosen"), [(0.0, WORD), (0.9, WORD + 1)])
def test_a_memory_bias_tips_a_close_choice_and_leaves_the_log_probability_alone(trust, chosen):
    table = {(START, WORD): 0.6, (START, WORD + 1): 0.4, (WORD, END): 1, (WORD + 1, END): 1}
    memory_bias = MemoryBias.of([[([WORD + 1, END], [trust, trust])], []])
    (own,), (other,) = BeamSearch(3).run(Bigrams(table, size=WORD + 20), np.array([5, 5]), memory_bias=memory_bias)
    assert (own.tokens, other.tokens) == ([chosen], [WORD])
    assert own.log_prob == pytest.approx(np.log(table[START, chosen]), abs=1e-4)
