"""Answers `/explain`: each sentence's translation with its origin, its warnings and the nearest stored pair."""

import math
from dataclasses import replace
from difflib import SequenceMatcher

import regex

from nmt.errors import UserError
from nmt.server.calls import Call
from nmt.server.editor.attention import word_attention
from nmt.server.editor.fields import EditorFields, read
from nmt.server.editor.sentences import Sentence, sentences_of
from nmt.server.protocols import Fields
from nmt.stages.stage import Segment
from nmt.text.messages import MessageUsage, usage_of, with_usage
from nmt.text.words import TOKEN
from nmt.translator import Translation, Translator

_MIN_SHOWN_SIMILARITY = 0.5
_MAX_MAPPED_SENTENCES = 20
_COMPARED = regex.compile(rf"\s+|{TOKEN.pattern}", regex.V1)


class _Wishes(EditorFields):
    usages: tuple[MessageUsage, ...] = ()
    """These are the context and the plural category of each text."""
    attention: bool = True


def explain(call: Call) -> Fields:
    """Explains each sentence of `q`. A list's texts are taken as they are, and one text is cut into sentences."""
    query, (wishes, translator) = call.query(), read(call, _Wishes)
    if query.format != "text":
        raise UserError("/explain takes plain text.")
    if isinstance(query.q, list) or query.prefix:
        sentences = [Sentence(text, "\n") for text in query.texts]
    else:
        sentences = sentences_of(translator, query.q)
    if len(wishes.usages) not in (0, len(sentences)):
        raise UserError("give `usages` for each text of the list `q`, or for none.")
    usages = wishes.usages or [MessageUsage()] * len(sentences)
    sources = [with_usage(source, usage) for (source, _), usage in zip(sentences, usages, strict=True)]
    prefixes = query.prefixes if query.prefix else None
    nbest_lists = call.translate(translator, sources, 1 + query.alternatives, confidence=True, prefixes=prefixes)

    lines = []
    for number, (source, (best, *others)) in enumerate(zip(sources, nbest_lists, strict=True)):
        alternatives = {other.text: other for other in reversed(others) if other.text != best.text}
        is_identical = _is_identical(translator, source, best)
        is_mapped = wishes.attention and number < _MAX_MAPPED_SENTENCES
        line = {
            "source": source,
            **_verdict(best),
            "origin": best.origin,
            "is_identical": is_identical,
            "alternatives": [_verdict(other) for other in others if alternatives.get(other.text) is other],
            "matches": _matches(translator, source, best, is_identical) if call.shows_memory else [],
            "attention": _attention(translator, source, best) if is_mapped else None,
        }
        lines.append(line)
    gaps = [gap if gap.strip(" ") else translator.sentences.space for _, gap in sentences]
    whole = "".join(nbest[0].text + gap for nbest, gap in zip(nbest_lists, gaps, strict=True))
    return {"translatedText": whole.removesuffix(gaps[-1]) if gaps else "", "lines": lines}


def _verdict(translation: Translation) -> Fields:
    names = ("text", "confidence", "warnings", "omitted_words", "added_words")
    return {name: getattr(translation, name) for name in names}


def _is_identical(translator: Translator, source: str, best: Translation) -> bool:
    """Tells whether the translation was approved for this very text, and not adapted from one that is nearly it."""
    if not (translator.memory and best.origin == "memory" and best.match == 1):
        return False
    return bool(translator.memory.approved(Segment(translator.clean(source), usage=usage_of(source))))


def _attention(translator: Translator, source: str, best: Translation) -> Fields | None:
    try:
        return word_attention(translator, source, best)
    except UserError:  # `/editor/attention` gives the reason.
        return None


def _matches(translator: Translator, source: str, best: Translation, is_identical: bool) -> list[Fields]:
    """Returns the nearest approved pair, if it is near enough. Only an identical one has 100 percent."""
    text = translator.clean(source)
    if is_identical:
        stored, target, similarity = text, best.text, 1.0
    else:
        memory = translator.memory and replace(translator.memory, background=None)
        match = memory.nearest(with_usage(text, usage_of(source))) if memory else None
        if not match or match.similarity < _MIN_SHOWN_SIMILARITY:
            return []
        stored, target, similarity = match.source, match.target, match.similarity
    percent = 100 if is_identical else min(99, math.floor(100 * similarity))
    pair = {"source": stored, "target": target, "similarity": similarity}
    return [pair | {"percent": percent, "differences": _differences(stored, text)}]


def _differences(stored: str, new: str) -> list[tuple[str, str]]:
    """Returns stretches of whole words, each of which is the `same` in both texts, only `stored`, or only `new`."""
    old_words, new_words = _COMPARED.findall(stored), _COMPARED.findall(new)
    stretches = []
    for kind, start, end, first, last in SequenceMatcher(str.isspace, old_words, new_words).get_opcodes():
        old, fresh = "".join(old_words[start:end]), "".join(new_words[first:last])
        stretches += [("same", old)] if kind == "equal" else [("stored", old), ("new", fresh)]
    return [(kind, text) for kind, text in stretches if text]
