"""Holds the bilingual lexicon, and aligns the words of a sentence and its translation with it."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import compress
from operator import itemgetter

import numpy as np

from nmt.text.words import has_words, stem_hash

MAX_COMPARED = 400
"""Only this many tokens of a side are compared, since that takes quadratic time."""
_COGNATE_LETTERS = 4
_MIN_AFFINITY = 0.004
_FEWEST_TRACED, _FAINT = 2, 0.4  # words of a part, and their coverage
_CACHED_STEMS = 1 << 13
_DIAGONAL = 2.0  # how much a link loses by lying far from the diagonal


@dataclass(frozen=True, eq=False)
class Lexicon:
    """Holds how strongly each source stem and target stem translate each other."""

    links: np.ndarray
    """These sorted numbers have a source stem's hash in their upper half, and a target stem's in the lower."""
    strengths: np.ndarray
    """Each link's strength is √(p(target | source) · p(source | target))."""

    def __reduce__(self) -> tuple[type, tuple[np.ndarray, np.ndarray]]:
        """Leaves the cache out of a pickle."""
        return Lexicon, (self.links, self.strengths)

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

    def coverage(self, source: Sequence[str], target: Sequence[str], covered: Collection[str] = ()) -> float:
        """Returns how much of the source has a known translation in the target, from 0 to 1. Long tokens count more.

        A number or a sign is covered by its copy. A word is not, since it may just have been left untranslated.
        """
        is_written, links_of, strengths = set(map(stem_hash, target)).__contains__, self._links_of, []
        for token in source:
            if token in covered or (not token.isalpha() and token in target and not has_words(token)):
                strengths.append(1.0)
            else:
                links = links_of(stem_hash(token))
                strengths.append(links.get(next(filter(is_written, links), -1), 0.0))
        lengths = list(map(len, source))
        # The root lets a word with many translations count nearly as much as a word with one.
        return float(np.cbrt(strengths).dot(lengths)) / sum(lengths)

    def left_no_trace(self, parts: Sequence[Sequence[str]], target: Sequence[str]) -> list[bool]:
        """Tells for each part of a source whether the target lacks its words, though it has those of another part.

        Only the words count that have a known translation, and that no other part has.
        """
        counts = Counter(stem for part in parts for stem in set(map(stem_hash, part)))
        coverages = []
        for part in parts:
            own = [token for token in part if has_words(token) and counts[stem_hash(token)] == 1]
            firsts = _stems(own) << np.uint64(32)
            has_links = self.links.searchsorted(firsts) < self.links.searchsorted(firsts | np.uint64(0xFFFFFFFF))
            known = list(compress(own, has_links))
            coverages.append(self.coverage(known, target) if target and len(known) >= _FEWEST_TRACED else np.nan)
        has_others = any(self.coverage(part, target) >= _FAINT for part in parts if part and target)
        return [has_others and coverage < _FAINT for coverage in coverages]

    @cached_property
    def _links_of(self) -> Callable[[int], dict[int, float]]:
        """Returns a function that gives a source stem's target stems with their strengths, the strongest first."""
        keys, strengths = np.ascontiguousarray(self.links, np.uint64).data, self.strengths

        @lru_cache(_CACHED_STEMS)
        def links_of(stem: int) -> dict[int, float]:
            own = slice(bisect_left(keys, stem << 32), bisect_left(keys, (stem + 1) << 32))
            links = zip([key & 0xFFFFFFFF for key in keys[own]], strengths[own].tolist(), strict=True)
            return dict(sorted(links, key=itemgetter(1), reverse=True))

        return links_of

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
