"""What the model asks of any decoder, and what a beam search asks of that decoder's state."""

from typing import NamedTuple, Protocol, Self, TypeVar

import torch
from torch import Tensor


class Decoded(NamedTuple):
    """Q is the target positions in teacher forcing, and the hypotheses in one step."""

    features: Tensor  # [B, Q, D]: the input of the output layer
    weights: Tensor | None = None  # [B, H, Q, S]: attention over the source, where there is any
    loss: Tensor | None = None  # [B, Q]: what the attention's score adds to the training loss


class DecoderState(Protocol):
    def reorder(self, parents: Tensor) -> Self:
        """parents [B, K]: the old hypothesis that each new one continues."""

    def keep(self, sentences: Tensor) -> Self:
        """Only the sentences at these indices."""


State = TypeVar("State", bound=DecoderState)


class Decoder(Protocol):
    def __call__(self, embedded: Tensor, encoded: tuple[Tensor, ...]) -> Decoded: ...

    def start(self, encoded: tuple[Tensor, ...]) -> DecoderState: ...

    def step(self, embedded: Tensor, state: State) -> tuple[Decoded, State]: ...


def pick_beams(tensor: Tensor, parents: Tensor) -> Tensor:
    """tensor [B, K, ...] and parents [B, K'] give [B, K', ...]."""
    batch, beams = tensor.shape[:2]
    rows = parents + torch.arange(batch, device=parents.device)[:, None] * beams
    return tensor.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, parents.shape)


def keep_sentences(tensor: Tensor, sentences: Tensor, heads: int) -> Tensor:
    """tensor [B·H, ...] and sentences [B'] give [B'·H, ...]."""
    return tensor.unflatten(0, (-1, heads)).index_select(0, sentences).flatten(0, 1)
