"""Carries the start of a translation, which a user has typed, through the stages to the network.

The prefix travels on its segment, and loses on the way what the source loses:

                 Hello. <b>Ann</b> runs.        Hallo. <b>Ann</b> re
    Sentences    Hello. | <b>Ann</b> runs.      Hallo. (whole) | <b>Ann</b> re
    Spans        Hello. | ⓵ runs.               Hallo. (whole) | ⓵ re

A stage need not know of that. `handed_on` tries its `finish` on copies of the parts, to see what it would put round and
between their translations, and cuts the prefix there. The network so reads nearly what was typed, and `splicing.py`
makes the result start with exactly that.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import regex

from nmt.symbols import MATCH, SLOTS
from nmt.text.codes import ANCHOR, Code, CodedText, Mark, concatenated
from nmt.text.lines import tidy
from nmt.text.sentences import sentence_ranges
from nmt.text.words import would_join

RECENT_SEGMENTS = 256
"""A line that is being typed comes again at each keystroke, so costly work on this many of its segments is kept."""
# In a trial, these unassigned characters stand before the first part, the second and so on, and after each.
_FIRST_OPENING, _CLOSING = 0xD0000, "\U000dffff"
_STRETCH = regex.compile("([\U000d0000-\U000dfffe])([^\U000d0000-\U000dffff]*)\U000dffff")
_RESERVED = regex.compile(f"[{SLOTS}{MATCH}]")
_SENTENCE_END = regex.compile(r"[\p{STerm}…:][^\w\s]{0,3}+(?:\s+(?!\p{Ll})|(?<=[。！？]))")
_ENDING = regex.compile(r"\p{Ll}{1,2}(?!\p{L})")
_GROUPING = ".,'’ \u00a0\u202f"
_WHOLE_NUMBER = regex.compile(f"[1-9][0-9]{{0,2}}(?:[{_GROUPING}]?[0-9]{{3}}){{1,6}}")
_FEW_LETTERS = 2  # so few may be part of any word, and do not tell a span
_SHORTEST, _USUAL, _LONGEST = 0.6, 1.3, 2.0  # a translation's length against its source's
_SLACK = 20  # characters


class Prefix(NamedTuple):
    """Holds the start of a segment's translation."""

    text: str = ""
    language: str = ""
    """This is set on every segment of a line that has a prefix, even on those that the prefix does not reach."""
    is_whole: bool = False
    """This is true if the user has typed on beyond this segment, so that nothing may be added."""
    ends_word: bool = False
    """This is true if the last word is finished though no space follows it, as before a closing tag."""
    is_caseless: bool = False
    """This is true if the network is to choose the case, since the text was typed in capitals that it is not shown."""
    next_slots: str = ""
    """The last `half_length` characters may be the start of any of these slots' spans."""
    half_length: int = 0

    @property
    def is_typing(self) -> bool:
        """Tells whether the segment's line has a prefix."""
        return bool(self.language)

    @property
    def is_at_rest(self) -> bool:
        """Tells whether the user is typing in another segment of the line."""
        return self.is_typing and (self.is_whole or not self.text)

    def admits(self, translation: str) -> bool:
        """Tells whether a translation starts with this prefix, however its words are spaced."""
        if not self.text:
            return True
        typed, text = tidy(self.text), tidy(translation)
        if self.is_caseless:
            typed, text = typed.upper(), text.upper()
        return text == typed or (
            not self.is_whole and text.startswith(typed + " " if self.text[-1].isspace() else typed)
        )

    def changed(self, change: Callable[[str], str]) -> "Prefix":
        """Returns a copy with the text that a function makes of this one's."""
        return self._replace(text=change(self.text)) if self.text else self

    def without(self, codes: Sequence[Code]) -> "Prefix":
        """Returns a copy that lacks these codes, and the half of one at its end."""
        text, ends_word, untyped = self.text, self.ends_word, []
        for code in sorted(codes, key=lambda code: -len(code.shown)):
            before, found, after = text.partition(code.shown)
            if found:
                text, ends_word = before + (" " if code.boundary else "") + after, ends_word or not after
            else:
                untyped.append(code.shown)
        if size := max((half_typed(shown, text) for shown in untyped), default=0):
            text, ends_word = text[:-size], True
        return self._replace(text=text, ends_word=ends_word and text[-1:].isalnum())

    def with_slots(self, source: str, labels: Sequence[str], target_labels: Sequence[str]) -> "Prefix":
        """Returns a copy that has the source's slots in the place of their spans, even of one that is half typed."""
        text = _RESERVED.sub("", self.text)
        spans = list(zip(regex.findall(f"[{SLOTS}]", source), target_labels, labels, strict=False))
        starts: dict[int, list[tuple[str, str, str]]] = {}
        for span in [] if self.is_whole else spans:
            for label in span[1:]:
                start = len(text) - half_typed(*((label.upper(), text.upper()) if self.is_caseless else (label, text)))
                is_begun = 0 <= start < len(text) and not would_join(text[start - 1 : start], label[0])
                if is_begun and (not self.ends_word or len(text) - start == len(label)):
                    starts.setdefault(start, []).append(span)
        for start, begun in sorted(starts.items()):
            slotted, unused = _slotted(text[:start], spans, self.is_caseless)
            if slots := "".join(span[0] for span in unused if span in begun):
                half = text[start:]
                if not (half.isalpha() and len(half) <= _FEW_LETTERS):
                    half = slots[0]
                return self._replace(text=slotted + half, next_slots=slots, half_length=len(half))
        return self._replace(text=_slotted(text, spans, self.is_caseless)[0])


