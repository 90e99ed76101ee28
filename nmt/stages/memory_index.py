"""Indexes a translation memory for exact and fuzzy matches.

An exact match is found by its hash. For a fuzzy one, an inverted index of word stems and their bigrams gives a few
candidates, which are then ranked by edit distance in characters. A row is a pair's number.
"""

from abc import ABC, abstractmethod
from array import array
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from nmt.stages.stage import Match
from nmt.text.lines import tidy
from nmt.text.messages import MessageUsage, access_key, usage_of, with_usage, without_access_keys
from nmt.text.words import TOKEN, hashed, stem_hash

MAX_POSTINGS = 6000  # read for one query, rarest features first. This bounds a look-up's time at any size
_CANDIDATES = 40
_NEAREST, _PER_FEATURE, _MAX_EXAMPLES = 8, 2, 40
_TEXTS_PER_PAIR = 5
_CLEAN_SOURCE, _WRITTEN_SOURCE, _TARGET, _CONTEXT, _CATEGORY = range(_TEXTS_PER_PAIR)
_LONGEST_COMPARED = 4000  # characters, since an edit distance takes quadratic time


def _features(text: str) -> set[int]:
    """Returns the hashes of a text's word stems, and of their bigrams."""
    stems = [stem_hash(token) for token in TOKEN.findall(text)]
    return {*stems, *((first * 31 + second + 1) & 0xFFFFFFFF for first, second in pairwise([0, *stems, 0]))}


def stored_texts(source: str, target: str) -> tuple[str, ...]:
    """Returns what is kept of a pair: its clean source, its source as written if that differs, its target and usage."""
    clean = tidy(source)
    return clean, "" if source == clean else source, target, *usage_of(source)


def stored_features(texts: tuple[str, ...]) -> set[int]:
    """Returns the features under which a pair with these `stored_texts` is indexed."""
    return _features(without_access_keys(texts[_CLEAN_SOURCE], texts[_TARGET])[0])


class PairIndex(ABC):
    """Finds pairs by their sources. A subclass says how they are stored."""

    sizes: np.ndarray
    """This is each pair's number of features."""

    @abstractmethod
    def _text(self, row: int, part: int) -> str:
        """Returns one of a pair's `stored_texts`."""

    @abstractmethod
    def _rows_of(self, source: str) -> list[int]:
        """Returns the rows that have this clean source, the latest first."""

    @abstractmethod
    def _postings(self, features: list[int]) -> dict[int, np.ndarray]:
        """Returns the latest `MAX_POSTINGS` rows that have each of these features. One that none has is left out."""

    def plural_messages(self) -> list[dict[str, str]]:
        """Returns the targets of each source that has several plural forms, by category."""
        return []

    def written_as(self, source: str) -> list[tuple[str, str]]:
        """Returns the pairs that have this clean source, as they were written, the latest first."""
        return list(map(self._pair, self._rows_of(source)))

    def nearest(self, source: str, other_than_itself: bool = False) -> Match | None:
        """Returns the pair whose source is most similar to this one. The latest wins a tie."""
        return next(iter(self._best(source, self._candidates(source)[0], 1, other_than_itself).values()), None)

    def examples(self, source: str) -> list[Match]:
        """Returns the nearest pairs, followed by some that cover the source's features that those lack."""
        candidates, postings = self._candidates(source)
        matches = self._best(source, candidates, _NEAREST)
        covered = Counter(feature for match in matches.values() for feature in _features(match.source))
        for feature, rows in postings.items():
            if covered[feature] < _PER_FEATURE and len(matches) < _MAX_EXAMPLES:
                others = [row for row in rows[-_CANDIDATES:].tolist() if row not in matches]
                more = self._best(source, others, _PER_FEATURE)
                covered.update(feature for match in more.values() for feature in _features(match.source))
                matches |= more
        return list(matches.values())

    def _best(self, source: str, rows: list[int], count: int, other_than_itself: bool = False) -> dict[int, Match]:
        """Returns the `count` rows that are nearest by edit distance, with their matches, which have no access keys.

        Of equally near rows, those with the source's usage come first. Another source's other plural forms are left
        out, since the network would copy their endings.
        """
        usage, texts = usage_of(source), {}
        for row in sorted(rows, key=lambda row: self._usage(row) != usage) if any(usage) else rows:
            stored = self._text(row, _CLEAN_SOURCE)
            text = self._plain_pair(row)[0] if access_key(stored) else stored
            is_other_form = usage.category and self._text(row, _CATEGORY) not in ("", usage.category)
            if not (other_than_itself if source in (text, stored) else is_other_form):
                texts[row] = text
        best = process.extract(source, texts, scorer=Levenshtein.normalized_similarity, limit=count)
        return {row: Match(*self._plain_pair(row), similarity, usage=self._usage(row)) for _, similarity, row in best}

    def _candidates(self, source: str) -> tuple[list[int], dict[int, np.ndarray]]:
        """Returns the rows that share the most rare features with the source, the latest first, and its postings."""
        features = sorted(_features(source)) if len(source) <= _LONGEST_COMPARED else []
        if not (postings := self._postings(features)):
            return [], {}
        rarest = sorted(postings.values(), key=len)
        count = bisect_right(list(accumulate(map(len, rarest))), MAX_POSTINGS)
        rows, hits = np.unique(np.concatenate(rarest[:count]), return_counts=True)
        overlap = hits / np.maximum(self.sizes[rows], len(features))
        return sorted(rows[overlap.argsort(kind="stable")[-_CANDIDATES:]].tolist(), reverse=True), postings

    def _pair(self, row: int) -> tuple[str, str]:
        source = self._text(row, _WRITTEN_SOURCE) or self._text(row, _CLEAN_SOURCE)
        return with_usage(source, self._usage(row)), self._text(row, _TARGET)

    def _plain_pair(self, row: int) -> tuple[str, str]:
        return without_access_keys(self._text(row, _CLEAN_SOURCE), tidy(self._text(row, _TARGET)))

    def _usage(self, row: int) -> MessageUsage:
        return MessageUsage(self._text(row, _CONTEXT), self._text(row, _CATEGORY))


