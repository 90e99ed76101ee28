"""Runs a step loop of training as one operation, a scan, with the step written in the operations of `tape.py`.

The steps here follow `model/recurrence.py` and `model/decoder.py` line by line.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from nmt.fast.autograd import refuse_second_order, without_autocast
from nmt.fast.modules import DOT_SCORES, FastRecurrence, Optimised
from nmt.fast.tape import AttentionTape, Step, Tape
from nmt.model.decoder import BahdanauDecoder, LuongDecoder, RnnState
from nmt.model.scores import Additive
from nmt.model.state import Decoded


def can_scan(decoder: LuongDecoder | BahdanauDecoder) -> bool:
    """Says whether the tape has every operation of this plain decoder's step."""
    attention = decoder.attention
    is_soft_and_global = attention.heads == 1 and not (attention.window or attention.is_hard or attention.dropout.p)
    return is_soft_and_global and type(attention.score) in (*DOT_SCORES, Additive) and decoder.query.kind != "learned"


class ScannedRecurrence(FastRecurrence):
    """Runs a GRU or an LSTM over a whole sequence as a scan."""

    def forward(self, inputs: Tensor, first_hidden: Tensor) -> Tensor:
        """Returns the hidden states [B, T, D]."""
        tape = Tape(self.plan.stepper(self.plan, inputs.size(1), len(inputs)), self.plan.matmul)

        def step(x: Tensor, state: Sequence[Tensor]) -> tuple[Tensor, Sequence[Tensor]]:
            state = tape.advance(self.rnn, x, state)
            return state[0], state

        from_inputs, first = self._from_all_inputs(inputs).transpose(0, 1), _rows(tape, *self.start(first_hidden))
        return _Scan.apply(tape, step, len(first), from_inputs, *first, self.rnn.weight_hh_l0, self.rnn.bias_hh_l0)


class _ScannedDecoder(Optimised):
    """The scan's states are what the decoder carries, and then each layer's hidden state and cell."""

    stack: Any
    query: Any
    attention: Any

    def _scan(self, step: Any, embedded: Tensor, state: RnnState) -> tuple[Tensor, Tensor]:
        """Returns the steps' outputs [B, T, D], and the attention weights [B, 1, T, S]."""
        assert state.memory is not None
        stepper = self.plan.stepper(self.plan, embedded.size(1), len(embedded))
        tape = AttentionTape(stepper, self.plan.matmul, state.memory, self.attention.score)
        first = _rows(tape, state.carried) + [rows for cell in state.cells for rows in _rows(tape, *cell)]
        constants = state.memory.keys, state.memory.values, *self.parameters()
        outputs = _Scan.apply(tape, partial(step, tape), len(first), embedded, *first, *constants)
        return outputs, stepper.by_sentence(tape.weights)[:, None]

    def _step_stack(self, tape: Tape, inputs: Tensor, feed: Tensor | None, cells: Sequence[Tensor]) -> tuple[Any, ...]:
        """Returns the top layer's output, the query, and the layers' new states."""
        query, new_cells, parts = None, list[Tensor](), len(cells) // len(self.stack.layers)
        for index, layer in enumerate(self.stack.layers):
            rnn, connection = layer.recurrence.rnn, layer.connection
            x = tape.linear(inputs if feed is None else tape.join(inputs, feed), rnn.weight_ih_l0, rnn.bias_ih_l0)
            cell = tape.advance(rnn, x, cells[index * parts : (index + 1) * parts])
            residual = inputs if connection.adds_input else None
            inputs, feed = tape.squash(connection.norm, tape.dropout(connection.dropout, cell[0], residual)), None
            query = tape.add(inputs, query) if self.query.kind == "sum" else inputs
            new_cells += cell
        return inputs, query, new_cells


