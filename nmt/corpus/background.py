"""Reads background text, which is other people's pairs, and ranks it by how much it is like the user's own."""

import math
import tempfile
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import compress, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nmt.config.schema import CorpusEntry, DataConfig, Languages
from nmt.corpus.cleaning import Cleaner
from nmt.corpus.directions import Directions, in_words, reverse
from nmt.corpus.entries import name_of
from nmt.corpus.pairs import Pair
from nmt.errors import UserError
from nmt.languages import fit_of, same_language
from nmt.log import log
from nmt.text.messages import MessageUsage, with_usage
from nmt.text.words import TOKEN

MOST_BACKGROUND = 2_000_000
_LANGUAGE_MODEL_LINES = 200_000


class BackgroundPair(NamedTuple):
    """Holds a pair of the background, turned the way that the run trains on it."""

    source: str
    target: str
    languages: Languages
    entry: int
    """This is the index of its corpus in `data.background`."""


class OwnText(NamedTuple):
    """Holds the keys of the user's sentences, which the background must leave alone.

    So the background can neither contradict an approved translation, nor give away the validation or the test set.
    """

    key: Callable[[str], int]
    pair_key: Callable[[tuple[str, str], Languages], int]
    """This gives the key of the side that a language pair is split by."""
    sources: Mapping[Languages, set[int]]
    """These are the keys of each direction's sources, in all splits."""
    held_out: set[int]
    """These are the `pair_key`s of the validation and test pairs."""
    references: set[int]
    """These are the keys of their targets."""

    def has(self, source: str, target: str, languages: Languages) -> bool:
        """Tells whether the user has a sentence of this pair."""
        if languages not in self.sources:  # from another language, the network could still learn a reference by heart
            return self.key(target) in self.references
        return (
            self.key(source) in self.sources[languages]
            or self.key(target) in self.sources.get(reverse(languages), ())
            or self.pair_key((source, target), languages) in self.held_out
        )


def oriented(written: Languages, directions: Directions) -> tuple[Languages, int]:
    """Returns the direction that a background corpus is trained in, and -1 if its sides must be swapped, or else 1.

    That is one of the run's own directions if it can be. Otherwise a language that it shares with the run stays on the
    side where the run has it.
    """
    ways = (written, 1), (reverse(written), -1)
    for languages, step in ways:
        for direction in directions.offered:
            if all(map(fit_of, languages, direction)):
                return direction, step
    return max(ways, key=lambda way: sum(map(same_language, way[0], directions.offered[0])))


def read_background(
    data: DataConfig,
    read: Callable[[CorpusEntry], Iterable[Pair]],
    own: OwnText,
    samples: Mapping[Languages, Sequence[tuple[str, str]]],
    scratch: Path | None,
) -> list[BackgroundPair]:
    """Returns the distinct usable pairs of `data.background`. Those most like the user's text come first.

    A pair is left out if the user has its sentence. `samples` has some of the user's pairs in each direction. The pairs
    pass through a temporary file, since a public corpus may not fit in memory.
    """
    own_sentences = defaultdict[str, list[str]](list)
    for direction, sample in samples.items():
        for texts in sample:
            for language, text in zip(direction, texts, strict=True):
                own_sentences[language].append(text)
    directions, cleaner = Directions(data), Cleaner(data, [], has_directions=False)
    ways = [oriented(data.languages_of(entry), directions) for entry in data.background or ()]
    hashes, scores = array("q"), array("f")
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n", dir=scratch) as spool:
        for index, (entry, (languages, step)) in enumerate(zip(data.background or (), ways, strict=True)):
            first, start, left_out = len(hashes), spool.tell(), Counter[str]()
            for pair in read(entry):
                source, target = pair[:2][::step]
                if cleaner.drop_reason(pair):
                    left_out["unusable"] += 1
                elif own.has(source, target, languages):
                    left_out["that your own corpus has"] += 1
                else:
                    category = pair.usage.category if step == 1 else ""
                    spool.write(f"{index}\t{source}\t{target}\t{category}\n")
                    hashes.append(hash((source, target, category, languages)))
            count, reasons = len(hashes) - first, "".join(f", and {n:,} {why}" for why, n in left_out.items())
            if not count:
                raise UserError(f"`data.background`: {name_of(entry)} has no pair to add{reasons}. Remove it.")
            log.info(f"Background: {name_of(entry)} has {count:,} pairs from {in_words(languages)}{reasons}")

            def sentences(side: int, start: int = start) -> Iterator[str]:
                spool.seek(start)
                return (line[:-1].split("\t")[1 + side] for line in iter(spool.readline, ""))

            scores.extend(_ranks(sentences, count, languages, own_sentences, languages in directions.offered))
            spool.seek(0, 2)
        distinct = np.unique(np.frombuffer(hashes, np.int64), return_index=True)[1]
        distinct.sort()
        best = distinct[np.argsort(-np.frombuffer(scores, np.float32)[distinct], kind="stable")[:MOST_BACKGROUND]]
        is_kept = np.zeros(len(hashes), bool)
        is_kept[best] = True
        spool.seek(0)
        rows = (line[:-1].split("\t") for line in compress(spool, is_kept))
        pairs = [
            BackgroundPair(with_usage(source, MessageUsage(category=category)), target, ways[int(index)][0], int(index))
            for index, source, target, category in rows
        ]
    return [pairs[place] for place in np.flatnonzero(is_kept).searchsorted(best)]


def _ranks(
    sentences: Callable[[int], Iterator[str]],
    count: int,
    languages: Languages,
    own_sentences: Mapping[str, Sequence[str]],
    is_own_direction: bool,
) -> Iterator[float]:
    """Scores one corpus's pairs, by a side in a language that the user has. Those in other directions rank lower."""
    offset = 0.0 if is_own_direction else -100.0
    for side, language in enumerate(languages):
        for own_language, own in own_sentences.items():
            if same_language(language, own_language):
                score = likeness(own, islice(sentences(side), 0, None, 1 + count // _LANGUAGE_MODEL_LINES))
                return (offset + score(sentence) for sentence in sentences(side))
    return iter(np.random.default_rng(0).random(count) + 2 * offset)


def likeness(own: Iterable[str], general: Iterable[str]) -> Callable[[str], float]:
    """Returns a function that scores how much more a sentence is like `own` than like `general`.

    The score is the difference between two language models' cross-entropies (Moore and Lewis 2010). Both are unigram
    models here, and the user's is mixed with the general one, so that a word which the user lacks costs at most ln 2.
    """
    own_counts, general_counts = (Counter(word for text in texts for word in _words(text)) for texts in (own, general))
    scale = general_counts.total() / own_counts.total()
    gains = {word: math.log1p(scale * count / (general_counts[word] + 1)) for word, count in own_counts.items()}

    def score(sentence: str) -> float:
        words = _words(sentence)
        # The end of the sentence counts as a word that tells nothing, or single words would rank first.
        return sum(gains.get(word, 0.0) - math.log(2) for word in words) / (len(words) + 1)

    return score


def _words(text: str) -> list[str]:
    return TOKEN.findall(text.casefold())
