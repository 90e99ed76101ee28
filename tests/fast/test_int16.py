"""Tests training's matmuls in 16-bit integers."""

import pytest
import torch
from torch import nn

import nmt
from nmt.fast.cpu.matmul import Int16Matmul
from nmt.kernels import binding
from nmt.training.loss import Objective
from tests.support import (
    ARCHITECTURES,
    assert_same_run,
    batch_of,
    checkpoint,
    every_architecture,
    fast_model,
    gradients,
    random_sentences,
)

pytestmark = pytest.mark.skipif(not binding.has_avx2(), reason="the kernels need AVX2")
INT16 = Int16Matmul(torch.float32)


def errors(found, expected, dim):
    return (found - expected).norm(dim=dim) / expected.norm(dim=dim)


@pytest.mark.parametrize("rows", [1, 5, 13, 200, 601])
@pytest.mark.parametrize("shape", [(64, 32), (70, 51), (17, 300), (33, 1), (2100, 40)])
def test_matmuls_and_gradients_keep_three_digits_in_rows_of_any_size(two_threads, rows, shape):
    matrix, bias = torch.randn(shape), torch.randn(shape[0])
    inputs = torch.randn(rows, shape[1]) * torch.logspace(-9, 6, rows)[:, None]
    d_outputs, plain_inputs = torch.randn(rows, shape[0]) * torch.logspace(-9, 6, shape[0]), torch.randn(rows, shape[1])
    d_matrix, d_bias = torch.zeros(shape), torch.zeros(shape[0])
    for stored in (matrix, matrix.T.contiguous().T):
        assert errors(INT16.prepare(stored, None)(inputs), inputs @ matrix.T, 1).max() < 1e-3
    assert INT16.prepare(matrix, bias)(0 * inputs).equal(bias.expand(rows, -1))
    for _ in range(2):
        INT16.add_gradients(d_matrix, d_bias, d_outputs, plain_inputs)
    sizes = d_outputs.norm(dim=0)
    assert ((d_matrix / 2 - d_outputs.T @ plain_inputs).abs() < 1e-3 * sizes[:, None] * plain_inputs.norm(dim=0)).all()
    assert ((d_bias / 2 - d_outputs.sum(0)).abs() < 1e-4 * sizes).all()


def test_no_rows_add_no_gradient():
    d_matrix, d_bias = torch.ones(5, 40), torch.ones(5)
    INT16.add_gradients(d_matrix, d_bias, torch.empty(0, 5), torch.empty(0, 40))
    assert d_matrix.eq(1).all()
    assert d_bias.eq(1).all()


@pytest.mark.parametrize("width", [1, 2, 20_001])
def test_the_largest_sums_do_not_overflow(width):
    matrix = torch.ones(2, width) * torch.tensor([[1], [-1]])
    found = INT16.prepare(matrix, None)(matrix)
    torch.testing.assert_close(found, matrix @ matrix.T, rtol=0.01, atol=0)


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_what_is_not_finite_stays_so(value):
    inputs, layer = torch.randn(3, 40), nn.Linear(40, 5)
    inputs[1, 7], d_matrix = value, torch.zeros(5, 40)
    assert INT16.prepare(layer.weight, layer.bias)(inputs).isfinite().all(1).tolist() == [1, 0, 1]
    INT16.add_gradients(d_matrix, torch.zeros(5), torch.randn(3, 5), inputs)
    assert not d_matrix[:, 7].isfinite().any()


@every_architecture
def test_a_models_gradient_is_near_that_in_fp32(architecture):
    batch = batch_of(*[random_sentences([7, 2, 4])] * 2)

    def gradient(precision):
        model = fast_model(architecture, dtype=torch.float32, precision=precision)
        return torch.cat([each.flatten() for each in gradients(model, Objective(model, 0.1, 0.0)(batch)).values()])

    assert 0 < errors(gradient("int16"), gradient("fp32"), 0) < 5e-3


@pytest.mark.parametrize("architecture", ["lstm-luong-last", "gru-bahdanau-sum", "transformer-pre"])
@pytest.mark.slow
def test_a_run_in_int16_repeats_exactly_and_is_not_one_in_fp32(config, architecture):
    for name, precision in (("first", "int16"), ("second", "int16"), ("plain", "fp32")):
        nmt.train(
            config, ARCHITECTURES[architecture] | {"output_dir": name, "training.precision": precision}, device="cpu"
        )
    assert_same_run("first", "second")
    rounded, plain = (checkpoint(name)[0] for name in ("first", "plain"))
    assert any(not rounded[name].equal(plain[name]) for name in plain)
