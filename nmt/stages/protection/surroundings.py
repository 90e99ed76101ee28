"""Keeps what stands beside a span: the words between two numbers, quotation marks, and a sign before the full stop."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import regex

from nmt.stages.protection.marking import SpanFinder
from nmt.stages.stage import Draft, Passage, Segment, changed
from nmt.symbols import SLOTS

_QUOTE = "[\"'«»‘-‟‹›「」『』]"
_QUOTED_SLOT = regex.compile(rf"(?<!\w){_QUOTE}([{SLOTS}]){_QUOTE}(?!\w)")
_LINKED_SLOTS = regex.compile(rf"([{SLOTS}])( (?:\p{{L}}+ ){{1,2}})(?=([{SLOTS}]))")
_SIGNS = r"(?: [^\s!-~\ufffc]{1,40}){1,4}?|\p{Emoji_Presentation}[^\s!-~\p{L}]{0,40}"
_LAST_SIGN = regex.compile(rf"(\p{{L}}+)({_SIGNS})\p{{Sentence_Terminal}}+", regex.REVERSE)
_STOP = regex.compile(r"\s?\p{Sentence_Terminal}*", regex.REVERSE)


@dataclass(frozen=True)
class LastSign:
    """This stage hides a sign or a foreign word before the full stop, which the network would take for a noun."""

    span_finder: SpanFinder

    def __call__(self, segment: Segment) -> Passage | None:
        """Hands on the sentence without the sign, unless a word such as `in` or `the` leads up to it."""
        found = None if segment.text.isascii() else _LAST_SIGN.match(segment.text)
        if not found or not self.span_finder.is_foreign(found[2]) or self.span_finder.is_function_word(found[1]):
            return None
        if any(found.start(2) < mark.offset <= found.end(2) for mark in segment.marks) or self.span_finder.is_foreign(
            found[1]
        ):
            return None

        def finish(draft: Draft) -> Draft:
            stop = _STOP.match(draft.text)
            end = stop.start() if stop else len(draft.text)
            return draft.edited([(end, end, found[2])])

        # A match could bring the sign a second time.
        matches = tuple(match for match in segment.matches if found[2].strip() not in match.target)
        return changed(replace(segment.edited([(*found.span(2), "")]), matches=matches), finish)


def lost_links(source: str, target: str, labels: Sequence[str]) -> Iterator[tuple[regex.Match[str], regex.Match[str]]]:
    """Finds two numbers that words link in the source, as in `2 of 300`, and that run together in the target.

    Both texts have slots, for which `labels` are the texts. Each result matches the two slots on either side.
    """
    if len(labels) < 2:
        return
    numbers = [
        slot for slot, label in zip(SLOTS, labels, strict=False) if label[:1].isdecimal() and label[-1].isdecimal()
    ]
    for link in _LINKED_SLOTS.finditer(source) if len(numbers) > 1 else ():
        if link[1] in numbers and link[3] in numbers and (run := regex.search(f"{link[1]}[ .,]?(?={link[3]})", target)):
            yield link, run


def with_links(target: str, source: str, labels: Sequence[str]) -> str:
    """Puts the source's own words between two numbers that would else be read as one."""
    for link, run in list(lost_links(source, target, labels)):
        target = target.replace(run[0] + link[3], link[0] + link[3], 1)
    return target


def with_marks(target: str, source: str, labels: Sequence[str]) -> str:
    """Gives a quoted slot the source's quotation marks if it lacks one, and lets `a.m.` do without a second stop."""
    for quoted in _QUOTED_SLOT.finditer(source) if len(labels) <= len(SLOTS) else ():
        slot = quoted[1]
        if not regex.search(rf"{_QUOTE}\s?{slot}\s?{_QUOTE}(?!s\b)", target):
            target = regex.sub(rf"(?:(?<!\w){_QUOTE})*{slot}(?:'s\b|{_QUOTE})*", quoted[0], target, count=1)
    for slot, label in zip(SLOTS, labels, strict=False):
        if label.endswith(".") and f"{slot}." not in source:
            target = target.replace(f"{slot}.", slot)
    return target
