"""Matrix products in 8-bit integers, for decoding on a CPU.

Each row, of the matrix and of the inputs, has its own scale. Integer sums are exact, so a sentence's
result does not depend on the rest of its batch.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from nmt.config.schema import ModelConfig
from nmt.fast.products import direct_product, fill_rows
from nmt.kernels.int8 import PackedInt8, has_int8
from nmt.model.registry import is_plug_in


class Int8Products:
    """A `Product` that quantises each weight matrix on first use. The weights must not change."""

    quantizes = True  # see `rounds_to_integers`

    def __init__(self) -> None:
        self.by_matrix: dict[Tensor, Callable[[Tensor], Tensor]] = {}

    def __call__(self, inputs: Tensor, matrix: Tensor, bias: Tensor | None) -> Tensor:
        if not isinstance(matrix, nn.Parameter) or matrix.size(1) == 1:  # `_int_mm` misreads a single row
            return direct_product(inputs, matrix, bias)
        return self.prepared(matrix, bias)(inputs)

    def prepared(self, matrix: Tensor, bias: Tensor | None) -> Callable[[Tensor], Tensor]:
        if matrix not in self.by_matrix:
            kind = PackedInt8 if has_int8() else _PlainInt8
            own_bias = matrix.new_zeros(len(matrix)) if bias is None else bias
            self.by_matrix[matrix] = kind(*_quantize(matrix, matrix), own_bias)
        return self.by_matrix[matrix]


def is_default_for(config: ModelConfig) -> bool:
    """Whether int8 is fast here, and gives this model the same results in every batch.

    A plug-in's attention rounds its last bit with the padding, and int8 magnifies that.
    """
    return has_int8() and (config.type != "rnn" or not is_plug_in(config.attention.score))


def _quantize(rows: Tensor, to_fit: Tensor) -> tuple[Tensor, Tensor]:
    scales = to_fit.abs().amax(-1).clamp_min(1e-12) / 127
    return (rows / scales[:, None]).round().to(torch.int8), scales


class _PlainInt8:
    def __init__(self, integers: Tensor, scales: Tensor, bias: Tensor) -> None:
        # Without VNNI, PyTorch's integer product is a plain loop. Doubles give the same sums, many times faster.
        self.columns = integers.T.contiguous() if torch.cpu._is_vnni_supported() else integers.T.double()
        self.scales, self.bias = scales, bias

    def __call__(self, inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, -2)
        neighbours = rows[:, :-1:2] + rows[:, 1::2]  # as in int8.cpp
        integers, row_scales = _quantize(rows, torch.cat([rows, neighbours], dim=1))
        if self.columns.dtype == torch.int8:
            sums = torch._int_mm(fill_rows(integers), self.columns)[: len(rows)]
        else:
            sums = (integers.double() @ self.columns).float()
        return (sums * row_scales[:, None]).mul_(self.scales).add_(self.bias).unflatten(0, inputs.shape[:-1])
