"""Holds two stages that hide inline formatting and unusual case from the network, and give them back afterwards.

Both put a pair of codes round a word, which the later `Spans` stage then places round the word's translation.
"""

import re
from collections.abc import Container, Sequence
from typing import Literal

import regex

from nmt.stages.glossary import Glossary
from nmt.stages.protection.statistics import CorpusStatistics, case_key
from nmt.stages.stage import Draft, Passage, Segment, changed
from nmt.text.codes import Code, Mark, concatenated
from nmt.text.inflection import has_form
from nmt.text.phrases import Phrases
from nmt.text.shapes import conserved_spans
from nmt.text.spans import Span, replace_spans
from nmt.text.words import WORD, find_words, has_words, letter_case

_MAY_HAVE_FORMATTING = re.compile(r"^[^\w<]|[*_~]")
_BULLET = regex.compile(r"(?:(?:[-–—*•>]|#{1,6}) )*")
_WRAPPED = regex.compile(r'"[^"]+"|“[^“”]+”|„[^„“]+“|«[^«»]+»|\([^()]+\)|\[[^][]+\]')
# One word between double underscores is more likely a code, such as `__name__`.
_EMPHASIS = regex.compile(r"(?<![\w*~])(?!__\w+__)(\*{1,3}|__?|~~)(?=\p{L})[^*_~]{1,500}?(?<=\S)(\1)(?![\w*~])")

_PLAIN_MARKS = {"‘’ʼ´": "'", "“”„«»": '"', "‐‑–—": "-", "\u00a0\u2009\u202f": " "}
_COMMON_MARK = 50  # occurrences in the corpus. A rarer typographic mark is replaced by its plain form
_STRESS = tuple(Code(None, "", kind, "stress") for kind in ("opening", "closing"))  # round a word in capitals
_ENDING = regex.compile(r"(?<=[^\s?!:….]) ?(?:[?!:…][?!….]*|\.{2,})$")
_STOP = regex.compile(r"(?<!\s)\s*+[.。।։።۔]?$")
_WHOLE_WORD = regex.compile(rf"(?<![\p{{L}}\p{{M}}\u200c\u200d])(?>{WORD.pattern})\b", regex.V1)
_FIRST_LINE_AGAIN = regex.compile(r"([^\n]*)\n.*?\b(\1)\b", regex.I | regex.S)
_THREE_CAPITALS = re.compile("[A-Z]{3}")
_SHORTEST_SENTENCE = 3  # words. Fewer are a label, which gets no full stop
_Style = Literal["upper", "title", "lower"] | None


def keep_inline_formatting(segment: Segment) -> Passage | None:
    """Takes out bullets, outer quotes and Markdown emphasis, and puts them into the translation."""
    if not _MAY_HAVE_FORMATTING.search(segment.text):
        return None
    before, inner, after = segment.split([_unwrapped(segment.text)])
    codes = {
        match.span(group): Code(None, match[1], "opening" if group == 1 else "closing", "emphasis")
        for match in _EMPHASIS.finditer(inner.text)
        for group in (1, 2)
    }
    inner = inner.edited((*span, concatenated([Mark(0, code)])) for span, code in codes.items())
    if inner.text == segment.text or not has_words(inner.text):
        return None

    def finish(draft: Draft) -> Draft:
        own = set(codes.values())
        pieces = (
            each.code.shown if isinstance(each, Mark) and each.code in own else each for each in draft.stretches()
        )
        return draft.holding(concatenated([before, *pieces, after]))

    # A match would bring the bullet or the quotes a second time.
    return changed(segment.holding(inner).having(matches=() if before.text or after.text else segment.matches), finish)


def _unwrapped(text: str) -> tuple[int, int]:
    """Returns the range of the sentence itself, without its bullets and the quotes or brackets round it."""
    bullet = _BULLET.match(text)
    start, end = bullet.end() if bullet else 0, len(text)
    if _WRAPPED.fullmatch(text, start) and text[-2] in ".!?…":
        start, end = start + 1, end - 1
    inner = text[start:end]
    return end - len(inner.lstrip()), start + len(inner.rstrip())


def _as_in(text: str, word: str) -> str:
    """Returns a word with the case and the apostrophe that it has in the text."""
    both = f"{word}\n{text}"  # one pattern then serves all words, and none has to be compiled
    found = _FIRST_LINE_AGAIN.match(both.replace("’", "'") if "'" in word else both)
    return both[found.start(2) : found.end(2)] if found else word


