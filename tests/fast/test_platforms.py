"""Other systems and hardware, with their failing calls mocked."""

import io
import os
import sys
import threading
from pathlib import Path

import loky
import pytest
import torch
import torch.distributed as dist

import nmt
from nmt import RunError, UserError, atomic
from nmt.backends.onnx import backend as onnx_backend
from nmt.backends.pytorch import devices
from nmt.backends.pytorch.runtime import Runtime
from nmt.config.defaults import TOKENS_PER_SECOND, CorpusProfile
from nmt.config.resolving import resolve
from nmt.config.schema import TokenizerConfig
from nmt.fast.cpu import contention
from nmt.kernels import binding
from nmt.text.lines import read_standard_input
from nmt.tokenizer.learning import train_tokenizers
from nmt.training import speed
from nmt.training.distributed import join_process_group
from tests.support import REQUIRED, assert_same_run, toy_pairs, wait_for, write

CUDA = torch.device("cuda", 0)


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


def test_threads_keep_to_a_containers_constraints_unless_their_number_is_given(two_threads, monkeypatch):
    monkeypatch.setattr(loky, "cpu_count", lambda: 1)
    monkeypatch.setattr(onnx_backend, "_cores", onnx_backend._cores.__wrapped__)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    devices.choose_device("cpu")
    assert torch.get_num_threads() == onnx_backend._thread_count() == 2
    monkeypatch.delenv("OMP_NUM_THREADS")
    devices.choose_device("cpu")
    assert torch.get_num_threads() == onnx_backend._thread_count() == 1


def test_an_export_gives_each_thread_a_batch(exported, monkeypatch):
    translator, sizes, lines = nmt.Translator.load(exported), [], list(dict(toy_pairs(12)))
    expected, start = translator.translate(lines), translator._backend.start
    monkeypatch.setattr(translator._backend, "start", lambda sources: sizes.append(len(sources)) or start(sources))
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert translator.translate(lines) == expected
    assert len(sizes) == 2
    assert max(sizes) - min(sizes) <= 1


@pytest.mark.parametrize(
    ("words", "settings", "expected"),
    [
        (350_000, {}, 2048),
        (2_000_000, {}, 4096),
        (50_000_000, {}, 8192),
        (50_000_000, {"training.accumulate": 64}, 2048),
        (50_000_000, {"training.max_minutes": 10}, 2048),
        (50_000_000, {"training.max_steps": 1000}, 2048),
        (50_000_000, {"training.batch_tokens": 500}, 500),
    ],
)
def test_a_gpu_gets_larger_batches_where_enough_steps_remain(words, settings, expected):
    on_gpu, on_cpu = (
        resolve(REQUIRED | settings, CorpusProfile(words // 12, words, 90, has_gpu=each)) for each in (1, 0)
    )
    assert (on_gpu.training.batch_tokens, on_cpu.training.batch_tokens) == (expected, min(expected, 2048))


def test_a_gpus_speed_is_measured(monkeypatch):
    clock = iter([0, 9, 10, 12, 20, 24, 30, 33])
    with monkeypatch.context() as patch:
        patch.setattr(speed, "time", type("Time", (), {"perf_counter": clock.__next__}))
        assert speed.tokens_per_second(Runtime(torch.device("cpu"), "fp32"), 32) == 16
    monkeypatch.setattr(speed, "tokens_per_second", lambda *_: 3 * TOKENS_PER_SECOND)
    assert speed.relative_speed(Runtime(CUDA, "bf16")) == 3


@pytest.fixture
def destroyed(monkeypatch):
    """A job of two processes, with nothing behind it. Lists the calls that end it."""
    calls = []
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)
    for name, result in {"init_process_group": None, "new_group": None, "get_rank": 0, "get_world_size": 2}.items():
        monkeypatch.setattr(dist, name, lambda *_, result=result, **__: result)
    monkeypatch.setattr(dist, "is_initialized", lambda: True)
    monkeypatch.setattr(dist, "destroy_process_group", lambda: calls.append("destroyed"))
    return calls


def test_a_failing_gpu_process_does_not_wait_for_the_others(destroyed):
    with pytest.raises(ZeroDivisionError), join_process_group(CUDA):
        raise ZeroDivisionError
    assert not destroyed
    with join_process_group(CUDA):
        pass
    assert destroyed


@pytest.mark.parametrize(
    ("cause", "summary"),
    [("NCCL error\nDuplicate GPU detected", "cannot communicate"), ("Connection reset by peer", "has stopped")],
)
def test_a_communication_error_keeps_its_cause(destroyed, cause, summary):
    with pytest.raises(RunError, match=f"{summary}.*{cause.splitlines()[-1]}$"), join_process_group(CUDA):
        raise dist.DistBackendError(f"{cause}\nException raised from somewhere:\nframe #0")


def test_several_processes_may_not_share_one_gpu(cli, config, monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    cli.refuses("train", "--config", config, "--device", "cuda:0", saying=["one GPU", "CUDA_VISIBLE_DEVICES"])


@pytest.mark.parametrize(("refusals", "expected"), [(3, "new"), (100, "old")])
def test_a_file_that_another_program_holds_is_waited_for(monkeypatch, refusals, expected):
    path, replace, left = write("model", "old"), Path.replace, iter(range(refusals, -99, -1))

    def held(*arguments):
        if next(left) > 0:
            raise PermissionError(13, "Access is denied")
        return replace(*arguments)

    monkeypatch.setattr(Path, "replace", held)
    monkeypatch.setattr(atomic.time, "sleep", lambda _: None)
    if expected == "new":
        atomic.write_whole(path, "new")
    else:
        with pytest.raises(UserError, match="Access is denied"):
            atomic.write_whole(path, "new")
    assert (path.read_text(), list(Path().glob(".*.partial"))) == (expected, [])


def test_typed_text_comes_through_pythons_console_stream(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO("fünf\r\nшесть\r\n".encode()))))
    assert list(read_standard_input(None)) == ["fünf", "шесть"]


