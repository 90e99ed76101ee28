"""Splits a line into the segments that the network translates: sentences, or parts of one that is too long."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise

import regex

from nmt.log import log
from nmt.stages.protection.lexicon import MAX_COMPARED
from nmt.stages.protection.statistics import CorpusStatistics
from nmt.stages.stage import Draft, Passage, Segment, answered, changed, joined
from nmt.symbols import SLOTS
from nmt.text.lines import tidy
from nmt.text.sentences import Ranges, WordUse, may_end_inside, possible_ranges, sentence_ranges
from nmt.text.spans import find_spans, replace_spans
from nmt.text.words import find_tokens, has_words
from nmt.tokenizer import WORD_START, Tokenizer

_OUTER_SPACE = r"(?:\r\n|[\t\n\p{Zs}])*+"
_LEADING, _TRAILING = regex.compile(_OUTER_SPACE), regex.compile(_OUTER_SPACE, regex.REVERSE)
_CLAUSE_END, _WORD_END = re.compile(r"[,;:–—،]\s+|[，；、：]"), re.compile(" ")
_LAST_GAP = regex.compile(r"[\s|•·]+", regex.REVERSE)
_LOWEST_LIMIT = 16  # tokens. A tiny corpus's longest sentence is no reason to cut up an ordinary one


def outer_space(text: str) -> tuple[str, str]:
    """Returns the white space at the start of a text, and that at its end."""
    leading, trailing = (match[0] if (match := pattern.match(text)) else "" for pattern in (_LEADING, _TRAILING))
    return leading, trailing


def keep_outer_space(segment: Segment) -> Passage | None:
    """Strips the white space round a segment, and puts it round the translation."""
    if (inner := segment.text.strip()) == segment.text:
        return None
    leading, trailing = outer_space(segment.text)
    stripped = segment.with_text(inner)
    return changed(stripped, lambda draft: draft.with_text(leading + draft.text + trailing if draft.text else ""))


def copy_wordless(segment: Segment) -> Passage | None:
    """Answers a segment that has no letters with a copy of it."""
    return None if has_words(segment.text) else answered(Draft(segment.text))


class LengthLimit:
    """Holds the length of the longest source in training, beyond which a network drops or repeats text."""

    def __init__(self, tokenizer: Tokenizer, longest_source: int) -> None:
        self.tokenizer, self.max_tokens = tokenizer, max(longest_source, _LOWEST_LIMIT)
        self._has_warned = False

    def fits(self, text: str) -> bool:
        """Tells whether the text is within the limit."""
        return self.tokenizer.count(text) <= self.max_tokens

    def warn_once(self) -> None:
        """Logs a warning about long lines, the first time that it is called."""
        if not self._has_warned:
            self._has_warned = True
            log.warning(
                "a line is longer than any seen in training. Such lines are translated one sentence at a time, "
                "and a sentence that is still too long in parts."
            )


@dataclass(frozen=True)
class Sentences:
    """This stage tidies a line's spacing, splits it into sentences, and joins their translations."""

    when: str
    """This is `always`, `long` or `never`."""
    language: str
    limit: LengthLimit
    space: str
    """The target language puts this between sentences."""
    statistics: CorpusStatistics | None
    """A bare network has none. It reads the quotes between sentences, which go round any other."""

    def ranges(self, text: str) -> Ranges:
        """Returns the start and the end of each sentence, as this model's corpus decides them."""
        use = self.statistics.word_use if self.statistics else WordUse(self._is_whole_subword)
        return sentence_ranges(text, self.language, use)

    def __call__(self, segment: Segment) -> Passage | None:
        """Hands on the segment's sentences, and keeps the gaps between them for the translation."""
        line = tidy(segment.text)
        if not line:
            return answered(Draft(""))
        if line == segment.text and not segment.marks and not may_end_inside(line):
            return None
        # A tab or a line end that falls between sentences is kept, with the indentation after it.
        text = "\n".join(map(_tidy_indented, segment.text.split("\n"))).strip() if line != segment.text else line
        ranges = self.ranges(text) or [(0, len(text))]
        if possible_ranges(text, 0, len(text)) == ranges == [(0, len(text))] and not segment.marks:
            return None if line == segment.text else changed(segment.with_text(line))
        if not self._should_split(segment, line, len(ranges)):
            return self._passage(segment.with_text(text), [(0, len(text))])._replace(revise=None)
        return self._passage(segment.with_text(text), ranges)

    def _passage(self, segment: Segment, ranges: Ranges) -> Passage:
        pieces = segment.split(ranges if self.statistics else _widened(ranges, segment.text))
        gaps = pieces[::2]
        gaps[1:-1] = [gap.with_text(self.space) if gap.text in ("", " ") else gap for gap in gaps[1:-1]]
        whole = segment if len(ranges) == 1 else segment.having(matches=())
        parts = [whole.holding(piece.with_text(tidy(piece.text))) for piece in pieces[1::2]]
        finer = [possible_ranges(segment.text, *each) for each in ranges]

        def revise(drafts: Sequence[Draft]) -> Passage | None:
            cut = list(chain.from_iterable(map(partial(self._cut_round_lost, segment.text), finer, drafts)))
            return self._passage(segment, cut) if len(cut) > len(ranges) else None

        is_doubtful = self.statistics and any(len(each) > 1 for each in finer)
        return Passage(parts, lambda drafts: joined(drafts, gaps), revise if is_doubtful else None)

    def _cut_round_lost(self, text: str, ranges: Ranges, draft: Draft) -> Ranges:
        """Joins the possible parts of one sentence, except round those that left no trace in its translation."""
        is_lost = [False] * len(ranges)
        if self.statistics and draft.pieces and len(ranges) > 1:
            *parts, target = map(find_tokens, [*(text[start:end] for start, end in ranges), draft.text])
            is_lost = self.statistics.lexicon.left_no_trace(parts, target[:MAX_COMPARED])
        firsts = [index for index in range(len(ranges)) if not index or is_lost[index] or is_lost[index - 1]]
        return [(ranges[first][0], ranges[end - 1][1]) for first, end in pairwise([*firsts, len(ranges)])]

    def _is_whole_subword(self, word: str) -> bool:
        return self.limit.tokenizer.id_of(WORD_START + word.lower()) is not None

    def _should_split(self, segment: Segment, line: str, sentences: int) -> bool:
        if self.when == "never":
            return False
        if not self.limit.fits(replace_spans(line, find_spans(line), lambda _: "x") if self.statistics else line):
            if sentences > 1:
                self.limit.warn_once()
            return True
        return self.when == "always" and not segment.has_close_match


