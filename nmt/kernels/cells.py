"""The gates of an LSTM and a GRU, for one step or a whole sequence. x is W·input + b, and u is U·hidden + b."""

import torch
from torch import Tensor, float32

from nmt.kernels.binding import Array, run
from nmt.kernels.int16 import PackedInt16
from nmt.kernels.matrices import Packed


def _run_step(kernel: str, state: Tensor, gates: int, dtype: torch.dtype, *tensors: tuple[Tensor | None, str]) -> None:
    """Each tensor holds `gates`, a `hidden` state, or an LSTM's `cell`, which stays in float32 as it adds up."""
    narrow, size = tuple(state.shape), state.size(-1)
    forms = {"gates": (dtype, (*narrow[:-1], gates * size)), "hidden": (dtype, narrow), "cell": (float32, narrow)}
    arrays = [None if tensor is None else (tensor, *forms[kind]) for tensor, kind in tensors]
    run(kernel, dtype, state.numel() // size, *arrays, size)


def lstm_forward(x: Tensor, u: Tensor, cell: Tensor, gates: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Fills in the opened `gates`, which a backward pass needs."""
    hidden, new_cell = x.new_empty(cell.shape), torch.empty_like(cell)
    given = (x, "gates"), (u, "gates"), (cell, "cell")
    _run_step("lstm_forward", cell, 4, x.dtype, *given, (gates, "gates"), (hidden, "hidden"), (new_cell, "cell"))
    return hidden, new_cell


def lstm_backward(gates: Tensor, cell: Tensor, d_hidden: Tensor, d_new_cell: Tensor) -> tuple[Tensor, Tensor]:
    d_gates, d_cell = torch.empty_like(gates), torch.empty_like(cell)
    given = (gates, "gates"), (cell, "cell"), (d_hidden, "hidden"), (d_new_cell, "cell")
    _run_step("lstm_backward", cell, 4, gates.dtype, *given, (d_gates, "gates"), (d_cell, "cell"))
    return d_gates, d_cell


def gru_forward(x: Tensor, u: Tensor, hidden: Tensor) -> Tensor:
    new = torch.empty_like(hidden)
    _run_step("gru_forward", hidden, 3, x.dtype, (x, "gates"), (u, "gates"), (hidden, "hidden"), (new, "hidden"))
    return new


def gru_backward(x: Tensor, u: Tensor, hidden: Tensor, d_new: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    d_x, d_u, d_hidden = map(torch.empty_like, (x, u, hidden))
    given = (x, "gates"), (u, "gates"), (hidden, "hidden"), (d_new, "hidden")
    _run_step("gru_backward", hidden, 3, x.dtype, *given, (d_x, "gates"), (d_u, "gates"), (d_hidden, "hidden"))
    return d_x, d_u, d_hidden


class Sequence:
    """All steps over x [T, B, 3D or 4D]. The states [T + 1, B, D] have the first one in front.

    An LSTM leaves its opened gates in u, so that its backward pass needs no x.
    """

    def __init__(self, x: Tensor | None, u: Tensor, hidden: Tensor, cells: Tensor | None) -> None:
        self.x, self.u, self.hidden, self.cells, self.dtype = x, u, hidden, cells, u.dtype
        steps, batch, size = self.sizes = len(u), *hidden.shape[1:]
        self.gates, self.states = (steps, batch, (3 if cells is None else 4) * size), (steps + 1, batch, size)

    def forward(self, weight: Packed | PackedInt16) -> None:
        """Fills in u, and the states after the first."""
        self._run("sequence_forward", weight.arrays(self.gates[2], self.states[2], self.dtype))

    def backward(self, transposed_weight: Packed | PackedInt16, d_hidden: Tensor) -> tuple[Tensor, Tensor]:
        """The gradients of x and u. To each step of d_hidden it adds what flows back from the next."""
        d_x, step = torch.empty_like(self.u), self.states[1:]
        d_u = torch.empty_like(self.u) if self.cells is None else d_x
        gradients = (d_x, self.dtype, self.gates), (d_u, self.dtype, self.gates), (d_hidden, self.dtype, self.states)
        scratch = (d_x.new_zeros(step, dtype=float32), float32, step), (d_x.new_empty(step), self.dtype, step)
        weight = transposed_weight.arrays(self.states[2], self.gates[2], self.dtype)
        self._run("sequence_backward", (*gradients, *scratch, *weight))
        return d_x, d_u

    def _run(self, kernel: str, arrays: tuple[Array | None, ...]) -> None:
        (steps, batch, size), dtype = self.sizes, self.dtype
        share = -(-batch // torch.get_num_threads())
        x = None if self.x is None else (self.x, dtype, self.gates)
        own = x, (self.u, dtype, self.gates), (self.hidden, dtype, self.states)
        cells = None if self.cells is None else (self.cells, float32, self.states)
        run(kernel, dtype, -(-batch // share), *own, cells, *arrays, steps, batch, share, size)