@dataclass(eq=False)
class MemoryIndex(PairIndex):
    """Holds the pairs of one translation memory and their index, in a few flat arrays that load at once."""

    texts: np.ndarray
    """This holds each pair's `stored_texts` in UTF-8."""
    starts: np.ndarray
    """These are the offsets of those texts, five for each pair."""
    exact: np.ndarray
    """These sorted numbers have a clean source's hash in their upper half, and its row in the lower."""
    features: np.ndarray
    """These are sorted. The rows that have feature i are postings[feature_starts[i] : feature_starts[i + 1]]."""
    feature_starts: np.ndarray
    postings: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, str]]) -> "MemoryIndex":
        """Builds the index of these pairs. A source that is a `Message` keeps its usage."""
        texts, starts, hashes, features, sizes = bytearray(), array("q", [0]), array("I"), array("I"), array("i")
        for written, target in pairs:
            for text in (stored := stored_texts(written, target)):
                texts += text.encode()
                starts.append(len(texts))
            hashes.append(hashed(stored[_CLEAN_SOURCE]))
            features.extend(source_features := stored_features(stored))
            sizes.append(len(source_features))
        rows = np.arange(len(sizes), dtype=np.uint32)
        by_feature = _sorted_with(features, np.repeat(rows, sizes)).view(np.uint32)
        postings, keys = by_feature[::2], by_feature[1::2]
        firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1])[: len(keys)])
        index = keys[firsts], np.append(firsts, len(keys)), postings.copy(), np.array(sizes)
        return cls(np.frombuffer(texts, np.uint8), np.array(starts), _sorted_with(hashes, rows), *index)

    def pairs(self) -> Iterator[tuple[str, str]]:
        """Yields every pair as it was written, the earliest first."""
        return map(self._pair, range(len(self.sizes)))

    def plural_messages(self) -> list[dict[str, str]]:
        """Returns the targets of each source that has several plural forms, by category."""
        messages = defaultdict[tuple[str, str], dict[str, str]](dict)
        for row in np.flatnonzero(np.diff(self.starts)[_CATEGORY::_TEXTS_PER_PAIR]).tolist():
            context, category = self._usage(row)
            messages[self._text(row, _CLEAN_SOURCE), context][category] = self._text(row, _TARGET)
        return [forms for forms in messages.values() if len(forms) > 1]

    def _rows_of(self, source: str) -> list[int]:
        key = hashed(source) << 32
        first, last = self.exact.searchsorted(np.array([key, key | 0xFFFFFFFF], dtype=np.uint64))
        rows = [entry & 0xFFFFFFFF for entry in self.exact[first:last].tolist()[::-1]]
        return [row for row in rows if self._text(row, _CLEAN_SOURCE) == source]

    def _postings(self, features: list[int]) -> dict[int, np.ndarray]:
        if not len(self.features):
            return {}
        wanted = np.array(features, dtype=np.uint32)
        indices = self.features[:-1].searchsorted(wanted)
        indices = indices[self.features[indices] == wanted]
        found = self.features[indices], self.feature_starts[indices], self.feature_starts[indices + 1]
        ranges = zip(*(each.tolist() for each in found), strict=True)
        return {feature: self.postings[max(start, end - MAX_POSTINGS) : end] for feature, start, end in ranges}

    def _text(self, row: int, part: int) -> str:
        index = _TEXTS_PER_PAIR * row + part
        return self.texts.data[self.starts[index] : self.starts[index + 1]].tobytes().decode()


def _sorted_with(keys: "array[int]", rows: np.ndarray) -> np.ndarray:
    """Packs each key into the upper half of a 64-bit number and its row into the lower half, and sorts them."""
    halves = np.empty((len(rows), 2), dtype=np.uint32)
    halves[:, 0], halves[:, 1] = rows, keys
    packed = halves.view(np.uint64)[:, 0]
    packed.sort()
    return packed
