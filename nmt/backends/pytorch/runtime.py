"""Chooses the precision in which a device computes."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

import torch

from nmt.backends.pytorch.devices import choose_device, has_bf16
from nmt.errors import UserError
from nmt.fast.cuda.cudnn import cudnn_settings
from nmt.fast.plan import HALF_TYPES
from nmt.kernels import binding


@dataclass(frozen=True)
class Runtime:
    """Holds a device and a precision."""

    device: torch.device
    precision: str
    """With `int8` and `int16`, only the matmuls are rounded, and all else is fp32."""

    @classmethod
    def for_training(cls, device: str, precision: str) -> "Runtime":
        """Returns the runtime that the names mean. The precision `auto` is the device's fastest."""
        chosen = choose_device(device)
        if precision == "int16" and not _has_integer_matmuls(chosen):
            raise UserError("training in int16 needs a CPU with AVX2, and the C++ kernels. Use --precision auto.")
        return cls(chosen, _fastest_precision(chosen) if precision == "auto" else precision)

    @classmethod
    def for_decoding(cls, device: str, precision: str, int8_suits: bool) -> "Runtime":
        """Returns the runtime that the names mean. The precision `auto` is int8 where that suits and is fast."""
        chosen = choose_device(device)
        if precision not in ("auto", "fp32", "int8", *HALF_TYPES):
            raise UserError(f"unknown precision {precision!r}. Use auto, fp32, bf16, fp16 or int8.")
        if precision == "int8" and chosen.type != "cpu":
            raise UserError("--precision int8 runs on a CPU only. Add --device cpu, or choose another.")
        if precision == "auto":  # It is never 16 bits, where rounding makes a line's translation depend on its batch.
            precision = "int8" if int8_suits and _has_integer_matmuls(chosen) else "fp32"
        return cls(chosen, precision)

    @property
    def dtype(self) -> torch.dtype:
        """Returns the type of the activations."""
        return HALF_TYPES.get(self.precision, torch.float32)

    @contextmanager
    def autocast(self) -> Iterator[None]:
        """Makes a forward pass compute in this precision."""
        half = HALF_TYPES.get(self.precision)
        cudnn = cudnn_settings(self.precision) if self.device.type == "cuda" else nullcontext()
        with torch.autocast(self.device.type, dtype=half, enabled=bool(half)), cudnn:
            yield

    def __str__(self) -> str:
        if self.device.type == "cuda":
            return f"{self.device} ({torch.cuda.get_device_name(self.device)}), {self.precision}"
        if self.device.type != "cpu":
            return f"{self.device}, {self.precision}"
        precision = "fp32 with int16 matmuls" if self.precision == "int16" else self.precision
        absent = ", without the C++ kernels (slower)" if binding.library is None else ""
        threads = "1 thread" if torch.get_num_threads() == 1 else f"{torch.get_num_threads()} threads"
        return f"cpu ({threads}), {precision}{absent}"


def _has_integer_matmuls(device: torch.device) -> bool:
    return device.type == "cpu" and binding.has_avx2()


def _fastest_precision(device: torch.device) -> str:
    if has_bf16(device):
        return "bf16"
    if device.type == "cuda":
        return "fp16"
    # With AVX-512, int16 gains nothing over fp32.
    return "int16" if _has_integer_matmuls(device) and not binding.has_avx512() else "fp32"
