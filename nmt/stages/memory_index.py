"""Indexes a translation memory for exact and fuzzy matches.

An exact match is found by its hash. For a fuzzy one, an inverted index of word stems and their bigrams gives a few
candidates, which are then ranked by edit distance in characters. A row is a pair's number.
"""

from abc import ABC, abstractmethod
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from nmt.stages.stage import Match
from nmt.text.lines import tidy
from nmt.text.messages import NO_USAGE, MessageUsage, access_key, usage_of, with_usage, without_access_keys
from nmt.text.words import find_tokens, hashed, stem_hash

MAX_POSTINGS = 6000  # read for one query, rarest features first. This bounds a look-up's time at any size
_CANDIDATES = 40
_NEAREST, _PER_FEATURE, _MAX_EXAMPLES = 8, 2, 40
_OVERLAP_STEPS = 1 << 20
_ROW_MASK = 0xFFFFFFFF
_TEXTS_PER_PAIR = 5
_CLEAN_SOURCE, _WRITTEN_SOURCE, _TARGET, _CONTEXT, _CATEGORY = range(_TEXTS_PER_PAIR)
_KEPT_ROWS = 1 << 15  # A job's lines keep finding the same pairs.
_LONGEST_COMPARED = 4000  # characters, since an edit distance takes quadratic time


def _features(text: str) -> set[int]:
    """Returns the hashes of a text's word stems, and of their bigrams."""
    stems = [stem_hash(token) for token in find_tokens(text)]
    return {*stems, *((first * 31 + second + 1) & 0xFFFFFFFF for first, second in pairwise([0, *stems, 0]))}


