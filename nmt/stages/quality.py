"""Estimates the quality of a translation, as warnings and as a confidence."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import regex

from nmt.folder.manifest import Calibration
from nmt.stages.protection.lexicon import MAX_COMPARED, Lexicon
from nmt.stages.protection.statistics import digits_of
from nmt.stages.stage import Draft, Passage, Segment, changed
from nmt.text.spans import bare_openings, find_spans, is_bare_opening, placeholders_and_tags, replace_spans
from nmt.text.words import CACHED_WORDS, WORD, find_tokens

DOUBTFUL = "doubtful"
WARNING_DISCOUNT = 0.8
"""Each warning multiplies a translation's rating by this."""
_COPY_RATING = 0.3
_BYTES_PER_TOKEN = 4  # counting bytes lets a long span, which is copied and so is right, weigh as much as it is long
_PROSE_WORDS = 4
_LENGTH_FACTOR, _LENGTH_SLACK = 2.0, 20
_REPEATED_WORDS = re.compile(r"(?<!\S)((?:\S{1,40} ){1,4}?)\1\1")
_REPEATED_LETTERS, _SHORTEST_REPETITIVE_WORD = re.compile(r"([^\W\d]{2,8}?)\1\1\1"), 8
_CODE_MARK = re.compile(r"[][{}<>=+|\\^@#°]|&&")
_MAY_HAVE_FIXED_PART = re.compile(r"[][{}<>=+|\\^@#°&%$()\d\ufffc]")
_NUMBER = re.compile(r"((?<![^\s(])[-−–])?(\d{1,3}(?:[.,'’\s\u066c]\d{3}(?!\d))+|\d+)")  # however thousands are grouped
_RANGE, _WIDEST_LINK = re.compile(r"(?<!\d)(\d++) [^\W\d]{1,3} (?=(\d+))"), 10  # characters
_ESCAPE = re.compile(r"\\[a-z]")
# Scripts without capitals are left out, since they often join an ending to a Latin name, as Korean does.
_ALPHABETS = [rf"\p{{{name}}}" for name in ("Latin", "Cyrillic", "Greek", "Armenian", "Georgian", "Cherokee")]
_BEYOND_LATIN = re.compile("[^\0-\u036f\u2000-\u206f]")
_TWO_ALPHABETS = regex.compile(
    "|".join(rf"{one}\p{{M}}*[[{''.join(_ALPHABETS)}]--{one}]" for one in _ALPHABETS), regex.V1
)


@dataclass(frozen=True)
class Checks:
    """This stage warns of a translation that changes a code, repeats itself, mixes alphabets or has an odd length."""

    character_ratio: float | None
    """This is the number of target characters per source character in the training data."""
    may_copy: bool = False
    """This is true for a model with one language on both sides, such as one that corrects spelling."""

    def __call__(self, segment: Segment) -> Passage:
        """Hands on the segment as it is, and checks what the network writes for it."""
        fixed_parts = _fixed_parts(segment.text)  # the spans of this text are still at hand

        def finish(draft: Draft) -> Draft:
            warnings = tuple(self._warnings(segment.text, fixed_parts, draft.text)) if draft.pieces else ()
            return draft.with_text(draft.text, *warnings) if warnings else draft

        return changed(segment, finish)

    def _warnings(self, source: str, fixed_parts: list[str], target: str) -> Iterator[str]:
        if _fixed_parts(target) != fixed_parts or (fixed_parts and _splits_range(source, target)):
            yield "changed"
        if target == source and not self.may_copy and _is_prose(source):
            yield "copied"
        if _is_repetitive(target) and not _is_repetitive(source):
            yield "repeats"
        if (mixed := _mixed_words(target)) and any(word not in source for word in mixed):
            yield "alphabets"
        if self.character_ratio:
            shorter, longer = sorted([len(target), len(source) * self.character_ratio])
            if longer > _LENGTH_FACTOR * shorter + _LENGTH_SLACK:
                yield "length"


def _is_prose(text: str) -> bool:
    """Tells whether the text has more plain words than a name or a command line usually has."""
    return sum(word.isalpha() and word.islower() for word in text.split()) >= _PROSE_WORDS


def _is_repetitive(text: str) -> bool:
    words = text.split()
    if len(set(words)) <= len(words) - 2 and _REPEATED_WORDS.search(text + " "):
        return True
    return any(map(_repeats_letters, words))


