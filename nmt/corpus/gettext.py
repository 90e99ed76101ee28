"""Reads gettext's PO and MO catalogues. Fuzzy, obsolete and untranslated entries are left out."""

import re
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import polib

from nmt.config.schema import Languages
from nmt.corpus.catalogue import ENGLISH_PLURALS, counts_by_form, header_of, parse_po, usual_plural_forms
from nmt.corpus.pairs import Pair, Reading, is_reversed
from nmt.corpus.plurals import PluralForm, named_forms, plural_sources
from nmt.errors import UserError
from nmt.languages import fit_of, same_language
from nmt.log import log
from nmt.text.files import TextFile, read_chunks
from nmt.text.lines import as_declared, check_length, clean, read_raw_lines
from nmt.text.messages import MessageUsage

_NO_MACRO = 0xFFFFFFFF


class _Message(NamedTuple):
    line: int
    context: str | None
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
            is_fuzzy = "fuzzy" in entry.flags
            messages.append(_Message(entry.line, entry.context, entry.singular, entry.plural, forms, is_fuzzy))
    return _reading(file, "PO", header_of(entries), messages, languages)


def read_mo(file: TextFile, languages: Languages) -> Reading:
    """Reads the pairs of an MO file, which is a compiled PO file."""
    try:
        _check_table(content := b"".join(read_chunks(file)))
        catalogue = polib.mofile(content)  # type: ignore[call-overload]  # it takes bytes too
        messages = [
            _Message(number, entry.msgctxt, entry.msgid, entry.msgid_plural, entry.msgstr_plural or {0: entry.msgstr})
            for number, entry in enumerate(catalogue, start=1)
        ]
        for source, target in _system_dependent(content, catalogue.encoding):
            context, _, source = source.rpartition("\x04")
            singular, _, plural = source.partition("\x00")
            messages.append(
                _Message(len(messages) + 1, context, singular, plural, dict(enumerate(target.split("\x00"))))
            )
    except (OSError, ValueError, LookupError, struct.error) as error:
        raise UserError(f"{file} is not a valid MO file ({error!s:.200}). Use the PO file that it came from.") from None
    return _reading(file, "MO", catalogue.metadata, messages, languages)


def installed_language(path: Path) -> str | None:
    """Returns the language that a catalogue is installed for, such as `de` for de/LC_MESSAGES/tar.mo."""
    folder = path.absolute().parent
    return folder.parent.name if folder.name == "LC_MESSAGES" else None


def _system_dependent(content: bytes, encoding: str) -> Iterator[tuple[str, str]]:
    """Yields the messages with a macro such as `%<PRIu64>`, which have tables of their own that polib does not read."""
    order, room = "<" if content.startswith(b"\xde") else ">", 2 * len(content)

    def numbers(start: int, count: int) -> tuple[int, ...]:
        return struct.unpack_from(f"{order}{count}I", content, start)

    def text(place: int) -> str:
        """Joins a string's stretches, each of which is followed by a macro or by the end."""
        nonlocal room
        (start,), written = numbers(place, 1), bytearray()
        for step in range(place + 4, len(content), 8):
            size, macro = numbers(step, 2)
            written += content[start : (start := start + size)]
            length, offset = (1, 0) if macro == _NO_MACRO else numbers(macros + 8 * macro, 2)
            if (room := room - size - length) < 0:
                raise ValueError("its strings overlap")
            if macro == _NO_MACRO:
                return written.decode(encoding).removesuffix("\x00")
            name = content[offset : offset + length - 1]
            written += name if name == b"I" else b"<" + name + b">"  # `I` is a flag of printf
        raise ValueError("it is cut off")

    if numbers(4, 1)[0] & 0xFFFF:  # the minor revision
        macros, count, sources, targets = numbers(32, 4)
        yield from zip(map(text, numbers(sources, count)), map(text, numbers(targets, count)), strict=True)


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
    """Makes a pair of each message, and of each form of a plural message."""
    language, installed = header.get("Language"), installed_language(file.path)
    if not language and installed and any(fit_of(installed, side) for side in languages):
        language = installed
    is_english = re.match("en[-_@]", language or "")  # such a catalogue only respells English messages
    step = -1 if is_reversed(file, "en" if is_english else None, language, languages) else 1

    msgid_lang, msgstr_lang = languages[::step]
    if all(languages) and not any(same_language("en", side) for side in languages):
        log.warning(f"{file}: its msgids are read as {msgid_lang}, though most catalogues have them in English.")

    # An entry with another number of forms than the header says was written for another formula.
    formulas = ENGLISH_PLURALS, usual_plural_forms(language or msgstr_lang), header.get("Plural-Forms", "")
    valid = list(filter(None, map(counts_by_form, formulas)))
    by_number = {len(each): named_forms(each, language or msgstr_lang) for each in valid}
    by_number.setdefault(1, named_forms([[1]], ""))
    otherwise = by_number[len(valid[-1])]

    def pairs() -> Iterator[Pair]:
        for message in messages:
            for source, target, category in _translations(message, by_number.get(len(message.forms), otherwise)):
                check_length(max(source, target, key=len), file, message.line)
                reason = "empty" if not target else "unapproved" if message.is_fuzzy else ""
                usage = MessageUsage(clean(message.context or ""), category if step == 1 else "")
                source, target = (source, target)[::step]
                yield Pair(source, target, message.line, left_out=reason, usage=usage)

    return Reading(str(file), kind, pairs(), keeps_outer_space=True)


def _translations(message: _Message, forms: list[PluralForm]) -> Iterator[tuple[str, str, str]]:
    """Yields the source, the translation and the plural category of each form."""
    if not message.plural:
        yield message.singular, message.forms.get(0, ""), ""
        return
    sources = plural_sources(message.singular, message.plural, forms)
    if all(source != message.singular for source, _ in sources):  # it may still be met as a text of its own
        index = next(index for index, form in enumerate(forms) if 1 in form.counts)
        yield message.singular, message.forms.get(index, ""), ""
    # The form for the most counts comes last, so that a memory gives it where no category is asked for.
    for index in sorted(range(len(forms)), key=lambda index: len(forms[index].counts)):
        yield sources[index][0], message.forms.get(index, ""), sources[index][1]
