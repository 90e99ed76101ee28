"""The parts of a decoder's step, each with its backward pass written out, for `unrolled.py`.

A part takes rows [B, D], and returns its result with a function that carries that result's gradient back.
It notes what its weights' gradients need, and `gradients` makes those of all steps at once.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from nmt.fast import gates
from nmt.fast.products import direct_product
from nmt.fast.reused import add_gradients, reused_product
from nmt.kernels import binding, layers
from nmt.model.attention import Memory
from nmt.model.recurrence import CellState, StackLayer
from nmt.model.scores import Additive

Gradients = dict[Tensor, Tensor]
Step = tuple[Tensor, Callable[..., Any]]
_aten = torch.ops.aten


def added(tensor: Tensor, other: Tensor | None) -> Tensor:
    return tensor if other is None else tensor + other


class Linear:
    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        self.weight, self.bias, self.notes = weight, bias, list[tuple[Tensor, Tensor]]()
        self.matrix = weight if weight.is_cpu else weight.detach().to(dtype)  # a CPU's is rounded as it is packed
        self.forward = reused_product(self.matrix, bias, dtype)
        self.backward = reused_product(self.matrix.T, None, dtype)

    def __call__(self, inputs: Tensor) -> Step:
        def back(gradient: Tensor, plus: Tensor | None = None) -> Tensor:
            self.notes.append((gradient, inputs))
            if plus is not None and not self.matrix.is_cpu:
                return plus.addmm(gradient, self.matrix)
            return added(self.backward(gradient), plus)

        return self.forward(inputs), back

    def gradients(self) -> Gradients:
        d_weight, d_bias = self.weight.new_zeros(self.weight.shape), self.weight.new_zeros(len(self.weight))
        add_gradients(d_weight, d_bias, *_taken(self.notes))
        return {self.weight: d_weight} | ({} if self.bias is None else {self.bias: d_bias})


class Squash:
    """Layer normalisation, tanh or nothing."""

    def __init__(self, module: nn.Module, dtype: torch.dtype) -> None:
        self.module, self.notes = module, list[tuple[Tensor, ...]]()
        self.affine = [each if each.is_cpu else each.to(dtype) for each in module.parameters()]

    def __call__(self, inputs: Tensor) -> Step:
        if isinstance(self.module, nn.Tanh):
            squashed = inputs.tanh()
            return squashed, lambda gradient: _aten.tanh_backward(gradient, squashed)
        if not isinstance(self.module, nn.LayerNorm):
            return inputs, lambda gradient: gradient
        shape, (weight, bias) = inputs.shape[1:], self.affine
        outputs, mean, scale = torch.native_layer_norm(inputs, shape, weight, bias, self.module.eps)

        def back(gradient: Tensor) -> Tensor:
            self.notes.append((gradient, inputs, mean, scale))
            wanted = True, False, False
            return _aten.native_layer_norm_backward(gradient, inputs, shape, mean, scale, weight, bias, wanted)[0]

        return outputs, back

    def gradients(self) -> Gradients:
        if not isinstance(self.module, nn.LayerNorm):
            return {}
        weight, bias = self.module.weight, self.module.bias
        gradient, inputs, mean, scale = (each.to(weight.dtype) for each in _taken(self.notes))
        return {weight: (gradient * (inputs - mean).mul_(scale)).sum(0), bias: gradient.sum(0)}


class Dropout:
    """Its masks are drawn for all steps at once."""

    def __init__(self, module: nn.Dropout, shape: tuple[int, ...], like: Tensor) -> None:
        self.masks = iter(module(like.new_ones(shape))) if module.training and module.p else None

    def next(self) -> Callable[..., Tensor]:
        """Applies one step's mask, to a result or to its gradient, and may add something."""
        if self.masks is None:
            return lambda rows, plus=None: added(rows, plus)
        mask = next(self.masks)
        return lambda rows, plus=None: rows * mask if plus is None else plus.addcmul(rows, mask)


