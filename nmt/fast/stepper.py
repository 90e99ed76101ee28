"""Computes a step's operations with as few of PyTorch's as it can. It serves a GPU, and a CPU without AVX2."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from nmt.fast.autograd import Backward
from nmt.fast.matmul import CastMatrix
from nmt.fast.tape import Head, Step, Stepper

if TYPE_CHECKING:
    from nmt.fast.plan import Plan

_aten = torch.ops.aten


class EagerStepper(Stepper):
    """Computes each operation at once, for the B rows of one step."""

    def __init__(self, plan: "Plan", steps: int, batch: int) -> None:
        self.plan, self.steps, self.batch, self.vector_dtype = plan, steps, batch, plan.dtype

    def loop(self, step: Step, inputs: Tensor, states: Sequence[Tensor], backwards: bool) -> tuple[Tensor, Any]:
        """Calls the step once for each position."""
        order, outputs = -1 if backwards else 1, []
        for rows in self.by_step(inputs)[::order]:
            output, states = step(rows, states)
            outputs.append(output)
        return self.by_sentence(outputs[::order]), states

    def by_step(self, whole: Tensor) -> Sequence[Tensor]:
        """Returns a view [B, D] for each step."""
        return whole.unbind(1)

    def by_sentence(self, rows: Sequence[Tensor]) -> Tensor:
        """Stacks the steps' rows into [B, T, D]."""
        return torch.stack(list(rows), dim=1)

    def matmul(self, matrix: CastMatrix, rows: Tensor, plus: Tensor | None) -> Tensor:
        """Multiplies and adds in one operation."""
        return matrix(rows) if plus is None else plus.addmm(rows, matrix.matrix.T)  # Only a gradient has a `plus`.

    def add(self, rows: Tensor, plus: Tensor | None, mask: Tensor | None = None) -> Tensor:
        """Computes rows ⊙ mask + plus in at most one operation."""
        if mask is None:
            return rows if plus is None else rows + plus
        return rows * mask if plus is None else plus.addcmul(rows, mask)

    def join(self, left: Tensor, right: Tensor) -> tuple[Tensor, Backward]:
        """Returns [left; right]. The backward pass gives two views of the gradient."""
        return torch.cat([left, right], dim=1), lambda gradient: gradient.split([left.size(1), right.size(1)], dim=1)

    def gates(self, x: Tensor, u: Tensor, state: Tensor) -> tuple[Sequence[Tensor], Backward]:
        """Calls the plan's fused gates."""
        assert self.plan.gates is not None
        return self.plan.gates(x, u, state)

    def tanh(self, rows: Tensor) -> tuple[Tensor, Backward]:
        """Returns tanh(rows), and PyTorch's own backward pass for it."""
        outputs = rows.tanh()
        return outputs, lambda gradient: [_aten.tanh_backward(gradient, outputs)]

    def norm(self, rows: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> tuple[Any, ...]:
        """Returns PyTorch's layer normalisation, with a backward pass that leaves out the weight and the bias."""
        outputs, mean, scale = torch.native_layer_norm(rows, rows.shape[1:], weight, bias, epsilon)
        saved = rows, rows.shape[1:], mean, scale, weight, bias, (True, False, False)
        return outputs, mean, scale, lambda gradient: _aten.native_layer_norm_backward(gradient, *saved)[:1]

    def attend(self, head: Head, query: Tensor) -> tuple[Tensor, Tensor, Backward]:
        """Attends with batched matmuls, which also add the padding's minus infinity to the scores."""
        query, v = query[:, None], None if head.v is None else head.v.expand(self.batch, 1, -1)
        if v is None:
            weights = head.padding.baddbmm(query, head.keys.mT).softmax(2)
        else:
            weights = head.padding.baddbmm(v, (query + head.keys).tanh_().mT).softmax(2)

        def backward(d_context: Tensor, plus: Tensor | None) -> Sequence[Tensor]:
            d_weights = d_context[:, None].bmm(head.values.mT)
            d_scores = _aten._softmax_backward_data(d_weights, weights, 2, weights.dtype)
            if v is None:
                d_query = d_scores.bmm(head.keys) if plus is None else plus[:, None].baddbmm(d_scores, head.keys)
                return d_scores[:, 0], d_query[:, 0]
            squashed = (query + head.keys).tanh_()  # Keeping [B, S, D] for every step would take too much memory.
            d_sums = _aten.tanh_backward(d_scores.mT * v, squashed)
            head.d_v.add_(d_scores @ squashed)
            head.d_keys.add_(d_sums)
            return d_scores[:, 0], self.add(d_sums.sum(1), plus)

        return weights[:, 0], weights.bmm(head.values)[:, 0], backward
