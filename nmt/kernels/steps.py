"""The kernels of cpp/steps.cpp. Each call is queued, so its result holds nothing until the queue has run."""

from typing import NamedTuple

import torch
from torch import Tensor, float32

from nmt.kernels.binding import Argument, Array, Queue
from nmt.kernels.int16 import PackedInt16
from nmt.kernels.matrices import Packed


class Head(NamedTuple):
    """What one head of attention reads. v is the additive score's."""

    keys: Tensor  # [B, S, D]
    values: Tensor  # [B, S, D']
    v: Tensor | None


class QueuedKernels:
    """All take and give rows [T·B, width]."""

    def __init__(self, steps: int, batch: int) -> None:
        self.queue, self.count = Queue(steps, batch), steps * batch

    def product(self, matrix: Packed | PackedInt16, rows: Tensor) -> Tensor:
        results, sizes = rows.new_empty(self.count, matrix.outputs), (matrix.outputs, matrix.inputs)
        (given,), (found,) = self._rows(rows.dtype, matrix.inputs, rows), self._rows(rows.dtype, sizes[0], results)
        self._add("multiply_step", rows, given, *matrix.arrays(*sizes, rows.dtype), found, *sizes)
        return results

    def mask_and_add(
        self, rows: Tensor, mask: Tensor | None, plus: Tensor | None, into: Tensor | None = None
    ) -> Tensor:
        return self._by_element("mask_and_add", rows, mask, plus, into=into)

    def tanh(self, rows: Tensor) -> Tensor:
        return self._by_element("tanh_forward", rows)

    def tanh_backward(self, gradient: Tensor, outputs: Tensor) -> Tensor:
        return self._by_element("tanh_backward", gradient, outputs)

    def join(self, left: Tensor, right: Tensor) -> Tensor:
        both = left.new_empty(self.count, left.size(1) + right.size(1))
        self._copy_between("join", left, right, both)
        return both

    def split(self, both: Tensor, width: int) -> tuple[Tensor, Tensor]:
        left, right = both.new_empty(self.count, width), both.new_empty(self.count, both.size(1) - width)
        self._copy_between("split", left, right, both)
        return left, right

    def norm(self, rows: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> tuple[Tensor, Tensor, Tensor]:
        """As `torch.native_layer_norm`."""
        outputs, (mean, scale), size = torch.empty_like(rows), weight.new_empty(2, self.count, 1), rows.size(1)
        (given, found), affine = self._rows(rows.dtype, size, rows, outputs), _vectors(size, weight, bias)
        self._add("norm_forward", rows, given, *affine, found, *self._rows(float32, 1, mean, scale), size, epsilon)
        return outputs, mean, scale

    def norm_backward(self, gradient: Tensor, rows: Tensor, mean: Tensor, scale: Tensor, weight: Tensor) -> Tensor:
        d_rows, size = torch.empty_like(rows), rows.size(1)
        *given, found = self._rows(rows.dtype, size, gradient, rows, d_rows)
        self._add(
            "norm_backward", rows, *given, *self._rows(float32, 1, mean, scale), *_vectors(size, weight), found, size
        )
        return d_rows

    def attend(self, head: Head, query: Tensor, padding: Tensor) -> tuple[Tensor, Tensor]:
        """The weights and the context. padding [B, 1, S] is 0 for a real position, and else minus infinity."""
        given, sizes = self._of_head(head, query)
        (batch, positions, _, value_size), dtype = sizes, query.dtype
        weights, context = query.new_empty(self.count, positions), query.new_empty(self.count, value_size)
        found = *self._rows(dtype, positions, weights), *self._rows(dtype, value_size, context)
        self._add("attend_forward", query, *given, (padding, dtype, (batch, 1, positions)), *found, *sizes)
        return weights, context

    def attend_backward(
        self, head: Head, query: Tensor, weights: Tensor, d_context: Tensor, sums: tuple[Tensor, Tensor] | None
    ) -> tuple[Tensor, Tensor]:
        """The scores' and the query's gradients. The additive score adds to the `sums` d_keys and d_v [B, 1, D]."""
        if (sums is None) != (head.v is None):
            raise ValueError("the additive score takes sums, and no other does")
        given, sizes = self._of_head(head, query)
        (batch, positions, size, value_size), dtype = sizes, query.dtype
        d_scores, d_query = torch.empty_like(weights), torch.empty_like(query)
        given += self._rows(dtype, positions, weights) + self._rows(dtype, value_size, d_context)
        found = self._rows(dtype, positions, d_scores) + self._rows(dtype, size, d_query)
        d_keys = sums and (sums[0], float32, (batch, positions, size))
        d_v = sums and (sums[1], float32, (batch, 1, size))
        self._add("attend_backward", query, *given, *found, d_keys, d_v, *sizes)
        return d_scores, d_query

    def _of_head(self, head: Head, query: Tensor) -> tuple[list[Array | None], tuple[int, int, int, int]]:
        (_, positions, size), value_size, batch = head.keys.shape, head.values.size(2), self.queue.batch
        keys, values = (batch, positions, size), (batch, positions, value_size)
        memory = (head.keys, query.dtype, keys), (head.values, query.dtype, values)
        return [*self._rows(query.dtype, size, query), *memory, *_vectors(size, head.v)], (*keys, value_size)

    def _by_element(self, kernel: str, rows: Tensor, *others: Tensor | None, into: Tensor | None = None) -> Tensor:
        results = torch.empty_like(rows) if into is None else into
        self._add(kernel, rows, *self._rows(rows.dtype, rows.size(1), rows, *others, results), rows.size(1))
        return results

    def _copy_between(self, kernel: str, left: Tensor, right: Tensor, both: Tensor) -> None:
        widths, dtype = (left.size(1), right.size(1)), both.dtype
        halves = self._rows(dtype, widths[0], left) + self._rows(dtype, widths[1], right)
        self._add(kernel, both, *halves, *self._rows(dtype, sum(widths), both), *widths)

    def _rows(self, dtype: torch.dtype, width: int, *tensors: Tensor | None) -> list[Array | None]:
        return [None if each is None else (each, dtype, (self.count, width)) for each in tensors]

    def _add(self, kernel: str, like: Tensor, *arguments: Argument) -> None:
        self.queue.add(kernel, like.dtype, self.count, *arguments)


def _vectors(size: int, *tensors: Tensor | None) -> list[Array | None]:
    return [None if each is None else (each, float32, (size,)) for each in tensors]