def test_standard_input_that_does_not_wait_is_named(monkeypatch):
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    with os.fdopen(reader) as stdin, os.fdopen(writer, "w"):
        monkeypatch.setattr(sys, "stdin", stdin)
        with pytest.raises(UserError, match="not to wait"):
            list(read_standard_input(None))


def test_the_hint_names_windows_own_keys(cli, trained, monkeypatch):
    cli("translate", "--model", trained, "one.")  # imports what is needed, as this system
    typed = io.TextIOWrapper(io.BytesIO(b"one.\r\n"))
    typed.isatty = lambda: True
    monkeypatch.setattr(sys, "stdin", typed)
    monkeypatch.setattr("nmt.cli.translate.sys", type("Windows", (), {"platform": "win32", "stdin": typed}))
    assert "Ctrl-Z and Enter ends" in cli("translate", "--model", trained).err


def test_a_character_that_occurs_once_in_forty_million_has_a_piece():
    texts = ["abc def " * 500] * 10_000, ["ж ⓵", "ю ▅"]
    tokenizer = train_tokenizers(texts, TokenizerConfig(vocab_size=30), reserved="⓵").source
    assert all(map(tokenizer.id_of, "жю⓵▅"))


needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells how long a thread has queued")


@needs_linux
def test_an_idle_process_group_stands_by_for_as_long_as_the_cores_are_crowded(two_threads, monkeypatch):
    def shares(ended):
        while not ended.wait(0.001):
            yield share

    def threads():
        return len(list(Path("/proc/self/task").iterdir()))

    share = 0.0
    monkeypatch.setattr(contention, "_MOST_CORES_A_THREAD", 1000)
    monkeypatch.setattr(contention, "_queueing_shares", shares)
    with contention.handling_cpu_contention():
        python_threads, before, share = threading.active_count(), threads(), 0.5
        wait_for(lambda: threads() > len(os.sched_getaffinity(0)) and threading.active_count() > python_threads)
        assert threads() > before
        share = 0.0
        wait_for(lambda: threading.active_count() == python_threads)


@needs_linux
def test_a_crowded_run_equals_an_idle_one_bit_for_bit(config, two_threads, monkeypatch):
    monkeypatch.setattr(contention, "_LOOK_SECONDS", 0.005)
    settings = {"training.precision": "auto", "model.hidden_size": 64}
    for name, threshold in (("idle", 9), ("crowded", -1)):
        monkeypatch.setattr(contention, "_CROWDED", threshold)
        nmt.train(config, settings | {"output_dir": name}, device="cpu")
    assert_same_run("idle", "crowded")


@needs_linux
def test_no_idle_process_group_is_as_large_as_a_containers_host(two_threads, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(192))
    before = threading.active_count()
    with contention.handling_cpu_contention():
        assert threading.active_count() == before
