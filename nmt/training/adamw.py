"""Defines what the optimizers share, and AdamW.

They have the fields of `torch.optim.Optimizer`, but do not derive from it, since that class imports PyTorch's compiler.
Every run would wait two seconds for it.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

BETAS, EPSILON = (0.9, 0.98), 1e-8


class Optimizer:
    """Holds groups of weights. Each has its `params`, its `weight_decay` and the learning rate `lr`."""

    def __init__(self, *groups: dict[str, Any]) -> None:
        self.param_groups: list[dict[str, Any]] = [{"lr": 0.0} | group for group in groups]
        self.state = defaultdict[Tensor, dict[str, Tensor]](dict)

    def step(self) -> None:
        """Changes the weights, from their gradients."""
        raise NotImplementedError


class AdamW(Optimizer):
    """Takes the step of `torch.optim.AdamW` (Loshchilov and Hutter 2019), with PyTorch's fused kernel."""

    @torch.no_grad()
    def step(self) -> None:
        """Updates each weight that has a gradient."""
        for group in self.param_groups:
            weights = [weight for weight in group["params"] if weight.grad is not None]
            states = [started(self.state[weight], weight, weight.shape) for weight in weights]
            adamw_step(weights, [weight.grad for weight in weights], states, group["lr"], group["weight_decay"])


def started(state: dict[str, Tensor], weight: Tensor, shape: tuple[int, ...]) -> dict[str, Tensor]:
    """Returns Adam's state, which before the first step it fills with zeros."""
    if not state:
        state.update(exp_avg=weight.new_zeros(shape), exp_avg_sq=weight.new_zeros(shape))
        state["step"] = weight.new_zeros((), dtype=torch.float32)
    return state


def adamw_step(
    weights: list[Tensor], gradients: list[Tensor], states: list[dict[str, Tensor]], rate: Any, weight_decay: float
) -> None:
    """Updates the weights and their states. In a CUDA graph, the learning rate is a tensor."""
    means, squares, steps = ([state[key] for state in states] for key in ("exp_avg", "exp_avg_sq", "step"))
    settings: dict[str, Any] = {"lr": rate, "beta1": BETAS[0], "beta2": BETAS[1], "eps": EPSILON}
    plain: dict[str, Any] = {"amsgrad": False, "maximize": False}
    adamw(weights, gradients, means, squares, [], steps, fused=True, weight_decay=weight_decay, **settings, **plain)
