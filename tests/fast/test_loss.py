"""Tests the fused loss against the plain one, with the exact gradient and with the sampled one."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from nmt.fast.cpu.loss import KernelLoss, SampledLoss
from nmt.fast.cpu.matmul import CpuMatmul, KernelMatmul
from nmt.fast.loss import FusedLoss
from nmt.kernels import binding
from nmt.kernels.loss import GROUPS
from nmt.training.loss import plain_loss
from tests.fast.support import leaves, on_both_thread_counts
from tests.support import needs_kernels

pytestmark = on_both_thread_counts


def fused_loss(dtype=torch.float32, sampled=False, chunk_rows=64):
    if binding.library is None or dtype == torch.float64:
        return FusedLoss(CpuMatmul(dtype), chunk_rows)
    return (SampledLoss if sampled else KernelLoss)(KernelMatmul(dtype), chunk_rows)


def loss_inputs(passes, tokens=70, vocabulary=301):
    inputs = [each.float() for each in leaves((passes, tokens, 6), (vocabulary, 6), (vocabulary,))]
    return inputs, torch.randint(vocabulary, (tokens,))


@pytest.mark.parametrize(("passes", "consistency"), [(1, 0.0), (2, 0.7)])
@pytest.mark.parametrize("tokens", [3, 301])
@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-10), (torch.float32, 1e-5)])
def test_the_fused_loss_equals_the_plain_one(each_cpu, passes, consistency, tokens, smoothing, dtype, tolerance):
    inputs = [each.to(dtype) for each in leaves((passes, tokens, 5), (37, 5), (37,))]
    arguments = (*inputs, torch.randint(37, (tokens,)), smoothing, consistency)
    fused, plain = fused_loss(dtype)(*arguments), plain_loss(*arguments)
    assert_close(fused, plain, rtol=tolerance, atol=0)
    for mine, theirs in zip(*(torch.autograd.grad(3 * each, inputs) for each in (fused, plain)), strict=True):
        assert (mine - theirs).norm() < tolerance * theirs.norm()


@needs_kernels
@pytest.mark.parametrize(("passes", "consistency"), [(1, 0.0), (2, 0.7)])
def test_a_sampled_gradient_equals_its_definition(passes, consistency):
    (features, weight, bias), labels = loss_inputs(passes)
    logits, size = nn.functional.linear(features, weight, bias).double(), len(weight)
    plain = plain_loss(logits, torch.eye(size).double(), torch.zeros(size).double(), labels, 0.1, consistency)
    (exact,) = torch.autograd.grad(plain, logits)
    torch.manual_seed(1)
    points = torch.rand(len(labels), passes, 1, GROUPS).transpose(0, 1)
    kept = exact * nn.functional.one_hot(labels, size)
    groups = nn.functional.pad(exact - kept, (0, -size % GROUPS)).unflatten(2, (-1, GROUPS))
    ends, totals = groups.abs().cumsum(2), groups.abs().sum(2, keepdim=True)
    is_drawn = (ends - groups.abs() <= points * totals) & (points * totals < ends)
    drawn = kept + (is_drawn * groups.sign() * totals).flatten(2)[..., :size]
    torch.manual_seed(1)
    fast = fused_loss(sampled=True)(features, weight, bias, labels, 0.1, consistency)
    assert_close(fast, plain.float())
    inputs = [features, weight, bias]
    for mine, theirs in zip(torch.autograd.grad(fast, inputs), torch.autograd.grad(logits, inputs, drawn), strict=True):
        assert (mine - theirs).norm() < 1e-4 * theirs.norm()


@needs_kernels
@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_sampled_gradients_average_to_the_exact_one(precision):
    inputs, labels = loss_inputs(2, tokens=5)

    def gradient(sampled):
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == torch.bfloat16):
            value = fused_loss(precision, sampled)(*inputs, labels, 0.1, 1.0)
        return torch.cat([each.flatten() for each in torch.autograd.grad(value, inputs)])

    exact, estimates = gradient(False), torch.stack([gradient(True) for _ in range(300)])
    one, mean = ((each - exact).norm() / exact.norm() for each in (estimates[0], estimates.mean(0)))
    assert mean < one / 5 < 0.2 / 5


@needs_kernels
@pytest.mark.parametrize(("passes", "consistency"), [(1, 0.0), (2, 0.7)])
def test_a_sample_of_the_vocabulary_gives_nearly_the_exact_loss_and_gradient_on_average(passes, consistency):
    counts = 3e5 / torch.arange(1.0, 2001).flip(0) ** 1.5
    (features, weight, _), labels = loss_inputs(passes, tokens=6, vocabulary=len(counts))
    inputs = [each.detach().requires_grad_() for each in (features, 0.1 * weight, (counts + 30).log())]
    sampled = fused_loss(sampled=True)
    sampled.sample_vocabulary(counts)

    def value_and_gradients(loss):
        value = loss(*inputs, labels, 0.1, consistency)
        return value.detach(), *torch.autograd.grad(value, inputs)

    estimates = [value_and_gradients(sampled) for _ in range(200)]
    assert all(d_bias.count_nonzero() < len(counts) / 2 for *_, d_bias in estimates)
    assert len({float(value) for value, *_ in estimates}) > 100
    means = [torch.stack(each).mean(0) for each in zip(*estimates, strict=True)]
    for mean, exact, tolerance in zip(means, value_and_gradients(plain_loss), (1e-3, 0.02, 0.02, 0.02), strict=True):
        assert (mean - exact).norm() < tolerance * exact.norm()


@needs_kernels
@pytest.mark.parametrize("sampled", [False, True])
def test_the_loss_hands_pytorch_few_shapes(sampled, monkeypatch):
    monkeypatch.setattr(binding, "FLAGS", {})
    seen, linear = set(), nn.functional.linear
    monkeypatch.setattr(nn.functional, "linear", lambda rows, *others: seen.add(len(rows)) or linear(rows, *others))
    for tokens in range(130, 140):
        inputs, labels = loss_inputs(1, tokens)
        with torch.autocast("cpu", torch.bfloat16):
            fused_loss(torch.bfloat16, sampled, 320)(*inputs, labels, 0.1, 0.0)
    assert seen == {192}


@needs_kernels
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_sampled_gradient_hands_nan_on(value):
    inputs, labels = loss_inputs(1)
    inputs[0][0, 3, 0] = value
    found = fused_loss(sampled=True)(*inputs, labels, 0.1, 0.0)
    assert not found.isfinite()
    assert torch.autograd.grad(found, inputs)[0][0, 3].isnan().all()


def test_the_plain_loss_is_cross_entropy_and_its_extra_gradient_is_the_passes_difference():
    (features,), labels = leaves((2, 4, 6)), torch.tensor([0, 5, 2, 2])
    identity = (torch.eye(6).double(), torch.zeros(6).double())
    without, with_term = (plain_loss(features, *identity, labels, 0.1, weight) for weight in (0, 3))
    expected = nn.functional.cross_entropy(
        features.flatten(0, 1), labels.repeat(2), label_smoothing=0.1, reduction="sum"
    )
    assert_close(with_term, expected / 2)
    probs = features.softmax(-1)
    assert_close(torch.autograd.grad(with_term - without, features)[0], 3 * (probs - probs.flip(0)) / 2)


def test_the_fused_loss_refuses_a_second_backward_pass():
    inputs, labels = loss_inputs(1)
    value = fused_loss()(*inputs, labels, 0.1, 0.0)
    value.backward(retain_graph=True)
    with pytest.raises(RuntimeError, match="one backward pass"):
        value.backward()
