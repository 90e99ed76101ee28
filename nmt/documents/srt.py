"""Translates SRT subtitles: each cue's text, or each utterance where a cue has several."""

import re
from bisect import bisect_left, bisect_right
from itertools import pairwise

from nmt.config.schema import Languages
from nmt.documents.unit import Edit, Translate, Unit, edited, with_codes
from nmt.errors import UserError
from nmt.languages import base_code
from nmt.text.codes import Code
from nmt.text.files import TextFile
from nmt.text.inline import tag_code
from nmt.text.subtitles import MARKUP, has_times, utterances

_MARKUP = re.compile(f"({MARKUP})")
_NOT_SPACE = re.compile(r"\S")
_SPACE_OUTSIDE_MARKUP = re.compile(r" (?![^<>{}]{0,200}[>}])")


def translate_srt(file: TextFile, text: str, languages: Languages, translate: Translate) -> str:
    """Returns the subtitles translated, with each utterance on as many lines as before."""
    if not has_times(text):
        raise UserError(f"{file} has no time codes, so it is not an SRT file. For plain lines, give --lines.")
    found, edits = list(utterances(text, base_code(languages[0]))), []
    units = [Unit(with_codes(_joined(text, lines), _MARKUP, _code), _escape, lines[0][0]) for lines in found]
    for lines, result in zip(found, translate(units), strict=True):
        if result and result.written is not None:
            breaks = [text[end:start] for (_, end), (start, _) in pairwise(lines)]
            first, *others = _in_lines(result.written, len(lines))
            edits.append(Edit(lines[0][0], lines[-1][1], first + "".join(map(str.__add__, breaks, others))))
    return edited(text, edits)


def _joined(text: str, lines: list[tuple[int, int]]) -> str:
    """Joins an utterance's lines. The end of one stays before a capital, where the model's corpus can judge it."""
    first, *others = (text[start:end].replace("\\h", " ") for start, end in lines)
    return first + "".join(("\n" if _MARKUP.sub("", line)[:1].isupper() else " ") + line for line in others)


def _code(markup: str, number: int) -> Code:
    return tag_code(markup if re.match("</?[A-Za-z]", markup) else f'<wbr id="{number}"/>', markup)


def _escape(text: str) -> str:
    """Replaces what would be read as markup or as a new cue with something like it, since SRT has no escapes."""
    text = re.sub(r"<(?=/?[A-Za-z])", "‹", re.sub(r"\s*[\r\n]\s*", "\n", text))
    return text.replace("-->", "→").replace("{\\", "{")


def _in_lines(text: str, count: int) -> list[str]:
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
