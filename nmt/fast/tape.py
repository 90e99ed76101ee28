"""Records the operations of a recurrent step, and derives the step's backward pass from that record.

The tape is a small autograd for step loops. PyTorch's own would compute every weight's gradient at every step, and
could not hand a step to C++. Here a step's backward pass only notes what the weights' gradients need, and those are
computed once for all steps. A `Stepper` does the arithmetic: `stepper.py` at once, or `cpu/stepper.py` in a queue.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from nmt.fast.autograd import Backward
from nmt.fast.matmul import Matmul, ReusedMatrix, joined_steps
from nmt.model.attention import Memory
from nmt.model.scores import Additive, Score

Step = Callable[[Tensor, Sequence[Tensor]], tuple[Tensor, Sequence[Tensor]]]
"""Takes one step's input rows and the states, and returns its output rows and the next states."""


class Head(NamedTuple):
    """Holds what one head of soft attention reads. Only the additive score has the last three."""

    keys: Tensor  # [B, S, D]
    values: Tensor  # [B, S, D']
    padding: Tensor  # [B, 1, S]: 0 for a real position, and minus infinity for padding
    v: Tensor | None = None  # [D]
    d_keys: Any = None  # [B, S, D]: each step's backward pass adds to this
    d_v: Any = None  # [B, 1, D]: and to this


