"""Constrains a search to its source: each slot as often as it is there, and no repetition that is not."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nmt.symbols import FIRST_SLOT, SLOTS

_MISSING = 6.0  # in log-probability, for each slot that a translation ends without
_IDS = FIRST_SLOT + np.arange(len(SLOTS))


class Constraints(NamedTuple):
    counts: np.ndarray
    """[B, slots]: how often each source has each slot."""
    after: np.ndarray
    """[B, slots]: the slot that must come first, or -1."""
    may_repeat: np.ndarray
    """[B]"""

    @classmethod
    def of(cls, texts: Sequence[str], orders: Sequence[str], may_repeat: Sequence[bool]) -> "Constraints":
        """Each order lists those slots of its text that may not change places."""
        counts = np.array([[text.count(slot) for slot in SLOTS] for text in texts]).reshape(-1, len(SLOTS))
        after = np.full(counts.shape, -1)
        for row, (text, order) in enumerate(zip(texts, orders, strict=True)):
            for earlier, later in pairwise(SLOTS.index(slot) for slot in order if slot in text):
                after[row, later] = earlier
        return cls(counts, after, np.array(may_repeat, dtype=bool))

    def keep(self, sentences: np.ndarray | list[int]) -> "Constraints":
        return Constraints(*(each[sentences] for each in self))

    def penalties(self, alive: np.ndarray, following: np.ndarray, is_long: np.ndarray) -> np.ndarray:
        """What each piece [B, K, C] pays to follow the hypotheses [B, K, length]. The end symbol comes first.

        is_long [B]: whether they have passed the length that their source suggests.
        """
        forbidden = (following >= _IDS[0]) & (following <= _IDS[-1])
        penalties = np.zeros(following.shape, np.float32)
        if len(rows := np.flatnonzero(self.counts.any(1))):
            left = self.counts[rows, None] - (alive[rows, :, :, None] == _IDS).sum(2)  # [B, K, slots]
            after = self.after[rows, None]
            is_closed = (left <= 0) | ((after >= 0) & (np.take_along_axis(left, after, 2) > 0))
            forbidden[rows] &= np.take_along_axis(is_closed, (following[rows] - FIRST_SLOT).clip(0, len(SLOTS) - 1), 2)
            penalties[rows, :, 0] += _MISSING * left.clip(min=0).sum(2)
        forbidden |= repeats_three(alive, following) & ~self.may_repeat[:, None, None]
        if len(rows := np.flatnonzero(is_long & self.may_repeat)):
            forbidden[rows] |= continues_loop(alive[rows], following[rows])
        penalties[forbidden] = np.inf
        return penalties


_LONGEST_PERIOD, _LEAST_REPEATED = 12, 4


def continues_loop(alive: np.ndarray, following: np.ndarray) -> np.ndarray:
    """Which pieces [B, K, C] would add to a run that the hypotheses [B, K, length] have just written twice."""
    forbidden = np.zeros(following.shape, dtype=bool)
    for period in range(1, _LONGEST_PERIOD + 1):
        repeated = max(period, _LEAST_REPEATED)
        if alive.shape[2] >= period + repeated:
            loops = (alive[:, :, -repeated:] == alive[:, :, -repeated - period : -period]).all(2, keepdims=True)
            forbidden |= loops & (following == alive[:, :, -period, None])
    return forbidden


def repeats_three(alive: np.ndarray, following: np.ndarray) -> np.ndarray:
    """Which pieces would end three in a row that the hypothesis has already."""
    forbidden = np.zeros(following.shape, dtype=bool)
    if alive.shape[2] > 3:
        rows, beams, places = np.nonzero(
            (alive[:, :, :-2] == alive[:, :, -2:-1]) & (alive[:, :, 1:-1] == alive[:, :, -1:])
        )
        hits, candidates = np.nonzero(following[rows, beams] == alive[rows, beams, places + 2, None])
        forbidden[rows[hits], beams[hits], candidates] = True
    return forbidden


def has_repeat(tokens: Sequence[int]) -> bool:
    """Whether some two pieces in a row come twice."""
    return len(set(pairwise(tokens))) < len(tokens) - 1
