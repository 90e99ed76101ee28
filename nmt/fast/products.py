"""The matrix product behind every layer, and a way to swap in a faster one.

The stand-ins call `product`. By default that needs no preparation. Inside `using(...)` it is another
method with the same result: `deferred.py` for training, `int8.py` and `reused.py` for decoding on a CPU.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn

from nmt.kernels import binding, layers

Product = Callable[[Tensor, Tensor, Tensor | None], Tensor]
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")
# Logits at a time: a CPU's cache holds them. In int8, writing more out to memory takes longer than computing them.
_INT8_CHUNK, _CPU_CHUNK, _GPU_CHUNK = 1 << 20, 1 << 22, 1 << 26


def direct_product(inputs: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    if matrix.dim() == 3:
        return _batched_product(inputs, matrix)
    is_cpu_fp32 = inputs.is_cpu and compute_dtype(inputs) == torch.float32
    if _HAS_ONEDNN and is_cpu_fp32 and not torch.is_grad_enabled() and inputs.numel():
        # On AMD CPUs this kernel is twice as fast as the default one, but it has no gradient.
        rows = inputs.reshape(-1, inputs.size(-1))
        outputs = torch.ops.mkldnn._linear_pointwise(fill_rows(rows), matrix, bias, "none", [], "")
        return outputs[: len(rows)].view(*inputs.shape[:-1], -1)
    return nn.functional.linear(inputs, matrix, bias)


def _batched_product(inputs: Tensor, matrix: Tensor) -> Tensor:
    dtype = compute_dtype(inputs)
    if torch.is_grad_enabled() or not binding.handles(inputs) or dtype == torch.float16:
        return torch.bmm(inputs, matrix.mT)
    # A sentence's matrix is too small for PyTorch's kernels to get up to speed.
    return layers.sentence_products(inputs.to(dtype), matrix.to(dtype))


def fill_rows(rows: Tensor) -> Tensor:
    """Adds rows of zeros up to a round number, since oneDNN compiles and stores a kernel for each shape."""
    step = 64 if len(rows) > 128 else 8 if len(rows) > 8 else 1
    return nn.functional.pad(rows, (0, 0, 0, -len(rows) % step)) if len(rows) % step else rows


def rows_at_a_time(output_weight: Tensor, shrink: int = 1) -> int:
    """How many rows to turn into logits at once. It is a number that `fill_rows` leaves alone."""
    logits = _INT8_CHUNK if rounds_to_integers() else _CPU_CHUNK if output_weight.is_cpu else _GPU_CHUNK
    return max(1, logits // shrink // len(output_weight) // 64) * 64


_method: ContextVar[Product] = ContextVar("product", default=direct_product)


def product(inputs: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    """inputs [..., I] times the transpose of matrix [O, I]; or [B, Q, I] times that of [B, O, I]."""
    return _method.get()(inputs, matrix, bias)


def rounds_to_integers() -> bool:
    """Whether the method in use quantises, so that no other kernel can stand in for `product`."""
    return getattr(_method.get(), "quantizes", False)


@contextmanager
def using(method: Product) -> Iterator[None]:
    token = _method.set(method)
    try:
        yield
    finally:
        _method.reset(token)


def compute_dtype(tensor: Tensor) -> torch.dtype:
    """The type in which products of this tensor are computed: autocast's, if that is on."""
    device = tensor.device.type
    autocast = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
    return torch.get_autocast_dtype(device) if autocast else tensor.dtype


def without_autocast(tensor: Tensor) -> AbstractContextManager[Any]:
    device = tensor.device.type
    return torch.autocast(device, enabled=False) if torch.amp.is_autocast_available(device) else nullcontext()


class FastLinear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        return product(inputs, self.weight, self.bias)
