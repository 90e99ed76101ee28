"""Trains and translates on a real GPU. The tests are skipped without CUDA."""

import pytest
import torch

import nmt
from nmt.backends.pytorch.runtime import Runtime
from nmt.training.cuda_graphs import CudaGraphUpdater
from nmt.training.loss import Objective
from nmt.training.update import Updater
from tests.support import (
    ARCHITECTURES,
    Killed,
    assert_same_run,
    assert_same_updates,
    batch_of,
    every_architecture,
    gradients,
    metrics,
    on_call,
    optimised,
    random_sentences,
    throw,
    tiny_model,
    toy_pairs,
    updater_for,
)

pytestmark = [pytest.mark.gpu, pytest.mark.slow]


@pytest.fixture(params=["0", "1"], ids=["plain", "graphs"])
def each_updater(request, monkeypatch):
    monkeypatch.setenv("NMT_CUDA_GRAPHS", request.param)


@every_architecture
def test_a_gpu_gives_the_cpus_loss_and_gradients(architecture):
    batch, found = batch_of(random_sentences([7, 2, 4]), random_sentences([3, 6, 5])), []
    for device in ("cpu", "cuda"):
        model = optimised(tiny_model(architecture).to(device), planned_for=device)
        for module in model.modules():
            module.training = isinstance(module, torch.nn.RNNBase)  # cuDNN has no backward pass otherwise
        loss = Objective(model, 0.1, 0.0)(batch.to(torch.device(device)))
        found.append((loss, gradients(model, loss)))
    torch.testing.assert_close(*found, check_device=False, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
@pytest.mark.parametrize("architecture", ["lstm-luong-last", "gru-bahdanau-sum", "input-feeding", "transformer-pre"])
def test_a_run_learns_resumes_and_translates_on_either_device(each_updater, config, architecture, precision):
    settings = ARCHITECTURES[architecture] | {"training.precision": precision, "training.validate_every": 30}
    for steps in (30, 90):
        nmt.train(config, settings | {"training.max_steps": steps}, device="cuda")
    losses = [line["loss"] for line in metrics("run", "valid")]
    assert losses[-1] < losses[0]
    on_cpu, on_gpu = (
        nmt.Translator.load("run", device).score(["one two."], ["eins zwei."]) for device in ("cpu", "cuda")
    )
    assert on_gpu == pytest.approx(on_cpu, rel=1e-2)


def test_auto_picks_the_gpu_and_half_precision():
    runtime = Runtime.for_training("auto", "auto")
    assert (runtime.device.type, runtime.precision in ("bf16", "fp16")) == ("cuda", True)


@every_architecture
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_replayed_updates_equal_plain_ones(architecture, precision):
    runtime = Runtime(torch.device("cuda", 0), precision)
    plain, with_graphs = (updater_for(architecture, runtime, kind) for kind in (Updater, CudaGraphUpdater))
    assert_same_updates(plain, with_graphs, tolerance=1e-3 if precision == "fp32" else 0.05)
    assert len(with_graphs.graphs.recordings) == 3  # two shapes, and the step


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
@pytest.mark.parametrize("architecture", ["lstm-luong-last", "gru-bahdanau-sum", "transformer-pre"])
def test_a_resumed_run_equals_an_unbroken_one(each_updater, config, architecture, precision, monkeypatch):
    settings = ARCHITECTURES[architecture] | {"training.precision": precision, "training.max_steps": 40}
    nmt.train(config, settings | {"output_dir": "unbroken"}, device="cuda")
    on_call(monkeypatch, Updater, "update", [26], throw(Killed()))
    with pytest.raises(Killed):
        nmt.train(config, settings, device="cuda")
    nmt.train(config, settings, device="cuda")
    assert_same_run("run", "unbroken")


@pytest.mark.parametrize("architecture", ["lstm-luong-last", "gru-bahdanau-sum", "transformer-pre"])
def test_a_run_moves_between_devices(each_updater, config, architecture):
    settings = ARCHITECTURES[architecture] | {"training.precision": "auto", "training.validate_every": 30}
    for steps, device in [(30, "cpu"), (60, "cuda"), (90, "cpu")]:
        nmt.train(config, settings | {"training.max_steps": steps}, device=device)
    first, second, third = (line["loss"] for line in metrics("run", "valid"))
    assert first > second > third


@pytest.mark.parametrize("precision", ["auto", "bf16", "fp16"])
def test_a_gpu_translates_as_a_cpu_does(trained, precision):
    sources = [source for source, _ in toy_pairs(40, seed=1)]
    on_cpu, on_gpu = nmt.Translator.load(trained, "cpu", "fp32"), nmt.Translator.load(trained, "cuda", precision)
    assert on_gpu.translate(sources) == on_cpu.translate(sources)


def test_running_out_of_memory_in_a_recording_names_the_remedy(config, monkeypatch):
    def run_out(loss):
        return torch.empty(1 << 40, device="cuda") if torch.cuda.is_current_stream_capturing() else loss

    monkeypatch.setenv("NMT_CUDA_GRAPHS", "1")
    with monkeypatch.context() as patch:
        on_call(patch, Objective, "forward", range(1, 13), run_out)
        with pytest.raises(nmt.RunError, match=r"out of memory .* Halve training\.batch_tokens"):
            nmt.train(config, device="cuda")
    nmt.train(config, device="cuda")
    assert metrics("run", "valid")[-1]["step"] == 12
