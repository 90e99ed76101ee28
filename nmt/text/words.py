"""Finds and hashes words, in scripts with spaces and without."""

import re
import zlib
from functools import lru_cache

import regex

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
"""These scripts put no space between words. The string belongs inside a character class."""
_LETTER = rf"[\p{{L}}--[{UNSPACED}]]"
WORD = regex.compile(rf"{_LETTER}[{_LETTER}\p{{M}}\u200c\u200d]*", regex.V1)
"""A word is a run of letters in a script with spaces."""
TOKEN = regex.compile(
    rf"{WORD.pattern}|\d+|\p{{Han}}|\p{{Katakana}}[\p{{Katakana}}ー]*|(?:(?=[{UNSPACED}])\X){{1,2}}"
    r"|\p{RI}{2}(?=\p{RI})|(?=\S)\X",  # in a run of flags, \X alone would count back to the start for each
    regex.V1,
)
"""A token here is a word, a number, a sign, or a character or two of a script without spaces."""
SIMPLE_LETTER = "[A-Za-zªµºÀ-ÖØ-öø-ɏΆΈ-ΊΌΎ-ΡΣ-ϵЀ-ҁҊ-ԯḀ-ỿ]"
"""These Latin, Greek and Cyrillic letters need no Unicode tables, so `re` can find them, several times as fast."""
_NOT_SIMPLE = re.compile(f"[^\0\t\n -~\xa0-\xff‐-‧€⓵-⓾\ufffc{SIMPLE_LETTER[1:]}")
_SIMPLE_WORD, _SIMPLE_TOKEN = re.compile(f"{SIMPLE_LETTER}+"), re.compile(rf"{SIMPLE_LETTER}+|[0-9]+|\S")
CACHED_WORDS = 1 << 15
"""A cache of facts about words holds this many."""
_ANY_LETTER = regex.compile(r"\p{L}")
_JOINS = regex.compile(rf"[{_LETTER}\d]", regex.V1)
_STEM_LETTERS = 6


def is_simple(text: str) -> bool:
    """Tells whether a text has only simple letters, ASCII digits and common signs, none of which combine."""
    return not _NOT_SIMPLE.search(text)


def find_words(text: str) -> list[str]:
    """Returns each `WORD` of a text."""
    return (_SIMPLE_WORD if is_simple(text) else WORD).findall(text)


def find_tokens(text: str) -> list[str]:
    """Returns each `TOKEN` of a text."""
    return (_SIMPLE_TOKEN if is_simple(text) else TOKEN).findall(text)


def has_words(text: str) -> bool:
    """Tells whether the text has any letter."""
    return text[:1].isalpha() or bool(_ANY_LETTER.search(text))


def letter_case(letter: str) -> str:
    """Returns `upper` or `lower`, or nothing for a character that has no case."""
    return "upper" if letter.isupper() else "lower" if letter.islower() else ""


def would_join(left: str, right: str) -> bool:
    """Tells whether two texts, put side by side, would run into one word or number."""
    return bool(_JOINS.match(left[-1:]) and _JOINS.match(right[:1]))


def hashed(word: str) -> int:
    """Returns a word's 32-bit hash, which is the same in every process and so can be stored."""
    return zlib.crc32(word.encode())


@lru_cache(CACHED_WORDS)
def stem_hash(token: str) -> int:
    """Hashes a token's first letters without case, which are the same for most forms of one word."""
    return zlib.crc32(token.casefold()[:_STEM_LETTERS].encode())
