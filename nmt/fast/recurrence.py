"""A stand-in for one GRU or LSTM layer: native gates for a step, and one native call for a whole sequence."""

from typing import Any

import torch
from torch import Tensor

from nmt.fast.deferred import deferring_gradients
from nmt.fast.first_order import refuse_second_order
from nmt.fast.gates import fast_gru_gates, fast_lstm_gates
from nmt.fast.products import compute_dtype, product, rounds_to_integers
from nmt.fast.reused import add_gradients, packed
from nmt.kernels import cells
from nmt.kernels.matrices import can_pack
from nmt.model.recurrence import CellState, Recurrence


class FastRecurrence(Recurrence):
    rnn: Any

    def step(self, inputs: Tensor, state: CellState) -> CellState:
        return self._advance(self._from_input(inputs), state)

    def forward(self, inputs: Tensor, first_hidden: Tensor) -> Tensor:
        dtype, weight = compute_dtype(inputs), self.rnn.weight_hh_l0
        inputs, first_hidden = inputs.to(dtype), first_hidden.to(dtype)
        # Decoding in fp32 may have a single sentence, and the kernel gives each thread whole sentences.
        pays = dtype == torch.bfloat16 or torch.is_grad_enabled()
        if pays and weight.dtype == torch.float32 and can_pack(weight, dtype):
            from_inputs = self._from_all_inputs(inputs)
            return _NativeSequence.apply(from_inputs, first_hidden[:, 0], weight, self.rnn.bias_hh_l0).transpose(0, 1)
        if inputs.is_cpu and (not self.is_lstm or rounds_to_integers()):  # PyTorch fuses only a float LSTM here
            return self._loop(inputs, self.start(first_hidden))
        if not inputs.is_cpu and dtype == torch.bfloat16:  # cuDNN takes bf16 only from 9.13. Autocast lowers these
            inputs, first_hidden = inputs.float(), first_hidden.float()
        return super().forward(inputs, first_hidden).to(dtype)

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
            return CellState(*fast_lstm_gates(from_input, from_state, state.cell))
        return CellState(fast_gru_gates(from_input, from_state, state.hidden))


class _NativeSequence(torch.autograd.Function):
    """from_inputs [T, B, 3D or 4D] and first_hidden [B, D], of one type, give the hidden states [T, B, D]."""

    @staticmethod
    def forward(ctx: Any, from_inputs: Tensor, first_hidden: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        sequence = cells.Sequence.forward(
            from_inputs.contiguous(), first_hidden, packed(weight, bias, from_inputs.dtype)
        )
        ctx.save_for_backward(*sequence, weight)
        return sequence.hidden[1:]

    @staticmethod
    def backward(ctx: Any, d_outputs: Tensor) -> tuple[Tensor, ...]:
        refuse_second_order()
        *tensors, weight = ctx.saved_tensors
        sequence = cells.Sequence(*tensors)
        d_hidden = torch.empty_like(sequence.hidden)
        d_hidden[0], d_hidden[1:] = 0, d_outputs
        d_from_inputs, d_from_states = sequence.backward(packed(weight.T, None, d_hidden.dtype), d_hidden)
        d_weight, d_bias = weight.new_zeros(weight.shape), weight.new_zeros(len(weight))
        add_gradients(d_weight, d_bias, d_from_states.flatten(0, 1), sequence.hidden[:-1].flatten(0, 1))
        return d_from_inputs, d_hidden[0], d_weight, d_bias
