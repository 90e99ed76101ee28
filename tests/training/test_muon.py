"""Tests the Muon optimizer against PyTorch's, and in fp16."""

import pytest
import torch
from torch import nn

from nmt.training.optimizer import Muon, orthogonalize


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="torch 2.8 has none")
@pytest.mark.parametrize("shape", [(24, 8), (8, 24)])
def test_muon_follows_pytorchs_own(shape):
    mine, theirs = nn.Parameter(torch.zeros(shape)), nn.Parameter(torch.zeros(shape))
    optimizers = [
        Muon([mine], 0.1, torch.float32),
        torch.optim.Muon([theirs], lr=0.1, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
    ]
    optimizers[0].param_groups[0]["lr"] = 0.1
    for _ in range(3):
        mine.grad = torch.randn(shape)
        theirs.grad = mine.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (mine - theirs).norm() < 0.03 * theirs.norm()  # PyTorch's rounds to bf16


@pytest.mark.parametrize("size", [1e-9, 1, 1e6])
def test_muon_in_fp16_is_near_fp32_at_any_scale(size):
    matrices = size * torch.randn(2, 24, 40)
    half, full = (orthogonalize(matrices, dtype).float() for dtype in (torch.float16, torch.float32))
    assert (half - full).norm() < 0.02 * full.norm()


def test_muon_iterates_in_fp16_off_the_cpu_only():
    found = [Muon([torch.zeros(2, 2, device=each)], 0, torch.float16).dtype for each in ("meta", "cpu")]
    assert found == [torch.float16, torch.float32]
