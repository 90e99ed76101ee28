"""Wraps the kernels of the network's layers: a cell's gates, attention, dropout, and picking the best tokens."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, float32, int32, int64

from nmt.kernels.binding import Array, arrays, run

NO_ROW = -1
"""Stands for a masked position among the indices of `indexed_attention`."""
_FIRST_GROUP = 32  # as in selection.h


def lstm_gates(x: Tensor, u: Tensor, cell: Tensor, launch: Callable[..., None] = run, training: bool = True) -> Any:
    """Returns an LSTM's new hidden state and cell [N, D], and the backward pass to x, u and the old cell.

    x is W·input + b, and u is U·hidden + b. The cell stays in float32, because it is a running sum.
    `launch` runs the kernels at once, or queues them. Only `training` stores what the backward pass needs.
    """
    (rows, size), dtype, cell = cell.shape, x.dtype, cell.float()
    narrow, wide = (rows, size), (rows, 4 * size)
    hidden, new_cell = x.new_empty(narrow), torch.empty_like(cell)
    (gates,) = arrays(float32, wide, cell.new_empty(wide) if training else None)
    old_cell, outputs = (cell, float32, narrow), [(hidden, dtype, narrow), (new_cell, float32, narrow)]
    launch("lstm_forward", dtype, rows, *arrays(dtype, wide, x, u), old_cell, gates, *outputs, size)

    def backward(d_hidden: Tensor, d_new_cell: Tensor) -> tuple[Tensor, ...]:
        d_gates, d_cell = d_hidden.new_empty(wide), torch.empty_like(cell)
        inputs = gates, old_cell, (d_hidden, dtype, narrow), (d_new_cell, float32, narrow)
        launch("lstm_backward", dtype, rows, *inputs, (d_gates, dtype, wide), (d_cell, float32, narrow), size)
        return d_gates, d_gates, d_cell

    return (hidden, new_cell), backward if training else None


def gru_gates(x: Tensor, u: Tensor, hidden: Tensor, launch: Callable[..., None] = run) -> Any:
    """Returns a GRU's new hidden state, and the backward pass. The arguments are as in `lstm_gates`."""
    (rows, size), dtype, hidden = hidden.shape, x.dtype, hidden.to(x.dtype)
    narrow, wide, new_hidden = (rows, size), (rows, 3 * size), torch.empty_like(hidden)
    inputs = *arrays(dtype, wide, x, u), (hidden, dtype, narrow)
    launch("gru_forward", dtype, rows, *inputs, (new_hidden, dtype, narrow), size)

    def backward(d_new_hidden: Tensor) -> tuple[Tensor, ...]:
        d_x, d_u, d_hidden = map(torch.empty_like, (x, u, hidden))
        outputs = *arrays(dtype, wide, d_x, d_u), (d_hidden, dtype, narrow)
        launch("gru_backward", dtype, rows, *inputs, (d_new_hidden, dtype, narrow), *outputs, size)
        return d_x, d_u, d_hidden

    return (new_hidden,), backward


def batched_matmul(inputs: Tensor, matrix: Tensor) -> Tensor:
    """Multiplies inputs [B, Q, I] by the transpose of matrix [B, O, I]. Padding does not even change the rounding."""
    (batch, count, width), outputs, dtype = inputs.shape, matrix.size(1), inputs.dtype
    if matrix.stride(2) == 1:
        kernel, stored = "dot_rows", (matrix.contiguous(), dtype, (batch, outputs, width))
    else:
        kernel, stored = "mix_rows", (matrix.mT.contiguous(), dtype, (batch, width, outputs))
    results = inputs.new_empty(batch, count, outputs)
    tensors = (inputs.contiguous(), dtype, (batch, count, width)), stored, (results, dtype, (batch, count, outputs))
    run(kernel, dtype, batch, *tensors, count, outputs, width)
    return results


