"""Finds the sentences of a text.

The sentencex library proposes the cuts. It knows nothing of codes and lines, lacks the abbreviations of many languages,
and takes every `art.` for one. So where a cut is in doubt, the way the corpus uses the words beside it decides.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import regex
import sentencex
from babel import Locale, localedata

from nmt.text.shapes import shaped_tokens
from nmt.text.spans import Span, find_spans, replace_spans

_MAY_END_INSIDE = regex.compile(r"[\p{Sentence_Terminal}…;།༎។].|[\n\t|•·]", regex.S)
_MAY_END_INSIDE_ASCII = re.compile(r"[.!?;].|[\n\t|]", re.S)
_WRAPPING = regex.compile(r"\n(?![^\S\n]*+\n)")
_HAS_SIGIL = regex.compile(r"[^|?!]*[?!][^|]*")  # a code such as `?ID` or `a!=b`, whose mark ends no sentence
_QUOTED = regex.compile(
    r'"[^"]+"|“[^“”]+”|„[^„“]+“|«[^«»]+»|»[^«»]+«|\([^()]+\)|「[^「」]+」|(?<!\w)[\'‘][^\'‘’]+[\'’](?!\w)'
)
# A bar between sentences has spaces round it, unlike that of `[yes|no]`, or follows a stop, or leads to several words.
_BAR = regex.compile(
    r"(?<=[\s\p{STerm}])\|++(?= *+[\p{Lu}\p{Lo}])|(?<=\w \w{1,40})\|++(?=\p{Lu}\w*+ \w)"
    r"|(?<=\w \p{L}{1,40}\.? )\|++(?=(?: \p{L}++){3})|(?<=\S )[•·](?= \p{Lu})"  # a dot does the same
)
_SURE_ENDS = regex.compile(
    r"\n[ \t]*\n|\n(?=[ \t]*(?:[-*•]|\d+[.)] ))|:\n"  # a blank line, and an item of a list or of a program's options
    r"|…(?= \p{Lu})|(?<=[^\s,][ ]?)\t(?=\s*+[\p{Lu}\p{Lo}])"
    # The library lacks the full stops of some scripts. Khmer writes `etc.` with two of its own.
    r"|។ល។(*SKIP)(*FAIL)|[[\p{STerm}།༎។]--[\p{ASCII}\p{ea=W}\p{ea=F}\p{ea=A}]](?=\s*+[\p{L}--\p{Ll}])",
    regex.V1,
)
_STOP = regex.compile(
    r"(?<![\w.])(?P<word>\w[\w.]{0,40})\.\s++"
    r"(?=(?P<next>\w++)(?:(?P<initial>(?<!\w\w)\.)|(?P<small>,? \p{Ll}|['’]\p{Ll}))?)"
)
_LINE_END = regex.compile(r"(?<!\S)(?P<word>\S++)[ \t]*+\n[ \t]*+(?=(?P<next>\S++))")
_NOUN_BEFORE = regex.compile(r"\b\p{Ll}{4,20} ", regex.REVERSE)
_DOUBTFUL = regex.compile(
    r"(?<!\s)(?:\s++\|++\s++| *+\t\s*+| *+\n\s*+(?!\p{Ll}))"  # a bar, a tab, and a line end before a capital
    # A stop is in doubt too, but not one as in `3. mai` or `e.g. a`.
    r"|(?<=[\p{STerm}…]['\"”’»)]?)(?<!(?:\d|\.\p{Ll}{1,4})\.(?= \p{Ll}))\s++"
)
_ORDINAL, _DOTTED = regex.compile(r"\d{1,3}|[IVX]{1,5}"), regex.compile(r"(?:\p{L}{1,2}\.)+\p{L}{1,4}")
_RUN_END = regex.compile(r"\p{STerm}(?!\w)|\n[ \t]*\n|\Z")
_FIRST_WORD = regex.compile(r"[(\"'“‘«„]*+(\w++)")
_SHORT, _LONGEST_ABBREVIATION = 3, 5  # letters
_NEARLY_ALWAYS = 0.8
_WINDOW, _LOOKAHEAD = 10_000, 500  # characters
Ranges = list[tuple[int, int]]


class WordUse(NamedTuple):
    """Tells how a corpus uses a word. By default nothing is known."""

    is_small: Callable[[str], bool] = lambda word: False
    """This tells whether the corpus has the word, and inside a sentence mostly without a capital."""
    is_unseen: Callable[[str], bool] = lambda word: False
    is_abbreviation: Callable[[str], bool] = lambda word: False
    is_whole_word: Callable[[str], bool] = lambda word: False
    """This tells whether the corpus has shown that the word is no abbreviation."""

    def opens_sentence(self, word: str) -> bool:
        """Tells whether the word has a capital that only the start of a sentence explains."""
        return word[:1].isupper() and self.is_small(word)


_UNKNOWN = WordUse()


def may_end_inside(text: str) -> bool:
    """Tells whether a text has any sign, before its last, at which a sentence could end."""
    return bool((_MAY_END_INSIDE_ASCII if text.isascii() else _MAY_END_INSIDE).search(text))


def sentence_ranges(text: str, language: str, use: WordUse = _UNKNOWN) -> Ranges:
    """Returns each sentence's start and end. Between them lie spaces, bars, and quotes round several."""
    if not may_end_inside(text):
        return [(0, len(text))] if text else []
    spans = find_spans(text)
    bars = [Span(*bar.span(), "bar", bar[0]) for bar in _BAR.finditer(replace_spans(text, spans, _hidden))]
    lines = replace_spans(replace_spans(text, spans, _mask), bars, _mask)
    lines = replace_spans(lines, [token for token in shaped_tokens(text) if _HAS_SIGIL.fullmatch(token.text)], _mask)
    masked = _WRAPPING.sub(" ", lines)  # a single line end may be no more than wrapping
    masked = _QUOTED.sub(lambda match: _opened(match[0], language), masked)
    starts = _reviewed(set(_starts(masked, language)), masked, language, use)
    starts |= {bar.end for bar in bars}
    starts |= {match.end() for match in _SURE_ENDS.finditer(text)} | set(_unwrapped_ends(lines, use))
    ranges = []
    for start, end in pairwise(sorted(starts | {0, len(text)})):
        if core := masked[start:end].strip():
            first = masked.index(core, start)
            ranges.append((first, first + len(core)))
    return ranges


