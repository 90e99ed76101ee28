"""A stretch of a document that is translated as one: text, and the markup inside it."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

_NUMBER, _TAG = re.compile(r'"\d+"'), re.compile("<[^<>]*>")


@dataclass(frozen=True, eq=False)
class Code:
    """Markup that must come out exactly once."""

    raw: str
    shown: str
    """The tag or placeholder that the translator sees in its place."""
    opening: "Code | None" = None
    """The code that this one closes."""


Part = str | Code
"""Text is plain, with no escapes."""


class Unit(NamedTuple):
    parts: Sequence[Part]
    escape: Callable[[str], str]
    """Writes plain text so that the format reads it as text."""
    offset: int
    """Where it starts in the document."""
    is_format_string: bool = False
    """A program reads each `%` and brace in it."""

    @property
    def line(self) -> str:
        return "".join(part if isinstance(part, str) else part.shown for part in self.parts)

    def written(self, parts: Iterable[Part]) -> str:
        return "".join(self.escape(part) if isinstance(part, str) else part.raw for part in parts)

    def parts_of(self, translation: str) -> list[Part] | None:
        """With each code for its tag. None if one is missing, doubled or badly nested."""
        waiting: dict[str, deque[Code]] = {}
        closings: dict[Code, Code] = {}
        tags = _Tags({part.shown for part in self.parts if isinstance(part, Code)})
        for code in self._codes(tags):
            own = waiting.setdefault(code.shown, deque())
            if code.opening:
                closings[code.opening] = code
            else:
                own.append(code)
        parts: list[Part] = []
        due: list[Code] = []
        for text, shown in tags.split(translation):
            parts.append(text)
            if due and due[-1].shown == shown:
                parts.append(due.pop())
            elif waiting.get(shown):
                parts.append(code := waiting[shown].popleft())
                due += [closings[code]] if code in closings else []
            elif shown:
                return None
        return None if due or any(waiting.values()) else parts

    def _codes(self, tags: "_Tags") -> Iterable[Code]:
        """Text that happens to read like one of the codes counts as one too, and is written as text."""
        for part in self.parts:
            if isinstance(part, Code):
                yield part
            else:
                yield from (Code(self.escape(each), each) for _, each in tags.split(part) if each)


Translate = Callable[[Sequence[Unit]], list[str | None]]
"""Gives each unit as it is to be written, or None where its text stays the same."""


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def edited(text: str, edits: Iterable[Edit], start: int = 0, end: int | None = None) -> str:
    """That range of the text, with edits that lie in it and do not overlap."""
    parts: list[str] = []
    for edit in sorted(edits, key=lambda each: each[:2]):
        parts += text[start : edit.start], edit.text
        start = edit.end
    return "".join(parts) + text[start:end]


def with_codes(text: str, markup: re.Pattern[str], code: Callable[[str, int], Code]) -> list[Part]:
    """The text in parts. The pattern has one group, and `code` takes each match and its number."""
    return [code(part, index // 2 + 1) if index % 2 else part for index, part in enumerate(markup.split(text))]


def line_end(text: str) -> str:
    found = re.search(r"\r\n|\n|\r", text)
    return found[0] if found else "\n"


class _Tags:
    """Finds codes as they are shown. Numbered ones go by their form, so that an invented number is found too."""

    def __init__(self, tags: set[str]) -> None:
        self._forms = {_form(tag) for tag in tags}
        others = sorted({_form(tag) for tag in tags if not _TAG.fullmatch(tag)}, key=len, reverse=True)
        self._candidate = re.compile("|".join([*others, _TAG.pattern]))  # short, however many tags there are

    def split(self, text: str) -> Iterable[tuple[str, str]]:
        """Yields each stretch of text with the tag after it, which for the last is blank."""
        done = place = 0
        while found := self._candidate.search(text, place):
            if _form(found[0]) in self._forms:
                yield text[done : found.start()], found[0]
                done = found.end()
            place = max(done, found.start() + 1)
        yield text[done:], ""


def _form(tag: str) -> str:
    return _NUMBER.sub(r'"\\d+"', re.escape(tag))
