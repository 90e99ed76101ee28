"""Defines the GRU and the LSTM, and the decoder's stack of them."""

from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from nmt.config.schema import ModelConfig


class CellState(NamedTuple):
    """Holds one recurrent layer's state."""

    hidden: Tensor  # [B, K, D]
    cell: Tensor | None = None  # [B, K, D]: an LSTM's memory cell; a GRU has none


def lstm_gates(from_input: Tensor, from_state: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """Computes an LSTM's new hₜ and cₜ (Hochreiter and Schmidhuber 1997, with a forget gate).

    The arguments are W·xₜ + b and U·hₜ₋₁ + b, both [..., 4·D], and cₜ₋₁ [..., D]. Here c is the LSTM's memory cell and
    o its output gate, and not the context and the output of `decoder.py`. ⊙ multiplies element by element.
    """
    input_gate, forget_gate, candidate, output_gate = (from_input + from_state).chunk(4, -1)
    cell = forget_gate.sigmoid() * cell + input_gate.sigmoid() * candidate.tanh()  # cₜ = f ⊙ cₜ₋₁ + i ⊙ g
    return output_gate.sigmoid() * cell.tanh(), cell  # hₜ = o ⊙ tanh(cₜ)


def gru_gates(from_input: Tensor, from_state: Tensor, hidden: Tensor) -> Tensor:
    """Computes a GRU's new hₜ (Cho et al. 2014, §2.3, in PyTorch's variant).

    The arguments are W·xₜ + b and U·hₜ₋₁ + b, both [..., 3·D], and hₜ₋₁ [..., D].
    """
    input_reset, input_update, input_candidate = from_input.chunk(3, -1)
    state_reset, state_update, state_candidate = from_state.chunk(3, -1)
    reset_gate, update_gate = (input_reset + state_reset).sigmoid(), (input_update + state_update).sigmoid()
    candidate = (input_candidate + reset_gate * state_candidate).tanh()  # n = tanh(W·xₜ + r ⊙ U·hₜ₋₁)
    return candidate + update_gate * (hidden - candidate)  # hₜ = (1 − z) ⊙ n + z ⊙ hₜ₋₁


class Recurrence(nn.Module):
    """Runs one recurrent layer, for one step or over a whole sequence, with the same weights."""

    def __init__(self, cell: str, input_size: int, size: int) -> None:
        super().__init__()
        self.size, self.is_lstm = size, cell == "lstm"
        self.rnn = (nn.LSTM if self.is_lstm else nn.GRU)(input_size, size, batch_first=True)

    def start(self, hidden: Tensor) -> CellState:
        """Makes the first state from a hidden state [B, 1, D]. An LSTM's cell starts at zero."""
        return CellState(hidden, torch.zeros_like(hidden) if self.is_lstm else None)

    def step(self, inputs: Tensor, state: CellState) -> CellState:
        """Advances each of K hypotheses by one input [B, K, D]."""
        ((input_weight, state_weight, input_bias, state_bias),) = self.rnn.all_weights
        from_input = nn.functional.linear(inputs, input_weight, input_bias)
        from_state = nn.functional.linear(state.hidden, state_weight, state_bias)
        if state.cell is not None:
            return CellState(*lstm_gates(from_input, from_state, state.cell))
        return CellState(gru_gates(from_input, from_state, state.hidden))

    def forward(self, inputs: Tensor, first_hidden: Tensor) -> Tensor:
        """Returns the hidden states [B, T, D] for all inputs [B, T, D]. Padding on the right affects no real one."""
        first = [part.transpose(0, 1).contiguous() for part in self.start(first_hidden) if part is not None]
        return self.rnn(inputs, tuple(first) if self.is_lstm else first[0])[0]


class Connection(nn.Module):
    """Makes a layer's output: norm(x + dropout(h)) with a residual connection, and else dropout(h)."""

    def __init__(self, input_size: int, size: int, residual: bool, dropout: float) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.adds_input = residual and input_size == size
        self.norm = nn.LayerNorm(size) if residual else nn.Identity()

    def forward(self, inputs: Tensor, hidden: Tensor) -> Tensor:
        """Joins a layer's inputs x and hidden states h. If their widths differ, x is left out."""
        hidden = self.dropout(hidden)
        return self.norm(inputs + hidden if self.adds_input else hidden)


class StackLayer(nn.Module):
    """Runs one layer of the decoder. `feed`, if there is one, is concatenated to the input."""

    def __init__(self, config: ModelConfig, input_size: int, feed_size: int) -> None:
        super().__init__()
        self.recurrence = Recurrence(config.cell, input_size + feed_size, config.hidden_size)
        self.connection = Connection(input_size, config.hidden_size, config.residual, config.dropout)

    def step(self, inputs: Tensor, feed: Tensor | None, cell: CellState) -> tuple[Tensor, CellState]:
        """Returns the output [B, K, D] and the new state after one step."""
        cell = self.recurrence.step(_join(inputs, feed), cell)
        return self.connection(inputs, cell.hidden), cell

    def forward(self, inputs: Tensor, feed: Tensor | None, cell: CellState) -> Tensor:
        """Returns the outputs [B, T, D] for a whole sequence."""
        return self.connection(inputs, self.recurrence(_join(inputs, feed), cell.hidden))


class Stack(nn.Module):
    """Runs the decoder's layers. Unlike one deep `nn.LSTM`, it returns every layer's output, for the query to use.

    `feed` is concatenated to the first layer's input. It is the context or, with input feeding, Luong's oₜ₋₁.
    """

    def __init__(self, config: ModelConfig, feed_size: int) -> None:
        super().__init__()
        sizes = [(config.embedding_size, feed_size)] + [(config.hidden_size, 0)] * (config.decoder_layers - 1)
        self.layers = cast(list[StackLayer], nn.ModuleList(StackLayer(config, *layer) for layer in sizes))

    def start(self, first_hidden: list[Tensor]) -> list[CellState]:
        """Makes each layer's first state from its hidden state [B, 1, D]."""
        return [layer.recurrence.start(hidden) for layer, hidden in zip(self.layers, first_hidden, strict=True)]

    def step(self, inputs: Tensor, feed: Tensor | None, cells: list[CellState]) -> tuple[list[Tensor], list[CellState]]:
        """Returns each layer's output [B, K, D] and new state after one step."""
        outputs, new_cells = [], []
        for layer, cell in zip(self.layers, cells, strict=True):
            inputs, cell = layer.step(inputs, feed, cell)
            outputs.append(inputs)
            new_cells.append(cell)
            feed = None  # only the first layer is fed
        return outputs, new_cells

    def forward(self, inputs: Tensor, feed: Tensor | None, cells: list[CellState]) -> list[Tensor]:
        """Returns each layer's outputs [B, T, D] for a whole sequence."""
        outputs = []
        for layer, cell in zip(self.layers, cells, strict=True):
            inputs, feed = layer(inputs, feed, cell), None
            outputs.append(inputs)
        return outputs


def _join(inputs: Tensor, feed: Tensor | None) -> Tensor:
    return inputs if feed is None else torch.cat([inputs, feed], dim=-1)
