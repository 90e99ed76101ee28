"""Words the notes that tell a reviewer about each translation in a PO or XLIFF file, and recognises them again."""

import json
import re
import zlib

from nmt.documents.unit import Result

# The whole note must match, so one that a person has added to is theirs.
_OWN = re.compile(
    r"nmt: (?P<label>(?:form|segment) [^;]*; )?(?P<status>approved|draft); origin .*; "
    r"checksum (?P<checksum>[0-9a-f]{8})"
)


def own_note(text: str) -> re.Match[str] | None:
    """Parses a note that `notes_on` wrote about a translation, or returns None for any other."""
    return _OWN.fullmatch(text.strip())


def notes_on(result: Result, written: str, label: str, old: str, old_note: re.Match[str] | None) -> list[str]:
    """Returns the note on a translation, and then one that keeps the draft which it replaces, if that is not ours.

    `written` and `old` are the new and the old target as the file spells them. `label` names the form or segment where
    an entry has several, as in `form 1; `.
    """
    translation = result.translation
    fields = [
        "approved" if result.is_approved else "draft",
        f"origin {translation.origin}",
        f"confidence {translation.confidence:.2f}",
    ]
    if translation.match is not None:
        fields.append(f"match {translation.match:.2f}")
    if translation.warnings:
        fields.append(f"warnings {', '.join(translation.warnings)}")
    for name, words in (("omitted", translation.omitted_words), ("added", translation.added_words)):
        if words:
            fields.append(f"{name} {json.dumps(words, ensure_ascii=False)[1:-1]}")
    notes = [f"nmt: {label}{'; '.join(fields)}; checksum {_checksum(written)}"]
    if old and old != written and not (old_note and old_note["checksum"] == _checksum(old)):
        notes.append(f'nmt: {label}replaced "{old}"')
    return [" ".join(note.splitlines()) for note in notes]


def _checksum(target: str) -> str:
    return f"{zlib.crc32(target.encode(errors='replace')):08x}"
