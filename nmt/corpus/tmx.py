"""Reads a TMX translation memory."""

import re
from collections.abc import Iterator
from xml.sax.xmlreader import AttributesImpl

from nmt.config.schema import Languages
from nmt.corpus.approval import Content, is_untranslated
from nmt.corpus.pairs import OtherLanguages, Pair, Reading
from nmt.corpus.xml_segments import SegmentReader
from nmt.errors import some
from nmt.languages import pick_tags
from nmt.log import log
from nmt.text.files import TextFile


def read_tmx(file: TextFile, languages: Languages) -> Reading:
    """Reads from each translation unit the two segments whose language tags fit best."""

    def pairs() -> Iterator[Pair]:
        seen: set[str] = set()
        used: tuple[list[str], ...] = [], []
        for line, segments, dates in _Units(file).read():
            seen.update(segments)
            tags = pick_tags(tuple(segments), languages)
            for side, tag in zip(used, tags, strict=True):
                if tag and tag not in side:
                    side.append(tag)
            source, target = (segments[tag] if tag else Content() for tag in tags)
            date = max(dates.get(tag, "") for tag in (None, *tags))
            yield Pair(_text(source, target), _text(target, source), line, date=date)
        for key, language, tags_used in zip(("source_lang", "target_lang"), languages, used, strict=True):
            if language and not tags_used:
                present = some(sorted(seen)) or "no translation units"
                raise OtherLanguages(f"{file} has no text in `data.{key}: {language}`. It has {present}.")
        log.info(f"{file}: from {some(used[0])} into {some(used[1])}")

    return Reading(str(file), "TMX", pairs(), keeps_outer_space=True)


def _text(side: Content, other: Content) -> str:
    return "" if is_untranslated(other, side) else side.line


def _date(attrs: AttributesImpl) -> str:
    return re.sub(r"\D", "", attrs.get("changedate") or attrs.get("creationdate") or "")[:14]


class _Units(SegmentReader):
    """Yields each `tu` as its line, its segments by language, and their dates."""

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
