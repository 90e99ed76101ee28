"""Constrains a search to write each slot as often as its source has it, and not to repeat itself.

The shapes are those of `beam.py`: prefixes are [B, K, T], and candidates are [B, K, C] with the end symbol first.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nmt.symbols import FIRST_SLOT, SLOTS

_SLOT_IDS = FIRST_SLOT + np.arange(len(SLOTS))
MISSING_SLOT_PENALTY = 6.0  # in log-probability, for each slot that a translation ends without
LONGEST_PERIOD, SHORTEST_LOOP = 12, 4  # tokens


class Constraints(NamedTuple):
    """Holds the constraints of a batch of sentences."""

    slot_counts: np.ndarray
    """[B, slots] says how often each source has each slot."""
    predecessors: np.ndarray
    """[B, slots] names the slot that must be written before each slot, or holds -1."""
    may_repeat: np.ndarray
    """[B] marks the sources that repeat themselves, whose translations may do so too."""

    @classmethod
    def of(cls, texts: Sequence[str], orders: Sequence[str], may_repeat: Sequence[bool]) -> "Constraints":
        """Builds the constraints of these sources. Each order lists the slots that may not change places."""
        counts = np.array([[text.count(slot) for slot in SLOTS] for text in texts]).reshape(-1, len(SLOTS))
        predecessors = np.full(counts.shape, -1)
        for row, (text, order) in enumerate(zip(texts, orders, strict=True)):
            for earlier, later in pairwise(SLOTS.index(slot) for slot in order if slot in text):
                predecessors[row, later] = earlier
        return cls(counts, predecessors, np.array(may_repeat, dtype=bool))

    def keep(self, sentences: np.ndarray | list[int]) -> "Constraints":
        """Returns the constraints of the sentences at these indices."""
        return Constraints(*(field[sentences] for field in self))

    def penalties(self, prefixes: np.ndarray, candidates: np.ndarray, is_long: np.ndarray) -> np.ndarray:
        """Returns what to subtract from each candidate's score. It is infinite for a forbidden candidate.

        `is_long` [B] marks the sentences whose prefixes have passed the length that their source suggests.
        """
        forbidden = (candidates >= _SLOT_IDS[0]) & (candidates <= _SLOT_IDS[-1])
        penalties = np.zeros(candidates.shape, np.float32)
        if len(rows := np.flatnonzero(self.slot_counts.any(1))):
            unwritten = self.slot_counts[rows, None] - (prefixes[rows, :, :, None] == _SLOT_IDS).sum(2)  # [B, K, slots]
            predecessors = self.predecessors[rows, None]
            must_wait = (predecessors >= 0) & (np.take_along_axis(unwritten, predecessors, 2) > 0)
            slots = (candidates[rows] - FIRST_SLOT).clip(0, len(SLOTS) - 1)
            forbidden[rows] &= np.take_along_axis((unwritten <= 0) | must_wait, slots, 2)
            penalties[rows, :, 0] += MISSING_SLOT_PENALTY * unwritten.clip(min=0).sum(2)
        forbidden |= _repeats_trigram(prefixes, candidates) & ~self.may_repeat[:, None, None]
        if len(rows := np.flatnonzero(is_long & self.may_repeat)):
            forbidden[rows] |= _continues_loop(prefixes[rows], candidates[rows])
        penalties[forbidden] = np.inf
        return penalties


def has_repeat(tokens: Sequence[int]) -> bool:
    """Tells whether some bigram occurs twice."""
    return len(set(pairwise(tokens))) < len(tokens) - 1


def _repeats_trigram(prefixes: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Marks the candidates that would complete a trigram that their prefix already has (Paulus et al. 2018)."""
    forbidden = np.zeros(candidates.shape, dtype=bool)
    if prefixes.shape[2] > 3:
        is_last_bigram = (prefixes[:, :, :-2] == prefixes[:, :, -2:-1]) & (prefixes[:, :, 1:-1] == prefixes[:, :, -1:])
        rows, beams, positions = np.nonzero(is_last_bigram)
        hits, columns = np.nonzero(candidates[rows, beams] == prefixes[rows, beams, positions + 2, None])
        forbidden[rows[hits], beams[hits], columns] = True
    return forbidden


def _continues_loop(prefixes: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Marks the candidates that would continue a run of tokens that their prefix has just written twice."""
    forbidden = np.zeros(candidates.shape, dtype=bool)
    for period in range(1, LONGEST_PERIOD + 1):
        size = max(period, SHORTEST_LOOP)
        if prefixes.shape[2] >= period + size:
            loops = (prefixes[:, :, -size:] == prefixes[:, :, -size - period : -period]).all(2, keepdims=True)
            forbidden |= loops & (candidates == prefixes[:, :, -period, None])
    return forbidden
