"""Matrix products in 8-bit integers, for decoding on a CPU."""

import torch
from torch import Tensor, nn

from nmt.model import native
from nmt.model.products import fill_rows, plain_product


class Int8Products:
    """A `Product` that quantises each weight matrix on first use."""

    def __init__(self) -> None:
        self.matrices: dict[Tensor, tuple[Tensor, Tensor]] = {}

    def __call__(self, inputs: Tensor, matrix: Tensor, bias: Tensor | None) -> Tensor:
        if not isinstance(matrix, nn.Parameter):
            return plain_product(inputs, matrix, bias)
        if matrix not in self.matrices:
            integers, scales = _quantize(matrix)
            self.matrices[matrix] = integers.T.contiguous(), scales
        weights, weight_scales = self.matrices[matrix]
        rows, row_scales = _quantize(inputs.flatten(0, -2))
        sums = torch._int_mm(fill_rows(rows), weights)[: len(rows)]
        bias = torch.zeros_like(weight_scales) if bias is None else bias
        return _dequantize(sums, row_scales, weight_scales, bias).unflatten(0, inputs.shape[:-1])


def _quantize(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Each row has its own scale, so a sentence's result does not depend on the rest of its batch."""
    if native.handles(rows):
        integers, scales = torch.empty(rows.shape, dtype=torch.int8), torch.empty(len(rows), dtype=torch.float32)
        native.run("quantize", len(rows), rows.contiguous(), integers, scales, rows.size(1))
        return integers, scales
    scales = rows.abs().amax(-1).clamp_min(1e-12) / 127
    return (rows / scales[:, None]).round().to(torch.int8), scales


def _dequantize(sums: Tensor, row_scales: Tensor, column_scales: Tensor, bias: Tensor) -> Tensor:
    if native.handles(row_scales):
        native.run("dequantize", len(sums), row_scales, column_scales, bias.float().contiguous(), sums, sums.size(1))
        return sums.view(torch.float32)
    return torch.addcmul(bias, sums * row_scales[:, None], column_scales)
