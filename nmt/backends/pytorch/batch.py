"""Sentences of piece ids as padded tensors."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nmt.backends.padding import pad
from nmt.symbols import PAD, START


class Batch(NamedTuple):
    source: Tensor  # [B, S]
    previous: Tensor  # [B, T]: the start symbol, then the target without its end symbol
    real: Tensor  # [N]: the places in the flattened [B, T] that are not padding
    labels: Tensor  # [N]: the right piece at each of those

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(tensor.to(device, non_blocking=device.type == "cuda") for tensor in self))

    def pinned(self) -> "Batch":
        return Batch(*(tensor.pin_memory() for tensor in self))


def make_batch(source: tuple[np.ndarray, np.ndarray], target: tuple[np.ndarray, np.ndarray]) -> Batch:
    """Each side is its sentences' ids, one after another, and their lengths."""
    padded = pad(*target)
    previous = np.roll(padded, 1, axis=1)
    previous[:, 0] = START
    return Batch(*map(torch.from_numpy, (pad(*source), previous, np.flatnonzero(padded != PAD), target[0])))
