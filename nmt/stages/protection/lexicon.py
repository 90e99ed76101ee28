"""Which words translate which, and with that, the links between a sentence and its translation."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from nmt.text.words import stem_hash

_COGNATE_LETTERS = 4
MOST_COMPARED = 400  # tokens
_LEAST_STRENGTH = 0.004
_DIAGONAL = 2.0  # how much a link loses by lying far from the diagonal


class Lexicon(NamedTuple):
    links: np.ndarray
    """Sorted: a source stem's hash in the upper half of each number, and a target stem's in the lower."""
    strengths: np.ndarray
    """√(p(target | source) · p(source | target))"""

    def extended(self, newer: "Lexicon") -> "Lexicon":
        links, firsts = np.unique(np.concatenate([self.links, newer.links]), return_index=True)
        return Lexicon(links, np.concatenate([self.strengths, newer.strengths])[firsts])

    def among(self, stems: Collection[int]) -> "Lexicon":
        """Keeps the links both of whose stems have one of these hashes."""
        halves = np.stack([self.links >> np.uint64(32), self.links & np.uint64(0xFFFFFFFF)])
        is_kept = np.isin(halves, np.fromiter(stems, np.uint64)).all(0)
        return Lexicon(self.links[is_kept], self.strengths[is_kept])

    def affinities(self, source: Sequence[str], target: Sequence[str]) -> np.ndarray:
        """[S, T], from 0 to 1, for two lists of tokens."""
        strengths = self._strengths(_stems(source), _stems(target))
        alike = _likeness(*([token.casefold() for token in side] for side in (source, target)))
        down, across = ((np.arange(len(side)) + 0.5) / len(side) for side in (source, target))
        return np.maximum(strengths, alike) * np.exp(-_DIAGONAL * np.abs(down[:, None] - across))

    def support(self, source: Sequence[str], target: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """From 0 to 1, for each token of each side: how surely the other has its translation, or a copy."""
        rows, columns = _stems(source), _stems(target)
        strengths = np.maximum(self._strengths(rows, columns), rows[:, None] == columns)
        return np.cbrt(strengths.max(1)), np.cbrt(strengths.max(0))

    def best_support(self, word: str) -> float:
        """What its likeliest translation would give it."""
        key = stem_hash(word) << 32
        first, last = self.links.searchsorted(np.array([key, key | 0xFFFFFFFF], np.uint64))
        return float(np.cbrt(self.strengths[first:last].max(initial=0)))

    def _strengths(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        keys = rows[:, None] << np.uint64(32) | columns
        if not len(self.links):
            return np.zeros(keys.shape)
        places = self.links[:-1].searchsorted(keys)
        return self.strengths[places].astype(float) * (self.links[places] == keys)


def _stems(tokens: Sequence[str]) -> np.ndarray:
    return np.fromiter(map(stem_hash, tokens), np.uint64, len(tokens))


def _likeness(source: list[str], target: list[str]) -> np.ndarray:
    """Of equal tokens, though short words may be so by chance, and of long ones that hold each other."""
    alike = np.zeros((len(source), len(target)))
    long_targets = [(column, token) for column, token in enumerate(target) if len(token) >= _COGNATE_LETTERS]
    for row, mine in enumerate(source):
        if len(mine) >= _COGNATE_LETTERS:
            for column, theirs in long_targets:
                if mine in theirs or theirs in mine:
                    alike[row, column] = 1.0 if mine == theirs else 0.2
        elif mine in target:
            alike[row, [column for column, theirs in enumerate(target) if mine == theirs]] = (
                0.1 if mine.isalpha() else 1
            )
    return alike


def link_tokens(affinities: np.ndarray) -> np.ndarray:
    """Each target token's source token, or -1. The strongest links go first, and use up both of their tokens."""
    links, is_free = np.full(affinities.shape[1], -1), [True] * len(affinities)
    candidates = np.argwhere(affinities >= _LEAST_STRENGTH)
    for source, target in candidates[np.argsort(-affinities[tuple(candidates.T)], kind="stable")].tolist():
        if is_free[source] and links[target] < 0:
            links[target], is_free[source] = source, False
    return links
