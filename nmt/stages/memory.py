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

_BACKGROUND_PENALTY = 0.9  # as in a translation tool, a match from someone else's memory counts as less similar


class StoredMemory(NamedTuple):
    """Holds a model's own memory in parts, so that scoring can leave out the pairs that it is scored on."""

    held_out: MemoryIndex
    """These pairs were split off for validation or test."""
    trained: MemoryIndex
    background: MemoryIndex | None = None
    """These are other people's pairs, none of which is approved."""

    @property
    def approved(self) -> list[MemoryIndex]:
        """Returns the parts that hold the user's pairs."""
        return [self.held_out, self.trained]

    @classmethod
    def from_stored(cls, arrays: dict[str, np.ndarray], note: object) -> "StoredMemory":
        """Builds the memory from the arrays of its file."""

        def part(prefix: str) -> MemoryIndex:
            return MemoryIndex(*(arrays[prefix + name] for name in MemoryIndex._fields))

        return cls(part("held_out."), part(""), part("background.") if "background.texts" in arrays else None)

    def arrays(self) -> dict[str, np.ndarray]:
        """Returns the arrays to store, by name."""
        parts = zip(("held_out.", "", "background."), self, strict=True)
        return {prefix + name: array for prefix, part in parts if part for name, array in part._asdict().items()}


@dataclass(frozen=True)
class TranslationMemory:
    """Searches several memories as one, and offers the two stages that do so."""

    layers: Sequence[MemoryIndex]
    """Of equally good matches, the one in the later layer wins."""
    glossary: Glossary | None = None
    background: MemoryIndex | None = None
    """This gives fuzzy matches only, even for a source that it has."""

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
        if self.background:
            matches += map(_unapproved, self.background.examples(tidy(segment.text)))
        matches.sort(key=lambda match: -match.similarity)
        return changed(replace(segment, matches=tuple(matches)))

    def nearest(self, source: str, other_than_itself: bool = False) -> Match | None:
        """Returns the most similar pair of any layer."""
        matches = [layer.nearest(source, other_than_itself) for layer in reversed(self.layers)]
        if self.background and (match := self.background.nearest(source, other_than_itself)):
            matches.append(_unapproved(match))
        return max(filter(None, matches), key=lambda match: match.similarity, default=None)


def _unapproved(match: Match) -> Match:
    return match._replace(similarity=_BACKGROUND_PENALTY * match.similarity, is_approved=False)


def _as_approved(text: str, pairs: list[tuple[str, str]]) -> str:
    """Returns the approved target. It keeps its spacing as far as the text is spaced like the approved source."""
    for source, target in pairs:
        if source == text:
            return target
    (source, target), (leading, trailing) = pairs[0], outer_space(text)
    return leading + (target.strip() if source.strip() == text.strip() else tidy(target)) + trailing
