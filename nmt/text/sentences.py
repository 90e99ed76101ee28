"""Finds the sentences of a text with the sentencex library, and adds what it does not know about tags and lines."""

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
# The library misses these ends: a blank line, a line too short to have been wrapped, and an ellipsis.
_OTHER_ENDS = regex.compile(r"\n[ \t]*\n|^[^\n]{0,44}(?<!,)\n|^[^\n]{0,60}\w\n(?=\p{Lu})|…(?= \p{Lu})", regex.M)
_STARTS_ANEW = regex.compile(r"\P{Ll}")
_WINDOW, _LOOKAHEAD = 10_000, 500  # characters


def sentence_ranges(text: str, language: str) -> list[tuple[int, int]]:
    """Returns each sentence's start and end. Between them lie spaces, tags, and quotes round several sentences."""
    if not _MAY_END_INSIDE.search(text):
        return [(0, len(text))] if text else []
    spans = find_spans(text)
    masked = replace_spans(text, spans, _mask)
    masked = regex.sub(r"\n(?![^\S\n]*+\n)", " ", masked)  # a single line end may be no more than wrapping
    masked = _QUOTED.sub(lambda match: _opened(match[0], language), masked)
    starts = set(_starts(masked, language))
    starts |= {span.end for span in spans if span.kind == "tag" and _separates(span, text)}
    starts |= {match.end() for pattern in (_BEFORE_ITEM, _OTHER_ENDS) for match in pattern.finditer(text)}
    ranges = []
    for start, end in pairwise(sorted(starts | {0, len(text)})):
        if core := masked[start:end].strip():
            first = masked.index(core, start)
            ranges.append((first, first + len(core)))
    return ranges


def _starts(text: str, language: str) -> Iterator[int]:
    """Yields the sentence starts. It asks about a window at a time, since the library can take quadratic time."""
    offset = 0
    while offset < len(text):
        window = text[offset : offset + _WINDOW]
        reliable = len(window) if offset + _WINDOW >= len(text) else _WINDOW - _LOOKAHEAD
        proposed = (boundary["start_index"] for boundary in sentencex.get_sentence_boundaries(language, window))
        starts = [start for start in proposed if 0 < start < reliable]
        yield from (offset + start for start in starts)
        offset += starts[-1] if starts and reliable < len(window) else reliable


def _mask(span: Span) -> str:
    """Returns a text of the span's length, in which a code has no full stop and a tag hides no space after one."""
    if span.kind == "tag":
        return " " * len(span.text)
    return span.text if span.kind == "number" else "X".ljust(len(span.text), "x")


def _opened(quotation: str, language: str) -> str:
    """Blanks the quotes or brackets round several sentences, since the library never splits inside them."""
    inner = quotation[1:-1]
    return f" {inner} " if len(sentencex.segment(language, inner.strip()[:_WINDOW])) > 1 else quotation


def _separates(tag: Span, text: str) -> bool:
    """Tells whether a new sentence starts after the tag."""
    return is_block(tag.text) or bool(is_break(tag.text) and _STARTS_ANEW.match(text, tag.end))
