"""Lists what translators have put into a PO or XLIFF file, so that two files can be compared."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from nmt.corpus.approval import DRAFT_STATE
from nmt.corpus.catalogue import parse_po
from nmt.corpus.xml_segments import CONTROL
from nmt.documents.notes import own_note
from nmt.errors import UserError
from nmt.text.files import TextFile
from nmt.text.lines import as_declared, read_decoded, read_raw_lines

_STATUSES = ("state", "subState", "approved", "conf", "status")
_OBSOLETE = re.compile(r'^#~ msgid "(.*)"((?:\n#~ (?!msgid |msgctxt).*)*)', re.MULTILINE)


class Work(NamedTuple):
    """Holds one entry that has a translation or a translator's note."""

    source: str
    context: str
    targets: tuple[str, ...]
    status: str
    notes: str

    @property
    def translation(self) -> tuple[object, ...]:
        """Returns what identifies the translation, apart from its status and notes."""
        return self.source, self.context, self.targets

    @property
    def is_draft(self) -> bool:
        """Says whether the status shows that nobody has confirmed it."""
        return bool(DRAFT_STATE.search(self.status))


def read_work(file: TextFile, kind: str) -> list[Work]:
    """Returns the entries of a `po` or `xliff` file that translators have worked on."""
    return list(_in_po(file) if kind == "po" else _in_xliff(file))


def _in_po(file: TextFile) -> Iterator[Work]:
    text = "\n".join(read_raw_lines(as_declared(file)))
    for entry in parse_po(file, text):
        targets = tuple(entry.forms[index].text for index in sorted(entry.forms))
        comments = (comment[1:] for _, comment in entry.comments if comment.startswith(("# ", "#\t")))
        work = _work(entry.singular, entry.context or "", targets, "fuzzy" if "fuzzy" in entry.flags else "", comments)
        if not entry.is_header and (any(targets) or work.notes):
            yield work
    for match in _OBSOLETE.finditer(text):
        yield Work(match[1], "", (match[2],), "obsolete", "")


def _in_xliff(file: TextFile) -> Iterator[Work]:
    text = "".join(read_decoded(as_declared(file)))
    try:
        root = fromstring(CONTROL.sub(" ", text))
    except (ParseError, ValueError) as error:
        raise UserError(f"{file} is not well-formed XLIFF ({error!s:.200}). Export it again.") from None
    for unit in (element for element in root.iter() if _local(element.tag) in ("trans-unit", "unit")):
        if "".join(targets := _texts(unit, "target")).strip():
            marks = (value for element in unit.iter() for key, value in element.items() if _local(key) in _STATUSES)
            source = " ".join(_texts(unit, "source"))
            yield _work(source, unit.get("id", ""), targets, " ".join(marks), _texts(unit, "note"))


def _work(source: str, context: str, targets: tuple[str, ...], status: str, notes: Iterable[str]) -> Work:
    """Leaves out our own notes. An exact match that we filled in is nobody's work, so it counts as a draft."""
    parsed = {note: own_note(note) for note in notes}
    if any(own and own["status"] == "approved" for own in parsed.values()):
        status += " pretranslated"
    return Work(source, context, targets, status, " ".join(note for note, own in parsed.items() if not own))


def _texts(unit: Element, name: str) -> tuple[str, ...]:
    return tuple("".join(element.itertext()) for element in unit.iter() if _local(element.tag) == name)


def _local(name: str) -> str:
    return name.rpartition("}")[2]
