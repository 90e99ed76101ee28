"""Warns of a translation that looks wrong. docs/real-text.md lists the codes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from nmt.stages.stage import Draft, Passage, Segment, changed
from nmt.text.spans import bare_openings, find_spans, is_bare_opening

_SAME_WORDS, _SAME_LETTERS = re.compile(r"(?<!\S)((?:\S{1,40} ){1,4}?)\1\1"), re.compile(r"([^\W\d]{2,8}?)\1\1\1")
_SHORTEST_STUTTER = 8  # letters
_BRACKET = re.compile(r"[][(){}]")
_LENGTH_FACTOR, _LENGTH_SLACK = 2.0, 20


@dataclass(frozen=True)
class Checks:
    character_ratio: float | None
    """Target characters per source character in training."""

    def __call__(self, segment: Segment) -> Passage:
        source = segment.text

        def warnings(target: str) -> Iterator[str]:
            if _fixed_parts(target) != _fixed_parts(source):
                yield "changed"
            if _stutters(target) and not _stutters(source):
                yield "repeats"
            if self.character_ratio:
                shorter, longer = sorted([len(target), len(source) * self.character_ratio])
                if longer > _LENGTH_FACTOR * shorter + _LENGTH_SLACK:
                    yield "length"

        def finish(draft: Draft) -> Draft:
            found = tuple(warnings(draft.text)) if draft.pieces else ()
            return draft.with_text(draft.text, *found) if found else draft

        return changed(segment, finish)


def _stutters(text: str) -> bool:
    words = text.split()
    if len(set(words)) <= len(words) - 2 and _SAME_WORDS.search(text + " "):
        return True
    return any(_SAME_LETTERS.search(word) for word in words if len(word) >= _SHORTEST_STUTTER)


def _fixed_parts(text: str) -> list[str]:
    """Its placeholders and tags, its numbers' digits in whatever script and grouping, and its unmatched brackets.

    Words such as `<old>` and `<new>` are only counted: they may be translated, but not lost or made one.
    """
    bracketed = bare_openings(text)
    parts = [f"{len(bracketed)} bracketed, {len(set(bracketed))} different"]
    for span in find_spans(text):
        if span.kind in ("number", "code"):
            parts += (str(int(digit)) for digit in span.text if digit.isdecimal())
        elif not is_bare_opening(span.text):
            parts.append(span.text)
    for opening, closing in ("()", "[]", "{}") if _BRACKET.search(text) else ():
        unclosed = text.count(opening) - text.count(closing)
        parts += opening * unclosed + closing * -unclosed
    return sorted(parts)
