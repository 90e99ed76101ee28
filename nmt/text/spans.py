"""Finds the spans of a text that are not language, by their form alone: tags, placeholders, codes and numbers."""

import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import regex

from nmt.text.words import UNSPACED

_W = rf"[\w--[{UNSPACED}]]"  # a word character of a script with spaces, so that a code ends where Chinese goes on
_NAME = rf"[{_W}+~-]{{1,200}}+"
_IN_URL = rf"[^\s<>\"“”„«»()\[\]{UNSPACED}\u3000-\u303f\uff00-\uffef]"
_ATTRIBUTES = r"""(?:\s+[\w:.@-]+(?:\s*=\s*(?:"[^"]{0,4000}"|'[^']{0,4000}'|[^\s"'<>]+(?<!/)))?){0,50}+\s*"""
_ELEMENT = r"[A-Za-z][\w:.-]{0,80}+"
_PATTERNS = {
    "tag": [
        # A paired code of TMX or XLIFF with its content, a break, and any other opening or closing tag.
        rf"<(?P<native>bpt|ept){_ATTRIBUTES}>.{{0,4000}}?</(?P=native)>",
        rf"<(?i:br|hr|wbr)\d*{_ATTRIBUTES}/?>",
        rf"</(?:{_ELEMENT}|\d+)\s*>|<(?!(?:ph|it|ut|img|input)\b)(?:{_ELEMENT}|\d+){_ATTRIBUTES}>",
    ],
    "placeholder": [
        # A single code of TMX or XLIFF, an empty element, a comment, an instruction, and a code's anchor.
        rf"<(?P<inline>ph|it|ut){_ATTRIBUTES}>.{{0,4000}}?</(?P=inline)>|<(?:{_ELEMENT}|\d+){_ATTRIBUTES}/?>",
        r"<!--.{0,4000}?-->|<\?.{1,4000}?\?>|<%.{1,400}?%>|\ufffc",
        # The formats of printf and its relatives.
        r"%#@\w+@|%[A-Z_]{2,40}%|%(?:\d+\$|\(\w[\w .-]{0,80}\))?[-+#0']{0,5}(?:\d{1,9}|\*(?:\d+\$)?)?"
        r"(?:\.(?:\d{1,9}|\*(?:\d+\$)?))?(?:<PRI\w+>|(?:hh|ll|[hlLjzt])?[diuoxXfFeEgGaAcCsSpn]|[a-zA-Z@])|%%|%\d+",
        # The variables of templates and shells, and the fields of format strings.
        r"[$%#]?\{\{\{?[^{}]{0,200}\}\}\}?|[$%#]\{[^{}]{0,200}\}|\{%.{1,200}?%\}|\$\([\w.]+\)|\$[A-Za-z_][A-Za-z0-9_]*",
        r"\{[^{}\s]{0,200}\}|\{ [\w.$]+ \}|\{\w+(?:(?:, ?|:)[^{},]{1,40}){1,3}\}",
    ],
    "code": [
        # A URL, an e-mail address, a Windows path, a smiley, and a Unix path.
        rf"(?<!{_W})(?:[A-Za-z][A-Za-z0-9+]{{1,20}}://|(?i:www\.|mailto:))(?:{_IN_URL}|\({_IN_URL}*+\))+(?<![.,;:!?'’])",
        rf"(?<![{_W}.+-])[{_W}.+-]{{1,200}}+(?:['’][{_W}.+-]{{1,200}}+)?@{_NAME}(?:\.{_NAME})*",
        rf"(?<!{_W})(?:[A-Za-z]:|\\)(?:\\{_NAME}(?:\.{_NAME})*(?:(?: [{_W}()]{{1,40}}+){{1,3}}(?=\\))?)+\\?",
        r"(?<!\S)[:;]-?[()DP](?!\S)",
        rf"(?<![{_W}/>%)\]])(?:~|\.\.?)?(?:/\.?{_NAME}(?:\.{_NAME})*)+/?",
        # A file or host name. `e.g.` is none, nor is a full stop that lacks its space.
        rf"(?<![{_W}/.~+-])(?:{_NAME}[/\\]){{0,20}}(?:{_NAME}\.){{1,20}}(?:[a-z][A-Za-z0-9_]+|(?<=\w{{3}}\.)[a-z]|[A-Z]{{2,4}})"
        rf"(?![{_W}])(?:/{_IN_URL}*(?<![.,;:!?'’]))?",
        # A file extension, an option, a handle or hashtag, a TeX command, an entity, an escape, and code in backticks.
        rf"(?<![{_W}.)\]\"])\.[a-z]{_W}+",
        rf"(?<![{_W}-])(?:--[A-Za-z][A-Za-z0-9-]*+|(?<![^\s\[(|'\"])-[A-Za-z](?!{_W})|[@#][\p{{L}}&&{_W}]{_W}*)",
        r"\\[a-z]{3,30}\*?(?:\{[^{}]{1,200}\})+",
        r"&(?:[A-Za-z]\w{1,30}|#\d+|#x[0-9A-Fa-f]+);|\\[nrt]|`[^`']{1,200}`",
        # An identifier has an underscore, or a letter before a digit.
        rf"(?<!{_W})(?={_W}{{0,200}}?(?:_{_W}|{_W}_|\p{{L}}\d)){_W}++(?:\.\d+)*",
    ],
    "number": [
        rf"(?:(?<![{_W})\]%-])[-+−±#])?\p{{Sc}}?(?:(?<![^\s(])\.)?\d++(?:[.,:/'’\u202f\u00a0\u066b\u066c–-]\d++)*+"
        r"(?:[eE][-+−]?\d{1,3}\b)?(?:%(?![sd](?!\p{L}))|[‰\p{Sc}])?"
    ],
}
_MAY_HAVE_SPAN = re.compile(r"[\d%{$<&@#\\/_`:;\ufffc-]|\.\w")  # a quick test that most prose fails
# Each span has one of these signs before its first space. A hyphen after a letter is none, nor is a word's last stop.
_SIGN_OF_SPAN = re.compile(r"[\d%{$<&@#\\/_`\ufffc:;.-](?<![A-Za-z]-)(?<![:;.](?![^ ]))")
_SIGN_OF_PLACEHOLDER = re.compile("[<%${\ufffc]")
_UNNUMBERED = regex.compile(r"%(?!%|\d+(?:\$|$)|[({]|[A-Z_]+%)|\{(?:[:!][^}]*)?\}")
_TAG = regex.compile(r"<(/?)([\w:.-]+)")
_VOID = regex.compile(r"(?i:br|hr|wbr)\d*")
_BLOCK = regex.compile(r"p|div|li|[uod]l|d[dt]|t[drh]|table|h[1-6r]|blockquote")
_BARE_OPENING = regex.compile(r"<[^\W\d][^\d<>=/]*>")


