"""Holds the stage that hides spans from the network behind slots, and puts each back exactly once."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import regex

from nmt.stages.protection.marking import SpanFinder
from nmt.stages.protection.placing import Placer
from nmt.stages.protection.slots import SLOT, Slots, slot_matches, slots_for, spans_in_order
from nmt.stages.protection.surroundings import with_links, with_marks
from nmt.stages.stage import Draft, Match, Passage, Segment, answered, changed, joined
from nmt.symbols import MATCH, SLOTS
from nmt.text.codes import ANCHOR, CodedText, Mark, spelled
from nmt.text.spans import Span, is_bare_opening, must_keep_order, placeholders_and_tags, replace_spans
from nmt.text.words import TOKEN, WORD, has_words, hashed, would_join

_FORMULA = regex.compile(r"(?<![\p{L}\d])[\p{L}\d]{1,12}+$")
_LONG_WORD = regex.compile(r"\p{L}{4}")
_RESERVED = re.compile(f"[{SLOTS}{MATCH}]")
_DOTTED = regex.compile(r"\w\.\w")
Fillings = dict[Span, CodedText]
"""This maps each span, in source order, to what the translation is to have in the place of its slot."""


@dataclass(frozen=True)
class Spans:
    """This stage turns `Ann has <b>12</b> cats` into `⓵ has ⓶ cats`, and restores the spans in the translation."""

    span_finder: SpanFinder

    def __call__(self, segment: Segment) -> Passage:
        """Hands on the segment and its matches with slots, unless it can be translated without the network."""
        segment = segment.with_tight_pairs()
        spans = self.span_finder.spans(segment.text)
        if not spans and not segment.marks and not segment.matches:  # but the network may still invent a slot or a tag
            return changed(segment, lambda draft: self._restored(draft, segment, {}, {}))
        spans = self._with_formulas(segment, spans) if segment.marks else spans
        spans = [span for span in spans if not self._is_translated_by(segment.match, span)]
        if spans and not has_words(replace_spans(segment.text, spans, lambda _: "")):
            source, fillings = _slotted(segment, spans)
            warnings = ("copied",) if any(map(self._may_be_label, spans)) else ()
            return answered(Draft("", warnings=warnings).holding(_filled(source, slots_for([*fillings]), fillings)))
        start, end = _without_outer_signs(segment, spans)
        before, sentence, after = segment.split([(start, end)])
        inner = [span for span in spans if start <= span.start < end]
        spans = [span._replace(start=span.start - start, end=span.end - start) for span in inner]
        source, fillings = _slotted(sentence, spans)
        text, slots = source.text, slots_for([*fillings])
        matches, best = slot_matches(self.span_finder, segment.matches, text, slots)

        def finish(draft: Draft) -> Draft:
            draft = self._restored(draft, source, slots, fillings)
            return draft if sentence.text == segment.text and not segment.marks else joined([draft], [before, after])

        # An approved match that differs only in its spans needs no network.
        if best and best.source == text and sorted(SLOT.findall(best.target)) == sorted(slots.values()):
            approved = finish(Draft(best.target, match=best.similarity))
            if segment.prefix.admits(str(approved)):
                return answered(approved)
        labels = tuple(
            span.text if ANCHOR in (label := sentence.text[span.start : span.end]) else label for span in slots
        )
        marked = segment.having(text=text, marks=(), matches=matches, in_order=_fixed_order(slots), labels=labels)
        return changed(marked.having(target_labels=tuple(span.text for span in slots)), finish)

    def _with_formulas(self, segment: Segment, spans: list[Span]) -> list[Span]:
        """Makes one span of each formula, in which a pair of tags is attached to a symbol: `x<sub>i + 1</sub>`."""
        text, formulas = segment.text, []
        for opening, closing in segment.mates.items():
            start, end = segment.marks[opening].offset, segment.marks[closing].offset
            base = _FORMULA.search(text, max(0, start - 13), start) if 0 < end - start < 20 else None
            if base and not _LONG_WORD.search(text, start, end) and WORD.sub("", base[0]).isascii():
                word = next(TOKEN.finditer(text, base.start()))
                if word.end() <= start or not self.span_finder.statistics.knows(word[0].lower()):
                    stop = max(word.end(), end)
                    formulas.append(Span(base.start(), stop, "code", text[base.start() : stop]))
        merged: list[Span] = []
        for span in sorted([*spans, *formulas], key=lambda span: (span.start, -span.end)) if formulas else ():
            if not merged or merged[-1].end <= span.start:
                merged.append(span)
            elif span.end > merged[-1].end:
                last = merged.pop()
                merged.append(Span(last.start, span.end, "code", last.text + text[last.end : span.end]))
        return merged or spans

    def _may_be_label(self, span: Span) -> bool:
        """Tells whether a span that is all of its text may need translating, as `Buddy Notes` and `/_Edit` do.

        That is so if it has a word that is no acronym and none of the corpus's names. In a code, only a word of the
        corpus with a capital counts.
        """
        statistics, words = self.span_finder.statistics, WORD.findall(span.text)
        if span.kind == "code" and not _DOTTED.search(span.text):  # a dotted one is an address or a file's name
            words = [word for word in words if word.istitle() and statistics.knows(word.lower())]
        elif span.kind != "name":
            return False
        return any(not word.isupper() and hashed(word) not in statistics.names for word in words)

    def _is_translated_by(self, match: Match | None, span: Span) -> bool:
        """Tells whether an unseen word, which was taken for a name, is one that an approved pair translates."""
        if not match or span.kind != "name" or self.span_finder.statistics.knows(span.text):
            return False
        return span.text in match.source and span.text not in match.target

    def _restored(self, draft: Draft, coded: CodedText, slots: Slots, fillings: Fillings) -> Draft:
        """Repairs the slots that the network lost or invented, places the tags, and fills the slots."""
        source, lexicon = coded.text, self.span_finder.statistics.lexicon
        text = _without_inventions(draft.text, source, slots, draft.typed)
        if not slots and not coded.marks and text == draft.text:
            return draft
        if missing := _missing(source, text):
            text = Placer(lexicon, source, text).with_words(missing, earliest=draft.typed)
        labels, in_order = [span.text for span in slots], _fixed_order(slots)
        text = with_links(text, source, labels)
        is_swapped = "".join(slot for slot in SLOT.findall(text) if slot in in_order) != in_order
        warnings = ["repaired"] if text != draft.text or is_swapped else []
        target = CodedText(_set_apart(with_marks(text, source, labels), source, slots) or source)
        if coded.marks:
            placer = Placer(lexicon, source, target.text)
            target = placer.with_codes(coded)
            warnings += [] if placer.is_sure else ["tags"]
        fillings = fillings | _capitalised_at_start(target.text, source, fillings)
        return draft.holding(target := _filled(target, slots, fillings, draft.typed)).with_text(target.text, *warnings)


def slot_prefix(segment: Segment) -> Passage | None:
    """Gives a segment's prefix the slots of its source. It lifts their fixed order if the user has typed another."""
    if not segment.prefix.text:
        return None
    prefix = segment.prefix.with_slots(segment.text, segment.labels, segment.target_labels)
    in_order = "".join(slot for slot in segment.in_order if slot in segment.text)
    is_in_order = in_order.startswith("".join(slot for slot in prefix.text if slot in in_order))
    return changed(replace(segment, prefix=prefix, in_order=in_order if is_in_order else ""))


