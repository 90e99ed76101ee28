"""Finds listed terms in a text."""

from collections.abc import Iterable, Iterator

import regex

from nmt.errors import UserError
from nmt.text.phrases import Phrases
from nmt.text.words import UNSPACED, WORD

_UNIT = regex.compile(rf"{WORD.pattern}|\d+|[{UNSPACED}]|\S", regex.V1)
_LONGEST_TERM = 200  # units. Each word of a text may be compared with that many


def _key(units: Iterable[str]) -> tuple[str, ...]:
    return tuple(unit.casefold().replace("’", "'") for unit in units)


class Glossary:
    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self.entries: dict[tuple[str, ...], dict[str, str]] = {}
        for term, translation in pairs:
            if len(key := _key(_UNIT.findall(term))) > _LONGEST_TERM:
                raise UserError(
                    f"the glossary's term that starts {term[:40]!r} is longer than the limit of {_LONGEST_TERM} words "
                    "and signs. Remove it, and give whole sentences with --memory."
                )
            spellings = self.entries.setdefault(key, {})
            spellings.pop(term, None)  # the later entry wins
            spellings[term] = translation
        self._terms = Phrases(self.entries)

    def find(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Each term's start, end and translation. Terms are whole words, and the longest wins."""
        units = list(_UNIT.finditer(text))
        keys, first = _key(unit[0] for unit in units), 0
        while first < len(units):
            for end in self._terms.ends(keys, first):
                place = units[first].start(), units[end - 1].end()
                if translation := self._translation(keys[first:end], text[place[0] : place[1]]):
                    yield *place, translation
                    first = end - 1
                    break
            first += 1

    def _translation(self, key: tuple[str, ...], written: str) -> str | None:
        """A term's own spelling comes first. One in capitals, such as `IT`, matches no other."""
        spellings = self.entries.get(key, {})
        others = (translation for term, translation in reversed(spellings.items()) if not term.isupper())
        return spellings.get(written) or next(others, None)

    def is_followed(self, source: str, target: str) -> bool:
        folded = target.casefold()
        return all(each in folded for each in {translation.casefold() for _, _, translation in self.find(source)})
