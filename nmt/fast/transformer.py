"""Stand-ins for the Transformer's attention and its decoder.

In decoding on a CPU, a query names the rows of keys and values that it may read: its *places*. So padding is never
touched, and a search moves only those numbers, where the plain decoder copies every layer's past at every step.
"""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from nmt.fast.products import compute_dtype
from nmt.kernels import binding
from nmt.kernels.layers import NOWHERE, attend_to_places
from nmt.model.state import Decoded, pick_beams
from nmt.model.transformer import KeysValues, MultiHead, Source, TransformerDecoder, sinusoids


def _uses_places(module: nn.Module, states: Tensor) -> bool:
    is_decoding = not (module.training or torch.is_grad_enabled())
    return is_decoding and binding.handles(states) and compute_dtype(states) == torch.float32


def _places_of(mask: Tensor) -> Tensor:
    """mask [B, 1 or Q, S] gives each allowed key's row among the B·S."""
    rows = torch.arange(len(mask) * mask.size(2), dtype=torch.int32).view(len(mask), 1, -1)
    return torch.where(mask, rows, NOWHERE)


def _as_rows(heads: Tensor) -> Tensor:
    """[B, H, S, D/H] to [B·S, D]. It undoes `MultiHead._split`, and so copies nothing."""
    return heads.transpose(1, 2).flatten(2).flatten(0, 1).contiguous()


class FastMultiHead(MultiHead):
    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, causal: bool) -> Tensor:
        if _uses_places(self, queries):
            batch, _, count, size = queries.shape
            allowed = torch.ones(batch, count, keys.size(2), dtype=torch.bool) if mask is None else mask[:, 0]
            places = _places_of(allowed.tril() if causal else allowed)
            rows = _as_rows(queries).view(batch, count, -1), _as_rows(keys), _as_rows(values)
            return attend_to_places(*rows, places, self.heads).unflatten(-1, (-1, size)).transpose(1, 2)
        # On a CPU, the fused kernel is several times faster in float32 than in 16 bits.
        if queries.is_cpu and queries.dtype.itemsize == 2:
            queries, keys, values = queries.float(), keys.float(), values.float()
        with torch.autocast("cpu", enabled=False):
            dropout = self.dropout if self.training else 0.0
            return nn.functional.scaled_dot_product_attention(queries, keys, values, mask, dropout, causal)

    def read(self, states: Tensor, keys: Tensor, values: Tensor, places: Tensor) -> Tensor:
        """As `forward`, with keys and values in rows [M, D]."""
        return self.output(attend_to_places(self.query(states), keys, values, places, self.heads))


class _Past:
    """The keys and values of every hypothesis at every step so far, as [layers, 2, rows, D]. It only grows."""

    def __init__(self, layers: int, size: int) -> None:
        self.rows, self.used = torch.empty(layers, 2, 0, size), 0

    def claim(self, count: int, steps_ahead: int) -> slice:
        """Makes room for `count` more rows."""
        start, self.used = self.used, self.used + count
        if self.used > self.rows.size(2):
            earlier, (layers, _, _, size) = self.rows[:, :, :start], self.rows.shape
            self.rows = torch.empty(layers, 2, self.used + count * steps_ahead, size)
            self.rows[:, :, :start] = earlier
        return slice(start, self.used)


@dataclass(frozen=True)
class _PlacesState:
    sources: list[KeysValues]
    source_places: Tensor  # [B, 1, S]
    past: _Past
    past_places: Tensor  # [B, K, T]

    def reorder(self, parents: Tensor) -> "_PlacesState":
        return replace(self, past_places=pick_beams(self.past_places, parents))

    def keep(self, sentences: Tensor) -> "_PlacesState":
        return replace(self, source_places=self.source_places[sentences], past_places=self.past_places[sentences])


class FastTransformerDecoder(TransformerDecoder):
    layers: list[Any]

    def start(self, source: Source) -> Any:
        state = super().start(source)
        if not _uses_places(self, source.states):
            return state
        batch, _, size = source.states.shape
        nothing_yet = torch.empty(batch, 1, 0, dtype=torch.int32)
        return _PlacesState(state.sources, _places_of(source.mask[:, 0]), _Past(len(self.layers), size), nothing_yet)

    def step(self, embedded: Tensor, state: Any, with_weights: bool = False) -> tuple[Decoded, Any]:
        if not isinstance(state, _PlacesState):
            return super().step(embedded, state, with_weights)
        assert not with_weights, "`forward` gives the weights"
        (batch, beams, size), position = embedded.shape, state.past_places.size(2)
        # A search's first step has one hypothesis a sentence, and the rest about as many steps as the source.
        newest = state.past.claim(batch * beams, steps_ahead=position and max(position, state.source_places.size(2)))
        own_places = torch.arange(newest.start, newest.stop, dtype=torch.int32).view(batch, beams, 1)
        places = torch.cat([state.past_places, own_places], dim=2)

        states = embedded + sinusoids(position, 1, size, embedded.device)
        for layer, (keys, values), source in zip(self.layers, state.past.rows, state.sources, strict=True):
            attention, around = layer.self_attention, layer.around_self_attention
            inputs = around.before(states)
            keys[newest], values[newest] = attention.key(inputs).flatten(0, 1), attention.value(inputs).flatten(0, 1)
            states = around.after(states, attention.read(inputs, keys, values, places))
            attention, around = layer.source_attention, layer.around_source_attention
            change = attention.read(around.before(states), *map(_as_rows, source), state.source_places)
            states = layer.around_feed_forward(around.after(states, change), layer.feed_forward)
        return Decoded(self.norm(states)), replace(state, past_places=places)
