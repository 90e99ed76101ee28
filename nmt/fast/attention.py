"""Stand-ins for attention, its scores and the bridge's pooling."""

from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from nmt.fast.first_order import refuse_second_order
from nmt.fast.products import product, rounds_to_integers
from nmt.kernels import binding, layers
from nmt.model.attention import Attention, masked_softmax
from nmt.model.bridge import Bridge
from nmt.model.scores import Additive, Dot, General, ScaledDot, ScaledGeneral, Score, additive_scores
from nmt.model.windows import PredictiveWindow

_CHUNK = 1 << 24  # sums of the additive score at a time


def _for_softmax(scores: Tensor) -> Tensor:
    """Padding changes the order of the softmax's sum, and int8 would magnify the last bit."""
    return scores.double() if rounds_to_integers() else scores


class FastAttention(Attention):
    def weigh(self, scores: Tensor, mask: Tensor, query: Tensor, position: int | None) -> Tensor:
        return super().weigh(_for_softmax(scores), mask, query, position).to(scores.dtype)

    def mix(self, weights: Tensor, values: Tensor) -> Tensor:
        return product(weights, values)


class FastBridge(Bridge):
    def pool(self, scores: Tensor, mask: Tensor, states: Tensor) -> Tensor:
        return product(masked_softmax(_for_softmax(scores.to(states.dtype)), mask).to(states.dtype), states.mT)


class FastPredictiveWindow(PredictiveWindow):
    def place(self, query: Tensor) -> Tensor:
        """16 bits would be too coarse for a position."""
        logit = super().place(query)
        return logit.to(torch.promote_types(logit.dtype, torch.float32))


class ProductScore(Score):
    def forward(self, query: Tensor, keys: Tensor) -> Tensor:
        return product(query, keys)


class FastDot(ProductScore, Dot):
    pass


class FastScaledDot(ProductScore, ScaledDot):
    pass


class FastGeneral(ProductScore, General):
    pass


class FastScaledGeneral(ProductScore, ScaledGeneral):
    pass


class FastAdditive(Additive):
    def forward(self, query: Tensor, keys: Tensor) -> Tensor:
        return lean_additive_scores(self.query_projection(query), keys, self.v)


def lean_additive_scores(query: Tensor, keys: Tensor, v: Tensor) -> Tensor:
    """The sums [B, Q, S, D] are never held at once, but computed again for the backward pass."""
    if binding.handles(query):
        return _NativeAdditive.apply(query.contiguous(), keys.to(query.dtype).contiguous(), v.float().contiguous())
    chunks = query.split(max(1, _CHUNK // keys.numel()), dim=1)
    scores = [
        checkpoint(additive_scores, chunk, keys, v, use_reentrant=False, preserve_rng_state=False) for chunk in chunks
    ]
    return torch.cat(scores, dim=1)


class _NativeAdditive(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, query: Tensor, keys: Tensor, v: Tensor) -> Tensor:
        ctx.save_for_backward(query, keys, v)
        return layers.additive_forward(query, keys, v)

    @staticmethod
    def backward(ctx: Any, d_scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        refuse_second_order()
        query, keys, v = ctx.saved_tensors
        d_keys, d_v = v.new_zeros(keys.shape), v.new_zeros(len(keys), 1, len(v))
        return (
            layers.add_additive_gradients(query, keys, v, d_scores.contiguous(), d_keys, d_v),
            d_keys,
            d_v.sum((0, 1)),
        )
