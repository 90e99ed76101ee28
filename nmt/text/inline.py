"""Reads the codes that a text spells out itself: tags, other pairs, template statements and Weblate's masks."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

import regex

from nmt.text.codes import ANCHOR, Boundary, Code, CodedText, Part, from_parts
from nmt.text.spans import Span, find_spans, is_bare_opening, is_block, is_break, must_keep_order, tag_name

_MAY_HAVE_CODE = re.compile(rf"[<\\{ANCHOR}]|\[X\d|\{{%|[\[{{;]/|\]\(|(?:\}}|%s|\$s|\)s|%\d)[^\W\d]{{2}}")
# These are tags in any brackets, such as `[url=a.org]` or `{/b}`.
_BRACKETED = regex.compile(
    r"(?P<bracket>\[\[?|\{\{?|<|&lt;)(?:(?P<closes>/)|#)?(?P<name>[A-Za-z][\w-]{0,40}+)"
    r"(?:[= ][^\[\]{}<>]{1,300}?)?(?:\]\]?|\}\}?|>|&gt;)"
)
_LINK = regex.compile(r"(?<![\w\]])(!?\[)[^\[\]]{1,300}(\]\([^\s()]{1,500}(?: \"[^\"]{0,200}\")?\))")
_HUGGED = regex.compile(r"\p{L}{2}(?:[^%{}\n]*+(?<=[\p{L}.!?]))?")
_MASKS = re.compile(r"((?:\[X\d+X\])+)")
_HALF = re.compile(r'<(?:(?P<opens>bx|sc|sm)|ex|ec|em) [^<>]*?\b(?:r?id|startRef)="(?P<id>[^"]*)"[^<>]*/>')
# Angular writes each tag of a template as an empty code, whose name tells what it was.
_ANGULAR = re.compile(r'<x id="(?:(?P<opens>START_)|(?P<closes>CLOSE_)|(?=LINE_BREAK))(?P<name>\w+?)(?:_\d+)?"[^<>]*/>')
_ANGULAR_BLOCK = re.compile(r"\w*LIST(?:_ITEM)?|PARAGRAPH|HEADING_LEVEL\d|TABLE\w*|TAG_DIV|BLOCK_\w+")
_Range = tuple[int, int]
_ESCAPES: dict[str, Boundary] = {r"\n": "line", r"\r": "line", r"\t": "block"}


def coded(parts: Iterable[Part]) -> CodedText:
    """Makes a text of these parts, with the tags that their prose spells out as codes too."""
    parts = list(parts)
    tags = [tag for part in parts if isinstance(part, str) for tag in _bracketed_tags(part)]
    paired = {name for name, tag in tags if tag["closes"]} & {name for name, tag in tags if not tag["closes"]}
    parts = [each for part in parts for each in (_read(part, paired) if isinstance(part, str) else [part])]
    closed = {part.pair for part in parts if isinstance(part, Code) and part.kind == "closing"}
    return from_parts([part.shown if isinstance(part, Code) and _is_word(part, closed) else part for part in parts])


def parsed(line: str) -> CodedText:
    """Reads a plain line as prose and codes."""
    return coded([line]) if _MAY_HAVE_CODE.search(line) else CodedText(line)


def untagged(line: str) -> str:
    """Returns a line's prose, in which the codes that stand for words are spelt out."""
    if not (text := parsed(line)).marks:
        return line
    words = ((at, at + 1, code.shown) for at, code, _ in text.marks if code.kind == "word")
    return re.sub("  +", " ", text.edited(words).text).strip()


def tag_code(tag: str, raw: str | None = None) -> Code:
    """Returns the code for a tag, an empty element or a placeholder, whose form tells its kind."""
    if half := _HALF.fullmatch(tag):
        return Code(raw, tag, "opening" if half["opens"] else "closing", f"#{half['id']}")
    if angular := _ANGULAR.fullmatch(tag):
        if not (angular["opens"] or angular["closes"]):
            return Code(raw, tag, "point", boundary="line")
        boundary: Boundary = "block" if _ANGULAR_BLOCK.fullmatch(angular["name"]) else ""
        return Code(raw, tag, "opening" if angular["opens"] else "closing", angular["name"], boundary)
    if tag.startswith(("<!--", "<?", "<%", "{%")):
        is_word = tag.startswith(("<?=", "<?php echo", "<%=", "<%-"))
        return Code(raw, tag, "word" if is_word else "point", boundary="" if is_word or tag[1] == "!" else "block")
    if [span.kind for span in find_spans(tag)] != ["tag"]:
        return Code(raw, tag)
    name, closes = tag_name(tag)
    boundary = "block" if is_block(tag) else "line" if is_break(tag) and name != "wbr" else ""
    return Code(raw, tag, "point" if is_break(tag) else "closing" if closes else "opening", name, boundary)


