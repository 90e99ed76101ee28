"""Defines the unit, a stretch of a document that is translated as one, and the edits that put it back."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from nmt.translator import Translation

_NUMBER, _TAG = re.compile(r'"\d+"'), re.compile("<[^<>]*>")


@dataclass(frozen=True, eq=False)
class Code:
    """Stands for one bit of inline markup, which must come out exactly once."""

    raw: str
    """The markup as the document has it."""
    shown: str
    """The tag or placeholder that the translator sees in its place."""
    opening: "Code | None" = None
    """The code that this one closes."""


Part = str | Code
"""A part of a unit is plain text, with no escapes, or a code."""


class Unit(NamedTuple):
    """Holds a text that is translated as one, such as a paragraph or a message, with its inline codes."""

    parts: Sequence[Part]
    escape: Callable[[str], str]
    """Writes plain text so that the format reads it as text."""
    offset: int
    """Where it starts in the document. The plural forms of a message share this, and count as one text."""
    is_format_string: bool = False
    """Whether a program reads each `%` and brace in it."""
    is_ambiguous: bool = False
    """Whether its translation depends on more than its text, so that even an exact match needs a review."""

    @property
    def line(self) -> str:
        """Returns the text that the translator sees, with a tag for each code."""
        return "".join(part if isinstance(part, str) else part.shown for part in self.parts)

    def written(self, parts: Iterable[Part]) -> str:
        """Returns these parts as the document must have them: text escaped, and codes as they were."""
        return "".join(self.escape(part) if isinstance(part, str) else part.raw for part in parts)

    def parts_of(self, translation: str) -> list[Part] | None:
        """Splits a translation into text and codes, or returns None if a code is missing, doubled or badly nested."""
        unused: dict[str, deque[Code]] = {}
        closings: dict[Code, Code] = {}
        tags = _Tags({part.shown for part in self.parts if isinstance(part, Code)})
        for code in self._codes(tags):
            if code.opening:
                closings[code.opening] = code
            else:
                unused.setdefault(code.shown, deque()).append(code)
        parts: list[Part] = []
        due: list[Code] = []  # the closing codes that must still come, innermost last
        for text, shown in tags.split(translation):
            parts.append(text)
            if due and due[-1].shown == shown:
                parts.append(due.pop())
            elif unused.get(shown):
                parts.append(code := unused[shown].popleft())
                if code in closings:
                    due.append(closings[code])
            elif shown:
                return None
        return None if due or any(unused.values()) else parts

    def _codes(self, tags: "_Tags") -> Iterable[Code]:
        """Yields the unit's codes. Text that happens to read like one counts as a code too, and is written as text."""
        for part in self.parts:
            if isinstance(part, Code):
                yield part
            else:
                yield from (Code(self.escape(shown), shown) for _, shown in tags.split(part) if shown)


class Result(NamedTuple):
    """Holds what became of one unit."""

    translation: Translation
    written: str | None
    """The unit as it is to be written, or None if its text stays the same."""
    is_approved: bool
    """Whether it is an exact match from the memory, which needs no review."""


Translate = Callable[[Sequence[Unit]], Sequence[Result | None]]
"""Gives each unit's result, or None where the unit is to be left untranslated."""
State = Literal["empty", "draft", "finished", "locked", "unsure"]


@dataclass
class Selection:
    """Decides which texts of a document are translated, and counts the others by their state."""

    replace_drafts: bool = False
    skipped: Counter[State] = field(default_factory=Counter)

    def takes(self, state: State) -> bool:
        """Says whether a text in this state is to be translated, and counts it if it is not."""
        if state == "empty" or (state == "draft" and self.replace_drafts):
            return True
        self.skipped[state] += 1
        return False


class Edit(NamedTuple):
    """Replaces the characters from `start` up to `end` with `text`."""

    start: int
    end: int
    text: str


def edited(text: str, edits: Iterable[Edit], start: int = 0, end: int | None = None) -> str:
    """Returns a range of the text with the edits applied. They must lie in that range and not overlap."""
    parts: list[str] = []
    for edit in sorted(edits, key=lambda edit: edit[:2]):
        parts += text[start : edit.start], edit.text
        start = edit.end
    return "".join(parts) + text[start:end]


Placed = tuple[tuple[int, int], Unit]
"""The range of the document that a translation replaces, and the unit that it comes from."""


def translation_edits(placed: Iterable[Placed], translate: Translate) -> list[Edit]:
    """Translates the units together, and returns an edit for each one whose text changes."""
    placed = list(placed)
    results = zip(placed, translate([unit for _, unit in placed]), strict=True)
    return [Edit(*span, result.written) for (span, _), result in results if result and result.written is not None]


def with_codes(text: str, markup: re.Pattern[str], code: Callable[[str, int], Code]) -> list[Part]:
    """Splits a text into parts at `markup`, a pattern with one group. `code` takes each match and its number."""
    return [code(part, index // 2 + 1) if index % 2 else part for index, part in enumerate(markup.split(text))]


def line_end(text: str) -> str:
    """Returns the line ending that a text uses."""
    match = re.search(r"\r\n|\n|\r", text)
    return match[0] if match else "\n"


class _Tags:
    """Finds codes as they are shown. Numbered ones go by their form, so that an invented number is found too."""

    def __init__(self, tags: set[str]) -> None:
        self._forms = {_form(tag) for tag in tags}
        others = sorted({_form(tag) for tag in tags if not _TAG.fullmatch(tag)}, key=len, reverse=True)
        self._candidate = re.compile("|".join([*others, _TAG.pattern]))  # short, however many tags there are

    def split(self, text: str) -> Iterable[tuple[str, str]]:
        """Yields each stretch of text with the tag after it, which for the last is blank."""
        done = place = 0
        while match := self._candidate.search(text, place):
            if _form(match[0]) in self._forms:
                yield text[done : match.start()], match[0]
                done = match.end()
            place = max(done, match.start() + 1)
        yield text[done:], ""


def _form(tag: str) -> str:
    return _NUMBER.sub(r'"\\d+"', re.escape(tag))
