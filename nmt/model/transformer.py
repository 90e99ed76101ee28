"""The Transformer (Vaswani et al. 2017)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from nmt.config.schema import ModelConfig
from nmt.model.attention import masked_softmax
from nmt.model.state import Decoded, pick_beams


def sinusoids(start: int, count: int, size: int, device: torch.device) -> Tensor:
    """[count, size]: column 2i is sin(position / 10000^(2i/size)), and column 2i+1 its cosine."""
    positions = torch.arange(start, start + count, device=device)[:, None]
    angles = positions / 10000 ** (torch.arange(0, size, 2, device=device) / size)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :size]


class KeysValues(NamedTuple):
    keys: Tensor  # [B, H, S, D/H]
    values: Tensor


def weigh(queries: Tensor, keys: Tensor, mask: Tensor | None) -> Tensor:
    """softmax(Q·Kᵀ / √dₖ), as [B, H, T, S]"""
    return masked_softmax(queries @ keys.mT / keys.size(-1) ** 0.5, mask)


class MultiHead(nn.Module):
    """[head₁; …; headₕ]·Wᴼ, where each head attends with its own projections of the queries, keys and values."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        size = config.hidden_size
        self.heads, self.dropout = config.attention.heads, config.attention.dropout
        self.query, self.key, self.value, self.output = (nn.Linear(size, size) for _ in range(4))

    def prepare(self, states: Tensor) -> KeysValues:
        return KeysValues(self._split(self.key(states)), self._split(self.value(states)))

    def queries(self, states: Tensor) -> Tensor:
        return self._split(self.query(states))

    def forward(self, states: Tensor, memory: KeysValues, mask: Tensor | None = None, causal: bool = False) -> Tensor:
        heads = self.attend(self.queries(states), *memory, mask, causal)
        return self.output(heads.transpose(1, 2).flatten(2))

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, causal: bool) -> Tensor:
        if causal:  # a position sees itself and those before it
            mask = queries.new_ones(1, 1, queries.size(2), keys.size(2), dtype=torch.bool).tril()
        return nn.functional.dropout(weigh(queries, keys, mask), self.dropout, self.training) @ values

    def _split(self, states: Tensor) -> Tensor:
        return states.unflatten(-1, (self.heads, -1)).transpose(1, 2)


