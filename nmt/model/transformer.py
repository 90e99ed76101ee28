"""Defines the Transformer. Section numbers refer to Vaswani et al. (2017), and later variants name their papers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from nmt.config.schema import ModelConfig
from nmt.model.attention import masked_softmax
from nmt.model.state import Decoded, pick_beams

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,  # max(0, x)
    "gelu": nn.GELU,  # x·Φ(x)
    "gelu_tanh": partial(nn.GELU, approximate="tanh"),
    "swish": nn.SiLU,  # x·σ(x)
}


def sinusoids(start: int, count: int, size: int, device: torch.device) -> Tensor:
    """Returns the positional encodings [count, size] of the positions from `start` on (§3.5).

    Column 2i is sin(position / 10000^(2i/size)), and column 2i+1 is the cosine of the same angle.
    """
    positions = torch.arange(start, start + count, device=device)[:, None]
    angles = positions / 10000 ** (torch.arange(0, size, 2, device=device) / size)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :size]


class SinusoidalPositions(nn.Module):
    """Tells a stack of layers where each token stands, by adding a fixed encoding to its embedding (§3.5)."""

    def forward(self, embedded: Tensor, start: int, count: int) -> tuple[Tensor, None]:
        """Returns the first layer's input for `count` positions from `start` on, and no attention bias."""
        return embedded + sinusoids(start, count, embedded.size(2), embedded.device).to(embedded.dtype), None


