"""Finds what is not language by its form alone: tags, placeholders, codes and numbers."""

import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import regex

from nmt.text.words import UNSPACED

_W = rf"[\w--[{UNSPACED}]]"  # so that a code ends where Chinese goes on
_NAME = rf"[{_W}+~-]{{1,200}}+"
_IN_URL = rf"[^\s<>\"“”„«»()\[\]{UNSPACED}\u3000-\u303f\uff00-\uffef]"
_ATTRIBUTES = r"""(?:\s+[\w:.@-]+(?:\s*=\s*(?:"[^"]{0,4000}"|'[^']{0,4000}'|[^\s"'<>]+(?<!/)))?){0,50}+\s*"""
_ELEMENT = r"[A-Za-z][\w:.-]{0,80}+"
_PATTERNS = {
    "tag": [
        rf"<(?P<native>bpt|ept){_ATTRIBUTES}>.{{0,4000}}?</(?P=native)>",
        rf"<(?i:br|hr|wbr)\d*{_ATTRIBUTES}/?>",
        rf"</(?:{_ELEMENT}|\d+)\s*>|<(?!(?:ph|it|ut|img|input)\b)(?:{_ELEMENT}|\d+){_ATTRIBUTES}>",
    ],
    "placeholder": [
        rf"<(?P<inline>ph|it|ut){_ATTRIBUTES}>.{{0,4000}}?</(?P=inline)>|<(?:{_ELEMENT}|\d+){_ATTRIBUTES}/?>",
        r"<!--.{0,4000}?-->|<\?.{1,4000}?\?>|<%.{1,400}?%>",
        r"%#@\w+@|%[A-Z_]{2,40}%|%(?:\d+\$|\(\w+\))?[-+#0']{0,5}(?:\d{1,9}|\*(?:\d+\$)?)?(?:\.(?:\d{1,9}|\*(?:\d+\$)?))?"
        r"(?:<PRI\w+>|(?:hh|ll|[hlLjzt])?[diuoxXfFeEgGaAcCsSpn]|[a-zA-Z@])|%%|%\d+",
        r"[$%#]?\{\{[^{}]{0,200}\}\}\}?|[$%#]\{[^{}]{0,200}\}|\{%.{1,200}?%\}|\$\([\w.]+\)|\$[A-Za-z_][A-Za-z0-9_]*",
        r"\{[^{}\s]{0,200}\}|\{ [\w.$]+ \}|\{\w+(?:(?:, ?|:)[^{},]{1,40}){1,3}\}",
    ],
    "code": [
        rf"(?<!{_W})(?:[A-Za-z][A-Za-z0-9+]{{1,20}}://|(?i:www\.|mailto:))(?:{_IN_URL}|\({_IN_URL}*+\))+(?<![.,;:!?'’])",
        rf"(?<![{_W}.+-])[{_W}.+-]{{1,200}}+@{_NAME}(?:\.{_NAME})*",
        rf"(?<!{_W})(?:[A-Za-z]:|\\)(?:\\{_NAME}(?:\.{_NAME})*(?:(?: [{_W}()]{{1,40}}+){{1,3}}(?=\\))?)+\\?",
        r"(?<!\S)[:;]-?[()DP](?!\S)",
        rf"(?<![{_W}/>%)\]])(?:~|\.\.?)?(?:/\.?{_NAME}(?:\.{_NAME})*)+/?",
        # A file or host name. `e.g.` is none, nor is a full stop that lacks its space.
        rf"(?<![{_W}/.~+-])(?:{_NAME}[/\\]){{0,20}}(?:{_NAME}\.){{1,20}}(?:[a-z][A-Za-z0-9_]+|(?<=\w{{3}}\.)[a-z]|[A-Z]{{2,4}})"
        rf"(?![{_W}])(?:/{_IN_URL}*(?<![.,;:!?'’]))?",
        rf"(?<![{_W}.)\]\"])\.[a-z]{_W}+",
        rf"(?<![{_W}-])(?:--[A-Za-z][A-Za-z0-9-]*+|(?<![^\s\[(|'\"])-[A-Za-z](?!{_W})|[@#][\p{{L}}&&{_W}]{_W}*)",
        r"&(?:[A-Za-z]\w{1,30}|#\d+|#x[0-9A-Fa-f]+);|\\[nrt]|`[^`']{1,200}`",
        # An identifier has an underscore, or a letter before a digit.
        rf"(?<!{_W})(?={_W}{{0,200}}?(?:_{_W}|{_W}_|\p{{L}}\d)){_W}++(?:\.\d+)*",
    ],
    "number": [
        rf"(?:(?<![{_W})\]%-])[-+−±#])?\p{{Sc}}?(?:(?<![^\s(])\.)?\d++(?:[.,:/'’\u202f\u00a0\u066b\u066c–-]\d++)*+"
        r"(?:%(?![sd](?!\p{L}))|[‰\p{Sc}])?"
    ],
}
_MAY_HOLD_ONE = re.compile(r"[\d%{$<&@#\\/_`:;-]|\.\w")
_TAG = regex.compile(r"<(/?)([\w:.-]+)")
_VOID = regex.compile(r"(?i:br|hr|wbr)\d*")
_BLOCK = regex.compile(r"p|div|li|[uod]l|d[dt]|t[drh]|table|h[1-6r]|blockquote")
_BARE_OPENING = regex.compile(r"<[^\W\d][^\d<>=/]*>")


