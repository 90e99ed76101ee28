"""Turns sentences of token ids into padded tensors."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nmt.backends.padding import pad
from nmt.symbols import PAD, START


class Batch(NamedTuple):
    """Holds sentence pairs, ready for teacher forcing.

    For the target `Ein Hund </s>`, the decoder reads `<s> Ein Hund` from `previous`, and should predict the `labels`
    `Ein Hund </s>`. N is the number of target tokens in the whole batch.
    """

    source: Tensor  # [B, S]
    previous: Tensor  # [B, T]: the start symbol, then the padded target without its last column
    real: Tensor  # [N]: the positions in the flattened [B, T] that are not padding
    labels: Tensor  # [N]: the right token at each of those

    def to(self, device: torch.device) -> "Batch":
        """Returns the batch on a device."""
        return Batch(*(tensor.to(device, non_blocking=device.type == "cuda") for tensor in self))

    def pinned(self) -> "Batch":
        """Returns the batch in pinned memory, from which a GPU can copy it in the background."""
        return Batch(*(tensor.pin_memory() for tensor in self))


def make_batch(source: tuple[np.ndarray, np.ndarray], target: tuple[np.ndarray, np.ndarray]) -> Batch:
    """Builds a batch. Each side is given as its sentences' ids, one after another, and their lengths."""
    padded = pad(*target)
    previous = np.roll(padded, 1, axis=1)
    previous[:, 0] = START
    return Batch(*map(torch.from_numpy, (pad(*source), previous, np.flatnonzero(padded != PAD), target[0])))
