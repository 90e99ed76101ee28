"""The output layer and the loss: cross-entropy with label smoothing, and the consistency term.

`features` [P, N, D] holds the N real target tokens of P dropout passes. With two passes, each is also
pulled toward the other's fixed distribution (R-Drop). That term shapes the gradient only; the value
returned is the cross-entropy alone, summed over tokens and averaged over passes.

Where N has to include padding, `is_real` [N] is false for that, and it adds nothing.
"""

from contextlib import nullcontext

import torch
from torch import Tensor, nn

from nmt.backends.pytorch.batch import Batch
from nmt.fast.deferred import deferring_gradients
from nmt.fast.loss import FusedLoss
from nmt.fast.products import compute_dtype
from nmt.kernels import binding
from nmt.model.seq2seq import Seq2Seq


def plain_loss(
    features: Tensor,
    weight: Tensor,
    bias: Tensor,
    labels: Tensor,
    smoothing: float,
    consistency: float,
    is_real: Tensor | None = None,
) -> Tensor:
    """The definition, which `FusedLoss` equals."""
    logits = nn.functional.linear(features, weight, bias)
    log_probs = logits.log_softmax(-1, dtype=torch.promote_types(logits.dtype, torch.float32))
    right = log_probs.gather(2, labels.expand(len(features), -1)[:, :, None])[:, :, 0]
    losses = -(1 - smoothing) * right - smoothing * log_probs.mean(-1)
    if consistency:
        disagreement = -(log_probs.flip(0).detach().exp() * log_probs).sum(-1)
        losses = losses + consistency * (disagreement - disagreement.detach())
    return _mean_sum(losses, is_real)


def _mean_sum(losses: Tensor, is_real: Tensor | None) -> Tensor:
    """Of [P, N]: the mean over passes of the sum over tokens."""
    counted = losses if is_real is None else losses * is_real
    return counted.sum(dtype=torch.promote_types(losses.dtype, torch.float32)) / len(losses)


class Objective(nn.Module):
    """The model with its loss, as the one module that DistributedDataParallel wraps."""

    def __init__(
        self, model: Seq2Seq, smoothing: float, consistency: float, sampled: bool = False, score_weight: float = 1.0
    ) -> None:
        """`score_weight` is that of the term which the attention's score may add."""
        super().__init__()
        self.score_weight = score_weight
        self.model, self.smoothing, self.consistency, self.sampled = model, smoothing, consistency, sampled

    def forward(self, batch: Batch, is_real: Tensor | None = None) -> Tensor:
        passes = 2 if self.consistency else 1
        # Outside a step loop, deferring gains nothing but the native products.
        with deferring_gradients() if binding.handles(self.model.output_weight) else nullcontext():
            decoded = self.model(batch.source.repeat(passes, 1), batch.previous.repeat(passes, 1))

        def real(tensor: Tensor) -> Tensor:
            return tensor.unflatten(0, (passes, -1)).flatten(1, 2).index_select(1, batch.real)

        loss = self._cross_entropy(real(decoded.features), batch.labels, is_real)
        if decoded.loss is None:
            return loss
        return loss + self.score_weight * _mean_sum(real(decoded.loss), is_real)

    def _cross_entropy(self, features: Tensor, labels: Tensor, is_real: Tensor | None) -> Tensor:
        weight, bias = self.model.output_weight, self.model.output_bias
        arguments = (features, weight, bias, labels, self.smoothing, self.consistency)
        if compute_dtype(weight) == torch.float16:  # fused gradients would underflow, as they precede loss scaling
            return plain_loss(*arguments, is_real)
        return FusedLoss.apply(*arguments, self.sampled, is_real)