class RelativePositions(nn.Module):
    """Tells a stack of layers how far apart two tokens are, by a learnt bias on their self-attention score.

    Each head has one number for each distance, and all layers share them, as in T5 (Raffel et al. 2020, §2.1).
    Distances beyond `max_distance` count as that one (Shaw et al. 2018, §3.2).
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.limit = config.max_distance
        # Each head starts with a preference for near tokens, and no two with the same (Press et al. 2022).
        slopes = 0.5 ** torch.arange(config.attention.heads)
        self.distance_bias = nn.Parameter(-torch.arange(-self.limit, self.limit + 1).abs()[:, None] * slopes)

    def forward(self, embedded: Tensor, start: int, count: int) -> tuple[Tensor, Tensor]:
        """Returns the embeddings as they are, and the bias [H, count, start + count] of the queries from `start` on."""
        keys = torch.arange(start + count, device=embedded.device)
        queries = torch.arange(start, start + count, device=embedded.device)
        distances = (keys - queries[:, None]).clamp(-self.limit, self.limit)
        return embedded, nn.functional.embedding(distances + self.limit, self.distance_bias).permute(2, 0, 1)


def _positions(config: ModelConfig) -> nn.Module:
    return RelativePositions(config) if config.positions == "relative" else SinusoidalPositions()


class KeysValues(NamedTuple):
    """Holds the projected keys and values of one attention block, split into heads."""

    keys: Tensor  # [B, H, S, D/H]
    values: Tensor  # [B, H, S, D/H]


def weigh(queries: Tensor, keys: Tensor, mask: Tensor | None, bias: Tensor | None = None) -> Tensor:
    """Returns the attention weights softmax(Q·Kᵀ / √dₖ) as [B, H, T, S] (§3.2.1). A bias [H, T, S] joins the scores."""
    scores = queries @ keys.mT / keys.size(-1) ** 0.5
    return masked_softmax(scores if bias is None else scores + bias.to(scores.dtype), mask)


class MultiHead(nn.Module):
    """Attends with several heads, each with its own projections of the queries, keys and values (§3.2.2).

    The result is [head₁; …; headₕ]·Wᴼ. The shapes give a head the width D/H, which `head_size` may change.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        size = config.hidden_size
        self.heads, self.dropout = config.attention.heads, config.attention.dropout
        inner = self.heads * (config.attention.head_size or size // self.heads)
        self.query, self.key, self.value = (nn.Linear(size, inner) for _ in range(3))
        self.output = nn.Linear(inner, size)

    def prepare(self, states: Tensor) -> KeysValues:
        """Projects the states [B, S, D] that are attended to into keys and values."""
        return KeysValues(self._split(self.key(states)), self._split(self.value(states)))

    def queries(self, states: Tensor) -> Tensor:
        """Projects the states [B, T, D] that attend into queries [B, H, T, D/H]."""
        return self._split(self.query(states))

    def forward(
        self,
        states: Tensor,
        memory: KeysValues,
        mask: Tensor | None = None,
        causal: bool = False,
        bias: Tensor | None = None,
    ) -> Tensor:
        """Lets states [B, T, D] attend to the prepared keys and values, and returns [B, T, D]."""
        heads = self.attend(self.queries(states), *memory, mask, causal, bias)
        return self.output(heads.transpose(1, 2).flatten(2))

    def attend(
        self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, causal: bool, bias: Tensor | None
    ) -> Tensor:
        """Returns each head's weighted sum of the values, as [B, H, T, D/H]."""
        if causal:  # a position sees itself and those before it
            mask = queries.new_ones(1, 1, queries.size(2), keys.size(2), dtype=torch.bool).tril()
        return nn.functional.dropout(weigh(queries, keys, mask, bias), self.dropout, self.training) @ values

    def _split(self, states: Tensor) -> Tensor:
        return states.unflatten(-1, (self.heads, -1)).transpose(1, 2)


class RmsNorm(nn.Module):
    """Normalises as layer normalisation does, but subtracts no mean and adds no bias (Zhang and Sennrich 2019)."""

    EPSILON = 1e-6

    def __init__(self, size: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(size))

    def forward(self, states: Tensor) -> Tensor:
        """Returns g·x / √mean(x²) for states [..., D]."""
        x = states.to(self.weight.dtype)  # squares would overflow 16 bits
        return (self.weight * x * (x.square().mean(-1, keepdim=True) + self.EPSILON).rsqrt()).to(states.dtype)


def _norm(config: ModelConfig) -> nn.Module:
    return RmsNorm(config.hidden_size) if config.norm_type == "rms" else nn.LayerNorm(config.hidden_size)


class Residual(nn.Module):
    """Puts a residual connection and layer normalisation around a block (§3.1).

    The paper's post-norm is norm(x + block(x)). Pre-norm, which trains more easily, is x + block(norm(x)).
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.norm_first = config.norm == "pre"
        self.norm = _norm(config)
        self.dropout = nn.Dropout(config.dropout)

    def before(self, states: Tensor) -> Tensor:
        """Returns the block's input."""
        return self.norm(states) if self.norm_first else states

    def after(self, states: Tensor, change: Tensor) -> Tensor:
        """Adds the block's output `change` to the states that went in."""
        states = states + self.dropout(change)
        return states if self.norm_first else self.norm(states)

    def forward(self, states: Tensor, block: Callable[[Tensor], Tensor]) -> Tensor:
        """Runs the block on states [B, T, D], between `before` and `after`."""
        return self.after(states, block(self.before(states)))


class GatedFeedForward(nn.Module):
    """Lets a feed-forward block's activations gate a second projection of its input (Shazeer 2020)."""

    def __init__(self, size: int, inner: int, activation: nn.Module) -> None:
        super().__init__()
        self.gate, self.activation, self.value = nn.Linear(size, inner), activation, nn.Linear(size, inner)
        self.output = nn.Linear(inner, size)

    def forward(self, states: Tensor) -> Tensor:
        """Returns (f(x·W) ⊙ x·V)·W₂ for states [B, T, D]."""
        return self.output(self.activation(self.gate(states)) * self.value(states))


def _feed_forward(config: ModelConfig) -> nn.Module:
    """Builds the position-wise feed-forward block (§3.3)."""
    size, inner, activation = config.hidden_size, config.feedforward_size, ACTIVATIONS[config.activation]()
    if config.gated_feedforward:
        return GatedFeedForward(size, inner, activation)
    return nn.Sequential(nn.Linear(size, inner), activation, nn.Linear(inner, size))  # f(x·W₁ + b₁)·W₂ + b₂


def _final_norm(config: ModelConfig) -> nn.Module:
    return _norm(config) if config.norm == "pre" else nn.Identity()


class EncoderLayer(nn.Module):
    """Applies self-attention and then a feed-forward block (§3.1)."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.attention, self.around_attention = MultiHead(config), Residual(config)
        self.feed_forward, self.around_feed_forward = _feed_forward(config), Residual(config)

    def forward(self, states: Tensor, mask: Tensor, bias: Tensor | None) -> Tensor:
        """Returns the new states [B, S, D]. The mask is [B, 1, 1, S], and the bias is that of relative positions."""
        states = self.around_attention(states, lambda x: self.attention(x, self.attention.prepare(x), mask, bias=bias))
        return self.around_feed_forward(states, self.feed_forward)


class Source(NamedTuple):
    """Holds the encoder's output, which the decoder attends to."""

    states: Tensor  # [B, S, D]
    mask: Tensor  # [B, 1, 1, S]


class TransformerEncoder(nn.Module):
    """Adds positions to the source's embeddings, and runs the encoder layers over them."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.positions = _positions(config)
        self.layers = nn.ModuleList(EncoderLayer(config) for _ in range(config.encoder_layers))
        self.norm = _final_norm(config)

    def forward(self, embedded: Tensor, mask: Tensor) -> Source:
        """Encodes embeddings [B, S, D]. The mask [B, S] marks the real tokens."""
        states, bias = self.positions(embedded, 0, embedded.size(1))
        mask = mask[:, None, None]
        for layer in self.layers:
            states = layer(states, mask, bias)
        return Source(self.norm(states), mask)


class DecoderLayer(nn.Module):
    """Applies causal self-attention, attention over the source, and a feed-forward block (§3.1)."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.self_attention, self.around_self_attention = MultiHead(config), Residual(config)
        self.source_attention, self.around_source_attention = MultiHead(config), Residual(config)
        self.feed_forward, self.around_feed_forward = _feed_forward(config), Residual(config)

    def forward(self, states: Tensor, source: KeysValues, mask: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor]:
        """Returns the new states [B, T, D], and the states with which the layer attended to the source."""
        attention = self.self_attention
        states = self.around_self_attention(
            states, lambda x: attention(x, attention.prepare(x), causal=True, bias=bias)
        )
        return self._read_source(states, source, mask)

    def step(
        self, states: Tensor, cache: Tensor, source: KeysValues, mask: Tensor, bias: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Does what `forward` does for only the newest token of K hypotheses, and also returns the longer cache.

        The states are [B, K, D]. The cache [B, K, 2, H, T, D/H] holds the earlier steps' keys and values, so that they
        are not computed again.
        """
        rows = self.around_self_attention.before(states).flatten(0, 1)[:, None]  # each hypothesis has its own past
        newest = torch.stack(self.self_attention.prepare(rows), dim=1).unflatten(0, states.shape[:2])
        cache = torch.cat([cache, newest], dim=-2)
        change = self.self_attention(rows, KeysValues(*cache.flatten(0, 1).unbind(1)), bias=bias)
        states = self.around_self_attention.after(states, change.view_as(states))
        return *self._read_source(states, source, mask), cache

    def _read_source(self, states: Tensor, source: KeysValues, mask: Tensor) -> tuple[Tensor, Tensor]:
        queries = self.around_source_attention.before(states)
        states = self.around_source_attention.after(states, self.source_attention(queries, source, mask))
        return self.around_feed_forward(states, self.feed_forward), queries


@dataclass(frozen=True)
class TransformerState:
    """Holds what the decoder carries from one step to the next. It is a `DecoderState`."""

    sources: list[KeysValues]  # the source, as each layer attends to it
    mask: Tensor  # [B, 1, 1, S]
    caches: list[Tensor]  # [B, K, 2, H, T, D/H]: each layer's keys and values of the T tokens so far
    position: int = 0

    def reorder(self, parents: Tensor) -> "TransformerState":
        """Returns the state of the new beam. `parents` [B, K] names the old hypothesis that each new one continues."""
        return replace(self, caches=[pick_beams(cache, parents) for cache in self.caches])

    def keep(self, sentences: Tensor) -> "TransformerState":
        """Returns the state of only the sentences at these indices."""
        sources = [KeysValues(keys[sentences], values[sentences]) for keys, values in self.sources]
        caches = [cache[sentences] for cache in self.caches]
        return TransformerState(sources, self.mask[sentences], caches, self.position)


class TransformerDecoder(nn.Module):
    """Adds positions to the target's embeddings, and runs the decoder layers over them."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.positions = _positions(config)
        layers = nn.ModuleList(DecoderLayer(config) for _ in range(config.decoder_layers))
        self.layers = cast(list[DecoderLayer], layers)
        self.norm = _final_norm(config)

    def start(self, source: Source) -> TransformerState:
        """Projects the source for each layer, and returns the state with empty caches."""
        sources = [layer.source_attention.prepare(source.states) for layer in self.layers]
        empty = torch.stack([tensor[:, :, :0] for tensor in sources[0]], dim=1)[:, None]
        return TransformerState(sources, source.mask, caches=[empty] * len(sources))

    def forward(self, embedded: Tensor, source: Source) -> Decoded:
        """Decodes all target embeddings [B, T, D] at once, by teacher forcing.

        Outside training, it also returns the weights of the top layer's attention over the source.
        """
        states, bias = self.positions(embedded, 0, embedded.size(1))
        for layer, memory in zip(self.layers, self.start(source).sources, strict=True):
            states, queries = layer(states, memory, source.mask, bias)
        top = layer.source_attention
        weights = None if self.training else weigh(top.queries(queries), memory.keys, source.mask)
        return Decoded(self.norm(states), weights)

    def step(
        self, embedded: Tensor, state: TransformerState, with_weights: bool = False
    ) -> tuple[Decoded, TransformerState]:
        """Advances each hypothesis by its last token's embedding [B, K, D]. Attention weights come only on request."""
        states, bias = self.positions(embedded, state.position, 1)
        caches = []
        for layer, cache, memory in zip(self.layers, state.caches, state.sources, strict=True):
            states, queries, cache = layer.step(states, cache, memory, state.mask, bias)
            caches.append(cache)
        weights = weigh(layer.source_attention.queries(queries), memory.keys, state.mask) if with_weights else None
        return Decoded(self.norm(states), weights), replace(state, caches=caches, position=state.position + 1)
