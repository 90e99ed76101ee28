"""Runs beam search, sampling or teacher forcing on a back end, in batches of sentences of similar length.

The file goes in the order of a translation: choose a strategy, and run the batches.
The algorithms themselves are in `nmt.search`.
"""

import math
from collections.abc import Callable, Sequence
from itertools import chain
from typing import TypeVar

import numpy as np

from nmt.backends.protocol import Backend, Ids
from nmt.config.schema import DecodingConfig
from nmt.errors import UserError
from nmt.search.beam import BeamSearch, Hypothesis
from nmt.search.constraints import Constraints
from nmt.search.lattice import Lattice
from nmt.search.memory_bias import MemoryBias
from nmt.search.neighbours import Neighbours
from nmt.search.sampling import Sampler
from nmt.tokenizer import Tokenizer

T = TypeVar("T")
MAX_BEAM = 1000

# These bound the memory that one batch takes.
_MAX_SEARCHED_TOKENS = 1 << 16  # source tokens times beams
_MAX_SAMPLED_CANDIDATES = 1 << 20  # at each step
_MAX_FORCED_TOKENS = 4096
_FEW_SENTENCES = 4  # so few are not worth spreading over several threads


class Sampling:
    """Asks for translations that are drawn at random. Used again, it goes on from where its last draws ended."""

    def __init__(self, temperature: float = 1.0, top_k: int | None = None, seed: int | None = None) -> None:
        if not (0.001 <= temperature <= 100 and (top_k is None or top_k >= 1) and (seed is None or seed >= 0)):
            raise UserError("the temperature must be 0.001 to 100, top-k 1 or more, and the seed 0 or more.")
        self.temperature, self.top_k, self._random = temperature, top_k, np.random.default_rng(seed)

    def next_seeds(self, lines: int) -> list[int]:
        """Returns a seed for each of the next lines, from which its segments count up.

        A line's seed depends only on its number, so the draws are the same however the lines are batched.
        """
        return self._random.integers(2**62, size=lines).tolist()


def choose_strategy(
    defaults: DecodingConfig,
    target: Tokenizer,
    nbest: int,
    beam_size: int | None,
    length_penalty: float | None,
    sampling: Sampling | None,
) -> BeamSearch | Sampler:
    """Checks the user's options, and returns the beam search or the sampler that they ask for."""
    if sampling and beam_size is not None:
        raise UserError("sampling has no beam. Leave out the beam size; the n-best size gives several draws.")
    beam_size = defaults.beam_size if beam_size is None else beam_size
    penalty = defaults.length_penalty if length_penalty is None else length_penalty
    if not (1 <= beam_size <= MAX_BEAM and 1 <= nbest <= MAX_BEAM and 0 <= penalty <= 10):
        raise UserError(f"the beam and n-best sizes must be 1 to {MAX_BEAM}, and the length penalty 0 to 10.")
    if sampling:
        top_k = min(sampling.top_k or len(target), len(target))
        return Sampler(nbest, sampling.temperature, top_k, penalty, target.blank_tokens)
    return BeamSearch(max(beam_size, nbest), nbest, penalty, target.blank_tokens, defaults.shortlist)


def search_all(
    backend: Backend,
    sources: Sequence[Ids],
    search: BeamSearch,
    batch_size: int,
    max_lengths: np.ndarray,
    constraints: Constraints | None = None,
    memory_bias: MemoryBias | None = None,
    lattices: Sequence[Lattice] = (),
    neighbours: Neighbours | None = None,
) -> list[list[Hypothesis]]:
    """Returns each source's hypotheses from beam search, best first."""
    whole_search = backend.whole_search(search)

    def run(batch: list[int], is_whole: bool) -> list[list[Hypothesis]]:
        own, typed = [sources[index] for index in batch], _lattices_of(batch, lattices)
        rules = max_lengths[batch], constraints and constraints.keep(batch), memory_bias and memory_bias.keep(batch)
        if whole_search and is_whole:
            return whole_search(own, search, *rules, typed)
        decoder = backend.start_again(own[0]) if len(typed) == 1 else backend.start(own)
        return search.run(decoder, *rules, typed, neighbours and neighbours.keep(batch))

    def run_both(batch: list[int]) -> list[list[Hypothesis]]:
        """Leaves to the search in Python the sentences on which corrections vote, and only those."""
        voted_on = [index for index in batch if not whole_search or (neighbours and neighbours.datastores[index])]
        results = dict(zip(voted_on, run(voted_on, is_whole=False), strict=True)) if voted_on else {}
        if others := [index for index in batch if index not in results]:
            results |= zip(others, run(others, is_whole=True), strict=True)
        return [results[index] for index in batch]

    return in_batches(backend, run_both, list(map(len, sources)), batch_size, _MAX_SEARCHED_TOKENS // search.beam_size)


def sample_all(
    backend: Backend,
    sources: Sequence[Ids],
    sampler: Sampler,
    batch_size: int,
    max_lengths: np.ndarray,
    seeds: np.ndarray,
    constraints: Constraints | None = None,
    lattices: Sequence[Lattice] = (),
) -> list[list[Hypothesis]]:
    """Returns each source's hypotheses as drawn at random, with one seed for each source."""

    def run(batch: list[int]) -> list[list[Hypothesis]]:
        decoder = backend.start([sources[index] for index in batch])
        typed = _lattices_of(batch, lattices)
        return sampler.run(decoder, max_lengths[batch], seeds[batch], constraints and constraints.keep(batch), typed)

    batch_size = min(batch_size, _MAX_SAMPLED_CANDIDATES // (sampler.draws * sampler.top_k))
    return in_batches(backend, run, list(map(len, sources)), batch_size, _MAX_SEARCHED_TOKENS // sampler.draws)


def _lattices_of(batch: list[int], lattices: Sequence[Lattice]) -> list[Lattice]:
    """Returns the lattices of a batch, or none if nothing was typed for any of its sentences."""
    own = [lattices[index] for index in batch] if lattices else []
    return own if any(lattice.nodes for lattice in own) else []


def force_all(
    backend: Backend,
    measure: Callable[..., list[T]],
    sources: Sequence[Ids],
    targets: Sequence[Ids],
    *further: Sequence[object],
) -> list[T]:
    """Returns what `measure`, the back end's `log_probs` or `attention`, gives for each pair under teacher forcing."""

    def run(batch: list[int]) -> list[T]:
        return measure(*([column[index] for index in batch] for column in (sources, targets, *further)))

    lengths = [max(len(source), len(target)) for source, target in zip(sources, targets, strict=True)]
    return in_batches(backend, run, lengths, _MAX_FORCED_TOKENS, _MAX_FORCED_TOKENS)


def in_batches(
    backend: Backend, run: Callable[[list[int]], list[T]], lengths: list[int], max_sentences: int, max_tokens: int
) -> list[T]:
    """Calls `run` on batches of indices, sorted by length to save padding. Returns the results in the given order."""
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    if len(order) > _FEW_SENTENCES:  # a back end that runs batches side by side needs one for each thread
        max_sentences = min(max_sentences, max(_FEW_SENTENCES, math.ceil(len(order) / backend.fewest_batches())))
    batches, start = [], 0
    while start < len(order):
        size = max(1, min(max_sentences, max_tokens // lengths[order[start]]))
        batches.append(order[start : start + size])
        start += size
    results = dict(zip(order, chain.from_iterable(backend.map(run, batches)), strict=True))
    return [results[index] for index in range(len(order))]
