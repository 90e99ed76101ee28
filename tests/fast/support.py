"""Helps to compare a fast path with its plain version."""

import pytest
import torch
from torch.testing import assert_close

from nmt.fast.plan import accelerate, make_plan
from nmt.kernels import binding
from tests.support import tiny_model

needs_avx2 = pytest.mark.skipif(not binding.has_avx2(), reason="the kernels' matmuls need AVX2")
on_both_thread_counts = pytest.mark.usefixtures("each_thread_count")


def fast_layer(layer, precision="fp32"):
    """Returns a layer's optimised copy, by the plan for a model whose only encoder layer it is."""
    model = tiny_model(
        {"model.cell": "lstm" if getattr(layer, "is_lstm", True) else "gru"}, dtype=next(layer.parameters()).dtype
    )
    model.encoder = layer
    return accelerate(layer, make_plan(model, torch.device("cpu"), precision, training=True))


def leaves(*shapes):
    return [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]


def assert_same_function(fast, plain, inputs):
    assert_close(fast, plain)
    direction = torch.randn_like(plain)
    assert_close(torch.autograd.grad(fast, inputs, direction), torch.autograd.grad(plain, inputs, direction))
