"""Stand-ins for the whole network, the encoder's layers and the decoders."""

from typing import Any

import torch
from torch import Tensor

from nmt.fast import unrolled
from nmt.fast.deferred import deferring_gradients
from nmt.fast.products import compute_dtype, product
from nmt.model.decoder import BahdanauDecoder, LuongDecoder, RnnDecoder, RnnState
from nmt.model.encoder import EncoderLayer
from nmt.model.seq2seq import Seq2Seq
from nmt.model.state import Decoded


class FastSeq2Seq(Seq2Seq):
    def embed(self, tokens: Tensor, table: Tensor) -> Tensor:
        return super().embed(tokens, table).to(compute_dtype(table))

    def logits(self, features: Tensor) -> Tensor:
        return product(features, self.output_weight, self.output_bias)


class _Unrolling(RnnDecoder):
    def unroll(self: Any, embedded: Tensor, state: RnnState) -> Decoded:
        if unrolled.suits(self, embedded):
            return unrolled.unroll(self, embedded, state)
        with deferring_gradients():
            return super().unroll(embedded, state)


class FastLuongDecoder(_Unrolling, LuongDecoder):
    pass


class FastBahdanauDecoder(_Unrolling, BahdanauDecoder):
    pass


class FastEncoderLayer(EncoderLayer):
    def reverse(self, states: Tensor, order: Tensor) -> Tensor:
        starts = torch.arange(len(order), device=order.device)[:, None] * order.size(1)
        return _SwapRows.apply(states, (order + starts).flatten())


class _SwapRows(torch.autograd.Function):
    """A reordering that undoes itself. Its gradient is the same reordering, far cheaper than a scatter."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, rows: Tensor) -> Tensor:
        ctx.rows = rows
        return states.flatten(0, 1).index_select(0, rows).view(states.shape)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _SwapRows.apply(gradient, ctx.rows), None
