"""Holds the counterparts of words: what stands on the other side of the corpus's pairs, and how regularly.

In software messages `cannot` has two groups of counterparts: `kann, können, ...` and `nicht`. Nearly every pair has a
word of each, so a translation that lacks one has lost something. No group of `the` is as regular. In a phrase that is
translated as a whole, a word has further counterparts: `vor` accounts for `in`, but only before `front`.
`protection/counting.py` counts all this. Words are kept as the hashes of their stems.
"""

import re
import struct
import unicodedata
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import regex

from nmt.stages.protection.lexicon import Lexicon
from nmt.text.words import CACHED_WORDS, SIMPLE_LETTER, TOKEN, is_simple, stem_hash
from nmt.tokenizer import WORD_START

ROW = np.dtype([("stem", "<u4"), ("group", "u1"), ("is_regular", "?"), ("is_crucial", "?"), ("counterpart", "<u4")])
"""A row of a table names one counterpart of a stem, and repeats the facts about that counterpart's group.

A phrase's rows have its `phrase_key` in the place of a stem.
"""
APOSTROPHES = "'’"
ANY_WORD = regex.compile(rf"(?:(?<=\p{{L}})[{APOSTROPHES}])?(?=\p{{L}})(?:{TOKEN.pattern})", regex.V1)
"""This is a token of letters. It keeps an apostrophe that binds it, so that `'t` is not the `t` of `t-shirt`."""
_SIMPLE_WORD = re.compile(f"(?:(?<={SIMPLE_LETTER})')?{SIMPLE_LETTER}+")
SHORTEST_PART = 4
_LONGEST_PARTICLE, _LONGEST_WORD = 3, 40
_WEAKEST_LINK, _STRONG_LINK, _OF_STRONGEST = 0.02, 0.4, 0.08


class Group(NamedTuple):
    """Holds stems that can stand in for each other as a word's counterpart."""

    is_regular: bool
    """This is true if nearly all of the word's pairs have one of them."""
    is_crucial: bool
    """This is true if the loss of this word alone is worth a warning, as that of `not` or `only` is."""
    is_counted: bool
    """This is false if the group was only guessed from the lexicon."""
    usual: tuple[int, ...]
    """These are the stems, with the strongest link first."""
    stems: frozenset[int]
    """These are the same stems and the word's own, since a copy is a counterpart too."""


class Neighbour(NamedTuple):
    """Holds the stem of a word that stands next to another."""

    stem: int
    follows: bool


class Table:
    """Holds the counterparts of one language's words. The rows are sorted by stem, and the counted ones go first."""

    def __init__(self, counted: np.ndarray, guessed: np.ndarray) -> None:
        layers = (counted, True), (guessed, False)
        self._layers = [(rows, rows["stem"].copy().data, is_counted) for rows, is_counted in layers if len(rows)]
        self.groups = lru_cache(CACHED_WORDS)(self._groups)

    def in_phrase(self, words: Sequence[str], place: int, group: Group) -> set[int]:
        """Returns the stems that can stand in for a word's group because of the words beside it."""
        if not (group.is_counted and group.is_crucial):
            return set()
        (rows, keys, _), stems, found = self._layers[0], list(map(stem_hash, words)), set()
        for neighbour in neighbours(stems, place):
            key = phrase_key(stems[place], group.usual[0], neighbour)
            found.update(rows["counterpart"][bisect_left(keys, key) : bisect_right(keys, key)].tolist())
        return found

    def _groups(self, word: str) -> tuple[Group, ...]:
        """Returns the word's groups. There are none if too little is known of it."""
        for rows, stems, is_counted in self._layers:
            stem = stem_hash(word if is_counted else word.lstrip(APOSTROPHES))  # the lexicon has no apostrophes
            members: dict[tuple[int, bool, bool], list[int]] = {}
            for _, group, is_regular, is_crucial, counterpart in rows[
                bisect_left(stems, stem) : bisect_right(stems, stem)
            ].tolist():
                members.setdefault((group, is_regular, is_crucial), []).append(counterpart)
            if members:
                return tuple(
                    Group(is_regular, is_crucial, is_counted, tuple(usual), frozenset([*usual, stem]))
                    for (_, is_regular, is_crucial), usual in members.items()
                )
        return ()


