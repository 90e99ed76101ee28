"""Wraps the kernels that turn logits [N, V] into the loss and its gradient.

Where a token has two dropout passes, their rows are next to each other.
"""

import torch
from torch import Tensor, float32, int64

from nmt.kernels.binding import Array, run

GROUPS = 64  # as in softmax.cpp


def logits_to_gradient(logits: Tensor, labels: Tensor, smoothing: float, consistency: float) -> Tensor:
    """Overwrites the logits with their gradient, and returns each token's loss."""
    return _run_on_tokens("logits_to_gradient", logits, labels, smoothing, consistency)


def sample_gradient(
    logits: Tensor, labels: Tensor, smoothing: float, consistency: float, points: Tensor, shares: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns each token's loss, and the ids and values [N, GROUPS + 1] of the drawn entries of its gradient.

    `points` [N, GROUPS] holds a uniform random number from 0 to 1 for each draw. `shares` [V] says how smoothing
    is divided among the entries.
    """
    if logits.size(1) < GROUPS:
        raise ValueError(f"drawing takes {GROUPS} tokens or more")
    shape = len(logits), GROUPS + 1
    tokens, values = labels.new_empty(shape), points.new_empty(shape)
    draws = (points, float32, (len(logits), GROUPS)), (tokens, int64, shape), (values, float32, shape)
    spread = smoothing * shares, float32, (logits.size(1),)
    return _run_on_tokens("sample_gradient", logits, labels, smoothing, consistency, *draws, spread), tokens, values


def add_draws(rows: Tensor, tokens: Tensor, values: Tensor, vocabulary: int) -> tuple[Tensor, Tensor]:
    """Returns the gradients of the output layer's weight and bias, from its input rows [N, D] and the draws."""
    _check_ids(tokens, vocabulary)
    (count, size), shape, tasks = rows.shape, (len(rows), GROUPS + 1), torch.get_num_threads()
    d_weight, d_bias = values.new_zeros(vocabulary, size), values.new_zeros(vocabulary)
    inputs = (rows, rows.dtype, (count, size)), (tokens, int64, shape), (values, float32, shape)
    sums = (d_weight, float32, (vocabulary, size)), (d_bias, float32, (vocabulary,))
    run("add_draws", rows.dtype, tasks, *inputs, *sums, count, size, tasks)
    return d_weight, d_bias


def _run_on_tokens(
    kernel: str, logits: Tensor, labels: Tensor, smoothing: float, consistency: float, *more: Array
) -> Tensor:
    passes, size = 2 if consistency else 1, logits.size(1)
    tokens = len(logits) // passes
    _check_ids(labels, size)
    losses = logits.new_empty(tokens, dtype=float32)
    inputs = (logits, logits.dtype, (tokens * passes, size)), (labels, int64, (tokens * passes,))
    options = passes, size, float(smoothing), float(consistency)
    run(kernel, logits.dtype, tokens, *inputs, (losses, float32, (tokens,)), *options, *more)
    return losses


def _check_ids(ids: Tensor, vocabulary: int) -> None:
    """Refuses ids that would make a kernel read or write outside its array."""
    if ids.numel() and not 0 <= int(ids.min()) <= int(ids.max()) < vocabulary:
        raise ValueError(f"an index is outside of 0 to {vocabulary - 1}")
