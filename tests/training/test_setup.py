"""Starting, restarting and resuming check the config and the data, and destroy nothing of a user's."""

import shutil
from pathlib import Path

import pytest

import nmt
from nmt.training.update import Updater
from tests.support import (
    Killed,
    contents,
    metrics,
    on_call,
    sets,
    throw,
    toy_pairs,
    write,
    write_pairs,
)

pytestmark = pytest.mark.slow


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


def test_the_runs_own_config_resumes_it_unless_it_was_edited(cli, config):
    cli("train", "--config", config)
    assert "Resuming" in cli("train", "--config", "run/config.yaml", "--set", "training.max_steps=13").err
    write("run/config.yaml", Path("run/config.yaml").read_text().replace("max_length: 100", "max_length: 3"))
    cli.refuses("train", "--config", "run/config.yaml", saying=["data.max_length: 100"])


def test_prepared_data_is_reused_until_the_files_or_the_tokenizer_change(cli, config):
    def is_reused(*options):
        return (
            "is reused" in cli("train", "--config", config, "--restart", "--set", "training.max_steps=1", *options).err
        )

    assert [
        is_reused(),
        is_reused("--set", "model.cell=gru"),
        is_reused("--set", "tokenizer.vocab_size=40"),
        is_reused(),
    ] == [False, True, False, False]
    write_pairs("pairs.tsv", toy_pairs(seed=1))
    assert not is_reused()


def test_a_restart_that_cannot_take_a_step_leaves_the_earlier_run_and_its_prepared_data(cli, config, monkeypatch):
    cli("train", "--config", config)
    before = contents("run")
    on_call(monkeypatch, Updater, "update", [1], throw(Killed()))
    with pytest.raises(Killed):
        nmt.train(config, {"tokenizer.vocab_size": 40}, restart=True)
    assert contents("run") == before
