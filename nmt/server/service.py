"""What the server can do with a text, whatever protocol asks for it. Each call blocks its thread."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from nmt.documents.html import translate_html
from nmt.documents.translating import translate_units
from nmt.documents.unit import Unit
from nmt.languages import base_code
from nmt.server.batcher import Batcher, SearchOptions
from nmt.stages.segmentation import outer_space
from nmt.stages.stage import Match, Segment
from nmt.symbols import MATCH
from nmt.text.files import TextFile
from nmt.text.lines import clean
from nmt.text.sentences import sentence_ranges
from nmt.translator import Translation, Translator

_LINE_END = re.compile(r"(\r\n|[\n\v\f\r\x85\u2028\u2029])")
_MOST_MAPPED_PIECES, _MOST_MAPPED_LINES = 150, 20
_LEAST_SIMILARITY = 0.5


def plain_texts(batcher: Batcher, translator: Translator, texts: Sequence[str], alternatives: int) -> list[list[str]]:
    """Each text's translation, and then its alternatives. Line ends and indentation stay as they are."""
    pieces = [_lines_and_ends(translator, text) for text in texts]
    found = iter(
        batcher.translate(SearchOptions(translator, 1 + alternatives), [line for own in pieces for line in own[::2]])
    )
    return [_versions(own, list(islice(found, len(own[::2])))) for own in pieces]


def html_text(batcher: Batcher, translator: Translator, text: str) -> str:
    def best(lines: list[str]) -> list[Translation]:
        return [each[0] for each in batcher.translate(SearchOptions(translator), lines)]

    def written(units: Sequence[Unit]) -> list[str | None]:
        return [text for text, _ in translate_units(units, best)]

    return translate_html(TextFile(Path("q")), text, (translator.source_lang, translator.target_lang), written)


def explained(
    batcher: Batcher, translator: Translator, text: str, alternatives: int, shows_memory: bool
) -> dict[str, Any]:
    """The translation, with all that is known about each of its lines. Stored pairs need `shows_memory`."""
    pieces = _lines_and_ends(translator, text)
    found = batcher.translate(SearchOptions(translator, 1 + alternatives, is_rated=True), pieces[::2])
    lines = [(line, own) for line, own in zip(pieces[::2], found, strict=True) if line.strip()]
    return {
        "translatedText": _versions(pieces, found)[0],
        "lines": [
            _explained_line(translator, *each, number < _MOST_MAPPED_LINES, shows_memory)
            for number, each in enumerate(lines)
        ],
    }


def _explained_line(
    translator: Translator, line: str, found: list[Translation], is_mapped: bool, shows_memory: bool
) -> dict[str, Any]:
    best, attention = found[0], None
    is_small = max(len(best.pieces), translator._tokenizers.source.count(line)) <= _MOST_MAPPED_PIECES
    if is_mapped and best.pieces and is_small and translator._config.model.attention.type != "none":
        (own,) = translator.attention_maps([line], [best])
        weights = own.weights.mean(0).astype(float).round(3).tolist()
        # The network reads a near match's target after the source.
        if shows_memory or not any(MATCH in piece for piece in own.source_pieces):
            attention = {"source": own.source_pieces, "target": own.target_pieces, "weights": weights}
    return {
        "source": line,
        "text": best.text,
        "alternatives": list(dict.fromkeys(each.text for each in found))[1:],
        "confidence": best.confidence,
        "warnings": best.warnings,
        "origin": best.origin,
        "matches": [
            {"source": each.source, "target": each.target, "similarity": each.similarity}
            for each in (_matches(translator, line) if shows_memory else [])
        ],
        "attention": attention,
    }


def _matches(translator: Translator, line: str) -> list[Match]:
    """The near ones in the memory, for the whole line and for each of its sentences."""
    if not (memory := translator._pipeline.memory):
        return []
    text = clean(line, translator._pipeline.normalize)
    sentences = [text[start:end] for start, end in sentence_ranges(text, base_code(translator.source_lang))]
    found = filter(None, map(memory.nearest, dict.fromkeys([text, *sentences])))
    return list({each.source: each for each in found if each.similarity >= _LEAST_SIMILARITY}.values())


def _lines_and_ends(translator: Translator, text: str) -> list[str]:
    """In turns. A text counts as one line if the memory has a translation of it with as many lines."""
    memory, pieces = translator._pipeline.memory, _LINE_END.split(text)
    approved = memory.approved(Segment(text)) if memory and len(pieces) > 1 else None
    return [text] if approved and len(_LINE_END.split(approved.finish([]).text)) == len(pieces) else pieces


def _versions(pieces: list[str], found: list[list[Translation]]) -> list[str]:
    """The n-th version has each line's n-th translation, or its best where it has fewer."""
    versions = []
    for rank in range(max(map(len, found))):
        version = list(pieces)
        version[::2] = (
            _spaced_as(line, own[rank if rank < len(own) else 0]) for line, own in zip(pieces[::2], found, strict=True)
        )
        versions.append("".join(version))
    return list(dict.fromkeys(versions))


def _spaced_as(line: str, translation: Translation) -> str:
    if translation.origin == "memory" or not line.strip():
        return translation.text or line
    leading, trailing = outer_space(line)
    return leading + translation.text.strip() + trailing
