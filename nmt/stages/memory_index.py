"""Indexes a translation memory for exact and fuzzy matches, in a few flat arrays that load at once.

An exact match is found by its hash. For a fuzzy one, an inverted index of word stems and their bigrams gives a few
candidates, which are then ranked by edit distance in characters. A row is a pair's number.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from nmt.stages.stage import Match
from nmt.text.lines import tidy
from nmt.text.messages import MessageUsage, access_key, usage_of, with_usage, without_access_keys
from nmt.text.words import TOKEN, hashed, stem_hash

_MAX_POSTINGS = 6000  # read for one query, rarest features first. This bounds a look-up's time at any size
_CANDIDATES = 40
_NEAREST, _PER_FEATURE, _MAX_EXAMPLES = 8, 2, 40
_TEXTS_PER_PAIR = 5
_CLEAN_SOURCE, _WRITTEN_SOURCE, _TARGET, _CONTEXT, _CATEGORY = range(_TEXTS_PER_PAIR)
_LONGEST_COMPARED = 4000  # characters, since an edit distance takes quadratic time


def _features(text: str) -> set[int]:
    """Returns the hashes of a text's word stems, and of their bigrams."""
    stems = [stem_hash(token) for token in TOKEN.findall(text)]
    return {*stems, *((first * 31 + second + 1) & 0xFFFFFFFF for first, second in pairwise([0, *stems, 0]))}


class MemoryIndex(NamedTuple):
    """Holds the pairs of one translation memory, and their index."""

    texts: np.ndarray
    """This holds in UTF-8 each pair's clean source, its source as written if that differs, its target and usage."""
    starts: np.ndarray
    """These are the offsets of those texts, five for each pair."""
    exact: np.ndarray
    """These sorted numbers have a clean source's hash in their upper half, and its row in the lower."""
    features: np.ndarray
    """These are sorted. The rows that have feature i are postings[feature_starts[i] : feature_starts[i + 1]]."""
    feature_starts: np.ndarray
    postings: np.ndarray
    sizes: np.ndarray
    """This is each pair's number of features."""

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, str]]) -> "MemoryIndex":
        """Builds the index of these pairs. A source that is a `Message` keeps its usage."""
        texts, starts, hashes, features, sizes = bytearray(), array("q", [0]), array("I"), array("I"), array("i")
        for written, target in pairs:
            source = tidy(written)
            for text in (source, "" if written == source else written, target, *usage_of(written)):
                texts += text.encode()
                starts.append(len(texts))
            hashes.append(hashed(source))
            features.extend(source_features := _features(without_access_keys(source, target)[0]))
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

    def written_as(self, source: str) -> list[tuple[str, str]]:
        """Returns the pairs that have this clean source, as they were written, the latest first."""
        key = hashed(source) << 32
        first, last = self.exact.searchsorted(np.array([key, key | 0xFFFFFFFF], dtype=np.uint64))
        rows = [entry & 0xFFFFFFFF for entry in self.exact[first:last].tolist()[::-1]]
        return [self._pair(row) for row in rows if self._text(row, _CLEAN_SOURCE) == source]

    def nearest(self, source: str, other_than_itself: bool = False) -> Match | None:
        """Returns the pair whose source is most similar to this one. The latest wins a tie."""
        return next(iter(self._best(source, self._candidates(source), 1, other_than_itself).values()), None)

    def examples(self, source: str) -> list[Match]:
        """Returns the nearest pairs, followed by some that cover the source's features that those lack."""
        matches = self._best(source, self._candidates(source), _NEAREST)
        covered = Counter(feature for match in matches.values() for feature in _features(match.source))
        for index in self._feature_indices(source).tolist() if matches else ():
            if covered[int(self.features[index])] < _PER_FEATURE and len(matches) < _MAX_EXAMPLES:
                rows = self.postings[self.feature_starts[index] : self.feature_starts[index + 1]][-_CANDIDATES:]
                more = self._best(source, [row for row in rows.tolist() if row not in matches], _PER_FEATURE)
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

    def _feature_indices(self, source: str) -> np.ndarray:
        """Returns the indices in `features` of those of the source's features that any pair has."""
        if len(source) > _LONGEST_COMPARED or not len(self.features):
            return np.zeros(0, dtype=int)
        wanted = np.array(sorted(_features(source)), dtype=np.uint32)
        indices = self.features[:-1].searchsorted(wanted)
        return indices[self.features[indices] == wanted]

    def _candidates(self, source: str) -> list[int]:
        """Returns the rows that share the most rare features with the source, the latest first."""
        if not len(indices := self._feature_indices(source)):
            return []
        ends = self.feature_starts[indices + 1]
        counts = np.minimum(ends - self.feature_starts[indices], _MAX_POSTINGS)
        rarest = counts.argsort(kind="stable")
        rarest = rarest[counts[rarest].cumsum() <= _MAX_POSTINGS]
        ranges = zip((ends - counts)[rarest].tolist(), ends[rarest].tolist(), strict=True)
        rows, hits = np.unique(np.concatenate([self.postings[start:end] for start, end in ranges]), return_counts=True)
        overlap = hits / np.maximum(self.sizes[rows], len(_features(source)))
        return sorted(rows[overlap.argsort(kind="stable")[-_CANDIDATES:]].tolist(), reverse=True)

    def _pair(self, row: int) -> tuple[str, str]:
        source = self._text(row, _WRITTEN_SOURCE) or self._text(row, _CLEAN_SOURCE)
        return with_usage(source, self._usage(row)), self._text(row, _TARGET)

    def _plain_pair(self, row: int) -> tuple[str, str]:
        return without_access_keys(self._text(row, _CLEAN_SOURCE), tidy(self._text(row, _TARGET)))

    def _usage(self, row: int) -> MessageUsage:
        return MessageUsage(self._text(row, _CONTEXT), self._text(row, _CATEGORY))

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
