"""Translates HTML: each block's text with its inline tags, and the attributes that people read."""

import html
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from html.parser import HTMLParser
from itertools import accumulate, groupby

from nmt.config.schema import Languages
from nmt.documents.markup import Markup, Token, attribute_values
from nmt.documents.unit import Edit, Placed, Translate, Unit, edited, translation_edits
from nmt.errors import UserError
from nmt.languages import same_language
from nmt.text.codes import Code, Part
from nmt.text.files import TextFile
from nmt.text.inline import tag_code
from nmt.text.templates import template_codes
from nmt.text.words import has_words


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_CODE = _names("code kbd samp var tt svg math")
_READINGS = _names("rt rp rtc")  # these annotate the words in a `ruby`
_NEVER = _CODE | _READINGS | _names("script style pre textarea xmp")
_VOID = _names("area base br col embed hr img input link meta param source track wbr")
_CONTROLS = _names("a button label")
_PHRASING = _names(
    "abbr acronym b bdi bdo big br cite data del dfn em font i img input ins mark nobr q rb ruby s small span "
    "strike strong sub sup time u wbr"
)

_INLINE = _CODE | _CONTROLS | _PHRASING
_READ_ATTRIBUTES = _names("alt title placeholder aria-label aria-description aria-placeholder aria-valuetext")
_OWN_ATTRIBUTES = {
    "th": "abbr",
    "a": "download",
    "area": "download",
    "optgroup": "label",
    "option": "label",
    "track": "label",
}
_READ_METADATA = re.compile(r"(?i)keywords|application-name|(?:(?:og|twitter):)?(?:description|title|image:alt)")
_BLOCKS = _names(
    "address aside details fieldset figure main menu nav "
    "p div ul ol dl table pre blockquote section article header footer form hr h1 h2 h3 h4 h5 h6"
)
# Elements whose end tag may be left out, and the start tags that then end them.
_ENDED_BY = {
    "p": _BLOCKS | _names("li dt dd td th tr"),
    "li": _names("li"),
    "option": _names("option optgroup"),
    "tr": _names("tr tbody tfoot"),
    **dict.fromkeys(("rt", "rp"), _names("rb rt rp rtc")),
    **dict.fromkeys(("dt", "dd"), _names("dt dd")),
    **dict.fromkeys(("td", "th"), _names("td th tr tbody tfoot")),
}
_REFERENCE = re.compile(r"&#?\w+;")
# After a tag that never ends, the parser reads the rest of the page again for each further tag. This bounds that.
_MOST_SWALLOWED = 20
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
        return get("type", "").lower() in ("button", "reset") or (
            get("type", "").lower() == "submit" and not get("name")
        )
    return token.value != "link" and (name in _READ_ATTRIBUTES or name == _OWN_ATTRIBUTES.get(token.value))


