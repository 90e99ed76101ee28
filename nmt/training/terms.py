"""Finds the words that the user nearly always translates in one way, so that outside text is held to them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import Random

from nmt.corpus.splits import TextPair
from nmt.stages.protection.augmentation import align_sample
from nmt.text.words import TOKEN, has_words

_FEWEST_USES, _NEARLY_ALWAYS, _MOSTLY = 3, 0.85, 0.7
_STEM_LETTERS = 5


@dataclass(frozen=True)
class Terms:
    """Holds each of the user's terms, with the stem of its translation."""

    stems: dict[str, str]

    @classmethod
    def learn(cls, pairs: Sequence[TextPair]) -> "Terms":
        """Finds the terms in the user's pairs."""
        tokens, alignment = align_sample(pairs, Random(0))
        linked = defaultdict[str, Counter[str]](Counter)
        for (source, target), links in zip(tokens.values(), alignment.of_source, strict=False):
            for word, link in zip(source, links.tolist(), strict=True):
                if link >= 0 and has_words(word):
                    linked[word.casefold()][target[link].casefold()[:_STEM_LETTERS]] += 1
        candidates = cls({word: counts.most_common(1)[0][0] for word, counts in linked.items()})
        return candidates._where(pairs, lambda uses, kept: uses >= _FEWEST_USES and kept >= _NEARLY_ALWAYS * uses)

    def are_kept(self, pair: TextPair) -> bool:
        """Tells whether a pair translates each of the terms in its source as the user does."""
        return all(is_kept for _, is_kept in self._uses(pair))

    def without_rivals(self, pairs: Sequence[TextPair]) -> list[TextPair]:
        """Returns the outside pairs without those that would teach the network another word for one of the terms.

        Where the outside text mostly agrees with the user, its exceptions stay, since they cannot outvote anyone.
        """
        contested = self._where(pairs, lambda uses, kept: kept < _MOSTLY * uses)
        return list(filter(contested.are_kept, pairs))

    def _where(self, pairs: Sequence[TextPair], holds: Callable[[int, int], bool]) -> "Terms":
        """Picks terms by how many of the pairs have them, and by how many of those keep them."""
        uses, kept = Counter[str](), Counter[str]()
        for pair in pairs:
            for word, is_kept in self._uses(pair):
                uses[word] += 1
                kept[word] += is_kept
        return Terms({word: self.stems[word] for word in uses if holds(uses[word], kept[word])})

    def _uses(self, pair: TextPair) -> Iterator[tuple[str, bool]]:
        """Yields each term of the source, and whether the target has its stem, which may be inside a compound."""
        source, target = (text.casefold() for text in pair)
        return ((word, self.stems[word] in target) for word in self.stems.keys() & TOKEN.findall(source))


LearnTerms = Callable[[tuple[TextPair, ...]], Terms]
"""This is `Terms.learn`, or a cache of it. A teacher and a background often need the terms of the same pairs."""
