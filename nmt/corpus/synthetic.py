"""Generates the built-in synthetic corpus of English and German sentences from a small grammar.

German articles and adjectives agree in gender, number and case, and verbs move to the end of a subordinate clause or
after a modal. The corpus shows that training works, but its BLEU says nothing of real text.
"""

from collections import defaultdict
from functools import cache
from importlib.resources import files
from random import Random
from typing import NamedTuple

from nmt.config.schema import Languages
from nmt.errors import UserError
from nmt.languages import base_code

SPLITS = {"val": slice(0, 200), "test": slice(200, 400), "train": slice(400, 10_400)}
NOMINATIVE, ACCUSATIVE, DATIVE = range(3)

# By gender or plural, then by case.
_DEFINITE = {"m": "der den dem", "f": "die die der", "n": "das das dem", "plural": "die die den"}
_POSSESSIVE_ENDINGS = {"m": ",en,em", "f": "e,e,er", "n": ",,em", "plural": "e,e,en"}
_ENDINGS_AFTER_DEFINITE = {"m": "e en en", "f": "e e en", "n": "e e en", "plural": "en en en"}
_ENDINGS_AFTER_POSSESSIVE = {"m": "er en en", "f": "e e en", "n": "es es en", "plural": "en en en"}
_OBJECTS = {
    "verb": [],
    "verb_thing": [("thing", ACCUSATIVE)],
    "verb_being": [("being", ACCUSATIVE)],
    "verb_dative": [("being", DATIVE)],
    "verb_both": [("being", DATIVE), ("thing", ACCUSATIVE)],
}


class Word(NamedTuple):
    """Lists a word's forms in both languages. A German noun's list starts with its gender."""

    english: list[str]
    german: list[str]


class Clause(NamedTuple):
    """Holds an English clause, and its German translation in parts, whose order depends on the sentence."""

    english: str
    subject: str
    verb: str
    rest: list[str]


def generate(split: str, languages: Languages) -> list[tuple[str, str]]:
    """Returns the pairs of a split, which are the same on every call."""
    codes = tuple(map(base_code, languages))
    if sorted(codes) != ["de", "en"]:
        raise UserError("`corpus: synthetic` has en and de only. Set data.source_lang and data.target_lang to them.")
    if split not in SPLITS:
        raise UserError(f"the synthetic corpus has no `split: {split}`. Choose from {', '.join(SPLITS)}.")
    return [pair if codes[0] == "en" else (pair[1], pair[0]) for pair in _all_pairs()[SPLITS[split]]]


@cache
def _all_pairs() -> list[tuple[str, str]]:
    grammar = _Grammar()
    pairs: dict[str, str] = {}  # by English sentence, so that none is in two splits
    while len(pairs) < SPLITS["train"].stop:
        english, german = (text[0].upper() + text[1:] + "." for text in grammar.sentence())
        pairs[english] = german
    return list(pairs.items())


class _Grammar:
    def __init__(self) -> None:
        self.random = Random(1)
        self.words: dict[str, list[Word]] = defaultdict(list)
        for line in files("nmt.corpus").joinpath("synthetic_words.txt").read_text("utf-8").splitlines():
            if not line.startswith("#"):
                kind, english, german = line.split(" | ")
                self.words[kind].append(Word(english.split(", "), german.split(", ")))

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, *kinds: str) -> Word:
        return self.random.choice([word for kind in kinds for word in self.words[kind]])

    def sentence(self) -> tuple[str, str]:
        main = self.clause()
        if self.chance(0.6):
            return main.english, " ".join([main.subject, main.verb, *main.rest])
        (joiner,), (german_joiner,) = self.pick("conjunction")
        side = self.clause()
        german_side = " ".join([german_joiner, side.subject, *side.rest, side.verb])  # the verb goes last
        if self.chance(0.5):
            german_main = " ".join([main.subject, main.verb, *main.rest])
            return f"{main.english} {joiner} {side.english}", f"{german_main}, {german_side}"
        german_main = " ".join([main.verb, main.subject, *main.rest])  # the verb stays in second place
        return f"{joiner} {side.english}, {main.english}", f"{german_side}, {german_main}"

    def clause(self) -> Clause:
        plural = self.chance(0.3)
        subject = self.noun_phrase("being", NOMINATIVE, plural)
        kind = self.random.choice(list(_OBJECTS))
        verb = self.pick(kind)
        rest = [self.noun_phrase(noun, case, self.chance(0.3)) for noun, case in _OBJECTS[kind]]
        if self.chance(0.2 if rest else 0.7):
            (english,), (german,) = self.pick("preposition")
            place = self.noun_phrase("place", DATIVE, self.chance(0.2))
            rest.append((f"{english} {place[0]}", f"{german} {place[1]}".replace("in dem ", "im ")))
        english_rest, german_rest = [phrase[0] for phrase in rest], [phrase[1] for phrase in rest]
        if self.chance(0.25):
            english_rest, german_rest = [verb.english[1], *english_rest], [*german_rest, verb.german[1]]
            verb = self.pick("modal")
        english = " ".join([subject[0], verb.english[plural], *english_rest])
        return Clause(english, subject[1], verb.german[plural], german_rest)

    def noun_phrase(self, kind: str, case: int, plural: bool) -> tuple[str, str]:
        noun = self.pick(kind)
        form = "plural" if plural else noun.german[0]
        english, german = noun.english[plural], noun.german[1 + plural]
        if plural and case == DATIVE and not german.endswith(("n", "s")):
            german += "n"
        definite = self.chance(0.5)
        if self.chance(0.4):
            adjective = self.pick("adjective", f"{kind}_adjective")
            ending = (_ENDINGS_AFTER_DEFINITE if definite else _ENDINGS_AFTER_POSSESSIVE)[form].split()[case]
            english, german = f"{adjective.english[0]} {english}", f"{adjective.german[0]}{ending} {german}"
        if definite:
            return f"the {english}", f"{_DEFINITE[form].split()[case]} {german}"
        article = "an" if english[0] in "aeiou" else "a"
        indefinite = [] if plural else [(article, "ein"), (article, "ein")]  # twice as likely as a possessive
        determiner, stem = self.random.choice([("my", "mein"), ("our", "unser"), *indefinite])
        return f"{determiner} {english}", f"{stem}{_POSSESSIVE_ENDINGS[form].split(',')[case]} {german}"
