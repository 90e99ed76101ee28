"""Tests which fast paths a plan chooses, and that `accelerate` leaves the plain model as it is."""

from types import SimpleNamespace

import pytest
import torch

from nmt.backends.pytorch import backend
from nmt.config.schema import ModelConfig
from nmt.fast.plan import make_plan
from nmt.kernels import binding
from nmt.model import registry
from nmt.model.scores import Dot
from tests.fast.support import needs_avx2
from tests.support import backend_of, batch_of, forced_log_probs, optimised, random_sentences, tiny_model, updater_for


def described(architecture, device="cpu", precision="fp32", training=True, vocabulary=12):
    model = tiny_model(architecture, vocabulary, torch.float32)
    return str(make_plan(model, torch.device(device), precision, training, may_sample=True))


@needs_avx2
@pytest.mark.parametrize(
    ("architecture", "options", "present", "absent"),
    [
        ("lstm-luong-last", {}, "recurrences looped in C++", "decoder's"),
        ("lstm-luong-last", {"vocabulary": 1500}, "sampled gradient", "int16"),
        ("lstm-luong-last", {"precision": "int16"}, "int16 matmuls", "sampled gradient"),
        ("gru-bahdanau-sum", {}, "steps as one operation", "once per batch"),
        ("bahdanau-coverage", {}, "once per batch", "steps as one operation"),
        ("transformer-pre", {"training": False, "precision": "int8"}, "indexed attention", "loss"),
        ("transformer-pre", {"device": "cuda", "precision": "fp16"}, "fused attention", "loss"),
    ],
)
def test_a_plan_names_its_fast_paths(architecture, options, present, absent):
    description = described(architecture, **options)
    assert present in description
    assert absent not in description


def test_without_the_kernels_only_pytorchs_fast_paths_remain(monkeypatch):
    monkeypatch.setattr(binding, "library", None)
    assert described("gru-bahdanau-sum", vocabulary=1500) == "the decoder's weight gradients once per batch, fused loss"


def test_the_log_gives_the_device_the_precision_and_the_plan():
    updater = updater_for()
    assert updater.describe().startswith("cpu (1 thread), fp32")
    assert str(updater.plan) in updater.describe()


def test_the_copy_shares_the_weights_and_the_plain_model_keeps_its_classes():
    plain = tiny_model("gru-bahdanau-sum")
    classes, fast = [type(module) for module in plain.modules()], optimised(plain)
    assert [type(module) for module in plain.modules()] == classes != [type(module) for module in fast.modules()]
    assert all(mine is theirs for mine, theirs in zip(fast.parameters(), plain.parameters(), strict=True))


def test_a_model_that_trains_in_bf16_decodes_in_fp32():
    trained, untouched = (tiny_model("gru-bahdanau-sum", dtype=torch.float32) for _ in range(2))
    sentences = random_sentences([5, 3])
    with torch.autocast("cpu", torch.bfloat16):
        optimised(trained.train(), "bf16")(*batch_of(sentences, sentences)[:2])
    mine, theirs = (forced_log_probs(backend_of(model), sentences, sentences) for model in (trained, untouched))
    assert mine == theirs
    assert trained.training


@pytest.mark.parametrize(
    ("options", "suits"), [({}, True), ({"type": "transformer"}, True), ({"attention": {"score": "a-plug-in"}}, False)]
)
def test_int8_is_not_the_default_where_it_would_depend_on_the_batch(monkeypatch, options, suits):
    monkeypatch.setitem(registry._registered, "a-plug-in", type("PlugIn", (Dot,), {}))
    monkeypatch.setattr(backend, "load_model", lambda *_: tiny_model("none", dtype=torch.float32))
    folder = SimpleNamespace(config=lambda: SimpleNamespace(model=ModelConfig(**options)))
    precision = backend.TorchBackend.load([folder], "cpu", "auto").runtime.precision
    assert precision == ("int8" if suits and binding.has_avx2() else "fp32")
