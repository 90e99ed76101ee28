"""Decides what counts as an approved translation, by XLIFF's states and by those of translators' tools."""

import re
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum
from typing import NamedTuple

from nmt.corpus.pairs import Pair
from nmt.text.words import has_words

Attributes = Mapping[str, str]


class Status(IntEnum):
    """Says how far a segment's translation has come."""

    NEW = 0
    """Nobody has worked on it, so a copy of the source is no translation."""
    DRAFT = 1
    APPROVED = 2
    """A translator has confirmed it, or the file states nothing, as most do."""


class Content(NamedTuple):
    """Holds the text of a source or a target."""

    line: str = ""
    """The text with its inline codes written as tags."""
    plain: str = ""
    """The text without its inline codes."""


DRAFT_STATE = re.compile(r"needs-|rejected|draft|fuzzy|(pre|machine|auto)[-_]?translat|\bmt\b", re.IGNORECASE)
"""Finds the words by which a state, XLIFF's or a tool's own, says that nobody has confirmed it."""
_NEW_STATES = ("new", "needs-translation", "initial")
_FINAL_STATES = ("final", "signed-off", "reviewed")
_SUGGESTED = ("mt-suggestion", "tm-suggestion", "leveraged-mt", "leveraged-glossary", "fuzzy-match", "id-match")
_TRADOS = {
    **dict.fromkeys(("", "Unspecified"), Status.NEW),
    **dict.fromkeys(("Translated", "ApprovedTranslation", "ApprovedSignOff"), Status.APPROVED),
}
_MEMOQ = {
    "NotStarted": Status.NEW,
    **dict.fromkeys(("PreTranslated", "MachineTranslated", "AssembledFromFragments"), Status.DRAFT),
    **dict.fromkeys(("PartiallyEdited", "Edited", "Rejected"), Status.DRAFT),
    **dict.fromkeys(("ManuallyConfirmed", "Reviewer1Confirmed", "Reviewer2Confirmed", "Proofread"), Status.APPROVED),
}


class SegmentState(NamedTuple):
    """Holds the attributes in which an XLIFF file records one segment's state."""

    unit: Attributes
    """The attributes of the segment's unit and of its target."""
    definition: Attributes | None = None
    """The attributes of its `sdl:seg`, in which Trados keeps each segment's status."""

    @property
    def status(self) -> Status:
        """Returns the status. A tool's own status decides, since a tool leaves XLIFF's states as it found them."""
        if (status := self._tools_status()) is not None:
            return status
        state, qualifier = (self.unit.get(name, "").removeprefix("x-") for name in ("state", "state-qualifier"))
        if state in _NEW_STATES:
            return Status.NEW
        is_draft = (
            self.unit.get("approved") == "no"
            or DRAFT_STATE.search(state)
            or self.unit.get("subState", "").endswith("needs-review")
            or qualifier.startswith("rejected")
            # After a review, these only tell the origin.
            or ((qualifier in _SUGGESTED or DRAFT_STATE.search(self.unit.get("subState", ""))) and not self._is_final())
        )
        return Status.DRAFT if is_draft else Status.APPROVED

    @property
    def is_closed(self) -> bool:
        """Says whether the segment is locked or final, and so must stay as it is even with an empty target."""
        locks = (tool_attribute(attributes, "locked") for attributes in (self.unit, self.definition or {}))
        is_locked = any(lock in ("true", "locked", "yes", "1") for lock in locks)
        return is_locked or self._is_final() or self._tools_status() is Status.APPROVED

    def _is_final(self) -> bool:
        return self.unit.get("approved") == "yes" or self.unit.get("state") in _FINAL_STATES

    def _tools_status(self) -> Status | None:
        if self.definition is not None:
            return _TRADOS.get(self.definition.get("conf", ""), Status.DRAFT)
        if step := tool_attribute(self.unit, "confirmed"):  # Phrase gives the step of the workflow that confirmed it
            return Status.DRAFT if step in ("0", "false") else Status.APPROVED
        return _MEMOQ.get(tool_attribute(self.unit, "status"))


def tool_attribute(attributes: Attributes, name: str) -> str:
    """Returns a tool's attribute, whatever namespace prefix the file uses for the tool."""
    return next((value for key, value in attributes.items() if key.rpartition(":")[2] == name), "")


def memoq_status(unit: Attributes) -> str | None:
    """Gives the name of the attribute that holds a unit's status, if the unit is memoQ's."""
    return next((key for key, value in unit.items() if key.endswith(":status") and value in _MEMOQ), None)


def segment_id(mid: str) -> str:
    """Gives the id of a mark's `sdl:seg`. Trados numbers the halves of a split segment `1 a` and `1 b`."""
    return mid.replace("_x0020_", " ")


def is_revision(attributes: Attributes) -> bool:
    """Says whether an inline element marks a tracked change."""
    return attributes.get("mtype") in ("x-sdl-added", "x-sdl-feedback-added", "x-mq-tc") or is_deletion(attributes)


def is_deletion(attributes: Attributes) -> bool:
    """Says whether an inline element marks a tracked deletion."""
    kind = attributes.get("mtype")
    is_memoq_deletion = kind == "x-mq-tc" and tool_attribute(attributes, "tctype") == "del"
    return is_memoq_deletion or kind in ("x-sdl-deleted", "x-sdl-feedback-deleted")


def is_untranslated(source: Content, target: Content, status: Status = Status.APPROVED) -> bool:
    """Says whether a target is empty, has only the codes that a tool copied, or is a new segment's copy."""
    has_only_codes = target.line != target.plain and has_words(source.plain) and not any(map(str.isalnum, target.plain))
    is_copy = status is Status.NEW and target.line.strip() == source.line.strip()
    return not target.line.strip() or has_only_codes or is_copy


def without_outdated(pairs: Iterable[Pair], side: int = 0) -> Iterator[Pair]:
    """Leaves out a pair that follows a newer one with the same text on `side`, as a memory keeps the last."""
    dates: dict[object, str] = {}
    for pair in pairs:
        if pair.date and pair.source and pair.target:
            if pair.date < dates.get(pair[side], ""):
                continue
            dates[pair[side]] = pair.date
        yield pair
