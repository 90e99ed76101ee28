"""Cuts a sentence that is longer than any the network has learnt from."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from nmt.log import log
from nmt.stages.stage import Passage, Segment, joined
from nmt.symbols import SLOTS
from nmt.tokenizer import Tokenizer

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
