"""What a corpus showed about its text.

Words are kept as hashes. Whoever has a list of names can still try each, so an export keeps only repeated words.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from pydantic import BaseModel

from nmt.stages.protection.lexicon import Lexicon
from nmt.stages.protection.numbers import NumberStyle
from nmt.text.words import TOKEN, hashed, stem_hash


class Facts(BaseModel):
    usual: dict[str, str]
    """The usual spelling of each frequent source word that is not just lower case, by its `case_key`."""
    often_capitals: list[str]
    """Words that the network has often seen in capitals, by their `case_key`."""
    characters: dict[str, int]
    """How often each occurs in the sources."""
    capitalises: bool
    full_stop: str
    """What nearly every source ends with, if there is such a mark."""
    rare_endings: str
    suffix: str
    """The letter that most often makes one word of another."""
    copy_rates: dict[str, float]
    """The share of rare words that the translation copies, by `word_classes`."""
    translated_kinds: list[str]
    """The kinds of span that the translations do not copy."""
    numbers: NumberStyle


@dataclass(frozen=True)
class Habits:
    facts: Facts
    words: frozenset[int]
    """The source words, as they were spelt."""
    names: frozenset[int]
    """Rare ones that are copied."""
    lexicon: Lexicon
    repeated: frozenset[int] | None = None
    """These are the hashes of the words and the stems that several pairs have. It is None if they were not counted."""

    @classmethod
    def from_stored(cls, arrays: dict[str, np.ndarray], note: object) -> "Habits":
        words, names = (frozenset(arrays[key].tolist()) for key in ("words", "names"))
        repeated = frozenset(arrays["repeated"].tolist()) if "repeated" in arrays else None
        return cls(Facts.model_validate(note), words, names, Lexicon(arrays["links"], arrays["strengths"]), repeated)

    def stored(self) -> tuple[dict[str, np.ndarray], object]:
        sets = {"words": self.words, "names": self.names, "repeated": self.repeated}
        arrays = {key: np.array(sorted(hashes), np.uint32) for key, hashes in sets.items() if hashes is not None}
        return arrays | self.lexicon._asdict(), self.facts.model_dump()

    def extended(self, newer: "Habits") -> "Habits":
        """For fine-tuning."""
        characters = Counter(self.facts.characters) + Counter(newer.facts.characters)
        learnt = {key: getattr(newer.facts, key) | getattr(self.facts, key) for key in ("usual", "copy_rates")}
        facts = self.facts.model_copy(update=learnt | {"characters": dict(characters)})
        lexicon = self.lexicon.extended(newer.lexicon)
        repeated = frozenset().union(self.repeated or (), newer.repeated or ())
        return Habits(facts, self.words | newer.words, self.names | newer.names, lexicon, repeated)

    def without_rare_words(self) -> "Habits":
        """Returns what may be shared: nothing in it confirms a word that only one pair has."""
        repeated = self.repeated or frozenset()
        facts = {
            "usual": {key: word for key, word in self.facts.usual.items() if hashed(word) in repeated},
            "often_capitals": [key for key in self.facts.often_capitals if hashed(key.upper()) in repeated],
        }
        return replace(
            self,
            facts=self.facts.model_copy(update=facts),
            words=self.words & repeated,
            names=self.names & repeated,
            lexicon=self.lexicon.among(repeated),
        )

    def knows(self, word: str) -> bool:
        return hashed(word) in self.words

    def usual_form(self, word: str) -> str | None:
        """How the corpus spells the word, whatever its case here."""
        lower = word.replace("İ", "i").lower()
        forms = (lower, word[0] + lower[1:], lower.capitalize(), word.upper())
        return self.facts.usual.get(case_key(word)) or next(filter(self.knows, forms), None)


def repeated_words(pairs: Iterable[tuple[str, str]]) -> frozenset[int]:
    """Hashes the words and the stems that occur in more than one distinct pair."""
    sentences = [set(TOKEN.findall(f"{source} {target}")) for source, target in set(pairs)]
    words = Counter(word for sentence in sentences for word in sentence)
    stem_of = {word: stem_hash(word) for word in words}
    stems = Counter(stem for sentence in sentences for stem in set(map(stem_of.__getitem__, sentence)))
    return frozenset(
        [hashed(word) for word, count in words.items() if count > 1]
        + [stem for stem, count in stems.items() if count > 1]
    )


def case_key(word: str) -> str:
    """The same for all that look alike in capitals, such as `ß` and `ss`, or Turkish `ı` and `i`."""
    return word.upper().replace("İ", "I").lower()


def word_classes(word: str, pieces: int) -> list[str]:
    """Its script and case; then, more narrowly, also the length of its pieces, which in a name are short."""
    case = "upper" if word.isupper() else "capital" if word.istitle() else "lower" if word == word.lower() else "mixed"
    script = unicodedata.name(word[0], "?").split()[0]
    return [f"{script} {case}", f"{script} {case} {min(3, len(word) // max(1, pieces))}"]
