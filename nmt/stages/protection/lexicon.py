"""Holds the bilingual lexicon, and aligns the words of a sentence and its translation with it."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from nmt.text.words import stem_hash

MAX_COMPARED = 400
"""Only this many tokens of a side are compared, since that takes quadratic time."""
_COGNATE_LETTERS = 4
_MIN_AFFINITY = 0.004
_DIAGONAL = 2.0  # how much a link loses by lying far from the diagonal


class Lexicon(NamedTuple):
    """Holds how strongly each source stem and target stem translate each other."""

    links: np.ndarray
    """These sorted numbers have a source stem's hash in their upper half, and a target stem's in the lower."""
    strengths: np.ndarray
    """Each link's strength is √(p(target | source) · p(source | target))."""

    def extended(self, newer: "Lexicon") -> "Lexicon":
        """Returns this lexicon with the links that only the newer one has."""
        links, firsts = np.unique(np.concatenate([self.links, newer.links]), return_index=True)
        return Lexicon(links, np.concatenate([self.strengths, newer.strengths])[firsts])

    def among(self, stems: Collection[int]) -> "Lexicon":
        """Keeps the links both of whose stems have one of these hashes."""
        halves = np.stack([self.links >> np.uint64(32), self.links & np.uint64(0xFFFFFFFF)])
        is_kept = np.isin(halves, np.fromiter(stems, np.uint64)).all(0)
        return Lexicon(self.links[is_kept], self.strengths[is_kept])

    def affinities(self, source: Sequence[str], target: Sequence[str]) -> np.ndarray:
        """Returns [S, T] scores from 0 to 1 for aligning tokens, by the lexicon, their spelling and their positions."""
        strengths = self._strengths(_stems(source), _stems(target))
        alike = _likeness(*([token.casefold() for token in side] for side in (source, target)))
        down, across = ((np.arange(len(side)) + 0.5) / len(side) for side in (source, target))
        return np.maximum(strengths, alike) * np.exp(-_DIAGONAL * np.abs(down[:, None] - across))

    def support(self, source: Sequence[str], target: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Returns for each side's tokens how surely the other side has their translation or a copy, from 0 to 1."""
        rows, columns = _stems(source), _stems(target)
        strengths = np.maximum(self._strengths(rows, columns), rows[:, None] == columns)
        return np.cbrt(strengths.max(1)), np.cbrt(strengths.max(0))

    def best_support(self, word: str) -> float:
        """Returns the support that the word's likeliest translation would give it."""
        key = stem_hash(word) << 32
        first, last = self.links.searchsorted(np.array([key, key | 0xFFFFFFFF], np.uint64))
        return float(np.cbrt(self.strengths[first:last].max(initial=0)))

    def _strengths(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        keys = rows[:, None] << np.uint64(32) | columns
        if not len(self.links):
            return np.zeros(keys.shape)
        indices = self.links[:-1].searchsorted(keys)
        return self.strengths[indices].astype(float) * (self.links[indices] == keys)


def _stems(tokens: Sequence[str]) -> np.ndarray:
    return np.fromiter(map(stem_hash, tokens), np.uint64, len(tokens))


def _likeness(source: list[str], target: list[str]) -> np.ndarray:
    """Scores [S, T] the tokens that are equal, and the long ones of which one contains the other."""
    alike = np.zeros((len(source), len(target)))
    long_targets = [(column, token) for column, token in enumerate(target) if len(token) >= _COGNATE_LETTERS]
    for row, word in enumerate(source):
        if len(word) >= _COGNATE_LETTERS:
            for column, other in long_targets:
                if word in other or other in word:
                    alike[row, column] = 1.0 if word == other else 0.2
        elif word in target:
            columns = [column for column, other in enumerate(target) if word == other]
            alike[row, columns] = 0.1 if word.isalpha() else 1  # short words may be equal by chance
    return alike


def link_tokens(affinities: np.ndarray) -> np.ndarray:
    """Returns each target token's source token, or -1, by competitive linking (Melamed 2000).

    The strongest link is made first, and no token is linked twice.
    """
    links, is_free = np.full(affinities.shape[1], -1), [True] * len(affinities)
    candidates = np.argwhere(affinities >= _MIN_AFFINITY)
    for source, target in candidates[np.argsort(-affinities[tuple(candidates.T)], kind="stable")].tolist():
        if is_free[source] and links[target] < 0:
            links[target], is_free[source] = source, False
    return links
