"""Runs the beam search, sampling or teacher forcing on a back end, in batches of similar length."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, chain
from typing import TypeVar

import numpy as np

from nmt.backends.protocol import Backend, Ids
from nmt.config.schema import DecodingConfig
from nmt.errors import UserError
from nmt.search.beam import BeamSearch, Hypothesis
from nmt.search.constraints import Constraints, has_repeat
from nmt.search.memory_bias import Example, MemoryBias
from nmt.search.sampling import Sampler
from nmt.stages.stage import Match, Segment
from nmt.tokenizer import Tokenizer

MAX_BEAM = 1000


class Sampling:
    """Asks for translations that are drawn at random. Used again, it goes on from where its last draws ended."""

    def __init__(self, temperature: float = 1.0, top_k: int | None = None, seed: int | None = None) -> None:
        if not (0.001 <= temperature <= 100 and (top_k is None or top_k >= 1) and (seed is None or seed >= 0)):
            raise UserError("the temperature must be 0.001 to 100, top-k 1 or more, and the seed 0 or more.")
        self._temperature, self._top_k, self._random = temperature, top_k, np.random.default_rng(seed)


def seeds_for(sampling: Sampling, parts: Sequence[int]) -> np.ndarray:
    """One for each part of each line. A line's depend on its number alone."""
    lines = sampling._random.integers(2**62, size=len(parts)).tolist()
    return np.array([line + part for line, count in zip(lines, parts, strict=True) for part in range(count)], np.int64)


def strategy_for(
    defaults: DecodingConfig,
    target: Tokenizer,
    nbest: int,
    beam_size: int | None,
    length_penalty: float | None,
    sampling: Sampling | None,
) -> BeamSearch | Sampler:
    if sampling and beam_size is not None:
        raise UserError("sampling has no beam. Leave out the beam size; the n-best size gives several draws.")
    beam_size = defaults.beam_size if beam_size is None else beam_size
    penalty = defaults.length_penalty if length_penalty is None else length_penalty
    if not (1 <= beam_size <= MAX_BEAM and 1 <= nbest <= MAX_BEAM and 0 <= penalty <= 10):
        raise UserError(f"the beam and n-best sizes must be 1 to {MAX_BEAM}, and the length penalty 0 to 10.")
    if sampling:
        top_k = min(sampling._top_k or len(target), len(target))
        return Sampler(nbest, sampling._temperature, top_k, penalty, target.blank_pieces)
    return BeamSearch(max(beam_size, nbest), nbest, penalty, target.blank_pieces)


def constraints_of(parts: Sequence[Segment], sources: Sequence[Ids], lengths: np.ndarray) -> Constraints:
    """A length counts the pieces of a source without its match."""
    may_repeat = [has_repeat(ids[:length]) for ids, length in zip(sources, lengths, strict=True)]
    return Constraints.of([part.text for part in parts], [part.in_order for part in parts], may_repeat)


def memory_bias_of(parts: Sequence[Segment], tokenizer: Tokenizer) -> MemoryBias | None:
    if not any(part.matches for part in parts):
        return None
    ids = iter(tokenizer.encode([match.target for part in parts for match in part.matches]))
    return MemoryBias.of([[_example(match, next(ids), tokenizer) for match in part.matches] for part in parts])


def _example(match: Match, ids: Ids, tokenizer: Tokenizer) -> Example:
    ends = accumulate(len(tokenizer.pieces[each]) for each in ids[:-1])
    # Each piece goes by its last character. The first piece starts with a space that the text lacks.
    match_weights = [
        match.match_weights[end - 2] if 2 <= end <= len(match.match_weights) + 1 else match.similarity for end in ends
    ]
    return ids, [*match_weights, match.similarity]


T = TypeVar("T")
_FEW_SENTENCES = 4  # not worth parting
_FORCED_PIECES = 1024  # per batch; each takes a row of V log-probabilities
_SEARCHED_PIECES = 1 << 16  # source pieces times beams per batch
_SAMPLED_CANDIDATES = 1 << 20  # per batch and step


def search_all(
    backend: Backend,
    sources: Sequence[Ids],
    search: BeamSearch,
    batch_size: int,
    max_lengths: np.ndarray,
    constraints: Constraints | None = None,
    memory_bias: MemoryBias | None = None,
) -> list[list[Hypothesis]]:
    def run(indices: list[int]) -> list[list[Hypothesis]]:
        return search.run(
            backend.start([sources[index] for index in indices]),
            max_lengths[indices],
            constraints and constraints.keep(indices),
            memory_bias and memory_bias.keep(indices),
        )

    return _in_batches(backend, run, list(map(len, sources)), batch_size, _SEARCHED_PIECES // search.beam_size)


def sample_all(
    backend: Backend,
    sources: Sequence[Ids],
    sampler: Sampler,
    batch_size: int,
    max_lengths: np.ndarray,
    seeds: np.ndarray,
    constraints: Constraints | None = None,
) -> list[list[Hypothesis]]:
    def run(indices: list[int]) -> list[list[Hypothesis]]:
        decoding = backend.start([sources[index] for index in indices])
        return sampler.run(decoding, max_lengths[indices], seeds[indices], constraints and constraints.keep(indices))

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
