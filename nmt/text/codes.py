"""Defines the text that documents, the server and the stages hand one another: prose, with its codes beside it.

A code is markup inside a text. The prose has no tags, so words, numbers and sentences are found as a reader sees them:

    A <b>red</b> dog<br>sees <img src="a">.      prose: "A red dog sees ￼."
                                                 marks: 2 <b>, 5 </b>, 9 <br>, 15 <img src="a">

`inline.py` reads the codes that a plain line spells out.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, chain, pairwise
from typing import Literal, NamedTuple, Self

import regex
from rapidfuzz.distance import Levenshtein

from nmt.text.words import WORD

ANCHOR = "\ufffc"
"""Unicode's object replacement character holds the place of a code that stands for a word."""
Kind = Literal["word", "point", "opening", "closing"]
Boundary = Literal["", "line", "block"]
_TAG = re.compile("<[^<>]*>")
_ENDING = regex.compile(r"\p{Ll}{1,2}(?!\p{L})")  # a unit or a plural's ending, which belongs to the code before it
_WORD_END, _NEW_WORD = regex.compile(r"\p{Ll}{3}$"), regex.compile(r"[\d\p{Lu}]")


@dataclass(frozen=True, eq=False)
class Code:
    """Stands for one bit of markup, which must come out exactly once."""

    raw: str | None
    """This is the markup as a document has it. It is None for a code that the text itself spells out."""
    shown: str
    """This is how a plain line or a translation memory spells it."""
    kind: Kind = "word"
    """A code stands for a word, or stands between words as a point, or opens or closes a pair."""
    pair: str = ""
    """An opening code and the one that closes it share this."""
    boundary: Boundary = ""
    """A line break ends a word. A block's edge ends a sentence too."""


Part = str | Code
"""A part of a text is prose, with no escapes, or a code."""


class Mark(NamedTuple):
    """Holds a code with its offset in the prose."""

    offset: int
    code: Code
    pads: tuple[bool, bool] = (False, False)
    """These say whether the space before it, and the one after it, was added only to keep two words apart."""