class Residual(nn.Module):
    """x + block(norm(x)) with pre-norm, and norm(x + block(x)) with post-norm."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.norm_first = config.norm == "pre"
        self.norm = nn.LayerNorm(config.hidden_size)
        self.dropout = nn.Dropout(config.dropout)

    def before(self, states: Tensor) -> Tensor:
        return self.norm(states) if self.norm_first else states

    def after(self, states: Tensor, change: Tensor) -> Tensor:
        states = states + self.dropout(change)
        return states if self.norm_first else self.norm(states)

    def forward(self, states: Tensor, block: Callable[[Tensor], Tensor]) -> Tensor:
        return self.after(states, block(self.before(states)))


def _feed_forward(config: ModelConfig) -> nn.Module:
    size, inner = config.hidden_size, config.feedforward_size
    return nn.Sequential(nn.Linear(size, inner), nn.ReLU(), nn.Linear(inner, size))  # max(0, x·W₁ + b₁)·W₂ + b₂


def _final_norm(config: ModelConfig) -> nn.Module:
    return nn.LayerNorm(config.hidden_size) if config.norm == "pre" else nn.Identity()


def _with_positions(embedded: Tensor) -> Tensor:
    return embedded + sinusoids(0, embedded.size(1), embedded.size(2), embedded.device).to(embedded.dtype)


class EncoderLayer(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.attention, self.around_attention = MultiHead(config), Residual(config)
        self.feed_forward, self.around_feed_forward = _feed_forward(config), Residual(config)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        states = self.around_attention(states, lambda x: self.attention(x, self.attention.prepare(x), mask))
        return self.around_feed_forward(states, self.feed_forward)


class Source(NamedTuple):
    states: Tensor  # [B, S, D]
    mask: Tensor  # [B, 1, 1, S]


class TransformerEncoder(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.layers = nn.ModuleList(EncoderLayer(config) for _ in range(config.encoder_layers))
        self.norm = _final_norm(config)

    def forward(self, embedded: Tensor, mask: Tensor) -> Source:
        states, mask = _with_positions(embedded), mask[:, None, None]
        for layer in self.layers:
            states = layer(states, mask)
        return Source(self.norm(states), mask)


class DecoderLayer(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.self_attention, self.around_self_attention = MultiHead(config), Residual(config)
        self.source_attention, self.around_source_attention = MultiHead(config), Residual(config)
        self.feed_forward, self.around_feed_forward = _feed_forward(config), Residual(config)

    def forward(self, states: Tensor, source: KeysValues, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The new states [B, T, D], and the queries that were put to the source."""
        attention = self.self_attention
        states = self.around_self_attention(states, lambda x: attention(x, attention.prepare(x), causal=True))
        return self._read_source(states, source, mask)

    def step(self, states: Tensor, cache: Tensor, source: KeysValues, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """states [B, K, D]. The cache [B, K, 2, H, T, D/H] holds the earlier steps' keys and values."""
        rows = self.around_self_attention.before(states).flatten(0, 1)[:, None]  # each beam has its own past
        newest = torch.stack(self.self_attention.prepare(rows), dim=1).unflatten(0, states.shape[:2])
        cache = torch.cat([cache, newest], dim=-2)
        change = self.self_attention(rows, KeysValues(*cache.flatten(0, 1).unbind(1)))
        states = self.around_self_attention.after(states, change.view_as(states))
        return *self._read_source(states, source, mask), cache

    def _read_source(self, states: Tensor, source: KeysValues, mask: Tensor) -> tuple[Tensor, Tensor]:
        queries = self.around_source_attention.before(states)
        states = self.around_source_attention.after(states, self.source_attention(queries, source, mask))
        return self.around_feed_forward(states, self.feed_forward), queries


@dataclass(frozen=True)
class TransformerState:
    sources: list[KeysValues]
    mask: Tensor
    caches: list[Tensor]
    position: int = 0

    def reorder(self, parents: Tensor) -> "TransformerState":
        return replace(self, caches=[pick_beams(cache, parents) for cache in self.caches])

    def keep(self, sentences: Tensor) -> "TransformerState":
        sources = [KeysValues(keys[sentences], values[sentences]) for keys, values in self.sources]
        caches = [cache[sentences] for cache in self.caches]
        return TransformerState(sources, self.mask[sentences], caches, self.position)


class TransformerDecoder(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.layers = cast(
            list[DecoderLayer], nn.ModuleList(DecoderLayer(config) for _ in range(config.decoder_layers))
        )
        self.norm = _final_norm(config)

    def start(self, source: Source) -> TransformerState:
        sources = [layer.source_attention.prepare(source.states) for layer in self.layers]
        empty = torch.stack([each[:, :, :0] for each in sources[0]], dim=1)[:, None]
        return TransformerState(sources, source.mask, caches=[empty] * len(sources))

    def forward(self, embedded: Tensor, source: Source) -> Decoded:
        """Outside training, the weights are those of the top layer's attention over the source."""
        states = _with_positions(embedded)
        for layer, memory in zip(self.layers, self.start(source).sources, strict=True):
            states, queries = layer(states, memory, source.mask)
        top = layer.source_attention
        weights = None if self.training else weigh(top.queries(queries), memory.keys, source.mask)
        return Decoded(self.norm(states), weights)

    def step(
        self, embedded: Tensor, state: TransformerState, with_weights: bool = False
    ) -> tuple[Decoded, TransformerState]:
        states = embedded + sinusoids(state.position, 1, embedded.size(2), embedded.device).to(embedded.dtype)
        caches = []
        for layer, cache, memory in zip(self.layers, state.caches, state.sources, strict=True):
            states, queries, cache = layer.step(states, cache, memory, state.mask)
            caches.append(cache)
        weights = weigh(layer.source_attention.queries(queries), memory.keys, state.mask) if with_weights else None
        return Decoded(self.norm(states), weights), replace(state, caches=caches, position=state.position + 1)
