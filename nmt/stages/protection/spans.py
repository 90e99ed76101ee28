"""Holds the stage that hides spans from the network behind slots, and puts each back exactly once."""

from collections import Counter
from dataclasses import dataclass, replace

import regex

from nmt.stages.protection.marking import SpanFinder
from nmt.stages.protection.match_weights import with_match_weights
from nmt.stages.protection.placing import Placer
from nmt.stages.protection.slots import SLOT, Slots, filled, must_keep_order, slot_match, slots_for, with_slots
from nmt.stages.stage import Draft, Match, Passage, Segment, answered, changed
from nmt.symbols import MATCH, SLOTS
from nmt.text.spans import Span, find_spans, is_bare_opening, replace_spans
from nmt.text.words import WORD, has_words, would_join

# A tag may contain a slot's character, which waits as a private-use character until the real slots are filled.
_ESCAPE = {ord(slot): 0x10FF00 + index for index, slot in enumerate(SLOTS)}
_UNESCAPE = {private: slot for slot, private in _ESCAPE.items()}


@dataclass(frozen=True)
class Spans:
    """This stage turns `Ann has <b>12</b> cats` into `⓵ has ⓶ cats`, and restores the spans in the translation."""

    span_finder: SpanFinder

    def __call__(self, segment: Segment) -> Passage:
        """Hands on the segment and its matches with slots, unless it can be translated without the network."""
        whole = segment.text
        spans = self.span_finder.spans(whole, segment.paired_tags)
        spans = [span for span in spans if not self._is_translated_by(segment.match, span)]
        if spans and not has_words(replace_spans(whole, spans, lambda _: "")):
            warnings = ("copied",) if any(map(self._may_be_label, spans)) else ()
            return answered(Draft(replace_spans(whole, spans, lambda span: span.text), warnings=warnings))
        start, end = _without_outer_signs(whole, spans)
        inner = [span for span in spans if start <= span.start < end]
        spans = [span._replace(start=span.start - start, end=span.end - start) for span in inner]
        slots = slots_for(spans)
        text, tags = with_slots(whole[start:end], spans, slots)
        slotted = filter(None, (slot_match(self.span_finder, match, text, slots) for match in segment.matches))
        matches = tuple(with_match_weights(match, text, self.span_finder.statistics.lexicon) for match in slotted)

        def finish(draft: Draft) -> Draft:
            draft = self._restored(draft, text, slots, tags)
            return draft.with_text(whole[:start] + draft.text + whole[end:]) if end - start < len(whole) else draft

        # An approved match that differs only in its spans needs no network.
        best = next((match for match in matches if match.is_approved and not match.is_other_form), None)
        if best and best.source == text and sorted(SLOT.findall(best.target)) == sorted(slots.values()):
            return answered(finish(Draft(best.target, match=best.similarity)))
        labels = tuple(whole[start + span.start : start + span.end] for span in slots)
        marked = replace(segment, text=text, matches=matches, in_order=_fixed_order(slots), labels=labels)
        return changed(replace(marked, target_labels=tuple(span.text for span in slots)), finish)

    def _may_be_label(self, span: Span) -> bool:
        """Tells whether what was taken for a name may need translating: a word is unseen, and is no acronym."""
        words = WORD.findall(span.text) if span.kind == "name" else []
        return any(not word.isupper() and not self.span_finder.statistics.knows(word) for word in words)

    def _is_translated_by(self, match: Match | None, span: Span) -> bool:
        """Tells whether an unseen word, which was taken for a name, is one that an approved pair translates."""
        if not match or span.kind != "name" or self.span_finder.statistics.knows(span.text):
            return False
        return span.text in match.source and span.text not in match.target

    def _restored(self, draft: Draft, source: str, slots: Slots, tags: list[tuple[int, str]]) -> Draft:
        """Repairs the slots that the network lost or invented, places the tags, and fills the slots."""
        lexicon, in_order = self.span_finder.statistics.lexicon, _fixed_order(slots)
        text = _without_inventions(draft.text, source, slots)
        if not slots and not tags and text == draft.text:
            return draft
        if missing := _missing(source, text):
            text = Placer(lexicon, source, text).with_words(missing)
        is_swapped = "".join(slot for slot in SLOT.findall(text) if slot in in_order) != in_order
        warnings = ["repaired"] if text != draft.text or is_swapped else []
        text = _set_apart(text, source, slots) or source
        slots = _capitalised_at_start(text, source, slots)
        if not tags:
            return draft.with_text(filled(text, slots), *warnings)
        placer = Placer(lexicon, source, text)
        text = placer.with_tags([(offset, tag.translate(_ESCAPE)) for offset, tag in tags])
        if not placer.is_sure:
            warnings.append("tags")
        return draft.with_text(filled(text, slots).translate(_UNESCAPE), *warnings)


