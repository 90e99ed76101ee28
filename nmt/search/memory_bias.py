"""Biases a search towards the n-grams of similar translations from the memory (Zhang et al. 2018).

The paper rewards those n-grams. Here a candidate is penalised for lacking them, so that a score never rises, which the
search's stopping rule relies on. The shapes are those of `beam.py`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nmt.symbols import END, START

_MAX_ORDER = 4
_STRENGTH = 3.5  # in log-probability, for a token whose every n-gram is in an exact match
_OVERLENGTH_PENALTY = 3.0  # for each token past the length that the source suggests
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)
Example = tuple[Sequence[int], Sequence[float]]
"""An example is a translation's tokens, with the end symbol, and a match weight from 0 to 1 for each."""


class MemoryBias(NamedTuple):
    """Holds the weighted n-grams of a batch's examples in one sorted table of hashes."""

    seeds: np.ndarray
    """[B] starts the hash of each sentence's n-grams, so that a sentence finds only its own."""
    hashes: np.ndarray
    weights: np.ndarray
    """An n-gram has the lowest match weight of its tokens."""
    max_weights: np.ndarray
    """[B] is each sentence's largest match weight."""

    @classmethod
    def of(cls, examples: Sequence[Sequence[Example]]) -> "MemoryBias":
        """Builds the table from each sentence's list of examples."""
        seeds = (np.arange(len(examples), dtype=np.uint64) + np.uint64(1)) * _HASH_FACTOR
        hashes, weights, max_weights = [np.zeros(1, np.uint64)], [np.zeros(1)], np.zeros(len(examples), np.float32)
        for row, sentence_examples in enumerate(examples):
            for tokens, match_weights in sentence_examples:
                ids, token_weights = np.array([START, *tokens], np.uint64), np.array([1.0, *match_weights])
                max_weights[row] = max(max_weights[row], *match_weights)
                hashes.append((seeds[row] ^ ids) * _HASH_FACTOR)
                weights.append(token_weights)
                for back in range(1, min(_MAX_ORDER, len(ids))):  # each n-gram grows by the token before it
                    hashes.append((hashes[-1][1:] ^ ids[:-back]) * _HASH_FACTOR)
                    weights.append(np.minimum(weights[-1][1:], token_weights[:-back]))
        all_hashes, all_weights = np.concatenate(hashes), np.concatenate(weights)
        order = np.lexsort((-all_weights, all_hashes))  # so that a look-up finds an n-gram's largest weight
        return cls(seeds, all_hashes[order], all_weights[order].astype(np.float32), max_weights)

    def keep(self, sentences: np.ndarray | list[int]) -> "MemoryBias":
        """Returns the bias of the sentences at these indices."""
        return self._replace(seeds=self.seeds[sentences], max_weights=self.max_weights[sentences])

    def penalties(self, prefixes: np.ndarray, candidates: np.ndarray, is_long: np.ndarray) -> np.ndarray:
        """Returns what to subtract from each candidate's score, for the n-grams it completes that no example has."""
        hashes, support = self.seeds[:, None, None], np.zeros(candidates.shape, np.float32)
        for back in range(_MAX_ORDER):
            if back <= prefixes.shape[2]:  # after a shorter prefix, the longest n-gram counts again
                tokens = prefixes[:, :, -back, None] if back else candidates
                hashes = (hashes ^ tokens.astype(np.uint64)) * _HASH_FACTOR
                indices = self.hashes.searchsorted(hashes).clip(max=len(self.hashes) - 1)
                weights = self.weights[indices] * (self.hashes[indices] == hashes)
            support += weights
        # A bigram that the prefix already has gets no support, or the search would write an example again and again.
        followed_last = np.where(prefixes[:, :, :-1] == prefixes[:, :, -1:], prefixes[:, :, 1:], END - 1)
        support[(candidates[:, :, :, None] == followed_last[:, :, None, :]).any(3)] = 0
        # A length penalty spreads the penalties over more tokens, and so would reward any padding.
        overlength = _OVERLENGTH_PENALTY * is_long[:, None, None]
        return _STRENGTH * (self.max_weights[:, None, None] - support / _MAX_ORDER) + overlength
