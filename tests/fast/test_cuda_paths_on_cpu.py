"""Tests the plan for a GPU as far as a CPU can: with imitations of CUDA's operations, and by counting them."""

import gc
import weakref
from functools import partial

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from nmt.backends.pytorch.runtime import Runtime
from nmt.fast.stepper import EagerStepper
from nmt.fast.tape import Tape
from nmt.kernels import binding
from nmt.model.recurrence import gru_gates, lstm_gates
from nmt.training.loss import Objective
from tests.support import (
    STEPPING,
    batch_of,
    every_architecture,
    fast_model,
    gradients,
    optimised,
    random_sentences,
    tiny_model,
)


def one_type(*tensors):
    assert len({each.dtype for each in tensors}) == 1
    assert all(each.dim() == 2 for each in tensors)


def lstm_cell(x, u, cell, input_bias, state_bias):
    one_type(x, u, cell)
    gates = x + input_bias + u + state_bias
    return *lstm_gates(gates, 0, cell), gates


def lstm_cell_backward(d_hidden, d_new_cell, cell, new_cell, gates, has_bias):
    one_type(d_hidden, d_new_cell, cell, new_cell, gates)
    (enter, forget, _, leave), candidate = gates.sigmoid().chunk(4, 1), gates.chunk(4, 1)[2].tanh()
    d_cell = d_new_cell + d_hidden * leave * (1 - new_cell.tanh() ** 2)
    d_gates = [d_cell * candidate * enter * (1 - enter), d_cell * cell * forget * (1 - forget)]
    d_gates += [d_cell * enter * (1 - candidate**2), d_hidden * new_cell.tanh() * leave * (1 - leave)]
    return torch.cat(d_gates, 1), d_cell * forget, gates.new_empty(0)


def gru_cell(x, u, hidden):
    one_type(x, u, hidden)
    return gru_gates(x, u, hidden), torch.cat([x, u, hidden], 1)


def gru_cell_backward(d_new, kept, has_bias):
    one_type(d_new, kept)
    x_reset, x_update, x_new, u_reset, u_update, u_new, hidden = kept.chunk(7, 1)
    reset, update = (x_reset + u_reset).sigmoid(), (x_update + u_update).sigmoid()
    new = (x_new + reset * u_new).tanh()
    d_sum = d_new * (1 - update) * (1 - new**2)
    both = [d_sum * u_new * reset * (1 - reset), d_new * (hidden - new) * update * (1 - update)]
    d_x, d_u = torch.cat([*both, d_sum], 1), torch.cat([*both, d_sum * reset], 1)
    return d_x, d_u, d_new * update, kept.new_empty(0), kept.new_empty(0)


@pytest.fixture
def like_cuda(monkeypatch):
    """Gives the CPU the fused cells that CUDA has, and takes the C++ kernels away."""
    monkeypatch.setattr(binding, "library", None)
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("_thnn_fused_lstm_cell", lstm_cell, "CPU")
        library.impl("_thnn_fused_lstm_cell_backward_impl", lstm_cell_backward, "CPU")
        library.impl("_thnn_fused_gru_cell", gru_cell, "CPU")
        library.impl("_thnn_fused_gru_cell_backward", gru_cell_backward, "CPU")
        yield


@pytest.fixture
def batch():
    return batch_of(random_sentences([7, 2, 4]), random_sentences([3, 6, 5]))


def features_and_gradients(model, batch):
    decoded = model(batch.source, batch.previous)
    direction = torch.linspace(-1, 1, decoded.features.numel()).sin().view_as(decoded.features)
    loss = (model.logits(decoded.features * direction) ** 2).mean()
    return decoded.features, decoded.weights, torch.cat([each.flatten() for each in gradients(model, loss).values()])


@every_architecture
def test_with_fused_cells_the_fast_model_equals_the_plain_one(like_cuda, architecture, batch):
    models = fast_model(architecture, planned_for="cuda"), tiny_model(architecture)
    assert_close(*(features_and_gradients(model, batch) for model in models))


@pytest.mark.parametrize("architecture", STEPPING)
@pytest.mark.parametrize(("planned_for", "has_avx2"), [("cpu", True), ("cpu", False), ("cuda", False)])
def test_the_tapes_backward_pass_equals_autograds_with_dropout(
    request, monkeypatch, architecture, planned_for, has_avx2, batch
):
    if planned_for == "cuda":
        request.getfixturevalue("like_cuda")
    elif not binding.has_avx2():
        pytest.skip("the queue needs the kernels and AVX2")
    elif not has_avx2:
        monkeypatch.setattr(binding, "FLAGS", {})
    fast = fast_model(STEPPING[architecture], dtype=torch.float32, planned_for=planned_for)
    plain = tiny_model(STEPPING[architecture])
    keeps_its_loop = planned_for == "cpu" and not has_avx2 and "additive" in architecture
    assert ("steps as one operation" in str(fast.plan)) != keeps_its_loop
    for model in (fast, plain):  # one mask for all steps and sentences, however they are drawn
        for name, module in model.decoder.named_modules():
            if isinstance(module, torch.nn.Dropout) and "attention" not in name:
                module.train().p, mask = 0.5, 2.0 * (torch.arange(8).roll(len(name)) % 3 > 0)
                monkeypatch.setattr(module, "forward", mask.mul)
    for mine, theirs in zip(features_and_gradients(fast, batch), features_and_gradients(plain, batch), strict=True):
        assert (mine - theirs).norm() < 1e-4 * theirs.norm()


