"""Finds the terms of a user's glossary in a text."""

from collections.abc import Iterable, Iterator
from copy import copy

from nmt.errors import UserError
from nmt.text.inflection import TERM_TOKEN, has_form
from nmt.text.phrases import Phrases

_LONGEST_TERM = 200  # tokens. This bounds the comparisons for each word of a text


def _key(tokens: Iterable[str]) -> tuple[str, ...]:
    """Folds case and apostrophes, so that the spellings of one term share a key."""
    return tuple(token.casefold().replace("’", "'") for token in tokens)


class Glossary:
    """Holds terms, and the translation that each must get. That may be inflected, unless it is among the `fixed`."""

    def __init__(self, pairs: Iterable[tuple[str, str]], fixed: Iterable[str] = ()) -> None:
        # Each key has its spellings, and each spelling its translation.
        self.entries: dict[tuple[str, ...], dict[str, str]] = {}
        for term, translation in pairs:
            if len(key := _key(TERM_TOKEN.findall(term))) > _LONGEST_TERM:
                raise UserError(
                    f"the glossary's term that starts {term[:40]!r} is longer than the limit of {_LONGEST_TERM} words "
                    "and signs. Remove it, and give whole sentences with --memory."
                )
            spellings = self.entries.setdefault(key, {})
            spellings.pop(term, None)  # the later entry wins
            spellings[term] = translation
        self._terms = Phrases(self.entries)
        # A name that is listed as its own translation is fixed too.
        names = (term for each in self.entries.values() for term in each if each[term] == term != term.lower())
        self.fixed = frozenset([*fixed, *names])
        self._enforced: frozenset[str] | None = None

    def enforcing(self, translations: frozenset[str]) -> "Glossary":
        """Returns a copy that finds only the fixed terms, and those that have these translations."""
        glossary = copy(self)
        glossary._enforced = translations
        return glossary

    def find(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Yields each term's start, end and translation. Terms match whole words, and the longest wins."""
        tokens = list(TERM_TOKEN.finditer(text))
        keys, first = _key(token[0] for token in tokens), 0
        while first < len(tokens):
            for end in self._terms.ends(keys, first):
                start, stop = tokens[first].start(), tokens[end - 1].end()
                if translation := self._translation(keys[first:end], text[start:stop]):
                    if self._enforced is None or translation in self._enforced or translation in self.fixed:
                        yield start, stop, translation
                    first = end - 1
                    break
            first += 1

    def find_capitalised(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Yields the terms that are listed with the capitals that they have here, which may be what tells them."""
        for start, end, translation in self.find(text):
            if (term := text[start:end]) != term.lower() and term in self.entries.get(
                _key(TERM_TOKEN.findall(term)), ()
            ):
                yield start, end, translation

    def _translation(self, key: tuple[str, ...], written: str) -> str | None:
        """Picks the entry that is spelt as the text is, or else the latest. A term such as `IT` must match exactly."""
        spellings = self.entries.get(key, {})
        others = (translation for term, translation in reversed(spellings.items()) if not term.isupper())
        return spellings.get(written) or next(others, None)

    def translations_for(self, source: str) -> frozenset[str]:
        """Returns the translations of the source's terms."""
        return frozenset(translation for _, _, translation in self.find(source))

    def lacking(self, translations: Iterable[str], target: str) -> frozenset[str]:
        """Returns the translations of which the target has no form."""
        return frozenset(each for each in translations if not has_form(target, each, each not in self.fixed))

    def is_followed(self, source: str, target: str) -> bool:
        """Tells whether the target has a form of the translation of every term in the source."""
        return not self.lacking(self.translations_for(source), target)
