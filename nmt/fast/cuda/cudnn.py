"""Turns off the features of cuDNN that would make a forward pass inexact or slow."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel


@contextmanager
def cudnn_settings(precision: str) -> Iterator[None]:
    """Turns off TF32 in fp32, and cuDNN's attention in 16 bits."""
    if precision != "fp32":  # cuDNN compiles its attention again for each new shape.
        with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
            yield
        return
    # TF32 keeps only 10 bits of a whole sequence's numbers, which then disagree with those of the search's steps.
    cudnn: Any = torch.backends.cudnn
    settings: list[tuple[Any, str, Any]] = [(cudnn, "allow_tf32", False)]
    if hasattr(getattr(cudnn, "rnn", None), "fp32_precision"):  # torch 2.8 has only the flag above.
        settings = [(cudnn.rnn, "fp32_precision", "ieee"), (cudnn.conv, "fp32_precision", "ieee")]
    with ExitStack() as restoring:
        for owner, name, value in settings:
            restoring.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield
