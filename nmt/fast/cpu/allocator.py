"""Keeps the memory of a large model's gradients from one step to the next."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn

# The keys are the numbers of M_TRIM_THRESHOLD and M_MMAP_MAX in malloc.h. `devices.py` sets the usual threshold.
_KEEPING, _USUAL = {-1: 2**31 - 1, -4: 0}, {-1: 256 << 20, -4: 65536}
_LARGEST_KEPT_BYTES = 32 << 20


@contextmanager
def keeping_large_blocks(model: nn.Module) -> Iterator[None]:
    """Makes glibc reuse even its largest blocks, if the model has a matrix of that size on the CPU.

    It otherwise asks the system for each anew, and every step faults in several copies of the embeddings.
    """
    has_large_matrix = any(weight.is_cpu and weight.nbytes > _LARGEST_KEPT_BYTES for weight in model.parameters())
    if not has_large_matrix or platform.libc_ver()[0] != "glibc":
        yield
        return
    _set(_KEEPING)
    try:
        yield
    finally:
        _set(_USUAL)


def _set(options: dict[int, int]) -> None:
    for option, value in options.items():
        ctypes.CDLL(None).mallopt(option, value)
