"""Streams the segments of TMX, XLIFF and WMT's XML, with their inline codes. No entity is expanded or fetched."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from xml.sax import SAXParseException
from xml.sax.handler import ContentHandler
from xml.sax.xmlreader import AttributesImpl

from defusedxml import DefusedXmlException
from defusedxml.expatreader import DefusedExpatParser

from nmt.corpus.approval import Content, is_deletion
from nmt.errors import UserError
from nmt.text.files import TextFile
from nmt.text.lines import as_declared, check_length, read_decoded
from nmt.text.spans import find_spans, replace_spans

NATIVE_CODES = {"bpt", "ept", "ph", "it", "ut"}  # they may hold the original document's markup
EMPTY_CODES = {"x", "bx", "ex", "sc", "ec"}  # they have no content
PAIRED_CODES = {"g", "pc"}  # they wrap text that is translated
DEEPEST = 1000
CONTROL = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f]|&#0*(?:[0-8]|1[124-9]|2\d|3[01]);|&#x0*(?:[0-8bcef]|1[\da-f]);", re.I
)


def xml_text(file: TextFile) -> Iterator[str]:
    """Yields a file's text with a space for each control character, which XML forbids but some tools write."""
    pending = ""
    for text in read_decoded(as_declared(file)):
        text = pending + text
        cut = len(text) if (place := text.find("&", -12)) < 0 else place  # a reference may go on in the next chunk
        pending = text[cut:]
        yield CONTROL.sub(" ", text[:cut])
    yield CONTROL.sub(" ", pending)


class SegmentReader(ContentHandler):
    """Collects the text of segments from a stream of XML, with each inline code written as a tag.

    A subclass sets `text` to "" where a segment starts, takes it where the segment ends, and appends to `units`.
    """

    format: str

    def __init__(self, file: TextFile) -> None:
        super().__init__()
        self.file, self.line, self.depth = file, 0, 0
        self.prefix = ""  # the namespace prefix of the element that has just opened
        self.units: list[Any] = []  # read and not yet yielded, in the form that the subclass chooses
        self.text: str | None = None  # the current segment so far, or None outside a segment
        self.plain = ""  # the same without its codes
        self._skipped = 0  # the depth of an element whose content is passed over
        # A DOCTYPE may name an outside DTD. It is allowed, and never read.
        self._parser = DefusedExpatParser(forbid_entities=True, forbid_external=False)
        self._parser.setContentHandler(self)
        self._codes: list[tuple[int, str]] = []  # each open code's place in the text, and its id

    def opened(self, name: str, attrs: AttributesImpl) -> None:
        """Handles a start tag outside a segment."""
        raise NotImplementedError

    def opened_in_text(self, name: str, attrs: AttributesImpl) -> None:
        """Handles a start tag inside a segment that is not an inline code."""

    def closed(self, name: str) -> None:
        """Handles an end tag that is not part of an inline code."""
        raise NotImplementedError

    def read(self) -> Iterator[Any]:
        """Parses the file chunk by chunk, and yields the units as they are completed."""
        try:
            for text in xml_text(self.file):
                self._parser.feed(text)
                yield from self._take()
            self._parser.close()
        except DefusedXmlException:
            problem = "declares XML entities, which are never expanded"
            raise UserError(f"{self.file} {problem}. Export it without.") from None
        except SAXParseException as error:
            problem = f"not well-formed {self.format} ({error.getMessage()})"
            raise UserError(f"{self.file}, line {error.getLineNumber()}: {problem}. Export it again.") from None
        yield from self._take()

    def start_unit(self) -> None:
        """Notes the line on which a unit starts."""
        self.line = self._parser.getLineNumber() or 0

    def skip(self) -> None:
        """Passes over the rest of the element that has just opened."""
        self._skipped = self.depth

    def take_content(self) -> Content:
        """Ends the current segment, and returns its text."""
        content, self.text, self.plain = Content(self.text or "", self.plain), None, ""
        return content

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        """Writes an inline code into the segment's text, and hands any other element to the subclass."""
        self.prefix, _, name = name.rpartition(":")
        self.depth += 1
        if self.depth > DEEPEST:
            raise UserError(f"{self.file} is nested over {DEEPEST:,} levels deep, which real {self.format} is not.")
        if self._skipped:
            return None
        if self.text is None:
            return self.opened(name, attrs)
        code_id = id_of_code(attrs)
        if name in NATIVE_CODES:
            self._codes.append((len(self.text), code_id))
        elif name in EMPTY_CODES | PAIRED_CODES:
            self.text += as_tag(name, code_id)
        elif name == "cp":  # a control character
            self.characters(" ")
        elif is_deletion(dict(attrs)):
            self.skip()
        else:
            self.opened_in_text(name, attrs)

    def endElement(self, name: str) -> None:
        """Closes an inline code, and hands any other element to the subclass."""
        name, self.depth = name.rpartition(":")[2], self.depth - 1
        if self._skipped:
            self._skipped = 0 if self.depth < self._skipped else self._skipped
        elif self.text is not None and name in NATIVE_CODES:
            start, code_id = self._codes.pop()
            self.text = self.text[:start] + as_span(name, code_id, self.text[start:])
        elif self.text is not None and name in PAIRED_CODES:
            self.text += f"</{name}>"
        elif not self._codes:
            self.closed(name)

    def characters(self, content: str) -> None:
        """Adds text to the current segment, if there is one."""
        if self.text is not None and not self._skipped:
            self.text += content
            self.plain += "" if self._codes else content
            check_length(self.text, self.file, self.line)

    def skippedEntity(self, name: str) -> None:
        """Refuses an entity in a segment, whose text would otherwise be lost."""
        if self.text is not None:
            raise UserError(f"{self.file}, line {self.line}: the entity &{name}; is never expanded. Replace it.")

    def _take(self) -> list[Any]:
        units, self.units = self.units, []
        return units


def id_of_code(attrs: AttributesImpl | Mapping[str, str]) -> str:
    """Returns an inline code's id. TMX's `x` comes before its `i`, since it is the same in both languages."""
    return re.sub(r"[^\w.-]", "", next(filter(None, map(attrs.get, ("rid", "id", "x", "i", "startRef"))), ""))


def as_tag(name: str, code_id: str) -> str:
    """Writes an inline code as an XLIFF tag with only its id."""
    return f'<{name} id="{code_id}"/>' if name in EMPTY_CODES else f'<{name} id="{code_id}">'


def as_span(name: str, code_id: str, native: str) -> str:
    """Returns the native markup if it is a tag or a placeholder as it stands, and otherwise an XLIFF tag."""
    spans = [span for span in find_spans(native) if span.kind != "number"]
    if spans and not replace_spans(native, spans, lambda _: "").strip():
        return native
    return {"bpt": f'<g id="{code_id}">', "ept": "</g>"}.get(name, f'<x id="{code_id}"/>')