def query_features(source: str) -> np.ndarray:
    """Returns the sorted features by which to look a source up. One that is too long to compare has none."""
    return np.array(sorted(_features(source)) if len(source) <= _LONGEST_COMPARED else [], np.uint32)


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
    changes = 0
    """This counts the pairs that have come or gone since the index was made."""

    @abstractmethod
    def _text(self, row: int, part: int) -> str:
        """Returns one of a pair's `stored_texts`."""

    @abstractmethod
    def _rows_of(self, source: str) -> list[int]:
        """Returns the rows that have this clean source, the latest first."""

    @abstractmethod
    def _postings(self, features: np.ndarray) -> list[np.ndarray]:
        """Returns the latest `MAX_POSTINGS` rows that have each of these features. One that none has is left out."""

    def _example(self, row: int) -> bytes:
        """Returns a pair's example for the memory bias, if that is stored."""
        return b""

    def plural_messages(self) -> list[dict[str, str]]:
        """Returns the targets of each source that has several plural forms, by category."""
        return []

    def written_as(self, source: str) -> list[tuple[str, str]]:
        """Returns the pairs that have this clean source, as they were written, the latest first."""
        return list(map(self._pair, self._rows_of(source)))

    def nearest(self, source: str, other_than_itself: bool = False) -> Match | None:
        """Returns the pair whose source is most similar to this one. The latest wins a tie."""
        ranked = self._ranked(source, self._candidates(query_features(source), 0)[0], other_than_itself)
        return self.match(*ranked[0]) if ranked else None

    def examples(self, source: str) -> list[Match]:
        """Returns the nearest pairs, followed by some that cover the source's features that those lack."""
        return [self.match(*each) for each in self.similar(source, query_features(source))]

    def similar(self, source: str, features: np.ndarray) -> list[tuple[int, float]]:
        """Returns the rows of the `examples` with their similarities, given the source's `query_features`."""
        candidates, covering = self._candidates(features, _PER_FEATURE)
        ranked = self._ranked(source, candidates | covering)
        return [*ranked[:_NEAREST], *[each for each in ranked[_NEAREST:] if each[0] in covering]][:_MAX_EXAMPLES]

    def match(self, row: int, similarity: float) -> Match:
        """Returns a row's pair as a match, which has no access keys."""
        source, target, example, usage = self._recent_pairs(row)
        return Match(source, target, similarity, example, True, usage)

    @cached_property
    def _recent_pairs(self) -> Callable[[int], tuple[str, str, bytes, MessageUsage]]:
        return lru_cache(_KEPT_ROWS)(lambda row: (*self._plain_pair(row), self._example(row), self._usage(row)))

    @cached_property
    def _recent_sources(self) -> Callable[[int], str]:
        return lru_cache(_KEPT_ROWS)(self._plain_source)

    def _ranked(self, source: str, candidates: set[int], other_than_itself: bool = False) -> list[tuple[int, float]]:
        """Returns rows with their similarities by edit distance, the nearest first.

        Of equally near rows, those with the source's usage come first, and then the latest. Another source's other
        plural forms are left out, since the network would copy their endings.
        """
        usage, rows = usage_of(source), sorted(candidates, reverse=True)
        if any(usage):
            rows.sort(key=lambda row: self._usage(row) != usage)
        texts: list[str | None] = list(map(self._recent_sources, rows))
        for index, row in enumerate(rows if other_than_itself or usage.category else ()):
            is_other_form = usage.category and self._text(row, _CATEGORY) not in ("", usage.category)
            if other_than_itself if source in (texts[index], self._text(row, _CLEAN_SOURCE)) else is_other_form:
                texts[index] = None
        ranked = process.extract(source, texts, scorer=Levenshtein.normalized_similarity, limit=None)
        return [(rows[index], similarity) for _, similarity, index in ranked]

    def _candidates(self, features: np.ndarray, per_feature: int) -> tuple[set[int], set[int]]:
        """Returns the rows that share the most rare features with a source, and the best few that have each feature."""
        if not (postings := sorted(self._postings(features), key=len)):
            return set(), set()
        starts = [0, *accumulate(map(len, postings))]
        count = bisect_right(starts, MAX_POSTINGS) - 1
        listed = np.concatenate(postings[:count])
        ordered = np.sort(listed)
        ends = np.append(ordered[1:] != ordered[:-1], True).nonzero()[0]
        rows, hits = ordered.take(ends), ends + 1
        hits[1:] -= ends[:-1] + 1
        # A rank has a row's overlap with the source in its upper half, and the row in the lower.
        ranks = (hits * _OVERLAP_STEPS / np.maximum(self.sizes.take(rows), len(features))).astype(np.int64) << 32 | rows
        best = np.partition(ranks, max(0, len(ranks) - _CANDIDATES))[-_CANDIDATES:]
        covering = set[int]()
        if per_feature:
            by_feature = ranks.take(rows.searchsorted(listed))
            for _ in range(per_feature):
                tops = np.maximum.reduceat(by_feature, starts[:count])
                covering.update((tops[tops > 0] & _ROW_MASK).tolist())
                by_feature[by_feature == tops.repeat(list(map(len, postings[:count])))] = 0
        return set((best & _ROW_MASK).tolist()), covering

    def _pair(self, row: int) -> tuple[str, str]:
        source = self._text(row, _WRITTEN_SOURCE) or self._text(row, _CLEAN_SOURCE)
        return with_usage(source, self._usage(row)), self._text(row, _TARGET)

    def _plain_source(self, row: int) -> str:
        return self._plain_pair(row)[0] if access_key(source := self._text(row, _CLEAN_SOURCE)) else source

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
    encoded: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint8))
    """This holds each pair's example for the memory bias (see `examples.py`), or nothing if they were never made."""
    encoded_starts: np.ndarray = field(default_factory=lambda: np.zeros(1, np.int64))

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

    def with_examples(self, encode: Callable[[str, str], bytes]) -> "MemoryIndex":
        """Returns an index that also stores each pair's example."""
        if len(self.encoded):
            return self
        encoded, starts = bytearray(), array("q", [0])
        for row in range(len(self.sizes)):
            encoded += encode(*self._plain_pair(row))
            starts.append(len(encoded))
        return replace(self, encoded=np.frombuffer(encoded, np.uint8), encoded_starts=np.array(starts))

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

    def _postings(self, features: np.ndarray) -> list[np.ndarray]:
        if not len(self.features):
            return []
        indices = self.features[:-1].searchsorted(features)
        indices = indices[self.features.take(indices) == features]
        ranges = zip(
            self.feature_starts.take(indices).tolist(), self.feature_starts[1:].take(indices).tolist(), strict=True
        )
        return [self.postings[max(start, end - MAX_POSTINGS) : end] for start, end in ranges]

    def _text(self, row: int, part: int) -> str:
        (texts, starts, _, _), index = self._views, _TEXTS_PER_PAIR * row + part
        return str(texts[starts[index] : starts[index + 1]], "utf-8")

    def _usage(self, row: int) -> MessageUsage:
        starts, first = self._views[1], _TEXTS_PER_PAIR * row
        return super()._usage(row) if starts[first + _CONTEXT] < starts[first + _TEXTS_PER_PAIR] else NO_USAGE

    def _example(self, row: int) -> bytes:
        _, _, encoded, starts = self._views
        return encoded[starts[row] : starts[row + 1]].tobytes() if encoded else b""

    @cached_property
    def _views(self) -> tuple[memoryview, ...]:
        """Returns views of the arrays that are read one item at a time, which NumPy is slow at."""
        return self.texts.data, self.starts.data, self.encoded.data, self.encoded_starts.data


def _sorted_with(keys: "array[int]", rows: np.ndarray) -> np.ndarray:
    """Packs each key into the upper half of a 64-bit number and its row into the lower half, and sorts them."""
    halves = np.empty((len(rows), 2), dtype=np.uint32)
    halves[:, 0], halves[:, 1] = rows, keys
    packed = halves.view(np.uint64)[:, 0]
    packed.sort()
    return packed
