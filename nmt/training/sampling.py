"""The output layer's gradient from a sample of the vocabulary, which spares two of its three large products.

A token's gradient has an entry for every piece, but most of its size lies in a few of them. The label's entry is
kept. The others are dealt into groups, and from each group one is drawn, with a chance in proportion to its size,
and given the size of the whole group. On average that is the exact gradient. The loss itself stays exact.
"""

import torch
from torch import Tensor, nn

from nmt.model import native
from nmt.model.products import rows_at_a_time
from nmt.model.reused import filled_for, reused_product

GROUPS = 64  # as in softmax.cpp
_FEWEST_PIECES = 1500  # with fewer, the whole products are about as fast


def pays_for(weight: Tensor) -> bool:
    return native.handles(weight) and weight.dtype == torch.float32 and len(weight) >= _FEWEST_PIECES


def sampled_gradients(
    rows: Tensor, weight: Tensor, bias: Tensor, labels: Tensor, smoothing: float, consistency: float
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Stands in for `exact_gradients` of loss.py. It needs at least `GROUPS` pieces."""
    passes, vocabulary = 2 if consistency else 1, len(weight)
    to_logits, size = reused_product(weight, bias, rows.dtype), rows_at_a_time(weight)
    points, losses = torch.rand(len(rows), GROUPS, dtype=torch.float32), weight.new_empty(len(rows) // passes)
    pieces, values = labels.new_empty(len(rows), GROUPS + 1), weight.new_empty(len(rows), GROUPS + 1)
    options = (passes, vocabulary, float(smoothing), float(consistency))
    for first in range(0, len(rows), size):
        chunk = rows[first : first + size]
        logits = to_logits(filled_for(weight, chunk))
        tokens, drawn = (labels[first:], losses[first // passes :]), (points[first:], pieces[first:], values[first:])
        native.run("sample_gradient", len(chunk) // passes, logits, *tokens, *options, *drawn)

    d_rows = nn.functional.embedding_bag(pieces, weight.detach(), per_sample_weights=values, mode="sum")
    d_weight, d_bias, tasks = weight.new_zeros(weight.shape), weight.new_zeros(vocabulary), torch.get_num_threads()
    native.run("add_draws", tasks, rows, pieces, values, d_weight, d_bias, *rows.shape, tasks)
    return losses.sum(), d_rows, d_weight, d_bias
