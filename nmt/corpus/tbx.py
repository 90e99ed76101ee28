"""Reads a TBX termbase, in the layout of 2008 or in that of 2019."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from xml.sax.xmlreader import AttributesImpl

from nmt.config.schema import Languages
from nmt.corpus.pairs import OtherLanguages, Pair, Reading
from nmt.corpus.xml_segments import SegmentReader
from nmt.errors import some
from nmt.languages import pick_tags
from nmt.text.files import TextFile

_ENTRIES, _LANGUAGES = ("termEntry", "conceptEntry"), ("langSet", "langSec")
_TERM_GROUPS, _NOTES = ("tig", "ntig", "termSec"), ("termNote", "descrip", "admin")
# Tools name a term's status in their own ways, such as `administrativeStatus`, `normativeAuthorization` and `Status`.
_STATUS = re.compile(r"status|authorization")
_BANNED = re.compile(r"deprecated|superseded|forbidden|obsolete|rejected|not ?recommended|do ?not ?use")


@dataclass
class _Marks:
    """Holds what the notes say of a term, or of a whole entry."""

    is_preferred: bool = False
    is_banned: bool = False
    is_fixed: bool = False
    is_untranslated: bool = False

    def note(self, kind: str, value: str) -> None:
        """Takes in one note, whose type and text are in lower case."""
        if _STATUS.search(kind):
            self.is_preferred |= value.startswith("preferred")
            self.is_banned |= bool(_BANNED.search(value))
        self.is_banned |= kind == "forbidden" and value in ("true", "yes")
        self.is_fixed |= kind == "fixed" and value in ("true", "yes")
        self.is_untranslated |= kind in ("translation needed", "translationnote") and value == "no"


_Terms = dict[str, list[tuple[str, _Marks]]]


def read_tbx(file: TextFile, languages: Languages) -> Reading:
    """Pairs each source term of an entry with the preferred target term, or else the first that is not banned."""

    def pairs() -> Iterator[Pair]:
        seen: set[str] = set()
        for line, entry, terms in _Entries(file).read():
            seen.update(terms)
            sources, targets = (terms.get(tag, []) for tag in pick_tags(tuple(terms), languages))
            allowed = [term for term in targets if not term[1].is_banned]
            target, chosen = max(allowed, key=lambda term: term[1].is_preferred, default=("", _Marks()))
            for source, own in sources if not entry.is_banned else ():
                if any(marks.is_untranslated for marks in (entry, own, chosen)):
                    yield Pair(source, source, line, is_fixed=True)
                else:
                    yield Pair(source, target, line, is_fixed=entry.is_fixed or own.is_fixed or chosen.is_fixed)
        for language, tag in zip(languages, pick_tags(tuple(sorted(seen)), languages), strict=True):
            if language and not tag:
                raise OtherLanguages(f"{file} has no terms in {language}. It has {some(sorted(seen)) or 'no entries'}.")

    return Reading(str(file), "TBX", pairs())


class _Entries(SegmentReader):
    """Yields each entry as its line, its own marks, and its terms by language."""

    format = "TBX"

    def __init__(self, file: TextFile) -> None:
        super().__init__(file)
        self.language = self.note_type = ""
        self.terms: _Terms = {}
        self.entry = self.marks = _Marks()  # a note goes to `marks`, which are a term's inside its group
        self.text_depth = 0

    def opened(self, name: str, attrs: AttributesImpl) -> None:
        if name in _ENTRIES:
            self.start_unit()
            self.terms, self.entry = {}, _Marks()
            self.marks = self.entry
        elif name in _LANGUAGES:
            self.language, self.marks = attrs.get("xml:lang") or attrs.get("lang") or "", _Marks()
        elif name in _TERM_GROUPS:
            self.marks = _Marks()
        elif name in ("term", *_NOTES) or name.endswith("Status"):  # since 2019 a note's type may be its name
            self.text, self.text_depth, self.note_type = "", self.depth, (attrs.get("type") or name).lower()

    def closed(self, name: str) -> None:
        if name in _ENTRIES:
            self.units.append((self.line, self.entry, self.terms))
        elif self.text is not None and self.depth < self.text_depth:
            text = self.take_content().plain.strip()
            if name != "term":
                self.marks.note(self.note_type, text.lower())
            elif text:
                self.terms.setdefault(self.language, []).append((text, self.marks))
