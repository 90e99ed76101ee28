"""Defines the recurrent encoder, which turns a source sentence into one state for each position."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from nmt.config.schema import ModelConfig
from nmt.model.recurrence import Connection, Recurrence


class Encoded(NamedTuple):
    """Holds the encoder's output, which the decoder attends to and starts from."""

    states: Tensor  # [B, S, D]
    mask: Tensor  # [B, S]
    final: Tensor  # [B, D]: the top layer's hidden state after each direction has read the whole sentence


class Encoder(nn.Module):
    """Reads the source with a stack of recurrent layers."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        input_sizes = [config.embedding_size] + [config.hidden_size] * (config.encoder_layers - 1)
        residual = [config.residual] * config.encoder_layers
        if config.attention.type == "none" and config.bridge == "final":
            residual[-1] = False  # only `final` is read, so the top layer's norm would never train
        self.layers = nn.ModuleList(EncoderLayer(config, *layer) for layer in zip(input_sizes, residual, strict=True))

    def forward(self, embedded: Tensor, mask: Tensor) -> Encoded:
        """Encodes embeddings [B, S, D]. The mask [B, S] marks the real tokens, which come before any padding."""
        states, lengths = embedded, mask.sum(1)
        for layer in self.layers:
            states, final = layer(states, lengths)
        return Encoded(states, mask, final)


class EncoderLayer(nn.Module):
    """Reads the source rightwards and, if it is bidirectional, also leftwards.

    As in Bahdanau et al. (2015, §3.2), a position's state is then [rightward hₛ; leftward hₛ].
    """

    def __init__(self, config: ModelConfig, input_size: int, residual: bool) -> None:
        super().__init__()
        size = config.hidden_size // 2 if config.bidirectional else config.hidden_size
        self.rightward = Recurrence(config.cell, input_size, size)
        self.leftward = Recurrence(config.cell, input_size, size) if config.bidirectional else None
        self.connection = Connection(input_size, config.hidden_size, residual, config.dropout)

    def forward(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the states [B, S, D] and the final state [B, D], from inputs [B, S, D] and lengths [B]."""
        zeros = inputs.new_zeros(inputs.size(0), 1, self.rightward.size)
        hidden = self.rightward(inputs, zeros)
        final = hidden[torch.arange(lengths.size(0), device=lengths.device), lengths - 1]
        if self.leftward is not None:
            # Reversing each sentence within its own length keeps its padding on the right, where it is read last.
            order = mirrored(lengths, inputs.size(1))
            leftward = self.reverse(self.leftward(self.reverse(inputs, order), zeros), order)
            hidden = torch.cat([hidden, leftward], dim=-1)
            final = torch.cat([final, leftward[:, 0]], dim=-1)
        return self.connection(inputs, hidden), final

    def reverse(self, states: Tensor, order: Tensor) -> Tensor:
        """Reverses each sentence's states [B, S, D], by the `order` that `mirrored` gives."""
        return states.gather(1, order[:, :, None].expand_as(states))


def mirrored(lengths: Tensor, longest: int) -> Tensor:
    """Returns the indices [B, S] that reverse each sentence and leave its padding where it is.

    In a sentence of length n, position s gets n − 1 − s.
    """
    positions = torch.arange(longest, device=lengths.device)
    return torch.where(positions < lengths[:, None], lengths[:, None] - 1 - positions, positions)
