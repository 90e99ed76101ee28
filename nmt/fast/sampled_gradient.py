"""The output layer's gradient from a sample of the vocabulary, which spares two of its three large products.

A token's gradient has an entry for every piece, but most of its size lies in a few of them. The label's entry is
kept. The others are dealt into groups, and from each group one is drawn, with a chance in proportion to its size,
and given the size of the whole group. On average that is the exact gradient. The loss itself stays exact.
"""

import torch
from torch import Tensor, nn

from nmt.fast.products import rows_at_a_time
from nmt.fast.reused import filled_for, reused_product
from nmt.kernels import binding
from nmt.kernels.logits import GROUPS, add_draws, sample_gradient

_FEWEST_TOKENS = 1500  # with fewer, the whole products are about as fast


def pays_for(weight: Tensor) -> bool:
    return binding.handles(weight) and weight.dtype == torch.float32 and len(weight) >= _FEWEST_TOKENS


def sampled_gradients(
    rows: Tensor, weight: Tensor, bias: Tensor, labels: Tensor, smoothing: float, consistency: float
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Stands in for `exact_gradients` of loss.py. It needs at least `GROUPS` pieces."""
    to_logits, size = reused_product(weight, bias, rows.dtype), rows_at_a_time(weight, shrink=rows.itemsize // 2)
    points = torch.rand(len(rows), GROUPS, dtype=torch.float32)
    drawn = [
        sample_gradient(to_logits(filled_for(weight, chunk))[: len(chunk)], right, smoothing, consistency, at)
        for chunk, right, at in zip(rows.split(size), labels.split(size), points.split(size), strict=True)
    ]
    losses, tokens, values = map(torch.cat, zip(*drawn, strict=True))
    d_rows = nn.functional.embedding_bag(tokens, weight.detach(), per_sample_weights=values, mode="sum")
    return losses.sum(), d_rows, *add_draws(rows, tokens, values, len(weight))
