"""Packs a matrix [O, I] once into the layout that a matmul kernel reads, and multiplies rows [..., I] by it.

The layouts are panels of 32 outputs, made of 32-bit words. cpp/cpu.h and cpp/avx2.h describe them.
"""

import torch
from torch import Tensor, bfloat16, float32, int32, nn

from nmt.kernels import binding
from nmt.kernels.binding import Array, ceil_div, run
from nmt.kernels.layers import empty_selection

_PANEL = 32  # as in cpu.h
_TASKS_PER_THREAD = 4  # With fewer, threads would wait for the last task.
_CACHED_BYTES = 96 << 10  # of a block of rows, which stays in the second cache
_PACKED_ROWS = 8  # A task packs this many rows of a transposed matrix.


def can_pack(matrix: Tensor, dtype: torch.dtype) -> bool:
    """Says whether this CPU has a kernel that multiplies rows of `dtype` by the matrix."""
    if dtype == float32:
        return binding.has_avx2() and matrix.dim() == 2
    return dtype == bfloat16 and binding.has_bf16() and matrix.dim() == 2 and matrix.size(1) % 2 == 0


class Packed:
    """Holds a matrix that `can_pack` allows, and its bias, for rows in fp32 or bf16."""

    def __init__(self, matrix: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        if not can_pack(matrix, dtype):
            raise ValueError(f"cannot pack {matrix.dtype} {list(matrix.shape)} for {dtype}")
        (self.outputs, self.inputs), self.dtype = matrix.shape, dtype
        self.words = _pack_bf16(matrix) if dtype == bfloat16 else _pack_avx2(matrix.detach().view(int32))
        self.scales: Array | None = None
        self.bias = _by_output(bias, self.outputs)

    def __call__(self, inputs: Tensor) -> Tensor:
        """Returns inputs [..., I] times the matrix's transpose, plus the bias."""
        count, rows, results = _rows_and_results(inputs, self.inputs, self.outputs, self.dtype)
        # A task is some panels for a block of rows. Few rows make one block, so a thread reads only its own panels.
        tile = 32 if binding.has_amx() else 12  # as in amx.h and tiles.h
        tiles = min(max(_CACHED_BYTES // (tile * self.inputs * self.dtype.itemsize), 4), 8 if tile == 12 else 4)
        block = max(1, ceil_div(count, tile if count <= 16 * tile else count // (tiles * tile) * tile)) * tile
        blocks = ceil_div(count, block)
        common = rows, self.words, self.bias, results, count, self.outputs, self.inputs, block
        if self.dtype == bfloat16:
            share = _share(self.outputs, blocks, most=128)
            run("bf16_product", bfloat16, blocks * ceil_div(self.outputs, share), *common, share)
        else:
            run("multiply_fp32", float32, blocks * _panels(self.outputs), *common)
        return results[0]


class PackedInt16:
    """Holds a matrix as 16-bit integers with a scale for each output, and its bias. The rows are in fp32."""

    # A task has at most this many rows, or outputs, so that a faster thread can take some over.
    _BLOCK, _SHARE = 48, 1024
    _FEW_ROWS = 288

    def __init__(self, matrix: Tensor, bias: Tensor | None) -> None:
        (self.outputs, self.inputs), self.dtype = matrix.shape, float32
        self.words = _empty_words(_panels(self.outputs), 2, ceil_div(self.inputs, 2), _PANEL // 2)
        self.scales, self.bias = _by_output(None, self.outputs), _by_output(bias, self.outputs)
        order, stored = ("rows", matrix) if matrix.is_contiguous() else ("columns", matrix.T.contiguous())
        tensors = (stored, float32, tuple(stored.shape)), self.words, self.scales
        run(f"pack_int16_{order}", float32, _panels(self.outputs), *tensors, self.outputs, self.inputs)

    def __call__(self, inputs: Tensor) -> Tensor:
        """Rounds each row of inputs [..., I] to int16, and returns the layer's outputs in fp32."""
        count, rows, results = _rows_and_results(inputs, self.inputs, self.outputs, float32)
        if count <= self._FEW_ROWS:  # Dividing the outputs lets each thread read only part of the matrix.
            block, threads = max(1, count), torch.get_num_threads()
            shares = threads * ceil_div(self.outputs, threads * self._SHARE)
            share = ceil_div(self.outputs, shares * _PANEL) * _PANEL
        else:  # Each task rounds its rows anew, so the outputs are divided only as far as the threads need.
            block, share = self._BLOCK, _share(self.outputs, ceil_div(count, self._BLOCK), most=self.outputs)
        tasks = ceil_div(count, block) * ceil_div(self.outputs, share)
        sizes = count, self.outputs, self.inputs, block, share
        run("multiply_int16", float32, tasks, rows, self.words, self.scales, self.bias, results, *sizes)
        return results[0]


class PackedInt8:
    """Holds a matrix of 8-bit integers, with a scale and a bias for each output. The kernel quantises the rows."""

    _TILE, _MOST_TILES = 32, 8  # A task has up to 8 tiles of 32 rows.
    _WORTH_THREADS = 1 << 22  # multiplications

    def __init__(self, integers: Tensor, scales: Tensor, bias: Tensor | None) -> None:
        (self.outputs, self.inputs), has_vnni = integers.shape, binding.has_vnni()
        integers = nn.functional.pad(integers, (0, -self.inputs % 4, 0, -self.outputs % _PANEL))
        words = (integers.view(torch.uint8) ^ 128).view(int32)  # The instructions take their weights unsigned.
        packed = _pack_vnni(words) if has_vnni else _pack_avx2(words)
        self.matrix = packed, _by_output(scales, self.outputs), _by_output(bias, self.outputs)
        self.sizes = self.outputs, self.inputs, words.size(1), has_vnni

    def __call__(self, inputs: Tensor) -> Tensor:
        """Rounds each row of inputs [..., I] to int8, and returns the layer's outputs in fp32."""
        count, rows, results = _rows_and_results(inputs, self.inputs, self.outputs, float32)
        (blocks, block), threads = self._blocks(count), torch.get_num_threads()
        # Where there are too few rows to keep the threads busy, they divide the outputs.
        shares = threads if blocks < threads and count * self.outputs * self.inputs >= self._WORTH_THREADS else 1
        share = ceil_div(self.outputs, shares * _PANEL) * _PANEL
        tasks = blocks * ceil_div(self.outputs, share)
        run("multiply_int8", float32, tasks, rows, *self.matrix, count, *self.sizes, block, results, share)
        return results[0]

    def best_tokens(self, features: Tensor, count: int, end: int) -> tuple[Tensor, Tensor]:
        """Returns what `layers.best_tokens` gives for this layer's outputs, without ever storing those."""
        rows, (blocks, block) = len(features), self._blocks(len(features))
        values, tokens = empty_selection(rows, self.outputs, count, end)
        inputs = (features.contiguous(), float32, (rows, self.inputs)), *self.matrix
        run("best_int8_tokens", float32, blocks, *inputs, rows, *self.sizes, block, values, tokens, count, end)
        return values[0], tokens[0]

    def _blocks(self, rows: int) -> tuple[int, int]:
        """Returns the number of blocks and the rows in each. Every thread gets the same number of blocks."""
        threads = torch.get_num_threads()
        rounds = max(1, ceil_div(rows, threads * self._MOST_TILES * self._TILE))
        block = max(1, ceil_div(rows, rounds * threads * self._TILE)) * self._TILE
        return ceil_div(rows, block), block


def add_gradients(
    d_matrix: Tensor, d_bias: Tensor, d_outputs: Tensor, inputs: Tensor, overwrites: bool = False
) -> None:
    """Adds d_outputsᵀ·inputs to d_matrix [O, I], and the sum of d_outputs [N, O] to d_bias.

    Rows in bf16 are multiplied as they are, and rows in fp32 as 16-bit integers. `overwrites` counts what the two
    tensors hold as zeros, so they may be empty ones.
    """
    count, (outputs, width), dtype = len(d_outputs), d_matrix.shape, inputs.dtype
    if inputs.shape != (count, width):
        raise ValueError(f"expected inputs {[count, width]}, not {list(inputs.shape)}")
    if overwrites and not count:
        d_matrix.zero_(), d_bias.zero_()
    if dtype == bfloat16:
        kernel, packed = "bf16_gradients", [_pack_bf16(inputs.T)]
    else:
        columns = PackedInt16(inputs.T, None)
        kernel, packed = "int16_gradients", [columns.words, columns.scales]
    sums = (d_matrix, float32, (outputs, width)), (d_bias, float32, (outputs,))
    share = _share(width, _panels(outputs), most=512)
    tasks, sizes = _panels(outputs) * ceil_div(width, share), (count, outputs, width, share, not overwrites)
    run(kernel, dtype, tasks, (d_outputs, dtype, (count, outputs)), *packed, *sums, *sizes)


def _share(columns: int, blocks: int, most: int) -> int:
    """Returns how many columns a task takes, so that with so many blocks along the other side all threads have work.

    It is a number of whole panels, and no sum depends on it.
    """
    shares = max(ceil_div(columns, most), ceil_div(_TASKS_PER_THREAD * torch.get_num_threads(), max(1, blocks)))
    return ceil_div(columns, shares * _PANEL) * _PANEL


def _rows_and_results(inputs: Tensor, width: int, outputs: int, dtype: torch.dtype) -> tuple[int, Array, Array]:
    """Returns the number of rows in inputs [..., I], those as an argument, and empty results [..., O]."""
    leading = inputs.shape[:-1]
    results = inputs.new_empty((*leading, outputs)), dtype, (*leading, outputs)
    return leading.numel(), (inputs.contiguous(), dtype, (*leading, width)), results


def _by_output(vector: Tensor | None, outputs: int) -> Array:
    """Returns a bias or scales, or else zeros, padded to whole panels."""
    padded = torch.zeros(_panels(outputs) * _PANEL, dtype=float32)
    if vector is not None:
        padded[:outputs] = vector.detach()
    return padded, float32, (len(padded),)


def _empty_words(*shape: int) -> Array:
    return torch.empty(shape, dtype=int32), int32, shape


def _pack_bf16(matrix: Tensor) -> Array:
    outputs, inputs = matrix.shape
    packed = _empty_words(_panels(outputs), ceil_div(inputs, 2), _PANEL)
    if matrix.is_contiguous() and inputs % 2 == 0:
        source = matrix, matrix.dtype, (outputs, inputs)
        run("pack_bf16_rows", matrix.dtype, _panels(outputs), source, packed, outputs, inputs)
    else:
        source, tasks = (matrix.T.contiguous(), matrix.dtype, (inputs, outputs)), ceil_div(inputs, _PACKED_ROWS)
        run("pack_bf16_transposed", matrix.dtype, tasks, source, packed, outputs, inputs, _PACKED_ROWS)
    return packed


def _pack_vnni(words: Tensor) -> Array:
    panels = words.unflatten(0, (-1, _PANEL)).mT.contiguous()
    return panels, int32, tuple(panels.shape)


def _pack_avx2(words: Tensor) -> Array:
    """Packs 32-bit words [O, depth]. A transposed matrix is read where it is, without a copy."""
    outputs, depth = words.shape
    stored, strides = (words.T, (1, outputs)) if words.T.is_contiguous() else (words.contiguous(), (depth, 1))
    packed = _empty_words(_panels(outputs), 2, depth, _PANEL // 2)
    run("pack_avx2", float32, _panels(outputs), (stored, int32, tuple(stored.shape)), packed, outputs, depth, *strides)
    return packed


def _panels(outputs: int) -> int:
    return ceil_div(outputs, _PANEL)
