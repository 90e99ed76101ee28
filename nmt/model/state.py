"""Defines what the model asks of any decoder, and what a beam search asks of that decoder's state."""

from typing import NamedTuple, Protocol, Self, TypeVar

import torch
from torch import Tensor


class Decoded(NamedTuple):
    """Holds a decoder's output. Q is the T target positions in teacher forcing, and the K hypotheses in one step."""

    features: Tensor  # [B, Q, D]: the input of the output layer
    weights: Tensor | None = None  # [B, H, Q, S]: attention over the source, where there is any
    loss: Tensor | None = None  # [B, Q]: what the attention's score adds to the training loss


class DecoderState(Protocol):
    """Holds all that a decoder carries from one step to the next, for K hypotheses of B sentences."""

    def reorder(self, parents: Tensor) -> Self:
        """Returns the state of the new beam. `parents` [B, K] names the old hypothesis that each new one continues."""

    def keep(self, sentences: Tensor) -> Self:
        """Returns the state of only the sentences at these indices, so that finished ones cost nothing more."""


State = TypeVar("State", bound=DecoderState)


class Decoder(Protocol):
    """Turns target embeddings into features."""

    def __call__(self, embedded: Tensor, encoded: tuple[Tensor, ...]) -> Decoded:
        """Decodes all target embeddings [B, T, D] by teacher forcing."""

    def start(self, encoded: tuple[Tensor, ...]) -> DecoderState:
        """Returns the state before the first step, with one hypothesis for each sentence."""

    def step(self, embedded: Tensor, state: State) -> tuple[Decoded, State]:
        """Advances each hypothesis by its last token's embedding [B, K, D]."""


def pick_beams(tensor: Tensor, parents: Tensor) -> Tensor:
    """Selects each new hypothesis's row by its parent: [B, K, ...] and parents [B, K'] give [B, K', ...]."""
    batch, beams = tensor.shape[:2]
    rows = parents + torch.arange(batch, device=parents.device)[:, None] * beams
    return tensor.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, parents.shape)


def keep_sentences(tensor: Tensor, sentences: Tensor, heads: int) -> Tensor:
    """Selects the rows of some sentences, with all their heads: [B·H, ...] and sentences [B'] give [B'·H, ...]."""
    return tensor.unflatten(0, (-1, heads)).index_select(0, sentences).flatten(0, 1)
