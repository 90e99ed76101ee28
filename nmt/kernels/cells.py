"""The gates of an LSTM and a GRU, for one step or a whole sequence. x is W·input + b, and u is U·hidden + b."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, float32

from nmt.kernels.binding import Array, run
from nmt.kernels.int16 import PackedInt16
from nmt.kernels.matrices import Packed


class GateKernels:
    """One step's kernels. `launch` runs them now, or queues them."""

    def __init__(self, launch: Callable[..., None]) -> None:
        self.launch = launch

    def lstm_forward(self, x: Tensor, u: Tensor, cell: Tensor, opened: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Fills in the `opened` gates, which a backward pass needs."""
        hidden, new_cell = x.new_empty(cell.shape), torch.empty_like(cell)
        given = (x, "gates"), (u, "gates"), (cell, "cell")
        self._run("lstm_forward", cell, 4, x.dtype, *given, (opened, "opened"), (hidden, "hidden"), (new_cell, "cell"))
        return hidden, new_cell

    def lstm_backward(
        self, opened: Tensor, cell: Tensor, d_hidden: Tensor, d_new_cell: Tensor
    ) -> tuple[Tensor, Tensor]:
        d_gates, d_cell = d_hidden.new_empty(opened.shape), torch.empty_like(cell)
        given = (opened, "opened"), (cell, "cell"), (d_hidden, "hidden"), (d_new_cell, "cell")
        self._run("lstm_backward", cell, 4, d_hidden.dtype, *given, (d_gates, "gates"), (d_cell, "cell"))
        return d_gates, d_cell

    def gru_forward(self, x: Tensor, u: Tensor, hidden: Tensor) -> Tensor:
        new = torch.empty_like(hidden)
        self._run("gru_forward", hidden, 3, x.dtype, (x, "gates"), (u, "gates"), (hidden, "hidden"), (new, "hidden"))
        return new

    def gru_backward(self, x: Tensor, u: Tensor, hidden: Tensor, d_new: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        d_x, d_u, d_hidden = map(torch.empty_like, (x, u, hidden))
        given = (x, "gates"), (u, "gates"), (hidden, "hidden"), (d_new, "hidden")
        self._run("gru_backward", hidden, 3, x.dtype, *given, (d_x, "gates"), (d_u, "gates"), (d_hidden, "hidden"))
        return d_x, d_u, d_hidden

    def _run(
        self, kernel: str, state: Tensor, gates: int, dtype: torch.dtype, *tensors: tuple[Tensor | None, str]
    ) -> None:
        """Each tensor holds `gates` or a `hidden` state, or in float32 an LSTM's `opened` gates or `cell`."""
        narrow, size = tuple(state.shape), state.size(-1)
        wide = (*narrow[:-1], gates * size)
        forms = {
            "gates": (dtype, wide),
            "hidden": (dtype, narrow),
            "opened": (float32, wide),
            "cell": (float32, narrow),
        }
        arrays = [None if tensor is None else (tensor, *forms[kind]) for tensor, kind in tensors]
        self.launch(kernel, dtype, state.numel() // size, *arrays, size)


class Sequence(NamedTuple):
    """All steps over x [T, B, 3D or 4D]. The states [T + 1, B, D] have the first one in front."""

    x: Tensor | None
    u: Tensor | None
    hidden: Tensor
    cells: Tensor | None
    opened: Tensor | None

    @classmethod
    def forward(cls, x: Tensor, first_hidden: Tensor, weight: Packed | PackedInt16) -> "Sequence":
        """Runs the steps, and returns what the backward pass needs of them."""
        size, u = first_hidden.size(1), torch.empty_like(x)
        hidden, cells, opened = x.new_empty(len(x) + 1, *first_hidden.shape), None, None
        hidden[0] = first_hidden
        if x.size(2) == 4 * size:
            cells = torch.empty_like(hidden, dtype=float32)
            cells[0], opened = 0, u if u.dtype == float32 else torch.empty_like(u, dtype=float32)
        whole = cls(x, u, hidden, cells, opened)
        whole._run("sequence_forward", weight.arrays(x.size(2), size, x.dtype))
        return whole if cells is None else whole._replace(x=None, u=None)

    def backward(self, transposed_weight: Packed | PackedInt16, d_hidden: Tensor) -> tuple[Tensor, Tensor]:
        """The gradients of x and u. To each step of d_hidden it adds what flows back from the next."""
        dtype, (gates, states) = self.hidden.dtype, self._shapes()
        d_x, step = self.hidden.new_empty(gates), states[1:]
        d_u = torch.empty_like(d_x) if self.cells is None else d_x
        gradients = (d_x, dtype, gates), (d_u, dtype, gates), (d_hidden, dtype, states)
        scratch = (d_x.new_zeros(step, dtype=float32), float32, step), (d_x.new_empty(step), dtype, step)
        self._run("sequence_backward", (*gradients, *scratch, *transposed_weight.arrays(states[2], gates[2], dtype)))
        return d_x, d_u

    def _shapes(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        states, batch, size = self.hidden.shape
        return (states - 1, batch, (3 if self.cells is None else 4) * size), (states, batch, size)

    def _run(self, kernel: str, arrays: tuple[Array | None, ...]) -> None:
        dtype, (gates, states) = self.hidden.dtype, self._shapes()
        forms = (dtype, gates), (dtype, gates), (dtype, states), (float32, states), (float32, gates)
        own = [None if tensor is None else (tensor, *form) for tensor, form in zip(self, forms, strict=True)]
        steps, batch, size = gates[0], *states[1:]
        share = -(-batch // torch.get_num_threads())
        run(kernel, dtype, -(-batch // share), *own, *arrays, steps, batch, share, size)