class Span(NamedTuple):
    """Holds a range of a text, with its kind and its content."""

    start: int
    end: int
    kind: str
    text: str


@cache  # compiling it takes longer than translating a line
def _next_span() -> regex.Pattern[str]:
    """Returns a pattern that matches up to the end of the first span, if that starts before the next space."""
    kinds = (f"(?P<{kind}>{'|'.join(forms)})" for kind, forms in _PATTERNS.items())
    return regex.compile(f"[^ ]*?(?:{'|'.join(kinds)})", regex.V1 | regex.S)


@lru_cache(maxsize=8)  # several stages ask about one text in turn
def find_spans(text: str) -> tuple[Span, ...]:
    """Returns the spans of a text in order. They do not overlap."""
    if not _MAY_HAVE_SPAN.search(text):
        return ()
    spans, done = [], 0
    while sign := _SIGN_OF_SPAN.search(text, done):  # the patterns are slow, and so are not tried on plain words
        if match := _next_span().match(text, max(done, text.rfind(" ", done, sign.start()) + 1)):
            kind = str(match.lastgroup)
            spans.append(Span(*match.span(kind), kind, match[kind]))
            done = match.end()
        else:
            done = text.find(" ", sign.end()) + 1 or len(text)
    return tuple(spans)


def placeholders_and_tags(text: str) -> list[Span]:
    """Returns those of a text's spans that are placeholders or tags."""
    if not _SIGN_OF_PLACEHOLDER.search(text):
        return []
    return [span for span in find_spans(text) if span.kind in ("placeholder", "tag")]


def replace_spans(text: str, spans: Sequence[Span], new: Callable[[Span], str]) -> str:
    """Replaces each span by `new(span)`. The spans must be in order, and must not overlap."""
    if not spans:
        return text
    parts: list[str] = []
    position = 0
    for span in spans:
        parts += text[position : span.start], new(span)
        position = span.end
    return "".join(parts) + text[position:]


def tag_name(tag: str) -> tuple[str, bool]:
    """Returns a tag's name, and whether it is a closing tag. TMX and XLIFF close a `bpt` with an `ept`."""
    match = _TAG.match(tag)
    assert match
    name = match[2].lower()
    return ("bpt", True) if name == "ept" else (name, bool(match[1]))


def is_break(tag: str) -> bool:
    """Tells whether the tag is a break that has no closing tag, such as `<br>`."""
    return bool(_VOID.fullmatch(tag_name(tag)[0]))


def must_keep_order(span: Span) -> bool:
    """Tells whether a program fills this placeholder by position, as with `%s`, so that it may not pass another."""
    return span.kind == "placeholder" and bool(_UNNUMBERED.search(span.text))


def is_bare_opening(tag: str) -> bool:
    """Tells whether a tag looks like `<file>`. Unless it is closed, it more likely stands for a word than marks one."""
    return bool(_BARE_OPENING.fullmatch(tag)) and not is_break(tag) and not is_block(tag)


def bare_openings(text: str) -> list[str]:
    """Returns a text's bare opening tags, including those in other scripts, which `find_spans` misses: `<файл>`."""
    return list(filter(is_bare_opening, _BARE_OPENING.findall(text))) if "<" in text else []


def is_block(tag: str) -> bool:
    """Tells whether the tag belongs to an HTML block, such as a paragraph or a list item."""
    return bool(_BLOCK.fullmatch(tag_name(tag)[0]))
