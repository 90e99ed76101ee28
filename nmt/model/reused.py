"""A matrix made ready once for many products: a step loop's weights, or the output layer's."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from nmt.model import native
from nmt.model.products import plain_product

_TILE_ROWS, _PANEL = 12, 32  # as in native/product.cpp


def reused_product(matrix: Tensor, bias: Tensor | None, dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
    """`product` with this matrix and bias, for inputs of `dtype`. It records no gradient."""
    matrix, bias = matrix.detach(), None if bias is None else bias.detach()
    if (
        dtype == torch.bfloat16
        and native.handles(matrix)
        and matrix.dim() == 2
        and matrix.size(1) % 2 == 0
        and can_pack()
    ):
        return _Packed(matrix, bias)
    matrix, bias = matrix.to(dtype), None if bias is None else bias.to(dtype)
    return lambda inputs: plain_product(inputs, matrix, bias)


@cache
def can_pack() -> bool:
    cpu = torch.cpu.get_capabilities()
    # With AMX, PyTorch's own product has the faster instructions.
    return hasattr(native.library, "nmt_multiply") and bool(cpu.get("avx512_bf16")) and not cpu.get("amx_bf16")


class _Packed:
    def __init__(self, matrix: Tensor, bias: Tensor | None) -> None:
        self.outputs, self.inputs = matrix.shape
        self.panels = -(-self.outputs // _PANEL)
        self.packed = torch.empty(self.panels, _PANEL * self.inputs, dtype=torch.bfloat16)
        self.packed[-1] = 0
        native.run("pack", self.panels, matrix, self.packed, *matrix.shape, *matrix.stride())
        self.bias = torch.zeros(self.panels * _PANEL, dtype=torch.float32)
        if bias is not None:
            self.bias[: self.outputs] = bias

    def __call__(self, inputs: Tensor) -> Tensor:
        if inputs.size(-1) != self.inputs or inputs.dtype != torch.bfloat16:
            raise ValueError(f"expected bf16 inputs of width {self.inputs}, got {inputs.dtype} {list(inputs.shape)}")
        results, rows = inputs.new_empty((*inputs.shape[:-1], self.outputs)), inputs.numel() // self.inputs
        tiles = self.panels * -(-rows // _TILE_ROWS)
        native.run(
            "multiply", tiles, inputs.contiguous(), self.packed, self.bias, results, rows, self.outputs, self.inputs
        )
        return results
