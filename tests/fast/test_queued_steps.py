"""A decoder's steps that C++ repeats equal those that Python takes one by one."""

import gc
import weakref
from contextlib import nullcontext

import pytest
import torch

from nmt.fast.reused import int16_products
from nmt.fast.steppers import QueuedStepper
from nmt.fast.unrolled import unroll
from nmt.kernels import binding
from nmt.kernels.steps import Head, QueuedKernels
from nmt.training.loss import Objective
from tests.support import STEPPING, batch_of, fast_model, gradients, random_sentences

pytestmark = pytest.mark.skipif(not binding.has_avx2(), reason="the queue's products need AVX2")
LENGTHS = {"one sentence": ([4], [5]), "one step": ([1, 3], [1, 1]), "many": ([7, 2, 40] * 9, [3, 6, 5] * 9)}


def gradient_of(model, batch, precision="fp32"):
    torch.manual_seed(1)
    with int16_products() if precision == "int16" else nullcontext():
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bf16"):
            loss = Objective(model, 0.1, 0.0)(batch)
        return torch.cat([each.flatten() for each in gradients(model, loss).values()])


def with_dropout(architecture):
    return fast_model(STEPPING[architecture] | {"model.dropout": 0.2}, dtype=torch.float32).train()


@pytest.fixture
def passes(monkeypatch):
    """Whether each run of a queue went backwards."""
    found, run = [], binding.Queue.run
    monkeypatch.setattr(binding.Queue, "run", lambda queue, backwards: found.append(backwards) or run(queue, backwards))
    return found


@pytest.mark.parametrize("architecture", STEPPING)
@pytest.mark.parametrize("lengths", LENGTHS)
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("int16", 2e-3), ("bf16", 0.05)])
def test_the_gradient_is_that_of_single_steps(
    two_threads, monkeypatch, passes, architecture, lengths, precision, tolerance
):
    if precision == "bf16" and not binding.has_bf16():
        pytest.skip("this CPU has no bf16")
    model, batch = with_dropout(architecture), batch_of(*map(random_sentences, LENGTHS[lengths]))
    queued = gradient_of(model, batch, precision)
    monkeypatch.setattr(QueuedStepper, "suits", lambda *_: False)
    single = gradient_of(model, batch, precision)
    assert passes == [False, True]
    assert (queued - single).norm() < tolerance * single.norm()


@pytest.mark.parametrize("architecture", STEPPING)
def test_the_features_do_not_depend_on_the_threads(two_threads, architecture):
    model, batch, found = with_dropout(architecture), batch_of(*map(random_sentences, LENGTHS["many"])), []
    state, embedded = model.start(batch.source), torch.randn(*batch.previous.shape, 8)
    for threads in (1, 2, 5, 40):
        torch.set_num_threads(threads)
        torch.manual_seed(1)
        found.append(unroll(model.decoder, embedded, state).features)
    assert all(each.equal(found[0]) for each in found)


@pytest.mark.parametrize("architecture", STEPPING)
def test_a_second_backward_pass_gives_the_same(architecture):
    model, batch = with_dropout(architecture), batch_of(*map(random_sentences, LENGTHS["many"]))
    loss, weights = model(batch.source, batch.previous).features.sin().sum(), list(model.decoder.parameters())
    torch.testing.assert_close(*(torch.autograd.grad(loss, weights, retain_graph=True) for _ in range(2)))


@pytest.mark.parametrize("architecture", STEPPING)
def test_the_queued_tensors_are_freed_without_the_garbage_collector(monkeypatch, architecture):
    made, add = [], binding.Queue.add

    def watched(queue, kernel, dtype, tasks, rows, *others):
        made.append(weakref.ref(rows[0].untyped_storage()))
        add(queue, kernel, dtype, tasks, rows, *others)

    monkeypatch.setattr(binding.Queue, "add", watched)
    gc.disable()
    try:
        gradient_of(with_dropout(architecture), batch_of(*map(random_sentences, LENGTHS["one sentence"])))
        assert made
        assert not any(each() is not None for each in made)
    finally:
        gc.enable()


def test_one_sentences_features_can_be_changed_in_place():
    model, batch = with_dropout("lstm-feeding-last-additive"), batch_of(*map(random_sentences, LENGTHS["one sentence"]))
    features = model(batch.source, batch.previous).features
    assert (2 * features).equal(features.mul_(2))


def test_rows_that_are_not_the_queues_are_refused():
    kernels, right = QueuedKernels(steps=2, batch=3), torch.zeros(6, 4)
    for wrong in (torch.zeros(3, 4), torch.zeros(4, 6).T, right.bfloat16()):
        with pytest.raises(ValueError, match="takes a contiguous"):
            kernels.mask_and_add(right, wrong, None)
    with pytest.raises(ValueError, match="takes a contiguous"):
        kernels.attend(Head(torch.zeros(2, 5, 4), torch.zeros(2, 5, 4), None), right, torch.zeros(2, 1, 5))
    with pytest.raises(ValueError, match="not 2 steps of 3"):
        kernels.queue.add("tanh_forward", torch.float32, 3)
