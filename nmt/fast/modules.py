"""Defines the optimised subclasses that serve every device. Each overrides methods of a class in `model/`."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from nmt.fast.autograd import Differentiable
from nmt.model import scores
from nmt.model.attention import Attention, masked_softmax
from nmt.model.bridge import Bridge
from nmt.model.decoder import BahdanauDecoder, LuongDecoder, RnnDecoder, RnnState
from nmt.model.encoder import EncoderLayer
from nmt.model.recurrence import CellState, Recurrence, gru_gates, lstm_gates
from nmt.model.seq2seq import Seq2Seq
from nmt.model.state import Decoded
from nmt.model.windows import PredictiveWindow

if TYPE_CHECKING:
    from nmt.fast.plan import Plan

_ADDITIVE_CHUNK = 1 << 24  # The additive score holds this many sums at a time.


class Optimised(nn.Module):
    """Gives an optimised subclass the plan that it follows. `accelerate` sets it."""

    plan: "Plan"


class FastSeq2Seq(Optimised, Seq2Seq):
    """Casts the embeddings to the plan's type, and runs the output layer through the plan's matmul."""

    def embed(self, tokens: Tensor, table: Tensor) -> Tensor:
        """Returns the tokens' embeddings in the plan's type."""
        if not (self.plan.has_sparse_lookups and table is self.output_weight):
            return super().embed(tokens, table).to(self.plan.dtype)
        # The output layer gives the whole table a gradient anyway, and autograd adds these few rows to that in place.
        scale = self.word_dropout(table.new_full((*tokens.shape, 1), table.size(1) ** 0.5))
        return (nn.functional.embedding(tokens, table, sparse=True) * scale).to(self.plan.dtype)

    def logits(self, features: Tensor) -> Tensor:
        """Returns the output layer's logits."""
        return self.plan.matmul(features, self.output_weight, self.output_bias)


class FastLinear(Optimised, nn.Linear):
    """Multiplies through the plan's matmul."""

    def forward(self, inputs: Tensor) -> Tensor:
        """Returns W·inputs + b."""
        return self.plan.matmul(inputs, self.weight, self.bias)


class FastEncoderLayer(EncoderLayer):
    """Reverses a sentence by whole rows. A reversal undoes itself, so it is also its own backward pass."""

    def reverse(self, states: Tensor, order: Tensor) -> Tensor:
        """Returns states [B, S, D] in the order [B, S]."""
        starts = torch.arange(len(order), device=order.device)[:, None] * order.size(1)
        rows = (order + starts).flatten()

        def swap(tensor: Tensor) -> list[Tensor]:
            return [tensor.flatten(0, 1).index_select(0, rows).view(tensor.shape)]

        if not torch.is_grad_enabled():
            return swap(states)[0]
        return Differentiable.apply(lambda inputs: (swap(inputs), swap), states)[0]


class FastRecurrence(Optimised, Recurrence):
    """Takes a step with the plan's matmul and fused gates, and leaves a whole sequence to PyTorch."""

    rnn: Any

    def step(self, inputs: Tensor, state: CellState) -> CellState:
        """Takes one step for inputs [B, K, I]."""
        return self._advance(self._from_input(inputs), state)

    def forward(self, inputs: Tensor, first_hidden: Tensor) -> Tensor:
        """Returns the hidden states [B, T, D] from PyTorch's own GRU or LSTM."""
        dtype = self.plan.sequence_dtype
        return super().forward(inputs.to(dtype), first_hidden.to(dtype)).to(self.plan.dtype)

    def _from_input(self, inputs: Tensor) -> Tensor:
        return self.plan.matmul(inputs, self.rnn.weight_ih_l0, self.rnn.bias_ih_l0)

    def _from_all_inputs(self, inputs: Tensor) -> Tensor:
        """Returns W·xₜ + b of all steps as [T, B, 3D or 4D]. It needs no state, so one matmul gives it."""
        return self._from_input(inputs.to(self.plan.dtype).transpose(0, 1).contiguous())

    def _advance(self, x: Tensor, state: CellState) -> CellState:
        u = self.plan.matmul(state.hidden, self.rnn.weight_hh_l0, self.rnn.bias_hh_l0)
        if gates := self.plan.gates:
            gated = state.hidden if state.cell is None else state.cell
            rows = [tensor.flatten(0, -2).contiguous() for tensor in (x, u, gated)]
            outputs = Differentiable.apply(gates, *rows) if torch.is_grad_enabled() else gates(*rows)[0]
            return CellState(*(output.view(gated.shape) for output in outputs))
        if state.cell is None:
            return CellState(gru_gates(x, u, state.hidden))
        hidden, cell = lstm_gates(_at_least_fp32(x), u, state.cell)  # The cell is a running sum.
        return CellState(hidden.to(x.dtype), cell)


