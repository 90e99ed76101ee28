"""Decides which spans of a source are protected, and what each is to come out as."""

from collections.abc import Iterator

import regex

from nmt.stages.glossary import Glossary
from nmt.stages.protection.statistics import CorpusStatistics, word_classes
from nmt.symbols import MATCH, SLOTS
from nmt.text.spans import Span, find_spans, is_bare_opening, replace_spans, tag_mates, tag_name
from nmt.text.words import WORD, hashed
from nmt.tokenizer import Tokenizer

_LEAST_COPY_RATE = 0.3  # below a half, as a copied word can be read and a garbled one cannot
_COMMON_SYMBOL, _COMMON_PUNCTUATION = 100, 5
_IS_SYMBOL = regex.compile(r"[\p{S}\p{No}\p{Extended_Pictographic}]")
_NAME_JOINT = regex.compile(r"[ '’-]?")
_COMPOUND = regex.compile(rf"{WORD.pattern}(?:['’-]{WORD.pattern})*", regex.V1)
_STARTS_SENTENCE = regex.compile(r"(?:^|[.!?:]\s)[^\p{L}\d]*", regex.REVERSE)
_IN_ADDRESS = regex.compile(r"\w[.@:]\S|/")
_BRACKETS, _COMMON_BRACKET = "()[]{}", 300
_VERSION, _VERSION_WORD = regex.compile(r"\d+\.\d{1,2}"), regex.compile(r"(?i)v|ver|ver[sz]i\w+|верси\w+|§")
_WORD_BEFORE = regex.compile(r"([\p{L}§]+)[.:]? ", regex.REVERSE)
_CHARACTER = regex.compile(r"\p{RI}{2}(?=\p{RI})|\X")  # `\X` alone counts back over every flag in a row
LONGEST_UNIT = 3
_HIDDEN = "\x00"  # in place of what has been found already


def span_class(span: Span) -> str:
    if span.kind == "code" and _IN_ADDRESS.search(span.text):
        return "address"
    return "bracketed" if span.kind == "tag" and is_bare_opening(span.text) else span.kind


def _times_to_learn(character: str) -> int:
    """How often the corpus must show it, for the network to be trusted with it."""
    if character.isalnum() or regex.match(r"[\p{M}.,'-]", character):
        return 1
    return (
        _COMMON_BRACKET
        if character in _BRACKETS
        else _COMMON_SYMBOL
        if _IS_SYMBOL.match(character)
        else _COMMON_PUNCTUATION
    )


