"""A matrix made ready once for many products, and that matrix's gradient."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from nmt.model import native
from nmt.model.products import compute_dtype, fill_rows, plain_product


def reused_product(matrix: Tensor, bias: Tensor | None, dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
    """`product` with this matrix and bias, for inputs of `dtype`. It records no gradient."""
    matrix, bias = matrix.detach(), None if bias is None else bias.detach()
    if can_pack(matrix, dtype):
        return Packed(matrix, bias, dtype)
    matrix, bias = matrix.to(dtype), None if bias is None else bias.to(dtype)
    return lambda inputs: plain_product(inputs, matrix, bias)


class PackedProducts:
    """A `Product` for decoding, which packs each fp32 weight matrix on first use. The weights must not change."""

    def __init__(self) -> None:
        self.by_matrix: dict[Tensor, Packed] = {}

    def __call__(self, inputs: Tensor, matrix: Tensor, bias: Tensor | None) -> Tensor:
        is_fp32_layer = isinstance(matrix, nn.Parameter) and compute_dtype(inputs) == torch.float32
        if not (is_fp32_layer and can_pack(matrix, torch.float32)):
            return plain_product(inputs, matrix, bias)
        if matrix not in self.by_matrix:
            self.by_matrix[matrix] = Packed(matrix, bias, torch.float32)
        return self.by_matrix[matrix](inputs)


def filled_for(matrix: Tensor, rows: Tensor) -> Tensor:
    """Rows whose number varies, ready for a reused product: only a packed matrix takes any number at no cost."""
    return rows if can_pack(matrix, rows.dtype) else fill_rows(rows)


def add_gradients(d_matrix: Tensor, d_bias: Tensor, d_outputs: Tensor, inputs: Tensor) -> None:
    """Adds what inputs [N, I] and d_outputs [N, O] give to contiguous gradients [O, I] and [O]."""
    is_float32 = d_matrix.dtype == d_bias.dtype == torch.float32
    if _has_bf16_tiles(d_matrix, inputs.dtype) and d_outputs.dtype == inputs.dtype and is_float32:
        tensors = (d_outputs.contiguous(), _pack(inputs.T), d_matrix, d_bias)
        native.run("add_gradients", native.panels(len(d_matrix)), *tensors, len(inputs), *d_matrix.shape)
        return
    if d_matrix.dtype == d_outputs.dtype == inputs.dtype:
        d_matrix.addmm_(d_outputs.T, inputs)
    else:
        d_matrix += d_outputs.T @ inputs
    d_bias += d_outputs.sum(0)


def can_pack(matrix: Tensor, dtype: torch.dtype) -> bool:
    if dtype == matrix.dtype == torch.float32:
        return native.has_avx2() and native.handles(matrix) and matrix.dim() == 2
    return _has_bf16_tiles(matrix, dtype) and matrix.size(1) % 2 == 0


def _has_bf16_tiles(matrix: Tensor, dtype: torch.dtype) -> bool:
    is_fast = native.has_tiles("avx512_bf16") and not native.CPU.get("amx_bf16")  # PyTorch can use AMX
    return is_fast and dtype == torch.bfloat16 and native.handles(matrix) and matrix.dim() == 2


class Packed:
    """A matrix [O, I] that `can_pack` allows: in the layout of native/tiles.h for bf16, and of avx2.h for fp32."""

    def __init__(self, matrix: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        (self.outputs, self.inputs), self.dtype = matrix.shape, dtype
        self.words = _pack(matrix) if dtype == torch.bfloat16 else native.pack_for_avx2(matrix)
        self.bias = torch.zeros(len(self.words) * native.PANEL, dtype=torch.float32)
        if bias is not None:
            self.bias[: self.outputs] = bias

    def __call__(self, inputs: Tensor) -> Tensor:
        if inputs.size(-1) != self.inputs or inputs.dtype != self.dtype:
            raise ValueError(f"expected {self.dtype} of width {self.inputs}, got {inputs.dtype} {list(inputs.shape)}")
        results, rows = inputs.new_empty((*inputs.shape[:-1], self.outputs)), inputs.numel() // self.inputs
        tasks, block = native.product_tasks(rows, self.outputs)
        kernel = "multiply" if self.dtype == torch.bfloat16 else "multiply_avx2"
        tensors = (inputs.contiguous(), self.words, self.bias, results)
        native.run(kernel, tasks, *tensors, rows, self.outputs, self.inputs, block)
        return results


def _pack(matrix: Tensor) -> Tensor:
    outputs, inputs = matrix.shape
    words = torch.empty(native.panels(outputs), (inputs + 1) // 2, native.PANEL, dtype=torch.int32)
    if matrix.is_contiguous() and inputs % 2 == 0:
        native.run("pack_rows", len(words), matrix, words, outputs, inputs)
    else:
        native.run("pack_columns", len(words), matrix.T.contiguous(), words, outputs, inputs)
    return words