class ScannedLuongDecoder(_ScannedDecoder, LuongDecoder):
    """Runs Luong's order with input feeding as a scan."""

    def unroll(self, embedded: Tensor, state: RnnState) -> Decoded:
        """Runs teacher forcing over embedded [B, T, D]. A step's output is oₜ."""
        outputs, weights = self._scan(self._taped_step, embedded, state)
        # Autograd forbids changing a view of the scan's output in place, so the caller gets a copy.
        return Decoded(outputs.clone(memory_format=torch.contiguous_format), weights)

    def _taped_step(self, tape: AttentionTape, embedded: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, Any]:
        top, query, cells = self._step_stack(tape, embedded, states[0], states[1:])  # hₜ = RNN([yₜ₋₁; oₜ₋₁], hₜ₋₁)
        combined = tape.linear(tape.join(top, tape.attend(query)), self.combine.weight)
        output = tape.dropout(self.dropout, tape.squash(self.squash, combined))  # oₜ = f(W·[hₜ; cₜ])
        return output, [output, *cells]


class ScannedBahdanauDecoder(_ScannedDecoder, BahdanauDecoder):
    """Runs Bahdanau's order as a scan. No step reads oₜ, so that is computed afterwards, for all steps at once."""

    def unroll(self, embedded: Tensor, state: RnnState) -> Decoded:
        """Runs teacher forcing over embedded [B, T, D]. A step's output is [hₜ; cₜ]."""
        outputs, weights = self._scan(self._taped_step, embedded, state)
        return Decoded(self.read_out(*outputs.chunk(2, dim=2)), weights)

    def _taped_step(self, tape: AttentionTape, embedded: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, Any]:
        context = tape.attend(states[0])  # cₜ = attend(hₜ₋₁)
        top, query, cells = self._step_stack(tape, embedded, context, states[1:])  # hₜ = RNN([yₜ₋₁; cₜ], hₜ₋₁)
        return tape.join(top, context), [query, *cells]


def _rows(tape: Tape, hidden: Tensor, cell: Tensor | None = None) -> list[Tensor]:
    """Returns a state of tensors [B, 1, D] as rows [B, D], in the types that the stepper takes."""
    rows = [hidden[:, 0].to(tape.matmul.dtype).contiguous()]
    return rows if cell is None else [*rows, cell[:, 0].to(tape.stepper.vector_dtype).contiguous()]


class _Scan(torch.autograd.Function):
    """Runs a step over inputs [B, T, D]. The backward pass is a loop too, which goes back through each step's tape.

    After the inputs come `state_count` first states, and then the tensors that every step reads, such as weights.
    """

    @staticmethod
    def forward(ctx: Any, tape: Tape, step: Step, state_count: int, inputs: Tensor, *tensors: Tensor) -> Tensor:
        ctx.tape, ctx.constants, ctx.records = tape, tensors[state_count:], []

        def recorded_step(rows: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, Sequence[Tensor]]:
            states = [state.detach() for state in states]  # The tape tells tensors apart by their identity.
            output, new_states = step(rows, states)
            ctx.records.append((tape.entries, [rows, *states], [output, *new_states]))
            tape.entries = []
            return output, new_states

        with without_autocast(inputs):
            outputs, ctx.last_states = tape.stepper.loop(recorded_step, inputs, tensors[:state_count], False)
        return outputs

    @staticmethod
    def backward(ctx: Any, d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_order()
        tape, records = ctx.tape, reversed(ctx.records)

        def step_back(d_output: Tensor, d_states: Sequence[Tensor]) -> tuple[Tensor, Sequence[Tensor]]:
            entries, (rows, *states), outputs = next(records)
            gradients = tape.backward(entries, zip(outputs, [d_output, *d_states], strict=True))
            return gradients[rows], [gradients[state] for state in states]

        with without_autocast(d_outputs):
            zeros = [torch.zeros_like(state) for state in ctx.last_states]
            d_inputs, d_first_states = tape.stepper.loop(step_back, d_outputs, zeros, True)
            return None, None, None, d_inputs, *d_first_states, *map(tape.gradients().get, ctx.constants)
