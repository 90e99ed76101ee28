"""Translates HTML: each block's text with its inline tags, and the attributes that people read."""

import html
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from nmt.config.schema import Languages
from nmt.documents.html_tree import CODE, READINGS, VOID, HtmlTree, names
from nmt.documents.markup import Markup, Token, attribute_values
from nmt.documents.unit import Edit, Placed, Translate, Unit, edited, translation_edits
from nmt.languages import same_language
from nmt.text.codes import Code, Part
from nmt.text.files import TextFile
from nmt.text.inline import tag_code
from nmt.text.words import has_words

_CONTROLS = names("a button label")
_PHRASING = names(
    "abbr acronym b bdi bdo big br cite data del dfn em font i img input ins mark nobr q rb ruby s small span "
    "strike strong sub sup time u wbr"
)

_INLINE = CODE | _CONTROLS | _PHRASING
_READ_ATTRIBUTES = names("alt title placeholder aria-label aria-description aria-placeholder aria-valuetext")
_OWN_ATTRIBUTES = {
    "th": "abbr",
    "a": "download",
    "area": "download",
    "optgroup": "label",
    "option": "label",
    "track": "label",
}
_READ_METADATA = re.compile(r"(?i)keywords|application-name|(?:(?:og|twitter):)?(?:description|title|image:alt)")
_REFERENCE = re.compile(r"&#?\w+;")
_SPACE = " \t\r\n\f"
_SPACES = re.compile(f"[{_SPACE}]+")


_Item = tuple[int, int]
"""The first and the last token of one text, one tag, or one whole element that is left alone."""


def translate_html(file: TextFile, text: str, languages: Languages, translate: Translate) -> str:
    """Returns the page with its text translated, and its `lang` set to the target language."""
    # The attributes go first, since a tag that has one may move with its words.
    page = original = _Page(file, text)
    edits = list(page.language_edits(*languages))
    for start, end, value in translation_edits(page.attributes(), translate):
        quote = "'" if text[start] == "'" else '"'
        edits.append(Edit(start, end, f"{quote}{value}{quote}"))
    if edits:
        text = edited(text, edits)
        page = _Page(file, text)
    edits = translation_edits(page.blocks(original.markup), translate)
    return edited(text, [*edits, *page.option_values(edits)])


def _escaper(source: str, quote: str = "") -> Callable[[str], str]:
    """Returns a function that writes each character as the source did, as far as it cannot be read as markup."""
    escapes = {"<": "&lt;", ">": "&gt;", "&": "&amp;", "\xa0": "&nbsp;", quote: html.escape(quote)}
    bare = escapes.keys() & set(_REFERENCE.sub("", source)) - {quote}
    escapes |= {html.unescape(reference): reference for reference in _REFERENCE.findall(source)}

    def escaped(match: re.Match[str]) -> str:
        is_safe = match[0] not in "<&" or match.string[match.end() : match.end() + 1] in (" ", "&", "=")
        return match[0] if match[0] in bare and is_safe else escapes.get(match[0], match[0])

    return lambda text: re.sub(r"[^A-Za-z\d ]", escaped, text)


def _is_read(token: Token, name: str) -> bool:
    """Tells whether people read an attribute. This follows HTML's list, which has no value that is submitted."""
    get = token.attributes.get
    if token.value == "meta":
        return name == "content" and bool(_READ_METADATA.fullmatch(get("name") or get("property", "")))
    if token.value == "input" and name == "value":
        kind = get("type", "").lower()
        return kind in ("button", "reset") or (kind == "submit" and not get("name"))
    return token.value != "link" and (name in _READ_ATTRIBUTES or name == _OWN_ATTRIBUTES.get(token.value))


