"""`nmt train` takes unusual paths, characters and numbers as people write them."""

import shutil
from pathlib import Path

import pytest

import nmt
from nmt.config.loading import load_settings
from tests.support import metrics, sets, toy_pairs, write, write_pairs


def test_an_empty_column_is_named(cli, config):
    write("pairs.tsv", "en\tde\n" + "".join(f"{source}\t\n" for source, _ in toy_pairs()))
    cli.refuses("train", "--config", config, saying=["target side (de) is empty"])


@pytest.mark.slow
def test_a_name_may_start_with_a_tilde(cli, config):
    shutil.copy("pairs.tsv", "~x.tsv")
    cli("train", "--config", config, *sets({"data.train": "~x.tsv", "output_dir": "~xrun"}))
    assert Path("~xrun/model.safetensors").exists()
    cli.refuses("eval", "--model", "~xnone", saying=["~xnone"])


@pytest.mark.slow
def test_a_character_that_sentencepiece_reserves_is_text(cli, config):
    write_pairs("pairs.tsv", [(f"▅ {source}", f"▅ {target}") for source, target in toy_pairs()])
    cli("train", "--config", config, "--set", "text.protect=false")
    assert nmt.Translator.load("run").translate_nbest(["▅ one."], 1)[0][0].warnings.count("unknown") == 0


def test_numbers_and_merges_as_people_write_them(config):
    tail = "max_steps: 1e5\n  <<: [{max_epochs: 5.5}, {max_epochs: 1, patience: 3}]"
    settings = load_settings(write(config, config.read_text().replace("max_steps: 12", tail)))
    assert [settings[f"training.{key}"] for key in ("max_steps", "max_epochs", "patience")] == [100_000, 5.5, 3]


@pytest.mark.slow
def test_a_run_can_end_inside_an_epoch(cli, config):
    cli("train", "--config", config, *sets({"training.max_steps": None, "training.max_epochs": 1.5}))
    assert 1.5 <= metrics("run")[-1]["epoch"] < 1.75
