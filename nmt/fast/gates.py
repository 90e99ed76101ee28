"""The gates of an LSTM or a GRU in one operation: ours on a CPU, and on a GPU those behind `nn.LSTMCell`.

x is W·input + b, and u is U·hidden + b.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from nmt.fast.first_order import refuse_second_order
from nmt.kernels import binding, cells
from nmt.model.recurrence import gru_gates, lstm_gates

_aten, _AT_ONCE = torch.ops.aten, cells.GateKernels(binding.run)
Backward = Callable[[Tensor, Any], tuple[Tensor, Tensor, Any]]
"""From the new hidden state's and cell's gradients to those of x, u, and the old cell or a GRU's old hidden state."""


def can_fuse(tensor: Tensor, is_lstm: bool) -> bool:
    if binding.handles(tensor):
        return True
    name, key = "lstm" if is_lstm else "gru", torch._C._dispatch_key_for_device(tensor.device.type)
    return torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::_thnn_fused_{name}_cell", key)


def lstm(x: Tensor, u: Tensor, cell: Tensor, kernels: cells.GateKernels = _AT_ONCE) -> tuple[Tensor, Tensor, Backward]:
    """On a CPU the cell is in float32, because it adds up."""
    if binding.handles(x):
        cell, opened = cell.float(), torch.empty_like(x, dtype=torch.float32)
        hidden, new_cell = kernels.lstm_forward(x, u, cell, opened)

        def backward(d_hidden: Tensor, d_new_cell: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            d_gates, d_cell = kernels.lstm_backward(opened, cell, d_hidden, d_new_cell)
            return d_gates, d_gates, d_cell

        return hidden, new_cell, backward
    cell, no_bias = cell.to(x.dtype), _zeros(x.size(1), x.dtype, x.device)  # on `meta`, None would fail
    hidden, new_cell, gates = _aten._thnn_fused_lstm_cell(x, u, cell, no_bias, no_bias)
    kept = new_cell.detach()  # an output that its own backward pass held would never be freed

    def fused_backward(d_hidden: Tensor, d_new_cell: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        d_gates, d_cell, _ = _aten._thnn_fused_lstm_cell_backward_impl(d_hidden, d_new_cell, cell, kept, gates, False)
        return d_gates, d_gates, d_cell

    return hidden, new_cell, fused_backward


def gru(x: Tensor, u: Tensor, hidden: Tensor, kernels: cells.GateKernels = _AT_ONCE) -> tuple[Tensor, None, Backward]:
    if binding.handles(x):
        return kernels.gru_forward(x, u, hidden), None, lambda d_new, _: kernels.gru_backward(x, u, hidden, d_new)
    new, gates = _aten._thnn_fused_gru_cell(x, u, hidden)
    return new, None, lambda d_new, _: _aten._thnn_fused_gru_cell_backward(d_new, gates, False)[:3]


def fast_lstm_gates(x: Tensor, u: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """Stands in for `lstm_gates`."""
    if can_fuse(x, is_lstm=True):
        rows = _rows(x), _rows(u.to(x.dtype))
        if binding.handles(x) and not torch.is_grad_enabled():  # decoding has no use for the opened gates
            hidden, new_cell = _AT_ONCE.lstm_forward(*rows, _rows(cell).float())
        else:
            hidden, new_cell = _Gates.apply(lstm, *rows, _rows(cell))
        return hidden.view(cell.shape), new_cell.view(cell.shape)
    hidden, cell = lstm_gates(x.to(torch.promote_types(x.dtype, torch.float32)), u, cell)
    return hidden.to(x.dtype), cell


def fast_gru_gates(x: Tensor, u: Tensor, hidden: Tensor) -> Tensor:
    if can_fuse(x, is_lstm=False):
        return _Gates.apply(gru, _rows(x), _rows(u.to(x.dtype)), _rows(hidden.to(x.dtype)))[0].view(hidden.shape)
    return gru_gates(x, u, hidden)


@cache
def _zeros(size: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.zeros(size, dtype=dtype, device=device)


def _rows(tensor: Tensor) -> Tensor:
    return tensor.flatten(0, -2).contiguous()


class _Gates(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gates: Any, x: Tensor, u: Tensor, state: Tensor) -> tuple[Tensor, Tensor | None]:
        hidden, cell, ctx.backward_pass = gates(x, u, state)
        return hidden, cell

    @staticmethod
    def backward(ctx: Any, d_hidden: Tensor, d_cell: Tensor | None) -> tuple[Tensor | None, ...]:
        refuse_second_order()
        return None, *ctx.backward_pass(d_hidden.contiguous(), None if d_cell is None else d_cell.contiguous())
