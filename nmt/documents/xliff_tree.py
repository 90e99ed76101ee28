"""Parses an XLIFF file into tokens that keep their positions, so that it can be edited without being rewritten."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

from nmt.corpus.approval import Attributes, Content, is_deletion, is_revision
from nmt.corpus.xml_segments import CONTROL, EMPTY_CODES, NATIVE_CODES, as_span, as_tag, id_of_code
from nmt.documents.markup import Markup, Token, attribute_values
from nmt.documents.unit import Edit, Unit, edited
from nmt.text.codes import Boundary, Code, CodedText, Kind, Part, from_parts
from nmt.text.files import TextFile
from nmt.text.inline import tag_code
from nmt.text.lines import clean

Changes = Mapping[str, str | None]
"""The attributes to set. None removes one."""
_WRAP = re.compile(r"(?<=[^\s.!?:])[ \t]*+\n(?:[ \t]++\n)*+[ \t]*+(?=\S)(?![-*•] |\d+[.)] )")
_HALVES: dict[str, Kind] = {
    **dict.fromkeys(("bpt", "bx", "sc", "sm"), "opening"),
    **dict.fromkeys(("ept", "ex", "ec", "em"), "closing"),
}


class XliffTree:
    """Finds, reads and edits the elements of an XLIFF file. An element is the index of its start tag in `tokens`."""

    def __init__(self, file: TextFile, text: str) -> None:
        self.file, self.markup = file, _parsed(text)
        self.tokens, self.closings = self.markup.tokens, self.markup.closings
        self._keeps_space: dict[int, bool] = {}
        for element in sorted(self.closings):
            setting = self.attributes(element).get("xml:space")
            self._keeps_space[element] = setting == "preserve" if setting else self._keeps_space.get(element, False)
            self._keeps_space |= dict.fromkeys(self.elements_in(element), self._keeps_space[element])

    def attributes(self, element: int | None) -> Attributes:
        """Returns an element's attributes, and none for an element that is missing."""
        return {} if element is None else self.tokens[element].attributes

    def prefix(self, element: int) -> str:
        """Returns an element's namespace prefix with its colon, or "" if it has none."""
        return _full_name(self.markup.raw(element)).removesuffix(self.tokens[element].value)

    def elements_in(self, element: int) -> Iterator[int]:
        """Yields the elements directly inside one."""
        index = element + 1
        while index < self.closings[element]:
            if index in self.closings:
                yield index
            index = self.closings.get(index, index) + 1

    def children(self, unit: int) -> dict[str, int]:
        """Returns a unit's first child of each name. Of the elements that tools add, only `seg-defs` counts."""
        children: dict[str, int] = {}
        for child in self.elements_in(unit):
            if self.prefix(child) == self.prefix(unit) or self.tokens[child].value == "seg-defs":
                children.setdefault(self.tokens[child].value, child)
        return children

    def segments(self, element: int) -> dict[str, int]:
        """Returns the segment marks inside a source or a target, by their ids."""
        segments, index = dict[str, int](), element + 1
        while index < self.closings[element]:
            if self.attributes(index).get("mtype") == "seg":
                segments[self.attributes(index).get("mid", str(len(segments)))] = index
                index = self.closings[index]
            index += 1
        return segments

    def has_revisions(self, element: int) -> bool:
        """Says whether an element holds a tracked change."""
        return any(is_revision(token.attributes) for token in self.tokens[element : self.closings[element]])

    def content(self, element: int) -> Content:
        """Returns an element's text, with and without its inline codes."""
        unit = self.unit(element)
        return Content(unit.line.strip(), "".join(part for part in unit.parts if isinstance(part, str)).strip())

    def unit(self, element: int) -> Unit:
        """Returns an element's content. Codes are shown as the corpus reader shows them, so that a memory matches."""
        parts: list[Part] = []
        openings: dict[int, Code] = {}  # by the index of the end tag
        index = element + 1
        while index < self.closings[element]:
            token, last = self.tokens[index], self.closings.get(index, index)
            name, code_id = token.value, id_of_code(token.attributes) or str(index - element)
            is_protected = token.attributes.get("translate") == "no" or token.attributes.get("mtype") == "protected"
            if is_protected and name == "sm":
                last = self._end_of_marked(index, element)
            if is_revision(token.attributes):  # the text is read as if the change were accepted
                last = last if is_deletion(token.attributes) else index
            elif token.kind == "text":  # the parser may cut one text into several tokens
                parts.append(parts.pop() + name if parts and isinstance(parts[-1], str) else name)  # type: ignore[operator]
            elif token.kind == "end":
                if index in openings:
                    parts.append(
                        replace(openings[index], raw=self.markup.raw(index), shown=f"</{name}>", kind="closing")
                    )
            elif token.kind == "other":
                parts.append(Code(self.markup.raw(index), as_tag("x", code_id), "point"))
            elif is_protected:
                parts.append(Code(self.markup.raw(index, last), as_tag("x", code_id)))
            elif name in NATIVE_CODES | EMPTY_CODES or last == index + 1:
                parts.append(self._code(index, code_id))
            else:  # the start of a pair, whose content is read next
                code = Code(self.markup.raw(index), as_tag(name, code_id), "opening", str(index), _boundary(token))
                parts.append(code)
                openings[last], last = code, index
            index = last + 1
        return Unit(parts if self._keeps_space[element] else _unwrapped(parts), escaped, self.tokens[element].start)

    def _code(self, element: int, code_id: str) -> Code:
        """Returns the code for an element that holds no prose. Its name says whether it is half of a pair."""
        token, native = self.tokens[element], self.text(element)
        name, raw = token.value, self.markup.raw(element, self.closings[element])
        if name in NATIVE_CODES:
            shown = as_span(name, code_id, native if clean(native) == native else "")
        else:
            shown = as_tag(name if name in EMPTY_CODES else "x", code_id)
        code = tag_code(shown, raw)
        boundary = code.boundary or _boundary(token)
        if name in _HALVES:
            return Code(raw, shown, _HALVES[name], f"#{name.endswith('m')}{code_id}", boundary)
        is_point = name in ("it", "g", "pc", "mrk") or boundary
        return replace(code, kind="point" if is_point and code.kind == "word" else code.kind, boundary=boundary)

    def _end_of_marked(self, start: int, source: int) -> int:
        """Returns the last token of what an `sm` marks: that of its `em`, if the two are siblings."""
        index, mark_id = start, id_of_code(self.attributes(start))
        while index < self.closings[source] and self.tokens[index].kind != "end":
            last = self.closings.get(index, index)
            if self.tokens[index].value == "em" and id_of_code(self.attributes(index)) == mark_id:
                return last
            index = last + 1
        return self.closings[start]

    def inner_xml(self, element: int, edits: Iterable[Edit] = ()) -> str:
        """Returns all that stands between an element's tags, with these edits applied."""
        return edited(self.markup.text, edits, *self.markup.span(element + 1, self.closings[element] - 1))

    def with_attributes(self, element: int, attributes: Changes) -> Edit:
        """Returns the edit that sets attributes of an element."""
        return Edit(*self.markup.span(element), _set(self.markup.raw(element), attributes))

    def refilled(self, element: int, attributes: Changes, content: str) -> Edit:
        """Returns the edit that sets attributes of an element, and replaces its content."""
        tag, closing = _set(self.markup.raw(element), attributes), self.markup.raw(self.closings[element])
        if not closing:  # as in <target/>
            tag, closing = tag[:-2].rstrip() + ">", f"</{_full_name(tag)}>"
        return Edit(*self.markup.span(element, self.closings[element]), tag + content + closing)

    def added_after(self, sibling: int, xml: str) -> Edit:
        """Returns the edit that adds an element after another, with the same indentation."""
        _, end = self.markup.span(self.closings[sibling])
        return Edit(end, end, self._indentation(sibling) + xml)

    def added_before(self, sibling: int, xml: str) -> Edit:
        """Returns the edit that adds an element before another, with the same indentation."""
        start = self.tokens[sibling].start
        return Edit(start, start, xml + self._indentation(sibling))

    def _indentation(self, element: int) -> str:
        first = element
        while self.tokens[first - 1].kind == "text" and self.tokens[first - 1].value.isspace():
            first -= 1
        return self.markup.raw(first, element - 1)

    def text(self, element: int) -> str:
        """Returns all the text inside an element."""
        return "".join(token.value for token in self.tokens[element : self.closings[element]] if token.kind == "text")


