"""Runs a network of three programs in C++: for a whole search, for teacher forcing, or for one step at a time.

See cpp/decoding.cpp. A call holds no lock of Python's, so several threads can each run one.
"""

import weakref
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextvars import ContextVar
from itertools import chain
from threading import Event
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, float32

from nmt.kernels.binding import Argument, Array, Record, run
from nmt.kernels.matrices import PackedInt8
from nmt.kernels.program import Program, Store

Sentences = Sequence[Sequence[int]]
SLOTS, _HEAD = 8, 256  # as in program.h and shortlist.h
_SECONDS_PER_CALL = 0.25  # Python notices Ctrl-C only between two calls.
cancelled = ContextVar[Event | None]("cancelled", default=None)
"""A worker thread may put an event here. Once that is set, the thread's next call raises `CancelledError`."""


class SearchSettings(NamedTuple):
    """Holds what all the sentences of a search share, in the order of `Settings` in beam.h."""

    beam_size: int
    nbest: int
    length_penalty: float
    blank_tokens: np.ndarray
    blank_count: int
    is_constrained: bool
    missing_slot_penalty: float
    longest_period: int
    shortest_loop: int
    feature_scale: np.ndarray | None
    """Features [D] are multiplied by this before they are compared. With None there is no shortlist."""
    least_log_prob: float
    least_cosine: float


class BiasTable(NamedTuple):
    """Holds a batch's memory bias, in the order of `MemoryBias` in memory_bias.h."""

    sentences: np.ndarray
    max_weights: np.ndarray
    entries: np.ndarray
    read_as: np.ndarray
    factors: np.ndarray
    orders: int
    hash_mask: int
    full_weight: int
    spare_candidates: int
    strength: float
    overlength_penalty: float


class LatticeTable(NamedTuple):
    """Holds the nodes of a batch's lattices, in the order of `Lattices` in beam.h."""

    starts: np.ndarray
    tokens: np.ndarray
    next_nodes: np.ndarray


class Batch(NamedTuple):
    """Holds the sources of a search, and what steers each one."""

    sources: Sentences
    limits: np.ndarray
    """Each source has a row here, laid out as `Limits` in beam.h."""
    bias: BiasTable | None
    lattices: LatticeTable


class Found(NamedTuple):
    """Holds a translation without its end symbol, its exact log-probability, and the score that ranked it."""

    tokens: list[int]
    log_prob: float
    score: float


class Network:
    """Holds an encoder, a bridge and a step of the decoder, which leaves its `features` for the output layer."""

    def __init__(
        self, programs: Sequence[Program], stores: int, features: Store, output: PackedInt8, source_tokens: int
    ) -> None:
        if features.width != output.inputs:
            raise ValueError(f"features of width {features.width} do not fit the output layer")
        self.width, self.source_tokens, self.target_tokens = features.width, source_tokens, output.outputs
        words, sizes, registers = zip(*(program.arguments() for program in programs), strict=True)
        self._programs = [Record("a program", each) for each in words]
        outputs, _, depth, has_vnni = output.sizes
        parts = chain.from_iterable(zip((each.array for each in self._programs), sizes, strict=True))
        fields = *parts, *output.matrix, outputs, depth, max(registers), stores, features.number, has_vnni
        self.record = Record("a network", fields)

    def search(self, batch: Batch, settings: SearchSettings, rows: int, may_share: bool) -> list[list[Found]]:
        """Returns each source's best translations.

        About `rows` hypotheses take a step together. With `may_share`, all threads work on the large matmuls.
        """
        self._check(batch, settings)
        sources, limits, bias, lattices = batch
        max_lengths, nbest = limits[:, 0], settings.nbest
        starts = np.cumsum([0, *(nbest * max_lengths).tolist()])
        tokens, log_probs = np.full(starts[-1], -1, np.int64), np.zeros(starts[-1], np.float32)
        scores = np.full((len(sources), nbest), -np.inf, np.float32)
        records = [
            _record(each) if each else None for each in (settings, bias, lattices)
        ]  # They must outlast the call.
        shared, *tables = (record.array if record else None for record in records)
        results = map(_array, (starts, tokens, log_probs, scores))
        _call_until_done(*self._batch(sources, may_share), rows, shared, _array(limits), *tables, *results)

        places = np.cumsum([0, *max_lengths.repeat(nbest).tolist()])[:-1]
        lengths, sums = np.add.reduceat(tokens >= 0, places, dtype=int), np.add.reduceat(log_probs, places, dtype=float)
        ids, columns = tokens.tolist(), (each.tolist() for each in (places, lengths, sums, scores.ravel()))
        found = [n and Found(ids[at : at + n - 1], total, score) for at, n, total, score in zip(*columns, strict=True)]
        return [list(filter(None, found[at : at + nbest])) for at in range(0, len(found), nbest)]

    def log_probs(
        self, sources: Sentences, targets: Sentences, floors: Sequence[float], may_share: bool
    ) -> list[np.ndarray]:
        """Returns the log-probability of each token of each target, or 0 once their sum is below the target's floor."""
        if len(sources) != len(targets) or len(floors) not in (0, len(targets)):
            raise ValueError(f"{len(sources)} sources do not fit {len(targets)} targets")
        tokens, starts = _joined(targets, self.target_tokens)
        log_probs = np.zeros(len(tokens), np.float32)
        least = _array(np.array(floors, np.float32)) if floors else None
        _call("force", *self._batch(sources, may_share), _array(tokens), _array(starts), least, _array(log_probs))
        return np.split(log_probs.astype(float), starts[1:-1])

    def _check(self, batch: Batch, settings: SearchSettings) -> None:
        """Makes sure that C++ will read and write nothing outside the arrays."""
        count, (_, limits, bias, (starts, tokens, next_nodes)) = len(batch.sources), batch
        fits = limits.shape == (count, 4 + 2 * SLOTS) and limits[:, -SLOTS:].max() < SLOTS
        max_lengths, first_nodes, settled = limits.T[:3]
        fits &= (settled < max_lengths).all() and (first_nodes + np.maximum(settled, 1) < len(starts)).all()
        fits &= starts[-1] == len(tokens) == len(next_nodes) and next_nodes.max(initial=-1) < len(starts) - 1
        fits &= tokens.min(initial=0) >= 0 and tokens.max(initial=0) < self.target_tokens
        fits &= settings.blank_count == len(settings.blank_tokens) and 1 <= settings.nbest <= settings.beam_size
        if settings.feature_scale is not None:
            most = settings.beam_size + settings.blank_count + (bias.spare_candidates if bias else 0)
            fits &= settings.feature_scale.shape == (self.width,) and most < _HEAD - 2 * SLOTS < self.target_tokens / 2
        if bias:
            fits &= bias.sentences.shape == (count, 3) and len(bias.max_weights) == count
            fits &= 0 <= bias.sentences[:, 1:].min() <= bias.sentences[:, 1:].max() <= len(bias.entries)
            fits &= len(bias.read_as) == self.target_tokens and len(bias.factors) == bias.orders
        if not fits:
            raise ValueError("the settings of a search do not fit its sources or the network")

    def _batch(self, sources: Sentences, may_share: bool) -> tuple[Argument, ...]:
        return self.record.array, *map(_array, _joined(sources, self.source_tokens)), len(sources), may_share