class Span(NamedTuple):
    start: int
    end: int
    kind: str
    text: str


@cache  # compiling it takes longer than translating a line
def _any_span() -> regex.Pattern[str]:
    kinds = (f"(?P<{kind}>{'|'.join(forms)})" for kind, forms in _PATTERNS.items())
    return regex.compile("|".join(kinds), regex.V1 | regex.S)


@lru_cache(maxsize=8)  # several stages ask about one text in turn
def find_spans(text: str) -> tuple[Span, ...]:
    if not _MAY_HOLD_ONE.search(text):
        return ()
    return tuple(Span(*found.span(), str(found.lastgroup), found[0]) for found in _any_span().finditer(text))


def replace_spans(text: str, spans: Sequence[Span], new: Callable[[Span], str]) -> str:
    """The spans are in order, and do not overlap."""
    parts, place = list[str](), 0
    for span in spans:
        parts += text[place : span.start], new(span)
        place = span.end
    return "".join(parts) + text[place:]


def tag_name(tag: str) -> tuple[str, bool]:
    """Its name, and whether it closes. TMX and XLIFF close a `bpt` with an `ept`."""
    found = _TAG.match(tag)
    assert found
    name = found[2].lower()
    return ("bpt", True) if name == "ept" else (name, bool(found[1]))


def is_break(tag: str) -> bool:
    return bool(_VOID.fullmatch(tag_name(tag)[0]))


def tag_mates(spans: Sequence[Span]) -> dict[Span, Span]:
    """The other tag of each pair that nests properly, both ways round."""
    mates: dict[Span, Span] = {}
    unclosed: list[Span] = []
    depths: dict[str, list[int]] = {}
    for span in (span for span in spans if span.kind == "tag" and not is_break(span.text)):
        name, closes = tag_name(span.text)
        if not closes:
            depths.setdefault(name, []).append(len(unclosed))
            unclosed.append(span)
        elif depths.get(name):
            depth = depths[name][-1]
            mates[span], mates[unclosed[depth]] = unclosed[depth], span
            while len(unclosed) > depth:
                depths[tag_name(unclosed.pop().text)[0]].pop()
    return mates


def is_bare_opening(tag: str) -> bool:
    """Such as `<file>`. With no mate, it more likely stands for a word than marks one up."""
    return bool(_BARE_OPENING.fullmatch(tag)) and not is_break(tag) and not is_block(tag)


def bare_openings(text: str) -> list[str]:
    """Also those such as `<файл>`, which `find_spans` misses because a tag starts with a Latin letter."""
    return list(filter(is_bare_opening, _BARE_OPENING.findall(text))) if "<" in text else []


def is_block(tag: str) -> bool:
    return bool(_BLOCK.fullmatch(tag_name(tag)[0]))
