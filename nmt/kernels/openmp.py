"""The OpenMP runtime that PyTorch has loaded, whichever that is."""

import ctypes
from typing import Any

import torch

_PYTORCH = ctypes.CDLL(torch._C.__file__)


def function(name: str) -> Any:
    """One of PyTorch's libraries' functions, or None. Windows finds none this way."""
    return getattr(_PYTORCH, name, None)
