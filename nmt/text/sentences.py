"""Finds the sentences of a text."""

from collections.abc import Iterator
from itertools import pairwise

import regex
import sentencex

from nmt.text.spans import Span, find_spans, is_block, is_break, replace_spans

_MAY_END_INSIDE = regex.compile(r"[\p{Sentence_Terminal}…;].|[\n<]", regex.S)
_QUOTED = regex.compile(
    r'"[^"]+"|“[^“”]+”|„[^„“]+“|«[^«»]+»|»[^«»]+«|\([^()]+\)|「[^「」]+」|(?<!\w)[\'‘][^\'‘’]+[\'’](?!\w)'
)
_BEFORE_ITEM = regex.compile(r"\n(?=[ \t]*(?:[-*•]|\d+[.)] ))|:\n")  # of a list, or of a program's options
# A blank line, a line too short to have been wrapped, and an ellipsis, all of which the library reads through.
_OTHER_ENDS = regex.compile(r"\n[ \t]*\n|^[^\n]{0,44}(?<!,)\n|^[^\n]{0,60}\w\n(?=\p{Lu})|…(?= \p{Lu})", regex.M)
_STARTS_ANEW = regex.compile(r"\P{Ll}")
_WINDOW, _LOOKAHEAD = 10_000, 500  # characters


def sentence_ranges(text: str, language: str) -> list[tuple[int, int]]:
    """Where each sentence starts and ends. Between them lie spaces, tags, and quotes that hold several sentences."""
    if not _MAY_END_INSIDE.search(text):
        return [(0, len(text))] if text else []
    spans = find_spans(text)
    # A full stop inside a code ends nothing, and a tag must not hide the space after one.
    masked = replace_spans(
        text, spans, lambda span: _mask(span).ljust(len(span.text), " " if span.kind == "tag" else "x")
    )
    masked = _QUOTED.sub(lambda found: _opened(found[0], language), regex.sub(r"\n(?![^\S\n]*+\n)", " ", masked))
    starts = set(_starts(masked, language))
    starts |= {span.end for span in spans if span.kind == "tag" and _separates(span, text)}
    starts |= {found.end() for pattern in (_BEFORE_ITEM, _OTHER_ENDS) for found in pattern.finditer(text)}
    ranges = []
    for start, end in pairwise(sorted(starts | {0, len(text)})):
        if core := masked[start:end].strip():
            first = masked.index(core, start)
            ranges.append((first, first + len(core)))
    return ranges


def _starts(text: str, language: str) -> Iterator[int]:
    """Asks the library about a window at a time, since its time can grow with the square of a text's length."""
    place = 0
    while place < len(text):
        window = text[place : place + _WINDOW]
        sure = len(window) if place + _WINDOW >= len(text) else _WINDOW - _LOOKAHEAD
        found = (each["start_index"] for each in sentencex.get_sentence_boundaries(language, window))
        starts = [start for start in found if 0 < start < sure]
        yield from (place + start for start in starts)
        place += starts[-1] if starts and sure < len(window) else sure


def _mask(span: Span) -> str:
    return span.text if span.kind == "number" else "" if span.kind == "tag" else "X"


def _opened(quotation: str, language: str) -> str:
    """The library never cuts inside quotes or brackets, where a network would lose a sentence just the same."""
    inner = quotation[1:-1]
    return f" {inner} " if len(sentencex.segment(language, inner.strip()[:_WINDOW])) > 1 else quotation


def _separates(tag: Span, text: str) -> bool:
    return is_block(tag.text) or bool(is_break(tag.text) and _STARTS_ANEW.match(text, tag.end))
