"""Decides which spans of a source are protected, and how each is to be written in the translation."""

import re
from collections.abc import Iterator

import regex

from nmt.stages.glossary import Glossary
from nmt.stages.protection.statistics import CorpusStatistics, word_classes
from nmt.symbols import MATCH, SLOTS
from nmt.text.quantities import Quantities
from nmt.text.shapes import conserved_spans
from nmt.text.spans import Span, is_bare_opening, replace_spans
from nmt.text.words import WORD, find_words, hashed
from nmt.tokenizer import WORD_START, Tokenizer

_MIN_COPY_RATE = 0.3  # below a half, since a wrongly copied word can be read and a garbled one cannot
_COMMON_BRACKET, _COMMON_SYMBOL, _COMMON_PUNCTUATION = 300, 100, 5  # occurrences in the corpus
_IS_SYMBOL = regex.compile(r"[\p{S}\p{No}\p{Extended_Pictographic}]")
_NAME_JOINT = regex.compile(r"[ '’-]?")
_COMPOUND = regex.compile(rf"{WORD.pattern}(?:['’-]{WORD.pattern})*", regex.V1)
_STARTS_SENTENCE = regex.compile(r"(?:^|[.!?:]\s)[^\p{L}\d]*", regex.REVERSE)
_IN_ADDRESS = regex.compile(r"\w[.@:]\S|/")
_CHARACTER = regex.compile(r"\p{RI}{2}(?=\p{RI})|\X")  # `\X` alone counts back over every flag in a row
_COMMONEST_TOKENS, _LONGEST_FUNCTION_WORD = 600, 4
_HIDDEN = "\x00"  # masks the spans that have been found already
_LETTER_AFTER_SPAN = re.compile(rf"{_HIDDEN}[^\W\d]")


def span_class(span: Span) -> str:
    """Returns a span's kind, but tells addresses from other codes, and `<file>` from other tags."""
    if span.kind == "code" and _IN_ADDRESS.search(span.text):
        return "address"
    return "bracketed" if span.kind == "tag" and is_bare_opening(span.text) else span.kind


def _times_to_learn(character: str) -> int:
    """Returns how often the corpus must have a character for the network to handle it reliably."""
    if character.isalnum() or regex.match(r"[\p{M}.,'-]", character):
        return 1
    if character in "()[]{}":
        return _COMMON_BRACKET
    return _COMMON_SYMBOL if _IS_SYMBOL.match(character) else _COMMON_PUNCTUATION


