"""Estimates the quality of a translation, as warnings and as a confidence."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nmt.stages.protection.lexicon import MOST_COMPARED, Lexicon
from nmt.stages.stage import Draft, Match, Passage, Segment, changed
from nmt.text.spans import bare_openings, find_spans, is_bare_opening
from nmt.text.words import TOKEN

_SAME_WORDS, _SAME_LETTERS = re.compile(r"(?<!\S)((?:\S{1,40} ){1,4}?)\1\1"), re.compile(r"([^\W\d]{2,8}?)\1\1\1")
_SHORTEST_STUTTER = 8  # letters
_BRACKET = re.compile(r"[][(){}]")
_LENGTH_FACTOR, _LENGTH_SLACK = 2.0, 20


@dataclass(frozen=True)
class Checks:
    character_ratio: float | None
    """Target characters per source character in training."""

    def __call__(self, segment: Segment) -> Passage:
        source = segment.text

        def warnings(target: str) -> Iterator[str]:
            if _fixed_parts(target) != _fixed_parts(source):
                yield "changed"
            if _stutters(target) and not _stutters(source):
                yield "repeats"
            if self.character_ratio:
                shorter, longer = sorted([len(target), len(source) * self.character_ratio])
                if longer > _LENGTH_FACTOR * shorter + _LENGTH_SLACK:
                    yield "length"

        def finish(draft: Draft) -> Draft:
            found = tuple(warnings(draft.text)) if draft.pieces else ()
            return draft.with_text(draft.text, *found) if found else draft

        return changed(segment, finish)


def _stutters(text: str) -> bool:
    words = text.split()
    if len(set(words)) <= len(words) - 2 and _SAME_WORDS.search(text + " "):
        return True
    return any(_SAME_LETTERS.search(word) for word in words if len(word) >= _SHORTEST_STUTTER)


def _fixed_parts(text: str) -> list[str]:
    """Its placeholders and tags, its numbers' digits in whatever script and grouping, and its unmatched brackets.

    Words such as `<old>` and `<new>` are only counted: they may be translated, but not lost or made one.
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


DOUBT_PER_WARNING = 0.8
_BYTES_PER_PIECE = 4  # so that a long span, which is copied and so is right, counts for its length
_NO_TRACE, _CLEAR_TRACE = 0.2, 0.6
_OF_A_COPY = 0.6
Signs = list[tuple[float, float]]
"""Each is a weight, and a value from 0 to 1."""


@dataclass(frozen=True)
class Confidence:
    lexicon: Lexicon | None
    uses_matches: bool
    character_ratio: float | None

    def __call__(self, segment: Segment) -> Passage:
        return changed(segment, lambda draft: self._rated(draft, segment))

    def _rated(self, draft: Draft, segment: Segment) -> Draft:
        doubt = DOUBT_PER_WARNING ** len(draft.warnings)
        if not draft.pieces or not draft.text:
            return replace(draft, confidence=_OF_A_COPY if "copied" in draft.warnings else doubt * (draft.match or 1.0))
        signs: Signs = [(1, math.exp(min(0.0, draft.log_prob) * _BYTES_PER_PIECE / len(draft.text.encode())))]
        if self.lexicon and (target := _tokens(draft.text)):
            source = _tokens(segment.text)
            translated, grounded = self.lexicon.support(source, target)
            signs += (1, math.sqrt(_mean(translated, source) * _mean(grounded, target))), (0.5, translated.min())
            if segment.match:
                draft = draft.with_text(draft.text, *_misadapted(self.lexicon, source, target, segment.match))
        if self.uses_matches:
            signs += _from_memory(segment)
        if self.character_ratio:  # a short translation has likely lost something
            doubt *= math.sqrt(min(1.0, len(draft.text) / (len(segment.text) * self.character_ratio)))
        mean = sum(weight * sign for weight, sign in signs) / sum(weight for weight, _ in signs)
        return replace(draft, confidence=min(1.0, float(doubt * mean)))


def _tokens(text: str) -> list[str]:
    return TOKEN.findall(text.casefold())[:MOST_COMPARED]


def _mean(values: np.ndarray, tokens: list[str]) -> float:
    lengths = list(map(len, tokens))
    return float(values @ lengths) / sum(lengths)


def _misadapted(lexicon: Lexicon, source: list[str], target: list[str], match: Match) -> Iterator[str]:
    """A match's translation reads well, so a reviewer would not see that it is wrong just where the sources differ."""
    matched = _tokens(match.source)
    if new := [word for word in source if word.isalpha() and word not in matched]:
        traces, strongest = lexicon.support(new, target)[0], np.array(list(map(lexicon.best_support, new)))
        if (traces < np.maximum(_NO_TRACE, strongest / 2)).any():
            yield "omitted"
    if gone := [word for word in matched if word.isalpha() and word not in source]:
        by_gone, by_source = (lexicon.support(words, target)[1] for words in (gone, source))
        if (by_gone > np.maximum(_CLEAR_TRACE, by_source + _NO_TRACE)).any():
            yield "leftover"


def _from_memory(segment: Segment) -> Signs:
    """How near the best match is, and how many of the source's runs of three tokens any match has."""
    own, *others = map(_triples, [segment.text, *(match.source for match in segment.matches)])
    shared = own & set().union(*others)
    return [(1, segment.matches[0].similarity if others else 0.0), (0.5, len(shared) / max(1, len(own)))]


def _triples(text: str) -> set[tuple[str, str, str]]:
    tokens = ["", *_tokens(text), ""]
    return set(zip(tokens, tokens[1:], tokens[2:], strict=False))
