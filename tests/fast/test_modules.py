"""Tests that each optimised module equals its plain class, in values and in gradients."""

from functools import partial

import pytest
import torch
from torch.testing import assert_close

import nmt
from nmt.backends.pytorch.runtime import Runtime
from nmt.fast import modules
from nmt.fast.cpu.modules import KernelDropout
from nmt.kernels import binding
from nmt.model.encoder import mirrored
from nmt.model.recurrence import Recurrence
from nmt.model.scores import Additive
from nmt.training.loss import Objective
from tests.fast.support import assert_same_function, fast_layer, leaves, on_both_thread_counts
from tests.support import (
    ARCHITECTURES,
    batch_of,
    fast_model,
    gradients,
    metrics,
    needs_kernels,
    random_sentences,
    tiny_model,
)

pytestmark = on_both_thread_counts


@pytest.mark.parametrize("cell", ["lstm", "gru"])
@pytest.mark.parametrize("way", ["whole", "steps"])
def test_a_recurrence_equals_pytorchs_own(cell, way):
    recurrence = fast_layer(Recurrence(cell, 5, 4).double())
    inputs, first = leaves((3, 6, 5), (3, 1, 4))
    if way == "whole":
        fast = recurrence(inputs, first)
    else:
        states = [recurrence.start(first)]
        for step in inputs.split(1, dim=1):
            states.append(recurrence.step(step, states[-1]))
        fast = torch.cat([state.hidden for state in states[1:]], dim=1)
    hidden = first.transpose(0, 1)
    plain, _ = recurrence.rnn(inputs, (hidden, torch.zeros_like(hidden)) if cell == "lstm" else hidden)
    assert_same_function(fast, plain, [inputs, first, *recurrence.parameters()])


def test_reversal_stays_within_each_sentence():
    (states,), lengths = leaves((2, 4, 3)), torch.tensor([4, 2])
    plain = torch.stack([states[0, [3, 2, 1, 0]], states[1, [1, 0, 2, 3]]])
    assert_same_function(modules.FastEncoderLayer.reverse(None, states, mirrored(lengths, 4)), plain, [states])


@pytest.mark.parametrize("chunk", [1, 150, 10**6])
@pytest.mark.parametrize("queries", [1, 5])
def test_chunked_additive_scores(chunk, queries, monkeypatch):
    monkeypatch.setattr(modules, "_ADDITIVE_CHUNK", chunk)
    inputs, score = leaves((3, queries, 4), (3, 6, 4)), Additive(4, 4, 4).double()
    assert_same_function(fast_layer(score)(*inputs), score(*inputs), [*inputs, score.v])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_additive_scores_keep_no_tensor_of_queries_by_keys_by_width(dtype):
    inputs, saved = [each.to(dtype) for each in leaves((2, 30, 16), (2, 40, 16))], []
    score = fast_layer(Additive(16, 16, 16).to(dtype))
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: saved.append(tensor.numel()), lambda _: None):
        score(*inputs)
    assert max(saved) <= 2 * 40 * 16


@pytest.mark.parametrize("cell", ["lstm", "gru"])
@pytest.mark.parametrize(("batch", "size"), [(1, 2), (35, 38), (4, 5)])
@pytest.mark.parametrize(("precision", "tolerance"), [("bf16", 0.03), ("fp32", 1e-5)])
def test_a_whole_sequence_is_near_that_in_float64(each_cpu, cell, batch, size, precision, tolerance):
    recurrence, found = Recurrence(cell, 6, size), []
    inputs, first, direction = torch.randn(batch, 7, 6), torch.randn(batch, 1, size), torch.randn(batch, 7, size)
    for dtype in (torch.float32, torch.float64):
        given = [each.to(dtype).requires_grad_() for each in (inputs, first)]
        name = precision if dtype == torch.float32 else "fp32"
        with Runtime(torch.device("cpu"), name).autocast():
            outputs = fast_layer(recurrence.to(dtype), name)(*given)
        found.append([outputs, *torch.autograd.grad((outputs * direction).sum(), [*given, *recurrence.parameters()])])
    for mine, theirs in zip(*found, strict=True):
        assert (mine - theirs).norm() < tolerance * theirs.norm()


