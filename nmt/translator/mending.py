"""Lists the ways in which a lost word could be put into a translation. `meaning.py` has the network score them.

A network that ignores a word does not know where its translation belongs either. If it may choose any place, it often
negates the wrong thing. So the places to try are those beside the anchor, which is the translation of the next word:

    A dog is not running.      Ein Hund nicht rennt. | Ein Hund rennt nicht.
    A man without a hat.       Ein Mann ohne mit einem Hut. | Ein Mann ohne einem Hut. | Ein Mann ohne Hut.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import regex

from nmt.stages.counterparts import ANY_WORD, SHORTEST_PART, Counterparts, Group, traces_of
from nmt.symbols import SLOTS
from nmt.text.words import UNSPACED, stem_hash
from nmt.tokenizer import WORD_START, Tokenizer

_UNIT = regex.compile(rf"{ANY_WORD.pattern}|[{SLOTS}]|\d+", regex.V1)
_UNSPACED = regex.compile(f"[{UNSPACED}]")
_MOST_STEMS, _MOST_SPELLINGS = 3, 4
_RANK_COST = 1.5  # in log-probability, for each counterpart that is more usual
_MOST_BETWEEN = 3  # words between a place and the anchor
_LONGEST_ENDING = 2


class Mender:
    """Proposes mended translations."""

    def __init__(self, counterparts: Counterparts, tokenizer: Tokenizer) -> None:
        self._counterparts, self._tokenizer = counterparts, tokenizer

    def can_mend(self, word: str, group: Group) -> bool:
        """Tells whether the group is the word's own translation, and the vocabulary has a word for it.

        A later group may only be its company, as `nicht` is that of `parse`. To put that in would negate a good line.
        """
        return group == self._counterparts.source.groups(word)[0] and bool(self._spellings(group))

    def _spellings(self, group: Group) -> list[tuple[str, int]]:
        """Returns the words that could stand for the group, each with the rank of its stem."""
        stems = enumerate(group.usual[:_MOST_STEMS])
        return [(word, rank) for rank, stem in stems for word in self._words.get(stem, ())][:_MOST_SPELLINGS]

    def trials(self, source: str, place: int, group: Group, target: str) -> Iterator[tuple[str, float]]:
        """Yields the target with a counterpart of the source's word at `place`, and what to charge for that choice."""
        start = next(islice(ANY_WORD.finditer(source), place, None)).start()
        units = list(_UNIT.finditer(target))
        for first, last in self._places(_units(source), len(_units(source[:start])), _units(target)):
            for word, rank in self._spellings(group):
                for text in _with_word(target, units, first, last, word):
                    yield text, _RANK_COST * rank

    def _places(self, source: list[str], here: int, target: list[str]) -> Iterator[tuple[int, int]]:
        """Yields the ranges of the target's words that the lost word may replace. An empty range is an insertion."""
        links = [self._link(word, index / len(source), target) for index, word in enumerate(source)]
        following = next((link for link in links[here + 1 :] if link is not None), None)
        preceding = next((link for link in reversed(links[:here]) if link is not None), None)
        if following is not None:
            anchor = following
        elif preceding is not None:
            anchor = min(len(target), preceding + 1 + _MOST_BETWEEN)
        else:
            return
        first = anchor
        while first > max(0, anchor - _MOST_BETWEEN) and first - 1 not in links:
            first -= 1
        for index in range(first, anchor + 1):
            # A word such as an article may give way, but is not to be parted from the word that it leads to.
            if index == first or not self._is_slight(target[index - 1]):
                yield index, index
            if index < anchor and self._is_slight(target[index]):
                yield index, index + 1
                if index + 1 < anchor and all(map(self._is_slight, target[index:anchor])):
                    yield index, anchor
        if following is not None and links[here + 1] == following:
            yield anchor + 1, anchor + 1

    def _link(self, word: str, position: float, target: list[str]) -> int | None:
        """Returns the index of a word's counterpart. Of several, it is the one whose position is the most alike."""
        groups = self._counterparts.source.groups(word)
        if groups and not groups[0].is_regular and len(word) < SHORTEST_PART:
            return None
        stems = groups[0].stems if groups else {stem_hash(word)}
        places = (place for place, other in enumerate(target) if not traces_of(other).isdisjoint(stems))
        return min(places, key=lambda place: abs(place / len(target) - position), default=None)

    def _is_slight(self, word: str) -> bool:
        """Tells whether a word of the target is a fairly short one that often has no counterpart."""
        groups = self._counterparts.target.groups(word)
        return len(word) <= SHORTEST_PART + 1 and bool(groups) and not (groups[0].is_regular or groups[0].is_crucial)

    @cached_property
    def _words(self) -> dict[int, list[str]]:
        """Returns for each stem the words of the vocabulary that show it, with the shortest first.

        A word that usually has a capital is a noun or a name, which cannot be put in without other words.
        """
        pieces = enumerate(self._tokenizer.pieces)  # the commonest come first
        ids = {each.lstrip(WORD_START): id_ for id_, each in pieces if each[0] == WORD_START or _UNSPACED.match(each)}
        small = (word for word in ids if word == word.lower() and ids[word] < 2 * ids.get(word.title(), ids[word]))
        words = list(filter(ANY_WORD.fullmatch, small))
        spellings: dict[int, list[str]] = {}
        for word in sorted(words, key=lambda word: (len(word), word)):
            root = word[:SHORTEST_PART] if len(word) <= SHORTEST_PART + _LONGEST_ENDING else word
            for stem in {stem_hash(word), stem_hash(root)}:
                spellings.setdefault(stem, []).append(word)
        return spellings


def _units(text: str) -> list[str]:
    return _UNIT.findall(text.replace("’", "'"))


def _with_word(text: str, units: list[regex.Match[str]], first: int, last: int, word: str) -> Iterator[str]:
    """Yields the text with the word in the place of a range of its units. Before a capital there are two ways."""
    space = "" if _UNSPACED.match(word) else " "
    opens = first == 0 and units[0][0][0].isupper()
    word = word.capitalize() if opens else word
    if last > first:
        yield text[: units[first].start()] + word + text[units[last - 1].end() :]
        return
    if space:  # the word goes before a whole stretch without spaces, and so never into `re-read` or behind a bracket
        start = text.rfind(" ", 0, units[first].start()) + 1 if first < len(units) else len(text)
    else:
        start = units[first].start() if first < len(units) else len(text)
    if first and (first == len(units) or text[units[first - 1].end() : start].strip()):
        end = units[first - 1].end()  # it may also close the clause before a mark
        closed = regex.match(r"[^\s,.:;!?]*", text[end:])
        end += closed.end() if closed else 0
        yield text[:end] + space + word + text[end:]
    if first < len(units):
        yield text[:start] + word + space + text[start:]
        if opens and text[start:].split()[0].istitle():
            yield text[:start] + word + space + text[start].lower() + text[start + 1 :]
