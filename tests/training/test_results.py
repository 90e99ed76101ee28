"""A run keeps and shows its translations and scores, and takes its config from a mapping too."""

import json
from copy import deepcopy
from pathlib import Path
from types import MappingProxyType

import pytest
import yaml

import nmt
from nmt.training.update import Updater
from tests.support import Killed, assert_same_run, metrics, on_call, throw, write


def test_the_kept_translations_give_the_kept_scores(cli, trained):
    def rescored(split):
        files = (
            "--hypothesis",
            trained / f"{split}.translations.txt",
            "--reference",
            trained / f"prepared/{split}.target.txt",
        )
        return json.loads(cli("eval", *files, "--json").out)["chrf"]

    kept = json.loads((trained / "test.scores.json").read_text())
    assert kept.pop("decoding") == {"beam_size": 5, "length_penalty": 1.0, "ban_repeats": True, "shortlist": True}
    assert kept == json.loads(cli("eval", "--model", trained, "--json").out)
    assert [rescored("test"), rescored("valid")] == [kept["chrf"], metrics(trained, "valid")[-1]["chrf"]]


@pytest.mark.slow
def test_each_validation_shows_the_same_samples(cli, config):
    log = cli("train", "--config", config).err.splitlines()
    sources, written = (
        [line.split(":", 2)[-1] for line in log if f"  {title}: " in line] for title in ("source", "model")
    )
    assert len(sources) == 6
    assert sources[:3] == sources[3:]
    assert any(written[-1].endswith(line) for line in Path("run/valid.translations.txt").read_text().splitlines())
    again = cli("train", "--config", config, "--set", "training.show_samples=0", "--set", "training.max_steps=14").err
    assert "valid loss" in again
    assert "reference: " not in again


@pytest.mark.slow
def test_each_direction_has_its_files_and_a_restart_removes_them(config, monkeypatch):
    nmt.train(config, {"data.directions": "both"})
    names = {f"{split}{number}.translations.txt" for split in ("valid", "test") for number in ("", ".2")}
    assert {file.name for file in Path("run").glob("*.txt")} == names
    assert len(json.loads(Path("run/test.scores.json").read_text())["corpora"]) == 2
    write("run/my.translations.txt", "mine")
    on_call(monkeypatch, Updater, "update", [3], throw(Killed()))
    with pytest.raises(Killed):
        nmt.train(config, restart=True)
    assert [file.name for file in Path("run").glob("*.txt")] == ["my.translations.txt"]
    assert not Path("run/test.scores.json").exists()


@pytest.mark.slow
def test_test_results_never_outlive_their_weights(config, monkeypatch):
    nmt.train(config, {"training.metric": "loss"})
    on_call(monkeypatch, Updater, "update", [8], throw(Killed()))
    with pytest.raises(Killed):
        nmt.train(config, {"training.metric": "loss", "training.max_steps": 30})
    assert not list(Path("run").glob("test.*"))


@pytest.mark.slow
def test_a_mapping_trains_as_its_file_does_and_is_left_alone(config):
    tree = yaml.safe_load(config.read_text()) | {"output_dir": Path("mapped")}
    tree["data"]["train"] = (Path(tree["data"]["train"]),)
    before = deepcopy(tree)
    assert nmt.train(MappingProxyType(tree), {"model.cell": "gru"}) == nmt.train(config, {"model.cell": "gru"})
    assert tree == before
    assert_same_run("mapped", "run")
    with pytest.raises(nmt.UserError, match=r"the config: unknown key `modle`\. Did you mean `model`"):
        nmt.train(tree | {"modle": {}})
