"""Hands each process its micro-batches for each update."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import NamedTuple

import torch

from nmt.backends.pytorch.batch import Batch
from nmt.config.schema import TrainingConfig
from nmt.training.batches import TrainingSet
from nmt.training.distributed import ProcessGroup


class MicroBatch(NamedTuple):
    """Holds the batch of one forward and backward pass. An update adds up the gradients of several."""

    batch: Batch
    seed: int
    """This seeds dropout. It depends on the batch's place in the run alone, so no random state needs saving."""
    counts: bool
    """This says whether the batch counts towards the loss, which with one process it always does.

    At the end of an epoch there may be fewer batches than processes. Since all must take part in the backward pass, a
    process that has none runs a filler batch, which does not count.
    """


class UpdateBatches(NamedTuple):
    """Holds one process's micro-batches for one update."""

    micro_batches: list[MicroBatch]
    next_position: tuple[int, int, int]
    """These are the epoch, the batch and the epoch's number of batches after this update."""


def batch_stream(
    data: TrainingSet,
    config: TrainingConfig,
    process_group: ProcessGroup,
    device: torch.device,
    epoch: int,
    fraction: float,
) -> Iterator[UpdateBatches]:
    """Yields the batches of one update after another, without end, from `fraction` of the way through `epoch`."""
    on_cpu = _batches_on_cpu(data, config, process_group, epoch, fraction)
    return _prefetched(on_cpu, device) if device.type == "cuda" else on_cpu


def _batches_on_cpu(
    data: TrainingSet, config: TrainingConfig, process_group: ProcessGroup, first_epoch: int, fraction: float
) -> Iterator[UpdateBatches]:
    per_update = config.accumulate * process_group.size
    for epoch in count(first_epoch):
        plan = data.plan(config.batch_tokens, epoch)
        first = min(round(fraction * len(plan)), len(plan) - 1) if epoch == first_epoch else 0
        for start in range(first, len(plan), per_update):
            end = min(start + per_update, len(plan))
            indices = range(start + process_group.rank, end, process_group.size)
            micro_batches = [
                MicroBatch(data.batch(plan[index], epoch), hash((data.seed, epoch, index)) % 2**32, bool(indices))
                for index in indices or [start]
            ]
            next_position = (epoch, end, len(plan)) if end < len(plan) else (epoch + 1, 0, len(plan))
            yield UpdateBatches(micro_batches, next_position)


def _prefetched(stream: Iterator[UpdateBatches], device: torch.device) -> Iterator[UpdateBatches]:
    """Builds the next update's batches in pinned memory while the GPU works on this one's."""

    def fetch() -> UpdateBatches:
        micro_batches, next_position = next(stream)
        return UpdateBatches([each._replace(batch=each.batch.pinned()) for each in micro_batches], next_position)

    with ThreadPoolExecutor(1, initializer=torch.cuda.set_device, initargs=(device,)) as pool:
        coming = pool.submit(fetch)
        while True:
            batches, coming = coming.result(), pool.submit(fetch)
            yield batches
