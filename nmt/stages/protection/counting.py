"""Counts the counterparts of each word of a corpus. `stages/counterparts.py` says what those are.

No count says that a word is a negation. But a negation is a particle: a short word that is not inflected in either
language. Few particles are nearly always translated, and those decide the meaning, as `not`, `only` and `or` do. They
are crucial, and so is a word that is translated by one, as `cannot` is. A crucial word may still vanish in a phrase
that is translated as a whole, as `to` does in `want to`, so such phrases get counterparts of their own.
"""

import sys
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from random import Random
from typing import NamedTuple

import numpy as np

from nmt.stages.counterparts import ROW, Neighbour, is_short, neighbours, phrase_key, stored, traces_of, words_of
from nmt.stages.protection.alignment import align
from nmt.text.words import stem_hash

_MAX_CELLS = 6_000_000  # source words times target words, over all pairs
_MIN_PAIRS, _MIN_SHARED_PAIRS = 3, 2  # so nothing that is stored confirms a word that only one pair has
_PARTICLE_PAIRS = 10  # a rarer word may lack other forms by chance
_ENOUGH_PAIRS = 1000  # for a word's rate, or for a group's chance
_MOST_CANDIDATES, _SURE_CANDIDATES = 60, 8
_SELDOM, _OFTEN, _MOSTLY, _USUALLY, _NEARLY_ALWAYS = 0.03, 0.35, 0.5, 0.7, 0.88  # shares of pairs
_MIN_LIFT, _MOST_PARTS = 3, 2  # `cannot` has two parts, and any further group of a word is only its usual company
_LONGEST_ENDING, _SMALL, _LONGEST_TRANSLATION = 2, 4, 5  # letters
Sentences = Sequence[Sequence[str]]


class _Group(NamedTuple):
    """Holds a group of one word's counterparts while it is counted."""

    members: dict[int, set[int]]
    """For each stem, these are the indices of the word's pairs that show it."""
    rate: float
    """This is the share of the word's pairs that show a member, of those that would not by chance."""
    chance: float
    """This is the share of all pairs that show a member."""

    @property
    def head(self) -> int:
        """Returns the member with the strongest link."""
        return next(iter(self.members))

    @property
    def is_reliable(self) -> bool:
        """Tells whether a gap means a loss. A seldom counterpart needs a lower rate, as it is never there by luck."""
        return bool(self.members) and self.rate >= (_USUALLY if self.chance < _SELDOM else _NEARLY_ALWAYS)


def count_counterparts(*corpora: Iterable[tuple[str, str]]) -> dict[str, np.ndarray]:
    """Aligns a sample of the pairs, counts each word's counterparts, and returns the arrays to store.

    The sample takes from a later corpus only if it has room left.
    """
    sample = list(_sample(corpora))
    Random(0).shuffle(sample)
    if not sample:
        return stored(np.zeros(0, ROW), np.zeros(0, ROW))
    sources, targets = zip(*sample, strict=True)
    lexicon = align(sources, targets).lexicon
    links = lexicon.links[np.argsort(-lexicon.strengths.astype(np.float32), kind="stable")]
    of_source, of_target = (half.tolist() for half in np.divmod(links, np.uint64(1 << 32)))
    source_text, target_text = _Text(sources), _Text(targets)
    source = _Side(source_text, target_text, of_source, of_target)
    target = _Side(target_text, source_text, of_target, of_source)
    return stored(source.rows(target, is_lenient=False), target.rows(source, is_lenient=True))


def _sample(corpora: Sequence[Iterable[tuple[str, str]]]) -> Iterator[tuple[list[str], list[str]]]:
    """Yields the words of distinct pairs, for as long as aligning them is affordable."""
    shuffled, cells = (Random(0).sample(pairs, len(pairs)) for pairs in map(list, corpora)), 0
    words_in = cache(words_of)  # no word has a space, and what stands between spaces mostly recurs
    for pair in dict.fromkeys((source, target) for pairs in shuffled for source, target in pairs):
        source, target = ([word for part in side.casefold().split(" ") for word in words_in(part)] for side in pair)
        if (cells := cells + len(source) * len(target)) > _MAX_CELLS:
            return
        if source and target:
            yield source, target


