"""Hands sentences to a back end in batches of similar length, and restores their order."""

import math
from collections.abc import Callable, Sequence
from itertools import chain
from typing import TypeVar

import numpy as np

from nmt.backends.protocol import Backend, Ids
from nmt.search.beam import Hypothesis, Search
from nmt.search.guide import Guide
from nmt.search.quota import Quota
from nmt.search.sampling import Sampler

T = TypeVar("T")
_FEW_SENTENCES = 4  # not worth parting
_FORCED_PIECES = 1024  # per batch; each takes a row of V log-probabilities
_SEARCHED_PIECES = 1 << 16  # source pieces times beams per batch
_SAMPLED_CANDIDATES = 1 << 20  # per batch and step


def search_all(
    backend: Backend,
    sources: Sequence[Ids],
    search: Search,
    batch_size: int,
    max_lengths: np.ndarray,
    quota: Quota | None = None,
    guide: Guide | None = None,
) -> list[list[Hypothesis]]:
    def run(indices: list[int]) -> list[list[Hypothesis]]:
        return search.run(
            backend.start([sources[index] for index in indices]),
            max_lengths[indices],
            quota and quota.keep(indices),
            guide and guide.keep(indices),
        )

    return _in_batches(backend, run, list(map(len, sources)), batch_size, _SEARCHED_PIECES // search.beam_size)


def sample_all(
    backend: Backend,
    sources: Sequence[Ids],
    sampler: Sampler,
    batch_size: int,
    max_lengths: np.ndarray,
    seeds: np.ndarray,
    quota: Quota | None = None,
) -> list[list[Hypothesis]]:
    def run(indices: list[int]) -> list[list[Hypothesis]]:
        decoding = backend.start([sources[index] for index in indices])
        return sampler.run(decoding, max_lengths[indices], seeds[indices], quota and quota.keep(indices))

    batch_size = min(batch_size, _SAMPLED_CANDIDATES // (sampler.draws * sampler.top_k))
    return _in_batches(backend, run, list(map(len, sources)), batch_size, _SEARCHED_PIECES // sampler.draws)


def force_all(
    backend: Backend,
    measure: Callable[[Sequence[Ids], Sequence[Ids]], list[T]],
    sources: Sequence[Ids],
    targets: Sequence[Ids],
) -> list[T]:
    """`measure` is the back end's `log_probs` or `attention`."""

    def run(indices: list[int]) -> list[T]:
        return measure([sources[index] for index in indices], [targets[index] for index in indices])

    lengths = [max(len(source), len(target)) for source, target in zip(sources, targets, strict=True)]
    return _in_batches(backend, run, lengths, _FORCED_PIECES, _FORCED_PIECES)


def _in_batches(
    backend: Backend, run: Callable[[list[int]], list[T]], lengths: list[int], max_sentences: int, max_pieces: int
) -> list[T]:
    """Calls `run` on batches of indices, longest sentences first."""
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    if len(order) > _FEW_SENTENCES:
        max_sentences = min(max_sentences, max(_FEW_SENTENCES, math.ceil(len(order) / backend.fewest_batches())))
    batches, start = [], 0
    while start < len(order):
        batches.append(order[start : start + max(1, min(max_sentences, max_pieces // lengths[order[start]]))])
        start += len(batches[-1])
    results = dict(zip(order, chain.from_iterable(backend.map(run, batches)), strict=True))
    return [results[index] for index in range(len(order))]