NO_PREFIX = Prefix()


def half_typed(word: str, text: str) -> int:
    """Returns how many of a word's first characters end the text."""
    return next((size for size in range(min(len(word), len(text)), 0, -1) if text.endswith(word[:size])), 0)


def occurrences(span: str, text: str) -> Iterator[int]:
    """Yields the offsets at which the text has a span, and not only a longer word. A name may have an ending."""
    start = text.find(span) if span else -1
    while start >= 0:
        end = start + len(span)
        takes_ending = (len(span) > _FEW_LETTERS or span.isdecimal()) and _ENDING.match(text, end)
        is_joined = would_join(span[-1], text[end : end + 1]) and not takes_ending
        is_found = span[0] in "%\\" or not (would_join(text[start - 1 : start], span[0]) or is_joined)
        if is_found:
            yield start
        start = text.find(span, end if is_found else start + 1)


def regroupings(span: str) -> list[str]:
    """Returns a whole number in each way of grouping its digits, as `1500` and `1 500`. Other spans have none."""
    if not _WHOLE_NUMBER.fullmatch(span):
        return []
    grouped = f"{int(regex.sub(f'[{_GROUPING}]', '', span)):,}"
    return [grouped.replace(",", sign) for sign in ("", *_GROUPING)]


def _slotted(text: str, spans: Sequence[tuple[str, str, str]], is_caseless: bool) -> tuple[str, list[tuple[str, ...]]]:
    """Replaces by its slot each span that is typed in either spelling. Returns the others too, in their order."""
    unused = dict[int, tuple[str, ...]](enumerate(spans))
    for index, (slot, *labels) in sorted(unused.items(), key=lambda item: -len(item[1][1])):
        # A glossary's term may have got a capital.
        spellings = [*labels, labels[0][:1].upper() + labels[0][1:], *map(str.upper, labels if is_caseless else ())]
        spellings += regroupings(labels[0])
        if found := next(((at, each) for each in spellings for at in occurrences(each, text)), None):
            text = text[: found[0]] + slot + text[found[0] + len(found[1]) :]
            del unused[index]
    for index, (slot, label, _) in list(unused.items()):
        if ANCHOR in text and label.startswith("{"):  # it stands for a choice, whose branches have their own prefixes
            text = text.replace(ANCHOR, slot, 1)
            del unused[index]
    return text.replace(ANCHOR, ""), list(unused.values())


def handed_on(
    prefix: Prefix, whole: CodedText, parts: Sequence[CodedText], finish: Callable[[list[CodedText]], CodedText]
) -> list[Prefix]:
    """Returns a prefix for each of the parts that a stage has made of a text. `finish` joins their translations."""
    kept = {mark.code for part in parts for mark in part.marks}
    gone = [code for _, code, _ in whole.marks if code.kind != "word" and code.shown and code not in kept]
    gone = [code for code in gone if all(code.shown not in part.text for part in parts)]
    if len(parts) == 1:
        prefix = prefix.without(gone)
        if parts[0].text == whole.text:
            return [prefix]
    trial = finish([_bracketed(part, chr(_FIRST_OPENING + index)) for index, part in enumerate(parts)])
    # A code in a gap helps to find the end of a part. One that was placed by its words could stand elsewhere.
    gap, *stretches = _STRETCH.split(str(trial) if len(parts) > 1 else trial.text)
    owners, sources, gaps = list[int](), list[str](), [gap]
    for opening, source, gap in zip(stretches[::3], stretches[1::3], stretches[2::3], strict=True):
        if owners[-1:] == [owner := min(ord(opening) - _FIRST_OPENING, len(parts) - 1)]:
            sources[-1] += gaps.pop() + source
        else:
            owners.append(owner)
            sources.append(source)
        gaps.append(gap)

    prefixes, rest = [Prefix("", prefix.language)] * len(parts), _after_gap(prefix.text, gaps[0])
    for index, (owner, source, gap) in enumerate(zip(owners, sources, gaps[1:], strict=True)):
        if not rest:
            break
        end = _last_end(rest, gap) if index == len(owners) - 1 else _end(rest, source, gap, prefix.language)
        text = prefixes[owner].text
        text += " " + rest[:end] if text and source.startswith(" ") else rest[:end]
        if end is not None and owner in owners[index + 1 :]:
            own = prefix._replace(text=text + (f" {ANCHOR}" if source.endswith(" ") else ANCHOR), is_whole=False)
        else:
            own = prefix._replace(text=text, is_whole=prefix.is_whole or end is not None)
        prefixes[owner], rest = own.without(gone), "" if end is None else _after_gap(rest[end:], gap)
    return prefixes


