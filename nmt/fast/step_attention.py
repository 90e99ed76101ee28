"""Attention as one of `step_parts.py`."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from nmt.fast.products import direct_product
from nmt.fast.step_parts import Gradients, Linear, Step, taken
from nmt.fast.steppers import QueuedStepper, Stepper
from nmt.kernels import binding, layers
from nmt.kernels.steps import Head
from nmt.model.attention import Memory
from nmt.model.scores import Additive, Score

_aten = torch.ops.aten


def attention_for(stepper: Stepper, memory: Memory, dtype: torch.dtype, score: Score) -> "Attend":
    is_queued = isinstance(stepper, QueuedStepper)
    if isinstance(score, Additive):
        return (QueuedAttendAdditively if is_queued else AttendAdditively)(stepper, memory, dtype, score)
    return (QueuedAttend if is_queued else Attend)(stepper, memory, dtype)


class Attend:
    """One head of soft attention over the whole sentence, by a product of query and key."""

    def __init__(self, stepper: Stepper, memory: Memory, dtype: torch.dtype) -> None:
        self.stepper = stepper
        self.keys, self.values = memory.keys.to(dtype).contiguous(), memory.values.mT.to(dtype).contiguous()
        self.padding = self.keys.new_zeros(memory.mask.shape).masked_fill_(~memory.mask, -torch.inf)
        self.weights, self.notes, self.score_notes = list[Tensor](), list[Any](), list[Any]()

    def __call__(self, query: Tensor) -> Step:
        scores, score_back = self.score(query[:, None])
        self.weights.append(weights := scores.softmax(2))

        def back(gradient: Tensor, plus: Tensor | None) -> Tensor:
            self.notes.append((weights, gradient := gradient[:, None]))
            d_scores = _aten._softmax_backward_data(direct_product(gradient, self.values), weights, 2, weights.dtype)
            return score_back(d_scores, plus)

        return direct_product(weights, self.values.mT)[:, 0], back

    def score(self, query: Tensor) -> Step:
        def back(gradient: Tensor, plus: Tensor | None) -> Tensor:
            self.score_notes.append((gradient, query))
            return _product_plus(gradient, self.keys.mT, None if plus is None else plus[:, None])[:, 0]

        return _product_plus(query, self.keys, self.padding), back

    def keys_gradient(self) -> Tensor:
        return _summed_over_steps(self.score_notes)

    def values_gradient(self) -> Tensor:
        return _summed_over_steps(self.notes)

    def gradients(self) -> Gradients:
        return {}


class AttendAdditively(Attend):
    """The sums [B, S, D] are computed again for the backward pass."""

    def __init__(self, stepper: Stepper, memory: Memory, dtype: torch.dtype, score: Additive) -> None:
        super().__init__(stepper, memory, dtype)
        self.projection, self.v = Linear(stepper, score.query_projection.weight, None, dtype), score.v
        self.lowered_v = score.v.to(dtype).expand(len(self.keys), 1, -1)
        self.d_keys, self.d_v = (torch.zeros_like(each, dtype=score.v.dtype) for each in (self.keys, self.lowered_v))

    def score(self, query: Tensor) -> Step:
        query, projection_back = self.projection(query[:, 0])
        query, is_native = query[:, None], binding.handles(query)

        def back(gradient: Tensor, plus: Tensor | None) -> Tensor:
            if is_native:
                d_query = layers.add_additive_gradients(query, self.keys, self.v, gradient, self.d_keys, self.d_v)
            else:
                squashed = (query + self.keys).tanh_()
                self.score_notes.append((gradient @ squashed,))
                d_sums = _aten.tanh_backward(gradient.mT * self.lowered_v, squashed)
                self.d_keys += d_sums
                d_query = d_sums.sum(1, keepdim=True)
            return projection_back(d_query[:, 0].to(query.dtype), plus)

        if is_native:
            return layers.additive_forward(query, self.keys, self.v).add_(self.padding), back
        return self.padding.baddbmm(self.lowered_v, (query + self.keys).tanh_().mT), back

    def keys_gradient(self) -> Tensor:
        d_keys, self.d_keys = self.d_keys, torch.zeros_like(self.d_keys)
        return d_keys

    def gradients(self) -> Gradients:
        (shares,) = taken(self.score_notes) if self.score_notes else (self.d_v,)
        self.d_v = torch.zeros_like(self.d_v)
        return self.projection.gradients() | {self.v: shares.sum((0, 1), dtype=self.v.dtype)}


class QueuedAttend(Attend):
    """One kernel does it all."""

    stepper: QueuedStepper

    def __call__(self, query: Tensor) -> Step:
        return self.attend(Head(self.keys, self.values, None), query)

    def attend(self, head: Head, query: Tensor, sums: Callable[[], Any] = lambda: None) -> Step:
        stepper, by_sentence = self.stepper, self.stepper.view_by_sentence
        weights, context = stepper.kernels.attend(head, query, self.padding)
        self.weights.append(by_sentence(weights))

        def back(gradient: Tensor, plus: Tensor | None) -> Tensor:
            d_scores, d_query = stepper.kernels.attend_backward(head, query, weights, gradient, sums())
            self.notes.append((by_sentence(weights), by_sentence(gradient)))
            if head.v is None:
                self.score_notes.append((by_sentence(d_scores), by_sentence(query)))
            return stepper.add(d_query, plus)

        return context, back


class QueuedAttendAdditively(QueuedAttend, AttendAdditively):
    def __call__(self, query: Tensor) -> Step:
        projected, projection_back = self.projection(query)
        context, back = self.attend(Head(self.keys, self.values, self.v), projected, lambda: (self.d_keys, self.d_v))
        return context, lambda gradient, plus: projection_back(back(gradient, None), plus)


def _product_plus(inputs: Tensor, matrix: Tensor, plus: Tensor | None) -> Tensor:
    """Each sentence's inputs [B, 1, I] times the transpose of its matrix [B, O, I]."""
    if plus is None:
        return direct_product(inputs, matrix)
    return direct_product(inputs, matrix) + plus if binding.handles(inputs) else plus.baddbmm(inputs, matrix.mT)


def _summed_over_steps(notes: list[tuple[Tensor, Tensor]]) -> Tensor:
    """The steps' [B, T, S] and [B, T, D] give the sum of their outer products, [B, S, D]."""
    by_position, by_width = taken(notes, dim=1)
    return direct_product(by_position.mT, by_width.mT)
