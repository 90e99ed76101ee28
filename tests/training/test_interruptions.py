"""A run survives kills, signals, a full disk and steps that are not finite, and resumes bit for bit."""

import errno
import os
import shutil
import signal
from pathlib import Path

import pytest
import torch

import nmt
from nmt.training.loss import Objective
from nmt.training.update import Updater
from nmt.training.validation import Validator
from tests.support import (
    ARCHITECTURES,
    Killed,
    assert_same_run,
    checkpoint,
    contents,
    has_logged,
    metrics,
    on_call,
    sets,
    start,
    throw,
    wait_for,
)

VARIANTS = ARCHITECTURES | {
    "fp16": {"training.precision": "fp16"},
    "bf16": {"training.precision": "bf16"},
    "epochs": {
        "training.max_steps": None,
        "training.max_epochs": 5,
        "training.accumulate": 3,
        "training.optimizer": "adamw",
    },
    "noisy": {"training.subword_dropout": 0.2, "training.consistency_weight": 1, "tokenizer.shared": False},
}


@pytest.mark.slow
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_resumed_run_equals_an_unbroken_one(config, monkeypatch, variant):
    settings = VARIANTS[variant]
    nmt.train(config, settings | {"output_dir": "unbroken"})
    with monkeypatch.context() as patch:
        on_call(patch, Updater, "update", [10], throw(Killed()))
        with pytest.raises(Killed):
            nmt.train(config, settings)
    assert (checkpoint("run")[1]["progress"]["step"], metrics("run")[-1]["step"]) == (8, 9)
    nmt.train(config, settings)
    assert_same_run("run", "unbroken")
    assert checkpoint("run")[1]["scaler"] == checkpoint("unbroken")[1]["scaler"]


@pytest.mark.slow
def test_dying_in_any_save_leaves_a_run_that_loads_and_resumes(config, monkeypatch):
    nmt.train(config, {"output_dir": "unbroken"})
    for write_number in range(1, 100):
        shutil.rmtree("run", ignore_errors=True)
        with monkeypatch.context() as patch:
            on_call(patch, os, "fsync", [write_number], throw(Killed()))
            try:
                nmt.train(config)
                break
            except Killed:
                pass
        if has_logged("run"):
            assert nmt.Translator.load("run").translate(["one."])[0]
        nmt.train(config)
        assert_same_run("run", "unbroken")
    assert write_number > 15


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_finishes_the_step_saves_and_says_how_to_resume(cli, config, monkeypatch, number):
    nmt.train(config, {"output_dir": "unbroken"})
    with monkeypatch.context() as patch:
        on_call(patch, Objective, "forward", [5], lambda loss: signal.raise_signal(number) or loss)
        result = cli.run("train", "--config", config)
    assert result.status == 130
    assert "saved at step 5. Run the same command" in result.err
    cli("train", "--config", config)
    assert_same_run("run", "unbroken")


@pytest.mark.slow
def test_a_second_train_is_refused_and_kill_9_frees_the_folder(cli, config):
    options = ("train", "--config", config, "--set", "training.patience=0")
    with start(*options, "--set", "training.max_steps=100000") as first:
        try:
            wait_for(lambda: has_logged("run", 4))
            cli.refuses(*options, "--restart", saying=["another `nmt train`"])
            assert cli("translate", "--model", "run", "one.").out.strip()
        finally:
            first.kill()
    step = checkpoint("run")[1]["progress"]["step"]
    assert f"Resuming at step {step}" in cli(*options, "--set", f"training.max_steps={step + 2}").err


@pytest.mark.slow
def test_a_full_disk_is_reported_and_the_previous_checkpoint_is_whole(cli, config, monkeypatch):
    cli("train", "--config", config, "--set", "training.log_every=100")
    before = contents("run")[Path("run/checkpoint.safetensors")]
    with monkeypatch.context() as patch:
        on_call(patch, os, "fsync", [2], throw(OSError(errno.ENOSPC, "No space left on device")))
        options = sets({"training.max_steps": 20, "training.log_every": 100})
        cli.refuses("train", "--config", config, *options, saying=["checkpoint.safetensors", "disk is full"], status=1)
    assert Path("run/checkpoint.safetensors").read_bytes() == before
    assert not list(Path("run").glob("*.partial"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "spoil", [lambda loss: loss * torch.nan, lambda loss: loss + (0 * loss).sqrt()], ids=["loss", "gradient"]
)
def test_a_step_that_is_not_finite_is_skipped_and_counted(config, monkeypatch, spoil):
    on_call(monkeypatch, Objective, "forward", [2, 7], spoil)
    nmt.train(config)
    assert metrics("run", "train")[-1]["skipped"] == 2
    assert all(tensor.isfinite().all() for tensor in checkpoint("run")[0].values())


@pytest.mark.slow
def test_many_such_steps_stop_the_run(cli, config, monkeypatch):
    on_call(monkeypatch, Objective, "forward", range(3, 100), lambda loss: loss * torch.inf)
    cli.refuses("train", "--config", config, "--set", "training.max_steps=99", saying=["25 steps in a row"], status=1)


@pytest.mark.slow
def test_weights_that_are_not_finite_are_never_saved(cli, config):
    cli.refuses("train", "--config", config, "--set", "training.learning_rate=1e39", saying=["diverged"], status=1)
    assert all(tensor.isfinite().all() for tensor in checkpoint("run")[0].values())


@pytest.mark.slow
@pytest.mark.parametrize(
    "exhaust", [throw(torch.OutOfMemoryError("CUDA out of memory")), lambda _: torch.empty(2**60, dtype=torch.uint8)]
)
def test_running_out_of_memory_names_the_key_and_smaller_batches_resume(cli, config, monkeypatch, exhaust):
    on_call(monkeypatch, Objective, "forward", [6], exhaust)
    cli.refuses("train", "--config", config, saying=["out of memory", "training.batch_tokens"], status=1)
    assert (
        "Resuming at step 4"
        in cli("train", "--config", config, *sets({"training.batch_tokens": 128, "training.accumulate": 2})).err
    )


@pytest.mark.slow
def test_dying_in_a_validation_loses_no_step(config, monkeypatch):
    settings = {"training.save_every": 6}
    nmt.train(config, settings | {"output_dir": "unbroken"})
    with monkeypatch.context() as patch:
        on_call(patch, Validator, "__call__", [1], throw(Killed()))
        with pytest.raises(Killed):
            nmt.train(config, settings)
    assert checkpoint("run")[1]["progress"]["step"] == 6
    nmt.train(config, settings)
    assert_same_run("run", "unbroken")


def test_running_out_of_memory_in_any_command_is_one_message(cli, trained, monkeypatch):
    on_call(monkeypatch, nmt.Translator, "translate_nbest", [1], throw(MemoryError()))
    cli.refuses("translate", "--model", trained, "one.", saying=["out of memory"], status=1)
