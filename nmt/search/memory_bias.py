"""Steers a search towards the wording of similar approved translations (Zhang et al. 2018)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nmt.symbols import END, START

_ORDERS = 4
_PULL = 3.5  # in log-probability, for a piece whose every n-gram is in an equal match
_PADDING = 3.0  # for each piece past the length that the source suggests
_MIX = np.uint64(0x9E3779B97F4A7C15)
Example = tuple[Sequence[int], Sequence[float]]
"""A translation's pieces, with the end symbol, and how far each is to be trusted, from 0 to 1."""


class MemoryBias(NamedTuple):
    seeds: np.ndarray
    """[B]: where the hash of each sentence's n-grams starts."""
    keys: np.ndarray
    """Sorted: the hashes of the examples' n-grams."""
    weights: np.ndarray
    most: np.ndarray
    """[B]: the largest weight that each sentence has."""

    @classmethod
    def of(cls, examples: Sequence[Sequence[Example]]) -> "MemoryBias":
        """Each sentence has its own examples."""
        seeds = (np.arange(len(examples), dtype=np.uint64) + np.uint64(1)) * _MIX
        keys, weights, most = [np.zeros(1, np.uint64)], [np.zeros(1)], np.zeros(len(examples), np.float32)
        for row, own in enumerate(examples):
            for tokens, match_weights in own:
                ids, key, weight = np.array([START, *tokens], np.uint64), seeds[row], np.array([1.0, *match_weights])
                most[row], least = max(most[row], *match_weights), weight
                for back in range(min(_ORDERS, len(ids))):  # the n-grams that end at each piece, hashed from their end
                    key = ((key[1:] if back else key) ^ ids[: len(ids) - back]) * _MIX
                    least = np.minimum(least[1:], weight[: len(ids) - back]) if back else least
                    keys.append(key)
                    weights.append(least)
        all_keys, all_weights = np.concatenate(keys), np.concatenate(weights)
        order = np.lexsort((-all_weights, all_keys))  # so that a search finds the largest of equal keys
        return cls(seeds, all_keys[order], all_weights[order].astype(np.float32), most)

    def keep(self, sentences: np.ndarray | list[int]) -> "MemoryBias":
        return self._replace(seeds=self.seeds[sentences], most=self.most[sentences])

    def penalties(self, alive: np.ndarray, following: np.ndarray, is_long: np.ndarray) -> np.ndarray:
        """What each piece [B, K, C] pays, after the hypotheses [B, K, length], for the n-grams that no example has."""
        key, support = self.seeds[:, None, None], np.zeros(following.shape, np.float32)
        for back in range(_ORDERS):
            if back <= alive.shape[2]:
                key = (key ^ (alive[:, :, -back, None] if back else following).astype(np.uint64)) * _MIX
                places = self.keys.searchsorted(key).clip(max=len(self.keys) - 1)
                found = self.weights[places] * (self.keys[places] == key)
            support += found
        # An example's words count once, or the search would write them again and again.
        earlier = np.where(alive[:, :, :-1] == alive[:, :, -1:], alive[:, :, 1:], END - 1)
        support[(following[:, :, :, None] == earlier[:, :, None, :]).any(3)] = 0
        # A length penalty spreads the prices over more pieces, and so would reward any padding.
        return _PULL * (self.most[:, None, None] - support / _ORDERS) + _PADDING * is_long[:, None, None]
