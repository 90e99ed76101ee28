"""Represents an HTML or XLIFF document as a list of tags and texts, each with its position."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

_ATTRIBUTE = re.compile(r"""([^\s=/>]+)(?:\s*=\s*("[^"]*"|'[^']*'|[^\s>]*))?""")
_NAME = re.compile(r"<[^\s/>]+")


class Token(NamedTuple):
    """Holds a tag, a text or anything else, such as a comment, with the position at which it starts."""

    start: int
    kind: Literal["start", "end", "text", "other"]
    value: str = ""
    """An element's name, or the text without its escapes."""
    attributes: Mapping[str, str] = {}


class Markup(NamedTuple):
    """Holds a document with its tokens. An element is identified by the index of its start tag."""

    text: str
    tokens: Sequence[Token]
    """Each token runs up to the next, and the last is an empty one at the end of the text."""
    closings: Mapping[int, int]
    """The index of each start tag's end tag, if it has one."""

    def span(self, first: int, last: int | None = None) -> tuple[int, int]:
        """Returns the range of the document from one token up to and including another, or that of one token."""
        return self.tokens[first].start, self.tokens[(first if last is None else last) + 1].start

    def raw(self, first: int, last: int | None = None) -> str:
        """Returns the document's text in the `span` of these tokens."""
        return self.text[slice(*self.span(first, last))]


def attribute_values(tag: str) -> Iterator[tuple[str, int, int]]:
    """Yields each attribute's name and the range of its value in a start tag, quotes included."""
    name = _NAME.match(tag)
    for attribute in _ATTRIBUTE.finditer(tag, name.end() if name else 0):
        if attribute[2]:
            yield attribute[1], *attribute.span(2)