def possible_ranges(text: str, start: int, end: int) -> Ranges:
    """Cuts one of a text's sentences at every gap at which another might start after all."""
    sentence = text[start:end]
    if not may_end_inside(sentence):
        return [(start, end)]
    gaps = _DOUBTFUL.finditer(replace_spans(sentence, find_spans(sentence), _hidden))
    edges = [start, *(start + edge for gap in gaps for edge in gap.span()), end]
    return [(first, last) for first, last in zip(edges[::2], edges[1::2], strict=True) if first < last]


def abbreviations_of(texts: Iterable[str], counts: Counter[str]) -> list[str]:
    """Returns the short words that nearly always have a full stop and then more text (Kiss and Strunk 2006).

    `counts` says how often the texts have each word. One use is no evidence for a capitalised word, such as a name.
    """
    dotted = Counter(stop["word"] for text in texts if ". " in text for stop in _STOP.finditer(text))
    short = (word for word in dotted if len(word) <= _LONGEST_ABBREVIATION and (word.islower() or dotted[word] > 1))
    return sorted(word for word in short if counts[word] and dotted[word] >= _NEARLY_ALWAYS * counts[word])


def _reviewed(starts: set[int], text: str, language: str, use: WordUse) -> set[int]:
    """Adds and removes sentence starts after full stops, where the words beside them speak against the library."""
    has_capitals = text != text.lower()
    for stop in _STOP.finditer(text):
        gap = range(stop.end("word") + 1, stop.end() + 1)
        if starts.isdisjoint(gap):
            if _ends_sentence(stop, use):
                starts.add(stop.end())
        elif _goes_on(stop, use, _dots_numbers(language), has_capitals):
            starts.difference_update(gap)
    return starts


def _ends_sentence(stop: regex.Match[str], use: WordUse) -> bool:
    """Tells whether a sentence ends at a stop that the library takes for an abbreviation's."""
    word, following = stop["word"], stop["next"]
    if not following[0].isupper() or stop["initial"]:
        return False
    opens = use.opens_sentence(following) or (len(following) == 1 and bool(stop["small"]))
    if word.islower():  # art. Two
        return len(word) > 1 and not _is_abbreviation(word, use) and (opens or use.is_whole_word(word))
    if not opens or not (stop["small"] or (word + following).isupper()):  # U.S. Air Force
        return False
    if len(word) == 1 and _NOUN_BEFORE.match(stop.string, 0, stop.start()):  # plan B. Children
        return True
    return len(following) <= (_SHORT if word.isupper() else 1)  # a longer word may be a name too, as Baker is


