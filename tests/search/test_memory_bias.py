from itertools import pairwise

import numpy as np
import pytest

from nmt.search.memory_bias import MemoryBias
from nmt.symbols import END, START

SIZE = 30


def bias_of(sentences, read_as=None):
    pairs = [pair for examples in sentences for example in examples for pair in [(START, 1), *example]]
    sizes = [sum(len(example) + 1 for example in examples) for examples in sentences]
    tokens, weights = map(np.array, zip(*pairs, strict=True))
    return MemoryBias.of(tokens, weights, np.array(sizes), np.arange(SIZE) if read_as is None else read_as)


def plain_penalty(examples, prefix, token):
    written, support = [START] * 3 + [*prefix, token], 0
    for order in range(1, 5):
        rows = [[(START, 1)] * 3 + example for example in examples]
        ngrams = [row[end - order : end] for row in rows for end in range(4, len(row) + 1)]
        found = [ngram for ngram in ngrams if [each for each, _ in ngram] == written[-order:]]
        support += max((min(weight for _, weight in ngram) for ngram in found), default=0)
    is_repeat = (prefix[-1], token) in pairwise(prefix)
    most = max((weight for example in examples for _, weight in example), default=0)
    return 3.5 * (most - (0 if is_repeat else support / 4))


@pytest.mark.parametrize("length", [0, 1, 2, 6])
def test_the_table_gives_the_penalties_of_a_plain_search_through_the_examples(length):
    random = np.random.default_rng(length)

    def example():
        tokens = [*random.integers(END + 1, 12, 9).tolist(), END]
        return list(zip(tokens, random.choice([0, 0.2, 0.6, 1], 10).tolist(), strict=True))

    sentences = [[example() for _ in range(count)] for count in (40, 0, 3)]
    prefixes = random.integers(END + 1, 12, (3, 3, length + 1))
    prefixes[:, :, 0] = START
    prefixes[0, 0, 1:] = [token for token, _ in sentences[2][0][:length]]
    candidates = random.integers(END, 14, (3, 3, 8))
    found = bias_of(sentences).keep([2, 1, 0]).penalties(prefixes, candidates, np.zeros(3, bool))
    for row, beam, column in np.ndindex(found.shape):
        wanted = plain_penalty(sentences[2 - row], prefixes[row, beam].tolist(), candidates[row, beam, column])
        assert found[row, beam, column] == pytest.approx(wanted, abs=1e-5)


def test_tokens_that_are_read_alike_get_the_same_support():
    read_as = np.arange(SIZE)
    read_as[5] = 4
    bias = bias_of([[[(4, 1), (END, 1)]]], read_as)
    penalties = bias.penalties(np.array([[[START]]]), np.array([[[4, 5, 6]]]), np.array([False]))
    assert penalties.ravel().tolist() == pytest.approx([0, 0, 3.5], abs=1e-5)
