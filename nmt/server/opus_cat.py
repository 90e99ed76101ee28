"""Answers as the OPUS-CAT engine does, whose plug-ins bring a local model into Trados and memoQ.

The plug-ins send a segment without its tags, and put those back by the answer's alignment.
"""

from collections.abc import Iterable
from itertools import accumulate

import regex
from pydantic import BaseModel

from nmt.languages import base_code
from nmt.server import service
from nmt.server.calls import Call, Endpoint
from nmt.server.protocols import Code, Fields, OpusCat, parsed_as
from nmt.tokenizer import WORD_START
from nmt.translator import Translator

_WORD, _PIECE = regex.compile(r"\s*+\S+(?:\s+$)?"), regex.compile(r"\s*+(?:\w+|\S)\s*")
_MAX_ATTENDED = 1000  # characters. The cost of a map grows with the square of the length.


class _Request(BaseModel):
    input: str = ""
    srcLangCode: Code
    trgLangCode: Code


def translate(call: Call) -> Fields:
    """Translates one segment, and aligns its words and signs with those of the translation."""
    asked = parsed_as(_Request, call.fields)
    call.check_lengths(input=[asked.input])
    translator = _translator(call)
    ((translation,),) = service.plain_texts(call, translator, [asked.input], 0)
    sources, targets = _pieces_by_word(asked.input), _pieces_by_word(translation)
    links = _piece_links(
        sources, targets, _word_links(translator, asked.input, translation, len(sources), len(targets))
    )
    return {
        "translation": translation,
        "segmentedSourceSentence": [piece for word in sources for piece in word],
        "segmentedTranslation": [piece for word in targets for piece in word],
        "segmentedAlignmentSourceToTarget": _grouped(links),
        "segmentedAlignmentTargetToSource": _grouped((target, source) for source, target in links),
        "alignmentString": " ".join(f"{source}-{target}" for source, target in links),
    }


def pairs(call: Call) -> list[str]:
    """Lists the language pairs. The plug-ins split each at its hyphen, so a code has no region."""
    return list(dict.fromkeys("-".join(map(base_code, pair)) for pair in call.models.pairs))


def status(call: Call) -> str:
    """Returns a sentence for the plug-in's settings, which says whether a pair is offered."""
    asked = parsed_as(_Request, call.fields)
    offered = call.models.offers(asked.srcLangCode, asked.trgLangCode)
    return f"nmt has {'a' if offered else 'no'} model for {asked.srcLangCode} to {asked.trgLangCode}."


def preorder(call: Call) -> Fields:
    """Accepts the hint which segments come next. None is translated ahead, as a correction may yet change it."""
    _translator(call)
    return {}


def _translator(call: Call) -> Translator:
    asked = parsed_as(_Request, call.fields)
    return call.models.find(asked.srcLangCode, asked.trgLangCode)


def _pieces_by_word(text: str) -> list[list[str]]:
    """Splits each word into runs of letters and single signs, which spell the text when joined."""
    words = _WORD.findall(text) if text.strip() else []
    return [[piece.replace(" ", WORD_START) for piece in _PIECE.findall(word)] for word in words]


def _word_links(translator: Translator, source: str, target: str, sources: int, targets: int) -> list[tuple[int, int]]:
    """Links words by the attention. Where there is no map, words are linked in their order."""
    if not (sources and targets):
        return []
    links = []
    if translator.has_attention and max(len(source), len(target)) <= _MAX_ATTENDED:
        (attention,) = translator.attention_maps([source], [target])
        links = [link for link in attention.alignment() if link[0] < sources and link[1] < targets]
    return links or [(word * sources // targets, word) for word in range(targets)]


def _piece_links(
    sources: list[list[str]], targets: list[list[str]], word_links: list[tuple[int, int]]
) -> list[tuple[int, int]]:
    """Links the pieces of linked words in their order, so that a tag before a full stop stays before it."""
    source_starts, target_starts = ([0, *accumulate(map(len, words))] for words in (sources, targets))
    return [
        (source_starts[source] + piece, target_starts[target] + piece)
        for source, target in word_links
        for piece in range(min(len(sources[source]), len(targets[target])))
    ]


def _grouped(links: Iterable[tuple[int, int]]) -> dict[int, list[int]]:
    groups: dict[int, list[int]] = {}
    for start, end in sorted(links):
        groups.setdefault(start, []).append(end)
    return groups


_ROOT, _PROTOCOL = "/MtRestService", OpusCat()
ENDPOINTS = [
    Endpoint(f"{_ROOT}/TranslateJson", translate, ["GET"], protocol=_PROTOCOL),
    Endpoint(f"{_ROOT}/ListSupportedLanguagePairs", pairs, ["GET"], is_public=True),
    Endpoint(f"{_ROOT}/CheckModelStatus", status, ["GET"], is_public=True),
    # Tags tell several models of one pair apart, and a server has only one.
    Endpoint(f"{_ROOT}/GetLanguagePairModelTags", lambda _: [], ["GET"], is_public=True),
    Endpoint(f"{_ROOT}/PreOrderBatch", preorder, ignores_body=True, protocol=_PROTOCOL),
]
