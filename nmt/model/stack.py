"""The decoder's layers, and the choice of which of them form the attention query."""

from typing import Any

import torch
from torch import Tensor, nn

from nmt.config.schema import ModelConfig
from nmt.model.recurrence import CellState, Connection, Recurrence


class Stack(nn.Module):
    """Single-layer RNNs, one on another. Unlike one deep `nn.LSTM`, it shows every layer's output."""

    def __init__(self, config: ModelConfig, feed_size: int) -> None:
        super().__init__()
        size = config.hidden_size
        self.layers: Any = nn.ModuleList(
            [StackLayer(config, config.embedding_size, feed_size)]
            + [StackLayer(config, size, 0) for _ in range(config.decoder_layers - 1)]
        )

    def start(self, first_hidden: list[Tensor]) -> list[CellState]:
        return [layer.recurrence.start(hidden) for layer, hidden in zip(self.layers, first_hidden, strict=True)]

    def forward(self, inputs: Tensor, feed: Tensor | None, cells: list[CellState]) -> list[Tensor]:
        """Each layer's outputs [B, T, D] for a whole sequence. `feed` joins the first layer's input."""
        outputs = []
        for layer, cell in zip(self.layers, cells, strict=True):
            hidden = layer.recurrence(_join(inputs, feed), cell.hidden)
            inputs, feed = layer.connection(inputs, hidden), None
            outputs.append(inputs)
        return outputs

    def step(self, inputs: Tensor, feed: Tensor | None, cells: list[CellState]) -> tuple[list[Tensor], list[CellState]]:
        """Each layer's output [B, K, D] and new state after one step."""
        outputs, new_cells = [], []
        for layer, cell in zip(self.layers, cells, strict=True):
            cell = layer.recurrence.step(_join(inputs, feed), cell)
            inputs, feed = layer.connection(inputs, cell.hidden), None
            outputs.append(inputs)
            new_cells.append(cell)
        return outputs, new_cells


class StackLayer(nn.Module):
    def __init__(self, config: ModelConfig, input_size: int, feed_size: int) -> None:
        super().__init__()
        self.recurrence = Recurrence(config.cell, input_size + feed_size, config.hidden_size)
        self.connection = Connection(input_size, config.hidden_size, config.residual, config.dropout)


def _join(inputs: Tensor, feed: Tensor | None) -> Tensor:
    return inputs if feed is None else torch.cat([inputs, feed], dim=-1)


class Query(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.kind = config.attention.query
        if self.kind == "learned":
            self.logits = nn.Parameter(torch.zeros(config.decoder_layers))

    def layer_weights(self) -> Tensor:
        """A learned query's share of each layer, lowest first."""
        return self.logits.softmax(0)

    def forward(self, outputs: list[Tensor]) -> Tensor:
        if self.kind == "last":
            return outputs[-1]
        if self.kind == "learned":
            outputs = [weight * output for weight, output in zip(self.layer_weights(), outputs, strict=True)]
        return sum(outputs[1:], start=outputs[0])
