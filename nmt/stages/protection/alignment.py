"""Aligns a corpus's words with IBM model 1 (Brown et al. 1993), trained in both directions at once.

A prior favours links near the diagonal (Dyer et al. 2013). A cell is one source token beside one target token of the
same pair. All cells of the corpus stand in flat arrays, so that an EM iteration is a few NumPy calls.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from nmt.stages.protection.lexicon import Lexicon
from nmt.text.words import stem_hash

_EM_ITERATIONS = 4
_DIAGONAL, _UNALIGNED = 4.0, 0.002
_SURE, _MIN_STRENGTH = 0.5, 0.004


class Alignment(NamedTuple):
    """Holds the learnt lexicon, and the links of each pair."""

    lexicon: Lexicon
    of_source: list[np.ndarray]
    """For each pair, this has each source token's target token, or -1 where no link is sure."""
    of_target: list[np.ndarray]


class _Side:
    """Holds the tokens of all sentences of one language in flat arrays."""

    def __init__(self, sentences: Sequence[Sequence[str]]) -> None:
        tokens = list(chain.from_iterable(sentences))
        stems = {token: stem_hash(token) for token in set(tokens)}
        self.stems, self.ids = np.unique(np.array([stems[token] for token in tokens], np.uint64), return_inverse=True)
        self.lengths = np.array([len(sentence) for sentence in sentences])
        self.starts = self.lengths.cumsum() - self.lengths
        self.sentences = np.repeat(np.arange(len(sentences)), self.lengths)
        self.positions = np.arange(len(tokens)) - self.starts[self.sentences]
        self.relative_positions = ((self.positions + 0.5) / self.lengths[self.sentences]).astype(np.float32)


def align(sources: Sequence[Sequence[str]], targets: Sequence[Sequence[str]]) -> Alignment:
    """Aligns pairs of sentences by expectation maximisation. Each is a list of tokens, and none may be empty."""
    source, target = _Side(sources), _Side(targets)
    widths = target.lengths[source.sentences]
    # A cell's row is its source token, and its column is its target token.
    rows = np.repeat(np.arange(len(widths)), widths)
    columns = np.arange(len(rows)) + np.repeat(target.starts[source.sentences] - (widths.cumsum() - widths), widths)
    word_pairs, cell_pairs = _numbered(source.ids[rows] * len(target.stems) + target.ids[columns])
    source_words, target_words = np.divmod(word_pairs, len(target.stems))
    prior = np.exp(-_DIAGONAL * np.abs(source.relative_positions[rows] - target.relative_positions[columns]))

    # Both directions count only what they agree on (Liang et al. 2006), so that rare words do not collect all links.
    forward = backward = np.ones(len(word_pairs), dtype=np.float32)
    for _ in range(_EM_ITERATIONS):
        of_target = _posterior(forward[cell_pairs] * prior, columns)
        of_source = _posterior(backward[cell_pairs] * prior, rows)
        counts = np.bincount(cell_pairs, np.sqrt(of_target * of_source), len(word_pairs))
        forward = (counts / (np.bincount(source_words, counts)[source_words] + 1)).astype(np.float32)  # p(t | s)
        backward = (counts / (np.bincount(target_words, counts)[target_words] + 1)).astype(np.float32)  # p(s | t)

    strengths = np.sqrt(forward * backward)
    kept = strengths >= _MIN_STRENGTH
    links = source.stems[source_words[kept]] << np.uint64(32) | target.stems[target_words[kept]]
    return Alignment(
        Lexicon(links, strengths[kept].astype(np.float16)),
        _sure_links(of_source, rows, target.positions[columns], source),
        _sure_links(of_target, columns, source.positions[rows], target),
    )


def _numbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns what `np.unique` does with `return_inverse`, which sorts indices and takes several times as long."""
    bits = len(keys).bit_length()
    packed = np.sort(keys << bits | np.arange(len(keys)))
    is_new = np.append(True, np.diff(packed >> bits) != 0)
    numbers = np.empty(len(keys), dtype=np.intp)
    numbers[packed & (1 << bits) - 1] = is_new.cumsum() - 1
    return packed[is_new] >> bits, numbers


def _posterior(scores: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """Normalises the cells of each token, which leaves a little probability for its being unaligned."""
    return scores / (np.bincount(tokens, scores) + _UNALIGNED).astype(np.float32)[tokens]


def _sure_links(posterior: np.ndarray, tokens: np.ndarray, others: np.ndarray, side: _Side) -> list[np.ndarray]:
    """Returns for each sentence its tokens' linked positions on the other side, or -1."""
    links, is_sure = np.full(len(side.ids), -1), posterior > _SURE
    links[tokens[is_sure]] = others[is_sure]
    return np.split(links, side.starts[1:])
