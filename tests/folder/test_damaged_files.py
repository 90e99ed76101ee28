"""A file of a model folder that is damaged, or too new, is refused by its name."""

import json
import shutil
from pathlib import Path

import pytest

from nmt.folder.run import RunFolder
from tests.support import (
    write,
)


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


@pytest.mark.slow
def test_a_damaged_checkpoint_is_named_and_the_model_still_works(cli, config):
    cli("train", "--config", config)
    file = RunFolder("run").checkpoint
    file.write_bytes(cut_off(file.read_bytes()))
    cli.refuses("train", "--config", config, saying=["checkpoint.safetensors", "init_from"])
    assert cli("translate", "--model", "run", "one.").out.strip()


@pytest.mark.slow
def test_a_newer_format_is_refused_by_version(cli, config):
    cli("train", "--config", config)
    write("run/nmt.json", json.dumps({"format_version": 99}))
    cli.refuses("translate", "--model", "run", "one.", saying=["version 99", "Upgrade"])
    cli.refuses("train", "--config", config, saying=["version 99"])
