"""Puts slots in the place of spans, in a source alone or in a pair, and fills them again."""

from collections.abc import Sequence
from itertools import cycle

import regex

from nmt.stages.protection.marking import SpanFinder
from nmt.stages.stage import Match
from nmt.symbols import MATCH, SLOTS
from nmt.text.spans import Span, find_spans, is_bare_opening, is_break, replace_spans, tag_mates
from nmt.text.words import would_join

SLOT = regex.compile(f"[{SLOTS}]")
_OWN_SYMBOLS = regex.compile(f"[{SLOTS}{MATCH}]")
_UNNUMBERED = regex.compile(r"%(?!%|\d+(?:\$|$)|[({]|[A-Z_]+%)|\{(?:[:!][^}]*)?\}")


def symbols_for(spans: Sequence[Span]) -> dict[Span, str]:
    """In order. When the symbols run out they start again, and equal ones are told apart by their order."""
    return dict(zip((span for span in spans if span.kind != "tag"), cycle(SLOTS), strict=False))


def must_keep_order(span: Span) -> bool:
    """A program fills `%s` and `{}` in turn, so two of them may not change places."""
    return span.kind == "placeholder" and bool(_UNNUMBERED.search(span.text))


def with_slots(text: str, spans: Sequence[Span], symbols: dict[Span, str]) -> tuple[str, list[tuple[int, str]]]:
    """The text without its tags, and each tag with its place there. A span with no symbol stays as it is."""
    plain, tags, end = "", [], 0
    for span in [*spans, Span(len(text), len(text), "end", "")]:
        between = text[end : span.start]
        plain += between.lstrip(" ") if plain[-1:] in ("", " ") else between
        if span.kind == "tag":
            tags.append((len(plain), span.text))
            plain += " " * (is_break(span.text) and plain[-1:] not in ("", " "))
        else:
            plain += symbols.get(span) or _OWN_SYMBOLS.sub("", text[span.start : span.end])
        end = span.end
    return plain.rstrip(), tags


def slot_pair(span_finder: SpanFinder, source: str, target: str) -> tuple[str, str, dict[Span, str]]:
    """A pair as the network learns it. A span that the translation does not copy stays text."""
    spans = span_finder.spans(source)
    target_spans, places = _located(spans, target)
    symbols = symbols_for([span for span in spans if span in places])
    in_target = {places[span]: symbol for span, symbol in symbols.items()}
    return with_slots(source, spans, symbols)[0], with_slots(target, target_spans, in_target)[0], symbols


def slot_match(span_finder: SpanFinder, match: Match, text: str, symbols: dict[Span, str]) -> Match | None:
    """Gives a match the slots of the text that it serves, or None if its translation might be filled wrongly.

    If the words are the same, each span takes the slot in its place. Else an equal span's, or the next of its kind.
    """
    spans = span_finder.spans(match.source)
    target_spans, places = _located(spans, match.target)
    free, own = dict(symbols), dict(zip(places, symbols.values(), strict=False))
    has_same_words = with_slots(match.source, spans, own)[0] == text
    if not has_same_words:
        own = {}
    for field in () if own else ("text", "kind"):
        for span in places:
            alike = (other for other in free if getattr(other, field) == getattr(span, field))
            if span not in own and (other := next(alike, None)):
                own[span] = free.pop(other)
    spare = cycle([symbol for symbol in SLOTS if symbol not in symbols.values()] or SLOTS)
    own |= {span: next(spare) for span in places if span not in own and span.kind != "name"}
    in_target = {places[span]: symbol for span, symbol in own.items()}
    target = with_slots(match.target, target_spans, in_target)[0]
    new_texts = {symbol: span.text for span, symbol in symbols.items()}
    if has_same_words and not _can_refill(target, {span: new_texts.get(each, "") for span, each in own.items()}):
        return None
    return Match(with_slots(match.source, spans, own)[0], target, match.similarity)


def _can_refill(slotted_target: str, new_texts: dict[Span, str]) -> bool:
    """Tells whether each of a match's spans can take its new text.

    Of two equal spans, nothing shows which is which in the translation. And a further copy there would stay as it was.
    """
    by_old_text: dict[str, str] = {}
    for span, new in new_texts.items():
        if not must_keep_order(span) and by_old_text.setdefault(span.text, new) != new:
            return False
        if new != span.text and span.text in slotted_target and _located([span], slotted_target)[1]:
            return False
    return True


def _located(spans: Sequence[Span], target: str) -> tuple[list[Span], dict[Span, Span]]:
    """All of the target's spans, and the one that copies each source span. The longest are looked for first."""
    if not spans and "<" not in target and not _OWN_SYMBOLS.search(target):
        return [], {}
    own = find_spans(target)
    mates = tag_mates(own)
    tags = [each for each in own if each.kind == "tag" and (each in mates or not is_bare_opening(each.text))]
    rest, places = replace_spans(target, tags, lambda tag: "\x00" * len(tag.text)), {}
    for span in sorted((span for span in spans if span.kind != "tag"), key=lambda span: -len(span.text)):
        start, size = rest.find(span.text), len(span.text)
        while start >= 0 and span.kind != "placeholder" and _is_part_of_more(rest, start, start + size):
            start = rest.find(span.text, start + 1)
        if start >= 0:
            places[span] = Span(start, start + size, span.kind, span.text)
            rest = rest[:start] + "\x00" * size + rest[start + size :]
    strays = [Span(*found.span(), "sign", found[0]) for found in _OWN_SYMBOLS.finditer(rest)]
    return sorted([*tags, *places.values(), *strays]), dict(sorted(places.items()))


def _is_part_of_more(text: str, start: int, end: int) -> bool:
    return would_join(text[start - 1 : start], text[start]) or would_join(text[end - 1], text[end : end + 1])


def filled(text: str, symbols: dict[Span, str]) -> str:
    """The text has each symbol as often as the source had."""
    waiting: dict[str, list[Span]] = {}
    for span, symbol in reversed(symbols.items()):
        waiting.setdefault(symbol, []).append(span)
    spans = [waiting[symbol].pop() for symbol in SLOT.findall(text)]
    in_turn = filter(must_keep_order, symbols)
    ordered = iter([next(in_turn) if must_keep_order(span) else span for span in spans])
    return SLOT.sub(lambda _: next(ordered).text, text)
