"""Tests the choice of device, precision and threads, with other hardware mocked."""

import loky
import pytest
import torch

import nmt
from nmt import UserError
from nmt.backends.onnx import backend as onnx_backend
from nmt.backends.pytorch import devices
from nmt.backends.pytorch.runtime import Runtime
from nmt.kernels import binding
from tests.support import toy_pairs


@pytest.mark.parametrize(
    ("instructions", "expected"),
    [("", "fp32"), ("avx2", "int16"), ("avx2 avx512", "fp32"), ("avx2 avx512 bf16", "bf16"), ("amx", "bf16")],
)
def test_auto_precision_asks_the_hardware(monkeypatch, instructions, expected):
    monkeypatch.setattr(binding, "has_avx2", lambda: "avx2" in instructions)
    monkeypatch.setattr(binding, "has_avx512", lambda: "avx512" in instructions)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: "bf16" in instructions)
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: "amx" in instructions)
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: True, raising=False)  # as on ARM
    assert Runtime.for_training("cpu", "auto").precision == expected


@pytest.mark.slow
def test_int16_is_refused_where_it_would_be_ignored(cli, config, trained, monkeypatch):
    cli.refuses("translate", "--model", trained, "--precision", "int16", "one.", saying=["int16", "int8"])
    monkeypatch.setattr(binding, "library", None)
    cli.refuses("train", "--config", config, "--precision", "int16", saying=["AVX2", "--precision auto"])


@pytest.fixture
def old_card(monkeypatch):
    def no_code(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nSearch for more")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", no_code)


def test_a_card_that_pytorch_has_no_code_for(old_card, caplog, monkeypatch):
    assert devices.choose_device("auto").type == "cpu"
    assert "CUDA 12.6. The CPU is used instead" in caplog.text
    with pytest.raises(UserError, match=r"no kernel image .* CUDA 12\.6"):
        devices.choose_device("cuda")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(UserError, match="no kernel image"):
        devices.choose_device("auto")


def test_an_apple_gpu_is_used_only_when_asked_for(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert str(Runtime.for_training("mps", "auto")) == str(Runtime.for_decoding("mps", "auto", True)) == "mps, fp32"
    assert devices.choose_device("auto").type == "cpu"
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(UserError, match="no Apple GPU"):
        devices.choose_device("mps")


def test_threads_keep_to_a_containers_quota_unless_their_number_is_given(two_threads, monkeypatch):
    monkeypatch.setattr(loky, "cpu_count", lambda: 1)
    monkeypatch.setattr(onnx_backend, "_cores", onnx_backend._cores.__wrapped__)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    devices.choose_device("cpu")
    assert torch.get_num_threads() == onnx_backend._thread_count() == 2
    monkeypatch.delenv("OMP_NUM_THREADS")
    devices.choose_device("cpu")
    assert torch.get_num_threads() == onnx_backend._thread_count() == 1


@pytest.mark.slow
def test_an_export_gives_each_thread_a_batch(exported, monkeypatch):
    translator, sizes, lines = nmt.Translator.load(exported), [], list(dict(toy_pairs(12)))
    expected, start = translator.translate(lines), translator._backend.start
    monkeypatch.setattr(translator._backend, "start", lambda sources: sizes.append(len(sources)) or start(sources))
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert translator.translate(lines) == expected
    assert len(sizes) == 2
    assert max(sizes) - min(sizes) <= 1
