"""Loads the C++ kernels and calls them. It checks every tensor's device, type, shape and strides first."""

import ctypes
import os
import struct
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from nmt.log import log

_VERSION = "nmt_version_16"  # as in layers.cpp
_PYTORCH = ctypes.CDLL(torch._C.__file__)
FLOATS = (torch.float32, torch.bfloat16)
"""The types that a kernel can compute in."""
Array = tuple[Tensor, torch.dtype, tuple[int, ...]]
"""A tensor, with the type and the shape that the kernel expects it to have."""
Argument = Array | int | float | None


def pytorch_function(name: str) -> Any:
    """Returns a C function of the libraries that PyTorch has loaded, such as OpenMP, or None. Windows finds none."""
    return getattr(_PYTORCH, name, None)


def _load() -> ctypes.CDLL | None:
    built = find_spec("nmt.kernels._kernels")
    if built is None or os.environ.get("NMT_NO_KERNELS"):
        return None
    try:
        library = ctypes.CDLL(built.origin)
    except OSError:  # It was built for another system.
        return None
    if not hasattr(library, _VERSION):
        log.warning("the C++ kernels were built from other sources, and are not used. Install nmt again.")
        return None
    openmp = [pytorch_function(name) for name in ("GOMP_parallel", "omp_get_thread_num", "omp_get_num_threads")]
    if all(openmp):  # Otherwise the kernels run on one thread.
        (ctypes.c_void_p * 3).in_dll(library, "nmt_threads")[:] = [ctypes.cast(f, ctypes.c_void_p) for f in openmp]
    return library


library = _load()
FLAGS = {
    name: ctypes.c_bool.in_dll(library, f"nmt_{name}")
    for name in ("has_avx2", "has_vnni", "has_bf16", "use_avx512", "use_amx")
    if library and hasattr(library, f"nmt_{name}")
}
"""The instructions of this CPU that the matmuls can use, as in cpu.h. It is empty where the matmuls were not built."""


def _flag(name: str) -> bool:
    return library is not None and name in FLAGS and FLAGS[name].value


has_avx2, has_vnni, has_bf16 = (partial(_flag, f"has_{name}") for name in ("avx2", "vnni", "bf16"))
has_avx512, has_amx = (partial(_flag, f"use_{name}") for name in ("avx512", "amx"))


def arrays(dtype: torch.dtype, shape: tuple[int, ...], *tensors: Tensor | None) -> list[Array | None]:
    """Returns the tensors as kernel arguments that must have this type and shape. None becomes a null pointer."""
    return [None if tensor is None else (tensor, dtype, shape) for tensor in tensors]


def ceil_div(size: int, part: int) -> int:
    """Returns how many parts it takes to cover `size`."""
    return -(-size // part)


def run(kernel: str, dtype: torch.dtype, tasks: int, *arguments: Argument) -> None:
    """Runs a kernel's tasks on PyTorch's threads. `dtype` picks its float or its bf16 form."""
    getattr(library, f"nmt_{kernel}")(_is_bf16(kernel, dtype), 0, tasks, _words(kernel, arguments), True)


class Record:
    """Lays arguments out as the words of a C++ struct, and keeps alive the tensors whose addresses it holds."""

    def __init__(self, name: str, arguments: Sequence[Argument]) -> None:
        self._arguments = tuple(arguments)
        words = torch.frombuffer(bytearray(_words(name, self._arguments) + bytes(8)), dtype=torch.int64)
        self.array: Array = words, torch.int64, (len(words),)


class Queue:
    """Collects kernel calls over rows [T·B, ...], so that C++ can make all of them for one step after another."""

    def __init__(self, steps: int, batch: int) -> None:
        self.steps, self.batch, self._calls = steps, batch, list[tuple[str, bool, tuple[Argument, ...]]]()

    def add(self, kernel: str, dtype: torch.dtype, tasks: int, *arguments: Argument) -> None:
        """Queues the call that `run` would make at once. The kernel's tasks must be the rows."""
        if tasks != self.steps * self.batch:
            raise ValueError(f"{kernel} has {tasks} rows, not {self.steps} steps of {self.batch}")
        self._calls.append((kernel, _is_bf16(kernel, dtype), arguments))

    def run(self, backwards: bool) -> None:
        """Checks the tensors, makes the calls for every step, and empties the queue. A thread takes whole sentences."""
        calls, self._calls, packed = self._calls, [], bytearray()
        for kernel, is_bf16, arguments in calls:
            entry = ctypes.cast(getattr(library, f"nmt_{kernel}"), ctypes.c_void_p).value
            packed += struct.pack("qqq", entry, is_bf16, len(arguments)) + _words(kernel, arguments)
        words, share = torch.frombuffer(packed, dtype=torch.int64), ceil_div(self.batch, torch.get_num_threads())
        sizes = len(words), self.steps, self.batch, share, backwards
        run("run_steps", torch.float32, ceil_div(self.batch, share), (words, torch.int64, (len(words),)), *sizes)


def _is_bf16(kernel: str, dtype: torch.dtype) -> bool:
    if dtype not in FLOATS:
        raise ValueError(f"{kernel} computes in float32 or bfloat16, not {dtype}")
    return dtype == torch.bfloat16


def _words(kernel: str, arguments: tuple[Argument, ...]) -> bytes:
    """Packs each argument into 64 bits: an array as its address, a float as a double, and None as 0."""
    layout = "".join(["d" if type(argument) is float else "q" for argument in arguments])
    values = [address(kernel, *argument) if type(argument) is tuple else argument or 0 for argument in arguments]
    return struct.pack(layout, *values)


def address(kernel: str, tensor: Tensor, dtype: torch.dtype, shape: tuple[int, ...]) -> int:
    """Returns where a tensor's numbers are, if it is what the kernel expects."""
    if not (tensor.is_cpu and tensor.dtype == dtype and tensor.shape == shape and tensor.is_contiguous()):
        raise ValueError(
            f"{kernel} takes a contiguous {dtype} {list(shape)} on the CPU, not {tensor.dtype} {list(tensor.shape)} "
            f"with strides {list(tensor.stride())} on {tensor.device}"
        )
    return tensor.data_ptr()