class Stepper(Protocol):
    """Computes a step's operations on rows [N, width]. A result may hold nothing until `loop` has returned."""

    steps: int
    batch: int
    vector_dtype: torch.dtype
    """The type in which it takes an LSTM's cell, a norm's weight and bias, and the additive score's v."""

    def loop(self, step: Step, inputs: Tensor, states: Sequence[Tensor], backwards: bool) -> tuple[Tensor, Any]:
        """Runs `step` over inputs [B, T, D] from states [B, ...]. Returns the outputs [B, T, D] and the last states."""

    def by_step(self, whole: Tensor) -> Sequence[Tensor]:
        """Splits [B, T, D] into the rows for each call of a step."""

    def by_sentence(self, rows: Sequence[Tensor]) -> Tensor:
        """Joins the rows of each call of a step into [B, T, D]."""

    def matmul(self, matrix: Any, rows: Tensor, plus: Tensor | None) -> Tensor:
        """Returns the rows times a prepared matrix, plus `plus`."""

    def add(self, rows: Tensor, plus: Tensor | None, mask: Tensor | None = None) -> Tensor:
        """Returns rows ⊙ mask + plus."""

    def join(self, left: Tensor, right: Tensor) -> tuple[Tensor, Backward]:
        """Returns [left; right], and the backward pass."""

    def gates(self, x: Tensor, u: Tensor, state: Tensor) -> tuple[Sequence[Tensor], Backward]:
        """Returns a GRU's or an LSTM's new state, and the backward pass."""

    def tanh(self, rows: Tensor) -> tuple[Tensor, Backward]:
        """Returns tanh(rows), and the backward pass."""

    def norm(self, rows: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> tuple[Any, ...]:
        """Returns the normalised rows, each row's mean and scale, and the backward pass to the rows."""

    def attend(self, head: Head, query: Tensor) -> tuple[Tensor, Tensor, Backward]:
        """Returns the weights, the context, and a function from (d_context, plus) to (d_scores, d_query + plus)."""


class Entry(NamedTuple):
    """Records one operation of a step."""

    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    backward: Backward
    accumulates: bool
    """If true, `backward` also takes the first input's gradient so far, or None, and adds to it in the same kernel."""


class Tape:
    """Offers the operations that a step may use. It serves one loop over one batch."""

    def __init__(self, stepper: Stepper, matmul: Matmul) -> None:
        self.stepper, self.matmul, self.entries = stepper, matmul, list[Entry]()
        self._matrices: dict[Tensor, ReusedMatrix] = {}
        self._masks: dict[nn.Dropout, Iterator[Tensor]] = {}
        self._affine: dict[nn.LayerNorm, list[Tensor]] = {}
        self._norm_notes: dict[nn.LayerNorm, list[Sequence[Tensor]]] = defaultdict(list)

    def record(self, inputs: Sequence[Tensor], output: Tensor, backward: Backward, accumulates: bool = False) -> Tensor:
        """Adds an operation to the tape, and returns its output."""
        self.entries.append(Entry(inputs, [output], backward, accumulates))
        return output

    def linear(self, rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        """Returns W·rows + b."""
        if weight not in self._matrices:
            self._matrices[weight] = ReusedMatrix(self.matmul, weight, bias)
        matrix = self._matrices[weight]

        def backward(gradient: Tensor, plus: Tensor | None) -> list[Tensor]:
            matrix.note(gradient, rows)
            return [self.stepper.matmul(matrix.backward, gradient, plus)]

        return self.record([rows], self.stepper.matmul(matrix.forward, rows, None), backward, accumulates=True)

    def add(self, rows: Tensor, plus: Tensor | None, mask: Tensor | None = None) -> Tensor:
        """Returns rows ⊙ mask + plus."""
        if plus is None and mask is None:
            return rows

        def backward(gradient: Tensor, so_far: Tensor | None) -> list[Tensor]:
            d_rows = self.stepper.add(gradient, so_far, mask)
            return [d_rows] if plus is None else [d_rows, gradient]

        inputs = [rows] if plus is None else [rows, plus]
        return self.record(inputs, self.stepper.add(rows, plus, mask), backward, accumulates=True)

    def dropout(self, module: nn.Dropout, rows: Tensor, plus: Tensor | None = None) -> Tensor:
        """Returns dropout(rows) + plus. The first call draws the masks for all steps."""
        if not (module.training and module.p):
            return self.add(rows, plus)
        if module not in self._masks:
            masks = module(rows.new_ones(self.stepper.steps, self.stepper.batch, rows.size(1)))
            self._masks[module] = iter(self.stepper.by_step(masks.transpose(0, 1)))
        return self.add(rows, plus, next(self._masks[module]))

    def join(self, left: Tensor, right: Tensor) -> Tensor:
        """Returns [left; right]."""
        return self.record([left, right], *self.stepper.join(left, right))

    def advance(self, rnn: Any, x: Tensor, state: Sequence[Tensor]) -> Sequence[Tensor]:
        """Returns the next state of a GRU, [hidden], or of an LSTM, [hidden, cell]. x is W·input + b."""
        inputs = x, self.linear(state[0], rnn.weight_hh_l0, rnn.bias_hh_l0), state[-1]
        new_state, backward = self.stepper.gates(*inputs)
        self.entries.append(Entry(inputs, new_state, backward, accumulates=False))
        return new_state

    def squash(self, module: nn.Module, rows: Tensor) -> Tensor:
        """Applies a module that is layer normalisation, tanh or the identity."""
        if isinstance(module, nn.Tanh):
            return self.record([rows], *self.stepper.tanh(rows))
        if not isinstance(module, nn.LayerNorm):
            return rows
        if module not in self._affine:
            self._affine[module] = [vector.to(self.stepper.vector_dtype) for vector in (module.weight, module.bias)]
        weight, bias = self._affine[module]
        outputs, mean, scale, norm_backward = self.stepper.norm(rows, weight, bias, module.eps)

        def backward(gradient: Tensor) -> Sequence[Tensor]:
            self._norm_notes[module].append((gradient, rows, mean, scale))
            return norm_backward(gradient)

        return self.record([rows], outputs, backward)

    def backward(self, entries: Sequence[Entry], seeds: Iterable[tuple[Tensor, Tensor]]) -> dict[Tensor, Tensor]:
        """Goes back through one step from pairs of an output and its gradient. Returns each input's gradient."""
        gradients: dict[Tensor, Tensor] = {}

        def accumulate(pairs: Iterable[tuple[Tensor, Tensor]]) -> None:
            for rows, gradient in pairs:
                gradients[rows] = self.stepper.add(gradient, gradients.get(rows))

        accumulate(seeds)
        for entry in reversed(entries):
            arguments: list[Tensor | None] = [gradients.pop(output) for output in entry.outputs]
            if entry.accumulates:
                arguments.append(gradients.pop(entry.inputs[0], None))
            accumulate(zip(entry.inputs, entry.backward(*arguments), strict=True))
        return gradients

    def gradients(self) -> dict[Any, Any]:
        """Returns each weight's gradient, once the backward pass has gone through all steps."""
        gradients: dict[Any, Any] = {}
        for matrix in self._matrices.values():
            gradients[matrix.matrix], gradients[matrix.bias] = matrix.gradients()
        while self._norm_notes:
            norm, notes = self._norm_notes.popitem()
            gradient, rows, mean, scale = (column.to(norm.weight.dtype) for column in joined_steps(notes))
            gradients |= {norm.weight: (gradient * (rows - mean).mul_(scale)).sum(0), norm.bias: gradient.sum(0)}
        return gradients


class AttentionTape(Tape):
    """Also offers one head of soft attention over the whole source, with a dot or an additive score."""

    def __init__(self, stepper: Stepper, matmul: Matmul, memory: Memory, score: Score) -> None:
        super().__init__(stepper, matmul)
        self.memory, self.additive = memory, score if isinstance(score, Additive) else None
        self.weights, self._notes = list[Tensor](), list[Sequence[Tensor]]()
        keys, values = (tensor.detach().to(matmul.dtype).contiguous() for tensor in (memory.keys, memory.values.mT))
        self.head = Head(keys, values, keys.new_zeros(memory.mask.shape).masked_fill_(~memory.mask, -torch.inf))
        if self.additive:
            v = self.additive.v.detach()
            d_keys, d_v = v.new_zeros(keys.shape), v.new_zeros(len(keys), 1, len(v))
            self.head = self.head._replace(v=v.to(stepper.vector_dtype), d_keys=d_keys, d_v=d_v)

    def attend(self, query: Tensor) -> Tensor:
        """Returns the context, and appends the attention weights to `self.weights`."""
        if self.additive:
            query = self.linear(query, self.additive.query_projection.weight)
        weights, context, attend_backward = self.stepper.attend(self.head, query)
        self.weights.append(weights)

        def backward(d_context: Tensor, plus: Tensor | None) -> list[Tensor]:
            d_scores, d_query = attend_backward(d_context, plus)
            self._notes.append((weights, d_context, d_scores, query))
            return [d_query]

        return self.record([query], context, backward, accumulates=True)

    def gradients(self) -> dict[Any, Any]:
        """Returns the gradients of the weights, and those of the source's keys and values."""
        gradients, head = super().gradients(), self.head
        weights, d_contexts, d_scores, queries = zip(*self._notes, strict=True)
        self._notes.clear()
        gradients[self.memory.values] = self._sum_of_outer_products(weights, d_contexts).mT
        if not self.additive:
            return gradients | {self.memory.keys: self._sum_of_outer_products(d_scores, queries)}
        gradients |= {self.memory.keys: head.d_keys.clone(), self.additive.v: head.d_v.sum((0, 1))}
        torch._foreach_zero_([head.d_keys, head.d_v])  # A retained graph may go backward again.
        return gradients

    def _sum_of_outer_products(self, by_position: Sequence[Tensor], by_width: Sequence[Tensor]) -> Tensor:
        """Returns [B, S, D] from each step's [B, S] and [B, D]."""
        return self.matmul.multiply(self.stepper.by_sentence(by_position).mT, self.stepper.by_sentence(by_width).mT)
