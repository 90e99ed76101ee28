"""Defines the training loss: cross-entropy with label smoothing, and the consistency term.

`features` [P, N, D] holds the N real target tokens of P dropout passes. With two passes, each is also
pulled toward the other's fixed distribution (R-Drop). That term shapes the gradient only; the value
returned is the cross-entropy alone, summed over tokens and averaged over passes.

Where N has to include padding, `is_real` [N] is false for the padding, which then adds nothing.
"""

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from nmt.backends.pytorch.batch import Batch


def plain_loss(
    features: Tensor,
    weight: Tensor,
    bias: Tensor,
    labels: Tensor,
    smoothing: float,
    consistency: float,
    is_real: Tensor | None = None,
) -> Tensor:
    """Returns the loss of the output layer with this weight and bias. `fast/loss.py` computes the same, faster."""
    logits = nn.functional.linear(features, weight, bias)
    log_probs = logits.log_softmax(-1, dtype=torch.promote_types(logits.dtype, torch.float32))
    right = log_probs.gather(2, labels.expand(len(features), -1)[:, :, None])[:, :, 0]
    losses = -(1 - smoothing) * right - smoothing * log_probs.mean(-1)
    if consistency:
        disagreement = -(log_probs.flip(0).detach().exp() * log_probs).sum(-1)
        losses = losses + consistency * (disagreement - disagreement.detach())
    return _mean_sum(losses, is_real)


def _mean_sum(losses: Tensor, is_real: Tensor | None) -> Tensor:
    """Sums losses [P, N] over the tokens, and averages them over the passes."""
    counted = losses if is_real is None else losses * is_real
    return counted.sum(dtype=torch.promote_types(losses.dtype, torch.float32)) / len(losses)


class Objective(nn.Module):
    """Joins a model from `accelerate` and its loss into the one module that DistributedDataParallel wraps.

    `score_weight` weighs the term that the attention's score may add to the loss, such as coverage's.
    """

    def __init__(self, model: Any, smoothing: float, consistency: float, score_weight: float = 1.0) -> None:
        super().__init__()
        self.model, self.smoothing, self.consistency, self.score_weight = model, smoothing, consistency, score_weight

    def forward(self, batch: Batch, is_real: Tensor | None = None) -> Tensor:
        """Returns the batch's loss, summed over its target tokens."""
        plan, passes = self.model.plan, 2 if self.consistency else 1
        with plan.matmul.deferring_gradients() if plan.defers_all_gradients else nullcontext():
            decoded = self.model(batch.source.repeat(passes, 1), batch.previous.repeat(passes, 1))

        def real(tensor: Tensor) -> Tensor:
            return tensor.unflatten(0, (passes, -1)).flatten(1, 2).index_select(1, batch.real)

        cross_entropy, layer = plan.loss or plain_loss, (self.model.output_weight, self.model.output_bias)
        loss = cross_entropy(real(decoded.features), *layer, batch.labels, self.smoothing, self.consistency, is_real)
        if decoded.loss is None:
            return loss
        return loss + self.score_weight * _mean_sum(real(decoded.loss), is_real)
