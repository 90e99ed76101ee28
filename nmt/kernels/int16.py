"""A float matrix [O, I] as 16-bit integers, for training's products on a CPU with only AVX2. See cpp/int16.cpp."""

import torch
from torch import Tensor, float32, int32

from nmt.kernels.binding import Array, run
from nmt.kernels.matrices import PANEL, avx2_shape

_BLOCK, _SHARE = 48, 1024  # the most rows, or outputs, in a task: a faster thread can take over small ones
_FEW_ROWS = 144  # for each thread


class PackedInt16:
    """As `matrices.Packed`, for float32 inputs."""

    def __init__(self, matrix: Tensor, bias: Tensor | None) -> None:
        self.outputs, self.inputs = matrix.shape
        shape = _shape(*matrix.shape)
        self.words = matrix.new_empty(shape, dtype=int32)
        self.scales, self.bias = matrix.new_zeros(2, len(self.words) * PANEL)
        if bias is not None:
            self.bias[: self.outputs] = bias
        self._arrays = self.arrays(self.outputs, self.inputs, float32)
        kernel, stored = ("rows", matrix) if matrix.is_contiguous() else ("columns", matrix.T.contiguous())
        given = stored, float32, tuple(stored.shape)
        run(f"pack_int16_{kernel}", float32, len(self.words), given, *self._arrays[:2], self.outputs, self.inputs)

    def arrays(self, outputs: int, inputs: int, dtype: torch.dtype) -> tuple[Array, Array, Array]:
        """The words, the scales and the bias, for a kernel that takes the matrix to have these sizes and this type."""
        shape = _shape(outputs, inputs)
        vector = (shape[0] * PANEL,)
        return (self.words, int32, shape), (self.scales, dtype, vector), (self.bias, float32, vector)

    def __call__(self, inputs: Tensor) -> Tensor:
        rows, count, threads = tuple(inputs.shape[:-1]), inputs.numel() // self.inputs, torch.get_num_threads()
        results = inputs.new_empty((*rows, self.outputs))
        block, shares = _BLOCK, 1
        if count <= _FEW_ROWS * threads:  # the threads divide the outputs, so that each reads only part of the matrix
            block, shares = max(1, count), threads * -(-self.outputs // (threads * _SHARE))
        share = -(-self.outputs // (shares * PANEL)) * PANEL
        given = (inputs.contiguous(), float32, (*rows, self.inputs)), *self._arrays
        sizes = count, self.outputs, self.inputs, block, share
        tasks = -(-count // block) * -(-self.outputs // share)
        run("multiply_int16", float32, tasks, *given, (results, float32, (*rows, self.outputs)), *sizes)
        return results


def add_int16_gradients(d_matrix: Tensor, d_bias: Tensor, d_outputs: Tensor, inputs: Tensor) -> None:
    """As `matrices.add_bf16_gradients`."""
    count, (outputs, width) = len(d_outputs), d_matrix.shape
    words, scales, _ = PackedInt16(inputs.T, None).arrays(width, count, float32)
    given = (d_outputs, float32, (count, outputs)), words, scales
    sums = (d_matrix, float32, (outputs, width)), (d_bias, float32, (outputs,))
    run("add_int16_gradients", float32, -(-outputs // PANEL), *given, *sums, count, outputs, width)


def _shape(outputs: int, inputs: int) -> tuple[int, ...]:
    return avx2_shape(outputs, (inputs + 1) // 2)
