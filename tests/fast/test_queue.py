"""Tests that the steps which C++ repeats equal those that Python takes one by one."""

import gc
import weakref

import pytest
import torch

from nmt.fast.cpu.stepper import QueuedStepper
from nmt.fast.stepper import EagerStepper
from nmt.fast.tape import Head
from nmt.kernels import binding
from nmt.training.loss import Objective
from tests.support import STEPPING, batch_of, fast_model, gradients, random_sentences

pytestmark = pytest.mark.skipif(not binding.has_avx2(), reason="the queue's matmuls need AVX2")
LENGTHS = {"one sentence": ([4], [5]), "one step": ([1, 3], [1, 1]), "many": ([7, 2, 40] * 9, [3, 6, 5] * 9)}


def gradient_of(model, batch, precision="fp32"):
    torch.manual_seed(1)
    with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bf16"):
        loss = Objective(model, 0.1, 0.0)(batch)
    return torch.cat([each.flatten() for each in gradients(model, loss).values()])


def with_dropout(architecture, precision="fp32"):
    return fast_model(STEPPING[architecture] | {"model.dropout": 0.2}, dtype=torch.float32, precision=precision).train()


class SingleSteps(EagerStepper):
    """Takes one step at a time, with the CPU's packed matrices and its kernels for the gates."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.vector_dtype = torch.float32

    def matmul(self, matrix, rows, plus):
        return self.add(matrix(rows), plus)

    def attend(self, head, query):
        return super().attend(head if head.v is None else head._replace(v=head.v.to(query.dtype)), query)


@pytest.fixture
def passes(monkeypatch):
    """Lists whether each run of a queue went backwards."""
    found, run = [], binding.Queue.run
    monkeypatch.setattr(binding.Queue, "run", lambda queue, backwards: found.append(backwards) or run(queue, backwards))
    return found


@pytest.mark.parametrize("architecture", STEPPING)
@pytest.mark.parametrize("lengths", LENGTHS)
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("int16", 2e-3), ("bf16", 0.05)])
def test_the_gradient_is_that_of_single_steps(two_threads, passes, architecture, lengths, precision, tolerance):
    if precision == "bf16" and not binding.has_bf16():
        pytest.skip("this CPU has no bf16")
    model, batch = with_dropout(architecture, precision), batch_of(*map(random_sentences, LENGTHS[lengths]))
    queued = gradient_of(model, batch, precision)
    model.plan.stepper = SingleSteps
    single = gradient_of(model, batch, precision)
    assert passes == [False] * 5 + [True] * 5  # two directions of two encoder layers, and the decoder
    assert (queued - single).norm() < tolerance * single.norm()


@pytest.mark.parametrize("architecture", STEPPING)
def test_the_features_do_not_depend_on_the_threads(two_threads, architecture):
    model, batch, found = with_dropout(architecture), batch_of(*map(random_sentences, LENGTHS["many"])), []
    state, embedded = model.start(batch.source), torch.randn(*batch.previous.shape, 8)
    for threads in (1, 2, 5, 40):
        torch.set_num_threads(threads)
        torch.manual_seed(1)
        found.append(model.decoder.unroll(embedded, state).features)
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
    stepper, right = QueuedStepper(None, steps=2, batch=3), torch.zeros(6, 4)
    for wrong in (torch.zeros(3, 4), torch.zeros(4, 6).T, right.bfloat16()):
        stepper.add(right, wrong)
        with pytest.raises(ValueError, match="takes a contiguous"):
            stepper.queue.run(backwards=False)
    stepper.attend(Head(torch.zeros(2, 5, 4), torch.zeros(2, 5, 4), torch.zeros(2, 1, 5)), right)
    with pytest.raises(ValueError, match="takes a contiguous"):
        stepper.queue.run(backwards=False)
    with pytest.raises(ValueError, match="not 2 steps of 3"):
        stepper.queue.add("tanh_forward", torch.float32, 3)


def test_a_query_that_is_the_top_layers_hidden_state_itself_is_carried_as_both():
    settings = {"model.attention.type": "bahdanau", "model.residual": False}
    model, batch = fast_model(settings, dtype=torch.float32), batch_of(*map(random_sentences, LENGTHS["many"]))
    queued = gradient_of(model, batch)
    model.plan.stepper = SingleSteps
    assert (queued - gradient_of(model, batch)).norm() < 1e-5 * queued.norm()
