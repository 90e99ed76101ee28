"""Connects operations that have a hand-written backward pass to PyTorch's autograd."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor

Backward = Callable[..., Sequence[Tensor]]
"""Takes the gradient of each output of an operation, and returns the gradient of each input."""
Operation = Callable[..., tuple[Sequence[Tensor], Backward]]
"""Takes tensors, and returns its outputs and its backward pass."""


class Differentiable(torch.autograd.Function):
    """Runs an `Operation` as one node of autograd's graph: `Differentiable.apply(operation, *inputs)`.

    The backward pass must not refer to an output, or the two would keep each other in memory.
    """

    @staticmethod
    def forward(ctx: Any, operation: Operation, *inputs: Tensor) -> tuple[Tensor, ...]:
        """Runs the operation, and keeps its backward pass."""
        outputs, ctx.backward_pass = operation(*inputs)
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        """Runs the backward pass that was kept."""
        refuse_second_order()
        return None, *ctx.backward_pass(*(gradient.contiguous() for gradient in d_outputs))


def refuse_second_order() -> None:
    """Raises in a backward pass that is itself being differentiated. `once_differentiable` misses some cases."""
    if torch.is_grad_enabled():
        raise RuntimeError("the fast paths give first derivatives only. Use the plain model for create_graph=True.")


def without_autocast(tensor: Tensor) -> AbstractContextManager[Any]:
    """Turns autocast off on the tensor's device, for code that chooses its types itself."""
    device = tensor.device.type
    return torch.autocast(device, enabled=False) if torch.amp.is_autocast_available(device) else nullcontext()