class Counterparts(NamedTuple):
    """Holds the counterparts of the source's words, and those of the target's."""

    source: Table
    target: Table

    @classmethod
    def of(cls, arrays: dict[str, np.ndarray], lexicon: Lexicon | None, pieces: Iterable[str]) -> "Counterparts":
        """Builds the tables from the arrays of their file, if there is one. The lexicon fills in for other words."""
        guessed = [np.zeros(0, ROW)] * 2
        if lexicon:
            words = (piece[1:] for piece in pieces if piece.startswith(WORD_START))
            short = np.array([stem_hash(word) for word in words if is_short(word)], np.uint32)
            sources, targets = np.divmod(lexicon.links, np.uint64(1 << 32))
            guessed = [_guessed(*sides, lexicon.strengths, short) for sides in ((sources, targets), (targets, sources))]
        counted = [_rows(arrays, side) if arrays else np.zeros(0, ROW) for side in cls._fields]
        return cls(*map(Table, counted, guessed))


_COLUMNS = ROW.names or ()


def stored(source_rows: np.ndarray, target_rows: np.ndarray) -> dict[str, np.ndarray]:
    """Returns the arrays to store for the rows of both tables."""
    sides = zip(Counterparts._fields, (source_rows, target_rows), strict=True)
    return {f"{side}.{name}": rows[name] for side, rows in sides for name in _COLUMNS}


def _rows(arrays: dict[str, np.ndarray], side: str) -> np.ndarray:
    rows = np.zeros(len(arrays[f"{side}.stem"]), ROW)
    for name in _COLUMNS:
        rows[name] = arrays[f"{side}.{name}"]
    return rows


def _guessed(stems: np.ndarray, counterparts: np.ndarray, strengths: np.ndarray, short: np.ndarray) -> np.ndarray:
    """Makes rows from the lexicon's links. A stem has one group, which is taken for regular if a link is strong."""
    kept = np.flatnonzero(strengths >= _WEAKEST_LINK)
    kept = kept[np.lexsort((-strengths[kept].astype(np.float32), stems[kept]))]
    rows = np.zeros(len(kept), ROW)
    rows["stem"], rows["counterpart"] = stems[kept], counterparts[kept]
    best = rows["stem"].searchsorted(rows["stem"])
    rows["is_regular"] = strengths[kept][best] >= _STRONG_LINK
    is_short_pair = np.isin(rows["stem"], short) | np.isin(rows["counterpart"][best], short)
    rows["is_crucial"] = rows["is_regular"] & is_short_pair
    # A weak link is often just a neighbour, whose presence would hide the loss of a crucial word.
    return rows[~rows["is_crucial"] | (strengths[kept] >= _OF_STRONGEST * strengths[kept][best])]


def neighbours(stems: Sequence[int], place: int) -> Iterator[Neighbour]:
    """Yields the stem before this place and the stem after it."""
    return (Neighbour(stems[at], at > place) for at in (place - 1, place + 1) if 0 <= at < len(stems))


def phrase_key(stem: int, head: int, neighbour: Neighbour) -> int:
    """Hashes a stem with its neighbour. The `head` of a group tells that group from the stem's others."""
    return zlib.crc32(struct.pack("<III?", stem, head, *neighbour))


def is_short(word: str) -> bool:
    """Tells whether a word has at most three letters, as the words that carry the grammar tend to have."""
    return len(unicodedata.normalize("NFD", word)) <= _LONGEST_PARTICLE


def words_of(text: str) -> list[str]:
    """Returns the words of a text, with one kind of apostrophe."""
    return (_SIMPLE_WORD if is_simple(text) else ANY_WORD).findall(text.replace("’", "'"))


def traces(words: Iterable[str]) -> set[int]:
    """Returns all the stems that these words show."""
    return set().union(*map(traces_of, words))


@lru_cache(CACHED_WORDS)
def traces_of(word: str) -> frozenset[int]:
    """Returns a word's stem, those of its shorter forms, and those of its later parts, as in a compound."""
    tails = [word[start:] for start in range(3, min(len(word), _LONGEST_WORD) - SHORTEST_PART + 1)]
    return frozenset(map(stem_hash, (word, word[:SHORTEST_PART], word[: SHORTEST_PART + 1], *tails)))
