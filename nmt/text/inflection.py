"""Tells whether a text has a form of a term, by their spelling alone. It knows the endings of no language.

A form is a stem and a short ending. The stem is the listed word without its last letter or its last vowels. It may gain
or lose a vowel before its own last letter, change its accents, or end a compound:

    ошибка → ошибке      ветка → веток      заголовок → заголовке      Baum → Bäume      Datei → Textdateien
"""

import unicodedata
from functools import lru_cache

import regex

from nmt.text.words import UNSPACED, WORD

TERM_TOKEN = regex.compile(rf"{WORD.pattern}|\d+|[{UNSPACED}]|\S", regex.V1)
"""Terms are compared by words, numbers, signs, and the characters of scripts without spaces."""
_ACCENT = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Cyrillic}\p{Arabic}\p{Hebrew}])\p{Mn}+")
_INSIDE_WORD = regex.compile(r"[&~\xad](?=\w)|(?<=\p{L})_(?=\p{L})")  # an access key's mark, or a soft hyphen
_VOWELS = "aeiouyıøæаеиіоуыэюяєьαεηιουω"  # the soft sign comes and goes as they do
_SHORTEST_STEM, _SHORTEST_HEAD, _LONG_WORD = 3, 5, 8  # letters
_ENDING = _PREFIX = ".{0,3}"


def has_form(text: str, term: str, may_inflect: bool = True) -> bool:
    """Tells whether the text has a form of each of the term's words, one after the other."""
    tokens, listed = _tokens(text), _tokens(term)
    is_same = _is_form if may_inflect else lambda token, word: token.casefold() == word.casefold()
    starts = range(len(tokens) - len(listed) + 1)
    return any(all(map(is_same, tokens[first : first + len(listed)], listed)) for first in starts)


def _tokens(text: str) -> list[str]:
    return [token for token in TERM_TOKEN.findall(_INSIDE_WORD.sub("", text).replace("’", "'")) if token != "-"]


def _is_form(token: str, word: str) -> bool:
    if not WORD.fullmatch(word):
        return token == word
    if word[1:] != word[1:].lower() and not token.startswith((word, word.upper())):
        return False  # such capitals belong to a name, as in `GitHub`
    token, word = _folded(token), _folded(word)
    # Every form has all but the word's last two letters. Asking for those first saves compiling most patterns.
    return (word[:-2] or word) in token and bool(_forms(word).fullmatch(token))


def _folded(word: str) -> str:
    return _ACCENT.sub("", unicodedata.normalize("NFD", word.casefold()))


@lru_cache(1024)
def _forms(word: str) -> regex.Pattern[str]:
    """Returns the pattern of a folded word's forms. A longer word may change more."""
    if len(word) < _SHORTEST_STEM:
        return regex.compile(word + ".?")
    forms = [f"{word}.{{0,{len(word)}}}"]
    penultimate, last = word[-2], word[-1]
    if last in _VOWELS:
        forms += f"{word[:-1]}.?{_ENDING}", f"{word[:-2]}[{_VOWELS}]{penultimate}"
    elif len(word) >= _SHORTEST_HEAD:
        forms.append(word[:-1] + _ENDING)
    if len(word) > _SHORTEST_STEM and penultimate in _VOWELS:
        forms.append(f"{word[:-2]}{last}{_ENDING}")
    if len(word) >= _LONG_WORD or (len(word) > _SHORTEST_STEM + 1 and {penultimate, last} <= set(_VOWELS)):
        forms.append(word[:-2] + _ENDING)
    if len(word) >= _SHORTEST_HEAD:
        forms.append(f".{{{_SHORTEST_STEM},}}{word}{_ENDING}")
    # Scripts without capitals often join an article or a preposition to a word.
    return regex.compile(f"{_PREFIX if word == word.upper() else ''}(?:{'|'.join(forms)})")
