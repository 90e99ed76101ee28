"""Reads a document, has its format translate it, and gives the new file's bytes."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

import webencodings

from nmt.config.schema import Languages
from nmt.documents.html import translate_html
from nmt.documents.po import translate_po
from nmt.documents.srt import translate_srt
from nmt.documents.translating import TranslateLines, translate_units
from nmt.documents.unit import Result, Selection, State, Unit, line_end
from nmt.documents.xliff import translate_xliff
from nmt.errors import UserError
from nmt.text.encodings import encoding_named, find_encoding, python_name
from nmt.text.files import TextFile, first_chunk
from nmt.text.formats import CATALOGUE_FORMATS
from nmt.text.lines import as_declared, check_length, declaration, read_decoded


class Text(NamedTuple):
    """Holds one text that was sent to the translator."""

    line: int
    status: str
    """This is `approved`, `translated`, or `skipped` if its confidence was too low."""
    forms: list[tuple[Unit, Result]]
    """A message with a plural has several."""


class Translated(NamedTuple):
    """Holds a translated document's bytes, and what became of its texts."""

    content: bytes
    texts: list[Text]
    skipped: Counter[State]


def check_has_drafts(kind: str) -> None:
    """Refuses to replace the drafts of an input whose format has none."""
    if kind not in CATALOGUE_FORMATS:
        raise UserError("--replace-fuzzy applies only to a PO or XLIFF file, as no other has drafts. Leave it out.")


def translate_document(
    file: TextFile,
    kind: str,
    languages: Languages,
    translate: TranslateLines,
    min_confidence: float = 0.0,
    replace_fuzzy: bool = False,
) -> Translated:
    """Translates a file of the format `kind`, which is `po`, `xliff`, `html` or `srt`.

    A text below `min_confidence` stays as it is. `replace_fuzzy` has the unconfirmed drafts translated too.
    """
    results_of = partial(translate_units, translate=translate)
    return fill_document(file, kind, languages, results_of, min_confidence, replace_fuzzy)


def fill_document(
    file: TextFile,
    kind: str,
    languages: Languages,
    results_of: Callable[[Sequence[Unit]], Sequence[Result]],
    min_confidence: float = 0.0,
    replace_fuzzy: bool = False,
) -> Translated:
    """Does what `translate_document` does, with each unit's result from `results_of`, so equal texts may differ."""
    if replace_fuzzy:
        check_has_drafts(kind)
    file = file if kind == "srt" else as_declared(file)
    text = "".join(read_decoded(file))
    line_ends = [match.end() for match in re.finditer(line_end(text), text)]
    selection, texts = Selection(replace_fuzzy), list[Text]()

    def translate_all(units: Sequence[Unit]) -> list[Result | None]:
        for unit in units:
            check_length(unit.line, file, bisect_right(line_ends, unit.offset) + 1)
        kept: list[Result | None] = []
        pairs = zip(units, results_of(units), strict=True)
        for offset, group in groupby(pairs, key=lambda pair: pair[0].offset):
            forms = list(group)
            results = [result for _, result in forms]
            status = "approved" if all(result.is_approved for result in results) else "translated"
            if any(result.translation.confidence < min_confidence for result in results):
                status = "skipped"
                selection.skipped["unsure"] += 1
            kept += (
                None if status == "skipped" else result._replace(is_approved=status == "approved") for result in results
            )
            if any(unit.line.strip() for unit, _ in forms):
                texts.append(Text(bisect_right(line_ends, offset) + 1, status, forms))
        return kept

    if kind in CATALOGUE_FORMATS:
        new = (translate_po if kind == "po" else translate_xliff)(file, text, languages, translate_all, selection)
    else:
        new = (translate_html if kind == "html" else translate_srt)(file, text, languages, translate_all)
    texts.sort(key=lambda each: each.forms[0][0].offset)
    return Translated(_encoded(new, kind, file, text), texts, selection.skipped)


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
