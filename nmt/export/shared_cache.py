"""Steps a Transformer's decoder with one cache for each sentence, which its hypotheses share.

The plain decoder gives each hypothesis its own keys and values, so a search copies them all at every step, and
multiplies them one row at a time. Here each step appends its K tokens to the sentence's cache, and a hypothesis only
marks which of the N entries are its own. The others are masked out.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from nmt.model.state import Decoded, pick_beams
from nmt.model.transformer import KeysValues, Source, TransformerDecoder, weigh

_MASKED = -1e30


@dataclass(frozen=True)
class SharedCacheState:
    """Holds what the decoder carries from one step to the next."""

    sources: list[KeysValues]
    mask: Tensor  # [B, 1, 1, S]
    past: list[KeysValues]  # [B, H, N, D/H] for each layer
    is_own: Tensor  # [B, K, N]: 1 for a hypothesis's own entries, and otherwise 0
    position: int = 0

    def reorder(self, parents: Tensor) -> "SharedCacheState":
        """Returns the state of the new beam. `parents` [B, K] names the old hypothesis that each new one continues."""
        return replace(self, is_own=pick_beams(self.is_own, parents))


class SharedCacheDecoder(nn.Module):
    """Runs a plain decoder's layers on a `SharedCacheState`."""

    def __init__(self, plain: TransformerDecoder) -> None:
        super().__init__()
        self.plain = plain

    def start(self, source: Source) -> SharedCacheState:
        """Projects the source for each layer, and returns the state with empty caches."""
        sources = self.plain.start(source).sources
        past = [KeysValues(keys[:, :, :0], values[:, :, :0]) for keys, values in sources]
        return SharedCacheState(sources, source.mask, past, source.mask[:, 0, :, :0].to(source.states.dtype))

    def step(self, embedded: Tensor, state: SharedCacheState) -> tuple[Decoded, SharedCacheState]:
        """Advances each hypothesis by its last token's embedding [B, K, D]."""
        beams = torch.arange(embedded.size(1))
        newest = (beams[:, None] == beams).to(embedded.dtype).expand(embedded.size(0), -1, -1)
        is_own = torch.cat([state.is_own, newest], dim=2)
        states, by_position = self.plain.positions(embedded, state.position, 1)
        bias = ((1 - is_own) * _MASKED)[:, None]
        if by_position is not None:
            positions = (is_own.cumsum(2).long() - 1).clamp(min=0)
            bias = bias + nn.functional.embedding(positions, by_position[:, 0].T).permute(0, 3, 1, 2)
        past = []
        for layer, earlier, source in zip(self.plain.layers, state.past, state.sources, strict=True):
            rows = layer.around_self_attention.before(states)
            keys, values = layer.self_attention.prepare(rows)
            past.append(KeysValues(torch.cat([earlier.keys, keys], 2), torch.cat([earlier.values, values], 2)))
            states = layer.around_self_attention.after(states, layer.self_attention(rows, past[-1], bias=bias))
            states, queries = layer._read_source(states, source, state.mask)
        weights = weigh(layer.source_attention.queries(queries), source.keys, state.mask)
        state = replace(state, past=past, is_own=is_own, position=state.position + 1)
        return Decoded(self.plain.norm(states), weights), state
