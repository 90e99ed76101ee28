"""Hands each process its share of each update's batches."""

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
    batch: Batch
    seed: int
    """For dropout. It depends on the batch's place in the run alone, so no random state needs saving."""
    counts: bool
    """False for a filler, run only to keep in step with the other processes at the end of an epoch."""


class UpdateBatches(NamedTuple):
    micro_batches: list[MicroBatch]
    next_position: tuple[int, int, int]
    """The epoch, the batch and the epoch's number of batches after this update."""


def batch_stream(
    data: TrainingSet,
    config: TrainingConfig,
    process_group: ProcessGroup,
    device: torch.device,
    epoch: int,
    fraction: float,
) -> Iterator[UpdateBatches]:
    """Endless, from `fraction` of the way through `epoch`."""
    on_cpu = _batch_stream(data, config, process_group, epoch, fraction)
    return _prefetched(on_cpu, device) if device.type == "cuda" else on_cpu


def _batch_stream(
    data: TrainingSet, config: TrainingConfig, process_group: ProcessGroup, first_epoch: int, fraction: float
) -> Iterator[UpdateBatches]:
    per_update = config.accumulate * process_group.size
    for epoch in count(first_epoch):
        plan = data.plan(config.batch_tokens, epoch)
        first = min(round(fraction * len(plan)), len(plan) - 1) if epoch == first_epoch else 0
        for start in range(first, len(plan), per_update):
            end = min(start + per_update, len(plan))
            own = range(start + process_group.rank, end, process_group.size)
            micro_batches = [
                MicroBatch(data.batch(plan[index], epoch), hash((data.seed, epoch, index)) % 2**32, counts=bool(own))
                for index in own or [start]
            ]
            yield UpdateBatches(
                micro_batches, (epoch, end, len(plan)) if end < len(plan) else (epoch + 1, 0, len(plan))
            )


def _prefetched(batch_stream: Iterator[UpdateBatches], device: torch.device) -> Iterator[UpdateBatches]:
    """Builds the next share in pinned memory while the GPU works on this one."""

    def fetch() -> UpdateBatches:
        batches = next(batch_stream)
        return batches._replace(
            micro_batches=[
                micro_batches._replace(batch=micro_batches.batch.pinned()) for micro_batches in batches.micro_batches
            ]
        )

    with ThreadPoolExecutor(1, initializer=torch.cuda.set_device, initargs=(device,)) as pool:
        coming = pool.submit(fetch)
        while True:
            batches, coming = coming.result(), pool.submit(fetch)
            yield batches
