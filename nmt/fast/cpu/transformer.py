"""Decodes with a Transformer on a CPU, in fp32 or int8, without ever copying its cache of keys and values.

Each query comes with the indices of the rows of keys and values that it may read. So padding is never touched, and a
search reorders only those indices, where the plain decoder copies every layer's cache at every step.
"""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from nmt.kernels.layers import NO_ROW, indexed_attention
from nmt.model.state import Decoded, pick_beams
from nmt.model.transformer import KeysValues, MultiHead, Source, TransformerDecoder


def _indices_of(mask: Tensor) -> Tensor:
    """Turns a mask [B, 1 or Q, S] into each allowed key's row among the B·S."""
    rows = torch.arange(len(mask) * mask.size(2), dtype=torch.int32).view(len(mask), 1, -1)
    return torch.where(mask, rows, NO_ROW)


def _as_rows(heads: Tensor) -> Tensor:
    """Turns [B, H, S, D/H] into [B·S, D]. It undoes `MultiHead._split`, and so copies nothing."""
    return heads.transpose(1, 2).flatten(2).flatten(0, 1).contiguous()


class IndexedMultiHead(MultiHead):
    """Attends to the allowed rows alone. It has no backward pass and no dropout."""

    def attend(
        self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, causal: bool, bias: Tensor | None
    ) -> Tensor:
        """Turns the mask into indices, and attends to those rows."""
        batch, _, count, size = queries.shape
        allowed = torch.ones(batch, count, keys.size(2), dtype=torch.bool) if mask is None else mask[:, 0]
        indices = _indices_of(allowed.tril() if causal else allowed)
        rows = _as_rows(queries).view(batch, count, -1), _as_rows(keys), _as_rows(values)
        return indexed_attention(*rows, indices, self.heads, bias).unflatten(-1, (-1, size)).transpose(1, 2)

    def read(self, states: Tensor, keys: Tensor, values: Tensor, indices: Tensor, bias: Tensor | None = None) -> Tensor:
        """Does what `forward` does, with keys and values as rows [M, D]."""
        return self.output(indexed_attention(self.query(states), keys, values, indices, self.heads, bias))


class _Cache:
    """Holds the keys and values of every hypothesis at every step so far, as [layers, 2, rows, D]. It only grows."""

    def __init__(self, layers: int, size: int) -> None:
        self.rows, self.used = torch.empty(layers, 2, 0, size), 0

    def allocate(self, count: int, steps_ahead: int) -> slice:
        """Returns `count` more rows. If it has to grow, it leaves room for as many at `steps_ahead` further steps."""
        start, self.used = self.used, self.used + count
        if self.used > self.rows.size(2):
            earlier, (layers, _, _, size) = self.rows[:, :, :start], self.rows.shape
            self.rows = torch.empty(layers, 2, self.used + count * steps_ahead, size)
            self.rows[:, :, :start] = earlier
        return slice(start, self.used)


@dataclass(frozen=True)
class _IndexedState:
    sources: list[KeysValues]
    source_indices: Tensor  # [B, 1, S]
    cache: _Cache
    cache_indices: Tensor  # [B, K, T]

    def reorder(self, parents: Tensor) -> "_IndexedState":
        return replace(self, cache_indices=pick_beams(self.cache_indices, parents))

    def keep(self, sentences: Tensor) -> "_IndexedState":
        return replace(self, source_indices=self.source_indices[sentences], cache_indices=self.cache_indices[sentences])


class IndexedTransformerDecoder(TransformerDecoder):
    """Steps with one cache for all hypotheses, in which each knows the indices of its own past."""

    layers: list[Any]

    def start(self, source: Source) -> Any:
        """Returns the state before the first step, with an empty cache."""
        batch, size = len(source.states), self.layers[0].self_attention.key.out_features
        cache, no_past = _Cache(len(self.layers), size), torch.empty(batch, 1, 0, dtype=torch.int32)
        return _IndexedState(super().start(source).sources, _indices_of(source.mask[:, 0]), cache, no_past)

    def step(self, embedded: Tensor, state: Any, with_weights: bool = False) -> tuple[Decoded, Any]:
        """Takes one step for embedded [B, K, D], and adds each hypothesis's keys and values to the cache."""
        assert not with_weights, "`forward` gives the weights"
        (batch, beams, _), position = embedded.shape, state.cache_indices.size(2)
        # A search's first step has one hypothesis a sentence. The beam then takes about as many steps as the source.
        steps_ahead = max(position, state.source_indices.size(2)) if position else 0
        newest = state.cache.allocate(batch * beams, steps_ahead)
        new_indices = torch.arange(newest.start, newest.stop, dtype=torch.int32).view(batch, beams, 1)
        indices = torch.cat([state.cache_indices, new_indices], dim=2)

        states, bias = self.positions(embedded, position, 1)
        for layer, (keys, values), source in zip(self.layers, state.cache.rows, state.sources, strict=True):
            attention, around = layer.self_attention, layer.around_self_attention
            inputs = around.before(states)
            keys[newest], values[newest] = attention.key(inputs).flatten(0, 1), attention.value(inputs).flatten(0, 1)
            states = around.after(states, attention.read(inputs, keys, values, indices, bias))
            attention, around = layer.source_attention, layer.around_source_attention
            change = attention.read(around.before(states), *map(_as_rows, source), state.source_indices)
            states = layer.around_feed_forward(around.after(states, change), layer.feed_forward)
        return Decoded(self.norm(states)), replace(state, cache_indices=indices)