@dataclass(frozen=True)
class CodedText:
    """Holds prose, and the codes in it."""

    text: str
    marks: tuple[Mark, ...] = field(default=(), kw_only=True)

    def __str__(self) -> str:
        """Spells the text as a plain line, with its codes."""
        return spelled(self.parts()) if self.marks else self.text

    def stretches(self) -> Iterator[str | Mark]:
        """Yields the stretches of prose and the marks between them, by turns."""
        done = 0
        for mark in self.marks:
            yield from (self.text[done : mark.offset], mark)
            done = mark.offset
        yield self.text[done:]

    def parts(self) -> list[Part]:
        """Returns the prose and the codes in order, without the anchors and spaces that were added for the codes."""
        parts: list[Part] = []
        last_prose, drops_space = 0, False
        for piece in self.stretches():
            if isinstance(piece, Mark):
                if piece.pads[0]:
                    parts[last_prose] = str(parts[last_prose]).removesuffix(" ")
                parts.append(piece.code)
                drops_space |= piece.pads[1]
                continue
            prose = piece.replace(ANCHOR, "") if self.marks else piece
            parts.append(prose.removeprefix(" ") if drops_space else prose)
            if piece:
                last_prose, drops_space = len(parts) - 1, drops_space and not prose
        return parts

    def having(self, **changes: object) -> Self:
        """Returns a copy with other values in these fields, as `dataclasses.replace` does in five times the time."""
        copy, values = object.__new__(type(self)), self.__dict__ | changes
        if "marks" in changes:  # these were cached for the old marks
            values.pop("mates", None)
            values.pop("_offsets", None)
        object.__setattr__(copy, "__dict__", values)
        return copy

    def holding(self, other: "CodedText") -> Self:
        """Returns a copy with the prose and the codes of another text."""
        return self.having(text=other.text, marks=other.marks)

    def with_text(self, text: str) -> Self:
        """Returns a copy with slightly changed prose, in which each code has moved along with its neighbours."""
        if text == self.text:
            return self
        if not self.marks:
            return self.having(text=text)
        old, new = (each.replace("İ", "I").lower() for each in (self.text, text))
        same = [(0, 0, 0), *map(tuple, Levenshtein.editops(old, new, score_hint=64).as_matching_blocks())]
        edits = [(a + size, end, text[b + size : stop]) for (a, b, size), (end, stop, _) in pairwise(same)]
        return self.edited(edit for edit in edits if edit[0] < edit[1] or edit[2]).having(text=text)

    def edited(self, edits: "Iterable[tuple[int, int, str | CodedText]]") -> Self:
        """Returns a copy in which each range of the prose, in order, is replaced. No code is lost."""
        pieces: list[str | Mark | CodedText] = []
        marks, done = deque(self.marks), 0
        for start, end, new in edits:
            while marks and (marks[0].offset < start or _stays_before(marks[0], start, end)):
                pieces += self.text[done : marks[0].offset], marks[0]
                done = marks.popleft().offset
            pieces.append(self.text[done:start])
            while marks and marks[0].offset < end and marks[0].code.kind != "closing":
                pieces.append(marks.popleft())
            pieces.append(new)
            while marks and marks[0].offset < end:
                pieces.append(marks.popleft())
            done = end
        return self.holding(concatenated([*pieces, self._slice(done, len(self.text), marks)]))

    def with_tight_pairs(self) -> Self:
        """Returns a copy in which no pair ends with a space. The space comes after it."""
        marks: list[Mark] = []
        for mark in self.marks:
            has_space = mark.code.kind == "closing" and self.text[mark.offset - 1 : mark.offset] == " "
            is_free = not marks or marks[-1].offset < mark.offset
            marks.append(mark._replace(offset=mark.offset - 1) if has_space and is_free else mark)
        return self.having(marks=tuple(marks)) if marks else self

    def split(self, ranges: Sequence[tuple[int, int]]) -> list["CodedText"]:
        """Cuts the text into these ranges and the gaps round them, by turns. The first and the last are gaps.

        A code at the edge of a range goes into the gap, unless it stands for a word or its mate is inside.
        """
        if not self.marks:
            edges = [0, *chain.from_iterable(ranges), len(self.text)]
            return [CodedText(self.text[start:end]) for start, end in pairwise(edges)]
        cuts = [(0, 0)]
        for start, end in ranges:
            inside = self.marks_in(start, end)
            cuts += (start, max(inside.start, cuts[-1][1])), (end, max(inside.stop, cuts[-1][1]))
        cuts.append((len(self.text), len(self.marks)))
        return [self._slice(start, end, self.marks[first:last]) for (start, first), (end, last) in pairwise(cuts)]

    def within(self, start: int, end: int) -> "CodedText":
        """Returns a range of the text, with every code inside it or at its edges."""
        marks = self.marks[bisect_left(self._offsets, start) : bisect_right(self._offsets, end)]
        return self._slice(start, end, (mark for mark in marks if mark.offset < end or mark.code.kind != "word"))

    def marks_in(self, start: int, end: int) -> range:
        """Returns the indices of the marks inside a range of the prose, and of their mates at its edges."""
        first, last = bisect_right(self._offsets, start), bisect_left(self._offsets, end)
        if first and self.marks[first - 1].offset == start < end and self.marks[first - 1].code.kind == "word":
            first -= 1
        mates = [self.mates[index] for index in range(first, last) if index in self.mates]
        mates = [index for index in mates if start <= self._offsets[index] <= end]
        return range(min([first, *mates]), max([first, last, *(index + 1 for index in mates)]))

    @cached_property
    def mates(self) -> dict[int, int]:
        """Maps the index of each opening mark to that of its closing one and back, for the pairs that nest."""
        unclosed: dict[str, list[int]] = defaultdict(list)
        closings = {}
        for index, (_, code, _) in enumerate(self.marks):
            if code.kind == "opening":
                unclosed[code.pair].append(index)
            elif code.kind == "closing" and unclosed[code.pair]:
                closings[unclosed[code.pair].pop()] = index
        mates, path = dict[int, int](), list[int]()
        for index, opening in sorted([*((each, each) for each in closings), *((b, a) for a, b in closings.items())]):
            if index == opening:
                path.append(index)
            elif path and path[-1] == opening:
                mates |= {path.pop(): index, index: opening}
            while index != opening and path and path[-1] >= opening:  # these pairs cross
                path.pop()
        return mates

    def read(self, translation: str) -> "CodedText":
        """Finds this text's codes in a translation that spells them out. If it has too many, all of it is prose."""
        spellings = {mark.code.shown for mark in self.marks}
        others = sorted((shown for shown in spellings if not _TAG.fullmatch(shown)), key=len, reverse=True)
        candidate = re.compile(f"({'|'.join([*map(re.escape, others), _TAG.pattern])})")
        closings = {self.marks[a].code: self.marks[b].code for a, b in self.mates.items() if a < b}
        unused: dict[str, deque[Part]] = defaultdict(deque)
        is_mated = set(closings.values())
        for part in self.parts():
            for each in candidate.findall(part) if isinstance(part, str) else [part]:  # prose may read like a code
                if each not in is_mated:
                    unused[spelled([each])].append(each)
        parts: list[Part] = list(candidate.split(translation))
        due: list[Code] = []  # the closing codes that must still come, innermost last
        for index in range(1, len(parts), 2):
            if due and due[-1].shown == parts[index]:
                parts[index] = due.pop()
            elif waiting := unused.get(str(parts[index])):
                parts[index] = part = waiting.popleft()
                if isinstance(part, Code) and part in closings:
                    due.append(closings[part])
            elif parts[index] in spellings:
                return CodedText(translation)
        return from_parts(parts)

    @cached_property
    def _offsets(self) -> list[int]:
        return [mark.offset for mark in self.marks]

    def _slice(self, start: int, end: int, marks: Iterable[Mark]) -> "CodedText":
        return CodedText(self.text[start:end], marks=tuple(Mark(at - start, *rest) for at, *rest in marks))  # type: ignore[arg-type]


