"""Defines the recurrent decoders, which attend after the recurrence, before it, or never.

In the formulas, yₜ₋₁ is the last token's embedding, hₜ the decoder's state, cₜ the context, and oₜ what the output
layer reads. [a; b] joins two vectors end to end.

A search calls a decoder's `start` once and its `step` for each token. Training calls `forward`, which goes through
`step` only where a position needs the attention of the one before.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from nmt.config.schema import ModelConfig
from nmt.model.attention import Attention, Memory, joined_losses
from nmt.model.bridge import Bridge
from nmt.model.encoder import Encoded
from nmt.model.recurrence import CellState, Stack
from nmt.model.state import Decoded, keep_sentences, pick_beams
from nmt.model.stateful_scores import ScoreState


@dataclass(frozen=True)
class RnnState:
    """Holds what a recurrent decoder carries from one step to the next. It is a `DecoderState`."""

    cells: list[CellState]
    carried: Tensor
    """This vector [B, K, D] goes into the next step.

    In Luong's decoder it is oₜ, which only input feeding reads. In Bahdanau's it is the next query, and without
    attention it is the fixed summary of the source.
    """
    memory: Memory | None
    score: ScoreState = None
    """A score such as coverage keeps here what it remembers of each hypothesis, in tensors [B·H, K, ...]."""
    position: int = 0

    def advance(self, cells: list[CellState], carried: Tensor, score: ScoreState = None) -> "RnnState":
        """Returns the state one target position further on."""
        return RnnState(cells, carried, self.memory, score, self.position + 1)

    def reorder(self, parents: Tensor) -> "RnnState":
        """Returns the state of the new beam. `parents` [B, K] names the old hypothesis that each new one continues."""
        cells = [
            CellState(*(pick_beams(tensor, parents) for tensor in cell if tensor is not None)) for cell in self.cells
        ]
        score = self._map_score_state(lambda rows, heads: pick_beams(rows, parents.repeat_interleave(heads, dim=0)))
        return RnnState(cells, pick_beams(self.carried, parents), self.memory, score, self.position)

    def keep(self, sentences: Tensor) -> "RnnState":
        """Returns the state of only the sentences at these indices."""
        cells = [CellState(*(tensor[sentences] for tensor in cell if tensor is not None)) for cell in self.cells]
        memory = self.memory.keep(sentences) if self.memory else None
        score = self._map_score_state(lambda rows, heads: keep_sentences(rows, sentences, heads))
        return RnnState(cells, self.carried[sentences], memory, score, self.position)

    def _map_score_state(self, pick: Callable[[Tensor, int], Tensor]) -> ScoreState:
        """Applies `pick(tensor, heads)` to each tensor of the score's state."""
        if self.score is None or (memory := self.memory) is None:
            return None
        return tree_map_only(Tensor, lambda rows: pick(rows, memory.heads), self.score)


class RnnDecoder(nn.Module):
    """Holds what the three decoders share: the bridge, the recurrent layers and the read-out.

    The bridge makes the first state from the encoder's output. The read-out makes oₜ from the state and the context.
    `feed_size` is the width of the vector that is concatenated to the embedding at the first layer.
    """

    def __init__(self, config: ModelConfig, feed_size: int) -> None:
        super().__init__()
        self.bridge = Bridge(config)
        self.stack = Stack(config, feed_size)
        self.combine = nn.Linear(2 * config.hidden_size, config.embedding_size, bias=False)
        self.squash = nn.LayerNorm(config.embedding_size) if config.residual else nn.Tanh()
        self.dropout = nn.Dropout(config.dropout)

    def start(self, encoded: Encoded) -> RnnState:
        """Returns the state before the first step, with one hypothesis for each sentence."""
        raise NotImplementedError

    def step(self, embedded: Tensor, state: RnnState) -> tuple[Decoded, RnnState]:
        """Advances K hypotheses by their yₜ₋₁ [B, K, D], and returns oₜ with the weights, and the next state."""
        raise NotImplementedError

    def read_out(self, top: Tensor, context: Tensor) -> Tensor:
        """Combines the top layer's state and the context into the output (Luong et al. 2015, equation 5).

        That is oₜ = f(W·[hₜ; cₜ]), where f is tanh or, with residual connections, layer normalisation.
        """
        return self.dropout(self.squash(self.combine(torch.cat([top, context], dim=-1))))

    def unroll(self, embedded: Tensor, state: RnnState) -> Decoded:
        """Decodes the target embeddings [B, T, D] by teacher forcing, one step after another."""
        steps = []
        for token in embedded.split(1, dim=1):
            decoded, state = self.step(token, state)
            steps.append(decoded)
        outputs, weights, losses = zip(*steps, strict=True)
        return Decoded(torch.cat(outputs, dim=1), torch.cat(weights, dim=2), joined_losses(losses))