class Casing:
    """This stage truecases a segment, and gives it the punctuation that is usual in the corpus.

    The network reads `A DOG RUNS!` as `A dog runs.`, and its translation gets the capitals and the `!` back.
    """

    def __init__(self, statistics: CorpusStatistics, target_lang: str, glossary: Glossary | None = None) -> None:
        self.statistics, self.conventions, self.glossary = statistics, statistics.conventions, glossary
        self._has_dotted_capital = target_lang in ("tr", "az")
        self._often_capitals = set(self.conventions.often_capitals)
        counts = self.conventions.characters
        self._plain_marks = {
            mark: plain
            for marks, plain in _PLAIN_MARKS.items()
            for mark in marks
            if counts.get(mark, 0) < min(_COMMON_MARK, counts.get(plain, 0))
        }

    def __call__(self, segment: Segment) -> Passage | None:
        """Hands on the truecased segment, unless it already looks like the corpus."""
        spans = conserved_spans(segment.text, self.conventions.prose_shapes)
        masked = replace_spans(segment.text, spans, lambda span: "\x00" * len(span.text))
        style = self._style(masked)
        truecased = self._truecased(segment, masked, spans, style)
        text, ending = self._with_usual_ending(truecased.text, style)
        keeps_case = letter_case(masked[:1]) in self.conventions.first_letters
        if text == segment.text and style != "upper" and not keeps_case:
            return None

        def finish(draft: Draft) -> Draft:
            if draft.omitted_words:
                draft = draft.having(omitted_words=tuple(_as_in(segment.text, word) for word in draft.omitted_words))
            if keeps_case and draft.pieces:
                draft = draft.with_text(self._starting_like(segment.text, draft.text))
            if ending is not None:
                draft = draft.with_text(_STOP.sub("", draft.text, count=1) + ending)
            if not draft.marks and style != "upper":
                return draft
            codes = Phrases(span.text for span in spans if span.text != span.text.upper())
            pieces, depth = list[str | Mark](), 0
            for piece in draft.stretches():
                if isinstance(piece, Mark) and piece.code in _STRESS:
                    depth += 1 if piece.code.kind == "opening" else -1
                else:
                    pieces.append(self._in_capitals(piece, codes) if depth and isinstance(piece, str) else piece)
            draft = draft.holding(concatenated(pieces))
            if style != "upper" or _has_small_letters(segment.prefix.text, segment.text):
                return draft
            small_words = {word for word in find_words(masked) if not word.isupper()}
            return draft.with_text(self._in_capitals(draft.text, codes, small_words))

        if style == "upper" or any(mark.code in _STRESS for mark in truecased.marks):
            truecased = truecased.having(prefix=segment.prefix._replace(is_caseless=True))
        return changed(truecased.with_text(text), finish)

    def _starting_like(self, source: str, target: str) -> str:
        """Gives the first letter the source's case, unless the first word was copied or has a case of its own."""
        if letter_case(target[:1]) in ("", letter_case(source[0])):
            return target
        word = WORD.match(target)
        if not word or word[0] in find_words(source) or word[0][1:] != word[0][1:].lower():
            return target
        if word[0][0].isupper() and self._is_name_or_term(word[0], source):
            return target
        dotted = {"i": "İ", "I": "ı", "İ": "i"} if self._has_dotted_capital else {}
        return dotted.get(target[0], target[0].swapcase()) + target[1:]

    def _is_name_or_term(self, word: str, source: str) -> bool:
        """Tells whether a word is a form of one that has a capital in the source, or in the translation of a term."""
        terms = self.glossary.translations_for(source) if self.glossary else ()
        listed = [*(name for name in find_words(source) if len(name) > 1), *find_words(" ".join(terms))]
        return any(each[0].isupper() and has_form(word, each) for each in listed)

    def _style(self, masked: str) -> _Style:
        """Tells whether a text is in ALL CAPITALS, in Title Case or in lower case, where the corpus's would not be."""
        if masked.islower():
            return "lower" if self.conventions.capitalises and masked[0].isalpha() else None
        if masked[1:].islower():
            return None
        words = find_words(masked)
        forms = (self.statistics.usual_form(word) or word for word in words)
        if masked.isupper() or 3 * sum(map(str.isupper, words)) > 2 * len(words):  # a unit may be small
            is_cased = 2 * sum(map(str.isupper, masked)) > sum(map(str.isalpha, masked))
            is_unusual = any(len(word) > 1 and not form.isupper() for word, form in zip(words, forms, strict=True))
            return "upper" if is_cased and is_unusual else None
        small = [word for word in words[1:] if word.islower()]
        if self.conventions.knows_titles or any(len(word) >= 5 for word in small):
            return None
        usual = list(forms)
        # A capital after a name does not count, since it may be the rest of that name.
        capitalised = sum(
            word.istitle() and form.islower() and (before.islower() or len(before) == 1)
            for word, form, before in zip(words[1:], usual[1:], usual, strict=False)
        )
        return "title" if capitalised >= max(1, len(small)) else None

    def _truecased(self, segment: Segment, masked: str, spans: Sequence[Span], style: _Style) -> Segment:
        """Spells the words and the marks as the corpus does. Spans and capitalised terms stay as they are."""
        if style is None and masked.isascii() and not _THREE_CAPITALS.search(masked):
            return segment
        text = segment.text
        terms, plain = self.glossary.find_capitalised(text) if self.glossary else (), self._plain_marks
        in_terms = {offset for start, end, _ in terms for offset in range(start, end)}
        edits = [Span(offset, offset + 1, "mark", plain[mark]) for offset, mark in enumerate(masked) if mark in plain]
        stressed = []
        for index, word in enumerate(WORD.finditer(masked)):
            if not style and not word[0].isupper():  # only a word in capitals can be stressed
                continue
            start = word.start()
            is_unit = masked[start - 1 : start] == "\x00" and text[start - 1].isdecimal()  # as in 5GB
            if is_unit or start in in_terms or any(letter in plain for letter in word[0]):
                continue
            is_first = index == 0 and not has_words(masked[:start]) and not (spans and spans[0].start < start)
            edits.append(Span(start, word.end(), "word", usual := self._truecased_word(word[0], style, is_first)))
            if not style and usual != word[0]:
                stressed.append((*word.span(), concatenated([Mark(0, _STRESS[0]), usual, Mark(0, _STRESS[1])])))
        return segment.with_text(replace_spans(text, sorted(edits), lambda edit: edit.text)).edited(stressed)

    def _truecased_word(self, word: str, style: _Style, is_first: bool) -> str:
        usual = self.statistics.usual_form(word)
        if usual is None:  # it may be a name
            return word.capitalize() if style == "upper" and word.isupper() else word
        if is_first and (self.conventions.capitalises or self.conventions.knows_titles):
            usual = usual[0].upper() + usual[1:]
        is_stressed = word.isupper() and len(word) > 2 and len(usual) == len(word)
        return usual if style or (is_stressed and case_key(word) not in self._often_capitals) else word

    def _with_usual_ending(self, text: str, style: _Style) -> tuple[str, str | None]:
        """Returns the text with the corpus's full stop, and what is to replace that in the translation, if anything."""
        full_stop = self.conventions.full_stop
        is_plain_stop = text[-1] == "." and text[-2:-1].isalnum()
        if full_stop and not is_plain_stop and text[-1] in "?!:…." and (ending := _ENDING.search(text)):
            if ending[0].strip()[0] in self.conventions.rare_endings + ".":
                return text[: ending.start()] + full_stop, ending[0].strip()
        elif full_stop and style == "lower" and text[-1].isalnum():
            return text + full_stop, "" if len(text.split()) < _SHORTEST_SENTENCE else None
        return text, None

    def _in_capitals(self, text: str, codes: Phrases, small_words: Container[str] = ()) -> str:
        """Returns the text in capitals, except for the source's codes and tags, and its words that were small."""
        parts, done, offset = list[str](), 0, 0  # the parts to change and those to keep take turns
        while offset < len(text):
            word = _WHOLE_WORD.match(text, offset)
            if ends := codes.ends(text, offset) or ([word.end()] if word and word[0] in small_words else []):
                parts += text[done:offset], text[offset : ends[0]]
                done = ends[0]
            offset = max(done, offset + 1)
        parts.append(text[done:])
        parts[::2] = [(part.replace("i", "İ") if self._has_dotted_capital else part).upper() for part in parts[::2]]
        return "".join(parts)


def _has_small_letters(typed: str, source: str) -> bool:
    """Tells whether a user has begun a translation in small letters, other than those that the source has too."""
    return any(word not in source and any(map(str.islower, word.replace("ß", ""))) for word in WORD.findall(typed))