class _Text:
    """Holds one language's sentences, and for each word the indices of those that have it."""

    def __init__(self, sentences: Sentences) -> None:
        self.sentences, self.pairs_of_word = sentences, defaultdict[str, list[int]](list)
        for index, words in enumerate(sentences):
            for word in dict.fromkeys(words):
                self.pairs_of_word[word].append(index)


class _Side:
    """Holds the groups of one language's stems. The links come as two lists of stems, with the strongest first."""

    def __init__(self, own: _Text, other: _Text, stems: list[int], counterparts: list[int]) -> None:
        self._own, self._pairs_of_word, self._translations = own.sentences, own.pairs_of_word, other.sentences
        self._words = sorted(self._pairs_of_word)
        self._stem_of = {word: stem_hash(word) for word in self._words}
        self._words_of_stem = defaultdict[int, list[str]](list)
        pairs_of: dict[int, set[int]] = defaultdict(set)
        for word, pairs in self._pairs_of_word.items():
            self._words_of_stem[self._stem_of[word]].append(word)
            pairs_of[self._stem_of[word]].update(pairs[:_ENOUGH_PAIRS])
        self._showing: dict[int, set[int]] = defaultdict(set)
        having: dict[int, set[int]] = defaultdict(set)
        linked = {*stems, *counterparts}  # no other trace is ever looked up
        for word, pairs in other.pairs_of_word.items():
            having[stem_hash(word)].update(pairs[:_MIN_SHARED_PAIRS])
            for stem in traces_of(word) & linked:
                self._showing[stem].update(pairs)
        self._some_pairs = set(range(min(len(self._own), _ENOUGH_PAIRS)))
        candidates = defaultdict(list)
        for stem, counterpart in zip(stems, counterparts, strict=True):
            if len(having[counterpart]) >= _MIN_SHARED_PAIRS:
                candidates[stem].append(counterpart)
        self.groups = {
            stem: self._groups(stem, pairs, candidates[stem][:_MOST_CANDIDATES])
            for stem, pairs in sorted(pairs_of.items())
            if len(pairs) >= _MIN_PAIRS
        }
        self._spelling = {self._stem_of[word]: word for word in sorted(self._words, key=self._frequency)}

    def particles(self, other: "_Side") -> dict[int, _Group]:
        """Returns the group of each short word that is reliably translated by a short one, with neither inflected."""
        groups, particles = {}, set()
        for stem, word in self._reliable_short_words().items():
            groups[stem] = self.groups[stem][0]
            translation = other._spelling[groups[stem].head]
            if len(translation) <= _LONGEST_TRANSLATION and not self._inflects(word, other, translation):
                particles.add(stem)
        # `no` counts as it can stand in for `not`, although German inflects its usual translation.
        return {
            stem: group
            for stem, group in groups.items()
            if any(group.head in groups[each].members or groups[each].head in group.members for each in particles)
        }

    def rows(self, other: "_Side", is_lenient: bool) -> np.ndarray:
        """Returns the rows of this side's table. If it `is_lenient`, more words account for a crucial one."""
        found = self.particles(other)
        particles = {stem: self._free_members(stem, group) for stem, group in found.items()}
        small = {each for group in found.values() for each in group.members if len(other._spelling[each]) <= _SMALL}
        heads = {*other.particles(self), *(group.head for group in found.values()), *small}
        rows: list[tuple[int, int, bool, bool, int]] = []
        for stem, groups in self.groups.items():
            for number, group in enumerate(groups):
                members = list(group.members) or [stem]
                is_crucial = group.is_reliable and ((stem in particles and not number) or members[0] in heads)
                is_crucial &= number < _MOST_PARTS
                if is_crucial:  # whatever translates `not` may also translate `cannot`
                    kindred = [member for its in particles.values() if members[0] in its for member in its]
                    own = members + other.leading_to.get(stem, []) if is_lenient else self._free_members(stem, group)
                    members = list(dict.fromkeys(own + kindred))
                    rows += self._phrase_rows(stem, group, members)
                rows += [(stem, number, group.rate >= _NEARLY_ALWAYS, is_crucial, member) for member in members]
        table = np.array(rows, ROW)
        return table[np.argsort(table["stem"], kind="stable")]

    @cached_property
    def leading_to(self) -> dict[int, list[int]]:
        """Returns for each counterpart the stems that have it in one of their groups."""
        stems = defaultdict(list)
        for stem, groups in self.groups.items():
            for counterpart in self._members(groups):
                stems[counterpart].append(stem)
        return stems

    @staticmethod
    def _members(groups: Iterable[_Group]) -> set[int]:
        return {member for group in groups for member in group.members}

    def _phrase_rows(self, stem: int, group: _Group, members: list[int]) -> Iterator[tuple[int, int, bool, bool, int]]:
        """Yields a row for each word that stands in for a crucial stem's `members`, but only beside some neighbour."""
        pairs = self._pairs_with(stem)
        lacking = pairs.difference(*(pairs & self._showing[each] for each in (stem, *members)))
        if len(lacking) < _MIN_PAIRS:
            return
        phrases = defaultdict[Neighbour, set[int]](set)
        for index in pairs:
            stems = [self._stem_of[word] for word in self._own[index]]
            for neighbour in neighbours(stems, stems.index(stem)):
                if stems.count(neighbour.stem) == 1:  # or else its translation may be that of its other use
                    phrases[neighbour].add(index)
        for neighbour, phrase in phrases.items():
            if len(without := phrase & lacking) >= _MIN_PAIRS:
                found = set(self._bound_members(group, neighbour.stem, phrase, lacking))
                if len(without) >= _MOSTLY * len(phrase):
                    found.update(self._of_phrase(neighbour.stem, phrase, without))
                yield from ((phrase_key(stem, members[0], neighbour), 0, False, False, each) for each in sorted(found))

    def _bound_members(self, group: _Group, neighbour: int, phrase: set[int], lacking: set[int]) -> Iterator[int]:
        """Yields the members that `_free_members` has left out because they belong to this phrase."""
        if any(each.rate >= _NEARLY_ALWAYS for each in self.groups[neighbour]):
            for member in self._members(self.groups[neighbour]).intersection(group.members):
                pairs = lacking & self._showing[member]
                if len(pairs & phrase) >= max(_MIN_PAIRS, _USUALLY * len(pairs)):
                    yield member

    def _of_phrase(self, neighbour: int, phrase: set[int], lacking: set[int]) -> Iterator[int]:
        """Yields the neighbour's counterparts that translate the whole phrase, as `vor` does `in front`.

        One that translates the neighbour alone does not count, or `mit` would excuse the loss of `no` in `with no`.
        """
        # Only whole words count here, since the tail of a negated word is its opposite.
        found = Counter(each for index in lacking for each in set(map(stem_hash, self._translations[index])))
        elsewhere = self._pairs_with(neighbour) - phrase
        for each in self._members(self.groups[neighbour]):
            showing = self._showing[each]
            is_enough = found[each] >= max(_MIN_PAIRS, _NEARLY_ALWAYS * len(phrase & showing))
            if is_enough and found[each] > len(elsewhere & showing):
                yield each

    def _pairs_with(self, stem: int) -> set[int]:
        return set().union(*(self._pairs_of_word[word] for word in self._words_of_stem[stem]))

    def _groups(self, stem: int, pairs: set[int], candidates: list[int]) -> list[_Group]:
        """Sorts a stem's candidates into groups. A further group starts with a word that most of its pairs have too."""
        shared = {each: both for each in candidates if len(both := pairs & self._showing[each]) >= _MIN_SHARED_PAIRS}
        groups: list[_Group] = []
        for head, both in shared.items():
            is_new = all(head not in group.members for group in groups)
            if not groups or (is_new and len(both) >= _MOSTLY * len(pairs) and self._is_lifted(head, both, len(pairs))):
                groups.append(self._group(stem, pairs, self._alternatives(head, shared, len(pairs))))
        return groups or [self._group(stem, pairs, {})]

    def _alternatives(self, head: int, shared: dict[int, set[int]], pair_count: int) -> dict[int, set[int]]:
        """Returns the head, and the candidates that tend to be there when it and the earlier ones are not."""
        members, covered = {head: shared[head]}, set(shared[head])
        for rank, (stem, both) in enumerate(shared.items()):
            new, is_sure = both - covered, rank < _SURE_CANDIDATES
            is_alternative = len(new) >= (_OFTEN if is_sure else _MOSTLY) * len(both)
            if is_alternative and (is_sure or self._is_lifted(stem, new, pair_count - len(covered))):
                members[stem] = both
                covered |= new
        return members

    def _is_lifted(self, stem: int, found: set[int], searched: int) -> bool:
        """Tells whether the stem is much commoner in the pairs that were searched than in the corpus."""
        return len(found) * len(self._own) >= _MIN_LIFT * len(self._showing[stem]) * searched

    def _group(self, stem: int, pairs: set[int], members: dict[int, set[int]]) -> _Group:
        rate = len((pairs & self._showing[stem]).union(*members.values())) / (len(pairs) + 1)
        by_chance = set().union(*(self._some_pairs & self._showing[member] for member in members))
        chance = len(by_chance) / (len(self._some_pairs) + 1)
        return _Group(members, max(0.0, rate - chance) / (1 - chance), chance)

    def _frequency(self, word: str) -> int:
        return len(self._pairs_of_word[word])

    def _reliable_short_words(self) -> dict[int, str]:
        """Returns by their stems the frequent short words that are nearly always translated, and seldom copied."""
        words = {stem_hash(word): word for word in self._words if is_short(word)}
        return {
            stem: word
            for stem, word in words.items()
            if self._frequency(word) >= _PARTICLE_PAIRS
            and self.groups[stem][0].is_reliable
            and not self._mostly_in(word, self._showing[stem])
        }

    def _inflects(self, word: str, other: "_Side", translation: str) -> bool:
        """Tells whether the word or its translation has another form that goes with a form of the other."""
        sides = (self, word, self._forms(word)), (other, translation, other._forms(translation))
        pairs = [{index for form in forms for index in side._pairs_of_word[form]} for side, _, forms in sides]
        return any(
            form != usual and side._mostly_in(form, with_other)
            for (side, usual, forms), with_other in zip(sides, reversed(pairs), strict=True)
            for form in forms
        )

    def _forms(self, word: str) -> list[str]:
        """Returns the words that differ from this one at most by an ending."""
        start = word[: max(3, len(word) - _LONGEST_ENDING)]
        alike = self._words[bisect_left(self._words, start) : bisect_left(self._words, start + chr(sys.maxunicode))]
        return [form for form in alike if len(form) <= len(word) + _LONGEST_ENDING]

    def _mostly_in(self, word: str, pairs: set[int]) -> bool:
        return len(pairs.intersection(self._pairs_of_word[word])) > max(1, _MOSTLY * self._frequency(word))

    def _free_members(self, stem: int, group: _Group) -> list[int]:
        """Leaves out the members that belong to a set phrase, as `bare` translates `no` only beside `shirt`."""
        head, *others = group.members
        return [head, *(member for member in others if not self._is_phrase(stem, group.members[member]))]

    def _is_phrase(self, stem: int, pairs: set[int]) -> bool:
        """Tells whether these pairs of a stem usually have one other word that is nearly always translated."""
        counts = Counter(
            each for index in pairs for each in {self._stem_of[word] for word in self._own[index]} - {stem}
        )
        beside = (each for each, count in counts.items() if count >= _USUALLY * len(pairs))
        return any(group.rate >= _NEARLY_ALWAYS for each in beside for group in self.groups.get(each, ()))