def _stays_before(mark: Mark, start: int, end: int) -> bool:
    """Tells whether a mark at the start of an edit comes before the new prose. An insertion goes outside a pair."""
    return mark.offset == start and (
        start < end or mark.code.kind == "closing" or (start > 0 and mark.code.kind == "point")
    )


def spelled(parts: Iterable[Part]) -> str:
    """Spells prose and codes as a plain line."""
    return "".join(part if isinstance(part, str) else part.shown for part in parts)


def concatenated(pieces: Iterable[str | Mark | CodedText]) -> CodedText:
    """Joins pieces into one text. Each mark gets the offset at which it stands."""
    prose, marks, size = list[str](), list[Mark](), 0
    for piece in pieces:
        if isinstance(piece, Mark):
            marks.append(Mark(size, piece.code, piece.pads))
            continue
        if isinstance(piece, CodedText) and piece.marks:
            marks += (Mark(size + offset, code, pads) for offset, code, pads in piece.marks)
        prose.append(piece if isinstance(piece, str) else piece.text)
        size += len(prose[-1])
    return CodedText("".join(prose), marks=tuple(marks))


def from_parts(parts: Sequence[Part]) -> CodedText:
    """Makes a text of prose and codes. Where a code is all that parts two words, the prose gets a space."""
    prose = [part if isinstance(part, str) else ANCHOR if part.kind == "word" else "" for part in parts]
    whole, pieces, padded = "".join(prose), list[str | Mark](), -1
    for part, own, end in zip(parts, prose, accumulate(map(len, prose)), strict=True):
        if isinstance(part, str):
            pieces.append(part)
            continue
        start = end - len(own)
        left, right = _pads(part, whole[max(0, start - 3) : start], whole[end : end + 3])
        pads = left and start != padded, right and end != padded
        pieces += " " if pads[0] else "", Mark(0, part, pads), own, " " if pads[1] else ""
        padded = end if pads[1] else start if pads[0] else padded
    return concatenated(pieces)


def _pads(code: Code, before: str, after: str) -> tuple[bool, bool]:
    """Tells whether a code needs a space before it, and one after it. A tag inside a word needs none."""
    if code.kind == "word":
        return bool(WORD.match(before[-1:])), bool(WORD.match(after)) and not _ENDING.match(after)
    if code.boundary:
        return False, bool(before[-1:].strip() and after[:1].strip())
    parts_words = bool(_WORD_END.search(before) and _NEW_WORD.match(after))  # as a footnote's number does
    return parts_words and code.kind == "opening", parts_words and code.kind != "opening"
