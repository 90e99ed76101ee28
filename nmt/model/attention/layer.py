"""The attention module. It stores nothing between calls: `prepare` returns a memory that `attend` reads."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from nmt.model.attention.masking import as_mask
from nmt.model.attention.registry import find_score
from nmt.model.attention.windows import MonotonicWindow, PredictiveWindow, Window
from nmt.model.dropout import Dropout
from nmt.model.products import Linear, product


class Memory(NamedTuple):
    """A batch of sources, ready to be attended to. Each head of a sentence has a row of its own."""

    keys: Tensor  # [B·H, S, D]
    values: Tensor  # [B·H, D, S]
    mask: Tensor  # [B·H, 1 or Q, S]
    heads: int

    def keep(self, sentences: Tensor) -> "Memory":
        rows = (sentences[:, None] * self.heads + torch.arange(self.heads, device=sentences.device)).flatten()
        return Memory(self.keys[rows], self.values.mT[rows].mT, self.mask[rows], self.heads)


class Attention(nn.Module):
    """The options mean what the config keys of the same names do. `value_size` is used by several heads."""

    def __init__(
        self,
        query_size: int,
        key_size: int,
        score: str = "scaled_general",
        *,
        size: int | None = None,
        heads: int = 1,
        value_size: int | None = None,
        window: str = "global",
        window_size: int = 10,
        selection: str = "soft",
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        if heads < 1 or query_size % heads:
            raise ValueError(f"{heads} heads do not divide a query of width {query_size}")
        if selection not in ("soft", "hard"):
            raise ValueError(f"selection must be soft or hard, not {selection!r}")
        self.heads, self.is_hard = heads, selection == "hard"
        if heads > 1:
            value_size = value_size or key_size
            self.to_queries = Linear(query_size, query_size, bias=False)
            self.to_keys = Linear(key_size, query_size, bias=False)
            self.to_values = Linear(value_size, query_size, bias=False)
            self.to_context = Linear(query_size, value_size, bias=False)
            query_size = key_size = query_size // heads
        self.score = find_score(score)(query_size, key_size, size or query_size)
        self.window = _build_window(window, window_size, query_size)
        self.dropout = Dropout(dropout)

    def forward(
        self, query: Tensor, keys: Tensor, values: Tensor | None = None, valid: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """`prepare` and `attend` in one call."""
        return self.attend(query, self.prepare(keys, valid, values))

    def prepare(self, keys: Tensor, valid: Tensor | None = None, values: Tensor | None = None) -> Memory:
        """keys [B, S, D], which are also the values unless those are given. `valid` is as in `masked_softmax`."""
        values = keys if values is None else values
        if valid is None:
            valid = torch.ones(keys.shape[:2], dtype=torch.bool, device=keys.device)
        mask = as_mask(valid, keys.size(1))
        if self.heads > 1:
            keys, values = self._split_heads(self.to_keys(keys)), self._split_heads(self.to_values(values))
            mask = mask.repeat_interleave(self.heads, dim=0)
        return Memory(self.score.prepare(keys), values.mT, mask, self.heads)

    def attend(self, query: Tensor, memory: Memory, position: int | None = None) -> tuple[Tensor, Tensor]:
        """query [B, Q, D] gives the context [B, Q, D] and the weights [B, H, Q, S].

        The Q queries are target positions 0 to Q − 1, or else beams that all stand at `position`.
        """
        if query.dim() != 3:
            raise ValueError(f"a query is [B, Q, D], not {list(query.shape)}: for one query, pass query[:, None]")
        if self.heads > 1:
            query = self._split_heads(self.to_queries(query))
        weights = self.window(self.score(query, memory.keys), memory.mask, query, position)
        if self.is_hard:
            weights = _choose_one(weights, sample=self.training)
        context = product(self.dropout(weights), memory.values)
        if self.heads > 1:
            context = self.to_context(context.unflatten(0, (-1, self.heads)).transpose(1, 2).flatten(2))
        return context, weights.unflatten(0, (-1, self.heads))

    def _split_heads(self, states: Tensor) -> Tensor:
        """[B, N, D] to [B·H, N, D/H]"""
        return states.unflatten(-1, (self.heads, -1)).transpose(1, 2).flatten(0, 1)


def _build_window(kind: str, size: int, query_size: int) -> Window:
    if kind == "global":
        return Window()
    if kind not in ("local_m", "local_p") or size < 1:
        raise ValueError(f"window must be global, or local_m or local_p of size 1 or more, not {kind!r} of {size}")
    return MonotonicWindow(size) if kind == "local_m" else PredictiveWindow(size, query_size)


def _choose_one(weights: Tensor, sample: bool) -> Tensor:
    """Straight-through hard attention: the value is one-hot, and the gradient is that of the soft weights."""
    odds = weights.detach().float()
    if sample:  # the largest of weight / Exp(1) is a draw from the weights
        odds = odds / torch.empty_like(odds).exponential_().clamp_min_(1e-20)
    chosen = torch.zeros_like(weights).scatter_(-1, odds.argmax(-1, keepdim=True), 1.0) * (weights > 0)
    return chosen + (weights - weights.detach())
