"""Matrices [O, I] in the layouts of cpp/tiles.h and cpp/avx2.h, and their products with rows [N, I]."""

import torch
from torch import Tensor, bfloat16, float32, int32

from nmt.kernels import binding
from nmt.kernels.binding import Array, run

PANEL = 32  # as in cpu.h


def can_pack(matrix: Tensor, dtype: torch.dtype) -> bool:
    if dtype == matrix.dtype == float32:
        return binding.has_avx2() and matrix.is_cpu and matrix.dim() == 2
    return has_bf16_tiles(matrix, dtype) and matrix.size(1) % 2 == 0


def has_bf16_tiles(matrix: Tensor, dtype: torch.dtype) -> bool:
    return binding.has_bf16() and dtype == bfloat16 and binding.handles(matrix) and matrix.dim() == 2


class Packed:
    """A matrix that `can_pack` allows, with its bias, for inputs of `dtype`."""

    def __init__(self, matrix: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        if not can_pack(matrix, dtype):
            raise ValueError(f"cannot pack {matrix.dtype} {list(matrix.shape)} on {matrix.device} for {dtype}")
        (self.outputs, self.inputs), self.dtype = matrix.shape, dtype
        self.words = _pack_bf16(matrix) if dtype == bfloat16 else pack_avx2(matrix.detach().view(int32))
        self.bias = self.words.new_zeros(len(self.words) * PANEL, dtype=float32)
        if bias is not None:
            self.bias[: self.outputs] = bias
        words, _, own_bias = self.arrays(self.outputs, self.inputs, dtype)
        self._arrays = words, own_bias

    def arrays(self, outputs: int, inputs: int, dtype: torch.dtype) -> tuple[Array, None, Array]:
        """The words, no scales, and the bias, for a kernel that takes the matrix to have these sizes and this type."""
        shape = _bf16_shape(outputs, inputs) if dtype == bfloat16 else avx2_shape(outputs, inputs)
        return (self.words, int32, shape), None, (self.bias, float32, (shape[0] * PANEL,))

    def __call__(self, inputs: Tensor) -> Tensor:
        rows, dtype = tuple(inputs.shape[:-1]), self.dtype
        results, count = inputs.new_empty((*rows, self.outputs)), inputs.numel() // self.inputs
        tasks, block = _product_tasks(count, self.outputs)
        arrays = (inputs.contiguous(), dtype, (*rows, self.inputs)), *self._arrays
        sizes = count, self.outputs, self.inputs, block
        kernel = "multiply" if dtype == bfloat16 else "multiply_avx2"
        run(kernel, dtype, tasks, *arrays, (results, dtype, (*rows, self.outputs)), *sizes)
        return results


def add_bf16_gradients(d_matrix: Tensor, d_bias: Tensor, d_outputs: Tensor, inputs: Tensor) -> None:
    """d_matrix [O, I] += the transpose of d_outputs [N, O] times inputs [N, I], and d_bias += d_outputs' sum."""
    count, (outputs, width) = len(d_outputs), d_matrix.shape
    if inputs.shape != (count, width):
        raise ValueError(f"expected inputs {[count, width]}, not {list(inputs.shape)}")
    given = (d_outputs, bfloat16, (count, outputs)), (_pack_bf16(inputs.T), int32, _bf16_shape(width, count))
    sums = (d_matrix, float32, (outputs, width)), (d_bias, float32, (outputs,))
    run("add_gradients", bfloat16, _panels(outputs), *given, *sums, count, outputs, width)


def _bf16_shape(outputs: int, inputs: int) -> tuple[int, ...]:
    return _panels(outputs), (inputs + 1) // 2, PANEL


def avx2_shape(outputs: int, depth: int) -> tuple[int, ...]:
    return _panels(outputs), 2, depth, PANEL // 2


def _pack_bf16(matrix: Tensor) -> Tensor:
    (outputs, inputs), shape = matrix.shape, _bf16_shape(*matrix.shape)
    words, by_rows = matrix.new_empty(shape, dtype=int32), matrix.is_contiguous() and inputs % 2 == 0
    kernel, stored = ("pack_rows", matrix) if by_rows else ("pack_columns", matrix.T.contiguous())
    arrays = (stored, matrix.dtype, (outputs, inputs) if by_rows else (inputs, outputs)), (words, int32, shape)
    run(kernel, matrix.dtype, len(words), *arrays, outputs, inputs)
    return words


def pack_avx2(words: Tensor) -> Tensor:
    """From 32-bit words [O, depth], or from their transpose without a copy."""
    (outputs, depth), shape = words.shape, avx2_shape(*words.shape)
    if words.T.is_contiguous():
        stored, strides = (words.T, int32, (depth, outputs)), (1, outputs)
    else:
        stored, strides = (words.contiguous(), int32, (outputs, depth)), (depth, 1)
    packed = words.new_empty(shape)
    run("pack_avx2", float32, len(packed), stored, (packed, int32, shape), outputs, depth, *strides)
    return packed


def _panels(outputs: int) -> int:
    return -(-outputs // PANEL)


def _product_tasks(rows: int, outputs: int) -> tuple[int, int]:
    """A task is one panel for one block of rows. Gives their number, and the rows in a block.

    Blocks are even, so that threads finish together. Few rows make one block, so that each thread reads
    only its own part of the matrix.
    """
    tile = 32 if binding.has_amx() else 12  # as in amx.h and tiles.h
    blocks = 1 if rows <= 16 * tile else rows // (4 * tile)
    block = max(1, -(-rows // (blocks * tile))) * tile
    return _panels(outputs) * -(-rows // block), block
