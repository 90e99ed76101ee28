"""Computes the fused loss with the C++ kernels, with the exact gradient or a sampled one. Neither takes padding."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from nmt.fast.loss import FusedLoss, Targets
from nmt.kernels.loss import GROUPS, add_draws, logits_to_gradient, sample_gradient

_ALWAYS_SCORED, _LEAST_CHANCE = 1 / 15_000, 1 / 16  # The first is a share of the targets' tokens.
_ROUND_NUMBER = 256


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
    and given the size of the whole group. On average that is the exact gradient.

    After `sample_vocabulary`, a batch also computes only some of the logits (Jean et al. 2015): those of its labels, of
    the common tokens, and of a sample of the rare ones. A token with a chance of 1/n then counts n times, so the
    softmax's sum is right on average. The loss and the gradient are nearly so.
    """

    chances: Tensor | None = None

    def sample_vocabulary(self, counts: Tensor) -> None:
        """Gives each token its chance of being scored, from how often the targets have it."""
        self.chances = (counts / counts.sum() / _ALWAYS_SCORED + _LEAST_CHANCE).clamp_max(1).float()

    def gradients(self, rows: Tensor, weight: Tensor, bias: Tensor, targets: Targets) -> Sequence[Tensor]:
        """Returns the loss and the gradients, estimated from the drawn tokens."""
        assert targets.is_real is None
        if not (sample := self._sample(targets.labels)):
            return self._from_draws(rows, weight, bias, targets, torch.full_like(bias, 1 / len(bias)))
        scored, repeats = sample
        renumbered = targets._replace(labels=torch.searchsorted(scored, targets.labels))
        layer = weight.index_select(0, scored), bias[scored] + repeats.log()
        loss, d_rows, *d_layer = self._from_draws(rows, *layer, renumbered, repeats / repeats.sum())
        d_whole = (
            torch.zeros_like(each).index_copy_(0, scored, part)
            for each, part in zip((weight, bias), d_layer, strict=True)
        )
        return loss, d_rows, *d_whole

    def _sample(self, labels: Tensor) -> tuple[Tensor, Tensor] | None:
        """Returns the ids to score, in order, and how many times each counts. None stands for the whole vocabulary.

        It is priority sampling (Duffield et al. 2007), whose number is fixed, so that PyTorch is handed few shapes.
        """
        if self.chances is None:
            return None
        chances = self.chances.index_fill(0, labels, 1)
        if (count := (int(chances.sum()) // _ROUND_NUMBER + 1) * _ROUND_NUMBER) >= len(chances):
            return None
        is_sure = chances == 1
        keys = (torch.rand_like(chances) / chances).masked_fill_(is_sure, -1)
        threshold = keys.kthvalue(count + 1).values
        scored = (keys < threshold).nonzero()[:, 0]
        return scored, 1 / (chances * threshold).clamp_max_(1).masked_fill_(is_sure, 1)[scored]

    def _from_draws(self, rows: Tensor, weight: Tensor, bias: Tensor, targets: Targets, shares: Tensor) -> list[Tensor]:
        to_logits, size = self.matmul.prepare(weight, bias), self.chunk_rows
        uniform = torch.rand(len(rows), GROUPS, dtype=torch.float32)
        draws = [
            sample_gradient(to_logits(chunk), *chunk_targets[:3], points, shares)
            for chunk, chunk_targets, points in zip(
                rows.split(size), targets.split(size), uniform.split(size), strict=True
            )
        ]
        losses, tokens, values = map(torch.cat, zip(*draws, strict=True))
        d_rows = nn.functional.embedding_bag(tokens, weight.detach(), per_sample_weights=values, mode="sum")
        return [losses.sum(), d_rows, *add_draws(rows, tokens, values, len(weight))]
