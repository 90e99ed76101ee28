"""A translation memory as a few flat arrays, indexed for exact and for nearest matches."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from nmt.stages.stage import Match
from nmt.text.lines import tidy
from nmt.text.words import TOKEN, hashed, stem_hash

_POSTINGS = 6000  # read for one query, from its rarest features on. This bounds a lookup's time at any size
_CANDIDATES = 40
_NEAREST, _PER_FEATURE, _MOST_EXAMPLES = 8, 2, 40
_LONGEST_COMPARED = 4000  # characters, since an edit distance takes quadratic time


def _features(text: str) -> set[int]:
    """Its words' stems, and each two in a row."""
    stems = [stem_hash(token) for token in TOKEN.findall(text)]
    return {*stems, *((first * 31 + second + 1) & 0xFFFFFFFF for first, second in pairwise([0, *stems, 0]))}


class MemoryIndex(NamedTuple):
    texts: np.ndarray
    """In UTF-8, each pair's clean source, its source as written if that differs, and its target as written."""
    starts: np.ndarray
    exact: np.ndarray
    """Sorted, each clean source's hash in the upper half of a number and its pair in the lower."""
    features: np.ndarray
    """Sorted. The pairs that have feature i are postings[feature_starts[i] : feature_starts[i + 1]]."""
    feature_starts: np.ndarray
    postings: np.ndarray
    sizes: np.ndarray
    """Each pair's number of features."""

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, str]]) -> "MemoryIndex":
        texts, starts, hashes, features, sizes = bytearray(), array("q", [0]), array("I"), array("I"), array("i")
        for written, target in pairs:
            source = tidy(written)
            for text in (source, "" if written == source else written, target):
                texts += text.encode()
                starts.append(len(texts))
            hashes.append(hashed(source))
            features.extend(own := _features(source))
            sizes.append(len(own))
        rows = np.arange(len(sizes), dtype=np.uint32)
        by_feature = _sorted_with(features, np.repeat(rows, sizes)).view(np.uint32)
        postings, keys = by_feature[::2], by_feature[1::2]
        firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1])[: len(keys)])
        index = keys[firsts], np.append(firsts, len(keys)), postings.copy(), np.array(sizes)
        return cls(np.frombuffer(texts, np.uint8), np.array(starts), _sorted_with(hashes, rows), *index)

    def pairs(self) -> Iterator[tuple[str, str]]:
        """Yields every pair as it was written, the earliest first."""
        return map(self._pair, range(len(self.sizes)))

    def written_as(self, source: str) -> list[tuple[str, str]]:
        """The pairs of this clean source as they were written, the latest first."""
        key = hashed(source) << 32
        first, last = self.exact.searchsorted(np.array([key, key | 0xFFFFFFFF], dtype=np.uint64))
        rows = [each & 0xFFFFFFFF for each in self.exact[first:last].tolist()[::-1]]
        return [self._pair(row) for row in rows if self._text(row, 0) == source]

    def nearest(self, source: str, other_than_itself: bool = False) -> Match | None:
        """By edit distance in characters, among the pairs that share the most rare features. The latest wins a tie."""
        rows = [row for row in self._candidates(source) if not other_than_itself or self._text(row, 0) != source]
        return next(iter(self._best(source, rows, 1).values()), None)

    def examples(self, source: str) -> list[Match]:
        """The nearest pairs, and after them some for each word, or two words, that those lack."""
        found = self._best(source, self._candidates(source), _NEAREST)
        shown = Counter(feature for match in found.values() for feature in _features(match.source))
        for place in self._places(source).tolist() if found else ():
            if shown[int(self.features[place])] < _PER_FEATURE and len(found) < _MOST_EXAMPLES:
                rows = self.postings[self.feature_starts[place] : self.feature_starts[place + 1]][-_CANDIDATES:]
                more = self._best(source, [row for row in rows.tolist() if row not in found], _PER_FEATURE)
                shown.update(feature for match in more.values() for feature in _features(match.source))
                found |= more
        return list(found.values())

    def _best(self, source: str, rows: list[int], count: int) -> dict[int, Match]:
        texts = {row: self._text(row, 0) for row in rows}
        best = process.extract(source, texts, scorer=Levenshtein.normalized_similarity, limit=count)
        return {row: Match(text, tidy(self._text(row, 2)), similarity) for text, similarity, row in best}

    def _places(self, source: str) -> np.ndarray:
        """Those of its features that any pair has."""
        if len(source) > _LONGEST_COMPARED or not len(self.features):
            return np.zeros(0, dtype=int)
        own = np.array(sorted(_features(source)), dtype=np.uint32)
        places = self.features[:-1].searchsorted(own)
        return places[self.features[places] == own]

    def _candidates(self, source: str) -> list[int]:
        if not len(places := self._places(source)):
            return []
        ends = self.feature_starts[places + 1]
        counts = np.minimum(ends - self.feature_starts[places], _POSTINGS)
        rarest = counts.argsort(kind="stable")
        rarest = rarest[counts[rarest].cumsum() <= _POSTINGS]
        found = [
            self.postings[end - count : end]
            for end, count in zip(ends[rarest].tolist(), counts[rarest].tolist(), strict=True)
        ]
        rows, shared = np.unique(np.concatenate(found), return_counts=True)
        overlap = shared / np.maximum(self.sizes[rows], len(_features(source)))
        return sorted(rows[overlap.argsort(kind="stable")[-_CANDIDATES:]].tolist(), reverse=True)

    def _pair(self, row: int) -> tuple[str, str]:
        return self._text(row, 1) or self._text(row, 0), self._text(row, 2)

    def _text(self, row: int, part: int) -> str:
        return self.texts.data[self.starts[3 * row + part] : self.starts[3 * row + part + 1]].tobytes().decode()


def _sorted_with(keys: "array[int]", rows: np.ndarray) -> np.ndarray:
    halves = np.empty((len(rows), 2), dtype=np.uint32)
    halves[:, 0], halves[:, 1] = rows, keys
    joined = halves.view(np.uint64)[:, 0]
    joined.sort()
    return joined
