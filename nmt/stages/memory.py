"""Looks segments up in a translation memory.

An exact match is the translation. A fuzzy match goes along with the segment, for the network to adapt.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from nmt.corpus.plurals import category_of
from nmt.stages.glossary import Glossary
from nmt.stages.memory_index import MemoryIndex, PairIndex, query_features
from nmt.stages.prefix import RECENT_SEGMENTS
from nmt.stages.quality import WARNING_DISCOUNT
from nmt.stages.segmentation import outer_space
from nmt.stages.stage import Draft, Match, Passage, Segment, answered, changed
from nmt.text.agreement import Agreement
from nmt.text.lines import tidy
from nmt.text.messages import MessageUsage, usage_of, with_usage
from nmt.text.spans import find_spans

OUT_OF_CONTEXT = 0.99
"""This is the similarity of an equal source that was approved for another context or plural form."""
_BACKGROUND_PENALTY = 0.9  # as in a translation tool, a match from someone else's memory counts as less similar
_ARRAYS = [field.name for field in fields(MemoryIndex)]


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
            return MemoryIndex(**{name: arrays[prefix + name] for name in _ARRAYS if prefix + name in arrays})

        return cls(part("held_out."), part(""), part("background.") if "background.texts" in arrays else None)

    def arrays(self) -> dict[str, np.ndarray]:
        """Returns the arrays to store, by name."""
        parts = zip(("held_out.", "", "background."), self, strict=True)
        return {prefix + name: getattr(part, name) for prefix, part in parts if part for name in _ARRAYS}

    def with_examples(self, encode: Callable[[str, str], bytes]) -> "StoredMemory":
        """Returns a memory that also stores each pair's example for the memory bias."""
        background = self.background and self.background.with_examples(encode)
        return StoredMemory(self.held_out.with_examples(encode), self.trained.with_examples(encode), background)


@dataclass(frozen=True)
class TranslationMemory:
    """Searches several memories as one, and offers the stages that do so."""

    layers: Sequence[PairIndex]
    """Of equally good matches, the one in the later layer wins."""
    glossary: Glossary | None = None
    background: MemoryIndex | None = None
    """This gives fuzzy matches only, even for a source that it has."""
    target_lang: str = ""
    known_categories: frozenset[str] = frozenset()
    """The network has learnt to write the plural forms of these categories."""
    encode: Callable[[str, str], bytes] = lambda source, target: b""
    """This makes the example of a pair that is stored without one."""

    def approved(self, segment: Segment) -> Passage | None:
        """Answers a segment that has an exact match with the approved translation, the one for its usage if it can."""
        source, wanted = tidy(str(segment)), segment.usage
        layers = [pairs for layer in reversed(self.layers) if (pairs := layer.written_as(source))]
        if not layers:
            return None
        usage = max((usage_of(text) for pairs in layers for text, _ in pairs), key=lambda each: _fit(each, wanted))
        if self._is_other_form(usage, wanted):
            return None
        in_usage = ([pair for pair in pairs if usage_of(pair[0]) == usage] for pairs in layers)
        target = _as_approved(str(segment), next(filter(None, in_usage)))
        if not segment.prefix.admits(target):  # the pair then guides the search, as the nearest match
            return None
        is_in_place = all(asked in ("", stored) for asked, stored in zip(wanted, usage, strict=True))
        similarity = 1.0 if is_in_place else OUT_OF_CONTEXT
        if self.glossary and not self.glossary.is_followed(source, tidy(target)):
            return answered(Draft(target, warnings=("glossary",), match=similarity, confidence=WARNING_DISCOUNT))
        return answered(Draft(target, match=similarity))

    def attach_match(self, segment: Segment) -> Passage | None:
        """Attaches its fuzzy matches to a segment that has none yet.

        If the best one is a plural message and the segment has one number, the segment gets that number's category.
        """
        if segment.matches:
            return None
        segment = replace(segment, matches=self._matches_of(segment, segment.usage))
        if segment.match and segment.match.usage.category and not segment.usage.category:
            numbers = [span.text for span in find_spans(segment.text) if span.kind == "number"]
            if len(numbers) == 1 and (category := category_of(numbers[0], self.target_lang)):
                usage = segment.usage._replace(category=category)
                segment = replace(segment, usage=usage, matches=self._matches_of(segment, usage))
        return changed(segment)

    def agree(self, segment: Segment) -> Passage | None:
        """Gives the words after a count the forms that approved messages have in the segment's category."""
        if not (category := segment.usage.category):
            return None
        return changed(
            segment, lambda draft: draft.edited(self._agreement.edits(draft.text, category)) if draft.pieces else draft
        )

    @cached_property
    def _agreement(self) -> Agreement:
        layers = [*self.layers, *([self.background] if self.background else [])]
        return Agreement(forms for layer in layers for forms in layer.plural_messages())

    def _matches_of(self, segment: Segment, usage: MessageUsage) -> tuple[Match, ...]:
        """Returns a segment's matches. Those of one that is being typed are kept until a correction comes or goes."""
        if not segment.prefix.is_typing:
            return self._matches(str(segment), usage)
        return self._recent_matches(str(segment), usage, sum(layer.changes for layer in self.layers))

    @cached_property
    def _recent_matches(self) -> Callable[[str, MessageUsage, int], tuple[Match, ...]]:
        return lru_cache(RECENT_SEGMENTS)(lambda text, usage, _: self._matches(text, usage))

    def _matches(self, text: str, usage: MessageUsage) -> tuple[Match, ...]:
        source = with_usage(tidy(text), usage)
        features = query_features(source)
        matches = [layer.match(*each) for layer in reversed(self.layers) for each in layer.similar(source, features)]
        if self.background:
            matches += (_unapproved(self.background.match(*each)) for each in self.background.similar(source, features))
        matches.sort(key=lambda match: (match.similarity, _fit(match.usage, usage)), reverse=True)
        if usage.category:
            matches = [match._replace(is_other_form=self._is_other_form(match.usage, usage)) for match in matches]
        return tuple(match if match.example else match._replace(example=self.encode(*match[:2])) for match in matches)

    def _is_other_form(self, stored: MessageUsage, wanted: MessageUsage) -> bool:
        """Tells whether a pair is not known to be in the wanted plural form, while the network can write that."""
        return wanted.category in self.known_categories and stored.category != wanted.category

    def nearest(self, source: str, other_than_itself: bool = False) -> Match | None:
        """Returns the most similar pair of any layer."""
        matches = [layer.nearest(source, other_than_itself) for layer in reversed(self.layers)]
        if self.background and (match := self.background.nearest(source, other_than_itself)):
            matches.append(_unapproved(match))
        return max(filter(None, matches), key=lambda match: match.similarity, default=None)


def _fit(stored: MessageUsage, wanted: MessageUsage) -> tuple[bool, ...]:
    """Ranks a pair's usage. The plural form counts most, and no context is better than another one."""
    is_same_form = stored.category == wanted.category
    return is_same_form or not wanted.category, stored.context == wanted.context, not stored.context, is_same_form


def _unapproved(match: Match) -> Match:
    return match._replace(similarity=_BACKGROUND_PENALTY * match.similarity, is_approved=False)


def _as_approved(text: str, pairs: list[tuple[str, str]]) -> str:
    """Returns the approved target. It keeps its spacing as far as the text is spaced like the approved source."""
    for source, target in pairs:
        if source == text:
            return target
    (source, target), (leading, trailing) = pairs[0], outer_space(text)
    return leading + (target.strip() if source.strip() == text.strip() else tidy(target)) + trailing
