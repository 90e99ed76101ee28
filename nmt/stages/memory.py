"""Looks segments up in a translation memory.

An exact match is the translation. A fuzzy match goes along with the segment, for the network to adapt.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nmt.stages.glossary import Glossary
from nmt.stages.memory_index import MemoryIndex
from nmt.stages.quality import WARNING_DISCOUNT
from nmt.stages.segmentation import outer_space
from nmt.stages.stage import Draft, Match, Passage, Segment, answered, changed
from nmt.text.lines import tidy


class StoredMemory(NamedTuple):
    """Holds a model's own memory in two parts, so that scoring can leave out the pairs that it is scored on."""

    held_out: MemoryIndex
    """These pairs were split off for validation or test."""
    trained: MemoryIndex

    @classmethod
    def from_stored(cls, arrays: dict[str, np.ndarray], note: object) -> "StoredMemory":
        """Builds the memory from the arrays of its file."""
        held_out = MemoryIndex(*(arrays[f"held_out.{name}"] for name in MemoryIndex._fields))
        return cls(held_out, MemoryIndex(*(arrays[name] for name in MemoryIndex._fields)))

    def arrays(self) -> dict[str, np.ndarray]:
        """Returns the arrays to store, by name."""
        return self.trained._asdict() | {f"held_out.{name}": array for name, array in self.held_out._asdict().items()}


@dataclass(frozen=True)
class TranslationMemory:
    """Searches several memories as one, and offers the two stages that do so."""

    layers: Sequence[MemoryIndex]
    """Of equally good matches, the one in the later layer wins."""
    glossary: Glossary | None = None

    def approved(self, segment: Segment) -> Passage | None:
        """Answers a segment that has an exact match with the approved translation."""
        source = tidy(segment.text)
        pairs = next(filter(None, (layer.written_as(source) for layer in reversed(self.layers))), None)
        if not pairs:
            return None
        target = _as_approved(segment.text, pairs)
        if self.glossary and not self.glossary.is_followed(source, tidy(target)):
            return answered(Draft(target, warnings=("glossary",), match=1.0, confidence=WARNING_DISCOUNT))
        return answered(Draft(target, match=1.0))

    def attach_match(self, segment: Segment) -> Passage | None:
        """Attaches its fuzzy matches to a segment that has none yet."""
        if segment.matches:
            return None
        matches = [match for layer in reversed(self.layers) for match in layer.examples(tidy(segment.text))]
        matches.sort(key=lambda match: -match.similarity)
        return changed(replace(segment, matches=tuple(matches)))

    def nearest(self, source: str, other_than_itself: bool = False) -> Match | None:
        """Returns the most similar pair of any layer."""
        matches = filter(None, (layer.nearest(source, other_than_itself) for layer in reversed(self.layers)))
        return max(matches, key=lambda match: match.similarity, default=None)


def _as_approved(text: str, pairs: list[tuple[str, str]]) -> str:
    """Returns the approved target. It keeps its spacing as far as the text is spaced like the approved source."""
    for source, target in pairs:
        if source == text:
            return target
    (source, target), (leading, trailing) = pairs[0], outer_space(text)
    return leading + (target.strip() if source.strip() == text.strip() else tidy(target)) + trailing
