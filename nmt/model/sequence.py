"""A GRU or an LSTM over a whole sequence in one native call. `Recurrence._loop` is its plain twin."""

from typing import Any

import torch
from torch import Tensor

from nmt.model import native
from nmt.model.reused import Packed, add_gradients, can_pack


def runs_natively(from_state_weight: Tensor, dtype: torch.dtype) -> bool:
    # Decoding in fp32 may have a single sentence, and these kernels give each thread whole sentences.
    pays = dtype == torch.bfloat16 or torch.is_grad_enabled()
    return pays and from_state_weight.dtype == torch.float32 and can_pack(from_state_weight, dtype)


class NativeSequence(torch.autograd.Function):
    """from_inputs [T, B, 3D or 4D] and first_hidden [B, D], of one type, give the hidden states [T, B, D]."""

    @staticmethod
    def forward(ctx: Any, from_inputs: Tensor, first_hidden: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        from_inputs, packed = from_inputs.contiguous(), Packed(weight, bias, from_inputs.dtype)
        from_states = torch.empty_like(from_inputs)
        hidden = from_inputs.new_empty(len(from_inputs) + 1, *first_hidden.shape)
        hidden[0], cells = first_hidden, None
        if len(weight) == 4 * weight.size(1):
            cells = torch.empty_like(hidden, dtype=torch.float32)
            cells[0] = 0
        ctx.save_for_backward(from_inputs, from_states, hidden, cells, weight)
        _run("sequence_forward", packed, from_inputs, from_states, hidden, cells)
        return hidden[1:]

    @staticmethod
    def backward(ctx: Any, d_outputs: Tensor) -> tuple[Tensor, ...]:
        from_inputs, from_states, hidden, cells, weight = ctx.saved_tensors
        d_from_inputs, d_hidden = torch.empty_like(from_inputs), torch.empty_like(hidden)
        d_from_states = torch.empty_like(from_states) if cells is None else d_from_inputs
        d_hidden[0], d_hidden[1:] = 0, d_outputs
        scratch = torch.zeros_like(hidden[0], dtype=torch.float32), torch.empty_like(hidden[0])
        gradients = d_from_inputs, d_from_states, d_hidden
        packed = Packed(weight.T, None, from_inputs.dtype)
        _run("sequence_backward", packed, from_inputs, from_states, hidden, cells, *gradients, *scratch)
        d_weight, d_bias = weight.new_zeros(weight.shape), weight.new_zeros(len(weight))
        add_gradients(d_weight, d_bias, d_from_states.flatten(0, 1), hidden[:-1].flatten(0, 1))
        return d_from_inputs, d_hidden[0], d_weight, d_bias


def _run(kernel: str, packed: Packed, from_inputs: Tensor, *tensors: Tensor | None) -> None:
    steps, batch, _ = from_inputs.shape
    share, size = -(-batch // torch.get_num_threads()), min(packed.inputs, packed.outputs)
    native.run(kernel, -(-batch // share), from_inputs, *tensors, packed.words, packed.bias, steps, batch, share, size)