def _goes_on(stop: regex.Match[str], use: WordUse, dots_numbers: bool, has_capitals: bool) -> bool:
    """Tells whether a sentence goes on after a stop at which the library cuts."""
    word, following = stop["word"], stop["next"]
    is_abbreviation, opens = _is_abbreviation(word, use), use.opens_sentence(following) and not stop["initial"]
    may_be_one = len(word) <= _LONGEST_ABBREVIATION and word.isalpha() and not use.is_small(word)
    if following[0].islower():
        return is_abbreviation or word[-1].isdecimal() or len(word) == 1 or (may_be_one and has_capitals)
    if is_abbreviation or (word.islower() and len(word) <= _SHORT and use.is_unseen(word)):
        return not opens
    if following[0].isdecimal():
        return dots_numbers and (word.isdecimal() or (may_be_one and word.islower()))
    is_ordinal = dots_numbers and stop.start() > 0 and _ORDINAL.fullmatch(word)  # the first number may be a list's
    return bool(is_ordinal) and not (opens and len(following) <= _SHORT)


def _is_abbreviation(word: str, use: WordUse) -> bool:
    return use.is_abbreviation(word) or bool(_DOTTED.fullmatch(word))


@cache
def _dots_numbers(language: str) -> bool:
    """Tells whether a language may write an ordinal with a full stop, as those do that have one in their dates."""
    return localedata.exists(language) and "." in Locale.parse(language).date_formats["short"].pattern


def _unwrapped_ends(text: str, use: WordUse) -> Iterator[int]:
    """Yields the line ends that do not just wrap a sentence. Their words decide, and the text's own width."""
    if "\n" not in text:
        return
    width = max(map(len, text.split("\n")))
    run_ends = list(_RUN_END.finditer(text))
    places = [end.start() for end in run_ends]
    for end in _LINE_END.finditer(text):
        word, following = end["word"], end["next"]
        line = text[text.rfind("\n", 0, end.start()) + 1 : end.end("word")]
        is_full = len(line.split()) > 1 and len(line) + 1 + len(following) > width
        if word[-1] in ",，、،":
            continue
        first = _FIRST_WORD.match(following)
        if first and not first[1][0].isupper():
            reaches_stop = bool(run_ends[bisect_left(places, end.end())][0].strip())
            wraps = is_full or reaches_stop or (first[1][0].islower() and line.lstrip()[0].isupper())
        else:
            opens = first and use.opens_sentence(first[1])
            wraps = not opens and word.islower() and word.isalpha() and (is_full or len(word) < _LONGEST_ABBREVIATION)
        if not wraps:
            yield end.end()


def _starts(text: str, language: str) -> Iterator[int]:
    """Yields the sentence starts. It asks about a window at a time, since the library can take quadratic time."""
    offset = 0
    while offset < len(text):
        window = text[offset : offset + _WINDOW]
        reliable = len(window) if offset + _WINDOW >= len(text) else _WINDOW - _LOOKAHEAD
        proposed = (boundary["start_index"] for boundary in sentencex.get_sentence_boundaries(language, window))
        starts = [start for start in proposed if 0 < start < reliable]
        yield from (offset + start for start in starts)
        offset += starts[-1] if starts and reliable < len(window) else reliable


def _mask(span: Span) -> str:
    """Returns a text of the span's length, in which a code has no full stop and a bar hides no space after one."""
    if span.kind == "bar":
        return " " * len(span.text)
    if span.kind == "number" or _DOTTED.fullmatch(span.text):  # `f.eks` has the form of a file name
        return span.text
    return "X".ljust(len(span.text), "x")


def _hidden(span: Span) -> str:
    """Masks a span as `_mask` does, but without a capital that could seem to start a sentence."""
    return _mask(span).replace("X", "x")


def _opened(quotation: str, language: str) -> str:
    """Blanks the quotes or brackets round several sentences, since the library never splits inside them."""
    inner = quotation[1:-1]
    return f" {inner} " if len(sentencex.segment(language, inner.strip()[:_WINDOW])) > 1 else quotation
