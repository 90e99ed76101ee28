"""Parses an HTML page into tokens that keep their positions, with its template code, and says which are to be read."""

import html
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping
from html.parser import HTMLParser
from itertools import accumulate

from nmt.documents.markup import Markup, Token
from nmt.documents.unit import Edit, edited
from nmt.errors import UserError
from nmt.text.codes import Code, Part
from nmt.text.files import TextFile
from nmt.text.templates import template_codes


def names(text: str) -> frozenset[str]:
    """Returns the names that a text lists."""
    return frozenset(text.split())


CODE = names("code kbd samp var tt svg math")
READINGS = names("rt rp rtc")  # these annotate the words in a `ruby`
_NEVER = CODE | READINGS | names("script style pre textarea xmp")
VOID = names("area base br col embed hr img input link meta param source track wbr")
_BLOCKS = names(
    "address aside details fieldset figure main menu nav "
    "p div ul ol dl table pre blockquote section article header footer form hr h1 h2 h3 h4 h5 h6"
)
# Elements whose end tag may be left out, and the start tags that then end them.
_ENDED_BY = {
    "p": _BLOCKS | names("li dt dd td th tr"),
    "li": names("li"),
    "option": names("option optgroup"),
    "tr": names("tr tbody tfoot"),
    **dict.fromkeys(("rt", "rp"), names("rb rt rp rtc")),
    **dict.fromkeys(("dt", "dd"), names("dt dd")),
    **dict.fromkeys(("td", "th"), names("td th tr tbody tfoot")),
}
# After a tag that never ends, the parser reads the rest of the page again for each further tag. This bounds that.
_MOST_SWALLOWED = 20


class HtmlTree(HTMLParser):
    """Holds a page's tokens. An element is the index of its start tag."""

    def __init__(self, file: TextFile, text: str) -> None:
        super().__init__()
        self._line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        self.tokens: list[Token] = []
        self.closings: dict[int, int] = {}
        self.is_wanted: list[bool] = []  # whether each token is to be translated
        self._open: list[int] = []  # the start tags that are not yet closed, innermost last
        self._open_names: Counter[str] = Counter()
        self.ends: dict[int, int] = {}  # each element's last token, also where its end tag is left out
        # The parser reads template code as letters, since a quote or a `>` inside it ends nothing.
        self.text, self._templates = text, list(template_codes(text))
        self.masked = edited(
            text, (Edit(start, end, re.sub(".", "x", text[start:end])) for start, end, _ in self._templates)
        )
        self._text_start: int | None = None  # that of the text since the last tag
        self.codes: dict[int, Code] = {}  # the template code between tags, by its token
        try:
            self.feed(self.masked)
            if not self.cdata_elem and self.rawdata.count("<", 1) > _MOST_SWALLOWED:
                raise UserError(
                    f"{file}, line {self.getpos()[0]}: a tag, quote or comment never ends, and more than "
                    f"{_MOST_SWALLOWED} tags follow it. Close it, or write its `<` as `&lt;`."
                )
            self.close()
        except (AssertionError, ValueError) as error:  # a broken declaration, or an endless character number
            raise UserError(f"{file}, line {self.getpos()[0]}: not valid HTML ({error!s:.100}). Mend it.") from None
        self._end_text(len(text))
        self.markup = Markup(text, [*self.tokens, Token(len(text), "other")], self.closings)

    def parts(self, start: int, end: int) -> Iterator[tuple[int, Part]]:
        """Yields the prose and the template code in a range of the page, each with its offset."""
        first, last = (bisect_left(self._templates, (offset,)) for offset in (start, end))
        for code_start, code_end, code in self._templates[first:last]:
            yield from ((start, html.unescape(self.text[start:code_start])), (code_start, code))
            start = code_end
        yield start, html.unescape(self.text[start:end])

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        """Opens an element, after closing those that it ends."""
        self._end_text(self._offset())
        while self._open and tag in _ENDED_BY.get(self.tokens[self._open[-1]].value, ()):
            self._close_last()
        self.handle_startendtag(tag, attrs)
        if tag not in VOID:
            self._open.append(len(self.tokens) - 1)
            self._open_names[tag] += 1

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        """Adds a start tag. Of two attributes with one name, the first counts."""
        self._add("start", tag, {name: value or "" for name, value in reversed(attrs)})

    def handle_endtag(self, tag: str) -> None:
        """Closes an element, and those that are still open inside it."""
        self._add("end", tag)
        while self._open_names[tag]:
            if self.tokens[opening := self._close_last()].value == tag:
                self.closings[opening] = len(self.tokens) - 1
                break
            self.ends[opening] -= 1  # the end tag is that of an outer element

    def handle_data(self, data: str) -> None:
        """Notes where a text starts. It is read from the page itself, which has the template code."""
        self._text_start = self._offset() if self._text_start is None else self._text_start

    def handle_comment(self, data: str) -> None:
        """Adds a comment, a declaration or an instruction."""
        self._add("other")

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]

    def _close_last(self) -> int:
        self._open_names[self.tokens[self._open[-1]].value] -= 1
        self.ends[self._open[-1]] = len(self.tokens) - 1
        return self._open.pop()

    def _offset(self) -> int:
        line, column = self.getpos()
        return self._line_starts[line - 1] + column

    def _end_text(self, end: int) -> None:
        """Adds the tokens of the text since the last tag, with one for each bit of template code in it."""
        start, self._text_start = self._text_start, None
        for offset, part in () if start is None else self.parts(start, end):
            if isinstance(part, Code):
                self.codes[len(self.tokens)] = part
                self._append(Token(offset, "other", part.shown if part.kind == "word" else ""))
            elif part:
                self._append(Token(offset, "text", part))

    def _add(self, kind: str, value: str = "", attributes: Mapping[str, str] = {}) -> None:
        self._end_text(offset := self._offset())
        self._append(Token(offset, kind, value, attributes))  # type: ignore[arg-type]

    def _append(self, token: Token) -> None:
        self.tokens.append(token)
        _, kind, value, attributes = token
        is_wanted = self.is_wanted[self._open[-1]] if self._open else True
        if kind == "start":
            setting = attributes.get("translate", "inherit").lower()
            is_refused = setting == "no" or "notranslate" in attributes.get("class", "").split()
            is_wanted = setting in ("yes", "") or (is_wanted and value not in _NEVER)
            is_wanted &= not is_refused and value not in ("script", "style")
        self.is_wanted.append(is_wanted)