def indexed_attention(
    queries: Tensor, keys: Tensor, values: Tensor, indices: Tensor, heads: int, bias: Tensor | None = None
) -> Tensor:
    """Returns the multi-head attention of queries [B, Q, D] over some rows of keys and values [M, D].

    `indices` [B, Q, S] names each query's rows, or is [B, 1, S] if a sentence's queries share them.
    An index that names no row, such as `NO_ROW`, is left out. `bias` [H, 1 or Q, S] is added to the scores.
    """
    (batch, count, size), (lists, positions) = queries.shape, indices.shape[1:]
    if size % heads or lists not in (1, count):
        raise ValueError(f"{heads} heads and indices {list(indices.shape)} do not fit queries {list(queries.shape)}")
    results, shape = torch.empty_like(queries), (batch, count, size)
    inputs = (queries, float32, shape), *arrays(float32, (len(keys), size), keys, values)
    bias_rows = 1 if bias is None or bias.size(1) == 1 else count
    biases = arrays(float32, (heads, bias_rows, positions), None if bias is None else bias.contiguous())
    tensors = *inputs, (indices, int32, (batch, lists, positions)), *biases, (results, float32, shape)
    sizes = count // lists, bias_rows, len(keys), positions, heads, size
    run("indexed_attention", float32, batch * count, *tensors, *sizes)
    return results


def additive_scores(query: Tensor, keys: Tensor, v: Tensor) -> Any:
    """Returns the scores v·tanh(query + key) as [B, Q, S], and the backward pass to all three in float32."""
    (batch, count, size), positions, dtype = query.shape, keys.size(1), query.dtype
    of_query, of_keys, of_scores = (batch, count, size), (batch, positions, size), (batch, count, positions)
    inputs = (query, dtype, of_query), (keys, dtype, of_keys), (v, float32, (size,))
    scores = query.new_empty(of_scores)
    run("additive_forward", dtype, batch, *inputs, (scores, dtype, of_scores), count, positions, size)

    def backward(d_scores: Tensor) -> tuple[Tensor, ...]:
        sums = [(v.new_zeros(shape), float32, shape) for shape in (of_query, of_keys, (batch, size))]
        run("additive_backward", dtype, batch, *inputs, (d_scores, dtype, of_scores), *sums, count, positions, size)
        d_query, d_keys, d_v_by_sentence = (tensor for tensor, _, _ in sums)
        return d_query, d_keys, d_v_by_sentence.sum(0)

    return (scores,), backward


def dropout(inputs: Tensor, seed: int, rate: float) -> Any:
    """Returns the inputs after dropout, and the backward pass. That makes the mask again from the seed."""
    if not 0 <= rate < 1:
        raise ValueError(f"the dropout kernel takes a rate from 0 to below 1, not {rate}")
    outputs = inputs.new_empty(inputs.shape)
    tensors = arrays(inputs.dtype, tuple(inputs.shape), inputs.contiguous(), outputs)
    run("dropout", inputs.dtype, len(inputs), *tensors, inputs.numel() // max(1, len(inputs)), seed, float(rate))
    return (outputs,), lambda gradient: dropout(gradient, seed, rate)[0]


def best_tokens(logits: Tensor, count: int, end: int) -> tuple[Tensor, Tensor]:
    """Returns log-probabilities and ids [N, 1 + count]: those of `end`, then of the likeliest tokens after it."""
    rows, size = logits.shape
    values, tokens = empty_selection(rows, size, count, end)
    run("best_tokens", logits.dtype, rows, (logits, logits.dtype, (rows, size)), values, tokens, size, count, end)
    return values[0], tokens[0]


def empty_selection(rows: int, vocabulary: int, count: int, end: int) -> tuple[Array, Array]:
    """Returns the arrays that a kernel fills with each row's best log-probabilities and ids."""
    if not (count >= 1 and 0 <= end < min(vocabulary - count, _FIRST_GROUP)):
        raise ValueError(f"{vocabulary} logits do not hold {count} tokens after token {end}")
    shape = rows, 1 + count
    return (torch.empty(shape, dtype=float32), float32, shape), (torch.empty(shape, dtype=int64), int64, shape)
