"""A stage takes a segment on the way in, and finishes its translation on the way out."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from nmt.symbols import MATCH

_LEAST_SIMILARITY = 0.6


class Match(NamedTuple):
    """A pair from the memory."""

    source: str
    target: str
    similarity: float
    match_weights: tuple[float, ...] = ()
    """From 0 to 1, for each character of the target: how well its word suits the text at hand."""


@dataclass(frozen=True)
class Segment:
    text: str
    matches: tuple[Match, ...] = ()
    """The nearest pairs in the memory, best first."""
    paired_tags: frozenset[str] = frozenset()
    """The names of the tags that have a mate somewhere in the line."""
    in_order: str = ""
    """The slots that may not change places."""
    labels: tuple[str, ...] = ()
    """What each slot in the text stands for."""
    target_labels: tuple[str, ...] = ()
    """The same as the translation spells it, such as `2,5` for `2.5`."""

    @property
    def match(self) -> Match | None:
        """The one that the network reads. A poorer one would mislead it more than it helps."""
        return self.matches[0] if self.matches and self.matches[0].similarity >= _LEAST_SIMILARITY else None

    @property
    def network_text(self) -> str:
        return f"{self.text}{MATCH} {self.match.target}" if self.match else self.text


@dataclass(frozen=True)
class Draft:
    """A segment's translation, as far as it is finished."""

    text: str
    log_prob: float = 0.0
    pieces: tuple[str, ...] = ()
    """What the network wrote, with an end symbol after each sentence."""
    warnings: tuple[str, ...] = ()
    match: float | None = None
    confidence: float = 1.0

    def with_text(self, text: str, *warnings: str) -> "Draft":
        return replace(self, text=text, warnings=tuple(dict.fromkeys(self.warnings + warnings)))


def joined(drafts: Sequence[Draft], gaps: Sequence[str]) -> Draft:
    """The drafts as one, with a gap before each and after the last."""
    sizes = [len(draft.text) + 1 for draft in drafts]
    return Draft(
        gaps[0] + "".join(draft.text + gap for draft, gap in zip(drafts, gaps[1:], strict=True)),
        math.fsum(draft.log_prob for draft in drafts),
        tuple(piece for draft in drafts for piece in draft.pieces),
        tuple(dict.fromkeys(warning for draft in drafts for warning in draft.warnings)),
        min((draft.match for draft in drafts if draft.match is not None), default=None),
        math.fsum(draft.confidence * size for draft, size in zip(drafts, sizes, strict=True)) / sum(sizes),
    )


class Passage(NamedTuple):
    """What a stage makes of a segment: the parts to hand on, and how to make one draft of theirs."""

    parts: Sequence[Segment]
    finish: Callable[[Sequence[Draft]], Draft]


Stage = Callable[[Segment], Passage | None]
"""None stands for a segment that passes unchanged."""


def answered(draft: Draft) -> Passage:
    """For a segment that needs no network."""
    return Passage([], lambda _: draft)


def changed(segment: Segment, finish: Callable[[Draft], Draft]) -> Passage:
    return Passage([segment], lambda drafts: finish(drafts[0]))


def through(stages: Sequence[Stage], segment: Segment) -> Passage:
    """The stages as one. The first to see a segment is the last to finish it."""
    for index, stage in enumerate(stages):
        if outer := stage(segment):
            return _nested(outer, [through(stages[index + 1 :], part) for part in outer.parts])
    return Passage([segment], lambda drafts: drafts[0])


def _nested(outer: Passage, inner: Sequence[Passage]) -> Passage:
    def finish(drafts: Sequence[Draft]) -> Draft:
        rest = iter(drafts)
        return outer.finish([each.finish(list(islice(rest, len(each.parts)))) for each in inner])

    return Passage([part for each in inner for part in each.parts], finish)
