"""Computes the fused loss with the C++ kernels, with the exact gradient or a sampled one. Neither takes padding."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from nmt.fast.loss import FusedLoss, Targets
from nmt.kernels.loss import GROUPS, add_draws, logits_to_gradient, sample_gradient


class KernelLoss(FusedLoss):
    """Turns each row of logits into its gradient in one pass."""

    def logits_to_gradient(self, logits: Tensor, targets: Targets) -> Tensor:
        """Overwrites the logits with their gradient, and returns their part of the loss."""
        assert targets.is_real is None
        return logits_to_gradient(logits, *targets[:3]).sum()


class SampledLoss(FusedLoss):
    """Estimates the gradient from a sample of the vocabulary, which spares two of the output layer's three matmuls.

    A row's gradient has an entry for every token, but most of its size lies in a few of them. The label's entry is
    kept. The others are dealt into groups, and from each group one is drawn, with a chance in proportion to its size,
    and given the size of the whole group. On average that is the exact gradient. The loss itself stays exact.
    """

    def gradients(self, rows: Tensor, weight: Tensor, bias: Tensor, targets: Targets) -> Sequence[Tensor]:
        """Returns the exact loss, and gradients that are right on average."""
        assert targets.is_real is None
        to_logits, size = self.matmul.prepare(weight, bias), self.chunk_rows
        uniform = torch.rand(len(rows), GROUPS, dtype=torch.float32)
        draws = [
            sample_gradient(to_logits(chunk), *chunk_targets[:3], points)
            for chunk, chunk_targets, points in zip(
                rows.split(size), targets.split(size), uniform.split(size), strict=True
            )
        ]
        losses, tokens, values = map(torch.cat, zip(*draws, strict=True))
        d_rows = nn.functional.embedding_bag(tokens, weight.detach(), per_sample_weights=values, mode="sum")
        return losses.sum(), d_rows, *add_draws(rows, tokens, values, len(weight))
