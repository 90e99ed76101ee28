"""Sums up the source in one vector, and makes the decoder's first state from it."""

import torch
from torch import Tensor, nn

from nmt.config.schema import ModelConfig
from nmt.model.attention.masking import masked_softmax
from nmt.model.encoder import Encoded
from nmt.model.products import Linear, product


class Bridge(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.kind, self.layers, size = config.bridge, config.decoder_layers, config.hidden_size
        if self.kind != "zero":
            self.projection = Linear(size, self.layers * size)
        if self.kind == "attention":
            # Pooling has no query: a state's score depends on that state alone.
            self.scorer = nn.Sequential(Linear(size, size), nn.Tanh(), Linear(size, 1, bias=False))

    def forward(self, encoded: Encoded) -> tuple[Tensor, list[Tensor]]:
        """The summary, and each decoder layer's first hidden state, all [B, 1, D]."""
        summary = self.summarize(encoded)
        if self.kind == "zero":
            return summary, [summary] * self.layers
        return summary, list(self.projection(summary).tanh().chunk(self.layers, dim=-1))

    def summarize(self, encoded: Encoded) -> Tensor:
        if self.kind == "zero":
            return torch.zeros_like(encoded.final[:, None])
        if self.kind == "final":
            return encoded.final[:, None]
        mask = encoded.mask[:, None]  # [B, 1, S]
        scores = self.scorer(encoded.states).mT if self.kind == "attention" else torch.zeros_like(mask)
        return product(masked_softmax(scores.to(encoded.states.dtype), mask), encoded.states.mT)