class LoopedRecurrence(FastRecurrence):
    """Runs a whole sequence as a loop of its own steps."""

    def forward(self, inputs: Tensor, first_hidden: Tensor) -> Tensor:
        """Returns the hidden states [B, T, D]."""
        state, hidden_states = self.start(first_hidden.to(self.plan.dtype)), []
        for x in self._from_all_inputs(inputs)[:, :, None].unbind():
            state = self._advance(x, state)
            hidden_states.append(state.hidden)
        return torch.cat(hidden_states, dim=1)


class _DeferringDecoder(Optimised, RnnDecoder):
    def unroll(self, embedded: Tensor, state: RnnState) -> Decoded:
        with self.plan.matmul.deferring_gradients():
            return super().unroll(embedded, state)


class DeferringLuongDecoder(_DeferringDecoder, LuongDecoder):
    """Runs the model's own step loop, with the weights' gradients deferred."""


class DeferringBahdanauDecoder(_DeferringDecoder, BahdanauDecoder):
    """Runs the model's own step loop, with the weights' gradients deferred."""


class FastAttention(Optimised, Attention):
    """Takes the softmax in the plan's type for it, and mixes the values through the plan's matmul."""

    def weigh(self, scores: Tensor, mask: Tensor, query: Tensor, position: int | None) -> Tensor:
        """Returns the attention weights, in the scores' type."""
        return super().weigh(scores.to(self.plan.softmax_dtype or scores.dtype), mask, query, position).to(scores.dtype)

    def mix(self, weights: Tensor, values: Tensor) -> Tensor:
        """Returns the context."""
        return self.plan.matmul(weights, values)


class FastBridge(Optimised, Bridge):
    """Pools the source as `FastAttention` attends to it."""

    def pool(self, scores: Tensor, mask: Tensor, states: Tensor) -> Tensor:
        """Returns the mean of the states, weighted by the softmax of the scores."""
        weights = masked_softmax(scores.to(self.plan.softmax_dtype or states.dtype), mask)
        return self.plan.matmul(weights.to(states.dtype), states.mT)


class FastPredictiveWindow(PredictiveWindow):
    """Keeps the window's centre in fp32, since 16 bits are too coarse for a position."""

    def place(self, query: Tensor) -> Tensor:
        """Returns the logit of the window's centre."""
        return _at_least_fp32(super().place(query))


class _MatmulScore(Optimised, scores.Score):
    def forward(self, query: Tensor, keys: Tensor) -> Tensor:
        return self.plan.matmul(query, keys)


class FastAdditive(scores.Additive):
    """Never holds the sums [B, Q, S, D] at once, and computes them again for the backward pass."""

    def forward(self, query: Tensor, keys: Tensor) -> Tensor:
        """Returns the scores [B, Q, S], for a few queries at a time."""
        chunks = self.query_projection(query).split(max(1, _ADDITIVE_CHUNK // keys.numel()), dim=1)
        options: dict[str, Any] = {"use_reentrant": False, "preserve_rng_state": False}
        return torch.cat([checkpoint(scores.additive_scores, rows, keys, self.v, **options) for rows in chunks], dim=1)


def _at_least_fp32(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


DOT_SCORES = (scores.Dot, scores.ScaledDot, scores.General, scores.ScaledGeneral)
"""The scores that are a dot product of the query and the prepared key."""
SUBCLASSES: dict[type[nn.Module], type[nn.Module]] = {
    Seq2Seq: FastSeq2Seq,
    nn.Linear: FastLinear,
    EncoderLayer: FastEncoderLayer,
    Recurrence: FastRecurrence,
    Attention: FastAttention,
    Bridge: FastBridge,
    PredictiveWindow: FastPredictiveWindow,
    scores.Additive: FastAdditive,
    **{score: type(f"Fast{score.__name__}", (_MatmulScore, score), {}) for score in DOT_SCORES},
}
"""What every plan starts from: the subclass that takes the place of each plain class."""
