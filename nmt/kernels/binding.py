"""The one door to C++. No pointer passes before its tensor's device, type, shape and strides have been checked."""

import ctypes
import os
import struct
from importlib.util import find_spec

import torch
from torch import Tensor

from nmt.log import log

_VERSION = "nmt_version_8"  # as in kernels.cpp
_FLOATS = (torch.float32, torch.bfloat16)
# A tensor, with the type and the shape that the kernel takes it to have.
Array = tuple[Tensor, torch.dtype, tuple[int, ...]]


def _load() -> ctypes.CDLL | None:
    built = find_spec("nmt.kernels._kernels")
    if built is None or os.environ.get("NMT_NO_KERNELS"):
        return None
    try:
        library = ctypes.CDLL(built.origin)
    except OSError:  # built for another system
        return None
    if not hasattr(library, _VERSION):
        log.warning("the C++ kernels were built from other sources, and are not used. Install nmt again.")
        return None
    return library


library = _load()
CPU = torch.cpu.get_capabilities()


def handles(tensor: Tensor) -> bool:
    return library is not None and tensor.is_cpu and tensor.dtype in _FLOATS


def has_tiles(instructions: str) -> bool:
    """Whether the matrix products were built, and this CPU has the instructions."""
    return hasattr(library, "nmt_multiply") and bool(CPU.get(instructions))


def has_avx2() -> bool:
    return has_tiles("avx2") and has_tiles("fma3")


def run(kernel: str, dtype: torch.dtype, tasks: int, *arguments: Array | int | float | None) -> None:
    """Shares a kernel's tasks out over the threads. `dtype` picks its float or its bf16 form."""
    if dtype not in _FLOATS:
        raise ValueError(f"{kernel} computes in float32 or bfloat16, not {dtype}")
    layout = "".join(["d" if type(each) is float else "q" for each in arguments])
    words = [_address(kernel, *each) if type(each) is tuple else each or 0 for each in arguments]
    getattr(library, f"nmt_{kernel}")(dtype == torch.bfloat16, tasks, struct.pack(layout, *words))


def _address(kernel: str, tensor: Tensor, dtype: torch.dtype, shape: tuple[int, ...]) -> int:
    if not (tensor.is_cpu and tensor.dtype == dtype and tensor.shape == shape and tensor.is_contiguous()):
        raise ValueError(
            f"{kernel} takes a contiguous {dtype} {list(shape)} on the CPU, not {tensor.dtype} {list(tensor.shape)} "
            f"with strides {list(tensor.stride())} on {tensor.device}"
        )
    return tensor.data_ptr()


def check_indices(indices: Tensor, size: int) -> None:
    """For indices that a kernel follows."""
    if indices.numel() and not 0 <= int(indices.min()) <= int(indices.max()) < size:
        raise ValueError(f"an index is outside of 0 to {size - 1}")
