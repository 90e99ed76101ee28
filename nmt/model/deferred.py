"""One weight gradient per sequence, not one per step.

A step loop multiplies by the same matrix T times. Autograd would build that matrix's gradient T times,
each from a thin product, and add them up. Here each step only notes its input and output gradient, and
a single large product at the end gives the same sum.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor

from nmt.model.products import compute_dtype, plain_product, using

Notes = list[tuple[Tensor, Tensor]]


def deferring_gradients() -> AbstractContextManager[None]:
    """Wraps a step loop."""
    return using(_DeferredProducts()) if torch.is_grad_enabled() else nullcontext()


class _DeferredProducts:
    def __init__(self) -> None:
        self.matrices: dict[int, tuple[Any, ...]] = {}

    def __call__(self, inputs: Tensor, matrix: Tensor, bias: Tensor | None) -> Tensor:
        if id(matrix) not in self.matrices:
            notes: Notes = []
            dtype = compute_dtype(matrix)
            cast = [None if tensor is None else tensor.detach().to(dtype) for tensor in (matrix, bias)]
            # The matrix itself is held so that no other tensor can take over its id.
            self.matrices[id(matrix)] = (matrix, _Collect.apply(matrix, bias, notes), (*cast, notes))
        _, link, shared = self.matrices[id(matrix)]
        return _Step.apply(inputs.to(shared[0].dtype), link, shared)


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, link: Tensor, shared: tuple[Any, ...]) -> Tensor:
        ctx.matrix, bias, ctx.notes = shared
        ctx.save_for_backward(inputs)
        return plain_product(inputs, ctx.matrix, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, None, None]:
        ctx.notes.append((ctx.saved_tensors[0], gradient))
        return plain_product(gradient, ctx.matrix.mT) if ctx.needs_input_grad[0] else None, None, None


class _Collect(torch.autograd.Function):
    """Its output is an input of every step, so autograd reaches it only after all of them."""

    @staticmethod
    def forward(ctx: Any, matrix: Tensor, bias: Tensor | None, notes: Notes) -> Tensor:
        ctx.notes, ctx.is_batched = notes, matrix.dim() == 3
        return matrix.new_empty(0)

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> tuple[Tensor, Tensor | None, None]:
        inputs, gradients = (
            torch.cat([step if ctx.is_batched else step.flatten(0, -2) for step in steps], dim=-2)
            for steps in zip(*ctx.notes, strict=True)
        )
        ctx.notes.clear()
        return gradients.mT @ inputs, gradients.sum(0) if ctx.needs_input_grad[1] else None, None
