"""Defines the matmuls for a CPU: oneDNN's, the C++ kernels' in fp32, bf16 and int16, and those for decoding."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from nmt.fast.matmul import Matmul, Prepared
from nmt.kernels import binding, layers, matrices

_HAS_ONEDNN = torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")


class CpuMatmul(Matmul):
    """Multiplies with PyTorch, and hands it few shapes, since oneDNN compiles and stores a kernel for each."""

    def multiply(self, inputs: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
        """Multiplies at once. Where no gradient is recorded, it pads the rows to a round number."""
        calls_onednn = _HAS_ONEDNN and self.dtype == torch.float32
        # In 16 bits, flattening can change how PyTorch rounds the bias, so only what is already rows is padded.
        may_pad = matrix.dim() == 2 and (calls_onednn or inputs.dim() == 2)
        if torch.is_grad_enabled() or not inputs.numel() or not may_pad:
            return super().multiply(inputs, matrix, bias)
        rows = _padded(inputs.flatten(0, -2))
        if calls_onednn:
            # On AMD CPUs this kernel is twice as fast as the default one, but it has no gradient.
            outputs = torch.ops.mkldnn._linear_pointwise(rows, matrix, bias, "none", [], "")
        else:
            outputs = nn.functional.linear(rows, matrix, bias)
        return outputs[: inputs.shape[:-1].numel()].view(*inputs.shape[:-1], -1)

    def add_gradients(self, d_matrix: Tensor, d_bias: Tensor, d_outputs: Tensor, inputs: Tensor) -> None:
        """Adds to a matrix's gradient and its bias's."""
        if self.dtype.itemsize == 2:  # Only in 16 bits does oneDNN compute this.
            d_outputs, inputs = _padded(d_outputs), _padded(inputs)
        super().add_gradients(d_matrix, d_bias, d_outputs, inputs)


class KernelMatmul(CpuMatmul):
    """Packs a reused matrix once for the C++ kernels, where PyTorch would rearrange it at every call."""

    def multiply(self, inputs: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
        """Multiplies at once, with a kernel where each sentence has its own matrix."""
        if matrix.dim() == 2 or torch.is_grad_enabled():
            return super().multiply(inputs, matrix, bias)
        # A sentence's own matrix is too small for PyTorch's kernels to get up to speed.
        return layers.batched_matmul(inputs.to(self.dtype), matrix.to(self.dtype))

    def prepare(self, matrix: Tensor, bias: Tensor | None) -> Prepared:
        """Packs the matrix, if this CPU has a kernel for its type and shape."""
        if matrices.can_pack(matrix, self.dtype):
            return matrices.Packed(matrix, bias, self.dtype)
        return super().prepare(matrix, bias)

    def add_gradients(self, d_matrix: Tensor, d_bias: Tensor, d_outputs: Tensor, inputs: Tensor) -> None:
        """Adds to a matrix's gradient and its bias's, with a kernel if there is one."""
        if self._has_gradient_kernel():
            matrices.add_gradients(d_matrix, d_bias, d_outputs.contiguous(), inputs)
        else:
            super().add_gradients(d_matrix, d_bias, d_outputs, inputs)

    def gradients(self, matrix: Tensor, d_outputs: Tensor, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the gradients of a matrix and its bias. A kernel needs no zeros to start from."""
        if not self._has_gradient_kernel():
            return super().gradients(matrix, d_outputs, inputs)
        d_matrix, d_bias = matrix.new_empty(matrix.shape), matrix.new_empty(len(matrix))
        matrices.add_gradients(d_matrix, d_bias, d_outputs.contiguous(), inputs, overwrites=True)
        return d_matrix, d_bias

    def _has_gradient_kernel(self) -> bool:
        return self.dtype == torch.bfloat16 and binding.has_bf16()


class Int16Matmul(KernelMatmul):
    """Multiplies reused fp32 matrices, and their gradients, as 16-bit integers. It needs AVX2."""

    def prepare(self, matrix: Tensor, bias: Tensor | None) -> Prepared:
        """Rounds a weight matrix to int16, and packs it."""
        return matrices.PackedInt16(matrix, bias) if matrix.dim() == 2 else super().prepare(matrix, bias)

    def _has_gradient_kernel(self) -> bool:
        return True


class DecodingMatmul(Matmul):
    """Converts each weight matrix on its first use and keeps the result, so the weights must not change."""

    def __init__(self, fallback: Matmul, convert: Callable[[Tensor, Tensor | None], Prepared]) -> None:
        super().__init__(fallback.dtype)
        self.fallback, self.convert, self.converted = fallback, convert, dict[Tensor, Prepared]()

    def __call__(self, inputs: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
        """Multiplies by a weight's converted copy, and leaves any other matrix to the fallback."""
        if not isinstance(matrix, nn.Parameter) or matrix.size(1) == 1:  # `torch._int_mm` misreads a single column.
            return self.fallback.multiply(inputs, matrix, bias)
        return self.prepare(matrix, bias)(inputs)

    def prepare(self, matrix: Tensor, bias: Tensor | None) -> Prepared:
        """Returns the matrix's converted copy."""
        if matrix not in self.converted:  # Two threads may both convert it, which does no harm.
            self.converted[matrix] = self.convert(matrix, bias)
        return self.converted[matrix]


def packed_int8(matrix: Tensor, bias: Tensor | None) -> Prepared:
    """Quantises a matrix to 8-bit integers for the C++ kernels.

    Each row, of the matrix and of the inputs, has its own scale. Integer sums are exact, so a sentence's result does
    not depend on the rest of its batch.
    """
    return matrices.PackedInt8(*_quantize(matrix, matrix), bias)


def plain_int8(matrix: Tensor, bias: Tensor | None) -> Prepared:
    """Gives the results of `packed_int8` with PyTorch's operations alone."""
    integers, scales = _quantize(matrix, matrix)
    # Without VNNI, PyTorch's integer matmul is a plain loop. Doubles give the same sums, many times faster.
    columns = integers.T.contiguous() if torch.cpu._is_vnni_supported() else integers.T.double()

    def multiply(inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, -2)
        neighbours = rows[:, :-1:2] + rows[:, 1::2]  # The scale must fit these sums too, as in int8.cpp.
        row_integers, row_scales = _quantize(rows, torch.cat([rows, neighbours], dim=1))
        if columns.dtype == torch.int8:
            sums = torch._int_mm(_padded(row_integers), columns)[: len(rows)]
        else:
            sums = (row_integers.double() @ columns).float()
        outputs = (sums * row_scales[:, None]).mul_(scales).unflatten(0, inputs.shape[:-1])
        return outputs if bias is None else outputs.add_(bias)

    return multiply


def _quantize(rows: Tensor, to_fit: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the rows as int8, and for each the scale that brings its row of `to_fit` within ±127."""
    scales = to_fit.abs().amax(-1).clamp_min(1e-12) / 127
    return (rows / scales[:, None]).round().to(torch.int8), scales


def _padded(rows: Tensor) -> Tensor:
    """Adds rows of zeros up to a round number."""
    multiple = 64 if len(rows) > 128 else 8
    if len(rows) <= 8 or len(rows) % multiple == 0:
        return rows
    return nn.functional.pad(rows, (0, 0, 0, -len(rows) % multiple))
