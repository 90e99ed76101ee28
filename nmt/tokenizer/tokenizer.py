"""Wraps a trained SentencePiece model."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import cached_property, lru_cache
from itertools import repeat
from typing import NamedTuple, TypeVar

import sentencepiece

from nmt import symbols
from nmt.languages import full_code, same_language
from nmt.text.lines import tidy
from nmt.text.messages import Message
from nmt.text.words import CACHED_WORDS, is_simple

WORD_START = "▁"
HANGUL_LETTERS = "<jamo>"
"""A vocabulary that has this piece holds Hangul's letters, and not its syllables."""
LONGEST_TAG = 32
"""A language tag takes at most this many tokens."""
T = TypeVar("T")
_FEW_TEXTS = 100  # for a list, SentencePiece starts a thread, which takes as long as encoding ten lines
_HANGUL = re.compile("[\u1100-\u11ff\uac00-\ud7a3]+")


def hangul_in(form: str, text: str) -> str:
    """Rewrites Hangul as `letters` (jamo) or as `syllables`. All other text stays as it is."""
    return _HANGUL.sub(lambda run: unicodedata.normalize("NFD" if form == "letters" else "NFC", run[0]), text)


class Tokenizer:
    """Encodes and decodes text with one vocabulary. `model` is the content of a SentencePiece model file."""

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        self.splits_hangul = self._processor.piece_to_id(HANGUL_LETTERS) != symbols.UNKNOWN
        self._tag: list[int] = []
        self._tags_messages = False

    def __len__(self) -> int:
        return len(self._processor)

    def tagging(self, *tags: str) -> "Tokenizer":
        """Returns a copy that starts every text with those of the tags that the vocabulary has.

        The copy also tags a `Message` with its context and its plural category, as far as the vocabulary has those.
        """
        tagged = copy(self)
        tagged._tags_messages = True
        tagged._tag = [token for tag in tags for token in self.tag_ids(tag)]
        return tagged

    def tag_ids(self, tag: str) -> list[int]:
        """Returns the ids of a tag's tokens. There are none if the vocabulary lacks the tag."""
        return [self._ids[token] for token in symbols.tag_tokens(tag, LONGEST_TAG) if token in self._ids]

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Returns each text's token ids, closed by the end symbol. A long list is shared out over all cores."""
        prepared = list(map(self._prepared, texts))
        if len(texts) > _FEW_TEXTS:
            encoded = self._processor.encode(prepared, add_eos=True, num_threads=-1)
        else:
            encoded = [self._processor.encode(text, add_eos=True) for text in prepared]
        return [self._tagged(ids, text, int) for ids, text in zip(encoded, texts, strict=True)]

    def count(self, text: str) -> int:
        """Counts the text's tokens, including any tag and the end symbol."""
        if self._cuts_at_spaces and text.isprintable() and is_simple(text) and all(words := text.split(" ")):
            return len(self._tag) + sum(map(_count_word, repeat(self._processor), words)) + 1
        return len(self._tag) + len(self._processor.encode(self._prepared(text))) + 1

    def id_of(self, piece: str) -> int | None:
        """Returns a token's id, or None if the vocabulary lacks it."""
        return self._ids.get(piece)

    def spell(self, text: str) -> list[str]:
        """Returns the text's tokens as strings, in which a character that the vocabulary lacks still shows."""
        pieces = self._processor.encode(self._prepared(text), out_type=str)
        return self._tagged([*pieces, symbols.NAMES[symbols.END]], text, self.pieces.__getitem__)

    def decode(self, ids: Sequence[int], unknown: Iterable[str] = ()) -> str:
        """Joins token ids into text. Special tokens leave no trace, unless texts are given for the `unknown` ones."""
        given, texts = iter(unknown), self.texts
        text = tidy("".join([next(given, "") if token == symbols.UNKNOWN else texts[token] for token in ids]))
        return hangul_in("syllables", text) if self.splits_hangul else text

    @cached_property
    def pieces(self) -> list[str]:
        """Returns the vocabulary's tokens, in the order of their ids."""
        return [*symbols.NAMES, *self._processor.id_to_piece(list(range(len(symbols.NAMES), len(self))))]

    @cached_property
    def blank_tokens(self) -> list[int]:
        """Returns the ids of the tokens that print as nothing or as space, apart from the reserved ones."""
        letterless = (index for index, text in enumerate(self.texts) if not text[-1:].isalnum())  # `tidy` is slow
        return [index for index in letterless if index > symbols.END and not tidy(self.texts[index])]

    @cached_property
    def _cuts_at_spaces(self) -> bool:
        """Tells whether a text's tokens are those of its words, each on its own."""
        is_alike = self._processor.encode("a a") == 2 * self._processor.encode("a")
        return is_alike and not any(WORD_START in piece[1:] for piece in self.pieces)

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {piece: index for index, piece in enumerate(self.pieces)}

    @cached_property
    def texts(self) -> list[str]:
        """Returns the text that each token prints as."""
        return [
            "" if index <= symbols.END or (piece[0] == "<" and self._processor.is_control(index)) else piece
            for index, piece in enumerate(self.pieces)
        ]

    def _tagged(self, tokens: list[T], text: str, written: Callable[[int], T]) -> list[T]:
        """Adds the tags to a text's tokens. `written` turns an id into the form that those have."""
        if self._tags_messages and isinstance(text, Message):

            def known(*pieces: str) -> list[T]:
                return [written(self._ids[piece]) for piece in pieces if piece in self._ids]

            # The category also follows each slot, one of which is the count: the words that agree with it come next.
            category, slots = known(symbols.category_tag(text.usage.category)), known(*symbols.SLOTS)
            end = next((index for index, token in enumerate(tokens) if token in known(symbols.MATCH)), len(tokens))
            source = [each for token in tokens[:end] for each in [token, *(category if token in slots else ())]]
            tokens = known(symbols.context_tag(text.usage.context)) + category + source + tokens[end:]
        return [*map(written, self._tag), *tokens] if self._tag else tokens

    def _prepared(self, text: str) -> str:
        return hangul_in("letters", text) if self.splits_hangul else text


@lru_cache(CACHED_WORDS)
def _count_word(processor: sentencepiece.SentencePieceProcessor, word: str) -> int:
    return len(processor.encode(word))


class Tokenizers(NamedTuple):
    """Holds the source's and the target's tokenizer, which are the same one if the vocabulary is shared."""

    source: Tokenizer
    target: Tokenizer

    def same_vocabularies(self, other: "Tokenizers") -> bool:
        """Says whether both have the same vocabularies, as the members of an ensemble must."""
        return all(this.pieces == that.pieces for this, that in zip(self, other, strict=True))

    def into(self, language: str) -> "Tokenizers":
        """Returns the tokenizers for translating into this language, which tag the source where that is needed."""
        return self._replace(source=self.source.tagging(tag_for(language)))


def tag_for(language: str) -> str:
    """Returns the tag for a target language, however its code is spelt."""
    return symbols.language_tag(full_code(language))


def nearest_tag(tag: str, tokenizer: Tokenizer) -> list[int]:
    """Returns the ids of the tag, or else those of one for the same language: `<2de>` may stand for `<2de-ch>`."""
    language = symbols.tagged_language(tag) or ""
    offered = [language, *filter(None, map(symbols.tagged_language, tokenizer.pieces))]
    alike = (tokenizer.tag_ids(symbols.language_tag(each)) for each in offered if same_language(each, language))
    return next(filter(None, alike), [])
