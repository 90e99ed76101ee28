"""A device, and the precision in which it computes."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from nmt.backends.pytorch.devices import choose_device, has_bf16
from nmt.errors import UserError
from nmt.kernels import binding

_HALVES = {"bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    precision: str
    """With `int8` and `int16`, only the matrix products are rounded, and all else is fp32."""

    @classmethod
    def for_training(cls, device: str, precision: str) -> "Runtime":
        chosen = choose_device(device)
        if precision == "int16" and not _has_int16(chosen):
            raise UserError("training in int16 needs a CPU with AVX2, and the C++ kernels. Use --precision auto.")
        return cls(chosen, _fastest_precision(chosen) if precision == "auto" else precision)

    @classmethod
    def for_decoding(cls, device: str, precision: str, int8_suits: bool) -> "Runtime":
        chosen = choose_device(device)
        if precision not in ("auto", "fp32", "int8", *_HALVES):
            raise UserError(f"unknown precision {precision!r}. Use auto, fp32, bf16, fp16 or int8.")
        if precision == "int8" and chosen.type != "cpu":
            raise UserError("--precision int8 runs on a CPU only. Add --device cpu, or choose another.")
        if precision == "auto":  # never 16 bits, where rounding makes a line's translation depend on its batch
            precision = "int8" if int8_suits and chosen.type == "cpu" else "fp32"
        return cls(chosen, precision)

    @property
    def dtype(self) -> torch.dtype:
        return _HALVES.get(self.precision, torch.float32)

    @contextmanager
    def autocast(self) -> Iterator[None]:
        """Wraps a forward pass."""
        half = _HALVES.get(self.precision)
        with torch.autocast(self.device.type, dtype=half, enabled=bool(half)), self._taming_cudnn():
            yield

    def _taming_cudnn(self) -> AbstractContextManager[Any]:
        if self.device.type != "cuda":
            return nullcontext()
        if self.precision == "fp32":
            return _without_tf32()
        # cuDNN's attention, which takes 16 bits only, is compiled again for each new shape.
        return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])

    def __str__(self) -> str:
        if self.device.type == "cuda":
            return f"{self.device} ({torch.cuda.get_device_name(self.device)}), {self.precision}"
        if self.device.type != "cpu":
            return f"{self.device}, {self.precision}"
        precision = "fp32 with int16 products" if self.precision == "int16" else self.precision
        absent = ", without the C++ kernels (slower)" if binding.library is None else ""
        return f"cpu ({torch.get_num_threads()} threads), {precision}{absent}"


def _has_int16(device: torch.device) -> bool:
    return device.type == "cpu" and binding.has_avx2()


def _fastest_precision(device: torch.device) -> str:
    if has_bf16(device):
        return "bf16"
    if device.type == "cuda":
        return "fp16"
    return "int16" if _has_int16(device) and not binding.has_avx512() else "fp32"  # it gains nothing with AVX-512


@contextmanager
def _without_tf32() -> Iterator[None]:
    """cuDNN would keep only 10 bits of a whole sequence's numbers, which then disagree with the search's steps."""
    cudnn: Any = torch.backends.cudnn
    if hasattr(getattr(cudnn, "rnn", None), "fp32_precision"):  # torch 2.8 has only the other flag
        settings: list[tuple[Any, str, Any]] = [
            (cudnn.rnn, "fp32_precision", "ieee"),
            (cudnn.conv, "fp32_precision", "ieee"),
        ]
    else:
        settings = [(cudnn, "allow_tf32", False)]
    with ExitStack() as restoring:
        for owner, name, value in settings:
            restoring.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield
