"""Runs the network over a translator's corrections, which gives the keys that `search/neighbours.py` looks up."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from nmt.backends.padding import joined, pad
from nmt.backends.protocol import Backend, Ids
from nmt.search.neighbours import Datastore, Neighbours, as_keys, feature_size
from nmt.stages.counterparts import ANY_WORD, Table, is_short, traces_of, words_of
from nmt.stages.pipeline import Pipeline
from nmt.stages.stage import Segment
from nmt.symbols import MATCH, START, UNKNOWN
from nmt.text.words import stem_hash
from nmt.tokenizer import WORD_START, Tokenizers
from nmt.translator.decoding import force_all

_MOST_KEYS = 512  # for one segment
_MOST_CHARACTERS = 1000  # of a correction's side. A longer one is only returned whole, or read as a match
_KEPT_CORRECTIONS = 2048
_WEAKEST_TIE = 0.2
_USUAL = 3  # counterparts of a word


class _Correction(NamedTuple):
    """Holds a correction's datastore, and how far each token of its target translates each word of its source."""

    datastore: Datastore
    stems: list[int]
    ties: np.ndarray  # [target tokens, source words]

    def for_source(self, stems: set[int]) -> Datastore:
        """Returns the datastore without the tokens that translate words which the new source lacks.

        The features of `enable` and `disable` are much alike, so either would otherwise get the other's translation.
        """
        is_shared = np.array([stem in stems for stem in self.stems], bool)
        is_foreign = self.ties @ ~is_shared > np.maximum(self.ties @ is_shared, _WEAKEST_TIE)
        is_foreign[:-1] |= self.datastore.tokens[1:] == UNKNOWN  # its space or half of its word would be left over
        return self.datastore._replace(tokens=np.where(is_foreign, UNKNOWN, self.datastore.tokens))


class Datastores:
    """Computes a correction's keys when a segment first needs them, so that learning one takes no pass of the network.

    The keys depend on the pair alone, and so are the same after a restart, and in whatever order the pairs came.
    """

    def __init__(self, backend: Backend, tokenizers: Tokenizers, pipeline: Pipeline, has_attention: bool) -> None:
        self._has_attention = has_attention
        self._backend, self._tokenizers, self._pipeline = backend, tokenizers, pipeline
        # Each recent pair has a list, which is empty until its datastore is made. Many are made in one batch.
        self._place_of = lru_cache(_KEPT_CORRECTIONS)(lambda pair: list[_Correction]())

    def neighbours(self, segments: Sequence[Segment]) -> Neighbours | None:
        """Returns the datastores of the segments' corrections, or None if no segment has any."""
        pairs = [[pair for pair in each.corrections if max(map(len, pair)) <= _MOST_CHARACTERS] for each in segments]
        places = {pair: self._place_of(pair) for pair in chain.from_iterable(pairs)}
        if not places:
            return None
        new = [pair for pair, place in places.items() if not place]
        for pair, correction in zip(new, self._made_of(new), strict=True):
            places[pair].append(correction)
        datastores = []
        for segment, own in zip(segments, pairs, strict=True):
            stems = set(map(stem_hash, words_of(" ".join([segment.text, *segment.labels]))))
            datastores.append([each.for_source(stems) for each in _first_keys([places[pair][0] for pair in own])])
        return Neighbours(datastores, self._scale)

    def _made_of(self, pairs: Sequence[tuple[str, str]]) -> list[_Correction]:
        shown = [self._pipeline.pair(*pair, with_corrections=False) for pair in pairs]
        sources = self._tokenizers.source.encode([segment.network_text for segment, _ in shown])
        targets = self._tokenizers.target.encode([target for _, target in shown])
        features = force_all(self._backend, self._features, sources, targets)
        maps = [np.zeros((1, len(target), len(source))) for source, target in zip(sources, targets, strict=True)]
        if self._has_attention:
            maps = force_all(self._backend, self._backend.attention, sources, targets)
        return [
            _Correction(Datastore(as_keys(each, self._scale), np.array(ids)), *self._ties(segment, target, weights))
            for each, ids, (segment, target), weights in zip(features, targets, shown, maps, strict=True)
        ]

    def _ties(self, segment: Segment, target: str, attention: np.ndarray) -> tuple[list[int], np.ndarray]:
        """Returns the source's stems, and each target token's tie to each: its attention, plus 1 for a link."""
        words, in_words = _words_of(self._tokenizers.source.spell(segment.network_text))
        translations, in_translations = _words_of(self._tokenizers.target.spell(target))
        # A word is chosen with its first token, and the others follow.
        ties = attention.mean(0)[in_translations.argmax(0)] @ in_words
        if counterparts := self._pipeline.counterparts:
            ties += _links(counterparts.source, words, translations, ties)
        return list(map(stem_hash, words)), in_translations @ ties

    def _features(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[np.ndarray]:
        """Returns the features [T, D] from which the network predicts each token of each target."""
        decoding, steps = self._backend.start(sources), []
        for previous in pad(*joined([[START, *target[:-1]] for target in targets])).T:
            decoding.step(np.ascontiguousarray(previous[:, None]))
            steps.append(decoding.features())
        return [each[: len(target)] for each, target in zip(np.concatenate(steps, 1), targets, strict=True)]

    @cached_property
    def _scale(self) -> np.ndarray:
        return feature_size(self._features, *map(len, self._tokenizers))


def _first_keys(corrections: Sequence[_Correction]) -> list[_Correction]:
    """Returns as many of a segment's corrections as are allowed, the nearest first."""
    sizes = accumulate((len(each.datastore.tokens) for each in corrections), initial=0)
    return [each for each, before in zip(corrections, sizes, strict=False) if before < _MOST_KEYS]


def _links(table: Table, words: list[str], translations: list[str], attention: np.ndarray) -> np.ndarray:
    """Marks for each source word its counterparts [translations, words], or else the left-over word that attends most.

    Attention alone would not do, since it goes astray after a word that the network would not have written.
    """
    links = np.zeros(attention.shape, bool)
    for column, word in enumerate(words):
        usual = {stem for group in table.groups(word) for stem in group.usual[:_USUAL]} | {stem_hash(word)}
        links[:, column] = [not usual.isdisjoint(traces_of(each)) for each in translations]
    left_over = np.flatnonzero(~links.any(1))
    for column in np.flatnonzero(~links.any(0)).tolist() if len(left_over) else ():
        links[left_over[attention[left_over, column].argmax()], column] = not is_short(words[column])
    return links


def _words_of(pieces: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """Returns the words before any match and the end symbol, and a matrix [pieces, words] of which spell which."""
    own = pieces[: pieces.index(MATCH) if MATCH in pieces else -1]
    owners = [index for index, piece in enumerate(own) for _ in piece]
    words = list(ANY_WORD.finditer("".join(own).replace(WORD_START, " ").replace("’", "'")))
    membership = np.zeros((len(pieces), len(words)), np.float32)
    for column, word in enumerate(words):
        membership[owners[word.start() : word.end()], column] = 1
    return [word[0] for word in words], membership
