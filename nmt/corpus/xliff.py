"""Reads XLIFF 1.2 and 2: each segment, and whether its translation is approved."""

from collections.abc import Iterator, Mapping
from xml.sax.xmlreader import AttributesImpl

from nmt.config.schema import Languages
from nmt.corpus.approval import Attributes, Content, SegmentState, Status, is_untranslated, segment_id
from nmt.corpus.pairs import OtherLanguages, Pair, Reading, is_reversed
from nmt.corpus.xml_segments import SegmentReader
from nmt.text.files import TextFile

UNITS = ("trans-unit", "segment")
_SIDES = ("source", "seg-source", "target")


def read_xliff(file: TextFile, languages: Languages) -> Reading:
    """Reads the segments of an XLIFF file. Of several `file` elements, those in other languages are left out."""

    def pairs() -> Iterator[Pair]:
        reader = _Units(file, languages)
        yield from reader.read()
        if reader.misfit and not reader.has_pairs:
            raise reader.misfit

    return Reading(str(file), "XLIFF", pairs(), keeps_outer_space=True)


def named_languages(attributes: AttributesImpl | Mapping[str, str]) -> tuple[str | None, str | None]:
    """Returns the languages that a `file` element names in version 1.2, or the root in version 2."""
    get = attributes.get
    return get("source-language") or get("srcLang"), get("target-language") or get("trgLang")


class _Units(SegmentReader):
    """Yields a pair for each segment, or for each unit whose source and target are not segmented alike."""

    format = "XLIFF"

    def __init__(self, file: TextFile, languages: Languages) -> None:
        super().__init__(file)
        self.languages, self.step, self.is_wanted = languages, 1, True
        self.has_pairs = False
        self.misfit: OtherLanguages | None = None  # the error for a `file` in other languages
        self.unit_depth, self.unit_prefix = 0, ""  # the depth is 0 outside a unit
        self.attributes: dict[str, str] = {}
        self.definitions: dict[str, Attributes] = {}
        self.sides: dict[str, Content] = {}
        self.segments: dict[str, dict[str, Content]] = {}  # each side's, by their ids
        self.side = ""
        self.mark: tuple[str, int, int, int] | None = None  # an open segment's id, depth, and starts in the two texts

    def opened(self, name: str, attrs: AttributesImpl) -> None:
        if self.unit_depth:
            self._opened_in_unit(name, attrs)
        elif name in UNITS:
            self.start_unit()
            self.unit_depth, self.unit_prefix = self.depth, self.prefix
            self.attributes, self.definitions, self.sides, self.segments = dict(attrs), {}, {}, {}
        elif name in ("xliff", "file") and any(named_languages(attrs)):
            try:
                self.step = -1 if is_reversed(self.file, *named_languages(attrs), self.languages) else 1
                self.is_wanted = True
            except OtherLanguages as error:
                self.misfit, self.is_wanted = error, False

    def _opened_in_unit(self, name: str, attrs: AttributesImpl) -> None:
        """Starts a side, or skips the element, since a suggestion or an old version has sides of its own."""
        if name in _SIDES and self.prefix == self.unit_prefix:
            self.side, self.text = name, ""
            self.attributes.update(attrs.items() if name == "target" else ())
        elif name != "seg-defs":
            if name == "seg" and self.depth == self.unit_depth + 2:
                self.definitions[attrs.get("id", "")] = dict(attrs)
            self.skip()

    def opened_in_text(self, name: str, attrs: AttributesImpl) -> None:
        if attrs.get("mtype") == "seg" and not self.mark and not self._codes:
            key = attrs.get("mid", str(len(self.segments.setdefault(self.side, {}))))
            self.mark = key, self.depth, len(self.text or ""), len(self.plain)

    def closed(self, name: str) -> None:
        if self.mark and self.depth < self.mark[1]:
            (key, _, start, plain_start), self.mark = self.mark, None
            self.segments[self.side][key] = Content((self.text or "")[start:].strip(), self.plain[plain_start:].strip())
        elif self.text is not None and self.depth == self.unit_depth:
            self.sides[name] = self.take_content()
        elif self.depth < self.unit_depth:
            self.unit_depth = 0
            if self.is_wanted and self.sides:
                self.units += self._pairs()
                self.has_pairs = True

    def _pairs(self) -> Iterator[Pair]:
        sources, targets = (self.segments.get(name, {}) for name in _SIDES[1:])
        if sources.keys() & targets.keys():
            for key, source in sources.items():
                yield self._pair(source, targets.get(key, Content()), self._status(key))
        else:
            status = min(map(self._status, sources or [""]))
            yield self._pair(self.sides.get("source", Content()), self.sides.get("target", Content()), status)

    def _status(self, key: str) -> Status:
        return SegmentState(self.attributes, self.definitions.get(segment_id(key))).status

    def _pair(self, source: Content, target: Content, status: Status) -> Pair:
        sides = (source.line, "" if is_untranslated(source, target) else target.line)[:: self.step]
        reason = "unapproved" if all(sides) else "empty"
        return Pair(sides[0], sides[1], self.line, left_out="" if status is Status.APPROVED else reason)