def _is_word(code: Code, closed: set[str]) -> bool:
    """Tells whether a tag is rather a word in brackets, as `<file>` is where nothing closes it."""
    return code.raw is None and code.kind == "opening" and code.pair not in closed and is_bare_opening(code.shown)


def _read(prose: str, paired: set[str]) -> Iterator[Part]:
    if not paired and not _MAY_HAVE_CODE.search(prose):
        yield prose
        return
    for part in _with_masks(prose):
        if isinstance(part, Code):
            yield part
            continue
        for index, stretch in enumerate(part.split(ANCHOR)):
            if index:
                yield Code(None, ANCHOR)
            codes = {span[:2]: code for span in find_spans(stretch) if (code := _code_of(span))}
            codes |= _pairs(stretch, paired)
            done = 0
            for start, end in sorted(codes, key=lambda edges: (edges[0], -edges[1])):
                if start >= done:
                    yield from (stretch[done:start], codes[start, end])
                    done = end
            yield stretch[done:]


def _pairs(text: str, paired: set[str]) -> dict[_Range, Code]:
    """Finds by their ranges the codes that enclose words, though they are no tags of HTML or XML."""
    spans = find_spans(text)
    inside = {offset for span in spans for offset in range(span.start + 1, span.end)}
    codes = {
        tag.span(): Code(None, tag[0], "closing" if tag["closes"] else "opening", name)
        for name, tag in _bracketed_tags(text)
        if name in paired and inside.isdisjoint(tag.span())
    }
    links = ((link.span(1), link.span(2)) for link in _LINK.finditer(text))
    for opening, closing in (*links, *_hugging_pairs(text, spans)):
        if inside.isdisjoint(opening + closing) and opening not in codes and closing not in codes:
            codes[opening] = Code(None, text[slice(*opening)], "opening", f"@{opening}")
            codes[closing] = Code(None, text[slice(*closing)], "closing", f"@{opening}")
    return codes


def _bracketed_tags(text: str) -> Iterator[tuple[str, regex.Match[str]]]:
    """Yields what may be half of a pair, such as `[b]`, `{{/a}}` or `<size=9>`, with the name of that pair."""
    for tag in _BRACKETED.finditer(text):
        if tag["bracket"] != "<" or tag["closes"] or text[tag.end("name")] == "=":
            yield tag["bracket"].strip("<") + tag["name"].lower(), tag


def _hugging_pairs(text: str, spans: Iterable[Span]) -> Iterator[tuple[_Range, _Range]]:
    """Yields the ranges of two placeholders that a program fills with tags, as in `Read %1$sthe manual%2$s`."""
    fields = [span for span in spans if span.kind == "placeholder" and not _code_of(span)]
    for first, last in pairwise(fields):
        is_apart = not (text[first.start - 1 : first.start] + text[last.end : last.end + 1]).strip(" \n.,;:!?()")
        may_move = len(fields) == 2 or not any(map(must_keep_order, (first, last)))
        if is_apart and may_move and _HUGGED.fullmatch(text, first.end, last.start) and first.text[-1] != "d":
            yield first[:2], last[:2]


def _code_of(span: Span) -> Code | None:
    if span.text in _ESCAPES:
        return Code(None, span.text, "point", boundary=_ESCAPES[span.text])
    return tag_code(span.text) if span.kind in ("tag", "placeholder") and span.text.startswith(("<", "{%")) else None


def _with_masks(prose: str) -> list[Part]:
    """Splits a text at Weblate's masks, such as `[X4X]`, which hide tags and placeholders alike.

    Only their places tell them apart: masks before a word, and the next ones after a word, are a pair.
    """
    parts: list[Part] = list(stretches := _MASKS.split(prose))
    unclosed: list[int] = []
    for index in range(1, len(parts), 2):
        before, after = stretches[index - 1][-1:], stretches[index + 1][:1]
        parts[index] = Code(None, stretches[index])
        if unclosed and before.strip() and (before.isalnum() or not after.isalnum()):
            opening = unclosed.pop()
            parts[opening] = Code(None, stretches[opening], "opening", "mask")
            parts[index] = Code(None, stretches[index], "closing", "mask")
        elif after.strip() and after not in ".,;:!?)]":
            unclosed.append(index)
    return parts
