"""Defines the bridge, which connects the recurrent encoder to the decoder."""

import torch
from torch import Tensor, nn

from nmt.config.schema import ModelConfig
from nmt.model.attention import masked_softmax
from nmt.model.encoder import Encoded


class Bridge(nn.Module):
    """Sums up the source in one vector, and makes the decoder's first state from it (Bahdanau et al. 2015, §A.2.2)."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.kind, self.layers, size = config.bridge, config.decoder_layers, config.hidden_size
        if self.kind != "zero":
            self.projection = nn.Linear(size, self.layers * size)
        if self.kind == "attention":
            # Pooling has no query: a state's score depends on that state alone.
            self.scorer = nn.Sequential(nn.Linear(size, size), nn.Tanh(), nn.Linear(size, 1, bias=False))

    def forward(self, encoded: Encoded) -> tuple[Tensor, list[Tensor]]:
        """Returns the summary, and each decoder layer's h₀ = tanh(W·summary + b). All are [B, 1, D]."""
        summary = self.summarize(encoded)
        if self.kind == "zero":
            return summary, [summary] * self.layers
        return summary, list(self.projection(summary).tanh().chunk(self.layers, dim=-1))

    def summarize(self, encoded: Encoded) -> Tensor:
        """Returns the summary [B, 1, D]: zeros, the final state, or a plain or weighted mean of all states."""
        if self.kind == "zero":
            return torch.zeros_like(encoded.final[:, None])
        if self.kind == "final":
            return encoded.final[:, None]
        states, mask = encoded.states, encoded.mask[:, None]
        # The mean is pooling with equal scores.
        scores = self.scorer(states).mT if self.kind == "attention" else states.new_zeros(mask.shape)
        return self.pool(scores, mask, states)

    def pool(self, scores: Tensor, mask: Tensor, states: Tensor) -> Tensor:
        """Averages the states [B, S, D], weighted by the softmax of their scores [B, 1, S]."""
        return masked_softmax(scores, mask) @ states
