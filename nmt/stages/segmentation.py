"""Cuts a line into the segments that the network translates: sentences, or parts of one that is too long."""

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import regex

from nmt.log import log
from nmt.stages.stage import Draft, Passage, Segment, answered, changed, joined
from nmt.symbols import SLOTS
from nmt.text.lines import tidy
from nmt.text.sentences import sentence_ranges
from nmt.text.spans import Span, find_spans, is_bare_opening, replace_spans, tag_mates, tag_name
from nmt.text.words import has_words
from nmt.tokenizer import Tokenizer

_KEPT = r"(?:\r\n|[\t\n\p{Zs}])*+"
_LEADING, _TRAILING = regex.compile(_KEPT), regex.compile(_KEPT, regex.REVERSE)


def outer_space(text: str) -> tuple[str, str]:
    leading, trailing = _LEADING.match(text), _TRAILING.match(text)
    assert leading
    assert trailing
    return leading[0], trailing[0]


def keep_outer_space(segment: Segment) -> Passage | None:
    if (inner := segment.text.strip()) == segment.text:
        return None
    leading, trailing = outer_space(segment.text)
    return changed(
        replace(segment, text=inner), lambda draft: draft.with_text(draft.text and leading + draft.text + trailing)
    )


_SHORTEST_LIMIT = 16  # a tiny corpus's longest sentence is no reason to cut up an ordinary one
_CLAUSE_END = re.compile(r"[,;:–—،]\s+|[，；、：]")


class LengthLimit:
    def __init__(self, tokenizer: Tokenizer, longest_source: int) -> None:
        self.tokenizer, self.pieces = tokenizer, max(longest_source, _SHORTEST_LIMIT)
        self._has_warned = False

    def fits(self, text: str) -> bool:
        return self.tokenizer.count(text) <= self.pieces

    def warn_once(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            log.warning(
                "a line is longer than any seen in training. Such lines are translated one sentence at a time, "
                "and a sentence that is still too long in parts."
            )


@dataclass(frozen=True)
class Cutting:
    limit: LengthLimit
    space: str

    def __call__(self, segment: Segment) -> Passage | None:
        if self.limit.fits(segment.text):
            return None
        self.limit.warn_once()
        parts, done = [], 0
        for text in halved(segment.text, self.limit.fits):
            own = slice(done, done := done + sum(each in SLOTS for each in text))
            labels, target_labels = segment.labels[own], segment.target_labels[own]
            parts.append(replace(segment, text=text, matches=(), labels=labels, target_labels=target_labels))
        gaps = ["", *[self.space] * (len(parts) - 1), ""]
        return Passage(parts, lambda drafts: (whole := joined(drafts, gaps)).with_text(whole.text, "cut"))


def halved(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Again and again until each part fits, at a comma or a space where there is one."""
    if len(text) < 2 or fits(text):
        return [text] if text else []
    middle = cut = len(text) // 2
    for boundary in (_CLAUSE_END, re.compile(" ")):
        cuts = [found.end() for found in boundary.finditer(text, middle // 2, middle + middle // 2)]
        if cuts:
            cut = min(cuts, key=lambda position: abs(position - middle))
            break
    return halved(text[:cut].strip(), fits) + halved(text[cut:].strip(), fits)


_CLOSE_MATCH = 0.7  # such a match guides a whole line better than none guides its sentences


@dataclass(frozen=True)
class Sentences:
    when: str
    """`always`, `long` or `never`."""
    language: str
    limit: LengthLimit
    space: str
    """What the target language puts between sentences."""
    keeps_tags: bool

    def __call__(self, segment: Segment) -> Passage | None:
        line = tidy(segment.text)
        if not line:
            return answered(Draft(""))
        # A line end that falls between sentences is kept, with the indentation after it.
        text = "\n".join(map(_indented, segment.text.split("\n"))).strip() if "\n" in segment.text else line
        ranges = sentence_ranges(text, self.language) or [(0, len(text))]
        if ranges == [(0, len(text))] and "<" not in text:
            return None if line == segment.text else Passage([replace(segment, text=line)], lambda drafts: drafts[0])
        if len(ranges) > 1 and not self._splits(segment, line):
            ranges = [(0, len(text))]
        mates = tag_mates(find_spans(text))
        ranges = _with_their_tags(ranges, find_spans(text), mates) if self.keeps_tags else _widened(ranges, text)
        edges = [0, *(edge for each in ranges for edge in each), len(text)]
        gaps = [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
        gaps[1:-1] = [self.space if gap in ("", " ") else gap for gap in gaps[1:-1]]
        paired, matches = frozenset(tag_name(tag.text)[0] for tag in mates), segment.matches * (len(ranges) == 1)
        parts = [Segment(tidy(text[start:end]), matches, paired_tags=paired) for start, end in ranges]
        return Passage(parts, lambda drafts: joined(drafts, gaps))

    def _splits(self, segment: Segment, line: str) -> bool:
        if self.when == "never":
            return False
        if not self.limit.fits(replace_spans(line, find_spans(line), lambda _: "x") if self.keeps_tags else line):
            self.limit.warn_once()
            return True
        return self.when == "always" and not (segment.match and segment.match.similarity >= _CLOSE_MATCH)


def _indented(line: str) -> str:
    return (words := tidy(line)) and line[: len(line) - len(line.lstrip(" \t"))] + words


def _with_their_tags(
    ranges: list[tuple[int, int]], spans: tuple[Span, ...], mates: dict[Span, Span]
) -> list[tuple[int, int]]:
    """A tag at a sentence's edge belongs to it if its mate is inside, or if it may be a word in angle brackets."""
    widened: list[tuple[int, int]] = []
    tags = [span for span in spans if span.kind == "tag"]
    starts = [tag.start for tag in tags]
    for index, (start, end) in enumerate(ranges):
        low, high = widened[-1][1] if widened else 0, ranges[index + 1][0] if index + 1 < len(ranges) else float("inf")
        first, last = bisect_left(starts, start), bisect_left(starts, end)
        own = [mates[tag] for tag in tags[first:last] if tag in mates]
        own += [tag for tag in tags[max(0, first - 1) : last + 1] if tag not in mates and is_bare_opening(tag.text)]
        own = [tag for tag in own if low <= tag.start and tag.end <= high]
        widened.append((min([start, *(tag.start for tag in own)]), max([end, *(tag.end for tag in own)])))
    return widened


def _widened(ranges: list[tuple[int, int]], text: str) -> list[tuple[int, int]]:
    """Only spaces stay between the sentences, for a network that sees the text as it is."""
    cuts = [
        max(end, text.rfind(" ", end, start), text.rfind("\n", end, start)) for (_, end), (start, _) in pairwise(ranges)
    ]
    parts = [(start, text[start:end]) for start, end in pairwise([0, *cuts, len(text)])]
    return [(start + len(part) - len(part.lstrip()), start + len(part.rstrip())) for start, part in parts]


def copy_wordless(segment: Segment) -> Passage | None:
    return None if has_words(segment.text) else answered(Draft(segment.text))
