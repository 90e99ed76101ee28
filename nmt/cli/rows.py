"""A line as `translate` and `score` print it."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from nmt.text.lines import clean, on_one_line
from nmt.translator import Translation, Translator
from nmt.translator.attention_map import AttentionMap


def text_row(translations: list[Translation], nbest: int) -> str:
    texts = [on_one_line(each.text) for each in translations]
    return texts[0] if nbest == 1 else "\t".join(text.replace("\t", " ") for text in texts)


def json_rows(
    translator: Translator,
    sources: list[str],
    found: list[list[Translation]],
    pieces: bool,
    attention: bool,
    alignment: bool,
) -> Iterator[str]:
    maps = None
    if attention or alignment:
        repeated = [source for source, translations in zip(sources, found, strict=True) for _ in translations]
        maps = iter(translator.attention_maps(repeated, [each for translations in found for each in translations]))
    for source, translations in zip(sources, found, strict=True):
        row: dict[str, Any] = {"source": clean(source, translator._pipeline.normalize), "translations": []}
        for translation in translations:
            fields: dict[str, Any] = {
                "text": translation.text,
                "log_prob": translation.log_prob,
                "score": translation.score,
                "confidence": translation.confidence,
                "warnings": translation.warnings,
                "origin": translation.origin,
            }
            if translation.match is not None:
                fields["match"] = translation.match
            if pieces or attention:
                fields["pieces"] = translation.pieces
            if maps is not None:
                attention_map = next(maps)
                if attention:
                    row["source_pieces"] = attention_map.source_pieces
                    fields["attention"] = _matrix(attention_map)
                if alignment:
                    fields["alignment"] = attention_map.alignment()
            row["translations"].append(fields)
        yield json.dumps(row, ensure_ascii=False)


def scored_rows(
    translator: Translator, sources: Sequence[str], targets: Sequence[str], attention: bool, alignment: bool
) -> Iterator[str]:
    maps = translator.attention_maps(sources, targets) if attention or alignment else []
    for index, scored in enumerate(translator.score_pieces(sources, targets)):
        row: dict[str, Any] = {
            "source": clean(sources[index], translator._pipeline.normalize),
            "target": clean(targets[index], translator._pipeline.normalize),
            "log_prob": scored.log_prob,
            "length": len(scored.pieces),
            "pieces": scored.pieces,
            "piece_log_probs": scored.piece_log_probs,
        }
        if attention:
            row |= {"source_pieces": maps[index].source_pieces, "attention": _matrix(maps[index])}
        if alignment:
            row["alignment"] = maps[index].alignment()
        yield json.dumps(row, ensure_ascii=False)


def _matrix(attention_map: AttentionMap) -> list[list[float]]:
    return attention_map.weights.mean(0).astype(float).round(5).tolist()
