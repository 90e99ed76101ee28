"""Translates a request's text, whatever protocol it came in. Each call blocks its thread."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from nmt.documents.html import translate_html
from nmt.documents.translating import translate_units
from nmt.server.calls import Call
from nmt.stages.segmentation import outer_space
from nmt.stages.stage import Segment
from nmt.text.files import TextFile
from nmt.translator import Translation, Translator

_LINE_END = re.compile(r"(\r\n|[\n\v\f\r\x85\u2028\u2029])")


def plain_texts(call: Call, translator: Translator, texts: Sequence[str], alternatives: int) -> list[list[str]]:
    """Returns for each text its translation, and then its alternatives. Line ends and indentation stay as they are."""
    split_texts = [lines_and_ends(translator, text) for text in texts]
    lines = [line for parts in split_texts for line in parts[::2]]
    nbest_lists = iter(call.translate(translator, lines, 1 + alternatives))
    return [joined_versions(parts, list(islice(nbest_lists, len(parts[::2])))) for parts in split_texts]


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

    A text stays in one part if the memory has a translation of all of it, with as many lines.
    """
    parts = _LINE_END.split(text)
    approved = translator.memory.approved(Segment(text)) if translator.memory and len(parts) > 1 else None
    return [text] if approved and len(_LINE_END.split(approved.finish([]).text)) == len(parts) else parts


def joined_versions(parts: list[str], nbest_lists: list[list[Translation]]) -> list[str]:
    """Returns the distinct versions of a text. The n-th has each line's n-th translation, or else its best."""
    versions = []
    for rank in range(max(map(len, nbest_lists))):
        translations = [nbest[rank] if rank < len(nbest) else nbest[0] for nbest in nbest_lists]
        version = list(parts)
        version[::2] = map(_with_spacing_of, parts[::2], translations)
        versions.append("".join(version))
    return list(dict.fromkeys(versions))


def _with_spacing_of(line: str, translation: Translation) -> str:
    if translation.origin == "memory" or not line.strip():
        return translation.text or line
    leading, trailing = outer_space(line)
    return leading + translation.text.strip() + trailing
