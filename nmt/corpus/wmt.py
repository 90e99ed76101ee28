"""Reads the XML in which WMT has given its test sets since 2021: each document's source and its first reference."""

from collections.abc import Iterator
from xml.sax.xmlreader import AttributesImpl

from nmt.config.schema import Languages
from nmt.corpus.pairs import Pair, Reading, is_reversed
from nmt.corpus.xml_segments import SegmentReader
from nmt.languages import same_language
from nmt.text.files import TextFile


def read_wmt(file: TextFile, languages: Languages, translations: str = "ref") -> Reading:
    """Reads each document's source and first translation. Documents with none are left out, unless none has one.

    `translations` is `ref` for the references, or `hyp` for a system's output.
    """

    def pairs() -> Iterator[Pair]:
        has_any = any("target" in sides for _, sides in _Documents(file, languages, translations).read())
        for line, sides in _Documents(file, languages, translations).read():
            if "target" in sides or not has_any:
                yield Pair(sides.get("source", ""), sides.get("target", ""), line)

    return Reading(str(file), "WMT's XML, with each document's first translation", pairs())


def has_outputs(file: TextFile) -> bool:
    """Says whether a file holds a system's translations."""
    return any("target" in sides for _, sides in _Documents(file, ("", ""), "hyp").read())


class _Documents(SegmentReader):
    """Yields each segment's line, and its text on each side that the document has."""

    format = "XML"

    def __init__(self, file: TextFile, languages: Languages, translations: str) -> None:
        super().__init__(file)
        self.languages, self.translations, self.id = languages, translations, ""
        self.parts: list[tuple[str, str | None, dict[str, tuple[int, str]]]] = []  # each with its kind and language

    def opened(self, name: str, attrs: AttributesImpl) -> None:
        if name in ("src", "ref", "hyp", "supplemental"):
            self.parts.append((name, attrs.get("lang") or attrs.get("language"), {}))
        elif name == "seg" and self.parts:
            self.start_unit()
            self.id, self.text = attrs.get("id") or str(len(self.parts[-1][2])), ""

    def closed(self, name: str) -> None:
        if name == "seg" and self.parts:
            self.parts[-1][2][self.id] = self.line, self.take_content().line
        elif name == "doc":
            (_, source_lang, sources), (_, target_lang, targets) = map(self._first, ("src", self.translations))
            is_backward = is_reversed(self.file, source_lang, target_lang, self.languages)
            source_side, target_side = ("target", "source") if is_backward else ("source", "target")
            for key, (line, text) in (sources or targets).items():
                sides = {source_side: text} if sources else {}
                if targets:
                    sides[target_side] = targets.get(key, (0, ""))[1]
                self.units.append((line, sides))
            self.parts = []

    def _first(self, kind: str) -> tuple[str, str | None, dict[str, tuple[int, str]]]:
        """Returns the document's first part of this kind, preferring one in the languages asked for."""
        parts = [part for part in self.parts if part[0] == kind] or [(kind, None, {})]
        return max(parts, key=lambda part: any(same_language(part[1] or "", side) for side in self.languages if side))
