"""Tests that a Transformer trains on ragged rows as the plain one does on padded ones."""

import pytest
import torch
from torch.testing import assert_close

from nmt.backends.pytorch.runtime import Runtime
from nmt.fast.cpu.ragged import RaggedTransformer
from nmt.kernels import binding, matrices, ragged
from nmt.training.loss import Objective, plain_loss
from tests.fast.support import needs_avx2
from tests.support import ARCHITECTURES, batch_of, fast_model, gradients, random_sentences, tiny_model

pytestmark = needs_avx2
TRANSFORMERS = [name for name in ARCHITECTURES if name.startswith("transformer")]
WIDE = {"model.hidden_size": 72, "model.feedforward_size": 1024, "model.attention.heads": 2}


def uneven_batch(copies=1):
    return batch_of(random_sentences([37, 2, 16, 1, 9] * copies), random_sentences([3, 33, 17, 8, 1] * copies))


def loss_and_gradients(model, precision, batch):
    torch.manual_seed(1)
    with Runtime(torch.device("cpu"), precision).autocast():
        loss = Objective(model, 0.1, 0.0)(batch)
    return loss, gradients(model, loss)


@pytest.mark.parametrize("architecture", TRANSFORMERS)
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-3), ("int16", 0.03), ("bf16", 0.25)])
def test_the_loss_and_each_gradient_equal_the_plain_ones(architecture, precision, tolerance, each_cpu):
    plain, batch = tiny_model(architecture), uneven_batch()
    fast = fast_model(architecture, dtype=torch.float32, precision=precision)
    assert isinstance(fast, RaggedTransformer)
    features = plain(batch.source, batch.previous).features.flatten(0, 1)[None, batch.real]
    expected = plain_loss(features, plain.output_weight, plain.output_bias, batch.labels, 0.1, 0.0)
    loss, found = loss_and_gradients(fast, precision, batch)
    assert loss.item() == pytest.approx(expected.item(), rel=tolerance / 10)
    wanted = gradients(plain, expected)
    # A gradient whose terms cancel, such as that of the keys' bias, is mostly their rounding.
    typical = torch.stack([gradient.norm() for gradient in wanted.values()]).median()
    for name, gradient in wanted.items():
        assert not found[name].is_sparse
        assert (found[name] - gradient).norm() < tolerance * max(gradient.norm(), typical), name


@pytest.mark.parametrize("architecture", ["transformer-swish", "transformer-relative"])
def test_with_dropout_the_gradient_is_the_slope_of_the_loss(architecture):
    settings = ARCHITECTURES[architecture] | {"model.dropout": 0.3, "model.attention.dropout": 0.3}
    model, batch = fast_model(settings, dtype=torch.float32).train(), uneven_batch()
    loss, found = loss_and_gradients(model, "fp32", batch)
    length, losses = torch.cat([each.flatten() for each in found.values()]).norm(), []
    for step in (2e-3, -4e-3):
        for name, weight in model.named_parameters():
            weight.data += step * found[name] / length
        losses.append(loss_and_gradients(model, "fp32", batch)[0].item())
    assert (losses[0] - losses[1]) / 4e-3 == pytest.approx(length.item(), rel=0.01)
    assert loss_and_gradients(model.eval(), "fp32", batch)[0].item() != pytest.approx(loss.item(), rel=0.005)


def test_each_kernel_drops_its_share_and_scales_up_the_rest():
    ones, sentences = torch.ones(400, 16), ragged.Sentences(torch.ones(400, dtype=torch.long), 1)
    options = {"asking": sentences, "asked": sentences, "heads": 16, "is_causal": False}
    (attended,), _ = ragged.attention(ones, ones, ones, None, **options, seed=3, rate=0.2)
    options = {"dtype": torch.float32, "epsilon": 1e-6, "is_post": False}
    (added, _), _ = ragged.add_and_norm(0 * ones, ones, ones[0], None, **options, seed=3, rate=0.2)
    for results in (attended, added):
        assert results.unique().tolist() == pytest.approx([0, 1.25])
        assert results.mean().item() == pytest.approx(1, abs=0.02)


def test_lengths_that_exceed_the_batch_are_refused():
    with pytest.raises(ValueError, match="outside of 0 to 3"):
        ragged.Sentences(torch.tensor([2, 4]), 3)


@pytest.fixture
def with_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.mark.parametrize("architecture", ["transformer-post", "transformer-relative"])
@pytest.mark.parametrize("precision", ["bf16", "int16"])
@pytest.mark.slow
def test_no_bit_of_a_gradient_depends_on_the_number_of_threads(architecture, precision, with_threads):
    if precision == "bf16" and not binding.has_bf16():
        pytest.skip("PyTorch's own matmuls depend on it")
    settings = ARCHITECTURES[architecture] | WIDE | {"model.activation": "relu"}
    model, batch, found = fast_model(settings, dtype=torch.float32, precision=precision).train(), uneven_batch(5), []
    for threads in (1, 3, 64):
        with_threads(threads)
        found.append(loss_and_gradients(model, precision, batch)[1])
    for other in found[1:]:
        assert_close(other, found[0], rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize("shape", [(512, 512), (2048, 512), (512, 2048)])
@pytest.mark.parametrize("threads", [16, 64])
def test_a_large_layer_has_tasks_for_many_threads(dtype, shape, threads, monkeypatch):
    if dtype == torch.bfloat16 and not binding.has_bf16():
        pytest.skip("this CPU has no kernels for bf16")
    matrix, tasks = torch.empty(shape), {}
    monkeypatch.setattr(matrices, "run", lambda kernel, _, count, *__: tasks.update({kernel: count}))
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    inputs = torch.empty(1000, shape[1], dtype=dtype)
    packed = matrices.Packed(matrix, None, dtype) if dtype == torch.bfloat16 else matrices.PackedInt16(matrix, None)
    matrices.add_gradients(matrix, torch.empty(shape[0]), packed(inputs), inputs)
    assert min(count for kernel, count in tasks.items() if not kernel.startswith("pack")) >= 1.5 * threads
