"""Chooses the device, and sets it up."""

import ctypes
import os
import platform

import loky
import torch

from nmt.errors import UserError
from nmt.log import log


def is_one_of_several() -> bool:
    """Says whether `torchrun` started other processes beside this one."""
    return int(os.environ.get("WORLD_SIZE", "1")) > 1


def choose_device(name: str) -> torch.device:
    """Returns the device for a name such as `auto` or `cuda:1`, once it is known to work."""
    kind, colon, index = name.lower().partition(":")
    if kind not in ("auto", "cpu", "cuda", "mps") or (colon and (kind != "cuda" or not index.isdecimal())):
        raise UserError(f"unknown device {name!r}. Use auto, cpu, cuda, cuda:N or mps.")
    if kind == "mps":
        if not torch.backends.mps.is_available():
            raise UserError("cannot use mps: PyTorch sees no Apple GPU. Use --device cpu.")
        return torch.device("mps")
    if kind == "cpu" or (kind == "auto" and not torch.cuda.is_available()):
        return _cpu()
    number = int(index or os.environ.get("LOCAL_RANK", "0"))
    if number >= torch.cuda.device_count():
        raise UserError(
            f"cannot use cuda:{number}: PyTorch sees {torch.cuda.device_count()} CUDA GPUs. Use --device cpu."
        )
    device = torch.device("cuda", number)
    if not (fault := _fault_of(device)):
        return device
    if kind == "cuda" or is_one_of_several():  # All processes must use the same kind of device.
        raise UserError(f"{fault} Or use --device cpu.")
    log.warning(f"{fault} The CPU is used instead.")
    return _cpu()


def has_bf16(device: torch.device) -> bool:
    """Says whether the hardware computes in bf16. Where bf16 is only emulated, it is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    # ARM's bf16 does not count: oneDNN has only reference code there for the LSTM's backward pass.
    native = device.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())
    return native and torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def _fault_of(device: torch.device) -> str | None:
    """Returns why the GPU cannot be used, if so. PyTorch also lists cards that its build has no code for."""
    try:
        (torch.ones(1, device=device) + 1).item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        if "no kernel image" in cause:
            remedy = "Install a build for this card: for a V100, P100 or GTX 10xx, torch 2.8 to 2.14 for CUDA 12.6."
        else:
            remedy = "`nvidia-smi` shows the driver, and what else is using the card."
        return f"PyTorch {torch.__version__} cannot run on {device} ({cause}). {remedy}"
    return None


def _cpu() -> torch.device:
    """Returns the CPU, after setting the number of threads and tuning the memory allocator."""
    # PyTorch counts the host's cores, whatever a container's quota.
    if "OMP_NUM_THREADS" not in os.environ and torch.get_num_threads() > (cores := loky.cpu_count()):
        torch.set_num_threads(cores)
    if platform.libc_ver()[0] == "glibc":
        # It would return large blocks to the system at once, and each step would then fault their pages in again.
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 256 << 20)
        libc.mallopt(mmap_threshold, 32 << 20)
    return torch.device("cpu")
