"""v · tanh(query + key) for every query and key, without holding all the sums at once."""

from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from nmt.model import native

_CHUNK = 1 << 24  # sums at a time


def plain_additive_scores(query: Tensor, keys: Tensor, v: Tensor) -> Tensor:
    """query [B, Q, D] and keys [B, S, D] broadcast to [B, Q, S, D], and v makes that [B, Q, S]."""
    return (query[:, :, None] + keys[:, None]).tanh() @ v


def additive_scores(query: Tensor, keys: Tensor, v: Tensor) -> Tensor:
    """The same. The sums are not kept for the backward pass, but computed again."""
    if query.dim() != 3 or keys.dim() != 3 or not query.shape[::2] == keys.shape[::2] == (len(keys), len(v)):
        raise ValueError(f"expected [B, Q, D], [B, S, D] and [D], got {[list(x.shape) for x in (query, keys, v)]}")
    if native.handles(query):
        return _NativeAdditive.apply(query.contiguous(), keys.to(query.dtype).contiguous(), v.float().contiguous())
    chunks = query.split(max(1, _CHUNK // keys.numel()), dim=1)
    scores = [
        checkpoint(plain_additive_scores, chunk, keys, v, use_reentrant=False, preserve_rng_state=False)
        for chunk in chunks
    ]
    return torch.cat(scores, dim=1)


class _NativeAdditive(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, query: Tensor, keys: Tensor, v: Tensor) -> Tensor:
        ctx.save_for_backward(query, keys, v)
        scores = query.new_empty(len(query), query.size(1), keys.size(1))
        native.run("additive_forward", len(query), query, keys, v, scores, *scores.shape[1:], len(v))
        return scores

    @staticmethod
    def backward(ctx: Any, d_scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        query, keys, v = ctx.saved_tensors
        d_query, d_keys, d_v = v.new_zeros(query.shape), torch.empty_like(keys), v.new_zeros(len(query), len(v))
        tensors = (query, keys, v, d_scores.contiguous(), d_query, d_keys, d_v)
        native.run("additive_backward", len(query), *tensors, *d_scores.shape[1:], len(v))
        return d_query, d_keys, d_v.sum(0)
