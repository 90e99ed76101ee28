"""Holds the corpus statistics, which say how the training text writes its words and numbers."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import regex
from pydantic import BaseModel

from nmt.stages.protection.lexicon import Lexicon
from nmt.text.sentences import WordUse
from nmt.text.words import TOKEN, hashed, stem_hash

# `1,234` could be a thousand or a fraction. Its comma groups digits, unless the corpus has it as a decimal mark.
_AMOUNT = regex.compile(
    r"(?P<whole>[^\D0]\d{0,2}(?:(?P<group>[.,'’\u00a0\u202f\u066c ])\d{3})(?:(?P=group)\d{3})*|\d+)"
    r"(?:(?!(?P=group))(?P<point>[.,\u066b])(?P<fraction>\d+))?"
)
_NUMBER = regex.compile(r"\d+(?:[.,'’\u00a0\u202f\u066b\u066c]\d+)*")
_MIN_EVIDENCE = 2
RULES = 2
"""Raise this with each change to what the network is shown for a text, and test what stored models then see."""


class NumberStyle(BaseModel):
    """Holds how the target language writes the source's numbers."""

    points: dict[str, str] = {}
    """This maps the source's decimal mark to the target's."""
    groups: dict[str, str] = {}
    """This does the same for the mark between thousands."""
    zero: str = ""
    """This is the target's zero, if it has other digits than the source."""

    @classmethod
    def learn(cls, pairs: Iterable[tuple[str, str]]) -> "NumberStyle":
        """Learns the style from pairs of source and target numbers that have the same digits."""
        points: Counter[tuple[str, str]] = Counter()
        groups: Counter[tuple[str, str]] = Counter()
        zeros: Counter[tuple[str, str]] = Counter()
        for source, target in pairs:
            zeros["", _zero(target) if _zero(target) != _zero(source) else ""] += 1
            for numbers in zip(_NUMBER.findall(source), _NUMBER.findall(target), strict=False):
                before, after = map(_AMOUNT.fullmatch, numbers)
                if not before or not after:
                    continue
                if before["point"] and after["point"]:
                    points[before["point"], after["point"]] += 1
                if before["group"]:
                    groups[before["group"], after["group"] or ""] += 1
        style = cls(points=_majority(points), groups=_majority(groups), zero=_majority(zeros).get("", ""))
        # One mark cannot serve as both, so where only one was seen to change, the two have swapped.
        for known, other in ((style.points, style.groups), (style.groups, style.points)):
            for mark, new in list(known.items()):
                if {mark, new} == {".", ","}:
                    other.setdefault(new, mark)
        return style

    def write(self, quantity: str, is_amount: bool = True) -> str:
        """Returns a quantity as the target language writes it. One that is no amount keeps its marks."""
        written = _NUMBER.sub(lambda number: self._with_marks(number[0]), quantity) if is_amount else quantity
        return regex.sub(r"\d", lambda digit: chr(ord(self.zero) + int(digit[0])), written) if self.zero else written

    def _with_marks(self, number: str) -> str:
        if (self.points or self.groups) and (amount := _AMOUNT.fullmatch(number)):
            whole, group, point = amount["whole"], amount["group"], amount["point"] or ""
            if group in self.points and group not in self.groups and not point and whole.count(group) == 1:
                whole = whole.replace(group, self.points[group])
            elif group:
                whole = whole.replace(group, self.groups.get(group, group))
            fraction = self.points.get(point, point) + (amount["fraction"] or "")
            return whole + fraction
        return number


def digits_of(number: str) -> str:
    """Returns a number's digits in ASCII, without its marks."""
    return "".join(str(unicodedata.decimal(char)) for char in number if char.isdecimal())


def _zero(number: str) -> str:
    """Returns the zero of the script that the number is written in."""
    return next((chr(ord(char) - unicodedata.decimal(char)) for char in number if char.isdecimal()), "")


