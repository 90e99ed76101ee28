"""Matrix products in 8-bit integers, for decoding on a CPU.

Each row, of the matrix and of the inputs, has its own scale. Integer sums are exact, so a sentence's
result does not depend on the rest of its batch.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor, nn

from nmt.config.schema import ModelConfig
from nmt.model import native
from nmt.model.attention.registry import BUILT_IN_SCORES
from nmt.model.products import fill_rows, plain_product


class Int8Products:
    """A `Product` that quantises each weight matrix on first use. The weights must not change."""

    quantizes = True  # see `rounds_to_integers`

    def __init__(self) -> None:
        self.by_matrix: dict[Tensor, Callable[[Tensor], Tensor]] = {}

    def __call__(self, inputs: Tensor, matrix: Tensor, bias: Tensor | None) -> Tensor:
        if not isinstance(matrix, nn.Parameter) or matrix.size(1) == 1:  # `_int_mm` misreads a single row
            return plain_product(inputs, matrix, bias)
        if matrix not in self.by_matrix:
            native_kind = _VnniMatrix if native.has_tiles("avx512_vnni") else _Avx2Matrix
            kind = native_kind if is_native() else _PlainMatrix
            self.by_matrix[matrix] = kind(matrix, matrix.new_zeros(len(matrix)) if bias is None else bias)
        return self.by_matrix[matrix](inputs.flatten(0, -2)).unflatten(0, inputs.shape[:-1])


def is_native() -> bool:
    return native.has_tiles("avx512_vnni") or native.has_avx2()


def is_default_for(config: ModelConfig) -> bool:
    """Whether int8 is fast here, and gives this model the same results in every batch.

    A Transformer's attention, or a plug-in's, rounds its last bit with the padding, and int8 magnifies that.
    """
    return is_native() and config.type == "rnn" and config.attention.score in BUILT_IN_SCORES


def _quantize(rows: Tensor) -> tuple[Tensor, Tensor]:
    scales = rows.abs().amax(-1).clamp_min(1e-12) / 127
    return (rows / scales[:, None]).round().to(torch.int8), scales


class _PlainMatrix:
    def __init__(self, matrix: Tensor, bias: Tensor) -> None:
        integers, self.scales = _quantize(matrix)
        # Without VNNI, PyTorch's integer product is a plain loop. Doubles give the same sums, many times faster.
        self.columns = integers.T.contiguous() if native.CPU.get("avx512_vnni") else integers.T.double()
        self.bias = bias

    def __call__(self, rows: Tensor) -> Tensor:
        integers, row_scales = _quantize(rows)
        if self.columns.dtype == torch.int8:
            sums = torch._int_mm(fill_rows(integers), self.columns)[: len(rows)]
        else:
            sums = (integers.double() @ self.columns).float()
        return (sums * row_scales[:, None]).mul_(self.scales).add_(self.bias)


class _NativeMatrix(ABC):
    """What the kernels for each instruction set have in common."""

    kernel: str

    def __init__(self, matrix: Tensor, bias: Tensor) -> None:
        self.outputs, self.inputs = matrix.shape
        self.extra_inputs, extra_outputs = -self.inputs % 4, -self.outputs % native.PANEL  # whole words and panels
        integers, self.scales = _quantize(nn.functional.pad(matrix.float(), (0, self.extra_inputs, 0, extra_outputs)))
        self.words, self.bias = self.pack(integers), nn.functional.pad(bias.float(), (0, extra_outputs))

    def __call__(self, rows: Tensor) -> Tensor:
        rows, count = rows.float().contiguous(), len(rows)
        if rows.size(1) != self.inputs:
            raise ValueError(f"expected inputs of width {self.inputs}, got {list(rows.shape)}")
        if self.extra_inputs:
            rows = nn.functional.pad(rows, (0, self.extra_inputs))
        results, (tasks, block) = rows.new_empty(count, self.outputs), native.product_tasks(count, self.outputs)
        sizes = (count, self.outputs, self.words.size(-2), block)
        native.run(self.kernel, tasks, *self.quantize(rows), self.words, self.scales, self.bias, results, *sizes)
        return results

    @abstractmethod
    def pack(self, integers: Tensor) -> Tensor: ...

    @abstractmethod
    def quantize(self, rows: Tensor) -> tuple[Tensor, ...]: ...


class _VnniMatrix(_NativeMatrix):
    kernel = "multiply_int8"

    def pack(self, integers: Tensor) -> Tensor:
        unsigned = integers.view(torch.uint8) ^ 128
        return unsigned.view(torch.int32).unflatten(0, (-1, native.PANEL)).mT.contiguous()

    def quantize(self, rows: Tensor) -> tuple[Tensor, ...]:
        integers, excess = torch.empty_like(rows, dtype=torch.int8), torch.empty(len(rows), dtype=torch.int32)
        quantized = (integers, rows.new_empty(len(rows)), excess)
        native.run("quantize", len(rows), rows, *quantized, rows.size(1))
        return quantized


class _Avx2Matrix(_NativeMatrix):
    kernel = "multiply_int8_avx2"

    def pack(self, integers: Tensor) -> Tensor:
        return native.pack_for_avx2(integers.short().view(torch.int32))

    def quantize(self, rows: Tensor) -> tuple[Tensor, ...]:
        quantized = (torch.empty_like(rows, dtype=torch.int16), rows.new_empty(len(rows)))
        native.run("quantize_avx2", len(rows), rows, *quantized, rows.size(1))
        return quantized
