"""Finds the place in a translation for what the network did not write: tags, and a slot that it dropped."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from nmt.stages.protection.lexicon import MOST_COMPARED, Lexicon, link_tokens
from nmt.text.spans import Span, tag_mates, tag_name
from nmt.text.words import TOKEN

_DEEPEST = 50
_REACH = 20  # tokens. How far a tag may stray from its place in proportion
_UNLINKED = -0.01  # so that a range takes in such a token only between two of its own


@dataclass
class _Node:
    """A pair of tags round source tokens, or with no `closing`, a tag on its own before the token `first`."""

    opening: str
    first: int
    last: int
    closing: str = ""
    children: list["_Node"] = field(default_factory=list)


class Placer:
    def __init__(self, lexicon: Lexicon, source: str, target: str) -> None:
        self.source, self.target, self.is_sure = source, target, True
        sources, targets = list(TOKEN.finditer(source)), list(TOKEN.finditer(target))
        self.source_starts, self.source_ends = (np.array([token.span()[side] for token in sources]) for side in (0, 1))
        self.spans = [token.span() for token in targets]
        self.is_word = np.array([token[0][0].isalnum() for token in targets], dtype=bool)
        self.affinities = None
        if 0 < len(sources) <= MOST_COMPARED and 0 < len(targets) <= MOST_COMPARED:
            self.affinities = lexicon.affinities(*([token[0] for token in side] for side in (sources, targets)))
            self.links = link_tokens(self.affinities)
            self.strengths = np.sqrt(self.affinities[self.links, np.arange(len(targets))])
        else:  # in proportion
            self.links = np.arange(len(targets)) * len(sources) // max(1, len(targets))
            self.strengths, self.is_sure = np.ones(len(targets)), False

    def with_words(self, words: Sequence[tuple[int, str]]) -> str:
        """The target with each word, given with its place in the source, set among the words that were round it."""
        places = [self._cut(self._token_from(place), 0, len(self.spans)) for place, _ in words]
        last = len(self.spans) - (len(self.spans) > 0 and not self.is_word[-1])  # not after the full stop
        offsets = [self._end_before(min(place, last)) for place in places]
        inserts = [
            (offset, f" {word}" if offset else f"{word} ") for offset, (_, word) in zip(offsets, words, strict=True)
        ]
        return self._inserted(sorted(inserts, key=lambda each: each[0])).strip()

    def with_tags(self, tags: Sequence[tuple[int, str]]) -> str:
        """The target with each tag, given with its place in the source. Pairs nest as they did."""
        return self._inserted(list(self._placed(self._tree(tags), 0, len(self.spans))))

    def _tree(self, tags: Sequence[tuple[int, str]]) -> list[_Node]:
        spans = [Span(index, place, "tag", tag) for index, (place, tag) in enumerate(tags)]
        mates, path, opened = tag_mates(spans), [_Node("", 0, 0)], list[Span]()
        for span in spans:
            if opened and span == mates[opened[-1]]:
                opened.pop()
                node = path.pop()
                node.closing, node.last = span.text, int(np.searchsorted(self.source_starts, span.end))
                continue
            first = self._token_from(span.end)
            path[-1].children.append(_Node(span.text, first, first))
            if span in mates and not tag_name(span.text)[1] and len(path) < _DEEPEST:
                opened.append(span)
                path.append(path[-1].children[-1])
        return path[0].children

    def _placed(self, nodes: list[_Node], low: int, high: int) -> Iterator[tuple[int, str]]:
        """The tags of these siblings with their offsets, in order, within the target tokens from `low` to `high`."""
        ranges, earliest = {}, low
        taken: dict[int, int] = {}  # each token in a range, with that range's end
        for index, node in enumerate(nodes):
            if node.closing and node.first < node.last and (found := self._range(node, low, high, taken)):
                ranges[index] = found
                taken |= dict.fromkeys(range(*found), found[1])
        for index, node in enumerate(nodes):
            if index not in ranges:
                cut = self._cut(node.first, earliest, high)
                earliest = taken.get(cut - 1, cut)
                ranges[index] = earliest, earliest
        for index in sorted(ranges, key=lambda index: (*ranges[index], index)):
            (first, last), node = ranges[index], nodes[index]
            opens = first < last or (first < high and not node.closing and not tag_name(node.opening)[1])
            yield self.spans[first][0] if opens else self._end_before(first), node.opening
            yield from self._placed(node.children, first, last)
            yield self._end_before(last), node.closing

    def _range(self, node: _Node, low: int, high: int, taken: Container[int]) -> tuple[int, int] | None:
        """The run of free tokens with the most links into the pair, and the fewest out of it."""
        if self.affinities is None:
            start, end = (self._cut(token, low, high) for token in (node.first, node.last))
            low, high = max(low, start - _REACH), min(high, end + _REACH)
        links, strengths = self.links[low:high], self.strengths[low:high]
        inside = (node.first <= links) & (links < node.last)
        gains = np.where(inside, strengths, np.where(links < 0, _UNLINKED, -strengths))
        best, found, total, first = 0.0, None, 0.0, low
        for token, gain in enumerate(gains.tolist(), start=low):
            total = -1.0 if token in taken else total + gain
            if total <= 0:
                total, first = 0.0, token + 1
            elif total > best:
                best, found = total, (first, token + 1)
        if found:
            return found
        # No link of its own: it is part of a compound, or else it is the unlinked word nearest to where it should be.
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
        """The place that best parts what translates the source before this token from what translates the rest."""
        if token == 0 or token >= len(self.source_starts):
            return low if token == 0 else high
        if self.affinities is None:  # the links are in order
            return low + int(np.searchsorted(self.links[low:high], token))
        sides = np.where(self.links < 0, 0, np.where(self.links < token, self.strengths, -self.strengths))
        return low + int(np.argmax(np.append(0, sides[low:high].cumsum())))

    def _token_from(self, place: int) -> int:
        return int(np.searchsorted(self.source_ends, place, side="right"))

    def _end_before(self, token: int) -> int:
        return self.spans[token - 1][1] if token else 0

    def _inserted(self, inserts: Sequence[tuple[int, str]]) -> str:
        parts, place = list[str](), 0
        for offset, text in inserts:
            parts += self.target[place:offset], text
            place = max(place, offset)
        return "".join(parts) + self.target[place:]
