"""Tests how a GPU's speed is measured, and the batches that it is given."""

import pytest
import torch

from nmt.backends.pytorch.runtime import Runtime
from nmt.config.defaults import TOKENS_PER_SECOND, CorpusProfile
from nmt.config.resolving import resolve
from nmt.training import speed
from tests.support import REQUIRED

CUDA = torch.device("cuda", 0)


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


@pytest.mark.slow
def test_a_gpus_speed_is_measured(monkeypatch):
    clock = iter([0, 9, 10, 12, 20, 24, 30, 33])
    with monkeypatch.context() as patch:
        patch.setattr(speed, "time", type("Time", (), {"perf_counter": clock.__next__}))
        assert speed.tokens_per_second(Runtime(torch.device("cpu"), "fp32"), 32) == 16
    monkeypatch.setattr(speed, "tokens_per_second", lambda *_: 3 * TOKENS_PER_SECOND)
    assert speed.relative_speed(Runtime(CUDA, "bf16")) == 3
