"""The kernels that read rows of logits [N, V]. For the loss, a token's one or two passes are side by side."""

import torch
from torch import Tensor, float32, int64

from nmt.kernels.binding import Array, check_indices, run

GROUPS = 64  # as in softmax.cpp
_FIRST_GROUP = 32  # as in selection.h


def best_tokens(logits: Tensor, count: int, end: int) -> tuple[Tensor, Tensor]:
    """Log-probabilities and ids [N, 1 + count]: of `end`, then of the likeliest pieces after it."""
    rows, size = logits.shape
    values, tokens = room_for_best(rows, size, count, end)
    run("best_pieces", logits.dtype, rows, (logits, logits.dtype, (rows, size)), values, tokens, size, count, end)
    return values[0], tokens[0]


def room_for_best(rows: int, size: int, count: int, end: int) -> tuple[Array, Array]:
    if not (count >= 1 and 0 <= end < min(size - count, _FIRST_GROUP)):
        raise ValueError(f"{size} logits do not hold {count} pieces after piece {end}")
    shape = rows, 1 + count
    return (torch.empty(shape, dtype=float32), float32, shape), (torch.empty(shape, dtype=int64), int64, shape)


def logits_to_gradient(logits: Tensor, labels: Tensor, smoothing: float, consistency: float) -> Tensor:
    """Overwrites the logits with their gradient, and returns each token's loss."""
    return _run_on_tokens("logits_to_gradient", logits, labels, smoothing, consistency)


def sample_gradient(
    logits: Tensor, labels: Tensor, smoothing: float, consistency: float, points: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Each token's loss, and the pieces and values [N, GROUPS + 1] drawn at points [N, GROUPS] from 0 to 1."""
    if logits.size(1) < GROUPS:
        raise ValueError(f"drawing takes {GROUPS} pieces or more")
    shape = len(logits), GROUPS + 1
    tokens, values = labels.new_empty(shape), points.new_empty(shape)
    drawn = (points, float32, (len(logits), GROUPS)), (tokens, int64, shape), (values, float32, shape)
    return _run_on_tokens("sample_gradient", logits, labels, smoothing, consistency, *drawn), tokens, values


def add_draws(rows: Tensor, tokens: Tensor, values: Tensor, vocabulary: int) -> tuple[Tensor, Tensor]:
    """The gradients of the output layer's weight and bias, from its input rows [N, D] and the draws."""
    check_indices(tokens, vocabulary)
    (count, size), shape, tasks = rows.shape, (len(rows), GROUPS + 1), torch.get_num_threads()
    d_weight, d_bias = values.new_zeros(vocabulary, size), values.new_zeros(vocabulary)
    given = (rows, rows.dtype, (count, size)), (tokens, int64, shape), (values, float32, shape)
    sums = (d_weight, float32, (vocabulary, size)), (d_bias, float32, (vocabulary,))
    run("add_draws", rows.dtype, tasks, *given, *sums, count, size, tasks)
    return d_weight, d_bias


def _run_on_tokens(
    kernel: str, logits: Tensor, labels: Tensor, smoothing: float, consistency: float, *more: Array
) -> Tensor:
    passes, size = 2 if consistency else 1, logits.size(1)
    tokens = len(logits) // passes
    check_indices(labels, size)
    losses = logits.new_empty(tokens, dtype=float32)
    given = (logits, logits.dtype, (tokens * passes, size)), (labels, int64, (tokens * passes,))
    options = passes, size, float(smoothing), float(consistency)
    run(kernel, logits.dtype, tokens, *given, (losses, float32, (tokens,)), *options, *more)
    return losses
