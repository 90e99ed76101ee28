import pytest
import torch

from nmt.model.shortlist import shortlist
from nmt.runtime import Runtime
from nmt.search.beam import Search
from nmt.symbols import END, PAD, START, UNKNOWN
from nmt.translator.engine import Engine
from tests.support import random_sentences, tiny_model

CPU = Runtime(torch.device("cpu"), "fp32")


class Bigrams:
    """A model whose next piece depends on the last one alone."""

    def __init__(self, probabilities):
        self.table = torch.full((8, 8), 1e-9)
        for (last, piece), probability in probabilities.items():
            self.table[last, piece] = probability
        self.table[:, PAD] = (1 - self.table.sum(1)).clamp(min=1e-9)  # the rest, which no search can choose
        self.batch_sizes = []

    def step(self, pieces, count):
        self.batch_sizes.append(len(pieces))
        return [each.unflatten(0, pieces.shape) for each in shortlist(self.table.log()[pieces.flatten()], count)]

    def reorder(self, parents):
        pass

    def keep(self, sentences):
        pass


def best(search, probabilities, max_length=10):
    return search.run(Bigrams(probabilities), torch.tensor([max_length]))[0][0].pieces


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
        (found,) = Engine([model], CPU).search([source], Search(1, length_penalty=penalty), 1, length_ratio=1)[0]
        assert found.pieces == [piece for piece in pieces[1:] if piece != END]


def test_the_search_goes_on_after_the_top_hypothesis_ends():
    table = {(START, 4): 0.6, (START, 5): 0.4, (4, END): 0.9, (5, 6): 1, (6, 7): 1, (7, END): 1}
    assert best(Search(2, length_penalty=0), table) == [4]
    assert best(Search(2, length_penalty=1), table) == [5, 6, 7]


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
    assert best(Search(2, blank_pieces=[4]), table) == [4, 5]


def test_each_sentence_has_its_own_length_cap_and_leaves_the_batch():
    model = Bigrams({(START, 4): 1, (4, 4): 1})
    found = Search(1).run(model, torch.tensor([3, 6]))
    assert [each[0].pieces for each in found] == [[4] * 2, [4] * 5]
    assert model.batch_sizes == [2, 2, 2, 1, 1, 1]


def test_batches_on_two_threads_keep_their_order_and_the_thread_count():
    engine, sources = Engine([tiny_model("lstm-luong-last")], CPU), random_sentences([5, 2, 3, 9, 1, 4, 4, 7])
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        together, apart = (engine.search(sources, Search(2), size, length_ratio=1) for size in (8, 1))
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)
    assert [each[0].pieces for each in apart] == [each[0].pieces for each in together]


def test_an_ensemble_of_unlike_architectures_scores_what_it_finds():
    engine = Engine([tiny_model(name) for name in ("gru-bahdanau-sum", "transformer-pre", "none")], CPU)
    sources = random_sentences([5, 2, 3])
    found = [each[0] for each in engine.search(sources, Search(3), 3, length_ratio=1)]
    forced = engine.log_probs(sources, [[*each.pieces, END] for each in found])
    assert [each.log_prob for each in found] == pytest.approx(forced, rel=1e-5)
