"""Translates SRT subtitles: each cue's text, or each speaker's where a cue has several."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from nmt.config.schema import Languages
from nmt.documents.unit import Code, Edit, Translate, Unit, edited, line_end, translation_edits, with_codes
from nmt.errors import UserError
from nmt.text.files import TextFile

_TIMES = re.compile(r"\s*\d+:\d+:\d+(?:[,.:]\d+)?\s*-->")
_MARKUP = re.compile(r"(</?[A-Za-z][^<>]{0,200}>|\{\\[^{}]{0,200}\})")
_DASH = re.compile(r"\s*(?:<[^<>]*>|\{[^{}]*\})*[-–—](?!\d)\s*")
_LEAD = re.compile(rf"{_DASH.pattern}|\s*(?:\{{\\[^{{}}]*\}})*")
_NOT_SPACE = re.compile(r"\S")
_SPACE_OUTSIDE_MARKUP = re.compile(r" (?![^<>{}]{0,200}[>}])")


def translate_srt(file: TextFile, text: str, languages: Languages, translate: Translate) -> str:
    """Returns the subtitles translated, with each speech on as many lines as before."""
    placed, edits, newline = [], [], line_end(text)
    for start, end in _speeches(file, text):
        parts = with_codes(text[start:end].replace(newline, " "), _MARKUP, _code)
        placed.append(((start, end), Unit(parts, _escape, start)))
    for start, end, new in translation_edits(placed, translate):
        edits.append(Edit(start, end, newline.join(_in_lines(new, text.count(newline, start, end) + 1))))
    return edited(text, edits)


def _speeches(file: TextFile, text: str) -> Iterator[tuple[int, int]]:
    """Yields the range of each run of lines that one speaker says in one cue."""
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
            if not end:  # a speech starts after its dash and its position codes
                start = line.start() + (lead.end() if (lead := _LEAD.match(line[0])) else 0)
            end = line.start() + len(line[0].rstrip())
    if end:
        yield start, end


def _code(markup: str, number: int) -> Code:
    return Code(markup, markup if markup.startswith("<") else f'<wbr id="{number}"/>')


def _escape(text: str) -> str:
    """Replaces what would be read as markup or as a new cue with something like it, since SRT has no escapes."""
    text = re.sub(r"<(?=/?[A-Za-z])", "‹", re.sub(r"[\r\n]+", " ", text))
    return text.replace("-->", "→").replace("{\\", "{")


def _in_lines(text: str, count: int) -> list[str]:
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
