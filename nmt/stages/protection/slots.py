"""Replaces spans by slots, in a source alone, in a pair or in a match, and fills the slots again."""

from collections.abc import Collection, Sequence
from itertools import cycle
from operator import attrgetter

import regex

from nmt.stages.protection.marking import SpanFinder
from nmt.stages.stage import Match
from nmt.symbols import MATCH, SLOTS
from nmt.text.inline import untagged
from nmt.text.spans import Span, must_keep_order, replace_spans
from nmt.text.words import would_join

SLOT = regex.compile(f"[{SLOTS}]")
_RESERVED = regex.compile(f"[{SLOTS}{MATCH}]")
Slots = dict[Span, str]
"""This maps each protected span to its slot, in source order."""


def slots_for(spans: Sequence[Span]) -> Slots:
    """Gives each span a slot, in order. After the last slot they start again from the first."""
    return dict(zip(spans, cycle(SLOTS), strict=False))


def with_slots(text: str, spans: Sequence[Span], slots: Slots) -> str:
    """Returns the text with slots. Other spans stay as text."""
    slotted = replace_spans(text, spans, lambda span: slots.get(span) or _RESERVED.sub("", text[span.start : span.end]))
    return regex.sub("  +", " ", slotted).strip() if "  " in slotted else slotted.strip()


def slot_pair(span_finder: SpanFinder, source: str, target: str) -> tuple[str, str, Slots]:
    """Returns a pair with slots on both sides, and the slots. A span that the target does not copy stays text."""
    source, target = untagged(source), untagged(target)
    spans = span_finder.spans(source)
    target_spans, copies = _located(spans, target)
    slots = slots_for([span for span in spans if span in copies])
    in_target = {copies[span]: slot for span, slot in slots.items()}
    return with_slots(source, spans, slots), with_slots(target, target_spans, in_target), slots


def slot_matches(
    span_finder: SpanFinder, matches: Sequence[Match], text: str, slots: Slots
) -> tuple[tuple[Match, ...], Match | None]:
    """Returns a text's matches, and the best approved one that is in the wanted plural form.

    Only those get the text's slots that the network will read, or that may differ from the text in their spans alone.
    Such a one is dropped if its translation might be filled wrongly.
    """
    kept, approved = list[Match](), None
    for index, match in enumerate(matches):
        if approved:
            return (*kept, *matches[index:]), approved
        may_answer = match.is_approved and not match.is_other_form
        if (not kept and match.is_readable) or (may_answer and _has_words_of(text, untagged(match.source))):
            if not (slotted := slot_match(span_finder, match, text, slots)):
                continue
            match = slotted
        kept.append(match)
        approved = match if may_answer else None
    return tuple(kept), approved


def _has_words_of(slotted: str, source: str) -> bool:
    return all(word in source for word in SLOT.sub(" ", slotted).split())


def slot_match(span_finder: SpanFinder, match: Match, text: str, slots: Slots) -> Match | None:
    """Gives a match the slots of the text that it serves. Returns None if its translation might be filled wrongly."""
    match = match._replace(source=untagged(match.source), target=untagged(match.target))
    spans = span_finder.spans(match.source)
    target_spans, copies = _located(spans, match.target)
    match_slots = dict(zip(copies, slots.values(), strict=False))  # by position, which is right if the words agree
    has_same_words = with_slots(match.source, spans, match_slots) == text
    if not has_same_words:
        match_slots = _slots_of_similar_spans(copies, slots)
    spare = cycle([slot for slot in SLOTS if slot not in slots.values()] or SLOTS)
    match_slots |= {span: next(spare) for span in copies if span not in match_slots and span.kind != "name"}
    target = with_slots(match.target, target_spans, {copies[span]: slot for span, slot in match_slots.items()})
    text_of = {slot: span.text for span, slot in slots.items()}
    if has_same_words and not _can_refill(target, {span: text_of.get(slot, "") for span, slot in match_slots.items()}):
        return None
    return match._replace(source=with_slots(match.source, spans, match_slots), target=target)


def _slots_of_similar_spans(spans: Collection[Span], slots: Slots) -> Slots:
    """Gives each span the slot of an equal one, or else that of the next one of its kind."""
    free, taken = dict(slots), {}
    for key in (attrgetter("text"), attrgetter("kind")):
        for span in spans:
            if span not in taken and (similar := next((other for other in free if key(other) == key(span)), None)):
                taken[span] = free.pop(similar)
    return taken


def _can_refill(slotted_target: str, new_texts: dict[Span, str]) -> bool:
    """Tells whether each of a match's spans can take its new text.

    It cannot if two equal spans get different texts, since nothing shows which is which in the translation. Nor can
    it if the translation has a further copy of the span, which would keep the old text.
    """
    by_old_text: dict[str, str] = {}
    for span, new in new_texts.items():
        if not must_keep_order(span) and by_old_text.setdefault(span.text, new) != new:
            return False
        if new != span.text and span.text in slotted_target and _located([span], slotted_target)[1]:
            return False
    return True


def _located(spans: Sequence[Span], target: str) -> tuple[list[Span], dict[Span, Span]]:
    """Returns the target's copied spans and reserved symbols, and the copy of each source span that has one."""
    rest, copies = target, {}
    # The longest spans are looked for first, since a short one may be part of them.
    for span in sorted(spans, key=lambda span: -len(span.text)):
        start, size = rest.find(span.text), len(span.text)
        while start >= 0 and span.kind != "placeholder" and _is_part_of_more(rest, start, start + size):
            start = rest.find(span.text, start + 1)
        if start >= 0:
            copies[span] = Span(start, start + size, span.kind, span.text)
            rest = rest[:start] + "\x00" * size + rest[start + size :]
    strays = [Span(*match.span(), "sign", match[0]) for match in _RESERVED.finditer(rest)]
    return sorted([*copies.values(), *strays]), dict(sorted(copies.items()))


def _is_part_of_more(text: str, start: int, end: int) -> bool:
    return would_join(text[start - 1 : start], text[start]) or would_join(text[end - 1], text[end : end + 1])


def spans_in_order(text: str, slots: Slots, typed: int = 0) -> list[Span]:
    """Returns the span for each slot in a text, which must have each slot as often as the source had.

    Spans that may not change places come in the source's order, except in the first `typed` characters.
    """
    waiting: dict[str, list[Span]] = {}
    for span, slot in reversed(slots.items()):
        waiting.setdefault(slot, []).append(span)
    spans = [waiting[slot].pop() for slot in SLOT.findall(text)]
    given = spans[: len(SLOT.findall(text, 0, typed))]
    positional = (span for span in slots if must_keep_order(span) and span not in given)
    return [*given, *(next(positional) if must_keep_order(span) else span for span in spans[len(given) :])]
