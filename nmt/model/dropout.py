"""Dropout whose random numbers are cheap on a CPU."""

from typing import Any

import torch
from torch import Tensor, nn

from nmt.model import native


class Dropout(nn.Module):
    """Equals `nn.Dropout`, which on a CPU spends more time drawing numbers than a small layer takes."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = float(rate)

    def forward(self, inputs: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return inputs
        if not native.handles(inputs):
            return nn.functional.dropout(inputs, self.rate)
        seed = int(torch.empty((), dtype=torch.int64).random_())  # from torch, so that manual_seed holds
        return _NativeDropout.apply(inputs, seed, self.rate)


class _NativeDropout(torch.autograd.Function):
    """The seed stands for the mask, so the gradient is the same function and nothing is stored."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, seed: int, rate: float) -> Tensor:
        ctx.mask = seed, rate
        return _drop(inputs, seed, rate)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _drop(gradient, *ctx.mask), None, None


def _drop(inputs: Tensor, seed: int, rate: float) -> Tensor:
    outputs = inputs.new_empty(inputs.shape)
    native.run("dropout", len(inputs), inputs.contiguous(), outputs, inputs.numel() // max(1, len(inputs)), seed, rate)
    return outputs
