"""Defines the optimised subclasses that call a C++ kernel in place of several of PyTorch's operations."""

from functools import partial

import torch
from torch import Tensor, nn

from nmt.fast.autograd import Differentiable
from nmt.kernels import layers
from nmt.model.scores import Additive


class KernelDropout(nn.Dropout):
    """Draws cheap random numbers. On a CPU, drawing PyTorch's takes longer than a small layer does."""

    def forward(self, inputs: Tensor) -> Tensor:
        """Drops inputs by a mask that follows from one seed, and so needs no storing."""
        if not self.training or self.p in (0, 1):
            return super().forward(inputs)
        seed = int(torch.empty((), dtype=torch.int64).random_())  # It comes from torch, so that `manual_seed` holds.
        return Differentiable.apply(partial(layers.dropout, seed=seed, rate=self.p), inputs)[0]


class KernelAdditive(Additive):
    """Computes the additive score in one pass, and never holds the sums [B, Q, S, D]."""

    def forward(self, query: Tensor, keys: Tensor) -> Tensor:
        """Returns the scores [B, Q, S]."""
        query = self.query_projection(query)
        inputs = query.contiguous(), keys.to(query.dtype).contiguous(), self.v
        if not torch.is_grad_enabled():
            return layers.additive_scores(*inputs)[0][0]
        return Differentiable.apply(layers.additive_scores, *inputs)[0]
