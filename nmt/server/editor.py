"""Serves the page's files, and answers the routes that only the page uses."""

from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Route

from nmt.errors import UserError
from nmt.server.answering import HEADERS
from nmt.server.calls import Call, Endpoint
from nmt.server.service import joined_versions, lines_and_ends
from nmt.stages.memory import TranslationMemory
from nmt.stages.stage import Match
from nmt.symbols import MATCH
from nmt.text.inline import parsed
from nmt.translator import Translation, Translator

_PAGE = Path(__file__).parent / "page"
_PAGE_FILES = {"/": "index.html", "/page.js": "page.js", "/page.css": "page.css"}
_MAX_MAPPED_SUBWORDS, _MAX_MAPPED_LINES = 150, 20  # The page draws attention only within these limits.
_MIN_SHOWN_SIMILARITY = 0.5


def explain(call: Call) -> dict[str, Any]:
    """Returns the translation, with what the page shows of each line."""
    query, shows_memory = call.query(), call.shows_memory
    if not isinstance(query.q, str) or query.format != "text":
        raise UserError("/explain takes one plain text.")
    translator, text = call.models.find(query.source, query.target), query.q
    parts = lines_and_ends(translator, text)
    nbest_lists = call.translate(translator, parts[::2], 1 + query.alternatives, confidence=True)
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
    return {"translatedText": joined_versions(parts, nbest_lists)[0], "lines": explanations}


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


async def _page_file(request: Request) -> Response:
    return FileResponse(_PAGE / _PAGE_FILES[request.scope["path"]], headers=HEADERS)


ENDPOINTS = [Endpoint("/explain", explain)]
FILES: list[BaseRoute] = [Route(path, _page_file) for path in _PAGE_FILES]
