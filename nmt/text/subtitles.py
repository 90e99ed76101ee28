"""Finds the utterances of SRT subtitles, which often keep the codes of the format that they were converted from."""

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
