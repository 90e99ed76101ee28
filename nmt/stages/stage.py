"""Defines a stage: a step that prepares text for the network, and later finishes the network's translation of it.

A stage is a function that takes a `Segment`, a text to translate. It returns a `Passage`, which holds the segments to
translate in its place (`parts`), and a function (`finish`) that makes one `Draft`, or translation, out of theirs.
This stage hides an exclamation mark from the network, and puts it back:

    def keep_exclamation(segment):
        if not segment.text.endswith("!"):
            return None  # the segment passes unchanged
        return changed(segment.with_text(segment.text[:-1]), lambda draft: draft.with_text(draft.text + "!"))

`changed` makes a passage of one part, and `answered` one of none, for a text that needs no network. A stage that splits
a line into sentences makes one of several parts. `through` chains stages, so that a translation takes three steps:

    passage = through([keep_exclamation], Segment("Run!"))  # passage.parts == [Segment("Run")]
    drafts = [Draft("Lauf")]                                # the network translates each part
    passage.finish(drafts)                                  # Draft("Lauf!")

Both `Segment` and `Draft` are a `CodedText`, whose `text` is prose without tags. `with_text` moves the codes along, so
a stage that changes only prose need not know of them. If a stage answers with a plain string, as the memory does,
`through` finds the segment's codes in it.

No stage calls the network, so the translator can put the parts of many lines into one batch. A stage that may need a
second try gives its passage a function `revise`, which looks at the drafts and can return another passage.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from operator import itemgetter
from typing import NamedTuple

from nmt.stages.prefix import NO_PREFIX, Prefix, handed_on
from nmt.symbols import MATCH
from nmt.text.codes import CodedText, concatenated
from nmt.text.messages import NO_USAGE, MessageUsage, with_usage

_MIN_SIMILARITY = 0.6  # a poorer match would mislead the network more than it helps
_CLOSE_MATCH = 0.7


class Match(NamedTuple):
    """Holds a pair from the translation memory, and how similar its source is to the text, from 0 to 1."""

    source: str
    target: str
    similarity: float
    example: bytes = b""
    """This is the pair as the search's memory bias reads it (see `examples.py`)."""
    is_approved: bool = True
    """This is false for a pair of the background, which may guide the network but never stand in for it."""
    usage: MessageUsage = NO_USAGE
    is_other_form: bool = False
    """This is true if the network must put the target into the plural form that is wanted."""

    @property
    def is_readable(self) -> bool:
        """Tells whether the pair is similar enough for the network to read it."""
        return self.similarity >= _MIN_SIMILARITY


@dataclass(frozen=True)
class Segment(CodedText):
    """Holds a text on its way to the network, with what earlier stages have found out about it."""

    matches: tuple[Match, ...] = ()
    """These are the nearest pairs in the memory, best first."""
    corrections: tuple[tuple[str, str], ...] = ()
    """These are the user's corrections that share words with the text, the nearest first."""
    in_order: str = ""
    """These slots may not change places."""
    labels: tuple[str, ...] = ()
    """These are the source texts that the slots stand for, in order."""
    target_labels: tuple[str, ...] = ()
    """These are the same texts as the translation spells them, such as `2,5` for `2.5`."""
    usage: MessageUsage = NO_USAGE
    """This is the context and the plural category of the message that the text comes from."""
    prefix: Prefix = NO_PREFIX
    """The translation is to start with this (see `prefix.py`)."""

    @property
    def match(self) -> Match | None:
        """Returns the match that the network reads: the best one, if it is similar enough."""
        return self.matches[0] if self.matches and self.matches[0].is_readable else None

    @property
    def has_close_match(self) -> bool:
        """Tells whether the text is translated better whole with its match, than in sentences without it."""
        return bool(self.match and self.match.similarity >= _CLOSE_MATCH)

    @property
    def network_text(self) -> str:
        """Returns the network's input: the text, followed by its match's translation (Bulté and Tezcan 2019).

        A second separator tells the network that the match is not the user's.
        """
        if not self.match:
            return with_usage(self.text, self.usage)
        separator = MATCH if self.match.is_approved else MATCH + MATCH
        return with_usage(f"{self.text}{separator} {self.match.target}", self.usage)


@dataclass(frozen=True)
class Draft(CodedText):
    """Holds a segment's translation on its way back through the stages."""

    log_prob: float = 0.0
    pieces: tuple[str, ...] = ()
    """These are the subwords that the network wrote, with an end symbol after each sentence."""
    warnings: tuple[str, ...] = ()
    match: float | None = None
    """This is the similarity of the memory's match, if one was used."""
    confidence: float = 1.0
    omitted_words: tuple[str, ...] = ()
    """These words of the source matter, and have left no trace in the translation."""
    added_words: tuple[str, ...] = ()
    """These words of the translation matter, and nothing in the source accounts for them."""
    typed: int = 0
    """The user typed this many characters at the start of the network's own text, which no repair may change."""
    support: float = 0.0
    """The user's corrections add this to the log-probability."""
    taught_words: tuple[str, ...] = ()
    """These words of the source are translated as in a correction, and not as in the corpus."""

    def with_text(self, text: str, *warnings: str) -> "Draft":
        """Returns a copy with another text, and with these warnings added."""
        draft = CodedText.with_text(self, text)
        if not warnings and len(self.warnings) < 2:
            return draft
        return draft.having(warnings=tuple(dict.fromkeys(self.warnings + warnings)))


