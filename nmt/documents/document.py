"""Reads a document, has its format translate it, and gives the new file's bytes."""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import NamedTuple

import webencodings

from nmt.config.schema import Languages
from nmt.documents.html import translate_html
from nmt.documents.po import translate_po
from nmt.documents.srt import translate_srt
from nmt.documents.translating import TranslateLines, translate_units
from nmt.documents.unit import Translate, Unit, line_end
from nmt.documents.xliff import translate_xliff
from nmt.text.encodings import encoding_named, find_encoding, python_name
from nmt.text.files import TextFile, first_chunk
from nmt.text.lines import as_declared, check_length, declaration, read_decoded

_FORMATS: dict[str, Callable[[TextFile, str, Languages, Translate], str]] = {
    "po": translate_po,
    "xliff": translate_xliff,
    "html": translate_html,
    "srt": translate_srt,
}


class Translated(NamedTuple):
    """Holds a translated document's bytes, and the warnings about it."""

    content: bytes
    warnings: list[tuple[int, list[str]]]
    """The line and the warnings of each text that was translated."""


def translate_document(file: TextFile, kind: str, languages: Languages, translate: TranslateLines) -> Translated:
    """Translates a file of the format `kind`, which is `po`, `xliff`, `html` or `srt`."""
    file = file if kind == "srt" else as_declared(file)
    text = "".join(read_decoded(file))
    line_ends = [match.end() for match in re.finditer(line_end(text), text)]
    warnings: list[tuple[int, list[str]]] = []

    def translate_all(units: Sequence[Unit]) -> list[str | None]:
        lines = [bisect_right(line_ends, unit.offset) + 1 for unit in units]
        for line, unit in zip(lines, units, strict=True):
            check_length(unit.line, file, line)
        results = translate_units(units, translate)
        for line, unit, (_, unit_warnings) in zip(lines, units, results, strict=True):
            if unit.line.strip():
                warnings.append((line, unit_warnings))
        return [written for written, _ in results]

    new = _FORMATS[kind](file, text, languages, translate_all)
    return Translated(_encoded(new, kind, file, text), sorted(warnings))


def _encoded(new: str, kind: str, file: TextFile, old: str) -> bytes:
    """Gives bytes that read right by their own mark or declaration. Markup can spell any character in any encoding."""
    name = file.encoding or "utf-8"
    read_as = encoding_named(name)
    _, marked = webencodings.decode(first_chunk(file)[:3], "ascii")  # a mark's encoding, if there is one
    if kind == "po":  # gettext takes no byte-order mark
        return new.encode()
    if marked.name.startswith("utf") and not read_as.name.startswith("utf-32"):
        return webencodings.encode("\ufeff" + new, marked)
    if kind == "srt":
        return new.encode()
    if match := declaration(new):
        declared = find_encoding(name := match[1])
        if not declared or declared.name != read_as.name:
            return (new[: match.start(1)] + "utf-8" + new[match.end(1) :]).encode()
    # XML parsers take a name at its word: their iso-8859-1 has no `€`.
    if (narrow := python_name(name)) and (kind == "xliff" or (narrow == "ascii" and old.isascii())):
        return new.encode(narrow, "xmlcharrefreplace")
    return webencodings.encode(new, read_as, "xmlcharrefreplace")
