"""Queues a step's kernels, so that Python goes through the step once and C++ repeats it. See cpp/steps.cpp."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, float32

from nmt.fast.autograd import Backward
from nmt.fast.tape import Head, Step, Stepper
from nmt.kernels.binding import Argument, Array, Queue, arrays
from nmt.kernels.matrices import Packed, PackedInt16

if TYPE_CHECKING:
    from nmt.fast.plan import Plan


class QueuedStepper(Stepper):
    """Takes the T·B rows of all steps in one call of a step. No result holds anything until the queue has run."""

    vector_dtype = float32

    def __init__(self, plan: "Plan", steps: int, batch: int) -> None:
        self.steps, self.batch, self.count = steps, batch, steps * batch
        self.plan, self.queue = plan, Queue(steps, batch)

    def loop(self, step: Step, inputs: Tensor, states: Sequence[Tensor], backwards: bool) -> tuple[Tensor, Any]:
        """Calls the step once, which fills the queue, and then runs the queue for every step."""
        # A state's history is [T + 1, B, D]. A step reads and writes the same rows of it, one step apart.
        histories = [state.new_empty(self.steps + 1, *state.shape) for state in states]
        first, last, read, written = 0, -1, slice(None, -1), slice(1, None)
        if backwards:
            first, last, read, written = last, first, written, read
        for history, state in zip(histories, states, strict=True):
            history[first] = state
        outputs, new_states = step(self.by_step(inputs)[0], [history[read].flatten(0, 1) for history in histories])
        for history, rows in zip(histories, new_states, strict=True):
            if any(rows.untyped_storage() is other.untyped_storage() for other in histories):
                rows = self._elementwise("mask_and_add", rows, None, None)  # These are another state too, so copy them.
            # No kernel has run yet, so moving the rows into the history makes their kernel write there directly.
            rows.set_(history[written].flatten(0, 1))  # type: ignore[call-overload]
        self.queue.run(backwards)
        return self.by_sentence([outputs]), [history[last] for history in histories]

    def by_step(self, whole: Tensor) -> Sequence[Tensor]:
        """Returns the rows of all steps as one tensor [T·B, D]."""
        return [whole.transpose(0, 1).contiguous().flatten(0, 1)]

    def by_sentence(self, rows: Sequence[Tensor]) -> Tensor:
        """Returns a view [B, T, D]. It reads nothing, so it need not wait for the queue."""
        return rows[0].unflatten(0, (self.steps, -1)).transpose(0, 1)

    def matmul(self, matrix: Packed | PackedInt16, rows: Tensor, plus: Tensor | None) -> Tensor:
        """Queues a matmul by a packed matrix."""
        results, dtype = rows.new_empty(self.count, matrix.outputs), matrix.dtype
        inputs = *self._rows(dtype, matrix.inputs, rows), matrix.words, matrix.scales, matrix.bias
        outputs = self._rows(dtype, matrix.outputs, results)
        self._queue("multiply_step", dtype, *inputs, *outputs, matrix.outputs, matrix.inputs)
        return self.add(results, plus)

    def add(self, rows: Tensor, plus: Tensor | None, mask: Tensor | None = None) -> Tensor:
        """Queues rows ⊙ mask + plus, unless there is nothing to do."""
        return rows if plus is None and mask is None else self._elementwise("mask_and_add", rows, mask, plus)

    def join(self, left: Tensor, right: Tensor) -> tuple[Tensor, Backward]:
        """Queues a copy into [left; right]. The backward pass queues the opposite copy."""
        widths, dtype = (left.size(1), right.size(1)), left.dtype

        def copy(kernel: str, left: Tensor, right: Tensor, both: Tensor) -> None:
            halves = self._rows(dtype, widths[0], left) + self._rows(dtype, widths[1], right)
            self._queue(kernel, dtype, *halves, *self._rows(dtype, sum(widths), both), *widths)

        def backward(gradient: Tensor) -> Sequence[Tensor]:
            d_left, d_right = torch.empty_like(left), torch.empty_like(right)
            copy("split", d_left, d_right, gradient)
            return d_left, d_right

        both = left.new_empty(self.count, sum(widths))
        copy("join", left, right, both)
        return both, backward

    def gates(self, x: Tensor, u: Tensor, state: Tensor) -> tuple[Sequence[Tensor], Backward]:
        """Queues the plan's kernel for the gates."""
        assert self.plan.gates is not None
        return self.plan.gates(x, u, state, self.queue.add)

    def tanh(self, rows: Tensor) -> tuple[Tensor, Backward]:
        """Queues tanh."""
        outputs = self._elementwise("tanh_forward", rows)
        return outputs, lambda gradient: [self._elementwise("tanh_backward", gradient, outputs)]

    def norm(self, rows: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> tuple[Any, ...]:
        """Queues layer normalisation."""
        outputs, (mean, scale) = torch.empty_like(rows), weight.new_empty(2, self.count, 1)
        size, dtype = rows.size(1), rows.dtype
        (inputs, results), statistics = self._rows(dtype, size, rows, outputs), self._rows(float32, 1, mean, scale)
        affine = arrays(float32, (size,), weight, bias)
        self._queue("norm_forward", dtype, inputs, *affine, results, *statistics, size, epsilon)

        def backward(gradient: Tensor) -> list[Tensor]:
            d_rows = torch.empty_like(rows)
            d_outputs, d_inputs = self._rows(dtype, size, gradient, d_rows)
            self._queue("norm_backward", dtype, d_outputs, inputs, *statistics, affine[0], d_inputs, size)
            return [d_rows]

        return outputs, mean, scale, backward

    def attend(self, head: Head, query: Tensor) -> tuple[Tensor, Tensor, Backward]:
        """Queues one kernel for the scores, the softmax and the context."""
        (_, positions, size), value_size, batch, dtype = head.keys.shape, head.values.size(2), self.batch, query.dtype
        of_keys, sizes = (batch, positions, size), (batch, positions, size, value_size)
        memory = (head.keys, dtype, of_keys), (head.values, dtype, (batch, positions, value_size))
        inputs = *self._rows(dtype, size, query), *memory, *arrays(float32, (size,), head.v)
        weights, context = query.new_empty(self.count, positions), query.new_empty(self.count, value_size)
        outputs = self._rows(dtype, positions, weights) + self._rows(dtype, value_size, context)
        self._queue("attend_forward", dtype, *inputs, (head.padding, dtype, (batch, 1, positions)), *outputs, *sizes)

        def backward(d_context: Tensor, plus: Tensor | None) -> Sequence[Tensor]:
            if head.v is not None and (head.d_keys is None or head.d_v is None):
                raise ValueError("the additive score needs the sums d_keys and d_v")
            d_scores, d_query = torch.empty_like(weights), torch.empty_like(query)
            d_outputs = self._rows(dtype, value_size, d_context) + self._rows(dtype, positions, d_scores)
            sums = arrays(float32, of_keys, head.d_keys) + arrays(float32, (batch, 1, size), head.d_v)
            tensors = *inputs, outputs[0], *d_outputs, *self._rows(dtype, size, d_query), *sums
            self._queue("attend_backward", dtype, *tensors, *sizes)
            return d_scores, self.add(d_query, plus)

        return weights, context, backward

    def _elementwise(self, kernel: str, rows: Tensor, *others: Tensor | None) -> Tensor:
        results = torch.empty_like(rows)
        self._queue(kernel, rows.dtype, *self._rows(rows.dtype, rows.size(1), rows, *others, results), rows.size(1))
        return results

    def _rows(self, dtype: torch.dtype, width: int, *tensors: Tensor | None) -> list[Array | None]:
        return arrays(dtype, (self.count, width), *tensors)

    def _queue(self, kernel: str, dtype: torch.dtype, *arguments: Argument) -> None:
        self.queue.add(kernel, dtype, self.count, *arguments)
