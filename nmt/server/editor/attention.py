"""Turns the attention between subwords into attention between the words that the user sees."""

from collections.abc import Sequence

import numpy as np
import regex
from rapidfuzz.distance import Levenshtein

from nmt.errors import UserError
from nmt.server.calls import Call
from nmt.server.editor.fields import EditorFields, read
from nmt.server.protocols import Fields
from nmt.symbols import END, MATCH, NAMES, tagged_language
from nmt.text.words import TOKEN, UNSPACED
from nmt.tokenizer import WORD_START
from nmt.translator import Translation, Translator

MAX_WORDS = 250
TAG = r"</?[A-Za-z][^<>]{0,500}+>"
_INNER = rf"[^\s<{UNSPACED}\u3000-\u303f\uff00-\uff65]"
_LETTER = rf"[\w--[{UNSPACED}]]"
# A word may have signs inside it, as an address has. Those round it stand alone, unless they make it a placeholder.
WORD = regex.compile(rf"(?P<tag>{TAG})|(?:%|--?(?=\p{{L}}))?{_LETTER}(?:{_INNER}*{_LETTER})?|{TOKEN.pattern}", regex.V1)


class _Pair(EditorFields):
    q: str
    s: str


def attend(call: Call) -> Fields:
    """Answers with the attention that the model pays to `q` when it is made to write `s`."""
    fields, translator = read(call, _Pair)
    call.check_lengths(q=[fields.q], s=[fields.s])
    return word_attention(translator, fields.q, fields.s)


def word_attention(translator: Translator, source: str, translation: Translation | str) -> Fields:
    """Returns both texts' words, and weights[target][source]. It names no word of a match that the network read.

    What a row lacks of 1 went to the end symbol or to such a match.
    """
    target = translation if isinstance(translation, str) else translation.text
    source_words, target_words = ([w for w in WORD.finditer(text) if not w["tag"]] for text in (source, target))
    if not translator.has_attention:
        raise UserError("this model was trained without attention.")
    if not (source_words and target_words):
        raise UserError("the sentence or its translation has no words.")
    if max(len(source_words), len(target_words)) > MAX_WORDS:
        raise UserError(f"the text has over {MAX_WORDS} words. Cut it into shorter sentences.")
    is_searched = isinstance(translation, Translation) and translation.pieces
    (attention,) = translator.attention_maps([source], [translation if is_searched else target])
    read_as = _shares(attention.source_pieces, source_words)
    written_as = _shares(attention.target_pieces, target_words)
    # A subword's weight is shared among the words that it spans, and a word's row is the mean over its subwords.
    read_as /= np.maximum(read_as.sum(1, keepdims=True), 1)
    written_as /= np.maximum(written_as.sum(0, keepdims=True), 1)
    weights = written_as.T @ attention.weights.mean(0) @ read_as
    return {
        "source": [word[0] for word in source_words],
        "target": [word[0] for word in target_words],
        "weights": weights.round(3).tolist(),
    }


def _shares(subwords: Sequence[str], words: Sequence[regex.Match[str]]) -> np.ndarray:
    """Counts the characters that each subword has in each word, as a matrix [subwords, words].

    The network's text may differ from the user's in its case, its signs and its tags, so the two are aligned.
    """
    own, is_in_match = list[tuple[str, int]](), False
    for index, subword in enumerate(subwords):
        is_in_match = subword == MATCH or (is_in_match and subword != NAMES[END])
        if not (is_in_match or subword == NAMES[END] or tagged_language(subword)):
            own += ((each, index) for each in regex.sub(rf"{TAG}|[\s{WORD_START}]", "", subword).casefold())
    seen = [(character, index) for index, word in enumerate(words) for character in word[0].casefold()]
    shares = np.zeros((len(subwords), len(words)))
    for block in Levenshtein.opcodes(*("".join(character for character, _ in text) for text in (own, seen))):
        pairs = zip(own[block.src_start : block.src_end], seen[block.dest_start : block.dest_end], strict=False)
        for (_, subword_index), (_, word_index) in pairs:
            shares[subword_index, word_index] += 1
    return shares