def _slotted(text: CodedText, spans: list[Span]) -> tuple[CodedText, Fillings]:
    """Returns the text with slots, and what is to fill them. A span takes along the codes inside it.

    In the result, a span's `text` spells out the codes that stand for words, so that it can be compared.
    """
    if not text.marks:
        slotted = replace_spans(text.text, spans, slots_for(spans).__getitem__)
        return CodedText(slotted), {span: CodedText(span.text) for span in spans}
    fillings, taken = {}, set[int]()
    for span in spans:
        inside = text.marks_in(span.start, span.end)
        own = [i for i in inside if text.mates.get(i, i) in inside and (i in text.mates or _is_single(text.marks[i]))]
        marks = tuple(text.marks[index]._replace(offset=text.marks[index].offset - span.start) for index in own)
        filling = CodedText(text.text[span.start : span.end], marks=marks).with_text(span.text)
        words = (part for part in filling.parts() if isinstance(part, str) or part.kind == "word")
        fillings[span._replace(text=spelled(words))] = filling
        taken.update(own)
    rest = CodedText(text.text, marks=tuple(mark for index, mark in enumerate(text.marks) if index not in taken))
    return rest.edited((span.start, span.end, slot) for span, slot in slots_for(spans).items()), fillings


def _is_single(mark: Mark) -> bool:
    return mark.code.kind in ("word", "point")


