"""Attention's products and additive score, where a task is one sentence, and dropout."""

import torch
from torch import Tensor, float32, int32

from nmt.kernels.binding import run

NOWHERE = -1


def sentence_products(inputs: Tensor, matrix: Tensor) -> Tensor:
    """inputs [B, Q, I] times the transpose of matrix [B, O, I]. Padding changes no sum, not even by rounding."""
    (batch, count, width), outputs, dtype = inputs.shape, matrix.size(1), inputs.dtype
    if matrix.stride(2) == 1:
        kernel, stored = "dot_rows", (matrix.contiguous(), dtype, (batch, outputs, width))
    else:
        kernel, stored = "mix_rows", (matrix.mT.contiguous(), dtype, (batch, width, outputs))
    results = inputs.new_empty(batch, count, outputs)
    arrays = (inputs.contiguous(), dtype, (batch, count, width)), stored, (results, dtype, (batch, count, outputs))
    run(kernel, dtype, batch, *arrays, count, outputs, width)
    return results


def attend_to_places(queries: Tensor, keys: Tensor, values: Tensor, places: Tensor, heads: int) -> Tensor:
    """Multi-head attention of queries [B, Q, D] over those rows of keys and values [M, D] that `places` names.

    places [B, Q, S], or [B, 1, S] if a sentence's queries share them. One that is no row, as `NOWHERE`, is left out.
    """
    (batch, count, size), (lists, positions) = queries.shape, places.shape[1:]
    if size % heads or lists not in (1, count):
        raise ValueError(f"{heads} heads and places {list(places.shape)} do not fit queries {list(queries.shape)}")
    results, of_queries, of_rows = torch.empty_like(queries), (batch, count, size), (len(keys), size)
    given = (queries, float32, of_queries), (keys, float32, of_rows), (values, float32, of_rows)
    arrays = *given, (places, int32, (batch, lists, positions)), (results, float32, of_queries)
    run("attend_to_places", float32, batch * count, *arrays, count // lists, len(keys), positions, heads, size)
    return results


def additive_forward(query: Tensor, keys: Tensor, v: Tensor) -> Tensor:
    (batch, count, size), positions, dtype = query.shape, keys.size(1), query.dtype
    scores = query.new_empty(batch, count, positions)
    given = (query, dtype, (batch, count, size)), (keys, dtype, (batch, positions, size)), (v, float32, (size,))
    run("additive_forward", dtype, batch, *given, (scores, dtype, (batch, count, positions)), count, positions, size)
    return scores


def add_additive_gradients(
    query: Tensor, keys: Tensor, v: Tensor, d_scores: Tensor, d_keys: Tensor, d_v: Tensor
) -> Tensor:
    """Adds to d_keys, and to each sentence's d_v [B, 1, D]. Returns the query's gradient. All three are float32."""
    (batch, count, size), positions, dtype = query.shape, keys.size(1), query.dtype
    of_query, of_keys = (batch, count, size), (batch, positions, size)
    d_query = v.new_zeros(of_query)
    given = (query, dtype, of_query), (keys, dtype, of_keys), (v, float32, (size,))
    found = (d_query, float32, of_query), (d_keys, float32, of_keys), (d_v, float32, (batch, 1, size))
    arrays = *given, (d_scores, dtype, (batch, count, positions)), *found
    run("additive_backward", dtype, batch, *arrays, count, positions, size)
    return d_query


def dropout(inputs: Tensor, seed: int, rate: float) -> Tensor:
    """The seed stands for the mask."""
    if not 0 <= rate < 1:
        raise ValueError(f"the dropout kernel takes a rate from 0 to below 1, not {rate}")
    outputs, form = inputs.new_empty(inputs.shape), (inputs.dtype, tuple(inputs.shape))
    arrays = (inputs.contiguous(), *form), (outputs, *form)
    run("dropout", inputs.dtype, len(inputs), *arrays, inputs.numel() // max(1, len(inputs)), seed, float(rate))
    return outputs
