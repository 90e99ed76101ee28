"""Decodes in int8 with no Python between the steps. The search is that of `search/beam.py`, written again in C++.

The output layer is the largest cost of a small model, so the search may keep a shortlist for each sentence. It needs no
lexicon, and so suits any model. The prefixes of a beam often differ only in earlier words, and then have like features.
The first prefix with new features becomes an anchor: it is scored over the whole vocabulary, and its likeliest tokens
join the list. A prefix near an anchor is scored over the list alone, which is taken to hold the same share of its
probability as of the anchor's. The finished translations are then scored exactly.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from threading import Lock

import numpy as np
import torch

from nmt.fast.cpu.compiling import Pack, compiled
from nmt.kernels.network import SLOTS, Batch, BiasTable, LatticeTable, Network, SearchSettings, Sentences, Stepping
from nmt.model.seq2seq import Seq2Seq
from nmt.search import constraints as rules
from nmt.search import memory_bias
from nmt.search.beam import SPARE_FOR_MEMORY_BIAS, BeamSearch, Hypothesis
from nmt.search.constraints import Constraints
from nmt.search.lattice import FREE, Lattice
from nmt.search.memory_bias import MemoryBias
from nmt.search.neighbours import feature_size
from nmt.symbols import START

MOST_BEAMS = 64  # The kernels keep their best tokens sorted, which is slow for more.
_LEAST_PROBABILITY = 0.002  # of a token that an anchor adds to the list
_LEAST_COSINE = 0.88  # between the features of a prefix and its anchor
_SMALLEST_SHORTLISTED_VOCABULARY = 3000
_FEWEST_ROWS, _WIDTH_PER_ROW = 48, 3


class Engine:
    """Runs one plain model, which is compiled when it is first needed."""

    def __init__(self, model: Seq2Seq, pack: Pack) -> None:
        self._model, self._pack, self._lock = model, pack, Lock()
        self._compiled: Network | None = None

    def search(
        self,
        sources: Sentences,
        beam: BeamSearch,
        max_lengths: np.ndarray,
        constraints: Constraints | None,
        bias: MemoryBias | None,
        lattices: Sequence[Lattice],
    ) -> list[list[Hypothesis]]:
        """Returns what `beam.run` does."""
        network = self._network()
        is_worth_it = beam.beam_size > 1 and network.target_tokens >= _SMALLEST_SHORTLISTED_VOCABULARY
        settings = SearchSettings(
            beam.beam_size,
            beam.nbest,
            float(beam.length_penalty),
            np.array(beam.blank_tokens, np.int64),
            len(beam.blank_tokens),
            constraints is not None,
            rules.MISSING_SLOT_PENALTY,
            rules.LONGEST_PERIOD,
            rules.SHORTEST_LOOP,
            1 / self._feature_size if beam.may_shortlist and is_worth_it else None,
            math.log(_LEAST_PROBABILITY),
            _LEAST_COSINE,
        )
        limits, (first_nodes, table) = np.zeros((len(sources), 4 + 2 * SLOTS), np.int64), _joined(lattices)
        limits[:, 0], limits[:, 1] = max_lengths, first_nodes or FREE
        limits[:, 2] = [lattice.settled for lattice in lattices] or 0
        if constraints:
            limits[:, 3:] = np.column_stack([constraints.may_repeat, constraints.slot_counts, constraints.predecessors])
        # Few rows keep a small model's states in the cache. Many rows share each read of a large model's weights.
        rows = max(_FEWEST_ROWS, network.width // _WIDTH_PER_ROW)
        found = network.search(
            Batch(sources, limits, _table_of(bias) if bias else None, table), settings, rows, _may_share()
        )
        return [[Hypothesis(*each) for each in own] for own in found]

    def log_probs(self, sources: Sentences, targets: Sentences, floors: Sequence[float]) -> list[np.ndarray]:
        """Does what a back end's `log_probs` does."""
        return self._network().log_probs(sources, targets, floors, _may_share())

    def start(self, sources: Sentences) -> Stepping:
        """Encodes the sources for a search that takes its steps in Python."""
        return Stepping(self._network(), sources, _may_share())

    @cached_property
    def _feature_size(self) -> np.ndarray:
        network = self._network()
        return feature_size(self._features, network.source_tokens, network.target_tokens)

    def _features(self, sources: Sentences, targets: Sentences) -> Sequence[np.ndarray]:
        stepping, previous = self.start(sources), np.array([[START, *target[:-1]] for target in targets])
        return list(np.concatenate([stepping.step(tokens[:, None]).numpy() for tokens in previous.T], 1))

    def _network(self) -> Network:
        with self._lock:
            if self._compiled is None:
                self._compiled = compiled(self._model, self._pack)
            return self._compiled


def _joined(lattices: Sequence[Lattice]) -> tuple[list[int], LatticeTable]:
    """Numbers the nodes of all lattices in one row. Returns each lattice's first node, and the table."""
    nodes = [node for lattice in lattices for node in lattice.nodes]
    counts, sizes = np.array([len(lattice.nodes) for lattice in lattices], int), list(map(len, nodes))
    firsts = counts.cumsum() - counts
    tokens = np.fromiter(chain.from_iterable(nodes), np.int64, sum(sizes))
    next_nodes = np.fromiter(chain.from_iterable(node.values() for node in nodes), np.int64, len(tokens))
    next_nodes = np.where(next_nodes == FREE, FREE, next_nodes + firsts.repeat(counts).repeat(sizes))
    return np.where(counts > 0, firsts, FREE).tolist(), LatticeTable(np.cumsum([0, *sizes]), tokens, next_nodes)


def _table_of(bias: MemoryBias) -> BiasTable:
    ranges = bias.entries.searchsorted([bias.sentences, bias.sentences + (1 << memory_bias.SENTENCE_SHIFT)])
    return BiasTable(
        np.column_stack([bias.sentences, *ranges]),
        bias.max_weights,
        bias.entries,
        bias.read_as.astype(np.int64),
        memory_bias.FACTORS,
        len(memory_bias.FACTORS),
        memory_bias.HASH_MASK,
        memory_bias.FULL_WEIGHT,
        SPARE_FOR_MEMORY_BIAS,
        memory_bias.STRENGTH,
        memory_bias.OVERLENGTH_PENALTY,
    )


def _may_share() -> bool:
    return torch.get_num_threads() > 1
