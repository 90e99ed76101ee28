"""Runs models on sentences of piece ids, in batches of similar length."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import TypeVar

import numpy as np
import torch

from nmt.data.batches import Batch, joined, make_batch, pad
from nmt.model.decoding import ModelDecoding, mean_probability
from nmt.model.int8 import Int8Products
from nmt.model.products import using
from nmt.model.reused import PackedProducts
from nmt.model.seq2seq import Seq2Seq
from nmt.runtime import Runtime
from nmt.search.beam import Hypothesis, Search

Ids = Sequence[int]
T = TypeVar("T")
_FORCED_PIECES = 1024  # per batch; each takes a row of V log-probabilities
_SEARCHED_PIECES = 1 << 16  # source pieces times beams per batch
_FEW_BATCHES = 4


class Engine:
    def __init__(self, models: Sequence[Seq2Seq], runtime: Runtime) -> None:
        self.models, self.runtime = models, runtime
        self._int8 = Int8Products() if runtime.precision == "int8" else None

    def search(
        self, sources: Sequence[Ids], search: Search, batch_size: int, length_ratio: float
    ) -> list[list[Hypothesis]]:
        def run(indices: list[int]) -> list[list[Hypothesis]]:
            ids, lengths = joined([sources[index] for index in indices])
            source = torch.from_numpy(pad(ids, lengths)).to(self.runtime.device)
            max_lengths = torch.from_numpy((2 * max(1.0, length_ratio) * lengths).astype(np.int64) + 10)
            return search.run(ModelDecoding(self.models, source), max_lengths.to(self.runtime.device))

        return self._in_batches(run, list(map(len, sources)), batch_size, _SEARCHED_PIECES // search.beam_size)

    def log_probs(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[float]:
        """Of each target given its source."""

        def run(batch: Batch, indices: list[int]) -> list[float]:
            by_model = []
            for model in self.models:
                features = model(batch.source, batch.previous).features.flatten(0, 1)[batch.real]
                by_model.append(model.log_probs(features).gather(1, batch.labels[:, None])[:, 0])
            by_piece = mean_probability(by_model).cpu().double()
            return [float(part.sum()) for part in by_piece.split([len(targets[index]) for index in indices])]

        return self._forced(run, sources, targets)

    def attention(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[np.ndarray]:
        """The first model's weights [H, T, S] for each pair."""

        def run(batch: Batch, indices: list[int]) -> list[np.ndarray]:
            weights = self.models[0](batch.source, batch.previous).weights.float().cpu().numpy()
            return [each[:, : len(targets[i]), : len(sources[i])] for each, i in zip(weights, indices, strict=True)]

        return self._forced(run, sources, targets)

    def _forced(
        self, run: Callable[[Batch, list[int]], list[T]], sources: Sequence[Ids], targets: Sequence[Ids]
    ) -> list[T]:
        def run_indices(indices: list[int]) -> list[T]:
            batch = make_batch(*(joined([side[index] for index in indices]) for side in (sources, targets)))
            return run(batch.to(self.runtime.device), indices)

        lengths = [max(len(source), len(target)) for source, target in zip(sources, targets, strict=True)]
        return self._in_batches(run_indices, lengths, _FORCED_PIECES, _FORCED_PIECES)

    def _in_batches(
        self, run: Callable[[list[int]], list[T]], lengths: list[int], max_sentences: int, max_pieces: int
    ) -> list[T]:
        """Calls `run` on batches of indices, longest sentences first, and restores the order."""
        order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
        batches, start = [], 0
        while start < len(order):
            batches.append(order[start : start + max(1, min(max_sentences, max_pieces // lengths[order[start]]))])
            start += len(batches[-1])
        # Packed anew, since training changes the weights between validations. Those never run in int8.
        product = self._int8 or PackedProducts()

        def infer(indices: list[int]) -> list[T]:
            with torch.no_grad(), self.runtime.autocast(), using(product):
                return run(indices)

        found = _two_at_a_time(infer, batches) if self.runtime.device.type == "cpu" else map(infer, batches)
        results = dict(zip(order, chain.from_iterable(found), strict=True))
        return [results[index] for index in range(len(order))]


def _two_at_a_time(run: Callable[[list[int]], T], batches: list[list[int]]) -> Iterable[T]:
    """Each batch gets half of the CPU's threads. A step's many small operations would leave all but one idle."""
    threads = torch.get_num_threads()
    if threads % 2 or len(batches) < _FEW_BATCHES:
        return map(run, batches)
    pool = ThreadPoolExecutor(2, initializer=torch.set_num_threads, initargs=(threads // 2,))
    try:
        return list(pool.map(run, batches))
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
