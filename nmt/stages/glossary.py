"""Finds the terms of a user's glossary in a text."""

from collections.abc import Iterable, Iterator

import regex

from nmt.errors import UserError
from nmt.text.phrases import Phrases
from nmt.text.words import UNSPACED, WORD

_TERM_TOKEN = regex.compile(rf"{WORD.pattern}|\d+|[{UNSPACED}]|\S", regex.V1)
_LONGEST_TERM = 200  # tokens. This bounds the comparisons for each word of a text


def _key(tokens: Iterable[str]) -> tuple[str, ...]:
    """Folds case and apostrophes, so that the spellings of one term share a key."""
    return tuple(token.casefold().replace("’", "'") for token in tokens)


class Glossary:
    """Holds terms, and the translation that each must get."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        # Each key has its spellings, and each spelling its translation.
        self.entries: dict[tuple[str, ...], dict[str, str]] = {}
        for term, translation in pairs:
            if len(key := _key(_TERM_TOKEN.findall(term))) > _LONGEST_TERM:
                raise UserError(
                    f"the glossary's term that starts {term[:40]!r} is longer than the limit of {_LONGEST_TERM} words "
                    "and signs. Remove it, and give whole sentences with --memory."
                )
            spellings = self.entries.setdefault(key, {})
            spellings.pop(term, None)  # the later entry wins
            spellings[term] = translation
        self._terms = Phrases(self.entries)

    def find(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Yields each term's start, end and translation. Terms match whole words, and the longest wins."""
        tokens = list(_TERM_TOKEN.finditer(text))
        keys, first = _key(token[0] for token in tokens), 0
        while first < len(tokens):
            for end in self._terms.ends(keys, first):
                start, stop = tokens[first].start(), tokens[end - 1].end()
                if translation := self._translation(keys[first:end], text[start:stop]):
                    yield start, stop, translation
                    first = end - 1
                    break
            first += 1

    def _translation(self, key: tuple[str, ...], written: str) -> str | None:
        """Picks the entry that is spelt as the text is, or else the latest. A term such as `IT` must match exactly."""
        spellings = self.entries.get(key, {})
        others = (translation for term, translation in reversed(spellings.items()) if not term.isupper())
        return spellings.get(written) or next(others, None)

    def is_followed(self, source: str, target: str) -> bool:
        """Tells whether the target has the translation of every term in the source."""
        folded = target.casefold()
        return all(term in folded for term in {translation.casefold() for _, _, translation in self.find(source)})