def _filled(text: CodedText, slots: Slots, fillings: Fillings, typed: int = 0) -> CodedText:
    """Replaces each slot by its span."""
    places = zip(SLOT.finditer(text.text), spans_in_order(text.text, slots, typed), strict=True)
    return text.edited((*slot.span(), fillings[span]) for slot, span in places)


def _fixed_order(slots: Slots) -> str:
    """Returns the slots that may not change places. There are none to name if a slot stands for several spans."""
    return "".join(slot for span, slot in slots.items() if must_keep_order(span)) if len(slots) <= len(SLOTS) else ""


def _without_outer_signs(segment: Segment, spans: list[Span]) -> tuple[int, int]:
    """Returns the sentence's range, without a sign such as an emoji after it, or before its capital."""
    text, start, end = segment.text, 0, len(segment.text)
    if spans and spans[0].start == 0 and _stands_apart(spans[0], segment):
        rest = text[spans[0].end :].lstrip()
        start = len(text) - len(rest) if rest[:1].isupper() else 0
    if spans and spans[-1].end == len(text) and (rest := text[: spans[-1].start].rstrip()):
        is_sign = spans[-1].kind == "sign" and not has_words(spans[-1].text)
        end = len(rest) if is_sign or (spans[-1].text == ANCHOR and rest[-1] in ".!?") else end
    return start, end


def _stands_apart(first: Span, segment: Segment) -> bool:
    """Tells whether the first span is no word of the sentence: a sign, a picture, or a code with no space after it."""
    if first.text != ANCHOR:
        return first.kind == "sign" and not has_words(first.text)
    return any(mark.pads[1] or mark.code.shown.startswith("<img") for mark in segment.marks if mark.offset == 0)


def _without_inventions(text: str, source: str, slots: Slots, typed: int) -> str:
    """Drops each placeholder or tag that the network spelt out, and each slot beyond those of the source."""
    invented = [span for span in placeholders_and_tags(text) if span.start >= typed]
    if not invented and not _RESERVED.search(text):
        return text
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
        takes_ending = (span.kind == "name" or span.text.isdecimal()) and after.islower()  # as in "Annas" and "3te"
        joins_left = would_join(before, span.text.lstrip(":-−+")) and before + slot not in source
        joins_right = (after in spans or would_join(span.text, after)) and slot + after not in source
        return (" " if joins_left else "") + slot + (" " if joins_right and not takes_ending else "")

    return SLOT.sub(spaced, text)


def _capitalised_at_start(text: str, source: str, fillings: Fillings) -> Fillings:
    """Capitalises a glossary term that opens the translation, unless the source starts in lower case."""
    first = next((span for span, slot in slots_for([*fillings]).items() if text.startswith(slot)), None)
    if not first or first.kind != "term" or source[0].islower() or not first.text.split()[0].islower():
        return {}
    return {first: fillings[first].with_text(first.text[0].upper() + first.text[1:])}
