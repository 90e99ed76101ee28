"""Defines the training loss: cross-entropy with label smoothing, and the consistency term.

A token's cross-entropy is −log p(label), where the label is the right token. Label smoothing takes a share ε of the
label's probability and spreads it over the vocabulary, so the loss is −(1 − ε)·log p(label) − ε·mean(log p).

The consistency term (R-Drop) is optional. The batch then goes through the network twice, with different dropout, and
each pass also learns to predict what the other did. That term changes the gradient, but not the loss's value.

In shapes, P is the number of passes, 1 or 2, and N is the number of target tokens in the batch.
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
    """Applies the output layer to features [P, N, D], and returns the loss summed over the labels [N].

    This is the version to read. Except in fp16, training runs a faster one from `fast/loss.py` or `fast/cpu/loss.py`.
    A CUDA graph needs fixed shapes, so there N includes padding, for which `is_real` [N] is false.
    """
    logits = nn.functional.linear(features, weight, bias)
    log_probs = logits.log_softmax(-1, dtype=torch.promote_types(logits.dtype, torch.float32))
    label_log_probs = log_probs.gather(2, labels.expand(len(features), -1)[:, :, None])[:, :, 0]
    losses = -(1 - smoothing) * label_log_probs - smoothing * log_probs.mean(-1)
    if consistency:
        # `flip(0)` swaps the two passes, so this is each one's cross-entropy against the other's prediction.
        disagreement = -(log_probs.flip(0).detach().exp() * log_probs).sum(-1)
        # x − x.detach() has the value zero and the gradient of x.
        losses = losses + consistency * (disagreement - disagreement.detach())
    return _mean_sum(losses, is_real)


def _mean_sum(losses: Tensor, is_real: Tensor | None) -> Tensor:
    """Sums losses [P, N] over the tokens, and averages them over the passes."""
    counted = losses if is_real is None else losses * is_real
    return counted.sum(dtype=torch.promote_types(losses.dtype, torch.float32)) / len(losses)


class Objective(nn.Module):
    """Runs the forward pass of training, from a batch to its loss.

    `model` is the optimised copy of a `Seq2Seq` that `accelerate`, in `fast/plan.py`, makes. The model and the loss are
    in one module so that DistributedDataParallel can wrap both, when several processes train together.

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

        def without_padding(tensor: Tensor) -> Tensor:
            """Picks the positions that have a target token, so that [P·B, T, ...] becomes [P, N, ...]."""
            return tensor.unflatten(0, (passes, -1)).flatten(1, 2).index_select(1, batch.real)

        cross_entropy, features = plan.loss or plain_loss, without_padding(decoded.features)
        output_layer = self.model.output_weight, self.model.output_bias
        loss = cross_entropy(features, *output_layer, batch.labels, self.smoothing, self.consistency, is_real)
        if decoded.loss is None:
            return loss
        return loss + self.score_weight * _mean_sum(without_padding(decoded.loss), is_real)
