"""Computes the gates of an LSTM or a GRU in one operation, with the kernels behind `nn.LSTMCell` and `nn.GRUCell`.

x is W·input + b, and u is U·hidden + b.
"""

from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor

from nmt.fast.autograd import Backward, Operation

_aten = torch.ops.aten


def fused_gates(device: torch.device, is_lstm: bool) -> Operation | None:
    """Returns the fused gates, or None where PyTorch has none for the device."""
    name, key = "lstm" if is_lstm else "gru", torch._C._dispatch_key_for_device(device.type)
    if not torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::_thnn_fused_{name}_cell", key):
        return None
    return _lstm if is_lstm else _gru


def _lstm(x: Tensor, u: Tensor, cell: Tensor) -> tuple[Sequence[Tensor], Backward]:
    cell, no_bias = cell.to(x.dtype), _zeros(x.size(1), x.dtype, x.device)  # None would fail on the `meta` device.
    hidden, new_cell, gates = _aten._thnn_fused_lstm_cell(x, u, cell, no_bias, no_bias)
    kept = new_cell.detach()  # An output that its own backward pass held would never be freed.

    def backward(d_hidden: Tensor, d_new_cell: Tensor) -> Sequence[Tensor]:
        d_gates, d_cell, _ = _aten._thnn_fused_lstm_cell_backward_impl(d_hidden, d_new_cell, cell, kept, gates, False)
        return d_gates, d_gates, d_cell

    return (hidden, new_cell), backward


def _gru(x: Tensor, u: Tensor, hidden: Tensor) -> tuple[Sequence[Tensor], Backward]:
    new_hidden, gates = _aten._thnn_fused_gru_cell(x, u, hidden.to(x.dtype))
    return (new_hidden,), lambda gradient: _aten._thnn_fused_gru_cell_backward(gradient, gates, False)[:3]


@cache
def _zeros(size: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.zeros(size, dtype=dtype, device=device)
