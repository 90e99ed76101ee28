"""A run folder of every released format still loads, translates and resumes. These folders never change."""

import json
import shutil
from pathlib import Path

import pytest

import nmt
from nmt.folder.manifest import FORMAT_VERSION
from nmt.folder.tensors import read_tensors
from tests.support import contents, metrics

FORMATS = Path(__file__).parents[1] / "formats"
RUNS = sorted(FORMATS.glob("*/*/run"))


def test_the_current_format_has_a_folder():
    assert {json.loads((run / "nmt.json").read_text())["format_version"] for run in RUNS} == set(
        range(1, FORMAT_VERSION + 1)
    )


@pytest.mark.slow
@pytest.mark.parametrize("run", RUNS, ids=lambda run: str(run.parent.relative_to(FORMATS)))
def test_an_old_run_translates_as_it_did_and_resumes(cli, run):
    shutil.copytree(run.parent, ".", dirs_exist_ok=True)
    shutil.copy(run.parents[1] / "pairs.tsv", ".")
    expected = json.loads(Path("expected.json").read_text(encoding="utf-8"))
    translator = nmt.Translator.load("run", "cpu", "fp32", **expected.get("languages", {}))
    ((found,),) = translator.translate_nbest([expected["source"]], 1)
    assert (found.text, found.log_prob) == (expected["text"], pytest.approx(expected["log_prob"], abs=1e-3))
    assert cli("eval", "--model", "run").out.startswith("BLEU")
    assert f"Resuming at step {expected['step']}" in cli("train", "--config", "config.yaml", "--device", "cpu").err
    assert metrics("run", "valid")[-1]["loss"] == pytest.approx(expected["final_loss"], rel=0.05)
    assert json.loads(Path("run/nmt.json").read_text())["format_version"] == FORMAT_VERSION
    assert nmt.Translator.load("run", **expected.get("languages", {})).translate([expected["source"]])[0]


@pytest.mark.parametrize("name", ["1/transformer", "2/memory", "3/coverage"])
def test_translating_with_an_old_run_writes_nothing(name):
    shutil.copytree(FORMATS / name / "run", "run")
    before = contents("run")
    assert nmt.Translator.load("run").translate(["one two."])[0]
    assert contents("run") == before


@pytest.mark.slow
def test_resuming_stores_an_old_run_in_the_current_format(cli):
    shutil.copytree(FORMATS / "2/memory", ".", dirs_exist_ok=True)
    shutil.copy(FORMATS / "2/pairs.tsv", ".")
    cli("train", "--config", "config.yaml")
    manifest = json.loads(Path("run/nmt.json").read_text())
    assert [(each["source_lang"], each["target_lang"]) for each in manifest["directions"]] == [("en", "de")]
    assert set(manifest["digests"]) == {
        "tokenizer.model",
        "habits.safetensors",
        "counterparts.safetensors",
        "memory.safetensors",
    }
    assert len(read_tensors(Path("run/habits.safetensors"), "")[0]["repeated"])


@pytest.mark.slow
def test_resuming_gives_an_old_runs_memory_the_pairs_that_were_split_off(cli):
    shutil.copytree(FORMATS / "2/memory", ".", dirs_exist_ok=True)
    shutil.copy(FORMATS / "2/pairs.tsv", ".")
    cli("train", "--config", "config.yaml")
    sources = Path("run/prepared/test.source.txt").read_text(encoding="utf-8").splitlines()
    translator = nmt.Translator.load("run")
    assert {each.match for (each,) in translator.translate_nbest(sources, 1)} == {1}
    assert 1 not in {each.match for (each,) in translator.without_held_out().translate_nbest(sources, 1)}


@pytest.mark.slow
def test_a_users_file_in_an_old_run_keeps_its_content_when_its_name_is_taken(cli):
    shutil.copytree(RUNS[0].parent, ".", dirs_exist_ok=True)
    shutil.copy(RUNS[0].parents[1] / "pairs.tsv", ".")
    Path("run/test.translations.txt").write_text("mine")
    assert "Yours is now" in cli("train", "--config", "config.yaml").err
    assert Path("run/test.translations.txt.yours").read_text() == "mine"


@pytest.mark.slow
def test_a_key_that_is_newer_than_a_run_cannot_be_edited_into_it(cli):
    shutil.copytree(RUNS[0].parent, ".", dirs_exist_ok=True)
    shutil.copy(RUNS[0].parents[1] / "pairs.tsv", ".")
    saved = Path("run/config.yaml")
    saved.write_text(saved.read_text().replace("training:\n", "training:\n  share_spelling: true\n"))
    cli.refuses("train", "--config", saved, saying=["has `training.share_spelling: false`"])


@pytest.mark.parametrize(
    "folder", sorted(FORMATS.glob("*/*/onnx*")), ids=lambda folder: str(folder.relative_to(FORMATS))
)
@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_an_old_onnx_export_translates_as_its_run_did(folder, precision):
    expected = json.loads((folder.parent / "expected.json").read_text(encoding="utf-8"))
    assert nmt.Translator.load(folder, precision=precision).translate([expected["source"]]) == [expected["text"]]
