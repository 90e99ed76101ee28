"""An exact match in the memory is the translation. A near one goes with the segment, for the network to adapt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nmt.stages.glossary import Glossary
from nmt.stages.memory_index import MemoryIndex
from nmt.stages.quality import DOUBT_PER_WARNING
from nmt.stages.segmentation import outer_space
from nmt.stages.stage import Draft, Match, Passage, Segment, answered, changed
from nmt.text.lines import tidy


class StoredMemory(NamedTuple):
    """A model's own memory has two parts, so that scoring can leave out the pairs that it is scored on."""

    held_out: MemoryIndex
    """These were split off for validation or test."""
    trained: MemoryIndex

    @classmethod
    def from_stored(cls, arrays: dict[str, np.ndarray], note: object) -> "StoredMemory":
        held_out = {name: arrays.pop(key) for name in MemoryIndex._fields if (key := f"held_out.{name}") in arrays}
        return cls(MemoryIndex(**held_out) if held_out else MemoryIndex.of([]), MemoryIndex(**arrays))

    def arrays(self) -> dict[str, np.ndarray]:
        return self.trained._asdict() | {f"held_out.{name}": each for name, each in self.held_out._asdict().items()}


@dataclass(frozen=True)
class TranslationMemory:
    layers: Sequence[MemoryIndex]
    """A later one wins."""
    glossary: Glossary | None = None

    def approved(self, segment: Segment) -> Passage | None:
        """The stage for exact matches."""
        source = tidy(segment.text)
        pairs = next(filter(None, (layer.written_as(source) for layer in reversed(self.layers))), None)
        if not pairs:
            return None
        target = _as_approved(segment.text, pairs)
        is_followed = not self.glossary or self.glossary.is_followed(source, tidy(target))
        return answered(
            Draft(target, match=1.0)
            if is_followed
            else Draft(target, warnings=("glossary",), match=1.0, confidence=DOUBT_PER_WARNING)
        )

    def attach_match(self, segment: Segment) -> Passage | None:
        """The stage for near matches."""
        if segment.matches:
            return None
        found = [match for layer in reversed(self.layers) for match in layer.examples(tidy(segment.text))]
        found.sort(key=lambda match: -match.similarity)
        return changed(replace(segment, matches=tuple(found)), lambda draft: draft)

    def nearest(self, source: str, other_than_itself: bool = False) -> Match | None:
        matches = filter(None, (layer.nearest(source, other_than_itself) for layer in reversed(self.layers)))
        return max(matches, key=lambda match: match.similarity, default=None)


def _as_approved(text: str, pairs: list[tuple[str, str]]) -> str:
    """The approved spacing holds as far as the source is spaced as it was."""
    for source, target in pairs:
        if source == text:
            return target
    (source, target), (leading, trailing) = pairs[0], outer_space(text)
    return leading + (target.strip() if source.strip() == text.strip() else tidy(target)) + trailing
