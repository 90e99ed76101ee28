"""No event loses a run."""

import errno
import json
import os
import shutil
import signal
from pathlib import Path

import pytest
import torch

import nmt
from nmt.folder.run import RunFolder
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
    toy_pairs,
    wait_for,
    write,
    write_pairs,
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


def test_a_full_disk_is_reported_and_the_previous_checkpoint_is_whole(cli, config, monkeypatch):
    cli("train", "--config", config, "--set", "training.log_every=100")
    before = contents("run")[Path("run/checkpoint.safetensors")]
    with monkeypatch.context() as patch:
        on_call(patch, os, "fsync", [2], throw(OSError(errno.ENOSPC, "No space left on device")))
        options = sets({"training.max_steps": 20, "training.log_every": 100})
        cli.refuses("train", "--config", config, *options, saying=["checkpoint.safetensors", "disk is full"], status=1)
    assert Path("run/checkpoint.safetensors").read_bytes() == before
    assert not list(Path("run").glob("*.partial"))


@pytest.mark.parametrize(
    "spoil", [lambda loss: loss * torch.nan, lambda loss: loss + (0 * loss).sqrt()], ids=["loss", "gradient"]
)
def test_a_step_that_is_not_finite_is_skipped_and_counted(config, monkeypatch, spoil):
    on_call(monkeypatch, Objective, "forward", [2, 7], spoil)
    nmt.train(config)
    assert metrics("run", "train")[-1]["skipped"] == 2
    assert all(tensor.isfinite().all() for tensor in checkpoint("run")[0].values())


def test_many_such_steps_stop_the_run(cli, config, monkeypatch):
    on_call(monkeypatch, Objective, "forward", range(3, 100), lambda loss: loss * torch.inf)
    cli.refuses("train", "--config", config, "--set", "training.max_steps=99", saying=["25 steps in a row"], status=1)


def test_weights_that_are_not_finite_are_never_saved(cli, config):
    cli.refuses("train", "--config", config, "--set", "training.learning_rate=1e39", saying=["diverged"], status=1)
    assert all(tensor.isfinite().all() for tensor in checkpoint("run")[0].values())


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


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("model.hidden_size", 32),
        ("model.cell", "gru"),
        ("model.dropout", None),
        ("seed", 2),
        ("tokenizer.type", "char"),
        ("data.valid", "pairs.tsv"),
    ],
)
def test_a_config_that_no_longer_fits_is_refused_by_key(cli, config, key, value):
    cli("train", "--config", config)
    before = contents("run")
    cli.refuses("train", "--config", config, *sets({key: value}), saying=[key, "--restart"])
    assert contents("run") == before


def test_changed_data_is_refused_but_moved_data_and_a_moved_run_resume(cli, config):
    cli("train", "--config", config)
    shutil.move("run", "elsewhere"), shutil.copy("pairs.tsv", "moved.tsv"), shutil.rmtree("elsewhere/prepared")
    write_pairs("pairs.tsv", toy_pairs(seed=1))
    options = ("train", "--config", config, *sets({"output_dir": "elsewhere", "training.max_steps": 14}))
    cli.refuses(*options, saying=["`data.train` has changed"])
    assert "Resuming at step 12" in cli(*options, "--set", "data.train=moved.tsv").err


def test_restart_removes_only_nmts_files_and_only_once_the_new_data_is_read(cli, config):
    cli("train", "--config", config)
    write("run/notes.txt", "mine"), write("run/prepared/my.hyp", "mine too")
    write("bad.tsv", b"a\xff")
    before = contents("run")
    cli.refuses("train", "--config", config, "--restart", "--set", "data.train=bad.tsv", saying=["bad.tsv"])
    assert contents("run") == before
    cli("train", "--config", config, "--restart", *sets({"training.max_steps": 3, "data.seed": 2}))
    assert [line["step"] for line in metrics("run")] == [3, 3]
    assert (Path("run/notes.txt").read_text(), Path("run/prepared/my.hyp").read_text()) == ("mine", "mine too")


def test_training_overwrites_neither_a_users_files_nor_an_exported_model(cli, config, trained):
    cli("export", "--model", trained, "--output", "run")
    before = contents(".")
    cli.refuses("train", "--config", config, saying=["no checkpoint"])
    cli.refuses("train", "--config", config, "--set", "output_dir=.", "--restart", saying=["overwrite its config.yaml"])
    cli.refuses("train", "--config", config, "--set", "output_dir=pairs.tsv", saying=["is a file"])
    assert contents(".") == before


def cut_off(content):
    return content[: len(content) // 2]


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("model.safetensors", cut_off),
        ("model.safetensors", lambda content: content[:-1] + bytes([content[-1] ^ 1])),
        ("tokenizer.model", cut_off),
        ("tokenizer.model", lambda content: b""),
        ("nmt.json", cut_off),
        ("config.yaml", lambda content: content.replace(b"hidden_size: 32", b"hidden_size: 16384")),
        ("config.yaml", lambda content: content + b"run: !!python/name:os.system\n"),
    ],
)
def test_a_damaged_file_is_named(cli, trained, name, damage):
    file = Path(shutil.copytree(trained, "copy")) / name
    file.write_bytes(damage(file.read_bytes()))
    cli.refuses("translate", "--model", "copy", "one.", saying=[name])


def test_a_damaged_checkpoint_is_named_and_the_model_still_works(cli, config):
    cli("train", "--config", config)
    file = RunFolder("run").checkpoint
    file.write_bytes(cut_off(file.read_bytes()))
    cli.refuses("train", "--config", config, saying=["checkpoint.safetensors", "init_from"])
    assert cli("translate", "--model", "run", "one.").out.strip()


def test_a_newer_format_is_refused_by_version(cli, config):
    cli("train", "--config", config)
    write("run/nmt.json", json.dumps({"format_version": 99}))
    cli.refuses("translate", "--model", "run", "one.", saying=["version 99", "Upgrade"])
    cli.refuses("train", "--config", config, saying=["version 99"])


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


def test_the_runs_own_config_resumes_it_unless_it_was_edited(cli, config):
    cli("train", "--config", config)
    assert "Resuming" in cli("train", "--config", "run/config.yaml", "--set", "training.max_steps=13").err
    write("run/config.yaml", Path("run/config.yaml").read_text().replace("max_length: 100", "max_length: 3"))
    cli.refuses("train", "--config", "run/config.yaml", saying=["data.max_length: 100"])


def test_running_out_of_memory_in_any_command_is_one_message(cli, trained, monkeypatch):
    on_call(monkeypatch, nmt.Translator, "translate_nbest", [1], throw(MemoryError()))
    cli.refuses("translate", "--model", trained, "one.", saying=["out of memory"], status=1)
