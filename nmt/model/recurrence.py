"""One GRU or LSTM, which runs over a whole sequence or for one step with the same weights."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from nmt.model.cells import gru_gates, lstm_gates
from nmt.model.deferred import deferring_gradients
from nmt.model.dropout import Dropout
from nmt.model.products import compute_dtype, product, rounds_to_integers
from nmt.model.sequence import NativeSequence, runs_natively


class CellState(NamedTuple):
    hidden: Tensor  # [B, K, D]
    cell: Tensor | None = None  # an LSTM's memory


class Recurrence(nn.Module):
    def __init__(self, cell: str, input_size: int, size: int) -> None:
        super().__init__()
        self.size, self.is_lstm = size, cell == "lstm"
        self.rnn: Any = (nn.LSTM if self.is_lstm else nn.GRU)(input_size, size, batch_first=True)

    def start(self, hidden: Tensor) -> CellState:
        return CellState(hidden, torch.zeros_like(hidden) if self.is_lstm else None)

    def forward(self, inputs: Tensor, first_hidden: Tensor | None = None) -> Tensor:
        """inputs [B, T, I] to hidden states [B, T, D]. Padding on the right affects no real position."""
        inputs = inputs.to(compute_dtype(inputs))
        if first_hidden is None:
            first_hidden = inputs.new_zeros(len(inputs), 1, self.size)
        state = self.start(first_hidden.to(inputs.dtype))
        weight, bias = self.rnn.weight_hh_l0, self.rnn.bias_hh_l0
        if runs_natively(weight, inputs.dtype):
            return NativeSequence.apply(self._from_all_inputs(inputs), state.hidden[:, 0], weight, bias).transpose(0, 1)
        if inputs.is_cpu and (not self.is_lstm or rounds_to_integers()):  # PyTorch fuses only a float LSTM here
            return self._loop(inputs, state)
        first = [part.transpose(0, 1).contiguous() for part in state if part is not None]
        return self.rnn(inputs, tuple(first) if self.is_lstm else first[0])[0].to(inputs.dtype)

    def step(self, inputs: Tensor, state: CellState) -> CellState:
        """inputs [B, K, I]: one step for each of K hypotheses."""
        return self._advance(self._from_input(inputs), state)

    def _loop(self, inputs: Tensor, state: CellState) -> Tensor:
        from_inputs = self._from_all_inputs(inputs)[:, :, None]
        hidden_states = []
        with deferring_gradients():
            for from_input in from_inputs.unbind():
                state = self._advance(from_input, state)
                hidden_states.append(state.hidden)
        return torch.cat(hidden_states, dim=1)

    def _from_all_inputs(self, inputs: Tensor) -> Tensor:
        """The input's share needs no state, so one product serves all steps. Time goes first: [T, B, 3D or 4D]."""
        return self._from_input(inputs.transpose(0, 1).contiguous())

    def _from_input(self, inputs: Tensor) -> Tensor:
        return product(inputs, self.rnn.weight_ih_l0, self.rnn.bias_ih_l0)

    def _advance(self, from_input: Tensor, state: CellState) -> CellState:
        from_state = product(state.hidden, self.rnn.weight_hh_l0, self.rnn.bias_hh_l0)
        if state.cell is not None:
            return CellState(*lstm_gates(from_input, from_state, state.cell))
        return CellState(gru_gates(from_input, from_state, state.hidden))


class Connection(nn.Module):
    """Makes a layer's output from its hidden states: dropout, then perhaps the residual and its norm."""

    def __init__(self, input_size: int, size: int, residual: bool, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.adds_input = residual and input_size == size
        self.norm = nn.LayerNorm(size) if residual else nn.Identity()

    def forward(self, inputs: Tensor, hidden: Tensor) -> Tensor:
        hidden = self.dropout(hidden)
        return self.norm(inputs + hidden if self.adds_input else hidden)
