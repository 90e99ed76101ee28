"""Translates or explains a request's text, whatever protocol it came in. Each call blocks its thread."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from nmt.documents.html import translate_html
from nmt.documents.translating import translate_units
from nmt.server.batcher import Batcher, SearchOptions
from nmt.stages.memory import TranslationMemory
from nmt.stages.segmentation import outer_space
from nmt.stages.stage import Match, Segment
from nmt.symbols import MATCH
from nmt.text.files import TextFile
from nmt.text.inline import parsed
from nmt.translator import Translation, Translator

_LINE_END = re.compile(r"(\r\n|[\n\v\f\r\x85\u2028\u2029])")
_MAX_MAPPED_SUBWORDS, _MAX_MAPPED_LINES = 150, 20  # The page draws attention only within these limits.
_MIN_SHOWN_SIMILARITY = 0.5


def plain_texts(batcher: Batcher, translator: Translator, texts: Sequence[str], alternatives: int) -> list[list[str]]:
    """Returns for each text its translation, and then its alternatives. Line ends and indentation stay as they are."""
    split_texts = [_lines_and_ends(translator, text) for text in texts]
    lines = [line for parts in split_texts for line in parts[::2]]
    nbest_lists = iter(batcher.translate(SearchOptions(translator, 1 + alternatives), lines))
    return [_joined_versions(parts, list(islice(nbest_lists, len(parts[::2])))) for parts in split_texts]


def html_text(batcher: Batcher, translator: Translator, text: str) -> str:
    """Translates HTML as a document, so that only its text changes."""

    def best_translations(lines: list[Segment]) -> list[Translation]:
        return [best for best, *_ in batcher.translate(SearchOptions(translator), lines)]

    return translate_html(
        TextFile(Path("q")),
        text,
        translator.direction.languages,
        lambda units: translate_units(units, best_translations),
    )


def explain(
    batcher: Batcher, translator: Translator, text: str, alternatives: int, shows_memory: bool
) -> dict[str, Any]:
    """Returns the translation, with what the page shows of each line. The memory's pairs need `shows_memory`."""
    parts = _lines_and_ends(translator, text)
    nbest_lists = batcher.translate(SearchOptions(translator, 1 + alternatives, confidence=True), parts[::2])
    lines = [(line, nbest) for line, nbest in zip(parts[::2], nbest_lists, strict=True) if line.strip()]
    explanations = []
    for number, (line, nbest) in enumerate(lines):
        best, matches = nbest[0], _near_matches(translator, line) if shows_memory else []
        explanation = {
            "source": line,
            "text": best.text,
            "alternatives": list(dict.fromkeys(translation.text for translation in nbest))[1:],
            "confidence": best.confidence,
            "warnings": best.warnings,
            "omitted_words": best.omitted_words,
            "added_words": best.added_words,
            "origin": best.origin,
            "matches": [{"source": m.source, "target": m.target, "similarity": m.similarity} for m in matches],
            "attention": _attention(translator, line, best, shows_memory) if number < _MAX_MAPPED_LINES else None,
        }
        explanations.append(explanation)
    return {"translatedText": _joined_versions(parts, nbest_lists)[0], "lines": explanations}


def _attention(translator: Translator, line: str, best: Translation, shows_memory: bool) -> dict[str, Any] | None:
    is_short = max(len(best.pieces), translator.count_subwords(line)) <= _MAX_MAPPED_SUBWORDS
    if not (translator.has_attention and best.pieces and is_short):
        return None
    (attention,) = translator.attention_maps([line], [best])
    # The network reads a near match's target after the source, so the map would give that text away.
    if not shows_memory and any(MATCH in subword for subword in attention.source_pieces):
        return None
    return {"source": attention.source_pieces, "target": attention.target_pieces, "weights": attention.mean_weights(3)}


def _near_matches(translator: Translator, line: str) -> list[Match]:
    """Returns the nearest approved pair for the whole line and for each of its sentences, if it is near enough."""
    if not translator.memory:
        return []
    text = translator.clean(line)
    coded = parsed(text)
    sentences = map(str, coded.split(translator.sentences.ranges(coded.text))[1::2])
    matches = filter(None, map(TranslationMemory(translator.memory.layers).nearest, dict.fromkeys([text, *sentences])))
    return list({match.source: match for match in matches if match.similarity >= _MIN_SHOWN_SIMILARITY}.values())


def _lines_and_ends(translator: Translator, text: str) -> list[str]:
    """Splits a text into lines, at the even indices, and the line ends between them.

    A text stays in one part if the memory has a translation of all of it, with as many lines.
    """
    parts = _LINE_END.split(text)
    approved = translator.memory.approved(Segment(text)) if translator.memory and len(parts) > 1 else None
    return [text] if approved and len(_LINE_END.split(approved.finish([]).text)) == len(parts) else parts


def _joined_versions(parts: list[str], nbest_lists: list[list[Translation]]) -> list[str]:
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
