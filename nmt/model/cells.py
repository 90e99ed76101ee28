"""The gates of an LSTM and of a GRU, for one step, with the weights of `nn.LSTM` and `nn.GRU`.

Both take the two products of a step: `from_input` = W·x + b and `from_state` = U·h + b.
"""

from typing import Any

import torch
from torch import Tensor

from nmt.model import native


def lstm_gates(from_input: Tensor, from_state: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """The new hidden state and the new cell, which stays in float32 or more because it adds up."""
    if native.handles(from_input):
        return _NativeLstm.apply(from_input.contiguous(), _like(from_state, from_input), cell.float().contiguous())
    wide = torch.promote_types(from_input.dtype, torch.float32)
    input_gate, forget_gate, candidate, output_gate = (from_input.to(wide) + from_state).chunk(4, -1)
    cell = forget_gate.sigmoid() * cell + input_gate.sigmoid() * candidate.tanh()
    return (output_gate.sigmoid() * cell.tanh()).to(from_input.dtype), cell


def gru_gates(from_input: Tensor, from_state: Tensor, hidden: Tensor) -> Tensor:
    """The new hidden state."""
    if native.handles(from_input):
        return _NativeGru.apply(from_input.contiguous(), _like(from_state, from_input), _like(hidden, from_input))
    input_reset, input_update, input_candidate = from_input.chunk(3, -1)
    state_reset, state_update, state_candidate = from_state.chunk(3, -1)
    reset_gate, update_gate = (input_reset + state_reset).sigmoid(), (input_update + state_update).sigmoid()
    candidate = (input_candidate + reset_gate * state_candidate).tanh()
    return candidate + update_gate * (hidden - candidate)


def _like(tensor: Tensor, other: Tensor) -> Tensor:
    return tensor.to(other.dtype).contiguous()


def _run(kernel: str, state: Tensor, *tensors: Tensor) -> None:
    native.run(kernel, state.numel() // state.size(-1), *tensors, state.size(-1))


class _NativeLstm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, from_input: Tensor, from_state: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        ctx.save_for_backward(from_input, from_state, cell)
        hidden, new_cell = from_input.new_empty(cell.shape), torch.empty_like(cell)
        _run("lstm_forward", cell, from_input, from_state, cell, hidden, new_cell)
        return hidden, new_cell

    @staticmethod
    def backward(ctx: Any, d_hidden: Tensor, d_new_cell: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        from_input, from_state, cell = ctx.saved_tensors
        d_gates, d_cell = torch.empty_like(from_input), torch.empty_like(cell)
        _run(
            "lstm_backward",
            cell,
            from_input,
            from_state,
            cell,
            d_hidden.contiguous(),
            d_new_cell.contiguous(),
            d_gates,
            d_cell,
        )
        return d_gates, d_gates, d_cell


class _NativeGru(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, from_input: Tensor, from_state: Tensor, hidden: Tensor) -> Tensor:
        ctx.save_for_backward(from_input, from_state, hidden)
        new_hidden = torch.empty_like(hidden)
        _run("gru_forward", hidden, from_input, from_state, hidden, new_hidden)
        return new_hidden

    @staticmethod
    def backward(ctx: Any, d_new_hidden: Tensor) -> tuple[Tensor, ...]:
        inputs = ctx.saved_tensors
        gradients = tuple(map(torch.empty_like, inputs))
        _run("gru_backward", inputs[2], *inputs, d_new_hidden.contiguous(), *gradients)
        return gradients
