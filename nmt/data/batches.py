"""Batches of similar length under a token budget.

The plan of an epoch is a pure function of the corpus, the seed, the epoch and the budget. Every process
computes the same one, and resuming needs only a position in it.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nmt.data.encoded import EncodedSide
from nmt.data.subword_dropout import SubwordDropout
from nmt.symbols import PAD, START


class Batch(NamedTuple):
    source: Tensor  # [B, S]
    previous: Tensor  # [B, T]: the start symbol, then the target without its end symbol
    real: Tensor  # [N]: the places in the flattened [B, T] that are not padding
    labels: Tensor  # [N]: the right piece at each of those

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(tensor.to(device, non_blocking=True) for tensor in self))

    def pinned(self) -> "Batch":
        return Batch(*(tensor.pin_memory() for tensor in self))


def pad(ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    padded = np.full((len(lengths), lengths.max()), PAD, dtype=np.int64)
    padded[np.arange(lengths.max()) < lengths[:, None]] = ids
    return padded


def joined(sentences: Sequence[Sequence[int]]) -> tuple[np.ndarray, np.ndarray]:
    return np.fromiter(chain.from_iterable(sentences), np.int64), np.array([len(each) for each in sentences])


def make_batch(source: tuple[np.ndarray, np.ndarray], target: tuple[np.ndarray, np.ndarray]) -> Batch:
    """Each side is its sentences' ids, one after another, and their lengths."""
    padded = pad(*target)
    previous = np.roll(padded, 1, axis=1)
    previous[:, 0] = START
    return Batch(*map(torch.from_numpy, (pad(*source), previous, np.flatnonzero(padded != PAD), target[0])))


def plan_epoch(
    source_lengths: np.ndarray, target_lengths: np.ndarray, budget: int, seed: int, epoch: int
) -> list[np.ndarray]:
    """The sentences of each batch. A sentence over the budget is a batch of its own.

    A pair has one width, that of its longer side, so batches come in few shapes. That matters on a CPU,
    where oneDNN compiles and stores a kernel for every new shape.
    """
    random = np.random.default_rng([seed, epoch])
    in_target_pieces = np.float32(target_lengths.mean() / source_lengths.mean())
    widths = np.maximum(target_lengths, np.ceil(source_lengths.astype(np.float32) * in_target_pieces).astype(np.int32))
    order = np.arange(len(widths), dtype=np.min_scalar_type(len(widths)))
    random.shuffle(order)
    order = order[np.argsort(widths[order], kind="stable")]
    batches, end = [], len(order)
    while end > 0:
        size = max(1, budget // int(widths[order[end - 1]]))
        batches.append(order[max(0, end - size) : end])
        end -= size
    return [batches[index] for index in random.permutation(len(batches))]


class TrainingSet:
    def __init__(self, sides: Sequence[EncodedSide], dropouts: Sequence[SubwordDropout], seed: int) -> None:
        self.sides, self.dropouts, self.seed = sides, dropouts, seed

    def plan(self, budget: int, epoch: int) -> list[np.ndarray]:
        return plan_epoch(self.sides[0].lengths, self.sides[1].lengths, budget, self.seed, epoch)

    def batch(self, sentences: np.ndarray, epoch: int) -> Batch:
        sides = [side.take(sentences) for side in self.sides]
        if self.dropouts:
            random = np.random.default_rng([self.seed, epoch, int(sentences[0])])
            sides = [dropout(*side, random) for dropout, side in zip(self.dropouts, sides, strict=True)]
        return make_batch(*sides)
