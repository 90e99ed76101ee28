"""Indexes a translator's corrections, which come one at a time and count at once."""

from array import array
from dataclasses import replace

import numpy as np

from nmt.stages.memory_index import MAX_POSTINGS, PairIndex, stored_features, stored_texts
from nmt.stages.stage import Passage, Segment, changed
from nmt.text.lines import tidy


class GrowingIndex(PairIndex):
    """Holds one pair for each source. Adding a pair takes the same time at any size.

    One thread may change it while others search it, because a row stays readable after its pair is removed.
    """

    def __init__(self) -> None:
        self.sizes = np.zeros(1, np.int32)
        self._texts: list[tuple[str, ...]] = []
        self._row_of_source: dict[str, int] = {}
        self._rows_of_feature: dict[int, array[int]] = {}

    def __len__(self) -> int:
        return len(self._row_of_source)

    def add(self, source: str, target: str) -> None:
        """Adds a pair, in the place of any that has the same clean source."""
        row, texts = len(self._texts), stored_texts(source, target)
        if row == len(self.sizes):
            self.sizes = np.concatenate([self.sizes, self.sizes])
        features = stored_features(texts)
        self.sizes[row] = len(features)
        self._texts.append(texts)
        for feature in features:
            self._rows_of_feature.setdefault(feature, array("I")).append(row)
        earlier, self._row_of_source[tidy(source)] = self._row_of_source.get(tidy(source)), row
        if earlier is not None:
            self._unlist(earlier)
        self.changes += 1

    def remove(self, source: str) -> None:
        """Removes the pair that has this source."""
        self._unlist(self._row_of_source.pop(tidy(source)))
        self.changes += 1

    def attach(self, segment: Segment) -> Passage | None:
        """Is the stage that attaches to a segment the corrections from which the search may learn."""
        pairs = tuple((match.source, match.target) for match in self.examples(tidy(str(segment)))) if self else ()
        return changed(replace(segment, corrections=pairs)) if pairs else None

    def _unlist(self, row: int) -> None:
        for feature in stored_features(self._texts[row]):
            self._rows_of_feature[feature].remove(row)

    def _text(self, row: int, part: int) -> str:
        return self._texts[row][part]

    def _rows_of(self, source: str) -> list[int]:
        return [] if (row := self._row_of_source.get(source)) is None else [row]

    def _postings(self, features: np.ndarray) -> list[np.ndarray]:
        copies = [rows[-MAX_POSTINGS:] for each in features.tolist() if (rows := self._rows_of_feature.get(each))]
        return [np.frombuffer(rows, np.uint32) for rows in copies if rows]
