"""The output layer and the loss: cross-entropy with label smoothing, and the consistency term.

`features` [P, N, D] holds the N real target tokens of P dropout passes. With two passes, each is also
pulled toward the other's fixed distribution (R-Drop). That term shapes the gradient only; the value
returned is the cross-entropy alone, summed over tokens and averaged over passes.
"""

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from nmt.data.batches import Batch
from nmt.model import native
from nmt.model.deferred import deferring_gradients
from nmt.model.products import compute_dtype, rows_at_a_time
from nmt.model.reused import add_gradients, filled_for, reused_product
from nmt.model.seq2seq import Seq2Seq
from nmt.training.sampling import sampled_gradients


def plain_loss(
    features: Tensor, weight: Tensor, bias: Tensor, labels: Tensor, smoothing: float, consistency: float
) -> Tensor:
    """The definition."""
    logits = nn.functional.linear(features, weight, bias)
    log_probs = logits.log_softmax(-1, dtype=torch.promote_types(logits.dtype, torch.float32))
    right = log_probs.gather(2, labels.expand(len(features), -1)[:, :, None])
    loss = -(1 - smoothing) * right.sum() - smoothing * log_probs.mean(-1).sum()
    if consistency:
        disagreement = -(log_probs.flip(0).detach().exp() * log_probs).sum()
        loss = loss + consistency * (disagreement - disagreement.detach())
    return loss / len(features)


class FusedLoss(torch.autograd.Function):
    """The same, a chunk of tokens at a time, so that [N, V] logits never exist at once.

    The logits' gradient is known as soon as the softmax is: p − target + consistency·(p − other p).
    So the forward pass turns each chunk straight into gradients, and the backward pass only scales them.
    """

    @staticmethod
    def forward(
        ctx: Any,
        features: Tensor,
        weight: Tensor,
        bias: Tensor,
        labels: Tensor,
        smoothing: float,
        consistency: float,
        sampled: bool = False,
    ) -> Tensor:
        passes, dtype = len(features), compute_dtype(weight)
        rows = features.transpose(0, 1).flatten(0, 1).to(dtype).contiguous()  # a token's passes are side by side
        gradients = sampled_gradients if sampled else exact_gradients
        with torch.autocast(features.device.type, enabled=False):
            row_labels = labels.repeat_interleave(passes)
            loss, d_rows, d_weight, d_bias = gradients(rows, weight, bias, row_labels, smoothing, consistency)
            # Smoothing's share of the loss is the mean logit, which takes no logits to find.
            loss -= smoothing * (rows.sum(0, dtype=weight.dtype) @ weight.mean(0) + len(rows) * bias.mean())
        ctx.gradients = d_rows.unflatten(0, (-1, passes)).transpose(0, 1), d_weight, d_bias
        return loss / passes

    @staticmethod
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Tensor | None, ...]:
        gradients, ctx.gradients = ctx.gradients, None  # scaled in place, so they serve once
        scale = d_loss / len(gradients[0])
        return *(gradient.mul_(scale) for gradient in gradients), None, None, None, None


def exact_gradients(
    rows: Tensor, weight: Tensor, bias: Tensor, labels: Tensor, smoothing: float, consistency: float
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The loss without smoothing's share, and the whole loss's gradients for rows [N, D], weight and bias."""
    to_logits, to_features = reused_product(weight, bias, rows.dtype), reused_product(weight.T, None, rows.dtype)
    rows, size = filled_for(weight.T, filled_for(weight, rows)), rows_at_a_time(weight)
    d_rows, d_weight, d_bias = torch.empty_like(rows), weight.new_zeros(weight.shape), torch.zeros_like(bias)
    loss = weight.new_zeros(())
    for chunk, d_chunk, right in zip(rows.split(size), d_rows.split(size), labels[:, None].split(size), strict=True):
        d_logits = to_logits(chunk)
        loss += _logits_to_gradient(d_logits[: len(right)], right, smoothing, consistency)
        d_logits[len(right) :] = 0
        d_chunk.copy_(to_features(d_logits))
        add_gradients(d_weight, d_bias, d_logits, chunk)
    return loss, d_rows[: len(labels)], d_weight, d_bias


def _logits_to_gradient(logits: Tensor, labels: Tensor, smoothing: float, consistency: float) -> Tensor:
    """Overwrites logits [N, V] with their gradient. Returns Σ log-sum-exp − (1 − smoothing)·the label's logit."""
    passes, vocabulary = 2 if consistency else 1, logits.size(1)
    if native.handles(logits):
        losses = torch.empty(len(logits) // passes, dtype=torch.float32)
        options = (passes, vocabulary, float(smoothing), float(consistency))
        native.run("logits_to_gradient", len(losses), logits, labels, losses, *options)
        return losses.sum()
    probs = logits.softmax(-1, dtype=torch.promote_types(logits.dtype, torch.float32))
    loss = (smoothing * logits.gather(1, labels).to(probs.dtype) - probs.gather(1, labels).clamp_min(1e-37).log()).sum()
    if consistency:
        probs = probs.lerp(probs.view(-1, 2, vocabulary).flip(1).view_as(probs), -consistency)
    probs.scatter_(1, labels, probs.gather(1, labels) - (1 - smoothing))
    logits.copy_(probs.sub_(smoothing / vocabulary))
    return loss


class Objective(nn.Module):
    """The model with its loss, as the one module that DistributedDataParallel wraps."""

    def __init__(self, model: Seq2Seq, smoothing: float, consistency: float, sampled: bool = False) -> None:
        super().__init__()
        self.model, self.smoothing, self.consistency, self.sampled = model, smoothing, consistency, sampled

    def forward(self, batch: Batch) -> Tensor:
        passes = 2 if self.consistency else 1
        # Outside a step loop, deferring gains nothing but the native products.
        with deferring_gradients() if native.handles(self.model.output_weight) else nullcontext():
            decoded = self.model(batch.source.repeat(passes, 1), batch.previous.repeat(passes, 1))
        features = decoded.features.unflatten(0, (passes, -1)).flatten(1, 2).index_select(1, batch.real)
        weight, bias = self.model.output_weight, self.model.output_bias
        arguments = (features, weight, bias, batch.labels, self.smoothing, self.consistency)
        if compute_dtype(weight) == torch.float16:  # fused gradients would underflow, as they precede loss scaling
            return plain_loss(*arguments)
        return FusedLoss.apply(*arguments, self.sampled)
