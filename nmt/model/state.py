"""What passes between a decoder and the model around it."""

from typing import NamedTuple, Protocol, Self

import torch
from torch import Tensor


class Decoded(NamedTuple):
    features: Tensor  # [B, T, D]: the input of the output layer
    weights: Tensor | None  # [B, H, T, S]: attention over the source, where there is any


class DecoderState(Protocol):
    def reorder(self, parents: Tensor) -> Self:
        """parents [B, K]: the old hypothesis that each new one continues."""

    def keep(self, sentences: Tensor) -> Self:
        """Only the sentences at these indices."""


def pick_beams(tensor: Tensor, parents: Tensor) -> Tensor:
    """tensor [B, K, ...] and parents [B, K'] give [B, K', ...]."""
    batch, beams = tensor.shape[:2]
    rows = parents + torch.arange(batch, device=parents.device)[:, None] * beams
    return tensor.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, parents.shape)
