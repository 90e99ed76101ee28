"""Formats the lines that `translate` and `score` print."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from nmt.documents.document import Text
from nmt.text.lines import on_one_line
from nmt.translator import Translation, Translator

_ALWAYS_SHOWN = ("text", "log_prob", "score", "confidence", "warnings", "omitted_words", "added_words", "origin")
_WEIGHT_DIGITS = 5


def text_row(translations: list[Translation], nbest: int) -> str:
    """Returns a line's translation as plain text, or its n-best list with tabs between the translations."""
    texts = [on_one_line(translation.text) for translation in translations]
    return texts[0] if nbest == 1 else "\t".join(text.replace("\t", " ") for text in texts)


def json_rows(
    translator: Translator,
    sources: list[str],
    nbest_lists: list[list[Translation]],
    pieces: bool,
    attention: bool,
    alignment: bool,
) -> Iterator[str]:
    """Yields what `translate --format jsonl` prints for each source. The last three arguments are its flags."""
    maps = None
    if attention or alignment:
        repeated = [source for source, nbest in zip(sources, nbest_lists, strict=True) for _ in nbest]
        maps = iter(translator.attention_maps(repeated, [entry for nbest in nbest_lists for entry in nbest]))
    for source, nbest in zip(sources, nbest_lists, strict=True):
        row: dict[str, Any] = {"source": translator.clean(source), "translations": []}
        for translation in nbest:
            fields = _fields(translation, pieces or attention)
            if maps is not None:
                attention_map = next(maps)
                if attention:
                    row["source_pieces"] = attention_map.source_pieces
                    fields["attention"] = attention_map.mean_weights(_WEIGHT_DIGITS)
                if alignment:
                    fields["alignment"] = attention_map.alignment()
            row["translations"].append(fields)
        yield json.dumps(row, ensure_ascii=False)


def document_rows(texts: Sequence[Text], pieces: bool) -> Iterator[str]:
    """Yields what `translate --format jsonl` prints for a document: a row for each text or plural form."""
    for text in texts:
        for unit, result in text.forms:
            row = {"source": unit.line, "translations": [_fields(result.translation, pieces)]}
            yield json.dumps(row | {"line": text.line, "status": text.status}, ensure_ascii=False)


def _fields(translation: Translation, pieces: bool) -> dict[str, Any]:
    fields = {name: getattr(translation, name) for name in _ALWAYS_SHOWN}
    if translation.match is not None:
        fields["match"] = translation.match
    if pieces:
        fields["pieces"] = translation.pieces
    return fields


def scored_rows(
    translator: Translator, sources: Sequence[str], targets: Sequence[str], attention: bool, alignment: bool
) -> Iterator[str]:
    """Scores the pairs, and yields what `score --format jsonl` prints for each."""
    maps = translator.attention_maps(sources, targets) if attention or alignment else []
    for index, scored in enumerate(translator.score_pieces(sources, targets)):
        row: dict[str, Any] = {
            "source": translator.clean(sources[index]),
            "target": translator.clean(targets[index]),
            "log_prob": scored.log_prob,
            "length": len(scored.pieces),
            "pieces": scored.pieces,
            "piece_log_probs": scored.piece_log_probs,
        }
        if attention:
            row |= {"source_pieces": maps[index].source_pieces, "attention": maps[index].mean_weights(_WEIGHT_DIGITS)}
        if alignment:
            row["alignment"] = maps[index].alignment()
        yield json.dumps(row, ensure_ascii=False)