class SpanFinder:
    def __init__(self, statistics: CorpusStatistics, tokenizer: Tokenizer, glossary: Glossary | None = None) -> None:
        self.statistics, self.tokenizer, self.glossary = statistics, tokenizer, glossary
        common = [
            character
            for character, count in statistics.conventions.characters.items()
            if count >= _times_to_learn(character)
        ]
        known = "".join(map(regex.escape, sorted({*common, " ", _HIDDEN} - {*SLOTS, MATCH})))
        self._unseen = regex.compile(f"[^{known}]")

    def spans(self, text: str, paired_tags: frozenset[str] = frozenset()) -> list[Span]:
        """In order. A span's `text` is what it is to come out as."""
        found = list(self._by_form(text, paired_tags))
        found = self._with_terms(text, found) if self.glossary else found
        for find in (self._names, self._signs):
            found += find(
                replace_spans(text, sorted(found), lambda span: _HIDDEN * (span.end - span.start)) if found else text
            )
        return _merged(sorted(found), text)

    def _by_form(self, text: str, paired_tags: frozenset[str]) -> Iterator[Span]:
        spans, conventions = find_spans(text), self.statistics.conventions
        mates = tag_mates(spans) if spans else {}
        for span in spans:
            if span_class(span) == "bracketed" and (span in mates or tag_name(span.text)[0] in paired_tags):
                yield span
            elif span_class(span) in conventions.translated_kinds:
                continue
            elif span_class(span) == "bracketed":
                yield span._replace(kind="code")
            elif span.kind == "number" and not self._is_version(text, span):
                yield span._replace(text=conventions.numbers.write(span.text))
            else:
                yield span

    def _is_version(self, text: str, number: Span) -> bool:
        """As in `Python 3.11`, whose point is no decimal mark."""
        before = _WORD_BEFORE.match(text, 0, number.start) if _VERSION.fullmatch(number.text) else None
        if not before or _VERSION_WORD.fullmatch(before[1]):
            return bool(before)
        return not before[1].islower() and (before.start() > 0 or not self.statistics.knows(before[1].lower()))

    def _with_terms(self, text: str, spans: list[Span]) -> list[Span]:
        """A term may hold a number or a code, as `Node.js` does, but may not be part of one."""
        assert self.glossary
        owners = {place: span for span in spans for place in range(span.start, span.end)}
        kept = set(spans)
        for start, end, translation in self.glossary.find(text):
            held = {owners[place] for place in range(start, end) if place in owners}
            if all(start <= span.start and span.end <= end and span.kind in ("number", "code") for span in held):
                kept -= held
                kept.add(Span(start, end, "term", translation))
        return sorted(kept)

    def _names(self, text: str) -> Iterator[Span]:
        statistics, end = self.statistics, 0
        hashes = list(map(hashed, WORD.findall(text)))
        if statistics.words.issuperset(hashes) and statistics.names.isdisjoint(hashes) and _HIDDEN not in text:
            return
        for compound in _COMPOUND.finditer(text):
            words = list(WORD.finditer(text, *compound.span()))
            names = {word.start() for word in words if self._is_name(word[0], text, word.start())}
            goes_on = 0 < end == compound.start() - 1 and text[end] == " "
            for word in words if names or goes_on else ():  # such as parts of Jean-Luc, O'Connell and Mary Brown
                is_part = word[0].istitle() and (len(word[0]) == 1 or statistics.knows(word[0].lower()))
                if word.start() in names or is_part:
                    has_stop = goes_on and len(word[0]) == 1 and text.startswith(". ", word.end())  # an initial
                    yield Span(word.start(), word.end() + has_stop, "name", word[0] + "." * has_stop)
                    end = (word.end() + has_stop) * word[0].istitle()

    def _is_name(self, word: str, text: str, start: int) -> bool:
        statistics = self.statistics
        before = text[max(0, start - 2) : start]
        touches = before.endswith((_HIDDEN, f"{_HIDDEN}°"))
        if hashed(word) in statistics.names or (touches and len(word) == 1):
            return True
        if statistics.knows(word):
            return False
        if touches or (before == f"{_HIDDEN} " and len(word) <= LONGEST_UNIT) or self._unseen.search(word):
            return True  # such as the unit in 5km
        if word.istitle() and _STARTS_SENTENCE.match(text, max(0, start - 20), start) and _HIDDEN not in before:
            lower = word.lower()
            if statistics.knows(lower) or statistics.knows(lower.removesuffix(statistics.conventions.suffix)):
                return False
        wide, narrow = word_classes(word, self.tokenizer.count(word) - 1)
        rates = statistics.conventions.copy_rates
        return rates.get(narrow, rates.get(wide, float(word != word.lower()))) >= _LEAST_COPY_RATE

    def _signs(self, text: str) -> Iterator[Span]:
        if self._unseen.search(text):
            for sign in _CHARACTER.finditer(text):
                if self._unseen.search(sign[0]):
                    start = sign.start() + (sign[0][0] in (" ", _HIDDEN))  # a stray accent leans on what is before it
                    yield Span(start, sign.end(), "sign", text[start : sign.end()])


def _merged(spans: list[Span], text: str) -> list[Span]:
    """Spans that touch take one slot, as do the parts of a full name or of a telephone number."""
    merged: list[Span] = []
    texts: list[list[str]] = []
    for span in spans:
        if merged and "tag" not in (span.kind, merged[-1].kind):
            last = merged[-1]
            gap, kinds = text[last.end : span.start], {last.kind, span.kind}
            is_one = _NAME_JOINT.fullmatch(gap) if kinds == {"name"} else gap == " " and kinds <= {"number", "sign"}
            if is_one or not gap:
                kind = last.kind if len(kinds) == 1 else "placeholder" if "placeholder" in kinds else "code"
                merged[-1] = last._replace(end=span.end, kind=kind)
                texts[-1] += gap, span.text
                continue
        merged.append(span)
        texts.append([span.text])
    return [span._replace(text="".join(own)) for span, own in zip(merged, texts, strict=True)]
