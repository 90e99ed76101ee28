"""Computes the output layer and the loss of `training/loss.py` in one operation.

It takes a chunk of tokens at a time, so that the logits [N, V] never exist at once. Their gradient is known as soon as
the softmax is: p − target + consistency·(p − the other pass's p). So the forward pass turns each chunk straight into
gradients, and the backward pass only scales them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from nmt.fast.autograd import Backward, Differentiable, without_autocast
from nmt.fast.matmul import Matmul


class Targets(NamedTuple):
    """Says what the loss wants of each row. A token's dropout passes are neighbouring rows."""

    labels: Tensor  # [N]
    smoothing: float
    consistency: float
    is_real: Tensor | None  # [N, 1]: false for padding. It is None where there is no padding.

    def split(self, size: int) -> list["Targets"]:
        """Returns the targets of each chunk of `size` rows."""
        labels = self.labels.split(size)
        is_real = [None] * len(labels) if self.is_real is None else self.is_real.split(size)
        return [self._replace(labels=chunk, is_real=real) for chunk, real in zip(labels, is_real, strict=True)]


@dataclass
class FusedLoss:
    """Equals `plain_loss` in its arguments, its value and its gradients, on any device."""

    matmul: Matmul
    chunk_rows: int

    def __call__(
        self,
        features: Tensor,
        weight: Tensor,
        bias: Tensor,
        labels: Tensor,
        smoothing: float,
        consistency: float,
        is_real: Tensor | None = None,
    ) -> Tensor:
        """Returns the loss of features [P, N, D], with its gradients already computed."""
        passes = len(features)
        is_real = None if is_real is None else is_real.repeat_interleave(passes)[:, None]
        targets = Targets(labels.repeat_interleave(passes), smoothing, consistency, is_real)

        def operation(features: Tensor, weight: Tensor, bias: Tensor) -> tuple[Sequence[Tensor], Backward]:
            rows = features.transpose(0, 1).flatten(0, 1).to(self.matmul.dtype).contiguous()
            loss, d_rows, d_weight, d_bias = self.gradients(rows, weight, bias, targets)
            if smoothing:  # Its term of the loss is the mean logit, which follows from the mean of the weight's rows.
                counted, count = (rows, len(rows)) if is_real is None else (rows * is_real, is_real.sum())
                loss -= smoothing * (counted.sum(0, dtype=weight.dtype) @ weight.mean(0) + count * bias.mean())
            unused = [(d_rows.unflatten(0, (-1, passes)).transpose(0, 1), d_weight, d_bias)]

            def backward(d_loss: Tensor) -> list[Tensor]:
                if not unused:
                    raise RuntimeError("the fused loss scales its gradients in place, so it allows one backward pass.")
                scale = d_loss / passes
                return [gradient.mul_(scale) for gradient in unused.pop()]

            return [loss / passes], backward

        with without_autocast(features):
            return Differentiable.apply(operation, features, weight, bias)[0]

    def gradients(self, rows: Tensor, weight: Tensor, bias: Tensor, targets: Targets) -> Sequence[Tensor]:
        """Returns the loss without smoothing's term, and the whole loss's gradients for the three tensors."""
        to_logits, to_features = self.matmul.prepare(weight, bias), self.matmul.prepare(weight.T, None)
        d_rows, d_weight, d_bias = torch.empty_like(rows), weight.new_zeros(weight.shape), torch.zeros_like(bias)
        loss, size = weight.new_zeros(()), self.chunk_rows
        for chunk, d_chunk, chunk_targets in zip(
            rows.split(size), d_rows.split(size), targets.split(size), strict=True
        ):
            d_logits = to_logits(chunk)
            loss += self.logits_to_gradient(d_logits, chunk_targets)
            d_chunk.copy_(to_features(d_logits))
            self.matmul.add_gradients(d_weight, d_bias, d_logits, chunk)
        return loss, d_rows, d_weight, d_bias

    def logits_to_gradient(self, logits: Tensor, targets: Targets) -> Tensor:
        """Overwrites logits [N, V] with their gradient. Returns Σ log-sum-exp − (1 − smoothing)·the label's logit."""
        vocabulary, labels, smoothing = logits.size(1), targets.labels[:, None], targets.smoothing
        probs = logits.softmax(-1, dtype=torch.promote_types(logits.dtype, torch.float32))
        losses = smoothing * logits.gather(1, labels).to(probs.dtype) - probs.gather(1, labels).clamp_min(1e-37).log()
        if targets.consistency:
            probs = probs.lerp(probs.view(-1, 2, vocabulary).flip(1).view_as(probs), -targets.consistency)
        probs.scatter_(1, labels, probs.gather(1, labels) - (1 - smoothing))
        counts = torch.ones_like(losses) if targets.is_real is None else targets.is_real.to(losses.dtype)
        torch.addcmul(counts * (-smoothing / vocabulary), probs, counts, out=logits)
        return (losses * counts).sum()
