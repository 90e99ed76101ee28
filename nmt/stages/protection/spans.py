"""The stage that hides spans from the network behind slots, and puts them back exactly once."""

from collections import Counter
from dataclasses import dataclass, replace

import regex

from nmt.stages.protection.marking import SpanFinder
from nmt.stages.protection.match_weights import with_match_weights
from nmt.stages.protection.placing import Placer
from nmt.stages.protection.slots import SLOT, filled, must_keep_order, slot_match, symbols_for, with_slots
from nmt.stages.stage import Draft, Passage, Segment, answered, changed
from nmt.symbols import MATCH, SLOTS
from nmt.text.spans import Span, find_spans, is_bare_opening, replace_spans
from nmt.text.words import has_words, would_join


@dataclass(frozen=True)
class Spans:
    span_finder: SpanFinder

    def __call__(self, segment: Segment) -> Passage:
        whole = segment.text
        spans = self.span_finder.spans(whole, segment.paired_tags)
        if spans and not has_words(replace_spans(whole, spans, lambda _: "")):
            is_guess = any(span.kind == "name" for span in spans)  # a lone unseen word may as well be a label
            return answered(Draft(replace_spans(whole, spans, lambda span: span.text), warnings=("copied",) * is_guess))
        start, end = _without_outer_signs(whole, spans)
        spans = [
            span._replace(start=span.start - start, end=span.end - start) for span in spans if start <= span.start < end
        ]
        symbols = symbols_for(spans)
        text, tags = with_slots(whole[start:end], spans, symbols)
        lexicon = self.span_finder.statistics.lexicon
        slotted = (slot_match(self.span_finder, each, text, symbols) for each in segment.matches)
        matches = tuple(with_match_weights(match, text, lexicon) for match in slotted if match)

        def finish(draft: Draft) -> Draft:
            draft = self._restored(draft, text, symbols, tags)
            return draft.with_text(whole[:start] + draft.text + whole[end:]) if end - start < len(whole) else draft

        for match in matches[:1]:
            if match.source == text and sorted(SLOT.findall(match.target)) == sorted(symbols.values()):
                return answered(finish(Draft(match.target, match=match.similarity)))  # only the spans differ
        in_order = "".join(
            symbol for span, symbol in symbols.items() if must_keep_order(span) and len(symbols) <= len(SLOTS)
        )
        labels = tuple(whole[start + span.start : start + span.end] for span in symbols)
        marked = replace(segment, text=text, matches=matches, in_order=in_order, labels=labels)
        return changed(replace(marked, target_labels=tuple(span.text for span in symbols)), finish)

    def _restored(self, draft: Draft, source: str, symbols: dict[Span, str], tags: list[tuple[int, str]]) -> Draft:
        lexicon, warnings = self.span_finder.statistics.lexicon, []
        text = _without_inventions(draft.text, source, symbols)
        if not symbols and not tags and text == draft.text:
            return draft
        if missing := _missing(source, text):
            text = Placer(lexicon, source, text).with_words(missing)
        in_order = [symbol for span, symbol in symbols.items() if must_keep_order(span)]
        is_swapped = (
            len(symbols) <= len(SLOTS) and [each for each in SLOT.findall(text) if each in in_order] != in_order
        )
        if text != draft.text or is_swapped:
            warnings.append("repaired")
        text = _set_apart(text, source, symbols) or source
        symbols = _capitalised_at_start(text, source, symbols)
        if tags:
            placer = Placer(lexicon, source, text)
            # A tag may hold any character, so it waits behind a private one until the slots are filled.
            hidden = [
                (place, SLOT.sub(lambda found: chr(0x10FF00 + SLOTS.index(found[0])), tag)) for place, tag in tags
            ]
            text = placer.with_tags(hidden)
            warnings += [] if placer.is_sure else ["tags"]
        text = filled(text, symbols)
        return draft.with_text(text.translate(_SHOWN) if tags else text, *warnings)


_SHOWN = {0x10FF00 + index: symbol for index, symbol in enumerate(SLOTS)}


def _without_outer_signs(text: str, spans: list[Span]) -> tuple[int, int]:
    """A sign at the very end, or before a capital at the start, is no part of the sentence."""
    start, end = 0, len(text)
    if spans and spans[0].start == 0 and spans[0].kind in ("sign", "placeholder") and not _is_a_word(spans[0]):
        rest = text[spans[0].end :].lstrip()
        start = len(text) - len(rest) if rest[:1].isupper() else 0
    if spans and spans[-1].end == len(text) and spans[-1].kind == "sign" and not _is_a_word(spans[-1]):
        end = len(text[: spans[-1].start].rstrip())
    return start, end


def _is_a_word(span: Span) -> bool:
    return (has_words(span.text) and not span.text.startswith("<img")) or (
        span.kind == "placeholder" and span.text[0] != "<"
    )


def _without_inventions(text: str, source: str, symbols: dict[Span, str]) -> str:
    """Drops each placeholder or tag that the network spelt out, and each slot beyond those of the source."""
    invented = [each for each in find_spans(text) if each.kind in ("placeholder", "tag")]
    invented = [each for each in invented if not ("<" in source and is_bare_opening(each.text))]  # such as <file>
    kept, left = replace_spans(text, invented, lambda _: " ").replace(MATCH, " "), Counter(symbols.values())

    def keep(found: regex.Match[str]) -> str:
        left[found[0]] -= 1
        return found[0] if left[found[0]] >= 0 else " "

    kept = SLOT.sub(keep, kept)
    return text if kept == text else regex.sub(" +", " ", kept).strip()


def _missing(source: str, text: str) -> list[tuple[int, str]]:
    """The slots that the text lacks, with their places in the source."""
    left, missing = Counter(SLOT.findall(text)), []
    for found in SLOT.finditer(source):
        left[found[0]] -= 1
        missing += [(found.start(), found[0])] if left[found[0]] < 0 else []
    return missing


def _set_apart(text: str, source: str, symbols: dict[Span, str]) -> str:
    """Letters or digits that the network joined to a span would change it. A name or a number may take an ending."""
    spans = {symbol: span for span, symbol in symbols.items()}

    def apart(found: regex.Match[str]) -> str:
        span, before, after = (
            spans[found[0]],
            text[found.start() - 1 : found.start()],
            text[found.end() : found.end() + 1],
        )
        takes_ending = span.kind in ("name", "number") and after.islower()
        joins_left = would_join(before, span.text) and before + found[0] not in source
        joins_right = (
            (after in spans or would_join(span.text, after)) and found[0] + after not in source and not takes_ending
        )
        return " " * joins_left + found[0] + " " * joins_right

    return SLOT.sub(apart, text)


def _capitalised_at_start(text: str, source: str, symbols: dict[Span, str]) -> dict[Span, str]:
    """A term that opens the translation gets a capital, unless the source has none."""
    first = next((span for span, symbol in symbols.items() if text.startswith(symbol)), None)
    if not first or first.kind != "term" or source[0].islower() or not first.text.split()[0].islower():
        return symbols
    capital = first._replace(text=first.text[0].upper() + first.text[1:])
    return {capital if span == first else span: symbol for span, symbol in symbols.items()}
