"""Translates a request's text, whatever protocol it came in. Each call blocks its thread."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from nmt.documents.html import translate_html
from nmt.documents.translating import translate_units
from nmt.errors import UserError
from nmt.server.calls import Call
from nmt.stages.segmentation import outer_space
from nmt.stages.stage import Segment
from nmt.text.files import TextFile
from nmt.translator import Translation, Translator

_LINE_END = re.compile(r"(\r\n|[\n\v\f\r\x85\u2028\u2029])")


def plain_texts(
    call: Call, translator: Translator, texts: Sequence[str], alternatives: int, prefixes: Sequence[str] = ()
) -> list[list[str]]:
    """Returns for each text its translation, and then its alternatives. Line ends and indentation stay as they are."""
    split_texts = [_split(translator, *each) for each in zip(texts, prefixes or [""] * len(texts), strict=True)]
    lines = [line for text in split_texts for line in text.parts[::2]]
    starts = [start for text in split_texts for start in [text.prefix, *[""] * (len(text.parts) // 2)]]
    nbest_lists = iter(call.translate(translator, lines, 1 + alternatives, prefixes=starts))
    return [text.versions(list(islice(nbest_lists, len(text.parts[::2])))) for text in split_texts]


def html_text(call: Call, translator: Translator, text: str) -> str:
    """Translates HTML as a document, so that only its text changes."""

    def best_translations(lines: list[Segment]) -> list[Translation]:
        return [best for best, *_ in call.translate(translator, lines)]

    return translate_html(
        TextFile(Path("q")),
        text,
        translator.direction.languages,
        lambda units: translate_units(units, best_translations),
    )


def lines_and_ends(translator: Translator, text: str) -> list[str]:
    """Splits a text into lines, at the even indices, and the line ends between them.

    A text stays in one part if the memory has all of it as a message of several lines, or translates it into as many.
    """
    parts, memory = _LINE_END.split(text), translator.memory
    if len(parts) == 1 or not memory:
        return parts
    pairs = [pair for layer in memory.layers for pair in layer.written_as(translator.clean(text))]
    is_whole = any(_LINE_END.search(old.strip()) or len(_LINE_END.split(new)) == len(parts) for old, new in pairs)
    return [text] if is_whole else parts


def joined_versions(parts: list[str], nbest_lists: list[list[Translation]], prefix: str = "") -> list[str]:
    """Returns the distinct versions of a text. The n-th has each line's n-th translation, or else its best.

    A first line that was translated with a `prefix` starts with that, and not with its source's indentation.
    """
    versions = []
    for rank in range(max(map(len, nbest_lists))):
        translations = [nbest[rank] if rank < len(nbest) else nbest[0] for nbest in nbest_lists]
        version = list(parts)
        version[::2] = map(_with_spacing_of, parts[::2], translations)
        if prefix:
            version[0] = translations[0].text
        versions.append("".join(version))
    return list(dict.fromkeys(versions))


class _SplitText(NamedTuple):
    """Holds the lines of a text that are still to be translated."""

    parts: list[str]
    prefix: str
    """The translation of the first of them starts with this."""
    done: str = ""
    """These are the whole lines of the request's prefix, which stand for the text's earlier lines."""
    line_end: str = "\n"
    """This takes the place of each line feed in the translation."""

    def versions(self, nbest_lists: list[list[Translation]]) -> list[str]:
        versions = joined_versions(self.parts, nbest_lists, self.prefix)
        return [self.done + version.replace("\n", self.line_end) for version in versions]


def _split(translator: Translator, text: str, prefix: str) -> _SplitText:
    parts = lines_and_ends(translator, text)
    if len(parts) == 1:
        # A form sends every line end as CRLF, and an approved message keeps its lines only if it is spelt as stored.
        if "\r\n" in text and not prefix and not _is_stored_as(translator, text):
            return _SplitText([text.replace("\r\n", "\n")], "", line_end="\r\n")
        return _SplitText(parts, prefix)
    *done, begun = _LINE_END.split(prefix)
    if len(done) >= len(parts):
        raise UserError("`prefix` has more lines than `q`, which is translated line by line.")
    return _SplitText(parts[len(done) :], begun, "".join(done))


def _is_stored_as(translator: Translator, text: str) -> bool:
    layers = translator.memory.layers if translator.memory else ()
    return any(source == text for layer in layers for source, _ in layer.written_as(translator.clean(text)))


def _with_spacing_of(line: str, translation: Translation) -> str:
    if translation.origin == "memory" or not line.strip():
        return translation.text or line
    leading, trailing = outer_space(line)
    return leading + translation.text.strip() + trailing
