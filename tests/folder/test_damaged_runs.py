"""A run folder that is cut short, unreadable or unfinished gives a message that names the cause."""

import os
import shutil
from pathlib import Path

import pytest

import nmt
from tests.support import write


@pytest.mark.slow
def test_a_config_that_is_cut_anywhere_is_refused_or_means_the_same(trained):
    shutil.copytree(trained, "run")
    whole = Path("run/config.yaml").read_text()
    for end in [place for place in range(len(whole) - len("seed: 1\n")) if whole[place - 1] == "\n" or place % 7 == 0]:
        write("run/config.yaml", whole[:end])
        with pytest.raises(nmt.UserError, match=r"config\.yaml"):
            nmt.Translator.load("run")


@pytest.mark.slow
@pytest.mark.parametrize("damage", [Path.unlink, lambda file: os.truncate(file, 100)])
def test_lost_weights_are_made_again_from_the_checkpoint(cli, config, damage):
    cli("train", "--config", config)
    damage(Path("run/model.safetensors"))
    cli.refuses("eval", "--model", "run", saying=["model.safetensors", "nmt train"])
    assert "made again" in cli("train", "--config", config).err
    assert cli("eval", "--model", "run").out.startswith("BLEU")


@pytest.mark.parametrize("name", ["nmt.json", "tokenizer.model", "model.safetensors"])
def test_an_unreadable_file_is_not_called_damaged(cli, trained, monkeypatch, name):
    def read_bytes(file, read=Path.read_bytes):
        if file.name == name:
            raise PermissionError(13, "Permission denied")
        return read(file)

    monkeypatch.setattr(Path, "read_bytes", read_bytes)
    cli.refuses("eval", "--model", trained, saying=[name, "Permission denied"])


@pytest.mark.parametrize("unwritten", [[], ["config.yaml"]])
def test_a_run_in_its_first_seconds_has_no_model_yet(cli, trained, unwritten):
    shutil.copytree(trained, "run", ignore=shutil.ignore_patterns("model.safe*", "checkpoint*", *unwritten))
    cli.refuses("translate", "--model", "run", "one", saying=["no model yet"])
