"""Turns a segment's prefix into the lattice of its spellings in subwords, to which the search is then held."""

import sys
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, islice

from nmt.search.constraints import has_repeat
from nmt.search.lattice import FREE, Lattice, Node
from nmt.stages.prefix import Prefix
from nmt.symbols import END, SLOTS, UNKNOWN
from nmt.text.lines import tidy
from nmt.tokenizer import WORD_START, Tokenizer

_MOST_TOKENS = 1024  # nothing is added to a longer prefix, since no network has learnt to go on from there
_KEPT_STARTS = 4096
_OPEN_TOKENS = 6  # in a long word, or in text without spaces, only this many tokens at the end may be cut anew


class Speller:
    """Spells prefixes in one target vocabulary."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, self._longer = tokenizer, lru_cache(_KEPT_STARTS)(self._longer_tokens)

    def lattice(self, prefix: Prefix) -> Lattice:
        """Returns the lattice. Finished words are cut as in training, and only the last word's tokens are left open."""
        pieces = self._tokenizer.spell(tidy(prefix.text))[:-1] if prefix.text else []
        if not pieces:
            return Lattice()
        is_whole = prefix.is_whole or len(pieces) > _MOST_TOKENS
        del pieces[_MOST_TOKENS:]
        ids = [self._tokenizer.id_of(piece) or UNKNOWN for piece in pieces]
        after = {END: FREE} if is_whole else self._node_after(prefix)
        may_grow = not (is_whole or prefix.ends_word or prefix.text[-1].isspace())

        last_word = max((index for index, piece in enumerate(pieces) if piece[0] == WORD_START), default=0)
        first = 0 if prefix.is_caseless else max(last_word, len(pieces) - _OPEN_TOKENS) if may_grow else len(pieces)
        texts = [piece.upper() if prefix.is_caseless else piece for piece in pieces[first:]]
        ways = self._ways("".join(texts), prefix, may_grow)
        # What no path can spell, such as a character that the vocabulary lacks, is settled as the tokenizer reads it.
        skipped, start = next((n, at) for n, at in enumerate(accumulate(map(len, texts), initial=0)) if ways[at] != {})
        settled = first + skipped

        def node_at(offset: int) -> int:
            return settled + offset - start if offset < len(ways) - 1 or (after and offset < len(ways)) else FREE

        nodes: list[Node] = [{token: index + 1} for index, token in enumerate(ids[:settled])]
        nodes += ({token: node_at(end) for token, end in sorted((way or {}).items())} for way in ways[start:-1])
        if after:
            nodes.append(after)
        elif settled == len(nodes):
            nodes[-1] = {ids[-1]: FREE}
        return Lattice(nodes, settled, len(ids), has_repeat(ids))

    def decode(self, tokens: Sequence[int], prefix: Prefix) -> str:
        """Joins a hypothesis's tokens into text, with the typed characters that the vocabulary lacks."""
        tokenizer = self._tokenizer
        pieces = tokenizer.spell(tidy(prefix.text)) if UNKNOWN in tokens else []
        return tokenizer.decode(tokens, unknown=(piece for piece in pieces if tokenizer.id_of(piece) is None))

    def _ways(self, text: str, prefix: Prefix, may_grow: bool) -> list[dict[int, int] | None]:
        """Returns for each offset in the text the tokens that can spell it from there, with the offsets they reach.

        The end of the text has None. A token that runs over the end reaches one further.
        """
        ids, _ = self._caseless_ids if prefix.is_caseless else self._ids
        ways: list[dict[int, int] | None] = [*[{}] * len(text), None]
        for at in reversed(range(len(text))):
            ends = (end for end in range(at + 1, min(len(text), at + self._longest) + 1) if ways[end] != {})
            way = {token: end for end in ends for token in ids.get(text[at:end], ())}
            if may_grow and len(rest := text[at : at + self._longest + 1]) <= self._longest:
                way |= dict.fromkeys(self._longer(rest, prefix.is_caseless), len(text) + 1)
            if prefix.next_slots and at == len(text) - prefix.half_length:
                way |= {ids[slot][0]: len(text) + 1 for slot in prefix.next_slots if slot in ids}
            ways[at] = way
        return ways

    def _longer_tokens(self, start: str, is_caseless: bool) -> list[int]:
        """Returns the tokens that begin with this text, and go on."""
        ids, texts = self._caseless_ids if is_caseless else self._ids
        later = texts[bisect_left(texts, start) : bisect_left(texts, start + chr(sys.maxunicode))]
        return [token for text in later if text != start and not _changes_last(text[len(start)]) for token in ids[text]]

    def _node_after(self, prefix: Prefix) -> Node | None:
        """Returns the tokens that may follow the typed text, or None if all may."""
        if prefix.text[-1].isspace():
            return self._word_starts
        if prefix.ends_word:
            return self._no_letters
        return self._syllable_starts if self._tokenizer.splits_hangul else None

    def _node_of(self, may_start: Callable[[str], bool]) -> Node:
        pieces = islice(enumerate(self._tokenizer.texts), END + 1, None)
        return dict.fromkeys([END, *(token for token, text in pieces if text and may_start(text[0]))], FREE)

    @cached_property
    def _word_starts(self) -> Node:
        return self._node_of(lambda first: first == WORD_START)

    @cached_property
    def _no_letters(self) -> Node:
        return self._node_of(lambda first: first in SLOTS or not (first.isalnum() or _changes_last(first)))

    @cached_property
    def _syllable_starts(self) -> Node:
        return self._node_of(lambda first: not _changes_last(first))

    @cached_property
    def _longest(self) -> int:
        return max(map(len, self._tokenizer.texts))

    @cached_property
    def _ids(self) -> tuple[dict[str, list[int]], list[str]]:
        return _indexed(self._tokenizer.texts)

    @cached_property
    def _caseless_ids(self) -> tuple[dict[str, list[int]], list[str]]:
        return _indexed([text.upper() for text in self._tokenizer.texts])


def _indexed(texts: Sequence[str]) -> tuple[dict[str, list[int]], list[str]]:
    """Returns the tokens that print as each text, and those texts in order."""
    ids: dict[str, list[int]] = {}
    for token, text in enumerate(texts):
        ids.setdefault(text, []).append(token)
    return ids, sorted(ids)


def _changes_last(character: str) -> bool:
    """Tells whether a character is a vowel or a last consonant of Hangul, which would change the syllable before it."""
    return unicodedata.name(character, "").startswith(("HANGUL JUNGSEONG", "HANGUL JONGSEONG"))