class LuongDecoder(RnnDecoder):
    """Runs the recurrence, and then attends with the new state (Luong et al. 2015, §3.1).

    With input feeding (§3.3), each step also gets the last step's output oₜ₋₁. That is off by default, and the
    recurrence is then hₜ = RNN(yₜ₋₁, hₜ₋₁).
    """

    def __init__(self, config: ModelConfig) -> None:
        self.input_feeding = config.attention.input_feeding
        super().__init__(config, feed_size=config.embedding_size if self.input_feeding else 0)
        self.query = Query(config)
        self.attention = _build_attention(config)

    def start(self, encoded: Encoded) -> RnnState:
        """Prepares the source for attention, and makes h₀ with the bridge. For input feeding, o₀ is zero."""
        summary, hidden = self.bridge(encoded)
        no_output_yet = summary.new_zeros(summary.size(0), 1, self.combine.out_features)
        memory = self.attention.prepare(encoded.states, encoded.mask)
        return RnnState(self.stack.start(hidden), no_output_yet, memory, self.attention.start(memory))

    def step(self, embedded: Tensor, state: RnnState) -> tuple[Decoded, RnnState]:
        """Updates the state, attends with it, and reads out oₜ."""
        assert state.memory is not None
        feed = state.carried if self.input_feeding else None
        layers, cells = self.stack.step(embedded, feed, state.cells)  # hₜ = RNN([yₜ₋₁; oₜ₋₁], hₜ₋₁)
        attended = self.attention.step(self.query(layers), state.memory, state.score, state.position)  # cₜ = attend(hₜ)
        output = self.read_out(layers[-1], attended.context)
        return Decoded(output, attended.weights, attended.loss), state.advance(cells, output, attended.state)

    def forward(self, embedded: Tensor, encoded: Encoded) -> Decoded:
        """Decodes all target embeddings [B, T, D] by teacher forcing."""
        state = self.start(encoded)
        if self.input_feeding:
            return self.unroll(embedded, state)
        # Without input feeding the recurrence never sees attention's result, so it can run over all T positions first.
        assert state.memory is not None
        layers = self.stack(embedded, None, state.cells)
        attended = self.attention.over_target(self.query(layers), state.memory)
        return Decoded(self.read_out(layers[-1], attended.context), attended.weights, attended.loss)


class BahdanauDecoder(RnnDecoder):
    """Attends with the previous state, and then runs the recurrence on the context (Bahdanau et al. 2015, §3.1)."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config, feed_size=config.hidden_size)
        self.query = Query(config)
        self.attention = _build_attention(config)

    def start(self, encoded: Encoded) -> RnnState:
        """Prepares the source for attention, and makes the first query from the bridge's h₀."""
        _, hidden = self.bridge(encoded)
        memory = self.attention.prepare(encoded.states, encoded.mask)
        return RnnState(self.stack.start(hidden), self.query(hidden), memory, self.attention.start(memory))

    def step(self, embedded: Tensor, state: RnnState) -> tuple[Decoded, RnnState]:
        """Attends with the last step's query, updates the state with that context, and reads out oₜ."""
        assert state.memory is not None
        attended = self.attention.step(state.carried, state.memory, state.score, state.position)  # cₜ = attend(hₜ₋₁)
        layers, cells = self.stack.step(embedded, attended.context, state.cells)  # hₜ = RNN([yₜ₋₁; cₜ], hₜ₋₁)
        decoded = Decoded(self.read_out(layers[-1], attended.context), attended.weights, attended.loss)
        return decoded, state.advance(cells, self.query(layers), attended.state)

    def forward(self, embedded: Tensor, encoded: Encoded) -> Decoded:
        """Decodes all target embeddings [B, T, D]. Each step needs the last one's state, so they go one by one."""
        return self.unroll(embedded, self.start(encoded))


class SummaryDecoder(RnnDecoder):
    """Decodes without attention: one fixed summary c of the source is every step's context (Cho et al. 2014, §2.2)."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config, feed_size=config.hidden_size)

    def start(self, encoded: Encoded) -> RnnState:
        """Sums up the source, once for all steps."""
        summary, hidden = self.bridge(encoded)
        return RnnState(self.stack.start(hidden), summary, None)

    def step(self, embedded: Tensor, state: RnnState) -> tuple[Decoded, RnnState]:
        """Updates the state with the summary, and reads out oₜ."""
        layers, cells = self.stack.step(embedded, state.carried, state.cells)  # hₜ = RNN([yₜ₋₁; c], hₜ₋₁)
        return Decoded(self.read_out(layers[-1], state.carried)), state.advance(cells, state.carried)

    def forward(self, embedded: Tensor, encoded: Encoded) -> Decoded:
        """Decodes all target embeddings [B, T, D] by teacher forcing."""
        state = self.start(encoded)
        summary = state.carried.expand(-1, embedded.size(1), -1)
        return Decoded(self.read_out(self.stack(embedded, summary, state.cells)[-1], summary))


DECODERS = {"luong": LuongDecoder, "bahdanau": BahdanauDecoder, "none": SummaryDecoder}


class Query(nn.Module):
    """Makes the attention query from the layers' outputs. It is the top one, their sum, or a learned mix."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.kind = config.attention.query
        if self.kind == "learned":
            self.logits = nn.Parameter(torch.zeros(config.decoder_layers))

    def layer_weights(self) -> Tensor:
        """Returns each layer's share in a learned query, lowest layer first."""
        return self.logits.softmax(0)

    def forward(self, layers: list[Tensor]) -> Tensor:
        """Combines the layers' outputs, each [B, Q, D], into one query of that shape."""
        if self.kind == "last":
            return layers[-1]
        if self.kind == "learned":
            layers = [weight * layer for weight, layer in zip(self.layer_weights(), layers, strict=True)]
        return sum(layers[1:], start=layers[0])


def _build_attention(config: ModelConfig) -> Attention:
    options = config.attention.model_dump(exclude={"type", "head_size", "query", "input_feeding"})
    return Attention(config.hidden_size, config.hidden_size, **options)
