"""Writes a network down as a program of operations on rows, which cpp/program.h runs in int8 without Python."""

from collections.abc import Callable
from enum import IntEnum
from itertools import count
from typing import NamedTuple

from torch import Tensor, float32

from nmt.kernels.binding import Argument, Array, arrays
from nmt.kernels.matrices import PackedInt8

# The order of both is that in program.h.
Operation = IntEnum(
    "Operation",
    "EMBED CONSTANT LINEAR NORM ACTIVATE ADD MULTIPLY JOIN LSTM GRU SCAN STORE RECALL PICK ATTEND_SOURCE ATTEND_PAST",
    start=0,
)
ACTIVATIONS = ("relu", "gelu", "gelu_tanh", "swish", "tanh")
_NOWHERE = 0  # This register is named where an instruction has none.


class Value(NamedTuple):
    """Stands for one vector of each row."""

    number: int
    width: int


class Store(NamedTuple):
    """Stands for vectors that a sentence keeps: one for each source position, or for each step of each hypothesis."""

    number: int
    width: int


class _Instruction(NamedTuple):
    operation: int
    width: int
    results: tuple[Value, ...]
    inputs: tuple[Value, ...]
    stores: tuple[Store, ...]
    options: tuple[int, ...]
    factor: float
    arrays: tuple[Array | None, ...]


