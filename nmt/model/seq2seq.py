"""Joins the embeddings, an encoder, a decoder and the output layer into the whole network."""

from typing import cast

import torch
from torch import Tensor, nn

from nmt.config.schema import ModelConfig
from nmt.model.decoder import DECODERS
from nmt.model.encoder import Encoder
from nmt.model.state import Decoded, Decoder, DecoderState
from nmt.model.transformer import TransformerDecoder, TransformerEncoder
from nmt.symbols import PAD


class Seq2Seq(nn.Module):
    """Predicts each target token from the source and the target tokens before it.

    Training calls `forward` on whole sentences. A search calls `start` once, and then `step` for each token. Both give
    features, which `log_probs` turns into a distribution. `source_tokens` and `target_tokens` are the sizes of the
    vocabularies.
    """

    def __init__(self, config: ModelConfig, source_tokens: int, target_tokens: int, word_dropout: float = 0.0) -> None:
        super().__init__()
        size, is_rnn = config.embedding_size, config.type == "rnn"
        # A tied matrix (Press and Wolf 2017) is stored once, as `target_embedding`. Its other names are then None.
        self.target_embedding = _embedding(target_tokens, size)
        self.source_embedding = None if config.has_one_embedding else _embedding(source_tokens, size)
        self.untied_output = _embedding(target_tokens, size) if config.tie_embeddings in ("inputs", "none") else None
        self.output_bias = nn.Parameter(torch.zeros(target_tokens))
        self.word_dropout, self.dropout = nn.Dropout(word_dropout), nn.Dropout(config.dropout)
        self.encoder = Encoder(config) if is_rnn else TransformerEncoder(config)
        decoder = DECODERS[config.attention.type](config) if is_rnn else TransformerDecoder(config)
        self.decoder = cast(Decoder, decoder)

    @property
    def output_weight(self) -> Tensor:
        """Returns the output layer's matrix [V, D], which is the target embedding unless the two are untied."""
        return self.target_embedding if self.untied_output is None else self.untied_output

    def forward(self, source: Tensor, previous: Tensor) -> Decoded:
        """Decodes all target positions, feeding in the reference and not the model's own output (teacher forcing).

        `source` is [B, S]. `previous` is [B, T]: the target, shifted right by the start symbol.
        """
        return self.decoder(self.dropout(self.embed(previous, self.target_embedding)), self.encode(source))

    def start(self, source: Tensor) -> DecoderState:
        """Encodes the source [B, S], and returns the decoder's state before the first step."""
        return self.decoder.start(self.encode(source))

    def step(self, tokens: Tensor, state: DecoderState) -> tuple[Tensor, DecoderState]:
        """Advances each hypothesis by its last token [B, K], and returns features [B, K, D] and the next state."""
        decoded, state = self.decoder.step(self.dropout(self.embed(tokens, self.target_embedding)), state)
        return decoded.features, state

    def encode(self, source: Tensor) -> tuple[Tensor, ...]:
        """Embeds the source [B, S] and runs the encoder over it."""
        table = self.target_embedding if self.source_embedding is None else self.source_embedding
        return self.encoder(self.dropout(self.embed(source, table)), source != PAD)

    def embed(self, tokens: Tensor, table: Tensor) -> Tensor:
        """Looks up each token's embedding [..., D]. Word dropout zeroes whole embeddings."""
        # The table may also be the output layer's matrix, so its entries start small, at about 1/√D. Multiplying by √D
        # makes the inputs about 1 (Vaswani et al. 2017, §3.4). Dropout on that factor hides a whole token at a time.
        scale = self.word_dropout(table.new_full((*tokens.shape, 1), table.size(1) ** 0.5))
        return nn.functional.embedding(tokens, table) * scale

    def logits(self, features: Tensor) -> Tensor:
        """Applies the output layer to features [..., D], which gives unnormalised scores [..., V]."""
        return nn.functional.linear(features, self.output_weight, self.output_bias)

    def log_probs(self, features: Tensor) -> Tensor:
        """Returns the next token's log-probabilities [..., V]: p(yₜ | y₁ … yₜ₋₁, x) = softmax(W·oₜ + b)."""
        return self.logits(features).log_softmax(-1, dtype=self.output_bias.dtype)

    def parameter_count(self) -> int:
        """Counts the weights. A tied matrix counts once."""
        return sum(parameter.numel() for parameter in self.parameters())


def _embedding(tokens: int, size: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(tokens, size).normal_(std=size**-0.5))