def test_each_step_has_its_own_dropout_mask():
    plan, dropout = fast_model("none", dtype=torch.float32, planned_for="cuda").plan, torch.nn.Dropout(0.5)
    tape = Tape(EagerStepper(plan, steps=2, batch=40), plan.matmul)
    first, second = (tape.dropout(dropout, torch.ones(40, 50)) for _ in range(2))
    assert (first * second).mean() == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("architecture", STEPPING)
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_fused_cells_get_one_type_in_half_precision(like_cuda, architecture, precision, batch):
    model = tiny_model(STEPPING[architecture], dtype=torch.float32)
    full = Objective(optimised(model, planned_for="cuda"), 0.1, 0.0)(batch)
    with Runtime(torch.device("cpu"), precision).autocast():
        half = Objective(optimised(model, precision, planned_for="cuda"), 0.1, 0.0)(batch)
    found, expected = (gradients(model, each)["target_embedding"] for each in (half, full))
    assert (found - expected).norm() < 0.1 * expected.norm()


@pytest.mark.parametrize("architecture", ["input-feeding", "gru-bahdanau-sum", "bahdanau-coverage"])
@pytest.mark.slow
def test_a_batchs_tensors_are_freed_without_the_garbage_collector(like_cuda, architecture, batch):
    class Watcher(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            if "fused" in str(function):
                made.extend(weakref.ref(each.untyped_storage()) for each in result)
            return result

    made, objective = [], Objective(fast_model(architecture, planned_for="cuda").train(), 0.1, 0.0)
    with Watcher():  # a process's first mode imports modules, and that holds on to the callers' frames
        torch.zeros(1)
    gc.disable()
    try:
        with Watcher():
            objective(batch).backward()
        assert made
        assert not any(each() is not None for each in made)
    finally:
        gc.enable()


class Counter(TorchDispatchMode):
    """Counts the operations that would start a kernel."""

    count = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.count += not (function.is_view or "_unsafe_view" in str(function) or "empty" in str(function))
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("architecture", ["lstm-feeding-last-scaled_general", "lstm-bahdanau-last-additive"])
@pytest.mark.slow
def test_a_batch_of_25_steps_takes_under_1500_operations(architecture, monkeypatch):
    # On `meta` a whole sequence falls apart into steps, where cuDNN takes one call.
    monkeypatch.setattr(torch.nn.LSTM, "forward", lambda rnn, inputs, _: [inputs[..., : rnn.hidden_size].clone()])
    model = optimised(tiny_model(STEPPING[architecture], dtype=torch.float32).to("meta").train(), planned_for="meta")
    with Counter() as counter:
        Objective(model, 0.1, 0.0)(batch_of(*[random_sentences([25, 20])] * 2).to(torch.device("meta"))).backward()
    assert 500 < counter.count < 1500


def test_cudnn_is_not_handed_bf16():
    model = optimised(tiny_model("lstm-luong-last", dtype=torch.float32).to("meta"), "bf16", planned_for="meta")
    recurrence, seen = model.decoder.stack.layers[0].recurrence, []
    recurrence.rnn.register_forward_pre_hook(lambda _, given: seen.extend(each.dtype for each in (given[0], *given[1])))
    inputs = torch.empty(2, 3, 8, dtype=torch.bfloat16, device="meta")
    assert recurrence(inputs, inputs[:, :1]).dtype == torch.bfloat16
    assert seen == [torch.float32] * 3


@pytest.mark.filterwarnings("ignore:.*(CUDA|cuda)")
def test_cudnn_neither_rounds_fp32_nor_compiles_attention(monkeypatch, request):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda *_, **__: True)

    def allowed():
        newer = getattr(getattr(torch.backends.cudnn, "rnn", None), "fp32_precision", None)
        return newer == "tf32" if newer else torch.backends.cudnn.allow_tf32, torch.backends.cuda.cudnn_sdp_enabled()

    if conv := getattr(torch.backends.cudnn, "conv", None):  # after a caller's own setting, the old flag cannot be read
        request.addfinalizer(partial(setattr, conv, "fp32_precision", conv.fp32_precision))
        conv.fp32_precision = "ieee"
    before = allowed()
    assert before[0]
    with Runtime(torch.device("cuda"), "fp32").autocast():
        assert not allowed()[0]
    with Runtime(torch.device("cuda"), "bf16").autocast():
        assert not allowed()[1]
    assert allowed() == before