def _majority(counts: Counter[tuple[str, str]]) -> dict[str, str]:
    """Maps each source form to its commonest target form, if that differs and was seen often enough."""
    commonest = {old: (new, count) for (old, new), count in reversed(counts.most_common())}
    return {old: new for old, (new, count) in commonest.items() if new != old and count >= _MIN_EVIDENCE}


class Conventions(BaseModel):
    """Holds the statistics that are stored as JSON. The names of the fields are part of the file format."""

    usual: dict[str, str]
    """This is the usual spelling of each frequent source word that is not just lower case, by its `case_key`."""
    often_capitals: list[str]
    """These are the `case_key`s of the words that the network has often seen in capitals."""
    characters: dict[str, int]
    """This says how often each character occurs in the sources."""
    capitalises: bool
    """This is true if nearly every source starts with a capital."""
    full_stop: str
    """This is the mark that nearly every source ends with, if there is one."""
    rare_endings: str
    """Few sources end with one of these marks."""
    suffix: str
    """This letter most often turns one word into another, as `s` does in English."""
    copy_rates: dict[str, float]
    """This is the share of rare words that the translations copy, for each of the `word_classes`."""
    translated_kinds: list[str]
    """The translations do not copy these kinds of span."""
    numbers: NumberStyle
    prose_shapes: frozenset[str] = frozenset()
    """The translations often change the words of a token with these shapes, which `nmt.text.shapes` explains."""
    rules: int = RULES
    """This is the version of the rules that made the network's training pairs."""
    knows_titles: bool = False
    """This is true if the network has read enough headlines to tell a name from a word in Title Case."""
    first_letters: list[str] = []
    """This has `upper` if nearly every translation starts with a capital where its source does, and so for `lower`."""
    abbreviations: list[str] | None = None
    """These source words nearly always have a full stop after them, and then more text. None means not counted."""