def _bracketed(part: CodedText, opening: str) -> CodedText:
    """Marks the start and the end of a part, and of each stretch between codes that stand for words."""
    pieces: list[str | Mark] = []
    for piece in part.stretches() if part.marks else ():
        if isinstance(piece, str):
            pieces.append(piece.replace(ANCHOR, ANCHOR + opening))
        else:
            pieces += [_CLOSING, piece] if piece.code.kind == "word" else [piece]
    return concatenated([opening, *(pieces or [part.text]), _CLOSING])


def _after_gap(text: str, gap: str) -> str:
    """Returns the text without as much of the gap as it starts with, however that is spaced."""
    rest = text.lstrip()
    for sign in "".join(gap.split()):
        if not rest.startswith(sign):
            # A word that only begins as the gap does is kept. Other quotes or bullets stand for the gap's own.
            is_in_word = text[: len(text) - len(rest)][-1:].isalnum() and rest[:1].isalnum()
            return text.lstrip() if is_in_word else regex.sub(r"^[\s\p{Quotation_Mark}\p{Pd}•]+", "", rest)
        rest = rest[1:].lstrip()
    return rest


def _last_end(text: str, gap: str) -> int | None:
    """Returns where the last part ends, if the text has the gap after it too."""
    return len(text.rstrip()) - len(gap.strip()) if gap.strip() and text.rstrip().endswith(gap.strip()) else None


def _end(text: str, source: str, gap: str, language: str) -> int | None:
    """Returns where the translation of a source ends in the text, or None if the text ends before it does."""

    def nearest(ends: Sequence[int]) -> int:
        return min(ends, key=lambda end: abs(math.log((end + 1) / (len(source) + 1))))

    signs = "".join(gap.split())
    if signs or gap not in ("", " "):
        pattern = r"(?<!\s)\s*+" + r"\s*".join(map(regex.escape, signs)) if signs else r"(?<!\s)(?: *[\n\t]|  )"
        ends = []
        for each in regex.finditer(pattern, text, partial=bool(signs)):
            # White space alone may only wrap a line, and one sign alone may be the start of a tag or of a word.
            is_early = "\n" in source and each.start() < _SHORTEST * len(source)
            if each[0].strip():
                is_gap = not each.partial or len(each[0].strip()) > 1 or each[0][0] in "}\n"
            else:
                is_gap = not is_early and (not signs or ("\n" in each[0] and "\n" in gap))
            if is_gap:
                ends.append(each.start())
        if ends:
            return nearest(ends)
    # Any stop will do once the text is long enough. An earlier one must end a sentence, and the source have no other.
    near = text[: int(_LONGEST * len(source)) + 10 * _SLACK]
    ends = [len(near[: each.end()].rstrip()) for each in _SENTENCE_END.finditer(near)]
    ends = [end for end in ends if end >= _SHORTEST * len(source)]
    if not _SENTENCE_END.search(source):
        ends += (end for _, end in sentence_ranges(near + "Aaaa" if near[-1].isspace() else near, language)[:-1])
    if ends and not signs:
        return nearest(ends)
    # A sentence that was cut for its length ends with no stop, and a user may have joined two sentences.
    is_cut = gap == " " and (source[-1:].isalnum() or source.endswith(","))
    if len(text) > (_USUAL * len(source) if is_cut else _LONGEST * len(source) + _SLACK):
        return nearest([each.start() for each in regex.finditer(r"\s", text)] or [len(source)])
    return None