class _Page(HTMLParser):
    """Parses a page into tokens, and finds in them the units to translate."""

    def __init__(self, file: TextFile, text: str) -> None:
        super().__init__()
        self._line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        self._tokens: list[Token] = []
        self._closings: dict[int, int] = {}
        self._is_wanted: list[bool] = []  # whether each token is to be translated
        self._open: list[int] = []  # the start tags that are not yet closed, innermost last
        self._open_names: Counter[str] = Counter()
        self._ends: dict[int, int] = {}  # each element's last token, also where its end tag is left out
        # The parser reads template code as letters, since a quote or a `>` inside it ends nothing.
        self._text, self._templates = text, list(template_codes(text))
        self._masked = edited(
            text, (Edit(start, end, re.sub(".", "x", text[start:end])) for start, end, _ in self._templates)
        )
        self._text_start: int | None = None  # that of the text since the last tag
        self._codes: dict[int, Code] = {}  # the template code between tags, by its token
        try:
            self.feed(self._masked)
            if not self.cdata_elem and self.rawdata.count("<", 1) > _MOST_SWALLOWED:
                raise UserError(
                    f"{file}, line {self.getpos()[0]}: a tag, quote or comment never ends, and more than "
                    f"{_MOST_SWALLOWED} tags follow it. Close it, or write its `<` as `&lt;`."
                )
            self.close()
        except (AssertionError, ValueError) as error:  # a broken declaration, or an endless character number
            raise UserError(f"{file}, line {self.getpos()[0]}: not valid HTML ({error!s:.100}). Mend it.") from None
        self._end_text(len(text))
        self.markup = Markup(text, [*self._tokens, Token(len(text), "other")], self._closings)

    def attributes(self) -> Iterator[Placed]:
        """Yields a unit for each attribute that people read."""
        for index, token in enumerate(self._tokens):
            if token.attributes and (self._is_wanted[index] or token.value == "textarea"):
                for name, start, end in attribute_values(self._masked[slice(*self.markup.span(index))]):
                    if _is_read(token, name.lower()):
                        start, end = token.start + start, token.start + end
                        quote = self._text[start] if self._text[start] in "\"'" else ""
                        parts = [part for _, part in self._parts(start + len(quote), end - len(quote))]
                        yield (start, end), Unit(parts, _escaper(self._masked[start:end], quote or '"'), start)

    def option_values(self, edits: Sequence[Edit]) -> Iterator[Edit]:
        """Gives each translated `option` its old text as its value if it has none, so that a form submits the same."""
        starts = sorted(edit.start for edit in edits)
        for index, token in enumerate(self._tokens):
            if token.value == "option" and token.kind == "start" and "value" not in token.attributes:
                last = self._closings.get(index, self._ends.get(index, len(self._tokens) - 1) + 1) - 1
                start, end = self.markup.span(index + 1, last)
                if bisect_left(starts, start) < bisect_left(starts, end):
                    parts = (
                        html.escape(_SPACES.sub(" ", each)) if isinstance(each, str) else each.shown
                        for _, each in self._parts(start, end)
                    )
                    yield Edit(start - 1, start - 1, f' value="{"".join(parts).strip(" ")}"')

    def _parts(self, start: int, end: int) -> Iterator[tuple[int, Part]]:
        """Yields the prose and the template code in a range of the page, each with its offset."""
        first, last = (bisect_left(self._templates, (offset,)) for offset in (start, end))
        for code_start, code_end, code in self._templates[first:last]:
            yield from ((start, html.unescape(self._text[start:code_start])), (code_start, code))
            start = code_end
        yield start, html.unescape(self._text[start:end])

    def language_edits(self, source: str, target: str) -> Iterator[Edit]:
        """Names the target language where the page as a whole names the source language."""
        for index, token in enumerate(self._tokens):
            if self._is_wanted[index] and token.value in ("html", "body") and token.kind == "start":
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
                if any(self._tokens[first].kind == "text" for first, _ in block):
                    kept = self._trimmed(block)
                    span, unit = self._block(kept)
                    shift = self._tokens[kept[0][0]].start - original.tokens[kept[0][0]].start
                    yield span, unit._replace(offset=unit.offset - shift)

    def _controls_apart(self, items: list[_Item]) -> list[list[_Item]]:
        """Splits a block that has only links or buttons into their contents, as it is a menu and no sentence."""
        contents: list[list[_Item]] = []
        end = -1
        for first, last in items:
            token = self._tokens[first]
            if first < end:
                contents[-1].append((first, last))
            elif token.value in _CONTROLS and first == last and first in self._closings:
                contents.append([])
                end = self._closings[first]
            elif token.kind == "text" and has_words(token.value):
                return [items]
        return contents

    def _items(self) -> Iterator[_Item | None]:
        """Yields the item of each text, inline tag or element that is left alone, and None between two blocks."""
        inline = self._inline_tags()
        index = 0
        while index < len(self._tokens):
            token, last = self._tokens[index], index
            if index in inline and token.kind == "start" and not self._is_wanted[index]:
                last = self._ends.get(index, index)
            is_comment = token.kind == "other" and self.markup.raw(index).startswith(("<!--", "<?"))
            if index in self._codes:
                is_comment = self._is_wanted[index] and not self._codes[index].boundary
            is_text = token.kind == "text" and self._is_wanted[index]
            yield (index, last) if is_text or is_comment or index in inline else None
            index = last + 1

    def _inline_tags(self) -> set[int]:
        """Returns the tags that can move with their words: void ones, and pairs that hold no block or hold code."""
        inline, last_block = set[int](), -1
        openings = {closing: opening for opening, closing in self._closings.items()}
        for index, token in enumerate(self._tokens):
            is_inline = token.value in _INLINE or "-" in token.value
            if token.kind != "text" and (
                token.value in _READINGS or (token.kind == "start" and is_inline and token.value in _VOID)
            ):
                inline.add(index)
            elif index in self._codes and self._codes[index].boundary:
                last_block = index
            elif is_inline and index in openings and (openings[index] > last_block or token.value in _CODE):
                inline |= {openings[index], index}
            elif token.kind == "end" or (token.kind == "start" and not (is_inline and index in self._closings)):
                last_block = index
        return inline

    def _trimmed(self, items: list[_Item]) -> list[_Item]:
        """Drops the blank texts and the comments at either end, so that they keep their lines."""
        kept = [i for i, (first, _) in enumerate(items) if self._tokens[first].value.strip(_SPACE)] or [0]
        return items[kept[0] : kept[-1] + 1]

    def _block(self, items: list[_Item]) -> Placed:
        parts: list[Part] = []
        openings: dict[int, str] = {}  # the names of the pairs, by the index of their end tags
        for number, (first, last) in enumerate(items, start=1):
            token, raw = self._tokens[first], self.markup.raw(first, last)
            name = "span" if "-" in token.value else token.value
            if token.kind == "text":
                parts.append(_SPACES.sub(" ", token.value))
            elif first in self._codes:
                parts.append(self._codes[first])
            elif first in openings:
                parts.append(Code(raw, f"</{name}>", "closing", openings[first]))
            elif first == last and first in self._closings:
                parts.append(
                    Code(raw, f'<{name} id="{number}">' if token.attributes else f"<{name}>", "opening", str(first))
                )
                openings[self._closings[first]] = str(first)
            elif name in ("br", "wbr", *_READINGS) or token.kind == "other":  # these stand for no word
                parts.append(tag_code("<br>" if name == "br" else f'<wbr id="{number}"/>', raw))
            else:
                parts.append(Code(raw, f'<{"img" if name == "img" else "x"} id="{number}"/>'))
        start, end = self.markup.span(items[0][0], items[-1][1])
        raw = self.markup.text[start:end]
        start, end = start + len(raw) - len(raw.lstrip(_SPACE)), end - len(raw) + len(raw.rstrip(_SPACE))
        parts[0] = parts[0].lstrip(" ") if isinstance(parts[0], str) else parts[0]
        parts[-1] = parts[-1].rstrip(" ") if isinstance(parts[-1], str) else parts[-1]
        return (start, end), Unit(
            parts,
            _escaper("".join(self.markup.raw(first) for first, _ in items if self._tokens[first].kind == "text")),
            start,
        )

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._end_text(self._offset())
        while self._open and tag in _ENDED_BY.get(self._tokens[self._open[-1]].value, ()):
            self._close_last()
        self.handle_startendtag(tag, attrs)
        if tag not in _VOID:
            self._open.append(len(self._tokens) - 1)
            self._open_names[tag] += 1

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add("start", tag, {name: value or "" for name, value in reversed(attrs)})

    def handle_endtag(self, tag: str) -> None:
        self._add("end", tag)
        while self._open_names[tag]:
            if self._tokens[opening := self._close_last()].value == tag:
                self._closings[opening] = len(self._tokens) - 1
                break
            self._ends[opening] -= 1  # the end tag is that of an outer element

    def handle_data(self, data: str) -> None:
        self._text_start = self._offset() if self._text_start is None else self._text_start

    def handle_comment(self, data: str) -> None:
        self._add("other")

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]

    def _close_last(self) -> int:
        self._open_names[self._tokens[self._open[-1]].value] -= 1
        self._ends[self._open[-1]] = len(self._tokens) - 1
        return self._open.pop()

    def _offset(self) -> int:
        line, column = self.getpos()
        return self._line_starts[line - 1] + column

    def _end_text(self, end: int) -> None:
        """Adds the tokens of the text since the last tag, with one for each bit of template code in it."""
        start, self._text_start = self._text_start, None
        for offset, part in () if start is None else self._parts(start, end):
            if isinstance(part, Code):
                self._codes[len(self._tokens)] = part
                self._append(Token(offset, "other", part.shown if part.kind == "word" else ""))
            elif part:
                self._append(Token(offset, "text", part))

    def _add(self, kind: str, value: str = "", attributes: Mapping[str, str] = {}) -> None:
        self._end_text(offset := self._offset())
        self._append(Token(offset, kind, value, attributes))  # type: ignore[arg-type]

    def _append(self, token: Token) -> None:
        self._tokens.append(token)
        _, kind, value, attributes = token
        is_wanted = self._is_wanted[self._open[-1]] if self._open else True
        if kind == "start":
            setting = attributes.get("translate", "inherit").lower()
            is_refused = setting == "no" or "notranslate" in attributes.get("class", "").split()
            is_wanted = setting in ("yes", "") or (is_wanted and value not in _NEVER)
            is_wanted &= not is_refused and value not in ("script", "style")
        self._is_wanted.append(is_wanted)
