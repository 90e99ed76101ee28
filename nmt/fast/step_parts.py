"""The parts of a decoder's step, each with its backward pass written out, for `unrolled.py`.

A part takes its stepper's rows, and returns its result with a function that carries that result's gradient back.
It notes what its weights' gradients need, and `gradients` makes those of all steps at once.
A stepper may only queue its operations, so within a step no operation of PyTorch's may read their results.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from nmt.fast import gates
from nmt.fast.reused import add_gradients, reused_product
from nmt.fast.steppers import Carry, Stepper
from nmt.kernels import binding
from nmt.model.recurrence import CellState, StackLayer

Gradients = dict[Tensor, Tensor]
Step = tuple[Tensor, Callable[..., Any]]


class Linear:
    def __init__(self, stepper: Stepper, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        self.stepper, self.weight, self.bias, self.notes = stepper, weight, bias, list[tuple[Tensor, Tensor]]()
        self.matrix = weight if weight.is_cpu else weight.detach().to(dtype)  # a CPU's is rounded as it is packed
        self.forward = reused_product(self.matrix, bias, dtype)
        self.backward = reused_product(self.matrix.T, None, dtype)

    def __call__(self, inputs: Tensor) -> Step:
        def back(gradient: Tensor, plus: Tensor | None = None) -> Tensor:
            self.notes.append((gradient, inputs))
            if plus is not None and not self.matrix.is_cpu:
                return plus.addmm(gradient, self.matrix)
            return self.stepper.add(self.stepper.product(self.backward, gradient), plus)

        return self.stepper.product(self.forward, inputs), back

    def gradients(self) -> Gradients:
        d_weight, d_bias = self.weight.new_zeros(self.weight.shape), self.weight.new_zeros(len(self.weight))
        add_gradients(d_weight, d_bias, *taken(self.notes))
        return {self.weight: d_weight} | ({} if self.bias is None else {self.bias: d_bias})


class Squash:
    """Layer normalisation, tanh or nothing."""

    def __init__(self, stepper: Stepper, module: nn.Module, dtype: torch.dtype) -> None:
        self.stepper, self.module, self.notes = stepper, module, list[tuple[Tensor, ...]]()
        self.affine = [each if each.is_cpu else each.to(dtype) for each in module.parameters()]

    def __call__(self, inputs: Tensor) -> Step:
        if isinstance(self.module, nn.Tanh):
            return self.stepper.tanh(inputs)
        if not isinstance(self.module, nn.LayerNorm):
            return inputs, lambda gradient: gradient
        weight, bias = self.affine
        outputs, mean, scale, norm_back = self.stepper.norm(inputs, weight, bias, self.module.eps)

        def back(gradient: Tensor) -> Tensor:
            self.notes.append((gradient, inputs, mean, scale))
            return norm_back(gradient)

        return outputs, back

    def gradients(self) -> Gradients:
        if not isinstance(self.module, nn.LayerNorm):
            return {}
        weight, bias = self.module.weight, self.module.bias
        gradient, inputs, mean, scale = (each.to(weight.dtype) for each in taken(self.notes))
        return {weight: (gradient * (inputs - mean).mul_(scale)).sum(0), bias: gradient.sum(0)}


class Dropout:
    """Its masks [T, B, D] are drawn for all steps at once."""

    def __init__(self, stepper: Stepper, module: nn.Dropout, shape: tuple[int, ...], like: Tensor) -> None:
        self.stepper = stepper
        self.masks = iter(stepper.slices(module(like.new_ones(shape)))) if module.training and module.p else None

    def next(self) -> Callable[..., Tensor]:
        """Applies one step's mask, to a result or to its gradient, and may add something."""
        mask = None if self.masks is None else next(self.masks)
        return lambda rows, plus=None: self.stepper.add(rows, plus, mask)


class Layer:
    """`StackLayer`. It carries its state forward, and that state's gradient back."""

    d_hidden: Carry
    d_cell: Carry | None

    def __init__(self, stepper: Stepper, layer: StackLayer, first: CellState, steps: int, dtype: torch.dtype) -> None:
        rnn: Any = layer.recurrence.rnn
        self.stepper, hidden = stepper, first.hidden[:, 0].to(dtype).contiguous()
        self.from_input = Linear(stepper, rnn.weight_ih_l0, rnn.bias_ih_l0, dtype)
        self.from_state = Linear(stepper, rnn.weight_hh_l0, rnn.bias_hh_l0, dtype)
        self.hidden, self.cell = stepper.carry(hidden), None
        if first.cell is not None:
            cell = first.cell[:, 0].contiguous()  # our kernels keep it in float32, and a queue cannot convert it later
            self.cell = stepper.carry(cell.float() if binding.handles(hidden) else cell)
        self.dropout = Dropout(stepper, layer.connection.dropout, (steps, *hidden.shape), hidden)
        self.norm, self.adds_input = Squash(stepper, layer.connection.norm, dtype), layer.connection.adds_input

    def __call__(self, inputs: Tensor, feed: Tensor | None) -> Step:
        stepper, drop, width = self.stepper, self.dropout.next(), inputs.size(1)
        x, x_back = self.from_input(inputs if feed is None else stepper.join(inputs, feed))
        u, u_back = self.from_state(self.hidden.value)
        if self.cell is None:
            hidden, _, gates_back = stepper.gates(gates.gru, x, u, self.hidden.value)
        else:
            hidden, cell, gates_back = stepper.gates(gates.lstm, x, u, self.cell.value)
            self.cell.hand_on(cell)
        self.hidden.hand_on(hidden)
        outputs, norm_back = self.norm(drop(hidden, inputs if self.adds_input else None))

        def back(gradient: Tensor) -> tuple[Tensor, Tensor | None]:
            """Gives the inputs' gradient and the feed's."""
            gradient = norm_back(gradient)
            d_x, d_u, d_state = gates_back(drop(gradient, self.d_hidden.value), self.d_cell and self.d_cell.value)
            self.d_hidden.hand_on(u_back(d_u, None if self.d_cell else d_state))
            if self.d_cell:
                self.d_cell.hand_on(d_state)
            passed_by = gradient if self.adds_input else None
            if feed is None:
                return x_back(d_x, passed_by), None
            d_inputs, d_feed = stepper.split(x_back(d_x), width)
            return stepper.add(d_inputs, passed_by), d_feed

        return outputs, back

    def start_backward(self) -> None:
        self.d_hidden = self.stepper.carry(torch.zeros_like(self.hidden.last), backwards=True)
        self.d_cell = self.cell and self.stepper.carry(torch.zeros_like(self.cell.last), backwards=True)

    def gradients(self) -> Gradients:
        return self.from_input.gradients() | self.from_state.gradients() | self.norm.gradients()


def taken(notes: list[Any], dim: int = 0) -> list[Tensor]:
    """Empties the notes, and joins each of their columns."""
    joined = [torch.cat(column, dim) for column in zip(*notes, strict=True)] if len(notes) > 1 else list(notes[0])
    notes.clear()
    return joined
