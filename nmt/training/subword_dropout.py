"""Cuts subwords into smaller ones at random, so that a model sees many spellings of a word."""

from collections.abc import Sequence

import numpy as np

from nmt.symbols import NAMES


class SubwordDropout:
    """Approximates BPE-dropout (Provilkov et al. 2020) by undoing merges in the stored ids, so it needs no text."""

    def __init__(self, subwords: Sequence[str], rate: float) -> None:
        self.rate = rate
        ids = {subword: index for index, subword in enumerate(subwords) if index >= len(NAMES)}
        self.halves = np.zeros((len(subwords), 2), dtype=np.int64)  # zeros where a subword cannot be cut
        for subword, index in ids.items():
            cuts = [(subword[:at], subword[at:]) for at in range(1, len(subword))]
            known = [(ids[left], ids[right]) for left, right in cuts if left in ids and right in ids]
            if known:  # halves with lower ids are more frequent and come first, and then the most even cut
                ranks = [(max(pair) > index, -min(len(subwords[half]) for half in pair)) for pair in known]
                self.halves[index] = known[ranks.index(min(ranks))]

    def __call__(
        self, ids: np.ndarray, lengths: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns new ids and lengths for sentences of these lengths, whose ids stand one after another."""
        sentence = np.repeat(np.arange(len(lengths)), lengths)
        is_new = np.ones(len(ids), dtype=bool)
        while is_new.any():
            cut = is_new & (self.halves[ids, 0] > 0) & (random.random(len(ids)) < self.rate)
            halves = self.halves[ids[cut]].ravel()
            ids, sentence, is_new = (np.repeat(each, 1 + cut) for each in (ids, sentence, cut))
            ids[is_new] = halves
        return ids, np.bincount(sentence, minlength=len(lengths))
