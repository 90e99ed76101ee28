"""A matrix made ready once for many products, and that matrix's gradient."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor, nn

from nmt.fast.products import compute_dtype, direct_product, fill_rows
from nmt.kernels.int16 import PackedInt16, add_int16_gradients
from nmt.kernels.matrices import Packed, add_bf16_gradients, can_pack, has_bf16_tiles

_in_int16 = ContextVar("in_int16", default=False)


@contextmanager
def int16_products() -> Iterator[None]:
    """Inside, reused fp32 matrices and their gradients are multiplied as integers. It wraps the backward pass too."""
    token = _in_int16.set(True)
    try:
        yield
    finally:
        _in_int16.reset(token)


def _takes_int16(matrix: Tensor, dtype: torch.dtype) -> bool:
    return _in_int16.get() and dtype == torch.float32 and can_pack(matrix, dtype)


def packed(matrix: Tensor, bias: Tensor | None, dtype: torch.dtype) -> Packed | PackedInt16:
    return PackedInt16(matrix, bias) if _takes_int16(matrix, dtype) else Packed(matrix, bias, dtype)


def reused_product(matrix: Tensor, bias: Tensor | None, dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
    """`product` with this matrix and bias, for inputs of `dtype`. It records no gradient."""
    matrix, bias = matrix.detach(), None if bias is None else bias.detach()
    if can_pack(matrix, dtype):
        return packed(matrix, bias, dtype)
    matrix, bias = matrix.to(dtype), None if bias is None else bias.to(dtype)
    return lambda inputs: direct_product(inputs, matrix, bias)


class PackedProducts:
    """A `Product` for decoding, which packs each fp32 weight matrix on first use. The weights must not change."""

    def __init__(self) -> None:
        self.by_matrix: dict[Tensor, Packed] = {}

    def __call__(self, inputs: Tensor, matrix: Tensor, bias: Tensor | None) -> Tensor:
        is_fp32_layer = isinstance(matrix, nn.Parameter) and compute_dtype(inputs) == torch.float32
        if not (is_fp32_layer and can_pack(matrix, torch.float32)):
            return direct_product(inputs, matrix, bias)
        if matrix not in self.by_matrix:
            self.by_matrix[matrix] = Packed(matrix, bias, torch.float32)
        return self.by_matrix[matrix](inputs)


def filled_for(matrix: Tensor, rows: Tensor) -> Tensor:
    """Rows whose number varies, ready for a reused product: only a packed matrix takes any number at no cost."""
    return rows if can_pack(matrix, rows.dtype) else fill_rows(rows)


def add_gradients(d_matrix: Tensor, d_bias: Tensor, d_outputs: Tensor, inputs: Tensor) -> None:
    """Adds what inputs [N, I] and d_outputs [N, O] give to contiguous gradients [O, I] and [O]."""
    is_float32 = d_matrix.dtype == d_bias.dtype == torch.float32
    if has_bf16_tiles(d_matrix, inputs.dtype) and d_outputs.dtype == inputs.dtype and is_float32:
        add_bf16_gradients(d_matrix, d_bias, d_outputs.contiguous(), inputs)
        return
    if _takes_int16(d_matrix, inputs.dtype) and d_outputs.dtype == inputs.dtype:
        add_int16_gradients(d_matrix, d_bias, d_outputs.contiguous(), inputs)
        return
    if d_matrix.dtype == d_outputs.dtype == inputs.dtype:
        d_matrix.addmm_(d_outputs.T, inputs)
    else:
        d_matrix += d_outputs.T @ inputs
    d_bias += d_outputs.sum(0)
