"""Estimates the quality of a translation, as warnings and as a confidence."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nmt.stages.protection.lexicon import MAX_COMPARED, Lexicon
from nmt.stages.stage import Draft, Match, Passage, Segment, changed
from nmt.text.spans import bare_openings, find_spans, is_bare_opening
from nmt.text.words import TOKEN

WARNING_DISCOUNT = 0.8
"""Each warning multiplies the confidence by this."""
_COPY_CONFIDENCE = 0.6
_BYTES_PER_TOKEN = 4  # counting bytes lets a long span, which is copied and so is right, weigh as much as it is long
_NO_SUPPORT, _CLEAR_SUPPORT = 0.2, 0.6
_LENGTH_FACTOR, _LENGTH_SLACK = 2.0, 20
_REPEATED_WORDS = re.compile(r"(?<!\S)((?:\S{1,40} ){1,4}?)\1\1")
_REPEATED_LETTERS, _SHORTEST_REPETITIVE_WORD = re.compile(r"([^\W\d]{2,8}?)\1\1\1"), 8
_BRACKET = re.compile(r"[][(){}]")


@dataclass(frozen=True)
class Checks:
    """This stage warns of a translation that changes a number or a code, repeats itself, or has an odd length."""

    character_ratio: float | None
    """This is the number of target characters per source character in the training data."""

    def __call__(self, segment: Segment) -> Passage:
        """Hands on the segment as it is, and checks what the network writes for it."""

        def finish(draft: Draft) -> Draft:
            warnings = tuple(self._warnings(segment.text, draft.text)) if draft.pieces else ()
            return draft.with_text(draft.text, *warnings) if warnings else draft

        return changed(segment, finish)

    def _warnings(self, source: str, target: str) -> Iterator[str]:
        if _fixed_parts(target) != _fixed_parts(source):
            yield "changed"
        if _is_repetitive(target) and not _is_repetitive(source):
            yield "repeats"
        if self.character_ratio:
            shorter, longer = sorted([len(target), len(source) * self.character_ratio])
            if longer > _LENGTH_FACTOR * shorter + _LENGTH_SLACK:
                yield "length"


def _is_repetitive(text: str) -> bool:
    words = text.split()
    if len(set(words)) <= len(words) - 2 and _REPEATED_WORDS.search(text + " "):
        return True
    return any(_REPEATED_LETTERS.search(word) for word in words if len(word) >= _SHORTEST_REPETITIVE_WORD)


def _fixed_parts(text: str) -> list[str]:
    """Lists what translating must not change: placeholders, tags, digits in any script, and unmatched brackets.

    Words such as `<old>` and `<new>` are only counted: they may be translated, but not lost or made equal.
    """
    bracketed = bare_openings(text)
    parts = [f"{len(bracketed)} bracketed, {len(set(bracketed))} different"]
    for span in find_spans(text):
        if span.kind in ("number", "code"):
            parts += (str(int(digit)) for digit in span.text if digit.isdecimal())
        elif not is_bare_opening(span.text):
            parts.append(span.text)
    for opening, closing in ("()", "[]", "{}") if _BRACKET.search(text) else ():
        unclosed = text.count(opening) - text.count(closing)
        parts += opening * unclosed + closing * -unclosed
    return sorted(parts)


@dataclass(frozen=True)
class Confidence:
    """This stage estimates a translation's quality from 0 to 1, as a weighted mean of signals with some discounts.

    The signals are the model's probability per token, how well the words of each side are translated on the other
    according to the lexicon, and how much of the source the memory covers.
    """

    lexicon: Lexicon | None
    uses_matches: bool
    character_ratio: float | None

    def __call__(self, segment: Segment) -> Passage:
        """Hands on the segment as it is, and rates its translation."""
        return changed(segment, lambda draft: self._rated(draft, segment))

    def _rated(self, draft: Draft, segment: Segment) -> Draft:
        discount = WARNING_DISCOUNT ** len(draft.warnings)
        if not draft.pieces or not draft.text:  # the network did not write it
            confidence = _COPY_CONFIDENCE if "copied" in draft.warnings else discount * (draft.match or 1.0)
            return replace(draft, confidence=confidence)
        # Each signal is a weight, and a value from 0 to 1.
        signals = [(1.0, math.exp(min(0.0, draft.log_prob) * _BYTES_PER_TOKEN / len(draft.text.encode())))]
        if self.lexicon and (target := _tokens(draft.text)):
            source = _tokens(segment.text)
            recall, precision = self.lexicon.support(source, target)
            signals += (1, math.sqrt(_mean(recall, source) * _mean(precision, target))), (0.5, recall.min())
            if segment.match:
                draft = draft.with_text(draft.text, *_match_warnings(self.lexicon, source, target, segment.match))
        if self.uses_matches:
            signals += (1, segment.matches[0].similarity if segment.matches else 0.0), (0.5, _trigram_coverage(segment))
        if self.character_ratio:  # a short translation has likely lost something
            discount *= math.sqrt(min(1.0, len(draft.text) / (len(segment.text) * self.character_ratio)))
        mean = sum(weight * value for weight, value in signals) / sum(weight for weight, _ in signals)
        return replace(draft, confidence=min(1.0, float(discount * mean)))


def _tokens(text: str) -> list[str]:
    return TOKEN.findall(text.casefold())[:MAX_COMPARED]


def _mean(values: np.ndarray, tokens: list[str]) -> float:
    """Averages the tokens' values, weighting each token by its length."""
    lengths = list(map(len, tokens))
    return float(values @ lengths) / sum(lengths)


def _match_warnings(lexicon: Lexicon, source: list[str], target: list[str], match: Match) -> Iterator[str]:
    """Warns if the translation follows its match where the sources differ, which reads well and is easily missed."""
    match_source = _tokens(match.source)
    if added := [word for word in source if word.isalpha() and word not in match_source]:
        support, best_possible = lexicon.support(added, target)[0], np.array(list(map(lexicon.best_support, added)))
        if (support < np.maximum(_NO_SUPPORT, best_possible / 2)).any():
            yield "omitted"
    if removed := [word for word in match_source if word.isalpha() and word not in source]:
        by_removed, by_source = (lexicon.support(words, target)[1] for words in (removed, source))
        if (by_removed > np.maximum(_CLEAR_SUPPORT, by_source + _NO_SUPPORT)).any():
            yield "leftover"


def _trigram_coverage(segment: Segment) -> float:
    """Returns the share of the source's trigrams that any of its matches has."""
    wanted, *offered = map(_trigrams, [segment.text, *(match.source for match in segment.matches)])
    return len(wanted & set().union(*offered)) / max(1, len(wanted))


def _trigrams(text: str) -> set[tuple[str, str, str]]:
    tokens = ["", *_tokens(text), ""]
    return set(zip(tokens, tokens[1:], tokens[2:], strict=False))
