"""The recurrent encoder."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from nmt.config.schema import ModelConfig
from nmt.model.recurrence import Connection, Recurrence


class Encoded(NamedTuple):
    states: Tensor  # [B, S, D]
    mask: Tensor  # [B, S]
    final: Tensor  # [B, D]: the top layer's hidden state after each direction has read the whole sentence


class Encoder(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        input_sizes = [config.embedding_size] + [config.hidden_size] * (config.encoder_layers - 1)
        residual = [config.residual] * config.encoder_layers
        if config.attention.type == "none" and config.bridge == "final":
            residual[-1] = False  # only `final` is read, so the top layer's norm would never train
        self.layers = nn.ModuleList(EncoderLayer(config, *each) for each in zip(input_sizes, residual, strict=True))

    def forward(self, embedded: Tensor, mask: Tensor) -> Encoded:
        states, lengths = embedded, mask.sum(1)
        for layer in self.layers:
            states, final = layer(states, lengths)
        return Encoded(states, mask, final)


class EncoderLayer(nn.Module):
    def __init__(self, config: ModelConfig, input_size: int, residual: bool) -> None:
        super().__init__()
        size = config.hidden_size // 2 if config.bidirectional else config.hidden_size
        self.rightward = Recurrence(config.cell, input_size, size)
        self.leftward = Recurrence(config.cell, input_size, size) if config.bidirectional else None
        self.connection = Connection(input_size, config.hidden_size, residual, config.dropout)

    def forward(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.rightward(inputs)
        final = hidden[torch.arange(len(lengths), device=lengths.device), lengths - 1]
        if self.leftward is not None:
            # Reversing each sentence keeps its padding on the right, so nothing needs packing.
            leftward = reverse(self.leftward(reverse(inputs, lengths)), lengths)
            hidden = torch.cat([hidden, leftward], dim=-1)
            final = torch.cat([final, leftward[:, 0]], dim=-1)
        return self.connection(inputs, hidden), final


def reverse(states: Tensor, lengths: Tensor) -> Tensor:
    """Reverses each sentence of [B, S, D] within its own length."""
    batch, longest, _ = states.shape
    positions = torch.arange(longest, device=states.device)
    mirrored = torch.where(positions < lengths[:, None], lengths[:, None] - 1 - positions, positions)
    rows = mirrored + torch.arange(batch, device=states.device)[:, None] * longest
    return _SwapRows.apply(states, rows.flatten())


class _SwapRows(torch.autograd.Function):
    """A reordering that undoes itself. Its gradient is the same reordering, far cheaper than a scatter."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, rows: Tensor) -> Tensor:
        ctx.rows = rows
        return states.flatten(0, 1).index_select(0, rows).view(states.shape)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _SwapRows.apply(gradient, ctx.rows), None