class Layer:
    """`StackLayer`. It carries its state forward, and that state's gradient back."""

    d_hidden: Tensor
    d_cell: Tensor | None

    def __init__(self, layer: StackLayer, first: CellState, steps: int, dtype: torch.dtype) -> None:
        rnn: Any = layer.recurrence.rnn
        self.from_input = Linear(rnn.weight_ih_l0, rnn.bias_ih_l0, dtype)
        self.from_state = Linear(rnn.weight_hh_l0, rnn.bias_hh_l0, dtype)
        self.hidden = first.hidden[:, 0].to(dtype).contiguous()
        self.cell = None if first.cell is None else first.cell[:, 0].contiguous()
        self.dropout = Dropout(layer.connection.dropout, (steps, *self.hidden.shape), self.hidden)
        self.norm, self.adds_input = Squash(layer.connection.norm, dtype), layer.connection.adds_input

    def __call__(self, inputs: Tensor, feed: Tensor | None) -> Step:
        x, x_back = self.from_input(inputs if feed is None else torch.cat([inputs, feed], dim=1))
        u, u_back = self.from_state(self.hidden)
        is_lstm, drop, width = self.cell is not None, self.dropout.next(), inputs.size(1)
        stepped = gates.gru(x, u, self.hidden) if self.cell is None else gates.lstm(x, u, self.cell)
        self.hidden, self.cell, gates_back = stepped
        outputs, norm_back = self.norm(drop(self.hidden, inputs if self.adds_input else None))

        def back(gradient: Tensor) -> tuple[Tensor, Tensor | None]:
            """Gives the inputs' gradient and the feed's."""
            gradient = norm_back(gradient)
            d_x, d_u, d_state = gates_back(drop(gradient, self.d_hidden), self.d_cell)
            self.d_hidden, self.d_cell = (u_back(d_u), d_state) if is_lstm else (u_back(d_u, d_state), None)
            passed_by = gradient if self.adds_input else None
            if feed is None:
                return x_back(d_x, passed_by), None
            d_joined = x_back(d_x)
            return added(d_joined[:, :width], passed_by), d_joined[:, width:]

        return outputs, back

    def start_backward(self) -> None:
        self.d_hidden = torch.zeros_like(self.hidden)
        self.d_cell = None if self.cell is None else torch.zeros_like(self.cell)

    def gradients(self) -> Gradients:
        return self.from_input.gradients() | self.from_state.gradients() | self.norm.gradients()


class Attend:
    """One head of soft attention over the whole sentence, by a product of query and key."""

    def __init__(self, memory: Memory, dtype: torch.dtype) -> None:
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

    def __init__(self, memory: Memory, dtype: torch.dtype, score: Additive) -> None:
        super().__init__(memory, dtype)
        self.projection, self.v = Linear(score.query_projection.weight, None, dtype), score.v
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
        (shares,) = _taken(self.score_notes) if self.score_notes else (self.d_v,)
        self.d_v = torch.zeros_like(self.d_v)
        return self.projection.gradients() | {self.v: shares.sum((0, 1), dtype=self.v.dtype)}


def _product_plus(inputs: Tensor, matrix: Tensor, plus: Tensor | None) -> Tensor:
    """Each sentence's inputs [B, 1, I] times the transpose of its matrix [B, O, I]."""
    if plus is None or binding.handles(inputs):
        return added(direct_product(inputs, matrix), plus)
    return plus.baddbmm(inputs, matrix.mT)


def _summed_over_steps(notes: list[tuple[Tensor, Tensor]]) -> Tensor:
    """Each step's [B, 1, S] and [B, 1, D] give the sum of their outer products, [B, S, D]."""
    by_position, by_width = _taken(notes, dim=1)
    return direct_product(by_position.mT, by_width.mT)


def _taken(notes: list[Any], dim: int = 0) -> list[Tensor]:
    """Empties the notes, and joins each of their columns."""
    joined = [torch.cat(column, dim) for column in zip(*notes, strict=True)]
    notes.clear()
    return joined
