"""Wraps the kernels that train a Transformer on ragged rows [N, D], which are the real tokens without padding.

Each function returns its outputs and its backward pass. Dropout's mask follows from a seed.
"""

from typing import Any

import torch
from torch import Tensor, float32, int64, nn

from nmt.kernels.binding import arrays, ceil_div, run

_NORM_BLOCK = 8  # A task sums the norm's gradients over this many rows, with any number of threads.


class Sentences:
    """Says which rows belong to each sentence, from their lengths [B] in a padded batch of `width` columns."""

    def __init__(self, lengths: Tensor, width: int) -> None:
        if len(lengths) and not 0 <= int(lengths.min()) <= int(lengths.max()) <= width:
            raise ValueError(f"a length is outside of 0 to {width}")
        self.count, self.width, self.rows = len(lengths), width, int(lengths.sum())
        self.starts = nn.functional.pad(lengths.cumsum(0), (1, 0)), int64, (self.count + 1,)
        self.places = (torch.arange(width) < lengths[:, None]).flatten().nonzero()[:, 0]
        """Each row's position in the flattened batch."""


def add_and_norm(
    states: Tensor,
    change: Tensor | None,
    weight: Tensor,
    bias: Tensor | None,
    *,
    dtype: torch.dtype,
    epsilon: float,
    is_post: bool,
    seed: int,
    rate: float,
) -> Any:
    """Adds the change, after dropout, to fp32 states. Returns the new states, and the sum's norm in `dtype`.

    The new states are the sum or, if `is_post`, its norm. Without a bias, the norm is RMS norm.
    """
    (count, size), shape, dropout = states.shape, tuple(states.shape), _dropout(seed, rate)
    sums, normed, statistics = (
        torch.empty_like(states),
        states.new_empty(shape, dtype=dtype),
        states.new_empty(count, 2),
    )
    new_states = torch.empty_like(states) if is_post else sums.detach()
    has_change, has_bias, scales = change is not None, bias is not None, (weight, float32, (size,))
    kept = (sums, float32, shape), (statistics, float32, (count, 2))
    inputs = (states, float32, shape), *arrays(dtype, shape, change), scales, *arrays(float32, (size,), bias)
    outputs = (normed, dtype, shape), *arrays(float32, shape, new_states if is_post else None)
    run("add_and_norm", dtype, count, *inputs, *kept, *outputs, size, float(epsilon), *dropout)

    def backward(d_new_states: Tensor, d_normed: Tensor) -> tuple[Tensor | None, ...]:
        d_states, d_change = torch.empty_like(sums), torch.empty_like(d_normed) if has_change else None
        parts = sums.new_empty(tasks := ceil_div(count, _NORM_BLOCK), 2, size)
        given = (d_new_states, float32, shape), (d_normed, dtype, shape), *kept, scales
        found = (d_states, float32, shape), *arrays(dtype, shape, d_change), (parts, float32, (tasks, 2, size))
        run(
            "add_and_norm_backward", dtype, tasks, *given, *found, count, _NORM_BLOCK, size, has_bias, is_post, *dropout
        )
        d_weight, d_bias = parts.sum(0)
        return d_states, d_change, d_weight, d_bias if has_bias else None

    return (new_states, normed), backward


def attention(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    bias: Tensor | None,
    *,
    asking: Sentences,
    asked: Sentences,
    heads: int,
    is_causal: bool,
    seed: int,
    rate: float,
) -> Any:
    """Returns the multi-head attention of each sentence's queries over its keys and values.

    `asking` has the sentences of the queries, and `asked` those of the keys. `bias` [H, T, S] joins the scores.
    """
    dtype, size, tasks, square = queries.dtype, queries.size(1), asking.count * heads, (asking.width, asked.width)
    if size % heads or asking.count != asked.count:
        raise ValueError(f"{asking.count} and {asked.count} sentences, or {heads} heads and width {size}, do not fit")
    of_queries, of_keys, of_weights = (asking.rows, size), (asked.rows, size), (asking.count, heads, *square)
    results, weights = torch.empty_like(queries), torch.empty(of_weights, dtype=float32)
    tensors = (queries, dtype, of_queries), *arrays(dtype, of_keys, keys, values), asking.starts, asked.starts
    common = *tensors, (weights, float32, of_weights), heads, size // heads, *square, *_dropout(seed, rate)
    scoring = *arrays(float32, (heads, *square), bias), is_causal
    run("ragged_attention", dtype, tasks, *common, *scoring, (results, dtype, of_queries))

    def backward(d_results: Tensor) -> tuple[Tensor | None, ...]:
        d_queries, d_keys, d_values = map(torch.empty_like, (queries, keys, values))
        d_scores = None if bias is None else torch.zeros_like(weights)
        gradients = *arrays(dtype, of_queries, d_results, d_queries), *arrays(dtype, of_keys, d_keys, d_values)
        run("ragged_attention_backward", dtype, tasks, *common, *gradients, *arrays(float32, of_weights, d_scores))
        return d_queries, d_keys, d_values, None if d_scores is None else d_scores.sum(0)

    return (results,), backward


def _dropout(seed: int, rate: float) -> tuple[int, float]:
    if not 0 <= rate < 1:
        raise ValueError(f"the dropout kernel takes a rate from 0 to below 1, not {rate}")
    return seed, float(rate)
