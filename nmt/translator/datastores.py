"""Runs the network over a translator's corrections, which gives the keys that `search/neighbours.py` looks up."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, chain

import numpy as np

from nmt.backends.padding import joined, pad
from nmt.backends.protocol import Backend, Ids
from nmt.search.neighbours import Datastore, Neighbours, as_keys
from nmt.stages.pipeline import Pipeline
from nmt.stages.stage import Segment
from nmt.symbols import END, START
from nmt.tokenizer import Tokenizers
from nmt.translator.decoding import force_all

_MOST_KEYS = 512  # for one segment
_MOST_CHARACTERS = 1000  # of a correction's side. A longer one is only returned whole, or read as a match
_KEPT_CORRECTIONS = 2048
_PROBES, _PROBE_TOKENS = 32, 15


class Datastores:
    """Computes a correction's keys when a segment first needs them, so that learning one takes no pass of the network.

    The keys depend on the pair alone, and so are the same after a restart, and in whatever order the pairs came.
    """

    def __init__(self, backend: Backend, tokenizers: Tokenizers, pipeline: Pipeline) -> None:
        self._backend, self._tokenizers, self._pipeline = backend, tokenizers, pipeline
        # Each recent pair has a list, which is empty until its datastore is made. Many are made in one batch.
        self._place_of = lru_cache(_KEPT_CORRECTIONS)(lambda pair: list[Datastore]())

    def neighbours(self, segments: Sequence[Segment]) -> Neighbours | None:
        """Returns the datastores of the segments' corrections, or None if no segment has any."""
        pairs = [[pair for pair in each.corrections if max(map(len, pair)) <= _MOST_CHARACTERS] for each in segments]
        places = {pair: self._place_of(pair) for pair in chain.from_iterable(pairs)}
        if not places:
            return None
        new = [pair for pair, place in places.items() if not place]
        for pair, datastore in zip(new, self._made_of(new), strict=True):
            places[pair].append(datastore)
        return Neighbours([_first_keys([places[pair][0] for pair in own]) for own in pairs], self._scale)

    def _made_of(self, pairs: Sequence[tuple[str, str]]) -> list[Datastore]:
        shown = [self._pipeline.pair(*pair, with_corrections=False) for pair in pairs]
        sources = self._tokenizers.source.encode([segment.network_text for segment, _ in shown])
        targets = self._tokenizers.target.encode([target for _, target in shown])
        features = force_all(self._backend, self._features, sources, targets)
        return [
            Datastore(as_keys(each, self._scale), np.array(ids)) for each, ids in zip(features, targets, strict=True)
        ]

    def _features(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[np.ndarray]:
        """Returns the features [T, D] from which the network predicts each token of each target."""
        decoding, steps = self._backend.start(sources), []
        for previous in pad(*joined([[START, *target[:-1]] for target in targets])).T:
            decoding.step(np.ascontiguousarray(previous[:, None]))
            steps.append(decoding.features())
        return [each[: len(target)] for each, target in zip(np.concatenate(steps, 1), targets, strict=True)]

    @cached_property
    def _scale(self) -> np.ndarray:
        """Measures the size of each feature on random tokens, which needs no data and is the same in every process."""
        random = np.random.default_rng(0)
        sources, targets = (
            [[*ids, END] for ids in random.integers(END + 1, len(tokenizer), (_PROBES, _PROBE_TOKENS)).tolist()]
            for tokenizer in self._tokenizers
        )
        return np.sqrt(np.square(np.concatenate(self._features(sources, targets))).mean(0)).clip(min=1e-6)


def _first_keys(datastores: Sequence[Datastore]) -> list[Datastore]:
    """Returns as many of a segment's datastores as are allowed, the nearest first."""
    sizes = accumulate((len(each.tokens) for each in datastores), initial=0)
    return [each for each, before in zip(datastores, sizes, strict=False) if before < _MOST_KEYS]
