"""Reads gettext's PO and MO catalogues. Fuzzy, obsolete and untranslated entries are left out."""

import re
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import polib

from nmt.config.schema import Languages
from nmt.corpus.catalogue import ENGLISH_PLURALS, counts_by_form, header_of, parse_po, usual_plural_forms
from nmt.corpus.pairs import Pair, Reading, is_reversed
from nmt.errors import UserError
from nmt.languages import same_language
from nmt.log import log
from nmt.text.files import TextFile, read_chunks
from nmt.text.lines import as_declared, check_length, read_raw_lines

_PLURAL_COUNTS = range(3, 100)  # 2 may take a dual


class _Message(NamedTuple):
    line: int
    singular: str
    plural: str | None
    forms: dict[int, str]
    is_fuzzy: bool = False


_Messages = Iterable[_Message]


def read_po(file: TextFile, languages: Languages) -> Reading:
    """Reads the pairs of a PO file."""
    entries = list(parse_po(file, "\n".join(read_raw_lines(as_declared(file)))))
    messages = []
    for entry in entries:
        if not entry.is_header:
            forms = {index: form.text for index, form in entry.forms.items()}
            messages.append(_Message(entry.line, entry.singular, entry.plural, forms, "fuzzy" in entry.flags))
    return _reading(file, "PO", header_of(entries), messages, languages)


def read_mo(file: TextFile, languages: Languages) -> Reading:
    """Reads the pairs of an MO file, which is a compiled PO file."""
    try:
        _check_table(content := b"".join(read_chunks(file)))
        catalogue = polib.mofile(content)  # type: ignore[call-overload]  # it takes bytes too
    except (OSError, ValueError, LookupError, struct.error) as error:
        raise UserError(f"{file} is not a valid MO file ({error!s:.200}). Use the PO file that it came from.") from None
    messages = (
        _Message(number, entry.msgid, entry.msgid_plural, entry.msgstr_plural or {0: entry.msgstr})
        for number, entry in enumerate(catalogue, start=1)
    )
    return _reading(file, "MO", catalogue.metadata, messages, languages)


def _check_table(content: bytes) -> None:
    """Checks the string table, as polib reads a string past the end as empty, and copies overlapping ones."""
    order = "<" if content.startswith(b"\xde") else ">"
    count, *tables = struct.unpack_from(f"{order}3I", content, 8)
    places = [
        place for start in tables for place in struct.iter_unpack(f"{order}2I", content[start : start + 8 * count])
    ]
    if len(places) < 2 * count or any(start + size >= len(content) for size, start in places):
        raise ValueError("it is cut off")
    if sum(size for size, _ in places) > 2 * len(content):
        raise ValueError("its strings overlap")


def _reading(file: TextFile, kind: str, header: dict[str, str], messages: _Messages, languages: Languages) -> Reading:
    """Makes a pair of each message, and of a plural message two: its singular and its plural."""
    language = header.get("Language")
    is_english = re.match("en[-_@]", language or "")  # such a catalogue only respells English messages
    step = -1 if is_reversed(file, "en" if is_english else None, language, languages) else 1

    msgid_lang, msgstr_lang = languages[::step]
    if all(languages) and not any(same_language("en", side) for side in languages):
        log.warning(f"{file}: its msgids are read as {msgid_lang}, though most catalogues have them in English.")

    # An entry with another number of forms than the header says was written for another formula.
    formulas = ENGLISH_PLURALS, usual_plural_forms(language or msgstr_lang), header.get("Plural-Forms", "")
    valid = list(filter(None, map(counts_by_form, formulas)))
    indexes = {1: (0, 0)} | {len(forms): _singular_and_plural(forms) for forms in valid}
    otherwise = indexes[len(valid[-1])]

    def pairs() -> Iterator[Pair]:
        for line, singular, plural, forms, is_fuzzy in messages:
            one, many = indexes.get(len(forms), otherwise)
            for source, index in [(singular, one), (plural, many)] if plural else [(singular, 0)]:
                target = forms.get(index, "")
                check_length(max(source, target, key=len), file, line)
                reason = "empty" if not target else "unapproved" if is_fuzzy else ""
                source, target = (source, target)[::step]
                yield Pair(source, target, line, left_out=reason)

    return Reading(str(file), kind, pairs(), keeps_outer_space=True)


def _singular_and_plural(forms: list[list[int]]) -> tuple[int, int]:
    """Returns the index of the form for 1, and of the first for a larger count that is not for that count alone."""
    index_of = {count: index for index, counts in enumerate(forms) for count in counts}
    plurals = (index_of[count] for count in _PLURAL_COUNTS if len(forms[index_of[count]]) > 1)
    return index_of[1], next(plurals, len(forms) - 1)
