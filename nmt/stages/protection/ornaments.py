"""The stage for what dresses a sentence up: a bullet, quotes round it, Markdown's emphasis and a menu's access key."""

from dataclasses import replace

import regex

from nmt.stages.stage import Draft, Passage, Segment, changed
from nmt.text.spans import find_spans, replace_spans
from nmt.text.words import WORD, has_words

_MAY_HAVE_ONE = regex.compile(r"^[^\w<]|[*_~&]")
_BULLET = regex.compile(r"(?:(?:[-–—*•>]|#{1,6}) )*")
_WRAPPED = regex.compile(r'"[^"]+"|“[^“”]+”|„[^„“]+“|«[^«»]+»|\([^()]+\)|\[[^][]+\]')
_EMPHASIS = regex.compile(r"(?<![\w*~])(\*{1,3}|__?|~~)(?=\p{L})([^*_~]{1,500}?)(?<=\S)\1(?![\w*~])")
_ACCESS_KEY = regex.compile(r"&(?=\p{L})(?!\w+[;=])(?!(?<=\p{Lu}&)\p{Lu})|(?<![\w%])_(?=\p{Lu}\p{Ll}+\b)")
_MARK_TAG = regex.compile(r"</?(nmt-mark\d+)>")
_LONGEST_LABEL = 8  # words


def keep_ornaments(segment: Segment) -> Passage | None:
    if not _MAY_HAVE_ONE.search(segment.text):
        return None
    before, text, after = _unwrapped(segment.text)
    marks: dict[str, str] = {}  # by the name of the tag that stands for each

    def as_tags(found: regex.Match[str]) -> str:  # which then find their words as any tags do
        marks[name := f"nmt-mark{len(marks) + 1}"] = found[1]
        return f"<{name}>{found[2]}</{name}>"

    text = _EMPHASIS.sub(as_tags, text)
    key = _access_key(text)
    text = text[: key.start()] + text[key.end() :] if key else text
    if text == segment.text or not has_words(text):
        return None

    def finish(draft: Draft) -> Draft:
        done = _with_access_key(draft.text, key[0], key.string[key.end()]) if key else draft.text
        done = _MARK_TAG.sub(lambda tag: marks.get(tag[1], tag[0]), done)
        return draft.with_text(before + done + after)

    matches = () if before or after else segment.matches  # they would have these too
    return changed(replace(segment, text=text, matches=matches), finish)


def _unwrapped(text: str) -> tuple[str, str, str]:
    bullet = _BULLET.match(text)
    start, end = bullet.end() if bullet else 0, len(text)
    if _WRAPPED.fullmatch(text, start) and text[-2] in ".!?…":
        start, end = start + 1, end - 1
    inner = text[start:end]
    start, end = end - len(inner.lstrip()), start + len(inner.rstrip())
    return text[:start], text[start:end], text[end:]


def _access_key(label: str) -> regex.Match[str] | None:
    """Its one mark, as in `Save &As` or `_Open`."""
    if label.count(" ") >= _LONGEST_LABEL or label.count("&") + label.count("_") != 1:
        return None
    found = _ACCESS_KEY.search(label)
    return None if found and any(span.start < found.start() < span.end for span in find_spans(label)) else found


def _with_access_key(text: str, mark: str, letter: str) -> str:
    """Before the same letter, or else the first."""
    text = regex.sub(rf"{mark}(?=\p{{L}})", "", text)
    masked = replace_spans(text, find_spans(text), lambda span: " " * len(span.text))
    found = regex.search(regex.escape(letter), masked, regex.I) or WORD.search(masked)
    return text[: found.start()] + mark + text[found.start() :] if found else f"{text}({mark}{letter.upper()})"