class Stepping:
    """Holds a batch's states for a search in Python. Each hypothesis is only the number of a node, which C++ keeps."""

    def __init__(self, network: Network, sources: Sentences, may_share: bool) -> None:
        self._network, self._handle = network, _array(np.zeros(1, np.int64))
        _call("start_stepping", *network._batch(sources, may_share), self._handle)
        weakref.finalize(self, run, "end_stepping", float32, 1, self._handle)
        self._sentences, self._nodes = np.arange(len(sources)), np.zeros((len(sources), 1), np.int64)

    def step(self, tokens: np.ndarray) -> Tensor:
        """Reads each hypothesis's last token [B, K], and returns its features [B, K, D]."""
        if tokens.shape != self._nodes.shape or not 0 <= tokens.min() <= tokens.max() < self._network.target_tokens:
            raise ValueError("the tokens do not fit the hypotheses or the vocabulary")
        features = np.empty((*tokens.shape, self._network.width), np.float32)
        arrays: list[np.ndarray] = [self._sentences, self._nodes, np.ascontiguousarray(tokens, np.int64), features]
        _call("take_step", self._handle, *map(_array, arrays), *tokens.shape)
        return torch.from_numpy(features)

    def reorder(self, parents: np.ndarray) -> None:
        """Gives each new hypothesis the state of the old one that `parents` [B, K] names."""
        self._nodes = np.ascontiguousarray(self._nodes[np.arange(len(self._nodes))[:, None], parents])

    def keep(self, sentences: np.ndarray) -> None:
        """Drops all sentences but those at these indices."""
        self._sentences, self._nodes = self._sentences[sentences], self._nodes[sentences]


def _call_until_done(*arguments: Argument) -> None:
    """Runs a search, in as many short calls as it takes."""
    paused = np.zeros(1, np.int64)
    try:
        while True:
            _call("search", *arguments, _SECONDS_PER_CALL, _array(paused))
            if not paused[0]:
                return
    finally:
        if paused[0]:
            run("end_search", float32, 1, _array(paused))


def _call(kernel: str, *arguments: Argument) -> None:
    if (event := cancelled.get()) and event.is_set():
        raise CancelledError
    has_failed = np.zeros(1, np.int64)
    run(kernel, float32, 1, _array(has_failed), *arguments)
    if has_failed[0]:
        raise MemoryError


def _record(fields: SearchSettings | BiasTable | LatticeTable) -> Record:
    return Record(type(fields).__name__, [_array(each) if isinstance(each, np.ndarray) else each for each in fields])


def _joined(sentences: Sentences, vocabulary: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the sentences' tokens one after another, and where each starts."""
    tokens = np.fromiter(chain.from_iterable(sentences), np.int64)
    if not (sentences and all(map(len, sentences)) and 0 <= tokens.min() <= tokens.max() < vocabulary):
        raise ValueError("each sentence needs tokens, and those must be in the vocabulary")
    return tokens, np.cumsum([0, *map(len, sentences)], dtype=np.int64)


def _array(array: np.ndarray) -> Array:
    return torch.from_numpy(array), float32 if array.dtype.kind == "f" else torch.int64, array.shape