def _fixed_order(slots: Slots) -> str:
    """Returns the slots that may not change places. There are none to name if a slot stands for several spans."""
    return "".join(slot for span, slot in slots.items() if must_keep_order(span)) if len(slots) <= len(SLOTS) else ""


def _without_outer_signs(text: str, spans: list[Span]) -> tuple[int, int]:
    """Returns the sentence's range, without a sign such as an emoji after it, or before its capital."""
    start, end = 0, len(text)
    if spans and spans[0].start == 0 and spans[0].kind in ("sign", "placeholder") and not _acts_as_word(spans[0]):
        rest = text[spans[0].end :].lstrip()
        start = len(text) - len(rest) if rest[:1].isupper() else 0
    if spans and spans[-1].end == len(text) and spans[-1].kind == "sign" and not _acts_as_word(spans[-1]):
        end = len(text[: spans[-1].start].rstrip())
    return start, end


def _acts_as_word(span: Span) -> bool:
    is_variable = span.kind == "placeholder" and span.text[0] != "<"
    return is_variable or (has_words(span.text) and not span.text.startswith("<img"))


def _without_inventions(text: str, source: str, slots: Slots) -> str:
    """Drops each placeholder or tag that the network spelt out, and each slot beyond those of the source."""
    invented = [span for span in find_spans(text) if span.kind in ("placeholder", "tag")]
    invented = [span for span in invented if not ("<" in source and is_bare_opening(span.text))]  # such as <file>
    allowed = Counter(slots.values())

    def keep(match: regex.Match[str]) -> str:
        allowed[match[0]] -= 1
        return match[0] if allowed[match[0]] >= 0 else " "

    kept = SLOT.sub(keep, replace_spans(text, invented, lambda _: " ").replace(MATCH, " "))
    return text if kept == text else regex.sub(" +", " ", kept).strip()


def _missing(source: str, text: str) -> list[tuple[int, str]]:
    """Returns the slots that the text lacks, with their offsets in the source."""
    written, missing = Counter(SLOT.findall(text)), []
    for match in SLOT.finditer(source):
        written[match[0]] -= 1
        if written[match[0]] < 0:
            missing.append((match.start(), match[0]))
    return missing


def _set_apart(text: str, source: str, slots: Slots) -> str:
    """Puts a space between a slot and letters or digits that would run into its span, unless the source has none."""
    spans = {slot: span for span, slot in slots.items()}

    def spaced(match: regex.Match[str]) -> str:
        slot, span, (start, end) = match[0], spans[match[0]], match.span()
        before, after = text[start - 1 : start], text[end : end + 1]
        takes_ending = span.kind in ("name", "number") and after.islower()  # as in "Annas" and "3te"
        joins_left = would_join(before, span.text) and before + slot not in source
        joins_right = (after in spans or would_join(span.text, after)) and slot + after not in source
        return (" " if joins_left else "") + slot + (" " if joins_right and not takes_ending else "")

    return SLOT.sub(spaced, text)


def _capitalised_at_start(text: str, source: str, slots: Slots) -> Slots:
    """Capitalises a glossary term that opens the translation, unless the source starts in lower case."""
    first = next((span for span, slot in slots.items() if text.startswith(slot)), None)
    if not first or first.kind != "term" or source[0].islower() or not first.text.split()[0].islower():
        return slots
    capital = first._replace(text=first.text[0].upper() + first.text[1:])
    return {capital if span == first else span: slot for span, slot in slots.items()}
