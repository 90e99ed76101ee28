"""Calls the C++ kernels of this folder, where installing found a compiler. Without them all still works, slower."""

import ctypes
import os
import struct
from importlib.util import find_spec

import torch
from torch import Tensor

from nmt.log import log

PANEL, _TILE_ROWS = 32, 12  # as in tiles.h
_VERSION = "nmt_version_6"  # as in kernels.cpp


def _load() -> ctypes.CDLL | None:
    built = find_spec(f"{__name__}._kernels")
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
    is_supported = tensor.is_cpu and tensor.dtype in (torch.float32, torch.bfloat16)
    return library is not None and is_supported and not is_traced()


def is_traced() -> bool:
    """Tracers and vmap can follow only PyTorch's ordinary operations."""
    return torch.compiler.is_compiling() or torch._C._is_tracing() or torch._C._are_functorch_transforms_active()


def has_tiles(instructions: str) -> bool:
    """Whether the matrix products were built, and this CPU has the instructions."""
    return hasattr(library, "nmt_multiply") and bool(CPU.get(instructions))


def has_avx2() -> bool:
    return has_tiles("avx2") and has_tiles("fma3")


def pack_for_avx2(words: Tensor) -> Tensor:
    """A matrix of 32-bit words [O, depth], in the layout of avx2.h."""
    if words.element_size() != 4:
        raise ValueError(f"expected 32-bit words, got {words.dtype}")
    packed = words.new_empty(panels(len(words)), 2, words.size(1), PANEL // 2)
    run("pack_avx2", len(packed), words, packed, *words.shape, *words.stride())
    return packed


def panels(outputs: int) -> int:
    return -(-outputs // PANEL)


def product_tasks(rows: int, outputs: int) -> tuple[int, int]:
    """A task is one panel for one block of rows. Gives their number, and the rows in a block.

    Blocks are even, so that threads finish together. Few rows make one block, so that each thread reads
    only its own part of the matrix.
    """
    blocks = 1 if rows <= 16 * _TILE_ROWS else rows // (4 * _TILE_ROWS)
    block = max(1, -(-rows // (blocks * _TILE_ROWS))) * _TILE_ROWS
    return panels(outputs) * -(-rows // block), block


def run(kernel: str, rows: int, first: Tensor, *others: Tensor | int | float | None) -> None:
    """Runs a kernel on each row. The first tensor's type picks its float or bf16 form.

    Nothing is checked: the caller makes each tensor contiguous, and of the type and size that the kernel names.
    """
    layout = "q" + "".join("d" if isinstance(each, float) else "q" for each in others)
    words = struct.pack(
        layout, first.data_ptr(), *(each.data_ptr() if isinstance(each, Tensor) else each or 0 for each in others)
    )
    getattr(library, f"nmt_{kernel}")(first.dtype == torch.bfloat16, rows, words)
