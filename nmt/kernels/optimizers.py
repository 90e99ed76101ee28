"""Wraps the kernels that take an optimizer's step in few passes over its arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, float32, int64

from nmt.kernels.binding import Argument, address, arrays, run


class SparseMatrix(NamedTuple):
    """Holds a matrix whose row r has the entries from `starts[r]` to before `starts[r + 1]`."""

    starts: Tensor
    columns: Tensor
    values: Tensor
    shape: tuple[int, int]

    @classmethod
    def of(cls, rows: Tensor, columns: Tensor, values: Tensor) -> "SparseMatrix":
        """Returns the smallest matrix that has these entries."""
        order, ends = rows.argsort(stable=True), rows.bincount().cumsum(0)
        starts = torch.cat([ends.new_zeros(1), ends])
        return cls(starts, columns[order], values[order], (len(ends), len(columns.bincount())))

    def __matmul__(self, dense: Tensor) -> Tensor:
        return torch.nn.functional.embedding_bag(
            self.columns, dense, self.starts[:-1], mode="sum", per_sample_weights=self.values
        )

    def arguments(self) -> tuple[Argument, ...]:
        """Returns the matrix as a kernel takes it."""
        count, starts = len(self.columns), (self.starts, int64, (self.shape[0] + 1,))
        return starts, (self.columns, int64, (count,)), (self.values, float32, (count,)), count


def adam_of_parts(
    to_parts: SparseMatrix,
    d_table: Tensor,
    moments: Sequence[Tensor],
    betas: tuple[float, float],
    epsilon: float,
    dtype: torch.dtype,
) -> Tensor:
    """Updates Adam's two moments with the gradient to_parts·d_table. Returns m / (√v + epsilon) in `dtype`."""
    (parts, subwords), size = to_parts.shape, d_table.size(1)
    directions = d_table.new_empty(parts, size, dtype=dtype)
    inputs = *to_parts.arguments(), (d_table, float32, (subwords, size)), *arrays(float32, (parts, size), *moments)
    run(
        "adam_of_parts", dtype, parts, *inputs, (directions, dtype, (parts, size)), size, *map(float, (*betas, epsilon))
    )
    return directions


def add_parts(table: Tensor, to_subwords: SparseMatrix, directions: Tensor, decay: float, rate: float) -> None:
    """Sets the table to decay·table − rate·to_subwords·directions."""
    (subwords, parts), size, dtype = to_subwords.shape, table.size(1), directions.dtype
    tensors = *to_subwords.arguments(), (directions, dtype, (parts, size)), (table, float32, (subwords, size))
    run("add_parts", dtype, subwords, *tensors, size, float(decay), float(rate))


def muon_step(
    matrices: Sequence[tuple[Tensor, Tensor, Tensor]],
    coefficients: Sequence[Sequence[float]],
    momentum: float,
    decay: float,
    rate: float,
) -> None:
    """Takes Muon's step for each matrix, given with its momentum and its gradient. It needs bf16 instructions."""
    # The largest come first, so that the threads end together.
    table = [
        [*(address("muon_step", each, float32, tuple(three[0].shape)) for each in three), *three[0].shape]
        for three in sorted(matrices, key=lambda three: -three[0].numel())
    ]
    polynomials = torch.tensor(coefficients, dtype=float32), float32, (len(coefficients), 3)
    inputs = (torch.tensor(table), int64, (len(table), 5)), polynomials, len(coefficients)
    run("muon_step", float32, len(table), *inputs, float(momentum), float(decay), float(rate))
