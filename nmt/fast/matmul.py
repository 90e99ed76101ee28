"""Defines the matmul behind every layer, which can defer a weight's gradient to the end of a step loop.

A step loop multiplies by the same matrix T times. Autograd would build that matrix's gradient T times, each from a thin
matmul, and add them up. When gradients are deferred, each step only notes its input and its output's gradient, and one
large matmul at the end gives the same sum. `cpu/matmul.py` has subclasses with faster kernels.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from nmt.fast.autograd import refuse_second_order

Prepared = Callable[[Tensor], Tensor]
"""A matrix and its bias, made ready for many inputs. It records no gradient."""
_backward_pass_id = torch._C._current_graph_task_id


class Matmul:
    """Multiplies with PyTorch's own operations, on any device. `dtype` is the type that it computes in."""

    def __init__(self, dtype: torch.dtype) -> None:
        self.dtype = dtype
        self._deferred: dict[Tensor, tuple[ReusedMatrix, Tensor]] | None = None

    def __call__(self, inputs: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
        """Multiplies inputs [..., I] by the transpose of matrix [O, I], or inputs [B, Q, I] by that of [B, O, I]."""
        if self._deferred is None:
            return self.multiply(inputs, matrix, bias)
        if matrix not in self._deferred:
            reused = ReusedMatrix(self, matrix, bias)
            self._deferred[matrix] = reused, _CollectGradient.apply(reused, matrix, bias)
        return _DeferredMatmul.apply(inputs.to(self.dtype), *self._deferred[matrix])

    @contextmanager
    def deferring_gradients(self) -> Iterator[None]:
        """Defers the matrices' gradients during one forward pass, or a part of one."""
        outer, self._deferred = self._deferred, {} if torch.is_grad_enabled() else None
        try:
            yield
        finally:
            self._deferred = outer

    def multiply(self, inputs: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
        """Multiplies at once, with no preparation of the matrix."""
        return torch.bmm(inputs, matrix.mT) if matrix.dim() == 3 else nn.functional.linear(inputs, matrix, bias)

    def prepare(self, matrix: Tensor, bias: Tensor | None) -> Prepared:
        """Makes a matrix ready for many inputs of `self.dtype`."""
        return CastMatrix(self, matrix.detach().to(self.dtype), None if bias is None else bias.detach().to(self.dtype))

    def add_gradients(self, d_matrix: Tensor, d_bias: Tensor, d_outputs: Tensor, inputs: Tensor) -> None:
        """Adds d_outputsᵀ·inputs to a contiguous d_matrix [O, I], and the sum of d_outputs [N, O] to d_bias."""
        if d_matrix.dtype == self.dtype:
            d_matrix.addmm_(d_outputs.T, inputs)
        else:
            d_matrix += d_outputs.T @ inputs
        d_bias += d_outputs.sum(0)

    def gradients(self, matrix: Tensor, d_outputs: Tensor, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the gradients of a matrix [O, I] and its bias, from d_outputs [N, O] and inputs [N, I]."""
        d_matrix, d_bias = matrix.new_zeros(matrix.shape), matrix.new_zeros(len(matrix))
        self.add_gradients(d_matrix, d_bias, d_outputs, inputs)
        return d_matrix, d_bias


@dataclass
class CastMatrix:
    """Holds a matrix and a bias that were cast once to the matmul's type."""

    matmul: Matmul
    matrix: Tensor
    bias: Tensor | None

    def __call__(self, inputs: Tensor) -> Tensor:
        """Returns the inputs times the matrix's transpose, plus the bias."""
        return self.matmul.multiply(inputs, self.matrix, self.bias)


class ReusedMatrix:
    """Holds a matrix that all steps of a loop multiply by, and computes its gradient once for all of them."""

    def __init__(self, matmul: Matmul, matrix: Tensor, bias: Tensor | None) -> None:
        self.matmul, self.matrix, self.bias, self.forward = matmul, matrix, bias, matmul.prepare(matrix, bias)
        # They are kept by backward pass, since one that asks for no weight's gradient leaves its notes behind.
        self._notes: dict[int, list[tuple[Tensor, Tensor]]] = {}

    @cached_property
    def backward(self) -> Prepared:
        """Returns the transposed matrix, which takes an output's gradient to the input's."""
        return self.matmul.prepare(self.matrix.mT, None)

    def note(self, d_outputs: Tensor, inputs: Tensor) -> None:
        """Keeps what the matrix's gradient needs of one step. It does not read the tensors yet."""
        if self.matrix.dim() == 2:
            d_outputs, inputs = d_outputs.flatten(0, -2), inputs.flatten(0, -2)
        self._notes.setdefault(_backward_pass_id(), []).append((d_outputs, inputs))

    def gradients(self) -> tuple[Tensor, Tensor | None]:
        """Returns the gradients of the matrix and of the bias, summed over the noted steps."""
        matrix, (d_outputs, inputs) = self.matrix, joined_steps(self._notes.pop(_backward_pass_id()))
        if matrix.dim() == 2:
            d_matrix, d_bias = self.matmul.gradients(matrix, d_outputs, inputs)
            return d_matrix, None if self.bias is None else d_bias
        if matrix.stride(2) == 1:  # Each sentence has a matrix of its own, and the gradient keeps its layout.
            return self.matmul.multiply(d_outputs.mT, inputs.mT), None
        return self.matmul.multiply(inputs.mT, d_outputs.mT).mT, None


def joined_steps(notes: Sequence[Sequence[Tensor]]) -> Sequence[Tensor]:
    """Joins the steps' first tensors by their rows, and then their second tensors, and so on."""
    return notes[0] if len(notes) == 1 else [torch.cat(column, dim=-2) for column in zip(*notes, strict=True)]


class _DeferredMatmul(torch.autograd.Function):
    """Multiplies by a reused matrix. Its backward pass gives only the input's gradient, and notes the rest."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, reused: ReusedMatrix, link: Tensor) -> Tensor:
        ctx.reused = reused
        ctx.save_for_backward(inputs)
        return reused.forward(inputs)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, None, None]:
        refuse_second_order()
        ctx.reused.note(gradient, *ctx.saved_tensors)
        return ctx.reused.backward(gradient) if ctx.needs_input_grad[0] else None, None, None


class _CollectGradient(torch.autograd.Function):
    """Returns an empty link that every step takes as an input, so that autograd comes here after all of them."""

    @staticmethod
    def forward(ctx: Any, reused: ReusedMatrix, matrix: Tensor, bias: Tensor | None) -> Tensor:
        ctx.reused = reused
        return matrix.new_empty(0)

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> tuple[Tensor | None, ...]:
        return None, *ctx.reused.gradients()
