"""Places in a translation what the network did not write: the tags, and any slot that it dropped.

The words of the source and the translation are aligned with the lexicon. A pair of tags then goes round the run of
target words that is best linked to the source words inside it: `the <b>red</b> hat` gives `le chapeau <b>rouge</b>`.
"""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np

from nmt.stages.protection.lexicon import MAX_COMPARED, Lexicon, link_tokens
from nmt.text.codes import CodedText, Mark
from nmt.text.words import TOKEN

_MAX_DEPTH = 50
_REACH = 20  # tokens. Without an alignment, a tag stays this near to its proportional position
_UNLINKED = -0.01  # an unlinked token's gain, so that a range includes one only between two linked tokens


@dataclass
class _Node:
    """Holds a pair of tags round the source tokens `first` to `last`, or a single tag before the token `first`."""

    opening: Mark
    first: int
    last: int
    closing: Mark | None = None
    children: list["_Node"] = field(default_factory=list)


class Placer:
    """Aligns one source with its translation, and inserts text by that alignment. `is_sure` is false after a guess."""

    def __init__(self, lexicon: Lexicon, source: str, target: str) -> None:
        self.source, self.target, self.is_sure = source, target, True
        sources, targets = list(TOKEN.finditer(source)), list(TOKEN.finditer(target))
        self.source_starts, self.source_ends = (np.array([token.span()[side] for token in sources]) for side in (0, 1))
        self.spans = [token.span() for token in targets]
        self.is_word = np.array([token[0][0].isalnum() for token in targets], dtype=bool)
        self.affinities = None
        if 0 < len(sources) <= MAX_COMPARED and 0 < len(targets) <= MAX_COMPARED:
            self.affinities = lexicon.affinities(*([token[0] for token in side] for side in (sources, targets)))
            self.links = link_tokens(self.affinities)  # each target token's source token
            self.strengths = np.sqrt(self.affinities[self.links, np.arange(len(targets))])
        else:  # too long to align, so tokens are linked in proportion
            self.links = np.arange(len(targets)) * len(sources) // max(1, len(targets))
            self.strengths, self.is_sure = np.ones(len(targets)), False

    def with_words(self, words: Sequence[tuple[int, str]], earliest: int = 0) -> str:
        """Returns the target with these words inserted, none before `earliest`. Each has its offset in the source."""
        earliest = next((end for _, end in self.spans if end >= earliest), len(self.target)) if earliest else 0
        last = len(self.spans) - 1 if self.spans and not self.is_word[-1] else len(self.spans)  # before a full stop
        inserts = []
        for position, word in words:
            offset = self._end_before(min(self._cut(self._token_from(position), 0, len(self.spans)), last))
            offset = max(offset, earliest)
            inserts.append((offset, offset, f" {word}" if offset else f"{word} "))
        return CodedText(self.target).edited(sorted(inserts, key=lambda insert: insert[0])).text.strip()

    def with_codes(self, source: CodedText) -> CodedText:
        """Returns the target with the source's codes, nested as they were."""
        placed = list(self._placed(self._tree(source), 0, len(self.spans), len(self.source_starts)))
        offsets = accumulate((offset for offset, _ in placed), max)
        marks = tuple(mark._replace(offset=offset) for offset, (_, mark) in zip(offsets, placed, strict=True))
        return CodedText(self.target, marks=marks)

    def _tree(self, source: CodedText) -> list[_Node]:
        """Nests the codes, and returns the outermost."""
        outermost, path = list[_Node](), list[tuple[int, _Node]]()  # each open pair, with the index that closes it
        for index, mark in enumerate(source.marks):
            if path and index == path[-1][0]:
                _, node = path.pop()
                node.closing, node.last = mark, int(np.searchsorted(self.source_starts, mark.offset))
                continue
            node = _Node(mark, first := self._token_from(mark.offset), first)
            (path[-1][1].children if path else outermost).append(node)
            if source.mates.get(index, 0) > index and len(path) < _MAX_DEPTH:
                path.append((source.mates[index], node))
        return outermost

    def _placed(self, nodes: list[_Node], low: int, high: int, end: int) -> Iterator[tuple[int, Mark]]:
        """Yields the codes of these siblings and their offsets in order, within the target tokens `low` to `high`.

        Their parent ends before the source token `end`.
        """
        ranges, earliest = {}, low
        taken: dict[int, int] = {}  # each token in a range, with that range's end
        for index, node in enumerate(nodes):
            if node.closing and node.first < node.last and (run := self._range(node, low, high, taken)):
                ranges[index] = run
                taken |= dict.fromkeys(range(*run), run[1])
        for index, node in enumerate(nodes):
            if index not in ranges:  # a single tag or an empty pair goes between tokens, outside the other ranges
                cut = high if node.first >= end else self._cut(node.first, earliest, high)
                earliest = taken.get(cut - 1, cut)
                ranges[index] = earliest, earliest
        for index in sorted(ranges, key=lambda index: (*ranges[index], index)):
            (first, last), node = ranges[index], nodes[index]
            opens = first < last or (first < high and not node.closing and node.opening.code.kind == "opening")
            start = self.spans[first][0] if opens else self._end_before(first)
            yield start, node.opening
            if node.closing:
                is_initial = first < last and self._is_initial(node.opening.offset, node.closing.offset)
                stop = start + 1 if is_initial else self._end_before(last)
                yield from ((min(at, stop), mark) for at, mark in self._placed(node.children, first, last, node.last))
                yield stop, node.closing

    def _is_initial(self, start: int, end: int) -> bool:
        """Tells whether a range of the source is the first letter of a word, as a drop cap is."""
        pair = self.source[start : end + 1]
        return len(pair) == end - start + 1 == 2 and pair.isalpha() and not self.source[start - 1 : start].isalpha()

    def _range(self, node: _Node, low: int, high: int, taken: Container[int]) -> tuple[int, int] | None:
        """Returns the run of free target tokens with the most links into a pair of tags, and the fewest out of it."""
        if self.affinities is None:
            start, end = (self._cut(token, low, high) for token in (node.first, node.last))
            low, high = max(low, start - _REACH), min(high, end + _REACH)
        links, strengths = self.links[low:high], self.strengths[low:high]
        inside = (node.first <= links) & (links < node.last)
        gains = np.where(inside, strengths, np.where(links < 0, _UNLINKED, -strengths))
        # This is Kadane's algorithm for the run with the largest sum.
        best, run, total, first = 0.0, None, 0.0, low
        for token, gain in enumerate(gains.tolist(), start=low):
            total = -1.0 if token in taken else total + gain
            if total <= 0:
                total, first = 0.0, token + 1
            elif total > best:
                best, run = total, (first, token + 1)
        return run or self._guessed_range(node, low, high, taken)

    def _guessed_range(self, node: _Node, low: int, high: int, taken: Container[int]) -> tuple[int, int] | None:
        """Picks a word for tags whose content has no link: a compound that holds it, or a near unlinked word."""
        candidates = np.array([token for token in range(low, high) if self.is_word[token] and token not in taken])
        if not len(candidates):
            self.is_sure = False
            return None
        shares = np.zeros(len(candidates))
        if self.affinities is not None:
            shares = self.affinities[node.first : node.last, candidates].max(0)
        self.is_sure &= bool(shares.max() > 0)
        distances = np.abs(candidates + 0.4 - self._cut(node.first, low, high)) + 2 * (self.links[candidates] >= 0)
        token = int(candidates[np.argmax(100 * shares - distances / 10)])
        return token, token + 1

    def _cut(self, token: int, low: int, high: int) -> int:
        """Returns the target position that best separates the translations of what is before and after a token."""
        if token == 0 or token >= len(self.source_starts):
            return low if token == 0 else high
        if self.affinities is None:  # proportional links are in order
            return low + int(np.searchsorted(self.links[low:high], token))
        sides = np.where(self.links < 0, 0, np.where(self.links < token, self.strengths, -self.strengths))
        return low + int(np.argmax(np.append(0, sides[low:high].cumsum())))

    def _token_from(self, position: int) -> int:
        """Returns the index of the first source token that ends after this offset."""
        return int(np.searchsorted(self.source_ends, position, side="right"))

    def _end_before(self, token: int) -> int:
        """Returns the offset at which the target token before this one ends."""
        return self.spans[token - 1][1] if token else 0
