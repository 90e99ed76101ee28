"""Reads a TMX translation memory."""

import re
from collections.abc import Iterator
from xml.sax.xmlreader import AttributesImpl

from nmt.corpus.approval import Content, is_untranslated
from nmt.corpus.pairs import OtherLanguages, Pair, Reading
from nmt.corpus.xml_segments import SegmentReader
from nmt.errors import some
from nmt.languages import pick_tags
from nmt.log import log
from nmt.text.files import TextFile


def read_tmx(file: TextFile, languages: tuple[str, str]) -> Reading:
    def pairs() -> Iterator[Pair]:
        seen: dict[str, None] = {}
        used: tuple[dict[str, None], ...] = {}, {}
        for line, segments, dates in _Units(file).read():
            seen |= dict.fromkeys(segments)
            tags = pick_tags(tuple(segments), languages)
            for side, tag in zip(used, tags, strict=True):
                side.update({tag: None} if tag else {})
            source, target = (segments[tag] if tag else Content() for tag in tags)
            date = max(dates.get(tag, "") for tag in (None, *tags))
            yield Pair(_text(source, target), _text(target, source), line, date=date)
        for key, language, tags_used in zip(("source_lang", "target_lang"), languages, used, strict=True):
            if language and not tags_used:
                found = some(sorted(seen)) or "no translation units"
                raise OtherLanguages(f"{file} has no text in `data.{key}: {language}`. It has {found}.")
        log.info(f"{file}: from {some(list(used[0]))} into {some(list(used[1]))}")

    return Reading(str(file), "TMX", pairs(), keeps_outer_space=True)


def _text(own: Content, other: Content) -> str:
    return "" if is_untranslated(other, own) else own.line


def _date(attrs: AttributesImpl) -> str:
    return re.sub(r"\D", "", attrs.get("changedate") or attrs.get("creationdate") or "")[:14]


class _Units(SegmentReader):
    format = "TMX"

    def __init__(self, file: TextFile) -> None:
        super().__init__(file)
        self.language = ""
        self.segments: dict[str, Content] = {}
        self.dates: dict[str | None, str] = {}  # each language's, and under None the unit's own

    def opened(self, name: str, attrs: AttributesImpl) -> None:
        if name == "tu":
            self.start_unit()
            self.segments, self.dates = {}, {None: _date(attrs)}
        elif name == "tuv":
            self.language = attrs.get("xml:lang") or attrs.get("lang") or ""
            self.dates.setdefault(self.language, _date(attrs))
        elif name == "seg":
            self.text = ""

    def closed(self, name: str) -> None:
        if name == "tu":
            self.units.append((self.line, self.segments, self.dates))
        elif name == "seg":
            self.segments.setdefault(self.language, self.take_content())
