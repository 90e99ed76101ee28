"""The output layer and the loss of `training/loss.py` in one operation."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from nmt.fast.first_order import refuse_second_order
from nmt.fast.products import compute_dtype, rows_at_a_time, without_autocast
from nmt.fast.reused import add_gradients, filled_for, reused_product
from nmt.fast.sampled_gradient import sampled_gradients
from nmt.kernels import binding
from nmt.kernels.logits import logits_to_gradient


class FusedLoss(torch.autograd.Function):
    """It takes a chunk of tokens at a time, so that [N, V] logits never exist at once.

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
        is_real: Tensor | None = None,
    ) -> Tensor:
        passes, dtype = len(features), compute_dtype(weight)
        rows = features.transpose(0, 1).flatten(0, 1).to(dtype).contiguous()  # a token's passes are side by side
        is_real_row = None if is_real is None else is_real.repeat_interleave(passes)[:, None]
        gradients = sampled_gradients if sampled and is_real is None else partial(exact_gradients, is_real=is_real_row)
        with without_autocast(features):
            row_labels = labels.repeat_interleave(passes)
            loss, d_rows, d_weight, d_bias = gradients(rows, weight, bias, row_labels, smoothing, consistency)
            # Smoothing's share of the loss is the mean logit, which takes no logits to find.
            counted, number = (rows, len(rows)) if is_real_row is None else (rows * is_real_row, is_real_row.sum())
            loss -= smoothing * (counted.sum(0, dtype=weight.dtype) @ weight.mean(0) + number * bias.mean())
        ctx.gradients = d_rows.unflatten(0, (-1, passes)).transpose(0, 1), d_weight, d_bias
        return loss / passes

    @staticmethod
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_order()
        gradients, ctx.gradients = ctx.gradients, None
        if gradients is None:
            raise RuntimeError("the fused loss scales its gradients in place, so it allows one backward pass.")
        scale = d_loss / len(gradients[0])
        return *(gradient.mul_(scale) for gradient in gradients), None, None, None, None, None


def exact_gradients(
    rows: Tensor,
    weight: Tensor,
    bias: Tensor,
    labels: Tensor,
    smoothing: float,
    consistency: float,
    is_real: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The loss without smoothing's share, and the whole loss's gradients for rows [N, D], weight and bias."""
    to_logits, to_features = reused_product(weight, bias, rows.dtype), reused_product(weight.T, None, rows.dtype)
    rows, size = filled_for(weight.T, filled_for(weight, rows)), rows_at_a_time(weight)
    d_rows, d_weight, d_bias = torch.empty_like(rows), weight.new_zeros(weight.shape), torch.zeros_like(bias)
    loss = weight.new_zeros(())
    for part in (slice(start, start + size) for start in range(0, len(labels), size)):
        chunk, right, own_real = rows[part], labels[part, None], None if is_real is None else is_real[part]
        d_logits = to_logits(chunk)
        loss += _logits_to_gradient(d_logits[: len(right)], right, smoothing, consistency, own_real)
        d_logits[len(right) :].zero_()
        d_rows[part] = to_features(d_logits)
        add_gradients(d_weight, d_bias, d_logits, chunk)
    return loss, d_rows[: len(labels)], d_weight, d_bias


def _logits_to_gradient(
    logits: Tensor, labels: Tensor, smoothing: float, consistency: float, is_real: Tensor | None
) -> Tensor:
    """Overwrites logits [N, V] with their gradient. Returns Σ log-sum-exp − (1 − smoothing)·the label's logit."""
    if binding.handles(logits) and is_real is None:
        return logits_to_gradient(logits, labels[:, 0], smoothing, consistency).sum()
    vocabulary = logits.size(1)
    probs = logits.softmax(-1, dtype=torch.promote_types(logits.dtype, torch.float32))
    losses = smoothing * logits.gather(1, labels).to(probs.dtype) - probs.gather(1, labels).clamp_min(1e-37).log()
    if consistency:
        probs = probs.lerp(probs.view(-1, 2, vocabulary).flip(1).view_as(probs), -consistency)
    probs.scatter_(1, labels, probs.gather(1, labels) - (1 - smoothing))
    share = torch.ones_like(losses) if is_real is None else is_real.to(losses.dtype)
    torch.addcmul(share * (-smoothing / vocabulary), probs, share, out=logits)
    return (losses * share).sum()