class Passage(NamedTuple):
    """Holds what a stage makes of a segment: the parts to translate, and a function from their drafts to its draft."""

    parts: Sequence[Segment]
    finish: Callable[[Sequence[Draft]], Draft]
    revise: Callable[[Sequence[Draft]], "Passage | None"] | None = None
    """This takes the parts' best drafts, and returns a passage to translate in this one's place, or None if they do."""


Stage = Callable[[Segment], Passage | None]
"""A stage returns None for a segment that it leaves alone."""


def answered(draft: Draft) -> Passage:
    """Returns the passage of a segment whose translation is already known, so that no later stage sees it."""
    return Passage([], lambda _: draft)


def changed(segment: Segment, finish: Callable[[Draft], Draft] = lambda draft: draft) -> Passage:
    """Returns a passage that hands on one segment, and applies `finish` to its translation."""
    return Passage([segment], lambda drafts: finish(drafts[0]))


def through(stages: Sequence[Stage], segment: Segment) -> Passage:
    """Passes a segment through the stages in order. The first to see it is the last to finish its translation."""
    for index, stage in enumerate(stages):
        if outer := stage(segment):
            return _nested(segment, outer, stages[index + 1 :])
    return Passage([segment], itemgetter(0))


def _nested(segment: Segment, outer: Passage, later: Sequence[Stage], inners: Sequence[Passage] = ()) -> Passage:
    """Combines a passage with those that the later stages make of its parts, unless those are given."""
    inners = inners or [through(later, part) for part in _with_prefixes(segment, outer)]
    nest = _Nest(segment, outer, later, inners)
    parts: list[Segment] = []
    may_revise = outer.revise
    for inner in inners:
        parts += inner.parts
        may_revise = may_revise or inner.revise
    return Passage(parts, nest.finish, nest.revise if may_revise else None)


@dataclass(slots=True)
class _Nest:
    """Holds the passage that a stage made of a segment, and those that the later stages made of its parts."""

    segment: Segment
    outer: Passage
    later: Sequence[Stage]
    inners: Sequence[Passage]

    def finish(self, drafts: Sequence[Draft]) -> Draft:
        segment, draft = self.segment, self.outer.finish(self._finished_inners(drafts))
        if draft.marks or not segment.marks:
            return draft
        # The stage gave a plain string: a copy of the prose, or a translation that spells the codes out.
        return draft.holding(segment if draft.text == segment.text else segment.read(draft.text))

    def revise(self, drafts: Sequence[Draft]) -> Passage | None:
        if self.outer.revise and (again := self.outer.revise(self._finished_inners(drafts))):
            return _nested(self.segment, again, self.later)
        revised = [inner.revise and inner.revise(own) for inner, own in self._by_inner(drafts)]
        newest = [new or old for new, old in zip(revised, self.inners, strict=True)]
        return _nested(self.segment, self.outer, self.later, newest) if any(revised) else None

    def _finished_inners(self, drafts: Sequence[Draft]) -> list[Draft]:
        if len(self.inners) == 1:
            return [self.inners[0].finish(drafts)]
        return [inner.finish(own) for inner, own in self._by_inner(drafts)]

    def _by_inner(self, drafts: Sequence[Draft]) -> list[tuple[Passage, list[Draft]]]:
        remaining = iter(drafts)
        return [(inner, list(islice(remaining, len(inner.parts)))) for inner in self.inners]


def _with_prefixes(segment: Segment, passage: Passage) -> Sequence[Segment]:
    """Returns a passage's parts, each with its own share of the prefix."""
    if not passage.parts or not (prefix := passage.parts[0].prefix).text:
        return passage.parts

    def finish(texts: Sequence[CodedText]) -> Draft:
        return passage.finish([Draft("").holding(text) for text in texts])

    shares = handed_on(prefix, segment, passage.parts, finish)
    return [part.having(prefix=share) for part, share in zip(passage.parts, shares, strict=True)]


def joined(drafts: Sequence[Draft], gaps: Sequence[str | CodedText]) -> Draft:
    """Joins drafts into one, with a gap before each and after the last. It is as sure as its weakest part."""
    whole = concatenated([gaps[0], *chain.from_iterable(zip(drafts, gaps[1:], strict=True))])
    return Draft(
        text=whole.text,
        marks=whole.marks,
        log_prob=math.fsum(draft.log_prob for draft in drafts),
        pieces=tuple(subword for draft in drafts for subword in draft.pieces),
        warnings=tuple(dict.fromkeys(warning for draft in drafts for warning in draft.warnings)),
        match=min((draft.match for draft in drafts if draft.match is not None), default=None),
        confidence=min(draft.confidence for draft in drafts),
        omitted_words=tuple(word for draft in drafts for word in draft.omitted_words),
        added_words=tuple(word for draft in drafts for word in draft.added_words),
    )
