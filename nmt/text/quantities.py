"""Widens numbers to quantities, with their sign, range and unit, and tells an amount from a number that is a name."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import regex
from babel import Locale, localedata
from babel.numbers import list_currencies
from babel.units import format_unit

from nmt.text.spans import Span
from nmt.text.words import WORD

LONGEST_UNIT = 3
"""An unseen word after a number is taken for a unit of measure if it has at most this many letters."""
_SPACE = "[ \u00a0\u202f\u2009]"
_PREFIX = regex.compile(
    rf"(?<![^\s(])(?:[-+−±~≈<>≤≥]=?{_SPACE}?|[:@^&])?(?:[A-Z]{{0,3}}\p{{Sc}}{_SPACE}?|[A-Z]{{1,3}}(?=\p{{Sc}})|(?P<code>[A-Z]{{3}}){_SPACE})?",
    regex.REVERSE,
)
_JOINT = regex.compile(rf"\)?{_SPACE}?[-–−+±×x*/:=^~]?{_SPACE}?")
_TIME_OF_DAY = regex.compile(rf"{_SPACE}?(?i:[ap]\.{_SPACE}?m\b\.?|(?P<bare>[ap]m)\b)")
_UNIT = regex.compile(
    rf"{_SPACE}?(?:(?:°{_SPACE}?[CFK]\b|[°%‰\p{{Sc}}])(?!\d)|(?P<word>{WORD.pattern})(?P<rest>[²³]?(?:[/·]\p{{L}}{{1,4}}[²³]?)*)(?![\w'’]))|\+",
    regex.V1,
)
_MAY_BE_NAME = regex.compile(r"\d+\.\d\d?(?: ?[-–] ?[\d.]+)?")
_CLOCK = regex.compile(r"(?:[01]?\d|2[0-3])\.[0-5][05]\b")
_WORD_BEFORE, _WORD_AFTER = regex.compile(r"([\p{L}§]+)[.:]?\s", regex.REVERSE), regex.compile(r"[\s-](\p{L}+)")
_VERSION_WORD = regex.compile(r"(?i)v|ver|ver[sz]i\w+|верси\w+|§")
_LIST_JOINT = regex.compile(r",? (?:\w{1,3} )?")


@cache
def _units(language: str, length: str) -> frozenset[str]:
    """Returns the words of a language's units of measure in the Unicode CLDR, as symbols (`short`) or in full."""
    locale = Locale(language if language and localedata.exists(language) else "en")
    lengths = ("short", "narrow") if length == "short" else ("long",)
    texts = [
        format_unit(count, unit, each, locale=locale)  # type: ignore[arg-type]
        for unit in locale.unit_display_names
        for each in lengths
        for count in (1, 2, 5)
    ]
    return frozenset(WORD.findall(" ".join(texts))) - set("aeiouy") | list_currencies()  # a vowel may be a word


@dataclass(frozen=True)
class Quantities:
    """Finds the quantities of one source language."""

    language: str
    plural_suffix: str
    knows: Callable[[str], bool]
    """This tells whether the corpus has a word."""
    is_learnt: Callable[[str], bool]
    """This tells whether the corpus has a word often, so that the network will translate it."""
    is_function_word: Callable[[str], bool]

    def widened(self, text: str, spans: Sequence[Span]) -> list[Span]:
        """Returns the spans with each number widened to its quantity, as in `−5 °C`, `5 - 10` or `USD 3.50`."""
        found: list[Span] = []
        for index, span in enumerate(spans):
            if span.kind != "number":
                found.append(span)
                continue
            low, high = found[-1].end if found else 0, spans[index + 1].start if index + 1 < len(spans) else len(text)
            start, end = span.start, self._end(text, span.end, high)
            if found and found[-1].kind == "number" and _JOINT.fullmatch(text, low, start):
                start = found.pop().start
            elif (prefix := _PREFIX.match(text, max(0, start - 10), start)) and prefix.start() >= low:
                start = prefix.start() if not prefix["code"] or prefix["code"] in list_currencies() else start
            found.append(Span(start, end, "number", ""))
        return [span._replace(text=text[span.start : span.end]) if span.kind == "number" else span for span in found]

    def amounts(self, text: str, spans: Sequence[Span]) -> Iterator[Span]:
        """Yields the quantities that count or measure. A time of day, a version and a section's number do not."""
        name_end = None
        for span in (span for span in spans if span.kind == "number"):
            follows_name = name_end is not None and bool(_LIST_JOINT.fullmatch(text, name_end, span.start))
            if _TIME_OF_DAY.search(span.text) or self._is_name(text, span, follows_name):
                name_end = span.end
            else:
                yield span

    def _end(self, text: str, end: int, limit: int) -> int:
        """Returns where the quantity ends whose number ends here."""
        time = _TIME_OF_DAY.match(text, end)
        if time and time.end() <= limit and (time["bare"] != "am" or self.language == "en"):
            return time.end()
        if text.startswith('"', end) and text.count('"') == 1:  # inches
            return end + 1
        for _ in range(2):  # as in `sq ft`
            unit = _UNIT.match(text, end)
            if not unit or unit.end() > limit or (unit["word"] and not self._is_unit(unit["word"], unit["rest"])):
                break
            end = unit.end()
        return end

    def _is_unit(self, word: str, rest: str) -> bool:
        """Tells whether a word after a number is a unit that the network has not learnt to translate."""
        if len(word) > 1 and not rest and self.is_learnt(word):
            return False
        is_symbol, is_written_out = (word in _units(self.language, length) for length in ("short", "long"))
        if rest.startswith("/") and rest[1:] in _units(self.language, "short"):  # as in `Mbit/s`, but not `files/s`
            return is_symbol or not (word.islower() and self.knows(word))
        if self.knows(word):
            return is_symbol and not is_written_out
        return is_symbol or is_written_out or len(word) <= LONGEST_UNIT

    def _is_name(self, text: str, number: Span, follows_name: bool) -> bool:
        """Tells whether a number such as `2.10` names something. In doubt it does, since it then stays as it is."""
        if not _MAY_BE_NAME.fullmatch(number.text):
            return False
        matches = _WORD_BEFORE.match(text, max(0, number.start - 40), number.start), _WORD_AFTER.match(text, number.end)
        before, after = (match[1] if match else "" for match in matches)
        if _VERSION_WORD.fullmatch(before):
            return True
        before, after = ("" if self.is_function_word(word.lower()) else word for word in (before, after))
        if after in _units(self.language, "long") or after in _units(self.language, "short"):
            return False
        if follows_name or not (before or "a").islower() or (number.start == 0 and after.istitle()):
            return True
        # A plural after the number is what it counts, and an inflected word before it is more likely a verb.
        is_counted = bool(self.plural_suffix) and self.plural_suffix in (before[-1:], after[-1:])
        return not is_counted and bool(before or _CLOCK.match(number.text))
