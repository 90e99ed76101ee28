"""Reads a document, has its format translate it, and gives the new file's bytes."""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import NamedTuple

import webencodings

from nmt.documents.html import translate_html
from nmt.documents.po import translate_po
from nmt.documents.srt import translate_srt
from nmt.documents.translating import TranslateLines, translate_units
from nmt.documents.unit import Translate, Unit, line_end
from nmt.documents.xliff import translate_xliff
from nmt.text.encodings import encoding_named, find_encoding, python_name
from nmt.text.files import TextFile, first_chunk, read_chunks
from nmt.text.lines import as_declared, check_length, declaration, decode

_FORMATS: dict[str, Callable[[TextFile, str, tuple[str, str], Translate], str]] = {
    "po": translate_po,
    "xliff": translate_xliff,
    "html": translate_html,
    "srt": translate_srt,
}


class Translated(NamedTuple):
    content: bytes
    warnings: list[tuple[int, list[str]]]
    """Of each text that was translated, with its line."""


def translate_document(file: TextFile, kind: str, languages: tuple[str, str], translate: TranslateLines) -> Translated:
    file = file if kind == "srt" else as_declared(file)
    text = "".join(decode(read_chunks(file), str(file), file.encoding))
    line_ends = [found.end() for found in re.finditer(line_end(text), text)]
    warnings: list[tuple[int, list[str]]] = []

    def translate_all(units: Sequence[Unit]) -> list[str | None]:
        lines = [bisect_right(line_ends, unit.offset) + 1 for unit in units]
        for line, unit in zip(lines, units, strict=True):
            check_length(unit.line, str(file), line)
        results = translate_units(units, translate)
        warnings.extend(
            (line, own) for line, unit, (_, own) in zip(lines, units, results, strict=True) if unit.line.strip()
        )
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
    if found := declaration(new):
        declared = find_encoding(name := found[1])
        if not declared or declared.name != read_as.name:
            return (new[: found.start(1)] + "utf-8" + new[found.end(1) :]).encode()
    # XML parsers take a name at its word: their iso-8859-1 has no `€`.
    if (narrow := python_name(name)) and (kind == "xliff" or (narrow == "ascii" and old.isascii())):
        return new.encode(narrow, "xmlcharrefreplace")
    return webencodings.encode(new, read_as, "xmlcharrefreplace")
