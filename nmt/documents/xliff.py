"""XLIFF 1.2 and 2: gives each untranslated unit a target, and marks it for review."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

from nmt.corpus import approval
from nmt.corpus.approval import Content, Standing, Status
from nmt.corpus.message_keys import refuse_keys
from nmt.corpus.pairs import check_direction
from nmt.corpus.xliff import UNITS, named_languages, read_xliff
from nmt.corpus.xml_segments import CONTROL, EMPTY_CODES, NATIVE_CODES, as_span, as_tag, id_of_code
from nmt.documents.markup import Markup, Token, attribute_values
from nmt.documents.unit import Code, Edit, Part, Translate, Unit, edited
from nmt.errors import UserError
from nmt.languages import full_code, same_language
from nmt.text.files import TextFile
from nmt.text.lines import clean

_FOR_REVIEW_1 = {"state": "needs-review-translation"}
_FOR_REVIEW_2 = {"state": "translated", "subState": "nmt:needs-review"}  # version 2 leaves sub-states to tools
_FOR_REVIEW_TRADOS = {"conf": "Draft", "origin": "mt", "origin-system": "nmt"}


class _Gap(NamedTuple):
    """An element of a source, whose content is to be translated."""

    source: int
    unit: Unit
    definition: int | None
    """The element in which Trados keeps its status."""


def translate_xliff(file: TextFile, text: str, languages: tuple[str, str], translate: Translate) -> str:
    # The reader refuses entities, and what is not well-formed or past a limit.
    refuse_keys(file, [pair.source for pair in read_xliff(file, ("", "")).units if pair.source])
    document = _Document(file, text, languages)
    edits = list(document.language_edits())
    units = [(index, gaps) for index, is_template in document.units() if (gaps := document.gaps(index, is_template))]
    found = iter(translate([gap.unit for _, gaps in units for gap in gaps]))
    for index, gaps in units:
        edits += document.filled(index, {gap.source: next(found) or document.copy_of(gap) for gap in gaps})
        edits += document.marked_as_draft(index, gaps)
    return edited(text, edits)


def _escape(text: str) -> str:
    return escape(re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", " ", text), {"\r": "&#13;"})


def _parsed(text: str) -> Markup:
    content = CONTROL.sub(lambda found: " " * len(found[0]), text).encode()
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


class _Document:
    """An element goes by the index of its start tag."""

    def __init__(self, file: TextFile, text: str, languages: tuple[str, str]) -> None:
        self.file, self.languages, self.markup = file, languages, _parsed(text)
        self.tokens, self.closings = self.markup.tokens, self.markup.closings

    def language_edits(self) -> Iterator[Edit]:
        """Names the target language in a template, and in version 2, which allows no target without it."""
        for index in (index for index in self.closings if self.tokens[index].value in ("xliff", "file")):
            given, is_template = self.tokens[index].attributes, self._is_template(index)
            source, target = named_languages(given)
            check_direction(self.file, source, None if is_template else target, self.languages)
            if is_template or ("srcLang" in given and not target):
                name = "trgLang" if "srcLang" in given else "target-language"
                yield self._with_attributes(index, {name: self.languages[1]})

    def units(self) -> Iterator[tuple[int, bool]]:
        """Yields each that may be translated, and whether it is in a template."""
        wanted, is_template, index = [True], False, 0
        while index < len(self.tokens):
            token = self.tokens[index]
            if token.kind == "start":
                wanted.append({"yes": True, "no": False}.get(token.attributes.get("translate", ""), wanted[-1]))
                if token.value in ("xliff", "file") and any(named_languages(token.attributes)):
                    is_template = self._is_template(index)
                elif token.value in UNITS:
                    if wanted[-1] and "source" in self._children(index):
                        yield index, is_template
                    index = self.closings[index] - 1
            elif token.kind == "end":
                wanted.pop()
            index += 1

    def gaps(self, unit: int, is_template: bool) -> list[_Gap]:
        children = self._children(unit)
        source, target = self._source(children), children.get("target")
        given = {**self.tokens[unit].attributes, **(self.tokens[target].attributes if target else {})}
        sources, targets = self._segments(source), self._segments(target) if target else {}
        if target and sources and not targets and not self._lacks(source, target, Standing(given), is_template):
            return []
        definitions, gaps = self._definitions(children), []
        for key, own in (sources or {"": source}).items():
            definition = definitions.get(approval.segment_id(key))
            standing = Standing(given, self.tokens[definition].attributes if definition else None)
            has_place = not sources or not targets or key in targets
            if has_place and self._lacks(own, targets.get(key) if sources else target, standing, is_template):
                gaps.append(_Gap(own, Unit(self._parts(own), _escape, self.tokens[own].start), definition))
        return gaps

    def filled(self, unit: int, translations: dict[int, str]) -> Iterator[Edit]:
        children = self._children(unit)
        source, target = self._source(children), children.get("target")
        has_own_state = self.tokens[unit].value == "trans-unit" and not self._definitions(children)
        review = dict(_FOR_REVIEW_1) if has_own_state else {}
        language = self.tokens[target].attributes.get("xml:lang") if target else None
        if language and not same_language(language, self.languages[1]):  # as in a template
            review["xml:lang"] = self.languages[1]
        sources, targets = self._segments(source), self._segments(target) if target else {}
        if target and sources and targets:
            yield self._with_attributes(target, review)
            yield from (
                self._refilled(targets[key], {}, translations[own])
                for key, own in sources.items()
                if own in translations
            )
            return
        inner = [self._refilled(each, {}, translations.get(each, "")) for each in sources.values()]
        content = translations.get(source) or edited(self.markup.text, inner, *self._content_range(source))
        if target:
            yield self._refilled(target, review, content)
            return
        last = children.get("seg-source", source)
        name = self._prefix(unit) + "target"
        end, tag = self.tokens[self.closings[last] + 1].start, _set(f"<{name}>", review)
        yield Edit(end, end, f"{self._indent(last)}{tag}{content}</{name}>")

    def marked_as_draft(self, unit: int, gaps: list[_Gap]) -> Iterator[Edit]:
        """Sets the states that are kept outside the target."""
        token = self.tokens[unit]
        yield self._with_attributes(
            unit, _FOR_REVIEW_2 if token.value == "segment" else approval.memoq_draft(token.attributes)
        )
        yield from (self._with_attributes(gap.definition, _FOR_REVIEW_TRADOS) for gap in gaps if gap.definition)

    def copy_of(self, gap: _Gap) -> str:
        if self._has_revisions(gap.source):
            return gap.unit.written(gap.unit.parts)
        return self.markup.text[slice(*self._content_range(gap.source))]

    def _is_template(self, element: int) -> bool:
        """Xcode exports the language that an app is written in as a translation into itself."""
        source, target = named_languages(self.tokens[element].attributes)
        return bool(
            source
            and target
            and full_code(source) == full_code(target)
            and not same_language(target, self.languages[1])
        )

    def _lacks(self, source: int, target: int | None, standing: Standing, is_template: bool) -> bool:
        """Says whether a source is to be translated. A target with tracked changes is somebody's work."""
        own = self._content(source)
        if standing.is_closed or not own.line or (target and self._has_revisions(target)):
            return False
        other = self._content(target) if target else Content()
        if approval.is_untranslated(own, other, Status.NEW if is_template else standing.status):
            return True
        if is_template and standing.status is not Status.NEW:
            raise UserError(
                f"{self.file} names one language for both sides, and has targets of its own, such as "
                f"{other.line!r:.80}. Export it for {self.languages[1]}, or correct its target language."
            )
        return is_template

    def _has_revisions(self, element: int) -> bool:
        return any(approval.is_revision(token.attributes) for token in self.tokens[element : self.closings[element]])

    def _content_range(self, element: int) -> tuple[int, int]:
        return self.tokens[element + 1].start, self.tokens[self.closings[element]].start

    def _indent(self, element: int) -> str:
        first = element
        while self.tokens[first - 1].kind == "text" and self.tokens[first - 1].value.isspace():
            first -= 1
        return self.markup.raw(first, element - 1)

    def _elements_in(self, element: int) -> Iterator[int]:
        index = element + 1
        while index < self.closings[element]:
            if index in self.closings:
                yield index
            index = self.closings.get(index, index) + 1

    def _prefix(self, element: int) -> str:
        return re.split(r"[\s/>]", self.markup.raw(element), maxsplit=1)[0][1:].removesuffix(self.tokens[element].value)

    def _children(self, unit: int) -> dict[str, int]:
        """Gives XLIFF's own by their names, and the definitions of Trados."""
        children: dict[str, int] = {}
        for index in self._elements_in(unit):
            if self._prefix(index) == self._prefix(unit) or self.tokens[index].value == "seg-defs":
                children.setdefault(self.tokens[index].value, index)
        return children

    def _definitions(self, children: dict[str, int]) -> dict[str, int]:
        found = self._elements_in(children["seg-defs"]) if "seg-defs" in children else ()
        return {self.tokens[index].attributes.get("id", ""): index for index in found}

    def _source(self, children: dict[str, int]) -> int:
        """Version 1.2 may give it a second time, cut into segments."""
        segmented = children.get("seg-source")
        return segmented if segmented and self._segments(segmented) else children["source"]

    def _segments(self, element: int) -> dict[str, int]:
        segments, index = dict[str, int](), element + 1
        while index < self.closings[element]:
            if self.tokens[index].attributes.get("mtype") == "seg":
                segments[self.tokens[index].attributes.get("mid", str(len(segments)))] = index
                index = self.closings[index]
            index += 1
        return segments

    def _content(self, element: int) -> Content:
        parts = self._parts(element)
        plain = "".join(part for part in parts if isinstance(part, str))
        return Content(Unit(parts, str, 0).line.strip(), plain.strip())

    def _parts(self, element: int) -> list[Part]:
        """Codes are shown as the corpus reader shows them, so that a memory made of such files matches."""
        parts: list[Part] = []
        openings: dict[int | str, Code] = {}  # by the index of the end tag, or by the id of a native pair
        index = element + 1
        while index < self.closings[element]:
            token, last = self.tokens[index], self.closings.get(index, index)
            name, code_id = token.value, id_of_code(token.attributes) or str(index - element)
            is_protected = token.attributes.get("translate") == "no" or token.attributes.get("mtype") == "protected"
            if is_protected and name == "sm":
                last = self._end_of_marked(index, element)
            if approval.is_revision(token.attributes):  # the text is read as if the change were accepted
                last = last if approval.is_deletion(token.attributes) else index
            elif token.kind == "text":
                parts.append(parts.pop() + name if parts and isinstance(parts[-1], str) else name)  # type: ignore[operator]
            elif token.kind == "end":
                parts += [Code(self.markup.raw(index), f"</{name}>", openings[index])] if index in openings else []
            elif token.kind == "start" and name in NATIVE_CODES:
                native = "".join(each.value for each in self.tokens[index:last] if each.kind == "text")
                shown = as_span(name, code_id, native if clean(native) == native else "")
                parts.append(code := Code(self.markup.raw(index, last), shown, openings.pop(code_id, None)))
                openings.update({code_id: code} if name == "bpt" else {})
            elif token.kind == "other" or is_protected or name in EMPTY_CODES or last == index + 1:
                parts.append(Code(self.markup.raw(index, last), as_tag(name if name in EMPTY_CODES else "x", code_id)))
            else:
                parts.append(code := Code(self.markup.raw(index), as_tag(name, code_id)))
                openings[last], last = code, index
            index = last + 1
        return parts

    def _end_of_marked(self, start: int, source: int) -> int:
        """The last token of what an `sm` marks: that of its `em`, if the two are side by side in one element."""
        index = start
        while index < self.closings[source] and self.tokens[index].kind != "end":
            last = self.closings.get(index, index)
            if self.tokens[index].value == "em" and id_of_code(self.tokens[index].attributes) == id_of_code(
                self.tokens[start].attributes
            ):
                return last
            index = last + 1
        return self.closings[start]

    def _with_attributes(self, element: int, attributes: dict[str, str]) -> Edit:
        return Edit(
            self.tokens[element].start, self.tokens[element + 1].start, _set(self.markup.raw(element), attributes)
        )

    def _refilled(self, element: int, attributes: dict[str, str], content: str) -> Edit:
        tag, closing = _set(self.markup.raw(element), attributes), self.markup.raw(self.closings[element])
        if not closing:
            tag, closing = tag[:-2].rstrip() + ">", "</" + re.split(r"[\s/]", tag[1:])[0] + ">"
        return Edit(self.tokens[element].start, self.tokens[self.closings[element] + 1].start, tag + content + closing)


def _set(tag: str, attributes: dict[str, str]) -> str:
    for name, value in attributes.items():
        end = len(tag.removesuffix(">").removesuffix("/").rstrip())
        places = (Edit(start, stop, quoteattr(value)) for own, start, stop in attribute_values(tag) if own == name)
        tag = edited(tag, [next(places, Edit(end, end, f" {name}={quoteattr(value)}"))])
    return tag
