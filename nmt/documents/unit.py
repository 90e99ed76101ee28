"""Defines the unit, a stretch of a document that is translated as one, and the edits that put it back."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from nmt.text.codes import Code, Part, spelled
from nmt.text.messages import NO_USAGE, MessageUsage
from nmt.translator import Translation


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
    """Whether its translation must go with others that are there already, so that an exact match needs a review."""
    usage: MessageUsage = NO_USAGE

    @property
    def line(self) -> str:
        """Returns the text as a plain line would spell it."""
        return spelled(self.parts)

    def written(self, parts: Iterable[Part]) -> str:
        """Returns these parts as the document must have them: text escaped, and codes as they were."""
        return "".join(
            self.escape(spelled([part])) if isinstance(part, str) or part.raw is None else part.raw for part in parts
        )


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
