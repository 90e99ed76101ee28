"""SRT subtitles: each cue's text, or each speaker's where a cue has several."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from nmt.documents.unit import Code, Edit, Translate, Unit, edited, line_end, with_codes
from nmt.errors import UserError
from nmt.text.files import TextFile

_TIMES = re.compile(r"\s*\d+:\d+:\d+(?:[,.:]\d+)?\s*-->")
_MARKUP = re.compile(r"(</?[A-Za-z][^<>]{0,200}>|\{\\[^{}]{0,200}\})")
_DASH = re.compile(r"\s*(?:<[^<>]*>|\{[^{}]*\})*[-–—](?!\d)\s*")
_LEAD = re.compile(rf"{_DASH.pattern}|\s*(?:\{{\\[^{{}}]*\}})*")
_NOT_SPACE = re.compile(r"\S")
_SPACE_OUTSIDE_MARKUP = re.compile(r" (?![^<>{}]{0,200}[>}])")


def translate_srt(file: TextFile, text: str, languages: tuple[str, str], translate: Translate) -> str:
    speeches, newline = list(_speeches(file, text)), line_end(text)
    units = [
        Unit(with_codes(" ".join(text[start:end].split(newline)), _MARKUP, _code), _escape, start)
        for start, end in speeches
    ]
    edits = [
        Edit(start, end, newline.join(_in_lines(new, text.count(newline, start, end) + 1)))
        for (start, end), new in zip(speeches, translate(units), strict=True)
        if new is not None
    ]
    return edited(text, edits)


def _speeches(file: TextFile, text: str) -> Iterator[tuple[int, int]]:
    """The ranges of the lines that are read as one."""
    lines = [line for line in re.finditer(r"[^\r\n]+", text) if line[0].strip()]
    is_times = [bool(_TIMES.match(line[0])) for line in lines]
    if not any(is_times):
        raise UserError(f"{file} has no time codes, so it is not an SRT file. For plain lines, give --lines.")
    start, end, newline = 0, 0, line_end(text)
    for index in range(is_times.index(True), len(lines)):
        line, is_last = lines[index], index + 1 == len(lines)
        is_text = not is_times[index] and not (line[0].strip().isdecimal() and not is_last and is_times[index + 1])
        if end and (not is_text or _DASH.match(line[0]) or text[end : line.start()].strip(" \t") != newline):
            yield start, end
            end = 0
        if is_text:
            lead = _LEAD.match(line[0])
            start, end = (
                start if end else line.start() + (lead.end() if lead else 0),
                line.start() + len(line[0].rstrip()),
            )
    if end:
        yield start, end


def _code(markup: str, number: int) -> Code:
    return Code(markup, markup if markup.startswith("<") else f'<wbr id="{number}"/>')


def _escape(text: str) -> str:
    """SRT has no escapes, so what would be markup or a new cue gives way to something like it."""
    text = re.sub(r"<(?=/?[A-Za-z])", "‹", re.sub(r"[\r\n]+", " ", text))
    return text.replace("-->", "→").replace("{\\", "{")


def _in_lines(text: str, count: int) -> list[str]:
    """Of about equal length, and as many as there were."""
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
    found = _NOT_SPACE.search(text, place)
    return found.start() if found else len(text)