class SpanFinder:
    """Finds the spans to protect: those known by their form, glossary terms, names, and rare characters."""

    def __init__(
        self, statistics: CorpusStatistics, tokenizer: Tokenizer, language: str, glossary: Glossary | None = None
    ) -> None:
        self.statistics, self.tokenizer, self.glossary = statistics, tokenizer, glossary
        counts = statistics.conventions.characters
        common = [character for character, count in counts.items() if count >= _times_to_learn(character)]
        known = "".join(map(re.escape, sorted({*common, " ", _HIDDEN} - {*SLOTS, MATCH})))
        self._unseen = re.compile(f"[^{known}]")
        suffix = statistics.conventions.suffix
        self._quantities = Quantities(language, suffix, statistics.knows, self._is_learnt, self.is_function_word)

    def spans(self, text: str) -> list[Span]:
        """Returns the spans in order. A span's `text` is what the translation is to have in its place."""
        spans = list(self._by_form(text))
        if self.glossary:
            spans = self._with_terms(text, spans, self.glossary)
        if any(span.kind == "number" for span in spans):
            spans = self._with_quantities(text, spans)
        for find in (self._names, self._signs):
            masked = replace_spans(text, spans, lambda span: _HIDDEN * (span.end - span.start))
            spans = sorted([*spans, *find(masked)])
        return _merged(spans, text) if len(spans) > 1 else spans

    def _by_form(self, text: str) -> Iterator[Span]:
        """Yields the numbers, and the placeholders and codes but for the kinds that the corpus translates."""
        conventions = self.statistics.conventions
        for span in conserved_spans(text, conventions.prose_shapes):
            if span.kind == "number" or span_class(span) not in conventions.translated_kinds:
                yield span._replace(kind="code") if span_class(span) == "bracketed" else span

    def _with_quantities(self, text: str, spans: list[Span]) -> list[Span]:
        """Widens each number to its quantity, and writes each amount as the target language does."""
        conventions = self.statistics.conventions
        spans = self._quantities.widened(text, spans)
        if "number" in conventions.translated_kinds:
            spans = [span for span in spans if span.kind != "number" or self._unseen.search(span.text)]
        amounts, write = set(self._quantities.amounts(text, spans)), conventions.numbers.write
        return [
            span._replace(text=write(span.text, span in amounts)) if span.kind == "number" else span for span in spans
        ]

    def is_foreign(self, text: str) -> bool:
        """Tells whether the network has learnt none of a text's characters, and the glossary has no term in it."""
        has_term = self.glossary and any(self.glossary.find(text))
        return not has_term and all(map(self._unseen.match, text.replace(" ", "")))

    def _is_learnt(self, word: str) -> bool:
        """Tells whether the corpus has a word so often that it is one token."""
        return self.statistics.knows(word) and self.tokenizer.id_of(WORD_START + word) is not None

    def is_function_word(self, word: str) -> bool:
        """Tells whether a word is as short and as common as `in` or `with`. The commonest tokens have the first ids."""
        token = self.tokenizer.id_of(WORD_START + word) if self.statistics.knows(word) else None
        return token is not None and token < _COMMONEST_TOKENS and len(word) <= _LONGEST_FUNCTION_WORD

    def _with_terms(self, text: str, spans: list[Span], glossary: Glossary) -> list[Span]:
        """Adds the glossary's terms. One may hold a number or a code, as `Node.js` does, but not be part of one."""
        owners = {offset: span for span in spans for offset in range(span.start, span.end)}
        kept = set(spans)
        for start, end, translation in glossary.find(text):
            held = {owners[offset] for offset in range(start, end) if offset in owners}
            if all(start <= span.start and span.end <= end and span.kind in ("number", "code") for span in held):
                kept -= held
                kept.add(Span(start, end, "term", translation))
        return sorted(kept)

    def _names(self, text: str) -> Iterator[Span]:
        """Yields the words to copy, and the other parts of their names, as in Jean-Luc, O'Connell and Mary Brown."""
        statistics, name_end = self.statistics, 0
        hashes = set(map(hashed, find_words(text)))
        doubtful = (hashes - statistics.words) | (hashes & statistics.names)
        if not doubtful and not _LETTER_AFTER_SPAN.search(text):
            return  # most sentences have only known words
        for compound in _COMPOUND.finditer(text):
            follows_name = 0 < name_end == compound.start() - 1 and text[name_end] == " "
            is_known = len(whole := compound[0]) > 1 and hashed(whole) not in doubtful and whole.isalpha()
            if is_known and not follows_name:
                continue
            words = list(WORD.finditer(text, *compound.span()))
            names = {word.start() for word in words if self._is_name(word[0], text, word.start())}
            if not names and not follows_name:
                continue
            for word in words:
                may_be_part = word[0].istitle() and (len(word[0]) == 1 or statistics.knows(word[0].lower()))
                if word.start() in names or may_be_part:
                    is_initial = follows_name and len(word[0]) == 1 and text.startswith(". ", word.end())
                    end = word.end() + 1 if is_initial else word.end()
                    yield Span(word.start(), end, "name", text[word.start() : end])
                    name_end = end if word[0].istitle() else 0

    def _is_name(self, word: str, text: str, start: int) -> bool:
        """Tells whether to copy a word. An unseen one is copied if the corpus copies rare words of its shape."""
        statistics = self.statistics
        before = text[max(0, start - 2) : start]
        touches_span = before.endswith(_HIDDEN)
        if hashed(word) in statistics.names or (touches_span and len(word) == 1):
            return True
        if statistics.knows(word):
            return False
        if touches_span or self._unseen.search(word):
            return True
        if word.istitle() and _STARTS_SENTENCE.match(text, max(0, start - 20), start) and _HIDDEN not in before:
            lower = word.lower()
            if statistics.knows(lower) or statistics.knows(lower.removesuffix(statistics.conventions.suffix)):
                return False
        wide, narrow = word_classes(word, self.tokenizer.count(word) - 1)
        rates = statistics.conventions.copy_rates
        return rates.get(narrow, rates.get(wide, float(word != word.lower()))) >= _MIN_COPY_RATE

    def _signs(self, text: str) -> Iterator[Span]:
        """Yields the characters that the network has seen too rarely, such as emoji."""
        if self._unseen.search(text):
            for sign in _CHARACTER.finditer(text):
                if self._unseen.search(sign[0]):
                    # A stray accent forms one character with the space or the span before it, which is left out.
                    start = sign.start() + 1 if sign[0][0] in (" ", _HIDDEN) else sign.start()
                    yield Span(start, sign.end(), "sign", text[start : sign.end()])


def _merged(spans: list[Span], text: str) -> list[Span]:
    """Merges spans that touch, and the parts of a full name or a telephone number, so that they take one slot."""
    merged: list[Span] = []
    texts: list[list[str]] = []
    for span in spans:
        if merged:
            last = merged[-1]
            gap, kinds = text[last.end : span.start], {last.kind, span.kind}
            belong_together = (
                _NAME_JOINT.fullmatch(gap) if kinds == {"name"} else gap == " " and kinds <= {"number", "sign"}
            )
            if belong_together or not gap:
                mixed_kind = "placeholder" if "placeholder" in kinds else "code"
                merged[-1] = last._replace(end=span.end, kind=last.kind if len(kinds) == 1 else mixed_kind)
                texts[-1] += gap, span.text
                continue
        merged.append(span)
        texts.append([span.text])
    return [span._replace(text="".join(parts)) for span, parts in zip(merged, texts, strict=True)]
