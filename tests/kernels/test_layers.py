"""Tests that the kernels of the layers equal PyTorch's operations, in values and in gradients."""

import pytest
import torch
from torch.testing import assert_close

from nmt.fast.autograd import Differentiable
from nmt.kernels import layers
from nmt.model.recurrence import gru_gates, lstm_gates
from nmt.model.scores import additive_scores
from nmt.model.transformer import weigh
from tests.support import needs_kernels

pytestmark = [needs_kernels, pytest.mark.usefixtures("each_thread_count")]


KERNELS = {
    "lstm": (layers.lstm_gates, lambda *tensors: torch.cat(lstm_gates(*tensors), -1), [(22, 148), (22, 148), (22, 37)]),
    "gru": (layers.gru_gates, gru_gates, [(22, 111), (22, 111), (22, 37)]),
    "additive": (
        lambda query, keys, v: layers.additive_scores(query, keys, v.float()),
        additive_scores,
        [(11, 3, 37), (11, 5, 37), (37,)],
    ),
}


def differentiable(operation):
    return lambda *tensors: torch.cat(Differentiable.apply(operation, *(tensor.contiguous() for tensor in tensors)), -1)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 1e-2)])
@pytest.mark.parametrize("scale", [1, 100])
def test_a_kernel_equals_pytorch_in_float64(kernel, dtype, tolerance, scale):
    operation, plain_function, shapes = KERNELS[kernel]
    function = differentiable(operation)
    # Transposed and back, so that they are not contiguous.
    inputs = [
        (scale * torch.randn(shape[::-1])).to(dtype).permute(*range(len(shape))[::-1]).requires_grad_()
        for shape in shapes
    ]
    fast, plain = function(*inputs), plain_function(*(each.double() for each in inputs))
    direction = torch.randn(fast.shape).to(dtype)
    found, expected = ([each, *torch.autograd.grad(each, inputs, direction.to(each.dtype))] for each in (fast, plain))
    for mine, theirs in zip(found, expected, strict=True):
        assert (mine.double() - theirs).norm() <= tolerance * theirs.norm()
    with torch.no_grad():
        assert function(*inputs).equal(fast)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_kernel_hands_nan_on(kernel):
    operation, _, shapes = KERNELS[kernel]
    inputs = [torch.randn(shape).bfloat16() for shape in shapes]
    inputs[0].view(-1)[0] = torch.nan
    assert differentiable(operation)(*inputs).view(-1)[0].isnan()


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_kernel_refuses_second_derivatives(kernel):
    operation, _, shapes = KERNELS[kernel]
    inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]
    with pytest.raises(RuntimeError, match="first derivatives only"):
        torch.autograd.grad(differentiable(operation)(*inputs).sum(), inputs, create_graph=True)


@pytest.mark.parametrize("size", [3, 8, 32, 75])
@pytest.mark.parametrize("lists", [1, 5])
def test_indexed_attention_is_attention_with_a_mask(size, lists):
    queries, (keys, values) = 3 * torch.randn(4, 5, 2 * size), torch.randn(2, 40, 2 * size)
    indices = torch.stack([torch.randperm(45)[:21] - 3 for _ in range(4 * lists)]).view(4, lists, 21)
    mask = (indices[..., None] == torch.arange(40)).any(2)[:, None]
    heads = [each.double().unflatten(-1, (2, size)).transpose(-3, -2) for each in (queries, keys, values)]
    plain = (weigh(*heads[:2], mask) @ heads[2]).transpose(1, 2).flatten(2)
    assert_close(layers.indexed_attention(queries, keys, values, indices.int(), 2), plain.float())


@pytest.mark.parametrize("bias_rows", [1, 5])
def test_indexed_attention_adds_the_bias_of_each_position_that_it_reads(bias_rows):
    queries, (keys, values), bias = torch.randn(4, 5, 16), torch.randn(2, 11, 16), 4 * torch.randn(2, bias_rows, 11)
    mask = torch.rand(4, 5, 11) < 0.7
    heads = [each.double().unflatten(-1, (2, 8)).transpose(-3, -2) for each in (queries, keys, values)]
    plain = (weigh(*heads[:2], mask[:, None], bias) @ heads[2]).transpose(1, 2).flatten(2)
    indices = torch.where(mask, torch.arange(11), layers.NO_ROW).int()
    assert_close(layers.indexed_attention(queries, keys, values, indices, 2, bias), plain.float())


@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_batched_matmul_takes_either_layout(is_transposed, dtype):
    inputs, matrix = torch.randn(11, 3, 37).to(dtype), torch.randn(11, 5, 37).to(dtype)
    with torch.no_grad():
        found = layers.batched_matmul(inputs, matrix.mT.contiguous().mT if is_transposed else matrix)
    assert_close(found, (inputs.double() @ matrix.double().mT).to(dtype))