class _Page(HtmlTree):
    """Finds in a page the units to translate."""

    def attributes(self) -> Iterator[Placed]:
        """Yields a unit for each attribute that people read."""
        for index, token in enumerate(self.tokens):
            if token.attributes and (self.is_wanted[index] or token.value == "textarea"):
                for name, start, end in attribute_values(self.masked[slice(*self.markup.span(index))]):
                    if _is_read(token, name.lower()):
                        start, end = token.start + start, token.start + end
                        quote = self.text[start] if self.text[start] in "\"'" else ""
                        parts = [part for _, part in self.parts(start + len(quote), end - len(quote))]
                        yield (start, end), Unit(parts, _escaper(self.masked[start:end], quote or '"'), start)

    def option_values(self, edits: Sequence[Edit]) -> Iterator[Edit]:
        """Gives each translated `option` its old text as its value if it has none, so that a form submits the same."""
        starts = sorted(edit.start for edit in edits)
        for index, token in enumerate(self.tokens):
            if token.value == "option" and token.kind == "start" and "value" not in token.attributes:
                last = self.closings.get(index, self.ends.get(index, len(self.tokens) - 1) + 1) - 1
                start, end = self.markup.span(index + 1, last)
                if bisect_left(starts, start) < bisect_left(starts, end):
                    parts = (
                        html.escape(_SPACES.sub(" ", each)) if isinstance(each, str) else each.shown
                        for _, each in self.parts(start, end)
                    )
                    yield Edit(start - 1, start - 1, f' value="{"".join(parts).strip(" ")}"')

    def language_edits(self, source: str, target: str) -> Iterator[Edit]:
        """Names the target language where the page as a whole names the source language."""
        for index, token in enumerate(self.tokens):
            if self.is_wanted[index] and token.value in ("html", "body") and token.kind == "start":
                for name, start, end in attribute_values(tag := self.markup.raw(index)):
                    if name.lower() in ("lang", "xml:lang") and same_language(tag[start:end].strip("\"'"), source):
                        yield Edit(token.start + start, token.start + end, f'"{target.replace("_", "-")}"')

    def blocks(self, original: Markup) -> Iterator[Placed]:
        """Yields each run of text and inline tags between two block boundaries as a unit.

        The units' offsets are those in `original`, which is this page before its attributes were translated.
        """
        for is_inline, group in groupby(self._items(), key=lambda item: item is not None):
            items = [item for item in group if item] if is_inline else []
            for block in self._controls_apart(items):
                if any(self.tokens[first].kind == "text" for first, _ in block):
                    kept = self._trimmed(block)
                    span, unit = self._block(kept)
                    shift = self.tokens[kept[0][0]].start - original.tokens[kept[0][0]].start
                    yield span, unit._replace(offset=unit.offset - shift)

    def _controls_apart(self, items: list[_Item]) -> list[list[_Item]]:
        """Splits a block that has only links or buttons into their contents, as it is a menu and no sentence."""
        contents: list[list[_Item]] = []
        end = -1
        for first, last in items:
            token = self.tokens[first]
            if first < end:
                contents[-1].append((first, last))
            elif token.value in _CONTROLS and first == last and first in self.closings:
                contents.append([])
                end = self.closings[first]
            elif token.kind == "text" and has_words(token.value):
                return [items]
        return contents

    def _items(self) -> Iterator[_Item | None]:
        """Yields the item of each text, inline tag or element that is left alone, and None between two blocks."""
        inline = self._inline_tags()
        index = 0
        while index < len(self.tokens):
            token, last = self.tokens[index], index
            if index in inline and token.kind == "start" and not self.is_wanted[index]:
                last = self.ends.get(index, index)
            is_comment = token.kind == "other" and self.markup.raw(index).startswith(("<!--", "<?"))
            if index in self.codes:
                is_comment = self.is_wanted[index] and not self.codes[index].boundary
            is_text = token.kind == "text" and self.is_wanted[index]
            yield (index, last) if is_text or is_comment or index in inline else None
            index = last + 1

    def _inline_tags(self) -> set[int]:
        """Returns the tags that can move with their words: void ones, and pairs that hold no block or hold code."""
        inline, last_block = set[int](), -1
        openings = {closing: opening for opening, closing in self.closings.items()}
        for index, token in enumerate(self.tokens):
            is_inline = token.value in _INLINE or "-" in token.value
            is_void = token.kind == "start" and is_inline and token.value in VOID
            if is_void or (token.kind != "text" and token.value in READINGS):
                inline.add(index)
            elif index in self.codes and self.codes[index].boundary:
                last_block = index
            elif is_inline and index in openings and (openings[index] > last_block or token.value in CODE):
                inline |= {openings[index], index}
            elif token.kind == "end" or (token.kind == "start" and not (is_inline and index in self.closings)):
                last_block = index
        return inline

    def _trimmed(self, items: list[_Item]) -> list[_Item]:
        """Drops the blank texts and the comments at either end, so that they keep their lines."""
        kept = [i for i, (first, _) in enumerate(items) if self.tokens[first].value.strip(_SPACE)] or [0]
        return items[kept[0] : kept[-1] + 1]

    def _block(self, items: list[_Item]) -> Placed:
        parts: list[Part] = []
        openings: dict[int, str] = {}  # the names of the pairs, by the index of their end tags
        for number, (first, last) in enumerate(items, start=1):
            token, raw = self.tokens[first], self.markup.raw(first, last)
            name = "span" if "-" in token.value else token.value
            if token.kind == "text":
                parts.append(_SPACES.sub(" ", token.value))
            elif first in self.codes:
                parts.append(self.codes[first])
            elif first in openings:
                parts.append(Code(raw, f"</{name}>", "closing", openings[first]))
            elif first == last and first in self.closings:
                parts.append(
                    Code(raw, f'<{name} id="{number}">' if token.attributes else f"<{name}>", "opening", str(first))
                )
                openings[self.closings[first]] = str(first)
            elif name in ("br", "wbr", *READINGS) or token.kind == "other":  # these stand for no word
                parts.append(tag_code("<br>" if name == "br" else f'<wbr id="{number}"/>', raw))
            else:
                parts.append(Code(raw, f'<{"img" if name == "img" else "x"} id="{number}"/>'))
        start, end = self.markup.span(items[0][0], items[-1][1])
        raw = self.markup.text[start:end]
        start, end = start + len(raw) - len(raw.lstrip(_SPACE)), end - len(raw) + len(raw.rstrip(_SPACE))
        parts[0] = parts[0].lstrip(" ") if isinstance(parts[0], str) else parts[0]
        parts[-1] = parts[-1].rstrip(" ") if isinstance(parts[-1], str) else parts[-1]
        prose = "".join(self.markup.raw(first) for first, _ in items if self.tokens[first].kind == "text")
        return (start, end), Unit(parts, _escaper(prose), start)
