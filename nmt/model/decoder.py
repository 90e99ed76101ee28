"""The recurrent decoders. They differ in when they attend: after the recurrence, before it, or never."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from nmt.config.schema import ModelConfig
from nmt.model.attention.layer import Attention, Memory
from nmt.model.bridge import Bridge
from nmt.model.deferred import deferring_gradients
from nmt.model.dropout import Dropout
from nmt.model.encoder import Encoded
from nmt.model.products import Linear
from nmt.model.recurrence import CellState
from nmt.model.stack import Query, Stack
from nmt.model.state import Decoded, pick_beams


@dataclass(frozen=True)
class RnnState:
    cells: list[CellState]
    carried: Tensor
    """[B, K, D] for the next step: Luong's attentional output, Bahdanau's query, or the fixed summary."""
    memory: Memory | None
    position: int = 0

    def reorder(self, parents: Tensor) -> "RnnState":
        cells = [CellState(*(pick_beams(part, parents) for part in cell if part is not None)) for cell in self.cells]
        return replace(self, cells=cells, carried=pick_beams(self.carried, parents))

    def keep(self, sentences: Tensor) -> "RnnState":
        cells = [CellState(*(part[sentences] for part in cell if part is not None)) for cell in self.cells]
        memory = self.memory.keep(sentences) if self.memory else None
        return RnnState(cells, self.carried[sentences], memory, self.position)

    def advance(self, cells: list[CellState], carried: Tensor) -> "RnnState":
        return RnnState(cells, carried, self.memory, self.position + 1)


class RnnDecoder(nn.Module):
    """What the three share. `feed_size` is the width of what joins the embedding at the first layer."""

    def __init__(self, config: ModelConfig, feed_size: int) -> None:
        super().__init__()
        self.bridge = Bridge(config)
        self.stack = Stack(config, feed_size)
        self.combine = Linear(2 * config.hidden_size, config.embedding_size, bias=False)
        self.squash = nn.LayerNorm(config.embedding_size) if config.residual else nn.Tanh()
        self.dropout = Dropout(config.dropout)

    def start(self, encoded: Encoded) -> RnnState:
        raise NotImplementedError

    def step(self, embedded: Tensor, state: RnnState) -> tuple[Decoded, RnnState]:
        """embedded [B, K, D]: the last piece of each of K hypotheses."""
        raise NotImplementedError

    def forward(self, embedded: Tensor, encoded: Encoded) -> Decoded:
        """Teacher forcing over embedded [B, T, D], one step after another."""
        state = self.start(encoded)
        steps = []
        with deferring_gradients():
            for piece in embedded.split(1, dim=1):
                decoded, state = self.step(piece, state)
                steps.append(decoded)
        weights = [step.weights for step in steps if step.weights is not None]
        return Decoded(torch.cat([step.features for step in steps], 1), torch.cat(weights, 2) if weights else None)

    def read_out(self, top: Tensor, context: Tensor) -> Tensor:
        """The attentional layer: what the output layer sees of the decoder's state and of the source."""
        return self.dropout(self.squash(self.combine(torch.cat([top, context], dim=-1))))


class LuongDecoder(RnnDecoder):
    """Runs the recurrence, then attends with the new state."""

    def __init__(self, config: ModelConfig) -> None:
        self.input_feeding = config.attention.input_feeding
        super().__init__(config, feed_size=config.embedding_size if self.input_feeding else 0)
        self.query = Query(config)
        self.attention = _build_attention(config)

    def start(self, encoded: Encoded) -> RnnState:
        summary, hidden = self.bridge(encoded)
        nothing_yet = summary.new_zeros(len(summary), 1, self.combine.out_features)
        return RnnState(self.stack.start(hidden), nothing_yet, self.attention.prepare(encoded.states, encoded.mask))

    def step(self, embedded: Tensor, state: RnnState) -> tuple[Decoded, RnnState]:
        outputs, cells = self.stack.step(embedded, state.carried if self.input_feeding else None, state.cells)
        decoded = self._attend(outputs, state.memory, state.position)
        return decoded, state.advance(cells, decoded.features)

    def forward(self, embedded: Tensor, encoded: Encoded) -> Decoded:
        if self.input_feeding:
            return super().forward(embedded, encoded)
        # Nothing flows from attention back into the recurrence, so all T positions go at once.
        state = self.start(encoded)
        return self._attend(self.stack(embedded, None, state.cells), state.memory, None)

    def _attend(self, outputs: list[Tensor], memory: Memory | None, position: int | None) -> Decoded:
        assert memory is not None
        context, weights = self.attention.attend(self.query(outputs), memory, position)
        return Decoded(self.read_out(outputs[-1], context), weights)


class BahdanauDecoder(RnnDecoder):
    """Attends with the previous state, then runs the recurrence on the embedding and the context."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config, feed_size=config.hidden_size)
        self.query = Query(config)
        self.attention = _build_attention(config)

    def start(self, encoded: Encoded) -> RnnState:
        _, hidden = self.bridge(encoded)
        memory = self.attention.prepare(encoded.states, encoded.mask)
        return RnnState(self.stack.start(hidden), self.query(hidden), memory)

    def step(self, embedded: Tensor, state: RnnState) -> tuple[Decoded, RnnState]:
        assert state.memory is not None
        context, weights = self.attention.attend(state.carried, state.memory, state.position)
        outputs, cells = self.stack.step(embedded, context, state.cells)
        return Decoded(self.read_out(outputs[-1], context), weights), state.advance(cells, self.query(outputs))


class SummaryDecoder(RnnDecoder):
    """No attention: one fixed vector starts the decoder and is its context at every step."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config, feed_size=config.hidden_size)

    def start(self, encoded: Encoded) -> RnnState:
        summary, hidden = self.bridge(encoded)
        return RnnState(self.stack.start(hidden), summary, None)

    def step(self, embedded: Tensor, state: RnnState) -> tuple[Decoded, RnnState]:
        outputs, cells = self.stack.step(embedded, state.carried, state.cells)
        return Decoded(self.read_out(outputs[-1], state.carried), None), state.advance(cells, state.carried)

    def forward(self, embedded: Tensor, encoded: Encoded) -> Decoded:
        state = self.start(encoded)
        summary = state.carried.expand(-1, embedded.size(1), -1)
        return Decoded(self.read_out(self.stack(embedded, summary, state.cells)[-1], summary), None)


DECODERS = {"luong": LuongDecoder, "bahdanau": BahdanauDecoder, "none": SummaryDecoder}


def _build_attention(config: ModelConfig) -> Attention:
    options = config.attention.model_dump(exclude={"type", "query", "input_feeding"})
    return Attention(config.hidden_size, config.hidden_size, **options)
