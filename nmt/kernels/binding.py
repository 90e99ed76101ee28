"""The one door to C++. No pointer passes before its tensor's device, type, shape and strides have been checked."""

import ctypes
import os
import struct
from functools import partial
from importlib.util import find_spec

import torch
from torch import Tensor

from nmt.kernels import openmp
from nmt.log import log

_VERSION = "nmt_version_12"  # as in kernels.cpp
_FLOATS = (torch.float32, torch.bfloat16)
# A tensor, with the type and the shape that the kernel takes it to have.
Array = tuple[Tensor, torch.dtype, tuple[int, ...]]
Argument = Array | int | float | None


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
    functions = [openmp.function(name) for name in ("GOMP_parallel", "omp_get_thread_num", "omp_get_num_threads")]
    if all(functions):  # else the kernels take one thread
        (ctypes.c_void_p * 3).in_dll(library, "nmt_threads")[:] = [ctypes.cast(f, ctypes.c_void_p) for f in functions]
    return library


library = _load()
FLAGS = {
    name: ctypes.c_bool.in_dll(library, f"nmt_{name}")
    for name in ("has_avx2", "has_vnni", "has_bf16", "use_avx512", "use_amx")
    if library and hasattr(library, f"nmt_{name}")
}
"""What the matrix products can use of this CPU, as in cpu.h. It is empty where they were not built."""


def handles(tensor: Tensor) -> bool:
    return library is not None and tensor.is_cpu and tensor.dtype in _FLOATS


def _flag(name: str) -> bool:
    return library is not None and name in FLAGS and FLAGS[name].value


has_avx2, has_vnni, has_bf16 = (partial(_flag, f"has_{name}") for name in ("avx2", "vnni", "bf16"))
has_avx512, has_amx = (partial(_flag, f"use_{name}") for name in ("avx512", "amx"))


def run(kernel: str, dtype: torch.dtype, tasks: int, *arguments: Argument) -> None:
    """Shares a kernel's tasks out over the threads. `dtype` picks its float or its bf16 form."""
    getattr(library, f"nmt_{kernel}")(_is_bf16(kernel, dtype), 0, tasks, _words(kernel, arguments), True)


class Queue:
    """Kernels that wait to run over rows [T·B, ...]: all of them for the first step's B rows, then for the next."""

    def __init__(self, steps: int, batch: int) -> None:
        self.steps, self.batch = steps, batch
        self._calls, self._held = bytearray(), list[tuple[Argument, ...]]()

    def add(self, kernel: str, dtype: torch.dtype, tasks: int, *arguments: Argument) -> None:
        """As `run`, for a kernel whose tasks are the rows."""
        if tasks != self.steps * self.batch:
            raise ValueError(f"{kernel} has {tasks} rows, not {self.steps} steps of {self.batch}")
        entry = ctypes.cast(getattr(library, f"nmt_{kernel}"), ctypes.c_void_p).value
        self._calls += struct.pack("qqq", entry, _is_bf16(kernel, dtype), len(arguments)) + _words(kernel, arguments)
        self._held.append(arguments)  # no tensor may be freed before its kernel has run

    def run(self, backwards: bool) -> None:
        calls, share = torch.frombuffer(self._calls, dtype=torch.int64), -(-self.batch // torch.get_num_threads())
        sizes = len(calls), self.steps, self.batch, share, backwards
        run("run_steps", torch.float32, -(-self.batch // share), (calls, torch.int64, (len(calls),)), *sizes)
        self._calls, self._held = bytearray(), []


def _is_bf16(kernel: str, dtype: torch.dtype) -> bool:
    if dtype not in _FLOATS:
        raise ValueError(f"{kernel} computes in float32 or bfloat16, not {dtype}")
    return dtype == torch.bfloat16


def _words(kernel: str, arguments: tuple[Argument, ...]) -> bytes:
    layout = "".join(["d" if type(each) is float else "q" for each in arguments])
    return struct.pack(layout, *[_address(kernel, *each) if type(each) is tuple else each or 0 for each in arguments])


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
