"""The whole network: embeddings, an encoder, a decoder and the output layer."""

from typing import Any

import torch
from torch import Tensor, nn

from nmt.config.schema import ModelConfig
from nmt.model.decoder import DECODERS
from nmt.model.dropout import Dropout
from nmt.model.encoder import Encoder
from nmt.model.products import compute_dtype, product
from nmt.model.state import Decoded, DecoderState
from nmt.model.transformer import TransformerDecoder, TransformerEncoder
from nmt.symbols import PAD


class Seq2Seq(nn.Module):
    def __init__(self, config: ModelConfig, source_pieces: int, target_pieces: int, word_dropout: float = 0.0) -> None:
        super().__init__()
        size = config.embedding_size
        # A tied matrix is stored once, under the first of the names that share it.
        self.target_embedding = _embedding(target_pieces, size)
        self.source_embedding = None if config.tie_embeddings == "all" else _embedding(source_pieces, size)
        self.untied_output = _embedding(target_pieces, size) if config.tie_embeddings == "none" else None
        self.output_bias = nn.Parameter(torch.zeros(target_pieces))
        self.word_dropout, self.dropout = Dropout(word_dropout), Dropout(config.dropout)
        is_rnn = config.type == "rnn"
        self.encoder = Encoder(config) if is_rnn else TransformerEncoder(config)
        self.decoder: Any = DECODERS[config.attention.type](config) if is_rnn else TransformerDecoder(config)

    @property
    def output_weight(self) -> Tensor:
        return self.target_embedding if self.untied_output is None else self.untied_output

    def forward(self, source: Tensor, previous: Tensor) -> Decoded:
        """Teacher forcing: source [B, S], and previous [B, T], the target shifted right by the start symbol."""
        return self.decoder(self.embed(previous, self.target_embedding), self.encode(source))

    def start(self, source: Tensor) -> DecoderState:
        return self.decoder.start(self.encode(source))

    def step(self, pieces: Tensor, state: DecoderState) -> tuple[Tensor, DecoderState]:
        """The last piece of each of K hypotheses [B, K] gives features [B, K, D], and the next state."""
        decoded, state = self.decoder.step(self.embed(pieces, self.target_embedding), state)
        return decoded.features, state

    def encode(self, source: Tensor) -> Any:
        table = self.target_embedding if self.source_embedding is None else self.source_embedding
        return self.encoder(self.embed(source, table), source != PAD)

    def embed(self, pieces: Tensor, table: Tensor) -> Tensor:
        # A table small enough to serve as the output layer is too faint as an input, hence √D.
        scale = self.word_dropout(table.new_full((*pieces.shape, 1), table.size(1) ** 0.5))
        return self.dropout((nn.functional.embedding(pieces, table) * scale).to(compute_dtype(table)))

    def logits(self, features: Tensor) -> Tensor:
        return product(features, self.output_weight, self.output_bias)

    def log_probs(self, features: Tensor) -> Tensor:
        logits = self.logits(features)
        return logits.log_softmax(-1, dtype=torch.promote_types(logits.dtype, torch.float32))

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())


def _embedding(pieces: int, size: int) -> nn.Parameter:
    table = torch.empty(pieces, size)
    # A model that is about to be loaded is built on the meta device, where normal_ costs a second of imports.
    return nn.Parameter(table if table.is_meta else table.normal_(std=size**-0.5))
