"""Two ways to take a decoder's steps, behind one set of operations on rows.

`Stepper` computes each operation at once, for one step's B rows, on any device. `QueuedStepper` is handed the T·B rows
of all steps, and only queues each operation. So Python goes through a step once, and C++ repeats it.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from nmt.fast.gates import Backward
from nmt.kernels import cells
from nmt.kernels.matrices import can_pack
from nmt.kernels.steps import QueuedKernels

_aten = torch.ops.aten


class Carry:
    """What one step hands to the next. A step reads `value`, and then calls `hand_on`."""

    def __init__(self, first: Tensor) -> None:
        self.value = self.last = first

    def hand_on(self, rows: Tensor) -> None:
        self.value = self.last = rows


class Stepper:
    def slices(self, whole: Tensor) -> Sequence[Tensor]:
        """The rows of [T, B, D] for each call of a step."""
        return whole.unbind()

    def by_sentence(self, slices: Sequence[Tensor]) -> Tensor:
        """Copies those into [B, T, D]."""
        return torch.stack(list(slices), dim=1)

    def carry(self, first: Tensor, backwards: bool = False) -> Carry:
        return Carry(first)

    def finish(self, backwards: bool = False) -> None:
        """Ends a pass over the steps. Only then do the results hold their values."""

    def product(self, matrix: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
        return matrix(rows)

    def add(self, rows: Tensor, plus: Tensor | None, mask: Tensor | None = None) -> Tensor:
        """rows ⊙ mask + plus"""
        if mask is None:
            return rows if plus is None else rows + plus
        return rows * mask if plus is None else plus.addcmul(rows, mask)

    def join(self, left: Tensor, right: Tensor) -> Tensor:
        return torch.cat([left, right], dim=1)

    def split(self, both: Tensor, width: int) -> tuple[Tensor, Tensor]:
        return both[:, :width], both[:, width:]

    def gates(self, kind: Callable[..., Any], x: Tensor, u: Tensor, state: Tensor) -> tuple[Tensor, Any, Backward]:
        """`kind` is `gates.lstm` or `gates.gru`."""
        return kind(x, u, state)

    def tanh(self, rows: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        outputs = rows.tanh()
        return outputs, lambda gradient: _aten.tanh_backward(gradient, outputs)

    def norm(self, rows: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> tuple[Any, ...]:
        """The outputs, each row's mean and scale, and the backward pass to the rows."""
        outputs, mean, scale = torch.native_layer_norm(rows, rows.shape[1:], weight, bias, epsilon)
        given = rows, rows.shape[1:], mean, scale, weight, bias, (True, False, False)
        return outputs, mean, scale, lambda gradient: _aten.native_layer_norm_backward(gradient, *given)[0]


class _QueuedCarry(Carry):
    """Its `value` and what is handed on are the same rows, one step apart."""

    def __init__(self, first: Tensor, kernels: QueuedKernels, backwards: bool) -> None:
        self.kernels, states = kernels, first.new_empty(kernels.queue.steps + 1, *first.shape)
        earlier, later = states[:-1].flatten(0, 1), states[1:].flatten(0, 1)
        self.value, self.next = (later, earlier) if backwards else (earlier, later)
        states[-1 if backwards else 0], self.last = first, states[0 if backwards else -1]

    def hand_on(self, rows: Tensor) -> None:
        self.kernels.mask_and_add(rows, None, None, into=self.next)


class QueuedStepper(Stepper):
    def __init__(self, steps: int, batch: int) -> None:
        self.kernels = QueuedKernels(steps, batch)

    @staticmethod
    def suits(weights: Iterable[Tensor], dtype: torch.dtype) -> bool:
        """Whether the kernels have products for all these. That takes AVX2, and in bf16 even sizes."""
        matrices = [each for each in weights if each.dim() == 2]
        return all(
            each.dtype == torch.float32 and can_pack(each, dtype) and can_pack(each.T, dtype) for each in matrices
        )

    def slices(self, whole: Tensor) -> Sequence[Tensor]:
        return [whole.contiguous().flatten(0, 1)]

    def by_sentence(self, slices: Sequence[Tensor]) -> Tensor:
        return self.view_by_sentence(*slices).clone(memory_format=torch.contiguous_format)

    def view_by_sentence(self, rows: Tensor) -> Tensor:
        """It reads nothing, and so need not wait for `finish`."""
        return rows.unflatten(0, (self.kernels.queue.steps, -1)).transpose(0, 1)

    def carry(self, first: Tensor, backwards: bool = False) -> Carry:
        return _QueuedCarry(first, self.kernels, backwards)

    def finish(self, backwards: bool = False) -> None:
        self.kernels.queue.run(backwards)

    def product(self, matrix: Any, rows: Tensor) -> Tensor:
        return self.kernels.product(matrix, rows)

    def add(self, rows: Tensor, plus: Tensor | None, mask: Tensor | None = None) -> Tensor:
        return rows if plus is None and mask is None else self.kernels.mask_and_add(rows, mask, plus)

    def join(self, left: Tensor, right: Tensor) -> Tensor:
        return self.kernels.join(left, right)

    def split(self, both: Tensor, width: int) -> tuple[Tensor, Tensor]:
        return self.kernels.split(both, width)

    def gates(self, kind: Callable[..., Any], x: Tensor, u: Tensor, state: Tensor) -> tuple[Tensor, Any, Backward]:
        return kind(x, u, state, cells.GateKernels(self.kernels.queue.add))

    def tanh(self, rows: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        outputs = self.kernels.tanh(rows)
        return outputs, lambda gradient: self.kernels.tanh_backward(gradient, outputs)

    def norm(self, rows: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> tuple[Any, ...]:
        outputs, mean, scale = self.kernels.norm(rows, weight, bias, epsilon)
        return outputs, mean, scale, lambda gradient: self.kernels.norm_backward(gradient, rows, mean, scale, weight)