def _unwrapped(parts: list[Part]) -> list[Part]:
    """Joins the lines over which a sentence is wrapped. Lines that only list labels have no stop and no indentation."""
    text = from_parts(parts) if any(isinstance(part, str) and "\n" in part for part in parts) else CodedText("")
    has_stop = text.text.rstrip()[-1:] in ".!?"
    wraps = [wrap for wrap in _WRAP.finditer(text.text) if has_stop or wrap[0][-1] != "\n"]
    return text.edited((*wrap.span(), " ") for wrap in wraps).parts() if wraps else parts


def _boundary(code: Token) -> Boundary:
    """Tells from a code's attributes whether it stands for a line break or for the edge of a block."""
    get = code.attributes.get
    if get("ctype") == "lb" or get("subType") == "xlf:lb":
        return "line"
    element = f"<{get('ctype', '').removeprefix('x-').removeprefix('html-')}>"
    return tag_code(get("equiv-text") or get("dispStart") or get("disp") or element).boundary


def new_element(name: str, attributes: Changes, content: str) -> str:
    """Returns an element as XML. Its content is XML already."""
    return f"{_set(f'<{name}>', attributes)}{content}</{name}>"


def _full_name(tag: str) -> str:
    return re.split(r"[\s/>]", tag[1:], maxsplit=1)[0]