class Program:
    """Collects instructions. Each method checks the widths, since C++ does not, and returns a stand-in for its result.

    The programs of one network share `new_store`, which makes a store of a width.
    """

    def __init__(self, new_store: Callable[[int], Store]) -> None:
        self._instructions, self._numbers, self.new_store = list[_Instruction](), count(), new_store

    def embed(self, table: Tensor, scale: float, with_sinusoids: bool) -> Value:
        """Looks each row's token up in the table [V, D], scales it, and perhaps adds the encoding of its position."""
        weights = _floats(table, *table.shape)
        return self._add(Operation.EMBED, table.size(1), options=(with_sinusoids,), factor=scale, arrays=(weights,))

    def constant(self, value: float, width: int) -> Value:
        """Returns vectors that hold only this value."""
        return self._add(Operation.CONSTANT, width, factor=value)

    def linear(self, x: Value, layer: PackedInt8) -> Value:
        """Returns W·x + b."""
        _check(x.width == layer.inputs)
        return self._add(Operation.LINEAR, layer.outputs, x, arrays=layer.matrix)

    def norm(self, x: Value, weight: Tensor, bias: Tensor | None, epsilon: float) -> Value:
        """Applies layer normalisation or, with no bias, RMS normalisation."""
        affine = _floats(weight, x.width), _floats(bias, x.width)
        return self._add(Operation.NORM, x.width, x, factor=epsilon, arrays=affine)

    def activate(self, x: Value, name: str) -> Value:
        """Applies one of the `ACTIVATIONS`."""
        return self._add(Operation.ACTIVATE, x.width, x, options=(ACTIVATIONS.index(name),))

    def add(self, x: Value, y: Value) -> Value:
        """Returns x + y."""
        _check(x.width == y.width)
        return self._add(Operation.ADD, x.width, x, y)

    def multiply(self, x: Value, y: Value) -> Value:
        """Returns x ⊙ y."""
        _check(x.width == y.width)
        return self._add(Operation.MULTIPLY, x.width, x, y)

    def join(self, x: Value, y: Value) -> Value:
        """Returns [x; y]."""
        return self._add(Operation.JOIN, x.width + y.width, x, y)

    def lstm_gates(self, from_input: Value, from_state: Value, cell: Value) -> tuple[Value, Value]:
        """Returns an LSTM's new hidden state and cell."""
        _check(from_input.width == from_state.width == 4 * cell.width)
        new_cell = Value(next(self._numbers), cell.width)
        return self._add(Operation.LSTM, cell.width, from_input, from_state, cell, second=new_cell), new_cell

    def gru_gates(self, from_input: Value, from_state: Value, hidden: Value) -> Value:
        """Returns a GRU's new hidden state."""
        _check(from_input.width == from_state.width == 3 * hidden.width)
        return self._add(Operation.GRU, hidden.width, from_input, from_state, hidden)

    def scan(self, from_input: Value, recurrent: PackedInt8, is_lstm: bool, is_leftward: bool) -> Value:
        """Returns the hidden states of a recurrent layer that reads each source from a state of zeros."""
        _check(from_input.width == recurrent.outputs == (4 if is_lstm else 3) * recurrent.inputs)
        options = is_leftward, is_lstm
        return self._add(Operation.SCAN, recurrent.inputs, from_input, options=options, arrays=recurrent.matrix)

    def store(self, x: Value, store: Store | None = None) -> Store:
        """Keeps x in the store, or in a new one, and returns that."""
        store = store or self.new_store(x.width)
        _check(x.width == store.width)
        self._instructions.append(_Instruction(Operation.STORE, x.width, (), (x,), (store,), (), 0.0, ()))
        return store

    def recall(self, store: Store) -> Value:
        """Returns what the step before has stored. Before the first step, the bridge must have stored it."""
        return self._add(Operation.RECALL, store.width, stores=(store,))

    def pick(self, store: Store, is_last: bool) -> Value:
        """Returns what the encoder has stored for the source's first position, or for its last."""
        return self._add(Operation.PICK, store.width, stores=(store,), options=(is_last,))

    def attend(
        self,
        query: Value,
        keys: Store,
        values: Store,
        *,
        over_past: bool = False,
        heads: int = 1,
        scale: float = 1.0,
        distance_bias: Tensor | None = None,
        v: Tensor | None = None,
    ) -> Value:
        """Attends to the source, or to the hypothesis's own steps so far. With `v`, the score is additive."""
        _check(query.width == keys.width and keys.width % heads == values.width % heads == 0)
        _check(v is None or (heads == 1 and not over_past))
        limit = 0 if distance_bias is None else len(distance_bias) // 2
        weights = _floats(distance_bias, 2 * limit + 1, heads), _floats(v, keys.width)
        operation, options = Operation.ATTEND_PAST if over_past else Operation.ATTEND_SOURCE, (heads, limit)
        return self._add(
            operation, values.width, query, stores=(keys, values), options=options, factor=scale, arrays=weights
        )

    def arguments(self) -> tuple[list[Argument], int, int]:
        """Returns the instructions as program.h lays them out, their number, and the number of registers.

        A value's register is used again after its last reader, so that the few in use stay in the cache.
        """
        last_reader = {value: index for index, each in enumerate(self._instructions) for value in each.inputs}
        registers, free, unused = dict[Value, int](), list[int](), count(_NOWHERE + 1)
        words: list[Argument] = []
        for index, each in enumerate(self._instructions):
            registers |= {value: free.pop() if free else next(unused) for value in each.results}
            results, inputs = ([registers[value] for value in values] for values in (each.results, each.inputs))
            words += [int(each.operation), each.width, *_filled(results, 2), *_filled(inputs, 3)]
            words += [*_filled([store.number for store in each.stores], 2), *_filled(list(map(int, each.options)), 2)]
            words += [float(each.factor), *each.arrays, *[None] * (3 - len(each.arrays))]
            free += {registers[value] for value in each.inputs if last_reader[value] == index}
        return words, len(self._instructions), next(unused)

    def _add(
        self,
        operation: int,
        width: int,
        *inputs: Value,
        second: Value | None = None,
        stores: tuple[Store, ...] = (),
        options: tuple[int, ...] = (),
        factor: float = 0.0,
        arrays: tuple[Array | None, ...] = (),
    ) -> Value:
        result = Value(next(self._numbers), width)
        results = (result, second) if second else (result,)
        self._instructions.append(_Instruction(operation, width, results, inputs, stores, options, factor, arrays))
        return result


def _floats(tensor: Tensor | None, *shape: int) -> Array | None:
    return arrays(float32, shape, None if tensor is None else tensor.detach().contiguous())[0]


def _filled(numbers: list[int], size: int) -> list[int]:
    return numbers + [_NOWHERE] * (size - len(numbers))


def _check(fits: bool) -> None:
    if not fits:
        raise ValueError("the widths of an instruction's operands do not fit")
