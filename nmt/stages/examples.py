"""Encodes the memory's pairs as examples for the search's memory bias, and weights their tokens for a text.

An example holds all that depends on the pair alone, so it is made once and stored. It is a row of 32-bit numbers:

    edge, the hash of each source word, edge, start symbol, each target token with its link, end symbol

A word's number is negative. A link is the place in the row of the source word that the token translates, or 0.
Spans have become slots, and all slots count as the same one.
"""

from array import array
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, chain

import numpy as np

from nmt.search.memory_bias import MemoryBias
from nmt.stages.protection.lexicon import MAX_COMPARED, link_tokens
from nmt.stages.protection.marking import SpanFinder
from nmt.stages.protection.slots import slot_pair
from nmt.stages.stage import Segment
from nmt.symbols import END, FIRST_SLOT, SLOTS, START
from nmt.text.words import TOKEN, find_tokens, hashed
from nmt.tokenizer import Tokenizer

_LOCAL = 0.7  # the weight of a word's own neighbourhood, beside the whole match's similarity
_SLOT_WEIGHT = 0.5  # any slot finds support, and with all of it the search would skip the words before the next one
_EDGE = -1
_TOKEN_BITS = 22
_BIGRAM_FACTOR = 0x9E3779B1


@dataclass(frozen=True)
class ExampleEncoder:
    """Makes the examples of one direction of a model. Without a span finder, they have no slots and no links."""

    span_finder: SpanFinder | None
    target: Tokenizer

    def __call__(self, source: str, target: str) -> bytes:
        """Returns the example of a clean pair."""
        if self.span_finder:
            source, target, _ = slot_pair(self.span_finder, source, target)
        words, tokens = find_tokens(source), self.target.encode([target])[0][:-1]
        links = self._links(words, target, tokens)
        linked = (token | link << _TOKEN_BITS for token, link in zip(tokens, links, strict=True))
        return array("i", [*_word_numbers(words), START, *linked, END]).tobytes()

    def _links(self, sources: list[str], target: str, tokens: list[int]) -> list[int]:
        """Gives each token the link of the word that has its last character, or of the word after a lone space."""
        words = list(TOKEN.finditer(target))
        if not (self.span_finder and 0 < len(sources) <= MAX_COMPARED and 0 < len(words) <= MAX_COMPARED):
            return [0] * len(tokens)
        affinities = self.span_finder.statistics.lexicon.affinities(sources, [word[0] for word in words])
        links, ends = [*(link_tokens(affinities) + 1).tolist(), 0], [word.end() for word in words]
        # One is taken off because the first token starts with a space that the text lacks.
        return [links[bisect_left(ends, end - 1)] for end in accumulate(len(self.target.pieces[at]) for at in tokens)]


def memory_bias_of(segments: Sequence[Segment], target: Tokenizer) -> MemoryBias | None:
    """Returns the bias towards the n-grams of the segments' matches in the memory (Zhang et al., 2018), if any."""
    if not any(segment.matches for segment in segments):
        return None
    if len(segments) == 1 and segments[0].prefix.is_typing:
        return _recent_bias(Segment(segments[0].text, segments[0].matches), target)
    (tokens, weights, sizes), read_as = weighted_tokens(segments), np.arange(len(target))
    if target.id_of(SLOTS[0]) == FIRST_SLOT:
        read_as[FIRST_SLOT : FIRST_SLOT + len(SLOTS)] = FIRST_SLOT
        weights[read_as[tokens] == FIRST_SLOT] *= _SLOT_WEIGHT
    return MemoryBias.of(tokens, weights, sizes, read_as)


@lru_cache(16)
def _recent_bias(segment: Segment, target: Tokenizer) -> MemoryBias | None:
    """Keeps the bias of a segment that is being typed, which is the same after every key."""
    return memory_bias_of([segment], target)


def weighted_tokens(segments: Sequence[Segment]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the target tokens of all the segments' matches, their match weights, and how many each segment has.

    A token has weight if the segment has the source word that it translates, and more if the neighbours agree too.
    """
    matches = [match for segment in segments for match in segment.matches]
    numbers = np.frombuffer(b"".join([match.example for match in matches]), np.int32)
    similarities = np.array([match.similarity for match in matches])
    owners = np.repeat(np.arange(len(segments)), [len(segment.matches) for segment in segments])
    sizes = np.array([len(match.example) for match in matches]) // numbers.itemsize
    is_word, examples = numbers < 0, np.repeat(np.arange(len(matches)), sizes)

    # Weight the source words.
    words, examples_of_words = numbers[is_word], examples[is_word]
    texts = [_word_numbers(find_tokens(segment.text) if segment.matches else []) for segment in segments]
    text_owners = np.repeat(np.arange(len(texts)), list(map(len, texts)))
    known = np.sort(_word_keys(np.fromiter(chain.from_iterable(texts), np.int32), text_owners), axis=None)
    keys = _word_keys(words, owners[examples_of_words])
    has_word, has_bigram = known.take(known.searchsorted(keys), mode="clip") == keys
    local = (1.0 + has_bigram + np.roll(has_bigram, 1)) / 3
    word_weights = has_word * ((1 - _LOCAL) * similarities[examples_of_words] + _LOCAL * local)

    # Hand their weights on to the tokens. The start and the end symbol have the match's similarity.
    links, tokens = np.divmod(numbers[~is_word], 1 << _TOKEN_BITS)
    examples, first_words = examples[~is_word], np.flatnonzero(words == _EDGE)[::2]
    weights = np.where(links, word_weights[first_words[examples] + links], similarities[examples])
    # A token with no link gets a weight between those of its linked neighbours.
    fixed = np.flatnonzero((links > 0) | (tokens == START) | (tokens == END))
    weights = np.interp(np.arange(len(tokens)), fixed, weights[fixed])
    return tokens, weights, np.bincount(owners[examples], minlength=len(segments))


def _word_numbers(words: list[str]) -> list[int]:
    """Returns the hashes of a text's words, all of which are below `_EDGE`, between two edges."""
    return [_EDGE, *[-2 - (hashed(SLOTS if word in SLOTS else word.casefold()) >> 2) for word in words], _EDGE]


def _word_keys(words: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """Returns keys [2, N] for each word and for the bigram that it starts, which hold the index of its segment too."""
    words = words.astype(np.int64)
    return np.stack([words, words * _BIGRAM_FACTOR + np.roll(words, -1)]) & 0xFFFFFFFF | segments << 32