def escaped(text: str) -> str:
    """Writes text as XML, with a space for each character that XML forbids."""
    return escape(re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", " ", text), {"\r": "&#13;"})


def _parsed(text: str) -> Markup:
    """Parses the text. Expat counts bytes, so each position is converted to characters."""
    content = CONTROL.sub(lambda control: " " * len(control[0]), text).encode()
    parser, tokens, closings, unclosed = expat.ParserCreate("utf-8"), list[Token](), {}, []
    byte = character = 0

    def add(kind: str, value: str = "", attributes: dict[str, str] | None = None) -> None:
        nonlocal byte, character
        byte, character = parser.CurrentByteIndex, character + len(content[byte : parser.CurrentByteIndex].decode())
        if kind == "start":
            unclosed.append(len(tokens))
        elif kind == "end":
            closings[unclosed.pop()] = len(tokens)
        name = value if kind == "text" else value.rpartition(":")[2]
        tokens.append(Token(character, kind, name, attributes or {}))  # type: ignore[arg-type]

    parser.StartElementHandler = lambda name, attributes: add("start", name, attributes)
    parser.EndElementHandler = lambda name: add("end", name)
    parser.CharacterDataHandler = lambda data: add("text", data)
    parser.StartCdataSectionHandler = parser.EndCdataSectionHandler = lambda: add("text")
    parser.DefaultHandler = lambda _: add("other")
    parser.Parse(content, True)
    return Markup(text, [*tokens, Token(len(text), "other")], closings)


def _set(tag: str, attributes: Changes) -> str:
    """Sets attributes in a start tag, each in its old place or else at the end."""
    for name, value in attributes.items():
        place = next(((start, stop) for key, start, stop in attribute_values(tag) if key == name), None)
        if place and value is None:
            tag = tag[: tag.rindex(name, 0, place[0])].rstrip() + tag[place[1] :]
        elif value is not None:
            end = len(tag.removesuffix(">").removesuffix("/").rstrip())
            tag = edited(
                tag, [Edit(*place, quoteattr(value)) if place else Edit(end, end, f" {name}={quoteattr(value)}")]
            )
    return tag