@lru_cache(CACHED_WORDS)
def _repeats_letters(word: str) -> bool:
    return len(word) >= _SHORTEST_REPETITIVE_WORD and bool(_REPEATED_LETTERS.search(word))


def _mixed_words(text: str) -> list[str]:
    """Lists the words that have letters of two alphabets. The `s` of a placeholder such as `%s` is no letter."""
    if text.isascii() or not _BEYOND_LATIN.search(text) or not _TWO_ALPHABETS.search(text):
        return []
    placeholders = [span for span in find_spans(text) if span.kind == "placeholder"]
    prose = _ESCAPE.sub(" ", replace_spans(text, placeholders, lambda _: " "))
    return list(filter(_TWO_ALPHABETS.search, WORD.findall(prose)))


def _splits_range(source: str, target: str) -> bool:
    """Tells whether two numbers that one short word links, as in `5 to 10`, have come apart in the translation."""
    ranges = [(a, b) for a, b in _RANGE.findall(source)[:MAX_COMPARED] if a in target and b in target]
    return not all(re.search(rf"{a}.{{1,{_WIDEST_LINK}}}{b}|{b}.{{1,{_WIDEST_LINK}}}{a}", target) for a, b in ranges)


def _fixed_parts(text: str) -> list[str]:
    """Lists what translating must not change: placeholders, tags, numbers, the marks of code, and unmatched brackets.

    Words such as `<old>` and `<new>` are only counted: they may be translated, but not lost or made equal.
    """
    if not _MAY_HAVE_FIXED_PART.search(text):
        return []
    parts = _CODE_MARK.findall(text)
    parts += (span.text for span in placeholders_and_tags(text) if not is_bare_opening(span.text))
    if bracketed := bare_openings(text):
        parts.append(f"{len(bracketed)} bracketed, {len(set(bracketed))} different")
    parts += (("-" if sign else "") + digits_of(number) for sign, number in _NUMBER.findall(text))
    unclosed = text.count("(") - text.count(")")
    parts += "(" * unclosed + ")" * -unclosed
    return sorted(parts)


@dataclass(frozen=True)
class Confidence:
    """This stage gives a translation its confidence, and calls it `doubtful` if that is under the model's threshold.

    The rating is the same for every model, and `calibration` fits it to this one (see `translator/calibration.py`).
    """

    lexicon: Lexicon | None
    uses_matches: bool
    character_ratio: float | None
    calibration: Calibration

    def __call__(self, segment: Segment) -> Passage:
        """Hands on the segment as it is, and rates its translation."""

        def finish(draft: Draft) -> Draft:
            confidence = self._rating(segment, draft) ** self.calibration.exponent
            doubts = (DOUBTFUL,) if confidence < self.calibration.threshold else ()
            return draft.having(confidence=confidence, warnings=draft.warnings + doubts)

        return changed(segment, finish)

    def _rating(self, segment: Segment, draft: Draft) -> float:
        """Rates a translation from 0 to 1, as a weighted mean of up to three signals, with some discounts."""
        if "copied" in draft.warnings:
            return _COPY_RATING
        discount = WARNING_DISCOUNT ** len(draft.warnings)
        if not draft.pieces or not draft.text:  # the network did not write it
            return discount * (draft.match or 1.0)
        # Each signal is a weight, and a value from 0 to 1. The first is the model's mean probability of a token.
        signals = [
            (2, math.exp(min(0.0, draft.log_prob + draft.support) * _BYTES_PER_TOKEN / len(draft.text.encode())))
        ]
        # Words that the corpus lacks are never covered, so text unlike the corpus rates low however sure the model is.
        if self.lexicon and (source := _tokens(segment.text)) and (target := _tokens(draft.text)):
            taught = _tokens(" ".join(draft.taught_words)) if draft.taught_words else ()
            signals.append((3, self.lexicon.coverage(source, target, taught)))
        if self.uses_matches:
            signals.append((1, segment.matches[0].similarity if segment.matches else 0.0))
        if self.character_ratio:  # a short translation has likely lost something
            discount *= math.sqrt(min(1.0, len(draft.text) / (len(segment.text) * self.character_ratio)))
        mean = sum(weight * value for weight, value in signals) / sum(weight for weight, _ in signals)
        return min(1.0, discount * mean)


def _tokens(text: str) -> list[str]:
    return find_tokens(text.casefold())[:MAX_COMPARED]
