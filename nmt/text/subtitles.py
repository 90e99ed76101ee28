"""Finds the utterances of SRT subtitles, and breaks a text into lines again.

A file often keeps the codes of the format that it was converted from.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

import regex

from nmt.text.sentences import sentence_ranges

# A time line is known by its start, however its hours, its marks and its arrow are written.
_STAMP = r"-?\d++(?: ?[:.,;：，] ?\d++)"
_TIMES = regex.compile(rf"\s*+(?:{_STAMP}{{2,}}+\W{{1,8}}+\d++[:.,：]\d|{_STAMP}++\s*+[-–—= ]*+(?:>|→|&gt;))")
MARKUP = r"</?[A-Za-z][^<>]{0,200}>|<[\d:.]{5,12}>|\{(?:\\|[A-Za-z]:)[^{}]{0,200}\}|\{/?[bius]\}"
"""This is the pattern of a tag, and of a style code of SubStation Alpha or MicroDVD."""

_BREAK = r"\\[Nn]|(?i:\[br\]|<br ?/?>)|(?<=[^\s|])\|(?=[^\s|])"
_MARKUP, _BREAK_CODE, _LINE = regex.compile(MARKUP), regex.compile(_BREAK), regex.compile(r"([^\r\n]*)(\r*\n|\r|$)")
_CODES = rf"(?:\s|\\h|{MARKUP})*+"
# These marks open an utterance: a dash, chevrons, and the signs for music.
_LEAD = regex.compile(rf"(?:{_CODES}(?:[-‐–—]++(?!\d)|>++|(?:&gt;)++|[♪♫♬¶]++|[#*]++(?=\s)))*+(?:\s|\\h)*+")
# A sound's description or a speaker's name is translated apart from what is said.
_ASIDE = regex.compile(
    _CODES + r"(?:\[([^\[\]]++)\]:?|\(([^()]++)\)(?!\s*+[\p{Ll},.])|(\p{Lu}[\p{Lu}\d .'#]{1,30}+):(?!\S))"
)
_NOT_SPACE, _SPACE_OUTSIDE_MARKUP = regex.compile(r"\S"), regex.compile(r" (?![^<>{}]{0,200}[>}])")
_TAIL = regex.compile(rf"\s*(?:(?:[♪♫♬¶]+|(?<=\s)[#*]+)(?:\s|{MARKUP})*)*", regex.REVERSE)


def has_times(text: str) -> bool:
    """Tells whether a text has a time line."""
    return any(_TIMES.match(line[1]) for line in _LINE.finditer(text))


def utterances(text: str, language: str) -> Iterator[list[tuple[int, int]]]:
    """Yields the ranges of each utterance's lines. Between two lines lies a line end, or a code for one."""
    for cue in _cues(text):
        lines: list[tuple[int, int]] = []
        for start, end in cue:
            first = _past_lead(text, start, end)
            is_marked, aside = bool(text[start:first].strip()), _ASIDE.match(text, first, end)
            if lines and (is_marked or aside or not _goes_on(text, lines, text[first:end], language)):
                yield lines
                lines = []
            if aside:
                yield [aside.span(aside.lastindex or 0)]
                first = _past_lead(text, aside.end(), end)
            tail = _TAIL.match(text, first, end)
            if first < (last := tail.start() if tail else end):
                lines.append((first, last))
            if lines and (first >= last or text[last:end].strip()):
                yield lines
                lines = []
        if lines:
            yield lines


def unwrapped(text: str, lines: list[tuple[int, int]]) -> str:
    """Joins an utterance's lines. The end of one stays before a capital, where the model's corpus can judge it."""
    first, *others = (text[start:end].replace("\\h", " ") for start, end in lines)
    return first + "".join(("\n" if _MARKUP.sub("", line)[:1].isupper() else " ") + line for line in others)


def in_lines(text: str, count: int) -> list[str]:
    """Breaks a text into at most `count` lines: at its own line ends, and then inside its longest line."""
    lines = [line for line in text.split("\n") if line.strip()]
    if not 1 < len(lines) <= count:
        return _evenly(" ".join(lines), count) or [""]
    longest = max(range(len(lines)), key=lambda index: len(lines[index]))
    return [*lines[:longest], *_evenly(lines[longest], count - len(lines) + 1), *lines[longest + 1 :]]


def _evenly(text: str, count: int) -> list[str]:
    """Breaks a text at spaces into at most `count` lines of about equal length."""
    spaces = [space.start() for space in _SPACE_OUTSIDE_MARKUP.finditer(text)]
    lines, start = [], 0
    for left in range(count, 1, -1):
        first, even = bisect_right(spaces, _past_space(text, start)), start + (len(text) - start) / left
        after = bisect_left(spaces, even, first)
        if not (nearest := spaces[max(first, after - 1) : after + 1]):
            break
        cut = min(nearest, key=lambda place: abs(place - even))
        lines.append(text[start:cut])
        start = _past_space(text, cut)
    return [*lines, text[start:]] if start < len(text) else lines


def _past_space(text: str, place: int) -> int:
    match = _NOT_SPACE.search(text, place)
    return match.start() if match else len(text)


def _cues(text: str) -> Iterator[list[tuple[int, int]]]:
    """Yields the ranges of the lines of each run of text after the first time line."""
    lines = list(_LINE.finditer(text))
    is_times = [bool(_TIMES.match(line[1])) for line in lines]
    cue: list[tuple[int, int]] = []
    for index in range(is_times.index(True), len(lines)):  # the last line is always empty
        line = lines[index]
        is_number = line[1].strip().isdecimal() and is_times[index + 1]
        if line[1].strip() and not is_times[index] and not is_number:
            edges = [edge for code in _BREAK_CODE.finditer(text, *line.span(1)) for edge in code.span()]
            cue += zip([line.start(), *edges[1::2]], [*edges[::2], line.end(1)], strict=True)
        elif cue:
            yield cue
            cue = []


def _past_lead(text: str, start: int, end: int) -> int:
    lead = _LEAD.match(text, start, end)
    return lead.end() if lead else start


def _goes_on(text: str, lines: list[tuple[int, int]], line: str, language: str) -> bool:
    """Tells whether a line may continue those before it: no sentence has ended, and no other colour begins."""
    before, after = (_MARKUP.sub("", each).strip() for each in (text[slice(*lines[-1])], line))
    if after[:1].islower():
        return True
    style = _MARKUP.match(line)
    if style and not text.startswith(style[0], lines[0][0]) and not regex.fullmatch(r"<[biu]>", style[0]):
        return False
    return any(start < len(before) < end for start, end in sentence_ranges(f"{before} {after}", language))