def _tidy_indented(line: str) -> str:
    """Tidies a line, but keeps its inner tabs, and its indentation unless it is blank."""
    words = "\t".join(map(tidy, line.split("\t"))).strip()
    return line.removesuffix(line.lstrip(" \t")) + words if words else ""


def _widened(ranges: Ranges, text: str) -> Ranges:
    """Widens the sentences until only spaces and bars are between them, for a network that sees the text as it is."""
    gaps = [(end, start) for (_, end), (start, _) in pairwise(ranges)]
    cuts = [gap.span() if (gap := _LAST_GAP.search(text, end, start)) else (end, end) for end, start in gaps]
    edges = [0, *chain.from_iterable(cuts), len(text)]
    return list(zip(edges[::2], edges[1::2], strict=True))


@dataclass(frozen=True)
class Cutting:
    """This stage cuts a sentence that is too long into parts, and joins their translations with a warning."""

    limit: LengthLimit
    space: str

    def __call__(self, segment: Segment) -> Passage | None:
        """Hands on the parts of a segment that is over the limit, each with the labels of its own slots."""
        if self.limit.fits(segment.text):
            return None
        self.limit.warn_once()
        parts, end = [], 0
        for text in halved(segment.text, self.limit.fits):
            start, end = end, end + sum(character in SLOTS for character in text)
            labels, target_labels = segment.labels[start:end], segment.target_labels[start:end]
            parts.append(replace(segment, text=text, matches=(), labels=labels, target_labels=target_labels))
        gaps = ["", *[self.space] * (len(parts) - 1), ""]
        return Passage(parts, lambda drafts: (whole := joined(drafts, gaps)).with_text(whole.text, "cut"))


def halved(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Halves a text until each part fits. It cuts at a clause's end near the middle, or else at a space."""
    if len(text) < 2 or fits(text):
        return [text] if text else []
    middle = cut = len(text) // 2
    for boundary in (_CLAUSE_END, _WORD_END):
        if cuts := [match.end() for match in boundary.finditer(text, middle // 2, middle + middle // 2)]:
            cut = min(cuts, key=lambda position: abs(position - middle))
            break
    return halved(text[:cut].strip(), fits) + halved(text[cut:].strip(), fits)
