"""Biases a search towards the n-grams of similar translations from the memory (Zhang et al. 2018).

The paper rewards those n-grams. Here a candidate is penalised for lacking them, so that a score never rises, which the
search's stopping rule relies on. The shapes are those of `beam.py`.
"""

from typing import NamedTuple

import numpy as np

from nmt.symbols import START

_MAX_ORDER = 4
STRENGTH = 3.5  # in log-probability, for a token whose every n-gram is in an exact match
OVERLENGTH_PENALTY = 3.0  # for each token past the length that the source suggests

# An entry of the table is one number. From the highest bits down, it has a sentence, an n-gram's hash and a weight.
_HASH_BITS, _WEIGHT_BITS, _BUCKET_BITS = 32, 8, 11
SENTENCE_SHIFT = _HASH_BITS + _WEIGHT_BITS
_BUCKET_SHIFT = SENTENCE_SHIFT - _BUCKET_BITS
FULL_WEIGHT = (1 << _WEIGHT_BITS) - 1
HASH_MASK = (1 << SENTENCE_SHIFT) - 1 - FULL_WEIGHT
FACTORS = np.array([0x9E3779B97F, 0xC2B2AE3D27, 0x165667B19F, 0x85EBCA77C3])
"""An n-gram's hash is the sum of its tokens times these, counted from its last token."""


class MemoryBias(NamedTuple):
    """Holds the weighted n-grams of a batch's examples in one hash table."""

    sentences: np.ndarray
    """[B] has each sentence's part of a key, so that a sentence finds only its own n-grams."""
    max_weights: np.ndarray
    """[B] is each sentence's largest match weight."""
    entries: np.ndarray
    """These are sorted. An n-gram has the lowest match weight of its tokens, in the example where that is highest."""
    bucket_starts: np.ndarray
    """For each value of a key's upper bits, this is the index of the first entry that is not below it."""
    read_as: np.ndarray
    """[V] gives the token that each one counts as."""

    @classmethod
    def of(cls, tokens: np.ndarray, weights: np.ndarray, sizes: np.ndarray, read_as: np.ndarray) -> "MemoryBias":
        """Builds the table from the tokens of all examples in a row, each with a match weight from 0 to 1.

        An example has its start and end symbols. `sizes` [B] counts the tokens of each sentence's examples.
        """
        sentences = np.arange(len(sizes)) << SENTENCE_SHIFT
        tokens, levels = read_as[tokens], (weights * FULL_WEIGHT + 0.5).astype(np.int64)
        levels[tokens == START] = FULL_WEIGHT
        places = np.flatnonzero((levels > 0) & (tokens != START))
        owners, lowest = np.repeat(sentences, sizes)[places], levels[places]
        max_weights = np.zeros(len(sizes), np.float32)
        np.maximum.at(max_weights, owners >> SENTENCE_SHIFT, lowest.astype(np.float32) / FULL_WEIGHT)
        hashes, ngrams = np.zeros_like(places), []
        for factor in FACTORS:  # each n-gram grows by the token before it, and the start symbol repeats
            added = tokens[places]
            hashes, lowest = hashes + added * factor, np.minimum(lowest, levels[places])
            ngrams.append((owners | hashes & HASH_MASK | lowest)[lowest > 0])
            places = places - (added != START)
        entries = np.sort(np.concatenate([*ngrams, [len(sizes) << SENTENCE_SHIFT]]))
        entries = entries[np.append((entries[1:] ^ entries[:-1]) > FULL_WEIGHT, True)]
        bucket_starts = np.bincount((entries >> _BUCKET_SHIFT) + 1).cumsum(dtype=np.int32)
        return cls(sentences, max_weights, entries, bucket_starts, read_as)

    def keep(self, sentences: np.ndarray | list[int]) -> "MemoryBias":
        """Returns the bias of the sentences at these indices."""
        return MemoryBias(self.sentences[sentences], self.max_weights[sentences], *self[2:])

    def penalties(self, prefixes: np.ndarray, candidates: np.ndarray, is_long: np.ndarray) -> np.ndarray:
        """Returns what to subtract from each candidate's score, for the n-grams it completes that no example has."""
        _, beams, count = candidates.shape
        hashes = self.read_as.take(candidates) * FACTORS[0]
        support = self._weights((hashes & HASH_MASK | self.sentences[:, None, None]).ravel())

        # Only a candidate that some example has can complete a longer n-gram.
        known = support.nonzero()[0]
        rows, prefixes = known // count, prefixes.reshape(-1, prefixes.shape[2])
        last = [max(0, prefixes.shape[1] - back) for back in range(1, _MAX_ORDER)]
        contexts = (self.read_as.take(prefixes.T[last]) * FACTORS[1:, None]).cumsum(0)  # [orders, B * K]
        keys = (contexts.take(rows, 1) + hashes.take(known)) & HASH_MASK | self.sentences.take(rows // beams)
        support[known] += self._weights(keys.ravel()).reshape(keys.shape).sum(0)

        # A bigram that the prefix already has gets no support, or the search would write an example again and again.
        rows, places = np.nonzero(prefixes[:, :-1] == prefixes[:, -1:])
        if len(rows):
            hits, columns = np.nonzero(candidates.reshape(-1, count)[rows] == prefixes[rows, places + 1, None])
            support[rows[hits] * count + columns] = 0

        # A length penalty spreads the penalties over more tokens, and so would reward any padding.
        most = STRENGTH * self.max_weights + np.float32(OVERLENGTH_PENALTY) * (is_long & (self.max_weights > 0))
        relief = support.reshape(candidates.shape).astype(np.float32) * (STRENGTH / _MAX_ORDER / FULL_WEIGHT)
        return np.maximum(most[:, None, None] - relief, 0)

    def _weights(self, keys: np.ndarray) -> np.ndarray:
        """Returns the weight of each key's n-gram, or 0 if the table lacks it."""
        excess = self.entries.take(self.bucket_starts.take(keys >> _BUCKET_SHIFT)) - keys
        later = (excess < 0).nonzero()[0]  # these few are not the first of their bucket
        missed = keys.take(later)
        excess[later] = self.entries.take(self.entries.searchsorted(missed)) - missed
        return excess * (excess <= FULL_WEIGHT)
