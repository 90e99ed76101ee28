"""Holds the corpus statistics, which say how the training text writes its words and numbers."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import regex
from pydantic import BaseModel

from nmt.stages.protection.lexicon import Lexicon
from nmt.text.words import TOKEN, hashed, stem_hash

# `1,234` could be either. It counts as grouped unless the corpus has shown that mark to be the decimal one.
_AMOUNT = regex.compile(
    r"(?P<before>\D*)(?P<whole>[^\D0]\d{0,2}(?:(?P<group>[.,'’\u00a0\u202f\u066c ])\d{3})(?:(?P=group)\d{3})*|\d+)"
    r"(?:(?P<point>[.,\u066b])(?P<fraction>\d+))?(?P<after>\D*)"
)
_LEAST_EVIDENCE = 2


class NumberStyle(BaseModel):
    points: dict[str, str] = {}
    """The target's decimal mark for the source's."""
    groups: dict[str, str] = {}
    """The same for the mark between thousands."""
    zero: str = ""
    """The target's zero, if it has other digits than the source."""

    @classmethod
    def learn(cls, pairs: Iterable[tuple[str, str]]) -> "NumberStyle":
        """From source and target numbers that have the same digits."""
        points: Counter[tuple[str, str]] = Counter()
        groups: Counter[tuple[str, str]] = Counter()
        zeros: Counter[tuple[str, str]] = Counter()
        for source, target in pairs:
            zeros["", _zero(target) if _zero(target) != _zero(source) else ""] += 1
            if (mine := _AMOUNT.fullmatch(source)) and (theirs := _AMOUNT.fullmatch(target)):
                if mine["point"] and theirs["point"]:
                    points[mine["point"], theirs["point"]] += 1
                if mine["group"]:
                    groups[mine["group"], theirs["group"] or ""] += 1
        style = cls(points=_majority(points), groups=_majority(groups), zero=_majority(zeros).get("", ""))
        # One mark cannot serve as both, so where only one was seen to change, the two have swapped.
        for known, other in ((style.points, style.groups), (style.groups, style.points)):
            for mark, new in list(known.items()):
                if {mark, new} == {".", ","}:
                    other.setdefault(new, mark)
        return style

    def write(self, number: str) -> str:
        if (self.points or self.groups) and (found := _AMOUNT.fullmatch(number)):
            whole, group, point = found["whole"], found["group"], found["point"] or ""
            if group in self.points and group not in self.groups and not point and whole.count(group) == 1:
                whole = whole.replace(group, self.points[group])
            elif group:
                whole = whole.replace(group, self.groups.get(group, group))
            number = (
                found["before"] + whole + self.points.get(point, point) + (found["fraction"] or "") + found["after"]
            )
        return regex.sub(r"\d", lambda digit: chr(ord(self.zero) + int(digit[0])), number) if self.zero else number


def digits_of(number: str) -> str:
    return "".join(str(unicodedata.decimal(each)) for each in number if each.isdecimal())


def _zero(number: str) -> str:
    return next((chr(ord(each) - unicodedata.decimal(each)) for each in number if each.isdecimal()), "")


def _majority(counts: Counter[tuple[str, str]]) -> dict[str, str]:
    """For each source form, the commonest target form, if it is another and was seen often enough."""
    commonest = {old: (new, count) for (old, new), count in reversed(counts.most_common())}
    return {old: new for old, (new, count) in commonest.items() if new != old and count >= _LEAST_EVIDENCE}


class Conventions(BaseModel):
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
class CorpusStatistics:
    conventions: Conventions
    words: frozenset[int]
    """The source words, as they were spelt."""
    names: frozenset[int]
    """Rare ones that are copied."""
    lexicon: Lexicon
    repeated: frozenset[int] | None = None
    """These are the hashes of the words and the stems that several pairs have. It is None if they were not counted."""

    @classmethod
    def from_stored(cls, arrays: dict[str, np.ndarray], note: object) -> "CorpusStatistics":
        words, names = (frozenset(arrays[key].tolist()) for key in ("words", "names"))
        repeated = frozenset(arrays["repeated"].tolist()) if "repeated" in arrays else None
        return cls(
            Conventions.model_validate(note), words, names, Lexicon(arrays["links"], arrays["strengths"]), repeated
        )

    def stored(self) -> tuple[dict[str, np.ndarray], object]:
        sets = {"words": self.words, "names": self.names, "repeated": self.repeated}
        arrays = {key: np.array(sorted(hashes), np.uint32) for key, hashes in sets.items() if hashes is not None}
        return arrays | self.lexicon._asdict(), self.conventions.model_dump()

    def extended(self, newer: "CorpusStatistics") -> "CorpusStatistics":
        """For fine-tuning."""
        characters = Counter(self.conventions.characters) + Counter(newer.conventions.characters)
        learnt = {
            key: getattr(newer.conventions, key) | getattr(self.conventions, key) for key in ("usual", "copy_rates")
        }
        conventions = self.conventions.model_copy(update=learnt | {"characters": dict(characters)})
        lexicon = self.lexicon.extended(newer.lexicon)
        repeated = frozenset().union(self.repeated or (), newer.repeated or ())
        return CorpusStatistics(conventions, self.words | newer.words, self.names | newer.names, lexicon, repeated)

    def without_rare_words(self) -> "CorpusStatistics":
        """Returns what may be shared: nothing in it confirms a word that only one pair has."""
        repeated = self.repeated or frozenset()
        conventions = {
            "usual": {key: word for key, word in self.conventions.usual.items() if hashed(word) in repeated},
            "often_capitals": [key for key in self.conventions.often_capitals if hashed(key.upper()) in repeated],
        }
        return replace(
            self,
            conventions=self.conventions.model_copy(update=conventions),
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
        return self.conventions.usual.get(case_key(word)) or next(filter(self.knows, forms), None)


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
