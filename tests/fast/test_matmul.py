"""Tests each matmul against PyTorch's: packed, in int8, and with deferred gradients."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from nmt.fast.cpu.matmul import CpuMatmul, DecodingMatmul, KernelMatmul, packed_int8, plain_int8
from nmt.fast.matmul import Matmul
from nmt.kernels import binding
from tests.fast.support import assert_same_function, leaves, needs_avx2, on_both_thread_counts

pytestmark = on_both_thread_counts


def matmul_in(dtype):
    return CpuMatmul(dtype) if binding.library is None else KernelMatmul(dtype)


def int8_matmul():
    return DecodingMatmul(matmul_in(torch.float32), packed_int8 if binding.has_avx2() else plain_int8)


@needs_avx2
@pytest.mark.parametrize("rows", [1, 8, 13, 27, 230])
@pytest.mark.parametrize(("width", "outputs"), [(72, 37), (70, 61), (71, 64)])
def test_packed_int8_equals_plain_int8(each_cpu, rows, width, outputs):
    inputs, layer = torch.randn(rows, 1, width), nn.Linear(width, outputs)
    inputs[0], layer.weight.data[0] = 1, 0.1  # the largest sum there can be
    with torch.no_grad():
        assert_close(*(quantize(layer.weight, layer.bias)(inputs) for quantize in (packed_int8, plain_int8)))


@pytest.mark.parametrize("rows", [0, 1, 12, 601])
@pytest.mark.parametrize("shape", [(64, 32), (70, 50), (5, 3), (1, 1)])
def test_a_matrixs_gradient_in_bf16(each_cpu, rows, shape):
    d_outputs, inputs = (torch.randn(rows, size).bfloat16() for size in shape)
    d_matrix, d_bias = torch.ones(shape), torch.ones(shape[0])
    matmul_in(torch.bfloat16).add_gradients(d_matrix, d_bias, d_outputs, inputs)
    assert_close(d_matrix, 1 + d_outputs.float().T @ inputs.float(), rtol=0.01, atol=0.05)
    assert_close(d_bias, 1 + d_outputs.float().sum(0), rtol=0.01, atol=0.05)


@pytest.mark.parametrize("rows", [1, 13, 200])
def test_the_matmuls_for_decoding_are_near_pytorchs(each_cpu, rows):
    inputs, layer = torch.randn(rows, 2, 64), nn.Linear(64, 30)
    fp32 = matmul_in(torch.float32)
    with torch.no_grad():
        assert_close(fp32(inputs, layer.weight, layer.bias), layer(inputs))
        assert_close(DecodingMatmul(fp32, fp32.prepare)(inputs, layer.weight, layer.bias), layer(inputs))
        quantized = int8_matmul()(inputs, layer.weight, layer.bias)
        assert_close(quantized, layer(inputs), atol=0.03, rtol=0)
        assert_close(int8_matmul()(inputs[:1], layer.weight, layer.bias), quantized[:1])


@pytest.mark.parametrize("shape", [(1, 7), (2, 7), (7, 1), (4, 1), (1, 1)])
@pytest.mark.parametrize("rows", [1, 5])
def test_int8_with_thin_matrices(shape, rows):
    inputs, layer = torch.randn(rows, 1, shape[0]), nn.Linear(*shape)
    with torch.no_grad():
        assert_close(int8_matmul()(inputs, layer.weight, layer.bias), layer(inputs), atol=0.05, rtol=0)


@pytest.mark.parametrize("first_pass", ["inputs", "all"])
def test_a_second_backward_pass_gives_deferred_gradients_once(first_pass):
    inputs, matrix = leaves((3, 4), (4, 4))
    matmul = Matmul(torch.float64)
    with matmul.deferring_gradients():
        deferred = matmul(matmul(inputs, matrix), matrix).sum()
    torch.autograd.grad(deferred, [inputs] if first_pass == "inputs" else [inputs, matrix], retain_graph=True)
    assert_same_function(deferred, (inputs @ matrix.T @ matrix.T).sum(), [matrix])


@pytest.mark.parametrize("rows", [1, 2, 8, 12, 15, 47, 301])
@pytest.mark.parametrize("shape", [(64, 32), (70, 6), (5, 3), (27, 1)])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_a_reused_matrix(each_cpu, rows, shape, dtype):
    matrix, bias = torch.randn(shape).bfloat16().float(), torch.randn(shape[0]).bfloat16().float()
    for operands in ((matrix, bias), (matrix.T, None)):
        inputs = torch.randn(rows, 1, operands[0].size(1)).to(dtype)
        expected = nn.functional.linear(inputs.float(), *operands).to(dtype)
        assert_close(matmul_in(dtype).prepare(*operands)(inputs), expected)