@dataclass(frozen=True)
class CorpusStatistics:
    """Holds all that the stages have learnt from a corpus. Words are kept as hashes."""

    conventions: Conventions
    words: frozenset[int]
    """These are the source words, as they were spelt."""
    names: frozenset[int]
    """These are the rare words that the translations copy."""
    lexicon: Lexicon
    repeated: frozenset[int]
    """These are the words and the stems, of either language, that several pairs have."""

    @classmethod
    def from_stored(cls, arrays: dict[str, np.ndarray], note: object) -> "CorpusStatistics":
        """Builds the statistics from the arrays and the JSON note of their file."""
        words, names, repeated = (frozenset(arrays[key].tolist()) for key in ("words", "names", "repeated"))
        lexicon = Lexicon(arrays["links"], arrays["strengths"])
        return cls(Conventions.model_validate(note), words, names, lexicon, repeated)

    def stored(self) -> tuple[dict[str, np.ndarray], object]:
        """Returns the arrays and the JSON note to store."""
        sets = {"words": self.words, "names": self.names, "repeated": self.repeated}
        arrays = {key: np.array(sorted(hashes), np.uint32) for key, hashes in sets.items()}
        lexicon = {"links": self.lexicon.links, "strengths": self.lexicon.strengths}
        return arrays | lexicon, self.conventions.model_dump() | {"prose_shapes": sorted(self.conventions.prose_shapes)}

    def extended(self, newer: "CorpusStatistics") -> "CorpusStatistics":
        """Returns these statistics with those of a fine-tuning corpus added. Where they differ, these win."""
        old, new = self.conventions, newer.conventions
        characters = Counter(old.characters) + Counter(new.characters)
        usual, copy_rates = new.usual | old.usual, new.copy_rates | old.copy_rates
        conventions = old.model_copy(update={"usual": usual, "copy_rates": copy_rates, "characters": dict(characters)})
        if old.knows_titles or not old.first_letters:
            conventions.first_letters = new.first_letters
        if old.abbreviations is not None:
            conventions.abbreviations = sorted({*old.abbreviations, *(new.abbreviations or ())})
        conventions.prose_shapes, conventions.rules = old.prose_shapes | new.prose_shapes, new.rules
        if old.knows_titles:  # a public model came without a corpus, so this one may say that `<file>` is translated
            conventions.translated_kinds = list(dict.fromkeys(old.translated_kinds + new.translated_kinds))
        lexicon = self.lexicon.extended(newer.lexicon)
        repeated = self.repeated | newer.repeated
        return CorpusStatistics(conventions, self.words | newer.words, self.names | newer.names, lexicon, repeated)

    def with_outside(self, outside: "CorpusStatistics") -> "CorpusStatistics":
        """Adds the words of a background or a teacher. These change no convention, and no word that is known here."""
        own = self.conventions
        kept = {
            "usual": {key: word for key, word in outside.conventions.usual.items() if not self.usual_form(word)},
            "first_letters": own.first_letters,
            "prose_shapes": own.prose_shapes,
            "translated_kinds": own.translated_kinds,
        }
        conventions = outside.conventions.model_copy(update=kept)
        return self.extended(replace(outside, conventions=conventions, names=outside.names - self.words))

    def without_rare_words(self) -> "CorpusStatistics":
        """Returns statistics that are safe to publish: nothing in them confirms a word that only one pair has."""
        repeated = self.repeated
        usual = {key: word for key, word in self.conventions.usual.items() if hashed(word) in repeated}
        often_capitals = [key for key in self.conventions.often_capitals if hashed(key.upper()) in repeated]
        conventions = self.conventions.model_copy(update={"usual": usual, "often_capitals": often_capitals})
        if conventions.abbreviations:
            conventions.abbreviations = [word for word in conventions.abbreviations if hashed(word) in repeated]
        words, names, lexicon = self.words & repeated, self.names & repeated, self.lexicon.among(repeated)
        return CorpusStatistics(conventions, words, names, lexicon, repeated)

    @cached_property
    def word_use(self) -> WordUse:
        """Returns what the sentence splitter needs to know of the words."""
        short, is_counted = set(self.conventions.abbreviations or ()), self.conventions.abbreviations is not None
        return WordUse(
            is_small=lambda word: (self.usual_form(word) or "").islower(),
            is_unseen=lambda word: not self.usual_form(word),
            is_abbreviation=lambda word: word in short or word.lower() in short,
            is_whole_word=lambda word: is_counted and self.knows(word) and word not in short,
        )

    def knows(self, word: str) -> bool:
        """Tells whether the sources have the word in this very spelling."""
        return hashed(word) in self.words

    def usual_form(self, word: str) -> str | None:
        """Returns how the corpus spells the word, whatever its case here, or None if it is unseen."""
        lower = word.replace("İ", "i").lower()
        forms = (lower, word[0] + lower[1:], lower.capitalize(), word.upper())
        return self.conventions.usual.get(case_key(word)) or next(filter(self.knows, forms), None)


def repeated_words(pairs: Iterable[tuple[str, str]]) -> frozenset[int]:
    """Hashes the words and the stems that occur in more than one distinct pair."""
    sentences = [set(TOKEN.findall(f"{source} {target}")) for source, target in set(pairs)]
    words = Counter(word for sentence in sentences for word in sentence)
    stem_of = {word: stem_hash(word) for word in words}
    stems = Counter(stem for sentence in sentences for stem in set(map(stem_of.__getitem__, sentence)))
    word_hashes = frozenset(hashed(word) for word, count in words.items() if count > 1)
    return word_hashes | {stem for stem, count in stems.items() if count > 1}


def case_key(word: str) -> str:
    """Returns a key that is equal for words that look alike in capitals, as with `ß` and `ss`, or `ı` and `i`."""
    return word.upper().replace("İ", "I").lower()


def word_classes(word: str, subwords: int) -> list[str]:
    """Returns a word's wide class (script and case) and its narrow one, which adds the length of its subwords.

    A name tends to be split into short subwords.
    """
    cases = {"upper": word.isupper(), "capital": word.istitle(), "lower": word == word.lower()}
    case = next((name for name, applies in cases.items() if applies), "mixed")
    script = unicodedata.name(word[0], "?").split()[0]
    return [f"{script} {case}", f"{script} {case} {min(3, len(word) // max(1, subwords))}"]
