"""Tests Muon and AdamW against PyTorch's, and Muon in fp16 and in C++."""

import pytest
import torch
from torch import nn

from nmt.kernels import binding
from nmt.training.adamw import AdamW
from nmt.training.optimizer import KernelMuon, Muon, orthogonalize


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


@pytest.mark.skipif(not binding.has_bf16(), reason="the kernel needs bf16 instructions")
@pytest.mark.parametrize("size", [0, 1e-9, 1, 1e6])
def test_the_kernel_takes_the_plain_step(size):
    starts = [0.01 * torch.randn(shape) for shape in [(160, 80), (33, 101), (64, 64), (7, 2), (5, 5)]]
    fast, plain = ([nn.Parameter(start.clone()) for start in starts] for _ in range(2))
    optimizers = KernelMuon(fast, 0.5, torch.bfloat16), Muon(plain, 0.5, torch.float32)
    for _ in range(3):
        for mine, theirs in zip(fast[:-1], plain[:-1], strict=True):  # the last has no gradient
            mine.grad = theirs.grad = size * torch.randn_like(mine)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = 0.1
            optimizer.step()
    for mine, theirs in zip(fast, plain, strict=True):
        assert (mine - theirs).norm() < 0.04 * theirs.norm()
        torch.testing.assert_close(optimizers[0].state[mine], optimizers[1].state[theirs], rtol=0, atol=1e-6 * size)


@pytest.mark.slow
def test_adamw_is_pytorchs_own():
    mine, theirs = nn.Parameter(torch.ones(3, 5)), nn.Parameter(torch.ones(3, 5))
    optimizers = [
        AdamW({"params": [mine], "weight_decay": 0.3, "lr": 0.1}, {"params": [], "weight_decay": 0.0}),
        torch.optim.AdamW([theirs], 0.1, (0.9, 0.98), weight_decay=0.3, fused=True),
    ]
    for _ in range(3):
        mine.grad = theirs.grad = torch.randn(3, 5)
        for optimizer in optimizers:
            optimizer.step()
    assert torch.equal(mine, theirs)
    torch.testing.assert_close(optimizers[0].state[mine], optimizers[1].state[theirs])


@pytest.mark.parametrize("size", [1e-9, 1, 1e6])
def test_muon_in_fp16_is_near_fp32_at_any_scale(size):
    matrices = size * torch.randn(2, 24, 40)
    half, full = (orthogonalize(matrices, dtype).float() for dtype in (torch.float16, torch.float32))
    assert (half - full).norm() < 0.02 * full.norm()


def test_muon_iterates_in_fp16_off_the_cpu_only():
    found = [Muon([torch.zeros(2, 2, device=each)], 0, torch.float16).dtype for each in ("meta", "cpu")]
    assert found == [torch.float16, torch.float32]
