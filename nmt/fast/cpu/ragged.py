"""Trains a Transformer on ragged rows: the real tokens of a batch as one matrix [N, D], with no padding.

Attention is one kernel. So are dropout, the residual connection and the norm between two blocks. The states that run
past the blocks stay in fp32, and the blocks compute in the plan's type.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from nmt.fast.autograd import Backward, Differentiable, without_autocast
from nmt.fast.modules import FastLinear, FastSeq2Seq
from nmt.kernels import ragged
from nmt.kernels.ragged import Sentences
from nmt.model.state import Decoded
from nmt.model.transformer import MultiHead, Residual, RmsNorm
from nmt.symbols import END, PAD

Block = tuple[Residual, Callable[[Tensor], Tensor]]


class PackingLinear(FastLinear):
    """Multiplies by a matrix that a pass uses once. A packed copy is dropped at once, so the next takes its memory."""

    def forward(self, inputs: Tensor) -> Tensor:
        """Returns W·inputs + b."""
        rows = inputs.flatten(0, -2).to(self.plan.dtype)
        return Differentiable.apply(self._multiply, rows, self.weight, self.bias)[0].unflatten(0, inputs.shape[:-1])

    def _multiply(self, rows: Tensor, weight: Tensor, bias: Tensor) -> tuple[Sequence[Tensor], Backward]:
        matmul = self.plan.matmul

        def backward(d_outputs: Tensor) -> Sequence[Tensor]:
            return matmul.prepare(weight.T, None)(d_outputs), *matmul.gradients(weight, d_outputs, rows)

        return [matmul.prepare(weight, bias)(rows)], backward


class RaggedTransformer(FastSeq2Seq):
    """Does the teacher forcing of a Transformer for the loss."""

    encoder: Any
    decoder: Any

    def forward(self, source: Tensor, previous: Tensor) -> Decoded:
        """Returns the features [B, T, D], which are zero where no target token follows, and no attention weights."""
        sources = Sentences((source != PAD).sum(1), source.size(1))
        targets = Sentences(((previous != PAD) & (previous != END)).sum(1), previous.size(1))
        with without_autocast(source):
            source_rows, target_rows = self._look_up(source, previous)
            features = self._decode(target_rows, targets, self._encode(source_rows, sources), sources)
        padded = features.new_zeros(previous.numel(), features.size(1)).index_copy_(0, targets.places, features)
        return Decoded(padded.unflatten(0, previous.shape))

    def _look_up(self, source: Tensor, previous: Tensor) -> Sequence[Tensor]:
        """Returns both sides' rows of the embedding tables. Each lookup costs its table a pass in the backward pass."""
        # The output layer gives its matrix a dense gradient anyway, and autograd adds these few rows to that.
        look_up = partial(nn.functional.embedding, weight=self.target_embedding, sparse=self.untied_output is None)
        if self.source_embedding is not None:
            return nn.functional.embedding(source, self.source_embedding), look_up(previous)
        return look_up(torch.cat([source, previous], dim=1)).split([source.size(1), previous.size(1)], dim=1)

    def _encode(self, rows: Tensor, sources: Sentences) -> Tensor:
        states, bias = self._first_states(rows, sources, self.encoder.positions)
        blocks: list[Block] = []
        for layer in self.encoder.layers:
            blocks.append((layer.around_attention, partial(_attend, layer.attention, sources, sources, bias=bias)))
            blocks.append((layer.around_feed_forward, layer.feed_forward))
        return self._through(blocks, states, self.encoder.norm)

    def _decode(self, rows: Tensor, targets: Sentences, encoded: Tensor, sources: Sentences) -> Tensor:
        states, bias = self._first_states(rows, targets, self.decoder.positions)
        blocks: list[Block] = []
        for layer in self.decoder.layers:
            read_target = partial(_attend, layer.self_attention, targets, targets, bias=bias, is_causal=True)
            read_source = partial(_attend, layer.source_attention, targets, sources, memory=encoded)
            blocks.append((layer.around_self_attention, read_target))
            blocks.append((layer.around_source_attention, read_source))
            blocks.append((layer.around_feed_forward, layer.feed_forward))
        return self._through(blocks, states, self.decoder.norm)

    def _first_states(self, rows: Tensor, sentences: Sentences, positions: nn.Module) -> tuple[Tensor, Tensor | None]:
        """Returns the first block's states and the attention's bias, from a table's rows [B, T, D]."""
        scale = self.word_dropout(rows.new_full((*rows.shape[:2], 1), rows.size(2) ** 0.5))
        states, bias = positions(self.dropout(rows * scale), 0, rows.size(1))
        return states.flatten(0, 1).index_select(0, sentences.places), None if bias is None else bias.contiguous()

    def _through(self, blocks: Sequence[Block], states: Tensor, final_norm: nn.Module) -> Tensor:
        """Runs a stack's blocks. With pre-norm, the norm that follows a block is the next one's, or the final one."""
        norms, is_post = [around.norm for around, _ in blocks], not blocks[0][0].norm_first
        if is_post:
            inputs = states.to(self.plan.dtype)
        else:
            first, *norms = *norms, final_norm
            states, inputs = self._add_and_norm(states, None, first, is_post, 0.0)
        for (around, block), norm in zip(blocks, norms, strict=True):
            rate = around.dropout.p if self.training else 0.0
            states, inputs = self._add_and_norm(states, block(inputs), norm, is_post, rate)
        return inputs

    def _add_and_norm(self, states: Tensor, change: Tensor | None, norm: Any, is_post: bool, rate: float) -> Any:
        bias, epsilon = (None, RmsNorm.EPSILON) if isinstance(norm, RmsNorm) else (norm.bias, norm.eps)
        kernel = partial(ragged.add_and_norm, dtype=self.plan.dtype, epsilon=epsilon, is_post=is_post, **_dropout(rate))
        return Differentiable.apply(kernel, states, change, norm.weight, bias)


def _attend(
    block: MultiHead,
    asking: Sentences,
    asked: Sentences,
    states: Tensor,
    memory: Tensor | None = None,
    bias: Tensor | None = None,
    is_causal: bool = False,
) -> Tensor:
    """Lets the states attend to the memory, or else to themselves."""
    memory, dropout = states if memory is None else memory, _dropout(block.dropout if block.training else 0.0)
    kernel = partial(ragged.attention, asking=asking, asked=asked, heads=block.heads, is_causal=is_causal, **dropout)
    (heads,) = Differentiable.apply(kernel, block.query(states), block.key(memory), block.value(memory), bias)
    return block.output(heads)


def _dropout(rate: float) -> dict[str, Any]:
    """Returns a kernel's arguments for dropout. The seed comes from torch, so that `manual_seed` holds."""
    return {"seed": int(torch.empty((), dtype=torch.int64).random_()) if rate else 0, "rate": rate}