@needs_kernels
@pytest.mark.parametrize("way", ["whole", "steps"])
def test_a_gate_that_is_nearly_open_keeps_its_gradient_in_bf16(way):
    if way == "whole" and not binding.has_bf16():
        pytest.skip("this CPU leaves a sequence in bf16 to PyTorch")
    recurrence, found = Recurrence("lstm", 6, 16), []
    forget = slice(16, 32)
    recurrence.rnn.bias_ih_l0.data[forget] = 7  # its sigmoid is 1 in bf16
    inputs, first, direction = torch.randn(9, 5, 6), torch.randn(9, 1, 16), torch.randn(9, 16)
    for dtype in (torch.float32, torch.float64):
        fast = fast_layer(recurrence.to(dtype), "bf16" if dtype == torch.float32 else "fp32")
        with torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.float32):
            if way == "whole":
                last = fast(inputs.to(dtype), first.to(dtype))[:, -1]
            else:
                state = fast.start(first.to(dtype))
                for step in inputs.to(dtype).split(1, dim=1):
                    state = fast.step(step, state)
                last = state.hidden[:, 0]
        found.append(torch.autograd.grad((last * direction).sum(), recurrence.rnn.bias_ih_l0)[0][forget])
    assert (found[0] - found[1]).norm() < 0.05 * found[1].norm()


@pytest.mark.parametrize("architecture", ["transformer-pre", "transformer-post"])
def test_a_transformer_that_reorders_only_indices_equals_the_plain_one(architecture):
    source, found = batch_of(*[random_sentences([5, 2, 3])] * 2).source, []
    for build in (tiny_model, partial(fast_model, training=False)):
        model, sentences, features = build(architecture, dtype=torch.float32), 3, []
        with torch.no_grad():
            state = model.start(source).reorder(torch.zeros(3, 4, dtype=torch.long))
            for step in range(20):
                outputs, state = model.step(torch.randint(12, (sentences, 4)), state)
                features.append(outputs)
                if step == 4:
                    state, sentences = state.keep(torch.tensor([0, 2])), 2
                state = state.reorder(torch.randint(4, (sentences, 4)))
        found.append(features)
    assert_close(*found, atol=1e-4, rtol=0)


@needs_kernels
def test_dropout_drops_its_share_keeps_the_mean_and_follows_the_seed():
    ones, dropout = torch.ones(301, 333), KernelDropout(0.3)
    torch.manual_seed(1)
    dropped = dropout(ones)
    assert (dropped == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
    assert not dropout(ones).equal(dropped)
    torch.manual_seed(1)
    assert dropout(ones).equal(dropped)
    inputs = torch.ones(9, 40).T.requires_grad_()
    outputs = dropout(inputs)
    assert torch.autograd.grad(outputs.sum(), inputs)[0].equal(outputs)
    assert dropout.eval()(ones).equal(ones)
    assert not KernelDropout(1.0)(ones).any()


@pytest.mark.parametrize("architecture", ["gru-bahdanau-sum", "input-feeding", "lstm-luong-last"])
@pytest.mark.parametrize(("precision", "tolerance"), [("bf16", 0.05), ("fp32", 1e-5)])
def test_a_models_gradient_is_near_that_in_float64(each_cpu, architecture, precision, tolerance):
    batch, found = batch_of(random_sentences([7, 2, 4] * 5), random_sentences([3, 6, 5] * 5)), []
    for dtype in (torch.float32, torch.float64):
        name = precision if dtype == torch.float32 else "fp32"
        model = fast_model(architecture, dtype=dtype, precision=name)
        with Runtime(torch.device("cpu"), name).autocast():
            value = Objective(model, 0.1, 0.0)(batch)
        found.append(torch.cat([each.flatten() for each in gradients(model, value).values()]))
    assert (found[0] - found[1]).norm() < tolerance * found[1].norm()


@pytest.mark.parametrize("architecture", ["gru-bahdanau-sum", "input-feeding"])
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.slow
def test_training_needs_no_kernels(config, monkeypatch, architecture, precision):
    monkeypatch.setattr(binding, "library", None)
    nmt.train(config, ARCHITECTURES[architecture] | {"training.precision": precision}, device="cpu")
    first, last = metrics("run", "valid")
    assert last["loss"] < first["loss"]
